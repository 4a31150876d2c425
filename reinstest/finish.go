package reinstest

import (
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins"
)

const (
	// maxWaits bounds the decisions, actions and timers that one run is taken through.
	maxWaits = 10_000
	// maxRenewals stops a flow that renews itself for ever, well before the virtual clock runs out.
	maxRenewals = 200
)

// Advance moves the clock on by d. It fires each timer and deadline of the run's family,
// and carries out each of Options.Actions, at its time. The test must be within
// [testing/synctest.Test].
func (r *Run[Out]) Advance(d time.Duration) *Run[Out] {
	r.bench.t.Helper()
	end := time.Now().Add(d)
	for due, act := r.upcoming(); act != nil && !due.After(end); due, act = r.upcoming() {
		r.must(r.sleepUntil(due))
		r.must(act())
	}
	r.must(r.sleepUntil(end))
	r.must(r.resumeAll())
	return r
}

// upcoming returns the family's next timer or action, or nil if it has none. A timer goes
// before an action of the same time, as an event that is sent at its deadline is late.
func (r *Run[Out]) upcoming() (due time.Time, act func() error) {
	unfinished := r.unfinished()
	for _, m := range unfinished {
		if m.Status == reins.Waiting && !m.Wake.IsZero() && (act == nil || m.Wake.Before(due)) {
			due, act = m.Wake, func() error { return r.after(r.bench.engine.Resume(r.ctx, m.Run)) }
		}
	}
	if len(unfinished) > 0 && len(r.agenda) > 0 && (act == nil || r.agenda[0].due.Before(due)) {
		return r.agenda[0].due, r.performNext
	}
	return due, act
}

func (r *Run[Out]) sleepUntil(when time.Time) error {
	if when.After(time.Now()) && !onVirtualClock() {
		return fmt.Errorf("the run is %s, and time can be moved only within synctest.Test", r)
	}
	time.Sleep(time.Until(when))
	return nil
}

// Finish takes the run on until it and all its children, detached ones too, have ended or
// can go no further. Options.Answer decides their requests and Options.Await meets their
// waits. When nothing else is left to do, the clock moves as in [Run.Advance].
func (r *Run[Out]) Finish() *Run[Out] {
	r.bench.t.Helper()
	r.must(r.finish(nil))
	return r
}

// finish calls resolve, unless that is nil, before each of its moves. That function
// reports whether it has carried a parked member on.
func (r *Run[Out]) finish(resolve func() (bool, error)) error {
	for range maxWaits {
		var moved bool
		var err error
		if resolve != nil {
			moved, err = resolve()
		}
		if !moved && err == nil {
			moved, err = r.next()
		}
		if !moved || err != nil {
			return err
		}
	}
	return fmt.Errorf("the run is still %s after %d decisions and timers", r, maxWaits)
}

// next sends one person's decision, or else waits for the next timer or action. It
// reports whether there was any.
func (r *Run[Out]) next() (bool, error) {
	for _, m := range r.unfinished() {
		if m.Status != reins.Waiting {
			continue
		}
		if m.renewals > maxRenewals && len(r.agenda) == 0 {
			return false, fmt.Errorf("flow %q has renewed itself %d times; end it with Cancel().After(d) in Options.Actions", m.Flow, m.renewals)
		}
		r.meetWaits(m)
		if i := slices.IndexFunc(m.Requests, func(p reins.Pending) bool { return r.nextDecider(p) != nil }); i >= 0 {
			p := m.Requests[i]
			return true, r.after(r.verdicts[p.ID].send(r.bench.engine, r.ctx, p.ID, *r.nextDecider(p)))
		}
	}
	due, act := r.upcoming()
	if act == nil {
		return false, nil
	}
	if err := r.sleepUntil(due); err != nil {
		return false, err
	}
	return true, act()
}

// nextDecider returns who gives the next verdict on a request, or nil if nobody does.
func (r *Run[Out]) nextDecider(p reins.Pending) *reins.Decision {
	v, asked := r.verdicts[p.ID]
	if !asked && r.answer != nil {
		v = r.answer(p)
		r.verdicts[p.ID] = v
	}
	if v.send == nil {
		return nil
	}
	for _, d := range v.deciders(p) {
		if !v.enough || !hasApproved(p, d.By) {
			return &d
		}
	}
	return nil
}

// meetWaits schedules what the outside world does about each of a member's new waits.
func (r *Run[Out]) meetWaits(m *Member) {
	for _, w := range m.Waits {
		name := m.label() + w.Address
		if r.await == nil || r.met[name] == w.Key {
			continue
		}
		r.met[name] = w.Key // A migration may open the wait again with another key.
		a := r.await(w)
		r.schedule(a, w.Opened.Add(a.delay), name)
	}
}
