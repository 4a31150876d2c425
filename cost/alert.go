package cost

import (
	"fmt"
	"strconv"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// ActKind is the kind of the [reins.Act] that records an alert. The alert is the act's value.
const ActKind = "alert"

// An Alert is a threshold that has been passed, or a run that has stopped. It holds no run's data.
type Alert struct {
	ID      string    `json:"id"` // The id is the same each time the same event is noticed.
	Kind    AlertKind `json:"alert"`
	Tenant  string    `json:"tenant,omitempty"` // It is that of the run.
	Flow    string    `json:"flow"`
	Run     string    `json:"run,omitempty"`
	Message string    `json:"message"`
}

// AlertKind says what an alert is about.
type AlertKind string

// The kinds of alert.
const (
	OverSLA     AlertKind = "sla"
	Spike       AlertKind = "spike"
	BudgetSpent AlertKind = "daily-budget"
	RunFailed   AlertKind = "run-failed"
	RunParked   AlertKind = "run-parked"
)

// An SLA is the most that a flow's runs should take. A zero field is no threshold.
type SLA struct {
	Total   time.Duration `json:"total,omitempty"`   // Total runs from start to end.
	Working time.Duration `json:"working,omitempty"` // Working is the total less the time spent waiting for people.
	Agent   time.Duration `json:"agent,omitempty"`   // Agent is the time spent in calls to models and tools.
}

// Breaches returns an alert for each threshold that a run is past.
func (s SLA) Breaches(flow, run string, l reins.Latency) (alerts []Alert) {
	check := func(what string, took, limit time.Duration) {
		if limit > 0 && took > limit {
			alerts = append(alerts, Alert{
				ID: fmt.Sprintf("sla.%s.%s", what, run), Kind: OverSLA, Flow: flow, Run: run,
				Message: fmt.Sprintf("%s run %s has taken %s of %s time, and its SLA is %s", flow, run, took.Round(time.Millisecond), what, limit),
			})
		}
	}
	check("total", l.Total, s.Total)
	check("working", l.Total-l.Human, s.Working)
	check("agent", l.Agent, s.Agent)
	return alerts
}

// BaselineDays is how far back the baseline of a spike looks.
const BaselineDays = 7

// SpikeRule says when a flow's day is a spike: when its calls or spend are over
// Factor times their daily mean. The mean covers the [BaselineDays] before, except for days
// on which the flow did not run. A day below the least amounts is never a spike.
type SpikeRule struct {
	Factor     float64
	LeastCalls int64
	LeastSpend model.Money
}

// DefaultSpikeRule is three times the baseline, and at least 50 calls or a dollar.
func DefaultSpikeRule() SpikeRule {
	return SpikeRule{Factor: 3, LeastCalls: 50, LeastSpend: model.Dollar}
}

// Spikes returns the alerts of a day, given the usage of it and its baseline.
func (r SpikeRule) Spikes(rows []journal.Usage, day time.Time) (alerts []Alert) {
	before, days := map[string]journal.Amounts{}, map[string]int64{}
	for _, line := range group(rows, Day, Flow) { // The oldest day comes first.
		base, n := before[line.Flow], days[line.Flow]
		if line.Day.Before(day) && !line.Day.Before(day.AddDate(0, 0, -BaselineDays)) {
			base.Add(line.Amounts)
			before[line.Flow] = base
			days[line.Flow]++
		}
		if !line.Day.Equal(day) || n == 0 {
			continue
		}
		check := func(what string, today, sum, least int64, show func(int64) string) {
			if today >= least && float64(today) > r.Factor*float64(sum)/float64(n) {
				alerts = append(alerts, Alert{
					ID: fmt.Sprintf("spike.%s.%s.%s", what, line.Flow, day.Format(time.DateOnly)), Kind: Spike, Flow: line.Flow,
					Message: fmt.Sprintf("%s has a spike in %s: %s today, against %s a day lately", line.Flow, what, show(today), show(sum/n)),
				})
			}
		}
		count := func(n int64) string { return strconv.FormatInt(n, 10) }
		check("model-calls", line.ModelCalls, base.ModelCalls, r.LeastCalls, count)
		check("outside-calls", line.OutsideCalls, base.OutsideCalls, r.LeastCalls, count)
		check("spend", line.Money, base.Money, int64(r.LeastSpend), func(n int64) string { return model.Money(n).String() })
	}
	return alerts
}
