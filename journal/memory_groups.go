package journal

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Enlist implements [Store].
func (m *Memory) Enlist(ctx context.Context, e Enlistment) ([][]Member, error) {
	return atomically(ctx, m, func(d *memData) ([][]Member, error) {
		r := d.runByID[e.Run]
		if r == nil {
			return nil, ErrNotFound
		}
		earlier := make([][]Member, len(e.Groups))
		for i, group := range e.Groups {
			name := string(group)
			place := d.join(r, name, e.Time)
			for _, member := range slices.Backward(d.groups[name][:place]) {
				if member.Run == "" {
					continue
				}
				earlier[i] = append(earlier[i], member)
				if len(earlier[i]) == e.Limit {
					break
				}
			}
			slices.Reverse(earlier[i])
		}
		return earlier, nil
	})
}

// join puts a run in a group that it is not yet in, and returns its place there.
func (d *memData) join(r *memRun, name string, at time.Time) (place int) {
	place, known := r.places[name]
	if known {
		return place
	}
	if r.places == nil {
		r.places = map[string]int{}
	}
	place = len(d.groups[name])
	r.places[name] = place
	d.groups[name] = append(d.groups[name], Member{Run: r.ID, Joined: memTime(at)})
	d.groupRuns[name] = withSorted(d.groupRuns[name], r, olderRun)
	return place
}

func olderRun(a, b *memRun) int { return cmp.Compare(a.at, b.at) }

// Followers implements [Store].
func (m *Memory) Followers(ctx context.Context, run string) ([]string, error) {
	return atomically(ctx, m, func(d *memData) (ids []string, _ error) {
		r := d.runByID[run]
		if r == nil {
			return nil, nil
		}
		for name, place := range r.places {
			for _, member := range d.groups[name][place+1:] {
				if d.runByID[member.Run] != nil {
					ids = append(ids, member.Run)
				}
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids), nil
	})
}

// leaveGroups takes an erased run out of all but its lasting groups. It leaves a
// gap in each, so that the positions of the other members stay valid.
func (d *memData) leaveGroups(r *memRun) {
	for name, place := range r.places {
		if len(name) != LastingGroupSize {
			d.groups[name][place] = Member{}
			d.groupRuns[name] = withoutSorted(d.groupRuns[name], r, olderRun)
			delete(r.places, name)
		}
	}
}
