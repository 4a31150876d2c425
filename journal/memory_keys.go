package journal

import (
	"bytes"
	"context"
)

// SwapKeys implements [Store].
func (m *Memory) SwapKeys(ctx context.Context, swaps []KeySwap) ([]bool, error) {
	return atomically(ctx, m, func(d *memData) ([]bool, error) {
		swapped := make([]bool, len(swaps))
		for i, s := range swaps {
			r := d.runByID[s.Run]
			if r == nil || !bytes.Equal(r.DataKey, s.Old) {
				continue
			}
			swapped[i] = true
			clear(r.DataKey)
			r.DataKey = memBytes(s.New)
			if r.Erased() {
				d.leaveGroups(r)
				r.state = nil
			}
		}
		return swapped, nil
	})
}

// Rekey implements [Store].
func (m *Memory) Rekey(ctx context.Context, old, next []byte, rewrap func(run string, key []byte) []byte) error {
	_, err := atomically(ctx, m, func(d *memData) (none struct{}, _ error) {
		if !bytes.Equal(d.constants[IdentityName], old) {
			return none, ErrRotated
		}
		d.constants[IdentityName] = memBytes(next)
		for _, r := range d.runs {
			if key := rewrap(r.ID, memBytes(r.DataKey)); key != nil {
				r.DataKey = memBytes(key)
			}
		}
		return none, nil
	})
	return err
}

// Scrub implements [Store]. There is no disk to clean.
func (m *Memory) Scrub(ctx context.Context) error {
	_, err := atomically(ctx, m, func(*memData) (none struct{}, _ error) { return none, nil })
	return err
}
