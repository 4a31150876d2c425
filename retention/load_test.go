package retention_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/internal/runid"
	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/retention"
)

// store stores a finished run of the flow "bulk", with a record of 2 KB that does not compress.
func (s *site) store(h journal.Header) error {
	h.Flow, h.Version, h.Created = "bulk", 1, time.Now()
	if h.ID == "" {
		h.ID = runid.New(h.Created)
	}
	value := make([]byte, 2000)
	rand.Read(value)
	w := s.journal.Create(h)
	w.Add(journal.Entry{Kind: "step_finished", Time: h.Created, Value: value}, journal.Index{})
	_, err := w.Release(s.t.Context(), &journal.Summary{Status: journal.Done, Updated: h.Created}, false, journal.ReleaseNow)
	return err
}

func (s *site) storeMany(count int, header func() journal.Header) {
	s.t.Helper()
	var g errgroup.Group
	g.SetLimit(256)
	for range count {
		g.Go(func() error { return s.store(header()) })
	}
	wantErr(s.t, g.Wait(), nil)
}

// steady stores runs that have no name and no chosen id.
func (s *site) steady(count int) {
	s.t.Helper()
	s.storeMany(count, func() journal.Header { return journal.Header{} })
}

// expiring gives the options of a prune that erases and removes all the runs of the flow "bulk".
func expiring() retention.PruneOptions {
	return retention.PruneOptions{Windows: map[string]time.Duration{"bulk": time.Hour}, RemoveAfter: time.Hour, Now: time.Now().Add(day), By: ana}
}

// onEachStore runs a benchmark on each database, and gives it a way to learn that one's size.
func onEachStore(b *testing.B, run func(b *testing.B, s *site, size func() int64)) {
	b.Helper()
	b.Run("sqlite", func(b *testing.B) {
		s, path := onDisk(b)
		run(b, s, func() int64 { return must(os.Stat(path))(b).Size() })
	})
	b.Run("postgres", func(b *testing.B) {
		store := must(postgres.Open(b.Context(), testtool.Postgres(b), postgres.Options{}))(b)
		b.Cleanup(func() { _ = store.Close() })
		run(b, newSite(b, store), func() (size int64) {
			must(store.Pool().Exec(b.Context(), `VACUUM (TRUNCATE false)`))(b) // It stands for a day of autovacuum.
			wantErr(b, store.Pool().QueryRow(b.Context(), `SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables`).Scan(&size), nil)
			return size
		})
	})
}

// BenchmarkRemove removes b.N erased runs, while one other run after another is stored.
func BenchmarkRemove(b *testing.B) {
	onEachStore(b, func(b *testing.B, s *site, _ func() int64) {
		s.steady(b.N)
		erasing := expiring()
		erasing.RemoveAfter = 0
		s.prune(erasing, retention.Pruned{Runs: b.N})
		var waits []time.Duration
		var writer errgroup.Group
		writing, stop := context.WithCancel(b.Context())
		writer.Go(func() error {
			for tick := time.Tick(10 * time.Millisecond); len(waits) == 0 || writing.Err() == nil; <-tick {
				start := time.Now()
				if err := s.store(journal.Header{}); err != nil {
					return err
				}
				waits = append(waits, time.Since(start))
			}
			return nil
		})
		b.ResetTimer()
		pruned, err := s.Remove(b.Context(), expiring())
		b.StopTimer()
		stop()
		wantErr(b, writer.Wait(), nil)
		equal(b, must(pruned, err)(b), retention.Pruned{Removed: b.N})
		slices.Sort(waits)
		b.ReportMetric(b.Elapsed().Seconds(), "remove-s")
		b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "write-p99-ms")
		b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "write-max-ms")
	})
}

// BenchmarkGrowth stores and prunes b.N runs on each of 12 days, and reports by how much
// the database grows for each run in the last 8.
func BenchmarkGrowth(b *testing.B) {
	const days, settled = 12, 4
	for _, load := range []struct {
		name        string
		removeAfter time.Duration
		header      func() journal.Header
	}{
		{"erased", 0, func() journal.Header { return journal.Header{} }},
		{"removed", time.Hour, func() journal.Header { return journal.Header{} }},
		{"chosen-id", time.Hour, func() journal.Header { return journal.Header{ID: rand.Text()} }},
		{"unique-name", time.Hour, func() journal.Header { return journal.Header{Key: fmt.Appendf(nil, "%32s", rand.Text())} }},
	} {
		b.Run(load.name, func(b *testing.B) {
			onEachStore(b, func(b *testing.B, s *site, size func() int64) {
				var sizes []int64
				for today := range days {
					s.storeMany(b.N, load.header)
					opts := expiring()
					opts.RemoveAfter, opts.Now = load.removeAfter, opts.Now.Add(time.Duration(today)*day)
					must(s.Prune(b.Context(), opts))(b)
					sizes = append(sizes, size())
				}
				b.ReportMetric(float64(sizes[days-1]-sizes[settled-1])/float64(b.N*(days-settled)), "B/run")
			})
		})
	}
}
