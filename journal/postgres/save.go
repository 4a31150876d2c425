package postgres

import (
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// changes are what a batch's writes have decided.
type changes struct {
	// A run is in one of these three lists at most.
	created    []*runState
	summarised []*runState // runs with a new summary
	moved      []*runState // runs with only a new epoch, sequence number or owner

	retakenKeys    [][]byte // unique keys whose expired holders give them up
	records        []record
	opened         []journal.Request
	closedRequests []journal.Request // pending ones that take a State, by ID and Run
	withdrawnRuns  []string          // runs whose pending requests are all withdrawn
	sent           []journal.Signal
	consumed       []int64
	usage          journal.Tally
	wakeups        []Wakeup
	permits        permitChanges
	mail           mailChanges
	woken          map[string][]string // by the run of a write, the runs that it sends a grant or a delivery
	migrated       []*runState
	states         []record // published states, which have no seq
	suspects       []*suspect
	pacedAt        time.Time // the present, according to the last Pace
}

type record struct {
	run, seq int64
	data     []byte
}

// save queues a statement for each kind of change that there is.
func (b *batch) save(q *pgx.Batch) {
	if b.leaseLost {
		q.Queue(takeLease, b.owner, b.lease)
	}
	b.freeExpired(q)
	b.saveRuns(q)
	saveSuspects(q, b.suspects)
	b.saveMembers(q)
	if rows := b.records; rows != nil {
		q.Queue(`INSERT INTO reins_records SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bytea[])`,
			column(rows, func(r record) int64 { return r.run }),
			column(rows, func(r record) int64 { return r.seq }),
			column(rows, func(r record) []byte { return r.data }))
	}
	if rows := b.states; rows != nil {
		q.Queue(`INSERT INTO reins_states SELECT unnest($1::bigint[]), unnest($2::bytea[]) ON CONFLICT (run) DO UPDATE SET data = excluded.data`,
			column(rows, func(r record) int64 { return r.run }),
			column(rows, func(r record) []byte { return r.data }))
	}
	b.saveRequests(q)
	b.saveSignals(q)
	if len(b.counters) > 0 {
		names := slices.Collect(maps.Keys(b.counters))
		q.Queue(`UPDATE reins_counters c SET total = u.total FROM unnest($1::text[], $2::bigint[]) u (name, total) WHERE c.name = u.name`,
			names, column(names, func(name string) int64 { return b.counters[name] }))
	}
	b.savePaces(q)
	if len(b.usage) > 0 {
		saveUsage(q, b.usage.Rows(journal.UsageFilter{}))
	}
}

// The statements on runs share these arguments. The summary lists extend the head lists.
const (
	headArrays    = `$1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::boolean[]`
	headNames     = `key, epoch, seq, fingerprint, owner, free`
	summaryArrays = headArrays + `, $7::text[], $8::text[], $9::text[], $10::bigint[], $11::bigint[], $12::bytea[]`
	summaryNames  = headNames + `, status, outcome, code, updated, wake, signature`

	updateHeads = `UPDATE reins_runs r SET epoch = u.epoch, seq = u.seq, fingerprint = u.fingerprint, owner = nullif(u.owner, ''),
		unique_key = CASE WHEN NOT free THEN unique_key END`
)

func headColumns(runs []*runState) []any {
	return []any{
		column(runs, func(r *runState) int64 { return r.key }),
		column(runs, func(r *runState) int64 { return r.Epoch }),
		column(runs, func(r *runState) int64 { return r.Seq }),
		column(runs, func(r *runState) int64 { return r.Last }),
		column(runs, func(r *runState) string { return r.owner }),
		column(runs, func(r *runState) bool { return r.freeKey }),
	}
}

func summaryColumns(runs []*runState) []any {
	return append(headColumns(runs),
		column(runs, func(r *runState) string { return string(r.summary.Status) }),
		column(runs, func(r *runState) string { return r.summary.Outcome }),
		column(runs, func(r *runState) string { return r.summary.Code }),
		column(runs, func(r *runState) int64 { return r.summary.Updated.UnixMicro() }),
		column(runs, func(r *runState) int64 { return r.summary.Wake.UnixMicro() }),
		column(runs, func(r *runState) []byte { return blob(r.summary.Signature) }))
}

func (c *changes) saveRuns(q *pgx.Batch) {
	if c.moved != nil {
		q.Queue(updateHeads+` FROM unnest(`+headArrays+`) u (`+headNames+`) WHERE r.key = u.key`, headColumns(c.moved)...)
	}
	if c.summarised != nil {
		q.Queue(updateHeads+`, status = u.status, outcome = u.outcome, code = u.code, updated = u.updated, wake = u.wake, signature = u.signature
			FROM unnest(`+summaryArrays+`) u (`+summaryNames+`) WHERE r.key = u.key`, summaryColumns(c.summarised)...)
	}
	if runs := c.created; runs != nil {
		q.Queue(`INSERT INTO reins_runs (key, version, created, epoch, seq, fingerprint, updated, wake, portable, id, flow,
				owner, status, outcome, code, data_key, unique_key, signature, priority, tenant)
			SELECT key, version, created, epoch, seq, fingerprint, updated, wake, portable, id, flow,
				nullif(owner, ''), status, outcome, code, data_key, CASE WHEN NOT free THEN unique_key END, signature, priority, tenant
			FROM unnest(`+summaryArrays+`, $13::text[], $14::text[], $15::bigint[], $16::boolean[], $17::bigint[], $18::bytea[], $19::bytea[], $20::bigint[], $21::text[])
			u (`+summaryNames+`, id, flow, version, portable, created, data_key, unique_key, priority, tenant)`,
			append(summaryColumns(runs),
				column(runs, func(r *runState) string { return r.Run }),
				column(runs, func(r *runState) string { return r.Flow }),
				column(runs, func(r *runState) int64 { return int64(r.create.Version) }),
				column(runs, func(r *runState) bool { return r.Portable }),
				column(runs, func(r *runState) int64 { return r.create.Created.UnixMicro() }),
				column(runs, func(r *runState) []byte { return blob(r.create.DataKey) }),
				column(runs, func(r *runState) []byte { return blob(r.create.Key) }),
				column(runs, func(r *runState) int64 { return int64(r.Priority) }),
				column(runs, func(r *runState) string { return r.create.Tenant }))...)
	}
	if runs := c.migrated; runs != nil {
		q.Queue(`UPDATE reins_runs r SET migrated = u.version FROM unnest($1::bigint[], $2::bigint[]) u (key, version) WHERE r.key = u.key`,
			column(runs, func(r *runState) int64 { return r.key }),
			column(runs, func(r *runState) int64 { return int64(r.Version) }))
	}
}

func (c *changes) saveRequests(q *pgx.Batch) {
	type request = journal.Request
	id, run := func(r request) string { return r.ID }, func(r request) string { return r.Run }
	if rows := c.opened; rows != nil {
		q.Queue(`INSERT INTO reins_requests (id, run, name, role, opened, deadline, state, tenant)
			SELECT *, 'pending', (SELECT tenant FROM reins_runs WHERE id = u.run)
			FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::bigint[]) u (request, run)`,
			column(rows, id), column(rows, run),
			column(rows, func(r request) string { return r.Name }),
			column(rows, func(r request) string { return r.Role }),
			column(rows, func(r request) int64 { return r.Opened.UnixMicro() }),
			column(rows, func(r request) int64 { return r.Deadline.UnixMicro() }))
	}
	if rows := c.closedRequests; rows != nil {
		q.Queue(`UPDATE reins_requests r SET state = u.state FROM unnest($1::text[], $2::text[], $3::text[]) u (id, run, state)
			WHERE r.id = u.id AND r.run = u.run AND r.state = 'pending'`,
			column(rows, id), column(rows, run), column(rows, func(r request) string { return string(r.State) }))
	}
	if c.withdrawnRuns != nil {
		q.Queue(`UPDATE reins_requests SET state = 'withdrawn' WHERE run = ANY ($1) AND state = 'pending'`, c.withdrawnRuns)
	}
}

func (b *batch) saveSignals(q *pgx.Batch) {
	type signal = journal.Signal
	if b.consumed != nil {
		q.Queue(`DELETE FROM reins_signals WHERE id = ANY ($1)`, b.consumed)
	}
	if rows := b.sent; rows != nil {
		q.Queue(`INSERT INTO reins_signals (run, epoch, kind, request, time, data)
			SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::bigint[], $6::bytea[])`,
			column(rows, func(s signal) string { return s.Run }),
			column(rows, func(s signal) int64 { return b.runs[s.Run].Epoch }),
			column(rows, func(s signal) string { return string(s.Kind) }),
			column(rows, func(s signal) string { return s.Request }),
			column(rows, func(s signal) int64 { return s.Time.UnixMicro() }),
			column(rows, func(s signal) []byte { return blob(s.Data) }))
	}
}
