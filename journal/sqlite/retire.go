package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/internal/dump"
)

// HandOver is this store's part in a copy to PostgreSQL, which package postgres
// drives. It fails with [journal.ErrOwned] while a live process owns a run. Once
// it has succeeded, every write through any Store fails with [journal.ErrRetired].
func (s *Store) HandOver(ctx context.Context, destination string, fill func(dump.Dump) (string, error)) (string, error) {
	err := s.writer.do(ctx, func(t *tx) error {
		if err := t.checkUnowned(); err != nil || t.err != nil {
			return err
		}
		t.flush()
		t.flushUsage()
		host, _ := os.Hostname()
		token, err := fill(dump.Dump{Source: host + ":" + s.path, Tables: t.tables()})
		if err == nil {
			t.exec(`INSERT INTO retired VALUES (?,?)`, token, destination)
			t.readRetired()
		}
		return err
	})
	if err != nil && !errors.Is(err, journal.ErrRetired) {
		return "", err
	}
	r, err := s.queryRow(ctx, `SELECT token FROM retired`)
	return r.text(0), err
}

func (t *tx) readRetired() {
	t.retired = nil
	if r := t.one(`SELECT destination FROM retired`); r != nil {
		t.retired = explain(t.path, fmt.Errorf("%w; use %s", journal.ErrRetired, r.text(0)))
	}
}

func (t *tx) checkUnowned() error {
	for r := range t.query(`SELECT owner, min(id) FROM runs WHERE owner NOT NULL GROUP BY owner`) {
		alive, err := checkOwner(t.locks.ownerFile(r.int(0)))
		t.fail(err)
		if alive {
			return fmt.Errorf("run %s: %w; stop every process that uses %s, then try again", r.text(1), journal.ErrOwned, t.path)
		}
	}
	return nil
}

func (t *tx) tables() []dump.Table {
	// when selects a column of time, with the zero time in place of null, as PostgreSQL stores it.
	when := func(column string) string { return "coalesce(" + column + ", -62135596800000000)" }
	return []dump.Table{
		t.table("runs", "key id tenant flow version created data_key unique_key epoch status outcome code updated wake signature seq fingerprint priority limited migrated waited",
			`SELECT key, id, tenant, flow, version, `+when("created")+`, data_key, unique_key, epoch, status, outcome, code, `+
				when("updated")+`, `+when("wake")+`, signature, coalesce(place & 0xffffffff, 0), coalesce(fingerprint, 0),
				priority, iif(EXISTS (SELECT 1 FROM permits WHERE run = key), 'true', 'false'),
				migrated, iif(EXISTS (SELECT 1 FROM waits WHERE run = runs.key), 'true', 'false')
			FROM runs LEFT JOIN places ON place = `+headPlace+` ORDER BY key`),
		t.table("records", "run seq data", `SELECT place >> 32, place & 0xffffffff, data FROM places CROSS JOIN records ON key = record ORDER BY place`),
		t.table("requests", "key id tenant run name role opened deadline state",
			`SELECT key, id, tenant, run, name, role, `+when("opened")+`, `+when("deadline")+`, state FROM requests`),
		t.table("signals", "id run kind request time data epoch", `SELECT id, run, kind, request, `+when("time")+`, data, 0 FROM signals`),
		t.table("proofs", "seq data", `SELECT seq, data FROM proofs`),
		t.table("stubs", "key id tenant flow created status outcome code unique_key proof until",
			`SELECT key, id, tenant, flow, `+when("created")+`, status, outcome, code, unique_key, proof, until FROM stubs`),
		t.table("unswept", "run", `SELECT run FROM unswept`),
		t.table("constants", "name value", `SELECT name, value FROM constants`),
		t.table("counters", "name total", `SELECT name, total FROM counters`),
		t.table("paces", "name free", `SELECT name, free FROM paces`),
		t.table("permits", "run ticket name capacity priority granted",
			`SELECT run, ticket, name, capacity, priority, iif(granted, 'true', 'false') FROM permits`),
		t.table("messages", "key id box time expires free assigned run data",
			`SELECT key, id, box, time, expires, iif(state = 'free', 'true', 'false'), iif(state = 'assigned', 'true', 'false'), run, data FROM messages`),
		t.table("waits", "key run id box opened deadline message signal",
			`SELECT key, run, id, box, opened, deadline, (SELECT id FROM messages WHERE key = message), signal FROM waits`),
		t.table("states", "run data", `SELECT run, data FROM states`),
		t.table("members", "name place run joined", `SELECT name, place, run, `+when("joined")+` FROM members`),
		t.table("usage", "tenant day centre flow step model band amounts", `SELECT * FROM usage`),
	}
}

// table dumps a query's rows. If they are wider than columns, the last is an array of the rest.
func (t *tx) table(name, columns, sql string) dump.Table {
	names := strings.Fields(columns)
	return dump.Table{Name: name, Columns: names, Rows: func(yield func([]any, error) bool) {
		values, last := make([]any, len(names)), len(names)-1
		for r := range t.query(sql) {
			for i := range values {
				values[i] = r[i]
			}
			if len(r) > len(values) {
				rest := make([]int64, len(r)-last)
				for i := range rest {
					rest[i] = r.int(last + i)
				}
				values[last] = rest
			}
			if !yield(values, nil) {
				return
			}
		}
		if t.err != nil {
			yield(nil, explain(t.path, t.err))
		}
	}}
}
