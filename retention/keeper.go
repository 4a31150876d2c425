package retention

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// The kinds of the acts that this package records.
const (
	Kind       = "retention"
	BackupKind = "backup"
)

// ErrUnfinished means that runs are erased, but that a file of theirs or a copy
// of a key may remain. A later [Keeper.Prune] removes it.
var ErrUnfinished = errors.New("the erasure is not finished")

// Files walks what runs have left outside the store, as outbox.Walk does.
type Files func(visit func(path, run string) error) error

// A Keeper applies retention to one store. It is safe for concurrent use, also
// beside other processes.
type Keeper struct {
	journal *journal.Journal
	engine  *reins.Engine
	files   Files
	sources []Sources
	readers bool             // See [Keeper.WithReaders].
	spent   map[string]Spent // It is by kind of act.
}

// New returns the keeper of a journal. Files may be nil.
func New(j *journal.Journal, files Files) *Keeper {
	e, err := reins.NewEngine(reins.Config{Journal: j})
	if err != nil {
		panic(err) // Only flows and limits can be wrong.
	}
	return &Keeper{journal: j, engine: e, files: files, sources: []Sources{declaredSources}}
}

// An Erasure is the value of an act that erases runs, or that says which of
// those were spared after all.
type Erasure struct {
	Runs []string `json:"runs"`
}

// Erase erases a run that has ended, with its [Keeper.Copies] and the memories that any of
// them wrote, and returns how many files it removed. It refuses an act, and erases nothing if
// [journal.Journal.Erasable] refuses the run or a copy. For a run that is erased
// already it finishes the job, and then gives [journal.ErrErased].
func (k *Keeper) Erase(ctx context.Context, run string, by reins.Decision) (files int, err error) {
	if err := k.notAnAct(ctx, run); err != nil {
		return 0, err
	}
	chosen, refusal := k.eraseWithCopies(ctx, run, by)
	if refusal != nil && !errors.Is(refusal, journal.ErrErased) {
		return 0, refusal
	}
	files, err = k.finishChosen(ctx, chosen)
	return files, cmp.Or(err, refusal)
}

// finishChosen is [Keeper.finish] for those of some runs that are erased.
func (k *Keeper) finishChosen(ctx context.Context, chosen map[string]bool) (files int, _ error) {
	isErased := k.erasedTest(ctx)
	return k.finish(ctx, func(id string) (bool, error) {
		if !chosen[id] {
			return false, nil
		}
		return isErased(id)
	})
}

// eraseWithCopies returns the ids of the runs that it set out to erase. The copies
// go first, since nothing leads to them once the run has left its groups.
func (k *Keeper) eraseWithCopies(ctx context.Context, run string, by reins.Decision) (map[string]bool, error) {
	chosen := map[string]bool{run: true}
	for { // A key may change, or a copy be made, while this is at work.
		own, gone := k.journal.Erasable(ctx, run)
		if gone != nil && !errors.Is(gone, journal.ErrErased) {
			return chosen, gone
		}
		copies, err := k.erasableCopies(ctx, run)
		if err != nil {
			return chosen, err
		}
		act := reins.Act{Name: "erased", Subject: run, By: by}
		if len(copies) == 0 && gone != nil {
			if len(chosen) > 1 { // The run had been erased for its age, and its successors had not.
				return chosen, nil
			}
			return chosen, gone
		}
		if len(copies) == 0 {
			act.Summary = "erased run " + run + " on request"
			erased, err := k.erase(ctx, act, []journal.Erasure{own})
			if err != nil || erased > 0 {
				return chosen, err
			}
			continue
		}
		for _, e := range copies {
			chosen[e.Run().ID] = true
		}
		act.Summary = fmt.Sprintf("erased the later runs that held copies from run %s, %d in all", run, len(copies))
		if found := count(copies); found.Memories > 0 {
			act.Summary = fmt.Sprintf("erased %v that held copies from run %s", found, run)
		}
		if _, err := k.erase(ctx, act, copies); err != nil {
			return chosen, err
		}
	}
}

func (k *Keeper) notAnAct(ctx context.Context, run string) error {
	row, err := k.journal.Store().Run(ctx, run)
	switch {
	case err != nil:
		return fmt.Errorf("run %s: %w", run, err)
	case isData(row):
		return reins.Errorf(reins.ErrInvalid, "%s is a %s and not a run; erase its person or its thread by name", run, strings.TrimPrefix(row.Flow, journal.ActPrefix))
	case reins.IsAct(row):
		return reins.Errorf(reins.ErrInvalid, "%s is the record of something done to the store, and is never erased", run)
	}
	return nil
}

// erase records an act for some runs, destroys their keys, and counts them.
func (k *Keeper) erase(ctx context.Context, act reins.Act, runs []journal.Erasure) (int, error) {
	ids := make([]string, len(runs))
	for i, e := range runs {
		ids[i] = e.Run().ID
	}
	act, err := k.record(ctx, act, ids)
	if err != nil {
		return 0, err
	}
	ctx = context.WithoutCancel(ctx) // What is recorded is done.
	erased, err := k.journal.EraseAll(ctx, runs)
	if err != nil {
		return 0, err
	}
	var spared []string
	for i, id := range ids {
		if !erased[i] {
			spared = append(spared, id)
		}
	}
	if len(spared) > 0 {
		act.Name, act.Summary = actSpared, fmt.Sprintf("%s passed over %d of its runs, whose key or hold had just changed", act.ID, len(spared))
		_, err = k.record(ctx, act, spared)
	}
	return len(ids) - len(spared), err
}

func (k *Keeper) record(ctx context.Context, act reins.Act, runs []string) (_ reins.Act, err error) {
	act.Value, err = json.Marshal(Erasure{runs})
	if err != nil {
		return act, err
	}
	act.Kind = Kind
	return k.engine.Record(ctx, act)
}

// Finish completes the erasures that were cut off or made on other machines, and
// returns how many files it removed. [Keeper.Prune] does this too.
func (k *Keeper) Finish(ctx context.Context) (files int, err error) {
	return k.finish(ctx, k.erasedTest(ctx))
}

// finish removes the files of the runs that are erased, and scrubs the store.
func (k *Keeper) finish(ctx context.Context, erased func(run string) (bool, error)) (files int, _ error) {
	var stuck error // One file that stays does not keep the others.
	err := k.walk(erased, func(path string) {
		if err := os.Remove(path); err == nil {
			files++
		} else if !errors.Is(err, fs.ErrNotExist) {
			stuck = err
		}
	})
	err = errors.Join(err, stuck, k.journal.Store().Scrub(ctx))
	if err != nil {
		return files, fmt.Errorf("%w: %w", ErrUnfinished, err)
	}
	return files, nil
}

// walk visits the files of some runs.
func (k *Keeper) walk(wanted func(run string) (bool, error), visit func(path string)) error {
	if k.files == nil {
		return nil
	}
	return k.files(func(path, run string) error {
		want, err := wanted(run)
		if want {
			visit(path)
		}
		return err
	})
}

// erasedTest returns a function that reports whether a run has a true tombstone, or a proof
// of removal. A machine that was away for long may still have the files of a removed run.
func (k *Keeper) erasedTest(ctx context.Context) func(run string) (bool, error) {
	removed := k.journal.Ledger()
	return func(run string) (bool, error) {
		row, err := k.journal.Store().Run(ctx, run)
		if !row.Removed() && !errors.Is(err, journal.ErrNotFound) {
			return err == nil && k.entombed(row), err
		}
		if err := removed.Update(ctx); err != nil && !errors.Is(err, journal.ErrDamaged) {
			return false, err
		}
		_, found := removed.Find(run)
		return found, nil
	}
}

func (k *Keeper) entombed(row journal.Run) bool {
	if !row.Erased() {
		return false
	}
	_, err := row.ErasedAt(k.journal.PublicKey())
	return err == nil
}
