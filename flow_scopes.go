package reins

import (
	"reflect"
	"slices"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
)

// endAt makes a wire an end of the body being wired.
func (w Wire[T]) endAt(site, name string) { w.feed(site, &graph.Node{Name: name, Kind: graph.End}) }

// body wires a scope that has one end.
func body[In, Out any](b *builder, site string, wire func(Wire[In]) Wire[Out]) *graph.Graph {
	return b.scope(site, func(in graph.Ref) { wire(Wire[In]{b: b, ref: in}).endAt(site, graph.Done) })
}

// Limits bounds a [Map]. Both fields are mandatory.
type Limits struct {
	// Items is the most items. A longer list fails with [ErrTooManyItems] before any starts.
	Items int
	// Concurrency is the most items at work at once. An item that only waits for
	// a person or sleeps gives up its place, and takes one again before its next step.
	// With 1 the items run strictly in order: each ends before the next begins.
	Concurrency int
}

// Map runs a body for each item of a list. The results keep the items' order.
// If an item fails, the others are stopped and the map fails.
func Map[In, Out any](w Wire[[]In], name string, limits Limits, each func(item Wire[In]) Wire[Out]) Wire[[]Out] {
	site := callSite()
	b := w.builder(site)
	if limits.Items < 1 || limits.Concurrency < 1 {
		b.fault(site, "map %q needs a bound of at least 1 on both its items and its concurrency", name)
	}
	carry := carrier[In]()
	split := func(m medium, v any) ([]any, error) {
		list, err := load[[]In](v)
		if len(list) > limits.Items {
			return nil, errorf(ErrTooManyItems, "the list has %d items and the bound is %d", len(list), limits.Items)
		}
		if err != nil {
			return nil, err
		}
		items := make([]any, len(list))
		for i := range list {
			items[i], err = carry(m, list[i])
			if err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	results := listOf(func(_ int, part any) (Out, error) { return load[Out](part) })
	n := w.feed(site, &graph.Node{
		Name:        name,
		Kind:        graph.Map,
		Ports:       []string{""},
		Bound:       limits.Items,
		Concurrency: limits.Concurrency,
		Bodies:      []*graph.Graph{body(b, site, each)},
		Code:        &code{split: split, combine: combining(results)},
	})
	return port[[]Out](b, n, 0)
}

// Loop runs a body until a pass ends on its done wire. A pass that ends on its
// again wire hands that value to the next pass or, after the last one that the
// bound allows, to exhausted.
func Loop[T, Out any](w Wire[T], name string, bound int, pass func(in Wire[T]) (again Wire[T], done Wire[Out])) (done Wire[Out], exhausted Wire[T]) {
	site := callSite()
	b := w.builder(site)
	if bound < 1 {
		b.fault(site, "loop %q needs a bound of at least 1 pass", name)
	}
	g := b.scope(site, func(in graph.Ref) {
		again, done := pass(Wire[T]{b: b, ref: in})
		again.endAt(site, graph.Again)
		done.endAt(site, graph.Done)
	})
	n := w.feed(site, &graph.Node{Name: name, Kind: graph.Loop, Ports: []string{graph.Done, graph.Exhausted}, Bound: bound, Bodies: []*graph.Graph{g}, Code: &code{}})
	return port[Out](b, n, 0), port[T](b, n, 1)
}

// Race gives a wire's value to each contender and passes on the first success.
// The others are stopped, though an effect that has started is left to finish.
// If all fail, the race fails with [ErrRaceLost].
func Race[In, Out any](w Wire[In], name string, contenders ...func(in Wire[In]) Wire[Out]) Wire[Out] {
	site := callSite()
	b := w.builder(site)
	if len(contenders) < 2 {
		b.fault(site, "race %q needs at least two contenders", name)
	}
	n := &graph.Node{Name: name, Kind: graph.Race, Ports: []string{""}, Code: &code{}}
	for _, wire := range contenders {
		n.Bodies = append(n.Bodies, body(b, site, wire))
	}
	return port[Out](b, w.feed(site, n), 0)
}

// A Finish is where one contender of [RaceArms] can end. See [Win].
type Finish struct {
	race, input *graph.Node // The input is the first node of the contender.
}

// RaceArms is a [Race] whose winner decides the route. Each contender ends by calling [Win]
// for each way that it can finish. So the arms may differ in type, and a rule can rely on
// what the winner did, such as getting an approval.
func RaceArms[In any](w Wire[In], name string, contenders ...func(in Wire[In], finish *Finish)) {
	site := callSite()
	b := w.builder(site)
	if len(contenders) < 2 {
		b.fault(site, "race %q needs at least two contenders", name)
	}
	n := w.feed(site, &graph.Node{Name: name, Kind: graph.Race, Code: &code{}})
	for _, wire := range contenders {
		n.Bodies = append(n.Bodies, b.scope(site, func(in graph.Ref) {
			wire(Wire[In]{b: b, ref: in}, &Finish{race: n, input: in.Node})
		}))
	}
	if len(n.Ports) == 0 {
		b.fault(site, "no contender of race %q calls Win", name)
		n.Ports = []string{""}
	}
}

// Win ends a contender of [RaceArms] at a wire. It returns a new arm of the race, for use
// after the race, which gets the wire's value if the contender comes here first.
func Win[T any](finish *Finish, arm string, w Wire[T]) Wire[T] {
	site := callSite()
	b, race := w.builder(site), finish.race
	if finish.input.Graph != b.graph {
		b.fault(site, "the arm %q is added from outside its contender, or from a body within it", arm)
		return w
	}
	b.checkName(site, "an arm", arm)
	if arm == graph.Failed || slices.Contains(race.Ports, arm) {
		b.fault(site, "race %q cannot have the arm %q, since that name is taken", race.Name, arm)
	}
	w.endAt(site, arm)
	race.Ports = append(race.Ports, arm)
	return port[T](b, race, len(race.Ports)-1)
}

// Group is a [Subflow] that is wired in place, so that [Catch] can cover several steps.
// Its one outcome is "done".
func Group[In, Out any](w Wire[In], name string, steps func(in Wire[In]) Wire[Out]) Wire[Ended[Out]] {
	site := callSite()
	b := w.builder(site)
	n := w.feed(site, &graph.Node{
		Name:   name,
		Kind:   graph.Subflow,
		Ports:  []string{""},
		Bodies: []*graph.Graph{body(b, site, steps)},
		Code:   &code{combine: ending[Out]()},
	})
	return port[Ended[Out]](b, n, 0)
}

// Catch is [Try] for a map, loop, race or group, which it knows by the wire that goes in
// and any wire that comes out. It returns the arm "failed", which a failure takes once all
// the work within has stopped. A race fails only if every contender does. An effect
// that is in doubt takes no arm, and a cancel is never caught.
func Catch[In, Out any](in Wire[In], out Wire[Out]) (failed Wire[Failure[In]]) {
	site := callSite()
	b, n := out.builder(site), out.plain(site).Node
	switch {
	case n.Bodies == nil || n.In[0] != in.ref:
		b.fault(site, "Catch needs the input and an output of one map, loop, race or group; for a step, use Try")
	case n.Catches():
		b.fault(site, "the failure of %s %q is already caught", n.Kind, n.Name)
	default:
		return addFailedArm[In](b, n)
	}
	return port[Failure[In]](b, n, 0)
}

// Ended is how a subflow ended.
type Ended[T any] struct {
	Outcome  string `json:"outcome"`
	Negative bool   `json:"negative"`
	Output   T      `json:"output"`
}

// Subflow returns a built flow as a step, named as the flow is. It runs within
// its parent's run, and its rules hold for each use. Under [Try], a failure
// takes the failed arm once the rest of the subflow has stopped.
func Subflow[In, Out any](flow *Flow[In, Out]) Step[In, Ended[Out]] {
	def := stepDef{kind: graph.Subflow, in: reflect.TypeFor[In](), out: reflect.TypeFor[Ended[Out]]()}
	if flow != nil {
		def.name, def.flow = flow.name, &flow.flowDef
	}
	def.combine = ending[Out]()
	return Step[In, Ended[Out]]{def: &def}
}

// ending returns the combiner that says how a subflow ended.
func ending[Out any]() combiner {
	carry := carrier[Ended[Out]]()
	return func(m medium, t *machine.Task) (any, error) {
		out, err := load[Out](t.Parts()[0])
		if err != nil {
			return nil, err
		}
		return carry(m, Ended[Out]{Outcome: t.End().Name, Negative: t.End().Negative, Output: out})
	}
}
