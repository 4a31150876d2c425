package memory_test

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/memory"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must[T any](v T, err error) func(fataler) T {
	return func(t fataler) T {
		t.Helper()
		wantErr(t, err, nil)
		return v
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantErr(t fataler, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](t fataler, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// A site is a process that has a store open.
type site struct {
	*memory.Store
	t       testing.TB
	engine  *reins.Engine
	journal *journal.Journal
}

func openSite(t testing.TB, store journal.Store, key journal.Key, c reins.Config) *site {
	c.Journal = must(journal.Open(t.Context(), store, key))(t)
	engine := must(reins.NewEngine(c))(t)
	return &site{Store: memory.New(engine), t: t, engine: engine, journal: c.Journal}
}

func newSite(t testing.TB, store journal.Store, flows ...reins.AnyFlow) *site {
	return openSite(t, store, journal.NewKey(), reins.Config{Flows: flows})
}

func openSQLite(t testing.TB, path string) journal.Store {
	store := must(sqlite.Open(t.Context(), path))(t)
	t.Cleanup(func() { wantErr(t, store.Close(), nil) })
	return store
}

var stores = []struct {
	name string
	open func(testing.TB) journal.Store
}{
	{"sqlite", func(t testing.TB) journal.Store { return openSQLite(t, filepath.Join(t.TempDir(), "reins.db")) }},
	{"postgres", func(t testing.TB) journal.Store {
		store := must(postgres.Open(t.Context(), testtool.Postgres(t), postgres.Options{}))(t)
		t.Cleanup(func() { wantErr(t, store.Close(), nil) })
		return store
	}},
}

func onEachStore(t *testing.T, test func(*testing.T, journal.Store)) {
	for _, store := range stores {
		t.Run(store.name, func(t *testing.T) { test(t, store.open(t)) })
	}
}

func (s *site) put(ctx context.Context, namespace, key, text string) {
	s.t.Helper()
	wantErr(s.t, s.Put(ctx, memory.Entry{Namespace: namespace, Key: key, Text: text}), nil)
}

// list returns a namespace as "key=text", the newest first.
func (s *site) list(ctx context.Context, namespace string) []string {
	s.t.Helper()
	return pairs(must(s.List(ctx, namespace))(s.t))
}

func pairs(items []memory.Item) (texts []string) {
	for _, item := range items {
		texts = append(texts, item.Key+"="+item.Text)
	}
	return texts
}

// versions returns the rows of the versions that can still be read, the newest first.
func (s *site) versions() (rows []journal.Run) {
	s.t.Helper()
	for row, err := range s.engine.Runs(s.t.Context(), journal.RunFilter{Flow: reins.ActFlow("memory")}) {
		wantErr(s.t, err, nil)
		if !row.Erased() {
			rows = append(rows, row)
		}
	}
	return rows
}

// only returns a flow of one step.
func only[In, Out any](t testing.TB, step reins.Step[In, Out]) *reins.Flow[In, Out] {
	return must(reins.Build(step.Name(), 1, func(in reins.Wire[In], end *reins.Ends[Out]) { end.Add("done", reins.Then(in, step)) }))(t)
}
