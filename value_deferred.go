package reins

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/internal/sibling"
)

// A value that grows with each pass of a loop would cost its whole size at every step that
// encodes, decodes or records it. So a step of package pattern records an abridged result,
// which has only what is new, and its wire carries the whole value unencoded.

// A deferred is a value of a stored run that is encoded only where it must be.
type deferred struct {
	read func() (any, error) // Each call returns a copy of its own, as decoding would.
	size int                 // It is the size of all that the value is made from, as JSON.
}

// mostDeferred is the size from which a value is encoded at once. So one that is past the limit
// fails where it is made, and not at the run's end, when it is too late to undo anything.
// The margin is for what a join puts around its parts.
const mostDeferred = codec.MaxSize - 1<<20

// deferFrom returns what a wire carries for the value that read makes of other wires' values.
func deferFrom(read func() (any, error), sources ...any) (any, error) {
	d := deferred{read: read}
	for _, source := range sources {
		switch source := source.(type) {
		case encoded:
			d.size += len(source)
		case deferred:
			d.size += source.size
		}
	}
	if d.size >= mostDeferred {
		return undeferred(d)
	}
	return d, nil
}

func isDeferred(v any) bool {
	_, is := v.(deferred)
	return is
}

// loadDeferred is [load] for a deferred value.
func loadDeferred[T any](d deferred) (T, error) {
	v, err := d.read()
	t, _ := v.(T) // A wire has one type.
	return t, err
}

// undeferred encodes a deferred value, and returns any other as it is.
func undeferred(v any) (any, error) {
	d, is := v.(deferred)
	if !is {
		return v, nil
	}
	whole, err := d.read()
	if err != nil {
		return nil, err
	}
	return encode(whole)
}

// takesDeferred reports whether a node only reads its input. Any other may record it.
func takesDeferred(n *graph.Node) bool {
	return n.Kind == graph.Switch || (n.Kind == graph.Pure || n.Kind == graph.Func) && n.Child == nil
}

// deferring is [combining] for a join that stays deferred if a part is.
func deferring[T any](combine func(parts []any) (T, error)) combiner {
	atOnce := combining(combine)
	if isShared(reflect.TypeFor[T]()) {
		return atOnce
	}
	return func(m medium, t *machine.Task) (any, error) {
		if m == direct || !slices.ContainsFunc(t.Parts(), isDeferred) {
			return atOnce(m, t)
		}
		parts := slices.Clone(t.Parts()) // The machine reuses its tasks.
		return deferFrom(func() (any, error) { return combine(parts) }, parts...)
	}
}

// expanded returns what a step with an abridged result puts on its wire.
func (w *work) expanded(result any) (_ any, err error) {
	defer recovered(&err)
	data, isStored := result.(encoded)
	if isStored && !sibling.IsAbridged(data) {
		return result, nil
	}
	in, err := loadAs(w.def.in, w.in)
	if err == nil {
		result, err = loadAs(w.def.out, result)
	}
	if err != nil {
		return nil, err
	}
	whole := w.def.expand(in, result)
	if !isStored {
		return whole(), nil
	}
	return deferFrom(func() (any, error) { return whole(), nil }, w.in, data)
}

// loadAs is [load] for a type that is known only when the program runs.
func loadAs(t reflect.Type, v any) (any, error) {
	switch v := v.(type) {
	case deferred:
		return v.read()
	case encoded:
		ptr := reflect.New(t)
		err := json.Unmarshal(v, ptr.Interface())
		return ptr.Elem().Interface(), err
	}
	return v, nil
}

// A definable is a pointer to a [Step] of any types.
type definable interface {
	defined() *stepDef
	define(*stepDef)
}

func (s *Step[In, Out]) define(def *stepDef) { s.def, def.whole = def, reflect.TypeFor[Out]() }

// wireType returns the type that users know for a step's result, even if that is recorded abridged.
func (def *stepDef) wireType() reflect.Type { return cmp.Or(def.whole, def.out) }

// abridges reports whether a node is a step that may record an abridged result.
func abridges(n *graph.Node) bool {
	return n.Kind == graph.Pure && codeOf(n).step.expand != nil
}

// Abridge makes step do what abridging does, which is a pure step with the same input. The
// journal has the result of abridging, and the wire has what expand makes of that.
func (hooks) Abridge(step, abridging definable, expand sibling.Expand) {
	def := *abridging.defined()
	def.expand = expand
	step.define(&def)
}
