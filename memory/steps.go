package memory

import (
	"context"
	"errors"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// Put returns an idempotent effect that remembers a text, and passes its input on.
// When it is repeated after a crash, it does not overwrite a newer text.
func Put(name string) reins.Step[Entry, Entry] {
	return reins.Idempotent(name, InStep(func(ctx context.Context, s *Store, e Entry) (Entry, error) { return e, s.Put(ctx, e) }))
}

// Get returns a step that looks up an item. The journal keeps what it read.
func Get(name string) reins.Step[Ref, Lookup] {
	return reins.Func(name, InStep(func(ctx context.Context, s *Store, r Ref) (Lookup, error) { return s.Get(ctx, r) }))
}

// Search returns a step that does what [Store.Search] does. The journal keeps what it read.
func Search(name string) reins.Step[Query, []Item] {
	return reins.Func(name, InStep(func(ctx context.Context, s *Store, q Query) ([]Item, error) { return s.Search(ctx, q) }))
}

// Forget returns an idempotent effect that erases an item. When it is repeated after a
// crash, it does not erase a newer one.
func Forget(name string) reins.Step[Ref, Forgotten] {
	return reins.Idempotent(name, InStep(func(ctx context.Context, s *Store, r Ref) (Forgotten, error) { return s.Forget(ctx, r) }))
}

// InStep returns the function for a step of your own, which gives use the memory of the step's
// run, and waits out an outage of the store. If use writes, make the step [reins.Idempotent].
// Within one step, a write that equals an earlier one counts as its repeat.
func InStep[In, Out any](use func(context.Context, *Store, In) (Out, error)) func(context.Context, In) (Out, error) {
	cache := memories.NewCache()
	return func(ctx context.Context, in In) (Out, error) {
		s := &Store{engine: reins.Internal(sibling.Key{}).EngineOf(ctx), cache: cache, once: reins.Current(ctx).Key}
		out, err := use(ctx, s, in)
		if errors.Is(err, journal.ErrUnavailable) {
			err = reins.Postpone(err)
		}
		return out, err
	}
}
