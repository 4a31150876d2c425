package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/internal/runid"
)

// Errors of removal. Match them with [errors.Is].
var (
	// ErrRemoved is what reading a removed run gives while it has a stub. It matches [ErrErased] too.
	ErrRemoved   = fmt.Errorf("%w, and its rows have been removed", ErrErased)
	ErrNotErased = errors.New("the run has not been erased")
)

// ActPrefix begins the flow name of an act, which records something done to the store.
// No flow's own name has a dot.
const ActPrefix = "reins."

// stubGrace is how long a stub lasts that is not kept, for listings that are in progress.
const stubGrace = 24 * time.Hour

// A Removable is a run that was found fit to remove.
type Removable struct {
	// Keep keeps the run's id, unique key and groups for good. [Journal.Removable]
	// sets it if the run's caller chose the id, since a repeated start would use that again.
	Keep bool

	run  Run
	link [sha256.Size]byte
}

// Run returns the run's row, which its signature vouches for.
func (r Removable) Run() Run { return r.run }

// Removable checks a run's whole journal and changes nothing. The run must be erased,
// or be an act. It fails with [ErrDamaged], [ErrHeld], [ErrNotErased] or [ErrRemoved].
func (j *Journal) Removable(ctx context.Context, id string) (Removable, error) {
	r, err := j.Read(ctx, id)
	if err != nil {
		return Removable{}, err
	}
	err = r.verify(ctx)
	switch run := r.run; {
	case errors.Is(err, ErrErased):
	case err != nil:
		return Removable{}, j.OrRemoved(ctx, id, err)
	case run.Held():
		return Removable{}, fmt.Errorf("run %s: %w", id, ErrHeld)
	case !run.Status.Ended() || !strings.HasPrefix(run.Flow, ActPrefix):
		return Removable{}, fmt.Errorf("run %s: %w", id, ErrNotErased)
	}
	return Removable{Keep: !runid.MadeAt(id, r.run.Created), run: r.run, link: r.chain.link}, nil
}

// OrRemoved returns the failure of a read of a run, unless the run has been removed since
// the read began. That explains whatever went wrong, so it then returns [ErrRemoved].
func (j *Journal) OrRemoved(ctx context.Context, id string, failure error) error {
	if _, err := j.Read(ctx, id); errors.Is(err, ErrRemoved) {
		return err
	}
	return failure
}

// RemoveAll removes runs and stores the proof of that, in one write. It fails with
// [ErrFenced], and removes none, if one has changed since it was checked or another
// removal comes between. Their records are deleted by [Remover.Sweep].
func (j *Journal) RemoveAll(ctx context.Context, runs []Removable, now time.Time) error {
	p := &Proof{Time: now}
	for _, r := range runs {
		p.Flows = append(p.Flows, r.run.Flow)
		p.traces = append(p.traces, Trace{Records: r.run.Seq, Kept: r.Keep, id: j.digestID(r.run.ID), link: j.digestLink(r.link)})
	}
	slices.Sort(p.Flows)
	p.Flows = slices.Compact(p.Flows)
	return j.remove(ctx, p, runs)
}

// AdoptProof repeats a removal from another copy of the same store. The runs are those
// of the proof that this copy has. The spared ones stay, and are left out of the proof.
// If none is spared and the copies have the same proofs so far, it is stored byte for byte.
func (j *Journal) AdoptProof(ctx context.Context, p *Proof, runs []Removable, spared []string) error {
	left := map[idDigest]bool{}
	for _, id := range spared {
		left[j.digestID(id)] = true
	}
	own := *p
	own.traces = slices.DeleteFunc(slices.Clone(p.traces), func(t Trace) bool { return left[t.id] })
	return j.remove(ctx, &own, runs)
}

// Summary identifies what a proof says, wherever in a chain it stands.
func (p *Proof) Summary() [sha256.Size]byte { return sha256.Sum256(p.body()) }

func (j *Journal) remove(ctx context.Context, p *Proof, runs []Removable) error {
	last, err := j.store.LastProof(ctx)
	if err == nil && last.Seq > 0 {
		_, err = j.openProof(last) // A new proof must not vouch for a forged one.
	}
	if err != nil {
		return err
	}
	removal := Removal{Proof: j.sealProof(p, last), Until: p.Time.Add(stubGrace)}
	for _, r := range runs {
		if r.run.ID == "" {
			return errors.New("a run must be checked by Removable before it is removed")
		}
		removal.Runs = append(removal.Runs, RemovedRun{ID: r.run.ID, DataKey: r.run.DataKey, Keep: r.Keep})
	}
	return j.store.Remove(ctx, removal)
}

// removedError returns [ErrRemoved] for a stub that its proof lists, and [ErrDamaged] for any other.
func (j *Journal) removedError(ctx context.Context, stub Run) error {
	page, err := j.store.Proofs(ctx, stub.Proof-1, 1)
	if err != nil {
		return err
	}
	if len(page) == 0 {
		return unproved(stub.ID)
	}
	p, err := j.openProof(page[0])
	if err != nil {
		return fmt.Errorf("run %s: %w", stub.ID, err)
	}
	if !p.lists(j.digestID(stub.ID)) {
		return unproved(stub.ID)
	}
	return p.removedError(stub.ID)
}

func (p *Proof) lists(id idDigest) bool {
	return slices.ContainsFunc(p.traces, func(t Trace) bool { return t.id == id })
}

func (p *Proof) removedError(run string) error {
	return fmt.Errorf("run %s: %w (on %s)", run, ErrRemoved, p.Time.Format(time.DateOnly))
}

// CheckUnspent fails with [ErrRemoved] if an id that a caller has chosen was generated for
// a run that has been removed, and so may have no stub to refuse it. It reads the proofs
// only for an unknown id that could have been generated by now.
func (j *Journal) CheckUnspent(ctx context.Context, id string, now time.Time) error {
	made, generated := runid.Time(id)
	if !generated || made.After(now) {
		return nil
	}
	// The run is looked for first, so that one which is removed meanwhile is not missed.
	if _, err := j.store.Run(AllTenants(ctx), id); !errors.Is(err, ErrNotFound) {
		return err
	}
	digest := j.digestID(id)
	for p, err := range j.Proofs(ctx, nil) {
		if err != nil {
			return err
		}
		if p.lists(digest) {
			return p.removedError(id)
		}
	}
	return nil
}
