package eval_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/eval"
	"github.com/reins/reins/model"
)

// shop is an agent on a thread. Its model asks for a refund when told to, and otherwise
// repeats the first message that it was sent.
func shop(t *testing.T) eval.Subject {
	refund := reins.Once("refund", func(context.Context, struct{}) (string, error) {
		t.Error("an effect ran")
		return "", nil
	}).NeedsApproval(reins.Approval{})
	clerk := agent.Agent[string, string]{History: agent.Thread, Prompt: func(in string) string { return in }, Tools: []agent.Tool{agent.NewTool(refund, "")}}
	flow := reins.Must(reins.Build("shop", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, clerk.Step("clerk")))
	}))
	return eval.Subject{Flow: flow, Model: fake(func(req model.Request) (model.Message, error) {
		switch last := req.Messages[len(req.Messages)-1]; {
		case last.Results != nil:
			return model.Message{Text: "refund: " + last.Results[0].Text}, nil
		case strings.HasSuffix(last.Text, "pay me"):
			return model.Message{Calls: []model.ToolCall{{ID: fmt.Sprint("c", len(req.Messages)), Name: "refund", Arguments: "{}"}}}, nil
		}
		return model.Message{Text: fmt.Sprintf("%d since %s", len(req.Messages), req.Messages[0].Text)}, nil
	})}
}

func converse(t *testing.T, line string, o eval.Options) *eval.Report {
	t.Helper()
	cases, err := eval.ParseCases("cases", []byte(strings.ReplaceAll(line, "\n", " ")))
	if err != nil {
		t.Fatal(err)
	}
	o.Repeats = 2
	report, err := eval.Run(t.Context(), shop(t), cases, o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestAConversationRunsInAFreshThread(t *testing.T) {
	report := converse(t, `{"name": "a", "stand_ins": {"refund": {"output": "paid"}}, "turns": [
		{"input": "hi", "expect": {"fields": {"": "1 since hi"}}},
		{"input": "pay me", "expect": {"outcome": "waiting:refund", "tools": ["refund"]}},
		{"input": "well?", "expect": {"contains": {"": "since hi"}, "tools": []}},
		{"answers": {"refund": true}, "expect": {"contains": {"": "refund: paid"}}},
		{"input": "pay me", "answers": {"refund": false}}], "expect": {"outcome": "answered", "tools": ["refund"]}}`, eval.Options{})
	c := report.Cases[0]
	if c.Reasons() != nil || c.Trials[1].Calls != 6 || c.Trials[1].Turns[1].Outcome != "waiting:refund" || c.Expected != "answered" {
		t.Errorf("got %+v", c)
	}
	data, _ := report.JSON()
	if _, err := eval.ParseReport("report", data); err != nil {
		t.Error(err)
	}
}

func TestAConversationIsReportedByTurn(t *testing.T) {
	report := converse(t, `{"name": "a", "turns": [{"input": "hi"}, {"input": "and?", "expect": {"tools": ["refund"]}},
		{"answers": {"refund": true}}, {"input": "bye", "expect": {"outcome": "answered"}}]}`, eval.Options{Threshold: 1})
	want := []string{"turn 2: the tools chosen are [], not [refund]", "turn 3: no earlier turn waits for a request that this one answers"}
	if got := report.Cases[0].Reasons(); report.Passed || !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if tables := fmt.Sprint(report.Tables(false)); !strings.Contains(tables, "[[a 1 2/2] [a 2 0/2] [a 3 0/2] [a 4 2/2]]") {
		t.Errorf("got %s", tables)
	}
}

func TestAJudgeSeesTheConversationSoFarMasked(t *testing.T) {
	judge := fake(func(req model.Request) (model.Message, error) {
		text := req.Messages[0].Text
		fits := strings.Contains(text, `{"user":"I am [EMAIL_1]"}`) && strings.Contains(text, `"tool":"refund"`) && !strings.Contains(text, "bye") && !strings.Contains(text, "ka@")
		return model.Message{Text: fmt.Sprintf(`{"pass": %v, "reason": %q}`, fits, text)}, nil
	})
	report := converse(t, `{"name": "a", "answers": {"refund": true}, "turns": [{"input": "I am ka@example.com"},
		{"input": "pay me", "expect": {"judge": "It is polite."}}, {"input": "bye"}]}`, eval.Options{Judge: judge})
	if reasons := report.Cases[0].Reasons(); reasons != nil || report.Scorers["judge"].Value != 1 {
		t.Errorf("got %q", reasons)
	}
}

func TestFaultyConversationsAreRefused(t *testing.T) {
	const expect = `"expect": {"outcome": "answered"}`
	for fields, want := range map[string]string{
		`"turns": [], ` + expect:                                                   "from 1 to 1000 turns",
		`"input": "a", "turns": [{"input": "b"}], ` + expect:                       "make that its first turn",
		`"turns": [{"input": "a"}]`:                                                "expects nothing",
		`"turns": [{"input": "a", ` + expect + `}], ` + expect:                     "keep one",
		`"turns": [{"answers": {"refund": true}}], ` + expect:                      "turn 1: give one of",
		`"turns": [{"input": "a"}, {}], ` + expect:                                 "turn 2: give one of",
		`"turns": [{"input": "a"}, {"inputs": "b"}], ` + expect:                    `unknown field "inputs"`,
		`"turns": [{"input": "a"}, {"input": "b", "expect": {"tools": ["fund"]}}]`: `line 1: turn 2: shop has no tool "fund"`,
	} {
		cases, err := eval.ParseCases("cases", []byte(`{"name": "a", `+fields+`}`))
		if err == nil {
			err = eval.Check(shop(t), cases, eval.Options{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}
