package reinstest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

func assistantFlow() *reins.Flow[string, string] {
	refund := reins.Once("refund", func(context.Context, struct{}) (string, error) { return "paid", nil }).NeedsApproval(reins.Approval{})
	a := agent.Agent[string, string]{History: agent.Thread, Prompt: func(in string) string { return in }, Tools: []agent.Tool{agent.NewTool(refund, "")}}
	return reins.Must(reins.Build("assistant", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, a.Step("agent")))
	}))
}

var askRefund = reinstest.ToolCalls(reinstest.Call("refund", struct{}{}))

func TestAHarnessHasThreads(t *testing.T) {
	h := reinstest.New(t, assistantFlow(), reinstest.Options{
		Model:       reinstest.Always(reinstest.Turns(reinstest.Text("Hi."), askRefund, reinstest.Text("Done."))),
		RealEffects: true,
	})
	ida := h.Thread("ida")
	ida.Start("Hello").Want("answered")
	h.Thread("bo").Start("Hey").Want("answered")
	run := ida.Start("Pay me").Decide("refund", reinstest.Approve())

	want := []string{"user: Hello", "assistant: Hi.", "user: Pay me", "tool: refund {}", "assistant: Done."}
	if !slices.Equal(ida.Said(), want) || !slices.Equal(run.Said(), want[2:]) || run.Turn().Effects[0].State != chat.Made {
		t.Errorf("the thread has %q, and its last turn is %+v", ida.Said(), run.Turn())
	}
	if said := h.Thread("bo").Said(); !slices.Equal(said, []string{"user: Hey", "assistant: Hi."}) {
		t.Errorf("the other thread has %q", said)
	}
}

func TestTurnsDoesNotCountATurnInWhichTheModelSaidNothing(t *testing.T) {
	replies := reinstest.Turns(reinstest.Text("first"), reinstest.Text("second"))
	m := reinstest.Script(reinstest.Fail(&model.Error{Code: model.CodeBadRequest}), replies)
	h := reinstest.New(t, assistantFlow(), reinstest.Options{Model: m}).Thread("t")
	h.Start("a")
	if out := h.Start("b").Want("answered"); out != "first" {
		t.Errorf("got %q", out)
	}
}

func TestATurnCanBeCrashedEverywhere(t *testing.T) {
	options := reinstest.Options{
		Model:       reinstest.Script(askRefund, reinstest.Text("Done.")),
		RealEffects: true,
		Answer:      func(reins.Pending) reinstest.Verdict { return reinstest.Approve() },
		Run:         reins.RunOptions{Thread: "t"},
	}
	reinstest.CrashEverywhere(t, assistantFlow(), "Pay me", options, func(r *reinstest.Run[string]) error {
		if said := r.Said(); !slices.Equal(said, []string{"user: Pay me", "tool: refund {}", "assistant: Done."}) {
			return fmt.Errorf("the turn has %q", said)
		}
		return nil
	})
}
