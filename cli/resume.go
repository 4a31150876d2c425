package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [RUN... | [--flow NAME] [--code CODE] [--since TIME]]",
		Short: "Continue runs, or all that have work to do",
		Long: `Continue runs that were cut off, fire their timers and deadlines that are due, or
look again at what they are parked on. With no RUN or selector, do so for every such
run, oldest first. Run it from a scheduler to have deadlines fire on time.`,
		Example: a.examples("resume", "resume RUN", "resume --flow refund --code flow_changed"),
	}
	order := ordering(cmd, bulk.Resume)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		o, err := order(args)
		if err != nil {
			return err
		}
		if len(args) == 0 && !o.Filters() && !o.DryRun {
			return a.resumeAll(ctx, o)
		}
		return a.carryOut(ctx, o)
	})
	return cmd
}

// resumeAll is a scheduler's round. It shows each run in full, leaves those of
// other programs alone, and then sends the notices that are owed.
func (a *app) resumeAll(ctx context.Context, o bulk.Order) error {
	runs, _, err := a.place().Plan(ctx, o)
	if err != nil {
		return err
	}
	s, err := a.host.Settings.Own()
	a.complain(err)
	if err == nil {
		defer a.host.Opened().Notices.Sweep(ctx, s)
	}
	if len(runs) == 0 {
		a.sayf("no run has work to do now")
	}
	for _, run := range runs {
		err := a.carryOutOne(ctx, o, run)
		if errors.Is(err, reins.ErrUnknownFlow) {
			row, unread := a.host.Opened().Store.Run(ctx, run)
			a.sayf("run %s is left alone: this program has no flow %q", run, row.Flow)
			err = unread
		}
		a.complain(err)
		if ctx.Err() != nil {
			break
		}
	}
	return nil
}

// advance does something to a stored run, shows its progress meanwhile, and
// reports where it then stands.
func (a *app) advance(ctx context.Context, id string, do func(before api.Run) (api.Run, error)) error {
	run, err := a.advanced(ctx, id, do)
	if err == nil {
		a.reportShown(host.Result{Info: &run.Info}, run.Withheld)
	}
	return err
}

// advanced is [app.advance] for a caller that reports the run itself.
func (a *app) advanced(ctx context.Context, id string, do func(before api.Run) (api.Run, error)) (api.Run, error) {
	before, err := a.readRun(ctx, id)
	if err != nil {
		return before, err
	}
	run, err := a.during(ctx, before, func() (api.Run, error) { return do(before) })
	if err != nil && a.remote != nil && ctx.Err() != nil {
		return run, a.lost(id, err)
	} else if err != nil {
		return run, err
	}
	if a.remote == nil && !run.Status.Ended() && !a.host.Flows.CanContinue(&run.Info) {
		a.sayf("this program has no flow %q; resume run %s with one that does", run.Flow, id)
	}
	return a.whole(ctx, run)
}

// during shows a run's progress from where it stood before, for as long as do takes.
func (a *app) during(ctx context.Context, before api.Run, do func() (api.Run, error)) (run api.Run, err error) {
	if a.remote == nil {
		ctx = context.WithoutCancel(ctx) // a started effect finishes in this process, and is shown
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		run, err = do()
		if errors.Is(err, client.ErrUnavailable) {
			stop()
		}
	}()
	if before.Status == reins.Failed {
		a.awaitRetry(watching, before, done)
	}
	a.showEvents(a.place().Events(watching, before.Run, reins.Watch{After: before.Events, Follow: true, Until: done}), 0)
	<-done
	return run, err
}

// awaitRetry returns once a failed run has gone on or done is closed. Until then its
// events cannot be followed, since they end with its failure.
func (a *app) awaitRetry(ctx context.Context, before api.Run, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(50 * time.Millisecond):
		}
		now, err := a.readRun(ctx, before.Run)
		if err != nil || now.Events > before.Events {
			return
		}
	}
}
