package reins

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/reins/reins/journal"
)

// A Started is a run that goes on in the background.
type Started[Out any] struct {
	ID string
	// Earlier is how many events the run had before this start; 0 if it is new.
	Earlier int

	engine  *Engine
	worker  *Worker      // It is nil if the engine has none.
	log     *eventLog    // It is nil if the run has a store.
	history *liveHistory // It is nil if the run has none.

	done   chan struct{} // The fields below are set once this is closed.
	rest   *continuation // With a worker, this is what is left to follow.
	result Result[Out]
	err    error
}

// start begins a run in a goroutine, and returns once the run exists.
func start[Out any](r *run) (*Started[Out], error) {
	s := &Started[Out]{engine: r.engine, done: make(chan struct{})}
	exists := make(chan struct{})
	onStored := func(id string, earlier int) {
		s.ID, s.Earlier = id, earlier
		close(exists)
	}
	if r.durable == nil {
		s.log = &eventLog{}
		r.log = s.log
		onStored(r.id, 0)
	} else {
		s.history = &liveHistory{fold: newFold(r.id)}
		info := &s.history.info
		info.Flow, info.Version, info.Created = r.flow.name, r.flow.version, r.created
		r.tally.history, r.turn.onStored = s.history, onStored
	}
	s.worker = r.engine.workerFor(r.ctx)
	if s.worker != nil {
		r.ctx = context.WithoutCancel(r.ctx)
		r.engine = r.engine.pinnedTo(s.worker)
	}
	go s.advance(r)
	select {
	case <-exists:
	case <-s.done:
		if s.ID == "" {
			return nil, s.err
		}
	}
	return s, nil
}

func (s *Started[Out]) advance(r *run) {
	defer close(s.done)
	s.err = errorf(ErrPanic, "a step ended the run's goroutine")
	defer recovered(&s.err)
	res, rest, err := r.firstTurn(s.worker)
	switch {
	case rest != nil && s.worker != nil: // A run that nobody waits for holds no goroutine.
		s.rest = rest
	case rest != nil:
		s.history = nil // It lacks the run's later turns.
		s.result, s.err = typed[Out](rest.result(r.ctx))
	default:
		s.result, s.err = typed[Out](res, err)
	}
}

// Wait returns what [Flow.Run] would have. If the engine has a worker, the end of
// the context that the run was started under does not cut the wait short.
func (s *Started[Out]) Wait() (Result[Out], error) {
	<-s.done
	if s.rest != nil {
		return typed[Out](s.rest.result(context.Background()))
	}
	return s.result, s.err
}

// Info waits, and returns what [Engine.Get] would have as the run paused or
// ended, usually without reading its journal back. If the engine has a worker and
// ctx ends first, it returns the cause, and the run goes on.
func (s *Started[Out]) Info(ctx context.Context) (*Info, error) {
	var leave <-chan struct{}
	if s.worker != nil {
		leave = ctx.Done()
	}
	select {
	case <-s.done:
	case <-leave:
		return nil, context.Cause(ctx)
	}
	if s.rest != nil {
		info, err := s.rest.info(ctx)
		if err == nil && ctx.Err() != nil && !info.Status.Ended() {
			return nil, context.Cause(ctx)
		}
		return info, err
	}
	if s.history == nil || s.result.Existing || s.result.Status == "" || s.result.Status == Running {
		return s.engine.Get(context.WithoutCancel(ctx), cmp.Or(s.result.Run, s.ID)) // A renewal gives the result another id.
	}
	info := s.history.describe()
	info.Status, info.Wake = s.result.Status, s.history.wake
	return info, nil
}

// A liveHistory is the history of a new run, kept as it is written. It spares
// [Started.Info] from reading the journal back.
type liveHistory struct {
	*fold
	wake time.Time
}

func (h *liveHistory) add(f fact) {
	if f.detail == nil {
		f.detail = &noDetail
	}
	h.wake = time.Time{}
	if f.kind == RunWaiting {
		h.wake = f.detail.Until.Truncate(precision)
	}
	h.fold.add(f)
}

// Events yields the run's events from its start until Wait would return. Any
// number of watchers can do so at any time, and none slows the run.
func (s *Started[Out]) Events(ctx context.Context) iter.Seq2[Event, error] {
	if s.log != nil {
		return s.log.follow(ctx, s.done)
	}
	if s.worker == nil {
		return s.engine.Events(ctx, s.ID, Watch{Follow: true, Until: s.done})
	}
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		paused := make(chan struct{})
		go func() {
			_, _ = s.Info(ctx) // The events report a store that fails.
			if ctx.Err() == nil {
				close(paused)
			}
		}()
		s.engine.Events(ctx, s.ID, Watch{Follow: true, Until: paused})(yield)
	}
}

// begin advances a new run from its start or, if the store turns out to have it
// already, continues that one.
func (r *run) begin() (Result[any], error) {
	if r.durable == nil {
		return r.driveNew()
	}
	ctx := r.ctx
	res, rest, err := r.firstTurn(r.engine.workerFor(ctx))
	if rest != nil {
		return rest.result(ctx)
	}
	return res, err
}

// firstTurn is the part of [run.begin] that cannot be put off. It returns either
// the result or a continuation. w is nil if the engine has no worker.
func (r *run) firstTurn(w *Worker) (Result[any], *continuation, error) {
	if r.durable == nil {
		res, err := r.driveNew()
		return res, nil, err
	}
	e, ctx := r.engine, r.ctx
	// The store can refuse this run as a duplicate only once a twin in this process has been stored.
	for twin := e.active.add(r, false); twin != nil && !twin.writer.Stored(); twin = e.active.add(r, false) {
		if err := twin.awaitTurnEnd(ctx); err != nil {
			return Result[any]{}, nil, err
		}
	}
	var res Result[any]
	advance := func() error {
		return r.runTurn(func() (err error) {
			res, err = r.driveNew()
			return err
		})
	}
	var err error
	if w != nil && !e.queued {
		err = w.hostNew(r, advance)
	} else {
		err = advance()
	}
	// After errGoesOn, r and res belong to the worker's goroutine and must not be read.
	if errors.Is(err, errGoesOn) || e.queued && err == nil || r.goesOn(res.Status) {
		if w != nil && e.queued {
			w.queued(r.flow.name)
		}
		return Result[any]{}, &continuation{engine: e, worker: w, run: r.id}, nil
	}
	if exists, ok := errors.AsType[*journal.ExistsError](r.storeErr); ok {
		r.ctx = ctx
		return r.joinExisting(exists, w)
	}
	return res, nil, err
}

// goesOn reports whether a turn has left the run to go on by itself, or through other runs.
func (r *run) goesOn(status Status) bool {
	return !r.isBroken() && (r.turn.wantsRoom || r.turn.followUps.any.Load() || status == Waiting && r.pause.cause != nil)
}

// joinExisting continues the run that the store found in place of a new one.
func (r *run) joinExisting(exists *journal.ExistsError, w *Worker) (Result[any], *continuation, error) {
	e := r.engine
	h, err := e.fullHistory(r.ctx, exists.Run)
	if isNotFound(err) && exists.Run == r.id { // The run is another tenant's.
		err = errorf(ErrIDTaken, "the id %s is taken; choose another id", r.id)
	}
	if err != nil {
		return Result[any]{}, nil, err
	}
	// With an event, the input is only for the case that there is no run yet.
	withEvent := r.family.sentEvent
	if exists.Run == r.id && (h.info.Flow != r.flow.name || !withEvent && !same(r.flow.in, h.info.Input, r.input.(encoded))) {
		return Result[any]{}, nil, errorf(ErrIDTaken, "run %s already exists with another flow or input; choose another id", r.id)
	}
	if exists.Run == r.id && h.talk.Thread != r.talk.Thread {
		return Result[any]{}, nil, errorf(ErrIDTaken, "run %s already exists, and not in that thread; choose another id", r.id)
	}
	if withEvent {
		e.woken(exists.Run)
	} else if exists.Run != r.id {
		if err := r.checkHolder(h); err != nil {
			return Result[any]{}, nil, err
		}
	}
	r.turn.announce(exists.Run, h.info.Events)
	if status := h.info.Status; w != nil && (status == Running || status == Waiting) && e.needFlowOf(&h.info) == nil {
		return Result[any]{}, &continuation{engine: e, worker: w, run: exists.Run, existing: true}, nil
	}
	if err := e.active.get(exists.Run).awaitTurnEnd(r.ctx); err != nil {
		return Result[any]{}, nil, err
	}
	info, err := e.advance(r.ctx, h, nil)
	if err != nil {
		return Result[any]{Run: exists.Run, Existing: true}, nil, err
	}
	res, err := info.result()
	return res, nil, err
}

// checkHolder fails unless the run that holds r's unique name answers for r's input.
func (r *run) checkHolder(h *history) error {
	holder, err := h.current(r.ctx)
	if err != nil {
		return err
	}
	if holder.First != "" { // The name was taken with the input of the series' first run.
		first, err := r.engine.Get(r.ctx, holder.First)
		if err == nil {
			holder.Input = first.Input
		}
	}
	return r.flow.repeats(holder, r.input.(encoded))
}

// A continuation is the rest of a start whose run goes on after its first turn: it has been
// handed over, queued or delayed, or it existed already.
type continuation struct {
	engine   *Engine
	worker   *Worker // It is nil if the engine has none.
	run      string
	existing bool
}

// info follows the run to its next pause.
func (s *continuation) info(ctx context.Context) (*Info, error) {
	e := s.engine
	if s.worker != nil {
		e = e.pinnedTo(s.worker)
	}
	open := e.sharedHistory
	if e.onlyFollows(ctx) { // Only a caller that may advance the run needs its facts.
		open = e.history
	}
	reading := context.WithoutCancel(ctx)
	h, err := open(reading, s.run)
	if err == nil {
		err = h.catchUp(reading)
	}
	if err != nil {
		return nil, err
	}
	info, err := e.followOne(ctx, h)
	if err != nil {
		return nil, err
	}
	return e.followFamily(ctx, h, info)
}

// result is [continuation.info] with what [Flow.Run] returns.
func (s *continuation) result(ctx context.Context) (Result[any], error) {
	info, err := s.info(ctx)
	if err != nil {
		return Result[any]{Run: s.run, Status: Running, Existing: s.existing}, err
	}
	res, err := info.result()
	res.Existing = s.existing
	if res.Status == Running && ctx.Err() != nil {
		err = errorf(ErrUnfinished, "run %s goes on without this call: %w", s.run, context.Cause(ctx))
	}
	return res, err
}
