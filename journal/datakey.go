package journal

import (
	"context"
	"crypto/cipher"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"time"
)

// A run's DataKey has one of three forms, told apart by size so that a [Store]
// can index them: the wrapped key, the same on legal hold, or a tombstone.
const (
	HeldKeySize   = 61                        // a mark, then the key wrapped for another purpose
	TombstoneSize = 8 + ed25519.SignatureSize // the time of erasure, then its signature
)

const heldMark = 'H'

// Held reports whether the row claims a legal hold. Reading the run checks it.
func (r Run) Held() bool { return len(r.DataKey) == HeldKeySize }

// Erased reports whether the row claims a tombstone, which [Run.ErasedAt] checks, or is a stub.
func (r Run) Erased() bool { return len(r.DataKey) == TombstoneSize || r.Removed() }

// TombstonePrefix returns the bytes with which a tombstone of that time begins. They sort as the times do.
func TombstonePrefix(at time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(max(at.UnixMicro(), 0)))
}

// TombstoneTime returns the time that a tombstone claims.
func TombstoneTime(tombstone []byte) time.Time {
	return time.UnixMicro(int64(binary.BigEndian.Uint64(tombstone))).UTC()
}

// ErasedAt returns the time on the run's tombstone. It fails with [ErrDamaged]
// unless the store with that public key signed one for this run and head.
func (r Run) ErasedAt(public ed25519.PublicKey) (time.Time, error) {
	if len(r.DataKey) == TombstoneSize {
		at := TombstoneTime(r.DataKey)
		if ed25519.Verify(public, tombstoneMessage(r, at), r.DataKey[8:]) {
			return at, nil
		}
	}
	return time.Time{}, damaged(r.ID, "its data key is gone, and this store did not sign its tombstone")
}

// tombstoneMessage is the message that a tombstone signs.
func tombstoneMessage(run Run, at time.Time) []byte {
	return fields("reins erased 1", run.ID, string(run.Signature), micros(at))
}

func (j *Journal) tombstone(run Run, at time.Time) []byte {
	return append(TombstonePrefix(at), ed25519.Sign(j.signer, tombstoneMessage(run, at))...)
}

func dataKeyPurpose(run string) []byte { return fields("reins data key 1", run) }
func heldKeyPurpose(run string) []byte { return fields("reins held key 1", run) }

func wrapDataKey(master cipher.AEAD, run string, key Key, held bool) []byte {
	if held {
		return master.Seal([]byte{heldMark}, nil, key[:], heldKeyPurpose(run))
	}
	return master.Seal(nil, nil, key[:], dataKeyPurpose(run))
}

func unwrapDataKey(master cipher.AEAD, run Run) (Key, bool) {
	if run.Held() && run.DataKey[0] == heldMark {
		return unwrap(master, run.DataKey[1:], heldKeyPurpose(run.ID))
	}
	return unwrap(master, run.DataKey, dataKeyPurpose(run.ID))
}

// runAndKey returns a run's row and, unless that has a tombstone, its data key.
// The caller holds j.keyMu.
func (j *Journal) runAndKey(ctx context.Context, id string) (Run, Key, error) {
	run, err := j.store.Run(ctx, id)
	switch {
	case err != nil:
		return Run{}, Key{}, fmt.Errorf("run %s: %w", id, err)
	case run.Removed():
		return Run{}, Key{}, j.removedError(ctx, run)
	case run.Erased():
		return run, Key{}, nil
	case len(run.DataKey) == 0:
		return Run{}, Key{}, damaged(id, "its data key is gone, and no tombstone stands for it")
	}
	if key, ok := unwrapDataKey(j.master, run); ok {
		return run, key, nil
	}
	if err := j.checkCurrent(ctx); err != nil {
		return Run{}, Key{}, fmt.Errorf("run %s: %w", id, err)
	}
	return Run{}, Key{}, damaged(id, "its data key was altered or belongs to another run")
}

// A KeySwap is a compare-and-swap on a run's DataKey.
type KeySwap struct {
	Run      string
	Old, New []byte
}
