package reinstest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
)

func armName(scope string, n *graph.Node, port int) string {
	return scope + n.Name + "." + cmp.Or(n.Ports[port], "ok")
}

func outcomeName(scope, outcome string) string { return scope + "outcome:" + outcome }

func indexed(name string, i int) string { return name + "[" + strconv.Itoa(i) + "]" }

// routesOf lists a flow's arms and outcomes, in the order of the graph. Each begins with scope.
func routesOf(g *graph.Graph, scope string) (routes []string) {
	for _, n := range g.Nodes {
		if n.Kind == graph.End && (g.Parent == nil || g.Parent.Kind == graph.Subflow) && !slices.Contains(routes, outcomeName(scope, n.Name)) {
			routes = append(routes, outcomeName(scope, n.Name))
		}
		for port := range n.Ports {
			if len(n.Ports) > 1 {
				routes = append(routes, armName(scope, n, port))
			}
		}
		for i, body := range n.Bodies {
			inner := scope + n.Name
			if n.Kind == graph.Race {
				inner = indexed(inner, i)
				routes = append(routes, inner+".won")
			}
			routes = append(routes, routesOf(body, inner+"/")...)
		}
	}
	return routes
}

func checkRoute(routes []string, name string) error {
	if slices.Contains(routes, name) {
		return nil
	}
	return fmt.Errorf("the flow has no route %q; it has %s", name, strings.Join(routes, ", "))
}

// A trace follows a run's values through its graph. Loops and subflows record
// nothing of their own, so how they ended follows from what happened within them.
type trace struct {
	events map[string][]reins.Event // They are keyed by address.
	scopes map[string]bool          // It has the items and passes with an event, such as "review[2]".
	taken  map[string]bool
}

func routesTaken(g *graph.Graph, events []reins.Event) map[string]bool {
	t := trace{events: map[string][]reins.Event{}, scopes: map[string]bool{}, taken: map[string]bool{}}
	for _, e := range events {
		t.events[e.Address] = append(t.events[e.Address], e)
		for outer := range address.Segments(e.Address) {
			if outer.Index >= 0 {
				t.scopes[indexed(outer.Address, outer.Index)] = true
			}
		}
		if e.Kind == reins.RunDone {
			t.taken[outcomeName("", e.Name)] = true
		}
	}
	t.scope(g, "", "")
	return t.taken
}

// An exit is how a node or a scope ended: at a port or an end, in failure, or not at all.
type exit struct {
	name           string
	passed, failed bool
}

// scope follows one activation of a graph. at begins its addresses, and scope its routes.
func (t *trace) scope(g *graph.Graph, at, scope string) (result exit) {
	exits := make([]exit, len(g.Nodes))
	arrived := func(in graph.Ref) bool {
		e := exits[in.Node.Index]
		return e.passed && e.name == in.Node.Ports[in.Port]
	}
	var failed, unfinished bool
	for i, n := range g.Nodes {
		if !n.Starts(arrived) {
			continue
		}
		e := t.node(n, at, scope)
		if n.Kind == graph.End {
			result = exit{name: n.Name, passed: true}
		}
		if n.Catches() && (e.failed || t.followed(n, n.FailedPort(), at)) {
			e = exit{name: graph.Failed, passed: true}
		}
		if port := slices.Index(n.Ports, e.name); e.passed && port >= 0 && len(n.Ports) > 1 {
			t.taken[armName(scope, n, port)] = true
		}
		exits[i] = e
		failed, unfinished = failed || e.failed, unfinished || !e.passed
	}
	if failed || unfinished {
		return exit{failed: failed}
	}
	return result
}

func (t *trace) node(n *graph.Node, at, scope string) (e exit) {
	address, inner := at+n.Name, scope+n.Name+"/"
	ends := map[string]string{} // It has the end that each contender of a race came to, by index.
	switch n.Kind {
	case graph.Input, graph.End, graph.Merge, graph.Join:
		return exit{passed: true}
	case graph.Subflow:
		e = t.scope(n.Bodies[0], address+"/", inner)
		wasCaught := n.Catches() && t.followed(n, n.FailedPort(), at)
		if e.passed && !wasCaught {
			t.taken[outcomeName(inner, e.name)] = true
		}
		return exit{passed: e.passed, failed: e.failed}
	case graph.Map:
		e.passed = true
		for i := 0; t.scopes[indexed(address, i)]; i++ {
			item := t.scope(n.Bodies[0], indexed(address, i)+"/", inner)
			e.passed, e.failed = e.passed && item.passed, e.failed || item.failed
		}
		return e
	case graph.Loop:
		for i := range n.Bound {
			e = t.scope(n.Bodies[0], indexed(address, i)+"/", inner)
			if e.name != graph.Again {
				return e
			}
		}
		return exit{name: graph.Exhausted, passed: true}
	case graph.Race:
		e.failed = true
		for i, body := range n.Bodies {
			contender := t.scope(body, indexed(address, i)+"/", indexed(scope+n.Name, i)+"/")
			ends[strconv.Itoa(i)] = contender.name
			e.failed = e.failed && contender.failed
		}
	default:
	}
	for _, event := range t.events[address] {
		switch event.Kind {
		case reins.StepFinished, reins.TimerFired, reins.Finalized:
			e = exit{passed: true}
		case reins.StepFailed:
			e = exit{failed: true}
		case reins.ArmTaken, reins.RequestClosed, reins.EventReceived, reins.WaitExpired:
			e = exit{name: runview.Arm(event), passed: true}
		case reins.RaceWon:
			e = exit{name: n.Ports[n.WinningPort(ends[event.Name])], passed: true}
			t.taken[scope+n.Name+"["+event.Name+"].won"] = true
		default:
		}
	}
	return e
}

// followed reports whether a node that is fed by a port alone was started. It
// shows a failure that has no event, such as that of a map with too many items.
func (t *trace) followed(n *graph.Node, port int, at string) bool {
	return slices.ContainsFunc(n.Dependents(port), func(next *graph.Node) bool {
		if next.Kind == graph.End {
			return n.Graph.Parent == nil && t.taken[outcomeName("", next.Name)]
		}
		return slices.ContainsFunc(t.events[at+next.Name], func(e reins.Event) bool { return e.Kind != reins.Skipped })
	})
}
