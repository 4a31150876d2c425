package reins

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/graph"
)

// An Interceptor is asked before each attempt at a step, call or undo, under that
// attempt's context. It returns what stands in for the function, or an error for
// the attempt to fail with, or neither, to let the function run. It must be safe
// for concurrent use. Switches, requests and rules are never intercepted.
type Interceptor func(ctx context.Context, in Invocation) (*StandIn, error)

// An Invocation is an attempt that is about to be made.
type Invocation struct {
	Attempt
	Name      string // It is the step's name.
	Pure      bool
	Effect    bool // An undo is an effect too.
	Call      bool
	Undo      bool
	UsesModel bool // It is a step that has declared so.
	ModelCall bool // It is a call to a model, whose result is a model.Response.
	Child     bool // It is an effect that starts a child run, whose own steps are intercepted in their turn, or an undo that only cancels one.
	Live      bool // Its result has a maximum age.
	Inherited bool // Its run is a child or a successor, which has the interceptor of the run that started it.
	// Approval is set only in a replay, where the interceptor is also told
	// of a call that asks for one. What it returns is then ignored.
	Approval bool
	Input    json.RawMessage
	State    map[string]json.RawMessage // It has the keys that the step reads, if they have a value.
	Output   reflect.Type               // It is nil for an undo.
	SameType bool                       // The input has that type too.
}

// A StandIn is the result of a function that does not run.
type StandIn struct {
	// Output must fit the function's type. Nil means the input, if that has the
	// same type, and otherwise the zero value.
	Output json.RawMessage
	// Writes are to the step's state keys, by name, as [Event.Written] gives them.
	Writes map[string][]json.RawMessage
}

// WithInterceptor returns a context under which runs, which need a journal, are
// intercepted. A run records that it started so, and parks rather than go on
// with no interceptor: see [Setup.Context].
func WithInterceptor(ctx context.Context, i Interceptor) context.Context {
	return context.WithValue(ctx, interceptorKey{}, i)
}

type (
	interceptorKey struct{}
	// isolatedKey marks trials, which neither see nor touch their flow's other runs. It is
	// a key of its own, so that another interceptor cannot take the mark away.
	isolatedKey struct{}
)

func interceptorOf(ctx context.Context) Interceptor {
	i, _ := ctx.Value(interceptorKey{}).(Interceptor)
	return i
}

func isIsolated(ctx context.Context) bool { return ctx.Value(isolatedKey{}) != nil }

// intercepted is the function of an attempt in a run that has an interceptor.
func (f *frame) intercepted() (any, error) {
	w := f.work
	stand, err := w.run.interceptor(f, w.invocation(Current(f)))
	switch {
	case err != nil:
		return nil, err
	case stand == nil:
		return w.def.run(f, stored, w.in)
	}
	out, err := f.standIn(stand)
	if err != nil {
		return nil, Permanent(errorf(ErrInvalid, "what stands in for it does not fit: %w", err))
	}
	return out, nil
}

// input returns the JSON of the work's input, in a run that has a store.
func (w *work) input() encoded {
	in, _ := undeferred(w.in) // A value that is too large is shown as none.
	input, ok := in.(encoded)
	if !ok && in != nil { // The value is a shared one, which wires do not encode.
		input, _ = codec.Encode(&in)
	}
	return input
}

func (w *work) invocation(at Attempt) Invocation {
	in := Invocation{Attempt: at, Input: json.RawMessage(w.input()), Call: w.role == callRole, Undo: w.role == undoRole}
	in.Inherited = w.run.isInherited()
	def := w.def
	if def == nil {
		return in
	}
	in.Name, in.Pure, in.Effect, in.UsesModel, in.Live = def.name, w.kind == graph.Pure, w.kind.IsEffect(), def.model, def.live
	in.ModelCall = in.Call && def.meter != nil && def.meter.most().Turns > 0
	in.Child = def.child != nil
	if in.Undo {
		in.Child = def.undoOnlyCancels
	}
	in.Output, in.SameType = def.wireType(), def.out == def.in
	for i, seen := range w.seen {
		if value, ok := seen.(encoded); ok {
			if in.State == nil {
				in.State = map[string]json.RawMessage{}
			}
			in.State[def.reads[i].Name] = json.RawMessage(value)
		}
	}
	return in
}

func (f *frame) standIn(stand *StandIn) (any, error) {
	w := f.work
	var all []storedWrite
	for _, key := range slices.Sorted(maps.Keys(stand.Writes)) {
		for _, value := range stand.Writes[key] {
			write, err := w.writesFor(map[string]json.RawMessage{key: value})
			if err != nil {
				return nil, err
			}
			all = append(all, write...)
		}
	}
	writes, err := w.run.loadWrites(all, w.address)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	f.writes = append(f.writes, writes...) // They follow any that the interceptor has made itself.
	f.mu.Unlock()
	switch t := w.def.out; {
	case t == nil:
		return nil, nil
	case stand.Output != nil:
		return conform(t, stand.Output)
	case t == w.def.in:
		return undeferred(w.in)
	default:
		return zeroOf(t)
	}
}
