package agui_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/events"

	"github.com/reins/reins"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/agui"
	"github.com/reins/reins/server/internal/servertest"
)

func must[T any](v T, err error) T { return servertest.Must(v, err) }

func start(t *testing.T, flow reins.AnyFlow) *servertest.Site {
	return servertest.Start(t, server.Config{Protocols: map[string]http.Handler{agui.Pattern: agui.Handler()}}, flow)
}

// A person posts to one flow.
type person struct {
	*testing.T
	client *http.Client
	url    string
	turns  int
	hears  func(event) // if set, it is told of each event as it comes
}

func as(t *testing.T, s *servertest.Site, name string, roles ...string) *person {
	return &person{T: t, client: s.Client(name, roles...), url: s.URL + "/agui/" + s.Engine.Flows()[0].Name()}
}

type event struct {
	Type, StepName, ToolCallName, Delta, Content, Code, Name string

	Value   struct{ Run string }
	Outcome struct {
		Type       string
		Interrupts []struct{ ID string }
	}
}

// A turn is the response to one post.
type turn struct {
	t      *testing.T
	raw    string
	story  string // the gist of each event
	run    string
	paused []string // the ids of its interrupts
}

// post sends a RunAgentInput with some more fields, and checks the order of the events by the SDK's rules.
func (p *person) post(status int, fields string) turn {
	p.Helper()
	p.turns++
	resp, err := p.client.Post(p.url, "application/json", strings.NewReader(fmt.Sprintf(`{"threadId": "t", "runId": "r%d", %s}`, p.turns, fields)))
	must(0, err)
	defer func() { _ = resp.Body.Close() }()
	var raw strings.Builder
	var all []events.Event
	got := turn{t: p.T}
	lines := bufio.NewScanner(io.TeeReader(resp.Body, &raw))
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			var e event
			must(0, json.Unmarshal([]byte(data), &e))
			all = append(all, must(events.EventFromJSON([]byte(data))))
			if got.add(e); p.hears != nil {
				p.hears(e)
			}
		}
	}
	if got.raw = raw.String(); resp.StatusCode != status {
		p.Fatalf("%s gave %s, want %d: %s", fields, resp.Status, status, got.raw)
	}
	if err := events.ValidateSequence(all); err != nil {
		p.Errorf("%v in %s", err, got.raw)
	}
	return got
}

func (t *turn) add(e event) {
	t.story += map[string]string{
		"STEP_STARTED": "<" + e.StepName + " ", "STEP_FINISHED": e.StepName + "> ",
		"TEXT_MESSAGE_START": "[", "TEXT_MESSAGE_CONTENT": e.Delta, "TEXT_MESSAGE_END": "] ",
		"TOOL_CALL_START": e.ToolCallName, "TOOL_CALL_ARGS": e.Delta + " ", "TOOL_CALL_RESULT": "=" + e.Content + " ",
		"CUSTOM": e.Name + " ", "RUN_FINISHED": e.Outcome.Type + ".", "RUN_ERROR": "error " + e.Code + ".",
	}[e.Type]
	if e.Name == "reins.run" {
		t.run = e.Value.Run
	}
	for _, i := range e.Outcome.Interrupts {
		t.paused = append(t.paused, i.ID)
	}
}

// has checks that each part is in the story or the response.
func (t turn) has(parts ...string) turn {
	t.t.Helper()
	for _, part := range parts {
		if !strings.Contains(t.story+t.raw, part) {
			t.t.Fatalf("want %q in %s\n%s", part, t.story, t.raw)
		}
	}
	return t
}

func (t turn) lacks(parts ...string) turn {
	t.t.Helper()
	for _, part := range parts {
		if strings.Contains(t.story+t.raw, part) {
			t.t.Errorf("want no %q in %s\n%s", part, t.story, t.raw)
		}
	}
	return t
}

func order(kind string) string {
	return `"forwardedProps": {"input": {"kind": "` + kind + `", "note": "marmalade"}}`
}

func saying(id, text string) string {
	return fmt.Sprintf(`"messages": [{"id": %q, "role": "user", "content": %q}]`, id, text)
}

func following(t turn) string { return `"forwardedProps": {"run": "` + t.run + `"}` }

// resuming responds to a turn's interrupts in order. An empty payload cancels one.
func resuming(t turn, payloads ...string) string {
	var entries []string
	for i, payload := range payloads {
		response := `"resolved", "payload": ` + payload
		if payload == "" {
			response = `"cancelled"`
		}
		entries = append(entries, fmt.Sprintf(`{"interruptId": %q, "status": %s}`, t.paused[i], response))
	}
	return `"resume": [` + strings.Join(entries, ",") + "]"
}

const yes, no = `{"approved": true}`, `{"approved": false, "reason": "too dear"}`
