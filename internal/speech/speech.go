// Package speech is the stored format of conversations. Agents write it, as the values of
// a run's events of the kind Said, and package chat reads it.
//
// A line says where it goes: in which message, and after how many of that message's bytes.
// So a step that runs again after a crash or an approval can say everything again, and
// a reader gets nothing twice.
package speech

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// The names of the events, and the fields of a [Line] that each has beside its place.
const (
	Heard      = sibling.Heard // Text and files: a user's message.
	Piece      = "piece"       // Keep and Text: more of a reply that is still arriving.
	Reply      = "reply"       // Keep, Text and Calls: the end of a reply.
	Result     = "result"      // Call, Text and Failed: what a model was told of a tool call.
	Masked     = "masked"      // Tokens.
	Summarised = "summarised"  // Summary.
	Shortened  = "shortened"   // Abstract.
)

// NoReply is what a model is shown as its reply in a turn that has none. Some chat templates
// refuse a user's message after a tool's result.
const NoReply = "(no reply)"

// A Line is the value of an event. Its texts have passed their guards, and have real values
// in place of tokens, since a token means nothing in another turn.
type Line struct {
	// Speaker tells apart the conversations of one step, and Message counts the messages of one.
	Speaker string `json:"speaker,omitempty"`
	Message int    `json:"message,omitempty"`
	// Aside says that the message is for readers only, and is no part of the thread.
	Aside bool `json:"aside,omitempty"`

	// Keep is how many bytes of the message's text come before Text. The rest is replaced.
	Keep      int              `json:"keep,omitempty"`
	Text      string           `json:"text,omitempty"`
	Images    []model.Image    `json:"images,omitempty"`
	Documents []model.File     `json:"documents,omitempty"`
	Calls     []model.ToolCall `json:"calls,omitempty"`

	// Call is the index of the call that Text answers.
	Call   int  `json:"call,omitempty"`
	Failed bool `json:"failed,omitempty"`

	// Tokens has the personal data and credentials that were hidden, by their tokens and placeholders.
	Tokens   map[string]string `json:"tokens,omitempty"`
	Summary  *Summary          `json:"summary,omitempty"`
	Abstract *Abstract         `json:"abstract,omitempty"`
}

// An Abstract is a summary of the first remarks in the conversation of a pattern, which is no thread.
type Abstract struct {
	Text string `json:"text,omitempty"`
	// Remarks counts those that it stands for, and Digest is their SHA-256.
	Remarks int    `json:"remarks,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// A Summary stands for the turns of a thread up to some point.
type Summary struct {
	Text string `json:"text"`
	// Through is the id of the newest turn that it stands for.
	Through string `json:"through"`
	// Kept has the turns up to that one which it does not stand for, oldest first.
	Kept []KeptTurn `json:"kept,omitempty"`
	// Effects says what the turns did. Code writes it, since a model might leave a refund out.
	Effects []string `json:"effects,omitempty"`
	// Tokens is as in [Line].
	Tokens map[string]string `json:"tokens,omitempty"`
}

// A KeptTurn is shown whole beside a [Summary], because what it began is not settled.
type KeptTurn struct {
	Run        string `json:"run"`
	LeftBehind bool   `json:"left_behind,omitempty"`
}

// Say records a line in the run of the step that ctx belongs to, which must have a journal.
// It fails only for a user's message, if a newer turn interrupts the run.
func Say(ctx context.Context, name string, line Line) error {
	value, _ := plainjson.Marshal(line) // A line holds only texts, bytes and numbers.
	return reins.Internal(sibling.Key{}).Say(ctx, name, value)
}
