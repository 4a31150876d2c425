package journal

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// A Message is kept in a box until a run that waits on that box takes it, or until it expires.
//
// A [Store] matches messages to waits in the same transaction as any change to a
// box. The open waits that have no message, in order of opening, each get the oldest
// free message, by Time and then order of storing, whose Time is before the wait's
// Deadline and whose Expires is after the wait's Opened. The Store assigns the
// message to the wait, and sends the wait's run a [Delivery]. An assigned message
// does not expire.
//
// The cost of matching does not grow with other boxes or with taken messages. A run
// that never waits or posts pays nothing for it.
type Message struct {
	ID      []byte // a keyed digest, not empty; a message whose ID is known is not stored again
	Box     []byte // a keyed digest; not empty
	Time    time.Time
	Expires time.Time // not zero
	Data    []byte    // see [Journal.SealMessage]
}

// Check reports why a [Store] must refuse m as malformed, if it must.
func (m *Message) Check() error {
	if len(m.ID) == 0 || len(m.Box) == 0 || m.Expires.IsZero() {
		return errors.New("a message needs an ID, a Box and a time at which it Expires")
	}
	return nil
}

// A Wait is a run's request for one [Message] from a box. It outlasts the run's
// owner, and goes when the run closes it or ends.
type Wait struct {
	ID       string    // unique among the run's open waits; not empty
	Box      []byte    // not empty
	Opened   time.Time // may be zero, and then no message is too old
	Deadline time.Time // zero if none
}

// Until returns the Deadline in microseconds since 1970, or the largest number if there is none.
func (w *Wait) Until() int64 {
	if w.Deadline.IsZero() {
		return math.MaxInt64
	}
	return w.Deadline.UnixMicro()
}

// A ClosedWait removes a [Wait] and its [Delivery]. Closing an unknown wait changes nothing.
type ClosedWait struct {
	ID string
	// Taken says that the run has recorded the wait's message, if it has one. The message
	// then loses its Data, but keeps its ID until it expires, so that a resend is
	// known as a repeat. A message that is not taken is free again, and is matched anew.
	Taken bool
}

// Posted is what became of a message that was given to [Store.Post].
type Posted struct {
	Repeat bool   // the ID was known, so nothing was stored
	Run    string // the run to which this call assigned the message, or ""
}

// CheckMail reports why a [Store] must refuse a's waits or messages as malformed, if it must.
func (a *Append) CheckMail() error {
	for _, w := range a.Waits {
		if w.ID == "" || len(w.Box) == 0 {
			return fmt.Errorf("the wait %q needs an ID and a Box", w.ID)
		}
	}
	for i := range a.Post {
		if err := a.Post[i].Check(); err != nil {
			return err
		}
	}
	return nil
}

// OpenedWaits returns the waits that a leaves open: none if it ends its run.
func (a *Append) OpenedWaits() []Wait {
	if a.Ends() {
		return nil
	}
	return a.Waits
}

// SealMessage returns m with its Data sealed and bound to its Time. The key derives
// from the store's identity, since the message belongs to no run yet.
func (j *Journal) SealMessage(m Message) Message {
	m.Data = j.messages.Seal(nil, nil, m.Data, messagePurpose(m.Time))
	return m
}

func messagePurpose(at time.Time) []byte { return fields("reins message 1", micros(at)) }
