package trigger_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/trigger"
)

type payment struct {
	Cents int `json:"cents"`
}

// An account is a run's value: whose payments it waits for, and those that it has taken.
type account struct {
	Key  string `json:"key"`
	Paid []int  `json:"paid,omitempty"`
}

// A till is a store whose one flow takes up to two payments, waiting an hour for each.
type till struct {
	store
	flow *reins.Flow[account, account]
	// book is called in the step that follows each payment.
	book func()
}

func newTill(role string) *till {
	tl := &till{store: newStore(), book: func() {}}
	tl.flow = must(reins.Build("account", 1, func(w reins.Wire[account], end *reins.Ends[account]) {
		for _, name := range []string{"first", "second"} {
			match := reins.Match[account]{Key: func(a account) string { return a.Key }, Deadline: time.Hour, Role: role}
			received, expired := reins.Wait(w, name, reins.Mailbox[payment]("payment"), match)
			end.Add("no-"+name, expired)
			w = reins.Then(received, reins.Func("book-"+name, func(_ context.Context, r reins.Received[account, payment]) (account, error) {
				tl.book()
				return account{Key: r.Input.Key, Paid: append(r.Input.Paid, r.Event.Cents)}, nil
			}))
		}
		end.Add("paid", w)
	}))
	return tl
}

func (tl *till) engine() *reins.Engine {
	return must(reins.NewEngine(reins.Config{Journal: must(journal.Open(context.Background(), tl.Connect(), tl.key)), Flows: []reins.AnyFlow{tl.flow}}))
}

// open starts a run for the key "k", and leaves it waiting.
func (tl *till) open() {
	_, _ = tl.flow.Run(context.Background(), tl.engine(), account{Key: "k"}, nil) // The error is that the run waits.
}

// outputs lets every wait expire, and returns each run's output.
func (tl *till) outputs() string {
	time.Sleep(3 * time.Hour)
	var all []string
	for _, run := range must(tl.Runs(context.Background(), journal.RunFilter{})) {
		all = append(all, string(must(tl.engine().Get(context.Background(), run.ID)).Output))
	}
	return strings.Join(all, " ")
}

// paymentHook sends each body as a payment. Its headers choose the key, and any flow to start.
func paymentHook(roles ...string) trigger.Webhook {
	w := echoHook(trigger.Standard{}, standardSecret)
	w.Roles = roles
	w.Route = func(d trigger.Delivery) (trigger.Action, error) {
		key := d.Header.Get("Key")
		input, err := json.Marshal(account{Key: key})
		return trigger.Action{Event: "payment", Key: key, Payload: d.Body, Keep: time.Minute, Flow: d.Header.Get("Flow"), Input: input}, err
	}
	return w
}

func pay(s *server.Server, id, key string, cents int, headers ...string) answer {
	body := fmt.Sprintf(`{"cents":%d}`, cents)
	return post(s, body, append(append(headers, "Key", key), standardHeaders(id, body)...)...)
}

func expectStatus(t *testing.T, got answer, want int) {
	t.Helper()
	if got.Status != want {
		t.Errorf("the answer is %+v, want %d", got, want)
	}
}

func (tl *till) expectOutputs(t *testing.T, want string) {
	t.Helper()
	if got := tl.outputs(); got != want {
		t.Errorf("the outputs are %s, want %s", got, want)
	}
}

func TestEachDeliverySendsOneEvent(t *testing.T) {
	for _, flow := range []string{"", "account"} {
		synctest.Test(t, func(t *testing.T) {
			tl := newTill("")
			one, stop := serveEngine(tl.engine(), paymentHook())
			defer stop()
			other, stopOther := serveEngine(tl.engine(), paymentHook())
			defer stopOther()
			var all sync.WaitGroup
			for _, s := range []*server.Server{one, other, one, other, one, other} {
				all.Go(func() {
					if got := pay(s, "a", "k", 5, "Flow", flow); got.Status/100 != 2 || got.Event != "payment" {
						t.Errorf("a copy got %+v", got)
					}
				})
			}
			all.Wait()
			if flow == "" {
				tl.open() // The event has come before its run.
			}
			time.Sleep(10 * time.Minute)
			must(tl.ExpireMessages(t.Context(), time.Now()))
			expectStatus(t, pay(other, "a", "k", 5, "Flow", flow), 200)
			expectStatus(t, pay(other, "a", "another key", 5, "Flow", flow), 200)
			expectStatus(t, pay(one, "b", "k", 7, "Flow", flow), 202)
			tl.expectOutputs(t, `{"key":"k","paid":[5,7]}`)
		})
	}
}

func TestTheAnswerDoesNotWaitForTheRun(t *testing.T) {
	for _, flow := range []string{"", "account"} {
		synctest.Test(t, func(t *testing.T) {
			tl := newTill("")
			answered := make(chan struct{})
			tl.book = func() { <-answered }
			if flow == "" {
				tl.open()
			}
			s, stop := serveEngine(tl.engine(), paymentHook())
			defer stop()
			began := time.Now()
			expectStatus(t, pay(s, "a", "k", 5, "Flow", flow), 202)
			synctest.Wait()
			expectStatus(t, pay(s, "b", "k", 7, "Flow", flow), 202)
			if !time.Now().Equal(began) { // The clock moves only while everything is blocked.
				t.Error("an answer waited for the run")
			}
			close(answered)
			tl.expectOutputs(t, `{"key":"k","paid":[5,7]}`)
		})
	}
}

func TestAStoppingServerStoresEvents(t *testing.T) {
	for _, flow := range []string{"", "account"} {
		synctest.Test(t, func(t *testing.T) {
			tl := newTill("")
			if flow == "" {
				tl.open()
			}
			s, stop := serveEngine(tl.engine(), paymentHook())
			stop()
			expectStatus(t, pay(s, "a", "k", 5, "Flow", flow), 202)
			expectStatus(t, pay(s, "b", "k", 7, "Flow", flow), 202)
			_, stop = serveEngine(tl.engine(), paymentHook())
			defer stop()
			tl.expectOutputs(t, `{"key":"k","paid":[5,7]}`)
		})
	}
}

func TestAnEventForAnErasedRunIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tl := newTill("")
		s, stop := serveEngine(tl.engine(), paymentHook())
		defer stop()
		first := pay(s, "a", "k", 5, "Flow", "account")
		tl.expectOutputs(t, `{"key":"k","paid":[5]}`)
		if err := tl.engine().Journal().Erase(t.Context(), first.Run); err != nil {
			t.Fatal(err)
		}
		expectStatus(t, pay(s, "b", "k", 7, "Flow", "account"), 202)
		tl.open()
		time.Sleep(3 * time.Hour)
		newest := must(tl.Runs(t.Context(), journal.RunFilter{Limit: 1}))[0]
		if got := must(tl.engine().Get(t.Context(), newest.ID)).Output; string(got) != `{"key":"k","paid":[7]}` {
			t.Errorf("a later run with that key gave %s", got)
		}
	})
}

func TestEventsThatAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tl := newTill("billing")
		tl.open()
		var log strings.Builder
		lacking := must(trigger.NewServer(server.Config{Engine: tl.engine(), Log: slog.New(slog.NewTextHandler(&log, nil))}, paymentHook()))
		expectStatus(t, pay(lacking, "a", "k", 5), 503)
		if !strings.Contains(log.String(), "billing") {
			t.Errorf("the log does not name the role: %s", &log)
		}

		s, stop := serveEngine(tl.engine(), paymentHook("billing"))
		defer stop()
		for _, c := range []struct{ flow, key, body, cause string }{
			{"", "k", `{"cents":"five"}`, "cents"},
			{"account", "new", `{"cents":"five"}`, "cents"},
			{"", "", `{"cents":5}`, "key is empty"},
		} {
			got := post(s, c.body, append(standardHeaders("a", c.body), "Key", c.key, "Flow", c.flow)...)
			if got.Status != 422 || !strings.Contains(got.Detail, c.cause) {
				t.Errorf("%+v got %+v", c, got)
			}
		}
		expectStatus(t, pay(s, "a", "k", 5), 202)
		tl.expectOutputs(t, `{"key":"k","paid":[5]}`)
	})
}
