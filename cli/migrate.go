package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// A migrateRequest is what "migrate" was asked to do.
type migrateRequest struct {
	bulk.Order
	file        string // It is the name of the flow in a file that was named, if one was.
	model       string
	convert     []byte
	conversions *host.Conversions
}

func (a *app) migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate (FLOW | [FLOW_FILE] RUN...)",
		Short: "Move open runs to the present version of their flow, or to another model",
		Long: `Move open runs to the present version of their flow, and carry them on. FLOW is a
name or a YAML file, and selects all its open runs and their children. A run moves
only if the new version could have done all that the run has done, so none slips
past a new gate. A run that is refused stays as it was.

--model moves the runs to another model too. --convert names a file that maps
"input", or a step's path, to the new form of what is stored there:

  input: {id: "${old.id}", total: "${old.amount}"}

The exit code is 1 if any run is refused, and otherwise 0.`,
		Example: a.examples("migrate subscription.flow.yaml --dry-run", "migrate subscription --convert v2.yaml",
			"migrate RUN", "migrate support --model compat/llama3"),
	}
	order, decision := ordering(cmd, bulk.Migrate), a.deciding(cmd)
	cmd.Flags().Lookup("dry-run").Usage = "make every check, and change nothing"
	convert := cmd.Flags().String("convert", "", "a YAML `file` of the new forms of stored values")
	accept := cmd.Flags().Bool("accept-setup", false, "accept changed settings too, such as another destination")
	var namesFile bool
	cmd.PreRun = func(_ *cobra.Command, args []string) { namesFile = len(args) > 0 && inputs.IsYAML(args[0]) }
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		if err := checkNotEmpty(cmd.Flags(), "model", "convert"); err != nil {
			return err
		}
		r := migrateRequest{model: strings.TrimSpace(a.options.Model)}
		r.Order, err = order(args)
		if err != nil {
			return err
		}
		r.Decision, r.Migration.AcceptSetup = decision(), *accept
		switch {
		case namesFile && len(args) > 1:
			r.file, r.Runs = args[0], args[1:]
		case namesFile && r.Flow == "":
			r.file, r.Flow, r.Runs = args[0], args[0], nil
		case len(args) == 1 && r.Flow == "" && a.isFlow(ctx, args[0]):
			r.Flow, r.Runs = args[0], nil
		}
		if err := r.Check(); err != nil {
			return usagef("%v", err)
		}
		if err := a.readConversions(*convert, &r); err != nil {
			return err
		}
		return a.migrate(ctx, r)
	})
	return cmd
}

// isFlow reports whether a word names a flow that is offered or has had runs, and no run.
func (a *app) isFlow(ctx context.Context, word string) bool {
	if a.place().Find(ctx, word) == nil {
		return false
	}
	for _, err := range a.place().Runs(ctx, client.RunQuery{Flow: word}) {
		return err == nil
	}
	if a.remote != nil {
		_, err := a.remote.Flow(ctx, word)
		return err == nil
	}
	return a.host.Flows.Need(word) == nil
}

func (a *app) readConversions(path string, r *migrateRequest) error {
	if path == "" {
		return nil
	}
	name, text, err := inputs.ReadText(path, a.stdin)
	if err != nil {
		return err
	}
	r.convert = text
	r.conversions, err = host.ParseConversions(name, text)
	return err
}

func (a *app) migrate(ctx context.Context, r migrateRequest) error {
	begin := a.migrateHere
	if a.remote != nil {
		begin = a.migrateOnServer
	}
	count, results, err := begin(ctx, r)
	if err != nil {
		return err
	}
	if count == 0 {
		a.sayf("there is no such run to migrate in %s; \"%s runs\" lists the flow of each run", a.place(), a.command())
		return nil
	}
	t := a.newCounter(count)
	t.noun = "run"
	for res := range results {
		t.clear()
		t.count(a.reportMigrated(res, r.DryRun))
	}
	a.summarize(t, r.DryRun)
	return nil
}

func (a *app) migrateHere(ctx context.Context, r migrateRequest) (count int, _ iter.Seq[api.Migrated], _ error) {
	a.host.AcceptChanges = r.Migration.AcceptSetup
	runs, _, err := a.place().Plan(ctx, r.Order)
	migrator := &host.Migrator{Host: a.host, Order: r.Order, To: r.file, Model: r.model, Conversions: r.conversions}
	return len(runs), func(yield func(api.Migrated) bool) {
		for res := range bulk.EachMigration(ctx, runs, migrator.Migrate) {
			if !yield(server.MigratedOf(res)) {
				return
			}
		}
	}, err
}

func (a *app) migrateOnServer(ctx context.Context, r migrateRequest) (count int, _ iter.Seq[api.Migrated], _ error) {
	all, err := a.remote.Migrate(ctx, api.Migration{
		Runs: r.Runs, Flow: r.Flow, Code: r.Code, Since: r.Since, Model: r.model, Convert: string(r.convert),
		AcceptSetup: r.Migration.AcceptSetup, Reason: r.Decision.Reason, DryRun: r.DryRun,
	})
	return len(all.Results), slices.Values(all.Results), err
}

// reportMigrated prints a run's line, and returns what to count it as.
func (out *printer) reportMigrated(res api.Migrated, dryRun bool) (kind string) {
	detail := strings.Join(res.Changes, "; ")
	switch {
	case res.Problem != nil:
		kind, detail = "refused", refusalOf(res)
		out.raise(exitFailed)
	case len(res.Changes) == 0 && res.Status.Ended():
		kind = "ended meanwhile"
	case len(res.Changes) == 0:
		kind = "up to date"
	case dryRun:
		kind = "to migrate"
	default:
		kind, detail = "migrated", detail+"; it is now "+standingOf(res.RunResult)
	}
	switch {
	case out.json:
		out.printJSON(res)
	case detail == "":
		out.printf("%s  %s", res.Run, kind)
	default:
		out.printf("%s  %s: %s", res.Run, kind, words.OneLine(detail))
	}
	return kind
}

func standingOf(res api.RunResult) string {
	switch {
	case res.Code == api.Renewed:
		return api.Renewed
	case res.Outcome == "" && res.Code == "" || res.Status == reins.Cancelled:
		return string(res.Status)
	}
	return fmt.Sprintf("%s: %s", res.Status, cmp.Or(res.Outcome, string(res.Code)))
}

// refusalOf returns why a run was refused, for a line that has named the run already.
func refusalOf(res api.Migrated) string {
	return strings.TrimPrefix(res.Problem.Detail, "run "+res.Run+" cannot be migrated: ")
}
