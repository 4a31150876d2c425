package journal

import (
	"context"
	"crypto/cipher"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
)

// An Extract is one run as it is stored, apart from its store. It holds no key
// but the run's own, and that only if it is readable.
type Extract struct {
	Run     Run  // its DataKey is empty, or a tombstone
	Held    bool // on legal hold
	Key     *Key // the data key, or nil
	Records []Record
	Signals []Signal // queued, and still sealed
}

// Extract checks a run and copies it as it stands, with its data key unless it
// is erased. The run may be advancing meanwhile.
func (j *Journal) Extract(ctx context.Context, id string) (*Extract, error) {
	// Signals come first, so that one which is journaled meanwhile is not lost.
	signals, err := j.store.Signals(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", id, err)
	}
	// A delivery's message is not yet the run's, and a grant holds nothing.
	signals = slices.DeleteFunc(signals, func(s Signal) bool { return s.Kind == Delivery || s.Kind == Grant })
	j.keyMu.RLock()
	run, key, err := j.runAndKey(ctx, id)
	j.keyMu.RUnlock()
	if err != nil {
		return nil, err
	}
	x := &Extract{Run: run, Held: run.Held(), Signals: signals}
	if !run.Erased() {
		x.Run.DataKey, x.Key = nil, &key
	}
	r := j.newReader(run, key)
	if err := r.verify(ctx); err != nil && !errors.Is(err, ErrErased) {
		return nil, err
	}
	return x, j.walk(ctx, x.Run, func(r Record, _ chain) bool {
		x.Records = append(x.Records, r)
		return true
	})
}

// Journal returns a journal that holds just this run, checks it with the public
// key of its store, and can neither write nor sign.
func (x *Extract) Journal(public ed25519.PublicKey) *Journal {
	closed := NewMemory()
	_ = closed.Close() // Closing a Memory cannot fail.
	s := &extractStore{Store: closed, x: *x}
	j := &Journal{store: boundedStore{s}, master: NewKey().aead(), messages: NewKey().aead(), public: public}
	if x.Key != nil {
		s.x.Run.DataKey = wrapDataKey(j.master, x.Run.ID, *x.Key, x.Held)
	}
	return j
}

// entryCost is about what a reader spends on an entry, beside its texts.
const entryCost = 512

// Check makes the checks of a [Reader]: without the data key, those of the chain
// and the signature. It fails if the entries would take more than limit bytes
// of memory, since records are compressed. An erased run passes.
func (x *Extract) Check(ctx context.Context, public ed25519.PublicKey, limit int64) error {
	view, sealed := *x, x.Key == nil && !x.Run.Erased()
	if sealed {
		view.Key = new(Key)
	}
	r, err := view.Journal(public).Read(ctx, x.Run.ID)
	if err != nil {
		return err
	}
	if sealed {
		r.aead = withheldKey{}
	}
	size := int64(0)
	err = r.read(ctx, func(e Entry) bool {
		size += int64(entryCost + len(e.Kind) + len(e.Address) + len(e.Name) + len(e.Detail) + len(e.Value))
		return size <= limit
	})
	switch {
	case size > limit:
		return fmt.Errorf("run %s: unpacked, it is larger than the limit of %d MiB", x.Run.ID, limit>>20)
	case errors.Is(err, ErrErased):
		return nil
	case err == nil:
		_, err = r.Signals(ctx)
	}
	return err
}

// withheldKey stands in for a data key that was withheld: it finds every record empty.
type withheldKey struct{ cipher.AEAD }

func (withheldKey) Open(_, _, _, _ []byte) ([]byte, error) { return []byte{uncompressed}, nil }

// An extractStore answers what a [Reader] asks. Its other methods fail with [ErrClosed].
type extractStore struct {
	Store
	x Extract
}

func (s *extractStore) Run(ctx context.Context, id string) (Run, error) {
	if id != s.x.Run.ID {
		return Run{}, ErrNotFound
	}
	return s.x.Run, ctx.Err()
}

func (s *extractStore) Records(ctx context.Context, _ string, after int64, limit int) ([]Record, error) {
	rest := s.x.Records[min(after, int64(len(s.x.Records))):]
	records := slices.Clone(rest[:min(limit, len(rest))])
	for i, r := range records {
		records[i].Data = slices.Clone(r.Data) // A reader decrypts it in place.
	}
	return records, ctx.Err()
}

// Size is zero, since the extract's records are already in memory.
func (s *extractStore) Size(context.Context, string, int64, int) (int64, error) { return 0, nil }

func (s *extractStore) Signals(ctx context.Context, _ string) ([]Signal, error) {
	return slices.Clone(s.x.Signals), ctx.Err()
}

// State fails, since an extract has only what the run's chain commits to.
func (s *extractStore) State(context.Context, string) ([]byte, error) {
	return nil, errors.ErrUnsupported
}
