package journal

import (
	"context"
	"time"
)

// A Remover is the part of a [Store] that takes runs out of it.
//
// A removed run leaves a stub: a [Run] with only ID, Tenant, Flow, Created, Status, Outcome,
// Code and Proof. [Store.Run] returns the stub, [Store.Create] finds its id taken, and
// [RunFilter.After] can name it. A kept stub also goes on holding the run's unique key,
// by which alone [Store.Runs] lists it, and [Store.Enlist] still gives it as a member
// of the run's groups. To every other method the run is unknown.
type Remover interface {
	// Erased lists the runs whose tombstone has a time no later than by, in the
	// order of that time and then of id, from after the given one.
	// A limit of 0 means no limit.
	Erased(ctx context.Context, by time.Time, after ErasedRun, limit int) ([]ErasedRun, error)

	// Remove stores a proof and replaces some runs with stubs, deleting their requests.
	// It fails with ErrFenced and changes nothing unless the proof's Seq is one more
	// than the last, and [RemovedRun.Admit] passes for each run.
	Remove(ctx context.Context, r Removal) error

	// Sweep deletes a bounded part of the records that Remove has left, and after
	// those, of the stubs whose time is up by now. It reports whether it deleted
	// anything. With nothing to delete it makes no write.
	Sweep(ctx context.Context, now time.Time) (swept bool, err error)

	// Proofs returns up to limit of the proofs after a sequence number, in order.
	// A limit of 0 means no limit.
	Proofs(ctx context.Context, after int64, limit int) ([]Record, error)

	// LastProof returns the newest proof, or the zero Record.
	LastProof(ctx context.Context) (Record, error)

	// Stubs returns up to limit of the stubs whose ids come after the given one,
	// in the order of their ids. A limit of 0 means no limit.
	Stubs(ctx context.Context, after string, limit int) ([]Run, error)
}

// An ErasedRun is a row of [Remover.Erased].
type ErasedRun struct {
	ID    string
	At    time.Time // on its tombstone, unchecked
	Named bool      // it holds a unique key or is in a group
}

// A Removal is the runs that leave a [Store] together.
type Removal struct {
	Proof Record
	Runs  []RemovedRun // each at most once
	Until time.Time    // when the stubs that are not kept may go
}

// A RemovedRun is one run of a [Removal].
type RemovedRun struct {
	ID      string
	DataKey []byte // as it was when the run was checked
	// Keep makes the stub last for good. Otherwise the run gives up its unique key and its groups.
	Keep bool
}

// Admit fails with ErrFenced unless a run with this status and data key has ended,
// is not held, and is as it was when it was checked.
func (r RemovedRun) Admit(status Status, dataKey []byte) error {
	if !status.Ended() || len(dataKey) == HeldKeySize || string(dataKey) != string(r.DataKey) {
		return ErrFenced
	}
	return nil
}

// Removed reports whether the row is a stub. Reading the run checks its proof.
func (r Run) Removed() bool { return r.Proof != 0 }
