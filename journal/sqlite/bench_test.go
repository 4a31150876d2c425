package sqlite_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
)

// writesPerRun is the writes of a ten-step chain: a Create and ten Appends.
const writesPerRun = 11

// chain makes the writes of one run as the engine does, calling work before each.
func chain(ctx context.Context, s journal.Store, n int64, payload []byte, work func()) error {
	id, now := fmt.Sprintf("%012x%012x", n, n*0x9e3779b97f4a&(1<<48-1)), time.Now()
	work()
	_, err := s.Create(ctx, journal.Create{Flow: "chain10", Version: 1, Created: now, DataKey: payload[:60], First: journal.Append{
		Run: id, Epoch: 1, Seq: 1, Record: payload[:900], Summary: &journal.Summary{Status: journal.Running, Updated: now},
	}})
	for seq := int64(2); seq <= writesPerRun && err == nil; seq++ {
		a := journal.Append{Run: id, Epoch: 1, Seq: seq, Record: payload[:130]}
		if seq == writesPerRun {
			a.Summary = &journal.Summary{Status: journal.Done, Outcome: "done", Updated: now, Signature: payload[:64]}
		}
		work()
		_, err = s.Append(ctx, a)
	}
	return err
}

// BenchmarkChain times whole runs. A caller with work spins for that long
// before each write, as the engine does when it runs a step and seals a record.
func BenchmarkChain(b *testing.B) {
	for _, c := range []struct {
		inFlight int
		work     time.Duration
	}{{1, 0}, {64, 0}, {64, 10 * time.Microsecond}} {
		b.Run(fmt.Sprintf("runs=%d/work=%v", c.inFlight, c.work), func(b *testing.B) {
			s := open(b, newPath(b))
			payload := bytes.Repeat([]byte{0xa5}, 900)
			work := func() {
				for start := time.Now(); c.work > 0 && time.Since(start) < c.work; {
					continue
				}
			}
			var started atomic.Int64
			var wg sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range c.inFlight {
				wg.Go(func() {
					for n := started.Add(1); n <= int64(b.N); n = started.Add(1) {
						if err := chain(b.Context(), s, n, payload, work); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
			b.StopTimer()
			b.ReportMetric(float64(b.N*writesPerRun)/b.Elapsed().Seconds(), "writes/s")
		})
	}
}

// BenchmarkList times a page of each listing, in a small store and a large one.
// Of every ten runs one waits on a request and one has failed.
func BenchmarkList(b *testing.B) {
	for _, size := range []int{1_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := open(b, newPath(b))
			must(b, s.Exec(fmt.Sprintf(`
				WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
				INSERT INTO runs SELECT i, printf('%%024d', i), 'flow' || (i / 10 %% 2), 1, i, zeroblob(60), NULL, 1, NULL,
					CASE WHEN i <= 10 THEN 'running' WHEN i %% 10 = 0 THEN 'waiting' WHEN i %% 10 = 1 THEN 'failed' ELSE 'done' END,
					'', '', i, iif(i %% 10 = 0, i, NULL), zeroblob(64), 0, 0, 0, 0, '' FROM n;
				INSERT INTO places SELECT key << 32 | 1, key, 0 FROM runs;
				INSERT INTO requests SELECT NULL, id, id, 'approval', flow, key, key, iif(status = 'waiting', 'pending', 'decided'), tenant FROM runs`,
				size)))
			const limit = 40
			runs := func(name string, f journal.RunFilter) {
				f.Limit = limit
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						_, err := s.Runs(b.Context(), f)
						must(b, err)
					}
				})
			}
			runs("all", journal.RunFilter{})
			runs("flow", journal.RunFilter{Flow: "flow1"})
			runs("status", journal.RunFilter{Status: journal.Done})
			runs("absent-status", journal.RunFilter{Status: journal.Parked})
			runs("flow-status-after", journal.RunFilter{Flow: "flow1", Status: journal.Failed, After: fmt.Sprintf("%024d", size-100)})
			runs("few-due", journal.RunFilter{Due: time.UnixMicro(500)})
			runs("all-due", journal.RunFilter{Due: time.Now()})
			for _, role := range []string{"", "flow1"} {
				b.Run("requests/role="+role, func(b *testing.B) {
					for b.Loop() {
						_, err := s.Requests(b.Context(), journal.RequestFilter{Role: role, Limit: limit})
						must(b, err)
					}
				})
			}
		})
	}
}

// BenchmarkOpen times what a command that only reads pays for the store.
func BenchmarkOpen(b *testing.B) {
	path := newPath(b)
	must(b, open(b, path).Close())
	for b.Loop() {
		s, err := sqlite.Open(b.Context(), path)
		must(b, err)
		must(b, s.Close())
	}
}
