package sqlite

import (
	"bytes"
	"context"

	"github.com/reins/reins/journal"
)

// scrubDue notes that a key has been replaced, so that the next Scrub has work to do.
const scrubDue = `UPDATE scrubs SET due = due + 1`

// SwapKeys implements [journal.Store].
func (s *Store) SwapKeys(ctx context.Context, swaps []journal.KeySwap) ([]bool, error) {
	return commitValue(ctx, s.writer, func(t *tx) ([]bool, error) {
		swapped := make([]bool, len(swaps))
		erased := false
		for i, swap := range swaps {
			r := t.one(`SELECT key, data_key FROM runs WHERE id = ?`, swap.Run)
			if r == nil || !bytes.Equal(r.bytes(1), swap.Old) {
				continue
			}
			swapped[i] = true
			t.exec(`UPDATE OR FAIL runs SET data_key = ? WHERE key = ?`, blob(swap.New), r.int(0))
			if len(swap.New) == journal.TombstoneSize {
				t.exec(`DELETE FROM members WHERE run = ? AND length(name) <> ?`, r.int(0), int64(journal.LastingGroupSize))
				t.exec(`DELETE FROM states WHERE run = ?`, r.int(0))
				erased = true
			}
		}
		if erased {
			t.exec(scrubDue)
		}
		return swapped, nil
	})
}

// Rekey implements [journal.Store].
func (s *Store) Rekey(ctx context.Context, old, next []byte, rewrap func(run string, key []byte) []byte) error {
	type change struct {
		run int64
		key []byte
	}
	return s.writer.do(ctx, func(t *tx) error {
		if !t.hasIdentity(old) {
			return journal.ErrRotated
		}
		t.identity = nil
		t.exec(`UPDATE constants SET value = ? WHERE name = ?`, next, journal.IdentityName)
		t.exec(scrubDue)
		// The runs are read a page at a time, so that no row changes under an open query.
		var changes []change
		for after, more := int64(0), true; more; {
			more, changes = false, changes[:0]
			for r := range t.query(`SELECT key, id, data_key FROM runs WHERE key > ? ORDER BY key LIMIT 1024`, after) {
				after, more = r.int(0), true
				if key := rewrap(r.text(1), r.bytes(2)); key != nil {
					changes = append(changes, change{run: after, key: key})
				}
			}
			for _, c := range changes {
				t.exec(`UPDATE OR FAIL runs SET data_key = ? WHERE key = ?`, c.key, c.run)
			}
		}
		return nil
	})
}

// hasIdentity reports whether the store's identity has this wrapping.
func (t *tx) hasIdentity(wrapped []byte) bool {
	if t.identity == nil {
		t.identity = t.one(`SELECT value FROM constants WHERE name = ?`, journal.IdentityName).bytes(0)
	}
	return bytes.Equal(t.identity, wrapped)
}
