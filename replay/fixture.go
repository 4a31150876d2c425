package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reins/reins"
)

// Masked returns a copy of the recording for use as a fixture, in which invented
// values stand for the personal data that package pii finds, and for local paths
// and the addresses of services. The run must replay clean, before and after.
func (r *Recording) Masked(ctx context.Context, flows ...reins.AnyFlow) (*Recording, error) {
	masked, err := Thread{r}.Masked(ctx, flows...)
	if err != nil {
		return nil, err
	}
	return masked[0], nil
}

// Masked is [Recording.Masked] for every turn. A value has the same stand-in in all of them.
func (t Thread) Masked(ctx context.Context, flows ...reins.AnyFlow) (Thread, error) {
	past, err := t.past()
	if err != nil {
		return nil, err
	}
	d := newDisguise(t, past)
	past, err = past.masked(d)
	if err != nil {
		return nil, err
	}
	masked := make(Thread, len(t))
	for i, r := range t {
		masked[i], err = r.masked(ctx, d, past, flows)
		if err != nil && len(t) > 1 {
			err = fmt.Errorf("the turn %s: %w", r.Run, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return masked, nil
}

func (r *Recording) masked(ctx context.Context, d *disguise, past *Past, flows []reins.AnyFlow) (*Recording, error) {
	if report, err := r.Replay(ctx, flows...); err != nil {
		return nil, err
	} else if report.Difference != nil {
		return nil, fmt.Errorf("only a run that replays clean can be a fixture: %w", report.Difference)
	}
	masked := *r
	masked.Past = past
	unused := []reins.EventKind{reins.Emitted, reins.Said, reins.Published, reins.CalledOutside} // A replay has no use for them.
	masked.Entries = slices.DeleteFunc(slices.Clone(r.Entries), func(e Entry) bool { return slices.Contains(unused, e.Kind) })
	for i := range masked.Entries {
		if e := &masked.Entries[i]; e.Kind != shapeKind {
			e.Detail, e.Value = d.json(needed(e.Detail)), d.json(e.Value)
		} else {
			e.Detail = nil // It is the flow's source, which has paths.
		}
	}
	// What code derives from a masked value, such as a length or a prompt, is not
	// always the masked form of what it derived. So it derives them once more.
	for _, settling := range []bool{true, false} {
		report, err := (&player{Recording: &masked, settling: settling}).play(ctx, flows)
		if err != nil {
			return nil, err
		} else if report.Difference != nil {
			return nil, fmt.Errorf("the run cannot be a fixture, since it goes another way once it is masked: %w", report.Difference)
		}
	}
	return &masked, nil
}

// needed keeps those details of an entry that a replay reads.
func needed(detail json.RawMessage) json.RawMessage {
	all, _ := decode(detail).(map[string]any)
	kept := map[string]any{}
	for _, key := range []string{"error", "request", "decision", "negative", "mark", "writes", "until", "key", "message", "stored", "child", "next", "version", "migration", "tenant", "talk"} {
		if v, ok := all[key]; ok {
			kept[key] = v
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return encode(kept)
}

// writesOf returns the stored detail of a finished step.
func writesOf(e reins.Event) json.RawMessage {
	var writes []map[string]string
	written := e.Written()
	for _, key := range e.Writes() {
		for _, v := range written[key] {
			writes = append(writes, map[string]string{"key": key, "value": string(v)})
		}
	}
	if writes == nil {
		return nil
	}
	return encode(map[string]any{"writes": writes})
}
