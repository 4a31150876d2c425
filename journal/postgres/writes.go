package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins/journal"
)

// appendNeeds returns the needs of an Append, which may be a new run's first.
func appendNeeds(a *journal.Append) needs {
	return needs{run: a.Run, ordered: len(a.Open) > 0, requests: column(a.Open, func(r journal.Request) string { return r.ID })}
}

// sealedSize returns the bytes of sealed data in a and in some more messages.
func sealedSize(a *journal.Append, more ...journal.Message) int {
	size := len(a.Record) + len(a.State)
	for _, m := range slices.Concat(a.Post, more) {
		size += len(m.Data)
	}
	return size
}

// heldAfter returns the epoch of the claim that a is sure to keep, or 0.
func heldAfter(a *journal.Append) int64 {
	if a.Release != journal.Hold || a.Ends() {
		return 0
	}
	return a.Epoch
}

// Create implements [journal.Store].
func (s *Store) Create(ctx context.Context, c journal.Create) (string, error) {
	if err := c.Check(); err != nil {
		return "", err
	}
	a := &c.First
	if !storable(a.Run) {
		return "", fmt.Errorf("the run id %q has a NUL byte or is not UTF-8", a.Run)
	}
	if !storable(c.Tenant) {
		return "", fmt.Errorf("the tenant %q has a NUL byte or is not UTF-8", c.Tenant)
	}
	var existing string
	var woken map[string][]string // It is filled in as the batch is saved.
	fingerprint := a.Fingerprint()
	w := &write{needs: appendNeeds(a), size: sealedSize(a, c.Messages()...)}
	w.create, w.claims, w.ordered = &c, true, true
	w.decide = func(b *batch) (err error) {
		woken = b.woken
		existing, err = b.create(&c, fingerprint)
		if existing == "" && err == nil {
			w.abandonedEpoch, w.heldEpoch = 1, heldAfter(a)
			s.writer.abandoned.CompareAndDelete(a.Run, w.abandonedEpoch) // A Create that repeats a failed one uses its claim.
		}
		return err
	}
	if err := s.writer.do(ctx, w); err != nil {
		return "", err
	}
	a.Tell(woken[a.Run])
	return existing, nil
}

func (b *batch) create(c *journal.Create, fingerprint int64) (existing string, _ error) {
	a := &c.First
	if len(c.Identity) > 0 && !bytes.Equal(c.Identity, b.identity) {
		return "", journal.ErrRotated
	}
	first, taken := b.firstRecords[a.Run]
	if taken && bytes.Equal(first, a.Record) {
		return "", nil
	}
	if c.Message != nil && b.remembered[string(c.Message.ID)] != "" {
		return b.remembered[string(c.Message.ID)], nil
	}
	holder := b.holders[string(c.Key)]
	if taken {
		existing = a.Run
	} else if holder != c.Beside && !c.Again {
		existing = holder
	}
	if existing != "" {
		b.addMailStep(a.Run, mailStep{post: posts(existing, c.Messages()...)})
		return existing, nil
	}
	if err := a.CheckOpen(b.request); err != nil {
		return "", err
	}
	if len(c.Key) > 0 && !a.FreeKey {
		b.holders[string(c.Key)] = a.Run
	}
	b.lastKey++
	state := &runState{
		Wakeup: Wakeup{Run: a.Run, Flow: c.Flow, Version: c.Version, Portable: c.Portable, Priority: c.Priority},
		Fence:  journal.Fence{Epoch: 1, Held: true}, key: b.lastKey, owner: b.owner, create: c,
	}
	b.apply(state, a, fingerprint)
	b.created = append(b.created, state)
	if len(c.Key) > 0 && !c.ExpiredBy.IsZero() {
		b.retakenKeys = append(b.retakenKeys, c.Key)
	}
	return "", nil
}

// Claim implements [journal.Store].
func (s *Store) Claim(ctx context.Context, run string) (int64, error) {
	w := &write{needs: needs{run: run, claims: true}}
	w.decide = func(b *batch) error {
		state := b.runs[run]
		switch {
		case state == nil:
			return journal.ErrNotFound
		case state.status.Ended():
			return journal.ErrFinished
		case state.owner != "" && !s.writer.isAbandoned(state):
			return journal.ErrOwned
		}
		state.Epoch, state.owner = state.Epoch+1, b.owner
		s.writer.abandoned.CompareAndDelete(run, state.Epoch) // A failed Claim that was not stored had this epoch.
		w.abandonedEpoch = state.Epoch
		b.moved = append(b.moved, state)
		return nil
	}
	if err := s.writer.do(ctx, w); err != nil {
		return 0, err
	}
	return w.abandonedEpoch, nil
}

// Append implements [journal.Store].
func (s *Store) Append(ctx context.Context, a journal.Append) (bool, error) {
	if err := a.CheckMail(); err != nil {
		return false, err
	}
	var signalled bool
	var woken map[string][]string // It is filled in as the batch is saved.
	fingerprint := a.Fingerprint()
	w := &write{needs: appendNeeds(&a), size: sealedSize(&a), heldEpoch: heldAfter(&a)}
	if a.Release == journal.ReleaseNow {
		w.abandonedEpoch = a.Epoch
	}
	w.decide = func(b *batch) error {
		state := b.runs[a.Run]
		if state == nil {
			return journal.ErrFenced
		}
		if w.abandonedEpoch != 0 && a.Seq == 0 && state.Held && state.Epoch == a.Epoch { // The owner could not even read its run's Seq.
			s.writer.abandoned.Store(a.Run, a.Epoch)
		}
		err := b.append(state, &a, fingerprint)
		signalled, woken = len(state.signals) > 0, b.woken
		return err
	}
	if err := s.writer.do(ctx, w); err != nil {
		return false, err
	}
	a.Tell(woken[a.Run])
	return signalled, nil
}

func (b *batch) append(state *runState, a *journal.Append, fingerprint int64) error {
	if repeat, err := state.Admit(a, fingerprint); repeat || err != nil {
		return err
	}
	if err := a.CheckOpen(b.request); err != nil {
		return err
	}
	b.apply(state, a, fingerprint)
	if a.Summary != nil {
		b.summarised = append(b.summarised, state)
	} else {
		b.moved = append(b.moved, state)
	}
	return nil
}

func (b *batch) request(id string) journal.Request { return b.requests[id] }

// apply carries out an Append that has been admitted.
func (b *batch) apply(state *runState, a *journal.Append, fingerprint int64) {
	state.Seq, state.Last, state.freeKey, state.summary = a.Seq, fingerprint, a.FreeKey, a.Summary
	if a.Summary != nil {
		state.status, state.At = a.Summary.Status, a.Summary.Wake
	}
	if len(a.Record) > 0 {
		b.records = append(b.records, record{run: state.key, seq: a.Seq, data: a.Record})
	}
	if len(a.State) > 0 {
		b.states = append(b.states, record{run: state.key, data: a.State})
	}
	if a.Version != 0 {
		state.Version = a.Version
		b.migrated = append(b.migrated, state)
	}
	b.usage.Add(a.Usage...)
	if a.Suspicion != nil {
		b.suspects = append(b.suspects, &suspect{key: state.key, Suspicion: *a.Suspicion})
	}
	for _, r := range a.Open {
		if _, known := b.requests[r.ID]; !known {
			r.Run = a.Run
			b.requests[r.ID] = r
			b.opened = append(b.opened, r)
		}
	}
	for _, id := range a.Withdraw {
		b.closedRequests = append(b.closedRequests, journal.Request{ID: id, Run: a.Run, State: journal.Withdrawn})
	}
	if a.Ends() {
		b.withdrawnRuns = append(b.withdrawnRuns, a.Run)
	}
	b.dropSignals(state, a)
	b.permits.add(state, a)
	b.addMail(state, a)
	if a.Releases(len(state.signals) > 0) {
		b.release(state, a.Summary)
	}
}

// dropSignals takes the signals that a removes out of state. A delivery's row goes with its wait's.
func (b *batch) dropSignals(state *runState, a *journal.Append) {
	if len(state.signals) == 0 {
		return
	}
	closed := make(map[string]bool, len(a.CloseWaits))
	for _, c := range a.CloseWaits {
		closed[c.ID] = true
	}
	state.signals = slices.DeleteFunc(state.signals, func(s queuedSignal) bool {
		if s.wait != "" {
			return a.Ends() || closed[s.wait]
		}
		consumed := a.Ends() || slices.Contains(a.Consume, s.id)
		if consumed {
			b.consumed = append(b.consumed, s.id)
		}
		return consumed
	})
}

// release gives up the claim on a run, which takes the summary s unless that is
// nil, and asks for the wake-ups that it then needs.
func (b *batch) release(state *runState, s *journal.Summary) {
	state.owner = ""
	if state.status.Ended() {
		return
	}
	now := state.status == journal.Running || len(state.signals) > 0
	later := !state.At.IsZero()
	if state.status == journal.Parked { // To wake it for what it has already seen would only park it again.
		now = slices.ContainsFunc(state.signals, func(s queuedSignal) bool { return s.epoch == state.Epoch })
		later = state.At.After(time.Now()) || s != nil && state.At.After(s.Updated)
	}
	if now {
		b.wakeups = append(b.wakeups, state.atOnce())
	}
	if later {
		b.wakeups = append(b.wakeups, state.Wakeup)
	}
}

// Send implements [journal.Store].
func (s *Store) Send(ctx context.Context, signal journal.Signal) error {
	w := &write{needs: needs{run: signal.Run, requests: []string{signal.Request}}, size: len(signal.Data)}
	w.decide = func(b *batch) error {
		state := b.runs[signal.Run]
		if state == nil {
			return journal.ErrNotFound
		}
		next, err := signal.Judge(state.status, b.requests[signal.Request])
		if err != nil {
			return err
		}
		if signal.Kind == journal.Cancel {
			b.withdrawnRuns = append(b.withdrawnRuns, signal.Run)
		} else if next != "" {
			b.closedRequests = append(b.closedRequests, journal.Request{ID: signal.Request, Run: signal.Run, State: next})
		}
		b.sent = append(b.sent, signal)
		b.wakeups = append(b.wakeups, state.atOnce())
		return nil
	}
	return s.writer.do(ctx, w)
}

// Add implements [journal.Store].
func (s *Store) Add(ctx context.Context, counter string, delta, limit int64) (int64, error) {
	var total int64
	err := s.writer.do(ctx, &write{needs: needs{counter: &counter}, decide: func(b *batch) (err error) {
		total, err = journal.AddWithin(b.counters[counter], delta, limit)
		b.counters[counter] = total
		return err
	}})
	if err != nil && !errors.Is(err, journal.ErrLimit) {
		return 0, err
	}
	return total, err
}
