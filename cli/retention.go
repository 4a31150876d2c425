package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/retention"
)

const removeFlag = "remove-erased-after"

const copiesRemain = "Backups, exports and replaced stores from before now still hold what was erased."

// unfinished adds the way on to the error of an erasure that is not finished.
func (out *printer) unfinished(err error) error {
	if errors.Is(err, retention.ErrUnfinished) {
		return fmt.Errorf("%w; a later \"%s prune\" finishes it", err, out.name)
	}
	return err
}

func (a *app) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Erase the runs that ended longer ago than their flow's retention window",
		Long: `Destroy the keys and outbox files of the runs that ended longer ago than their
flow's window, such as "retention: {support: 90d}" in the settings, and are not
on legal hold. It also finishes any erasure that was cut off.

With "remove_erased_after: 30d" in the settings, or --remove-erased-after, it then
removes the rows of the runs that were erased longer ago than that. It always
removes the messages that have expired.`,
		Example: a.examples("prune --dry-run", "prune", "prune --remove-erased-after 30d"),
		Args:    takes(0, 0),
	}
	dry := cmd.Flags().Bool("dry-run", false, "list what would be erased or removed, and change nothing")
	removeAfter := cmd.Flags().String(removeFlag, "", "remove the rows of runs that were erased longer ago than this `time`, such as 30d, whatever the settings say")
	by := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		var window time.Duration
		if cmd.Flags().Changed(removeFlag) {
			var err error
			window, err = settings.ParseWindow(*removeAfter)
			if err != nil {
				return usagef("--%s: %v", removeFlag, err)
			}
		}
		return a.prune(ctx, *dry, window, by())
	})
	return cmd
}

func (a *app) prune(ctx context.Context, dry bool, removeAfter time.Duration, by reins.Decision) error {
	s, err := a.host.Settings.Own()
	if err != nil {
		return err
	}
	opts, err := a.host.Retention(s)
	if err != nil {
		return err
	}
	opts.DryRun, opts.By, opts.RemoveAfter = dry, by, cmp.Or(removeAfter, opts.RemoveAfter)
	opts.Damaged = func(err error) { a.complain(fmt.Errorf("%w; it is kept", err)) }
	if len(opts.Windows) == 0 && opts.RemoveAfter == 0 {
		a.sayf("no flow has a window, so every run is kept; give one in the settings, such as \"retention: {support: 90d}\"")
	}
	if dry {
		opts.Due, opts.Removal = a.printDue, a.printRemoval
	}
	h, err := a.host.Open(ctx, false)
	if err != nil {
		return err
	}
	pruned, err := a.host.Keeper().Prune(ctx, opts)
	if a.json {
		a.printJSON(struct {
			retention.Pruned
			DryRun   bool `json:"dry_run"`
			Finished bool `json:"finished"`
		}{pruned, dry, err == nil})
		return a.unfinished(err)
	}
	verb, removal := "Erased", "Removed"
	if dry {
		verb, removal = "Would erase", "Would remove"
	}
	a.printf("%s %s and %s in %s.", verb, words.Plural(pruned.Runs, "run"), words.Plural(pruned.Files, "outbox file"), h.Store.Name)
	if opts.RemoveAfter > 0 {
		a.printf("%s the rows of %s.", removal, words.Plural(pruned.Removed, "erased run"))
	}
	if pruned.Threads > 0 {
		a.printf("%s %s with no turns left.", verb, words.Plural(pruned.Threads, "thread"))
	}
	if pruned.Messages > 0 {
		a.printf("Removed %s.", words.Plural(pruned.Messages, "expired message"))
	}
	if pruned.Held > 0 {
		a.printf("Kept %s on legal hold.", words.Plural(pruned.Held, "run"))
	}
	if pruned.Runs > 0 && !dry {
		a.printf(copiesRemain)
	}
	return a.unfinished(err)
}

func (out *printer) printDue(run journal.Run) {
	if out.json {
		out.printJSON(struct {
			Run   string    `json:"run"`
			Flow  string    `json:"flow"`
			Ended time.Time `json:"ended"`
		}{run.ID, run.Flow, run.Updated})
	} else {
		out.printf("%s  %s  ended %s", run.ID, run.Flow, clock(run.Updated))
	}
}

func (out *printer) printRemoval(run journal.Run) {
	erased := journal.TombstoneTime(run.DataKey)
	if out.json {
		out.printJSON(struct {
			Run    string    `json:"run"`
			Flow   string    `json:"flow"`
			Erased time.Time `json:"erased_at"`
		}{run.ID, run.Flow, erased})
	} else {
		out.printf("%s  %s  erased %s", run.ID, run.Flow, clock(erased))
	}
}

func needReason(by reins.Decision) error {
	if strings.TrimSpace(by.Reason) == "" {
		return usagef("--reason is needed, for the record")
	}
	return nil
}

func (a *app) holdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "hold [RUN --reason TEXT]",
		Short:   "Put a run on legal hold, release it, or list the runs that are held",
		Example: a.examples(`hold RUN --reason "case 2026-17"`, `hold RUN --release --reason "the case is closed"`, "hold"),
		Args:    takes(0, 1),
	}
	release := cmd.Flags().Bool("release", false, "lift the run's hold")
	by := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		switch {
		case len(args) == 1:
			return a.hold(ctx, args[0], !*release, by())
		case *release || by().Reason != "":
			return usagef("an argument is missing: the run")
		}
		return a.holds(ctx)
	})
	return cmd
}

// A holdRow is a line of "hold --json".
type holdRow struct {
	Run   string         `json:"run"`
	Flow  string         `json:"flow"`
	Held  bool           `json:"held"`
	Since time.Time      `json:"since,omitzero"`
	By    reins.Decision `json:"by,omitzero"`
}

func (a *app) hold(ctx context.Context, run string, held bool, by reins.Decision) error {
	if err := needReason(by); held && err != nil {
		return err
	}
	if err := a.find(ctx, run); err != nil {
		return err
	}
	row, err := a.host.Opened().Store.Run(ctx, run)
	if err != nil {
		return err
	}
	change, state := a.host.Keeper().Hold, "on legal hold"
	if !held {
		change, state = a.host.Keeper().Release, "no longer on legal hold"
	}
	if err := change(ctx, run, by); err != nil {
		return err
	}
	if a.json {
		a.printJSON(holdRow{Run: run, Flow: row.Flow, Held: held})
	} else {
		a.printf("Run %s is %s.", run, state)
	}
	return nil
}

func (a *app) holds(ctx context.Context) error {
	h, err := a.host.Open(ctx, false)
	if err != nil {
		return err
	}
	rows := [][]string{{"RUN", "FLOW", "HELD"}}
	for held, err := range a.host.Keeper().Holds(ctx) {
		how := "with no record of why"
		if held.Act.ID != "" {
			how = clock(held.Act.Time) + byWhom(&held.Act.By)
		}
		switch {
		case err != nil:
			a.complain(err)
		case a.json:
			a.printJSON(holdRow{held.Run.ID, held.Run.Flow, true, held.Act.Time, held.Act.By})
		default:
			rows = append(rows, []string{held.Run.ID, held.Run.Flow, how})
		}
	}
	switch {
	case len(rows) > 1:
		a.printTable(rows)
	case !a.json && a.exit == exitDone:
		a.printf("No run is on legal hold in %s.", h.Store.Name)
	}
	return nil
}
