package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/internal/dump"
)

// slowWork lets a transaction wait for a source's disk.
const slowWork = `SET LOCAL idle_in_transaction_session_timeout = '1min'; SET LOCAL statement_timeout = 0`

// CopyOptions configure [Copy]. The zero value suits a store with no job queue.
type CopyOptions struct {
	// Prepare is called before anything is copied, to make what Wake needs.
	Prepare func(context.Context, *pgxpool.Pool) error
	// Wake is [Options.Wake], for the runs that are running or have a signal or a Wake time.
	Wake func(ctx context.Context, tx pgx.Tx, wakeups []Wakeup) error
	// Portable says whether an unfinished run is portable (see [journal.Create]),
	// which SQLite does not record. It may read the source. With nil none is.
	Portable func(ctx context.Context, run string) (bool, error)
}

// Copy copies a SQLite store, byte for byte, into the database at url, and
// retires it: its writes then fail with [journal.ErrRetired]. The database must
// have no runs and be open nowhere, and no live process may own a run of the
// source. Copy returns how many runs the database has.
//
// The database cannot be opened until the source is retired, so the two are never
// both in use. After a failure or a crash, calling Copy again finishes the job.
func Copy(ctx context.Context, from dump.Source, url string, options CopyOptions) (runs int64, err error) {
	d, err := connect(ctx, url, rand.Text(), false)
	if err != nil {
		return 0, err
	}
	defer d.close()
	if options.Prepare != nil {
		if err := options.Prepare(ctx, d.pool); err != nil {
			return 0, d.explain(err)
		}
	}
	token, err := from.HandOver(ctx, d.name, func(contents dump.Dump) (string, error) {
		o := origin{token: rand.Text(), source: contents.Source}
		return o.token, d.explain(pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error { return fill(ctx, tx, o, contents.Tables) }))
	})
	if err != nil {
		return 0, err
	}
	err = pgx.BeginFunc(ctx, d.writePool, func(tx pgx.Tx) error {
		if err := options.finish(ctx, tx, token); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT count(*) FROM reins_runs`).Scan(&runs)
	})
	return runs, d.explain(err)
}

// lockOrigin keeps other copies and new owners out until tx ends.
func lockOrigin(ctx context.Context, tx pgx.Tx) (origin, error) {
	if _, err := tx.Exec(ctx, slowWork+`; LOCK TABLE reins_owners IN EXCLUSIVE MODE`); err != nil {
		return origin{}, err
	}
	return readOrigin(ctx, tx)
}

// fill stores the tables as an unfinished copy, in place of any earlier one of
// the same source, which has been free to change since.
func fill(ctx context.Context, tx pgx.Tx, o origin, tables []dump.Table) error {
	earlier, err := lockOrigin(ctx, tx)
	if err != nil {
		return err
	}
	var used, open bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM reins_runs) OR EXISTS (SELECT FROM reins_messages) OR EXISTS (SELECT FROM reins_proofs)
		OR EXISTS (SELECT FROM reins_counters WHERE name <> $2)
		OR EXISTS (SELECT FROM reins_constants WHERE name <> $1), EXISTS (SELECT FROM reins_owners WHERE renewed + lease >= now())`,
		journal.IdentityName, journal.ProbeCounter).Scan(&used, &open)
	again := earlier.source == o.source && !earlier.finished
	switch {
	case err != nil:
		return err
	case !again && (used || earlier.token != ""):
		return errors.New("it is not empty; copy into a new database")
	case open:
		return ErrInUse
	}
	for _, table := range tables {
		if err := fillTable(ctx, tx, table); err != nil {
			return fmt.Errorf("copy %s: %w", table.Name, err)
		}
	}
	q := new(pgx.Batch)
	q.Queue(`SELECT setval(pg_get_serial_sequence('reins_requests', 'key'), max(key)) FROM reins_requests`)
	q.Queue(`SELECT setval(pg_get_serial_sequence('reins_signals', 'id'), max(id)) FROM reins_signals`)
	q.Queue(`SELECT setval(pg_get_serial_sequence('reins_messages', 'key'), max(key)) FROM reins_messages`)
	q.Queue(`SELECT setval(pg_get_serial_sequence('reins_waits', 'key'), max(key)) FROM reins_waits`)
	q.Queue(`ANALYZE reins_runs, reins_records, reins_requests`)
	q.Queue(`DELETE FROM reins_origin`)
	q.Queue(`INSERT INTO reins_origin VALUES ($1, $2, false)`, o.token, o.source)
	return tx.SendBatch(ctx, q).Close()
}

func fillTable(ctx context.Context, tx pgx.Tx, table dump.Table) error {
	name := pgx.Identifier{"reins_" + table.Name}
	if _, err := tx.Exec(ctx, `TRUNCATE `+name.Sanitize()); err != nil {
		return err
	}
	next, stop := iter.Pull2(table.Rows)
	defer stop()
	_, err := tx.CopyFrom(ctx, name, table.Columns, pgx.CopyFromFunc(func() ([]any, error) {
		row, err, _ := next()
		return row, err
	}))
	return err
}

// finish wakes the copied runs and lets the store be opened, once.
func (c *CopyOptions) finish(ctx context.Context, tx pgx.Tx, token string) error {
	o, err := lockOrigin(ctx, tx)
	switch {
	case err != nil:
		return err
	case o.token != token:
		return fmt.Errorf("the source's copy is not here: %w", journal.ErrRetired)
	case o.finished:
		return nil
	}
	for after, start := int64(0), int64(-1); after != start; {
		start = after
		after, err = c.wakePage(ctx, tx, start)
		if err != nil {
			return err
		}
	}
	_, err = tx.Exec(ctx, `UPDATE reins_origin SET finished = true`)
	return err
}

// wakePage marks and wakes one page of the unfinished runs above a key, and returns the last key.
func (c *CopyOptions) wakePage(ctx context.Context, tx pgx.Tx, after int64) (int64, error) {
	type unfinished struct {
		Wakeup
		now bool
	}
	var page []unfinished
	var u unfinished
	rows, _ := tx.Query(ctx, `SELECT key, id, flow, `+currentVersion+`, priority, wake,
			status = 'running' OR EXISTS (SELECT FROM reins_signals WHERE run = r.id)
		FROM reins_runs r WHERE key > $1 AND status NOT IN ('done', 'failed', 'cancelled') ORDER BY key LIMIT 1024`, after)
	err := each(func() { page = append(page, u) }, &after, &u.Run, &u.Flow, &u.Version, &u.Priority, (*microseconds)(&u.At), &u.now)(rows)
	if err != nil {
		return 0, err
	}
	var portable []string
	var wakeups []Wakeup
	for _, u := range page {
		if c.Portable != nil {
			u.Portable, err = c.Portable(ctx, u.Run)
			if err != nil {
				return 0, fmt.Errorf("run %s: %w", u.Run, err)
			}
		}
		if u.Portable {
			portable = append(portable, u.Run)
		}
		if u.now {
			wakeups = append(wakeups, u.atOnce())
		}
		if !u.At.IsZero() {
			wakeups = append(wakeups, u.Wakeup)
		}
	}
	if _, err := tx.Exec(ctx, `UPDATE reins_runs SET portable = true WHERE id = ANY ($1)`, portable); err != nil {
		return 0, err
	}
	return after, (&Options{Wake: c.Wake}).wake(ctx, tx, wakeups)
}
