package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/reins/reins/journal"
)

// proofsName stands in an anchor's line for the chain of proofs of removal. No run can have this id.
const proofsName = "(removals)"

// removals is what a check of all runs knows of the runs that retention has removed.
type removals struct {
	*journal.Ledger
	// before is how many proofs there were as the check began. A run that is listed
	// after that, and is in a later proof, was removed during the check.
	before int64
	damage error // It is set if the proofs could not all be read.
}

func readRemovals(ctx context.Context, j *journal.Journal) (*removals, error) {
	r := &removals{Ledger: j.Ledger()}
	err := r.refresh(ctx)
	r.before = r.Proofs()
	return r, err
}

// refresh reads any new proofs. Damage to them does not stop the check of the runs.
func (r *removals) refresh(ctx context.Context) error {
	if r.damage != nil {
		return nil
	}
	err := r.Update(ctx)
	if errors.Is(err, journal.ErrDamaged) {
		r.damage = err
		return nil
	}
	return err
}

// during reports whether a run was removed after the check began, as of the last refresh.
func (r *removals) during(run string) bool {
	t, _ := r.Find(run)
	return t.Proof > r.before
}

// checkPresent fails if a run that is in the store had been removed.
func (r *removals) checkPresent(run string) error {
	if t, found := r.Find(run); found && t.Proof <= r.before {
		return damaged(run, "proof %d says that it was removed, and it is in the store: its rows were put back", t.Proof)
	}
	return nil
}

// checkAbsent fails unless retention accounts for a run that only the anchor has.
func (r *removals) checkAbsent(was head) error {
	t, found := r.Find(was.run)
	switch {
	case !found:
		return damaged(was.run, "it is in the anchor, and not in the store: it was deleted, %s", oldCopy)
	case t.Records < was.seq:
		return damaged(was.run, "it had %d records when it was removed, and %d in the anchor: its tail was cut, %s", t.Records, was.seq, oldCopy)
	case t.Records == was.seq && !r.EndedWith(t, was.link):
		return damaged(was.run, "the records that were removed are not those in the anchor: it was rolled back, %s, and it then took another course", oldCopy)
	}
	return nil
}

// check fails unless the proofs are whole, have grown from the anchor's, and agree with the stubs.
func (r *removals) check(ctx context.Context, anchored head) error {
	switch {
	case r.damage != nil:
		return r.damage
	case r.Proofs() < anchored.seq:
		return fmt.Errorf("%w: the store has %d proofs of removal, and had %d in the anchor: some were deleted, %s", journal.ErrDamaged, r.Proofs(), anchored.seq, oldCopy)
	case r.Hash(anchored.seq) != anchored.link:
		return fmt.Errorf("%w: the proofs of removal up to %d are not those in the anchor: some were replaced, %s", journal.ErrDamaged, anchored.seq, oldCopy)
	}
	return r.CheckStubs(ctx)
}

// appendLine adds the line that a new anchor has for the proofs, if there are any.
func (r *removals) appendLine(b []byte) []byte {
	if r.before == 0 {
		return b
	}
	return head{run: proofsName, seq: r.before, link: r.Hash(r.before)}.appendLine(b)
}
