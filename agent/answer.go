package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/model"
)

// errMalformed marks a problem with an answer's form, as against its content.
var errMalformed = errors.New("it does not fit the schema")

// An answerParser finds the answer to one input in a model's replies.
type answerParser[In, Out any] struct {
	agent  *Agent[In, Out]
	in     In
	answer *schema.Answer[Out]
	redactor
}

// parse returns the answer in a reply, or what to tell the model is wrong with it.
// A reply that did not end cleanly is no answer, even if its text would parse.
func (p answerParser[In, Out]) parse(reply model.Response, isProse bool) (none Out, problem error) {
	switch {
	case callsOf(reply) != nil:
		return none, errors.New("it called a tool, and there are none")
	case reply.Stop == model.StopLength:
		return none, errors.New("it was cut off at the token limit, so be briefer")
	case reply.Stop == model.StopRefusal:
		return none, errors.New("it was a refusal")
	case reply.Stop != model.StopEnd:
		return none, fmt.Errorf("it ended with the stop reason %q", reply.Stop)
	case isBlank(reply):
		return none, errors.New("it was empty")
	case isProse && len(p.agent.Tools) > 0 && hasTextToolCall(reply.Message.Text, p.agent.Tools):
		return none, errors.New("it is a tool call written as text, which the server did not make")
	}
	text := unfence(reply.Message.Text)
	if isProse {
		text = p.answer.FromProse(reply.Message.Text)
	} else if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return none, fmt.Errorf("%w: it must be a JSON object, with nothing before or after it", errMalformed)
	}
	out, err := decodeRestored(p.redactor, text, func(text string) (Out, error) { return p.answer.Decode([]byte(text)) })
	if err != nil && !isProse {
		return none, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if err != nil {
		return none, err
	}
	if err := p.mask.checkCallerCanMask(text); err != nil {
		return none, err
	}
	if err := p.agent.validate(p.in, out); err != nil {
		// The error was written with the real values at hand, and may quote them.
		return none, errors.New(p.hide(err.Error()))
	}
	return out, nil
}

// hasTextToolCall reports whether a text holds a call of one of the tools in a model's
// own notation, as it does when the server has the wrong parser for that model.
func hasTextToolCall(text string, tools []Tool) bool {
	markers := []string{"<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>", "<|tool_call", "<｜tool▁call"}
	hasMarker := slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(text, marker) })
	var bare struct{ Name string }
	_ = json.Unmarshal([]byte(text), &bare) // Llama writes a call as bare JSON; other text leaves the name empty.
	return slices.ContainsFunc(tools, func(t Tool) bool { return bare.Name == t.Name || hasMarker && strings.Contains(text, t.Name) })
}

func isBlank(reply model.Response) bool { return strings.TrimSpace(reply.Message.Text) == "" }

func (a *Agent[In, Out]) validate(in In, out Out) error {
	if a.Validate == nil {
		return nil
	}
	return a.Validate(in, out)
}

// guardAnswer shows the guards the answer as it was understood, so that no
// escape in the model's JSON hides anything from them.
func (a *Agent[In, Out]) guardAnswer(ctx context.Context, out Out, answer *schema.Answer[Out]) (none Out, _ error) {
	if len(a.Guards) == 0 {
		return out, nil
	}
	data, err := codec.Encode(&out)
	if err != nil {
		return none, permanent(ErrInvalidAnswer, "the answer cannot be shown to the guards: %w", err)
	}
	text, err := runGuards(ctx, a.Guards, Passage{Stage: Output, Text: string(data)})
	if err != nil {
		return none, err
	}
	if text == string(data) {
		return out, nil
	}
	changed, err := answer.DecodeValue([]byte(text))
	if err != nil {
		return none, permanent(ErrGuardrail, "a guard changed the answer into one that does not fit: %w", err)
	}
	return changed, nil
}

// answerText returns an answer as a reader sees it: a string as it is, and any other as JSON.
func answerText[Out any](out Out) (string, error) {
	data, err := codec.Encode(&out)
	return resultText(data), err
}

// repairPrefix starts each request for a repair, which tells it from a user's message.
const repairPrefix = "Your reply cannot be used: "

// noAnswer takes the place of a reply that was cut off or empty.
const noAnswer = "(no answer)"

// repairRequest asks the model again after a reply that was no answer.
func (p answerParser[In, Out]) repairRequest(reply model.Response, problem error, isProse bool) delta {
	if reply.Stop == model.StopRefusal {
		// A conversation that holds a refused turn goes on being refused.
		return delta{dropReply: true}
	}
	next := delta{request: &model.Request{}}
	for range callsOf(reply) {
		const none = "There are no tools."
		next.refs = append(next.refs, resultRef{Text: none, IsError: true})
		next.texts = append(next.texts, none)
	}
	if next.refs == nil && (reply.Stop == model.StopLength || isBlank(reply)) {
		// A cut-off reply is long and of no use. It and an empty reply are replaced, and
		// not just dropped, since some chat templates insist that roles alternate.
		next.dropReply = true
		next.request.Messages = []model.Message{{Role: model.Assistant, Text: noAnswer}}
	}
	wanted := "only the JSON object, in this form: " + p.answer.Outline()
	if isProse {
		wanted = "only the answer."
	}
	reason := strings.TrimRight(fmt.Sprint(problem), ". ")
	next.request.Messages = append(next.request.Messages, userMessage(repairPrefix+reason+". Reply again with "+wanted))
	return next
}

// noAnswerError explains why the last reply is no answer, and what would help.
func noAnswerError(conv *conversation, reply model.Response, problem error) error {
	name, tokenCap := conv.transcript.model, conv.request.MaxTokens
	switch {
	case reply.Stop == model.StopRefusal:
		return permanent(ErrRefused, "%s refused to answer (%.200q): check the prompt", name, reply.Message.Text)
	case reply.Stop != model.StopLength:
		return permanent(ErrInvalidAnswer, "%s gave no usable answer, after one repair attempt: %w", name, problem)
	case reply.MaxTokens > 0:
		return permanent(ErrInvalidAnswer, "%s ran out of tokens at %d, and its server takes no higher cap: lower the effort, or ask for less", name, reply.MaxTokens)
	case reply.Usage.Output > 0 && reply.Usage.Output < int64(tokenCap):
		return permanent(ErrInvalidAnswer, "%s ran out of tokens after %d, below its cap of %d: its server may need a larger context window", name, reply.Usage.Output, tokenCap)
	}
	return permanent(ErrInvalidAnswer, "%s ran out of tokens at its cap of %d: raise max_tokens (MaxTokens in Go), or lower the effort", name, tokenCap)
}

// unfence removes a Markdown code fence that encloses the whole text. JSON amid
// prose stays unread, as it may be an example or a quotation.
func unfence(text string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(text), "```")
	inner, closed := strings.CutSuffix(inner, "```")
	if !opened || !closed {
		return text
	}
	return strings.TrimPrefix(strings.TrimPrefix(inner, "json"), "JSON")
}
