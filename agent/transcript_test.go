package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

var full = reinstest.Stopped(model.StopContext, "")

func TestFullWindowShortensTheConversation(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := agentWith(echo)
		a.Model = l.model("m", using("echo", "a"), using("echo", "b"), using("echo", "c"), using("echo", "d"), full, using("echo", "e"), answer("ok"))
		l.want(a, "task", "ok")
		equal(t, "before", outline(l.sent[4].Request), "task echo()* =a echo()* =b echo()* =c echo()* =d")
		equal(t, "after", outline(l.last()), "task echo() =c echo() =d echo()* =e")

		a.Model = l.model("m", using("echo", "a"), using("echo", "b"), full, full)
		l.wantErr(a, "task", agent.ErrContextFull, "too long for m")
		equal(t, "the shortest", outline(l.last()), "task echo() =b")
	})
}

func TestLongConversationIsShortenedBeforeItIsSent(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := agentWith(toolOf("read", func(string) (string, error) { return strings.Repeat("word ", 600), nil }))
		// A quarter of the window is left for the reply.
		a.Context, a.Model = 6667, l.model("m", append(slices.Repeat([]reinstest.Reply{using("read", "")}, 15), answer("ok"))...)
		l.want(a, "task", "ok")
		longest := 0
		for _, s := range l.sent {
			longest = max(longest, len(s.Messages)/2)
		}
		equal(t, "most results of 1,000 tokens in a request", longest, 4)
	})
}

func TestFallbackTakesOverAnOutageWithNoReasoning(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := agentWith(echo)
		second := l.model("second", using("echo", "b"), answer("ok"))
		a.Model = model.Manage(l.model("first", using("echo", "a"), down, down, down), model.Options{Fallback: second})
		l.want(a, "task", "ok")
		equal(t, "calls", len(l.sent), 6)
		equal(t, "sent", l.sent[5].model+": "+outline(l.last()), "second: task echo() =a echo()* =b")

		a.Model = model.Manage(l.model("first", reinstest.Fail(&model.Error{Code: model.CodeUnauthorized})), model.Options{Fallback: second})
		l.wantErr(a, "task", agent.ErrUnauthorized, "")

		a.Baseline = func(string) (string, error) { return "baseline", nil }
		a.Model, a.Retry.Attempts = model.Manage(l.model("first", down, down, down), model.Options{Fallback: model.Offline}), 3
		l.wantErr(a, "task", agent.ErrUnavailable, "")
	})
}

func TestPausedTurnIsSentBackButNeverAsAPrefill(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		pause, a := reinstest.Stopped(model.StopPause, "hm"), agentWith(echo)
		a.Model = model.Manage(l.model("first", using("echo", "a"), pause, down, down, down), model.Options{Fallback: l.model("second", answer("ok"))})
		l.want(a, "task", "ok")
		equal(t, "to the first", outline(l.sent[2].Request), "task echo()* =a hm*")
		equal(t, "to the second", outline(l.last()), "task echo() =a")

		a.Model = l.model("m", slices.Repeat([]reinstest.Reply{pause}, 20)...)
		l.wantErr(a, "task", agent.ErrInvalidAnswer, `"pause"`)
	})
}

func continuing() textAgent {
	a := agentWith(echo)
	a.Continue = func(in string) string { _, run, _ := strings.Cut(in, "@"); return run }
	return a
}

func TestConversationIsContinuedOnlyByID(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := continuing()
		a.Images = func(string) []model.Image { return []model.Image{{MediaType: "image/png", Data: []byte{1}}} }
		a.Model = l.model("m", using("echo", "a"), answer("A"), answer("B"), answer("C"), answer("D"))
		l.want(a, "one", "A")
		l.want(a, "two", "B")
		equal(t, "a new one", outline(l.last()), "two")
		l.want(a, "three@1", "C")
		l.want(a, "four@3", "D")
		equal(t, "continued twice", outline(l.last()), `one echo() =a A three@1 C four@3`)
		equal(t, "the first message's images", len(l.last().Messages[0].Images), 1)
	})
}

func TestAnotherTenantsConversationIsNotContinued(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := continuing()
		a.Model = l.model("m", answer("A"), answer("B"))
		flow := build(t, a.Step("agent"))
		run := func(tenant, id, in string) error {
			_, err := flow.Run(reins.WithTenant(t.Context(), tenant), l.engine(flow), in, &reins.RunOptions{ID: id})
			return err
		}
		equal(t, "the first run's error", run("acme", "first", "secret"), nil)
		for _, other := range []string{"globex", ""} {
			if err := run(other, "of-"+other, "more@first"); err == nil || !strings.Contains(err.Error(), "not found") {
				t.Errorf("the tenant %q got %v", other, err)
			}
		}
		equal(t, "the requests sent", len(l.sent), 1)
		equal(t, "its own tenant's error", run("acme", "second", "more@first"), nil)
		equal(t, "its own tenant's prompt", outline(l.last()), "secret A more@first")
	})
}

func TestContinuedConversationLosesItsOldestQuestionsFirst(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := continuing()
		a.Model = l.model("m", using("echo", strings.Repeat("long ", 1000)), answer("A"), answer("B"), answer("C"), blank, answer("D"), answer("E"))
		l.want(a, "one", "A")
		l.want(a, "two@1", "B")
		a.Context = 2000
		l.want(a, "three@2", "C")
		equal(t, "after two", outline(l.last()), `two@1 B three@2`)
		l.want(a, "four@1", "D")
		equal(t, "after one that is too long", outline(l.sent[0].Request), `one A four@1`)
		a.Context = 100
		l.want(a, "five@4", "E")
		equal(t, "after one that was repaired", outline(l.last()), `four@1 D five@4`)
	})
}

func TestMissingConversationIsAnError(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := continuing()
		a.Model = l.model("m", blank, blank, answer("A"))
		l.wantErr(a, "one", agent.ErrInvalidAnswer, "")
		l.wantErr(a, "failed@1", agent.ErrNoConversation, "no finished conversation")
		l.wantErr(a, "unknown@99", agent.ErrNoConversation, "run 99")
		l.want(a, "four", "A")
		other, err := reins.Build("other", 1, func(in reins.Wire[string], end *reins.Ends[string]) { end.Add("done", reins.Then(in, a.Step("agent"))) })
		if err != nil {
			t.Fatal(err)
		}
		for name, engine := range map[string]*reins.Engine{"another flow": l.engine(other), "a journal": nil} {
			if _, err := other.Run(t.Context(), engine, "five@4", nil); !errors.Is(err, agent.ErrNoConversation) || !strings.Contains(err.Error(), name) {
				t.Errorf("got %v, want %q", err, name)
			}
		}
	})
}

func TestExchangesRefuseEventsThatDoNotGiveThePrompt(t *testing.T) {
	inLab(t, "", func(t *testing.T, l *lab) {
		a := agentWith(echo)
		a.Model = l.model("m", using("echo", "a"), answer("ok"))
		l.want(a, "task", "ok")
		events := l.engine(build(t, a.Step("agent"))).Events(t.Context(), "1", reins.Watch{})
		for _, lost := range []string{"call_started agent#m", "call_finished agent#m", "call_started agent#1.0.echo", "call_finished agent#1.0.echo"} {
			_, err := agent.Exchanges(func(yield func(reins.Event, error) bool) {
				for e, err := range events {
					if string(e.Kind)+" "+e.Address != lost && !yield(e, err) {
						return
					}
				}
			})
			if err == nil || !strings.Contains(err.Error(), "agent#m.2") {
				t.Errorf("without %s: %v", lost, err)
			}
		}
	})
}

// The lab checks each request. A failure prints the seed that repeats it.
func TestEveryRequestIsWellFormedAndRebuiltWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, a := newLab(t), continuing()
		var stop context.CancelFunc
		replies := func(name string) (script []reinstest.Reply) {
			for i, kind := range rapid.SliceOfN(rapid.IntRange(0, 15), 5, 30).Draw(t, name) {
				var calls []model.ToolCall
				for j := range 1 + i%3 {
					calls = append(calls, call([]string{"echo", "echo", "unknown"}[(kind+j)%3], strings.Repeat("é", 40*kind)))
				}
				tools := reinstest.ToolCalls(calls...)
				odd := []reinstest.Reply{
					full, down, severe, reinstest.Text(""), reinstest.Stopped(model.StopPause, "hm"), reinstest.Stopped(model.StopPause, ""),
					stopping(model.StopLength, tools), answer("ok"),
					func(ctx context.Context, _ model.Request) (model.Response, error) {
						stop()
						<-ctx.Done()
						return model.Response{}, ctx.Err()
					},
				}
				script = append(script, append(slices.Repeat([]reinstest.Reply{tools}, 16-len(odd)), odd...)[kind])
			}
			return append(script, slices.Repeat([]reinstest.Reply{answer("ok")}, 3)...)
		}
		a.Model = model.Manage(l.model("first", replies("first")...), model.Options{Fallback: l.model("second", replies("second")...)})
		a.Retry = reins.Retry{Attempts: rapid.IntRange(1, 2).Draw(t, "attempts"), Delay: time.Nanosecond}
		a.Budget.Turns, a.MaxResult, a.Context = 100, 300, rapid.IntRange(400, 3000).Draw(t, "context")
		flow, last := build(t, a.Step("agent")), ""
		for range 3 {
			l.runs, l.sent = l.runs+1, nil
			id, task := fmt.Sprint(l.runs), "task@"+last
			var err error
			for stopped := true; stopped; {
				var ctx context.Context
				ctx, stop = context.WithCancel(t.Context())
				_, err = flow.Run(ctx, l.engine(flow), task, &reins.RunOptions{ID: id})
				stopped = ctx.Err() != nil
				stop()
			}
			if err == nil {
				last = id
			} else if !slices.ContainsFunc([]error{agent.ErrContextFull, agent.ErrInvalidAnswer, agent.ErrUnavailable}, func(code error) bool { return errors.Is(err, code) }) {
				t.Fatalf("%v", err)
			}
			l.wantRebuilt(flow)
			for _, s := range l.sent {
				if !slices.ContainsFunc(s.Messages, func(m model.Message) bool { return m.Text == task }) {
					t.Fatalf("the task is lost: %s", outline(s.Request))
				}
			}
		}
	})
}
