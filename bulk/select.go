package bulk

import (
	"context"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// A Selector names runs, or else picks them by a filter. A filter matches only the
// runs that its action applies to: failed runs for [Retry], parked runs for [Resolve],
// runs that have not ended for [Cancel] and [Migrate], and runs that are parked or have work to do
// for [Resume]. A filter resumes runs in a crash loop only if it has their code.
type Selector struct {
	// Runs are ids. They do not go with the fields below.
	Runs []string
	// Flow keeps the runs of the flow with this name. For [Migrate] it keeps their children too.
	Flow string
	// Code keeps the runs that failed, or are parked or delayed, with this code.
	Code reins.Code
	// Since keeps the runs that failed or parked at or after this time, and other
	// runs if they started at or after it.
	Since time.Time
}

// Filters reports whether any field but Runs is set.
func (s Selector) Filters() bool { return s.Flow != "" || s.Code != "" || !s.Since.IsZero() }

func (s Selector) matches(run journal.Run) bool {
	at := run.Created
	if run.Status == reins.Failed || run.Status == reins.Parked {
		at = run.Updated
	}
	return !reins.IsAct(run) && !run.Erased() && !at.Before(s.Since) && (s.Code == "" || string(s.Code) == run.Code)
}

// spares reports whether a run is one that a routine resume must not set going, since it would kill the process.
func (o Order) spares(run journal.Run) bool {
	return o.Action == Resume && o.Code == "" && run.Code == string(reins.ErrCrashLoop)
}

// Select returns the ids of an order's runs, each once: those that it names, or
// else those that its filter matches, oldest first. It reads only the index, except
// that an order to migrate a flow must look into the open runs of other flows for its children.
func Select(ctx context.Context, e *reins.Engine, o Order) ([]string, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if len(o.Runs) > 0 {
		return distinct(o.Runs), nil
	}
	var runs []journal.Run
	for _, f := range o.Action.filters() {
		if o.Action != Migrate {
			f.Flow = o.Flow
		}
		for run, err := range e.Runs(ctx, f) {
			if err != nil {
				return nil, err
			}
			if o.matches(run) && !o.spares(run) && (o.Flow == "" || run.Flow == o.Flow || descendsFrom(ctx, e, run.ID, o.Flow)) {
				runs = append(runs, run)
			}
		}
	}
	slices.Reverse(runs) // Runs that started at the same time keep their order of storing.
	slices.SortStableFunc(runs, func(a, b journal.Run) int { return a.Created.Compare(b.Created) })
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	return distinct(ids), nil
}

func (a Action) filters() []journal.RunFilter {
	switch a {
	case Retry:
		return []journal.RunFilter{{Status: reins.Failed}}
	case Resolve:
		return []journal.RunFilter{{Status: reins.Parked}}
	case Resume:
		return []journal.RunFilter{{Due: time.Now()}, {Status: reins.Parked}}
	default: // Running is there twice, for a run that wakes while the others are listed.
		return []journal.RunFilter{{Status: reins.Running}, {Status: reins.Waiting}, {Status: reins.Parked}, {Status: reins.Running}}
	}
}

func distinct(ids []string) (once []string) {
	seen := make(map[string]bool, len(ids))
	for _, id := range ids {
		if !seen[id] {
			once = append(once, id)
		}
		seen[id] = true
	}
	return once
}
