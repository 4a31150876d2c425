package chat

import (
	"encoding/json"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/model"
)

// A Turn is a run, seen as a part of a conversation.
type Turn struct {
	Run     string       `json:"run"`
	Flow    string       `json:"flow"`
	Status  reins.Status `json:"status"`
	Outcome string       `json:"outcome,omitempty"`
	// Err says why the turn failed, was cancelled, is parked or is delayed.
	Err     *reins.Error `json:"error,omitempty"`
	Created time.Time    `json:"created"`
	Updated time.Time    `json:"updated"`
	// Requester is who started the turn.
	Requester *reins.Decision `json:"requester,omitempty"`

	Input  json.RawMessage `json:"input"`
	Output json.RawMessage `json:"output,omitempty"`
	// Messages are what the user and the agents said, with real values where a model saw tokens.
	Messages []Message `json:"messages"`
	// Effects are what the turn has done or may have done, however it ended.
	Effects []Effect `json:"effects,omitempty"`
	// Requests are those that await a decision.
	Requests []reins.Pending `json:"requests,omitempty"`
	// Parts is the index of the turn's last [Part], from which a stream can go on.
	Parts int `json:"parts"`

	// Waited says that the turn has given way to later ones, as while it awaited an approval.
	Waited bool `json:"waited,omitempty"`
	// LeftBehind is set only in a [History]. The turn came after the point at which the thread
	// was branched, so it is no part of the conversation, but its effects stand.
	LeftBehind bool `json:"-"`
	// Masked has the values that were hidden from the turn's models, by their tokens.
	Masked map[string]string `json:"-"`

	thread  string // It is the id of the thread that the run's own journal names.
	events  int
	summary *speech.Summary // It is the latest that the turn has made of those before it.
}

// A Message is what a user or an agent said.
type Message struct {
	ID      string     `json:"id"`      // It is unique in its run.
	Address string     `json:"address"` // It is that of the step that recorded it.
	Role    model.Role `json:"role"`
	Text    string     `json:"text"`
	// Partial says that the reply is still arriving, or was cut off.
	Partial bool `json:"partial,omitempty"`
	// Aside says that it is no part of the thread. Its agent records it only because
	// of [reins.RunOptions.Stream], and it may be a draft that is not meant for the user.
	Aside bool `json:"aside,omitempty"`
	// Failure is the code with which its step has failed, even if the flow went on.
	Failure reins.Code `json:"failure,omitempty"`

	Images    []model.Image `json:"images,omitempty"`
	Documents []model.File  `json:"documents,omitempty"`
	Calls     []ToolCall    `json:"calls,omitempty"`
}

// A ToolCall is an agent's call of a tool.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Answered says that the call has its Result, which is an error's text if it Failed.
	Answered bool   `json:"answered,omitempty"`
	Result   string `json:"result,omitempty"`
	Failed   bool   `json:"failed,omitempty"`
}

// An Effect is a step or a call that changes the outside world.
type Effect struct {
	Address string      `json:"address"`
	Name    string      `json:"name"` // It is the name of the tool, or else the path of the step.
	State   EffectState `json:"state"`
	// Arguments is set for a tool.
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// An EffectState says whether an [Effect] is in place.
type EffectState string

// The states of an effect. One that is known not to have happened is not listed.
const (
	Proposed EffectState = "proposed" // It awaits its approval, or has it and is about to start.
	Unsure   EffectState = "unsure"   // It has started, and its result is not known.
	Made     EffectState = "made"
	Undone   EffectState = "undone"
)

// A Part is one piece of news about a turn.
type Part struct {
	// Index counts from 1, with no gaps, and is the same for every reader.
	Index int      `json:"index"`
	Kind  PartKind `json:"kind"`

	// Message, Address and Aside are those of the [Message] that the part belongs to.
	Message string `json:"message,omitempty"`
	Address string `json:"address,omitempty"`
	Aside   bool   `json:"aside,omitempty"`

	Text    string         `json:"text,omitempty"`
	Call    *ToolCall      `json:"call,omitempty"`
	Request *reins.Pending `json:"request,omitempty"`
	Status  reins.Status   `json:"status,omitempty"`
	Err     *reins.Error   `json:"error,omitempty"`
}

// A PartKind says what a [Part] reports.
type PartKind string

// The kinds of part, and the fields that each sets.
const (
	// Heard has the whole Text of the user's message.
	Heard PartKind = "heard"
	// Text has more Text for the end of a reply.
	Text PartKind = "text"
	// Replaced has the Text that takes the place of all that a reply had, its calls included.
	// It follows a retry, a repair or a restart, and its Text may be empty.
	Replaced PartKind = "replaced"
	// Called has a Call that a reply asks for, and Answered has that Call with its result.
	Called   PartKind = "called"
	Answered PartKind = "answered"
	// Asked has a Request that awaits a person.
	Asked PartKind = "asked"
	// Decided has that Request again. Its Text is approved, refused, answered, expired or withdrawn.
	Decided PartKind = "decided"
	// Status has the run's new Status, with the Err of one that has failed, is cancelled, is
	// parked or is delayed. The Text of one that is done is its outcome.
	Status PartKind = "status"
)
