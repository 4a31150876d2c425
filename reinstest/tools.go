package reinstest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/model"
)

// Call is a call of a tool with args, encoded, for [ToolCalls]. Pass a
// json.RawMessage for exact text. It panics if args cannot be encoded.
func Call[T any](name string, args T) model.ToolCall {
	data, raw := any(args).(json.RawMessage)
	if !raw {
		var err error
		data, err = json.Marshal(args)
		if err != nil {
			panic(err)
		}
	}
	return model.ToolCall{Name: name, Arguments: string(data)}
}

// ToolCalls replies with calls of tools, and gives an id to any that has none.
func ToolCalls(calls ...model.ToolCall) Reply {
	return func(_ context.Context, req model.Request) (model.Response, error) {
		calls := slices.Clone(calls)
		for i := range calls {
			if calls[i].ID == "" {
				calls[i].ID = fmt.Sprintf("call_%d_%d", len(req.Messages), i)
			}
		}
		return model.Response{Message: model.Message{Role: model.Assistant, Calls: calls}, Stop: model.StopToolCall, Model: name}, nil
	}
}

// Turns gives the first reply to a conversation in which the model has not yet
// spoken, the second where it has spoken once, and so on. With [Always] it
// serves any number of conversations, and one that resumes after a restart.
//
// In a thread, the conversation includes the earlier turns. A summary takes the place of the
// replies that it stands for, so use [Script] for a thread that grows that long.
func Turns(replies ...Reply) Reply {
	replies = slices.Clone(replies)
	return func(ctx context.Context, req model.Request) (model.Response, error) {
		turn := 0
		for _, m := range req.Messages {
			if m.Role == model.Assistant && m.Text != speech.NoReply {
				turn++
			}
		}
		return play(replies, turn)(ctx, req)
	}
}
