package journal

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Run implements [Store].
func (m *Memory) Run(ctx context.Context, id string) (Run, error) {
	return atomically(ctx, m, func(d *memData) (Run, error) {
		if r := d.runOrStub(id); r != nil {
			return r.row(), nil
		}
		return Run{}, ErrNotFound
	})
}

func (r *memRun) row() Run {
	row := r.Run
	row.DataKey, row.Signature = memBytes(r.DataKey), memBytes(r.Signature)
	return row
}

// Runs implements [Store].
func (m *Memory) Runs(ctx context.Context, f RunFilter) ([]Run, error) {
	return atomically(ctx, m, func(d *memData) (found []Run, _ error) {
		if err := f.Check(); err != nil {
			return nil, err
		}
		runs := d.runs
		if f.Bound.Named() {
			runs = d.tenantRuns[f.Bound.Tenant]
		}
		if f.Key != "" {
			runs = d.holders[f.Key]
		}
		if f.Group != "" {
			runs = d.groupRuns[f.Group]
		}
		if f.After != "" {
			after := d.runOrStub(f.After)
			if after == nil {
				return nil, ErrNotFound
			}
			end, _ := slices.BinarySearchFunc(runs, after, olderRun)
			runs = runs[:end]
		}
		for _, r := range slices.Backward(runs) {
			if !d.matches(r, &f) {
				continue
			}
			found = append(found, r.row())
			if len(found) == f.Limit {
				break
			}
		}
		return found, nil
	})
}

func (d *memData) matches(r *memRun, f *RunFilter) bool {
	switch {
	case !f.Bound.Admits(r.Tenant),
		f.Flow != "" && f.Flow != r.Flow,
		f.Status != "" && f.Status != r.Status,
		f.Held && !r.Held(),
		!f.Due.IsZero() && !r.due(f.Due):
		return false
	case f.EndedBy.IsZero():
		return true
	}
	return r.Flow == f.Flow && r.Status.Ended() && !r.Erased() && !r.Updated.After(f.EndedBy)
}

func (r *memRun) due(at time.Time) bool {
	woken := !r.Wake.IsZero() && !r.Wake.After(at)
	return r.Status == Running || !r.Status.Ended() && (woken || len(r.signals) > 0)
}

// Queue implements [Store].
func (m *Memory) Queue(ctx context.Context, f QueueFilter) ([]Run, error) {
	return atomically(ctx, m, func(d *memData) (page []Run, _ error) {
		var runs []*memRun
		for _, r := range d.runs {
			if r.isIn(f) {
				runs = append(runs, r)
			}
		}
		slices.SortStableFunc(runs, f.Queue.compare)
		if f.Flow == "" && f.Queue != Signalled {
			runs = slices.CompactFunc(runs, func(a, b *memRun) bool { return a.Flow == b.Flow })
		}
		for _, r := range runs[min(f.Skip, len(runs)):] {
			page = append(page, r.row())
			if len(page) == f.Limit {
				break
			}
		}
		return page, nil
	})
}

func (r *memRun) isIn(f QueueFilter) bool {
	switch {
	case f.Queue == Signalled:
		return len(r.signals) > 0
	case f.Flow != "" && f.Flow != r.Flow:
		return false
	case f.Queue == Ready:
		return r.Status == Running
	}
	return (r.Status == Waiting || r.Status == Parked) && !r.Wake.IsZero() && !r.Wake.After(f.Now)
}

// compare orders the runs of a queue. Runs that it finds equal keep their order of storing.
func (q Queue) compare(a, b *memRun) int {
	switch q {
	case Signalled:
		return cmp.Compare(a.ID, b.ID)
	case Timed:
		return cmp.Or(cmp.Compare(a.Flow, b.Flow), a.Wake.Compare(b.Wake))
	default:
		return cmp.Or(cmp.Compare(a.Flow, b.Flow), cmp.Compare(b.Priority, a.Priority))
	}
}

// Records implements [Store].
func (m *Memory) Records(ctx context.Context, run string, after int64, limit int) ([]Record, error) {
	return atomically(ctx, m, func(d *memData) (found []Record, _ error) {
		r := d.runByID[run]
		if r == nil {
			return nil, ErrNotFound
		}
		for i, data := range r.recordsAfter(after, limit) {
			found = append(found, Record{Seq: max(after, 0) + int64(i) + 1, Data: memBytes(data)})
		}
		return found, nil
	})
}

func (r *memRun) recordsAfter(seq int64, limit int) [][]byte {
	records := r.records[min(max(seq, 0), r.Seq):r.Seq]
	if limit > 0 {
		return records[:min(limit, len(records))]
	}
	return records
}

// Heads implements [Store]. Looking is cheap here, so it has no revisions.
func (m *Memory) Heads(ctx context.Context, runs []string, _ string) (heads map[string]Head, revision string, err error) {
	heads, err = atomically(ctx, m, func(d *memData) (map[string]Head, error) {
		found := map[string]Head{}
		for _, id := range runs {
			r := d.runByID[id]
			if r == nil {
				continue
			}
			head := Head{Seq: r.Seq}
			for _, s := range r.signals {
				head.Signal = max(head.Signal, s.ID)
			}
			found[id] = head
		}
		return found, nil
	})
	return heads, "", err
}

// Size implements [Store].
func (m *Memory) Size(ctx context.Context, run string, after int64, limit int) (int64, error) {
	return atomically(ctx, m, func(d *memData) (size int64, _ error) {
		r := d.runByID[run]
		if r == nil {
			return 0, nil
		}
		for _, record := range r.recordsAfter(after, limit) {
			size += int64(len(record))
		}
		return size, nil
	})
}

// Request implements [Store].
func (m *Memory) Request(ctx context.Context, id string) (Request, error) {
	return atomically(ctx, m, func(d *memData) (Request, error) {
		if q := d.request(id); q.Run != "" {
			return q, nil
		}
		return Request{}, ErrNotFound
	})
}

// request returns the zero Request for an unknown id.
func (d *memData) request(id string) Request {
	if at, ok := d.requestAt[id]; ok {
		return d.requests[at]
	}
	return Request{}
}

// Requests implements [Store].
func (m *Memory) Requests(ctx context.Context, f RequestFilter) ([]Request, error) {
	return atomically(ctx, m, func(d *memData) (found []Request, _ error) {
		requests := d.requests
		if f.After != "" {
			at, ok := d.requestAt[f.After]
			if !ok {
				return nil, ErrNotFound
			}
			requests = requests[at+1:]
		}
		for _, q := range requests {
			if q.State != Pending || !f.Bound.Admits(q.Tenant) || f.Role != "" && f.Role != q.Role {
				continue
			}
			found = append(found, q)
			if len(found) == f.Limit {
				break
			}
		}
		return found, nil
	})
}

// Signals implements [Store].
func (m *Memory) Signals(ctx context.Context, run string) ([]Signal, error) {
	return atomically(ctx, m, func(d *memData) (found []Signal, _ error) {
		if run == "" {
			for r := range m.held {
				found = append(found, r.signals...)
			}
			slices.SortFunc(found, func(a, b Signal) int { return cmp.Compare(a.ID, b.ID) })
		} else if r := d.runByID[run]; r != nil {
			found = append(found, r.signals...)
		}
		for i := range found {
			found[i].Data = memBytes(found[i].Data)
		}
		return found, nil
	})
}

// State implements [Store].
func (m *Memory) State(ctx context.Context, run string) ([]byte, error) {
	return atomically(ctx, m, func(d *memData) ([]byte, error) {
		if r := d.runByID[run]; r != nil {
			return memBytes(r.state), nil
		}
		return nil, nil
	})
}

// Usage implements [Store].
func (m *Memory) Usage(ctx context.Context, f UsageFilter) ([]Usage, error) {
	return atomically(ctx, m, func(d *memData) ([]Usage, error) { return d.usage.Rows(f), nil })
}
