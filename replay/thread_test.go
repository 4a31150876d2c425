package replay_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/memory"
	"github.com/reins/reins/model"
	"github.com/reins/reins/pii"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/replay"
	"github.com/reins/reins/replay/replaytest"
)

type (
	textAgent = agent.Agent[string, string]
	textFlow  = reins.Flow[string, string]
)

// chatFlow is an agent on a thread, with a refund that needs approval.
func chatFlow(changes ...func(*textAgent)) *textFlow {
	refund := reins.Once("refund", func(context.Context, query) (string, error) { return "paid", nil }).NeedsApproval(reins.Approval{})
	a := textAgent{History: agent.Thread, Prompt: func(in string) string { return in }, Tools: []agent.Tool{agent.NewTool(refund, "")}}
	for _, change := range changes {
		change(&a)
	}
	return must(reins.Build("chat", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, a.Step("agent")))
	}))
}

// clerk acts on the user's last words, and otherwise says how many messages it was sent.
func clerk(ctx context.Context, req model.Request) (model.Response, error) {
	last := req.Messages[len(req.Messages)-1]
	switch {
	case strings.Contains(req.System, "Write a summary"):
		return reinstest.Text("They talked. "+regexp.MustCompile(`\[NAME_1\]`).FindString(last.Text))(ctx, req)
	case last.Results != nil:
		return reinstest.Text("It says "+last.Results[0].Text)(ctx, req)
	case strings.HasSuffix(last.Text, "refund"):
		return reinstest.ToolCalls(reinstest.Call("refund", query{fmt.Sprint(len(req.Messages))}))(ctx, req)
	case strings.HasSuffix(last.Text, "save"):
		return reinstest.ToolCalls(reinstest.Call("memory_put", map[string]string{"key": "pet", "text": "a cat"}))(ctx, req)
	case strings.HasSuffix(last.Text, "recall"):
		return reinstest.ToolCalls(reinstest.Call("memory_get", map[string]string{"key": "pet"}))(ctx, req)
	case strings.HasSuffix(last.Text, "fail"):
		return model.Response{}, &model.Error{Code: model.CodeBadRequest, Message: "broken"}
	case strings.HasSuffix(last.Text, "slow"):
		select {
		case <-time.After(10 * time.Second):
		case <-ctx.Done():
			return model.Response{}, ctx.Err()
		}
	}
	return reinstest.Text(fmt.Sprint("saw ", len(req.Messages)))(ctx, req)
}

// smallModel has a window that only its settings know, and that a few turns fill.
func smallModel() model.Model {
	return model.Manage(reinstest.Always(clerk), model.Options{Settings: model.Settings{Context: 2000}})
}

func say(ctx context.Context, e *reins.Engine, flow *textFlow, text string) reins.Result[string] {
	res, _ := flow.Run(ctx, e, text, &reins.RunOptions{Thread: "t"})
	return res
}

func saved(t *testing.T, thread replay.Thread, flow reins.AnyFlow) (path string, text []byte) {
	t.Helper()
	path, text = filepath.Join(t.TempDir(), "thread.json"), must(must(thread.Masked(t.Context(), flow)).Fixture())
	must(0, os.WriteFile(path, text, 0o600))
	return path, text
}

func wantDifference(t *testing.T, r *replay.Recording, flow reins.AnyFlow, kind replay.Kind, message string) {
	t.Helper()
	d := must(r.Replay(t.Context(), flow)).Difference
	if d == nil || d.Kind != kind || !strings.Contains(d.Message, message) {
		t.Errorf("got %+v, want a difference in the %s that says %q", d, kind, message)
	}
}

func TestAnyThreadReplaysFromItsStoreAndItsFixture(t *testing.T) {
	flow := chatFlow()
	long := "I am at ida@post.example.org. " + strings.Repeat("And so on. ", 60)
	rapid.Check(t, func(r *rapid.T) {
		ctx, e := reins.WithTenant(t.Context(), "acme"), engineFor(flow, smallModel())
		var pending []reins.Pending
		for _, act := range append([]string{"hello"}, rapid.SliceOfN(rapid.SampledFrom([]string{"long", "long", "refund", "fail", "approve"}), 1, 8).Draw(r, "acts")...) {
			if act == "approve" && len(pending) > 0 {
				must(e.Approve(ctx, pending[0].ID, reins.Decision{By: "tobias"}))
				pending = pending[1:]
				continue
			}
			pending = append(pending, say(ctx, e, flow, strings.Replace(act, "long", long, 1)).Requests...)
		}
		thread := must(replay.ReadThread(ctx, e, "t"))
		path, text := saved(t, thread, flow)
		if strings.Contains(string(text), "post.example") {
			r.Fatalf("the fixture has the address")
		}
		alone := must(replay.Read(t.Context(), e, thread[len(thread)-1].Run))
		for _, turn := range slices.Concat(thread, must(replay.LoadThread(path)), replay.Thread{alone}) {
			if report := must(turn.Replay(t.Context(), flow)); report.Difference != nil || report.Checked != 1 {
				r.Fatalf("got %+v", report)
			}
		}
	})
}

func TestAChangeOfPromptHistoryOrSummaryIsADifference(t *testing.T) {
	flow := chatFlow()
	e := engineFor(flow, smallModel())
	for range 6 {
		say(t.Context(), e, flow, strings.Repeat("words ", 100))
	}
	path, _ := saved(t, must(replay.ReadThread(t.Context(), e, "t")), flow)
	replaytest.Check(t, path, flow)
	thread := must(replay.LoadThread(path))
	maker := slices.IndexFunc(thread, func(r *replay.Recording) bool {
		return slices.ContainsFunc(r.Entries, func(e replay.Entry) bool { return strings.Contains(e.Address, "summary") })
	})
	wantDifference(t, thread[1], chatFlow(func(a *textAgent) { a.Instructions = "Be brief." }), replay.Prompt, "the prompt has changed")
	wantDifference(t, thread[1], chatFlow(func(a *textAgent) { a.History = "" }), replay.History, "other earlier turns")
	wantDifference(t, thread[2], chatFlow(func(a *textAgent) { a.Context = 400 }), replay.History, "")
	wantDifference(t, thread[maker], chatFlow(func(a *textAgent) { a.Context = 90_000 }), replay.History, "")

	thread[0].Past.Summaries[0].Text = "They argued."
	wantDifference(t, thread[maker+1], flow, replay.History, "another summary")
	thread[0].Past.Turns[0].Messages[0].Text = "other words"
	wantDifference(t, thread[1], flow, replay.History, "other earlier turns")
	wantDifference(t, thread[maker], flow, replay.History, "other earlier turns")

	thread[0].Past.Turns = nil
	if _, err := thread[1].Replay(t.Context(), flow); err == nil || !strings.Contains(err.Error(), "its past lacks") {
		t.Errorf("a fixture with no earlier turns gave %v", err)
	}
}

func TestTheFixtureOfAThreadGrowsInLineWithItsTurns(t *testing.T) {
	flow := chatFlow()
	e := engineFor(flow, reinstest.Always(clerk))
	var sizes []int
	for range 2 {
		for range 20 {
			say(t.Context(), e, flow, strings.Repeat("word ", 200))
		}
		sizes = append(sizes, len(must(must(replay.ReadThread(t.Context(), e, "t")).Fixture())))
	}
	if sizes[1] > sizes[0]*21/10 {
		t.Errorf("20 turns take %d bytes, and 40 take %d", sizes[0], sizes[1])
	}
}

func TestAMaskedThreadLeavesNoValueInItsFixture(t *testing.T) {
	flow := chatFlow(func(a *textAgent) { a.Mask = func(string) agent.Masker { return pii.Detector{}.Masker(nil) } })
	e := engineFor(flow, smallModel())
	for _, text := range []string{"Name: Ingrid Halvorsen", strings.Repeat("words ", 400), "Halvorsen again", "and Ingrid"} {
		say(t.Context(), e, flow, text)
	}
	last := must(e.Thread(t.Context(), "t")).Latest
	for _, thread := range []replay.Thread{must(replay.ReadThread(t.Context(), e, "t")), {must(replay.Read(t.Context(), e, last))}} {
		path, text := saved(t, thread, flow)
		replaytest.Check(t, path, flow)
		if found := regexp.MustCompile(`.{0,40}(Ingrid|Halvorsen).{0,40}`).Find(text); found != nil {
			t.Errorf("the fixture has %s", found)
		}
	}
}

func TestTurnsThatOverlappedReplay(t *testing.T) {
	for _, overlap := range []reins.Overlap{reins.Queue, reins.Refuse, reins.Interrupt} {
		synctest.Test(t, func(t *testing.T) {
			flow := chatFlow().WhenBusy(overlap)
			e := engineFor(flow, reinstest.Always(clerk))
			var all sync.WaitGroup
			for range 8 {
				all.Go(func() { say(t.Context(), e, flow, "slow") })
			}
			all.Wait()
			cut := must(flow.Start(t.Context(), e, "slow", &reins.RunOptions{Thread: "t", ID: "cut"}))
			time.Sleep(time.Second)
			say(t.Context(), e, flow, "hello")
			_, _ = cut.Wait()
			path, _ := saved(t, must(replay.ReadThread(t.Context(), e, "t")), flow)
			replaytest.Check(t, path, flow)
			wantDifference(t, must(replay.Read(t.Context(), e, "cut")), chatFlow(func(a *textAgent) { a.Instructions = "Be brief." }), replay.Prompt, "")
		})
	}
}

func TestMemoryIsReadFromTheJournal(t *testing.T) {
	flow := chatFlow(func(a *textAgent) { *a = memory.With(*a, func(string) string { return "ida" }) })
	e := engineFor(flow, reinstest.Always(clerk))
	say(t.Context(), e, flow, "save")
	if out := say(t.Context(), e, flow, "recall").Output; !strings.Contains(out, "a cat") {
		t.Fatalf("got %q", out)
	}
	path, _ := saved(t, must(replay.ReadThread(t.Context(), e, "t")), flow)
	for _, turn := range must(replay.LoadThread(path)) {
		wantSame(t, turn, flow)
	}
}

func TestARunThatContinuesAnotherIsChecked(t *testing.T) {
	continuing := func(run, instructions string) *textFlow {
		return chatFlow(func(a *textAgent) {
			a.History, a.Instructions = "", instructions
			a.Continue = func(in string) string { return map[string]string{"two": run, "lost": "nope"}[in] }
		})
	}
	flow := continuing("one", "")
	e := engineFor(flow, reinstest.Always(clerk))
	for _, id := range []string{"one", "two", "lost"} {
		_, _ = flow.Run(t.Context(), e, id, &reins.RunOptions{ID: id})
		path, _ := saved(t, replay.Thread{must(replay.Read(t.Context(), e, id))}, flow)
		wantSame(t, must(replay.Load(path)), flow)
	}
	second := must(replay.Read(t.Context(), e, "two"))
	wantDifference(t, second, continuing("one", "Be brief."), replay.Prompt, "")
	wantDifference(t, second, continuing("other", ""), replay.History, "")
	wantDifference(t, second, continuing("", ""), replay.History, "")
}

func TestAForkOfATurnSeesItsHistoryAndLeavesTheThreadAlone(t *testing.T) {
	for _, effects := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			flow := chatFlow().WhenBusy(reins.Interrupt)
			m := reinstest.Always(clerk)
			ctx, e := reins.WithTenant(t.Context(), "acme"), engineFor(flow, m)
			waiting := say(ctx, e, flow, "refund")
			source := say(ctx, e, flow, "two")
			must(e.Approve(ctx, waiting.Requests[0].ID, reins.Decision{By: "tobias"}))
			busy := must(flow.Start(ctx, e, "slow", &reins.RunOptions{Thread: "t"}))
			synctest.Wait()

			if _, err := replay.Read(reins.WithTenant(ctx, "other"), e, source.Run); !errors.Is(err, journal.ErrNotFound) {
				t.Errorf("another tenant got %v", err)
			}
			fork := must(must(replay.Read(t.Context(), e, source.Run)).Fork(t.Context(), "agent", flow))
			began := time.Now()
			res := must(flow.Run(fork.Context(t.Context(), effects), e, "two", nil))
			sent := fmt.Sprint(m.Calls()[len(m.Calls())-1].Messages)
			if !strings.Contains(sent, "refund") || strings.Contains(sent, "slow") || strings.Contains(sent, "paid") != effects || time.Since(began) > 0 {
				t.Errorf("with effects %v, after %s the fork's model was sent %s", effects, time.Since(began), sent)
			}
			wantSame(t, must(replay.Read(ctx, e, res.Run)), flow)
			if _, err := flow.Run(fork.Context(ctx, effects), e, "two", &reins.RunOptions{Thread: "t"}); !errors.Is(err, reins.ErrInvalid) {
				t.Errorf("a fork in the thread gave %v", err)
			}
			must(busy.Wait())
			if turns := must(chat.Read(ctx, e, "t", chat.Page{})); len(turns) != 3 {
				t.Errorf("the thread has %d turns", len(turns))
			}
		})
	}
}

func TestACredentialWhoseLabelIsSummarisedIsNotInAFixture(t *testing.T) {
	const password = "Tr0ub4dor-x91"
	flow := chatFlow(func(a *textAgent) {
		a.Model = model.Manage(reinstest.Always(func(ctx context.Context, req model.Request) (model.Response, error) {
			return reinstest.Text("Try "+regexp.MustCompile(`\[redacted-\w+\]`).FindString(fmt.Sprint(req.Messages)))(ctx, req)
		}), model.Options{Settings: model.Settings{Context: 2000}})
	})
	e := must(reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{flow}}))
	last := say(t.Context(), e, flow, "password="+password)
	for range 12 {
		last = say(t.Context(), e, flow, strings.Repeat("word ", 100))
	}
	// The stand-in has another placeholder than the one that the model has copied.
	_, err := must(replay.Read(t.Context(), e, last.Run)).Masked(t.Context(), flow)
	if last.Output != "Try "+password || !strings.Contains(fmt.Sprint(err), "cannot be a fixture") {
		t.Errorf("the answer is %q, and masking gave %v", last.Output, err)
	}
}
