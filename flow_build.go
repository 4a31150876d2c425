package reins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/reins/reins/internal/graph"
)

// Build calls wire to declare a flow's graph, and checks the graph and its
// rules. The error lists every fault, each with the file and line that caused
// it. Raise the version, which starts at 1, when the graph's shape changes.
func Build[In, Out any](name string, version int, wire func(in Wire[In], end *Ends[Out]), rules ...Rule) (*Flow[In, Out], error) {
	site := callSite()
	b := &builder{
		flow:         name,
		input:        reflect.TypeFor[In](),
		checkedTypes: map[reflect.Type]bool{},
		keys:         map[string]*keyDef{},
		lastTwin:     map[*graph.Node]string{},
	}
	b.checkName(site, "the flow", name)
	if version < 1 {
		b.fault(site, "the version is %d and must be at least 1", version)
	}
	b.checkType(site, "the input", reflect.TypeFor[In]())
	g := b.scope(site, func(in graph.Ref) { wire(Wire[In]{b: b, ref: in}, &Ends[Out]{b: b}) })
	for _, r := range rules {
		g.Rules = append(g.Rules, &r.rule)
	}
	b.faults = append(b.faults, g.Link()...)
	b.faults = append(b.faults, g.Check()...)
	if len(b.faults) > 0 {
		// Package flowfile unwraps the faults, to word them for a reader of YAML.
		errs := make([]error, len(b.faults))
		for i, fault := range b.faults {
			errs[i] = fault
		}
		return nil, fmt.Errorf("flow %q cannot be built:\n%w", name, errors.Join(errs...))
	}
	return &Flow[In, Out]{flowDef: flowDef{
		name:        name,
		version:     version,
		graph:       g,
		shape:       g.Shape(),
		keys:        b.keys,
		in:          reflect.TypeFor[In](),
		out:         reflect.TypeFor[Out](),
		describe:    describer[Out](),
		checker:     checkerOf(reflect.TypeFor[In]()),
		live:        g.Find(func(n *graph.Node) bool { return n.MaxAge > 0 }) != nil,
		usesModel:   g.Find(func(n *graph.Node) bool { return n.Model }) != nil,
		converses:   g.Find(nodeConverses) != nil,
		hasRace:     g.Find(func(n *graph.Node) bool { return n.Kind == graph.Race }) != nil,
		limitsSteps: g.Find(func(n *graph.Node) bool { return n.Kind.IsStep() && codeOf(n).step.limit != nil }) != nil,
		derivations: derivationsOf(g),
		asks:        asksOf(g),
		children:    childrenOf(g),
		needsStore:  g.Find(nodeNeedsStore),
	}}, nil
}

func nodeConverses(n *graph.Node) bool {
	return n.Kind.IsStep() && usesThread(codeOf(n).step.uses)
}

// nodeNeedsStore reports whether a node waits for the outside, starts another run or makes
// an effect that must not be repeated. None is safe in a run that a crash would forget.
func nodeNeedsStore(n *graph.Node) bool {
	toolNeedsStore := func(t graph.Tool) bool { return t.Kind == graph.Once || t.Gated }
	return n.Kind == graph.Once || n.Kind.Asks() || n.Kind == graph.Wait || n.Child != nil || n.Renews ||
		slices.ContainsFunc(n.Tools, toolNeedsStore)
}

// Must returns the flow from [Build], or panics with its faults. Use it to keep a
// flow in a package-level variable.
func Must[In, Out any](flow *Flow[In, Out], err error) *Flow[In, Out] {
	if err != nil {
		panic(err)
	}
	return flow
}

// Ends collects a flow's named outcomes. Every run reaches exactly one.
type Ends[T any] struct{ b *builder }

// Add makes a wire the outcome of the given name.
func (e *Ends[T]) Add(name string, w Wire[T]) { e.add(callSite(), name, w, false) }

// AddNegative is Add for an outcome that must not read as success, such as
// "rejected". The command line exits with 4 for it.
func (e *Ends[T]) AddNegative(name string, w Wire[T]) { e.add(callSite(), name, w, true) }

func (e *Ends[T]) add(site, name string, w Wire[T], negative bool) {
	b := w.builder(site)
	if b != e.b || b.depth > 1 {
		e.b.fault(site, "outcome %q is added from inside a body or another flow; return the wire from the body instead", name)
		return
	}
	b.checkName(site, "an outcome", name)
	checkRecorded[T](b, site, "an outcome")
	b.add(site, &graph.Node{Name: name, Kind: graph.End, Negative: negative, In: []graph.Ref{w.plain(site)}})
}

// A Rule is a promise about every route through a flow, which [Build] proves and
// a run checks again before the step starts. Rules name steps, and arms as in
// "route.safe"; what lies in a body or subflow is named as in "review/lint".
// A rule that names a step of a [Child] or a [Detach] holds for the step that starts it.
// They cover the graph's structure, not what a predicate computes.
type Rule struct{ rule graph.Rule }

// OnlyAfter demands that whenever step runs, one of the named steps has
// succeeded, or arms been taken, on a path that feeds it: in the same loop pass
// or map item, or in an enclosing scope.
func OnlyAfter(step string, oneOf ...string) Rule {
	return Rule{rule: graph.Rule{Kind: graph.OnlyAfter, Step: step, Others: slices.Clone(oneOf), Site: callSite()}}
}

// NeverBoth demands that no run of the flow starts both steps. A step that the
// refresh of a [Step.Live] value takes back has changed nothing, and no longer counts.
func NeverBoth(a, b string) Rule {
	return Rule{rule: graph.Rule{Kind: graph.NeverBoth, Step: a, Others: []string{b}, Site: callSite()}}
}

// NoPath demands that no wires lead from a step or arm to a step.
func NoPath(from, to string) Rule {
	return Rule{rule: graph.Rule{Kind: graph.NoPath, Step: to, Others: []string{from}, Site: callSite()}}
}

// At has Build report the rule at a site, as [Wire.At] does.
func (r Rule) At(site string) Rule {
	r.rule.Site = site
	return r
}

// A Definition describes a flow that is built from a file, whose Go types say too little.
type Definition[In any] struct {
	// Source is all that the flow was built from, as JSON. Each run's journal holds it
	// as [Info.Source], and the run goes on only with a flow that has the same source.
	// An engine need not list the flow if [Config.Restore] builds it from the source.
	Source json.RawMessage
	// InputSchema and OutputSchema replace the schemas of the Go types.
	InputSchema, OutputSchema json.RawMessage
	// Admit checks an input before its run exists, and returns it as it is stored.
	Admit func(In) (In, error)
	// Unique is the function of [Flow.UniqueBy], and may refuse the input.
	Unique func(In) (string, error)
}

// A definition is a [Definition] without its type parameter.
type definition struct {
	source, inSchema, outSchema json.RawMessage
	admit                       func(m medium, input any) (any, error)
}

// Defined returns the flow with a definition.
func (f *Flow[In, Out]) Defined(d Definition[In]) *Flow[In, Out] {
	defined := *f
	defined.definition = definition{inSchema: d.InputSchema, outSchema: d.OutputSchema}
	if d.Source != nil {
		// Marshalling compacts and escapes the source as a journal does, so the two compare equal.
		defined.source, _ = json.Marshal(d.Source)
	}
	if d.Admit != nil {
		defined.admit = func(m medium, v any) (any, error) {
			in, err := load[In](v)
			if err == nil {
				in, err = d.Admit(in)
			}
			if err != nil {
				return nil, unfitInput(f.name, err)
			}
			return save(m, in)
		}
	}
	if d.Unique != nil {
		defined.unique = namer(f.name, d.Unique)
	}
	return &defined
}

func unfitInput(flow string, err error) error {
	return errorf(ErrInvalid, "the input does not fit flow %q: %w", flow, err)
}

// builtFrom returns the flows that have the source that a run started on. It fails
// if there are none. Any flow will do for a run that recorded no source.
func builtFrom(flows []*flowDef, info *Info) ([]*flowDef, error) {
	if info.Source == nil {
		return flows, nil
	}
	flows = slices.DeleteFunc(slices.Clone(flows), func(f *flowDef) bool { return !bytes.Equal(f.source, info.Source) })
	if len(flows) == 0 {
		return nil, errorf(ErrFlowChanged, "the run started on another definition of flow %q; have Config.Restore build the one in its Source, and resume", info.Flow)
	}
	return flows, nil
}

// callSite returns the file and line that called the function which calls it.
// For wiring within a ready-made pattern, that is where the pattern was used.
func callSite() string {
	const directCaller = 2
	root := sourceDir()
	for skip := directCaller; ; skip++ {
		_, file, line, _ := runtime.Caller(skip)
		dir := path.Dir(file)
		// A pattern wires its bodies in callbacks, so this package's frames lie between its own.
		inLibrary := dir == root+"/agent/pattern" || dir == root && skip > directCaller
		if !inLibrary || strings.HasSuffix(file, "_test.go") {
			return file + ":" + strconv.Itoa(line)
		}
	}
}

// sourceDir returns this package's folder, as stack frames spell it.
var sourceDir = sync.OnceValue(func() string {
	_, file, _, _ := runtime.Caller(0)
	return path.Dir(file)
})
