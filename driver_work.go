package reins

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
)

// A work is the progress of one address: a node's activation, a call inside a
// step, or an undo. Retries, doubt and resolution are thus written once for all three.
//
// Its state follows from its facts alone, through [work.begin] and [work.apply],
// whether they are happening or being replayed. The driver owns the work of a node or
// an undo. The work of a call belongs to the goroutine that is making the call.
type work struct {
	run     *run
	task    *machine.Task // Only the work of a node has one.
	def     *stepDef      // It is nil for a node that is no step, and for a call not yet made again.
	address string        // A node's is set only if the run is recording; see [work.addr].
	in      any
	seen    []any           // They are the values of the keys that it reads.
	live    []*machine.Live // They are the live values that it is derived from.

	kind     graph.Kind
	role     role
	status   workStatus
	attempt  attemptState
	impact   impact
	queued   bool        // The [queue] that holds the work keeps this.
	waived   bool        // A person has let it start on old live values.
	failures int32       // It counts the attempts that the retry policy has used up.
	counted  atomic.Bool // The step is among those that [undoStack.inPlace] counts.

	wake        time.Time     // Its backoff, sleep or deadline ends then.
	postponed   *postponed    // It is set while the attempts are being put off.
	reconciling *Postponement // It is set while the reconcile function has no clear answer.
	last        *verdict      // It is that of a call that has ended, or of an attempt in doubt.
	order       *order        // It is a person's resolution that is not yet carried out.
	parkedWith  *Error
	request     *Pending
	wait        *openWait          // It is set for a wait that has begun, and for a step that starts a child.
	answer      *storedAnswer      // An answer or an event waits here for its turn in a race.
	interrupt   context.CancelFunc // It is set while the step is in a goroutine.
	first       frame              // Most work has one attempt, whose frame then needs no allocation.

	parent *work            // It is the work that makes this call.
	caller *frame           // It is the attempt that last made this call.
	calls  map[string]*work // They are the calls that it has made, by key.
	spent  *Spend           // It is the sum of the metered calls within it.
}

// A role is what a piece of work is to its run.
type role uint8

const (
	stepRole role = iota // Any node has this role, even if it is a switch, request or sleep.
	callRole
	undoRole
)

func (r role) events() (started, finished, failed EventKind) {
	switch r {
	case callRole:
		return CallStarted, CallFinished, CallFailed
	case undoRole:
		return UndoStarted, UndoFinished, UndoFailed
	default:
		return StepStarted, StepFinished, StepFailed
	}
}

// A workStatus says whether the driver still schedules a piece of work.
//
//	active ⇄ suspended, and either → retired
type workStatus uint8

const (
	// Active work is in a queue, on a timer, in progress or parked.
	statusActive workStatus = iota
	// Suspended work waits for the approval of a call or for a delay to end. It is in no
	// goroutine, and only [run.wake] makes it active again.
	statusSuspended
	// Retired work has finished or been dropped, which is final. Queues and timers may
	// still hold it, and pass over it.
	statusRetired
)

func (w *work) suspend() {
	if w.status == statusActive {
		w.status = statusSuspended
	}
}

func (w *work) retire() {
	w.status = statusRetired
	if d := w.run.durable; d != nil && d.works[w.address] == w {
		delete(d.works, w.address)
	}
}

func (w *work) isRetired() bool   { return w.status == statusRetired }
func (w *work) isSuspended() bool { return w.status == statusSuspended }

// An attemptState says what is known of a work's latest attempt. It changes only
// through [attemptTransitions].
type attemptState uint8

const (
	// With attemptNone, every attempt so far has a recorded result.
	attemptNone attemptState = iota
	// With attemptRunning, this process has recorded a start and awaits the function's
	// return. A replay never gives this state.
	attemptRunning
	// With attemptCutOff, a start has no result and nothing is running: the process died,
	// or the function was interrupted or suspended. A once-only effect must then be
	// reconciled, and any other work is attempted again.
	attemptCutOff
	// With attemptInDoubt, an effect has ended with no definite answer, or an undo has
	// failed, and [work.last] says how. Only reconciling or a person can move it on.
	attemptInDoubt
)

// An attemptEvent is something that happens to a work's attempt.
type attemptEvent uint8

const (
	onStart         attemptEvent = iota // This process starts an attempt.
	onReplayedStart                     // The journal says that a process started one.
	onReturn                            // The function is no longer running.
	onDoubt                             // The attempt is recorded as in doubt.
	onResult                            // The attempt has a definite result, or is forgotten.
	attemptEventCount
)

// attemptTransitions gives the state that follows from a state and an event. Nothing
// but a definite result leads out of doubt, so no effect in doubt is repeated blindly.
var attemptTransitions = [...][attemptEventCount]attemptState{
	attemptNone: {
		onStart: attemptRunning, onReplayedStart: attemptCutOff, onReturn: attemptNone,
		onDoubt: attemptInDoubt, onResult: attemptNone,
	},
	attemptRunning: {
		onStart: attemptRunning, onReplayedStart: attemptRunning, onReturn: attemptCutOff,
		onDoubt: attemptInDoubt, onResult: attemptNone,
	},
	attemptCutOff: {
		onStart: attemptRunning, onReplayedStart: attemptCutOff, onReturn: attemptCutOff,
		onDoubt: attemptInDoubt, onResult: attemptNone,
	},
	attemptInDoubt: {
		onStart: attemptInDoubt, onReplayedStart: attemptInDoubt, onReturn: attemptInDoubt,
		onDoubt: attemptInDoubt, onResult: attemptNone,
	},
}

func (w *work) transition(e attemptEvent) { w.attempt = attemptTransitions[w.attempt][e] }

// isOpen reports whether an attempt has begun and has no definite result.
func (w *work) isOpen() bool { return w.attempt != attemptNone }

// isUnsettled reports whether the work must be resolved or reconciled rather than attempted.
func (w *work) isUnsettled() bool {
	return w.order != nil || w.attempt == attemptInDoubt || w.attempt == attemptCutOff && w.kind == graph.Once
}

// hasEnded reports whether a call has a result that its caller can be given.
func (w *work) hasEnded() bool { return w.last != nil && w.attempt != attemptInDoubt }

// An impact says how far a piece of work has acted on the world. Any but impactNone
// counts as reliance on the work's live values, which can then not be refreshed.
//
//	none ⇄ pending → lasting
type impact uint8

const (
	impactNone impact = iota
	// With impactPending, an effect is being attempted, and no earlier attempt changed anything.
	impactPending
	// With impactLasting, an attempt may have changed the world, or a request has been
	// decided. That is final.
	impactLasting
)

func (w *work) setImpact(next impact) {
	was := w.impact
	if was == next || was == impactLasting {
		return
	}
	w.impact = next
	for _, l := range w.live {
		switch {
		case was == impactNone:
			l.Rely(1)
		case next == impactNone:
			l.Rely(-1)
		}
	}
}

// mayHaveActed reports whether the work is an effect that is, or may be, in place.
func (w *work) mayHaveActed() bool {
	return w.kind.IsEffect() && (w.isOpen() || w.impact == impactLasting)
}

// countInPlace notes that an effect is, or may be, in place. A step counts once for itself
// and its calls, as its undo answers for them all.
func (w *work) countInPlace() {
	step := w.step()
	if step.role != stepRole {
		return
	}
	wasCounted := step.counted.Swap(true)
	if !wasCounted {
		w.run.undos.inPlace.Add(1)
	}
}

// begin notes that an attempt has started, in this process or in the journal.
func (w *work) begin(start attemptEvent) {
	wasCutOff := w.isOpen()
	switch {
	case w.kind.IsEffect() && wasCutOff:
		w.setImpact(impactLasting)
		w.countInPlace()
	case w.kind.IsEffect():
		w.setImpact(impactPending)
	case wasCutOff && w.role == stepRole && w.def.live:
		w.forgetCalls() // A live step's age counts from now, so what it read before is too old.
	}
	w.transition(start)
	w.wake, w.reconciling = time.Time{}, nil
}

// apply notes a recorded verdict.
func (w *work) apply(v verdict) {
	w.order = nil
	if v.kind == doubtful || v.kind == failed && w.role == undoRole {
		w.transition(onDoubt)
		w.last = &verdict{kind: v.kind, err: v.err, until: v.until}
		return
	}
	if w.kind.IsEffect() {
		w.applyImpact(v)
	}
	w.transition(onResult)
	w.last = nil
	switch {
	case v.kind == retrying:
		w.wake, w.postponed = v.until, v.postponed
		if !v.until.IsZero() && v.postponed == nil {
			w.failures++
		}
		w.forgetCalls()
	case w.role == callRole:
		w.last = &verdict{kind: v.kind, mark: v.mark, out: v.out, err: v.err}
	}
}

// applyImpact notes what an effect's definite result says about the world.
func (w *work) applyImpact(v verdict) {
	attempted := w.isOpen() && v.kind != stopped // A budget can refuse a call before any attempt.
	if !attempted || v.mark == notApplied {
		w.setImpact(impactNone)
		return
	}
	w.setImpact(impactLasting)
	if v.mark == unmarked {
		w.countInPlace()
	}
}

// addr returns the work's address. A run that records nothing seldom needs it, and
// so works it out only when asked.
func (w *work) addr() string {
	if w.address == "" {
		return w.task.Address()
	}
	return w.address
}

// step returns the step or undo that the work is, or is in.
func (w *work) step() *work {
	for w.parent != nil {
		w = w.parent
	}
	return w
}

// isUnwanted reports whether the machine has no more use for the work's result.
func (w *work) isUnwanted() bool { return w.task != nil && w.task.Stopping() }

// undoWork returns the work that would take a finished effect back.
func (w *work) undoWork(out any) *work {
	effect := w.def
	def := &stepDef{kind: effect.kind, retry: effect.retry, timeout: effect.timeout, limit: effect.limit}
	def.undoOnlyCancels = effect.undoOnlyCancels
	def.run = func(ctx context.Context, _ medium, in any) (any, error) { return nil, effect.undo(ctx, in, out) }
	return &work{run: w.run, def: def, kind: def.kind, role: undoRole, address: address.OfUndo(w.addr()), in: w.in}
}

// startFact returns the record of an attempt's start.
func (w *work) startFact() fact {
	kind, _, _ := w.role.events()
	f := fact{kind: kind, address: w.address, name: w.kind.String()}
	if w.failures > 0 {
		f.ensureDetail().Retries = int(w.failures)
	}
	if w.role == callRole {
		f.value = w.in
	} else if w.kind.IsEffect() && w.task != nil && w.run.durable != nil {
		if w.hasDerivedInput() {
			f.value = w.input()
		}
		if w.run.derived != 0 {
			f.ensureDetail().Derived = w.run.derived
		}
	}
	if digest := w.reducedDigest(); digest != 0 {
		f.ensureDetail().Reduced = digest
	}
	return f
}
