package sqlite

import (
	"context"

	"github.com/reins/reins/journal"
)

// Permits implements [journal.Store].
func (s *Store) Permits(ctx context.Context, run string) ([]journal.Permit, error) {
	scan := func(r row) journal.Permit {
		return journal.Permit{Ticket: r.int(0), Name: r.bytes(1), Capacity: int(r.int(2)), Priority: int(r.int(3)), Granted: r.int(4) != 0}
	}
	return queryRows(ctx, s, scan, `SELECT ticket, name, capacity, priority, granted FROM permits
		WHERE run = (SELECT key FROM runs WHERE id = ?) ORDER BY ticket`, run)
}

// changePermits carries out a's asks and drops, and returns the names that they concern.
func (t *tx) changePermits(state *runState, a *journal.Append) (names map[string]bool) {
	if !state.hasPermits && len(a.Ask) == 0 {
		return nil
	}
	state.hasPermits, names = true, map[string]bool{}
	for _, p := range a.Ask {
		t.exec(`INSERT OR IGNORE INTO permits VALUES (?,?,?,?,?, 0)`, state.key, p.Ticket, p.Name, int64(p.Capacity), int64(p.Priority))
		names[string(p.Name)] = true
	}
	drop := func(sql string, args ...any) {
		for r := range t.query(sql, args...) {
			names[string(r.bytes(0))] = true
		}
	}
	for _, ticket := range a.Drop {
		drop(`DELETE FROM permits WHERE run = ? AND ticket = ? RETURNING name`, state.key, ticket)
	}
	if a.Ends() {
		drop(`DELETE FROM permits WHERE run = ? RETURNING name`, state.key)
	}
	return names
}

// grant gives out the room that the names have after a, and returns the runs that it signals.
func (t *tx) grant(names map[string]bool, a *journal.Append) (signalled []string) {
	if len(names) == 0 {
		return nil
	}
	const grant = `UPDATE permits SET granted = 1 WHERE (run, ticket) IN (
			SELECT run, ticket FROM permits INDEXED BY permits_in_line WHERE name = ?1 AND granted = 0 ORDER BY priority DESC, run, ticket
			LIMIT max(0, coalesce((SELECT capacity FROM permits INDEXED BY permits_by_age WHERE name = ?1 ORDER BY run DESC, ticket DESC LIMIT 1), 0)
				- (SELECT count(*) FROM permits INDEXED BY permits_in_line WHERE name = ?1 AND granted = 1))
		) RETURNING (SELECT id FROM runs WHERE key = run)`
	gained := map[string]bool{}
	for name := range names {
		for r := range t.query(grant, []byte(name)) {
			gained[r.text(0)] = true
		}
	}
	if a.ReadsPermits() {
		delete(gained, a.Run)
	}
	for run := range gained {
		t.exec(`INSERT INTO signals VALUES (NULL, ?, 'grant', '', NULL, NULL)`, run)
		t.noteSignal(run)
		signalled = append(signalled, run)
	}
	return signalled
}
