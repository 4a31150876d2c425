package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Erased implements [Remover].
func (m *Memory) Erased(ctx context.Context, by time.Time, after ErasedRun, limit int) ([]ErasedRun, error) {
	order := func(a, b ErasedRun) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) }
	return atomically(ctx, m, func(d *memData) (found []ErasedRun, _ error) {
		for _, r := range d.runs {
			if !r.Erased() {
				continue
			}
			e := ErasedRun{ID: r.ID, At: TombstoneTime(r.DataKey), Named: r.key != "" || len(r.places) > 0}
			if !e.At.After(by) && order(e, after) > 0 {
				found = append(found, e)
			}
		}
		slices.SortFunc(found, order)
		return firstOf(found, limit), nil
	})
}

// firstOf returns up to limit of some rows, or all if that is 0.
func firstOf[T any](rows []T, limit int) []T {
	if limit > 0 {
		return rows[:min(limit, len(rows))]
	}
	return rows
}

// Remove implements [Remover].
func (m *Memory) Remove(ctx context.Context, removal Removal) error {
	_, err := atomically(ctx, m, func(d *memData) (none struct{}, _ error) {
		if removal.Proof.Seq != int64(len(d.proofs))+1 {
			return none, ErrFenced
		}
		for _, gone := range removal.Runs {
			r := d.runByID[gone.ID]
			if r == nil || gone.Admit(r.Status, r.DataKey) != nil {
				return none, ErrFenced
			}
		}
		d.proofs = append(d.proofs, memBytes(removal.Proof.Data))
		for _, gone := range removal.Runs {
			d.leaveStub(d.runByID[gone.ID], gone.Keep, &removal)
		}
		d.runs = slices.DeleteFunc(d.runs, (*memRun).Removed)
		for tenant, runs := range d.tenantRuns {
			d.tenantRuns[tenant] = slices.DeleteFunc(runs, (*memRun).Removed)
		}
		d.dropRequests()
		return none, nil
	})
	return err
}

// leaveStub turns a run into its stub, in place, since the holders of its key point to it.
func (d *memData) leaveStub(r *memRun, keep bool, removal *Removal) {
	for name, place := range r.places {
		d.groupRuns[name] = withoutSorted(d.groupRuns[name], r, olderRun)
		if !keep {
			d.groups[name][place] = Member{}
		}
	}
	if !keep {
		d.holders[r.key] = slices.DeleteFunc(d.holders[r.key], func(h *memRun) bool { return h == r })
		if len(d.holders[r.key]) == 0 {
			delete(d.holders, r.key)
		}
		r.key = ""
		d.stubEnds[r.ID] = removal.Until
	}
	*r = memRun{at: r.at, key: r.key, Run: Run{
		ID: r.ID, Tenant: r.Tenant, Flow: r.Flow, Created: r.Created, Summary: Summary{Status: r.Status, Outcome: r.Outcome, Code: r.Code}, Proof: removal.Proof.Seq,
	}}
	delete(d.runByID, r.ID)
	d.stubs[r.ID] = r
}

// dropRequests deletes the requests of removed runs, and renumbers the others.
func (d *memData) dropRequests() {
	d.requests = slices.DeleteFunc(d.requests, func(q Request) bool { return d.runByID[q.Run] == nil })
	clear(d.requestAt)
	for _, r := range d.runs {
		r.requests = nil
	}
	for at, q := range d.requests {
		r := d.runByID[q.Run]
		d.requestAt[q.ID], r.requests = at, append(r.requests, at)
	}
}

// runOrStub returns nil for an unknown id.
func (d *memData) runOrStub(id string) *memRun { return cmp.Or(d.runByID[id], d.stubs[id]) }

// Sweep implements [Remover]. Remove has left no records.
func (m *Memory) Sweep(ctx context.Context, now time.Time) (bool, error) {
	return atomically(ctx, m, func(d *memData) (swept bool, _ error) {
		for id, until := range d.stubEnds {
			if !until.After(now) {
				delete(d.stubs, id)
				delete(d.stubEnds, id)
				swept = true
			}
		}
		return swept, nil
	})
}

// Proofs implements [Remover].
func (m *Memory) Proofs(ctx context.Context, after int64, limit int) ([]Record, error) {
	return atomically(ctx, m, func(d *memData) (found []Record, _ error) {
		from := min(max(after, 0), int64(len(d.proofs)))
		for i, data := range firstOf(d.proofs[from:], limit) {
			found = append(found, Record{Seq: from + int64(i) + 1, Data: memBytes(data)})
		}
		return found, nil
	})
}

// LastProof implements [Remover].
func (m *Memory) LastProof(ctx context.Context) (Record, error) {
	return atomically(ctx, m, func(d *memData) (Record, error) {
		if len(d.proofs) == 0 {
			return Record{}, nil
		}
		return Record{Seq: int64(len(d.proofs)), Data: memBytes(d.proofs[len(d.proofs)-1])}, nil
	})
}

// Stubs implements [Remover].
func (m *Memory) Stubs(ctx context.Context, after string, limit int) ([]Run, error) {
	return atomically(ctx, m, func(d *memData) (found []Run, _ error) {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(d.stubs)), func(id string) bool { return id <= after })
		for _, id := range firstOf(ids, limit) {
			found = append(found, d.stubs[id].row())
		}
		return found, nil
	})
}
