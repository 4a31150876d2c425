package sqlite

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/reins/reins/journal"
)

// expiryBatch is how many messages one write removes, so that it does not hold up the others.
const expiryBatch = 1000

// A box never keeps an unassigned wait and a free message that match each other. So
// only a wait or a message that joins it needs one of these searches.
const (
	// firstWait finds the key of the wait for a message in box ?1 with the time ?2 that expires at ?3.
	firstWait = `SELECT min(key) FROM (
		SELECT * FROM (SELECT key FROM waits INDEXED BY waits_in_line
			WHERE box = ?1 AND message IS NULL AND passed = 0 AND deadline > ?2 AND opened < ?3 ORDER BY key LIMIT 1)
		UNION ALL SELECT key FROM waits INDEXED BY waits_by_end
			WHERE box = ?1 AND message IS NULL AND passed = 1 AND deadline > ?2 AND opened < ?3)`
	passWaits = `UPDATE waits INDEXED BY waits_by_end SET passed = 1 WHERE box = ?1 AND message IS NULL AND passed = 0 AND deadline <= ?2`

	// firstMessage finds the key of the message for a wait in box ?1 that opened at ?2 with the deadline ?3.
	firstMessage = `SELECT key FROM (
		SELECT * FROM (SELECT key, time FROM messages INDEXED BY messages_in_line
			WHERE box = ?1 AND state = 'free' AND passed = 0 AND expires > ?2 AND time < ?3 ORDER BY time, key LIMIT 1)
		UNION ALL SELECT key, time FROM messages INDEXED BY messages_by_end
			WHERE box = ?1 AND state = 'free' AND passed = 1 AND expires > ?2 AND time < ?3) ORDER BY time, key LIMIT 1`
	passMessages = `UPDATE messages INDEXED BY messages_by_end SET passed = 1 WHERE box = ?1 AND state = 'free' AND passed = 0 AND expires <= ?2`
)

// A freeMessage is new or has just been freed, and has not yet been offered to the waits.
type freeMessage struct {
	key, time, expires int64
	box                []byte
}

// Post implements [journal.Store].
func (s *Store) Post(ctx context.Context, m journal.Message) (journal.Posted, error) {
	if err := m.Check(); err != nil {
		return journal.Posted{}, err
	}
	return commitValue(ctx, s.writer, func(t *tx) (journal.Posted, error) {
		stored := t.storeMessages("", m)
		posted := journal.Posted{Repeat: stored == nil}
		for _, run := range t.offer(stored) {
			posted.Run = run
		}
		return posted, nil
	})
}

// Waiter implements [journal.Store].
func (s *Store) Waiter(ctx context.Context, box []byte, at time.Time) (run, wait string, err error) {
	r, err := s.queryRow(ctx, `SELECT runs.id, waits.id FROM waits CROSS JOIN runs ON runs.key = run WHERE waits.key = (`+firstWait+`)`,
		blob(box), at.UnixMicro(), int64(math.MaxInt64))
	return r.text(0), r.text(1), err
}

// ExpireMessages implements [journal.Store].
func (s *Store) ExpireMessages(ctx context.Context, now time.Time) (removed int, err error) {
	const expired = `SELECT key FROM messages INDEXED BY messages_to_expire WHERE state <> 'assigned' AND expires <= ? LIMIT +?`
	for {
		r, err := s.queryRow(ctx, expired, now.UnixMicro(), int64(1))
		if r == nil || err != nil {
			return removed, err
		}
		n, err := commitValue(ctx, s.writer, func(t *tx) (n int, _ error) {
			for range t.query(`DELETE FROM messages WHERE key IN (`+expired+`) RETURNING key`, now.UnixMicro(), int64(expiryBatch)) {
				n++
			}
			return n, nil
		})
		removed += n
		if err != nil {
			return removed, err
		}
	}
}

// storeMessages stores and returns those of the messages whose IDs are new. They remember run.
func (t *tx) storeMessages(run string, messages ...journal.Message) (stored []freeMessage) {
	for _, m := range messages {
		free := freeMessage{box: m.Box, time: m.Time.UnixMicro(), expires: m.Expires.UnixMicro()}
		free.key = t.exec(`INSERT INTO messages VALUES (NULL, ?,?,?,?, 'free', 0, ?,?) ON CONFLICT (id) DO NOTHING`,
			m.ID, m.Box, free.time, free.expires, run, blob(m.Data))
		if free.key != 0 {
			stored = append(stored, free)
		}
	}
	return stored
}

// closeWaits closes the waits that a names or ends, and returns the messages that this frees.
func (t *tx) closeWaits(state *runState, a *journal.Append) (freed []freeMessage) {
	if !state.hasWaits {
		return nil
	}
	var undelivered bool
	closeWhere := func(taken bool, sql string, args ...any) {
		var assigned []row
		for r := range t.query(sql, args...) {
			if r.int(0) != 0 {
				assigned = append(assigned, slices.Clone(r))
			}
		}
		for _, r := range assigned {
			t.exec(`DELETE FROM signals WHERE id = ?`, r.int(1))
			undelivered = true
			if taken {
				t.exec(`UPDATE messages SET state = 'taken', data = NULL WHERE key = ?`, r.int(0))
				continue
			}
			m := t.one(`UPDATE messages SET state = 'free', passed = 0 WHERE key = ? RETURNING time, expires, box`, r.int(0))
			freed = append(freed, freeMessage{key: r.int(0), time: m.int(0), expires: m.int(1), box: m.bytes(2)})
		}
	}
	for _, c := range a.CloseWaits {
		closeWhere(c.Taken, `DELETE FROM waits WHERE run = ? AND id = ? RETURNING message, signal`, state.key, c.ID)
	}
	if a.Ends() {
		closeWhere(false, `DELETE FROM waits WHERE run = ? RETURNING message, signal`, state.key)
	}
	if undelivered {
		state.signalled = t.hasSignals(a.Run)
	}
	return freed
}

// offer assigns each message to the first wait that it fits, oldest message first. That
// makes the same pairs as letting each wait choose in turn. It returns the runs that it signals.
func (t *tx) offer(messages []freeMessage) (woken []string) {
	slices.SortFunc(messages, func(a, b freeMessage) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.key, b.key)) })
	for _, m := range messages {
		t.exec(passWaits, m.box, m.time)
		wait := t.one(firstWait, m.box, m.time, m.expires).int(0)
		if wait != 0 {
			woken = append(woken, t.assign(wait, m.key))
		}
	}
	return woken
}

// openWaits stores the new waits, and gives each the oldest message that fits. It
// returns the runs that it signals.
func (t *tx) openWaits(state *runState, waits []journal.Wait) (woken []string) {
	for _, w := range waits {
		state.hasWaits = true
		opened := w.Opened.UnixMicro()
		wait := t.exec(`INSERT INTO waits VALUES (NULL, ?,?,?,?,?, 0, NULL, NULL) ON CONFLICT (run, id) DO NOTHING`,
			state.key, w.ID, w.Box, opened, w.Until())
		if wait == 0 {
			continue
		}
		t.exec(passMessages, w.Box, opened)
		message := t.one(firstMessage, w.Box, opened, w.Until()).int(0)
		if message != 0 {
			woken = append(woken, t.assign(wait, message))
		}
	}
	return woken
}

// assign gives a message to a wait, and signals and returns the wait's run.
func (t *tx) assign(wait, message int64) (run string) {
	r := t.one(`SELECT runs.id, waits.id FROM waits CROSS JOIN runs ON runs.key = run WHERE waits.key = ?`, wait)
	run = r.text(0)
	signal := t.exec(`INSERT INTO signals SELECT NULL, ?, 'delivery', ?, time, data FROM messages WHERE key = ?`, run, r.text(1), message)
	t.exec(`UPDATE waits SET message = ?, signal = ? WHERE key = ?`, message, signal, wait)
	t.exec(`UPDATE messages SET state = 'assigned' WHERE key = ?`, message)
	t.noteSignal(run)
	return run
}
