package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// Permits implements [journal.Store].
func (s *Store) Permits(ctx context.Context, run string) ([]journal.Permit, error) {
	fields := func(p *journal.Permit) []any { return []any{&p.Ticket, &p.Name, &p.Capacity, &p.Priority, &p.Granted} }
	return queryRows(ctx, s, fields, `SELECT ticket, name, capacity, priority, granted FROM reins_permits
		WHERE run = (SELECT key FROM reins_runs WHERE id = $1) ORDER BY ticket`, searchArg(run))
}

// permitChanges are what a batch does to permits. Runs are given by their keys.
type permitChanges struct {
	asked, dropped []runPermit
	cleared        []int64          // runs that drop all theirs
	readers        []int64          // runs that need no signal
	migrated       []int64          // runs whose permits are all locked; see [batch.wakeMigrated]
	ids            map[int64]string // of all these runs
}

type runPermit struct {
	run int64
	journal.Permit
}

// add notes an admitted Append. A run that has never asked for a permit costs nothing.
func (c *permitChanges) add(state *runState, a *journal.Append) {
	if !state.hasPermits && len(a.Ask) == 0 {
		return
	}
	if c.ids == nil {
		c.ids = map[int64]string{}
	}
	c.ids[state.key] = a.Run
	if a.Version != 0 {
		c.migrated = append(c.migrated, state.key)
	}
	for _, p := range a.Ask {
		c.asked = append(c.asked, runPermit{run: state.key, Permit: p})
	}
	for _, ticket := range a.Drop {
		c.dropped = append(c.dropped, runPermit{run: state.key, Permit: journal.Permit{Ticket: ticket}})
	}
	if a.Ends() {
		c.cleared = append(c.cleared, state.key)
	}
	if a.ReadsPermits() {
		c.readers = append(c.readers, state.key)
	}
}

func (c *permitChanges) empty() bool {
	return c.asked == nil && c.dropped == nil && c.cleared == nil && c.migrated == nil
}

// The statements on permits. In the first two, $1 and $2 are the dropped permits'
// runs and tickets, and $3 is the runs that drop all.
const (
	droppedPermits = `SELECT p.run, p.ticket, p.name FROM unnest($1::bigint[], $2::bigint[]) d (run, ticket)
			JOIN reins_permits p ON p.run = d.run AND p.ticket = d.ticket
		UNION ALL SELECT run, ticket, name FROM reins_permits WHERE run = ANY ($3::bigint[])`

	// lockNames takes the names' locks in order, so they cannot deadlock.
	// Names share 256 of them, since the server has room for only so many.
	lockNames = `SELECT pg_advisory_xact_lock(1382377840, bucket) FROM (
		SELECT DISTINCT get_byte(name, 0) AS bucket
		FROM (SELECT name FROM (` + droppedPermits + `) dropped UNION ALL SELECT unnest($4::bytea[])) names ORDER BY 1) buckets`

	dropPermits = `DELETE FROM reins_permits p USING (` + droppedPermits + `) d WHERE p.run = d.run AND p.ticket = d.ticket RETURNING p.name, p.run`

	// grantPermits gives out the room that the names $1 have, and signals and returns
	// the runs that gain, except those in $2, each with the names that it gains. It does not lock
	// their rows. One that is being released may miss the signal, and then the wake-up finds it.
	grantPermits = `WITH room AS MATERIALIZED (
			SELECT n AS name, (SELECT capacity FROM reins_permits WHERE name = n ORDER BY run DESC, ticket DESC LIMIT 1)
				- (SELECT count(*) FROM reins_permits WHERE name = n AND granted) AS free
			FROM (SELECT DISTINCT unnest($1::bytea[])) names (n)
		), next AS MATERIALIZED (
			SELECT first.* FROM room, LATERAL (SELECT run, ticket FROM reins_permits WHERE name = room.name AND NOT granted
				ORDER BY priority DESC, run, ticket LIMIT greatest(free, 0)) first
		), given AS (
			UPDATE reins_permits p SET granted = true FROM next WHERE p.run = next.run AND p.ticket = next.ticket RETURNING p.run, p.name
		), woken AS (
			SELECT r.*, names FROM (SELECT run, array_agg(name) AS names FROM given WHERE run <> ALL (coalesce($2::bigint[], '{}')) GROUP BY run) gains,
				LATERAL (SELECT * FROM reins_runs WHERE key = run LIMIT 1) r
		), sent AS (
			INSERT INTO reins_signals (run, epoch, kind, request, time) SELECT id, epoch, 'grant', '', -62135596800000000 FROM woken
		) SELECT ` + wakeupColumns + `, names FROM woken`
)

// save stores the changes after the rest of the batch, and returns the runs that they wake.
// It lists each of those in woken, under every run that changed a name which it gained.
func (c *permitChanges) save(ctx context.Context, tx pgx.Tx, woken map[string][]string) ([]Wakeup, error) {
	if c.empty() {
		return nil, nil
	}
	run, ticket := func(p runPermit) int64 { return p.run }, func(p runPermit) int64 { return p.Ticket }
	names := column(c.asked, func(p runPermit) []byte { return p.Name })
	droppedRuns, droppedTickets := column(c.dropped, run), column(c.dropped, ticket)
	changedBy := map[string][]string{} // by name, the ids of the runs
	note := func(name []byte, run int64) { changedBy[string(name)] = append(changedBy[string(name)], c.ids[run]) }
	for _, p := range c.asked {
		note(p.Name, p.run)
	}

	q := new(pgx.Batch)
	q.Queue(lockNames, droppedRuns, droppedTickets, slices.Concat(c.cleared, c.migrated), names)
	if c.asked != nil {
		q.Queue(`UPDATE reins_runs SET limited = true WHERE key = ANY ($1) AND NOT limited`, column(c.asked, run))
		q.Queue(`INSERT INTO reins_permits (run, ticket, name, capacity, priority)
			SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bytea[], $4::bigint[], $5::bigint[]) ON CONFLICT DO NOTHING`,
			column(c.asked, run), column(c.asked, ticket), names,
			column(c.asked, func(p runPermit) int64 { return int64(p.Capacity) }),
			column(c.asked, func(p runPermit) int64 { return int64(p.Priority) }))
	}
	var name []byte
	var dropper int64
	q.Queue(dropPermits, droppedRuns, droppedTickets, c.cleared).Query(each(func() { note(name, dropper) }, &name, &dropper))
	if c.cleared != nil { // This runs under the lock, so it sees a grant that came after the batch read its signals.
		q.Queue(`DELETE FROM reins_signals WHERE kind = 'grant' AND run = ANY (ARRAY(SELECT id FROM reins_runs WHERE key = ANY ($1)))`, c.cleared)
	}
	if err := tx.SendBatch(ctx, q).Close(); err != nil {
		return nil, err
	}
	return c.grant(ctx, tx, changedBy, woken)
}

func (c *permitChanges) grant(ctx context.Context, tx pgx.Tx, changedBy, woken map[string][]string) (wakeups []Wakeup, _ error) {
	var w Wakeup
	var gained [][]byte
	names := column(slices.Collect(maps.Keys(changedBy)), func(name string) []byte { return []byte(name) })
	rows, _ := tx.Query(ctx, grantPermits, names, c.readers)
	err := each(func() {
		wakeups = append(wakeups, w)
		for _, name := range gained {
			for _, writer := range changedBy[string(name)] {
				woken[writer] = append(woken[writer], w.Run)
			}
		}
	}, append(w.fields(), &gained)...)(rows)
	return wakeups, err
}
