package journal

import (
	"cmp"
	"slices"
	"time"
)

// Usage is what runs have used, summed under one key. It outlives their erasure.
type Usage struct {
	UsageKey
	Amounts
}

// A UsageKey says what a row of [Usage] is about: the calls of a step or, with
// no Step, the runs that ended with a latency in one band.
type UsageKey struct {
	Day                       time.Time // midnight UTC
	Tenant                    string
	Centre, Flow, Step, Model string
	Band                      int
}

// Amounts are counts that add up. Money is in billionths of a dollar, and times
// are in microseconds.
type Amounts struct {
	ModelCalls, Input, CacheRead, CacheWrite, Output int64
	Money                                            int64 // of the usage that servers reported
	Estimated                                        int64 // more, for calls in progress or with no report
	Unpriced                                         int64 // model calls whose price is unknown
	ToolCalls, OutsideCalls                          int64

	Runs, Latency, AgentTime, HumanTime int64
}

// Fields points to each amount, in the order of their declaration.
func (a *Amounts) Fields() [14]*int64 {
	return [...]*int64{
		&a.ModelCalls, &a.Input, &a.CacheRead, &a.CacheWrite, &a.Output, &a.Money, &a.Estimated, &a.Unpriced,
		&a.ToolCalls, &a.OutsideCalls, &a.Runs, &a.Latency, &a.AgentTime, &a.HumanTime,
	}
}

// Add adds b to a.
func (a *Amounts) Add(b Amounts) {
	more := b.Fields()
	for i, field := range a.Fields() {
		*field += *more[i]
	}
}

// Compare orders keys by their fields.
func (k UsageKey) Compare(o UsageKey) int {
	return cmp.Or(k.Day.Compare(o.Day), cmp.Compare(k.Tenant, o.Tenant), cmp.Compare(k.Centre, o.Centre), cmp.Compare(k.Flow, o.Flow),
		cmp.Compare(k.Step, o.Step), cmp.Compare(k.Model, o.Model), cmp.Compare(k.Band, o.Band))
}

// DayOf returns the day that a time counts under.
func DayOf(t time.Time) time.Time { return t.UTC().Truncate(24 * time.Hour) }

// A UsageFilter selects usage. Its zero value matches all.
type UsageFilter struct {
	Bound    Bound
	From, To time.Time // the first and last day
	Centre   string
}

// matches reports whether f selects the row with a key.
func (f UsageFilter) matches(k UsageKey) bool {
	return f.Bound.Admits(k.Tenant) && !k.Day.Before(f.From) && (f.To.IsZero() || !k.Day.After(f.To)) && (f.Centre == "" || f.Centre == k.Centre)
}

// A Tally sums usage by key.
type Tally map[UsageKey]Amounts

// Add adds rows.
func (t Tally) Add(rows ...Usage) {
	for _, u := range rows {
		sum := t[u.UsageKey]
		sum.Add(u.Amounts)
		t[u.UsageKey] = sum
	}
}

// Rows returns the sums that a filter selects, in the order of their keys.
func (t Tally) Rows(f UsageFilter) (rows []Usage) {
	for key, sum := range t {
		if f.matches(key) {
			rows = append(rows, Usage{UsageKey: key, Amounts: sum})
		}
	}
	slices.SortFunc(rows, func(a, b Usage) int { return a.Compare(b.UsageKey) })
	return rows
}
