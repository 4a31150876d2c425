package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/retention"
)

func (a *app) eraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase [RUN] --reason TEXT",
		Short: "Erase a finished run, a thread or a person's data for good",
		Long: `Destroy a finished run's key and outbox files, the memories that it wrote, and the
later runs that hold copies of its text, such as the later turns of its thread.
Their chains still verify. The reason is kept for good, so put no personal data in it.

With --thread it erases all the turns of a thread, and its name. With --person it
erases the memories in the namespace NAME and in those that begin with NAME/, the
runs that have used them, and the threads of those runs.`,
		Example: a.examples(`erase RUN --reason "erasure request 4711"`, `erase --thread NAME --reason "erasure request 4712"`,
			"erase --person ida@example.com --dry-run"),
		Args: takes(0, 1),
	}
	person := cmd.Flags().String("person", "", "erase what belongs to the person with this `name`, in place of a run")
	thread := cmd.Flags().String("thread", "", "erase the thread with this `name`, in place of a run")
	readers := cmd.Flags().Bool("with-readers", false, "also erase other runs that have read the person's or the thread's memories")
	dry := cmd.Flags().Bool("dry-run", false, "list what would be erased, and change nothing")
	by := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		hasPerson, hasThread := cmd.Flags().Changed("person"), cmd.Flags().Changed("thread")
		if hasPerson && hasThread || (hasPerson || hasThread) == (len(args) == 1) {
			return usagef("give exactly one of a run, --thread NAME and --person NAME")
		}
		if err := needReason(by()); err != nil && !*dry {
			return err
		}
		if len(args) == 1 {
			return a.eraseRun(ctx, args[0], *dry, by())
		}
		if _, err := a.host.Open(ctx, false); err != nil {
			return err
		}
		keeper := a.host.Keeper()
		if *readers {
			keeper = keeper.WithReaders()
		}
		if hasThread {
			return a.explainThread(*thread, a.eraseNamed(ctx, named{*thread, keeper.FindThread, keeper.EraseThread}, *dry, by()))
		}
		return a.eraseNamed(ctx, named{*person, keeper.FindPerson, keeper.ErasePerson}, *dry, by())
	})
	return cmd
}

// A named is a person or a thread, with the keeper's methods for it.
type named struct {
	name  string
	find  func(context.Context, string) (retention.Found, error)
	erase func(context.Context, string, reins.Decision) (retention.Erased, error)
}

func (a *app) eraseNamed(ctx context.Context, n named, dry bool, by reins.Decision) error {
	var erased retention.Erased
	var err error
	if dry {
		erased.Found, err = n.find(ctx, n.name)
	} else {
		erased, err = n.erase(ctx, n.name, by)
	}
	switch {
	case erased.IsEmpty() && err == nil: // A misspelt name must not pass for an erasure.
		return fmt.Errorf("nothing is stored for %.80q; it may be erased already, be spelt another way, or belong to another tenant", n.name)
	case erased.IsEmpty():
		return a.unfinished(a.obstacle("", err))
	case dry:
		a.printFound(erased.Found)
	case a.json:
		a.printJSON(struct {
			retention.Erased
			Finished bool `json:"finished"`
		}{erased, err == nil})
	default:
		a.printf("Erased %v and %s.\n%s", erased.Found, words.Plural(erased.Files, "outbox file"), copiesRemain)
	}
	return a.unfinished(a.obstacle("", err))
}

func (a *app) printFound(found retention.Found) {
	if a.json {
		a.printJSON(struct {
			retention.Found
			DryRun bool `json:"dry_run"`
		}{found, true})
		return
	}
	for _, run := range found.Runs {
		a.printf("%s", run)
	}
	a.printf("Would erase %v.", found)
}

// obstacle adds the way on to the refusal of an erasure.
func (a *app) obstacle(run string, err error) error {
	if later, ok := errors.AsType[*retention.CopyError](err); ok {
		run = later.Copy
	}
	switch {
	case errors.Is(err, journal.ErrHeld):
		return fmt.Errorf("%w; \"%s hold %s --release\" lifts it", err, a.name, run)
	case errors.Is(err, retention.ErrReadElsewhere):
		return fmt.Errorf("%w; --with-readers erases such runs too, and --dry-run then lists them", err)
	case errors.Is(err, journal.ErrNotEnded):
		return fmt.Errorf("%w; let it finish or cancel it first", err)
	}
	return err
}

func (a *app) eraseRun(ctx context.Context, run string, dry bool, by reins.Decision) error {
	if err := a.find(ctx, run); err != nil {
		return err
	}
	keeper := a.host.Keeper()
	found, err := keeper.FindRun(ctx, run)
	if err != nil {
		return a.obstacle(run, err)
	}
	if dry {
		a.printFound(found)
		return nil
	}
	files, err := keeper.Erase(ctx, run, by)
	already := errors.Is(err, journal.ErrErased)
	if already {
		err = nil
	}
	if err != nil && !errors.Is(err, retention.ErrUnfinished) {
		return a.obstacle(run, err)
	}
	copies := slices.DeleteFunc(found.Runs, func(id string) bool { return id == run })
	switch {
	case a.json:
		a.printJSON(struct {
			Run      string   `json:"run"`
			Already  bool     `json:"already,omitempty"`
			Copies   []string `json:"copies,omitempty"`
			Memories int      `json:"memories,omitempty"`
			Files    int      `json:"files"`
			Finished bool     `json:"finished"`
		}{run, already, copies, found.Memories, files, err == nil})
	case already:
		a.printf("Run %s was erased already.", run)
	default:
		a.printErased(run, copies, found.Memories, files)
	}
	return a.unfinished(err)
}

func (out *printer) printErased(run string, copies []string, memories, files int) {
	var more string
	if len(copies) > 0 {
		more += fmt.Sprintf(", %s that held copies of its text (%s)", words.Plural(len(copies), "later run"), strings.Join(copies, ", "))
	}
	if memories > 0 {
		more += ", " + words.Plural(memories, "memory item")
	}
	if more != "" {
		more += ","
	}
	out.printf("Erased run %s%s and %s.\n%s", run, more, words.Plural(files, "outbox file"), copiesRemain)
}
