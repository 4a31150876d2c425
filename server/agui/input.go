package agui

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/types"

	"github.com/reins/reins"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/metered"
)

// An input is the part of a RunAgentInput that counts here. The SDK's own type
// would round the large numbers of a flow's input or an answer.
type input struct {
	ThreadID string    `json:"threadId"`
	RunID    string    `json:"runId"`
	Messages []message `json:"messages"`
	Resume   []entry   `json:"resume"`
	Props    struct {
		Input json.RawMessage `json:"input"` // This is the input of a new run.
		Run   string          `json:"run"`   // This is the id of a run to follow.
	} `json:"forwardedProps"`
}

type message struct {
	ID        string                `json:"id"`
	Role      types.Role            `json:"role"`
	Content   json.RawMessage       `json:"content"`
	ToolCalls []struct{ ID string } `json:"toolCalls"`

	encoded json.RawMessage // It is the whole message, with the fields that are not read here.
}

func (m *message) UnmarshalJSON(data []byte) error {
	type fields message
	m.encoded = bytes.Clone(data)
	return json.Unmarshal(data, (*fields)(m))
}

// An entry responds to an interrupt, whose id is a request's.
type entry struct {
	Request string             `json:"interruptId"`
	Status  types.ResumeStatus `json:"status"`
	Payload json.RawMessage    `json:"payload"`
}

func invalid(format string, args ...any) error {
	return reins.Errorf(reins.ErrInvalid, format, args...)
}

func readInput(body io.Reader) (in input, _ error) {
	data, err := metered.ReadAll(body)
	if err != nil {
		return in, err
	}
	if err := json.Unmarshal(data, &in); err != nil {
		return in, invalid("the body is not a RunAgentInput: %w", err)
	}
	if in.ThreadID == "" || in.RunID == "" || len(in.ThreadID) > longestID || len(in.RunID) > longestID {
		return in, invalid("threadId and runId must each have 1 to %d bytes", longestID)
	}
	if in.Props.Input != nil && in.Props.Run != "" {
		return in, invalid("forwardedProps has both an input to start with and a run to follow")
	}
	seen := map[string]bool{}
	for _, e := range in.Resume {
		switch {
		case e.Status != types.ResumeStatusResolved && e.Status != types.ResumeStatusCancelled:
			return in, invalid("the status of interrupt %.100q must be resolved or cancelled", e.Request)
		case seen[e.Request]:
			return in, invalid("resume has interrupt %.100q twice", e.Request)
		}
		seen[e.Request] = true
	}
	return in, nil
}

// longestID keeps two ids within a server's limit for a key.
const longestID = 120

// userMessage returns the last message, if it is the user's.
func (in input) userMessage() (message, bool) {
	if n := len(in.Messages); n > 0 && in.Messages[n-1].Role == types.RoleUser {
		return in.Messages[n-1], true
	}
	return message{}, false
}

// text returns a message's text. It refuses an attachment, which the flow would never see.
func (m message) text() (string, error) {
	var whole string
	if json.Unmarshal(m.Content, &whole) == nil {
		return whole, nil
	}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(m.Content, &parts) != nil {
		return "", invalid("the content of the last message must be text, or a list of parts")
	}
	texts := make([]string, len(parts))
	for i, p := range parts {
		if p.Type != types.InputContentTypeText {
			return "", invalid("the last message has a part of type %.40q, and only text can be a flow's input", p.Type)
		}
		texts[i] = p.Text
	}
	return strings.Join(texts, "\n"), nil
}

// verdictSchema is the schema of the payload that decides an approval.
const verdictSchema = `{"type":"object","properties":{"approved":{"type":"boolean"},"reason":{"type":"string"}},"required":["approved"],"additionalProperties":false}`

func (e entry) verdict() (approved bool, _ api.Verdict, _ error) {
	var v struct {
		Approved *bool  `json:"approved"`
		Reason   string `json:"reason"`
	}
	strict := json.NewDecoder(bytes.NewReader(e.Payload))
	strict.DisallowUnknownFields() // A client may send edited arguments, and those would not be what runs.
	if strict.Decode(&v) != nil || v.Approved == nil {
		return false, api.Verdict{}, invalid(`interrupt %s is an approval, so its payload is {"approved": true or false}, with a "reason" if you like`, e.Request)
	}
	return *v.Approved, api.Verdict{Reason: v.Reason}, nil
}
