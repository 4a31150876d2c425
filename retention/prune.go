package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// batchSize is how many runs share a write and an act.
const batchSize = 1000

// PruneOptions say what [Keeper.Prune] erases and removes.
type PruneOptions struct {
	// Windows gives, by flow, how long a run is kept after it has ended. A flow
	// with no window is kept for good.
	Windows map[string]time.Duration
	// RemoveAfter is how long after its erasure a run's rows are removed from the
	// store, whatever its flow and whoever erased it. With zero they stay for good.
	RemoveAfter time.Duration

	Now    time.Time // Zero means the present.
	DryRun bool      // A dry run only counts.
	By     reins.Decision
	// Damaged, if set, is told of each run that is kept because it does not verify.
	Damaged func(error)
	// Due, if set, is told of each run that is about to be erased, or would be.
	Due func(journal.Run)
	// Removal, if set, is told of each run that has been removed, or would be.
	Removal func(journal.Run)
}

// Pruned counts what a prune did or, if dry, would do.
type Pruned struct {
	Runs    int `json:"erased"`
	Files   int `json:"files"`
	Held    int `json:"held"`    // These are past their window, and kept.
	Damaged int `json:"damaged"` // These too are kept.
	// Threads counts the threads that are erased because they have no turns left.
	Threads int `json:"threads,omitempty"`
	// Removed counts the erased runs whose rows are removed. It leaves out acts, memories and threads.
	Removed int `json:"removed,omitempty"`
	// Messages counts the expired messages that are removed. A dry run does not count them.
	Messages int `json:"expired_messages,omitempty"`
}

// Prune erases the runs that ended longer ago than their flow's window, as their
// signed heads tell it, and are not on hold. With any windows or none, it also
// finishes earlier erasures, and erases the threads that have no turns left. It records an act for each batch of runs, and so
// none if nothing is due. Then it does what [Keeper.Remove] does. The counts hold even with an error.
func (k *Keeper) Prune(ctx context.Context, opts PruneOptions) (Pruned, error) {
	p, err := k.newPruning(opts)
	if err != nil {
		return Pruned{}, err
	}
	flows := slices.Sorted(maps.Keys(opts.Windows))
	for _, flow := range flows {
		if opts.Windows[flow] <= 0 || reins.IsAct(journal.Run{Flow: flow}) {
			return Pruned{}, reins.Errorf(reins.ErrInvalid, "%q cannot have the window %v: it must be a flow's, and above zero", flow, opts.Windows[flow])
		}
	}
	for _, flow := range flows {
		if err := p.flow(ctx, flow, p.now.Add(-opts.Windows[flow])); err != nil {
			return p.Pruned, err
		}
	}
	if err := p.emptyThreads(ctx); err != nil {
		return p.Pruned, err
	}
	isErased := k.erasedTest(ctx)
	erased := func(run string) (bool, error) {
		if p.doomed[run] {
			return true, nil
		}
		return isErased(run)
	}
	if opts.DryRun {
		err = k.walk(erased, func(string) { p.Files++ })
	} else {
		p.Files, err = k.finish(ctx, erased)
	}
	// A file that cannot be deleted must not keep the store growing.
	err = errors.Join(err, p.remove(ctx))
	return p.Pruned, err
}

// A pruning is one prune in progress.
type pruning struct {
	*Keeper
	Pruned
	opts   PruneOptions
	now    time.Time
	doomed map[string]bool // It has what a dry run would have erased.
	// hasRemoved also holds if only memories and threads were removed, which Removed does not count.
	hasRemoved bool
}

func (k *Keeper) newPruning(opts PruneOptions) (*pruning, error) {
	if opts.RemoveAfter < 0 {
		return nil, reins.Errorf(reins.ErrInvalid, "RemoveAfter is %v, and must not be below zero", opts.RemoveAfter)
	}
	return &pruning{Keeper: k, opts: opts, now: cmp.Or(opts.Now, time.Now()), doomed: map[string]bool{}}, nil
}

func (p *pruning) keepDamaged(err error) {
	p.Damaged++
	if p.opts.Damaged != nil {
		p.opts.Damaged(err)
	}
}

func (p *pruning) flow(ctx context.Context, flow string, cutoff time.Time) error {
	for f := (journal.RunFilter{Flow: flow, EndedBy: cutoff, Limit: batchSize}); ; {
		rows, err := p.journal.Store().Runs(ctx, f)
		if err != nil || len(rows) == 0 {
			return err
		}
		f.After = rows[len(rows)-1].ID
		due, err := p.judge(ctx, rows, f)
		if err != nil {
			return err
		}
		erased := len(due)
		if erased > 0 && !p.opts.DryRun {
			summary := fmt.Sprintf("pruned %d of the %s runs that had ended by %s", len(due), flow, cutoff.UTC().Format(time.RFC3339))
			erased, err = p.erase(ctx, reins.Act{Name: actPruned, Summary: summary, By: p.opts.By}, due)
		}
		p.Runs += erased
		if err != nil {
			return err
		}
	}
}

// judge returns those of the rows that the index is right to say f selects, and
// that may be erased.
func (p *pruning) judge(ctx context.Context, rows []journal.Run, f journal.RunFilter) (due []journal.Erasure, _ error) {
	checked, refusals := make([]journal.Erasure, len(rows)), make([]error, len(rows))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, row := range rows {
		g.Go(func() error { checked[i], refusals[i] = p.journal.Erasable(ctx, row.ID); return nil })
	}
	_ = g.Wait() // The errors are in refusals.
	for i, err := range refusals {
		switch run := checked[i].Run(); {
		case errors.Is(err, journal.ErrHeld):
			p.Held++
		case errors.Is(err, journal.ErrDamaged):
			p.keepDamaged(err)
		case errors.Is(err, journal.ErrErased), errors.Is(err, journal.ErrNotEnded):
		case err != nil:
			return nil, err
		case run.Flow == f.Flow && !run.Updated.After(f.EndedBy):
			due = append(due, checked[i])
			if p.opts.DryRun {
				p.doomed[run.ID] = true
			}
			if p.opts.Due != nil {
				p.opts.Due(run)
			}
		}
	}
	return due, nil
}
