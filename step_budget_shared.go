package reins

import (
	"errors"
	"math"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// A run and its descendants spend from one budget, or a fan-out would multiply it. They
// may be in any process, so each limit has a counter in the store. A call adds its
// reservation before it is made. A crash may leave a reservation counted, and never lets
// the family spend more.

// A sharedLimit is a limit that a family holds in common.
type sharedLimit struct {
	name   string
	code   Code
	limit  func(Budget) int64
	amount func(Spend) int64
}

func sharedLimits() [4]sharedLimit {
	return [...]sharedLimit{
		{"turns", ErrTurnLimit, func(b Budget) int64 { return int64(b.Turns) }, func(s Spend) int64 { return int64(s.Turns) }},
		{"tool calls", ErrToolLimit, func(b Budget) int64 { return int64(b.ToolCalls) }, func(s Spend) int64 { return int64(s.ToolCalls) }},
		{"tokens", ErrTokenLimit, func(b Budget) int64 { return b.Tokens }, func(s Spend) int64 { return s.Tokens }},
		{"money", ErrMoneyLimit, func(b Budget) int64 { return int64(b.Money) }, func(s Spend) int64 { return int64(s.Money) }},
	}
}

// sharedBudget names the budget of the run's family, or returns "" if it has none.
func (r *run) sharedBudget() string {
	switch {
	case r.durable == nil:
		return ""
	case r.family.Budget == "" && len(r.flow.children) > 0:
		return r.digest(runIDSize, "budget", "")
	}
	return r.family.Budget
}

func (r *run) addShared(l sharedLimit, amount, limit int64) (total int64, _ error) {
	return r.engine.journal.Store().Add(r.unstoppable(), "budget "+r.sharedBudget()+" "+l.name, amount, limit)
}

// reserveShared holds a call's reservation against its family's budget, and reports whether
// it did. Otherwise it says why the call must not be made, unless there is no such budget.
func (w *work) reserveShared(res reservation) (held bool, refusal *Error, unread error) {
	r := w.run
	if res.Spend == (Spend{}) || w.impact == impactLasting || r.sharedBudget() == "" {
		return false, nil, nil
	}
	limits := sharedLimits()
	for i, l := range limits {
		limit, amount := l.limit(r.budget.limit), l.amount(res.Spend)
		if limit == 0 || amount == 0 {
			continue
		}
		total, err := r.addShared(l, amount, limit)
		if err == nil {
			continue
		}
		var back Spend
		back.add(res.Spend, -1)
		r.changeShared(limits[:i], back)
		switch {
		case !errors.Is(err, journal.ErrLimit):
			return false, nil, err
		case l.code == ErrMoneyLimit:
			return false, errorf(l.code, "the run's family has spent or reserved %v of its %v, and the call could cost %v", model.Money(total), model.Money(limit), res.Money), nil
		}
		return false, errorf(l.code, "the run's family has used or reserved %d of its %d %s, and the call could take %d", total, limit, l.name, amount), nil
	}
	return true, nil, nil
}

// correctShared applies the change from a call's reservation to what it spent.
func (r *run) correctShared(change Spend) {
	limits := sharedLimits()
	r.changeShared(limits[:], change)
}

func (r *run) changeShared(limits []sharedLimit, change Spend) {
	for _, l := range limits {
		if amount := l.amount(change); amount != 0 && l.limit(r.budget.limit) > 0 {
			_, _ = r.addShared(l, amount, math.MaxInt64) // If it fails the reservation stands, as after a crash.
		}
	}
}
