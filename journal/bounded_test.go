package journal_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/reins/reins/journal"
)

// rowCounter counts the reads of runs' rows.
type rowCounter struct {
	journal.Store
	reads int
}

func (s *rowCounter) Run(ctx context.Context, id string) (journal.Run, error) {
	s.reads++
	return s.Store.Run(ctx, id)
}

// tenantRun stores the run "r" of the tenant "a", with some of all that a run can have.
func tenantRun(t *testing.T) (*journal.Journal, *journal.Writer, *rowCounter) {
	ctx, now := journal.WithTenant(t.Context(), "a"), time.Now()
	store := &rowCounter{Store: journal.NewMemory()}
	j, err := journal.Open(t.Context(), store, journal.NewKey())
	if err != nil {
		t.Fatal(err)
	}
	w := j.Create(journal.Header{ID: "r", Tenant: "a", Flow: "flow", Created: now, Groups: [][]byte{{1}}})
	w.Add(journal.Entry{Kind: "began", Time: now}, journal.Index{
		Open: &journal.Request{ID: "q"}, State: []byte("1"), Ask: &journal.Permit{Ticket: 1, Name: []byte{1}, Capacity: 1},
		Usage: &journal.Usage{UsageKey: journal.UsageKey{Tenant: "a", Day: journal.DayOf(now)}},
	})
	_, err = w.Commit(ctx)
	follower := j.Create(journal.Header{ID: "later", Tenant: "a", Flow: "flow", Created: now, Groups: [][]byte{{1}}})
	follower.Add(journal.Entry{Kind: "began", Time: now}, journal.Index{})
	_, notStored := follower.Commit(ctx)
	if err := errors.Join(err, notStored, w.Send(ctx, journal.Signal{Kind: journal.Vote, Request: "q", Time: now})); err != nil {
		t.Fatal(err)
	}
	return j, w, store
}

// A method that is added to Store fails this test until it is guarded, or is listed as naming no run.
func TestABoundedContextReachesNothingOfAnotherTenant(t *testing.T) {
	namesNoRun := map[string]bool{
		"Add": true, "Close": true, "Constant": true, "ExpireMessages": true, "LastProof": true, "Pace": true,
		"Post": true, "Proofs": true, "Scrub": true, "Sweep": true, "Waiter": true,
	}
	create := journal.Create{Tenant: "a", First: journal.Append{Run: "new", Epoch: 1, Seq: 1, Record: []byte{1}, Summary: &journal.Summary{}}}
	type call struct {
		args []any
		want error // With nil the call must find nothing, where the run's own tenant finds something.
	}
	calls := map[string][]call{
		"Append":    {{[]any{journal.Append{Run: "r", Epoch: 1, Seq: 1}}, journal.ErrFenced}},
		"Claim":     {{[]any{"r"}, journal.ErrNotFound}},
		"Create":    {{[]any{create}, journal.ErrOtherTenant}},
		"Enlist":    {{[]any{journal.Enlistment{Run: "r"}}, journal.ErrNotFound}},
		"Erased":    {{[]any{time.Now(), journal.ErasedRun{}, 0}, journal.ErrStoreWide}},
		"Followers": {{[]any{"r"}, nil}},
		"Heads":     {{[]any{[]string{"r"}, ""}, nil}},
		"Permits":   {{[]any{"r"}, nil}},
		"Queue":     {{[]any{journal.QueueFilter{}}, journal.ErrStoreWide}},
		"Records":   {{[]any{"r", int64(0), 0}, journal.ErrNotFound}},
		"Rekey":     {{[]any{[]byte{}, []byte{}, func(string, []byte) []byte { return nil }}, journal.ErrStoreWide}},
		"Remove":    {{[]any{journal.Removal{}}, journal.ErrStoreWide}},
		"Reopen":    {{[]any{journal.Reopening{Run: "r"}}, journal.ErrNotFound}},
		"Request":   {{[]any{"q"}, journal.ErrNotFound}},
		"Requests":  {{[]any{journal.RequestFilter{}}, nil}, {[]any{journal.RequestFilter{After: "q"}}, journal.ErrNotFound}},
		"Run":       {{[]any{"r"}, journal.ErrNotFound}},
		"Runs": {
			{[]any{journal.RunFilter{Bound: journal.Bound{Tenant: "a", Set: true}}}, nil},
			{[]any{journal.RunFilter{Group: "\x01"}}, nil},
			{[]any{journal.RunFilter{After: "later"}}, journal.ErrNotFound},
		},
		"Send":     {{[]any{journal.Signal{Run: "r", Kind: journal.Cancel}}, journal.ErrNotFound}},
		"Signals":  {{[]any{"r"}, nil}, {[]any{""}, nil}},
		"Size":     {{[]any{"r", int64(0), 0}, nil}},
		"State":    {{[]any{"r"}, nil}},
		"Stubs":    {{[]any{"", 0}, journal.ErrStoreWide}},
		"SwapKeys": {{[]any{[]journal.KeySwap{{Run: "r"}}}, journal.ErrNotFound}},
		"Usage":    {{[]any{journal.UsageFilter{}}, nil}},
	}
	j, _, _ := tenantRun(t)
	try := func(tenant, method string, c call) (found bool, err error) {
		args := []reflect.Value{reflect.ValueOf(journal.WithTenant(t.Context(), tenant))}
		for _, arg := range c.args {
			args = append(args, reflect.ValueOf(arg))
		}
		results := reflect.ValueOf(j.Store()).MethodByName(method).Call(args)
		err, _ = results[len(results)-1].Interface().(error)
		if results[0].Kind() == reflect.Map {
			return results[0].Len() > 0, err
		}
		return len(results) > 1 && !results[0].IsZero(), err
	}
	for method := range reflect.TypeFor[journal.Store]().Methods() {
		if calls[method.Name] == nil && !namesNoRun[method.Name] {
			t.Errorf("%s is not covered", method.Name)
		}
		for _, c := range calls[method.Name] {
			for _, other := range []string{"b", ""} {
				if found, err := try(other, method.Name, c); found || !errors.Is(err, c.want) {
					t.Errorf("%s%v for the tenant %q: found %t, with the error %v; want %v", method.Name, c.args, other, found, err, c.want)
				}
			}
			if c.want != nil {
				continue
			}
			if found, err := try("a", method.Name, c); !found || err != nil {
				t.Errorf("%s%v for its own tenant: found %t, with the error %v", method.Name, c.args, found, err)
			}
		}
	}
}

func TestATenantsCommitsReadNoRow(t *testing.T) {
	_, w, store := tenantRun(t)
	ctx := journal.WithTenant(t.Context(), "a")
	w.Add(journal.Entry{Kind: "went on", Time: time.Now()}, journal.Index{})
	_, err := w.Commit(ctx)
	_, noSignals := w.Signals(ctx)
	_, noPermits := w.Permits(ctx)
	if err := errors.Join(err, noSignals, noPermits); err != nil || store.reads != 0 {
		t.Errorf("there were %d reads, and the error %v", store.reads, err)
	}
}

func TestAReaderKeepsToTheBoundOfEachCall(t *testing.T) {
	j, _, _ := tenantRun(t)
	r, err := j.Read(t.Context(), "r")
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range r.Entries(journal.WithTenant(t.Context(), "b")) {
		if !errors.Is(err, journal.ErrNotFound) {
			t.Errorf("another tenant read %+v, with the error %v", e, err)
		}
	}
}

func TestTheChainCommitsToTheTenant(t *testing.T) {
	j, _, _ := tenantRun(t)
	x, err := j.Extract(t.Context(), "r")
	if err != nil {
		t.Fatal(err)
	}
	for tenant, want := range map[string]error{"a": nil, "b": journal.ErrDamaged, "": journal.ErrDamaged} {
		x.Run.Tenant = tenant
		if err := x.Check(t.Context(), j.PublicKey(), 1<<20); !errors.Is(err, want) {
			t.Errorf("as the tenant %q's, the run gives %v; want %v", tenant, err, want)
		}
	}
}
