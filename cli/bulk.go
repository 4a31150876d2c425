package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

const selectorUsage = " (RUN... | [--flow NAME] [--code CODE] [--since TIME])"

// longDelay is how long one of many runs may wait before the command says why.
const longDelay = 5 * time.Second

func (a *app) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry" + selectorUsage,
		Short: "Continue failed runs from the step that failed",
		Long: `Continue failed runs from the step that failed. Each stays the same run: finished
effects are not repeated, and approvals stand. A run is refused if its effects were
undone, or if another run has since taken on its work.`,
		Example: a.examples(`retry RUN --reason "the carrier is back"`, "retry --flow refund --code model_unavailable --since 2h --dry-run"),
	}
	order, decision := ordering(cmd, bulk.Retry), a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		o, err := order(args)
		if err != nil {
			return err
		}
		o.Decision = decision()
		return a.carryOut(ctx, o)
	})
	return cmd
}

// ordering gives a command the flags that select runs. The function that it returns
// reads them, with the runs that the arguments name.
func ordering(cmd *cobra.Command, action bulk.Action) func(args []string) (bulk.Order, error) {
	flags, o := cmd.Flags(), bulk.Order{Action: action}
	flags.StringVar(&o.Flow, "flow", "", "select the runs of the flow with this `name`")
	flags.StringVar((*string)(&o.Code), "code", "", "select the runs that failed, or are parked or delayed, with this `code`")
	since := flags.String("since", "", "select the runs that failed or parked, or else started, since this `time`, date or age, such as 2h")
	flags.BoolVar(&o.DryRun, "dry-run", false, "list the runs, with any refusal that can be foreseen, and change nothing")
	return func(args []string) (_ bulk.Order, err error) {
		if err := checkNotEmpty(flags, "flow", "code", "since"); err != nil { // An unset variable must not widen the selection.
			return o, err
		}
		o.Runs = args
		o.Since, err = parseTime("--since", *since, time.Local)
		return o, err
	}
}

// carryOut does an order. One run that is named has its progress shown. Any more
// get a progress bar and a line each.
func (a *app) carryOut(ctx context.Context, o bulk.Order) error {
	if err := o.Check(); err != nil {
		return usagef("%v", err)
	}
	if len(o.Runs) == 1 && !o.DryRun {
		return a.carryOutOne(ctx, o, o.Runs[0])
	}
	runs, do, err := a.place().Plan(ctx, o)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		a.sayf("there is no such run to %s in %s; \"%s runs\" lists the flow and code of each run", o.Action, a.place(), a.command())
		return nil
	}
	t := a.newCounter(len(runs))
	t.noun = "run"
	for res := range bulk.Each(ctx, runs, a.tellingOfDelays(do)) {
		t.clear()
		t.count(a.reportOneOfMany(o, res))
	}
	a.summarize(t, o.DryRun)
	return nil
}

func (out *printer) summarize(t *counter, dryRun bool) {
	t.clear()
	out.sayf("%s", t)
	if dryRun {
		out.sayf("This was a dry run, so nothing has changed.")
	}
}

// tellingOfDelays has do say what its run is waiting for, if that keeps it long.
func (a *app) tellingOfDelays(do host.RunAction) host.RunAction {
	return func(ctx context.Context, id string) (*reins.Info, error) {
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { a.tellOfDelay(watching, id) })
		defer watcher.Wait()
		defer stop()
		return do(ctx, id)
	}
}

// tellOfDelay looks at a run now and then, until it has told of a delay or ctx ends.
func (a *app) tellOfDelay(ctx context.Context, id string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(longDelay):
		}
		run, err := a.readRun(ctx, id)
		if err == nil && run.Delay != nil {
			a.sayf("%s  still waiting: %s", id, words.OneLine(run.Delay.Message))
			return
		}
	}
}

func (a *app) carryOutOne(ctx context.Context, o bulk.Order, id string) error {
	return a.advance(ctx, id, func(before api.Run) (api.Run, error) {
		run, err := a.place().Apply(ctx, o, before)
		if err == nil && o.Action == bulk.Cancel && !run.Status.Ended() {
			a.sayf("the cancel is recorded, and takes effect as soon as the run can act on it")
		}
		return run, err
	})
}

// reportOneOfMany prints a run's line, sets the exit code by it, and returns what to count it as.
func (out *printer) reportOneOfMany(o bulk.Order, res bulk.Result) (kind string) {
	line, text := api.RunResult{Run: res.Run}, ""
	switch {
	case res.Err != nil:
		line.Problem = server.ProblemOf(res.Err)
		kind, text = "refused", "refused: "+res.Err.Error()
		out.raise(exitFailed)
	case o.DryRun:
		line, kind = api.ResultOf(res.Info), fmt.Sprintf("to %s (%s)", o.Action, kit.State(res.Info))
	case o.Action == bulk.Cancel && res.Info.Status == reins.Cancelled: // That is what was asked for.
		line, kind = api.ResultOf(res.Info), kit.State(res.Info)
	case o.Action == bulk.Cancel && res.Info.Status == reins.Parked:
		line, kind = api.ResultOf(res.Info), kit.State(res.Info)+", and will be cancelled once it is resolved"
		out.judge(res.Info)
	default:
		line, kind = api.ResultOf(res.Info), kit.State(res.Info)
		out.judge(res.Info)
	}
	switch {
	case out.json:
		out.printJSON(line)
	case text != "":
		out.printf("%s  %s", res.Run, words.OneLine(text))
	default:
		out.printf("%s  %s", res.Run, kind)
	}
	return kind
}
