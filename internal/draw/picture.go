package draw

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
)

// A picture is what every format draws: boxes in nested groups, and arrows.
type picture struct {
	root   group
	boxes  []*box
	groups []*group // Each comes before the groups within it. The root is left out.
	arrows []arrow  // Each comes after the arrows that lead to its source.
}

type box struct {
	index int
	style style
	label
	group *group
}

type group struct {
	index int
	label
	parent *group
	depth  int
	entry  *box
	boxes  []*box
	groups []*group
}

type arrow struct {
	from, to *box
	text     string
	optional bool
	back     bool // The arrow is the way back from a loop's pass or a renewal.
	tone     tone
}

// A tone says whether something lies on the route.
type tone uint8

const (
	plain tone = iota // No run is shown.
	onRoute
	offRoute
)

func (b *box) id() string   { return "n" + strconv.Itoa(b.index) }
func (g *group) id() string { return "g" + strconv.Itoa(g.index) }

// A composer turns a graph into a picture.
type composer struct {
	picture
	trace   trace            // It is empty, with no route, if no run is shown.
	sources map[wire][]arrow // These are the tails of the arrows that stand for each wire.
}

func compose(g *graph.Graph, route *runview.Route) *picture {
	c := &composer{sources: map[wire][]arrow{}}
	if route != nil {
		c.trace = newTrace(g, route)
	}
	c.root.entry = c.box(&c.root, startStyle, c.label(g.Nodes[0], "input", ""))
	c.scope(g, &c.root)
	return &c.picture
}

func (c *composer) box(in *group, s style, l label) *box {
	b := &box{index: len(c.boxes), style: s, label: l, group: in}
	c.boxes = append(c.boxes, b)
	in.boxes = append(in.boxes, b)
	return b
}

func (c *composer) group(in *group, l label) *group {
	g := &group{index: len(c.groups), label: l, parent: in, depth: in.depth + 1}
	c.groups = append(c.groups, g)
	in.groups = append(in.groups, g)
	g.entry = c.box(g, entryStyle, label{tone: l.tone})
	return g
}

func (c *composer) tone(reached bool) tone {
	switch {
	case c.trace.route == nil:
		return plain
	case reached:
		return onRoute
	}
	return offRoute
}

// label says of a node what the run did there.
func (c *composer) label(n *graph.Node, name, caption string) label {
	l := label{name: name, caption: caption, tone: c.tone(c.trace.marks[n].state > runview.Skipped)}
	if n.Kind.Named() {
		l.path = n.Path()
	}
	if l.tone == onRoute && (n.Kind.Named() || isOutcome(n)) {
		l.mark, l.outcome = c.trace.marks[n], isOutcome(n)
	}
	return l
}

func isOutcome(n *graph.Node) bool {
	return n.Kind == graph.End && (n.Graph.Parent == nil || n.Graph.Parent.Kind == graph.Subflow)
}

// leave makes a box the source of one of a node's ports.
func (c *composer) leave(from *box, n *graph.Node, port int) {
	w := wire{node: n, port: port}
	c.sources[w] = []arrow{{from: from, text: n.Ports[port], tone: c.tone(c.trace.wires[w])}}
}

// tails returns the arrows that lead to a node, without their heads.
func (c *composer) tails(n *graph.Node) []arrow {
	var tails []arrow
	for _, in := range n.In {
		for _, a := range c.sources[wire{node: in.Node, port: in.Port}] {
			a.optional = in.Optional
			tails = append(tails, a)
		}
	}
	return tails
}

func (c *composer) point(tails []arrow, to *box) {
	for _, a := range tails {
		a.to = to
		c.arrows = append(c.arrows, a)
	}
}

// scope draws a graph in a group, from the group's entry. It returns its ends,
// which are left to the caller unless they are outcomes.
func (c *composer) scope(g *graph.Graph, in *group) (ends []ending) {
	for _, n := range g.Nodes {
		tails := c.tails(n)
		switch {
		case n.Kind == graph.Input:
			c.leave(in.entry, n, 0)
		case n.Kind == graph.End && !isOutcome(n):
			ends = append(ends, ending{node: n, tails: tails})
		case n.Derived:
			last := n.In[len(n.In)-1]
			c.sources[wire{node: n}] = c.sources[wire{node: last.Node, port: last.Port}]
		case n.Kind == graph.Merge && feedsOne(n):
			c.sources[wire{node: n}] = tails
		case len(n.Bodies) > 0:
			inner := c.group(in, c.label(n, n.Name, caption(n)))
			c.point(tails, inner.entry)
			c.construct(n, inner)
		default:
			b := c.box(in, styleOf(n), c.label(n, title(n), caption(n)))
			c.point(tails, b)
			for port := range n.Ports {
				c.leave(b, n, port)
			}
			if n.Renews {
				c.point([]arrow{{from: b, back: true, tone: b.tone}}, in.entry)
			}
			if n.Kind == graph.End {
				ends = append(ends, ending{node: n, tails: []arrow{{from: b, tone: b.tone}}})
			}
		}
	}
	return ends
}

// An ending is an end of a body and the arrows that stand for its value.
type ending struct {
	node  *graph.Node
	tails []arrow
}

// feedsOne reports whether a merge's arms can point straight at what follows it.
// At a join they would read as all being needed, and at the end of a race as
// contenders.
func feedsOne(merge *graph.Node) bool {
	out, g := followers(merge), merge.Graph
	if len(out) != 1 {
		return false
	}
	next, racing := out[0].Kind, g.Parent != nil && g.Parent.Kind == graph.Race
	return next != graph.Join && (next != graph.End || !racing)
}

// followers returns the nodes that are drawn after one with a single port.
func followers(n *graph.Node) (drawn []*graph.Node) {
	for _, edge := range n.Out[0] {
		if next := n.Graph.Nodes[edge.Node]; !next.Derived {
			drawn = append(drawn, next)
		} else if next.In[len(next.In)-1].Node == n {
			drawn = append(drawn, followers(next)...)
		}
	}
	return drawn
}

// construct fills the group of a node that has bodies.
func (c *composer) construct(n *graph.Node, g *group) {
	if n.Catches() {
		c.leave(g.entry, n, n.FailedPort())
	}
	if n.Kind == graph.Loop {
		c.loop(n, g)
		return
	}
	hasArms := n.Kind == graph.Race && n.Ports[0] != ""
	var tails []arrow
	for i, body := range n.Bodies {
		in := g
		if n.Kind == graph.Race {
			in = c.group(g, c.label(body.Nodes[0], fmt.Sprint("contender ", i), ""))
			c.point([]arrow{{from: g.entry, tone: in.tone}}, in.entry)
		}
		for _, end := range c.scope(body, in) {
			tails = append(tails, end.tails...)
			if hasArms {
				c.win(n, g, end)
			}
		}
	}
	exit := func(s style, name string) *box {
		b := c.box(g, s, label{name: name, tone: c.tone(c.trace.wires[wire{node: n}])})
		c.point(tails, b)
		return b
	}
	switch {
	case hasArms:
	case n.Kind == graph.Map:
		c.leave(exit(junctionStyle, "collect"), n, 0)
	case n.Kind == graph.Race:
		c.leave(exit(junctionStyle, "first success"), n, 0)
	case len(tails) > 1:
		c.leave(exit(mergeStyle, ""), n, 0)
	default:
		c.leave(tails[0].from, n, 0)
	}
}

// win draws the way out of a race by the arm that one end of a contender leads to.
func (c *composer) win(race *graph.Node, g *group, end ending) {
	port := race.WinningPort(end.node.Name)
	b := c.box(g, junctionStyle, label{name: "if first", tone: c.tone(c.trace.wires[wire{node: race, port: port}])})
	c.point(end.tails, b)
	c.leave(b, race, port)
}

func (c *composer) loop(n *graph.Node, g *group) {
	for _, end := range c.scope(n.Bodies[0], g) {
		b := c.box(g, junctionStyle, c.label(end.node, end.node.Name, ""))
		c.point(end.tails, b)
		if end.node.Name != graph.Again {
			done := wire{node: n}
			c.sources[done] = []arrow{{from: b, tone: c.tone(c.trace.wires[done])}}
			continue
		}
		c.leave(b, n, slices.Index(n.Ports, graph.Exhausted))
		repeated := c.tone(c.trace.marks[n.Bodies[0].Nodes[0]].times > c.trace.marks[n].times)
		c.point([]arrow{{from: b, back: true, tone: repeated}}, g.entry)
	}
}
