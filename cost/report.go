// Package cost turns a journal's usage into reports and alerts.
package cost

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/latency"
	"github.com/reins/reins/journal"
)

// A Dimension is something that usage can be grouped by.
type Dimension string

// The dimensions.
const (
	Day    Dimension = "day"
	Tenant Dimension = "tenant"
	Centre Dimension = "centre"
	Flow   Dimension = "flow"
	Step   Dimension = "step"
	Model  Dimension = "model"
)

// Check refuses a word that is no dimension.
func (d Dimension) Check() error {
	if !slices.Contains([]Dimension{Day, Tenant, Centre, Flow, Step, Model}, d) {
		return fmt.Errorf("%q is not tenant, centre, flow, step, model or day", d)
	}
	return nil
}

// A usageGroup is the usage of one group. Its key has only the dimensions that were asked for.
type usageGroup struct {
	journal.Usage
	bands map[int]int64 // It counts the runs in each band of latency.
}

// group sums rows as [Report] describes.
func group(rows []journal.Usage, by ...Dimension) []usageGroup {
	lines := map[journal.UsageKey]*usageGroup{}
	has := func(d Dimension) bool { return slices.Contains(by, d) }
	for _, row := range rows {
		if row.Step == "" && (has(Step) || has(Model)) {
			continue
		}
		key := journal.UsageKey{
			Day: only(has(Day), row.Day), Tenant: only(has(Tenant), row.Tenant), Centre: only(has(Centre), row.Centre), Flow: only(has(Flow), row.Flow),
			Step: only(has(Step), row.Step), Model: only(has(Model), row.Model),
		}
		if lines[key] == nil {
			lines[key] = &usageGroup{Usage: journal.Usage{UsageKey: key}, bands: map[int]int64{}}
		}
		lines[key].Add(row.Amounts)
		lines[key].bands[row.Band] += row.Runs
	}
	var sorted []usageGroup
	for _, key := range slices.SortedFunc(maps.Keys(lines), journal.UsageKey.Compare) {
		sorted = append(sorted, *lines[key])
	}
	return sorted
}

func only[T any](wanted bool, v T) (none T) {
	if wanted {
		return v
	}
	return none
}

// mean returns the mean latency of the runs that ended.
func (l usageGroup) mean() reins.Latency {
	mean := func(micros int64) time.Duration { return time.Duration(micros/max(l.Runs, 1)) * time.Microsecond }
	return reins.Latency{Total: mean(l.Latency), Agent: mean(l.AgentTime), Human: mean(l.HumanTime)}
}

// percentile returns a latency within which that percentage of the runs ended.
// It is at most 19% too high, or a millisecond.
func (l usageGroup) percentile(percent int64) time.Duration {
	var runs int64
	for _, band := range slices.Sorted(maps.Keys(l.bands)) {
		runs += l.bands[band]
		if runs > 0 && 100*runs >= percent*l.Runs {
			return latency.Bound(band)
		}
	}
	return 0
}
