package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/design"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/model"
)

// A flowReport is a line of "check --json" about a flow.
type flowReport struct {
	Flow      string        `json:"flow"`
	Version   int           `json:"version"`
	Rules     []string      `json:"rules"`
	WorstCase *big.Int      `json:"worst_case_steps"`
	Scopes    []scopeReport `json:"scopes"`
	OnThread  []string      `json:"on_thread,omitempty"` // These steps read the run's thread and add to it.

	Models *design.Worst `json:"worst_case_models,omitempty"` // absent if the model's settings are at fault
	// A design is that of the newest version.
	Design         *design.Declaration    `json:"design,omitempty"`
	Contradictions []design.Contradiction `json:"contradictions,omitempty"`
}

type scopeReport struct {
	Scope  string   `json:"scope"` // "" for the flow itself
	Routes []string `json:"routes"`
	More   bool     `json:"more"`
}

func (c *checkup) flow(flow host.Flow) error {
	conn, err := c.host.Connect(flow.Name, host.Request{Settings: c.set})
	if err != nil {
		c.note(flow.Name, "not checked, since its settings or its file are at fault")
		return err
	}
	c.fault(flow.Name, conn.Ready())
	_, err = c.host.Prompts(conn)
	c.fault(flow.Name, err)
	for i, version := range conn.Versions() {
		report, err := reportOn(version, c.routes)
		if err != nil {
			return err
		}
		report.Models, err = c.host.WorstCase(c.set, version)
		c.fault(flow.Name, err)
		if i == 0 {
			c.fault(flow.Name, c.holdToDesign(flow, version, &report))
			c.note(flow.Name, report.summary())
			c.fault(flow.Name, c.holdToEvaluation(version))
		}
		if c.json {
			c.printJSON(report)
		} else {
			c.printBlock(report.String())
		}
	}
	return nil
}

// holdToDesign checks the declaration in the settings, or else the flow's own.
func (c *checkup) holdToDesign(flow host.Flow, newest reins.AnyFlow, report *flowReport) (err error) {
	declared, ok := c.set.Design[flow.Name]
	blame := func(text string) error { return c.set.Errorf("design."+flow.Name, "%s", text) }
	if !ok && flow.Design != nil {
		declared, ok = *flow.Design, true
		blame = func(text string) error { return fmt.Errorf("the built-in design of %s: %s", flow.Name, text) }
	}
	if !ok {
		return nil
	}
	report.Contradictions, err = declared.Check(newest)
	if err != nil {
		return blame(err.Error())
	}
	report.Design = &declared
	for _, found := range report.Contradictions {
		err = errors.Join(err, blame(found.Message))
	}
	return err
}

func reportOn(flow reins.AnyFlow, routes int) (flowReport, error) {
	g, err := graph.Parse(flow.Shape())
	if err != nil {
		return flowReport{}, err
	}
	report := flowReport{Flow: flow.Name(), Version: flow.Version(), Rules: append([]string{}, flow.Rules()...), WorstCase: g.WorstCase()}
	report.OnThread = stepsOnThread(flow)
	for _, scope := range g.Routes(routes) {
		list := scopeReport{scope.Path, []string{}, scope.More}
		for _, r := range scope.Routes {
			list.Routes = append(list.Routes, r.End+": "+cmp.Or(strings.Join(r.Hops, " → "), "at once"))
		}
		report.Scopes = append(report.Scopes, list)
	}
	return report, nil
}

func (r flowReport) String() string {
	lines := []string{fmt.Sprintf("%s, version %d: at most %s a run, retries aside", r.Flow, r.Version, words.Plural(r.WorstCase, "step"))}
	section := func(title string, items []string) {
		lines = append(lines, "  "+title)
		for _, item := range items {
			lines = append(lines, "    "+item)
		}
	}
	if r.Models != nil && len(r.Models.Steps) > 0 {
		section("Worst case: "+describeWorst(*r.Models), describeModelSteps(*r.Models))
	}
	if len(r.OnThread) > 0 {
		section("Steps that read the thread and add to it:", r.OnThread)
	}
	if len(r.Rules) > 0 {
		section("Rules, all proved:", r.Rules)
	}
	for _, s := range r.Scopes {
		if s.More {
			s.Routes = append(s.Routes, "and more; see --routes")
		}
		if s.Scope == "" {
			section("Routes:", s.Routes)
		} else {
			section("Routes within "+s.Scope+":", s.Routes)
		}
	}
	return strings.Join(lines, "\n")
}

func (r flowReport) summary() string {
	text := "no design declared"
	if r.Design != nil {
		text = cmp.Or(string(r.Design.Strategy), "a design") + ", as declared"
	}
	if r.Contradictions != nil {
		text = "CONTRADICTS its design"
	}
	if r.Models != nil {
		text += "; " + describeWorst(*r.Models)
	}
	return text
}

func describeWorst(w design.Worst) string {
	if len(w.Steps) == 0 {
		return "no model step"
	}
	calls := "at most " + words.Plural(int(w.Calls), "model call")
	text := calls + " and " + describeMost(w.Cost)
	switch {
	case w.Offline:
		text = "offline calls no model; with one, " + calls
	case w.Cost == nil:
		text = calls + "; cost unknown, with no price for " + strings.Join(w.Unpriced, " or ")
	}
	if w.Renews {
		text += ", between renewals"
	}
	if w.Capped {
		text += "; the run's budget is a limit"
	}
	var open []string
	for _, step := range w.Unbounded {
		open = append(open, step.Step)
	}
	if open != nil {
		text += "; unbounded: " + strings.Join(open, ", ")
	}
	return text
}

func describeModelSteps(w design.Worst) (lines []string) {
	for _, s := range w.Steps {
		line := fmt.Sprintf("%s: %s and %s each time", s.Path, words.Plural(int(s.Calls), "call"), words.Plural(int(s.Tokens), "token"))
		if len(s.Models) > 0 {
			line += fmt.Sprintf(", %s on %s", describeMost(s.Cost), strings.Join(s.Models, " or "))
		}
		lines = append(lines, line)
	}
	for _, s := range w.Unbounded {
		what := "calls or cost"
		if !s.Cost {
			what = "calls"
		} else if !s.Calls {
			what = "cost"
		}
		lines = append(lines, fmt.Sprintf("%s has no bound of its own on %s; give it a Budget", s.Step, what))
	}
	return lines
}

// describeMost rounds a bound up to a cent.
func describeMost(cost *model.Money) string {
	const cent = model.Dollar / 100
	if cost == nil {
		return "an unknown cost"
	}
	return max(*cost, (*cost+cent-1)/cent*cent).String()
}
