package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/storetest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string, options postgres.Options) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, options)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// schemas returns a source of URLs that each lead to an empty schema, which is
// far quicker to make than a database.
func schemas(t *testing.T, url string) func(*testing.T) string {
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	separator, n := "?", 0
	if strings.Contains(url, "?") {
		separator = "&"
	}
	return func(t *testing.T) string {
		n++
		_, err := conn.Exec(t.Context(), fmt.Sprint("CREATE SCHEMA s", n))
		check(t, err)
		return fmt.Sprint(url, separator, "search_path=s", n)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	url := testtool.Postgres(t)
	pool := open(t, url, postgres.Options{}).Pool()
	storetest.Run(t, func(t *testing.T) func() journal.Store {
		for table := range strings.FieldsSeq("runs records requests signals constants counters members usage paces permits messages waits states proofs stubs unswept") {
			_, err := pool.Exec(t.Context(), "DELETE FROM reins_"+table)
			check(t, err)
		}
		return func() journal.Store { return open(t, url, postgres.Options{}) }
	})
	// The store tries again after a deadlock, so only the server can tell of one.
	var deadlocks int
	check(t, pool.QueryRow(t.Context(), `SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()`).Scan(&deadlocks))
	equal(t, deadlocks, 0)
}
