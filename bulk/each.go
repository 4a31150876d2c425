package bulk

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/panics"
)

// concurrency is how many runs are in progress at once.
const concurrency = 16

// A Result is what became of one run. It has either Err, or else Info or Migrated.
type Result struct {
	Run string
	// Info is where the run then stood. A run that was retried and failed again has that here.
	Info *reins.Info
	// Migrated is what a migration has changed, or would. Info is then nil unless the run has moved on.
	Migrated *reins.Migrated
	// Err says why the action was refused or could not be carried out.
	Err error
}

// Do carries an order out, and yields one result for each of its runs. The error is
// about the order as a whole. Nothing is changed until the results are ranged over.
func Do(ctx context.Context, e *reins.Engine, o Order) (iter.Seq[Result], error) {
	runs, err := Select(ctx, e, o)
	if err != nil {
		return nil, err
	}
	if o.Action == Migrate {
		return EachMigration(ctx, runs, func(ctx context.Context, run string) (reins.Migrated, error) { return o.Migrate(ctx, e, run) }), nil
	}
	return Each(ctx, runs, func(ctx context.Context, run string) (*reins.Info, error) { return o.Apply(ctx, e, run) }), nil
}

// Each calls do for the runs in order, sixteen at a time, and yields the results as
// they come. One run's error does not stop the others. Once ctx has ended, the runs
// that are left get its error. Leaving the range begins no more, and waits for
// those in progress.
func Each(ctx context.Context, runs []string, do func(ctx context.Context, run string) (*reins.Info, error)) iter.Seq[Result] {
	return each(ctx, runs, func(ctx context.Context, run string) (Result, error) {
		info, err := do(ctx, run)
		return Result{Info: info}, err
	})
}

// A runFunc does something to one run. Of its result, only Info and Migrated count.
type runFunc func(ctx context.Context, run string) (Result, error)

func each(ctx context.Context, runs []string, do runFunc) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		var calls sync.WaitGroup
		defer calls.Wait()
		results := make(chan Result, concurrency)
		begun := 0
		for yielded := range runs {
			for ; begun < min(len(runs), yielded+concurrency); begun++ {
				run := runs[begun]
				calls.Go(func() { attempt(ctx, run, do, results) })
			}
			if !yield(<-results) {
				return
			}
		}
	}
}

// attempt sends one result, even if do panics or ends its goroutine.
func attempt(ctx context.Context, run string, do runFunc, results chan<- Result) {
	res := Result{Run: run, Err: fmt.Errorf("run %s: a step ended its goroutine", run)}
	defer func() { results <- res }()
	if ctx.Err() != nil {
		res.Err = fmt.Errorf("run %s was left as it is: %w", run, context.Cause(ctx))
		return
	}
	res.Err = panics.Catch(slog.Default(), "run "+run, func() error {
		done, err := do(ctx, run)
		if err == nil {
			res.Info, res.Migrated = done.Info, done.Migrated
		}
		return err
	})
}
