package journal

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// A memPermit is a permit and its run.
type memPermit struct {
	Permit
	run *memRun
}

// Permits implements [Store].
func (m *Memory) Permits(ctx context.Context, run string) ([]Permit, error) {
	return atomically(ctx, m, func(d *memData) (permits []Permit, _ error) {
		r := d.runByID[run]
		if r == nil {
			return nil, nil
		}
		for _, p := range r.permits {
			permit := p.Permit
			permit.Name = bytes.Clone(p.Name)
			permits = append(permits, permit)
		}
		slices.SortFunc(permits, func(a, b Permit) int { return cmp.Compare(a.Ticket, b.Ticket) })
		return permits, nil
	})
}

// A memSemaphore holds the permits of one name.
type memSemaphore struct {
	byAge   []*memPermit // all of them
	waiting []*memPermit // those not granted, in the order in which they will be
}

func olderPermit(a, b *memPermit) int {
	return cmp.Or(olderRun(a.run, b.run), cmp.Compare(a.Ticket, b.Ticket))
}

func earlierPermit(a, b *memPermit) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), olderPermit(a, b))
}

func (s *memSemaphore) add(p *memPermit) {
	s.byAge = withSorted(s.byAge, p, olderPermit)
	s.waiting = withSorted(s.waiting, p, earlierPermit)
}

func (s *memSemaphore) remove(p *memPermit) {
	s.byAge = withoutSorted(s.byAge, p, olderPermit)
	s.waiting = withoutSorted(s.waiting, p, earlierPermit)
}

// hasRoom reports whether a waiting permit can be granted.
func (s *memSemaphore) hasRoom() bool {
	return len(s.waiting) > 0 && len(s.byAge)-len(s.waiting) < s.byAge[len(s.byAge)-1].Capacity
}

// changePermits carries out a's asks and drops, and returns the names that they concern.
func (d *memData) changePermits(r *memRun, a *Append) (names []string) {
	for _, asked := range a.Ask {
		if slices.ContainsFunc(r.permits, func(p *memPermit) bool { return p.Ticket == asked.Ticket }) {
			continue
		}
		asked.Name, asked.Granted = bytes.Clone(asked.Name), false
		p, name := &memPermit{Permit: asked, run: r}, string(asked.Name)
		r.permits = append(r.permits, p)
		if d.permits[name] == nil {
			d.permits[name] = &memSemaphore{}
		}
		d.permits[name].add(p)
		names = append(names, name)
	}
	dropped := func(p *memPermit) bool { return a.Ends() || slices.Contains(a.Drop, p.Ticket) }
	for _, p := range r.permits {
		if dropped(p) {
			name := string(p.Name)
			d.permits[name].remove(p)
			names = append(names, name)
		}
	}
	r.permits = slices.DeleteFunc(r.permits, dropped)
	return names
}

// grant gives out the room that the names have after a, and signals and returns the runs that gain.
func (d *memData) grant(names []string, a *Append) (woken []string) {
	if len(names) == 0 {
		return nil
	}
	signalled := map[string]bool{a.Run: a.ReadsPermits()}
	for _, name := range names {
		semaphore := d.permits[name]
		if semaphore == nil || len(semaphore.byAge) == 0 {
			delete(d.permits, name)
			continue
		}
		for semaphore.hasRoom() {
			p := semaphore.waiting[0]
			semaphore.waiting = semaphore.waiting[1:]
			p.Granted = true
			if !signalled[p.run.ID] {
				signalled[p.run.ID] = true
				woken = append(woken, p.run.ID)
				d.lastSignal++
				p.run.signals = append(p.run.signals, Signal{ID: d.lastSignal, Run: p.run.ID, Kind: Grant})
			}
		}
	}
	return woken
}
