package postgres

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// These bound a batch, though its first write may be of any size.
const (
	maxWrites = 1024
	maxBytes  = 8 << 20
)

// A write is one call's part in a batch.
type write struct {
	needs
	size int // the bytes of its sealed data

	// decide adds the write's changes to the batch, or returns a refusal before it
	// has added any. It runs again in each attempt.
	decide func(*batch) error
	// heldEpoch is the epoch of a claim on the run that the caller goes on to rely on, or 0.
	heldEpoch int64
	// exclusive is set in place of decide for a write that has a transaction to itself, for up to an hour.
	exclusive func(context.Context, pgx.Tx) (refusal, err error)

	// abandonedEpoch is the epoch of a claim on the run that nobody will use or release if
	// the write fails, or 0.
	abandonedEpoch int64

	err  error
	done chan struct{}
}

// A writer is the goroutine that commits a Store's writes, in batches.
type writer struct {
	*database
	options   *Options
	number    int64         // the number of the latest batch
	brokenPID int64         // the server process of a connection that failed in a transaction, or 0
	wake      chan struct{} // has a token when there may be writes; closed to stop
	stopped   chan struct{}

	mu     sync.Mutex
	queue  []*write
	closed bool

	abandoned sync.Map // by run, the epoch of a claim that a failed write has left behind
}

func startWriter(d *database, options *Options) *writer {
	w := &writer{database: d, options: options, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go w.loop()
	return w
}

// do queues a write and waits until it is durable or has failed.
func (w *writer) do(ctx context.Context, next *write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !w.add(next) {
		return w.explain(journal.ErrClosed)
	}
	<-next.done
	return next.err
}

func (w *writer) add(next *write) bool {
	next.done = make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	w.queue = append(w.queue, next)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return true
}

func (w *writer) loop() {
	defer close(w.stopped)
	for range w.wake {
		for writes := w.take(); len(writes) > 0; writes = w.take() {
			w.commit(writes)
			for _, done := range writes {
				close(done.done)
			}
			// These callers are likely about to write again, and a yield costs far less than another sync.
			runtime.Gosched()
		}
	}
}

// take removes the next batch from the queue. A batch has one write at most for each run,
// and one Create at most for each message.
func (w *writer) take() []*write {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		return nil
	}
	var writes, later []*write
	runs, size := make(map[string]bool, min(len(w.queue), maxWrites)), 0
	messages := map[string]bool{}
	for _, next := range w.queue {
		var message string
		if next.create != nil && next.create.Message != nil {
			message = string(next.create.Message.ID)
		}
		if len(writes) > 0 && (runs[next.run] || messages[message] || len(writes) == maxWrites || size+next.size > maxBytes ||
			next.exclusive != nil || writes[0].exclusive != nil) {
			later = append(later, next)
			continue
		}
		writes = append(writes, next)
		size += next.size
		runs[next.run] = next.run != ""
		messages[message] = message != ""
	}
	w.queue = later
	return writes
}

// commit gives each write its result. A statement that fails takes the whole
// transaction with it, so the batch is then halved until the culprit is alone.
func (w *writer) commit(writes []*write) {
	w.number++
	t := transaction{writer: w, writes: writes}
	limit := attemptTimeout + time.Duration(writes[0].size>>20)*time.Second
	if writes[0].exclusive != nil {
		limit = time.Hour
	}
	err := w.retry(context.Background(), limit, t.attempt)
	if err == nil {
		return
	}
	if half := len(writes) / 2; half > 0 && t.reached && !t.inDoubt && !isTransient(err) {
		w.commit(writes[:half])
		w.commit(writes[half:])
		return
	}
	if t.inDoubt {
		err = errors.Join(errors.New("the write may or may not have been stored"), err)
	}
	for _, failed := range writes {
		failed.err = w.explain(err)
		if failed.abandonedEpoch != 0 {
			w.abandoned.Store(failed.run, failed.abandonedEpoch)
		}
	}
}

// isAbandoned reports whether nobody has a use for this Store's claim on a run.
func (w *writer) isAbandoned(state *runState) bool {
	epoch, _ := w.abandoned.Load(state.Run)
	return state.Held && epoch == state.Epoch
}

// releaseAbandoned queues the release of each claim that a failed write has left behind.
func (w *writer) releaseAbandoned() {
	w.abandoned.Range(func(key, epoch any) bool {
		run, _ := key.(string)
		w.add(&write{needs: needs{run: run}, decide: func(b *batch) error {
			if state := b.runs[run]; state != nil && w.isAbandoned(state) {
				b.release(state, nil)
				b.moved = append(b.moved, state)
			} else { // An earlier release was committed, or the claim is gone.
				w.abandoned.CompareAndDelete(run, epoch)
			}
			return nil
		}})
		return true
	})
}

// stop commits what is queued.
func (w *writer) stop() {
	w.mu.Lock()
	w.closed = true
	close(w.wake)
	w.mu.Unlock()
	<-w.stopped
}
