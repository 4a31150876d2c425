package design

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
)

// A Declaration is what a flow's authors say of it: their [Answers] and the
// strategy that they chose. What is left out is not claimed, and is not "no".
type Declaration struct {
	StepsKnown      *bool    `json:"steps_known,omitempty" yaml:"steps_known"`
	ToolsKnown      *bool    `json:"tools_known,omitempty" yaml:"tools_known"`
	LiveValues      *bool    `json:"live_values,omitempty" yaml:"live_values"`
	DynamicSubtasks *bool    `json:"dynamic_subtasks,omitempty" yaml:"dynamic_subtasks"`
	Strategy        Strategy `json:"strategy,omitempty" yaml:"strategy"`
}

// Declare returns the declaration that claims all the answers.
func Declare(s Strategy, a Answers) Declaration {
	return Declaration{
		StepsKnown: &a.StepsKnown, ToolsKnown: &a.ToolsKnown, LiveValues: &a.LiveValues, DynamicSubtasks: &a.DynamicSubtasks, Strategy: s,
	}
}

// A Contradiction is a claim that cannot be true.
type Contradiction struct {
	Step    string `json:"step,omitempty"` // This is the path of the step that shows it, if any step does.
	Message string `json:"message"`
}

// Check returns the ways in which the declaration contradicts itself or the
// flow's graph, at any depth and in its children. One that claims nothing is an error.
func (d Declaration) Check(flow reins.AnyFlow) ([]Contradiction, error) {
	if d == (Declaration{}) {
		return nil, errors.New("it declares nothing; give a strategy, the answers, or both")
	}
	var found []Contradiction
	add := func(step, format string, args ...any) {
		found = append(found, Contradiction{Step: step, Message: fmt.Sprintf(format, args...)})
	}
	strategies := d.advised()
	claim := "the answers give " + either(strategies)
	if d.Strategy != "" {
		if !slices.Contains(strategies, d.Strategy) {
			add("", "the strategy is %s, but %s (%s)", d.Strategy, claim, d.deciding())
		}
		strategies, claim = []Strategy{d.Strategy}, "the strategy is "+string(d.Strategy)
	}
	var loops, live bool
	for path, n := range graphOf(flow).WithChildren {
		if isAgentLoop(n) {
			loops = true
			if slices.Equal(strategies, []Strategy{Workflow}) {
				add(path, "%s, but step %q is an agent loop: it has a model and tools", claim, path)
			}
		}
		if n.MaxAge > 0 {
			live = true
			if !allows(d.LiveValues, true) {
				add(path, "live_values is false, but step %q is live", path)
			}
		}
	}
	if !loops && !slices.Contains(strategies, Workflow) {
		add("", "%s, but no step is an agent loop, with a model and tools", claim)
	}
	if !live && !allows(d.LiveValues, false) {
		add("", "live_values is true, but no step is live; give the step that fetches the value a maximum age with Live")
	}
	return found, nil
}

// graphOf returns a flow's graph, which leads to those of its children.
func graphOf(flow reins.AnyFlow) *graph.Graph { return reins.Internal(sibling.Key{}).Graph(flow) }

func isAgentLoop(n *graph.Node) bool { return n.Kind.IsStep() && n.Model && len(n.Tools) > 0 }

func allows(claim *bool, answer bool) bool { return claim == nil || *claim == answer }

// advised returns each strategy that some way of completing the answers gives.
func (d Declaration) advised() (strategies []Strategy) {
	for bits := range 8 {
		a := Answers{StepsKnown: bits&1 != 0, ToolsKnown: bits&2 != 0, DynamicSubtasks: bits&4 != 0}
		if allows(d.StepsKnown, a.StepsKnown) && allows(d.ToolsKnown, a.ToolsKnown) && allows(d.DynamicSubtasks, a.DynamicSubtasks) {
			strategies = append(strategies, Advise(a).Strategy)
		}
	}
	slices.Sort(strategies)
	return slices.Compact(strategies)
}

// deciding lists the given answers that bear on the strategy.
func (d Declaration) deciding() string {
	var given []string
	names := []string{"steps_known", "tools_known", "dynamic_subtasks"}
	for i, answer := range []*bool{d.StepsKnown, d.ToolsKnown, d.DynamicSubtasks} {
		if answer != nil {
			given = append(given, fmt.Sprintf("%s: %t", names[i], *answer))
		}
	}
	return strings.Join(given, ", ")
}

func either(strategies []Strategy) string {
	var names []string
	for _, s := range strategies {
		names = append(names, string(s))
	}
	return strings.Join(names, " or ")
}
