package reins

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/reins/reins/internal/codec"
)

// An encoded is the JSON of a value. A value on a wire is a Go value in a run with no
// store, and otherwise this or a [deferred]. Each reader then decodes a copy of its own, exactly as
// after a restart.
type encoded []byte

// A medium says whether a run's values are Go values or [encoded].
type medium bool

const (
	direct medium = false
	stored medium = true
)

// save returns a value as a wire carries it.
func save[T any](m medium, v T) (any, error) {
	if m == direct {
		return v, nil
	}
	return encode(v)
}

func encode[T any](v T) (_ any, err error) {
	defer recovered(&err)
	data, err := codec.Encode(&v)
	if err != nil {
		return nil, Permanent(errorf(ErrUnstorable, "cannot store a %T: %w", v, err))
	}
	return encoded(data), nil
}

// load reads a value from a wire, in either medium.
func load[T any](v any) (T, error) {
	if t, ok := v.(T); ok {
		return t, nil
	}
	if d, ok := v.(deferred); ok {
		return loadDeferred[T](d)
	}
	data, _ := v.(encoded)
	return decode[T](data)
}

func decode[T any](data encoded) (t T, err error) {
	defer recovered(&err)
	if err := json.Unmarshal(data, &t); err != nil {
		return t, Permanent(errorf(ErrUnstorable, "cannot read a stored %T: %w", t, err))
	}
	return t, nil
}

// fit checks a value from an earlier process against today's type for it.
func fit(t reflect.Type, data []byte, address string) (err error) {
	defer func() {
		if err != nil {
			err = errorf(ErrTypeChanged, "a stored value no longer fits the type %s: %w; restore the type and resume, or keep it with the flow's old version", t, err).at(address)
		}
	}()
	defer recovered(&err)
	return codec.Fit(t, data)
}

// same reports whether two stored values of a type are equal, even if the type
// encodes itself in no fixed order.
func same(t reflect.Type, a, b []byte) (equal bool) {
	defer recovered(new(error))
	x, y := reflect.New(t).Interface(), reflect.New(t).Interface()
	return bytes.Equal(a, b) || fit(t, a, "") == nil && json.Unmarshal(a, x) == nil && json.Unmarshal(b, y) == nil && reflect.DeepEqual(x, y)
}

func zeroOf(t reflect.Type) (encoded, error) { return codec.Encode(reflect.New(t).Interface()) }

// conform reads JSON from outside as a value of type t.
func conform(t reflect.Type, data []byte) (v encoded, err error) {
	defer recovered(&err)
	return codec.Conform(t, data)
}

// describer returns what people are shown for a T: its String, if it has one.
func describer[T any]() func(any) string {
	if _, ok := any(new(T)).(fmt.Stringer); !ok && !reflect.TypeFor[T]().Implements(reflect.TypeFor[fmt.Stringer]()) {
		return func(any) string { return "" }
	}
	return func(v any) string {
		t, _ := load[T](v) // A value that cannot be read fails the step that needs it.
		if s, ok := any(&t).(fmt.Stringer); ok {
			return storableText(fmt.Sprint(s)) // Sprint survives a panic in String
		}
		return storableText(fmt.Sprint(t))
	}
}
