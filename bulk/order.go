package bulk

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// An Action is what is done to each run.
type Action string

// The actions, each of which is the method of [reins.Engine] with that name.
const (
	Retry   Action = "retry"
	Resolve Action = "resolve"
	Cancel  Action = "cancel"
	Resume  Action = "resume"
	Migrate Action = "migrate"
)

// An Order is an action and the runs to do it to.
type Order struct {
	Action Action
	// Selector must name runs or have a filter, unless the action is [Resume].
	Selector
	// Decision says who orders it, and why. Each run records it, unless it is only resumed.
	Decision reins.Decision
	// Resolution goes with [Resolve]. The order's Decision replaces its own, and so does
	// the selector's Code, since a run may have moved on between its selection and its turn.
	Resolution reins.Resolution
	// Migration goes with [Migrate]. The order's Decision and DryRun replace its own.
	Migration reins.Migration
	// DryRun changes nothing. Each result gives the run as it stands, or the refusal
	// that can be foreseen for it.
	DryRun bool
}

// Check fails with [reins.ErrInvalid] if the order makes no sense for any runs.
func (o Order) Check() error {
	var problem string
	switch res := o.Resolution; {
	case !slices.Contains([]Action{Retry, Resolve, Cancel, Resume, Migrate}, o.Action):
		problem = fmt.Sprintf("the action %q is not retry, resolve, cancel, resume or migrate", o.Action)
	case len(o.Runs) > 0 && o.Filters():
		problem = "name the runs or select them by flow, code and time, but not both"
	case len(o.Runs) == 0 && !o.Filters() && o.Action != Resume:
		problem = fmt.Sprintf("name the runs to %s, or select them by flow, code or time", o.Action)
	case o.Action == Resolve && !slices.Contains([]reins.Action{reins.ResolveDone, reins.ResolveRetry, reins.ResolveFail}, res.Action):
		problem = fmt.Sprintf("the resolution %q is not done, retry or fail", res.Action)
	default:
		return nil
	}
	return reins.Errorf(reins.ErrInvalid, "%s", problem)
}

// Sweeps reports whether the order moves on from a run that is delayed or queued. An order
// to resume many runs does, since a delay can last an hour and other runs are due meanwhile.
func (o Order) Sweeps() bool { return o.Action == Resume && len(o.Runs) != 1 }

// Apply carries the order out on one run. It returns as the engine's method does, unless
// the order [Order.Sweeps].
func (o Order) Apply(ctx context.Context, e *reins.Engine, run string) (*reins.Info, error) {
	if o.DryRun && o.Action != Migrate { // A migration has a dry run of its own.
		return o.foresee(ctx, e, run)
	}
	switch o.Action {
	case Retry:
		return e.Retry(ctx, run, o.Decision)
	case Resolve:
		res := o.Resolution
		res.Decision, res.Code = o.Decision, cmp.Or(o.Code, res.Code)
		return e.Resolve(ctx, run, res)
	case Cancel:
		return e.Cancel(ctx, run, o.Decision)
	case Resume:
		if o.Sweeps() {
			e = reins.Internal(sibling.Key{}).WithOptions(e, sibling.Options{Sweep: true})
		}
		return e.Resume(ctx, run)
	case Migrate:
		migrated, err := o.Migrate(ctx, e, run)
		if err != nil || migrated.Info != nil {
			return migrated.Info, err
		}
		return e.Get(ctx, migrated.Run)
	}
	return nil, o.Check()
}

// mayNeedResolving reports whether a run is parked, was cut off, or is waiting to reconcile an effect.
func mayNeedResolving(info *reins.Info) bool {
	return info.Status == reins.Parked || info.Status == reins.Running || reins.Internal(sibling.Key{}).IsReconciling(info)
}

func (o Order) foresee(ctx context.Context, e *reins.Engine, run string) (*reins.Info, error) {
	info, err := e.Get(ctx, run)
	if err == nil && info.Next != "" && (o.Action == Cancel || o.Action == Resume) { // These go to the newest run of a series.
		run, err = reins.Internal(sibling.Key{}).Latest(ctx, e, run)
		if err == nil {
			info, err = e.Get(ctx, run)
		}
	}
	switch {
	case err != nil:
	case o.Action == Retry:
		err = reins.Internal(sibling.Key{}).CheckRetry(ctx, e, run)
	case o.Action == Cancel && info.Status.Ended():
		err = fmt.Errorf("run %s: %w", run, journal.ErrFinished)
	case o.Action == Resolve && !mayNeedResolving(info):
		err = reins.Errorf(reins.ErrInvalid, "run %s is %s and has nothing to resolve", run, info.Status)
	}
	if err != nil {
		return nil, err
	}
	return info, nil
}
