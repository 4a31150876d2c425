package e2e_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

// shopAssistant refunds the item of "refund ITEM", and then fails if the words end in "!". It
// answers "slow" in two halves, the second once goOn gets a token, and repeats anything else.
func shopAssistant(t *testing.T, goOn <-chan struct{}, refunds *atomic.Int32) reins.AnyFlow {
	refund := reins.Once("refund", func(_ context.Context, o order) (string, error) {
		refunds.Add(1)
		return "refunded " + o.Item, nil
	})
	reply := func(ctx context.Context, req model.Request) (model.Response, error) {
		var words string
		for _, m := range req.Messages {
			if paragraphs := strings.Split(m.Text, "\n\n"); m.Role == model.User && m.Text != "" {
				words = paragraphs[len(paragraphs)-1]
			}
		}
		item, wantsRefund := strings.CutPrefix(words, "refund ")
		results := req.Messages[len(req.Messages)-1].Results
		switch {
		case wantsRefund && results == nil:
			return reinstest.ToolCalls(reinstest.Call("refund", order{Item: item, Count: 1}))(ctx, req)
		case strings.HasSuffix(words, "!"):
			return model.Response{}, &model.Error{Code: model.CodeBadRequest, Message: "the model broke"}
		case wantsRefund:
			return reinstest.Text("The till says: "+results[0].Text)(ctx, req)
		case words != "slow":
			return reinstest.Text("You said "+words)(ctx, req)
		}
		req.Stream("First half.")
		select {
		case <-goOn:
		case <-ctx.Done():
		}
		req.Stream(" Second half.")
		return reinstest.Text("First half. Second half.")(ctx, req)
	}
	clerk := agent.Agent[string, string]{
		History: agent.Thread, Prompt: func(in string) string { return in }, Model: reinstest.Always(reply),
		Tools: []agent.Tool{agent.NewTool(refund.NeedsApproval(reins.Approval{Role: "sales"}), "Refunds an item.")},
	}
	return built(t, "assistant", func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, clerk.Step("clerk")))
	})
}

func (b *tab) say(text string) {
	b.Helper()
	b.until(`!document.querySelector(".composer [aria-busy]")`)
	b.enter("[name=message]", text)
	// The driver's own Enter would type a new line even though the page has taken the key.
	b.until(`!document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", cancelable: true}))`)
	b.until(`document.querySelector("[name=message]").value === ""`)
	b.sees(".bubble.user", text)
}

func TestTheConsoleChats(t *testing.T) {
	goOn := make(chan struct{}, 1)
	var refunds atomic.Int32
	b := mount(t, shopAssistant(t, goOn, &refunds))
	b.expect("409") // A request may be decided while the page asks for it.
	b.press("nav a", "Chat")
	b.press("a.tile", "assistant")
	b.say("note: " + markup)
	b.sees(".bubble.assistant", "You said note: "+markup)

	b.say("slow")
	b.sees(".bubble.assistant", "First half.")
	b.until("window.beforeReload = true")
	b.do(chromedp.Reload())
	b.until("!window.beforeReload")
	b.sees(".bubble.assistant", "First half.")
	goOn <- struct{}{}
	b.until(element(".bubble.assistant", "Second") + `?.textContent === "First half. Second half."`)

	b.say("refund a lamp")
	b.sees(".exchange .request", "a lamp")
	b.say("are you there?")
	b.sees(".bubble.assistant", "You said are you there?")
	b.press("button", "Approve")
	b.sees(".bubble.assistant", "The till says: refunded a lamp")
	b.sees(".call", "done")

	b.say("refund a desk")
	b.press("button", "Reject")
	b.sees(".call", "failed")

	b.say("refund a chair!")
	b.press("button", "Approve")
	b.sees(".exchange .notice", "the model broke")
	b.sees(".effects", `"a chair!"`)
	b.sees(".effects", "took effect")
	b.say("refund a shelf")
	b.sees("button", "Approve")
	b.until(nothingPlanted)
	if n := refunds.Load(); n != 2 {
		t.Errorf("there were %d refunds", n)
	}

	b.press(".exchange a", "See the run")
	b.sees(".timeline", "Done: answered")
	b.until(`!document.querySelector(".timeline").textContent.includes("said")`)
	b.press(".facts a", "chat-")
	b.sees(".exchange .notice", "the model broke")

	b.expect("404") // A thread does not exist before its first turn.
	b.enter("[name=thread]", "../"+markup)
	b.press("button", "Open")
	b.sees(".conversation", "Nothing has been said")
	b.say("hello")
	b.sees(".threads [aria-current]", "../"+markup)
	b.until(nothingPlanted)
	b.press(".threads a", "chat-")
	b.sees(".bubble.assistant", "First half. Second half.")
}
