// Package openset holds things that open and close, such as a run's requests, and lists
// those that are open without sorting them all again.
package openset

import "slices"

// A Set has values by key. Its zero value is empty. It is not safe for concurrent use.
type Set[T any] struct {
	byKey map[string]*item[T]
	items []*item[T] // It may have closed ones.
	mixed bool       // Something was added since items was sorted.
}

type item[T any] struct {
	value  T
	closed bool
}

// Len returns how many values are open.
func (s *Set[T]) Len() int { return len(s.byKey) }

// Get returns the value of a key, which the caller may change in place, or nil.
func (s *Set[T]) Get(key string) *T {
	if it := s.byKey[key]; it != nil {
		return &it.value
	}
	return nil
}

// Open adds a value, in place of any that has its key.
func (s *Set[T]) Open(key string, value T) {
	s.Close(key)
	if s.byKey == nil {
		s.byKey = map[string]*item[T]{}
	}
	if len(s.items) > 2*len(s.byKey) { // A set that is never listed must not grow for ever.
		s.dropClosed()
	}
	it := &item[T]{value: value}
	s.byKey[key], s.items, s.mixed = it, append(s.items, it), true
}

// Close removes the value of a key, if there is one.
func (s *Set[T]) Close(key string) {
	if it := s.byKey[key]; it != nil {
		it.closed = true
		delete(s.byKey, key)
	}
}

func (s *Set[T]) dropClosed() {
	s.items = slices.DeleteFunc(s.items, func(it *item[T]) bool { return it.closed })
}

// List returns the open values, or nil if there are none. The order must be the same in every call.
func (s *Set[T]) List(order func(a, b *T) int) []T {
	s.dropClosed()
	if len(s.items) == 0 {
		return nil
	}
	if s.mixed {
		slices.SortFunc(s.items, func(a, b *item[T]) int { return order(&a.value, &b.value) })
		s.mixed = false
	}
	values := make([]T, len(s.items))
	for i, it := range s.items {
		values[i] = it.value
	}
	return values
}
