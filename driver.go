package reins

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// A run drives one run's machine for as long as it can advance.
//
// One goroutine, the driver, owns it. The driver records each event, then tells
// the machine, then drains it, so replaying the journal in order rebuilds the
// same state. It commits before any step starts: store first, then act.
//
// Steps' goroutines read the first group of fields, which do not change once the
// driver has begun. The parts that they also write say which lock guards them.
type run struct {
	ctx         context.Context
	engine      *Engine // It is nil with the zero Config.
	flow        *flowDef
	id          string
	created     time.Time
	model       model.Model
	interceptor Interceptor
	input       any     // Only a new run has it; a replay takes it from the journal.
	origin      *detail // It has what a new run's first event says of its options, if anything.

	machine   machine.Machine
	cancelled *Error
	agenda    agenda
	launcher  launcher
	undos     undoStack
	refreshes refreshes
	budget    runBudget
	scratch   atomic.Pointer[sync.Map] // Steps keep here what they can work out again. It is made when it is first used.

	log      *eventLog // It stands in for the journal of a watched run that has no store.
	*durable           // It is nil with no store, so such a run does not pay for it.
}

// durable is the part of a run that only a journal needs.
type durable struct {
	writer *journal.Writer
	// storeErr is the store's first failure. After it the run only waits for its steps to stop.
	storeErr error
	bindings map[string]string
	talk     sibling.Talk
	derived  uint64 // It is the digest of the derived values that go to several places.
	// works has the unfinished nodes and undos, by address. It is nil in a run's first
	// turn, since only a replay looks work up.
	works map[string]*work

	turn     turn
	pause    pause
	flusher  flusher
	tally    tally
	signals  signals
	requests requests
	races    races
	mailbox  mailbox
	family   family
	delays   delays

	limiter  *limiter  // It is nil unless the run has to do with limits.
	replay   *replay   // It is set while the history is being replayed.
	resting  *resting  // It is set if the run has stayed in memory since its last turn.
	proposal *proposal // It is set if the turn began with the resolution of a call.
}

// attach makes the run durable.
func (r *run) attach(w *journal.Writer) {
	r.durable = &durable{writer: w}
	r.turn.over = make(chan struct{})
	r.flusher.wanted = make(chan struct{}, 1)
	r.signals.nudged = make(chan struct{}, 1)
}

func (r *run) medium() medium { return r.durable != nil }

// isRecording reports whether the run's events go anywhere.
func (r *run) isRecording() bool { return r.durable != nil || r.log != nil }

// isBroken reports whether the run's store has failed.
func (r *run) isBroken() bool { return r.durable != nil && r.storeErr != nil }

// drive advances the run until it ends or pauses. Each pass does the first thing that
// applies and then starts over, since anything that it does can give the machine more to say.
func (r *run) drive() (Result[any], error) {
	defer r.stopLauncher()
	for {
		r.drain()
		if r.react() {
			continue
		}
		if r.machine.Finished() && r.undos.current == nil && r.launcher.active == 0 && !r.isBroken() {
			if r.checksForLateCancel() {
				continue
			}
			return r.end()
		}
		if r.launch() {
			continue
		}
		if r.isLimited() && r.settleLimits() {
			continue
		}
		if r.shouldWait() {
			r.wait()
			continue
		}
		res, again, err := r.pauseTurn()
		if !again {
			return res, err
		}
	}
}

// checksForLateCancel has a run that is about to end read its signals once more, so that
// a cancel which came during the last effect still has that effect undone, and stops a renewal.
func (r *run) checksForLateCancel() bool {
	if r.durable == nil || r.signals.readAtEnd || r.undos.inPlace.Load() == 0 && !r.renews() {
		return false
	}
	r.signals.readAtEnd = true
	r.signals.unread = true
	return true
}

// shouldWait reports whether an idle driver stays in the process rather than pausing the run.
func (r *run) shouldWait() bool {
	if r.launcher.active > 0 {
		return true
	}
	return r.mayStart() && !r.lacksRoom() && (r.launcher.starved || r.lingers())
}

// react handles the most urgent thing other than starting steps, and reports whether there was any.
func (r *run) react() bool {
	switch {
	case r.isBroken():
		return false
	case r.mustCancelInProcess():
		r.cancel(errorf(ErrCancelled, "the run was cancelled: %w", context.Cause(r.ctx)))
		return true
	case r.durable != nil && (r.signals.unread || len(r.signals.nudged) > 0):
		r.receive()
		return true
	case !r.mayStart():
		return false
	}
	if w := r.agenda.controls.pop(); w != nil {
		r.beginControl(w)
		return true
	}
	if r.durable != nil && r.mailbox.unsaved { // The waits that have just opened may have events already.
		r.receive()
		return true
	}
	if r.durable != nil {
		r.releaseDeferred()
		if r.endDelays() {
			return true
		}
	}
	return len(r.agenda.timers) > 0 && r.fireTimer()
}

// mustCancelInProcess reports whether the context of a run with no store has ended.
// Nothing could resume such a run, so it is cancelled.
func (r *run) mustCancelInProcess() bool {
	return r.durable == nil && r.ctx.Err() != nil && r.cancelled == nil && !r.machine.Finished()
}

// mayStart reports whether the run may begin anything new.
func (r *run) mayStart() bool { return r.durable == nil || !r.isHalted() }

// isHalted reports whether a stored run has lost its store, is being stopped or is parked.
func (r *run) isHalted() bool {
	return r.storeErr != nil || r.ctx.Err() != nil || r.agenda.parkedOn() != nil
}

func (r *run) cancel(err *Error) {
	if r.cancelled == nil {
		r.cancelled = err
		r.machine.Abort(err)
	}
}

// drain takes every command from the machine. Those that need no decision are
// carried out here, in a replay too, so their results need no record.
func (r *run) drain() {
	for {
		c, ok := r.machine.Next()
		if !ok {
			break
		}
		switch t := c.Task; c.Op {
		case machine.Perform:
			r.issue(t)
		case machine.Stop:
			r.stop(t.Work.(*work))
		case machine.Readmit:
			r.agenda.ready.push(t.Work.(*work))
		case machine.Skipped:
			if r.isRecording() {
				r.note(fact{kind: Skipped, address: t.Address()})
			}
		case machine.Won:
			if r.durable != nil {
				delete(r.races.byTask, t)
			}
			if r.isRecording() {
				r.note(fact{kind: RaceWon, address: t.Address(), name: strconv.Itoa(t.Winner())})
			}
		default:
			if err := r.derive(c.Op, t); err != nil {
				r.machine.Fail(t, toError(err, t.Address()))
			}
		}
	}
	if len(r.undos.pending) > 0 && r.undos.current == nil && r.machine.Finished() && r.machine.Err() != nil {
		r.enqueue(r.undos.next())
	}
}

// derive works out a value that follows from others.
func (r *run) derive(op machine.Op, t *machine.Task) (err error) {
	defer recovered(&err)
	var result machine.Result
	switch c := codeOf(t.Node); op {
	case machine.Split:
		items, err := c.split(r.medium(), t.Input())
		if err == nil {
			r.machine.Expand(t, items)
		}
		return err
	case machine.Catch:
		result.Port = t.Node.FailedPort()
		result.Value, err = c.catch(r.medium(), t.Input(), fromMachine(t.Caught()))
	default:
		result.Value, err = c.combine(r.medium(), t)
		if t.Node.Derived {
			r.noteDerived(t.Node, result.Value)
		}
	}
	if err == nil {
		r.machine.Finish(t, result)
	}
	return err
}

// issue makes the work for a task that the machine wants performed.
func (r *run) issue(t *machine.Task) {
	if t.Node.Kind == graph.Finalize {
		r.finalize(t)
		return
	}
	in := t.Input()
	if isDeferred(in) && !takesDeferred(t.Node) {
		var err error
		in, err = undeferred(in)
		if err != nil {
			r.machine.Fail(t, toError(err, t.Address()))
			return
		}
	}
	w := r.launcher.newWork()
	w.run, w.task, w.kind = r, t, t.Node.Kind
	w.def, w.in = codeOf(t.Node).step, in
	if ask := codeOf(t.Node).ask; ask != nil && ask.shared {
		w.in = w.input()
	}
	t.Work = w
	if r.isRecording() {
		w.address = t.Address()
	}
	if r.flow.live {
		w.live = t.Live()
	}
	if r.flow.hasRace {
		r.enterRace(w)
	}
	r.enqueue(w)
}

func (r *run) enqueue(w *work) {
	if r.durable != nil && r.works != nil && !w.isRetired() {
		r.works[w.address] = w
	}
	if w.kind.IsStep() {
		r.agenda.ready.push(w)
	} else {
		r.agenda.controls.push(w)
	}
}

// stop ends work whose result is no longer wanted. An attempt that has begun is
// seen through: it reports when it ends, or is settled when its turn comes.
func (r *run) stop(w *work) {
	switch {
	case !w.isOpen():
		r.drop(w)
		r.machine.Stopped(w.task)
	case w.interrupt != nil:
		w.interrupt()
	default:
		r.wake(w)
	}
}

// drop forgets work that the machine no longer waits for.
func (r *run) drop(w *work) {
	w.retire()
	if w.interrupt != nil {
		w.interrupt()
	}
	if w.attempt != attemptRunning { // An attempt keeps its permits until its function returns.
		r.leaveLimit(w)
	}
	r.withdraw(w)
	r.dropGates(w)
	r.dropWait(w)
}

// beginControl begins a switch, request, wait or sleep. None of those runs a step's code,
// so the driver deals with them itself.
func (r *run) beginControl(w *work) {
	begunBeforeRestart := !w.wake.IsZero()
	if begunBeforeRestart || r.isLimited() && !r.passesRunLimit(w) {
		return
	}
	var err error
	switch w.kind {
	case graph.Switch:
		err = r.takeArm(w)
	case graph.Sleep:
		err = r.beginSleep(w)
	case graph.Wait:
		err = r.openWait(w)
	default:
		err = r.beginRequest(w)
	}
	if err != nil {
		r.conclude(w, w.failure(err))
	}
}

func (r *run) takeArm(w *work) error {
	port, err := codeOf(w.task.Node).choose(w.in)
	if err != nil {
		return err
	}
	if r.isRecording() {
		r.note(fact{kind: ArmTaken, address: w.address, name: w.task.Node.Ports[port]})
	}
	r.finishControl(w, port, w.in)
	r.launcher.recycle(w)
	return nil
}

// finishControl sends a value down an arm of a switch, request or sleep.
func (r *run) finishControl(w *work, port int, value any) {
	w.retire()
	r.machine.Finish(w.task, machine.Result{Port: port, Value: value})
}

// park stops the run on a piece of work. A run with no store cannot wait for a
// person, so there a step fails instead, and an undo ends the undoing.
func (r *run) park(w *work, why *Error) {
	if r.durable == nil && w.role != undoRole {
		r.conclude(w, verdict{kind: failed, err: why})
		return
	}
	w.parkedWith = why
	r.agenda.parked = append(r.agenda.parked, w)
	if r.durable == nil {
		r.undos.current, r.undos.pending = nil, nil
	}
}

// An undoStack is what a run would have to take back if it failed now.
type undoStack struct {
	pending []*work // They are the undos of finished effects, oldest first.
	current *work   // Undos run one at a time, and this one is in progress.
	// inPlace counts the steps with an effect that is, or may be, in place. Steps'
	// goroutines add to it for their calls.
	inPlace atomic.Int32
}

// finalize lets the effects that lead to a task stand. It runs no code of the flow's,
// so a replay does the same with no record to go by.
func (r *run) finalize(t *machine.Task) {
	at := t.Address()
	leadsHere := graph.Upstream(t.Node, at)
	r.undos.pending = slices.DeleteFunc(r.undos.pending, func(undo *work) bool { return leadsHere(undo.address) })
	if r.isRecording() {
		r.note(fact{kind: Finalized, address: at})
	}
	r.machine.Finish(t, machine.Result{Value: t.Input()})
}

// next makes the newest pending undo the current one.
func (u *undoStack) next() *work {
	last := len(u.pending) - 1
	u.current = u.pending[last]
	u.pending = u.pending[:last]
	return u.current
}
