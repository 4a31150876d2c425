package chat

import (
	"context"
	"iter"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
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
		after := w.After
		takeNew := func(p Part) bool {
			if p.Index <= after {
				return true
			}
			after = p.Index
			return yield(p, nil)
		}
		if err := stream(ctx, engine, run, w, takeNew); err != nil {
			yield(Part{}, err)
		}
	}
}

// mostKept is how many bytes of a run's values a stream keeps through a pause, which may last for days.
const mostKept = 128 << 10

func stream(ctx context.Context, engine *reins.Engine, run string, w Watch, yield func(Part) bool) error {
	for {
		pause, err := streamFromStart(ctx, engine, run, w, yield)
		if pause == 0 || err != nil {
			return err
		}
		if grown, err := awaitEvent(ctx, engine, run, pause, w.Until); !grown || err != nil {
			return err
		}
	}
}

// awaitEvent reports whether a run has got an event after an index before until was closed.
func awaitEvent(ctx context.Context, engine *reins.Engine, run string, after int, until <-chan struct{}) (bool, error) {
	for _, err := range engine.Events(ctx, run, reins.Watch{After: after, Follow: true, Until: until}) {
		return true, err
	}
	return false, nil
}

// streamFromStart yields all of a run's parts. If it stops at a pause only to let go of large
// values, it returns the index of that event.
func streamFromStart(ctx context.Context, engine *reins.Engine, run string, w Watch, yield func(Part) bool) (pause int, _ error) {
	reader, kept := NewReader(run), 0
	for e, err := range engine.Events(ctx, run, reins.Watch{Follow: true, Until: w.Until}) {
		if err != nil {
			return 0, err
		}
		parts, err := reader.Add(e)
		if err != nil {
			return 0, err
		}
		reader.turn.Input = nil // No part has it.
		if e.Kind == reins.Said || e.Kind == reins.RequestOpened || runview.StartsToolCall(e) {
			kept += len(runview.Value(e))
		}
		for _, p := range parts {
			if !yield(p) {
				return 0, nil
			}
		}
		if w.ToEnd && kept <= mostKept || e.Kind != reins.RunWaiting && e.Kind != reins.RunParked {
			continue
		}
		// The pause may be long past, or its request may have just been decided.
		now, err := reins.Internal(sibling.Key{}).Current(ctx, engine, run)
		if err != nil {
			return 0, err
		}
		needsSomeone := now.Status == reins.Parked || len(now.Requests) > 0 || len(now.Waits) > 0
		switch {
		case now.Events != e.Index:
		case needsSomeone && !w.ToEnd:
			return 0, nil
		case kept > mostKept:
			return e.Index, nil
		}
	}
	return 0, nil
}
