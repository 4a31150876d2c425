package graph

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// shapeNode is how a node is stored. Nodes refer to each other by name.
type shapeNode struct {
	Name        string        `json:"name"`
	Kind        string        `json:"kind"`
	In          []string      `json:"in,omitempty"`    // An optional input ends in "?".
	Ports       []string      `json:"ports,omitempty"` // It is absent if the node has only the plain port.
	Bodies      [][]shapeNode `json:"bodies,omitempty"`
	Bound       int           `json:"bound,omitempty"`
	Concurrency int           `json:"concurrency,omitempty"`
	Negative    bool          `json:"negative,omitempty"`
	Renews      bool          `json:"renews,omitempty"`
	Role        string        `json:"role,omitempty"`
	Event       string        `json:"event,omitempty"`
	Child       *Child        `json:"child,omitempty"`
	Model       bool          `json:"model,omitempty"`
	Derived     bool          `json:"derived,omitempty"`
	Undo        bool          `json:"undo,omitempty"`
	MaxAge      time.Duration `json:"max_age,omitempty"`
	Tools       []string      `json:"tools,omitempty"` // Each is "name:kind" or "name:kind:gated".
	Reads       []string      `json:"reads,omitempty"`
	Writes      []string      `json:"writes,omitempty"`
}

func (r Ref) stored() string {
	if r.Optional {
		return r.String() + "?"
	}
	return r.String()
}

func (k Key) stored() string {
	return [...]string{RunScope: "run:", FlowScope: "flow:", LocalScope: "local:"}[k.Scope] + k.Name
}

func (t Tool) stored() string {
	if t.Gated {
		return t.Name + ":" + t.Kind.String() + ":gated"
	}
	return t.Name + ":" + t.Kind.String()
}

func parseTool(stored string) Tool {
	stored, gated := strings.CutSuffix(stored, ":gated")
	name, kindName, _ := strings.Cut(stored, ":")
	kind, _ := ParseKind(kindName)
	return Tool{Name: name, Kind: kind, Gated: gated}
}

func storedAll[T interface{ stored() string }](items []T) []string {
	var names []string
	for _, item := range items {
		names = append(names, item.stored())
	}
	return names
}

func (g *Graph) shape() []shapeNode {
	nodes := make([]shapeNode, len(g.Nodes))
	for i, n := range g.Nodes {
		s := shapeNode{
			Name: n.Name, Kind: n.Kind.String(), In: storedAll(n.In), Bound: n.Bound, Concurrency: n.Concurrency,
			Negative: n.Negative, Role: n.Role, Model: n.Model, Derived: n.Derived, Undo: n.Undo, MaxAge: n.MaxAge,
			Renews: n.Renews, Event: n.Event, Child: n.Child,
			Tools: storedAll(n.Tools), Reads: storedAll(n.Reads), Writes: storedAll(n.Writes),
		}
		if len(n.Ports) != 1 || n.Ports[0] != "" {
			s.Ports = n.Ports
		}
		for _, body := range n.Bodies {
			s.Bodies = append(s.Bodies, body.shape())
		}
		nodes[i] = s
	}
	return nodes
}

// Shape returns the graph as a run's journal stores it.
func (g *Graph) Shape() []byte {
	data, err := json.Marshal(g.shape())
	if err != nil {
		panic(err) // It holds only texts and numbers, so it encodes.
	}
	return data
}

// Parse returns the linked graph of a stored shape, without code, rules or keys.
func Parse(shape []byte) (*Graph, error) {
	var nodes []shapeNode
	if err := json.Unmarshal(shape, &nodes); err != nil {
		return nil, fmt.Errorf("read a flow's shape: %w", err)
	}
	g, err := parseScope(nodes)
	if err != nil {
		return nil, fmt.Errorf("read a flow's shape: %w", err)
	}
	g.Link()
	return g, nil
}

func parseScope(nodes []shapeNode) (*Graph, error) {
	g, refs := &Graph{}, map[string]Ref{}
	for _, s := range nodes {
		kind, ok := ParseKind(s.Kind)
		if !ok {
			return nil, fmt.Errorf("%q is of the unknown kind %q", s.Name, s.Kind)
		}
		n := &Node{
			Name: s.Name, Kind: kind, Ports: s.Ports, Bound: s.Bound, Concurrency: s.Concurrency,
			Negative: s.Negative, Role: s.Role, Model: s.Model, Derived: s.Derived, Undo: s.Undo, MaxAge: s.MaxAge,
			Renews: s.Renews, Event: s.Event, Child: s.Child,
		}
		if n.Ports == nil && kind != End {
			n.Ports = []string{""}
		}
		for _, tool := range s.Tools {
			n.Tools = append(n.Tools, parseTool(tool))
		}
		for _, in := range s.In {
			name, optional := strings.CutSuffix(in, "?")
			ref, ok := refs[name]
			if !ok {
				return nil, fmt.Errorf("%q has the unknown input %q", s.Name, in)
			}
			ref.Optional = optional
			n.In = append(n.In, ref)
		}
		for _, nodes := range s.Bodies {
			body, err := parseScope(nodes)
			if err != nil {
				return nil, err
			}
			n.Bodies = append(n.Bodies, body)
		}
		for port := range n.Ports {
			ref := Ref{Node: n, Port: port}
			refs[ref.String()] = ref
		}
		g.Nodes = append(g.Nodes, n)
	}
	return g, nil
}

// Diff lists, in words, the ways in which the graph differs from a stored shape
// that matter to a run in progress. The order of declaration, a higher
// limit on concurrency, undos and maximum ages do not.
func (g *Graph) Diff(shape []byte) ([]string, error) {
	var old []shapeNode
	if err := json.Unmarshal(shape, &old); err != nil {
		return nil, fmt.Errorf("read a flow's shape: %w", err)
	}
	changes := diffScope("", old, g.shape())
	// Nobody named the merges and joins, so their changes are told only if nothing else explains them.
	named := slices.DeleteFunc(slices.Clone(changes), func(change string) bool {
		return strings.Contains(change, Join.String()+"(") || strings.Contains(change, Merge.String()+"(")
	})
	if len(named) > 0 {
		return named, nil
	}
	return changes, nil
}

// label names a node in a difference. Outcomes have names of their own.
func (s shapeNode) label(prefix string) string {
	if s.Kind == End.String() {
		return fmt.Sprintf("outcome %q", prefix+s.Name)
	}
	if strings.HasPrefix(s.Name, s.Kind+"(") {
		return prefix + s.Name
	}
	return fmt.Sprintf("%q", prefix+s.Name)
}

func diffScope(prefix string, old, now []shapeNode) []string {
	var changes []string
	before := make(map[string]shapeNode, len(old))
	for _, s := range old {
		before[s.label(prefix)] = s
	}
	for _, s := range now {
		label := s.label(prefix)
		was, ok := before[label]
		delete(before, label)
		if !ok {
			changes = append(changes, label+" was added")
			continue
		}
		for _, f := range [...]struct{ what, was, is string }{
			{"kind", was.Kind, s.Kind},
			{"input", strings.Join(was.In, ", "), strings.Join(s.In, ", ")},
			{"arms", strings.Join(was.Ports, " "), strings.Join(s.Ports, " ")},
			{"bound", fmt.Sprint(was.Bound), fmt.Sprint(s.Bound)},
			{"concurrency", fmt.Sprint(was.Concurrency), fmt.Sprint(min(was.Concurrency, s.Concurrency))},
			{"number of bodies", fmt.Sprint(len(was.Bodies)), fmt.Sprint(len(s.Bodies))},
			{"being negative", fmt.Sprint(was.Negative), fmt.Sprint(s.Negative)},
			{"being a renewal", fmt.Sprint(was.Renews), fmt.Sprint(s.Renews)},
			{"role", was.Role, s.Role},
			{"event", was.Event, s.Event},
			{"child flow", was.Child.String(), s.Child.String()},
			{"tools", sorted(was.Tools), sorted(s.Tools)},
			{"written keys", sorted(was.Writes), sorted(s.Writes)},
		} {
			if f.was != f.is {
				changes = append(changes, fmt.Sprintf("%s changed its %s from [%s] to [%s]", label, f.what, strings.TrimSpace(f.was), strings.TrimSpace(f.is)))
			}
		}
		for i := range min(len(was.Bodies), len(s.Bodies)) {
			changes = append(changes, diffScope(prefix+s.Name+"/", was.Bodies[i], s.Bodies[i])...)
		}
	}
	for _, s := range old {
		if _, gone := before[s.label(prefix)]; gone {
			changes = append(changes, s.label(prefix)+" was removed")
		}
	}
	return changes
}

func sorted(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ", ") }
