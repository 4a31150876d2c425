package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A family is a trial's run, and after it the children that it has started.
type family []*reins.Info

// familyOf reads the family that is being carried on. No other is, so every new run belongs to it.
func (st *stage) familyOf(ctx context.Context, root string) (family, error) {
	ctx = context.WithoutCancel(ctx)
	ids := []string{root}
	for row, err := range st.engine.Runs(ctx, journal.RunFilter{}) {
		if err != nil {
			return nil, err
		}
		st.roots[row.ID] = cmp.Or(st.roots[row.ID], root)
		if row.ID != root && st.roots[row.ID] == root && !reins.IsAct(row) {
			ids = append(ids, row.ID)
		}
	}
	slices.Reverse(ids[1:]) // The oldest comes first.
	runs := make(family, len(ids))
	for i, id := range ids {
		info, err := st.engine.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		runs[i] = info
	}
	return runs, nil
}

func (f family) requests() (all []reins.Pending) {
	for _, run := range f {
		all = append(all, run.Requests...)
	}
	return all
}

func (f family) waits() (all []reins.Awaited) {
	for _, run := range f {
		all = append(all, run.Waits...)
	}
	return all
}

// nextToWake returns the waiting run whose timer comes first, or nil if none has one.
func (f family) nextToWake() (next *reins.Info) {
	for _, run := range f {
		if run.Status == reins.Waiting && !run.Wake.IsZero() && (next == nil || run.Wake.Before(next.Wake)) {
			next = run
		}
	}
	return next
}

// stuck returns the run that has failed or parked, or else a parked child that keeps it waiting.
func (f family) stuck() *reins.Info {
	if f[0].Err != nil {
		return f[0]
	}
	i := slices.IndexFunc(f, func(run *reins.Info) bool { return run.Status == reins.Parked })
	if i < 0 || f[0].Status != reins.Waiting {
		return nil
	}
	return f[i]
}

// nameAt returns the name of the node at an address.
func nameAt(at string) string {
	_, name := address.CutStep(at)
	return name
}

// deliver gives a wait the event that the case has for it.
func (st *stage) deliver(w sibling.Wait) *sibling.Delivery {
	name := nameAt(w.Address)
	if slices.Contains(st.Expire, name) {
		return &sibling.Delivery{}
	}
	if payload := st.Events[name]; payload != nil {
		return &sibling.Delivery{ID: "eval", Payload: payload}
	}
	return nil
}

// maxRenewals is how often a trial's children may renew themselves. The trial's own run
// ends at its first renewal, but a child that did so would give its parent no result.
const maxRenewals = 100

// observe charges the purse, and stops a trial whose child goes on for ever.
func (st *stage) observe(ctx context.Context, p reins.Progress) {
	st.purse.observe(ctx, p)
	if !slices.ContainsFunc(p.Events, func(e reins.Event) bool { return e.Kind == reins.RunRenewing }) {
		return
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	st.renewals++
	if st.renewals > maxRenewals {
		_ = st.abandon(fmt.Errorf("the child flow %q has renewed itself %d times; give the step that starts it a stand-in", p.Flow, maxRenewals))
		st.stop()
	}
}
