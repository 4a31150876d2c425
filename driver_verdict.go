package reins

import (
	"errors"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
)

// A verdictKind says how an attempt ended. The journal has a record of the kinds from
// succeeded to stopped. The others leave the attempt open.
type verdictKind uint8

const (
	exited      verdictKind = iota // The goroutine ended with no verdict. This is the zero value.
	succeeded                      // It gave out and writes.
	failed                         // It failed for good, with err and mark.
	retrying                       // It failed with err and mark, and is tried again at until.
	doubtful                       // An effect ended on err, with no definite answer.
	stopped                        // Its result is no longer wanted.
	interrupted                    // Its context ended.
	blocked                        // It parks the run with err.
	suspended                      // A call within it awaits an approval, or is delayed by err until a time.
	outdated                       // An effect within it met a live value that is too old.
)

// A verdict is how an attempt ended.
type verdict struct {
	kind   verdictKind
	parks  bool // The attempt is retried only once the run is resumed. This is not recorded.
	unsent bool // The call was turned away before it was made.
	mark   mark
	out    any
	err    *Error
	until  time.Time
	writes []machine.Write

	postponed *postponed // If it is set, an attempt that is retried does not count.
}

func (v verdict) isRecorded() bool { return succeeded <= v.kind && v.kind <= stopped }

// failure is the verdict on an error that no retry applies to.
func (w *work) failure(err error) verdict { return verdict{kind: failed, err: toError(err, w.addr())} }

// again is the verdict for another attempt at once, outside the retry policy.
func (w *work) again(why *Error) verdict {
	return verdict{kind: retrying, mark: notApplied, err: why.at(w.address)}
}

// stop is the verdict on work that is no longer wanted, and is not attempted again.
func (w *work) stop() verdict { return w.unlessInDoubt(verdict{kind: stopped}) }

// suspension is the verdict on work that stops for approvals, and for d unless that is nil.
func suspension(d *delay) verdict {
	if d == nil {
		return verdict{kind: suspended}
	}
	return verdict{kind: suspended, err: d.why, until: d.until}
}

// judge decides what an attempt's error leads to.
func (w *work) judge(err error) verdict {
	v := w.failure(err)
	v.mark = markOf(err)
	attempts := int(w.failures) + 1
	switch {
	case v.mark == parking:
		v.mark = notApplied
		if w.run.durable != nil {
			v.kind, v.parks = retrying, true
		}
	case v.mark == postponing:
		return w.postpone(err)
	case v.mark == lostResult, v.mark == unmarked && w.kind == graph.Once:
		v.kind = doubtful
		if pause := leastPause(err); pause > 0 {
			v.until = now().Add(pause).Truncate(precision)
		}
	case v.mark != permanent && attempts < w.def.retry.Attempts:
		v.kind = retrying
		v.until = now().Add(max(w.def.retry.pause(attempts), leastPause(err)))
	}
	return v
}

// leastPause returns how long an error asks that the next attempt be put off.
func leastPause(err error) time.Duration {
	if hint, ok := errors.AsType[retryAfter](err); ok {
		return hint.RetryAfter()
	}
	return 0
}

type retryAfter interface {
	error
	RetryAfter() time.Duration
}

// postponed is the state of work whose attempts are being put off.
type postponed struct {
	Postponement
	why *Error
}

// postponedIn returns the state that a fact has recorded, or nil.
func postponedIn(d *detail) *postponed {
	if d.Postponed == nil {
		return nil
	}
	return &postponed{Postponement: *d.Postponed, why: d.Err}
}

// postpone is the verdict on an error that is marked with [Postpone].
func (w *work) postpone(err error) verdict {
	at, policy := now(), w.def.retry
	v := w.failure(err)
	v.mark = notApplied
	p := &postponed{Postponement: Postponement{Since: at}, why: v.err}
	if w.postponed != nil {
		p.Postponement = w.postponed.Postponement
	}
	earliest := at.Add(leastPause(err))
	v.until = earliest.Add(policy.interval(at.Sub(p.Since))).Truncate(precision)
	if v.err.Code == ErrQueued { // A wait for room is no trouble, so it has no end.
		p.GivesUp = time.Time{}
	} else {
		if p.GivesUp.IsZero() {
			p.GivesUp = policy.givesUp(at)
		}
		if !earliest.Before(p.GivesUp) {
			v.until = time.Time{}
			v.err.GaveUp = true
			return v
		}
		if v.until.After(p.GivesUp) {
			v.until = p.GivesUp
		}
	}
	v.kind, v.postponed = retrying, p
	return v
}

// fact returns the record of a verdict that has one.
func (w *work) fact(v verdict) (f fact) {
	_, finished, failedKind := w.role.events()
	f.address = w.address
	switch v.kind {
	case succeeded:
		f.kind, f.value = finished, v.out
		if v.writes != nil && w.run.durable != nil {
			d := f.ensureDetail()
			for _, write := range v.writes {
				d.Writes = append(d.Writes, storedWrite{Key: write.Key.Name, Value: string(write.Value.(encoded))})
			}
		}
		return f
	case stopped:
		f.kind = Stopped
		return f
	case failed:
		f.kind = failedKind
	case retrying:
		f.kind = Retrying
	default:
		f.kind = InDoubt
	}
	f.detail = &detail{Detail: Detail{Err: v.err, Until: v.until, Unsent: v.unsent}, Mark: v.mark}
	if v.kind == retrying && v.postponed != nil {
		f.detail.Postponed = &v.postponed.Postponement
	}
	return f
}

// conclude records a step's or undo's verdict and acts on it.
func (r *run) conclude(w *work, v verdict) {
	switch unwanted := w.isUnwanted(); {
	case v.kind == interrupted && r.durable == nil && !unwanted:
		r.react() // The context has ended, so this cancels the run.
		r.drain()
		v = verdict{kind: stopped}
	case !unwanted || v.kind == blocked || v.kind == doubtful: // Doubt parks even a run that is ending.
	case !w.kind.IsEffect():
		v = verdict{kind: stopped}
	case v.kind == retrying: // An unwanted effect keeps its result, but gets no more attempts.
		v.kind, v.until = failed, time.Time{}
	}
	if r.durable != nil && r.proposal != nil && r.proposal.call.step() == w {
		r.proposal.record()
	}
	var at time.Time
	if r.isRecording() || r.flow.live { // No other run needs the clock.
		at = now()
		if v.isRecorded() {
			f := w.fact(v)
			f.time = at
			r.recordStep(w, f)
		}
	}
	r.leaveLimit(w)
	r.actOn(w, v, at)
}

// actOn is the part of [run.conclude] that a replay shares.
func (r *run) actOn(w *work, v verdict, at time.Time) {
	w.transition(onReturn)
	switch v.kind {
	case interrupted:
		r.agenda.ready.push(w)
		return
	case blocked:
		r.park(w, v.err)
		return
	case outdated:
		r.refresh(w)
		return
	case suspended:
		r.suspend(w, v)
		return
	default:
	}
	w.apply(v)
	if v.kind == retrying && v.parks {
		r.park(w, v.err)
		return
	}
	if v.kind == retrying || w.attempt == attemptInDoubt {
		r.agenda.ready.push(w)
		return
	}
	w.retire()
	r.dropGates(w)
	r.dropWait(w)
	switch {
	case w.role == undoRole:
		r.undos.current = nil
		if v.kind == succeeded {
			r.undos.inPlace.Add(-1)
		}
	case v.kind == succeeded:
		r.finishStep(w, v, at)
	case v.kind == stopped || w.isUnwanted():
		r.machine.Stopped(w.task)
	default:
		r.failStep(w, v.err)
	}
}

func (r *run) finishStep(w *work, v verdict, at time.Time) {
	result := machine.Result{Value: v.out, Writes: v.writes}
	if w.def.expand != nil {
		var err error
		result.Value, err = w.expanded(v.out)
		if err != nil {
			r.machine.Fail(w.task, toError(err, w.addr()))
			return
		}
	}
	if w.def.live {
		result.Expires, result.Acted = at.Add(w.def.maxAge), w.madeEffect()
	}
	if w.def.undo != nil {
		r.undos.pending = append(r.undos.pending, w.undoWork(v.out))
	}
	r.machine.Finish(w.task, result)
}

// failStep sends a failure down the failed arm of a [Try], and otherwise to the machine.
func (r *run) failStep(w *work, cause *Error) {
	if !w.task.Node.Catches() {
		r.machine.Fail(w.task, cause)
		return
	}
	value, err := codeOf(w.task.Node).catch(r.medium(), w.in, cause)
	if err != nil {
		r.machine.Fail(w.task, toError(err, w.addr()))
		return
	}
	r.machine.Finish(w.task, machine.Result{Port: 1, Value: value})
}
