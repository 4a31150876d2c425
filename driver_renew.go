package reins

import (
	"cmp"
	"context"
	"errors"

	"github.com/reins/reins/journal"
)

// A run renews itself in three commits. The first records that it will, after which a
// cancel no longer stops it and is passed on instead. The second stores the successor,
// whose id follows from the run's, so a crash cannot make two. The third ends the run.

// renewedCode is the code in the index row of a run that has a successor.
const renewedCode = "renewed"

// renews reports whether a run that has no work left has reached a renewal.
func (r *run) renews() bool {
	end, _ := r.machine.Outcome()
	return r.machine.Err() == nil && end.Renews
}

// renew ends a run that goes on in a fresh journal.
func (r *run) renew(outcome string, input encoded) (Result[any], error) {
	unfinished := Result[any]{Run: r.id, Status: Running}
	kin := r.family.lineage
	kin.First = cmp.Or(kin.First, r.id)
	next, err := r.offspring(r.flow, successorID(r.id, r.created), input, kin)
	if err != nil { // To fail would undo a period's work over a fault that a migration can mend.
		why := errorf(ErrInvalid, "the run cannot renew itself: %w", err)
		if err := r.parkRun(why); err != nil {
			return unfinished, err
		}
		return Result[any]{Run: r.id, Status: Parked}, why
	}
	if r.family.next == "" {
		r.family.next = next.id
		r.record(fact{kind: RunRenewing, detail: &detail{Detail: Detail{Next: next.id}}})
		r.sync()
	}
	if !r.isBroken() {
		r.engine.keepSetup(r)
		r.passOnSetup(next.id)
		r.fail(r.engine.journal.WaitOut(r.ctx, func(context.Context) error { return r.storeSuccessor(next.id, input, kin) }))
	}
	if r.isBroken() {
		_ = r.letGo() // The first error is the one to report.
		return unfinished, r.storeErr
	}
	r.record(fact{kind: RunDone, name: outcome, value: input, detail: &detail{Detail: Detail{Next: next.id}}})
	if _, err := r.release(&journal.Summary{Status: Done, Outcome: outcome, Code: renewedCode}, true, journal.ReleaseNow); err != nil {
		return unfinished, err
	}
	r.passOn(next.id, r.flow.name)
	return Result[any]{Run: r.id, Status: Done, Outcome: outcome}, nil
}

// storeSuccessor stores the next run with this one's state, unless an earlier turn did.
// It keeps that run from starting until it has this one's cancels; see [Engine.sendCancel].
// It is safe to repeat.
func (r *run) storeSuccessor(id string, input encoded, kin lineage) error {
	_, state, err := r.engine.journal.State(r.unstoppable(), r.id)
	if err != nil {
		return err
	}
	next, err := r.offspring(r.flow, id, input, kin) // A writer that has failed cannot be used again.
	if err != nil {
		return err
	}
	next.recordStart()
	if state != nil {
		next.record(fact{kind: Published, value: encoded(state)})
	}
	err = next.commit()
	existed := errors.As(err, new(*journal.ExistsError))
	if err != nil && !existed {
		return err
	}
	err = r.passOnCancels(next.id)
	if !existed {
		err = cmp.Or(err, next.letGo())
	}
	return err
}

func (r *run) passOnCancels(next string) error {
	for _, s := range r.readSignals() {
		if s.Kind != journal.Cancel {
			continue
		}
		m, err := messageOf(s)
		if err == nil {
			_, _, err = r.engine.sendCancel(r.unstoppable(), next, m.By)
		}
		if errors.Is(err, journal.ErrFinished) {
			return nil
		}
		return err
	}
	return r.storeErr
}
