package chat

import (
	"context"
	"iter"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
)

// Watch says which parts [Stream] yields. The zero value means all, until the turn has
// ended or needs someone.
type Watch struct {
	// After skips the parts up to this index. A reader that reconnects gives the last that it has.
	After int
	// ToEnd stays with a turn that waits for a person or an event, or is parked, until it ends.
	ToEnd bool
	// Until, once closed, ends the stream as soon as it has caught up.
	Until <-chan struct{}
}

// Stream yields the parts of a run from its journal, whichever process advances the run. A
// reader gets every part, in order, however slowly it reads, and never slows the run.
// An error ends the stream. A turn that fails is no error, but a part of the kind [Status].
func Stream(ctx context.Context, engine *reins.Engine, run string, w Watch) iter.Seq2[Part, error] {
	return func(yield func(Part, error) bool) {
		if err := stream(ctx, engine, run, w, func(p Part) bool { return p.Index <= w.After || yield(p, nil) }); err != nil {
			yield(Part{}, err)
		}
	}
}

func stream(ctx context.Context, engine *reins.Engine, run string, w Watch, yield func(Part) bool) error {
	reader := NewReader(run)
	for e, err := range engine.Events(ctx, run, reins.Watch{Follow: true, Until: w.Until}) {
		if err != nil {
			return err
		}
		parts, err := reader.Add(e)
		if err != nil {
			return err
		}
		for _, p := range parts {
			if !yield(p) {
				return nil
			}
		}
		if w.ToEnd || e.Kind != reins.RunWaiting && e.Kind != reins.RunParked {
			continue
		}
		// The pause may be long past, or its request may have just been decided.
		now, err := reins.Internal(sibling.Key{}).Current(ctx, engine, run)
		if err != nil {
			return err
		}
		needsSomeone := now.Status == reins.Parked || len(now.Requests) > 0 || len(now.Waits) > 0
		if now.Events == e.Index && needsSomeone {
			return nil
		}
	}
	return nil
}
