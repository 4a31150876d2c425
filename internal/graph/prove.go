package graph

import (
	"fmt"
	"slices"
)

// rule reports a fault, with a route, unless the rule holds on every route.
func (c *checker) rule(r *Rule) {
	if r.Subject == nil {
		return // Link has reported the unknown name.
	}
	broken := func(route string) string {
		for i, caller := range r.callers {
			if caller == nil {
				continue
			}
			part := "a tool"
			if caller.Child != nil {
				part = "a step in the child"
			}
			route += fmt.Sprintf(", where %s is %s of %s", []string{r.Step, r.Others[0]}[i], part, caller.Path())
		}
		return fmt.Sprintf("rule %q is broken by %s", r, route)
	}
	claim := fmt.Sprintf("%q holds", r)
	switch r.Kind {
	case OnlyAfter:
		u := &unguarded{checker: c, rule: r, start: make([]cond, len(c.start)), ports: make([][]cond, len(c.start))}
		u.scope(r.Owner, always)
		c.refute(u.start[r.Subject.ID], OtherFault, r.Site, claim, func(holds func(cond) bool) string {
			return broken("the route " + c.route(r.Subject, holds, u.value))
		})
	case NeverBoth:
		a, b := r.Subject, r.Refs[0].Node
		if n := repeatsBoth(a, b); n != nil {
			c.fault(OtherFault, r.Site, "cannot prove that %s: %s repeats its body, so %s may run in one round and %s in another; for a rule within a round, make the body a subflow that has it",
				claim, n, a.Path(), b.Path())
			return
		}
		c.refute(c.and(c.start[a.ID], c.start[b.ID]), OtherFault, r.Site, claim, func(holds func(cond) bool) string {
			return broken(fmt.Sprintf("a run that takes %s and %s", c.route(a, holds, c.value), c.route(b, holds, c.value)))
		})
	case NoPath:
		if hops := findPath(r.Refs[0], r.Subject); hops != nil {
			c.fault(OtherFault, r.Site, "%s", broken("the route "+formatRoute(hops)))
		}
	}
}

// unguarded holds the conditions under which a node starts, or a port has a
// value, with nothing that an OnlyAfter rule names on any path that feeds it.
type unguarded struct {
	*checker
	rule  *Rule
	start []cond
	ports [][]cond
}

func (u *unguarded) value(r Ref) cond { return u.ports[r.Node.ID][r.Port] }

// scope works out the conditions of each node in a graph that is entered unguarded under entry.
func (u *unguarded) scope(g *Graph, entry cond) {
	for _, n := range g.Nodes {
		start := u.checker.start[n.ID]
		if n.Kind == Input {
			start = entry
		}
		guarded := never
		for _, in := range u.inOrder(n) {
			guarded = u.or(guarded, u.andNot(u.checker.value(in), u.value(in)))
		}
		start = u.andNot(start, guarded)
		u.start[n.ID] = start
		for _, body := range n.Bodies {
			u.scope(body, start)
		}

		// What happens inside a subflow, or a race's winner, feeds what follows
		// its success. One item or pass does not speak for a map or a loop.
		u.ports[n.ID] = make([]cond, len(n.Ports))
		for port, taken := range u.checker.ports[n.ID] {
			switch {
			case n.Marks != nil && slices.Contains(n.Marks[port], u.rule):
			case n.Ports[port] != Failed && (n.Kind == Subflow || n.Kind == Race):
				u.ports[n.ID][port] = u.and(taken, u.through(n, port))
			case start == u.checker.start[n.ID]:
				u.ports[n.ID][port] = taken
			default:
				u.ports[n.ID][port] = u.and(taken, start)
			}
		}
	}
}

// through returns the condition under which a body of n comes unguarded to an end that leads to a port.
func (u *unguarded) through(n *Node, port int) cond {
	some := never
	for _, body := range n.Bodies {
		for _, end := range body.Nodes {
			if end.Kind == End && leadsTo(end, port) {
				some = u.or(some, u.start[end.ID])
			}
		}
	}
	return some
}

// leadsTo reports whether an end of a body can be followed by a port of the body's node.
// The port for failures can follow any end, since other work may fail after it.
func leadsTo(end *Node, port int) bool {
	switch n := end.Graph.Parent; {
	case n.Ports[port] == Failed:
		return true
	case n.Kind == Loop:
		return (end.Name == Again) == (n.Ports[port] == Exhausted)
	case n.Kind == Race:
		return port == n.WinningPort(end.Name)
	default:
		return true
	}
}

// repeatsBoth returns a map or loop that can run both nodes more than once.
func repeatsBoth(a, b *Node) *Node {
	for x := a.Graph.Parent; x != nil; x = x.Graph.Parent {
		for y := b.Graph.Parent; y != nil && x.Repeats(); y = y.Graph.Parent {
			if x == y {
				return x
			}
		}
	}
	return nil
}

// findPath returns a shortest way from a node or arm to the start of a node,
// or nil. A hop is the start of a node (port -1) or one of its ports.
func findPath(from Ref, to *Node) []Ref {
	cameFrom := map[Ref]Ref{}
	for queue := []Ref{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range successors(queue[0]) {
			if _, seen := cameFrom[next]; seen {
				continue
			}
			cameFrom[next] = queue[0]
			if next != (Ref{Node: to, Port: -1}) {
				queue = append(queue, next)
				continue
			}
			hops := []Ref{next}
			for hop := queue[0]; ; hop = cameFrom[hop] {
				if hop.Port >= 0 || hop.Node != hops[len(hops)-1].Node {
					hops = append(hops, hop)
				}
				if hop == from {
					slices.Reverse(hops)
					return hops
				}
			}
		}
	}
	return nil
}

func successors(hop Ref) []Ref {
	var next []Ref
	n := hop.Node
	if hop.Port >= 0 {
		for _, e := range n.Out[hop.Port] {
			next = append(next, Ref{Node: n.Graph.Nodes[e.Node], Port: -1})
		}
		return next
	}
	for _, body := range n.Bodies {
		next = append(next, Ref{Node: body.Nodes[0], Port: -1})
	}
	leave := n
	if n.Kind == End {
		leave = n.Graph.Parent
		if leave == nil {
			return nil
		}
	}
	for port := range leave.Ports {
		if n.Kind != End || leadsTo(n, port) {
			next = append(next, Ref{Node: leave, Port: port})
		}
	}
	if n.Kind == End && leave.Kind == Loop && n.Name == Again && leave.Repeats() {
		next = append(next, Ref{Node: n.Graph.Nodes[0], Port: -1})
	}
	return next
}
