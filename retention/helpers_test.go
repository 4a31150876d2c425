package retention_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/outbox"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/retention"
)

const day = 24 * time.Hour

var ana = reins.Decision{By: "ana", Reason: "case 17"}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		wantErr(t, err, nil)
		return v
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// A site is a home whose flow "letter" writes a file at once, after an approval
// if its input is "ask", or after an hour if that is "sleep".
type site struct {
	*reins.Engine
	*retention.Keeper
	t       testing.TB
	home    string
	key     journal.Key
	db      journal.Store
	journal *journal.Journal
	flow    *reins.Flow[string, string]
}

func newSite(t testing.TB, store journal.Store) *site {
	return openSite(t, store, t.TempDir(), journal.NewKey())
}

func onDisk(t testing.TB) (s *site, path string) {
	path = filepath.Join(t.TempDir(), "reins.db")
	return newSite(t, openStore(t, path)), path
}

func openStore(t testing.TB, path string) *sqlite.Store {
	store := must(sqlite.Open(t.Context(), path))(t)
	t.Cleanup(func() { wantErr(t, store.Close(), nil) })
	return store
}

func openSite(t testing.TB, store journal.Store, home string, key journal.Key) *site {
	s := &site{t: t, db: store, home: home, key: key, journal: must(journal.Open(t.Context(), store, key))(t)}
	s.flow = must(reins.Build("letter", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		route := reins.Switch(in, "route")
		approved, refused, expired := reins.Approve(route.Case("ask", func(in string) bool { return in == "ask" }), "approval", reins.Approval{})
		slept := reins.Sleep(route.Case("sleep", func(in string) bool { return in == "sleep" }), "pause", time.Hour)
		end.Add("sent", reins.Then(reins.Merge(approved, slept, route.Default("now")), reins.Func("send", func(ctx context.Context, in string) (string, error) {
			return outbox.Box{Home: home, Flow: "letter"}.Write(ctx, "letter", "txt", []byte(in))
		})))
		end.AddNegative("rejected", reins.Merge(refused, expired))
	}))(t)
	s.Engine = must(reins.NewEngine(reins.Config{Journal: s.journal, Flows: []reins.AnyFlow{s.flow}}))(t)
	s.Keeper = retention.New(s.journal, func(visit func(path, run string) error) error { return outbox.Walk(home, visit) })
	return s
}

// run starts a run that holds its id as a unique name, and returns its request, if any.
func (s *site) run(id, input string) (request string) {
	s.t.Helper()
	res, err := s.flow.Run(s.t.Context(), s.Engine, input, &reins.RunOptions{ID: id, Unique: id})
	if res.Status != reins.Waiting {
		wantErr(s.t, err, nil)
	}
	if len(res.Requests) > 0 {
		return res.Requests[0].ID
	}
	return ""
}

// bulk stores finished runs straight into the journal.
func (s *site) bulk(from, count int) error {
	for i := from; i < from+count; i++ {
		w := s.journal.Create(journal.Header{ID: fmt.Sprint("bulk", i), Flow: "letter", Version: 1, Created: time.Now()})
		w.Add(journal.Entry{Kind: "run_done", Value: make([]byte, 200)}, journal.Index{})
		if _, err := w.Release(s.t.Context(), &journal.Summary{Status: journal.Done, Updated: time.Now()}, false, journal.ReleaseNow); err != nil {
			return err
		}
	}
	return nil
}

// later gives the options of a prune with a window of 90 days, some time from now.
func later(d time.Duration) retention.PruneOptions {
	return retention.PruneOptions{Windows: map[string]time.Duration{"letter": 90 * day}, Now: time.Now().Add(d), By: ana}
}

func (s *site) prune(opts retention.PruneOptions, want retention.Pruned) {
	s.t.Helper()
	equal(s.t, must(s.Prune(s.t.Context(), opts))(s.t), want)
}

func (s *site) verifies(run string, want error) {
	s.t.Helper()
	wantErr(s.t, s.Engine.Verify(s.t.Context(), run), want)
}

// wantFiles checks which runs have a file in the outbox.
func (s *site) wantFiles(want ...string) {
	s.t.Helper()
	var runs []string
	wantErr(s.t, outbox.Walk(s.home, func(path, run string) error { runs = append(runs, run); return errOf(os.Stat(path)) }), nil)
	slices.Sort(runs)
	equal(s.t, runs, want)
}

// acts returns the names of the acts of a kind, newest first.
func (s *site) acts(kind, subject string) (names []string) {
	s.t.Helper()
	for act, err := range s.Acts(s.t.Context(), kind, subject) {
		wantErr(s.t, err, nil)
		names = append(names, act.Name)
	}
	return names
}
