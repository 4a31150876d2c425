package journal_test

import (
	"bytes"
	"testing"

	"github.com/reins/reins/journal"
)

func TestPublishedStateIsSealedForItsRun(t *testing.T) {
	ctx, store := t.Context(), &editor{Store: journal.NewMemory()}
	j := must(journal.Open(ctx, store, journal.NewKey()))(t)
	wantState := func(id, want string, target error) {
		t.Helper()
		_, state, err := j.State(ctx, id)
		wantErr(t, err, target, "")
		if string(state) != want {
			t.Errorf("the state of %s is %q, want %q", id, state, want)
		}
	}
	store.record = func(_ int64, data []byte) []byte {
		t.Error("a record was read")
		return data
	}
	wantState("r", "", journal.ErrNotFound)
	w := create(j, "r")
	w.Add(entry(0), journal.Index{})
	must(w.Commit(ctx))(t)
	wantState("r", "", nil)
	for _, state := range []string{`"early"`, `"secret"`, ``} {
		w.Add(journal.Entry{}, journal.Index{State: []byte(state)})
	}
	must(w.Commit(ctx))(t)
	wantState("r", `"secret"`, nil)

	stored := must(store.State(ctx, "r"))(t)
	if bytes.Contains(stored, []byte("secret")) {
		t.Error("the state is in the clear")
	}
	thief := create(j, "thief")
	thief.Add(entry(0), journal.Index{})
	must(thief.Commit(ctx))(t)
	must(store.Append(ctx, journal.Append{Run: "thief", Epoch: 1, Seq: 1, State: stored}))(t)
	wantState("thief", "", journal.ErrDamaged)

	store.record = func(_ int64, data []byte) []byte { return data }
	must(w.Release(ctx, &journal.Summary{Status: journal.Done}, false, journal.ReleaseNow))(t)
	wantErr(t, j.Erase(ctx, "r"), nil, "")
	wantState("r", "", journal.ErrErased)
}

func TestAMigratedRunStillVerifies(t *testing.T) {
	j := journal.InMemory()
	w := create(j, "r")
	w.Add(entry(0), journal.Index{})
	must(w.Commit(t.Context()))(t)
	w.Add(journal.Entry{}, journal.Index{Version: 2})
	must(w.Commit(t.Context()))(t)
	if run := row(t, j, "r"); run.Version != 1 || run.CurrentVersion() != 2 {
		t.Errorf("the row is %+v", run)
	}
	must(readAll(j, "r"))(t)
}
