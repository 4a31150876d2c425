package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/host/serve"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/words"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FLOW | FLOW_FILE | FOLDER]...",
		Short: "Check flows against their design, the settings, open runs and, with --live, vendors",
		Long: `Show each flow's rules, which were proved when it was built, its routes, and the
most steps, model calls and cost that a run can have. A summary and any faults
come last.

It exits with 1 if a flow contradicts its declared design, a setting or a prompt
is at fault, a model or prompt has changed since the evaluation that it is pinned
to, or this build could not resume an open run. Run it in CI, and with a new build
before that takes over. It changes nothing, and needs no model's key.

With --live it also calls each endpoint under "contracts:" in the settings, once,
and exits with 1 unless the version and the reply's shape are as pinned.`,
		Example: a.examples("check", "check release --model anthropic/claude-haiku-4-5", "check onboarding --live", "check --routes 100 --json"),
	}
	routes := cmd.Flags().Int("routes", 20, "the most routes to list for each scope")
	live := cmd.Flags().Bool("live", false, "call the pinned endpoints, which may cost money and leave a trace")
	cmd.RunE = a.action(func(ctx context.Context, flows []string) error {
		if *routes < 0 {
			return usagef("--routes must not be negative")
		}
		if err := a.host.Flows.Need(flows...); err != nil {
			return err
		}
		s, err := a.host.Settings.Own()
		if err != nil {
			return err
		}
		c := &checkup{app: a, set: s, only: flows, routes: *routes, faults: []checkFault{}}
		c.run(ctx, *live)
		c.conclude()
		return nil
	})
	return cmd
}

// A checkup is one "check". It goes on past a fault, so that all are seen at once.
type checkup struct {
	*app
	set    *settings.File
	only   []string // the flows that were named
	routes int

	summary [][2]string
	faults  []checkFault
}

// A checkFault is something that makes "check" fail.
type checkFault struct {
	Flow    string `json:"flow,omitempty"` // absent if it is not one flow's
	Message string `json:"message"`
}

// A checkVerdict is the last line of "check --json".
type checkVerdict struct {
	OK     bool         `json:"ok"`
	Faults []checkFault `json:"faults"`
}

func (c *checkup) run(ctx context.Context, live bool) {
	_, err := c.host.Retention(c.set)
	c.fault("", err)
	c.fault("", c.host.CheckControls(c.set))
	for _, flow := range slices.Sorted(maps.Keys(c.set.Evaluations)) {
		c.fault("", c.host.KnownFlow(c.set, "evaluations", flow))
	}
	c.fault("", c.set.CheckFineTuned())
	c.fault("", serve.Check(c.host, c.set))
	for _, flow := range slices.Sorted(maps.Keys(c.set.Design)) {
		c.fault("", c.host.KnownFlow(c.set, "design", flow))
	}
	for _, flow := range c.host.Flows.All() {
		if c.covers(flow.Name) {
			c.fault(flow.Name, c.flow(flow))
		}
	}
	c.summary = append(c.summary, serve.DescribeWebhooks(c.set)...)
	c.contracts(ctx, live)
	c.fault("", c.runs(ctx))
}

func (c *checkup) covers(flow string) bool { return len(c.only) == 0 || slices.Contains(c.only, flow) }

// note adds a row to the summary.
func (c *checkup) note(subject, text string) { c.summary = append(c.summary, [2]string{subject, text}) }

// fault keeps each of any joined errors, once however many flows meet it.
func (c *checkup) fault(flow string, err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && strings.HasPrefix(err.Error(), joined.Unwrap()[0].Error()+"\n") {
		for _, err := range joined.Unwrap() {
			c.fault(flow, err)
		}
		return
	}
	i := slices.IndexFunc(c.faults, func(f checkFault) bool { return f.Message == err.Error() })
	if i < 0 {
		c.faults = append(c.faults, checkFault{Flow: flow, Message: err.Error()})
	} else if c.faults[i].Flow != flow {
		c.faults[i].Flow = ""
	}
}

func (c *checkup) conclude() {
	if c.json {
		c.printJSON(checkVerdict{len(c.faults) == 0, c.faults})
	} else {
		width := 0
		for _, row := range c.summary {
			width = max(width, len(row[0]))
		}
		lines := []string{"Summary:"}
		for _, row := range c.summary {
			lines = append(lines, fmt.Sprintf("  %-*s  %s", width, row[0], row[1]))
		}
		c.printBlock(strings.Join(lines, "\n"))
		if len(c.faults) == 0 {
			c.printBlock("No faults.")
		} else {
			c.printBlock(words.Plural(len(c.faults), "fault") + ".")
		}
	}
	for _, f := range c.faults {
		c.sayf("%s: %s", c.name, f.Message)
		c.raise(exitFailed)
	}
}
