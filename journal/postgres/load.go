package postgres

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// needs are what a write must have locked and read before it is decided.
type needs struct {
	run      string
	requests []string
	counter  *string
	pace     []byte
	create   *journal.Create
	claims   bool // it may make this Store an owner
	ordered  bool // it needs the order lock
}

// A batch is what one attempt has read under its locks, and what it will write.
type batch struct {
	owner string
	lease time.Duration

	runs         map[string]*runState
	requests     map[string]journal.Request
	counters     map[string]int64
	paces        map[string]time.Time // by name, the next free time
	holders      map[string]string    // a unique key's newest holder
	expiries     map[string]int64     // by unique key, the time by which its holders have expired
	firstRecords map[string][]byte    // the first record of a run that a Create names
	remembered   map[string]string    // by the id of a Create's message, the run that it remembers
	identity     []byte
	lastKey      int64
	leaseLost    bool // a write may claim a run, and the lease was lost

	changes
}

// A runState is what a write needs to know about its run.
type runState struct {
	Wakeup // At is its Wake time
	journal.Fence
	key        int64
	owner      string // "" if unclaimed
	status     journal.Status
	signals    []queuedSignal
	hasPermits bool // it has asked for a permit at some time
	hasWaits   bool // it has opened a wait at some time

	// These fields hold what else the batch changes.
	create  *journal.Create
	summary *journal.Summary
	freeKey bool
}

// A queuedSignal is a signal, and its run's epoch when it came.
type queuedSignal struct {
	id, epoch int64
	wait      string // the id of a delivery's wait; "" for any other kind
}

func newBatch(owner string, lease time.Duration) *batch {
	return &batch{
		owner: owner, lease: lease, runs: map[string]*runState{}, requests: map[string]journal.Request{},
		counters: map[string]int64{}, holders: map[string]string{}, firstRecords: map[string][]byte{},
		changes: changes{usage: journal.Tally{}, woken: map[string][]string{}},
	}
}

// load queues the statements that lock and read what the writes need. Each sees
// all that was committed before the locks of those ahead of it were granted.
func (b *batch) load(q *pgx.Batch, writes []*write) {
	var runIDs, requests, counters []string
	var paces [][]byte
	var creates []*journal.Create
	var claims, ordered bool
	for _, w := range writes {
		if w.run != "" && storable(w.run) {
			runIDs = append(runIDs, w.run)
		}
		for _, id := range w.requests {
			if storable(id) {
				requests = append(requests, id)
			}
		}
		if w.counter != nil {
			counters = append(counters, *w.counter)
		}
		if w.pace != nil {
			paces = append(paces, w.pace)
		}
		if w.create != nil {
			creates = append(creates, w.create)
		}
		claims, ordered = claims || w.claims, ordered || w.ordered
	}
	if ordered {
		q.Queue(lockOrder)
	}
	if claims { // The lock keeps a reaper from missing the new claims.
		q.Queue(`SELECT NOT EXISTS (SELECT FROM reins_owners WHERE id = $1 FOR KEY SHARE)`, b.owner).QueryRow(into(&b.leaseLost))
	}
	if runIDs != nil {
		b.loadRuns(q, runIDs)
	}
	if creates != nil {
		b.loadRivals(q, creates)
	}
	if requests != nil {
		var r journal.Request
		q.Queue(selectRequests+`WHERE id = ANY ($1)`, requests).Query(each(func() { b.requests[r.ID] = r }, requestFields(&r)...))
	}
	if counters != nil {
		var name string
		var total int64
		q.Queue(`INSERT INTO reins_counters AS c SELECT DISTINCT unnest($1::text[]), 0 ORDER BY 1
			ON CONFLICT (name) DO UPDATE SET total = c.total RETURNING name, total`, counters,
		).Query(each(func() { b.counters[name] = total }, &name, &total))
	}
	if paces != nil {
		b.loadPaces(q, paces)
	}
}

func (b *batch) loadRuns(q *pgx.Batch, runIDs []string) {
	var state runState
	var wake int64
	q.Queue(`SELECT `+wakeupColumns+`, limited, waited, wake, epoch, seq, fingerprint, key, coalesce(owner, ''), status
		FROM reins_runs WHERE id = ANY ($1) ORDER BY id FOR UPDATE`, runIDs,
	).Query(each(func() {
		state.At, state.Held = time.UnixMicro(wake).UTC(), state.owner == b.owner
		b.runs[state.Run] = new(state)
	}, append(state.fields(), &state.hasPermits, &state.hasWaits, &wake,
		&state.Epoch, &state.Seq, &state.Last, &state.key, &state.owner, (*string)(&state.status))...))

	var run string
	var s queuedSignal
	q.Queue(`SELECT run, id, epoch, CASE WHEN kind = 'delivery' THEN request ELSE '' END FROM reins_signals WHERE run = ANY ($1)`, runIDs).Query(each(func() {
		if state := b.runs[run]; state != nil {
			state.signals = append(state.signals, s)
		}
	}, &run, &s.id, &s.epoch, &s.wait))
}

// loadRivals reads what could stand in the way of new runs.
func (b *batch) loadRivals(q *pgx.Batch, creates []*journal.Create) {
	q.Queue(`SELECT greatest(0, (SELECT max(key) FROM reins_runs), (SELECT max(key) FROM reins_stubs)),
		(SELECT value FROM reins_constants WHERE name = $1)`,
		journal.IdentityName).QueryRow(into(&b.lastKey, &b.identity))

	var run string
	var data []byte
	q.Queue(`SELECT id, (SELECT data FROM reins_records WHERE run = key AND seq = 1) FROM reins_runs WHERE id = ANY ($1)
		UNION ALL SELECT id, NULL FROM reins_stubs WHERE id = ANY ($1)`,
		column(creates, func(c *journal.Create) string { return c.First.Run }),
	).Query(each(func() { b.firstRecords[run] = data }, &run, &data))

	b.loadHolders(q, creates)
	b.loadRemembered(q, creates)
}
