package graph

import (
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins/internal/address"
)

// Kind says what a node does.
type Kind uint8

// The kinds of node. The first four are steps.
const (
	Pure Kind = iota
	Func
	Idempotent
	Once
	Input
	End
	Switch
	Merge
	Join
	Request
	Approval
	Sleep
	Race
	Map
	Loop
	Subflow
	Wait
	Finalize
)

// kindNames are stored in journals.
var kindNames = [...]string{
	Pure: "pure", Func: "func", Idempotent: "idempotent", Once: "once", Input: "input", End: "end",
	Switch: "switch", Merge: "merge", Join: "join", Request: "request", Approval: "approval", Sleep: "sleep",
	Race: "race", Map: "map", Loop: "loop", Subflow: "subflow", Wait: "wait", Finalize: "finalize",
}

func (k Kind) String() string { return kindNames[k] }

// ParseKind is the inverse of [Kind.String].
func ParseKind(name string) (Kind, bool) {
	i := slices.Index(kindNames[:], name)
	return Kind(max(i, 0)), i >= 0
}

// Noun returns the word for this kind in a message. Every kind of step is a "step".
func (k Kind) Noun() string {
	if k.IsStep() {
		return "step"
	}
	return k.String()
}

// IsStep reports whether nodes of this kind run a user's function.
func (k Kind) IsStep() bool { return k <= Once }

// IsEffect reports whether nodes of this kind change the outside world.
func (k Kind) IsEffect() bool { return k == Idempotent || k == Once }

// Asks reports whether nodes of this kind wait for an answer.
func (k Kind) Asks() bool { return k == Request || k == Approval }

// Named reports whether nodes of this kind have a name that the user chose and
// that addresses use.
func (k Kind) Named() bool { return k != Input && k != End && k != Merge && k != Join }

// Names with a fixed meaning.
const (
	InputName = "$in"       // This is the first node of every graph.
	Failed    = "failed"    // This is the last port of a node that catches its failure.
	Again     = "again"     // This end of a loop's body asks for another pass.
	Done      = "done"      // This is the end of any other body, and a loop's first port.
	Exhausted = "exhausted" // This is a loop's second port.
)

// A Graph is one scope: a flow, or the body of one of its nodes.
type Graph struct {
	Nodes []*Node // The input comes first, and every node follows those that feed it.
	Rules []*Rule // Only a flow or a subflow has rules.

	// Link sets these fields.
	Parent *Node // It is nil for the outermost scope.
	Edges  int   // This is the number of inputs over all nodes.
}

// A Node is a step or a construct.
type Node struct {
	Name        string
	Kind        Kind
	In          []Ref
	Ports       []string // Exactly one of these outputs gets a value. The plain one is "".
	Bodies      []*Graph // A race has a body for each contender. Other constructs have one.
	Bound       int      // It limits the items of a map or the passes of a loop.
	Concurrency int      // It limits the items of a map that run at once.
	Negative    bool     // The end must not read as success.
	Renews      bool     // The end hands its value to a fresh run of the flow.
	Role        string   // People with this role may answer the request, or send the event.
	Event       string   // The wait is for an event of this name.
	Child       *Child   // The step starts this run.
	Model       bool     // The step calls a model.
	Derived     bool     // The join only gives its last input another form.
	Undo        bool     // The effect can be undone.
	MaxAge      time.Duration
	Tools       []Tool // The node may call these steps, at any depth.
	Reads       []Key
	Writes      []Key

	Site string // This file and line declared the node.
	Code any    // The engine keeps here what it runs for the node.

	// Link sets these fields.
	Graph  *Graph
	ID     int       // The ID is unique over all scopes.
	Index  int       // The node has this index in Graph.Nodes.
	Edge   int       // The node's first input has this number among the graph's edges.
	Out    [][]Edge  // These are the edges that leave each port.
	Guards []*Rule   // These rules are checked before the node starts.
	Marks  [][]*Rule // These rules have each port as their "after" or "from". It may be nil.
}

// A Child is a run that a step starts.
type Child struct {
	Flow     string `json:"flow"`
	Detached bool   `json:"detached,omitempty"` // The step does not wait for it.
	Negative bool   `json:"-"`                  // Its flow has a negative outcome.
	Graph    *Graph `json:"-"`                  // It is that flow's. A parsed shape has none.
}

func (c *Child) String() string {
	switch {
	case c == nil:
		return ""
	case c.Detached:
		return c.Flow + ", detached"
	}
	return c.Flow
}

// A Tool is a step that a node may call.
type Tool struct {
	Name  string
	Kind  Kind
	Gated bool // Each call needs an approval.
	Gate  any  // The engine keeps here who may give that.
}

// HasEffect reports whether the node, or one of its tools, changes the outside world.
func (n *Node) HasEffect() bool {
	return n.Kind.IsEffect() || slices.ContainsFunc(n.Tools, func(t Tool) bool { return t.Kind.IsEffect() })
}

// A Ref names an output of a node.
type Ref struct {
	Node     *Node
	Port     int
	Optional bool // A join can do without this input.
}

// An Edge leads to the input of a node.
type Edge struct{ Node, Edge int }

// KeyScope says which steps share a state key.
type KeyScope uint8

// The scopes of a key.
const (
	RunScope   KeyScope = iota // The whole run shares the key.
	FlowScope                  // One instance of a flow or subflow shares it.
	LocalScope                 // One map item, loop pass, contender or subflow shares it.
)

// A Key is a state key that a step declares.
type Key struct {
	Name    string
	Scope   KeyScope
	Reduced bool
}

// String returns the name that rules and messages use, such as "route.safe".
func (r Ref) String() string { return withPort(r.Node.Name, r) }

// Path is like String, from the outermost scope.
func (r Ref) Path() string { return withPort(r.Node.Path(), r) }

func withPort(name string, r Ref) string {
	if port := r.Node.Ports[r.Port]; port != "" {
		return name + "." + port
	}
	return name
}

// Path returns the node's address without indexes, such as "review/check/lint".
func (n *Node) Path() string {
	if n.Graph == nil || n.Graph.Parent == nil {
		return n.Name
	}
	return n.Graph.Parent.Path() + "/" + n.Name
}

// String describes the node in a message.
func (n *Node) String() string {
	switch {
	case n.Kind == Input:
		return "the input"
	case n.Kind == End && n.Graph.Parent != nil && n.Graph.Parent.Kind != Subflow:
		return fmt.Sprintf("the %q wire of %s", n.Name, n.Graph.Parent)
	case n.Kind == End:
		return fmt.Sprintf("outcome %q", n.Path())
	case !n.Kind.Named():
		return "a " + n.Kind.String()
	}
	return fmt.Sprintf("%s %q", n.Kind.Noun(), n.Path())
}

// Catches reports whether the node's failure goes to a wire.
func (n *Node) Catches() bool {
	return len(n.Ports) > 1 && n.Ports[n.FailedPort()] == Failed && (n.Kind.IsStep() || n.Bodies != nil)
}

// FailedPort returns the port that the failure of a node that [Node.Catches] takes.
func (n *Node) FailedPort() int { return len(n.Ports) - 1 }

// WinningPort returns the port that a race takes when its winner has reached the end of
// that name. A race with no named arms has only the first.
func (n *Node) WinningPort(end string) int { return max(slices.Index(n.Ports, end), 0) }

// Dependents returns the named nodes and the ends that cannot start unless a port gets a
// value, and that it feeds directly or through joins. A failure that leaves no event,
// such as that of a map with too many items, shows only in what they did.
func (n *Node) Dependents(port int) (found []*Node) {
	seen := map[*Node]bool{}
	for edges := slices.Clone(n.Out[port]); len(edges) > 0; edges = edges[1:] {
		next := n.Graph.Nodes[edges[0].Node]
		if seen[next] || next.Kind == Merge || next.In[edges[0].Edge-next.Edge].Optional {
			continue
		}
		seen[next] = true
		if next.Kind == Join {
			edges = append(edges, next.Out[0]...)
		} else {
			found = append(found, next)
		}
	}
	return found
}

// MayEndNegative reports whether the node's result can be a flow's negative outcome.
func (n *Node) MayEndNegative() bool {
	if n.Kind == Subflow {
		return n.Bodies[0].HasNegativeEnd()
	}
	return n.Child != nil && n.Child.Negative && !n.Child.Detached
}

// HasNegativeEnd reports whether a flow has a negative outcome.
func (g *Graph) HasNegativeEnd() bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Negative })
}

// Repeats reports whether the node can run its body more than once.
func (n *Node) Repeats() bool { return (n.Kind == Map || n.Kind == Loop) && n.Bound > 1 }

// All yields every node of the graph and of its bodies, each before its own.
func (g *Graph) All(yield func(*Node) bool) { g.all(yield) }

func (g *Graph) all(yield func(*Node) bool) bool {
	for _, n := range g.Nodes {
		if !yield(n) {
			return false
		}
		for _, body := range n.Bodies {
			if !body.all(yield) {
				return false
			}
		}
	}
	return true
}

// WithChildren is like [Graph.All], but also yields the nodes of each child flow, after the
// step that starts it. Each node comes with its path, which for those begins with that step's.
func (g *Graph) WithChildren(yield func(path string, n *Node) bool) { g.withChildren("", yield) }

func (g *Graph) withChildren(prefix string, yield func(string, *Node) bool) bool {
	return g.all(func(n *Node) bool {
		path := prefix + n.Path()
		if !yield(path, n) {
			return false
		}
		return n.Child == nil || n.Child.Graph == nil || n.Child.Graph.withChildren(path+"/", yield)
	})
}

// Find returns the first node at any depth that matches, or nil.
func (g *Graph) Find(match func(*Node) bool) *Node {
	for n := range g.All {
		if match(n) {
			return n
		}
	}
	return nil
}

// At returns the node that an address such as "review[2]/lint" activates, or nil.
func (g *Graph) At(at string) *Node {
	if address.Step(at) != at {
		return nil // A call or an undo has no node.
	}
	var n *Node
	for segment := range address.Segments(at) {
		if g == nil {
			return nil
		}
		i := slices.IndexFunc(g.Nodes, func(n *Node) bool { return n.Name == segment.Name && n.Kind != End })
		if i < 0 {
			return nil
		}
		n = g.Nodes[i]
		g = n.body(segment.Index)
	}
	return n
}

// body returns the body that an index in an address leads into, or nil. Only a race has
// several. With no index, it returns the first.
func (n *Node) body(index int) *Graph {
	if n.Kind != Race || index < 0 {
		index = 0
	}
	if index >= len(n.Bodies) {
		return nil
	}
	return n.Bodies[index]
}

// Clone returns a deep copy of a linked graph, to be linked into another.
func (g *Graph) Clone() *Graph {
	c := &Graph{Nodes: make([]*Node, len(g.Nodes))}
	for _, r := range g.Declared() {
		c.Rules = append(c.Rules, &Rule{Kind: r.Kind, Step: r.Step, Others: r.Others, Site: r.Site})
	}
	for i, old := range g.Nodes {
		n := *old
		n.In = slices.Clone(old.In)
		n.Bodies, n.Guards, n.Marks = nil, nil, nil
		for j := range n.In {
			n.In[j].Node = c.Nodes[n.In[j].Node.Index]
		}
		for _, body := range old.Bodies {
			n.Bodies = append(n.Bodies, body.Clone())
		}
		c.Nodes[i] = &n
	}
	return c
}

// Link fills in what follows from the declared fields, attaches the rules to
// their nodes, and reports the rules that name nothing.
func (g *Graph) Link() []Fault {
	var l linker
	l.link(g, nil)
	return l.faults
}

type linker struct {
	nodes  int
	faults []Fault
}

func (l *linker) link(g *Graph, parent *Node) {
	g.Parent = parent
	for i, n := range g.Nodes {
		n.Graph = g
		n.ID = l.nodes
		n.Index = i
		n.Edge = g.Edges
		n.Out = make([][]Edge, len(n.Ports))
		l.nodes++
		for _, in := range n.In {
			in.Node.Out[in.Port] = append(in.Node.Out[in.Port], Edge{Node: i, Edge: g.Edges})
			g.Edges++
		}
		for _, body := range n.Bodies {
			l.link(body, n)
		}
	}
	if len(g.Rules) == 0 {
		return
	}
	names := indexNames(g)
	declared := g.Rules
	g.Rules = nil
	for _, rule := range declared {
		for _, r := range rule.cases(names) {
			r.Owner = g
			g.Rules = append(g.Rules, r)
			l.faults = append(l.faults, r.attach(names)...)
		}
	}
}
