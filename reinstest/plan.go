package reinstest

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
)

// A plan is a flow with options that have been checked against it.
type plan struct {
	Options
	anyFlow reins.AnyFlow
	parts   []part                  // They are the flow's versions, and the flows that those start.
	graphs  map[string]*graph.Graph // It has the shapes that runs have had, parsed.
	swaps   *swaps
}

// A part is a flow that a member of a run's family may be on.
type part struct {
	flow  string
	graph *graph.Graph
}

// partsOf returns a flow and its descendants.
func partsOf(flow reins.AnyFlow) []part {
	g := reins.Internal(sibling.Key{}).Graph(flow)
	parts := []part{{flow: flow.Name(), graph: g}}
	for _, n := range g.WithChildren {
		if n.Child != nil {
			parts = append(parts, part{flow: n.Child.Flow, graph: n.Child.Graph})
		}
	}
	return parts
}

func newPlan(t T, flow reins.AnyFlow, o Options) *plan {
	t.Helper()
	p := &plan{Options: o, anyFlow: flow, graphs: map[string]*graph.Graph{}}
	versions := append([]reins.AnyFlow{flow}, o.Versions...)
	for _, a := range o.Actions {
		versions = append(versions, a.flows...)
	}
	for _, version := range versions {
		if err := p.learn(version); err != nil {
			t.Fatalf("%v", err)
		}
	}
	if o.Coverage != nil && !slices.ContainsFunc(p.parts, func(p part) bool { return p.flow == o.Coverage.flow }) {
		t.Fatalf("the coverage is of flow %q, not %q", o.Coverage.flow, flow.Name())
	}
	p.swaps = p.checkSwaps(t)
	return p
}

// learn adds a version of the flow, so that a test can name its steps and routes.
func (p *plan) learn(version reins.AnyFlow) error {
	if version.Name() != p.anyFlow.Name() {
		return fmt.Errorf("flow %q is no version of flow %q", version.Name(), p.anyFlow.Name())
	}
	for _, added := range partsOf(version) {
		if !slices.Contains(p.parts, added) {
			p.parts = append(p.parts, added)
		}
	}
	return nil
}

// prefix returns what begins the paths and routes of a flow in the family.
func (p *plan) prefix(flow string) string {
	if flow == p.anyFlow.Name() {
		return ""
	}
	return flow + "/"
}

// routes lists the routes of every part.
func (p *plan) routes() (all []string) {
	for _, part := range p.parts {
		for _, route := range routesOf(part.graph, p.prefix(part.flow)) {
			if !slices.Contains(all, route) {
				all = append(all, route)
			}
		}
	}
	return all
}

func (p *plan) graphOf(shape json.RawMessage) (g *graph.Graph, err error) {
	g = p.graphs[string(shape)]
	if g == nil {
		g, err = graph.Parse(shape)
		p.graphs[string(shape)] = g
	}
	return g, err
}

// onVirtualClock reports whether the caller is within [synctest.Test].
func onVirtualClock() (within bool) {
	defer func() { within = recover() == nil }()
	synctest.Wait()
	return
}

// isolated calls trial on a virtual clock of its own, where it can have one.
func (p *plan) isolated(t T, trial func(T)) {
	t.Helper()
	if t, ok := t.(*testing.T); ok && !p.RealTime && !onVirtualClock() {
		synctest.Test(t, func(t *testing.T) { trial(t) })
		return
	}
	trial(t)
}
