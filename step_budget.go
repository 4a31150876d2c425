package reins

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// A Budget limits the [Step.Metered] calls of a step or a run: model calls and
// tools. In a step's, a zero field is no limit. In a run's it is the default of
// 2,000 turns, 10,000 tool calls, 100 million tokens and 24 hours, and no limit
// on money. The runs that a run starts with [Child] or [Detach] spend from the turns,
// tool calls, tokens and money that its budget sets. Time and defaults apply to each run.
type Budget struct {
	Turns     int   `json:"turns,omitempty"` // A turn is a call to a model.
	ToolCalls int   `json:"tool_calls,omitempty"`
	Tokens    int64 `json:"tokens,omitempty"` // It counts input and output, over all turns.
	// Time is summed over the calls, so waiting for a person, for a retry or for
	// a restart does not count.
	Time  time.Duration `json:"time,omitempty"`
	Money model.Money   `json:"money,omitempty"`
	// Daily, in a run's budget, is the most that all runs of its cost centre may
	// spend on a day in UTC, in any process.
	Daily model.Money `json:"daily,omitempty"`
}

// ForRun returns a run's budget with its defaults filled in.
func (b Budget) ForRun() Budget {
	b.Turns = cmp.Or(b.Turns, 2000)
	b.ToolCalls = cmp.Or(b.ToolCalls, 10_000)
	b.Tokens = cmp.Or(b.Tokens, 100_000_000)
	b.Time = cmp.Or(b.Time, 24*time.Hour)
	return b
}

// BudgetOf returns the tightest of each limit on the calls that are made under
// ctx, from the budgets of its step, of the steps around that, and of the run.
func BudgetOf(ctx context.Context) Budget {
	f := findFrame(ctx)
	if f == nil {
		return Budget{}
	}
	tightest := f.work.run.budget.limit.ForRun()
	for w := f.work; w != nil; w = w.parent {
		if b := w.def.budget; b != nil {
			tightest.Turns, tightest.ToolCalls = tighter(tightest.Turns, b.Turns), tighter(tightest.ToolCalls, b.ToolCalls)
			tightest.Tokens, tightest.Time = tighter(tightest.Tokens, b.Tokens), tighter(tightest.Time, b.Time)
			tightest.Money = tighter(tightest.Money, b.Money)
		}
	}
	return tightest
}

// tighter returns the lower of two limits, of which zero is none.
func tighter[N ~int | ~int64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (b Budget) negative() bool {
	return b.Turns < 0 || b.ToolCalls < 0 || b.Tokens < 0 || b.Time < 0 || b.Money < 0 || b.Daily < 0
}

// Spend is an amount of what a [Budget] limits.
type Spend struct {
	Turns     int           `json:"turns,omitempty"`
	ToolCalls int           `json:"tool_calls,omitempty"`
	Tokens    int64         `json:"tokens,omitempty"`
	Time      time.Duration `json:"time,omitempty"`
	Money     model.Money   `json:"money,omitempty"`
	// Unpriced counts the turns whose price is unknown. Money leaves them out, so
	// with any of them it is not the cost.
	Unpriced int `json:"unpriced,omitempty"`
	// Estimated is the part of Money that no server has reported usage for: calls
	// in progress, cut off or timed out count at their most.
	Estimated model.Money `json:"estimated,omitempty"`
	// Usage is the tokens that servers have reported.
	Usage model.Usage `json:"usage,omitzero"`
	// Model is that of one call, if it is not the run's. Sums have none.
	Model string `json:"model,omitempty"`
}

func (s *Spend) add(o Spend, sign int) {
	s.Turns += sign * o.Turns
	s.ToolCalls += sign * o.ToolCalls
	s.Tokens += int64(sign) * o.Tokens
	s.Time += time.Duration(sign) * o.Time
	s.Money += model.Money(sign) * o.Money
	s.Unpriced += sign * o.Unpriced
	s.Estimated += model.Money(sign) * o.Estimated
	u, n := &s.Usage, int64(sign)
	u.Input, u.Output, u.Reasoning = u.Input+n*o.Usage.Input, u.Output+n*o.Usage.Output, u.Reasoning+n*o.Usage.Reasoning
	u.CacheRead, u.CacheWrite = u.CacheRead+n*o.Usage.CacheRead, u.CacheWrite+n*o.Usage.CacheWrite
}

// The codes of a call that a budget refuses. No retry applies to them.
const (
	ErrTurnLimit    Code = "turn_limit"
	ErrToolLimit    Code = "tool_limit"
	ErrTokenLimit   Code = "token_limit"
	ErrTimeLimit    Code = "time_limit"
	ErrMoneyLimit   Code = "money_limit"
	ErrDailyLimit   Code = "daily_limit"
	ErrPriceUnknown Code = "price_unknown" // There is a limit on money, and no price to hold it to.
)

// OverBudget reports whether an error is a budget's refusal.
func OverBudget(err error) bool {
	for _, code := range []Code{ErrTurnLimit, ErrToolLimit, ErrTokenLimit, ErrTimeLimit, ErrMoneyLimit, ErrDailyLimit, ErrPriceUnknown} {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}

// refuse says why a budget has no room for more, or returns nil.
func (b *Budget) refuse(spent, more Spend) *Error {
	switch {
	case (b.Money > 0 || b.Daily > 0) && more.Unpriced > 0:
		return errorf(ErrPriceUnknown, "a limit on money, and the model's price is unknown; give it a price")
	case b.Turns > 0 && more.Turns > 0 && spent.Turns+more.Turns > b.Turns:
		return errorf(ErrTurnLimit, "used its %d turns", b.Turns)
	case b.ToolCalls > 0 && more.ToolCalls > 0 && spent.ToolCalls+more.ToolCalls > b.ToolCalls:
		return errorf(ErrToolLimit, "used its %d tool calls", b.ToolCalls)
	case b.Tokens > 0 && more.Tokens > 0 && spent.Tokens+more.Tokens > b.Tokens:
		return errorf(ErrTokenLimit, "used or reserved %d of its %d tokens, and the call could take %d", spent.Tokens, b.Tokens, more.Tokens)
	case b.Money > 0 && more.Money > 0 && spent.Money+more.Money > b.Money:
		return errorf(ErrMoneyLimit, "spent or reserved %v of its %v, and the call could cost %v", spent.Money, b.Money, more.Money)
	case b.Time > 0 && spent.Time >= b.Time:
		return errorf(ErrTimeLimit, "used its %s", b.Time)
	}
	return nil
}

// Budget limits the metered calls within the step, at any depth and over all
// its attempts. The budgets of the steps around it, and the run's, apply too.
func (s Step[In, Out]) Budget(b Budget) Step[In, Out] {
	s = s.copied()
	s.def.budget = &b
	return s
}

// Metered makes each attempt at a [Call] of the step count against budgets.
// The most that it could spend is reserved, and on disk, before it starts, and
// is corrected by actual, if that is not nil, when it succeeds. The engine adds
// the time. Tokens and money stay spent if it is cut off, or ends on an error
// marked neither [Permanent] nor [NotApplied], since it may have been billed.
//
// Unless it is an effect, its result reaches the disk before the next call
// starts, and not before Call returns.
func (s Step[In, Out]) Metered(most func() Spend, actual func(Out) Spend) Step[In, Out] {
	s = s.copied()
	s.def.meter = &meter{most: most}
	if actual != nil {
		s.def.meter.actual = func(v any) (Spend, error) {
			out, err := load[Out](v)
			return actual(out), err
		}
	}
	return s
}

type meter struct {
	most   func() Spend
	actual func(out any) (Spend, error)
}

// A reservation is what a metered attempt holds while it runs.
type reservation struct {
	Spend
	began time.Time
	left  time.Duration // It is what the tightest budget has left of its time.
}

// A runBudget is a run's own budget, and what its metered calls have spent.
type runBudget struct {
	limit Budget

	mu    sync.Mutex // It guards spent, and that of each of the run's works.
	spent *Spend     // Most runs never need it; see [runBudget.total].
}

func (b *runBudget) total() *Spend {
	if b.spent == nil {
		b.spent = new(Spend)
	}
	return b.spent
}

// reserve takes what an attempt may spend from every budget above the call.
func (w *work) reserve() (res reservation, refusal *Error) {
	r := w.run
	if !w.isOpen() || w.spent == nil { // To go back into a call that makes others costs nothing more.
		res.Spend = w.def.meter.most()
		res.Estimated = res.Money
		if res.Model != "" && res.Model == r.model.Name() {
			res.Model = ""
		}
	}
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	budget, total := r.budget.limit.ForRun(), r.budget.total()
	if err := budget.refuse(*total, res.Spend); err != nil {
		return res, errorf(err.Code, "the run has %s", err.Message)
	}
	res.left = budget.Time - total.Time
	for up := w.parent; up != nil; up = up.parent {
		b, spent := up.def.budget, Spend{}
		if b == nil {
			continue
		}
		if up.spent != nil {
			spent = *up.spent
		}
		if err := b.refuse(spent, res.Spend); err != nil {
			return res, errorf(err.Code, "%q has %s", up.def.name, err.Message)
		}
		if b.Time > 0 {
			res.left = min(res.left, b.Time-spent.Time)
		}
	}
	if w.def.budget != nil { // The calls within it are held to the time, and it may pause between them.
		res.left = 0
	}
	w.charge(res.Spend)
	res.began = time.Now()
	return res, nil
}

// overDaily says why a call whose reservation is on disk must not be made. Every
// process looks after it has reserved, so together they stay within the limit.
func (w *work) overDaily(res reservation) (refusal *Error, unread error) {
	r := w.run
	if r.budget.limit.Daily == 0 || res.Money == 0 || w.impact == impactLasting {
		return nil, nil
	}
	centre, day := r.tally.account.centre, journal.DayOf(res.began)
	rows, err := r.engine.journal.Store().Usage(r.unstoppable(), journal.UsageFilter{From: day, Centre: centre})
	if err != nil {
		return nil, err
	}
	var spent model.Money
	for _, u := range rows {
		spent += model.Money(u.Money + u.Estimated)
	}
	if spent <= r.budget.limit.Daily {
		return nil, nil
	}
	return errorf(ErrDailyLimit, "the cost centre %s has spent or reserved %v of its %v for today, and the call could cost %v", centre, spent-res.Money, r.budget.limit.Daily, res.Money), nil
}

// correct returns the change from an attempt's reservation to what it spent, and
// makes it.
func (w *work) correct(res reservation, v verdict) Spend {
	spent := res.Spend
	switch {
	case v.kind == succeeded && w.def.meter.actual != nil:
		if actual, err := w.def.meter.actual(v.out); err == nil {
			spent = actual
		}
	case v.kind == succeeded:
	case v.mark == unmarked:
		spent.Turns = 0
	default:
		spent = Spend{ToolCalls: spent.ToolCalls}
	}
	w.run.budget.mu.Lock()
	defer w.run.budget.mu.Unlock()
	spent.Time = 0
	if w.spent == nil { // Otherwise the calls within it have counted their time.
		spent.Time = time.Since(res.began).Truncate(precision)
	}
	spent.add(res.Spend, -1)
	spent.Model = res.Model
	w.charge(spent)
	return spent
}

// charge adds to the accounts above a call. The caller holds the budget's lock, or
// is a replay.
func (w *work) charge(s Spend) {
	w.run.budget.total().add(s, 1)
	for up := w.parent; up != nil; up = up.parent {
		if up.spent == nil {
			up.spent = new(Spend)
		}
		up.spent.add(s, 1)
	}
}

func (r *run) checkBudget() error {
	if r.budget.limit == (Budget{}) {
		return nil
	}
	if r.budget.limit.negative() {
		return errorf(ErrInvalid, "the run's budget is negative")
	}
	for _, m := range []model.Model{r.model, model.FallbackOf(r.model)} {
		if r.budget.limit.Money+r.budget.limit.Daily == 0 || !r.flow.usesModel || model.IsOffline(m) {
			continue
		}
		if _, known := model.PriceOf(m); !known {
			return errorf(ErrPriceUnknown, "the run has a limit on money, and the price of %s is unknown; give it a price", m.Name())
		}
	}
	return nil
}
