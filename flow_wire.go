package reins

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/graph"
)

// A Wire is a value that may arrive. In each run it resolves once: to a T, or to
// skipped, which skips what depends on it. Wires exist only within [Build].
type Wire[T any] struct {
	b    *builder
	ref  graph.Ref
	lift func(v any) (T, error) // Optional sets it, to wrap the value in a Maybe.
}

// At returns the wire, and has Build report what is wired from here on, until
// the end of the body, at a site such as "flow.yaml:12:3" and not at Go's line.
func (w Wire[T]) At(site string) Wire[T] {
	w.builder(site).site = site
	return w
}

// builder returns the wire's builder. A zero or stale wire has no builder to take the
// fault, so builder panics with the fault, and the Build in progress recovers it.
func (w Wire[T]) builder(site string) *builder {
	if w.b == nil || w.b.graph == nil {
		panic(graph.Fault{Site: site, Message: "this wire does not come from the Build in progress"})
	}
	return w.b
}

// input returns the wire as an input of a node in the scope being wired.
func (w Wire[T]) input(site string) graph.Ref {
	b := w.builder(site)
	if w.ref.Node.Graph != b.graph {
		b.fault(site, "the wire %q belongs to another scope; a body sees only its own input, so pass the value in with it or use a Key", w.ref)
		return graph.Ref{Node: b.graph.Nodes[0]}
	}
	return w.ref
}

// plain is like input for a node that is not a join, and so refuses an optional wire.
func (w Wire[T]) plain(site string) graph.Ref {
	ref := w.input(site)
	if ref.Optional {
		w.b.fault(site, "the wire %q is Optional, which only a join accepts", ref)
		ref.Optional = false
	}
	return ref
}

// feed adds a node that has the wire as its one input.
func (w Wire[T]) feed(site string, n *graph.Node) *graph.Node {
	n.In = []graph.Ref{w.plain(site)}
	return w.b.add(site, n)
}

// port returns the wire that leaves one of a node's outputs.
func port[T any](b *builder, n *graph.Node, port int) Wire[T] {
	return Wire[T]{b: b, ref: graph.Ref{Node: n, Port: port}}
}

// Then runs a step on a wire's value. If the step fails, so does the run. Two
// steps on one wire run concurrently.
func Then[In, Out any](w Wire[In], step Step[In, Out]) Wire[Out] {
	n := addStep(callSite(), w, *step.defined())
	return port[Out](w.b, n, 0)
}

// A Failure is a step's input and the error that its last attempt ended on.
type Failure[T any] struct {
	Input T      `json:"input"`
	Err   *Error `json:"error"`
}

// Try is like [Then], with a second wire, the arm "failed", that the step's
// failure takes. An effect that is in doubt takes neither.
func Try[In, Out any](w Wire[In], step Step[In, Out]) (ok Wire[Out], failed Wire[Failure[In]]) {
	n := addStep(callSite(), w, *step.defined())
	return port[Out](w.b, n, 0), addFailedArm[In](w.b, n)
}

// addFailedArm gives a node whose input is an In the arm "failed".
func addFailedArm[In any](b *builder, n *graph.Node) Wire[Failure[In]] {
	n.Ports = append(n.Ports, graph.Failed)
	carry := carrier[Failure[In]]()
	codeOf(n).catch = func(m medium, v any, cause *Error) (any, error) {
		in, err := load[In](v)
		if err != nil {
			return nil, err
		}
		return carry(m, Failure[In]{Input: in, Err: cause})
	}
	return port[Failure[In]](b, n, n.FailedPort())
}

// addStep checks a step and adds its node. It works on a copy of the definition,
// since one step may be wired into many flows.
func addStep[In any](site string, w Wire[In], def stepDef) *graph.Node {
	b := w.builder(site)
	def.undoOnlyCancels = def.undo == nil
	def.undo = def.child.withCancel(def.undo)
	n := &graph.Node{
		Name:   def.name,
		Kind:   def.kind,
		Ports:  []string{""},
		Model:  def.model,
		Undo:   def.undo != nil,
		MaxAge: def.maxAge,
		Tools:  def.tools,
		Child:  def.child.node(),
		Code:   &code{step: &def, combine: def.combine},
	}
	b.checkStep(site, n, def)
	if def.limit != nil {
		def.limit = def.limit.ofStep(b.flow, def.name)
	}
	n.Reads = b.declareKeys(site, def.reads)
	n.Writes = b.declareKeys(site, def.writes)
	if def.flow != nil {
		n.Bodies = []*graph.Graph{def.flow.graph.Clone()}
		b.declareKeys(site, slices.Collect(maps.Values(def.flow.keys)))
	}
	return w.feed(site, n)
}

// checkStep reports what is wrong with a step's own definition.
func (b *builder) checkStep(site string, n *graph.Node, def stepDef) {
	subject := fmt.Sprintf("%s %q", def.kind.Noun(), def.name)
	if def.fault != nil {
		fault := graph.Faultf(graph.FaultyStep, site, "%s is faulty: %v", subject, def.fault)
		fault.Node, fault.Name, fault.Problem = n, def.name, def.fault.Error()
		if bad, ok := errors.AsType[graph.PatternError](def.fault); ok {
			fault.Name = bad.Pattern
		}
		b.report(fault)
		def.fault = nil // The problems below would list it again.
	}
	for _, problem := range def.problems() {
		fault := graph.Faultf(graph.BadStep, site, "%s %s", subject, problem)
		fault.Node, fault.Problem = n, problem
		b.report(fault)
	}
	if def.gate != nil || def.meter != nil {
		b.fault(site, "step %q has NeedsApproval or is Metered, which is for calls; in a graph, use Approve or Budget", def.name)
	}
	b.checkType(site, fmt.Sprintf("the result of %q", def.name), def.out)
}

// A Router sends a value down one arm. See [Switch].
type Router[T any] struct {
	b      *builder
	node   *graph.Node
	cases  []func(T) bool
	closed bool // The router has its Default.
}

// Switch sends a wire's value down the arm of the first [Router.Case] that
// matches, or else that of the [Router.Default], which is mandatory.
func Switch[T any](w Wire[T], name string) *Router[T] {
	site := callSite()
	r := &Router[T]{b: w.builder(site)}
	r.node = w.feed(site, &graph.Node{Name: name, Kind: graph.Switch, Code: &code{choose: r.choose}})
	r.b.checks = append(r.b.checks, func() {
		if !r.closed {
			r.b.fault(site, "switch %q has no Default", name)
		}
	})
	return r
}

// choose returns the port of the arm that a value takes. The default arm is the last.
func (r *Router[T]) choose(v any) (_ int, err error) {
	defer recovered(&err)
	in, err := load[T](v)
	if err != nil {
		return 0, err
	}
	for i, match := range r.cases {
		if match(in) {
			return i, nil
		}
	}
	return len(r.cases), nil
}

// Case adds an arm that is taken when match, which must do no I/O, returns true.
func (r *Router[T]) Case(name string, match func(T) bool) Wire[T] {
	site := callSite()
	w := r.arm(site, name)
	if match == nil {
		r.b.fault(site, "the case %q has no predicate", name)
	}
	r.cases = append(r.cases, match)
	return w
}

// Default adds the last arm, which is taken when no case matches.
func (r *Router[T]) Default(name string) Wire[T] {
	w := r.arm(callSite(), name)
	r.closed = true
	return w
}

func (r *Router[T]) arm(site, name string) Wire[T] {
	w := port[T](r.b, r.node, len(r.node.Ports))
	b := w.builder(site)
	b.checkName(site, "an arm", name)
	if r.closed {
		b.fault(site, "the arm %q comes after the Default of switch %q", name, r.node.Name)
	}
	if slices.Contains(r.node.Ports, name) {
		b.fault(site, "switch %q already has an arm %q", r.node.Name, name)
	}
	r.node.Ports = append(r.node.Ports, name)
	return w
}

// A builder gathers a flow's nodes and faults while its wiring function runs.
type builder struct {
	openScope
	flow         string
	input        reflect.Type
	depth        int // The number of scopes that are open. The flow itself counts as one.
	checkedTypes map[reflect.Type]bool
	keys         map[string]*keyDef
	faults       []graph.Fault
	// lastTwin maps a merge or join to the name of the latest one with the same inputs.
	// It lets addJunction name the next twin without walking through the earlier ones.
	lastTwin map[*graph.Node]string
}

// An openScope is the flow or body that is being wired.
type openScope struct {
	graph  *graph.Graph // It is nil once Build has returned.
	names  map[nodeName]*graph.Node
	site   string   // A site from [Wire.At] replaces Go's file and line.
	checks []func() // These checks run when the scope closes.
}

// A nodeName is unique within a scope. An outcome may share its name with another node.
type nodeName struct {
	name string
	end  bool
}

// code is what the engine runs for a node. Each kind sets the fields it needs.
type code struct {
	step    *stepDef
	catch   func(m medium, in any, err *Error) (any, error)
	choose  func(in any) (port int, err error)
	split   func(m medium, in any) ([]any, error)
	combine combiner
	shared  bool // The node derives a [sharedValue].
	ask     *askDef
	wait    *waitDef
	sleep   deadlineFunc
}

func codeOf(n *graph.Node) *code { return n.Code.(*code) }

// report notes a fault. The wiring goes on, so that Build can list all faults at once.
func (b *builder) report(fault graph.Fault) {
	fault.Site = cmp.Or(b.site, fault.Site)
	b.faults = append(b.faults, fault)
}

// fault reports a fault that has only a message.
func (b *builder) fault(site, format string, args ...any) {
	b.report(graph.Faultf(graph.OtherFault, site, format, args...))
}

func (b *builder) checkName(site, what, name string) {
	if validName(name) {
		return
	}
	fault := graph.Faultf(graph.BadName, site, "the name %q of %s must %s", name, what, nameRule)
	fault.Name = name
	b.report(fault)
}

// checkType reports a type that the journal cannot hold, the first time that the flow uses it.
func (b *builder) checkType(site, what string, t reflect.Type) {
	if t == nil || b.checkedTypes[t] {
		return
	}
	b.checkedTypes[t] = true
	if err := codec.Storable(t); err != nil {
		b.fault(site, "%s would not survive storage: %v", what, err)
	}
}

// scope wires a new graph. A panic in the wiring becomes a fault.
func (b *builder) scope(site string, wire func(in graph.Ref)) (g *graph.Graph) {
	outer := b.openScope
	g = &graph.Graph{}
	b.openScope = openScope{graph: g, names: map[nodeName]*graph.Node{}, site: outer.site}
	b.depth++
	defer func() {
		switch p := recover().(type) {
		case nil:
		case graph.Fault:
			b.faults = append(b.faults, p)
		default:
			b.fault(site, "the wiring function panicked: %v", p)
		}
		for _, check := range b.checks {
			check()
		}
		b.openScope = outer
		b.depth--
	}()
	input := b.add(site, &graph.Node{Name: graph.InputName, Kind: graph.Input, Ports: []string{""}})
	wire(graph.Ref{Node: input})
	return g
}

// add puts a node in the scope being wired.
func (b *builder) add(site string, n *graph.Node) *graph.Node {
	if n.Kind.Named() {
		b.checkName(site, "a "+n.Kind.Noun(), n.Name)
	}
	key := nodeName{name: n.Name, end: n.Kind == graph.End}
	switch first := b.names[key]; {
	case first == nil:
		b.names[key] = n
	case key.end:
		b.fault(site, "the outcome %q was already added at %s; Merge its wires", n.Name, first.Site)
	default:
		fault := graph.Faultf(graph.DuplicateName, site, "the name %q is already used at %s; give a step another with Named", n.Name, first.Site)
		fault.Name, fault.Node = n.Name, first
		b.report(fault)
	}
	n.Site = cmp.Or(b.site, site)
	n.Graph = b.graph
	b.graph.Nodes = append(b.graph.Nodes, n)
	return n
}

// declareKeys adds a step's state keys to the flow, in which one name must mean one key.
func (b *builder) declareKeys(site string, defs []*keyDef) []graph.Key {
	var keys []graph.Key
	for _, def := range defs {
		if def == nil {
			b.fault(site, "a key was not made by NewKey")
			continue
		}
		switch first := b.keys[def.Name]; {
		case first == nil:
			b.keys[def.Name] = def
			b.checkName(site, "a key", def.Name)
			b.checkType(site, fmt.Sprintf("the key %q", def.Name), def.typ)
			if def.Scope > graph.LocalScope {
				b.fault(site, "the key %q has an unknown scope", def.Name)
			}
		case first.Key != def.Key || first.typ != def.typ:
			b.fault(site, "two keys named %q differ in type, scope or reducer", def.Name)
		}
		keys = append(keys, def.Key)
	}
	return keys
}
