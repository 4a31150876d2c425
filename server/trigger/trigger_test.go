package trigger_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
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

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may override it.
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A store outlasts its servers, whose one flow returns its input.
type store struct {
	*journal.Memory
	key journal.Key
}

func newStore() store { return store{journal.NewMemory(), journal.NewKey()} }

func (st store) engine() *reins.Engine { return st.engineOn(st.Connect()) }

func (st store) engineOn(connection journal.Store) *reins.Engine {
	flow := must(reins.Build("echo", 1, func(in reins.Wire[json.RawMessage], end *reins.Ends[json.RawMessage]) { end.Add("done", in) }))
	return must(reins.NewEngine(reins.Config{Journal: must(journal.Open(context.Background(), connection, st.key)), Flows: []reins.AnyFlow{flow}}))
}

func (st store) serve(t trigger.Trigger) (_ *server.Server, stop func()) {
	return serveEngine(st.engine(), t)
}

func serveEngine(e *reins.Engine, t trigger.Trigger) (_ *server.Server, stop func()) {
	s := must(trigger.NewServer(server.Config{Engine: e, Log: slog.New(slog.DiscardHandler)}, t))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	return s, func() { cancel(); running.Wait() }
}

// reasons returns why each run was requested, oldest first.
func (st store) reasons() (reasons []string) {
	e := st.engine()
	for _, run := range slices.Backward(must(st.Runs(context.Background(), journal.RunFilter{}))) {
		reasons = append(reasons, must(e.Get(context.Background(), run.ID)).Requester.Reason)
	}
	return reasons
}

// The secret, body and signature that GitHub publishes for testing.
const (
	secret    = "It's a Secret to Everybody"
	hello     = "Hello, World!"
	helloSign = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
)

func sign(body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestGitHubDeliveries(t *testing.T) {
	st := newStore()
	s, stop := st.serve(trigger.GitHub{Flow: "echo", Events: []string{"issues.opened", "push"}, Secret: func() (string, error) { return secret, nil }})
	defer stop()
	send := func(id, event, body, signature string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest("POST", "http://localhost/hooks/github", strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("X-GitHub-Delivery", id)
		r.Header.Set("X-GitHub-Event", event)
		r.Header.Set("X-Hub-Signature-256", signature)
		s.ServeHTTP(w, r)
		return w
	}
	const opened, closed = `{"action": "opened", "n": "a+b&c"}`, `{"action": "closed"}`
	form := url.Values{"payload": {opened}}.Encode()
	for i, c := range []struct {
		event, body, signature string
		status                 int
		reply                  string
	}{
		{"ping", hello, helloSign, 200, `"ignored":"ping"`},
		{"ping", hello + " ", helloSign, 401, "bad_signature"},
		{"ping", hello, helloSign[:69], 401, "bad_signature"},
		{"issues", opened, "", 401, "bad_signature"},
		{"issues", hello, helloSign, 422, "JSON"},
		{"", opened, sign(opened), 422, "X-GitHub-Event"},
		{"issues", closed, sign(closed), 200, `"ignored":"issues.closed"`},
		{"pull_request", opened, sign(opened), 200, `"ignored":"pull_request.opened"`},
		{"issues", form, sign(opened), 401, "bad_signature"},
		{"issues", form, sign(form), 202, `"run"`},
		{"issues", opened, sign(opened), 200, `"existing":true`},
		{"push", opened, sign(opened), 200, `"existing":true`},
	} {
		if w := send(fmt.Sprint(i), c.event, c.body, c.signature); w.Code != c.status || !strings.Contains(w.Body.String(), c.reply) {
			t.Errorf("%+v gave %d %s", c, w.Code, w.Body)
		}
	}
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			if w := send("x", "push", "{}", sign("{}")); w.Code != 200 && w.Code != 202 {
				t.Errorf("a concurrent delivery gave %d %s", w.Code, w.Body)
			}
		})
	}
	all.Wait()
	if got, want := st.reasons(), []string{"issues.opened, delivery 9", "push, delivery x"}; !slices.Equal(got, want) {
		t.Errorf("the runs are %q, want %q", got, want)
	}
}

func TestCronFiresOnceAndCatchesUpWithinItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts at midnight UTC, and moves only when all are waiting
		st := newStore()
		c := trigger.Cron{Name: "n", Schedule: "5,15,25,35,45,55 * * * *", Flow: "echo", Input: []byte("1")}
		serveFor := func(d time.Duration) {
			_, stop := st.serve(c)
			_, stopOther := st.serve(c)
			time.Sleep(d)
			stop()
			stopOther()
		}
		serveFor(5*time.Minute + time.Second)
		serveFor(time.Second) // a restart
		time.Sleep(10 * time.Minute)
		serveFor(time.Second) // 00:15 is just past
		time.Sleep(12 * time.Minute)
		serveFor(time.Second) // 00:25 is too long ago
		time.Sleep(20 * time.Minute)
		c.CatchUp = time.Hour
		serveFor(10 * time.Minute) // of 00:25, 00:35 and 00:45, the last
		var want []string
		for _, minute := range []string{"05", "15", "45", "55"} {
			want = append(want, "due at 2000-01-01T00:"+minute+":00Z")
		}
		if got := st.reasons(); !slices.Equal(got, want) {
			t.Errorf("the runs are %q, want %q", got, want)
		}
	})
}

func TestTriggersThatAreRefused(t *testing.T) {
	cron := func(schedule string) trigger.Cron {
		return trigger.Cron{Name: "n", Schedule: schedule, Flow: "echo", Input: []byte("1")}
	}
	for want, bad := range map[string]trigger.Trigger{
		"no secret":     trigger.GitHub{Flow: "echo", Events: []string{"push"}},
		"name the":      trigger.GitHub{Flow: "echo"},
		"never comes":   cron("0 0 30 2 *"),
		"whole seconds": cron("@every 10ms"),
		"names a zone":  cron("TZ=UTC"),
		"is not like":   cron(""),
		"or a file":     trigger.Cron{Name: "n", Schedule: "@daily", Flow: "echo"},
		"no flow":       trigger.Cron{Name: "n", Schedule: "@daily", Flow: "other", Input: []byte("1")},
	} {
		if _, err := trigger.NewServer(server.Config{Engine: newStore().engine()}, bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", bad, err, want)
		}
	}
}
