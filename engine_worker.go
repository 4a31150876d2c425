package reins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/panics"
	pauses "github.com/reins/reins/internal/pause"
	"github.com/reins/reins/journal"
)

const defaultDrain = 20 * time.Second

// WorkOptions configures a [Worker]. The zero value works.
type WorkOptions struct {
	// Runs is the most runs of each flow that have steps in progress in this
	// process, up to 10,000; 0 means 256. Further runs are stored and queue, oldest
	// first. A run that is waiting does not count, and timers, deadlines, decisions
	// and cancels are dealt with even when a flow is at its limit.
	Runs int
	// Flows has other limits for some flows, by name. Each covers all versions.
	Flows map[string]int
	// Drain is how long runs may go on once the worker is stopping; 0 means 20
	// seconds. They are then left for the next worker, though a started effect finishes.
	Drain time.Duration
	// Log gets failures that no caller sees. Nil means [slog.Default].
	Log *slog.Logger
}

// Work keeps the journal's runs going until ctx ends: it resumes those that were
// cut off, fires timers and deadlines, takes in what other processes have stored,
// and gives queued and delayed runs their turn. It is the same call on every store,
// and any number of processes may make it. It rides out a store that is down.
//
// While it works, the engine's runs belong to it and not to their callers. A run
// goes on when the context of the call that started or answered it ends.
//
// When ctx ends, Work begins no more runs, gives those in progress
// [WorkOptions.Drain] to pause or end, and returns nil. It fails only at once, for
// wrong options or an engine with no journal.
func (e *Engine) Work(ctx context.Context, o WorkOptions) error {
	w, err := e.NewWorker(o)
	if err != nil {
		return err
	}
	w.Run(ctx)
	return nil
}

// A Worker is [Engine.Work] in two steps, for a program that must know that the
// worker is in place before it takes its first request.
type Worker struct {
	engine *Engine
	places *dispatch.Places
	poller *dispatch.Poller // It is nil if a cluster dispatches the runs.
	drain  time.Duration
	log    *slog.Logger

	// running ends when the drain is over, and with it the worker's runs.
	running   context.Context
	interrupt context.CancelFunc

	mu       sync.Mutex
	stopping bool
	hosted   sync.WaitGroup // It counts the runs that calls have begun. None is added once stopping is set.
}

// NewWorker returns a worker, to which the engine's runs belong from now until
// [Worker.Run] returns. If an engine has several, its calls use the oldest.
func (e *Engine) NewWorker(o WorkOptions) (*Worker, error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	if o.Drain < 0 {
		return nil, errorf(ErrInvalid, "the drain of %v is negative", o.Drain)
	}
	places, err := dispatch.NewPlaces(o.Runs, o.Flows)
	if err != nil {
		return nil, errorf(ErrInvalid, "%w", err)
	}
	for flow := range o.Flows {
		if !e.mayHave(flow) {
			return nil, errorf(ErrUnknownFlow, "there is a limit for flow %q, which the engine does not have", flow)
		}
	}
	w := &Worker{engine: e, places: places, drain: cmp.Or(o.Drain, defaultDrain), log: cmp.Or(o.Log, slog.Default())}
	w.running, w.interrupt = context.WithCancel(context.Background())
	if e.dispatch == nil {
		w.poller = dispatch.NewPoller(dispatch.Config{Store: e.journal.Store(), Places: places, Log: w.log, Advance: w.advance, Wants: w.wants})
	}
	e.workers.add(w)
	return w, nil
}

// Run works until ctx ends, and then drains, as [Engine.Work] does. The runs that it
// takes from the store get the values of ctx, and are those of all tenants. It can be called once.
func (w *Worker) Run(ctx context.Context) {
	ctx = journal.AllTenants(ctx)
	if inflight.Of(ctx) == nil { // A server has its own budget.
		ctx = inflight.New(inflight.DefaultSize).Offer(ctx)
	}
	var dispatching sync.WaitGroup
	dispatching.Go(func() { w.dispatch(ctx) })
	dispatching.Go(func() { w.expireEvents(ctx) })
	<-ctx.Done()
	w.mu.Lock()
	w.stopping = true
	w.mu.Unlock()

	timer := time.AfterFunc(w.drain, w.interrupt)
	defer timer.Stop()
	dispatching.Wait()
	w.hosted.Wait()
	w.interrupt()
	w.engine.workers.remove(w)
}

// expireEvents removes, every hour, the events that nobody has taken in time.
func (w *Worker) expireEvents(ctx context.Context) {
	for pauses.For(ctx, time.Hour) {
		err := panics.Catch(w.log, "the worker", func() error {
			_, err := w.engine.journal.Store().ExpireMessages(ctx, now())
			return err
		})
		if err != nil && ctx.Err() == nil {
			w.log.Error("cannot remove the events that have expired", "error", err)
		}
	}
}

func (w *Worker) dispatch(ctx context.Context) {
	if w.poller == nil {
		w.engine.dispatch(ctx, w.places, w.drain)
		return
	}
	running, cancel := w.bound(context.WithoutCancel(ctx))
	defer cancel()
	w.poller.Run(ctx, running)
}

// bound returns a context that also ends with the worker's runs.
func (w *Worker) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(w.running, cancel)
	return ctx, func() {
		unhook()
		cancel()
	}
}

func (w *Worker) advance(ctx context.Context, turn dispatch.Turn) error {
	err := w.engine.giveTurn(ctx, turn)
	if errors.Is(err, ErrUnknownFlow) {
		return fmt.Errorf("%w: %w", dispatch.ErrForeign, err)
	}
	return err
}

func (w *Worker) wants(run journal.Run) bool {
	return w.engine.mayHave(run.Flow) && w.engine.active.get(run.ID) == nil
}

// queued tells the worker that a run has joined a flow's queue. A cluster's store tells its nodes itself.
func (w *Worker) queued(flow string) {
	if w.poller != nil {
		w.poller.Queued(flow)
	}
}

// giveTurn advances a run that a dispatcher has chosen.
func (e *Engine) giveTurn(ctx context.Context, turn dispatch.Turn) error {
	h, err := e.sharedHistory(ctx, turn.Run)
	if err != nil {
		return err
	}
	// A run that has been woken may have no step to start, so it does not wait for those that do.
	lane := inflight.Deciding
	if h.reader.Run().Status == Running && !turn.WithoutRoom {
		lane = inflight.Advancing
	}
	ctx, hold := inflight.Begin(ctx, lane)
	defer hold.Release()
	err = h.catchUp(ctx)
	if err != nil || h.info.Status.Ended() {
		return err
	}
	r, err := e.claim(ctx, h)
	if errors.Is(err, journal.ErrFinished) {
		return nil
	} else if err != nil {
		return err
	}
	hasRoom := !turn.WithoutRoom
	if hasRoom && lane == inflight.Deciding {
		hasRoom = r.takeOverHold()
	}
	r.turn.withoutRoom = !hasRoom
	return r.driveClaimed(h, nil, nil)
}

// An engine that has a worker still advances a run as soon as a call starts or
// answers it, with no extra commit. But it does so in one of the worker's places and
// for the worker's lifetime, and the call only waits. If the flow has no place free,
// the run goes as far as its first step and joins the queue.

// workerFor returns the worker to which a call's run belongs, or nil. A run that a
// step advances belongs to that step: it must stop with the step, and could wait for
// ever for the place that the step holds.
func (e *Engine) workerFor(ctx context.Context) *Worker {
	if !e.hasJournal() || findFrame(ctx) != nil {
		return nil
	}
	if e.pinned != nil {
		return e.pinned
	}
	return e.workers.oldest()
}

// workerList has an engine's workers, oldest first.
type workerList struct {
	mu      sync.Mutex
	workers []*Worker
}

func (l *workerList) add(w *Worker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.workers = append(l.workers, w)
}

func (l *workerList) remove(w *Worker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.workers = slices.DeleteFunc(l.workers, func(other *Worker) bool { return other == w })
}

// oldest returns nil if there is no worker.
func (l *workerList) oldest() *Worker {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.workers) == 0 {
		return nil
	}
	return l.workers[0]
}

// admit takes a place for a run of a flow, if there is one, and returns the function
// that the run calls when it has stopped.
func (w *Worker) admit(flow string) (hasRoom bool, done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopping {
		return false, func() {}
	}
	w.hosted.Add(1)
	if !w.places.TryTake(flow) {
		return false, w.hosted.Done
	}
	return true, func() {
		w.places.Free(flow)
		w.hosted.Done()
	}
}

// errGoesOn says that a call has stopped waiting for a run that is still advancing.
// The call must not touch the run's state after that.
var errGoesOn = errors.New("the run goes on without this call")

// host calls advance in a goroutine, under the values of the run's context and the
// lifetime of the worker. It returns the error of advance, or errGoesOn if stored is
// closed and the caller's context has ended first.
func (w *Worker) host(r *run, flow string, stored <-chan struct{}, advance func() error) error {
	caller := r.ctx
	hasRoom, done := w.admit(flow)
	ctx, cancel := w.bound(context.WithoutCancel(caller))
	r.ctx = ctx
	if hasRoom {
		hasRoom = r.takeOverHold()
	}
	r.turn.withoutRoom = !hasRoom
	result := make(chan error, 1)
	turn := r.durable // Once the turn is over, r may belong to the next.
	go func() {
		var err error = errorf(ErrPanic, "a step ended the run's goroutine")
		defer func() {
			w.afterHosting(r.id, flow, turn)
			cancel()
			done()
			result <- err
		}()
		err = advance()
	}()
	select {
	case err := <-result:
		return err
	case <-caller.Done():
	}
	select {
	case err := <-result:
		return err
	case <-stored:
		return errGoesOn
	}
}

func (w *Worker) afterHosting(id, flow string, r *durable) {
	if r.turn.wantsRoom {
		w.queued(flow)
	}
	if r.storeErr != nil && r.writer.Stored() {
		w.log.Error("run "+id+" was cut off", "error", r.storeErr)
	}
}

// hostNew is [Worker.host] for a run that is not yet stored.
func (w *Worker) hostNew(r *run, advance func() error) error {
	stored, announce := make(chan struct{}), r.turn.onStored
	r.turn.onStored = func(id string, earlier int) {
		if !r.isBroken() { // Otherwise the run existed, and keeps the setup that it has.
			w.engine.keepSetup(r)
		}
		if announce != nil {
			announce(id, earlier)
		}
		close(stored)
	}
	return w.host(r, r.flow.name, stored, advance)
}

// hostClaimed is [Worker.host] for a stored run. A caller with a resolution waits
// at least until that is stored or refused.
func (w *Worker) hostClaimed(r *run, h *history, res *Resolution) error {
	stored := make(chan struct{})
	onResolved := func() {
		r.engine.acknowledge()
		close(stored)
	}
	if res == nil {
		close(stored)
	}
	// The caller may read on in its history while the run is being replayed.
	own := *h
	err := w.host(r, h.info.Flow, stored, func() error { return r.driveClaimed(&own, res, onResolved) })
	if errors.Is(err, errGoesOn) {
		return nil
	}
	return err
}

// woken passes on the news that a commit of this engine has sent a run a signal.
func (e *Engine) woken(run string) {
	e.active.nudge(run)
	e.watcher.Notify(run)
	if w := e.workers.oldest(); w != nil && w.poller != nil {
		w.poller.Signalled(run)
	}
}
