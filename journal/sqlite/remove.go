package sqlite

import (
	"context"
	"time"

	"github.com/reins/reins/journal"
)

// The most that one Sweep deletes, which bounds how long other writers wait.
const (
	sweptRows  = 2000
	sweptBytes = 4 << 20
)

// sweepCounter counts the sweeps, for [Store.Heads].
const sweepCounter = "sweeps"

const (
	// selectStubs has the columns of selectRuns.
	selectStubs = `SELECT id, flow, 0, created, NULL, 0, status, outcome, code, NULL, NULL, NULL, 0, 0, 0, 0, proof, tenant, key FROM stubs `
	// nextRunKey is the SQL for a new run's key, which must not be that of a stub either.
	nextRunKey = `1 + max(coalesce((SELECT max(key) FROM runs), 0), coalesce((SELECT max(key) FROM stubs), 0))`
)

func scanProof(r row) journal.Record { return journal.Record{Seq: r.int(0), Data: r.bytes(1)} }

// Erased implements [journal.Remover].
func (s *Store) Erased(ctx context.Context, by time.Time, after journal.ErasedRun, limit int) ([]journal.ErasedRun, error) {
	scan := func(r row) journal.ErasedRun {
		return journal.ErasedRun{ID: r.text(0), At: journal.TombstoneTime(r.bytes(1)), Named: r.int(2) != 0}
	}
	return queryRows(ctx, s, scan, `SELECT id, data_key, unique_key NOT NULL OR EXISTS (SELECT 1 FROM members WHERE run = key)
		FROM runs INDEXED BY runs_erased WHERE length(data_key) = 72
			AND substr(data_key, 1, 8) BETWEEN ?1 AND ?2 AND (substr(data_key, 1, 8), id) > (?1, ?3)
		ORDER BY substr(data_key, 1, 8), id LIMIT +?4`,
		journal.TombstonePrefix(after.At), journal.TombstonePrefix(by), after.ID, rowLimit(limit))
}

// Remove implements [journal.Remover].
func (s *Store) Remove(ctx context.Context, removal journal.Removal) error {
	return s.writer.do(ctx, func(t *tx) error {
		if removal.Proof.Seq != t.one(`SELECT max(seq) FROM proofs`).int(0)+1 {
			return journal.ErrFenced
		}
		keys := make([]int64, len(removal.Runs))
		for i, run := range removal.Runs {
			r := t.one(`SELECT key, status, data_key FROM runs WHERE id = ?`, run.ID)
			if err := run.Admit(journal.Status(r.text(1)), r.bytes(2)); err != nil {
				return err
			}
			keys[i] = r.int(0)
		}
		t.exec(`INSERT OR FAIL INTO proofs VALUES (?,?)`, removal.Proof.Seq, removal.Proof.Data)
		for i, run := range removal.Runs {
			t.leaveStub(keys[i], run, &removal)
		}
		return nil
	})
}

// leaveStub replaces a run's rows, other than its records, with a stub. The run's end
// has already dropped its signals, waits and permits, and its erasure its state.
func (t *tx) leaveStub(key int64, run journal.RemovedRun, removal *journal.Removal) {
	var until any
	if !run.Keep {
		until = removal.Until.UnixMicro()
		t.exec(`DELETE FROM members WHERE run = ?`, key)
	}
	t.exec(`INSERT OR FAIL INTO stubs SELECT key, id, flow, created, status, outcome, code, iif(?3 IS NULL, unique_key, NULL), ?2, ?3, tenant
		FROM runs WHERE key = ?1`, key, removal.Proof.Seq, until)
	t.exec(`INSERT OR FAIL INTO unswept VALUES (?)`, key)
	t.exec(`DELETE FROM requests WHERE run = ?`, run.ID)
	t.exec(`DELETE FROM runs WHERE key = ?`, key)
	delete(t.runs, run.ID)
}

// Sweep implements [journal.Remover]. A stub outlasts its records, so that no new run inherits them with its key.
func (s *Store) Sweep(ctx context.Context, now time.Time) (bool, error) {
	r, err := s.queryRow(ctx, `SELECT EXISTS (SELECT 1 FROM unswept) OR EXISTS (SELECT 1 FROM stubs WHERE until <= ?)`, now.UnixMicro())
	if r.int(0) == 0 {
		return false, err
	}
	return commitValue(ctx, s.writer, func(t *tx) (bool, error) {
		t.flush()
		t.exec(`INSERT INTO counters VALUES (?, 1) ON CONFLICT DO UPDATE SET total = total + 1`, sweepCounter)
		if !t.sweepRecords() {
			t.exec(`DELETE FROM stubs WHERE key IN (SELECT key FROM stubs WHERE until <= ? LIMIT +?)`, now.UnixMicro(), int64(sweptRows))
		}
		return true, nil
	})
}

// sweepRecords deletes the first records of removed runs, and reports whether there were any such runs.
func (t *tx) sweepRecords() bool {
	var run, last, size int64
	// A run with no records left has one row, so that it too is crossed off.
	for r := range t.query(`SELECT run, coalesce(place, run << 32), length(data) FROM unswept
		LEFT JOIN places ON place > run << 32 AND place < (run + 1) << 32 LEFT JOIN records ON key = record
		ORDER BY run, place LIMIT +?`, int64(sweptRows)) {
		run, last, size = r.int(0), r.int(1), size+r.int(2)
		if size >= sweptBytes {
			break
		}
	}
	const swept = ` FROM unswept CROSS JOIN places ON place > run << 32 AND place <= min(((run + 1) << 32) - 1, ?2) WHERE run <= ?1`
	t.exec(`DELETE FROM records WHERE key IN (SELECT record`+swept+`)`, run, last)
	t.exec(`DELETE FROM places WHERE place IN (SELECT place`+swept+`)`, run, last)
	t.exec(`DELETE FROM unswept WHERE run <= ? AND NOT EXISTS (SELECT 1 FROM places WHERE place > run << 32 AND place < (run + 1) << 32)`, run)
	return run != 0
}

// Proofs implements [journal.Remover].
func (s *Store) Proofs(ctx context.Context, after int64, limit int) ([]journal.Record, error) {
	return queryRows(ctx, s, scanProof, `SELECT seq, data FROM proofs WHERE seq > ? ORDER BY seq LIMIT +?`, after, rowLimit(limit))
}

// LastProof implements [journal.Remover].
func (s *Store) LastProof(ctx context.Context) (journal.Record, error) {
	r, err := s.queryRow(ctx, `SELECT seq, data FROM proofs ORDER BY seq DESC LIMIT 1`)
	return scanProof(r), err
}

// Stubs implements [journal.Remover].
func (s *Store) Stubs(ctx context.Context, after string, limit int) ([]journal.Run, error) {
	return queryRows(ctx, s, scanRun, selectStubs+`WHERE id > ? ORDER BY id LIMIT +?`, after, rowLimit(limit))
}
