package journal

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Status is the state of a run.
type Status string

// The states of a run.
const (
	Running   Status = "running"   // being advanced, or cut off and ready to resume
	Waiting   Status = "waiting"   // for an answer or a timer
	Parked    Status = "parked"    // stopped until a person sets something right
	Done      Status = "done"      // reached a named outcome
	Failed    Status = "failed"    // ended on an error
	Cancelled Status = "cancelled" // ended on request
)

// Ended reports whether a run in this state has stopped for good, unless it has
// failed and [Store.Reopen] takes it back.
func (s Status) Ended() bool { return s == Done || s == Failed || s == Cancelled }

// A Summary is the part of a run's index row that its owner keeps current.
type Summary struct {
	Status    Status
	Outcome   string    // when done
	Code      string    // the error's code, when parked or failed
	Updated   time.Time // when the status last changed
	Wake      time.Time // the earliest timer or deadline; zero if none
	Signature []byte    // over the head; empty while running
}

// A Run is a run's index row.
type Run struct {
	ID       string
	Tenant   string // "" if it has none; the chain commits to it
	Flow     string
	Version  int // at its creation; the chain commits to it
	Migrated int // the version that the run has since moved to, or 0
	Priority int // see [Create]
	Created  time.Time
	DataKey  []byte // wrapped by the master key, or a tombstone: see [HeldKeySize]
	Seq      int64  // of the last record; stored apart from the records, so that a cut tail shows
	Summary
	Suspicion Suspicion
	Proof     int64 // the number of the proof of its removal, if the row is a stub: see [Remover]
}

// CurrentVersion returns the version of its flow that the run now follows.
func (r Run) CurrentVersion() int { return cmp.Or(r.Migrated, r.Version) }

// KeyExpired reports whether the run has ended and was created no later than by.
// No run has expired by the zero time.
func (r *Run) KeyExpired(by time.Time) bool {
	return !by.IsZero() && r.Status.Ended() && r.Created.UnixMicro() <= by.UnixMicro()
}

// A Head is how far a run has got, as much as it takes to tell that it has changed.
type Head struct {
	Seq    int64 // of its last record
	Signal int64 // the ID of its newest queued signal; 0 if it has none
}

// A Record is the unit of commit: a sealed list of entries.
type Record struct {
	Seq  int64 // from 1, with no gaps
	Data []byte
}

// A RunFilter selects runs. Its zero value matches all.
type RunFilter struct {
	Bound  Bound
	Flow   string
	Status Status
	Key    string // keeps the runs that hold this unique key; it cannot be combined with Due
	// Due, if set, keeps the runs that have work to do at that time: those
	// that are running, and those not ended that have a signal or a Wake no
	// later than Due.
	Due time.Time
	// EndedBy, if set, keeps the runs of Flow that ended no later and are not erased.
	// Erased runs must add no cost. It cannot be combined with Status, Key, Due or Held.
	EndedBy time.Time
	// Held keeps the runs on legal hold. It cannot be combined with Status, Key or Due.
	Held bool
	// Group keeps the members of the group with this name, at a cost that grows with
	// neither the group nor the store. It can be combined only with Bound, After and Limit.
	Group string

	After string // the id of the last run of the page before
	Limit int    // 0 means no limit
}

// Check reports why a [Store] must refuse f as malformed, if it must.
func (f *RunFilter) Check() error {
	if f.Group != "" && *f != (RunFilter{Bound: f.Bound, Group: f.Group, After: f.After, Limit: f.Limit}) {
		return errors.New("a filter by Group can be combined only with Bound, After and Limit")
	}
	return nil
}

// Create describes a new run.
type Create struct {
	Tenant  string
	Flow    string
	Version int
	Created time.Time
	DataKey []byte
	// Identity, if not empty, must be the value of the constant IdentityName, or
	// Create fails with ErrRotated: the present master key could not open the run.
	Identity []byte

	// Key, if not empty, is a unique key. Runs hold it from their creation
	// until an Append frees it. If several do, Create reports the newest.
	Key []byte
	// Again creates the run even if another holds Key. Both then hold it.
	Again bool
	// Beside is a run's id. The new run is created in spite of Key's holders only
	// if that run is still the newest of them.
	Beside string
	// ExpiredBy, if set, makes Create ignore the holders of Key for which
	// [Run.KeyExpired] is true. If the run is created, they lose Key.
	ExpiredBy time.Time

	// Portable says that the run carries its own definition, so that any node of
	// a cluster can advance it. A store for one machine ignores it.
	Portable bool

	// Priority orders the run among those that wait for a worker; higher goes first.
	Priority int

	// Groups are the names, none empty, of groups that the new run joins at the time Created.
	Groups [][]byte

	// Message, if set, is posted whether the run is created or an existing one is
	// returned, and remembers that run. If its ID is known and remembers a run, Create
	// stores nothing and returns that run, unless it repeats a Create that succeeded.
	// If its ID is known and remembers none, Create ignores it. First.Woken hears of its delivery.
	Message *Message

	// First has the run's id, epoch 1, Seq 1, a record and a Summary.
	First Append
}

// Check reports why a [Store] must refuse c as malformed, if it must.
func (c *Create) Check() error {
	if a := &c.First; a.Run == "" || a.Epoch != 1 || a.Seq != 1 || len(a.Record) == 0 || a.Summary == nil {
		return errors.New("a run's first append needs an id, epoch 1, Seq 1, a record and a Summary")
	}
	if slices.ContainsFunc(c.Groups, func(name []byte) bool { return len(name) == 0 }) {
		return errors.New("a group needs a name")
	}
	if c.Message != nil {
		if err := c.Message.Check(); err != nil {
			return err
		}
	}
	return c.First.CheckMail()
}

// Messages returns c.Message as a list of one, or of none.
func (c *Create) Messages() []Message {
	if c.Message == nil {
		return nil
	}
	return []Message{*c.Message}
}
