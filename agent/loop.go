package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// maxPauses bounds how often in a row a server may pause a turn.
const maxPauses = 8

// defaultMaxResult is the most bytes of a tool's result that a model is shown by default.
const defaultMaxResult = 32 << 10

// run answers one input. It makes every model and tool call through the journal, so
// running it again after a restart repeats none of the calls that have finished.
func (a *Agent[In, Out]) run(ctx context.Context, key string, in In, answer *schema.Answer[Out], record *Record) (none Out, err error) {
	if a.Prepare != nil {
		ctx, err = a.Prepare(ctx, in)
		if err != nil {
			return none, err
		}
	}
	mask := a.newMaskSession(ctx, in)
	if mask != nil {
		ctx = context.WithValue(ctx, maskSessionKey{}, mask)
	}
	task, err := a.task(ctx, in)
	if err != nil {
		return none, err
	}
	voice, ctx := newVoice(ctx, key, a.History, a.Guards)
	if err := voice.hear(task); err != nil {
		return none, err
	}
	m := a.Model
	if m == nil {
		m = reins.Model(ctx)
	}
	record.Model = m.Name()
	var out Out
	if model.IsOffline(m) {
		out, err = a.baseline(ctx, in, answer)
	} else {
		conv := newConversation(ctx, key, m, a.settings(), a.Retry)
		conv.mask, conv.voice = mask, voice
		out, err = a.converse(ctx, conv, in, task, answer, record)
	}
	if err != nil {
		return none, err
	}
	return out, sayAnswer(voice, out)
}

// converse gets an answer from a model.
func (a *Agent[In, Out]) converse(ctx context.Context, conv *conversation, in In, task model.Message, answer *schema.Answer[Out], record *Record) (none Out, _ error) {
	if a.Headers != nil {
		conv.headers = func(ctx context.Context) (map[string]string, error) { return a.Headers(ctx, in) }
	}
	redact := redactor{mask: conv.mask}
	if !a.ShowCredentials {
		redact.credentials = &credentials{salt: conv.salt}
		if a.History != "" { // A placeholder must stay the same from turn to turn.
			redact.credentials.salt = cmp.Or(reins.Internal(sibling.Key{}).TalkOf(ctx).Position("").Thread, conv.salt)
		}
	}
	if v := conv.voice; v != nil {
		v.redactor, v.prose = redact, answer.Prose
		v.isRepeat = func() bool { return conv.hasRecordOfNext(ctx) }
	}
	first, err := a.firstRequest(ctx, conv, in, task, answer, redact)
	if err != nil {
		return none, err
	}
	conv.voice.noteTokens(first.request.Messages[len(first.request.Messages)-1].Text)
	parser := answerParser[In, Out]{agent: a, in: in, answer: answer, redactor: redact}
	return a.loop(conv.past.in(ctx), conv, first, parser, record)
}

// loop takes turns with the model until it has an answer. Each reply asks for tools,
// pauses, answers, or is unusable. An unusable reply gets one request for a repair.
func (a *Agent[In, Out]) loop(ctx context.Context, conv *conversation, next delta, parser answerParser[In, Out], record *Record) (none Out, _ error) {
	tools := toolRunner{tools: a.Tools, guards: a.Guards, redactor: parser.redactor, maxResult: a.maxResult(), voice: conv.voice, past: pastOf(ctx)}
	pauses, repaired := 0, false
	for turn := 1; ; turn++ {
		reply, err := conv.send(ctx, next)
		if err != nil {
			return none, err
		}
		next = delta{}
		record.Model = conv.transcript.model
		if calls := callsOf(reply); calls != nil && len(a.Tools) > 0 {
			if a.Budget.Turns > 0 && turn >= a.Budget.Turns {
				// No turn is left in which to read the results, so the tools must not run.
				return none, permanent(reins.ErrTurnLimit, "the agent has used its %d turns and has no answer", turn)
			}
			next.toolResults, err = tools.run(ctx, turn, reply.Message)
			if err != nil {
				return none, err
			}
			for i, call := range calls {
				record.Tools = append(record.Tools, ToolUse{Name: call.Name, Text: next.texts[i], Failed: next.refs[i].IsError})
			}
			pauses = 0
			continue
		}
		pauses++
		if reply.Stop == model.StopPause && pauses <= maxPauses {
			continue
		}

		isProse := conv.request.Output == nil
		out, problem := parser.parse(reply, isProse)
		// If the journal goes on past this reply, the loop must go on too.
		_, journalGoesOn := conv.peekRecorded(ctx)
		if problem == nil && !journalGoesOn {
			if tool := conv.droppedEffect(a.Tools, record.Tools); tool != "" {
				return none, permanent(reins.ErrFlowChanged, "the agent had asked to call %s, and after a change to its masked prompt it was asked again and did not; start the run again", tool)
			}
			conv.voice.noteTokens(reply.Message.Text)
			return a.guardAnswer(ctx, out, parser.answer)
		}
		hasRoom := true
		if reply.Stop == model.StopLength {
			hasRoom = conv.raiseCap(reply)
		}
		if (repaired || !hasRoom) && !journalGoesOn {
			return none, noAnswerError(conv, reply, problem)
		}
		repaired = true
		next = parser.repairRequest(reply, problem, isProse)
		// Without its tools, a model can be held to the schema on any server. That
		// would invite an invented answer from one that has not yet looked anything up.
		hasLooked := slices.ContainsFunc(record.Tools, func(use ToolUse) bool { return !use.Failed })
		next.toolsOff = hasLooked && errors.Is(problem, errMalformed)
	}
}

// baseline answers with no model. Its answer passes the same checks as a model's.
func (a *Agent[In, Out]) baseline(ctx context.Context, in In, answer *schema.Answer[Out]) (none Out, _ error) {
	if a.Baseline == nil {
		return none, permanent(ErrModelRequired, "this step has no offline baseline: name a model with --model, REINS_MODEL or model: in reins.yaml")
	}
	out, err := a.Baseline(in)
	if err != nil {
		return none, fmt.Errorf("offline baseline: %w", err)
	}
	if err := answer.Check(out); err != nil {
		return none, permanent(ErrInvalidAnswer, "the offline baseline's answer breaks its own schema: %w", err)
	}
	if err := a.validate(in, out); err != nil {
		return none, permanent(ErrInvalidAnswer, "the offline baseline's answer is not valid: %w", err)
	}
	return a.guardAnswer(ctx, out, answer)
}
