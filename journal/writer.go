package journal

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"
)

// writeAttempts is how often a write is attempted. Repeating one is safe, and settles
// whether a write whose acknowledgement was lost took place.
const writeAttempts = 3

// A Header describes a run that is about to be created.
type Header struct {
	ID      string
	Tenant  string
	Flow    string
	Version int
	Created time.Time

	// These fields are as in [Create].
	Key       []byte
	Again     bool
	Beside    string
	ExpiredBy time.Time
	Portable  bool
	Priority  int
	Groups    [][]byte
	Message   *Message
}

// An ExistsError is returned by a new run's first commit when another run has
// its id or its unique key.
type ExistsError struct{ Run string }

func (e *ExistsError) Error() string { return "run " + e.Run + " already exists" }

// A Writer writes to a run that this process has claimed. It gathers entries and index changes,
// and commits what it has gathered as one record. It is safe for concurrent
// use. A commit waits for a store that is unavailable, as [Journal.WaitOut]
// does, unless it is a new run's first. After a failed commit it stores nothing more.
type Writer struct {
	reader *Reader // its chain is the head
	epoch  int64
	key    Key // of a new run

	// commitMu is held for a whole commit. It guards the fields below it, and reader.chain.
	commitMu sync.Mutex
	create   *Create // nil once the run is stored
	running  bool    // the run's stored status is Running
	err      error   // why a commit failed

	// mu guards what has been gathered, so that Add need not wait for a commit.
	mu      sync.Mutex
	entries []byte // nil, or a text for pack
	next    Append // the index changes
	history valueHistory
	heeded  []int64 // see [Index.Heed]
	woken   func(run string)
	// closedAt has, for each wait that next closes, how many of next.Waits came before its last closing.
	closedAt map[string]int
}

// Create returns the writer of a new run, which its first commit stores.
func (j *Journal) Create(h Header) *Writer {
	key := NewKey()
	run := Run{ID: h.ID, Tenant: h.Tenant, Flow: h.Flow, Version: h.Version, Created: h.Created}
	return &Writer{
		reader: j.newReader(run, key),
		epoch:  1,
		key:    key,
		create: &Create{
			Tenant: h.Tenant, Flow: h.Flow, Version: h.Version, Created: h.Created, Key: h.Key, Again: h.Again, Beside: h.Beside, ExpiredBy: h.ExpiredBy,
			Portable: h.Portable, Priority: h.Priority, Groups: h.Groups, Message: h.Message,
		},
	}
}

// Claim takes ownership of the run, and passes the entries that the reader had
// not reached to catchUp. The caller must release the writer. The reader can go
// on to read what it writes.
func (r *Reader) Claim(ctx context.Context, catchUp func(iter.Seq2[Entry, error]) error) (*Writer, error) {
	id := r.run.ID
	epoch, err := r.store(ctx).Claim(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", id, err)
	}
	// A failed catch-up must give the claim back even if ctx has ended.
	ctx = context.WithoutCancel(ctx)
	// Another owner may have written before the claim, so the index row is read again.
	r.started = true
	if err := catchUp(r.Entries(ctx)); err != nil {
		r.journal.releaseClaim(ctx, id, epoch)
		return nil, err
	}
	head := *r
	head.history = valueHistory{}
	return &Writer{reader: &head, epoch: epoch, running: r.run.Status == Running, history: r.history}, nil
}

// releaseClaim releases a claim after an error. Its own errors are dropped, since the first is the one to report.
func (j *Journal) releaseClaim(ctx context.Context, id string, epoch int64) {
	run, _ := j.store.Run(ctx, id)
	_, _ = j.store.Append(ctx, Append{Run: id, Epoch: epoch, Seq: run.Seq, Release: ReleaseNow})
}

// Send is [Reader.Send] for the writer's run.
func (w *Writer) Send(ctx context.Context, s Signal) error { return w.reader.Send(ctx, s) }

// Signals is [Reader.Signals] for the writer's run.
func (w *Writer) Signals(ctx context.Context) ([]Signal, error) { return w.reader.Signals(ctx) }

// Index is what an entry changes in the indexes. They commit together.
type Index struct {
	Open     *Request // a request to list as pending
	Withdraw string   // the id of a request that is no longer wanted
	Consume  int64    // the id of the signal that the entry records
	Usage    *Usage   // what the entry adds to the sums
	Ask      *Permit  // a permit to ask for
	Drop     int64    // the ticket of a permit to give up
	// Heed is the id of a signal that no entry records. It is consumed only once the
	// run's status shows its effect, so that after a crash the run is still due.
	Heed int64

	Suspicion *Suspicion // replaces the run's

	// CloseWait comes before Wait. It also drops a wait of that ID that was added but not yet committed.
	CloseWait *ClosedWait
	Wait      *Wait
	Post      *Message // already sealed

	State   []byte // JSON that replaces the run's published state; the writer seals it, and it must not be changed
	Version int    // the version of its flow that the run moves to
}

// Add gathers an entry, and returns how many bytes await a commit. An entry
// with no kind changes the indexes only.
func (w *Writer) Add(e Entry, ix Index) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Kind != "" {
		e.Value = w.history.encode(e.Value)
		if w.entries == nil {
			// The spare room saves a large value from being copied as small entries follow it.
			w.entries = append(make([]byte, 0, 256+len(e.Detail)+len(e.Value)+len(e.Value)/32), uncompressed)
		}
		w.entries = appendEntry(w.entries, e)
	}
	if ix.Open != nil {
		w.next.Open = append(w.next.Open, *ix.Open)
	}
	if ix.Withdraw != "" {
		w.next.Withdraw = append(w.next.Withdraw, ix.Withdraw)
	}
	if ix.Usage != nil {
		w.next.Usage = append(w.next.Usage, *ix.Usage)
	}
	if ix.Suspicion != nil {
		w.next.Suspicion = ix.Suspicion
	}
	if ix.Consume != 0 {
		w.next.Consume = append(w.next.Consume, ix.Consume)
	}
	if ix.Ask != nil {
		w.next.Ask = append(w.next.Ask, *ix.Ask)
	}
	if ix.Drop != 0 {
		w.next.Drop = append(w.next.Drop, ix.Drop)
	}
	if ix.Heed != 0 {
		w.heeded = append(w.heeded, ix.Heed)
	}
	if len(ix.State) > 0 {
		w.next.State = ix.State
	}
	if ix.Version != 0 {
		w.next.Version = ix.Version
	}
	w.addMail(&ix)
	return len(w.entries)
}

func (w *Writer) addMail(ix *Index) {
	if ix.CloseWait != nil {
		w.next.CloseWaits = append(w.next.CloseWaits, *ix.CloseWait)
		if w.closedAt == nil {
			w.closedAt = map[string]int{}
		}
		w.closedAt[ix.CloseWait.ID] = len(w.next.Waits)
	}
	if ix.Wait != nil {
		w.next.Waits = append(w.next.Waits, *ix.Wait)
	}
	if ix.Post != nil {
		w.next.Post = append(w.next.Post, *ix.Post)
	}
}

// Commit makes all that was added before the call durable. It reports whether
// the store has signals for the run; with nothing to store it does not ask.
func (w *Writer) Commit(ctx context.Context) (signalled bool, err error) {
	return w.commit(ctx, nil, false, Hold)
}

// Release commits with a new summary, which it signs unless the run is running. It gives
// up the claim even if the commit fails. A nil summary keeps the present one. With
// [ReleaseIfQuiet], the writer still owns the run if it reports signals.
func (w *Writer) Release(ctx context.Context, s *Summary, freeKey bool, how Release) (signalled bool, err error) {
	signalled, err = w.commit(ctx, s, freeKey, how)
	if err != nil && w.Stored() {
		w.reader.journal.releaseClaim(context.WithoutCancel(ctx), w.reader.run.ID, w.epoch)
	}
	return signalled, err
}

// AtRest reports whether nothing has been added since the run last paused.
func (w *Writer) AtRest() bool {
	w.commitMu.Lock()
	defer w.commitMu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.running && w.entries == nil
}

// Stored reports whether the run exists in the store.
func (w *Writer) Stored() bool {
	w.commitMu.Lock()
	defer w.commitMu.Unlock()
	return w.create == nil
}

func (w *Writer) commit(ctx context.Context, s *Summary, freeKey bool, how Release) (bool, error) {
	w.commitMu.Lock()
	defer w.commitMu.Unlock()
	if w.err != nil {
		return false, w.err
	}
	r := w.reader
	a, entries := w.takeGathered(w.running || s != nil || how == ReleaseIfQuiet)
	if entries == nil && !a.needsWrite() && how == Hold {
		return false, nil
	}
	if a.State != nil {
		a.State = r.aead.Seal(nil, nil, a.State, statePurpose(r.run.ID))
	}

	head := r.chain
	if entries != nil {
		// A first record is left uncompressed, because the caller of a start waits for it.
		// A huge one is compressed all the same, because a store makes its own copies.
		if head.seq > 0 || len(entries) > hugeSize {
			entries = pack(entries)
		}
		a.Record = head.seal(r.aead, entries)
		head = head.next(a.Record)
		if s == nil && !w.running {
			s = &Summary{Status: Running, Updated: time.Now()}
		}
	}
	if s != nil && s.Status != Running {
		s.Signature = ed25519.Sign(r.journal.signer, head.signedMessage(r.run.ID, *s))
	}
	a.Run, a.Epoch, a.Seq = r.run.ID, w.epoch, head.seq
	a.Summary, a.FreeKey, a.Release = s, freeKey, how

	signalled, err := w.store(ctx, a)
	if err != nil {
		w.err = fmt.Errorf("write to run %s: %w", a.Run, err)
		return false, w.err
	}
	r.chain, w.create = head, nil
	if s != nil {
		w.running = s.Status == Running
	}
	return signalled, nil
}

// takeGathered empties the writer. The signals of [Index.Heed] are consumed only
// with an entry, or if the run's status already shows their effect.
func (w *Writer) takeGathered(statusShowsSignals bool) (a Append, entries []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a, entries = w.next, w.entries
	a.Woken, a.Waits = w.woken, nil
	for i, wait := range w.next.Waits {
		if i >= w.closedAt[wait.ID] {
			a.Waits = append(a.Waits, wait)
		}
	}
	w.next, w.entries, w.closedAt = Append{}, nil, nil
	if w.heeded != nil && (entries != nil || statusShowsSignals) {
		a.Consume = append(a.Consume, w.heeded...)
		w.heeded = nil
	}
	return a, entries
}

// store makes a write even if ctx has ended, so that what a step has done is
// recorded as the process stops. A new run has done nothing yet, so its caller
// is told of an outage at once.
func (w *Writer) store(ctx context.Context, a Append) (signalled bool, err error) {
	j := w.reader.journal
	if w.create == nil {
		err = j.WaitOut(ctx, func(ctx context.Context) (err error) {
			signalled, err = w.try(ctx, a)
			return err
		})
		return signalled, err
	}
	j.keyMu.RLock()
	defer j.keyMu.RUnlock()
	w.create.DataKey, w.create.Identity = wrapDataKey(j.master, a.Run, w.key, false), j.identity
	return w.try(context.WithoutCancel(ctx), a)
}

// try makes a write, and repeats it after an error that leaves its outcome unknown.
func (w *Writer) try(ctx context.Context, a Append) (signalled bool, err error) {
	store := w.reader.store(ctx)
	for range writeAttempts {
		if w.create == nil {
			signalled, err = store.Append(ctx, a)
		} else {
			w.create.First = a
			var existing string
			existing, err = store.Create(ctx, *w.create)
			if existing != "" {
				return false, &ExistsError{Run: existing}
			}
		}
		if err == nil || errors.Is(err, ErrFenced) || errors.Is(err, ErrRotated) || errors.Is(err, ErrUnavailable) {
			break
		}
	}
	return signalled, err
}

// Permits returns the permits of the writer's run. It waits for a store that is unavailable.
func (w *Writer) Permits(ctx context.Context) (permits []Permit, err error) {
	j := w.reader.journal
	err = j.WaitOut(ctx, func(ctx context.Context) (err error) {
		permits, err = w.reader.store(ctx).Permits(ctx, w.reader.run.ID)
		return err
	})
	return permits, err
}

// OnWake sets [Append.Woken] for the writer's commits from now on.
func (w *Writer) OnWake(woken func(run string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.woken = woken
}
