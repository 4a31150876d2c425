package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
	"github.com/reins/reins/server/mcp"
)

func largeOrder(kind string) string {
	return `{"kind":"` + kind + `","note":"` + strings.Repeat("x", 1<<20) + `"}`
}

// awaitMemory returns once the state of the server's budget is as wanted.
func (s *site) awaitMemory(wanted func(bytes int64, waiting int) bool) {
	s.t.Helper()
	for limit := time.Now().Add(time.Minute); !wanted(s.MemoryInUse()); runtime.Gosched() {
		if time.Now().After(limit) {
			bytes, waiting := s.MemoryInUse()
			s.t.Fatalf("%d bytes are held, and %d wait", bytes, waiting)
		}
	}
}

func TestLargeStartsTakeTurnsWhileDecisionsGetThrough(t *testing.T) {
	s := newSite(t, server.Config{Limits: server.Limits{Memory: 1 << 20}})
	gated := func() api.Run {
		return expect[api.Run](s, http.StatusCreated, "operator", "POST /flows/shop/runs?wait=true", largeOrder("gated"))
	}
	toApprove, toCancel := gated(), gated()

	runs := make([]string, 8)
	var starts sync.WaitGroup
	for i := range runs {
		starts.Go(func() {
			runs[i] = expect[api.Run](s, http.StatusCreated, "operator", "POST /runs", `{"flow":"shop","input":`+largeOrder("slow")+`}`).Run
		})
	}
	starts.Wait()
	<-s.held
	s.awaitMemory(func(_ int64, waiting int) bool { return waiting >= len(runs)-1 })
	same(t, "further large runs with a step in progress", len(s.held), 0)

	expect[string](s, http.StatusOK, "", "GET //healthz", "")
	same(t, "a small run", s.start("plain").Status, reins.Done)
	same(t, "an approved one", expect[api.Run](s, http.StatusOK, "lead", "POST /requests/"+toApprove.Requests[0].ID+"/approve?wait=true", "").Status, reins.Done)
	same(t, "a cancelled one", expect[api.Run](s, http.StatusOK, "operator", "POST /runs/"+toCancel.Run+"/cancel?wait=true", "").Status, reins.Cancelled)

	s.let()
	for _, run := range runs {
		same(t, "a large run", s.settled(run).Status, reins.Done)
	}
	s.awaitMemory(func(bytes int64, waiting int) bool { return bytes == 0 && waiting == 0 })
}

func TestOneCallersStreamsLeaveRoomForOthersAndForItsOwnDecisions(t *testing.T) {
	s := newSite(t, server.Config{Limits: server.Limits{Requests: 16}})
	run := s.start("gated")
	open := func(role string) (streams int) {
		for {
			req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+api.Prefix+"/runs/"+run.Run+"/events", nil))
			req.Header.Set("Authorization", "Bearer "+s.tokens[role])
			resp := must(http.DefaultClient.Do(req)) //nolint:bodyclose // The stream stays open until the cleanup.
			t.Cleanup(func() { _ = resp.Body.Close() })
			if resp.StatusCode != http.StatusOK {
				same(t, "the refusal", resp.StatusCode, http.StatusTooManyRequests)
				return streams
			}
			streams++
		}
	}
	same(t, "the first caller's streams", open("lead"), 8)
	same(t, "the second's", open("viewer"), 4)
	same(t, "another's run", s.start("plain").Status, reins.Done)
	expect[api.Run](s, http.StatusOK, "lead", "POST /requests/"+run.Requests[0].ID+"/approve", "")
}

func TestAWrongBodyGetsAShortRefusalHoweverWrongItIs(t *testing.T) {
	s := newSite(t, server.Config{Protocols: map[string]http.Handler{"/mcp": mcp.Handler()}})
	fields := func(n int) string {
		var all strings.Builder
		for i := range n {
			fmt.Fprintf(&all, `"f%d":0,`, i)
		}
		return all.String()
	}
	answer := "POST /requests/" + s.start("asked").Requests[0].ID + "/answer"
	for _, c := range []struct{ request, body, want string }{
		{"POST /runs", "{" + fields(80_000) + `"flow":"shop","input":{}}`, "more than 64 fields"},
		{"POST /runs", "{" + fields(50) + `"flow":"shop","input":{}}`, "and 40 more"},
		{"POST /runs", `{"` + strings.Repeat("f", 100_000) + `":0,"flow":"shop","input":{}}`, "unexpected property"},
		{"POST /runs", `{"flow":"shop","input":{` + fields(80_000) + `"kind":""}}`, `unknown field "f0"`},
		{"POST /runs", `{"flow":"shop","input":[` + strings.Repeat("0,", 2_100_000) + `0]}`, "2,000,000 values"},
		{"POST /flows/shop/runs", "{" + fields(80_000) + `"kind":""}`, `unknown field "f0"`},
		{answer, "{" + fields(80_000) + `"answer":1}`, "more than 64 fields"},
		{answer, `{"answer":{` + fields(80_000) + `"n":1}}`, "integer"},
		{"POST //mcp", "[" + strings.Repeat(`{"jsonrpc":"2.0","id":1,"method":"ping"},`, 4999) + "{}]", "at most 16 messages"},
	} {
		p := expect[api.Problem](s, http.StatusUnprocessableEntity, "admin", c.request, c.body)
		if !strings.Contains(p.Detail, c.want) || len(p.Detail) > 1000 {
			t.Errorf("%s %.40s gave %d bytes, want %q: %.300s", c.request, c.body, len(p.Detail), c.want, p.Detail)
		}
	}
}

func TestAnMCPBatchLeavesOutTheOutputsThatItHasNoRoomFor(t *testing.T) {
	s := newSite(t, server.Config{Limits: server.Limits{Memory: 1 << 20}, Protocols: map[string]http.Handler{"/mcp": mcp.Handler()}})
	run := expect[api.Run](s, http.StatusCreated, "operator", "POST /flows/shop/runs?wait=true", largeOrder("plain"))
	var calls []string
	for i := range 16 {
		calls = append(calls, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"get_run","arguments":{"run":%q}}}`, i, run.Run))
	}
	replies := expect[[]struct {
		Result struct {
			StructuredContent struct{ Output json.RawMessage }
		}
	}](s, http.StatusOK, "operator", "POST //mcp", "["+strings.Join(calls, ",")+"]", "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	whole := 0
	for _, r := range replies {
		whole += min(len(r.Result.StructuredContent.Output), 1)
	}
	same(t, "replies, and those with an output", fmt.Sprint(len(replies), whole), "16 15")
}

func TestAStreamOfALargeRunsPartsHoldsNothingWhileItWaits(t *testing.T) {
	s := newSite(t, server.Config{Limits: server.Limits{Memory: 1 << 20}})
	run := expect[api.Run](s, http.StatusCreated, "operator", "POST /flows/shop/runs?wait=true", largeOrder("gated"))
	var statuses []reins.Status
	last := 0
	for p, err := range must(client.New(s.url, s.tokens["operator"])).Parts(t.Context(), run.Run, chat.Watch{ToEnd: true}) {
		same(t, "the index", must(p, err).Index, last+1)
		last = p.Index
		if p.Kind == chat.Status {
			statuses = append(statuses, p.Status)
		}
		if p.Status == reins.Waiting {
			s.awaitMemory(func(bytes int64, _ int) bool { return bytes == 0 })
			expect[string](s, http.StatusOK, "lead", "POST /requests/"+run.Requests[0].ID+"/approve", "")
		}
	}
	same(t, "the statuses", fmt.Sprint(statuses), "[running waiting running done]")
}
