package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reins/reins/journal"
)

// Options configure a [Store]. The zero value suits a store with no job queue.
// Where there is one, every Store on the database needs its hooks, since any of
// them may be the one that frees a dead owner's runs.
type Options struct {
	// Lease is how long a Store's claims outlast its last sign of life. The
	// default is 8 seconds. It is renewed five times in that time.
	Lease time.Duration

	// Restored opens a database that would be refused with [ErrRestored], to park
	// its unfinished runs and call [Store.Accept]. Advance no run through it.
	Restored bool

	// Wake is told, inside the transaction that gives them work, of runs that
	// need advancing: a run that is released while running, with signals left or
	// with a Wake time; the run of each Send, [journal.Grant] or [journal.Delivery]; and
	// the runs of an owner that is gone. A parked run is woken only for what is new to it.
	//
	// A failure of either hook undoes the transaction. They may be called again
	// for the same event, and must not call the Store.
	Wake func(ctx context.Context, tx pgx.Tx, wakeups []Wakeup) error

	// Lost is called in the transaction that frees the runs of an owner that is
	// closed or whose lease has run out.
	Lost func(ctx context.Context, tx pgx.Tx, owner string) error
}

// A Store is a [journal.Store] in a PostgreSQL database.
//
// A write honours its context only until it is queued. While the server is out
// of reach, calls try again until it has been so for half a minute, and then
// fail with [journal.ErrUnavailable]. A write takes effect once.
type Store struct {
	*database
	options Options
	writer  *writer

	stopLease context.CancelFunc
	leasing   sync.WaitGroup
	renewals  int64 // how many have been tried
	closed    atomic.Bool
	closing   sync.Once
}

var _ journal.Store = (*Store)(nil)

// Open connects to the database at url, which is as for libpq. It makes the
// tables or brings them up to date, and refuses those of a newer release. The
// caller must close the Store.
func Open(ctx context.Context, url string, options Options) (*Store, error) {
	options.Lease = cmp.Or(options.Lease, 8*time.Second)
	if options.Lease < 100*time.Millisecond {
		return nil, fmt.Errorf("a lease of %v is too short to renew; give at least 100ms", options.Lease)
	}
	d, err := connect(ctx, url, rand.Text(), options.Restored)
	if err != nil {
		return nil, err
	}
	s := &Store{database: d, options: options}
	if err := s.takeFirstLease(ctx); err != nil {
		d.close()
		return nil, d.explain(err)
	}
	s.writer = startWriter(d, &s.options)
	ctx, s.stopLease = context.WithCancel(context.WithoutCancel(ctx))
	s.keepLease(ctx)
	return s, nil
}

// takeFirstLease takes the first lease, and frees the runs of owners that are gone.
func (s *Store) takeFirstLease(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxRetryTime)
	defer cancel()
	expired, err := s.renew(ctx)
	if err != nil {
		return err
	}
	// A copy that begins after the renewal sees the lease, and gives up.
	from, err := readOrigin(ctx, s.writePool)
	if err != nil {
		return err
	}
	if from.token != "" && !from.finished {
		_, _ = s.writePool.Exec(ctx, `DELETE FROM reins_owners WHERE id = $1`, s.owner) // If this fails, the lease expires.
		return fmt.Errorf("the copy of %s into it is not finished; run the copy again", from.source)
	}
	s.reap(ctx, expired)
	return nil
}

// Pool returns the connections that the Store reads with, for others to share
// until it is closed. Writes and the lease have their own. The URL's
// pool_max_conns sets its size, which is 8 by default.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Owner returns the name under which the Store holds runs. It stays the same
// when a lost lease is replaced.
func (s *Store) Owner() string { return s.owner }

// Close finishes the writes in progress, then gives up the claims. If that
// fails, they end with the lease.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		s.closed.Store(true)
		s.writer.stop()
		s.stopLease()
		s.leasing.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout/2)
		defer cancel()
		err = s.explain(s.retry(ctx, attemptTimeout, s.endLease))
		s.close()
	})
	return err
}

// withRetry calls f, which is safe to repeat, until it gets through to the server.
func withRetry[T any](ctx context.Context, s *Store, f func(context.Context) (T, error)) (v T, err error) {
	if s.closed.Load() {
		return v, s.explain(journal.ErrClosed)
	}
	err = s.retry(ctx, 2*attemptTimeout, func(ctx context.Context) (err error) {
		v, err = f(ctx)
		return err
	})
	var none T
	switch {
	case err == nil:
		return v, nil
	case errors.Is(err, pgx.ErrNoRows):
		return none, journal.ErrNotFound
	case s.closed.Load():
		return none, s.explain(journal.ErrClosed)
	}
	return none, s.explain(err)
}

// String names the database, with no password.
func (s *Store) String() string { return s.name }
