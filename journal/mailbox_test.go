package journal_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/reins/reins/journal"
)

func sealed(j *journal.Journal, text string) *journal.Message {
	return new(j.SealMessage(journal.Message{ID: j.Digest(text), Box: []byte("box"), Time: epoch, Expires: epoch.Add(time.Hour), Data: []byte(text)}))
}

func openWait() journal.Index {
	return journal.Index{Wait: &journal.Wait{ID: "w", Box: []byte("box")}}
}

// wantDeliveries compares the signals of run "r", each as wait=data.
func wantDeliveries(t *testing.T, j *journal.Journal, want ...string) {
	t.Helper()
	var got []string
	for _, s := range must(must(j.Read(t.Context(), "r"))(t).Signals(t.Context()))(t) {
		got = append(got, s.Request+"="+string(s.Data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the deliveries are %q, want %q", got, want)
	}
}

func TestAMessageIsSealedForItsStoreAndTime(t *testing.T) {
	ctx, store, next := t.Context(), &editor{Store: journal.NewMemory(), signal: func(*journal.Signal) {}}, journal.NewKey()
	j := must(journal.Open(ctx, store, journal.NewKey()))(t)
	m := sealed(j, "a secret")
	if bytes.Contains(m.Data, []byte("secret")) {
		t.Error("the message is in the clear")
	}
	var woken []string
	w := j.Create(journal.Header{ID: "r", Flow: "flow", Version: 1, Created: epoch, Message: m, Groups: [][]byte{[]byte("g")}})
	w.OnWake(func(run string) { woken = append(woken, run) })
	w.Add(entry(0), openWait())
	must(w.Commit(ctx))(t)
	if members := must(store.Runs(ctx, journal.RunFilter{Group: "g"}))(t); len(members) != 1 || !slices.Equal(woken, []string{"r"}) {
		t.Errorf("the group has %v, and %v were woken", members, woken)
	}

	wantErr(t, j.Rotate(ctx, next), nil, "")
	wantDeliveries(t, must(journal.Open(ctx, store, next))(t), "w=a secret")
	wantDeliveries(t, must(j.OpenCopy(ctx, store))(t), "w=a secret")
	for _, store.signal = range []func(*journal.Signal){
		func(s *journal.Signal) { s.Time = s.Time.Add(-time.Microsecond) },
		func(s *journal.Signal) { s.Data[len(s.Data)-1]++ },
		func(s *journal.Signal) { s.Data = sealed(journal.InMemory(), "a secret").Data },
		func(s *journal.Signal) { s.Kind = journal.Answer },
	} {
		_, err := w.Signals(ctx)
		wantErr(t, err, journal.ErrDamaged, "forged")
	}
}

func TestWaitsOpenAndCloseInTheOrderOfAdding(t *testing.T) {
	j := journal.InMemory()
	w := create(j, "r")
	commit := func(changes ...journal.Index) {
		for _, ix := range changes {
			w.Add(journal.Entry{}, ix)
		}
		must(w.Commit(t.Context()))(t)
	}
	take := journal.Index{CloseWait: &journal.ClosedWait{ID: "w", Taken: true}}
	w.Add(entry(0), journal.Index{Post: sealed(j, "first")})
	commit(openWait(), take)
	commit(journal.Index{Post: sealed(j, "second")})
	wantDeliveries(t, j)
	commit(openWait())
	wantDeliveries(t, j, "w=first")
	commit(take, openWait())
	wantDeliveries(t, j, "w=second")
	commit(take)
	wantDeliveries(t, j)
}

func TestAnExtractLeavesOutWhatTheStoreSent(t *testing.T) {
	ctx, j := t.Context(), journal.InMemory()
	w := create(j, "r")
	w.Add(entry(0), openWait())
	w.Add(entry(1), journal.Index{Post: sealed(j, "m"), Ask: &journal.Permit{Ticket: 1, Name: []byte("p"), Capacity: 1}})
	must(w.Release(ctx, nil, false, journal.ReleaseNow))(t)
	wantErr(t, w.Send(ctx, journal.Signal{Kind: journal.Cancel}), nil, "")
	queued, x := must(j.Store().Signals(ctx, "r"))(t), must(j.Extract(ctx, "r"))(t)
	if len(queued) != 3 || len(x.Signals) != 1 || x.Signals[0].Kind != journal.Cancel {
		t.Errorf("of %v the extract has %v", queued, x.Signals)
	}
	wantErr(t, x.Check(ctx, j.PublicKey(), 1<<20), nil, "")
	x.Signals = queued
	wantErr(t, x.Check(ctx, j.PublicKey(), 1<<20), journal.ErrDamaged, "delivery")
}
