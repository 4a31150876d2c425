package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
)

func (a *app) stateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "state RUN",
		Short: "Show the state that a run has last published",
		Long: `Show the state that a run has last published. For a run that has renewed itself,
that is the state of the newest run in its series. It reads none of the run's
history, so it takes the same time however long the run is.`,
		Example: a.examples("state RUN", "state RUN --json"),
		Args:    takes(1, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			state, err := a.place().State(ctx, args[0])
			if err != nil {
				return a.explain(ctx, args[0], err)
			}
			value := "It has published no state."
			if state.Value != nil && string(state.Value) != "null" {
				value = readable("", state.Value)
			}
			standing := kit.State(&reins.Info{Status: state.Status, Outcome: state.Outcome})
			a.printEither(state, fmt.Sprintf("%s run %s: %s\n%s", state.Flow, state.Run, standing, indent(value)))
			return nil
		}),
	}
}
