package journal

import (
	"context"
	"fmt"
)

// OpenCopy returns the journal in a copy of this one's store, such as a backup
// that was just made. The caller still closes the copy.
func (j *Journal) OpenCopy(ctx context.Context, store Store) (*Journal, error) {
	j.keyMu.RLock()
	defer j.keyMu.RUnlock()
	other := &Journal{
		store: boundedStore{store}, signer: j.signer, public: j.public, digest: j.digest, messages: j.messages,
		master: j.master, identity: j.identity,
	}
	if err := other.checkCurrent(ctx); err != nil {
		return nil, err
	}
	return other, nil
}

// Adopt stores, byte for byte, an ended run of one record from another copy of
// the same store, under a unique key that may be empty. The caller has read it.
func (j *Journal) Adopt(ctx context.Context, from *Journal, id string, unique []byte) error {
	from.keyMu.RLock()
	run, key, err := from.runAndKey(ctx, id)
	from.keyMu.RUnlock()
	if err != nil {
		return err
	}
	records, err := from.store.Records(ctx, id, 0, 2)
	if err != nil {
		return err
	}
	if !j.public.Equal(from.public) || len(records) != 1 || !run.Status.Ended() || run.Erased() {
		return fmt.Errorf("run %s is not an ended run of one record from a copy of this store", id)
	}
	w := j.Create(Header{ID: id, Tenant: run.Tenant, Flow: run.Flow, Version: run.Version, Created: run.Created, Key: unique, Again: true})
	w.key = key
	_, err = w.store(ctx, Append{Run: id, Epoch: 1, Seq: 1, Record: records[0].Data, Summary: &run.Summary})
	return err
}
