package postgres

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reins/reins/journal"
)

const (
	scrubDue = `UPDATE reins_scrubs SET due = due + 1`
	// scrubTimeout is how long Scrub waits for older transactions to end.
	scrubTimeout = 3 * time.Second
)

// SwapKeys implements [journal.Store].
func (s *Store) SwapKeys(ctx context.Context, swaps []journal.KeySwap) ([]bool, error) {
	swapped := make([]bool, len(swaps))
	err := s.writer.do(ctx, &write{needs: needs{ordered: true}, exclusive: func(ctx context.Context, tx pgx.Tx) (_, err error) {
		var erased []string
		q := new(pgx.Batch)
		q.Queue(`SELECT FROM reins_runs WHERE id = ANY ($1) ORDER BY id FOR UPDATE`,
			column(swaps, func(swap journal.KeySwap) *string { return searchArg(swap.Run) }))
		for i, swap := range swaps {
			q.Queue(`UPDATE reins_runs SET data_key = $3 WHERE id = $1 AND data_key IS NOT DISTINCT FROM $2`,
				searchArg(swap.Run), blob(swap.Old), blob(swap.New),
			).Exec(func(tag pgconn.CommandTag) error {
				swapped[i] = tag.RowsAffected() > 0
				if swapped[i] && len(swap.New) == journal.TombstoneSize {
					erased = append(erased, swap.Run)
				}
				return nil
			})
		}
		if err := tx.SendBatch(ctx, q).Close(); err != nil || erased == nil {
			return nil, err
		}
		q = new(pgx.Batch)
		q.Queue(`DELETE FROM reins_members WHERE run = ANY (ARRAY(SELECT key FROM reins_runs WHERE id = ANY ($1)))
			AND length(name) <> $2`, erased, journal.LastingGroupSize)
		q.Queue(`DELETE FROM reins_states WHERE run = ANY (ARRAY(SELECT key FROM reins_runs WHERE id = ANY ($1)))`, erased)
		q.Queue(scrubDue)
		return nil, tx.SendBatch(ctx, q).Close()
	}})
	if err != nil {
		return nil, err
	}
	return swapped, nil
}

// Rekey implements [journal.Store]. Every write waits for it.
func (s *Store) Rekey(ctx context.Context, old, next []byte, rewrap func(run string, key []byte) []byte) error {
	return s.writer.do(ctx, &write{needs: needs{ordered: true}, exclusive: func(ctx context.Context, tx pgx.Tx) (refusal, err error) {
		var identity []byte
		err = tx.QueryRow(ctx, `SELECT (SELECT value FROM reins_constants WHERE name = $1)`, journal.IdentityName).Scan(&identity)
		if err != nil || !bytes.Equal(identity, old) {
			return journal.ErrRotated, err
		}
		q := new(pgx.Batch)
		q.Queue(`LOCK TABLE reins_runs IN EXCLUSIVE MODE`)
		q.Queue(`UPDATE reins_constants SET value = $2 WHERE name = $1`, journal.IdentityName, next)
		q.Queue(scrubDue)
		// Each round trip stores the keys of one page and reads the next, until a page is empty.
		for after, start := int64(0), int64(-1); after != start; {
			var id string
			var key []byte
			var runs []int64
			var keys [][]byte
			start = after
			q.Queue(`SELECT key, id, data_key FROM reins_runs WHERE key > $1 ORDER BY key LIMIT 1024`, start).Query(each(func() {
				if key := rewrap(id, key); key != nil {
					runs, keys = append(runs, after), append(keys, key)
				}
			}, &after, &id, &key))
			if err := tx.SendBatch(ctx, q).Close(); err != nil {
				return nil, err
			}
			q = new(pgx.Batch)
			q.Queue(`UPDATE reins_runs r SET data_key = u.data_key FROM unnest($1::bigint[], $2::bytea[]) u (key, data_key)
				WHERE r.key = u.key`, runs, keys)
		}
		return nil, nil
	}})
}

// Scrub implements [journal.Store] as far as PostgreSQL allows: it vacuums away
// the old versions of rows. Their bytes stay in the unused parts of pages until
// those are overwritten, and in the WAL, replicas and backups.
func (s *Store) Scrub(ctx context.Context) error {
	due, err := queryRows(ctx, s, oneColumn[int64], `SELECT due FROM reins_scrubs WHERE due > done`)
	if due == nil {
		return err
	}
	if err := s.awaitSnapshots(ctx); err != nil {
		return err
	}
	// VACUUM only warns about a table that is another role's.
	allowed, err := queryRow(ctx, s, oneColumn[bool], `SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'reins_runs'::regclass`)
	if err != nil {
		return err
	}
	if !allowed {
		return fmt.Errorf("%w: only the role that owns reins_runs can vacuum it", journal.ErrLingering)
	}
	if _, err := s.pool.Exec(ctx, `VACUUM (TRUNCATE false) reins_runs, reins_constants, reins_members, reins_messages, reins_signals`); err != nil {
		return s.explain(err)
	}
	_, err = queryRow(ctx, s, oneColumn[int64], `UPDATE reins_scrubs SET done = greatest(done, $1) RETURNING done`, due[0])
	return err
}

// awaitSnapshots waits until nothing can still see the rows that have been replaced so far.
func (s *Store) awaitSnapshots(ctx context.Context) error {
	now, err := queryRow(ctx, s, oneColumn[string], `SELECT pg_current_xact_id()::xid::text`)
	if err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < scrubTimeout; time.Sleep(20 * time.Millisecond) {
		seen, err := queryRow(ctx, s, oneColumn[bool], `SELECT EXISTS (SELECT FROM (
				SELECT unnest(ARRAY[backend_xmin, backend_xid]) FROM pg_stat_activity
				WHERE coalesce(datname, current_database()) = current_database()
					AND pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
				UNION ALL SELECT xmin FROM pg_replication_slots
				UNION ALL SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()
			) held (horizon) WHERE age(horizon) > age($1::text::xid))`, now)
		if err != nil || !seen {
			return err
		}
	}
	return fmt.Errorf("%w: a long transaction, such as a backup, or a replica can still see them in %s", journal.ErrLingering, s.name)
}
