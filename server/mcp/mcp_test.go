package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/servertest"
	"github.com/reins/reins/server/mcp"
)

func must[T any](v T, err error) T { return servertest.Must(v, err) }

func echo[T any](name string) reins.AnyFlow {
	return must(reins.Build(name, 1, func(in reins.Wire[T], end *reins.Ends[T]) { end.Add("done", in) }))
}

func start(t *testing.T, limits server.Limits, more ...reins.AnyFlow) *servertest.Site {
	return servertest.Start(t, server.Config{Limits: limits, Protocols: map[string]http.Handler{"/mcp": mcp.Handler()}}, append(more, servertest.Shop())...)
}

// A client checks each result against its tool's output schema, as others do.
type client struct {
	*testing.T
	*sdk.ClientSession
	tools map[string]*sdk.Tool
}

func connect(t *testing.T, transport sdk.Transport) client {
	c := client{t, must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)), map[string]*sdk.Tool{}}
	t.Cleanup(func() { _ = c.Close() })
	for tool, err := range c.Tools(t.Context(), nil) {
		c.tools[must(tool, err).Name] = tool
	}
	return c
}

func as(t *testing.T, s *servertest.Site, name string, roles ...string) client {
	return connect(t, &sdk.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: s.Client(name, roles...)})
}

type result struct {
	Succeeded bool
	Run       string
	Requests  []struct{ ID string }
	text      string
}

// expect calls a tool, whose result must be an error or not, and have some texts.
func (c client) expect(ok bool, tool, arguments string, parts ...string) (r result) {
	c.Helper()
	res := must(c.CallTool(c.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))
	r.text = res.Content[0].(*sdk.TextContent).Text
	if res.IsError == ok || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.text, part) }) {
		c.Fatalf("%s %.200s gave %s (an error: %t), want %q (an error: %t)", tool, arguments, r.text, res.IsError, parts, !ok)
	}
	if res.StructuredContent != nil {
		if err := schema.Check(must(json.Marshal(c.tools[tool].OutputSchema)), must(json.Marshal(res.StructuredContent))); err != nil {
			c.Errorf("%s gave %s, which does not fit its schema: %v", tool, r.text, err)
		}
		must(0, json.Unmarshal([]byte(r.text), &r))
	}
	return r
}

func order(kind string) string { return `{"input": {"kind": "` + kind + `", "note": "marmalade"}}` }

func TestOnlySuccessIsNoError(t *testing.T) {
	c := as(t, start(t, server.Limits{}), "ada", "operator")
	for kind, says := range map[string]string{
		"plain": "is done", "nap": "is done", "declined": "negative outcome", "broken": "lost marmalade",
		"doubt": "is parked", "gated": "Only a person", "review": "Only a person",
	} {
		ok := says == "is done"
		started := c.expect(ok, "shop", order(kind), says)
		if got := c.expect(ok, "get_run", `{"run": "`+started.Run+`"}`, says); started.Succeeded != ok || got.Succeeded != ok {
			t.Errorf("%s gave %s", kind, got.text)
		}
	}
}

func TestInputsOfAnyType(t *testing.T) {
	c := as(t, start(t, server.Limits{}, echo[string]("words"), echo[[]int64]("get_run"), echo[json.RawMessage]("anything")), "ada", "operator")
	c.expect(true, "words", `{"input": "no: <b>2.10</b>"}`, `"output":"no: `)
	c.expect(true, "_get_run", `{"input": [9007199254740993]}`, `"output":[9007199254740993]`)
	c.expect(true, "anything", `{"input": false}`, `"output":false`)
	c.expect(true, "shop", `{"input": "kind: plain\nn: 7"}`, `"n":7`)
	fits := must(json.Marshal(c.tools["shop"].InputSchema))
	if schema.Check(fits, json.RawMessage(order("plain"))) != nil || schema.Check(fits, json.RawMessage(`{"input": {"kind": 1}}`)) == nil {
		t.Errorf("the input schema is %s", fits)
	}
}

func TestASchemasReferencesSurviveNesting(t *testing.T) {
	tree := json.RawMessage(`{"$defs": {"n": {"type": "integer"}}, "type": "array", "items": {"anyOf": [{"$ref": "#/$defs/n"}, {"$ref": "#"}]}}`)
	flow := echo[json.RawMessage]("tree")
	s := servertest.Start(t, server.Config{
		Protocols: map[string]http.Handler{"/mcp": mcp.Handler()},
		Flows:     []server.Flow{{AnyFlow: flow, Describe: func(f *api.Flow) { f.Schema, f.OutputSchema = tree, tree }}},
	}, flow)
	c := as(t, s, "ada", "operator")
	c.expect(true, "tree", `{"input": [1, [2]]}`)
	fits := must(json.Marshal(c.tools["tree"].InputSchema))
	if schema.Check(fits, json.RawMessage(`{"input": [1, [2]]}`)) != nil || schema.Check(fits, json.RawMessage(`{"input": [1, ["2"]]}`)) == nil {
		t.Errorf("the input schema is %s", fits)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	c := as(t, start(t, server.Limits{}), "ada", "operator")
	for arguments, says := range map[string]string{
		`{}`:                          `"input" is missing`,
		`{"kind": "plain"}`:           `no argument "kind"; this tool takes input, key, wait`,
		`{"input": {"kind": 1}}`:      "kind",
		`{"input": {}, "wait": "1"}`:  "wait",
		`{"input": {}, "wait": 1e30}`: "0 to 600",
		`{"input": {}, "key": "` + strings.Repeat("k", 256) + `"}`: "over 255",
	} {
		c.expect(false, "shop", arguments, "invalid: ", says)
	}
	c.expect(false, "get_run", `{"run": "nothing"}`, "not_found")
}

func TestAKeyStartsOneRun(t *testing.T) {
	c := as(t, start(t, server.Limits{}), "ada", "operator")
	first := c.expect(true, "shop", `{"input": {"kind": "plain"}, "key": "k"}`)
	c.expect(true, "shop", `{"input": {"kind": "plain"}, "key": "k"}`, first.Run, "no new one")
	c.expect(false, "shop", `{"input": {"kind": "other"}, "key": "k"}`, "id_taken")
}

func answering(r result, answer string) string {
	return fmt.Sprintf(`{"request": %q, "answer": %s}`, r.Requests[0].ID, answer)
}

func TestNoAgentPassesAPersonsGate(t *testing.T) {
	s := start(t, server.Limits{})
	all := as(t, s, "ada", "admin", "lead", "approver", "agent")
	for _, kind := range []string{"gated", "review", "proved"} {
		waiting := all.expect(false, "shop", order(kind), `"you_may_answer":false`)
		all.expect(false, "answer_request", answering(waiting, "1"), "forbidden", "no agent can")
		all.expect(false, "get_run", `{"run": "`+waiting.Run+`"}`, waiting.Requests[0].ID)
	}
	asked := all.expect(false, "shop", order("asked"), `"you_may_answer":true`, `"evidence"`)
	as(t, s, "bo", "admin").expect(false, "answer_request", answering(asked, "1"), `needs the role "agent"`)
	all.expect(false, "answer_request", answering(asked, `"one"`), "does not fit")
	all.expect(true, "answer_request", answering(asked, "9007199254740993"), `"n":9007199254740993`)
}

func TestRightsAndWithholdingAreTheAPIs(t *testing.T) {
	s := start(t, server.Limits{Body: 2000})
	ada, viewer := as(t, s, "ada", "operator"), as(t, s, "vi", "viewer")
	viewer.expect(false, "shop", order("plain"), "forbidden")
	for _, kind := range []string{"plain", "broken", "gated"} {
		run := `{"run": "` + ada.expect(kind == "plain", "shop", order(kind)).Run + `"}`
		if got := viewer.expect(kind == "plain", "get_run", run, "withheld"); strings.Contains(got.text, "marmalade") {
			t.Errorf("a viewer is shown %s", got.text)
		}
		viewer.expect(false, "cancel_run", run, "forbidden")
	}
	for want, c := range map[int]*http.Client{401: http.DefaultClient, 403: s.Client("nobody"), 413: s.Client("bo", "operator")} {
		resp, err := c.Post(s.URL+"/mcp", "application/json", strings.NewReader(strings.Repeat(" ", map[bool]int{true: 2001}[want == 413])))
		must(0, err)
		if _ = resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("got %s, want %d", resp.Status, want)
		}
	}
}

func TestFollowingAndCancelling(t *testing.T) {
	s := start(t, server.Limits{})
	c := as(t, s, "ada", "operator")
	waiting := c.expect(false, "shop", order("gated"))
	c.expect(false, "get_run", `{"run": "`+waiting.Run+`", "wait": 0.01}`, "has not finished")
	go func() { _, _ = s.Engine.Approve(t.Context(), waiting.Requests[0].ID, reins.Decision{}) }()
	c.expect(true, "get_run", `{"run": "`+waiting.Run+`", "wait": 60}`, "marmalade")
	c.expect(false, "cancel_run", `{"run": "`+waiting.Run+`"}`, "finished")

	run := `{"run": "` + c.expect(false, "shop", order("gated")).Run + `"}`
	c.expect(true, "cancel_run", run, "was cancelled", `"succeeded":false`)
	c.expect(false, "get_run", run, "was cancelled")
}

func TestAWaitEndsWithItsToken(t *testing.T) {
	t.Parallel()
	var s *servertest.Site
	revoke := must(reins.Build("revoke", 1, func(in reins.Wire[int], end *reins.Ends[int]) {
		end.Add("done", reins.Sleep(reins.Then(in, reins.Func("revoke", func(context.Context, int) (int, error) {
			_, err := access.Revoke(t.Context(), s.Engine, "ada", reins.Decision{})
			return 0, err
		})), "rest", time.Hour))
	}))
	s = start(t, server.Limits{}, revoke)
	as(t, s, "ada", "operator").expect(false, "revoke", `{"input": 1}`, "unauthenticated", "goes on")
}

func TestALocalAgent(t *testing.T) {
	s := start(t, server.Limits{Body: 2000})
	others := as(t, s, "ada", "operator").expect(true, "shop", order("plain"))
	fromClient, toServer := io.Pipe()
	fromServer, toClient := io.Pipe()
	served := make(chan error)
	go func() {
		err := mcp.Serve(t.Context(), s.LocalAgent(reins.Decision{Account: "ada"}), fromClient, toClient, 8000)
		_ = toClient.Close()
		served <- err
	}()
	c := connect(t, &sdk.IOTransport{Reader: fromServer, Writer: toServer})
	c.expect(true, "get_run", `{"run": "`+others.Run+`"}`, "withheld")
	c.expect(false, "shop", order(strings.Repeat("x", 2000)), "too_large")
	c.expect(false, "answer_request", answering(c.expect(false, "shop", order("review")), "1"), "forbidden")
	done := c.expect(true, "answer_request", answering(c.expect(false, "shop", order("asked")), "3"), `"n":3`)
	if by := must(s.Engine.Get(t.Context(), done.Run)).Requester; by.Authenticated || by.Account != "ada" || by.Roles != nil {
		t.Errorf("the requester is %+v", by)
	}
	if _ = c.Close(); <-served != nil {
		t.Error("the end of the input is an error")
	}
}

func TestARunThatWaitsForAnEventOrHasRenewedItselfHasNotSucceeded(t *testing.T) {
	s := start(t, server.Limits{}, servertest.Basket())
	c := as(t, s, "ada", "operator")
	first := c.expect(false, "basket", `{"input": {"kind": "", "note": "k"}, "wait": 0}`, "Do not start it again")
	get := `{"run": "` + first.Run + `"}`
	must(s.Engine.Resume(t.Context(), first.Run))
	must(servertest.Items.Send(t.Context(), s.Engine, "k", "", 2))
	c.expect(false, "get_run", get, "has not finished", "waits for the event")
	must(servertest.Items.Send(t.Context(), s.Engine, "k", "", 0))
	c.expect(true, "get_run", get, `"outcome":"closed"`, `"n":2`)
}
