package audit

import (
	"encoding/json"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/model"
)

// A Call is one attempt at a call to a model or a tool: an [agent.Exchange].
type Call struct {
	Address string `json:"address"`

	Model string `json:"model,omitempty"`
	// Prompt is the file that gave the instructions, and PromptDigest its SHA-256.
	// Inline instructions have only a digest.
	Prompt       string `json:"prompt,omitempty"`
	PromptDigest string `json:"prompt_digest,omitempty"`
	// Request is all that the model was sent. The calls of a conversation share
	// their messages in memory, and each repeats them as JSON.
	Request *model.Request `json:"request,omitempty"`
	// Earlier counts the messages of a thread's earlier turns that came before those of
	// Request. They are in those turns' journals, and EarlierDigest is their SHA-256.
	Earlier       int    `json:"earlier,omitempty"`
	EarlierDigest string `json:"earlier_digest,omitempty"`

	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`

	// With neither a response nor an error, it was cut off or is in progress.
	Response json.RawMessage `json:"response,omitempty"`
	Err      *reins.Error    `json:"error,omitempty"`
	Hash     Hex             `json:"hash,omitempty"` // The hash covers the recorded input and the response.
}

func callsOf(history []Event) ([]Call, error) {
	exchanges, err := agent.Exchanges(func(yield func(reins.Event, error) bool) {
		for _, e := range history {
			if !yield(e.Event, nil) {
				return
			}
		}
	})
	var calls []Call
	for _, x := range exchanges {
		c := Call{Address: x.Address, Model: x.Model, Tool: x.Tool, Arguments: x.Arguments, Response: x.Response, Err: x.Err, Hash: x.Hash}
		if x.Tool == "" {
			c.Request, c.Prompt, c.PromptDigest = &x.Request, x.Prompt, x.PromptDigest
			c.Earlier, c.EarlierDigest = x.Earlier, x.EarlierDigest
		}
		calls = append(calls, c)
	}
	return calls, err
}
