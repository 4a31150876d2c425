package draw

import (
	"slices"
	"strconv"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
)

// A trace is a run's route laid over its graph, with all instances of a scope as one.
type trace struct {
	route *runview.Route
	marks map[*graph.Node]mark
	wires map[wire]bool // These wires got a value.
	// stopped says that the scope being followed is in a race that has been won, or
	// in a node whose failure has been caught.
	stopped bool
}

type mark struct {
	state runview.State
	times int // This many activations started.
}

type wire struct {
	node *graph.Node
	port int
}

// What an activation resolved to, other than a port.
const (
	noPort     = -1
	unresolved = -2
)

// newTrace works out the states of the merges, joins, maps, loops and subflows,
// which have no events, from the states of the steps.
func newTrace(g *graph.Graph, route *runview.Route) trace {
	t := trace{route: route, marks: map[*graph.Node]mark{}, wires: map[wire]bool{}}
	t.scope(g, "")
	return t
}

// scope follows one instance of a graph. It returns how that stands and, if it
// has finished, its end.
func (t *trace) scope(g *graph.Graph, prefix string) (runview.State, string) {
	ports := make([]int, len(g.Nodes))
	standing, end := runview.Unreached, ""
	for i, n := range g.Nodes {
		var state runview.State
		state, ports[i] = t.node(n, prefix, ports)
		m := t.marks[n]
		m.state = max(m.state, state)
		if state > runview.Skipped {
			m.times++
		}
		t.marks[n] = m
		switch {
		case n.Kind == graph.End && state == runview.Finished:
			end = n.Name
		case ports[i] >= 0:
			t.wires[wire{node: n, port: ports[i]}] = true
		case state > runview.Skipped:
			standing = max(standing, state)
		}
	}
	switch {
	case standing != runview.Unreached:
		return standing, ""
	case end != "":
		return runview.Finished, end
	}
	return runview.Running, ""
}

// node returns how an activation stands and what it resolved to, given what the
// nodes before it did.
func (t *trace) node(n *graph.Node, prefix string, ports []int) (runview.State, int) {
	address := prefix + n.Name
	starts := n.Starts(func(r graph.Ref) bool { return ports[r.Node.Index] == r.Port })
	open := slices.ContainsFunc(n.In, func(r graph.Ref) bool { return ports[r.Node.Index] == unresolved })
	got := t.route.Step(address)
	noted := got.State != runview.Unreached
	switch {
	case noted && n.Kind.Named():
	case open && (n.Kind != graph.Merge || !starts):
	case !starts:
		got.State = runview.Skipped
	case n.Kind == graph.End && n.Graph.Parent == nil && n.Name != t.route.Outcome:
	case !n.Kind.Named():
		got.State = runview.Finished
	case len(n.Bodies) > 0:
		got.State = runview.Running
	}
	if t.stopped && n.Kind == graph.Sleep && got.State == runview.Waiting {
		got.State = runview.Stopped // A timer that is dropped leaves no event.
	}
	if len(n.Bodies) > 0 && got.State > runview.Skipped {
		caught := n.Catches() && t.followed(n, n.FailedPort(), prefix)
		within := *t
		within.stopped = t.stopped || caught || got.State == runview.Finished
		inside := within.bodies(n, address)
		if !noted {
			got = inside
		} else if n.Kind == graph.Race {
			got.Arm = inside.Arm
		}
		if caught {
			got.State = runview.Failed
		}
	}
	switch {
	case got.State == runview.Skipped:
		return runview.Skipped, noPort
	case got.State == runview.Finished:
		return runview.Finished, max(slices.Index(n.Ports, got.Arm), 0)
	case got.State == runview.Failed && n.Catches():
		return runview.Failed, n.FailedPort()
	}
	return got.State, unresolved
}

// followed reports whether the run came to something that only a port leads to.
func (t *trace) followed(n *graph.Node, port int, prefix string) bool {
	return slices.ContainsFunc(n.Dependents(port), func(next *graph.Node) bool {
		if next.Kind == graph.End {
			return n.Graph.Parent == nil && next.Name == t.route.Outcome
		}
		return t.route.Step(prefix+next.Name).State > runview.Skipped
	})
}

// bodies follows the scopes that an activation opened, and returns what they
// say about it.
func (t *trace) bodies(n *graph.Node, address string) runview.Step {
	follow := func(body, index int) (runview.State, string) {
		return t.scope(n.Bodies[body], address+"["+strconv.Itoa(index)+"]/")
	}
	var got runview.Step
	switch n.Kind {
	case graph.Subflow:
		got.State, _ = t.scope(n.Bodies[0], address+"/")
	case graph.Race: // The state counts only while no event says that a contender has won.
		got.State = runview.Failed
		for i := range n.Bodies {
			state, end := follow(i, i)
			if t.route.Step(address).Arm == strconv.Itoa(i) {
				got.Arm = end
			}
			if state == runview.Finished {
				got.State = min(got.State, runview.Running)
			} else {
				got.State = min(got.State, state)
			}
		}
	case graph.Map:
		for index := range t.route.Opened(address) {
			if state, _ := follow(0, index); state != runview.Finished {
				got.State = max(got.State, state)
			}
		}
		if got.State == runview.Unreached {
			got.State = runview.Finished
		}
	default:
		got.State = runview.Running
		last := -1
		for index := range t.route.Opened(address) {
			if state, end := follow(0, index); index > last {
				last, got = index, afterPass(n, index, state, end)
			}
		}
	}
	return got
}

// afterPass says how a loop stands, given its latest pass.
func afterPass(loop *graph.Node, index int, state runview.State, end string) runview.Step {
	switch {
	case end != graph.Again:
		return runview.Step{State: state, Arm: graph.Done}
	case index+1 == loop.Bound:
		return runview.Step{State: runview.Finished, Arm: graph.Exhausted}
	}
	return runview.Step{State: runview.Running}
}
