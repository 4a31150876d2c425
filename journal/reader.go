package journal

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/ed25519"
	"fmt"
	"iter"

	"github.com/reins/reins/internal/inflight"
)

// recordsPerPage is how many records a Reader asks for at a time.
const recordsPerPage = 256

// A Reader reads one run's entries in order, checking each record as it goes.
// It is not safe for concurrent use.
type Reader struct {
	journal  *Journal
	run      Run
	aead     cipher.AEAD // nil if the run is erased
	chain    chain
	history  valueHistory
	started  bool   // a read has begun, so the next must load the index row again
	verified []byte // the head and the signature that were last found to match
}

// Read returns a reader at the start of a run.
func (j *Journal) Read(ctx context.Context, id string) (*Reader, error) {
	j.keyMu.RLock()
	defer j.keyMu.RUnlock()
	run, key, err := j.runAndKey(ctx, id)
	if err != nil {
		return nil, err
	}
	return j.newReader(run, key), nil
}

func (j *Journal) newReader(run Run, key Key) *Reader {
	r := &Reader{journal: j, run: run, chain: newChain(run)}
	if !run.Erased() {
		r.aead = key.aead()
	}
	return r
}

// Run returns the index row that the reader last read up to.
func (r *Reader) Run() Run { return r.run }

// store returns the store for calls about the reader's run.
func (r *Reader) store(ctx context.Context) Store { return r.journal.store.of(ctx, &r.run) }

func (r *Reader) refresh(ctx context.Context) error {
	run, err := r.journal.store.Run(ctx, r.run.ID)
	if err != nil {
		return fmt.Errorf("run %s: %w", r.run.ID, err)
	}
	if run.Removed() {
		return r.journal.removedError(ctx, run)
	}
	r.run = run
	return nil
}

// Entries yields the entries that the reader has not yet reached, so ranging
// over it again follows a live run. After a break the reader must not be used again.
// It ends with [ErrDamaged] at the first thing that is not as it was written.
// For an erased run it checks the chain, the signature and the tombstone, and
// then ends with [ErrErased].
func (r *Reader) Entries(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := r.read(ctx, func(e Entry) bool { return yield(e, nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}

// verify reads and checks all that the reader has not yet reached.
func (r *Reader) verify(ctx context.Context) error {
	return r.read(ctx, func(Entry) bool { return true })
}

func (r *Reader) read(ctx context.Context, yield func(Entry) bool) error {
	if r.started {
		if err := r.refresh(ctx); err != nil {
			return err
		}
	}
	r.started = true
	for {
		records, err := r.journal.records(ctx, r.run, r.chain.seq, recordsPerPage)
		if err != nil {
			return fmt.Errorf("run %s: %w", r.run.ID, err)
		}
		for _, record := range records {
			if r.chain.seq >= r.run.Seq {
				if err := r.checkGrown(ctx, record.Seq); err != nil {
					return err
				}
				return r.checkHead()
			}
			more, err := r.readRecord(ctx, record, yield)
			if !more {
				return err
			}
		}
		if len(records) != recordsPerPage {
			return r.checkHead()
		}
	}
}

// readRecord yields the entries of the next record, and reports whether the read goes on.
func (r *Reader) readRecord(ctx context.Context, record Record, yield func(Entry) bool) (more bool, _ error) {
	entries, err := r.openRecord(ctx, record)
	if err != nil {
		return false, err
	}
	for len(entries) > 0 {
		entry, rest, ok := cutEntry(entries)
		storedSize := len(entry.Value)
		if ok {
			entry.Value, ok = r.history.decode(entry.Value)
		}
		if !ok {
			return false, damaged(r.run.ID, "record %d cannot be parsed", record.Seq)
		}
		if copied := len(entry.Value) - storedSize; copied > 0 {
			if err := inflight.Of(ctx).Take(ctx, int64(copied)); err != nil {
				return false, err
			}
		}
		if !yield(entry) {
			return false, nil
		}
		entries = rest
	}
	return true, nil
}

// openRecord opens the next record, in place, and moves the reader past it.
func (r *Reader) openRecord(ctx context.Context, record Record) (entries []byte, _ error) {
	next := r.chain.next(record.Data)
	text, err := r.chain.open(r.aead, record)
	if err == nil && r.aead != nil {
		if err := inflight.Of(ctx).Take(ctx, inflight.ReadCost*inflatedSize(text)); err != nil {
			return nil, err
		}
		entries, err = unpack(text)
	}
	if err != nil {
		return nil, damaged(r.run.ID, "record %d %v", next.seq, err)
	}
	r.chain = next
	return entries, nil
}

// checkGrown tells a record that was appended during the read from one that
// was slipped in behind the head.
func (r *Reader) checkGrown(ctx context.Context, seq int64) error {
	now, err := r.journal.store.Run(ctx, r.run.ID)
	if err == nil && now.Seq < seq {
		return damaged(r.run.ID, "record %d lies beyond its head, which is record %d", seq, now.Seq)
	}
	return err
}

func (r *Reader) checkHead() error {
	run := r.run
	switch {
	case r.chain.seq < max(run.Seq, 1):
		return damaged(run.ID, "record %d is missing", r.chain.seq+1)
	case run.Status != Running && !r.isSigned():
		return damaged(run.ID, "the signature does not match record %d and the status %q", run.Seq, run.Status)
	case r.aead != nil:
		return nil
	case !run.Status.Ended():
		return damaged(run.ID, "its data key is gone, and it has not ended")
	case run.Erased():
		return r.journal.erasedError(run)
	}
	return fmt.Errorf("run %s: %w", run.ID, ErrErased)
}

// isSigned checks the run's signature. A run is read again once it is claimed, usually
// unchanged. The check is the slowest part of that, so its last success is remembered.
func (r *Reader) isSigned() bool {
	head, signature := r.chain.signedMessage(r.run.ID, r.run.Summary), r.run.Signature
	both := fields(string(head), string(signature))
	if bytes.Equal(both, r.verified) {
		return true
	}
	if !ed25519.Verify(r.journal.PublicKey(), head, signature) {
		return false
	}
	r.verified = both
	return true
}

// Send seals a signal's data and queues it for the run's owner.
func (r *Reader) Send(ctx context.Context, s Signal) error {
	s.Run = r.run.ID
	if r.aead == nil {
		return ErrErased
	}
	s.Data = r.aead.Seal(nil, nil, s.Data, s.purpose())
	return r.store(ctx).Send(ctx, s)
}

// Signals returns the run's queued signals with their data opened, or
// [ErrDamaged] if one was not sent with the run's key, or for a [Delivery] sealed by [Journal.SealMessage].
func (r *Reader) Signals(ctx context.Context) ([]Signal, error) {
	signals, err := r.store(ctx).Signals(ctx, r.run.ID)
	if err != nil || r.aead == nil {
		return nil, err
	}
	for i, s := range signals {
		if s.Kind == Grant {
			signals[i] = Signal{ID: s.ID, Run: s.Run, Kind: Grant} // It is not sealed, so nothing else in it counts.
			continue
		}
		aead, purpose := r.aead, s.purpose()
		if s.Kind == Delivery {
			aead, purpose = r.journal.messages, messagePurpose(s.Time)
		}
		signals[i].Data, err = aead.Open(nil, nil, s.Data, purpose)
		if err != nil {
			return nil, damaged(s.Run, "a queued %s (signal %d) is forged or was altered", s.Kind, s.ID)
		}
	}
	return signals, nil
}

// records returns up to limit of a run's records, after a sequence number. Under a
// memory budget it first waits for room for them.
func (j *Journal) records(ctx context.Context, run Run, after int64, limit int) ([]Record, error) {
	if hold := inflight.Of(ctx); after < run.Seq && hold.Counts() {
		size, err := j.store.of(ctx, &run).Size(ctx, run.ID, after, limit)
		if err != nil {
			return nil, err
		}
		if err := hold.Take(ctx, inflight.ReadCost*size); err != nil {
			return nil, err
		}
	}
	return j.store.of(ctx, &run).Records(ctx, run.ID, after, limit)
}

// Retained returns the size of the large values that the reader keeps between reads,
// because later entries may repeat parts of them.
func (r *Reader) Retained() (bytes int64) {
	for _, v := range r.history {
		bytes += int64(len(v.data))
	}
	return bytes
}
