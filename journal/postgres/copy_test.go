package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/internal/dump"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/sqlite"
)

func openFile(t *testing.T, path string) *sqlite.Store {
	t.Helper()
	s, err := sqlite.Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// source returns a file with some of everything, in which a dead process owns run "running".
func source(t *testing.T, key journal.Key) string {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "reins.db")
	s := openFile(t, path)
	j, err := journal.Open(ctx, s, key)
	check(t, err)
	w := j.Create(journal.Header{ID: "sealed", Tenant: "acme", Flow: "flow", Version: 1, Created: noon})
	w.Add(journal.Entry{Kind: "run_started", Time: noon, Value: []byte(`"secret"`)}, journal.Index{})
	_, err = w.Release(ctx, &journal.Summary{Status: journal.Done, Updated: noon}, false, journal.ReleaseNow)
	check(t, err)

	asking := newRun("asking", journal.Waiting, journal.ReleaseNow)
	asking.Tenant = "acme"
	asking.Key, asking.First.Summary.Wake = []byte("unique"), tomorrow
	asking.First.Open = []journal.Request{{ID: "q1", Role: "r", Deadline: tomorrow}, {ID: "q2", Opened: noon}}
	asking.First.Usage = []journal.Usage{{UsageKey: journal.UsageKey{Day: journal.DayOf(noon), Tenant: "acme", Flow: "flow"}, Amounts: journal.Amounts{ModelCalls: 1, HumanTime: 14}}}
	create(t, s, newRun("running", journal.Running, journal.Hold), asking, newRun("idle", journal.Waiting, journal.ReleaseNow),
		newRun("erased", journal.Done, journal.Hold), newRun("held", journal.Done, journal.Hold))
	_, err = s.Append(ctx, journal.Append{Run: "running", Epoch: 1, Seq: 2, Record: []byte{0, 255}})
	check(t, err)
	check(t, s.Send(ctx, journal.Signal{Run: "asking", Kind: journal.Answer, Request: "q1", Time: noon, Data: []byte("yes")}))
	_, err = s.SwapKeys(ctx, []journal.KeySwap{
		{Run: "erased", New: bytes.Repeat([]byte("t"), journal.TombstoneSize)}, {Run: "held", New: bytes.Repeat([]byte("h"), journal.HeldKeySize)},
	})
	check(t, err)
	_, err = s.Enlist(ctx, journal.Enlistment{Run: "held", Groups: [][]byte{{1}}, Time: noon})
	check(t, err)
	removed := newRun("removed", journal.Done, journal.Hold)
	removed.Key, removed.Tenant = []byte("name"), "acme"
	create(t, s, removed)
	check(t, s.Remove(ctx, journal.Removal{Proof: journal.Record{Seq: 1, Data: []byte("proof")}, Runs: []journal.RemovedRun{{ID: "removed", Keep: true}}}))
	_, err = s.Add(ctx, "spent", 7, 10)
	check(t, err)
	_, err = s.Constant(ctx, "empty", []byte{})
	check(t, err)
	check(t, s.Close())
	return path
}

// contents returns what can be read from a store.
func contents(t *testing.T, s journal.Store) (all []any) {
	ctx := t.Context()
	keep := func(v any, err error) {
		t.Helper()
		check(t, err)
		all = append(all, v)
	}
	runs, err := s.Runs(ctx, journal.RunFilter{})
	keep(runs, err)
	for _, run := range runs {
		keep(s.Records(ctx, run.ID, 0, 0))
		keep(s.Signals(ctx, run.ID))
		keep(s.State(ctx, run.ID))
	}
	keep(s.Runs(ctx, journal.RunFilter{Key: "unique"}))
	keep(s.Runs(ctx, journal.RunFilter{Key: "name"}))
	keep(s.Proofs(ctx, 0, 0))
	keep(s.Request(ctx, "q1"))
	keep(s.Requests(ctx, journal.RequestFilter{}))
	keep(s.Usage(ctx, journal.UsageFilter{}))
	keep(s.Constant(ctx, "empty", nil))
	return all
}

// crashing is a source that stops after the database is filled and before it is retired.
type crashing struct{ *sqlite.Store }

var errCrash = errors.New("crash")

func (c crashing) HandOver(ctx context.Context, to string, fill func(dump.Dump) (string, error)) (string, error) {
	return c.Store.HandOver(ctx, to, func(d dump.Dump) (string, error) {
		_, err := fill(d)
		return "", errors.Join(err, errCrash)
	})
}

func TestCopy(t *testing.T) {
	t.Parallel()
	fresh := schemas(t, testtool.Postgres(t))
	ctx, key, url := t.Context(), journal.NewKey(), fresh(t)
	path := source(t, key)
	from, bystander := openFile(t, path), openFile(t, path)
	copyTo := func(from dump.Source, url string, options postgres.CopyOptions) error {
		_, err := postgres.Copy(ctx, from, url, options)
		return err
	}
	shut := func() {
		t.Helper()
		_, err := postgres.Open(ctx, url, postgres.Options{})
		says(t, err, "run the copy again")
	}

	epoch, err := bystander.Claim(ctx, "idle")
	check(t, err)
	is(t, copyTo(from, url, postgres.CopyOptions{}), journal.ErrOwned)
	_, err = bystander.Append(ctx, journal.Append{Run: "idle", Epoch: epoch, Seq: 1, Release: journal.ReleaseNow})
	check(t, err)

	used := fresh(t)
	other := open(t, used, postgres.Options{})
	says(t, copyTo(from, used, postgres.CopyOptions{}), "has it open")
	create(t, other, newRun("r", journal.Done, journal.Hold))
	says(t, copyTo(from, used, postgres.CopyOptions{}), "not empty")

	is(t, copyTo(crashing{from}, url, postgres.CopyOptions{}), errCrash)
	shut()
	says(t, copyTo(openFile(t, source(t, key)), url, postgres.CopyOptions{}), "not empty")
	create(t, bystander, newRun("late", journal.Done, journal.Hold))

	is(t, copyTo(from, url, postgres.CopyOptions{Wake: func(context.Context, pgx.Tx, []postgres.Wakeup) error { return errCrash }}), errCrash)
	shut()
	for _, s := range []*sqlite.Store{from, bystander, openFile(t, path)} {
		_, err = s.Claim(ctx, "running")
		is(t, err, journal.ErrRetired)
	}
	is(t, copyTo(from, fresh(t), postgres.CopyOptions{}), journal.ErrRetired)

	var woken []string
	for range 2 {
		runs, err := postgres.Copy(ctx, from, url, postgres.CopyOptions{
			Portable: func(_ context.Context, run string) (bool, error) { return run == "running", nil },
			Wake: func(_ context.Context, _ pgx.Tx, wakeups []postgres.Wakeup) error {
				for _, w := range wakeups {
					woken = append(woken, fmt.Sprintf("%s %t %s", w.Run, w.Portable, w.At.Format(time.DateOnly)))
				}
				return nil
			},
		})
		check(t, err)
		equal(t, runs, int64(7))
	}
	equal(t, woken, []string{"running true 0001-01-01", "asking false 0001-01-01", "asking false " + tomorrow.Format(time.DateOnly)})

	to := open(t, url, postgres.Options{})
	equal(t, contents(t, to), contents(t, bystander))
	j, err := journal.Open(ctx, to, key)
	check(t, err)
	r, err := j.Read(ctx, "sealed")
	check(t, err)
	var values []string
	for e, err := range r.Entries(ctx) {
		check(t, err)
		values = append(values, string(e.Value))
	}
	equal(t, values, []string{`"secret"`})

	total, err := to.Add(ctx, "spent", 1, 10)
	equal(t, []any{total, err}, []any{int64(8), nil})
	earlier, err := to.Enlist(ctx, journal.Enlistment{Run: "idle", Groups: [][]byte{{1}}})
	equal(t, []any{earlier, err}, []any{[][]journal.Member{{{Run: "held", Joined: noon}}}, nil})
	epoch, err = to.Claim(ctx, "running")
	check(t, err)
	_, err = to.Append(ctx, journal.Append{Run: "running", Epoch: epoch, Seq: 3, Record: []byte{3}, Open: []journal.Request{{ID: "q3"}}})
	check(t, err)
	check(t, to.Send(ctx, journal.Signal{Run: "idle", Kind: journal.Cancel}))
	pending, err := to.Requests(ctx, journal.RequestFilter{After: "q2"})
	equal(t, []any{len(pending), err}, []any{1, nil})
}

func TestACopyOfABackupCarriesOnItsMail(t *testing.T) {
	t.Parallel()
	ctx, url, dir := t.Context(), testtool.Postgres(t), t.TempDir()
	s := openFile(t, filepath.Join(dir, "reins.db"))
	r := waiting("r", "x", "x", "y")
	r.Groups, r.Message, r.First.State = [][]byte{{1}}, new(message("taken", "x")), []byte("state")
	r.First.Post = []journal.Message{message("assigned", "x"), message("free", "z")}
	create(t, s, r, waiting("second", "y"))
	check(t, visit(ctx, s, journal.Append{Run: "r", Version: 2, CloseWaits: []journal.ClosedWait{{ID: "0", Taken: true}}}))
	backup, restored := filepath.Join(dir, "backup.db"), filepath.Join(dir, "restored.db")
	check(t, s.Backup(ctx, backup, func(made *sqlite.Store) error { return made.Check(ctx) }))
	_, err := sqlite.Restore(ctx, restored, backup, func(sqlite.Restoring) error { return nil })
	check(t, err)

	var woken []postgres.Wakeup
	from := openFile(t, restored)
	_, err = postgres.Copy(ctx, from, url, postgres.CopyOptions{Wake: func(_ context.Context, _ pgx.Tx, wakeups []postgres.Wakeup) error {
		woken = append(woken, wakeups...)
		return nil
	}})
	check(t, err)
	equal(t, woken, []postgres.Wakeup{{Run: "r", Flow: "flow", Version: 2}})
	_, err = from.ExpireMessages(ctx, noon) // A retired store would refuse a write.
	check(t, err)

	// The same calls must leave the copy and the original alike.
	carryOn := func(s journal.Store) (seen []any) {
		resend := waiting("resend")
		resend.Message = r.Message
		existing, err := s.Create(ctx, resend)
		check(t, err)
		create(t, s, waiting("third", "y", "z", "x"))
		for _, id := range []string{"taken", "1", "2", "3"} {
			seen = append(seen, post(t, s, message(id, "y")))
		}
		check(t, visit(ctx, s, journal.Append{Run: "r", CloseWaits: []journal.ClosedWait{{ID: "1"}}}))
		keep := func(v any, err error) {
			check(t, err)
			seen = append(seen, v)
		}
		keep(s.Runs(ctx, journal.RunFilter{Group: "\x01"}))
		keep(s.State(ctx, "r"))
		keep(s.Signals(ctx, "r"))
		keep(s.Signals(ctx, "third"))
		keep(s.ExpireMessages(ctx, tomorrow))
		return append(seen, existing)
	}
	equal(t, carryOn(open(t, url, postgres.Options{})), carryOn(s))
}
