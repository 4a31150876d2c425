package agent

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/reins/reins/model"
)

// A modelCall is the journaled input of a call to a model, whose result is a
// [model.Response]. It holds only what no earlier call does. Its JSON is a
// stored format.
type modelCall struct {
	// After is the key of the call that this one continues, if any.
	After string `json:"after,omitempty"`
	// Model is set on a first call, and where another model takes over.
	Model string `json:"model,omitempty"`
	// Prompt is set on a first call that has instructions, and holds for the rest.
	Prompt *promptRef `json:"prompt,omitempty"`
	// Again leaves the reply to After out, as if it had not come.
	Again bool `json:"again,omitempty"`
	// Results answer the tool calls of the reply to After, in order.
	Results []resultRef `json:"results,omitempty"`
	// New is the whole request or, if After is set, the added messages.
	New *model.Request `json:"new,omitempty"`
	// Cut shortens the conversation, after those have been added.
	Cut *cut `json:"cut,omitempty"`
	// Earlier stands for the messages of a thread's earlier turns, which come before all
	// those here. It holds for this call and the rest.
	Earlier *earlierRef `json:"earlier,omitempty"`
	// Continues is set on a first call that begins with the conversation of another run.
	Continues string `json:"continues,omitempty"`
	// Params replace those of the request, for this call and the rest.
	Params *params `json:"params,omitempty"`
	// Digest commits to the whole request. It also keeps recovery from reusing a
	// reply that followed some other conversation.
	Digest []byte `json:"digest,omitempty"`
}

// startsAfresh reports whether the call changes the model, or what came before its own messages.
func (c modelCall) startsAfresh() bool { return c.Cut != nil || c.Model != "" || c.Earlier != nil }

// params are the fields of a request that can change within a conversation.
type params struct {
	MaxTokens   int          `json:"max_tokens,omitempty"`
	Effort      model.Effort `json:"effort,omitempty"`
	Temperature *float64     `json:"temperature,omitempty"`
	Context     int          `json:"context,omitempty"`
	ToolsOff    bool         `json:"tools_off,omitempty"`
}

func (p params) setIn(req *model.Request) {
	req.MaxTokens = p.MaxTokens
	req.Effort = p.Effort
	req.Temperature = p.Temperature
	req.Context = p.Context
	req.ToolsOff = p.ToolsOff
}

// areIn reports whether a request has the params. It compares temperatures by pointer,
// so one that was read from a journal differs. That only records the params once more.
func (p params) areIn(req *model.Request) bool {
	return p == params{MaxTokens: req.MaxTokens, Effort: req.Effort, Temperature: req.Temperature, Context: req.Context, ToolsOff: req.ToolsOff}
}

// A promptRef says where a conversation's instructions came from.
type promptRef struct {
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest"`
}

// A resultRef is what a model was told of a tool call.
type resultRef struct {
	// Call is the key of the journaled call whose result it is, unchanged. If it
	// is empty, the text is here.
	Call    string `json:"call,omitempty"`
	Text    string `json:"text,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
}

// A cut shortens a conversation. It keeps the message at the index Task, which set
// the task, and the messages from the index From on.
type cut struct {
	Task int `json:"task"`
	From int `json:"from"`
}

// A transcript is a conversation as its model is sent it. A live conversation
// and one that is read back from a journal grow through the same methods.
type transcript struct {
	model   string
	request model.Request
	earlier earlierRef
	task    int // The message at this index set the task.
	sent    int // The last call had this many messages, and the digest covers them.
	digest  []byte
}

// callsOf returns the tool calls of a reply, unless it did not end cleanly.
func callsOf(reply model.Response) []model.ToolCall {
	if len(reply.Message.Calls) == 0 || reply.Stop != model.StopToolCall && reply.Stop != model.StopEnd {
		return nil
	}
	return reply.Message.Calls
}

// addReply adds a reply. Only the text is kept of a reply that was cut off, since a tool
// call in it would get no result.
func (t *transcript) addReply(reply model.Response) {
	m := reply.Message
	m.Calls = callsOf(reply)
	if m.Calls == nil && reply.Stop != model.StopEnd && reply.Stop != model.StopPause {
		m.Native = nil
	}
	if reply.Stop == model.StopPause && len(reply.Message.Calls) > 0 {
		return // Without its calls the reply would be a prefill, so the turn is asked for again.
	}
	if m.Text != "" || m.Calls != nil || m.Native != nil { // Servers refuse an empty message.
		t.request.Messages = append(t.request.Messages, m)
	}
}

// addMessages adds a call's messages, given the text of each of its tool results.
func (t *transcript) addMessages(c modelCall, text func(i int) string) {
	if c.After == "" {
		t.request = *c.New
		t.task = len(c.New.Messages) - 1
		t.request.Messages = slices.Clip(c.New.Messages)
		return
	}
	messages := t.request.Messages
	if c.Again {
		messages = slices.Clip(messages[:t.sent])
	}
	if len(c.Results) > 0 {
		calls := messages[len(messages)-1].Calls
		results := make([]model.ToolResult, len(calls))
		for i, call := range calls {
			results[i] = model.ToolResult{CallID: call.ID, Text: text(i), IsError: c.Results[i].IsError}
		}
		messages = append(messages, model.Message{Role: model.User, Results: results})
	}
	if c.New != nil {
		messages = append(messages, c.New.Messages...)
	}
	t.request.Messages = messages
}

// applyChanges applies a call's cut, model and params, after which the request is ready. A cut
// or a change of model starts a fresh transcript, since reasoning is bound to its
// model and to all that came before.
func (t *transcript) applyChanges(c modelCall) {
	if c.After != "" && c.startsAfresh() {
		messages := t.request.Messages
		if c.Cut != nil {
			messages = slices.Concat(messages[c.Cut.Task:][:1], messages[c.Cut.From:])
			t.task = 0
		}
		// A paused turn cannot go on without its reasoning.
		for messages[len(messages)-1].Role == model.Assistant {
			messages = messages[:len(messages)-1]
		}
		t.request.Messages = withoutReasoning(messages)
	}
	if c.Model != "" {
		t.model = c.Model
	}
	if c.Earlier != nil {
		t.earlier = *c.Earlier
	}
	if c.Params != nil {
		c.Params.setIn(&t.request)
	}
	t.sent = len(t.request.Messages)
}

func withoutReasoning(messages []model.Message) []model.Message {
	plain := make([]model.Message, 0, len(messages))
	for _, m := range messages {
		m.Native = nil
		if m.Role == model.User || m.Text != "" || m.Calls != nil {
			plain = append(plain, m)
		}
	}
	return plain
}

// extendDigest extends the digest over a call that has been added. It covers each
// message once, so the work is linear in turns.
func (t *transcript) extendDigest(c modelCall) {
	added := model.Request{Messages: t.request.Messages[t.sent:]}
	if c.After == "" {
		added = t.request
	}
	h := sha256.New()
	h.Write(t.digest)
	// An error can be dropped here, since the journal reports a call that cannot be encoded.
	_ = json.NewEncoder(h).Encode(modelCall{Model: c.Model, New: &added, Cut: c.Cut, Earlier: c.Earlier, Params: c.Params})
	t.digest = h.Sum(nil)
}

// nextCut returns the cut that leaves out about the older half of the turns
// since the task, or nil if only the latest is left. A turn is an assistant's
// message with the results that answer it, so no call is parted from its result.
func (t *transcript) nextCut() *cut {
	messages := t.request.Messages
	half := sizeOf(messages[t.task+1:]) / 2
	from := 0
	for i, kept := len(messages)-1, int64(0); i > t.task; i-- {
		kept += sizeOf(messages[i:][:1])
		if messages[i].Role == model.Assistant && messages[i-1].Role == model.User && (from == 0 || kept <= half) {
			from = i
		}
	}
	if from == 0 {
		from = t.task + 1
	}
	if from == t.task+1 && t.task == 0 {
		return nil
	}
	return &cut{Task: t.task, From: from}
}
