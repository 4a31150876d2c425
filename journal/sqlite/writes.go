package sqlite

import (
	"bytes"
	"context"
	"errors"

	"github.com/reins/reins/journal"
)

// Create implements [journal.Store].
func (s *Store) Create(ctx context.Context, c journal.Create) (string, error) {
	if err := c.Check(); err != nil {
		return "", err
	}
	fingerprint := c.First.Fingerprint()
	var woken []string
	existing, err := commitValue(ctx, s.writer, func(t *tx) (existing string, err error) {
		existing, woken, err = t.create(&c, fingerprint)
		return existing, err
	})
	if err == nil {
		c.First.Tell(woken)
	}
	return existing, err
}

// keyExpired is [journal.Run.KeyExpired] for the time ?2, which may be null.
const keyExpired = `(status IN ('done', 'failed', 'cancelled') AND coalesce(created <= ?2, FALSE))`

func (t *tx) create(c *journal.Create, fingerprint int64) (existing string, woken []string, _ error) {
	a := &c.First
	if len(c.Identity) > 0 && !t.hasIdentity(c.Identity) {
		return "", nil, journal.ErrRotated
	}
	var remembered string
	if c.Message != nil {
		remembered = t.one(`SELECT run FROM messages WHERE id = ?`, c.Message.ID).text(0)
	}
	if len(c.Key) > 0 && !c.Again {
		existing = t.one(`SELECT id, key FROM holders WHERE unique_key = ?1 AND NOT `+keyExpired+` ORDER BY key DESC LIMIT 1`, c.Key, micros(c.ExpiredBy)).text(0)
	}
	if existing == c.Beside {
		existing = ""
	}
	refusal := a.CheckOpen(t.request)
	if remembered == "" && existing == "" && refusal == nil {
		if state := t.insertRun(c); state != nil {
			_, woken = t.apply(state, a, fingerprint, t.storeMessages(a.Run, c.Messages()...))
			return "", woken, nil
		}
	}
	// Nothing was inserted. If the id is taken by the same record, this repeats a Create that succeeded.
	if state := t.runState(a.Run); state != nil {
		t.flush()
		first := t.one(`SELECT data FROM places JOIN records ON key = record WHERE place = ?`, place(state.key, 1))
		if bytes.Equal(first.bytes(0), a.Record) {
			return "", nil, nil
		}
		existing = a.Run
	} else if t.one(`SELECT 1 FROM stubs WHERE id = ?`, a.Run) != nil {
		existing = a.Run
	}
	switch {
	case remembered != "":
		return remembered, nil, nil
	case existing != "":
		return existing, t.offer(t.storeMessages(existing, c.Messages()...)), nil
	}
	return "", nil, refusal
}

// insertRun stores a new run's row, key and groups. It returns nil if the id is taken.
func (t *tx) insertRun(c *journal.Create) *runState {
	t.fail(t.locks.lockOwnerFile())
	id, s := c.First.Run, c.First.Summary
	key := t.exec(`INSERT OR FAIL INTO runs (key, id, flow, version, created, data_key, unique_key, epoch, owner,
			status, outcome, code, updated, wake, signature, priority, tenant)
		SELECT `+nextRunKey+`, ?,?,?,?,?,?, 1, ?,?,?,?,?,?,?,?,?
		WHERE NOT EXISTS (SELECT 1 FROM stubs WHERE id = ?1) ON CONFLICT (id) DO NOTHING`,
		id, c.Flow, int64(c.Version), micros(c.Created), blob(c.DataKey), blob(c.Key), t.locks.self,
		string(s.Status), s.Outcome, s.Code, micros(s.Updated), micros(s.Wake), blob(s.Signature), int64(c.Priority), c.Tenant)
	if key == 0 {
		return nil
	}
	if len(c.Key) > 0 && !c.ExpiredBy.IsZero() {
		t.exec(`UPDATE runs SET unique_key = NULL WHERE unique_key = ?1 AND key < ?3 AND `+keyExpired, c.Key, micros(c.ExpiredBy), key)
		t.exec(`UPDATE stubs SET unique_key = NULL WHERE unique_key = ?1 AND `+keyExpired, c.Key, micros(c.ExpiredBy))
	}
	for _, group := range c.Groups {
		t.join(key, group, c.Created)
	}
	state := &runState{key: key, owner: t.locks.self, status: s.Status, Fence: journal.Fence{Epoch: 1, Held: true}}
	t.runs[id] = state
	return state
}

// Claim implements [journal.Store].
func (s *Store) Claim(ctx context.Context, run string) (int64, error) {
	var epoch int64
	err := s.writer.do(ctx, func(t *tx) error {
		state := t.runState(run)
		switch {
		case state == nil:
			return journal.ErrNotFound
		case state.status.Ended():
			return journal.ErrFinished
		case state.Held:
			if _, ok := s.abandoned.Load(claim{run: run, epoch: state.Epoch}); !ok {
				return journal.ErrOwned
			}
		case state.owner != 0:
			alive, err := checkOwner(t.locks.ownerFile(state.owner))
			t.fail(err)
			if alive {
				return journal.ErrOwned
			}
			t.freeRunsOf(state.owner)
		}
		t.fail(t.locks.lockOwnerFile())
		epoch = state.Epoch + 1
		state.Epoch, state.owner, state.Held = epoch, s.owner, true
		t.exec(`UPDATE runs SET epoch = ?, owner = ? WHERE key = ?`, epoch, s.owner, state.key)
		return nil
	})
	if err != nil {
		return 0, err
	}
	s.abandoned.Delete(claim{run: run, epoch: epoch - 1})
	return epoch, nil
}

type claim struct {
	run   string
	epoch int64
}

// Append implements [journal.Store].
func (s *Store) Append(ctx context.Context, a journal.Append) (bool, error) {
	if err := a.CheckMail(); err != nil {
		return false, err
	}
	var signalled bool
	var woken []string
	fingerprint := a.Fingerprint()
	err := s.writer.do(ctx, func(t *tx) (err error) {
		signalled, woken, err = t.append(&a, fingerprint)
		return err
	})
	if err == nil {
		if a.Release == journal.ReleaseNow { // It may repeat an Append that failed.
			s.abandoned.Delete(claim{run: a.Run, epoch: a.Epoch})
		}
		a.Tell(woken)
		return signalled, nil
	}
	if a.Release == journal.ReleaseNow && errors.As(err, new(storageError)) {
		s.abandoned.Store(claim{run: a.Run, epoch: a.Epoch}, nil)
	}
	return false, err
}

func (t *tx) append(a *journal.Append, fingerprint int64) (signalled bool, woken []string, _ error) {
	state := t.runState(a.Run)
	if state == nil {
		return false, nil, journal.ErrFenced
	}
	repeat, err := state.Admit(a, fingerprint)
	if repeat || err != nil {
		return state.signalled, nil, err
	}
	if a.Seq > maxSeq {
		return false, nil, errTooLong
	}
	if err := a.CheckOpen(t.request); err != nil {
		return false, nil, err
	}
	signalled, woken = t.apply(state, a, fingerprint, nil)
	return signalled, woken, nil
}

// apply carries out an Append that has been admitted, and matches the free messages along
// with its own. It reports whether it leaves signals, and returns the runs that it signals.
func (t *tx) apply(state *runState, a *journal.Append, fingerprint int64, free []freeMessage) (signalled bool, woken []string) {
	created := state.Seq == 0 // A new run's row has its summary already.
	state.Seq, state.Last = a.Seq, fingerprint
	if len(a.Record) > 0 {
		t.records = append(t.records, record{place: place(state.key, a.Seq), fingerprint: fingerprint, data: a.Record})
	} else {
		t.flush()
		t.exec(`UPDATE places SET fingerprint = ? WHERE place = ?`, fingerprint, place(state.key, a.Seq))
	}
	t.usage.Add(a.Usage...)
	t.applyRequests(state, a)
	t.applySignals(state, a)
	names := t.changePermits(state, a)
	free = append(free, t.closeWaits(state, a)...)
	free = append(free, t.storeMessages("", a.Post...)...)
	if len(a.State) > 0 {
		t.exec(`INSERT OR REPLACE INTO states VALUES (?,?)`, state.key, a.State)
	}
	if a.Version != 0 {
		t.exec(`UPDATE runs SET migrated = ? WHERE key = ?`, int64(a.Version), state.key)
	}
	if a.Suspicion != nil {
		t.setSuspicion(state.key, a.Suspicion)
	}
	if a.FreeKey {
		t.exec(`UPDATE runs SET unique_key = NULL WHERE key = ?`, state.key)
	}

	owner := any(nil)
	if a.Releases(state.signalled) {
		state.owner, state.Held = 0, false
		t.released = append(t.released, a.Run)
	} else if a.Summary != nil {
		owner = state.owner
	}
	if s := a.Summary; s != nil && !created {
		state.status = s.Status
		t.exec(`UPDATE OR FAIL runs
			SET owner = ?, status = ?, outcome = ?, code = ?, updated = ?, wake = ?, signature = ? WHERE key = ?`,
			owner, string(s.Status), s.Outcome, s.Code, micros(s.Updated), micros(s.Wake), blob(s.Signature), state.key)
	} else if !state.Held {
		t.exec(`UPDATE runs SET owner = NULL WHERE key = ?`, state.key)
	}

	signalled = state.signalled // The report leaves out the signals that are sent below.
	woken = t.grant(names, a)
	// The messages are offered first, since the waits that were open before have the first choice.
	woken = append(woken, t.offer(free)...)
	woken = append(woken, t.openWaits(state, a.OpenedWaits())...)
	return signalled, woken
}

func (t *tx) applyRequests(state *runState, a *journal.Append) {
	for _, q := range a.Open {
		state.hasRequests = true
		t.exec(`INSERT INTO requests VALUES (NULL, ?,?,?,?,?,?, 'pending', (SELECT tenant FROM runs WHERE key = ?)) ON CONFLICT (id) DO NOTHING`,
			q.ID, a.Run, q.Name, q.Role, micros(q.Opened), micros(q.Deadline), state.key)
	}
	for _, id := range a.Withdraw {
		t.exec(`UPDATE requests SET state = 'withdrawn' WHERE id = ? AND run = ? AND state = 'pending'`, id, a.Run)
	}
	if a.Ends() && state.hasRequests {
		t.withdrawAll(a.Run)
	}
}

func (t *tx) withdrawAll(run string) {
	t.exec(`UPDATE requests SET state = 'withdrawn' WHERE run = ? AND state = 'pending'`, run)
}

func (t *tx) applySignals(state *runState, a *journal.Append) {
	switch {
	case state.signalled && a.Ends():
		t.exec(`DELETE FROM signals WHERE run = ?`, a.Run)
		state.signalled = false
	case state.signalled && len(a.Consume) > 0:
		for _, id := range a.Consume {
			t.exec(`DELETE FROM signals WHERE id = ? AND run = ? AND kind <> 'delivery'`, id, a.Run)
		}
		state.signalled = t.hasSignals(a.Run)
	}
}

func (t *tx) hasSignals(run string) bool {
	return t.one(`SELECT 1 FROM signals WHERE run = ?`, run) != nil
}

// noteSignal keeps the cache true after a signal has been stored for a run.
func (t *tx) noteSignal(run string) {
	if state := t.runs[run]; state != nil {
		state.signalled = true
	}
}

// Send implements [journal.Store].
func (s *Store) Send(ctx context.Context, signal journal.Signal) error {
	return s.writer.do(ctx, func(t *tx) error {
		state := t.runState(signal.Run)
		if state == nil {
			return journal.ErrNotFound
		}
		next, err := signal.Judge(state.status, t.request(signal.Request))
		if err != nil {
			return err
		}
		if signal.Kind == journal.Cancel {
			t.withdrawAll(signal.Run)
		} else if next != "" {
			t.exec(`UPDATE requests SET state = ? WHERE id = ?`, string(next), signal.Request)
		}
		t.exec(`INSERT INTO signals VALUES (NULL, ?,?,?,?,?)`,
			signal.Run, string(signal.Kind), signal.Request, micros(signal.Time), blob(signal.Data))
		state.signalled = true
		return nil
	})
}

// Constant implements [journal.Store].
func (s *Store) Constant(ctx context.Context, name string, initial []byte) ([]byte, error) {
	const get = `SELECT value FROM constants WHERE name = ?`
	r, err := s.queryRow(ctx, get, name)
	if r.bytes(0) != nil || err != nil || initial == nil {
		return r.bytes(0), err
	}
	return commitValue(ctx, s.writer, func(t *tx) ([]byte, error) {
		t.exec(`INSERT INTO constants VALUES (?,?) ON CONFLICT DO NOTHING`, name, initial)
		return t.one(get, name).bytes(0), nil
	})
}

// Add implements [journal.Store].
func (s *Store) Add(ctx context.Context, counter string, delta, limit int64) (int64, error) {
	const get = `SELECT total FROM counters WHERE name = ?`
	if delta == 0 { // This only reads, so that a read-only file can still be verified.
		r, err := s.queryRow(ctx, get, counter)
		return r.int(0), err
	}
	var total int64
	err := s.writer.do(ctx, func(t *tx) (err error) {
		total, err = journal.AddWithin(t.one(get, counter).int(0), delta, limit)
		if err == nil {
			t.exec(`INSERT OR REPLACE INTO counters VALUES (?,?)`, counter, total)
		}
		return err
	})
	if err != nil && !errors.Is(err, journal.ErrLimit) {
		return 0, err
	}
	return total, err
}
