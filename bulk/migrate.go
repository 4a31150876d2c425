package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/pause"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

const (
	// ownerPatience is how long a migration waits for a run's live owner to let it go.
	ownerPatience = 5 * time.Second
	ownerPoll     = 100 * time.Millisecond
)

// Migrate carries an order to migrate out on one run. A run that has a live owner is
// tried again for five seconds. A run that a filter has selected, and that has ended
// since, is no refusal: it has no changes, and its Info says how it ended.
func (o Order) Migrate(ctx context.Context, e *reins.Engine, run string) (reins.Migrated, error) {
	m := o.Migration
	m.By, m.DryRun = o.Decision, o.DryRun
	e = reins.Internal(sibling.Key{}).WithOptions(e, sibling.Options{Sweep: true})
	giveUp := time.Now().Add(ownerPatience)
	for {
		migrated, err := e.Migrate(ctx, run, m)
		switch {
		case err == nil:
			return migrated, nil
		case len(migrated.Changes) > 0:
			return migrated, fmt.Errorf("run %s is migrated, and could not be carried on: %w", migrated.Run, err)
		case errors.Is(err, journal.ErrFinished) && o.Filters():
			migrated.Info, err = e.Get(ctx, migrated.Run)
			return migrated, err
		case !errors.Is(err, journal.ErrOwned):
			return migrated, err
		}
		mayRetry := time.Now().Before(giveUp) && pause.For(ctx, ownerPoll)
		if !mayRetry {
			return migrated, fmt.Errorf("run %s has steps in progress; migrate it again once it pauses: %w", run, err)
		}
	}
}

// EachMigration is [Each] for a function that migrates a run, such as [Order.Migrate].
func EachMigration(ctx context.Context, runs []string, do func(ctx context.Context, run string) (reins.Migrated, error)) iter.Seq[Result] {
	return each(ctx, runs, func(ctx context.Context, run string) (Result, error) {
		migrated, err := do(ctx, run)
		return Result{Info: migrated.Info, Migrated: &migrated}, err
	})
}

// descendsFrom reports whether a run is a child, at any depth, of a run of a flow. The
// index does not say, so it reads the run's first event, and the rest only of a child.
// A run that cannot be read is not known to be one.
func descendsFrom(ctx context.Context, e *reins.Engine, run, flow string) bool {
	for started, err := range e.Events(ctx, run, reins.Watch{}) {
		if err != nil || started.Parent == "" {
			return false
		}
		break
	}
	info, err := e.Get(ctx, run)
	return err == nil && reins.Internal(sibling.Key{}).AsRoot(info).Flow == flow
}
