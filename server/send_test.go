package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/servertest"
)

// newSiteOf returns a site of another flow than the shop, with a token for the role sender too.
func newSiteOf(t *testing.T, flow reins.AnyFlow) *site {
	s := newSite(t, server.Config{})
	s.stop()
	s.flow = flow
	s.boot(server.Config{})
	s.tokens["sender"] = s.token("sender", reins.SenderRole)
	return s
}

func item(key, payload string) string {
	return fmt.Sprintf(`{"event":"item","key":%q,"payload":%s}`, key, payload)
}

func TestAnEventIsKeptRepeatedOrDelivered(t *testing.T) {
	s := newSiteOf(t, servertest.Basket())
	send := func(body string, headers ...string) api.Sent {
		t.Helper()
		return expect[api.Sent](s, http.StatusOK, "sender", "POST /events?wait=true", body, headers...)
	}
	same(t, "an early event", send(item("marmalade", "2"), "Idempotency-Key", "e1"), api.Sent{ID: "e1", Result: api.Kept})
	same(t, "its resend", send(item("marmalade", "2"), "Idempotency-Key", "e1").Result, api.Repeat)
	run := expect[api.Run](s, http.StatusCreated, "operator", "POST /runs?wait=true", `{"flow":"basket","id":"b","input":{"kind":"","note":"marmalade"}}`)
	same(t, "the key that its owner sees", run.Waits[0].Key, "marmalade")
	same(t, "the first run's success", expect[api.Run](s, http.StatusOK, "admin", "GET /runs/b", "").Succeeded(), false)

	expect[api.Problem](s, http.StatusForbidden, "operator", "POST /events", item("marmalade", "1"))
	for body, cause := range map[string]string{
		item("marmalade", `"one"`): "does not fit", item("", "1"): "key is empty", `{"event":"item","key":"k"}`: "payload",
		`{"event":"item","key":"k","payload":1,"keep":"-1h"}`: "positive duration",
	} {
		if got := expect[api.Problem](s, http.StatusUnprocessableEntity, "sender", "POST /events", body); !strings.Contains(got.Detail, cause) {
			t.Errorf("%s is refused with %q, want %q", body, got.Detail, cause)
		}
	}

	sent := send(item("marmalade", "3"))
	same(t, "an awaited event", sent.Result, api.Delivered)
	same(t, "what its run waits for next", sent.Run.Waits[0].Event, "item")
	seen := string(must(json.Marshal(sent))) + s.send("viewer", "GET /runs/b/events", "").body + s.send("viewer", "GET /runs/b", "").body
	if strings.Contains(seen, "marmalade") || strings.Contains(seen, `"e1"`) || strings.Contains(seen, `"value"`) || !strings.Contains(seen, `"next":"`+run.Run) {
		t.Errorf("a sender and a viewer see %s", seen)
	}

	s.tokens["colleague"] = s.token("colleague", "operator")
	for _, role := range []string{"operator", "auditor"} {
		same(t, "the state", string(expect[reins.State](s, http.StatusOK, role, "GET /runs/b/state", "").Value), "5")
	}
	for _, role := range []string{"colleague", "sender", "viewer"} {
		expect[api.Problem](s, http.StatusForbidden, role, "GET /runs/b/state", "")
	}
}

func TestSendOrStartMakesOneRunForAKey(t *testing.T) {
	s := newSiteOf(t, servertest.Basket())
	const body = `{"event":"item","key":"k","payload":4,"start":{"flow":"basket","input":{"kind":"","note":"k"}}}`
	expect[api.Problem](s, http.StatusForbidden, "sender", "POST /events", body)
	expect[api.Problem](s, http.StatusForbidden, "operator", "POST /events", body)
	var run string
	for _, c := range []struct {
		id   string
		want api.SendResult
	}{{"a", api.Started}, {"a", api.Existing}, {"b", api.Existing}} {
		sent := expect[api.Sent](s, http.StatusOK, "admin", "POST /events?wait=true", body, "Idempotency-Key", c.id)
		same(t, "the result", sent.Result, c.want)
		run = sent.Run.Run
	}
	same(t, "the state", string(expect[reins.State](s, http.StatusOK, "admin", "GET /runs/"+run+"/state", "").Value), "8")
}

// manyQuestions returns a flow that asks for a number for each item of its input, all at once.
func manyQuestions(items int) (flow reins.AnyFlow, start string) {
	flow = must(reins.Build("survey", 1, func(in reins.Wire[[]int], end *reins.Ends[[]int]) {
		end.Add("done", reins.Map(in, "each", reins.Limits{Concurrency: items, Items: items}, func(item reins.Wire[int]) reins.Wire[int] {
			answered, expired := reins.Request[int](item, "ask", reins.Ask{Role: "lead"})
			return reins.Merge(reins.Derive(answered, func(a reins.Answered[int, int]) (int, error) { return a.Answer, nil }), expired)
		}))
	}))
	return flow, fmt.Sprintf(`{"flow":"survey","input":%s}`, must(json.Marshal(make([]int, items))))
}

func TestTheReplyToAnAnswerDoesNotGrowWithTheRun(t *testing.T) {
	flow, start := manyQuestions(150)
	s := newSiteOf(t, flow)
	run := expect[api.Run](s, http.StatusCreated, "operator", "POST /runs?wait=true", start)
	after := expect[api.Run](s, http.StatusOK, "lead", "POST /requests/"+run.Requests[0].ID+"/answer?wait=true", `{"answer":1}`)
	same(t, "shortened", after.Shortened, true)
	same(t, "the requests in the reply", len(after.Requests), 100)
	same(t, "those of the run", len(expect[api.Run](s, http.StatusOK, "lead", "GET /runs/"+run.Run, "").Requests), 149)
}
