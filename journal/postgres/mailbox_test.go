package postgres_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
)

func message(id, box string) journal.Message {
	return journal.Message{ID: []byte(id), Box: []byte(box), Time: noon, Expires: tomorrow, Data: []byte(id)}
}

func post(t *testing.T, s journal.Store, m journal.Message) journal.Posted {
	t.Helper()
	posted, err := s.Post(t.Context(), m)
	check(t, err)
	return posted
}

// waiting is a run that lets go as it opens a wait on each of the boxes.
func waiting(id string, boxes ...string) journal.Create {
	c := newRun(id, journal.Waiting, journal.ReleaseIfQuiet)
	for i, box := range boxes {
		c.First.Waits = append(c.First.Waits, journal.Wait{ID: fmt.Sprint(i), Box: []byte(box)})
	}
	return c
}

// visit claims a run of one record, and releases it with a.
func visit(ctx context.Context, s journal.Store, a journal.Append) (err error) {
	a.Seq, a.Release = 1, journal.ReleaseNow
	a.Epoch, err = s.Claim(ctx, a.Run)
	if err == nil {
		_, err = s.Append(ctx, a)
	}
	return err
}

func deliveryWakeups(t *testing.T, url string) {
	options, taken := jobs(t, url)
	ctx, s := t.Context(), open(t, url, options)
	post(t, s, message("early", "x"))
	create(t, s, waiting("a", "x"), waiting("b", "x"), waiting("c", "y"))
	equal(t, taken(), "a")
	check(t, visit(ctx, s, journal.Append{Run: "a", CloseWaits: []journal.ClosedWait{{ID: "0"}}}))
	equal(t, taken(), "b")
	post(t, s, message("late", "y"))
	equal(t, taken(), "c")
}

func migratedWakeups(t *testing.T, url string) {
	options, taken := jobs(t, url)
	ctx, s := t.Context(), open(t, url, options)
	holder, r := newRun("holder", journal.Waiting, journal.Hold), waiting("r", "x")
	holder.First.Ask = []journal.Permit{{Ticket: 1, Name: []byte("p"), Capacity: 1}}
	r.First.Ask, r.First.Summary.Wake = holder.First.Ask, tomorrow
	create(t, s, holder, r)
	equal(t, taken(), "r+later")
	check(t, visit(ctx, s, journal.Append{Run: "r", Version: 2}))
	equal(t, taken(), "r+later+v2")

	post(t, s, message("m", "x"))
	_, err := s.Append(ctx, journal.Append{Run: "holder", Epoch: 1, Seq: 1, Summary: &journal.Summary{Status: journal.Done}})
	check(t, err)
	check(t, s.Send(ctx, cancel("r")))
	_, err = s.Claim(ctx, "r")
	check(t, err)
	check(t, s.Close())
	equal(t, taken(), "lost r+v2 r+v2 r+v2 r+v2")
}

// deliveryDuringMigration holds a delivery uncommitted until a migration of its run has read the signals.
func deliveryDuringMigration(t *testing.T, url string) {
	options, taken := jobs(t, url)
	ctx, s := t.Context(), open(t, url, options)
	create(t, s, waiting("r", "x"))
	delivering, resume := make(chan struct{}), make(chan struct{})
	slow := open(t, url, postgres.Options{Wake: func(ctx context.Context, tx pgx.Tx, wakeups []postgres.Wakeup) error {
		close(delivering)
		<-resume
		return options.Wake(ctx, tx, wakeups)
	}})
	done := make(chan error, 2)
	go func() {
		_, err := slow.Post(ctx, message("m", "x"))
		done <- err
	}()
	<-delivering
	go func() { done <- visit(ctx, s, journal.Append{Run: "r", Version: 2}) }()
	func() {
		defer close(resume)
		await(t, func() (blocked string) {
			check(t, s.Pool().QueryRow(ctx, `SELECT coalesce(max(wait_event), '') FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event = 'advisory'`).Scan(&blocked))
			return blocked
		})
	}()
	check(t, <-done)
	check(t, <-done)
	equal(t, taken(), "r r+v2")
}

// noMail drops the mailbox's tables, which a run that neither waits nor posts must not notice.
func noMail(t *testing.T, url string) {
	ctx, s := t.Context(), open(t, url, postgres.Options{})
	_, err := s.Pool().Exec(ctx, `DROP TABLE reins_waits, reins_messages, reins_states CASCADE`)
	check(t, err)
	create(t, s, waiting("r"))
	check(t, visit(ctx, s, journal.Append{Run: "r", Summary: &journal.Summary{Status: journal.Done}}))
}
