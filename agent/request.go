package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/model"
	"github.com/reins/reins/prompt"
)

// task returns the user's message for an input, once it has passed the guards.
func (a *Agent[In, Out]) task(ctx context.Context, in In) (model.Message, error) {
	text, err := a.message(in)
	if err != nil {
		return model.Message{}, err
	}
	text, err = runGuards(ctx, a.Guards, Passage{Stage: Input, Text: text})
	if err != nil {
		return model.Message{}, err
	}
	task := userMessage(text)
	if a.Images != nil {
		task.Images = a.Images(in)
	}
	if a.Documents != nil {
		task.Documents = a.Documents(in)
	}
	return task, nil
}

// firstRequest returns the request that opens a conversation, and gives that its thread's
// earlier turns. The texts are masked in the order in which the model reads them, so a
// token stays the same from one turn to the next.
func (a *Agent[In, Out]) firstRequest(ctx context.Context, conv *conversation, in In, task model.Message, answer *schema.Answer[Out], redact redactor) (delta, error) {
	if redact.mask != nil {
		if err := a.checkMaskable(); err != nil {
			return delta{}, permanent(reins.ErrInvalid, "the agent inherits a Mask: %w", err)
		}
	}
	instructions, err := a.instructions(ctx)
	if err != nil {
		return delta{}, permanent(ErrPromptRefused, "%w", err)
	}
	var req model.Request
	system := []string{redact.credentials.hide(instructions.Text)}
	if redact.mask != nil {
		system = append(system, maskNotice)
	}
	if answer.Prose {
		system = append(system, answer.About)
	} else {
		when := "Reply"
		if len(a.Tools) > 0 {
			when = "When you need no more tools, reply"
		}
		system = append(system, when+answer.Request())
		req.Output = &model.Output{Name: "answer", Schema: answer.Wire, Strict: answer.Strict}
	}
	req.System = strings.TrimSpace(strings.Join(system, "\n\n"))
	if a.InstructionsFor != nil {
		more, err := a.moreInstructions(ctx, in)
		if err != nil {
			return delta{}, err
		}
		req.System = strings.TrimSpace(req.System + "\n\n" + redact.hide(more))
		conv.masksSystem = true
	}
	for _, tool := range a.Tools {
		req.Tools = append(req.Tools, tool.Tool)
	}
	if a.History != "" {
		conv.past, err = a.readThread(ctx, conv, redact)
		if err != nil {
			return delta{}, err
		}
	}
	req.Messages, err = a.givenMessages(ctx, conv, in, redact)
	if err != nil {
		return delta{}, err
	}
	task.Text = redact.hide(task.Text)
	req.Messages = appendMessage(req.Messages, task)
	return delta{request: &req, prompt: promptRef{Name: instructions.Name, Digest: instructions.Digest}}, nil
}

func (a *Agent[In, Out]) instructions(ctx context.Context) (prompt.Instructions, error) {
	if a.Template != nil {
		return a.Template.Render(ctx)
	}
	return prompt.Inline(ctx, a.Instructions)
}

// moreInstructions returns the text of InstructionsFor. It comes from the input, so it passes the same guards.
func (a *Agent[In, Out]) moreInstructions(ctx context.Context, in In) (string, error) {
	more, err := prompt.Inline(ctx, a.InstructionsFor(in))
	if err != nil {
		return "", permanent(ErrPromptRefused, "%w", err)
	}
	text, err := runGuards(ctx, a.Guards, Passage{Stage: Input, Text: more.Text})
	return strings.ToValidUTF8(text, "\uFFFD"), err
}

// readThread returns the earlier turns of the run's thread, summarised if they are too long.
func (a *Agent[In, Out]) readThread(ctx context.Context, conv *conversation, redact redactor) (*past, error) {
	history, err := chat.Earlier(ctx, conv.key+".thread")
	if err != nil {
		return nil, err
	}
	p := conv.newPast(ctx, history, narrator{tools: a.Tools, maxResult: a.maxResult(), redactor: redact})
	p.summaries.keep = func(summary *chat.Summary) error {
		return speech.Say(ctx, speech.Summarised, speech.Line{Summary: summary})
	}
	if err := conv.fit(ctx, p, conv.roomForPast()); err != nil {
		return nil, err
	}
	p.narrate()
	return p, nil
}

// givenMessages returns the messages that Continue or Earlier put before the task, less
// the oldest if they fill half of the window.
func (a *Agent[In, Out]) givenMessages(ctx context.Context, conv *conversation, in In, redact redactor) ([]model.Message, error) {
	limit := conv.maxLength() / 2
	if a.Continue != nil {
		conv.continues = a.Continue(in)
		if messages := conv.replayedContinuation(ctx); messages != nil {
			return messages, nil
		}
		return loadConversation(ctx, conv.continues, limit)
	}
	if a.Earlier == nil {
		return nil, nil
	}
	given := a.Earlier(in)
	if err := checkEarlier(given, redact.mask != nil); err != nil {
		return nil, permanent(reins.ErrInvalid, "the earlier messages cannot be used: %w", err)
	}
	var messages []model.Message
	for _, m := range withoutReasoning(given) {
		m, err := a.screened(ctx, m, redact)
		if err != nil {
			return nil, err
		}
		messages = appendMessage(messages, m)
	}
	if len(messages) == 0 || sizeOf(messages) <= limit*bytesPerToken {
		return messages, nil
	}
	return slices.Clone(newestMessages(messages, limit*bytesPerToken)), nil
}

// screened returns a caller's message after the guards and the mask. The caller may have
// written either side, so each text is guarded.
func (a *Agent[In, Out]) screened(ctx context.Context, m model.Message, redact redactor) (_ model.Message, err error) {
	pass := func(text string) string {
		if text == "" || err != nil {
			return text
		}
		text, err = runGuards(ctx, a.Guards, Passage{Stage: Input, Text: text})
		return redact.hide(strings.ToValidUTF8(text, "\uFFFD"))
	}
	m.Calls, m.Results = slices.Clone(m.Calls), slices.Clone(m.Results)
	for i, result := range m.Results {
		m.Results[i].Text = truncate(pass(result.Text), a.maxResult())
	}
	m.Text = pass(m.Text)
	for i, call := range m.Calls {
		m.Calls[i].Arguments = pass(call.Arguments)
	}
	return m, err
}

// checkEarlier says what a server would refuse in a caller's messages.
func checkEarlier(messages []model.Message, masked bool) error {
	var asked []model.ToolCall
	for i, m := range messages {
		answers := slices.EqualFunc(asked, m.Results, func(c model.ToolCall, r model.ToolResult) bool { return c.ID == r.CallID })
		switch {
		case m.Role != model.User && m.Role != model.Assistant:
			return fmt.Errorf("message %d has the role %.40q, and not user or assistant", i+1, m.Role)
		case m.Role == model.User && len(m.Calls) > 0, m.Role == model.Assistant && len(m.Results) > 0:
			return fmt.Errorf("message %d has tool calls or results that its role cannot have", i+1)
		case !answers:
			return fmt.Errorf("message %d must have one result for each tool call of the message before it, in order", i+1)
		case masked && len(m.Images)+len(m.Documents) > 0:
			return fmt.Errorf("message %d has a file, which cannot be masked", i+1)
		}
		asked = m.Calls
	}
	if len(asked) > 0 {
		return errors.New("the last one has tool calls with no results")
	}
	return nil
}

func (a *Agent[In, Out]) maxResult() int { return cmp.Or(a.MaxResult, defaultMaxResult) }

// userMessage makes text valid UTF-8, so that what is stored is what is sent.
func userMessage(text string) model.Message {
	return model.Message{Role: model.User, Text: strings.ToValidUTF8(text, "\uFFFD")}
}
