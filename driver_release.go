package reins

import (
	"context"
	"fmt"

	"github.com/reins/reins/journal"
)

// A pause is how the journal last left a run.
type pause struct {
	status Status
	cause  *Error // It is what parked or delayed the run, if anything.
}

// end records how a run that has no work left turned out.
func (r *run) end() (Result[any], error) {
	if cause := r.machine.Err(); cause != nil {
		err := fromMachine(cause)
		if undo := r.agenda.parkedOn(); undo != nil { // Only a run with no store ends while it is parked.
			return r.endWith(Failed, errorf(ErrUndoFailed, "%w; after that, %w", err, undo), false)
		}
		status := Failed
		if err == r.cancelled {
			status = Cancelled
		}
		return r.endWith(status, err, r.undos.inPlace.Load() == 0)
	}
	end, value := r.machine.Outcome()
	value, err := undeferred(value)
	if err != nil {
		return r.endWith(Failed, toError(err, ""), r.undos.inPlace.Load() == 0)
	}
	if end.Renews && !r.endsAtRenewal() {
		return r.renew(end.Name, value.(encoded))
	}
	res := Result[any]{Run: r.id, Status: Done, Outcome: end.Name, Negative: end.Negative, Output: value}
	if end.Renews { // The value is the next input, which the flow cannot describe as an output.
		r.record(fact{kind: RunDone, name: end.Name, value: value})
	} else if r.isRecording() {
		f := fact{kind: RunDone, name: end.Name, value: value}
		if summary := r.flow.describe(value); summary != "" || end.Negative {
			f.detail = &detail{Detail: Detail{Negative: end.Negative, Summary: summary}}
		}
		r.record(f)
	}
	if r.durable == nil {
		return res, nil
	}
	if _, err := r.release(&journal.Summary{Status: Done, Outcome: end.Name}, end.Negative, journal.ReleaseNow); err != nil {
		return Result[any]{Run: r.id, Status: Running}, err
	}
	return res, nil
}

// endWith ends the run as failed or cancelled. With freeName, another run may take on its work.
func (r *run) endWith(status Status, cause *Error, freeName bool) (Result[any], error) {
	f := fact{kind: RunCancelled, detail: &detail{Detail: Detail{Err: cause}}}
	if status == Failed {
		f.kind = RunFailed
		f.detail.Unheard = r.unheardSignals()
	}
	r.record(f)
	if _, err := r.release(&journal.Summary{Status: status, Code: string(cause.Code)}, freeName, journal.ReleaseNow); err != nil {
		return Result[any]{Run: r.id, Status: Running}, err
	}
	return Result[any]{Run: r.id, Status: status}, cause
}

// release commits and gives up the run's ownership, and reports whether signals made it
// hold on instead. With no summary, the run keeps the status that it has.
func (r *run) release(s *journal.Summary, freeName bool, how journal.Release) (heldOn bool, err error) {
	if r.durable == nil {
		return false, nil
	}
	if s != nil {
		s.Updated = now()
	}
	tellsParent := s != nil && s.Status.Ended() && r.tellParent(s)
	signalled, err := r.publish(func() (bool, error) { return r.writer.Release(r.ctx, s, freeName, how) })
	if err != nil {
		r.fail(err)
		r.deliverResults(err)
		return false, r.storeErr
	}
	r.turn.endedRun = s != nil && s.Status.Ended()
	r.turn.announce(r.id, 0)
	if tellsParent {
		r.passOn(r.family.Parent, "")
	}
	return signalled && how == journal.ReleaseIfQuiet, nil
}

// letGo stores what is recorded and leaves the run with no owner. If the run is
// running, that is what has the store wake a worker for it.
func (r *run) letGo() error {
	_, err := r.release(nil, false, journal.ReleaseNow)
	return err
}

// pauseTurn lets go of a stored run that cannot advance now. If signals have come in,
// it keeps the run and asks for another pass.
func (r *run) pauseTurn() (res Result[any], again bool, err error) {
	res = Result[any]{Run: r.id, Status: Running}
	a := &r.agenda
	park := a.parkedOn()
	r.proposal.record()
	if r.turn.wantsRoom && park == nil && !r.isBroken() {
		return res, false, r.joinQueue()
	}
	onlyWaits := a.ready.peek() == nil && a.controls.peek() == nil && (a.timers.next() != nil || r.delays.next() != nil || len(r.mailbox.waits) > 0)
	if r.isBroken() || park == nil && !onlyWaits {
		_ = r.letGo() // The run has any error.
		if r.isBroken() {
			return res, false, r.storeErr
		}
		return res, false, errorf(ErrUnfinished, "run %s was stopped and can be resumed: %w", r.id, context.Cause(r.ctx))
	}
	how := journal.ReleaseIfQuiet
	if r.signals.leftInStore || r.races.answers > 0 { // The store will never be quiet.
		how = journal.ReleaseNow
	}
	again, err = r.recordPause(park, how)
	if again || err != nil {
		r.signals.unread = again
		return res, again, err
	}
	res.Status = r.pause.status
	if park != nil {
		return res, false, park
	}
	return res, false, unfinished(res)
}

// recordPause records that the run is parked, delayed or waiting, and releases it. A run
// that is found as it was left gains no record.
func (r *run) recordPause(park *Error, how journal.Release) (heldOn bool, err error) {
	s := &journal.Summary{Status: Waiting}
	f := fact{kind: RunWaiting, detail: &detail{Detail: Detail{Err: park}}}
	if park != nil {
		s.Status, s.Code = Parked, string(park.Code)
		f.kind = RunParked
		if !r.isLimited() {
			r.shedPermits()
		}
	} else {
		if d := r.delays.next(); d != nil {
			s.Code, s.Wake = string(d.why.Code), d.until
			f.kind, f.detail.Err = RunDelayed, d.why
		}
		if timer := r.agenda.timers.next(); timer != nil && (s.Wake.IsZero() || timer.wake.Before(s.Wake)) {
			s.Wake = timer.wake
		}
		f.detail.Until = s.Wake
	}
	r.leaveThread(&f)
	switch unchanged := r.writer.AtRest() && r.pause.status == s.Status; {
	case unchanged && f.kind == RunDelayed && r.pause.cause != nil: // Only its index row gets the new time.
	case unchanged && fmt.Sprint(r.pause.cause) == fmt.Sprint(f.detail.Err):
		s = nil
	default:
		r.record(f)
		r.pause = pause{status: s.Status, cause: f.detail.Err}
	}
	return r.release(s, false, how)
}

// parkRun parks the whole run, whether or not it has been replayed.
func (r *run) parkRun(why *Error) error {
	_, err := r.recordPause(why, journal.ReleaseNow)
	return err
}

// lacksRoom reports whether the run must leave its steps for a later turn. The
// resolution of a [Call] cannot wait, since only its step can check and store it.
func (r *run) lacksRoom() bool { return r.durable != nil && r.turn.withoutRoom && r.proposal == nil }

// needsQueue is [run.lacksRoom] for a step that would start now. It notes that the
// run is to join its flow's queue when it pauses.
func (r *run) needsQueue() bool {
	if !r.lacksRoom() {
		return false
	}
	r.turn.wantsRoom = true
	return true
}

// joinQueue releases a run that wants room. It stays running, with no owner, which is
// what puts it in its flow's queue.
func (r *run) joinQueue() error {
	if r.tally.events != r.turn.queuedAt {
		r.record(fact{kind: RunQueued})
	}
	if err := r.letGo(); err != nil {
		return err
	}
	return errorf(ErrUnfinished, "run %s is queued until its flow has room", r.id)
}
