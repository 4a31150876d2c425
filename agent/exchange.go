package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/model"
)

// An Exchange is one attempt at a call to a model or a tool, as a run's events
// record it.
type Exchange struct {
	Address string

	// A call to a model has the model's name, and the request with the exact prompt.
	Model   string
	Request model.Request
	// Earlier counts the messages of a thread's earlier turns that the model was sent before
	// those of Request. They are in those turns' journals, and EarlierDigest is their SHA-256.
	Earlier       int
	EarlierDigest string
	// Prompt is the name of the file that gave the instructions, and PromptDigest
	// its SHA-256 in hexadecimal. Inline instructions have only a digest, of their
	// text; a call with no instructions has neither.
	Prompt, PromptDigest string

	// A call to a tool has the tool's name and its arguments.
	Tool      string
	Arguments json.RawMessage

	// Response is a [model.Response], or the tool's whole result. With neither it
	// nor Err, the attempt was cut off or is in progress.
	Response json.RawMessage
	Err      *reins.Error
	// Hash is the SHA-256 of the call's recorded input and its response. The input
	// of a model's call has a digest of the whole prompt, which has been checked.
	Hash []byte

	after     transcript // For a model's call, this is the conversation with the reply.
	continued bool       // Another call has continued this one, and shares its messages.
}

// Exchanges rebuilds the model and tool calls among a run's events, which must
// be from its start, in the order that they began.
func Exchanges(events iter.Seq2[reins.Event, error]) ([]*Exchange, error) {
	calls, err := runview.Calls(events)
	if err != nil {
		return nil, err
	}
	var all []*Exchange
	latest := map[string]*Exchange{}
	for _, call := range calls {
		x, err := newExchange(call, latest)
		if err != nil {
			return nil, fmt.Errorf("the call at %s: %w", call.Start.Address, err)
		}
		latest[x.Address] = x
		if !call.Unsent {
			all = append(all, x)
		}
	}
	return all, nil
}

// newExchange describes a call, given the latest earlier exchange at each address.
func newExchange(call *runview.Call, latest map[string]*Exchange) (*Exchange, error) {
	input, err := call.Start.JSON()
	if err != nil {
		return nil, err
	}
	x := &Exchange{Address: call.Start.Address, Response: call.Result, Err: call.Err}
	if call.Result != nil {
		sum := sha256.Sum256(slices.Concat(input, call.Result))
		x.Hash = sum[:]
	}
	if !runview.StartsModelCall(call.Start) {
		x.Tool = runview.ToolName(x.Address)
		x.Arguments = input
		return x, nil
	}
	var recorded modelCall
	if err := json.Unmarshal(input, &recorded); err != nil {
		return nil, err
	}
	sibling := func(key string) *Exchange { return latest[address.OfCall(address.Caller(x.Address), key)] }
	if err := x.rebuildRequest(recorded, sibling); err != nil {
		return nil, err
	}
	if call.Result == nil {
		return x, nil
	}
	var reply model.Response
	if err := json.Unmarshal(call.Result, &reply); err != nil {
		return nil, err
	}
	if reply.Stop != model.StopContext {
		x.after.addReply(reply)
	}
	return x, nil
}

// rebuildRequest works out the whole request from a call, which holds only what the calls
// before it do not. sibling returns the exchange that the same step made under a key.
func (x *Exchange) rebuildRequest(call modelCall, sibling func(key string) *Exchange) error {
	if call.After == "" && call.New == nil {
		return errors.New("it holds no request")
	}
	if call.After != "" {
		before := sibling(call.After)
		if before == nil || !before.answeredBy(call, sibling) {
			return fmt.Errorf("it continues %q, and the events before it do not fit", call.After)
		}
		x.after = before.after
		if before.continued {
			// Only the first continuation may append in place. A retry must copy.
			x.after.request.Messages = slices.Clip(x.after.request.Messages)
		}
		before.continued = true
		x.Prompt, x.PromptDigest = before.Prompt, before.PromptDigest
	}
	if call.Prompt != nil {
		x.Prompt, x.PromptDigest = call.Prompt.Name, call.Prompt.Digest
	}
	t := &x.after
	t.addMessages(call, func(i int) string {
		if r := call.Results[i]; r.Call != "" {
			return resultText(sibling(r.Call).Response)
		}
		return call.Results[i].Text
	})
	t.extendDigest(call)
	if call.Digest != nil && !bytes.Equal(t.digest, call.Digest) {
		return fmt.Errorf("the prompt that the events give does not have the recorded digest %x", call.Digest)
	}
	t.applyChanges(call)
	x.Model, x.Request, x.Earlier, x.EarlierDigest = t.model, t.request, t.earlier.Messages, t.earlier.Digest
	x.Request.Messages = slices.Clip(x.Request.Messages)
	return nil
}

// answeredBy reports whether a call has a result for each tool call of the exchange's reply.
func (x *Exchange) answeredBy(call modelCall, sibling func(string) *Exchange) bool {
	messages, results := x.after.request.Messages, call.Results
	if call.Again {
		return results == nil
	}
	if len(messages) == 0 || len(messages[len(messages)-1].Calls) != len(results) {
		return false
	}
	return !slices.ContainsFunc(results, func(r resultRef) bool { return r.Call != "" && sibling(r.Call) == nil })
}

// loadConversation returns the conversation that the step of ctx last finished in a run,
// without its reasoning, and without its oldest part if it is over limit tokens.
func loadConversation(ctx context.Context, run string, limit int64) ([]model.Message, error) {
	if run == "" {
		return nil, nil
	}
	step := localAddress(reins.Current(ctx).Address)
	finished := ""
	exchanges, err := Exchanges(func(yield func(reins.Event, error) bool) {
		for e, err := range reins.Recall(ctx, run) {
			if e.Kind == reins.StepFinished && localAddress(e.Address) == step {
				finished = e.Address
			}
			if !yield(e, err) {
				return
			}
		}
	})
	if err != nil {
		return nil, reins.Errorf(ErrNoConversation, "cannot continue the conversation of run %s: %w", run, err)
	}
	for _, x := range slices.Backward(exchanges) {
		if x.Model != "" && address.Caller(x.Address) == finished {
			return newestMessages(withoutReasoning(x.after.request.Messages), limit*bytesPerToken), nil
		}
	}
	return nil, permanent(ErrNoConversation, "run %s has no finished conversation of %q to continue", run, step)
}

// localAddress returns an address without its scope, so that any item or pass matches it.
func localAddress(at string) string {
	scope, _ := address.CutStep(at)
	return strings.TrimPrefix(at, scope)
}

// newestMessages returns the end of a conversation that fits a size. It starts where a
// user spoke or, failing that, keeps just the last question and its answer.
func newestMessages(messages []model.Message, limit int64) []model.Message {
	size, task := sizeOf(messages), 0
	for i, m := range messages {
		if m.Role == model.User && m.Results == nil && (i == 0 || !strings.HasPrefix(m.Text, repairPrefix)) {
			task = i
			if size <= limit {
				return messages[i:]
			}
		}
		size -= sizeOf(messages[i:][:1])
	}
	return []model.Message{messages[task], messages[len(messages)-1]}
}
