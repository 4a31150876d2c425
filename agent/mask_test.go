package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/model"
	"github.com/reins/reins/pii"
	"github.com/reins/reins/reinstest"
)

const letter = "From: Jane Doe <jane@example.com>\nSubject: order 55123\n\nCall +44 20 7946 0958."

func masked(tools ...agent.Tool) textAgent {
	a := agentWith(tools...)
	a.Mask = func(string) agent.Masker {
		m := pii.Detector{}.Masker(nil)
		m.Know(pii.Name, "Jane Doe")
		return m
	}
	return a
}

// wantHidden checks every request of the latest run, for the letter's values and more.
func (l *lab) wantHidden(more ...string) {
	l.t.Helper()
	for _, req := range l.sent {
		data, _ := json.Marshal(req.Messages)
		for _, value := range append(more, "Jane", "Doe", "example.com", "55123", "7946") {
			if strings.Contains(req.System+string(data), value) {
				l.t.Errorf("%s saw %q in: %s", req.model, value, outline(req.Request))
			}
		}
	}
}

func giving(name, text string) agent.Tool {
	return toolOf(name, func(string) (string, error) { return text, nil })
}

func TestMaskedResults(t *testing.T) {
	for result, want := range map[string]string{
		`no data`:                              `no data`,
		`55123 is for bo@example.com`:          `[ORDER_1] is for [EMAIL_2]`,
		`{"a": "x\njane\u0040example.com"}`:    `{"a": "x\n[EMAIL_1]"}`,
		`[4111111111111111, 9007199254740993]`: `["[CARD_1]", 9007199254740993]`,
		`{"jane@example.com": {"n": 55123}}`:   `{"[EMAIL_1]": {"n": "[ORDER_1]"}}`,
		`{"body":"{\"by\":\"Hi\\nJane\"}"}`:    `{"body":"{\"by\":\"Hi\\n[NAME_2]\"}"}`,
		`400: {"error":"Hi\nJane"} for Doe`:    `400: {"error":"Hi\n[NAME_2]"} for [NAME_3]`,
		`is [EMAIL_1] yours?`:                  `is [TEXT_1] yours?`,
		`{"note":"Bo Roe, 7741","order":{"id":7741},"fullName":"Bo Roe","phones":["5550143"]}`: `{"note":"[NAME_2], [ORDER_2]","order":{"id":"[ORDER_2]"},"fullName":"[NAME_2]","phones":["[PHONE_2]"]}`,
	} {
		inLab(t, result, func(t *testing.T, l *lab) {
			a := masked(giving("look", result))
			a.Model = l.model("m", using("look", ""), answer("Dear [NAME_1]"))
			l.want(a, letter, "Dear Jane Doe")
			equal(t, "result", l.results()[0].Text, want)
			l.wantHidden()
		})
	}
}

func TestMask(t *testing.T) {
	inLab(t, "arguments are restored, and errors masked before the cap", func(t *testing.T, l *lab) {
		var got []string
		a := masked(toolOf("send", func(in string) (string, error) {
			got = append(got, in)
			return "", errors.New("no " + in + " here at all")
		}))
		a.MaxResult, a.Model = 22, l.model("m", using("send", "[EMAIL_9]"), using("send", "email_1"), answer("ok"))
		l.want(a, letter, "ok")
		equal(t, "calls", strings.Join(got, ","), "jane@example.com")
		equal(t, "error", strings.Split(l.results()[0].Text, "\n")[0], "Error: no [EMAIL_1] he")
		l.wantHidden("jane")
	})
	inLab(t, "an unresolved token is the call's error, then the repair, then a failure", func(t *testing.T, l *lab) {
		a := masked(echo)
		a.Model = l.model("m", using("echo", "[EMAIL_9]"), answer("[NAME_1] [NAME_7]"), answer("Dear [Customer Name]"))
		l.wantErr(a, letter, agent.ErrInvalidAnswer, "[Customer Name]")
		for _, want := range []string{"wrong: unresolved token: [EMAIL_9]", "used: unresolved token: [NAME_7]"} {
			equal(t, want, strings.Contains(outline(l.last()), want), true)
		}
		l.wantHidden()
	})
	inLab(t, "a value that does not fit is not quoted", func(t *testing.T, l *lab) {
		type when struct{ At time.Time }
		a := masked(agent.NewTool(reins.Func("book", func(context.Context, when) (string, error) { return "", nil }), ""))
		a.Model = l.model("m", reinstest.ToolCalls(reinstest.Call("book", map[string]string{"At": "[EMAIL_1]"})), answer("ok"))
		l.want(a, letter, "ok")
		equal(t, "refused", l.results()[0].IsError, true)
		l.wantHidden()
	})
	inLab(t, "nor is it in a repair", func(t *testing.T, l *lab) {
		q := agent.Question[string, Level]{Prompt: masked().Prompt, Mask: masked().Mask, Model: l.model("m", reinstest.Text(`{"value":"[EMAIL_1]"}`), reinstest.Text(`{"value":"low"}`))}
		_, err := l.runFlow(build(t, reins.Func("own", func(ctx context.Context, in string) (string, error) {
			level, _, err := q.Ask(ctx, "q", in)
			return string(level), err
		}).UsesModel()), letter)
		equal(t, "error", err, nil)
		equal(t, "requests", len(l.sent), 2)
		l.wantHidden()
	})
	inLab(t, "tokens go by position, not by time", func(t *testing.T, l *lab) {
		a := masked(giving("fast", "b@example.com"), toolOf("slow", func(string) (string, error) {
			time.Sleep(time.Second) // of the bubble's clock
			return "a@example.com", nil
		}))
		a.Model = l.model("m", reinstest.ToolCalls(call("slow", ""), call("fast", "")), answer("[EMAIL_2] [EMAIL_3]"))
		l.want(a, letter, "a@example.com b@example.com")
	})
	inLab(t, "a sub-agent inherits it, and hands back nothing that its caller would miss", func(t *testing.T, l *lab) {
		helper := agentWith(giving("look", "replaced by order 77410"))
		helper.Model = l.model("helper", using("look", ""), answer("it is [ORDER_2]"), answer("[ORDER_1] is now order [ORDER_2]"))
		a := masked(helper.AsTool("helper", ""))
		a.Model = l.model("m", using("helper", "[ORDER_1] of [NAME_1]"), answer("[ORDER_2]"))
		l.want(a, letter, "77410")
		equal(t, "the helper's task", l.sent[1].Messages[0].Text, "[ORDER_1] of [NAME_1]")
		l.wantHidden("77410")
	})
	inLab(t, "a sub-agent's own mask adds to it", func(t *testing.T, l *lab) {
		helper := agentWith()
		helper.Mask = func(string) agent.Masker {
			m := pii.Detector{}.Masker(nil)
			m.Know(pii.Name, "Roe")
			return m
		}
		helper.Prompt = func(in string) string { return in + " and Roe" }
		helper.Model = l.model("helper", answer("[TEXT_1]"))
		a := masked(helper.AsTool("helper", ""))
		a.Model = l.model("m", using("helper", "[ORDER_1]"), answer("ok"))
		l.want(a, letter, "ok")
		equal(t, "result", l.results()[0].Text, "[ORDER_1]")
		l.wantHidden("Roe")
	})
	inLab(t, "a sub-agent with images is refused", func(t *testing.T, l *lab) {
		helper := agentWith()
		helper.Images, helper.Model = func(string) []model.Image { return nil }, l.model("helper")
		a := masked(helper.AsTool("helper", ""))
		a.Model = l.model("m", using("helper", ""), answer("ok"))
		l.want(a, letter, "ok")
		equal(t, "refused", strings.Contains(l.results()[0].Text, "cannot have Images"), true)
	})
}

func TestMaskWithImagesOrContinueIsAFault(t *testing.T) {
	pictured, continued := masked(), masked()
	pictured.Images, continued.Continue = func(string) []model.Image { return nil }, func(string) string { return "" }
	for _, a := range []textAgent{pictured, continued} {
		_, err := reins.Build("f", 1, func(in reins.Wire[string], end *reins.Ends[string]) { end.Add("done", reins.Then(in, a.Step("a"))) })
		if err == nil || !strings.Contains(err.Error(), "under a Mask") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAMaskedAgentStreamsRealValues(t *testing.T) {
	helper := agentWith()
	helper.Model = reinstest.Script(streamed("bo@example.com"))
	a := masked(helper.AsTool("helper", ""))
	a.Model = reinstest.Script(using("helper", ""), streamed("[EMAIL_1]"))
	chunks := make(chan agent.Chunk, 9)
	result, err := build(t, a.Step("agent")).Run(agent.StreamTo(t.Context(), chunks), nil, letter, nil)
	if err != nil || result.Output != "jane@example.com" {
		t.Errorf("got %+v, %v", result, err)
	}
	close(chunks)
	texts := map[string]string{}
	for c := range chunks {
		texts[c.Address] += c.Text
	}
	equal(t, "the agent's text", texts["agent"], "jane@example.com")
	equal(t, "the helper's text", texts["agent#1.0.helper"], "bo@example.com")
}

func TestAMaskedAgentResumesWithTheSameTokens(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	m := reinstest.Script(reinstest.ToolCalls(call("a", ""), call("b", "")), func(ctx context.Context, _ model.Request) (model.Response, error) {
		stop()
		<-ctx.Done()
		return model.Response{}, ctx.Err()
	}, answer("[EMAIL_3]"))
	flow := build(t, masked(giving("a", "a@example.com"), giving("b", "b@example.com")).Step("agent"))
	engine := durable(t, flow, m)
	if _, err := flow.Run(ctx, engine, letter, &reins.RunOptions{ID: "r"}); err == nil {
		t.Fatal("the stopped run finished")
	}
	result, err := flow.Run(t.Context(), engine, letter, &reins.RunOptions{ID: "r"})
	if calls := m.Calls(); err != nil || result.Output != "b@example.com" || len(calls) != 3 || !reflect.DeepEqual(calls[1], calls[2]) {
		t.Errorf("got %+v, %v after %+v", result, err, calls)
	}
}

func TestAnApprovalShowsRestoredArguments(t *testing.T) {
	refund := reins.Once("refund", func(context.Context, string) (string, error) { return "", nil }).NeedsApproval(reins.Approval{})
	flow := build(t, masked(agent.NewTool(refund, "")).Step("agent"))
	engine := durable(t, flow, reinstest.Script(using("refund", "[ORDER_1]")))
	_, _ = flow.Run(t.Context(), engine, letter, &reins.RunOptions{ID: "r"})
	var shown string
	for e, err := range engine.Events(t.Context(), "r", reins.Watch{}) {
		if data, _ := e.JSON(); err == nil && e.Kind == reins.RequestOpened {
			shown += string(data)
		}
	}
	if !strings.Contains(shown, "55123") {
		t.Errorf("the request shows %q", shown)
	}
}
