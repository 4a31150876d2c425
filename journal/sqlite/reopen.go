package sqlite

import (
	"context"

	"github.com/reins/reins/journal"
)

// Reopen implements [journal.Store].
func (s *Store) Reopen(ctx context.Context, o journal.Reopening) (rival string, err error) {
	return commitValue(ctx, s.writer, func(t *tx) (string, error) { return t.reopen(&o) })
}

func (t *tx) reopen(o *journal.Reopening) (rival string, _ error) {
	state := t.runState(o.Run)
	if state == nil {
		return "", journal.ErrNotFound
	}
	row := t.one(`SELECT data_key, unique_key FROM runs WHERE key = ?`, state.key)
	dataKey, key := row.bytes(0), row.bytes(1)
	if err := o.Admit(state.status, state.Seq, dataKey); err != nil {
		return "", err
	}
	after := state.key // Holders that were stored after this one are rivals.
	if len(key) == 0 {
		key = o.Key
		if !o.Again {
			after = 0
		}
	}
	rival = t.one(`SELECT id, key FROM holders WHERE unique_key = ? AND key > ? ORDER BY key DESC LIMIT 1`, blob(key), after).text(0)
	if rival != "" {
		return rival, nil
	}
	state.Epoch++
	t.exec(`UPDATE OR FAIL runs SET epoch = ?, data_key = ?, unique_key = ? WHERE key = ?`, state.Epoch, blob(o.DataKey), blob(key), state.key)
	a := o.Append(state.Epoch)
	t.apply(state, a, a.Fingerprint(), nil)
	return "", nil
}
