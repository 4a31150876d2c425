package postgres_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/sqlite"
)

// storeWaiting stores runs that each wait on a request, of the tenants that tenantOf names.
func storeWaiting(b *testing.B, s journal.Store, runs int, tenantOf func(i int) string) {
	const writers = 250
	var wg sync.WaitGroup
	for first := range writers {
		wg.Go(func() {
			for i := first; i < runs; i += writers {
				id := fmt.Sprint(tenantOf(i), "-", i)
				c := newRun(id, journal.Waiting, journal.ReleaseNow)
				c.Tenant, c.First.Open = tenantOf(i), []journal.Request{{ID: id, Role: "lead"}}
				if _, err := s.Create(b.Context(), c); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

// BenchmarkTenant times a page of 50 of one tenant's rows on both stores, alone and then among
// 100,000 runs of other tenants. Half of those are older and half newer, and all match the filters.
func BenchmarkTenant(b *testing.B) {
	const page = 50
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		for _, others := range []int{0, 100_000} {
			b.Run(fmt.Sprint(kind, "/others=", others), func(b *testing.B) {
				var s journal.Store
				if kind == "SQLite" {
					file, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "reins.db"))
					check(b, err)
					b.Cleanup(func() { check(b, file.Close()) })
					s = file
				} else {
					s = open(b, testtool.Postgres(b), postgres.Options{})
				}
				j, err := journal.Open(b.Context(), s, journal.NewKey())
				check(b, err)
				storeWaiting(b, s, others/2, func(i int) string { return fmt.Sprint("older", i%50) })
				storeWaiting(b, s, page, func(int) string { return "acme" })
				storeWaiting(b, s, others/2, func(i int) string { return fmt.Sprint("newer", i%50) })

				ctx := journal.WithTenant(b.Context(), "acme")
				timed := func(name string, list func() (rows int, _ error)) {
					b.Run(name, func(b *testing.B) {
						for b.Loop() {
							if rows, err := list(); rows != page || err != nil {
								b.Fatalf("got %d rows, %v", rows, err)
							}
						}
					})
				}
				for name, f := range map[string]journal.RunFilter{"runs": {}, "flow": {Flow: "flow"}, "status": {Status: journal.Waiting}} {
					f.Limit = page
					timed(name, func() (int, error) {
						rows, err := j.Store().Runs(ctx, f)
						return len(rows), err
					})
				}
				for name, role := range map[string]string{"requests": "", "role": "lead"} {
					timed(name, func() (int, error) {
						rows, err := j.Store().Requests(ctx, journal.RequestFilter{Role: role, Limit: page})
						return len(rows), err
					})
				}
			})
		}
	}
}
