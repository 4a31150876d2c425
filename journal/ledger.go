package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// How many proofs and stubs are asked for at a time.
const (
	proofsPerPage = 64
	stubsPerPage  = 1024
)

// Proofs yields the store's proofs of removal that follow one, or with nil all of them.
// It ends with [ErrDamaged] at the first that is forged, out of place or missing.
func (j *Journal) Proofs(ctx context.Context, after *Proof) iter.Seq2[*Proof, error] {
	return func(yield func(*Proof, error) bool) {
		var last Proof
		if after != nil {
			last = *after
		}
		for {
			page, err := j.store.Proofs(ctx, last.Seq, proofsPerPage)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range page {
				p, err := j.openNext(r, &last)
				if !yield(p, err) || err != nil {
					return
				}
				last = *p
			}
			if len(page) < proofsPerPage {
				return
			}
		}
	}
}

func (j *Journal) openNext(r Record, last *Proof) (*Proof, error) {
	if r.Seq != last.Seq+1 {
		return nil, damagedProof(last.Seq+1, "it is missing")
	}
	p, err := j.openProof(r)
	if err == nil && p.previous != last.Hash {
		return nil, damagedProof(r.Seq, "it does not follow from the one before: one of them was taken from another copy of the store")
	}
	return p, err
}

// A Ledger is an index, in memory, of a store's proofs of removal. Its methods may be
// called concurrently, except for [Ledger.Update].
type Ledger struct {
	journal *Journal
	last    *Proof
	hashes  [][sha256.Size]byte
	traces  map[idDigest]Trace
	flows   map[string]bool
}

// Ledger returns a ledger that has read nothing yet.
func (j *Journal) Ledger() *Ledger {
	return &Ledger{journal: j, traces: map[idDigest]Trace{}, flows: map[string]bool{}}
}

// Update reads the proofs that are new. It fails as [Journal.Proofs] does, and then has those before the damage.
func (l *Ledger) Update(ctx context.Context) error {
	for p, err := range l.journal.Proofs(ctx, l.last) {
		if err != nil {
			return err
		}
		l.last, l.hashes = p, append(l.hashes, p.Hash)
		for _, t := range p.traces {
			l.traces[t.id] = t
		}
		for _, flow := range p.Flows {
			l.flows[flow] = true
		}
	}
	return nil
}

// Proofs returns how many proofs have been read.
func (l *Ledger) Proofs() int64 { return int64(len(l.hashes)) }

// Hash returns the hash of a proof, which commits to all before it. It is zero if there is no such proof.
func (l *Ledger) Hash(seq int64) (hash [sha256.Size]byte) {
	if seq < 1 || seq > l.Proofs() {
		return hash
	}
	return l.hashes[seq-1]
}

// Removed returns how many runs have been removed, acts included.
func (l *Ledger) Removed() int { return len(l.traces) }

// Flows returns the flows that have had runs removed, sorted.
func (l *Ledger) Flows() []string { return slices.Sorted(maps.Keys(l.flows)) }

// Find returns the trace of a run, if it has been removed.
func (l *Ledger) Find(run string) (Trace, bool) {
	if len(l.traces) == 0 {
		return Trace{}, false
	}
	t, found := l.traces[l.journal.digestID(run)]
	return t, found
}

// EndedWith reports whether a removed run's last [Link] had this hash.
func (l *Ledger) EndedWith(t Trace, link [sha256.Size]byte) bool {
	return t.link == l.journal.digestLink(link)
}

// CheckStubs fails with [ErrDamaged] if a stub has no proof, or if one that was to be
// kept is gone. It calls [Ledger.Update], since runs may be removed meanwhile.
func (l *Ledger) CheckStubs(ctx context.Context) error {
	known, missing := l.Proofs(), 0
	for _, t := range l.traces {
		if t.Kept {
			missing++
		}
	}
	var problems []error
	for after, more := "", true; more; {
		stubs, err := l.journal.store.Stubs(ctx, after, stubsPerPage)
		if err == nil {
			err = l.Update(ctx)
		}
		if err != nil {
			return err
		}
		for _, stub := range stubs {
			t, found := l.Find(stub.ID)
			if !found {
				problems = append(problems, unproved(stub.ID))
			} else if t.Kept && t.Proof <= known {
				missing--
			}
			after = stub.ID
		}
		more = len(stubs) == stubsPerPage
	}
	if missing > 0 {
		problems = append(problems, fmt.Errorf("%w: of the stubs that keep removed runs' ids and names taken, %d were deleted, so their work could be done again", ErrDamaged, missing))
	}
	return errors.Join(problems...)
}

func unproved(run string) error {
	return damaged(run, "it is marked as removed, and no proof of removal lists it")
}
