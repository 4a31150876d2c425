package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// CopiedFrom is the topic on which a step names the runs whose content it keeps,
// having found them with [reins.Enlist]. To erase one of those on request is then
// to erase the step's run too.
const CopiedFrom reins.Topic[RunIDs] = "copied_from"

// RunIDs are the ids of some runs.
type RunIDs []string

// Sources returns the runs that, as an event shows, the event's run has copied from.
type Sources func(reins.Event) []string

func declaredSources(e reins.Event) []string {
	runs, _ := CopiedFrom.From(e)
	return runs
}

// WithSources returns a keeper that also finds the copies in runs that were
// stored without [CopiedFrom].
func (k *Keeper) WithSources(sources Sources) *Keeper {
	wider := *k
	wider.sources = append(slices.Clip(k.sources), sources)
	return &wider
}

// A CopyError says that a run was not erased because of a later run that holds,
// or may hold, a copy of its content.
type CopyError struct {
	Run, Copy string
	Err       error // It says why the copy cannot be erased.
}

func (e *CopyError) Error() string {
	return fmt.Sprintf("run %s is not erased, since a later run that may hold its text cannot be: %v", e.Run, e.Err)
}

func (e *CopyError) Unwrap() error { return e.Err }

// Copies returns the later runs that hold content of a run, directly or by way
// of each other, and that [Keeper.Erase] therefore erases with it. Its children and
// successors are among them, since it gave them their input.
func (k *Keeper) Copies(ctx context.Context, run string) ([]string, error) {
	sourcesOf := map[string][]string{} // With this, each run is read once.
	found := []string{run}
	seen := map[string]bool{run: true}
	add := func(id string) {
		if !seen[id] {
			seen[id] = true
			found = append(found, id)
		}
	}
	for i := 0; i < len(found); i++ {
		offspring, err := k.offspring(ctx, found[i])
		if err != nil {
			return nil, err
		}
		for _, id := range offspring {
			add(id)
		}
		followers, err := k.journal.Store().Followers(ctx, found[i])
		if err != nil {
			return nil, err
		}
		for _, id := range followers {
			sources, read := sourcesOf[id]
			if !read {
				sources, err = k.readSources(ctx, id)
				if err != nil {
					return nil, &CopyError{run, id, err}
				}
				sourcesOf[id] = sources
			}
			if slices.Contains(sources, found[i]) {
				add(id)
			}
		}
	}
	return found[1:], nil
}

// offspring returns the runs that a run has started or renewed itself as. The index of a
// series leads to its later runs even when the first has been erased for its age.
func (k *Keeper) offspring(ctx context.Context, run string) (runs []string, _ error) {
	for row, err := range k.engine.Successors(ctx, run) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, row.ID)
	}
	for e, err := range k.engine.Events(ctx, run, reins.Watch{}) {
		if errors.Is(err, journal.ErrErased) {
			break
		}
		if err != nil {
			return nil, err
		}
		if e.Kind == reins.ChildStarted || e.Kind == reins.RunRenewing {
			runs = append(runs, cmp.Or(e.Child, e.Next))
		}
	}
	return runs, nil
}

// readSources returns the runs that a run has copied from. It fails for a run that
// is at work, since that may have made a copy and not yet recorded it.
func (k *Keeper) readSources(ctx context.Context, run string) (runs []string, _ error) {
	row, err := k.journal.Store().Run(ctx, run)
	if err != nil {
		return nil, err
	}
	if row.Status == journal.Running {
		return nil, fmt.Errorf("run %s: %w", run, journal.ErrNotEnded)
	}
	for e, err := range k.engine.Events(ctx, run, reins.Watch{}) {
		if errors.Is(err, journal.ErrErased) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, sources := range k.sources {
			runs = append(runs, sources(e)...)
		}
	}
	return runs, nil
}

func (k *Keeper) erasableCopies(ctx context.Context, run string) (copies []journal.Erasure, _ error) {
	ids, err := k.Copies(ctx, run)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		e, err := k.journal.Erasable(ctx, id)
		if errors.Is(err, journal.ErrErased) {
			continue
		}
		if err != nil {
			return nil, &CopyError{run, id, err}
		}
		copies = append(copies, e)
	}
	return copies, nil
}
