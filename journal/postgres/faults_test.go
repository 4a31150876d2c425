package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
)

const shortLease = 500 * time.Millisecond

// jobs returns hooks that write to a table, and a function that takes what they have committed.
func jobs(t *testing.T, url string) (postgres.Options, func() string) {
	pool := open(t, url, postgres.Options{}).Pool()
	_, err := pool.Exec(t.Context(), `CREATE TABLE jobs (job text)`)
	check(t, err)
	add := func(ctx context.Context, tx pgx.Tx, job string) error {
		_, err := tx.Exec(ctx, `INSERT INTO jobs VALUES ($1)`, job)
		return err
	}
	options := postgres.Options{
		Lost: func(ctx context.Context, tx pgx.Tx, _ string) error { return add(ctx, tx, "lost") },
		Wake: func(ctx context.Context, tx pgx.Tx, wakeups []postgres.Wakeup) (err error) {
			for _, w := range wakeups {
				job := w.Run + map[bool]string{true: "+portable"}[w.Portable] + map[bool]string{false: "+later"}[w.At.IsZero()]
				if w.Version != 1 {
					job += fmt.Sprint("+v", w.Version)
				}
				err = errors.Join(err, add(ctx, tx, job))
			}
			return err
		},
	}
	return options, func() (taken string) {
		check(t, pool.QueryRow(t.Context(), `WITH gone AS (DELETE FROM jobs RETURNING job)
			SELECT coalesce(string_agg(job, ' ' ORDER BY job), '') FROM gone`).Scan(&taken))
		return taken
	}
}

// await asks until there is an answer.
func await(t *testing.T, ask func() string) string {
	t.Helper()
	for deadline, again := time.After(20*time.Second), time.Tick(10*time.Millisecond); ; {
		select {
		case <-deadline:
			t.Fatal("nothing came")
		case <-again:
			if answer := ask(); answer != "" {
				return answer
			}
		}
	}
}

func cancel(run string) journal.Signal { return journal.Signal{Run: run, Kind: journal.Cancel} }

func TestFaults(t *testing.T) {
	t.Parallel()
	fresh := schemas(t, testtool.Postgres(t))
	for name, test := range map[string]func(*testing.T, string){
		"wake-ups": wakeups, "lost lease": lostLease, "lost acknowledgement": lostAcknowledgement, "failed release": failedRelease,
		"stalled write": stalledWrite, "bad text": badText, "schema": schema, "rival batches": rivalBatches,
		"deliveries": deliveryWakeups, "migrations": migratedWakeups, "a delivery during a migration": deliveryDuringMigration, "no mail": noMail,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func wakeups(t *testing.T, url string) {
	options, taken := jobs(t, url)
	ctx, s := t.Context(), open(t, url, options)
	queued, timed := newRun("queued", journal.Running, journal.ReleaseNow), newRun("timed", journal.Waiting, journal.ReleaseIfQuiet)
	queued.Portable, timed.First.Summary.Wake = true, tomorrow
	create(t, s, queued, timed, newRun("held", journal.Running, journal.Hold), newRun("done", journal.Done, journal.Hold),
		newRun("idle", journal.Waiting, journal.ReleaseNow), newRun("parks", journal.Running, journal.Hold))
	equal(t, taken(), "queued+portable timed+later")

	check(t, s.Send(ctx, cancel("parks")))
	equal(t, taken(), "parks")
	for _, want := range []string{"parks", ""} { // a signal wakes it once, and a time that has passed never
		epoch, _ := s.Claim(ctx, "parks")
		_, err := s.Append(ctx, journal.Append{Run: "parks", Epoch: max(epoch, 1), Seq: 1, Release: journal.ReleaseNow,
			Summary: &journal.Summary{Status: journal.Parked, Updated: noon, Wake: noon.Add(-time.Hour)}})
		check(t, err)
		equal(t, taken(), want)
	}
	check(t, s.Close())
	equal(t, taken(), "held lost")
}

func lostLease(t *testing.T, url string) {
	options, taken := jobs(t, url)
	options.Lease = shortLease
	network := testtool.NewProxy(t, url)
	ctx, s, peer := t.Context(), open(t, network.URL, options), open(t, url, options)
	create(t, s, newRun("r", journal.Running, journal.Hold))
	network.Cut.Store(true)
	equal(t, await(t, taken), "lost r")
	network.Cut.Store(false)
	_, err := s.Append(ctx, journal.Append{Run: "r", Epoch: 1, Seq: 2, Record: []byte("late")})
	is(t, err, journal.ErrFenced)
	_, err = s.Claim(ctx, "r")
	check(t, err)
	_, err = peer.Claim(ctx, "r")
	is(t, err, journal.ErrOwned)
	network.Cut.Store(true)
	equal(t, await(t, taken), "lost r") // so it had a new lease
	network.Cut.Store(false)
}

func lostAcknowledgement(t *testing.T, url string) {
	options, taken := jobs(t, url)
	network := testtool.NewProxy(t, url)
	ctx, s := t.Context(), open(t, network.URL, options)
	create(t, s, newRun("r", journal.Waiting, journal.ReleaseNow))
	lose := func(write func() (int64, error), want int64) {
		t.Helper()
		network.LoseNext.Store(true)
		got, err := write()
		equal(t, []any{got, err, network.LoseNext.Load()}, []any{want, nil, false})
	}
	lose(func() (int64, error) { return s.Add(ctx, "c", 5, 5) }, 5)
	lose(func() (int64, error) { return s.Claim(ctx, "r") }, 2)
	lose(func() (int64, error) { return 0, s.Send(ctx, cancel("r")) }, 0)
	signals, err := s.Signals(ctx, "r")
	equal(t, []any{len(signals), err, taken()}, []any{1, nil, "r"})
}

func stalledWrite(t *testing.T, url string) {
	network := testtool.NewProxy(t, url)
	s := open(t, network.URL, postgres.Options{})
	create(t, s, newRun("r", journal.Running, journal.Hold))
	network.StallNext.Store(true)
	_, err := s.Append(t.Context(), journal.Append{Run: "r", Epoch: 1, Seq: 2, Record: []byte(testtool.Stalling)})
	equal(t, []any{err, network.StallNext.Load()}, []any{nil, false})
}

func failedRelease(t *testing.T, url string) {
	options, taken := jobs(t, url)
	var broken atomic.Bool
	wake := options.Wake
	options.Lease, options.Wake = 2*shortLease, func(ctx context.Context, tx pgx.Tx, w []postgres.Wakeup) error {
		if broken.Swap(false) {
			return errors.Join(wake(ctx, tx, w), errCrash)
		}
		return wake(ctx, tx, w)
	}
	ctx, s := t.Context(), open(t, url, options)
	create(t, s, newRun("r", journal.Running, journal.Hold))
	broken.Store(true)
	_, err := s.Append(ctx, journal.Append{Run: "r", Epoch: 1, Seq: 1, Release: journal.ReleaseNow})
	is(t, err, errCrash)
	equal(t, await(t, taken), "r")
	_, err = open(t, url, options).Claim(ctx, "r")
	check(t, err)
}

func badText(t *testing.T, url string) {
	ctx, s := t.Context(), open(t, url, postgres.Options{})
	for _, id := range []string{"a\x00b", "\xff"} {
		_, err := s.Create(ctx, newRun(id, journal.Running, journal.Hold))
		says(t, err, "NUL byte or is not UTF-8")
		_, err = s.Run(ctx, id)
		is(t, err, journal.ErrNotFound)
		_, err = s.Request(ctx, id)
		is(t, err, journal.ErrNotFound)
		is(t, s.Send(ctx, cancel(id)), journal.ErrNotFound)
		runs, err := s.Runs(ctx, journal.RunFilter{Flow: id})
		equal(t, []any{len(runs), err}, []any{0, nil})
	}
	var all sync.WaitGroup
	errs := make([]error, 32)
	for i := range errs {
		all.Go(func() {
			c := newRun(fmt.Sprint(i), journal.Running, journal.Hold)
			c.Flow += strings.Repeat("\x00", i%2)
			_, errs[i] = s.Create(ctx, c)
		})
	}
	all.Wait()
	for i, err := range errs {
		equal(t, err != nil, i%2 == 1)
	}
}

func schema(t *testing.T, url string) {
	var all errgroup.Group
	for range 4 {
		all.Go(func() error {
			s, err := postgres.Open(t.Context(), url, postgres.Options{})
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	check(t, all.Wait())
	pool := open(t, url+"&synchronous_commit=off", postgres.Options{}).Pool()
	var setting string
	check(t, pool.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&setting))
	equal(t, setting, "on")
	_, err := pool.Exec(t.Context(), `INSERT INTO reins_schema VALUES (1000)`)
	check(t, err)
	_, err = postgres.Open(t.Context(), url, postgres.Options{})
	says(t, err, "newer release")
}

func rivalBatches(t *testing.T, url string) {
	ctx, stores := t.Context(), []*postgres.Store{open(t, url, postgres.Options{}), open(t, url, postgres.Options{})}
	var all errgroup.Group
	for i := range 16 {
		all.Go(func() (err error) {
			for j := 0; j < 10 && err == nil; j++ {
				c := newRun(fmt.Sprint(i, "/", j), journal.Done, journal.Hold)
				c.First.Usage = []journal.Usage{{UsageKey: journal.UsageKey{Band: (i + j) % 2}, Amounts: journal.Amounts{Runs: 1}}}
				if _, err = stores[i%2].Create(ctx, c); err == nil {
					_, err = stores[i%2].Add(ctx, fmt.Sprint(j%2), 1, 80)
				}
			}
			return err
		})
	}
	check(t, all.Wait())
	usage, err := stores[0].Usage(ctx, journal.UsageFilter{})
	check(t, err)
	equal(t, []int64{usage[0].Runs, usage[1].Runs}, []int64{80, 80})
	_, err = stores[0].Add(ctx, "0", 1, 80)
	is(t, err, journal.ErrLimit)
}

func TestAFrozenTransactionLetsOthersThrough(t *testing.T) {
	t.Parallel()
	url, frozen, thaw := testtool.Postgres(t), make(chan struct{}), make(chan struct{})
	freeze := sync.OnceFunc(func() { close(frozen); <-thaw })
	s := open(t, url, postgres.Options{Wake: func(context.Context, pgx.Tx, []postgres.Wakeup) error { freeze(); return nil }})
	var slow errgroup.Group
	slow.Go(func() error {
		_, err := s.Create(t.Context(), newRun("slow", journal.Running, journal.ReleaseNow))
		return err
	})
	<-frozen
	_, err := open(t, url, postgres.Options{}).Create(t.Context(), newRun("other", journal.Done, journal.Hold))
	close(thaw)
	check(t, errors.Join(err, slow.Wait()))
	runs, err := s.Runs(t.Context(), journal.RunFilter{})
	check(t, err)
	equal(t, []string{runs[0].ID, runs[1].ID}, []string{"slow", "other"})
}

func TestARestartCostsNoWriteAndNoLease(t *testing.T) {
	t.Parallel()
	server := testtool.StartPostgres(t)
	network := testtool.NewProxy(t, server.URL)
	ctx, s := t.Context(), open(t, network.URL, postgres.Options{Lease: time.Minute})
	create(t, s, newRun("r", journal.Running, journal.Hold))
	_, err := s.Pool().Exec(ctx, `UPDATE reins_owners SET renewed = renewed - interval '1 hour'`) // as after a long stop
	check(t, err)
	network.Cut.Store(true)
	server.Stop()
	var write errgroup.Group
	write.Go(func() error {
		_, err := s.Append(ctx, journal.Append{Run: "r", Epoch: 1, Seq: 2, Record: []byte("next")})
		return err
	})
	server.Start()
	_, err = open(t, server.URL, postgres.Options{}).Claim(ctx, "r")
	network.Cut.Store(false)
	is(t, err, journal.ErrOwned)
	check(t, write.Wait())
}

func TestScrubWaitsForOlderSnapshots(t *testing.T) {
	t.Parallel()
	url := testtool.Postgres(t)
	ctx, s := t.Context(), open(t, url, postgres.Options{})
	create(t, s, newRun("r", journal.Done, journal.Hold))
	backup, err := pgx.Connect(ctx, url)
	check(t, err)
	_, err = backup.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM reins_runs`)
	check(t, err)
	_, err = s.SwapKeys(ctx, []journal.KeySwap{{Run: "r", New: make([]byte, journal.TombstoneSize)}})
	check(t, err)
	is(t, s.Scrub(ctx), journal.ErrLingering)
	check(t, backup.Close(ctx))
	check(t, s.Scrub(ctx))
}

func TestErrorsHaveNoPassword(t *testing.T) {
	t.Parallel()
	network := testtool.NewProxy(t, "postgres://user:hunter2@/db")
	network.Cut.Store(true)
	for _, url := range []string{
		network.URL, network.URL + "&password=hunter2&connect_timeout=x", "postgres://user:hunter2%zz@" + network.Address,
		"postgres://" + network.Address + "/hunter2@host/db",
	} {
		if _, err := postgres.Open(t.Context(), url, postgres.Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
