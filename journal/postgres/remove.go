package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// sweptRows is the most rows that one Sweep deletes, which keeps its transaction short.
const sweptRows = 2000

// selectStubs has the columns of selectRuns.
const selectStubs = `SELECT id, flow, 0, created, NULL::bytea, 0, status, outcome, code, -62135596800000000, -62135596800000000,
	NULL::bytea, 0, false, 0, 0, proof, tenant, key FROM reins_stubs `

func proofFields(r *journal.Record) []any { return []any{&r.Seq, &r.Data} }

// Erased implements [journal.Remover].
func (s *Store) Erased(ctx context.Context, by time.Time, after journal.ErasedRun, limit int) ([]journal.ErasedRun, error) {
	return withRetry(ctx, s, func(ctx context.Context) (found []journal.ErasedRun, _ error) {
		var e journal.ErasedRun
		var tombstone []byte
		rows, _ := s.pool.Query(ctx, `SELECT id, data_key, unique_key IS NOT NULL OR (SELECT count(*) > 0 FROM reins_members WHERE run = key)
			FROM reins_runs WHERE length(data_key) = 72 AND (substr(data_key, 1, 8), id) > ($1, $3) AND substr(data_key, 1, 8) <= $2
			ORDER BY substr(data_key, 1, 8), id LIMIT $4`,
			journal.TombstonePrefix(after.At), journal.TombstonePrefix(by), after.ID, rowLimit(limit))
		err := each(func() {
			e.At = journal.TombstoneTime(tombstone)
			found = append(found, e)
		}, &e.ID, &tombstone, &e.Named)(rows)
		return found, err
	})
}

// Remove implements [journal.Remover]. It holds the lock that a Create takes, which
// therefore finds either a run or its stub. A run's end has already dropped its signals, waits
// and permits, and its erasure its state.
func (s *Store) Remove(ctx context.Context, removal journal.Removal) error {
	ids := column(removal.Runs, func(r journal.RemovedRun) *string { return searchArg(r.ID) })
	return s.writer.do(ctx, &write{needs: needs{ordered: true}, exclusive: func(ctx context.Context, tx pgx.Tx) (refusal, err error) {
		type state struct {
			key     int64
			status  journal.Status
			dataKey []byte
		}
		var last int64
		var id string
		var row state
		states := map[string]state{}
		q := new(pgx.Batch)
		q.Queue(`SELECT coalesce(max(seq), 0) FROM reins_proofs`).QueryRow(into(&last))
		q.Queue(`SELECT id, key, status, data_key FROM reins_runs WHERE id = ANY ($1) ORDER BY id FOR UPDATE`, ids).
			Query(each(func() { states[id] = row }, &id, &row.key, (*string)(&row.status), &row.dataKey))
		if err := tx.SendBatch(ctx, q).Close(); err != nil {
			return nil, err
		}
		if removal.Proof.Seq != last+1 {
			return journal.ErrFenced, nil
		}
		var keys, passing []int64
		for _, run := range removal.Runs {
			row := states[run.ID]
			if refusal := run.Admit(row.status, row.dataKey); refusal != nil {
				return refusal, nil
			}
			keys = append(keys, row.key)
			if !run.Keep {
				passing = append(passing, row.key)
			}
		}
		q = new(pgx.Batch)
		q.Queue(`INSERT INTO reins_proofs VALUES ($1, $2)`, removal.Proof.Seq, removal.Proof.Data)
		q.Queue(`WITH gone AS (DELETE FROM reins_runs WHERE key = ANY ($1) RETURNING *, coalesce(key = ANY ($2), false) AS passing)
			INSERT INTO reins_stubs SELECT key, created, $3, CASE WHEN passing THEN $4::bigint END, id, flow, status, outcome, code,
				CASE WHEN NOT passing THEN unique_key END, tenant FROM gone`, keys, passing, removal.Proof.Seq, removal.Until.UnixMicro())
		q.Queue(`INSERT INTO reins_unswept SELECT unnest($1::bigint[])`, keys)
		q.Queue(`DELETE FROM reins_members WHERE run = ANY ($1)`, passing)
		q.Queue(`DELETE FROM reins_requests WHERE run = ANY ($1)`, ids)
		return nil, tx.SendBatch(ctx, q).Close()
	}})
}

// Sweep implements [journal.Remover]. No other write wants these rows, so it bypasses the
// writer. A stub outlasts its records, so that no new run inherits them with its key.
func (s *Store) Sweep(ctx context.Context, now time.Time) (bool, error) {
	runs, err := queryRows(ctx, s, oneColumn[int64], `SELECT run FROM reins_unswept ORDER BY run LIMIT $1`, sweptRows)
	if err != nil {
		return false, err
	}
	return withRetry(ctx, s, func(ctx context.Context) (bool, error) {
		if runs == nil {
			tag, err := s.pool.Exec(ctx, `DELETE FROM reins_stubs WHERE key = ANY (ARRAY(SELECT key FROM reins_stubs
				WHERE until <= $1 AND NOT EXISTS (SELECT FROM reins_unswept WHERE run = key) LIMIT $2))`, now.UnixMicro(), sweptRows)
			return tag.RowsAffected() > 0, err
		}
		q := new(pgx.Batch) // A batch of statements is one transaction.
		q.Queue(lockSweep)
		q.Queue(`DELETE FROM reins_records WHERE ctid = ANY (ARRAY(SELECT r.ctid FROM reins_unswept u,
			LATERAL (SELECT ctid FROM reins_records WHERE run = u.run LIMIT $2) r WHERE u.run = ANY ($1) LIMIT $2))`, runs, sweptRows)
		q.Queue(`DELETE FROM reins_unswept u WHERE run = ANY ($1) AND (SELECT min(seq) FROM reins_records WHERE run = u.run) IS NULL`, runs)
		return true, s.pool.SendBatch(ctx, q).Close()
	})
}

// Proofs implements [journal.Remover].
func (s *Store) Proofs(ctx context.Context, after int64, limit int) ([]journal.Record, error) {
	return queryRows(ctx, s, proofFields, `SELECT seq, data FROM reins_proofs WHERE seq > $1 ORDER BY seq LIMIT $2`, after, rowLimit(limit))
}

// LastProof implements [journal.Remover].
func (s *Store) LastProof(ctx context.Context) (journal.Record, error) {
	last, err := queryRows(ctx, s, proofFields, `SELECT seq, data FROM reins_proofs ORDER BY seq DESC LIMIT 1`)
	if last == nil {
		return journal.Record{}, err
	}
	return last[0], nil
}

// Stubs implements [journal.Remover].
func (s *Store) Stubs(ctx context.Context, after string, limit int) ([]journal.Run, error) {
	return queryRows(ctx, s, runFields, selectStubs+`WHERE id > $1 ORDER BY id LIMIT $2`, searchArg(after), rowLimit(limit))
}
