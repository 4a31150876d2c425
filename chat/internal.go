package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// Internal is how package replay reaches this package's hooks. No other module can make
// the key, and the hooks may change in any release.
func Internal(sibling.Key) hooks { return hooks{} }

type hooks struct{}

// IsReading reports whether a call with this input was made by [Earlier].
func (hooks) IsReading(input json.RawMessage) bool {
	return string(input) == strconv.Quote(readingInput)
}

// Reread returns the history that a call of [Earlier] gave a turn, from that call's recorded
// result. It also reports whether turns have been erased since, so that it is not the same.
func (hooks) Reread(ctx context.Context, e *reins.Engine, at sibling.Position, result json.RawMessage) (_ History, erased bool, _ error) {
	var recorded reading
	if err := json.Unmarshal(result, &recorded); err != nil {
		return History{}, false, fmt.Errorf("%w: a reading of its thread cannot be read: %w", journal.ErrDamaged, err)
	}
	h, err := loader{engine: e, thread: at.Thread, run: at.Run, open: recorded.Open}.walk(ctx)
	return h, len(h.Turns) != recorded.Turns, err
}

// Events counts those from which a turn was worked out. With its run, that names one state of it.
func (hooks) Events(t Turn) int { return t.events }

// standInKey carries a replay's histories. It cannot be an argument, since the engine and
// a step lie between the replay and [Earlier].
type standInKey struct{}

// WithStandIn returns a context under which [Earlier] reads no store. A function gives it
// the history, by the address of its call.
func (hooks) WithStandIn(ctx context.Context, history func(address string) History) context.Context {
	return context.WithValue(ctx, standInKey{}, history)
}
