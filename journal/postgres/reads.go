package postgres

import (
	"context"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

const (
	selectRuns = `SELECT id, flow, version, created, data_key, seq, status, outcome, code, updated, wake, signature,
		crashes, blamed, priority, migrated, 0::bigint, tenant, key FROM reins_runs `
	selectRequests = `SELECT id, run, name, role, opened, deadline, state, tenant FROM reins_requests `
	selectSignals  = `SELECT id, run, kind, request, time, data FROM reins_signals `
)

func runFields(r *journal.Run) []any {
	return []any{
		&r.ID, &r.Flow, &r.Version, (*microseconds)(&r.Created), &r.DataKey, &r.Seq,
		(*string)(&r.Status), &r.Outcome, &r.Code, (*microseconds)(&r.Updated), (*microseconds)(&r.Wake), &r.Signature,
		&r.Suspicion.Crashes, &r.Suspicion.Blamed, &r.Priority, &r.Migrated,
		&r.Proof, &r.Tenant, nil, // The key is selected only to order by.
	}
}

func requestFields(r *journal.Request) []any {
	return []any{&r.ID, &r.Run, &r.Name, &r.Role, (*microseconds)(&r.Opened), (*microseconds)(&r.Deadline), (*string)(&r.State), &r.Tenant}
}

func signalFields(s *journal.Signal) []any {
	return []any{&s.ID, &s.Run, (*string)(&s.Kind), &s.Request, (*microseconds)(&s.Time), &s.Data}
}

// oneColumn scans a row that has one column.
func oneColumn[T any](v *T) []any { return []any{v} }

// queryRows returns a query's rows, or nil.
func queryRows[T any](ctx context.Context, s *Store, fields func(*T) []any, sql string, args ...any) ([]T, error) {
	return withRetry(ctx, s, func(ctx context.Context) (all []T, err error) {
		var v T
		rows, _ := s.pool.Query(ctx, sql, args...)
		err = each(func() { all = append(all, v) }, fields(&v)...)(rows)
		return all, err
	})
}

// queryRow returns a query's row, or [journal.ErrNotFound].
func queryRow[T any](ctx context.Context, s *Store, fields func(*T) []any, sql string, args ...any) (T, error) {
	return withRetry(ctx, s, func(ctx context.Context) (v T, err error) {
		err = s.pool.QueryRow(ctx, sql, args...).Scan(fields(&v)...)
		return v, err
	})
}

func (s *Store) runKey(ctx context.Context, id string) (int64, error) {
	return queryRow(ctx, s, oneColumn[int64], `SELECT key FROM reins_runs WHERE id = $1`, searchArg(id))
}

// Run implements [journal.Store].
func (s *Store) Run(ctx context.Context, id string) (journal.Run, error) {
	return queryRow(ctx, s, runFields, selectRuns+`WHERE id = $1 UNION ALL `+selectStubs+`WHERE id = $1`, searchArg(id))
}

// Runs implements [journal.Store].
func (s *Store) Runs(ctx context.Context, f journal.RunFilter) (_ []journal.Run, err error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	before := int64(math.MaxInt64)
	if f.After != "" {
		before, err = queryRow(ctx, s, oneColumn[int64], `SELECT key FROM reins_holders WHERE id = $1`, searchArg(f.After))
		if err != nil {
			return nil, err
		}
	}
	return queryRows(ctx, s, runFields, runsQuery(f), pgx.NamedArgs{
		"before": before, "limit": rowLimit(f.Limit), "flow": searchArg(f.Flow), "status": searchArg(string(f.Status)),
		"due": f.Due.UnixMicro(), "key": []byte(f.Key), "ended": f.EndedBy.UnixMicro(), "group": []byte(f.Group),
		"tenant": searchArg(f.Bound.Tenant),
	})
}

// withinBound returns the end of a condition that keeps the rows within a bound. A
// partial index is used only by a query that repeats its condition.
func withinBound(b journal.Bound) string {
	switch {
	case b.Named():
		return ` AND tenant BETWEEN @tenant AND @tenant AND tenant <> ''`
	case b.Set:
		return ` AND tenant = ''`
	}
	return ``
}

// runsQuery returns the SQL for f.
//
// Given "x = v ORDER BY key" the planner may walk every run in the hope of early
// matches. "x BETWEEN v AND v ORDER BY x, key" leaves it only the index on both.
func runsQuery(f journal.RunFilter) string {
	within, byTenant, indexedStatus := withinBound(f.Bound), ``, `status`
	if f.Bound.Named() {
		byTenant, indexedStatus = `tenant DESC, `, `(status || '')`
	}
	const matches = ` AND @flow IN ('', flow) AND @status IN ('', status)`
	page := func(where, order string) string {
		return `(SELECT key FROM reins_runs WHERE ` + where + within + ` AND key < @before ORDER BY ` + order + ` key DESC LIMIT @limit)`
	}
	inStatus := func(status string) string {
		where, order := indexedStatus+` BETWEEN `+status+` AND `+status, byTenant+indexedStatus+` DESC,`
		if f.Flow == "" {
			return page(where, order)
		}
		return page(where+` AND flow BETWEEN @flow AND @flow`, order+` flow DESC,`)
	}
	var keys string
	switch {
	case f.Group != "":
		keys = `SELECT run AS key FROM reins_members WHERE name BETWEEN @group AND @group AND run < @before
			AND (SELECT true FROM reins_runs WHERE key = run` + within + `) ORDER BY name DESC, run DESC LIMIT @limit`
	case f.Held:
		keys = page(`length(data_key) = 61`+matches, ``)
	case !f.EndedBy.IsZero():
		keys = page(`flow BETWEEN @flow AND @flow AND updated <= @ended
			AND status IN ('done', 'failed', 'cancelled') AND length(data_key) IS DISTINCT FROM 72`, `flow DESC,`)
	case f.Key != "":
		holds := `WHERE unique_key BETWEEN @key AND @key AND key < @before` + matches + within + ` ORDER BY unique_key DESC, key DESC LIMIT @limit)`
		return `(` + selectRuns + holds + ` UNION ALL (` + selectStubs + holds + ` ORDER BY key DESC LIMIT @limit`
	case !f.Due.IsZero():
		resting := ` AND status IN ('waiting', 'parked') AND key < @before` + matches + within
		keys = `SELECT key FROM reins_runs WHERE wake > -62135596800000000 AND wake <= @due` + resting +
			` UNION SELECT key FROM reins_runs WHERE id = ANY (ARRAY(SELECT run FROM reins_signals))` + resting
		if f.Status == "" || f.Status == journal.Running {
			keys += ` UNION ` + inStatus(`'running'`)
		}
	case f.Status != "":
		keys = inStatus(`@status`)
	case f.Flow != "":
		keys = `SELECT key FROM unnest('{running,waiting,parked,done,failed,cancelled}'::text[]) s, LATERAL ` + inStatus(`s`) + ` page`
	default:
		keys = page(`true`, byTenant)
	}
	return selectRuns + `WHERE key = ANY (ARRAY(SELECT key FROM (` + keys + `) found ORDER BY key DESC LIMIT @limit)) ORDER BY key DESC`
}

// Records implements [journal.Store].
func (s *Store) Records(ctx context.Context, run string, after int64, limit int) ([]journal.Record, error) {
	records, err := queryRows(ctx, s, func(r *journal.Record) []any { return []any{&r.Seq, &r.Data} },
		`SELECT seq, data FROM reins_records WHERE run = (SELECT key FROM reins_runs WHERE id = $1) AND seq > $2 ORDER BY seq LIMIT $3`,
		searchArg(run), after, rowLimit(limit))
	if records == nil && err == nil {
		_, err = s.runKey(ctx, run)
	}
	return records, err
}

// Request implements [journal.Store].
func (s *Store) Request(ctx context.Context, id string) (journal.Request, error) {
	return queryRow(ctx, s, requestFields, selectRequests+`WHERE id = $1`, searchArg(id))
}

// Requests implements [journal.Store].
func (s *Store) Requests(ctx context.Context, f journal.RequestFilter) (_ []journal.Request, err error) {
	var after int64
	if f.After != "" {
		after, err = queryRow(ctx, s, oneColumn[int64], `SELECT key FROM reins_requests WHERE id = $1`, searchArg(f.After))
		if err != nil {
			return nil, err
		}
	}
	where, order := `WHERE state = 'pending' AND key > @after`+withinBound(f.Bound), ` ORDER BY `
	indexedRole := `role`
	if f.Bound.Named() {
		order, indexedRole = order+`tenant, `, `(role || '')`
	}
	if f.Role != "" {
		where, order = where+` AND `+indexedRole+` BETWEEN @role AND @role`, order+indexedRole+`, `
	}
	return queryRows(ctx, s, requestFields, selectRequests+where+order+`key LIMIT @limit`, pgx.NamedArgs{
		"after": after, "limit": rowLimit(f.Limit), "role": searchArg(f.Role), "tenant": searchArg(f.Bound.Tenant),
	})
}

// Signals implements [journal.Store].
func (s *Store) Signals(ctx context.Context, run string) ([]journal.Signal, error) {
	if run == "" {
		return queryRows(ctx, s, signalFields, selectSignals+`WHERE run IN (SELECT id FROM reins_runs WHERE owner = $1) ORDER BY id`, s.owner)
	}
	return queryRows(ctx, s, signalFields, selectSignals+`WHERE run = $1 ORDER BY id`, searchArg(run))
}

// State implements [journal.Store].
func (s *Store) State(ctx context.Context, run string) ([]byte, error) {
	return queryRow(ctx, s, oneColumn[[]byte],
		`SELECT (SELECT data FROM reins_states WHERE run = (SELECT key FROM reins_runs WHERE id = $1))`, searchArg(run))
}

// Constant implements [journal.Store].
func (s *Store) Constant(ctx context.Context, name string, initial []byte) ([]byte, error) {
	values, err := queryRows(ctx, s, oneColumn[[]byte], `SELECT value FROM reins_constants WHERE name = $1`, searchArg(name))
	switch {
	case values != nil:
		return values[0], nil
	case err != nil || initial == nil:
		return nil, err
	}
	return queryRow(ctx, s, oneColumn[[]byte], `INSERT INTO reins_constants AS c VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET value = c.value RETURNING value`, name, initial)
}
