package reins

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/promptcheck"
	"github.com/reins/reins/internal/watcher"
	"github.com/reins/reins/journal"
)

// A turn is one stretch in which this engine owns a stored run. It begins with the
// run's start or a claim, and ends when the run is released.
type turn struct {
	over     chan struct{} // It is closed when the engine stops advancing the run.
	endedRun bool          // The store has the run's end.
	// onStored is called after the turn's first commit, with the run's id and how many
	// events the run had before.
	onStored func(id string, earlier int)
	// hold charges the run to a server's or a worker's memory budget, for what was read in
	// order to advance it and for the largest value recorded since. It may be nil.
	hold *inflight.Hold

	withoutRoom bool // The run has no place in its worker, so it may do anything but start a step.
	wantsRoom   bool // A step would have started.
	queuedAt    int  // If the run was already queued when claimed, this is the index of its last event.

	fold      *fold // It has the history of a run that was claimed, once that has been replayed.
	followUps followUpsOfTurn
}

// announce calls onStored, once.
func (t *turn) announce(id string, earlier int) {
	if t.onStored != nil {
		t.onStored(id, earlier)
		t.onStored = nil
	}
}

// takeOverHold moves the memory charge from the call to the run, and reports whether the
// budget has room for the run to take steps. If it has none, the run joins the queue.
func (r *run) takeOverHold() bool {
	own, ok := r.turn.hold.Pass(inflight.Advancing)
	if own != nil {
		r.turn.hold.Release()
		r.turn.hold = own
		r.ctx = inflight.With(r.ctx, own)
	}
	return ok
}

// runTurn calls advance, and then ends the turn. A panic outside any step, as in a store,
// leaves the run as a crash would: unfinished, with no owner and ready to be resumed.
// The process and its other runs go on.
func (r *run) runTurn(advance func() error) (err error) {
	r.turn.followUps.ctx = r.ctx
	defer r.turn.followUps.await()
	defer r.endTurn()
	if !panics.Caught(slog.Default(), "run "+r.id, func() { err = advance() }) {
		return err
	}
	err = errorf(ErrPanic, "run %s: %w", r.id, panics.ErrPanicked)
	r.fail(err)
	panics.Caught(slog.Default(), "releasing run "+r.id, func() {
		_ = r.letGo() // The panic is the error to report.
	})
	return err
}

func (r *run) endTurn() {
	r.turn.hold.Release()
	r.tally.probation.end()
	if r.turn.endedRun {
		r.engine.setups.Delete(r.id)
	}
	active, ended := r.engine.active, r.durable
	r.rest() // After this the run may belong to its next turn.
	active.remove(r.id, ended)
}

// driveNew records the start of a new run and advances it. The start shares a commit
// with the first step's intent, which is where the store refuses a duplicate.
func (r *run) driveNew() (Result[any], error) {
	if r.isRecording() {
		r.recordStart()
	}
	if r.durable != nil && r.engine.queued {
		return Result[any]{}, r.letGo()
	}
	r.machine.Start(r.flow.graph, r.flow.live, r.input)
	res, err := r.drive()
	if res.Status == Waiting || res.Status == Parked {
		for _, w := range r.requests.open {
			res.Requests = append(res.Requests, *w.request)
		}
		slices.SortFunc(res.Requests, func(a, b Pending) int { return a.compare(&b) })
	}
	return res, err
}

func (r *run) recordStart() {
	started := fact{kind: RunStarted, time: r.created, name: r.flow.name, value: r.input, detail: r.origin}
	if name := r.modelName(); name != "" {
		started.ensureDetail().Model = name
	}
	if r.budget.limit != (Budget{}) {
		started.ensureDetail().Budget = new(r.budget.limit)
	}
	if level := promptcheck.Of(r.ctx); level != promptcheck.None {
		started.ensureDetail().Prompts = level
	}
	r.record(started)
	if r.durable == nil {
		return
	}
	r.record(shapeFact(r.flow, r.created))
}

func shapeFact(flow *flowDef, at time.Time) fact {
	shape := fact{kind: shapeStored, time: at, value: encoded(flow.shape)}
	if flow.source != nil {
		shape.ensureDetail().Source = flow.source
	}
	return shape
}

func (r *run) modelName() string {
	if !r.flow.usesModel {
		return ""
	}
	return r.model.Name()
}

// storedRun returns a run that stands where its history does, and has yet to be replayed.
func (e *Engine) storedRun(ctx context.Context, h *history, w *journal.Writer) *run {
	r := &run{id: h.info.Run, created: h.info.Created}
	r.beginTurn(ctx, e, h, w)
	return r
}

// beginTurn gives a stored run what it needs from its history, short of a replay.
func (r *run) beginTurn(ctx context.Context, e *Engine, h *history, w *journal.Writer) {
	r.ctx, r.engine = WithTenant(ctx, h.info.Tenant), e
	r.attach(w)
	r.tally.account, r.tally.events = h.account.clone(), h.info.Events
	r.bindings, r.talk = h.info.Bindings, h.talk
	r.requests.requester = h.info.Requester
	r.family.lineage, r.family.name = h.lineage, h.name
	r.pause = pause{status: h.info.Status, cause: cmp.Or(h.info.Err, h.info.Delay)}
	if h.info.Queued {
		r.turn.queuedAt = h.info.Events
	}
	if h.hasUsedMailbox {
		w.OnWake(e.woken)
	}
}

// unclaimedRun is [Engine.storedRun] for a replay, which writes nothing and so needs no claim.
func (e *Engine) unclaimedRun(ctx context.Context, h *history) *run {
	return e.storedRun(ctx, h, new(journal.Writer))
}

// claim makes this engine a run's owner. The caller must then call [run.driveClaimed].
func (e *Engine) claim(ctx context.Context, h *history) (*run, error) {
	if row := h.reader.Run(); !row.Status.Ended() {
		if err := e.needFlowOf(&h.info); err != nil {
			return nil, fmt.Errorf("run %s: %w", row.ID, err)
		}
	}
	w, endTurn, err := e.claimInTurn(ctx, h)
	if err != nil {
		return nil, err
	}
	r := e.claimedRun(ctx, h, w)
	r.beginProbation(h, endTurn)
	e.active.add(r, true)
	return r, nil
}

// driveClaimed gives a claimed run its turn, on the caller's goroutine. If there is a
// resolution, it calls onResolved once that is on disk. The error is about the turn,
// and the journal says how the run went.
func (r *run) driveClaimed(h *history, res *Resolution, onResolved func()) error {
	return r.runTurn(func() error { return r.recoverAndDrive(h, res, onResolved) })
}

func (r *run) recoverAndDrive(h *history, res *Resolution, onResolved func()) error {
	if res == nil && isRestored(r.pause.cause) {
		return r.parkRun(r.pause.cause)
	}
	if err := res.checkCode(r.id, r.pause.cause); err != nil {
		_ = r.letGo() // The refusal is the error to report.
		return err
	}
	if r.stopCrashLoop(h, res) {
		return r.storeErr
	}
	var settled bool
	err := r.restore(h, res.accepts(r.pause.cause))
	if err != nil && res == nil {
		err = r.takeOver(h, err)
	}
	if err == nil {
		settled, err = r.takeLateResults(h, res)
	}
	if settled && res != nil {
		return r.refuseAsSettled()
	}
	var unfit *Error // It says why this process cannot replay the run.
	if err != nil {
		unfit = toError(err, "")
	}
	if res != nil {
		ended, err := r.resolve(h, res, unfit)
		if err != nil {
			_ = r.letGo() // The refusal is the error to report.
			return err
		}
		if ended {
			return r.storeErr
		}
		if r.proposal == nil {
			r.turn.onStored = func(string, int) { onResolved() }
			if r.engine.queued {
				return r.letGo()
			}
		}
	}
	if unfit == nil {
		r.endReplay()
		r.turn.fold = h.fold
		r.reenterLimits(h.facts)
		_, _ = r.drive() // The journal has the result.
	} else if !r.endIfCancelled(h) {
		_ = r.parkRun(unfit) // The run has any error.
	}
	if !r.isBroken() && r.proposal != nil {
		return r.proposal.refusal
	}
	return r.storeErr
}

// endIfCancelled ends, with no replay, a run that has been sent a cancel and has
// started no effect, since there is then nothing to settle or undo.
func (r *run) endIfCancelled(h *history) bool {
	for _, s := range r.readSignals() {
		if s.Kind != journal.Cancel || h.hasEffects || h.renewing {
			continue
		}
		m, err := messageOf(s)
		if err == nil {
			r.record(fact{kind: CancelRequested, detail: &detail{Detail: Detail{Decision: m.By}}})
			_, _ = r.endWith(Cancelled, m.By.cancellation(), true) // The run has any error.
			return true
		}
	}
	return false
}

// activeRuns are the runs that an engine is advancing. While there are any, it polls the
// store for the signals that other processes have sent them.
type activeRuns struct {
	journal *journal.Journal

	mu     sync.Mutex
	byID   map[string]*durable // Each turn has a durable of its own.
	poller *time.Timer         // It is nil while no run is active.
}

// add notes that a run's turn has begun. Unless the caller has claimed the run, it
// yields to one with the same id that is already here, and returns that one.
func (a *activeRuns) add(r *run, claimed bool) (other *durable) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if other := a.byID[r.id]; other != nil && !claimed {
		return other
	}
	a.byID[r.id] = r.durable
	// The memory of the call stays charged until the turn ends, which may be after the call.
	if hold := inflight.Of(r.ctx); hold.Share() {
		r.turn.hold = hold
	}
	if a.poller == nil {
		a.poller = time.AfterFunc(watcher.Interval, a.poll)
	}
	return nil
}

func (a *activeRuns) remove(id string, r *durable) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byID[id] == r {
		delete(a.byID, id)
	}
	if len(a.byID) == 0 && a.poller != nil {
		a.poller.Stop()
		a.poller = nil
	}
	close(r.turn.over)
}

func (a *activeRuns) get(id string) *durable {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byID[id]
}

// nudge tells a run, if it is active here, to look for signals.
func (a *activeRuns) nudge(id string) {
	if r := a.get(id); r != nil {
		trySend(r.signals.nudged)
	}
}

// poll passes on the signals that other processes have sent. A store that fails
// here also fails the runs' own writes, which report it.
func (a *activeRuns) poll() {
	var signals []journal.Signal
	panics.Caught(slog.Default(), "looking for signals", func() { signals, _ = a.journal.Store().Signals(context.Background(), "") })
	for _, s := range signals {
		a.nudge(s.Run)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.poller != nil {
		a.poller.Reset(watcher.Interval)
	}
}

// awaitTurnEnd returns once this engine is no longer advancing the run. r may be nil.
func (r *durable) awaitTurnEnd(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.turn.over:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// trySend leaves a token in a channel, unless it has one already.
func trySend(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
