package journal

import (
	"context"
	"fmt"
)

// State returns a run's index row and the state that it last published with
// [Index.State], or nil if it has published none. It reads no record. It fails
// with [ErrNotFound], [ErrErased] or [ErrDamaged].
func (j *Journal) State(ctx context.Context, id string) (Run, []byte, error) {
	run, key, err := j.readableRun(ctx, id)
	if err != nil {
		return Run{}, nil, err
	}
	// The state is read second, so that it is never older than the row.
	sealed, err := j.store.of(ctx, &run).State(ctx, id)
	if err != nil {
		return Run{}, nil, fmt.Errorf("run %s: %w", id, err)
	}
	if sealed == nil {
		// An erasure between the two reads must not pass for a run with no state.
		if run.Status.Ended() {
			_, _, err = j.readableRun(ctx, id)
		}
		return run, nil, err
	}
	state, err := key.aead().Open(nil, nil, sealed, statePurpose(id))
	if err != nil {
		return Run{}, nil, damaged(id, "its published state was altered or belongs to another run")
	}
	return run, state, nil
}

// readableRun returns the row and the data key of a run that is not erased.
func (j *Journal) readableRun(ctx context.Context, id string) (Run, Key, error) {
	j.keyMu.RLock()
	defer j.keyMu.RUnlock()
	run, key, err := j.runAndKey(ctx, id)
	if err == nil && run.Erased() {
		return Run{}, Key{}, j.erasedError(run)
	}
	return run, key, err
}

func statePurpose(run string) []byte { return fields("reins state 1", run) }
