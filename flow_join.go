package reins

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
)

// Merge rejoins wires that exclude each other, which [Build] proves.
func Merge[T any](first Wire[T], rest ...Wire[T]) Wire[T] {
	site := callSite()
	in := []graph.Ref{first.plain(site)}
	for _, w := range rest {
		in = append(in, w.plain(site))
	}
	return Wire[T]{b: first.b, ref: first.b.addJunction(site, graph.Merge, in, nil)}
}

// addJunction adds a merge or join. It is named after its inputs, so that its
// name does not depend on the order of declaration.
func (b *builder) addJunction(site string, kind graph.Kind, in []graph.Ref, c *code) graph.Ref {
	parts := make([]string, len(in))
	for i, ref := range in {
		parts[i] = ref.String()
	}
	first := kind.String() + "(" + digestID(5, parts...) + ")"
	// Junctions with the same inputs are twins. Each takes the digest of the name before it.
	twin := b.names[nodeName{name: first}]
	name := cmp.Or(b.lastTwin[twin], first)
	for b.names[nodeName{name: name}] != nil {
		name = kind.String() + "(" + digestID(5, name) + ")"
	}
	if twin != nil {
		b.lastTwin[twin] = name
	}
	n := b.add(site, &graph.Node{Name: name, Kind: kind, In: in, Ports: []string{""}, Code: c})
	return graph.Ref{Node: n}
}

// A combiner makes one value of the parts of a join, map or subflow.
type combiner func(m medium, t *machine.Task) (any, error)

// A Pair is the result of [Join].
type Pair[A, B any] struct {
	A A `json:"a"`
	B B `json:"b"`
}

// A Triple is the result of [Join3].
type Triple[A, B, C any] struct {
	A A `json:"a"`
	B B `json:"b"`
	C C `json:"c"`
}

// A Maybe is the value of an [Optional] wire, if it arrived.
type Maybe[T any] struct {
	Value   T    `json:"value"`
	Present bool `json:"present"`
}

// Optional marks an input of a join as one that it can do without.
func Optional[T any](w Wire[T]) Wire[Maybe[T]] {
	ref := w.plain(callSite())
	ref.Optional = true
	return Wire[Maybe[T]]{b: w.b, ref: ref, lift: func(v any) (Maybe[T], error) {
		if v == nil {
			return Maybe[T]{}, nil
		}
		value, err := load[T](v)
		return Maybe[T]{Value: value, Present: true}, err
	}}
}

// reader returns the function that reads the wire's part of a join.
func (w Wire[T]) reader() func(any) (T, error) {
	if w.lift != nil {
		return w.lift
	}
	return load[T]
}

func join[T any](site string, b *builder, in []graph.Ref, combine func(parts []any) (T, error)) Wire[T] {
	return Wire[T]{b: b, ref: b.addJunction(site, graph.Join, in, &code{combine: combining(combine)})}
}

// combining makes a combiner of a typed function.
func combining[T any](combine func(parts []any) (T, error)) combiner {
	carry := carrier[T]()
	return func(m medium, t *machine.Task) (any, error) {
		value, err := combine(t.Parts())
		if err != nil {
			return nil, err
		}
		return carry(m, value)
	}
}

// Join waits until both wires have resolved. It is skipped if a wire that is not
// [Optional] was skipped, or if nothing arrived at all.
func Join[A, B any](a Wire[A], b Wire[B]) Wire[Pair[A, B]] {
	site := callSite()
	readA, readB := a.reader(), b.reader()
	in := []graph.Ref{a.input(site), b.input(site)}
	combine := deferring(func(parts []any) (Pair[A, B], error) {
		x, errA := readA(parts[0])
		y, errB := readB(parts[1])
		return Pair[A, B]{A: x, B: y}, errors.Join(errA, errB)
	})
	return Wire[Pair[A, B]]{b: a.b, ref: a.b.addJunction(site, graph.Join, in, &code{combine: combine})}
}

// Join3 is [Join] for three wires.
func Join3[A, B, C any](a Wire[A], b Wire[B], c Wire[C]) Wire[Triple[A, B, C]] {
	site := callSite()
	readA, readB, readC := a.reader(), b.reader(), c.reader()
	return join(site, a.b, []graph.Ref{a.input(site), b.input(site), c.input(site)}, func(parts []any) (Triple[A, B, C], error) {
		x, errA := readA(parts[0])
		y, errB := readB(parts[1])
		z, errC := readC(parts[2])
		return Triple[A, B, C]{A: x, B: y, C: z}, errors.Join(errA, errB, errC)
	})
}

// JoinAll is [Join] for one or more wires of one type. The values keep their order.
func JoinAll[T any](wires ...Wire[T]) Wire[[]T] {
	site := callSite()
	if len(wires) == 0 {
		panic(graph.Fault{Site: site, Message: "JoinAll needs at least one wire"})
	}
	in := make([]graph.Ref, len(wires))
	readers := make([]func(any) (T, error), len(wires))
	for i, w := range wires {
		in[i] = w.input(site)
		readers[i] = w.reader()
	}
	return join(site, wires[0].b, in, listOf(func(i int, part any) (T, error) { return readers[i](part) }))
}

// listOf returns a function that reads each part into a list.
func listOf[T any](read func(i int, part any) (T, error)) func([]any) ([]T, error) {
	return func(parts []any) ([]T, error) {
		list := make([]T, len(parts))
		for i, part := range parts {
			item, err := read(i, part)
			if err != nil {
				return nil, err
			}
			list[i] = item
		}
		return list, nil
	}
}

// Derive gives a wire's value another form. It is no step: it has no name, is
// not drawn, and its result is not recorded but worked out again whenever the
// run is recovered. So fn must do no I/O, and always give the same result for
// the same value. Its error fails the run.
//
// If fn is changed, a waiting run keeps the value that a request showed or an effect
// was given. If the value also goes elsewhere, the run parks as [ErrFlowChanged].
func Derive[In, Out any](w Wire[In], fn func(In) (Out, error)) Wire[Out] {
	site := callSite()
	return derived(site, w.b, []graph.Ref{w.plain(site)}, func(parts []any) (out Out, _ error) {
		in, err := load[In](parts[0])
		if err != nil {
			return out, err
		}
		return fn(in)
	})
}

// Keep is [Derive] for a wire and an earlier one, whose value the steps between
// them have not passed on.
func Keep[T, In, Out any](earlier Wire[T], w Wire[In], fn func(T, In) (Out, error)) Wire[Out] {
	site := callSite()
	return derived(site, w.b, []graph.Ref{earlier.plain(site), w.plain(site)}, func(parts []any) (out Out, _ error) {
		kept, err := load[T](parts[0])
		if err != nil {
			return out, err
		}
		in, err := load[In](parts[1])
		if err != nil {
			return out, err
		}
		return fn(kept, in)
	})
}

// derived adds a value that is worked out from others. In the graph it is a join.
func derived[T any](site string, b *builder, in []graph.Ref, combine func(parts []any) (T, error)) Wire[T] {
	shared := isShared(reflect.TypeFor[T]())
	if !shared {
		b.checkType(site, "a derived value", reflect.TypeFor[T]())
	}
	w := join(site, b, in, combine)
	w.ref.Node.Derived = true
	codeOf(w.ref.Node).shared = shared
	return w
}

// A sharedValue never changes, and comes only from [Derive] or [Keep]. Wires pass it on as
// it is, where each reader of any other value decodes a copy. It cannot be an outcome,
// evidence or a step's result. Its JSON is what an [Interceptor] is shown. The values
// of flow files are of this kind.
type sharedValue interface {
	json.Marshaler
	Shared()
}

// isShared reports whether a type is a [sharedValue], or is a list, pair or failure that
// holds one. The engine makes those in maps, joins and Try.
func isShared(t reflect.Type) bool {
	marked := func(t reflect.Type) bool { return t.Implements(reflect.TypeFor[sharedValue]()) }
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if marked(f.Type) || f.Type.Kind() == reflect.Slice && marked(f.Type.Elem()) {
				return true
			}
		}
	}
	return marked(t) || t.Kind() == reflect.Slice && marked(t.Elem())
}

// carrier returns the function that puts a T on a wire. A shared value goes as it is,
// and any other is saved, so that each reader gets a copy of its own.
func carrier[T any]() func(medium, T) (any, error) {
	if isShared(reflect.TypeFor[T]()) {
		return func(_ medium, v T) (any, error) { return v, nil }
	}
	return save[T]
}

// checkRecorded refuses a shared value where the journal would have to hold it.
func checkRecorded[T any](b *builder, site, what string) {
	if t := reflect.TypeFor[T](); isShared(t) {
		b.fault(site, "%s would be a %s, which is Shared and so is never stored; Derive another value from it", what, t)
	}
}
