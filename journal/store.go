package journal

import (
	"context"
	"errors"
	"time"
)

// A Store holds records and the indexes over them. Each open Store is one
// owner of runs: its claims last until it releases them, is closed, or its
// process dies. A claim that ends with no release adds to the run's [Suspicion].
//
// A failure that may pass, such as a full disk, is an [ErrUnavailable].
//
// Every method is atomic and safe for concurrent use, and a write is durable
// when it returns. Times are kept to the microsecond. A Store keeps no slice
// that it is given and shares none that it returns. Package storetest checks
// this contract.
type Store interface {
	Remover

	// Create stores a new run with its first record, claimed by this Store at
	// epoch 1, and returns "". If the id is taken, or else another run holds
	// the unique key, it stores nothing and returns that run's id. Repeating a
	// Create that succeeded, with the same record, succeeds again.
	// [Create.Message] adds to these rules.
	Create(ctx context.Context, c Create) (existing string, err error)

	// Claim makes this Store the run's owner and returns a higher epoch than
	// any before. It fails with ErrOwned while a live owner, this Store
	// included, holds the run, and with ErrFinished once the run has ended.
	Claim(ctx context.Context, run string) (epoch int64, err error)

	// Append adds a record and updates the indexes, or fails with ErrFenced
	// and changes nothing. It reports whether the run has signals left.
	// Repeating the run's latest Append succeeds and changes nothing, even if
	// it released the run, until the run is claimed again.
	Append(ctx context.Context, a Append) (signalled bool, err error)

	// Reopen adds a record to a failed run, makes it running with no owner and a
	// higher epoch, gives it back its unique key, and returns "". If a rival holds
	// that key, it changes nothing and returns the newest rival's id. It fails with
	// ErrNotFound, or as [Reopening.Admit] does.
	Reopen(ctx context.Context, o Reopening) (rival string, err error)

	// Run returns a run's index row, or ErrNotFound.
	Run(ctx context.Context, id string) (Run, error)

	// Runs lists the runs that match, newest first by order of storing.
	Runs(ctx context.Context, f RunFilter) ([]Run, error)

	// Queue lists runs that need a worker, in the order of their turns. The cost
	// of a page does not depend on how many runs come after it.
	Queue(ctx context.Context, f QueueFilter) ([]Run, error)

	// Records returns up to limit of a run's records that come after the
	// given sequence number, in order, or ErrNotFound. A limit of 0 means no limit.
	Records(ctx context.Context, run string, after int64, limit int) ([]Record, error)

	// Size returns the bytes of Data that Records would, without reading them.
	// An unknown run has none.
	Size(ctx context.Context, run string, after int64, limit int) (int64, error)

	// Heads returns the head of each of the runs that exists, and a revision. Given
	// the revision of an earlier call, it may return no heads if none has moved since.
	// That is the usual answer to an idle watcher, so it should cost little.
	Heads(ctx context.Context, runs []string, since string) (heads map[string]Head, revision string, err error)

	// Request returns a request's index row, or ErrNotFound.
	Request(ctx context.Context, id string) (Request, error)

	// Requests lists the pending requests that match, oldest first by order of
	// storing.
	Requests(ctx context.Context, f RequestFilter) ([]Request, error)

	// Send queues a signal for a run's owner. An answer needs a pending request
	// (else ErrDecided, ErrExpired or ErrWithdrawn, by its state) and must be
	// timed before the deadline (else ErrExpired). So must a vote, which leaves
	// the request pending. An expiry needs a pending request
	// too. A cancel needs a run that has not ended (else ErrFinished),
	// and withdraws its pending requests. A result needs such a run too. An
	// unknown run, or a request that is not that run's, is ErrNotFound. A grant
	// or a delivery is refused, since only the Store sends those.
	Send(ctx context.Context, s Signal) error

	// Signals returns a run's queued signals, oldest first. With run "" it
	// returns those of all the runs that this Store owns.
	Signals(ctx context.Context, run string) ([]Signal, error)

	// Post stores a message and matches it as [Message] describes, unless its ID is known.
	Post(ctx context.Context, m Message) (Posted, error)

	// Waiter returns the wait to which a message of that box and time would be
	// assigned, if it were not to expire. It returns "" if there is none.
	Waiter(ctx context.Context, box []byte, at time.Time) (run, wait string, err error)

	// ExpireMessages removes all the free and the taken messages that expire no
	// later than now. It is not atomic, but works in batches of a bounded size.
	// With nothing to remove it makes no write.
	ExpireMessages(ctx context.Context, now time.Time) (removed int, err error)

	// State returns the run's latest [Append.State]. It is nil if the run has none, or is unknown.
	State(ctx context.Context, run string) ([]byte, error)

	// Constant returns the value stored under name. If there is none it first
	// stores initial, unless that is nil, in which case it returns nil.
	Constant(ctx context.Context, name string, initial []byte) ([]byte, error)

	// Add adds delta to a counter, which starts at zero, and returns the total.
	// If delta is positive and the total would pass limit, it changes nothing
	// and returns the present total with ErrLimit.
	Add(ctx context.Context, counter string, delta, limit int64) (int64, error)

	// Pace returns the later of p.Now and the name's next free time. If that is
	// no more than p.Within after p.Now, or p.Cost is negative, it books the
	// turn: the next free time becomes the returned time plus p.Cost.
	Pace(ctx context.Context, p Pace) (at time.Time, err error)

	// Permits returns the permits that a run holds or waits for, by ticket. An
	// unknown run has none.
	Permits(ctx context.Context, run string) ([]Permit, error)

	// Enlist makes a run the newest member of each group that it is not yet in,
	// or fails with ErrNotFound. For each group it returns the newest of the
	// members before the run, oldest first.
	Enlist(ctx context.Context, e Enlistment) (earlier [][]Member, err error)

	// Followers returns the ids of the runs that joined any of a run's groups
	// after it did, each once and sorted. An unknown run has none.
	Followers(ctx context.Context, run string) ([]string, error)

	// Usage returns the sums of what appends have added, in the order of their keys.
	Usage(ctx context.Context, f UsageFilter) ([]Usage, error)

	// SwapKeys replaces each run's DataKey if it is still Old, and reports which
	// it replaced. A run that gets a tombstone also loses its state and leaves its groups,
	// except those with a name of LastingGroupSize bytes; it keeps its unique key.
	SwapKeys(ctx context.Context, swaps []KeySwap) (swapped []bool, err error)

	// Rekey changes the constant IdentityName from old to next, or fails with
	// ErrRotated. With it, each run's DataKey becomes what rewrap returns, unless
	// that is nil. No Create or SwapKeys comes between. It may ask about a run
	// more than once.
	Rekey(ctx context.Context, old, next []byte, rewrap func(run string, key []byte) []byte) error

	// Scrub removes from the store's files every copy of what tombstones and
	// Rekey have replaced so far, through any Store, or fails with ErrLingering
	// if that must wait. With nothing to remove it is quick.
	Scrub(ctx context.Context) error

	// Close gives up this Store's claims. Later calls fail, Close aside.
	Close() error
}

// Errors of the [Store] contract. Match them with [errors.Is].
var (
	ErrNotFound  = errors.New("not found")
	ErrOwned     = errors.New("the run has a live owner")
	ErrFenced    = errors.New("the run has passed to another owner")
	ErrFinished  = errors.New("the run has already ended")
	ErrDecided   = errors.New("the request is already decided")
	ErrExpired   = errors.New("the request's deadline has passed")
	ErrWithdrawn = errors.New("the request was withdrawn")
	ErrLimit     = errors.New("the counter would pass its limit")
	ErrLingering = errors.New("destroyed keys may still be in the store's files")
	ErrRetired   = errors.New("the store was copied to another and is retired, so it can only be read")
	ErrClosed    = errors.New("the store is closed")
)

// AddWithin applies the rule of [Store.Add] to a counter that stands at total.
func AddWithin(total, delta, limit int64) (int64, error) {
	if sum := total + delta; delta <= 0 || total < sum && sum <= limit {
		return sum, nil
	}
	return total, ErrLimit
}
