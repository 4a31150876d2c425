package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/model"
)

// replayCall adds the next call to the transcript from the journal, if it is there.
// A step that waits for an approval runs again from its start, perhaps after a
// deploy. Were its model asked afresh, it might no longer make the call that was
// approved. So the recorded call replaces what the code would add today.
func (c *conversation) replayCall(ctx context.Context, today delta) (call modelCall, isRecorded bool) {
	if !c.recovering {
		return call, false
	}
	call, texts, isRecorded := c.readRecorded(ctx)
	if !isRecorded {
		c.recovering = false
		return call, false
	}
	if !c.sameTokens(call, texts, today) {
		c.recovering = false
		c.abandoned = c.lastRecordedCalls(ctx)
		return call, false
	}
	c.extend(call, texts)
	c.extendDigest(call)
	name := cmp.Or(call.Model, c.transcript.model)
	// A model that is no longer in the chain is replaced at the first new call.
	position := slices.IndexFunc(c.chain, func(m model.Model) bool { return m.Name() == name })
	if position >= 0 && name != c.model.Name() {
		c.use(position)
	}
	return call, true
}

// readRecorded returns the next call from the journal, with the texts of its results.
func (c *conversation) readRecorded(ctx context.Context) (call modelCall, texts []string, ok bool) {
	record, ok := reins.Recorded(ctx, c.keyOf(c.calls))
	if !ok || json.Unmarshal(record.Input, &call) != nil || call.After != c.lastKey || call.After == "" && call.New == nil {
		return call, nil, false
	}
	for _, ref := range call.Results {
		if ref.Call == "" {
			texts = append(texts, ref.Text)
			continue
		}
		result, ok := reins.Recorded(ctx, ref.Call)
		if !ok {
			return call, nil, false
		}
		texts = append(texts, resultText(result.Output))
	}
	return call, texts, true
}

// peekRecorded returns the next call in the journal, if there is one. The last reply
// was then not taken for the answer, whatever today's code makes of it.
func (c *conversation) peekRecorded(ctx context.Context) (call modelCall, ok bool) {
	if c.recovering {
		call, _, ok = c.readRecorded(ctx)
	}
	return call, ok
}

// hasRecordOfNext is [conversation.peekRecorded] for a caller that needs no call.
func (c *conversation) hasRecordOfNext(ctx context.Context) bool {
	if !c.recovering {
		return false
	}
	_, isRecorded := reins.Recorded(ctx, c.keyOf(c.calls))
	return isRecorded
}

// sameTokens reports whether the tokens in a recorded call stand for the same
// values as they did. If not, its reply must not be acted on. The test is that the
// recorded call and today's call say the same once both are unmasked.
func (c *conversation) sameTokens(call modelCall, texts []string, today delta) bool {
	if c.mask == nil {
		return true
	}
	same := func(recorded, today string) bool {
		if recorded == today {
			return true
		}
		was, wasErr := c.mask.unmask(recorded)
		is, isErr := c.mask.unmask(today)
		return wasErr == nil && isErr == nil && was == is
	}
	if *cmp.Or(call.Earlier, &c.earlier) != c.past.reference() { // An earlier turn has been erased since.
		return false
	}
	if call.After != "" {
		return slices.EqualFunc(texts, today.texts, same)
	}
	if c.masksSystem && len(c.mask.valuesIn(call.New.System)) > 0 && !same(call.New.System, today.request.System) {
		return false
	}
	return slices.EqualFunc(call.New.Messages, today.request.Messages, func(a, b model.Message) bool { return same(a.Text, b.Text) })
}

// lastRecordedCalls returns the tool calls at which the recorded conversation stopped.
func (c *conversation) lastRecordedCalls(ctx context.Context) []model.ToolCall {
	var last model.Response
	for n := c.calls; ; n++ {
		record, ok := reins.Recorded(ctx, c.keyOf(n))
		if !ok {
			return callsOf(last)
		}
		last = model.Response{}
		_ = json.Unmarshal(record.Output, &last) // A failed call has no reply.
	}
}

// droppedEffect names an effect that an abandoned record asked for, and that the model
// has not asked for since. A person may have approved it, so the step must not succeed.
func (c *conversation) droppedEffect(tools []Tool, used []ToolUse) string {
	for _, call := range c.abandoned {
		isEffect := slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == call.Name && t.effect })
		if isEffect && !slices.ContainsFunc(used, func(use ToolUse) bool { return use.Name == call.Name }) {
			return call.Name
		}
	}
	return ""
}
