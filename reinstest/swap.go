package reinstest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/codec"
)

// A Swap says what happens in place of a step, by name: "lint" for every step
// and tool of that name, "review/lint" for one step, or "#post" for a
// [reins.Call] of a step that the flow does not declare as a tool. A step of a
// child follows the name of the child's flow, as in "collections/remind".
//
// The step keeps its retries, timeout and Reconcile. Unless it is [Real], its
// undo is counted and does nothing. A step that starts a child needs no Swap: the
// child then runs, and the swaps apply to its steps.
type Swap struct {
	name   string
	writes map[string][]json.RawMessage
	fault  error
	// run is nil for the step's own function. misuse fails the test, and err the step.
	run func(context.Context, reins.Invocation) (out json.RawMessage, err, misuse error)
}

// Replace runs fn in place of a step. The test fails when the step is reached if
// it does not return an Out, or if its input is not an In.
func Replace[In, Out any](name string, fn func(context.Context, In) (Out, error)) Swap {
	return Swap{name: name, run: func(ctx context.Context, call reins.Invocation) (_ json.RawMessage, err, misuse error) {
		if want := reflect.TypeFor[Out](); call.Output != want {
			return nil, nil, fmt.Errorf("it returns a %s, and its replacement a %s", call.Output, want)
		}
		var in In
		misuse = decodeStrictly(call.Input, &in)
		if misuse != nil {
			return nil, nil, fmt.Errorf("its input is not the %T that its replacement takes: %w", in, misuse)
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err, nil
		}
		data, misuse := codec.Encode(&out)
		return data, nil, misuse
	}}
}

// decodeStrictly refuses JSON that has fields which a V lacks.
func decodeStrictly[V any](data json.RawMessage, into *V) error {
	if err := codec.Fit(reflect.TypeFor[V](), data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Stub has a step succeed without running. It gives its input if that has the
// type of its result, and otherwise the zero value.
func Stub(name string) Swap { return Break(name, nil) }

// Break has every attempt at a step fail with err. As ever, that leaves a
// [reins.Once] effect in doubt unless err is [reins.Permanent] or [reins.NotApplied].
func Break(name string, err error) Swap {
	return Swap{name: name, run: func(context.Context, reins.Invocation) (json.RawMessage, error, error) { return nil, err, nil }}
}

// Real lets an effect and its undo run.
func Real(name string) Swap { return Swap{name: name} }

// Writing returns s, which also writes value to the step's state key of that
// name.
func Writing[V any](s Swap, key string, value V) Swap {
	data, err := codec.Encode(&value)
	if err != nil {
		s.fault = err
	}
	writes := map[string][]json.RawMessage{}
	maps.Copy(writes, s.writes)
	writes[key] = append(slices.Clip(writes[key]), data)
	s.writes = writes
	return s
}

// names returns the ways to name the step that an invocation is of. The prefix is its flow's.
func names(call reins.Invocation, prefix string) []string {
	if call.Call {
		return []string{call.Name, "#" + call.Name}
	}
	return []string{call.Name, prefix + address.Path(call.Address)}
}

// checkStep says so if no flow of the family has a step or tool of that name.
func (p *plan) checkStep(name string) error {
	var known []string
	for _, part := range p.parts {
		for n := range part.graph.All {
			if n.Kind.IsStep() {
				known = append(known, n.Name, p.prefix(part.flow)+n.Path())
			}
			for _, tool := range n.Tools {
				known = append(known, tool.Name)
			}
		}
	}
	if slices.Contains(known, name) || strings.HasPrefix(name, "#") {
		return nil
	}
	slices.Sort(known)
	return fmt.Errorf("the flow has no step or tool %q; it has %s", name, strings.Join(slices.Compact(known), ", "))
}

type swaps struct {
	all  []Swap
	used sync.Map // It has the names of the swaps that a run has used.
}

func (p *plan) checkSwaps(t T) *swaps {
	t.Helper()
	set := &swaps{all: slices.Clone(p.Steps)}
	for _, s := range set.all {
		if err := p.checkStep(s.name); err != nil {
			t.Fatalf("%v", err)
		}
		if s.fault != nil {
			t.Fatalf("a write of %q cannot be stored: %v", s.name, s.fault)
		}
		if strings.HasPrefix(s.name, "#") { // The graph cannot vouch for its spelling.
			t.Cleanup(func() {
				if _, used := set.used.Load(s.name); !used {
					t.Errorf("no run made the call %q; check its spelling", s.name)
				}
			})
		}
	}
	return set
}

func (set *swaps) find(call attempt) (match Swap, found bool) {
	for _, s := range set.all {
		if slices.Contains(call.names, s.name) {
			set.used.Store(s.name, true)
			match, found = s, true
		}
	}
	return match, found
}
