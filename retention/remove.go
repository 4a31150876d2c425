package retention

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// removalSize is how many runs share a write and a proof. Other writers wait for that write.
const removalSize = 250

// The names of acts that are about a batch of runs.
const (
	actPruned  = "pruned"
	actSpared  = "spared"
	actRemoved = "removed"
)

// Spent reports whether an act has no more use, because what it was about has been removed.
type Spent func(context.Context, reins.Act) (bool, error)

// WithSpent returns a keeper that also removes the acts of a kind that are spent, once
// they are older than [PruneOptions.RemoveAfter]. It looks whenever it has removed runs.
func (k *Keeper) WithSpent(kind string, spent Spent) *Keeper {
	wider := *k
	wider.spent = map[string]Spent{kind: spent}
	maps.Copy(wider.spent, k.spent)
	return &wider
}

// Remove is the part of [Keeper.Prune] that takes rows out of the store. It removes the
// runs that were erased longer ago than [PruneOptions.RemoveAfter], with the acts that
// served only them, and the messages that have expired. It finishes earlier removals,
// and clears the keys of forgotten memories from the store's files. It erases nothing.
// The counts hold even with an error.
func (k *Keeper) Remove(ctx context.Context, opts PruneOptions) (Pruned, error) {
	p, err := k.newPruning(opts)
	if err != nil {
		return Pruned{}, err
	}
	if !opts.DryRun {
		err = k.journal.Store().Scrub(ctx)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrUnfinished, err)
	}
	err = errors.Join(err, p.remove(ctx))
	return p.Pruned, err
}

func (p *pruning) remove(ctx context.Context) (err error) {
	if p.opts.RemoveAfter > 0 {
		cutoff := p.now.Add(-p.opts.RemoveAfter)
		err = p.removeErased(ctx, cutoff)
		if err == nil && p.hasRemoved && !p.opts.DryRun {
			err = p.removeSpent(ctx, cutoff)
		}
	}
	if err != nil || p.opts.DryRun {
		return err
	}
	p.Messages, err = p.journal.Store().ExpireMessages(ctx, p.now)
	if err != nil {
		return err
	}
	return p.sweep(ctx, p.now)
}

// sweep deletes all that removals have left, a little in each write.
func (k *Keeper) sweep(ctx context.Context, now time.Time) error {
	for {
		swept, err := k.journal.Store().Sweep(ctx, now)
		if !swept || err != nil {
			return err
		}
	}
}

func (p *pruning) removeErased(ctx context.Context, cutoff time.Time) error {
	recorded := false
	for after := (journal.ErasedRun{}); ; {
		rows, err := p.journal.Store().Erased(ctx, cutoff, after, removalSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		due, refusals, err := checkAll(rows, func(row journal.ErasedRun) ([]journal.Removable, error) { return p.withReceipts(ctx, row) })
		if err != nil {
			return err
		}
		if len(due) > 0 && !p.opts.DryRun && !recorded {
			summary := "removed the rows of the runs that had been erased by " + cutoff.UTC().Format(time.RFC3339)
			if _, err := p.engine.Record(ctx, reins.Act{Kind: Kind, Name: actRemoved, Summary: summary, By: p.opts.By}); err != nil {
				return err
			}
			recorded = true
		}
		err = p.removeBatch(ctx, slices.Concat(due...), refusals)
		if errors.Is(err, journal.ErrFenced) {
			continue // Another prune has come between, so the page is read again.
		}
		if err != nil {
			return err
		}
		for _, runs := range due {
			p.hasRemoved = true
			if isData(runs[0].Run()) {
				continue
			}
			p.Removed++
			if p.opts.Removal != nil {
				p.opts.Removal(runs[0].Run())
			}
		}
		after = rows[len(rows)-1]
	}
}

// withReceipts checks an erased run, and returns it followed by the receipts of its decisions.
func (k *Keeper) withReceipts(ctx context.Context, row journal.ErasedRun) ([]journal.Removable, error) {
	run, err := k.journal.Removable(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	run.Keep = run.Keep || row.Named
	runs := []journal.Removable{run}
	for act, err := range k.engine.Acts(ctx, sibling.ReceiptKind, row.ID) {
		var receipt journal.Removable
		if err == nil {
			receipt, err = k.journal.Removable(ctx, act.ID)
		}
		if err != nil {
			return nil, err
		}
		runs = append(runs, receipt)
	}
	return runs, nil
}

// checkAll checks rows on all processors. It returns what passed, in order, and the errors
// of the rows that are damaged. It leaves out those that another prune has removed.
func checkAll[T any](rows []T, check func(T) ([]journal.Removable, error)) (due [][]journal.Removable, damaged []error, _ error) {
	checked, errs := make([][]journal.Removable, len(rows)), make([]error, len(rows))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, row := range rows {
		g.Go(func() error {
			checked[i], errs[i] = check(row)
			return nil
		})
	}
	_ = g.Wait() // The errors are in errs.
	for i, err := range errs {
		switch {
		case errors.Is(err, journal.ErrDamaged):
			damaged = append(damaged, err)
		case errors.Is(err, journal.ErrRemoved), errors.Is(err, journal.ErrHeld):
		case err != nil:
			return nil, nil, err
		case len(checked[i]) > 0:
			due = append(due, checked[i])
		}
	}
	return due, damaged, nil
}

// removeBatch removes runs under one proof, and reports the damaged ones that stay.
func (p *pruning) removeBatch(ctx context.Context, runs []journal.Removable, damaged []error) error {
	if len(runs) > 0 && !p.opts.DryRun {
		if err := p.journal.RemoveAll(ctx, runs, p.now); err != nil {
			return err
		}
	}
	for _, err := range damaged {
		p.keepDamaged(err)
	}
	return nil
}

// removeSpent removes the old acts that have no more use.
func (p *pruning) removeSpent(ctx context.Context, cutoff time.Time) error {
	kinds := p.WithSpent(Kind, p.isSpentBatch).spent
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for f := (journal.RunFilter{Flow: reins.ActFlow(kind), EndedBy: cutoff, Limit: removalSize}); ; {
			rows, err := p.journal.Store().Runs(ctx, f)
			if err != nil {
				return err
			}
			if len(rows) == 0 {
				break
			}
			due, damaged, err := checkAll(rows, func(row journal.Run) ([]journal.Removable, error) {
				return p.ifSpent(ctx, row, f, kinds[kind])
			})
			if err == nil {
				err = p.removeBatch(ctx, slices.Concat(due...), damaged)
			}
			if err == nil {
				f.After = rows[len(rows)-1].ID
			} else if !errors.Is(err, journal.ErrFenced) {
				return err
			}
		}
	}
	return nil
}

// ifSpent checks an act, and returns it if it is spent and the index is right to say that f selects it.
func (k *Keeper) ifSpent(ctx context.Context, row journal.Run, f journal.RunFilter, isSpent Spent) ([]journal.Removable, error) {
	if row.Flow == reins.ActFlow(Kind) && !isRoutine(row.Outcome) {
		return nil, nil // It is kept for good, so it need not be read.
	}
	info, err := k.engine.Get(ctx, row.ID)
	if err != nil {
		return nil, k.journal.OrRemoved(ctx, row.ID, err)
	}
	var act reins.Act
	if err := json.Unmarshal(info.Output, &act); err != nil {
		return nil, fmt.Errorf("act %s: %w", row.ID, err)
	}
	if info.Flow != f.Flow || act.Time.After(f.EndedBy) {
		return nil, nil
	}
	spent, err := isSpent(ctx, act)
	if !spent || err != nil {
		return nil, err
	}
	run, err := k.journal.Removable(ctx, row.ID)
	return []journal.Removable{run}, err
}

// isRoutine reports whether a prune records acts of this name. The others say what a person asked for, and why.
func isRoutine(name string) bool { return name == actPruned || name == actSpared || name == actRemoved }

// isSpentBatch reports whether all the runs that an act of a prune names are gone.
func (k *Keeper) isSpentBatch(ctx context.Context, act reins.Act) (bool, error) {
	var named Erasure
	if err := json.Unmarshal([]byte(cmp.Or(string(act.Value), "{}")), &named); err != nil {
		return false, fmt.Errorf("act %s: %w", act.ID, err)
	}
	heads, _, err := k.journal.Store().Heads(ctx, named.Runs, "")
	return len(heads) == 0 && isRoutine(act.Name), err
}
