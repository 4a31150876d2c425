package postgres

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// expiryBatch is how many messages one transaction removes, so that it does not hold up the others.
const expiryBatch = 1000

// The statements on the mailbox. The migration that made its tables has the functions that they call.
const (
	// lockBoxes takes a transaction's last locks, in order, so they cannot deadlock. It locks the
	// boxes and message ids $1, the boxes that already have those ids, the boxes of the waits
	// with the runs $2 and the ids $3, and those of all the waits of the runs $4.
	// They share 256 locks, since the server has room for only so many.
	lockBoxes = `SELECT pg_advisory_xact_lock(1382377841, bucket) FROM (SELECT DISTINCT get_byte(sha256(name), 0) AS bucket FROM (
			SELECT unnest($1::bytea[])
			UNION ALL SELECT box FROM reins_messages WHERE id = ANY ($1)
			UNION ALL SELECT box FROM unnest($2::bigint[], $3::text[]) c (run, id),
				LATERAL (SELECT box FROM reins_waits WHERE run = c.run AND id = c.id LIMIT 1) closed
			UNION ALL SELECT box FROM reins_waits WHERE run = ANY ($4::bigint[])
		) names (name) ORDER BY 1) buckets`

	// wakeupsOf turns the keys that come before it, as signalled, into wake-ups. It does not lock the
	// runs' rows. One that is being released may miss the signal, and then the wake-up finds it.
	wakeupsOf = `, LATERAL (SELECT ` + wakeupColumns + ` FROM reins_runs WHERE key = signalled.key LIMIT 1) woken`

	// closeAndPost closes the waits $2 of the run $1, and then all the rest if $4. It posts the
	// messages $5, and offers those and the freed ones to the waits that are open.
	closeAndPost = `SELECT woken.* FROM (SELECT DISTINCT reins_offer(ARRAY(
			SELECT reins_close_waits($1, $2::text[] || rest, $3::boolean[] || array_fill(false, ARRAY[cardinality(rest)]))
			FROM (SELECT ARRAY(SELECT id FROM reins_waits WHERE run = $1 AND $4)) open (rest)
			UNION ALL SELECT reins_post($5, $6, $7, $8, $9, $10)
		))) signalled (key)` + wakeupsOf

	openWaits = `SELECT woken.* FROM (SELECT DISTINCT reins_open_waits($1, $2, $3, $4, $5)) signalled (key)` + wakeupsOf
)

// Post implements [journal.Store].
func (s *Store) Post(ctx context.Context, m journal.Message) (journal.Posted, error) {
	if err := m.Check(); err != nil {
		return journal.Posted{}, err
	}
	var posted journal.Posted
	err := s.writer.do(ctx, &write{size: len(m.Data), decide: func(b *batch) error {
		posted = journal.Posted{}
		b.mail.steps = append(b.mail.steps, mailStep{post: posts("", m), known: &posted.Repeat, woken: func(run string) { posted.Run = run }})
		return nil
	}})
	if err != nil {
		return journal.Posted{}, err
	}
	return posted, nil
}

// Waiter implements [journal.Store].
func (s *Store) Waiter(ctx context.Context, box []byte, at time.Time) (run, wait string, err error) {
	ids, err := queryRow(ctx, s, func(ids *[2]string) []any { return []any{&ids[0], &ids[1]} },
		`SELECT (SELECT id FROM reins_runs WHERE key = w.run), w.id FROM reins_first_wait($1, $2, $3, 0) w`, box, at.UnixMicro(), int64(math.MaxInt64))
	if errors.Is(err, journal.ErrNotFound) {
		return "", "", nil
	}
	return ids[0], ids[1], err
}

// ExpireMessages implements [journal.Store]. If an acknowledgement is lost, it may count too few.
func (s *Store) ExpireMessages(ctx context.Context, now time.Time) (removed int, err error) {
	for {
		ids, err := queryRows(ctx, s, oneColumn[[]byte], `SELECT id FROM reins_messages WHERE NOT assigned AND expires <= $1 ORDER BY expires LIMIT $2`,
			now.UnixMicro(), expiryBatch)
		if ids == nil {
			return removed, err
		}
		n, err := withRetry(ctx, s, func(ctx context.Context) (n int, _ error) {
			q := new(pgx.Batch) // A batch of statements is one transaction.
			q.Queue(lockBoxes, ids, nil, nil, nil)
			// A message may have been assigned since it was read. The CASE keeps the planner to the ids.
			q.Queue(`WITH gone AS (DELETE FROM reins_messages WHERE id = ANY ($1) AND CASE WHEN NOT assigned THEN expires <= $2 END RETURNING id)
				SELECT count(*) FROM gone`, ids, now.UnixMicro()).QueryRow(into(&n))
			err := s.pool.SendBatch(ctx, q).Close()
			return n, err
		})
		removed += n
		if err != nil {
			return removed, err
		}
	}
}

// mailChanges are what a batch does to the mailbox.
type mailChanges struct {
	steps []mailStep
	whole []int64 // the keys of runs whose waits must all be locked
}

// A mailStep is one write's part. The steps are carried out one after another, so
// that each has the effect that it would have alone.
type mailStep struct {
	run   int64 // the key of the run whose waits change, or 0
	close []journal.ClosedWait
	ends  bool // it closes the rest of the run's waits
	open  []journal.Wait
	post  []post

	known *bool            // if set, learns whether the first message's id was known
	woken func(run string) // hears of each run that is sent a delivery
}

// A post is a message and the id of the run that it remembers, or "".
type post struct {
	journal.Message
	run string
}

func posts(run string, messages ...journal.Message) []post {
	return column(messages, func(m journal.Message) post { return post{Message: m, run: run} })
}

// addMail notes an admitted Append. A run that has never waited and does not post costs nothing.
func (b *batch) addMail(state *runState, a *journal.Append) {
	step := mailStep{run: state.key, open: a.OpenedWaits(), post: posts("", a.Post...)}
	if state.create != nil {
		step.post = append(posts(a.Run, state.create.Messages()...), step.post...)
	}
	if state.hasWaits {
		step.close = slices.DeleteFunc(slices.Clone(a.CloseWaits), func(c journal.ClosedWait) bool { return !storable(c.ID) })
		step.ends = a.Ends()
	}
	if state.hasWaits && (a.Ends() || a.Version != 0) { // See [batch.wakeMigrated] for the version.
		b.mail.whole = append(b.mail.whole, state.key)
	}
	b.addMailStep(a.Run, step)
}

// addMailStep notes a step that the write to a run makes, unless it changes nothing.
func (b *batch) addMailStep(writer string, step mailStep) {
	if step.freesMessages() || len(step.open) > 0 {
		step.woken = func(run string) { b.woken[writer] = append(b.woken[writer], run) }
		b.mail.steps = append(b.mail.steps, step)
	}
}

func (s *mailStep) freesMessages() bool { return s.ends || len(s.close) > 0 || len(s.post) > 0 }

func (c *mailChanges) empty() bool { return c.steps == nil && c.whole == nil }

// save stores the changes after the rest of the batch, and returns the runs that they wake.
func (c *mailChanges) save(ctx context.Context, tx pgx.Tx) ([]Wakeup, error) {
	if c.empty() {
		return nil, nil
	}
	var wakeups []Wakeup
	seen := map[string]bool{}
	q := new(pgx.Batch)
	c.lock(q)
	for _, step := range c.steps {
		var w Wakeup
		step.queue(q, each(func() {
			step.woken(w.Run)
			if !seen[w.Run] {
				seen[w.Run] = true
				wakeups = append(wakeups, w)
			}
		}, w.fields()...))
	}
	err := tx.SendBatch(ctx, q).Close()
	return wakeups, err
}

func (c *mailChanges) lock(q *pgx.Batch) {
	var names [][]byte
	var closedRuns []int64
	var closedIDs []string
	for _, step := range c.steps {
		for _, w := range step.open {
			names = append(names, w.Box)
		}
		for _, m := range step.post {
			names = append(names, m.Box, m.ID)
		}
		for _, closed := range step.close {
			closedRuns, closedIDs = append(closedRuns, step.run), append(closedIDs, closed.ID)
		}
	}
	q.Queue(lockBoxes, names, closedRuns, closedIDs, c.whole)
}

// queue queues the step's statements. Their rows are the wake-ups of the runs that they signal.
func (s *mailStep) queue(q *pgx.Batch, wakeups func(pgx.Rows) error) {
	if s.known != nil {
		q.Queue(`SELECT EXISTS (SELECT FROM reins_messages WHERE id = $1)`, s.post[0].ID).QueryRow(into(s.known))
	}
	// The messages are offered first, since the waits that were open before have the first choice.
	if s.freesMessages() {
		q.Queue(closeAndPost, s.run,
			column(s.close, func(c journal.ClosedWait) string { return c.ID }),
			column(s.close, func(c journal.ClosedWait) bool { return c.Taken }),
			s.ends,
			column(s.post, func(m post) []byte { return m.ID }),
			column(s.post, func(m post) []byte { return m.Box }),
			column(s.post, func(m post) int64 { return m.Time.UnixMicro() }),
			column(s.post, func(m post) int64 { return m.Expires.UnixMicro() }),
			column(s.post, func(m post) string { return m.run }),
			column(s.post, func(m post) []byte { return blob(m.Data) }),
		).Query(wakeups)
	}
	if len(s.open) > 0 {
		q.Queue(`UPDATE reins_runs SET waited = true WHERE key = $1 AND NOT waited`, s.run)
		q.Queue(openWaits, s.run,
			column(s.open, func(w journal.Wait) string { return w.ID }),
			column(s.open, func(w journal.Wait) []byte { return w.Box }),
			column(s.open, func(w journal.Wait) int64 { return w.Opened.UnixMicro() }),
			column(s.open, func(w journal.Wait) int64 { return w.Until() }),
		).Query(wakeups)
	}
}

// loadRemembered reads the runs that the messages of some Creates remember. Only a Create makes
// a message remember one, so the order lock keeps the answer true.
func (b *batch) loadRemembered(q *pgx.Batch, creates []*journal.Create) {
	var ids [][]byte
	for _, c := range creates {
		if c.Message != nil {
			ids = append(ids, c.Message.ID)
		}
	}
	if ids == nil {
		return
	}
	var id []byte
	var run string
	b.remembered = map[string]string{}
	q.Queue(`SELECT id, run FROM reins_messages WHERE id = ANY ($1)`, ids).Query(each(func() { b.remembered[string(id)] = run }, &id, &run))
}
