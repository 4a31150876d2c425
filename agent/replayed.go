package agent

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// Package replay runs an agent's code with no other run to read, and without the model's
// settings, its price or the run's budget. What follows from those is taken from the recording.

// replayedInputs returns the inputs of the calls that a replay has recorded under a key, or
// under a longer one that goes on from it.
func replayedInputs(ctx context.Context, key string) (_ []json.RawMessage, isReplay bool) {
	recorded := sibling.TrialOf(ctx).Recorded
	if recorded == nil {
		return nil, false
	}
	return recorded(address.OfCall(reins.Current(ctx).Address, key)), true
}

// replayedRequest returns the first request that a replay has recorded for the conversation, or nil.
func (c *conversation) replayedRequest(ctx context.Context) *model.Request {
	inputs, _ := replayedInputs(ctx, c.key)
	for _, input := range inputs {
		var call modelCall
		if json.Unmarshal(input, &call) == nil && call.New != nil {
			return call.New
		}
	}
	return nil
}

// replayedContinuation returns the messages that [Agent.Continue] gave in the recording of
// a replay, or nil. The first request holds them, before the task.
func (c *conversation) replayedContinuation(ctx context.Context) []model.Message {
	request := c.replayedRequest(ctx)
	if c.continues == "" || request == nil || len(request.Messages) < 2 {
		return nil
	}
	return slices.Clip(request.Messages[:len(request.Messages)-1])
}

// lacksRoom reports whether earlier turns must be shortened, which begins with a call under
// a key. In a replay they must if that call is recorded, unless the step's own window has
// changed. That is code, and a replay shows what a change of code leads to.
func (c *conversation) lacksRoom(ctx context.Context, key string, today bool) bool {
	recorded, isReplay := replayedInputs(ctx, key)
	request := c.replayedRequest(ctx)
	if !isReplay || request != nil && c.own.Context != 0 && c.own.Context != request.Context {
		return today
	}
	return recorded != nil
}
