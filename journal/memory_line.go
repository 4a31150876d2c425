package journal

import (
	"cmp"
	"slices"
)

// A memQueued is a wait or a message in a [memLine].
type memQueued[T any] interface {
	// compare gives the order of the line, in which no two are equal.
	compare(other T) int
	// end is the time, in microseconds, from which it no longer matches.
	end() int64
}

// A memLine holds the waits of a box that have no message, or its free messages.
// Those that a search finds to have ended are set aside, so that later searches
// need not step over them again. They still match a search for an earlier time.
type memLine[T memQueued[T]] struct {
	current []T // in the line's order
	passed  []T // by their ends
}

func (*memLine[T]) byEnd(a, b T) int { return cmp.Or(cmp.Compare(a.end(), b.end()), a.compare(b)) }

func (l *memLine[T]) empty() bool { return len(l.current)+len(l.passed) == 0 }

func (l *memLine[T]) add(v T) { l.current = withSorted(l.current, v, T.compare) }

func (l *memLine[T]) remove(v T) {
	l.current = withoutSorted(l.current, v, T.compare)
	l.passed = withoutSorted(l.passed, v, l.byEnd)
}

// first returns the first in line that ends after the given time and fits.
func (l *memLine[T]) first(at int64, fits func(T) bool) (first T, found bool) {
	for len(l.current) > 0 && l.current[0].end() <= at {
		l.passed = withSorted(l.passed, l.current[0], l.byEnd)
		l.current = l.current[1:]
	}
	i := slices.IndexFunc(l.current, func(v T) bool { return v.end() > at && fits(v) })
	if i >= 0 {
		first, found = l.current[i], true
	}
	for _, v := range slices.Backward(l.passed) {
		if v.end() <= at {
			break
		}
		if fits(v) && (!found || v.compare(first) < 0) {
			first, found = v, true
		}
	}
	return first, found
}

func withSorted[T any](sorted []T, v T, order func(a, b T) int) []T {
	i, _ := slices.BinarySearchFunc(sorted, v, order)
	return slices.Insert(sorted, i, v)
}

func withoutSorted[T any](sorted []T, v T, order func(a, b T) int) []T {
	i, found := slices.BinarySearchFunc(sorted, v, order)
	switch {
	case !found:
		return sorted
	case i == 0: // This is the usual case, and needs no copy.
		return sorted[1:]
	}
	return slices.Delete(sorted, i, i+1)
}
