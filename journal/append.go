package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

// An Append is one write by a run's owner. It is also the place for anything
// else that must commit with a record.
type Append struct {
	Run   string
	Epoch int64 // must be the run's epoch, and the run still claimed

	// Seq must be one more than the run's. With no Record, which only updates
	// the indexes, it must equal the run's.
	Seq    int64
	Record []byte

	// Summary replaces the run's, unless nil. An ended status also releases
	// the run, withdraws its pending requests and drops its signals. After
	// CloseWaits, it closes the rest of the run's waits as not taken.
	Summary *Summary

	Open     []Request // requests to index as pending; one that the run already has stays as it is
	Withdraw []string  // ids of requests that are no longer wanted, if still pending
	Consume  []int64   // ids of the run's signals that are dealt with; a [Delivery] stays
	Usage    []Usage   // to add to the sums; only with a Record
	FreeKey  bool      // give up the run's unique key
	Release  Release

	Ask  []Permit // permits to ask for; a ticket that the run already has is ignored
	Drop []int64  // tickets of permits to give up, after the asks

	// These three change the mailbox in this order, and then the Store matches as [Message]
	// describes. The Append's own report of signals need not count a [Delivery] that it causes.
	CloseWaits []ClosedWait
	Waits      []Wait    // a wait whose ID the run already has open is ignored
	Post       []Message // a message whose ID is known is ignored

	// Woken, if set, is called after the commit for each run that this Append sent a
	// [Grant] or a [Delivery], its own run included. A repeat sends none. The
	// function must be quick, and must not call the Store.
	Woken func(run string)

	// State replaces the run's published state, unless empty. It is sealed.
	State []byte
	// Version replaces the run's Migrated, unless 0.
	Version int

	// Suspicion replaces the run's, unless nil.
	Suspicion *Suspicion
}

// Release says what an [Append] does with the owner's claim.
type Release uint8

const (
	// Hold keeps the claim.
	Hold Release = iota
	// ReleaseIfQuiet gives it up unless signals are left, so that a signal is
	// either seen by the owner or sent to a run that its sender can claim.
	ReleaseIfQuiet
	// ReleaseNow gives it up in any case. Even if the Append fails for want of
	// a working disk, this Store may claim the run again.
	ReleaseNow
)

// Ends reports whether a ends its run.
func (a *Append) Ends() bool { return a.Summary != nil && a.Summary.Status.Ended() }

// Releases reports whether a gives up the claim, given whether signals are left.
func (a *Append) Releases(signalled bool) bool {
	return a.Ends() || a.Release == ReleaseNow || a.Release == ReleaseIfQuiet && !signalled
}

// ReadsPermits reports whether the run will read its permits after a, and so needs no [Grant] signal from it.
func (a *Append) ReadsPermits() bool { return len(a.Ask) > 0 && a.Release == Hold }

// CheckOpen refuses a if it opens a request under an id that another run has used.
// The function find returns the zero Request for an unknown id.
func (a *Append) CheckOpen(find func(id string) Request) error {
	for _, r := range a.Open {
		if other := find(r.ID).Run; other != "" && other != a.Run {
			return fmt.Errorf("the request id %s is taken by run %s", r.ID, other)
		}
	}
	return nil
}

// Tell passes each of the runs on to a.Woken once, if that is set.
func (a *Append) Tell(runs []string) {
	if a.Woken == nil {
		return
	}
	for _, run := range slices.Compact(slices.Sorted(slices.Values(runs))) {
		a.Woken(run)
	}
}

// needsWrite reports whether a has changes that must be stored even with no record.
func (a *Append) needsWrite() bool {
	lists := len(a.Consume) + len(a.Ask) + len(a.Drop) + len(a.CloseWaits) + len(a.Waits) + len(a.Post)
	return lists > 0 || len(a.State) > 0 || a.Version != 0
}

// Fingerprint identifies a, so that a [Store] knows a repeat when it sees one.
func (a *Append) Fingerprint() int64 {
	b := make([]byte, 0, 512)
	number := func(n int64) { b = binary.AppendVarint(b, n) }
	text := func(s string) {
		number(int64(len(s)))
		b = append(b, s...)
	}

	number(a.Epoch)
	number(a.Seq)
	number(int64(a.Release))
	if s := a.Summary; s != nil {
		text(string(s.Status))
		text(s.Outcome)
		text(s.Code)
		text(string(s.Signature))
		number(s.Updated.UnixMicro())
		number(s.Wake.UnixMicro())
	}
	for _, r := range a.Open {
		text("open")
		text(r.ID)
	}
	for _, id := range a.Withdraw {
		text("withdraw")
		text(id)
	}
	for _, id := range a.Consume {
		text("consume")
		number(id)
	}
	for _, p := range a.Ask {
		text("ask")
		number(p.Ticket)
	}
	for _, ticket := range a.Drop {
		text("drop")
		number(ticket)
	}
	for _, c := range a.CloseWaits {
		text(fmt.Sprint("close", c.Taken))
		text(c.ID)
	}
	for _, w := range a.Waits {
		text("wait")
		text(w.ID)
		text(string(w.Box))
		number(w.Opened.UnixMicro())
		number(w.Until())
	}
	for _, m := range a.Post {
		text("post")
		text(string(m.ID))
	}
	if len(a.State) > 0 {
		text("state")
		text(string(a.State))
	}
	if a.Version != 0 {
		text("version")
		number(int64(a.Version))
	}
	if a.FreeKey {
		text("free")
	}
	if s := a.Suspicion; s != nil {
		text(fmt.Sprint("suspicion", s.Crashes, s.Blamed))
	}
	text("record")
	hash := sha256.New()
	hash.Write(b)
	hash.Write(a.Record)
	return int64(binary.BigEndian.Uint64(hash.Sum(b[:0])))
}

// A Fence is what a [Store] knows of a run when it decides whether to admit an [Append].
type Fence struct {
	Epoch, Seq int64
	Last       int64 // the fingerprint of the latest Append
	Held       bool  // by the Store that decides
}

// Admit fails with ErrFenced unless a, which has the given fingerprint, comes
// next or repeats the latest Append.
func (f Fence) Admit(a *Append, fingerprint int64) (repeat bool, err error) {
	next := f.Seq
	if len(a.Record) > 0 {
		next++
	}
	switch {
	case a.Epoch == f.Epoch && fingerprint == f.Last:
		return true, nil
	case a.Epoch == f.Epoch && a.Seq == next && f.Held:
		return false, nil
	}
	return false, ErrFenced
}
