package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reins/reins/journal"
)

// A transaction holds the state of the attempts to commit one batch.
//
// Each attempt begins by writing the batch's number as this owner's receipt. That waits
// for any earlier attempt to end, and changes no row if one was committed, in
// which case the writes already have their results.
type transaction struct {
	*writer
	writes  []*write
	reached bool // the latest attempt had a connection
	inDoubt bool // a COMMIT was sent, and its outcome is unknown
}

func (t *transaction) attempt(ctx context.Context) error {
	conn, err := t.writePool.Acquire(ctx)
	t.reached = err == nil
	if err != nil {
		return err
	}
	defer conn.Release() // This closes a connection that is still in a transaction.

	// The server may not know that an earlier connection broke. It would then wait for
	// the rest of a statement with its locks held, so that session is ended first.
	if t.brokenPID != 0 {
		if _, err := conn.Exec(ctx, endSessions+`AND pid = $2 AND pid <> pg_backend_pid()`, sessionPrefix+t.owner, t.brokenPID); isTransient(err) {
			return err
		}
		t.brokenPID = 0
	}
	pid := conn.Conn().PgConn().PID()
	err = t.run(ctx, conn.Conn())
	if conn.Conn().IsClosed() {
		t.brokenPID = int64(pid)
	}
	if sqlState(err) == "25006" { // The server is read-only. After a failover, a new connection finds the primary.
		_ = conn.Conn().Close(ctx)
	} else if conn.Conn().PgConn().TxStatus() != 'I' {
		_, _ = conn.Exec(ctx, `ROLLBACK`)
	}
	return err
}

// run takes two round trips: one to lock and read, and one to save and commit.
func (t *transaction) run(ctx context.Context, conn *pgx.Conn) error {
	var committed bool
	q := new(pgx.Batch)
	q.Queue(`BEGIN`)
	q.Queue(`INSERT INTO reins_receipts AS r VALUES ($1, $2, now())
		ON CONFLICT (owner) DO UPDATE SET batch = $2, written = now() WHERE r.batch < $2`, t.owner, t.number,
	).Exec(func(tag pgconn.CommandTag) error {
		committed = tag.RowsAffected() == 0
		return nil
	})
	b := newBatch(t.owner, t.options.Lease)
	b.load(q, t.writes)
	if err := conn.SendBatch(ctx, q).Close(); err != nil {
		return err
	}
	if committed {
		t.fenceLostClaims(b)
		return nil
	}
	t.inDoubt = false

	// inside is the work that needs round trips of its own before the commit.
	var inside func(pgx.Tx) error
	q = new(pgx.Batch)
	if w := t.writes[0]; w.exclusive != nil {
		inside = func(tx pgx.Tx) (err error) {
			w.err, err = w.exclusive(ctx, tx)
			return err
		}
	} else {
		for _, w := range t.writes {
			w.err = w.decide(b)
		}
		b.save(q)
		if !b.permits.empty() || !b.mail.empty() || t.options.Wake != nil && len(b.wakeups) > 0 {
			inside = func(tx pgx.Tx) error { return t.signalAndWake(ctx, tx, b) }
		}
	}
	err := t.finish(ctx, conn, q, inside)
	if err != nil && !conn.IsClosed() && sqlState(err) != "" {
		t.inDoubt = false // The server has refused, so the outcome is known.
	}
	return err
}

// signalAndWake stores the changes that may signal other runs, and then passes on all the batch's wake-ups.
func (t *transaction) signalAndWake(ctx context.Context, tx pgx.Tx, b *batch) error {
	granted, err := b.permits.save(ctx, tx, b.woken)
	if err != nil {
		return err
	}
	delivered, err := b.mail.save(ctx, tx)
	if err != nil {
		return err
	}
	migrated, err := b.wakeMigrated(ctx, tx)
	if err != nil {
		return err
	}
	return t.options.wake(ctx, tx, slices.Concat(b.wakeups, granted, delivered, migrated))
}

// fenceLostClaims fails the writes whose runs were lost while the outcome of their
// commit was unknown. A success would let the caller start an effect that the
// run's next owner has already dealt with.
func (t *transaction) fenceLostClaims(b *batch) {
	for _, w := range t.writes {
		state := b.runs[w.run]
		if w.err == nil && w.heldEpoch != 0 && state != nil && (!state.Held || state.Epoch != w.heldEpoch) {
			w.err = journal.ErrFenced
		}
	}
}

// finish sends q, calls inside unless it is nil, and commits.
func (t *transaction) finish(ctx context.Context, conn *pgx.Conn, q *pgx.Batch, inside func(pgx.Tx) error) error {
	if inside == nil {
		q.Queue(`COMMIT`)
		t.inDoubt = true
		return conn.SendBatch(ctx, q).Close()
	}
	if err := conn.SendBatch(ctx, q).Close(); err != nil {
		return err
	}
	// The transaction has begun, so an empty statement is enough to get a handle on it.
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: ";"})
	if err == nil {
		err = inside(tx)
	}
	if err != nil {
		return err
	}
	t.inDoubt = true
	return tx.Commit(ctx)
}
