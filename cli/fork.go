package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/host"
)

func (a *app) forkCommand() *cobra.Command {
	var f host.ForkOptions
	cmd := &cobra.Command{
		Use:   "fork RUN --from STEP",
		Short: "Start a new run from a step of a recorded one, with effects stubbed",
		Long: `Start a new run from a step of a recorded one. What came before the step takes
its recorded results. The step and what follows run for real, with today's
prompts and the run's model or --model. Effects are stubbed unless --effects is
given. Every request is asked anew, and every live value is fetched again.
The fork of a turn sees the turns before that one, and adds nothing to the thread.`,
		Example: a.examples("fork RUN --from assess-risk --model ollama/llama3", "fork RUN --from draft --effects"),
		Args:    takes(1, 1),
	}
	requester := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		f.By = requester()
		switch {
		case f.From == "":
			return usagef("--from must name a step; \"%s show %s\" lists them", a.name, args[0])
		case f.Again && !f.Effects:
			return usagef("--again goes with --effects")
		}
		source, err := a.recording(ctx, args[0])
		if err != nil {
			return err
		}
		res, err := a.host.Fork(ctx, source, f, host.Caller{Show: a.showProgress})
		if err == nil {
			a.report(res)
		}
		return err
	})
	flags := cmd.Flags()
	flags.StringVar(&f.From, "from", "", "the first `step` to run for real, as \"show\" spells it")
	flags.BoolVar(&f.Effects, "effects", false, "perform the effects of that step and those after it")
	flags.BoolVar(&f.Again, "again", false, "with --effects, do so even if that repeats another run's work")
	return cmd
}
