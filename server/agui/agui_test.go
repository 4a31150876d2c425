package agui_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/server/internal/servertest"
)

func TestOnlySuccessFinishesAsSuccess(t *testing.T) {
	ada := as(t, start(t, servertest.Shop()), "ada", "operator")
	for kind, ending := range map[string]string{
		"plain": "success.", "nap": "success.", "gated": "interrupt.", "review": "interrupt.",
		"declined": "reins.result error negative.", "broken": "<break reins.step_failed break> error failed.", "doubt": "error parked.",
	} {
		if got := ada.post(200, order(kind)).has("marmalade"); !strings.HasSuffix(got.story, ending) {
			t.Errorf("%s gave %s, want it to end with %s", kind, got.story, ending)
		}
	}
}

func TestAnInterruptNeedsItsRole(t *testing.T) {
	s := start(t, servertest.Shop())
	ada, lead := as(t, s, "ada", "operator"), as(t, s, "lee", "lead")
	waiting := ada.post(200, order("gated")).has(`"mayDecide":false`)
	ada.post(403, resuming(waiting, yes)).has("needs the role")
	(&person{T: t, client: http.DefaultClient, url: ada.url}).post(401, resuming(waiting, yes))
	as(t, s, "vi", "viewer").post(200, following(waiting)).has("interrupt.").lacks("marmalade")
	lead.post(200, following(waiting)).has(`"mayDecide":true`, "marmalade")
	for _, payload := range []string{`{}`, `true`, `{"approved": "no"}`, `{"approved": true, "editedArgs": {}}`} {
		lead.post(422, resuming(waiting, payload)).has("is an approval")
	}
	lead.post(200, resuming(waiting, "")).has(waiting.paused[0], "interrupt.")
	lead.post(200, resuming(waiting, yes)).has("success.", `"by":"lee"`).lacks("marmalade")
	lead.post(409, resuming(waiting, no)).has("decided")
	ada.post(200, resuming(waiting, "")).has("reins.request_closed", "marmalade", "success.")
}

func TestRefusalsAnswersAndVotes(t *testing.T) {
	s := start(t, servertest.Shop())
	ada := as(t, s, "ada", "operator", "lead")
	refused := ada.post(200, order("gated"))
	ada.post(200, resuming(refused, no)).has("too dear", "error negative.")
	ada.post(200, resuming(refused, "")+","+saying("m", "kind: plain")).has("success.").lacks(refused.run)

	asked := ada.post(200, order("review")).has("input_required")
	ada.post(422, resuming(asked, `"one"`)).has("does not fit")
	ada.post(200, resuming(asked, "9007199254740993")).has(`"n":9007199254740993`, "success.")

	quorum := ada.post(200, order("quorum"))
	ada.post(200, resuming(quorum, yes)).has("reins.request_voted", "interrupt.")
	ada.post(403, resuming(quorum, yes)).has("already")
	as(t, s, "lee", "lead").post(200, resuming(quorum, yes)).has("success.")
}

func TestAMessageStartsOneRun(t *testing.T) {
	ada := as(t, start(t, servertest.Shop()), "ada", "operator")
	first := ada.post(200, saying("m1", "kind: plain")).has(`"existing":false`)
	ada.post(200, saying("m1", "kind: plain")).has(first.run, `"existing":true`, "success.")
	ada.post(409, saying("m1", "kind: other"))
	ada.post(200, saying("m2", "kind: plain")).lacks(first.run)
}

func TestBadInputIsNamed(t *testing.T) {
	s := start(t, servertest.Shop())
	ada := as(t, s, "ada", "operator")
	for fields, says := range map[string]string{
		`"messages": []`: "nothing to run",
		`"messages": 3`:  "not a RunAgentInput",
		`"threadId": ""`: "threadId",
		`"messages": [{"role": "user", "content": [{"type": "image"}]}]`: "only text",
		`"forwardedProps": {"input": {"kind": 1}}`:                       "kind",
		`"resume": [{"interruptId": "x", "status": "maybe"}]`:            "resolved or cancelled",
	} {
		ada.post(422, fields).has(says)
	}
	ada.post(404, `"forwardedProps": {"run": "nothing"}`)
	as(t, s, "vi", "viewer").post(403, order("plain"))
}

func TestAStreamEndsWithTheServer(t *testing.T) {
	s := start(t, must(reins.Build("rest", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("done", reins.Sleep(in, "rest", time.Hour))
	})))
	ada := as(t, s, "ada", "operator")
	ada.hears = func(event) { s.Stop() }
	ada.post(200, saying("m", "hello")).has("error stopping.", "may still go on")
}

type parcel struct {
	ID string `json:"id"`
}

func calling(text string, calls ...model.ToolCall) reinstest.Reply {
	return func(ctx context.Context, req model.Request) (model.Response, error) {
		reply, err := reinstest.ToolCalls(calls...)(ctx, req)
		if reply.Message.Text = text; req.Stream != nil {
			req.Stream(text)
		}
		return reply, err
	}
}

// clerk finds a parcel, asks for two refunds, and then answers in chunks, calling midway after the first.
func clerk(midway func(), guards ...agent.Guard) reins.AnyFlow {
	find := reins.Func("find", func(context.Context, parcel) (string, error) { return "lost", nil })
	refund := reins.Once("refund", func(_ context.Context, p parcel) (string, error) { return "refunded " + p.ID, nil })
	a := agent.Agent[string, string]{
		Prompt: func(s string) string { return s }, Guards: guards, Budget: reins.Budget{Turns: 5},
		Tools: []agent.Tool{agent.NewTool(find, "Finds."), agent.NewTool(refund.NeedsApproval(reins.Approval{Role: "lead"}), "Refunds.")},
		Model: reinstest.Script(
			calling("Looking.", reinstest.Call("find", parcel{"plum"})),
			calling("Refunding.", reinstest.Call("refund", parcel{"quince"}), reinstest.Call("refund", parcel{"damson"})),
			func(ctx context.Context, req model.Request) (model.Response, error) {
				if req.Stream != nil {
					req.Stream("All")
					midway()
					req.Stream(" done.")
				}
				return reinstest.Text("All done.")(ctx, req)
			}),
	}
	return must(reins.Build("desk", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, a.Step("clerk")))
	}))
}

func TestAnAgentsToolsAndText(t *testing.T) {
	heard := make(chan struct{})
	ada := as(t, start(t, clerk(func() { <-heard })), "ada", "operator", "lead")
	hear := sync.OnceFunc(func() { close(heard) })
	defer hear()
	ada.hears = func(e event) {
		if e.Delta == "All" { // so it has come while the model is still writing
			hear()
		}
	}
	both := ada.post(200, saying("m", "help")).has(`<clerk [Looking.] find{"id":"plum"} =lost [Refunding.] reins.suspended clerk> `, "quince", "damson")
	ada.post(422, resuming(both, yes, `{}`)) // and the first is not decided
	one := ada.post(200, resuming(both, yes, "")).has(`refund{"id":"`, "=refunded ", "interrupt.")
	last := ada.post(200, resuming(one, yes)).has("[All done.] clerk> success.")
	if calls := strings.Count(last.raw, "TOOL_CALL_START"); len(both.paused) != 2 || len(one.paused) != 1 || calls != 1 {
		t.Errorf("the turns are\n%s\n%s\n%s", both.story, one.story, last.story)
	}
}

func TestTextIsWithheld(t *testing.T) {
	t.Run("from an approver who may not see the run", func(t *testing.T) {
		s := start(t, clerk(func() {}))
		both := as(t, s, "ada", "operator").post(200, saying("m", "help"))
		as(t, s, "lee", "lead").post(200, resuming(both, yes, yes)).has("refund{} ", "=(withheld)", "success.").lacks("refunded", "quince", "All done")
	})
	t.Run("of an agent with guards", func(t *testing.T) {
		ada := as(t, start(t, clerk(func() {}, agent.Screen())), "ada", "admin")
		both := ada.post(200, saying("m", "help")).lacks("Looking")
		ada.post(200, resuming(both, yes, yes)).has("[All done.] clerk> success.")
	})
}

func TestAnAgentInTheTypeScriptClient(t *testing.T) {
	s := start(t, clerk(func() {}))
	if output, err := testtool.Client(t, "agui-agent.mjs", "@ag-ui/client", s.URL+"/agui/desk", s.Token("ada", "admin")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestATurnGoesOnThroughEventsAndRenewals(t *testing.T) {
	s := start(t, servertest.Basket())
	ada := as(t, s, "ada", "operator")
	items := []int64{2, 0}
	ada.hears = func(e event) {
		if e.Type == "STEP_FINISHED" && e.StepName == "tell" {
			must(servertest.Items.Send(t.Context(), s.Engine, "marmalade", "", items[0]))
			items = items[1:]
		}
	}
	if got := ada.post(200, order("any")).has("reins.renewed <tell", `"outcome":"closed"`); !strings.HasSuffix(got.story, "success.") {
		t.Errorf("the turn was %s", got.story)
	}
}
