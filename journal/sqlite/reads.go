package sqlite

import (
	"context"
	"math"

	"github.com/reins/reins/journal"
)

const (
	selectRuns = `SELECT id, flow, version, created, data_key, ` + headPlace + `,
		status, outcome, code, updated, wake, signature, crashes, blamed, priority, migrated, 0, tenant, key FROM runs `
	selectRequests = `SELECT id, run, name, role, opened, deadline, state, tenant FROM requests `
	selectSignals  = `SELECT signals.id, run, kind, request, time, data FROM signals `
)

func scanRun(r row) journal.Run {
	return journal.Run{
		ID: r.text(0), Flow: r.text(1), Version: int(r.int(2)), Created: r.time(3), DataKey: r.bytes(4), Seq: r.int(5) & maxSeq,
		Priority: int(r.int(14)), Migrated: int(r.int(15)), Proof: r.int(16), Tenant: r.text(17),
		Summary: journal.Summary{
			Status: journal.Status(r.text(6)), Outcome: r.text(7), Code: r.text(8),
			Updated: r.time(9), Wake: r.time(10), Signature: r.bytes(11),
		},
		Suspicion: scanSuspicion(r, 12),
	}
}

func scanRecord(r row) journal.Record {
	return journal.Record{Seq: r.int(0) & maxSeq, Data: r.bytes(1)}
}

func scanRequest(r row) journal.Request {
	return journal.Request{
		ID: r.text(0), Run: r.text(1), Name: r.text(2), Role: r.text(3),
		Opened: r.time(4), Deadline: r.time(5), State: journal.RequestState(r.text(6)), Tenant: r.text(7),
	}
}

func scanSignal(r row) journal.Signal {
	return journal.Signal{
		ID: r.int(0), Run: r.text(1), Kind: journal.SignalKind(r.text(2)), Request: r.text(3), Time: r.time(4), Data: r.bytes(5),
	}
}

// queryRows returns a query's rows, or nil.
func queryRows[T any](ctx context.Context, s *Store, scan func(row) T, sql string, args ...any) ([]T, error) {
	return read(ctx, s, func(c *conn) (all []T, _ error) {
		for r := range c.query(sql, args...) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			all = append(all, scan(r))
		}
		return all, nil
	})
}

// queryRow returns a query's first row, or nil.
func (s *Store) queryRow(ctx context.Context, sql string, args ...any) (row, error) {
	return read(ctx, s, func(c *conn) (row, error) { return c.one(sql, args...), nil })
}

// find returns a query's first row, or [journal.ErrNotFound].
func (s *Store) find(ctx context.Context, sql string, args ...any) (row, error) {
	r, err := s.queryRow(ctx, sql, args...)
	if r == nil && err == nil {
		return nil, journal.ErrNotFound
	}
	return r, err
}

// rowLimit is the argument of a LIMIT. The SQL writes that as +?, since a bare
// parameter makes SQLite plan the statement again for each value.
func rowLimit(n int) int64 {
	if n <= 0 {
		return -1
	}
	return int64(n)
}

// withinBound returns the start of a condition that keeps the rows within a bound, whose
// tenant is in a parameter. A partial index is used only by a query that repeats its condition.
func withinBound(b journal.Bound, parameter string) string {
	switch {
	case b.Named():
		return ` tenant = ` + parameter + ` AND tenant <> '' AND`
	case b.Set:
		return ` tenant = '' AND`
	}
	return ``
}

func (s *Store) runKey(ctx context.Context, id string) (int64, error) {
	r, err := s.find(ctx, `SELECT key FROM runs WHERE id = ?`, id)
	return r.int(0), err
}

// Run implements [journal.Store].
func (s *Store) Run(ctx context.Context, id string) (journal.Run, error) {
	r, err := s.find(ctx, selectRuns+`WHERE id = ?1 UNION ALL `+selectStubs+`WHERE id = ?1`, id)
	return scanRun(r), err
}

// Runs implements [journal.Store].
func (s *Store) Runs(ctx context.Context, f journal.RunFilter) ([]journal.Run, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	before := int64(math.MaxInt64)
	if f.After != "" {
		r, err := s.find(ctx, `SELECT key FROM holders WHERE id = ?`, f.After)
		if err != nil {
			return nil, err
		}
		before = r.int(0)
	}
	return queryRows(ctx, s, scanRun, runsQuery(f),
		before, rowLimit(f.Limit), f.Flow, string(f.Status), micros(f.Due), blob([]byte(f.Key)), micros(f.EndedBy), blob([]byte(f.Group)), f.Bound.Tenant)
}

// runsQuery returns the SQL for f. Its parameters are the key to start below,
// the limit, the flow, the status, the due time, the unique key, EndedBy, the group and the tenant.
//
// One index on (status, flow) serves most filters, which keeps writes cheap. Tenants' runs have one like it.
// SQLite reads at most a page of keys from each of its ranges and merges them.
// With Due it also reads an index entry for each run that is woken or signalled.
func runsQuery(f journal.RunFilter) string {
	within := withinBound(f.Bound, `?9`)
	page := within + ` key < ?1 ORDER BY key DESC LIMIT +?2`
	all, byStatus := ``, `runs INDEXED BY runs_by_status WHERE`
	if f.Bound.Named() {
		all, byStatus = `INDEXED BY runs_by_tenant `, `runs INDEXED BY runs_by_tenant_and_status WHERE`+within
	}
	// inStatus selects a page of the keys that have f's flow and one of the statuses.
	inStatus := func(statuses string) string {
		flows := `?3`
		if f.Flow == "" { // There is then one status, so the query steps through the flows that have it.
			flows = `WITH RECURSIVE flows (name) AS (
				SELECT min(flow) FROM ` + byStatus + ` status = ` + statuses + ` UNION ALL
				SELECT (SELECT min(flow) FROM ` + byStatus + ` status = ` + statuses + ` AND flow > name) FROM flows WHERE name NOT NULL
			) SELECT name FROM flows`
		}
		return `SELECT key FROM ` + byStatus + ` status IN (` + statuses + `) AND flow IN (` + flows + `) AND` + page
	}
	var keys string
	switch {
	case f.Group != "":
		keys = `SELECT run FROM members INDEXED BY members_by_age CROSS JOIN runs ON key = run WHERE name = ?8 AND` + within + ` run < ?1 ORDER BY run DESC LIMIT +?2`
	case f.Held:
		keys = `SELECT key FROM runs INDEXED BY runs_on_hold WHERE length(data_key) = 61 AND ?3 IN ('', flow) AND` + page
	case !f.EndedBy.IsZero():
		keys = `SELECT key FROM runs INDEXED BY runs_to_prune WHERE flow = ?3 AND updated <= ?7
			AND status IN ('done', 'failed', 'cancelled') AND length(data_key) IS NOT 72 AND` + page
	case f.Key != "":
		const holds = ` WHERE unique_key = ?6 AND ?3 IN ('', flow) AND ?4 IN ('', status) AND`
		return selectRuns + `INDEXED BY runs_by_unique_key` + holds + within + ` key < ?1 UNION ALL ` + selectStubs + `INDEXED BY stubs_by_unique_key` + holds + page
	case !f.Due.IsZero():
		const matches = ` AND ?3 IN ('', flow) AND ?4 IN ('', status) AND status IN ('waiting', 'parked') AND`
		keys = `SELECT key FROM (SELECT key FROM runs INDEXED BY runs_by_wake WHERE wake <= ?5` + matches + page + `)
			UNION ALL SELECT key FROM (SELECT key FROM (SELECT DISTINCT run FROM signals) CROSS JOIN runs WHERE id = run` + matches + page + `)`
		if f.Status == "" || f.Status == journal.Running {
			keys += ` UNION ALL SELECT key FROM (` + inStatus(`'running'`) + `)`
		}
	case f.Status != "":
		keys = inStatus(`?4`)
	case f.Flow != "":
		keys = inStatus(`'running', 'waiting', 'parked', 'done', 'failed', 'cancelled'`)
	default:
		return selectRuns + all + `WHERE` + page
	}
	return selectRuns + `WHERE key IN (` + keys + `) ORDER BY key DESC LIMIT +?2`
}

// Records implements [journal.Store].
func (s *Store) Records(ctx context.Context, run string, after int64, limit int) ([]journal.Record, error) {
	key, err := s.runKey(ctx, run)
	if err != nil {
		return nil, err
	}
	return queryRows(ctx, s, scanRecord, `SELECT place, data FROM places CROSS JOIN records ON key = record
		WHERE place > ? AND place <= ? ORDER BY place LIMIT +?`,
		place(key, min(max(after, 0), maxSeq)), place(key, maxSeq), rowLimit(limit))
}

// State implements [journal.Store].
func (s *Store) State(ctx context.Context, run string) ([]byte, error) {
	r, err := s.queryRow(ctx, `SELECT data FROM states WHERE run = (SELECT key FROM runs WHERE id = ?)`, run)
	return r.bytes(0), err
}

// request returns the zero Request for an unknown id.
func (c *conn) request(id string) journal.Request {
	return scanRequest(c.one(selectRequests+`WHERE id = ?`, id))
}

// Request implements [journal.Store].
func (s *Store) Request(ctx context.Context, id string) (journal.Request, error) {
	r, err := s.find(ctx, selectRequests+`WHERE id = ?`, id)
	return scanRequest(r), err
}

// Requests implements [journal.Store].
func (s *Store) Requests(ctx context.Context, f journal.RequestFilter) ([]journal.Request, error) {
	var after int64
	if f.After != "" {
		r, err := s.find(ctx, `SELECT key FROM requests WHERE id = ?`, f.After)
		if err != nil {
			return nil, err
		}
		after = r.int(0)
	}
	return queryRows(ctx, s, scanRequest, requestsQuery(f), after, rowLimit(f.Limit), f.Role, f.Bound.Tenant)
}

// requestsQuery returns the SQL for f. Its parameters are the key to start
// above, the limit, the role and the tenant.
func requestsQuery(f journal.RequestFilter) string {
	page := withinBound(f.Bound, `?4`) + ` state = 'pending' AND key > ?1 ORDER BY key LIMIT +?2`
	all, byRole := `pending`, `pending_by_role`
	if f.Bound.Named() {
		all, byRole = `pending_by_tenant`, `pending_by_tenant_and_role`
	}
	if f.Role == "" {
		return selectRequests + `INDEXED BY ` + all + ` WHERE` + page
	}
	return selectRequests + `INDEXED BY ` + byRole + ` WHERE role = ?3 AND` + page
}

// Signals implements [journal.Store].
func (s *Store) Signals(ctx context.Context, run string) ([]journal.Signal, error) {
	if run == "" {
		return queryRows(ctx, s, scanSignal, selectSignals+`CROSS JOIN runs ON runs.id = run WHERE owner = ? ORDER BY signals.id`, s.owner)
	}
	return queryRows(ctx, s, scanSignal, selectSignals+`WHERE run = ? ORDER BY id`, run)
}
