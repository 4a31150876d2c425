package sqlite

import (
	"errors"
	"math/bits"
	"strings"

	"github.com/reins/reins/journal"
)

const (
	// maxSeq is the last sequence number that fits in a place.
	maxSeq = 1<<32 - 1
	// insertSizes is how many sizes of INSERT are prepared: 1 row, 2, 4 and so on.
	insertSizes = 6
)

// A tx is the writer's connection, with what it remembers between transactions.
// Only the writer's goroutine uses it.
type tx struct {
	*conn // nil until the first write
	path  string
	locks locks

	// runs is a cache that lets an append read nothing. It holds the runs that this Store
	// owns and those that the transaction has touched. It is emptied when a
	// transaction fails or another connection has written.
	runs        map[string]*runState
	released    []string // runs that may leave the cache when the transaction ends
	dataVersion int64    // as SQLite last reported it; 0 when nothing is known
	identity    []byte   // the constant, or nil; forgotten with the cache
	retired     error    // the refusal of every write, or nil; read again when the cache is emptied

	// records wait here, so that a few statements insert a whole batch's.
	// Their runs are all in the cache.
	records                     []record
	insertRecords, insertPlaces [insertSizes]string
	values                      []any

	usage journal.Tally // waits for the end of the transaction
}

// A runState is what a write needs to know about its run.
type runState struct {
	journal.Fence
	key         int64
	owner       int64 // 0 if unclaimed
	status      journal.Status
	signalled   bool
	hasPermits  bool // false only if it has no permit
	hasWaits    bool // false only if it has no open wait
	hasRequests bool // false only if no request is pending
}

type record struct {
	place, fingerprint int64
	data               []byte
}

// place is the key of the table places, which finds a record by its run and sequence number.
func place(run, seq int64) int64 { return run<<32 | seq }

func newTx(path string, owner int64) tx {
	t := tx{path: path, locks: locks{dir: path + locksSuffix, self: owner}, runs: map[string]*runState{}, usage: journal.Tally{}}
	// OR FAIL saves SQLite from journaling each statement in order to undo it alone.
	for i := range insertSizes {
		t.insertRecords[i] = "INSERT OR FAIL INTO records (data) VALUES (?)" + strings.Repeat(",(?)", 1<<i-1)
		t.insertPlaces[i] = "INSERT OR FAIL INTO places VALUES (?,?,?)" + strings.Repeat(",(?,?,?)", 1<<i-1)
	}
	return t
}

// begin takes the database's write lock.
func (t *tx) begin() error {
	err := t.locks.inTurn(func() (err error) {
		if t.conn == nil {
			t.conn, err = connect(t.path, "journal_mode=WAL", "synchronous=FULL", "secure_delete=ON",
				"journal_size_limit=33554432")
			if err != nil {
				return err
			}
		}
		t.exec("BEGIN IMMEDIATE")
		return t.takeErr()
	})
	if err != nil {
		return err
	}
	// The data version changes when another connection has written.
	if version := t.one("PRAGMA data_version").int(0); version != t.dataVersion {
		t.dataVersion, t.identity = version, nil
		clear(t.runs)
		t.migrate() // This also stops the writer once a newer release has migrated the file.
		t.readRetired()
	}
	if t.err != nil {
		return t.end()
	}
	return nil
}

// end commits, or rolls back and returns the failure.
func (t *tx) end() error {
	t.flush()
	t.flushUsage()
	t.exec("COMMIT")
	for _, run := range t.released {
		if state := t.runs[run]; state != nil && !state.Held {
			delete(t.runs, run)
		}
	}
	t.released = t.released[:0]
	err := t.takeErr()
	if err != nil {
		t.exec("ROLLBACK")
		_ = t.takeErr() // SQLite may have rolled back already.
		t.dataVersion = 0
		clear(t.runs)
	}
	return err
}

// flush inserts the records that are waiting.
func (t *tx) flush() {
	for rest := t.records; len(rest) > 0; {
		size := min(bits.Len(uint(len(rest))), insertSizes) - 1
		some := rest[:1<<size]
		rest = rest[len(some):]

		t.values = t.values[:0]
		for _, r := range some {
			t.values = append(t.values, r.data)
		}
		// The rows of one statement get consecutive keys.
		key := t.exec(t.insertRecords[size], t.values...) - int64(len(some))
		t.values = t.values[:0]
		for _, r := range some {
			key++
			t.values = append(t.values, r.place, key, r.fingerprint)
		}
		t.exec(t.insertPlaces[size], t.values...)
	}
	clear(t.records)
	t.records = t.records[:0]
}

// runState returns a run's state from the cache or the database, or nil for an unknown run.
func (t *tx) runState(run string) *runState {
	if state := t.runs[run]; state != nil {
		return state
	}
	r := t.one(`SELECT key, epoch, owner, status, place, fingerprint,
			EXISTS (SELECT 1 FROM signals WHERE run = runs.id), EXISTS (SELECT 1 FROM permits WHERE run = runs.key),
			EXISTS (SELECT 1 FROM waits WHERE run = runs.key)
		FROM runs LEFT JOIN places ON place = `+headPlace+` WHERE id = ?`, run)
	if r == nil {
		return nil
	}
	state := &runState{
		key:         r.int(0),
		owner:       r.int(2),
		status:      journal.Status(r.text(3)),
		signalled:   r.int(6) != 0,
		hasPermits:  r.int(7) != 0,
		hasWaits:    r.int(8) != 0,
		hasRequests: true,
		Fence:       journal.Fence{Epoch: r.int(1), Seq: r.int(4) & maxSeq, Last: r.int(5), Held: r.int(2) == t.locks.self},
	}
	t.runs[run] = state
	t.released = append(t.released, run)
	return state
}

// headPlace is the SQL for the place of the last record of a row of runs.
const headPlace = `(SELECT max(place) FROM places WHERE place > runs.key << 32 AND place < (runs.key + 1) << 32)`

var errTooLong = errors.New("the run has as many records as one run can have")
