package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// try runs a case once, and scores it.
func try(ctx context.Context, s Subject, c Case, o Options) (t Trial, _ error) {
	results, err := play(ctx, s, c, o.Purse)
	if err != nil {
		return Trial{}, err
	}
	var spend reins.Spend
	for i, run := range c.runs() {
		r, first := results[i], len(t.Scores)
		if err := t.scoreResult(ctx, run, r, s, o); err != nil {
			return Trial{}, err
		}
		if len(c.Turns) > 0 {
			t.Turns = append(t.Turns, TurnResult{Outcome: r.outcome, Latency: r.took})
			markTurn(t.Scores[first:], i+1)
		}
		if !r.superseded {
			reins.Internal(sibling.Key{}).AddSpend(&spend, r.spend)
		}
		t.Latency += r.took
		for _, prompt := range r.prompts {
			if !slices.Contains(t.Prompts, prompt) {
				t.Prompts = append(t.Prompts, prompt)
			}
		}
	}
	t.Calls, t.Cost = spend.Turns, costOf(spend)
	return t, nil
}

// scoreResult checks a run or a turn, whose outcome becomes the trial's.
func (t *Trial) scoreResult(ctx context.Context, c Case, r result, s Subject, o Options) error {
	if r.run == "" {
		t.Outcome, t.Label = "(nothing to decide)", "(nothing to decide)"
		t.score("outcome", false, "no earlier turn waits for a request that this one answers")
		return nil
	}
	t.Outcome, t.Label = r.outcome, r.outcome
	value := parse(r.value)
	if o.Confusion != "" {
		t.Label = labelOf(lookUp(value, o.Confusion))
	}
	t.scoreRun(c.Expect, r, s.PoorAnswers)
	t.scoreFields(c.Expect, value)
	if c.Expect.Judge == "" {
		return nil
	}
	return t.askJudge(ctx, c, r, o)
}

func markTurn(scores []Score, turn int) {
	for i := range scores {
		scores[i].Turn = turn
		if !scores[i].Passed {
			scores[i].Reason = fmt.Sprintf("turn %d: %s", turn, scores[i].Reason)
		}
	}
}

func costOf(s reins.Spend) *model.Money {
	if s.Unpriced > 0 {
		return nil
	}
	return &s.Money
}

// score records one check, with its reason if it failed.
func (t *Trial) score(scorer string, ok bool, format string, args ...any) {
	s := Score{Scorer: scorer, Passed: ok}
	if !ok {
		s.Reason = clip.Line(fmt.Sprintf(format, args...), 400)
	}
	t.Scores = append(t.Scores, s)
}

func (t *Trial) scoreRun(e Expect, r result, poorAnswers []reins.Code) {
	if e.Failure != "" {
		t.score("model", slices.ContainsFunc(r.failures, func(f *reins.Error) bool { return f.Code == e.Failure }), "no model step failed with %s", e.Failure)
	}
	if i := slices.IndexFunc(r.failures, func(f *reins.Error) bool { return f.Code != e.Failure }); i >= 0 {
		t.Label = "(model failed)"
		t.fail("model", "a model step failed", r.failures[i], poorAnswers...)
	}
	if r.err != nil {
		t.score("outcome", e.Outcome == r.outcome, "the run is %s: %s", r.outcome, r.err.Message)
	} else if e.Outcome != "" {
		t.score("outcome", e.Outcome == r.outcome, "the outcome is %s, not %s", r.outcome, e.Outcome)
	}
	if e.Tools != nil {
		got, want := slices.Compact(slices.Sorted(slices.Values(r.tools))), slices.Compact(slices.Sorted(slices.Values(e.Tools)))
		t.score("tools", slices.Equal(got, want), "the tools chosen are %v, not %v", got, want)
	}
}

// fail records a failed model, and whether that says nothing of its ability.
func (t *Trial) fail(scorer, what string, err *reins.Error, poorAnswers ...reins.Code) {
	ability := []reins.Code{agent.ErrInvalidAnswer, agent.ErrRefused, agent.ErrGuardrail, agent.ErrContextFull, reins.ErrTurnLimit, reins.ErrToolLimit}
	ability = append(ability, poorAnswers...)
	t.Outage = t.Outage || scorer == "judge" || !slices.Contains(ability, err.Code)
	t.score(scorer, false, "%s with %s: %s", what, string(err.Code), err.Message)
}

func (t *Trial) scoreFields(e Expect, value any) {
	for _, path := range sorted(e.Fields) {
		got, parent := lookUp(value, path), path[:max(0, strings.LastIndexAny(path, ".["))]
		if lookUp(value, parent) == nil {
			t.score("fields", false, "%s is absent, so it has no %s", cmp.Or(parent, "the output"), path)
			continue
		}
		t.score("fields", equal(got, parse(e.Fields[path])), "%s is %s, not %s", path, show(got), e.Fields[path])
	}
	for _, path := range sorted(e.OneOf) {
		got := lookUp(value, path)
		t.score("fields", slices.ContainsFunc(e.OneOf[path], func(want json.RawMessage) bool { return equal(got, parse(want)) }), "%s is %s, not one of %s", path, show(got), e.OneOf[path])
	}
	for _, path := range sorted(e.Contains) {
		got := lookUp(value, path)
		t.score("fields", got != nil && strings.Contains(strings.ToLower(textOf(got)), strings.ToLower(e.Contains[path])), "%s lacks %q: it is %s", cmp.Or(path, "the output"), e.Contains[path], show(got))
	}
}

// chosen returns the tools that a model's reply asks for, whether or not they then ran.
func chosen(x *agent.Exchange) (tools []string) {
	var reply model.Response
	if x.Model != "" && json.Unmarshal(x.Response, &reply) == nil {
		for _, call := range reply.Message.Calls {
			tools = append(tools, call.Name)
		}
	}
	return tools
}

// label is the row of the confusion matrix that a case belongs to, or "".
func (e Expect) label(path string) string {
	if path == "" {
		return e.Outcome
	} else if e.Fields[path] == nil {
		return ""
	}
	return labelOf(parse(e.Fields[path]))
}

func labelOf(v any) string { return cmp.Or(clip.Line(textOf(v), 60), `""`) }

// parse keeps numbers exact, and gives nil for no value.
func parse(data json.RawMessage) (v any) {
	v, _ = plainjson.Tree(data)
	return v
}

func lookUp(v any, path string) any {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		list, isList := v.([]any)
		if i, err := strconv.Atoi(key); isList && err == nil && i >= 0 && i < len(list) {
			v = list[i]
		} else {
			fields, _ := v.(map[string]any)
			v = fields[key]
		}
	}
	return v
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		x, _, errX := big.ParseFloat(string(a), 10, 256, big.ToNearestEven)
		y, _, errY := big.ParseFloat(string(b), 10, 256, big.ToNearestEven)
		return ok && errX == nil && errY == nil && x.Cmp(y) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	}
	return a == b
}

func show(v any) string {
	if v == nil {
		return "absent"
	}
	text, _ := plainjson.Marshal(v) // It came from JSON.
	return string(text)
}

func textOf(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return show(v)
}
