package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/sibling"
)

// The errors of work that a server does not take. Nothing has been stored.
var (
	ErrOverloaded = errors.New("the server has as much work as it takes; try again shortly")
	ErrStopping   = errors.New("the server is stopping")
)

// A jobPool does what callers have asked of runs. A job outlasts the request that began it.
type jobPool struct {
	// stopping ends when the drain begins, after which no job starts.
	stopping   context.Context
	beginDrain context.CancelFunc
	// running ends when the drain's time is up, which cancels every job.
	running  context.Context
	endDrain context.CancelFunc
	// working ends when the server's worker or node has stopped. A job that has stored
	// its request then ends, and another process advances its run.
	working       context.Context
	workerStopped context.CancelFunc

	log *slog.Logger
	// hasWorker says that a worker or a node advances the runs. A job that has stored its
	// request then only follows its run, and can end as soon as nobody waits for it.
	hasWorker bool

	mu     sync.Mutex // It keeps a job from starting once the drain has begun.
	active atomic.Int64
	all    sync.WaitGroup
}

func newJobPool(hasWorker bool, log *slog.Logger) *jobPool {
	p := &jobPool{log: log, hasWorker: hasWorker}
	p.stopping, p.beginDrain = context.WithCancel(context.Background())
	p.running, p.endDrain = context.WithCancel(context.Background())
	p.working, p.workerStopped = context.WithCancel(context.Background())
	return p
}

// A job is something that is being done to a run.
type job struct {
	stored   chan struct{} // It is closed once the request is on disk, and run and existing are set.
	done     chan struct{}
	cancel   context.CancelFunc
	once     sync.Once
	run      string
	existing bool

	info *reins.Info
	err  error
}

// markStored notes that the job's request is on disk, and which run it is about.
func (j *job) markStored(run string, existing bool) {
	j.once.Do(func() {
		j.run, j.existing = run, existing
		close(j.stored)
	})
}

// start does a job in a goroutine, with the values of ctx and the lifetime of the server.
func (p *jobPool) start(ctx context.Context, do func(context.Context, *job) (*reins.Info, error)) (*job, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping.Err() != nil {
		return nil, ErrStopping
	}
	p.active.Add(1)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	j := &job{stored: make(chan struct{}), done: make(chan struct{}), cancel: cancel}
	p.all.Go(func() {
		unhook := context.AfterFunc(p.running, cancel)
		unfollow := context.AfterFunc(p.working, func() {
			select {
			case <-j.stored:
				cancel()
			case <-j.done:
			}
		})
		defer close(j.done)
		defer p.active.Add(-1)
		defer cancel()
		defer unhook()
		defer unfollow()
		j.err = errJobExited // This error stands only if do ends the goroutine.
		j.err = panics.Catch(p.log, "a job", func() (err error) {
			j.info, err = do(ctx, j)
			return err
		})
	})
	return j, nil
}

var errJobExited = errors.New("a step ended the goroutine of its run")

// advancesAtLeast reports whether so many jobs are advancing runs themselves.
func (p *jobPool) advancesAtLeast(runs int) bool {
	return !p.hasWorker && p.active.Load() >= int64(runs)
}

// abandon ends a job that nobody waits for any more, after a grace period, unless the
// job itself advances its run.
func (p *jobPool) abandon(j *job, grace time.Duration) {
	if p.hasWorker && !closed(j.done) {
		time.AfterFunc(grace, j.cancel)
	}
}

func (p *jobPool) drain(limit time.Duration) {
	p.mu.Lock()
	p.beginDrain()
	p.mu.Unlock()
	timer := time.AfterFunc(limit, p.endDrain)
	p.all.Wait()
	timer.Stop()
	p.endDrain()
}

// await returns a job's run once its request is on disk and either the job is
// done or wait has passed. A later failure is not the caller's: the run goes on
// when it is resumed.
func (s *Server) await(ctx context.Context, j *job, wait time.Duration) (*reins.Info, error) {
	select {
	case <-j.done:
	case <-j.stored:
	}
	if wait > 0 {
		limited, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		select {
		case <-j.done:
		case <-limited.Done():
		}
	}
	if closed(j.done) && (j.err == nil || !closed(j.stored)) {
		return j.info, j.err
	}
	if j.existing { // The engine has just read the run, and keeps a long one in memory.
		return reins.Internal(sibling.Key{}).Current(ctx, s.engine, j.run)
	}
	return s.engine.Get(ctx, j.run)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
