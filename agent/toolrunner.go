package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins"
	"github.com/reins/reins/model"
)

// maxParallel is the most tools that one agent has running at once.
const maxParallel = 8

// A toolRunner runs the tool calls of one conversation.
type toolRunner struct {
	tools  []Tool
	guards []Guard
	redactor
	maxResult int
	voice     *voice
	past      *past
	effects   map[string]int // It counts the requests for each distinct effect.

	// These belong to the latest turn. Each turn reuses them, to save allocations.
	pending []pendingCall
	texts   []string
}

// A pendingCall is one tool call, ready to be made or already refused.
type pendingCall struct {
	tool, key  string
	invocation        // It is nil if the tool's name or the arguments were wrong.
	problem    error  // The model is shown this in place of a result.
	guarded    string // It is set if a guard has changed the arguments.
	intact     bool   // The result's text is exactly what the journal has.
}

// run answers every call, or fails. Every call's arguments pass the guards
// before any tool runs, and a call that awaits approval holds up no other.
func (r *toolRunner) run(ctx context.Context, turn int, reply model.Message) (toolResults, error) {
	calls := reply.Calls
	r.pending = append(r.pending[:0], make([]pendingCall, len(calls))...)
	r.texts = append(r.texts[:0], make([]string, len(calls))...)
	for i, call := range calls {
		if err := r.prepare(ctx, &r.pending[i], call, turn, i); err != nil {
			return toolResults{}, err
		}
	}
	if r.voice != nil {
		r.voice.sayCalls(reply, r.asMade(calls))
	}
	res := toolResults{refs: make([]resultRef, len(calls)), texts: r.texts}
	var err error
	if len(calls) == 1 {
		err = r.runOne(ctx, res, 0)
	} else {
		err = r.runAll(ctx, res)
	}
	if err != nil {
		return toolResults{}, err
	}
	r.redactResults(res)
	for _, text := range res.texts {
		r.voice.noteTokens(text)
	}
	r.voice.nextMessage()
	return res, nil
}

// asMade returns the calls with real values in their arguments, and with any guard's changes.
func (r *toolRunner) asMade(calls []model.ToolCall) []model.ToolCall {
	calls = slices.Clone(calls)
	for i, call := range calls {
		restored, err := r.restoreJSON(call.Arguments)
		if err == nil {
			calls[i].Arguments = cmp.Or(r.pending[i].guarded, restored)
		}
	}
	return calls
}

// redactResults masks and truncates the results. It goes by position, so that the tokens
// do not depend on which tool finished first. A call that was refused for its name or its
// arguments is not masked, since its error only quotes the model's own words.
func (r *toolRunner) redactResults(res toolResults) {
	whole, texts := append(make([]string, 0, maxParallel), res.texts...), make([]*string, 0, maxParallel)
	for i := range res.texts {
		if r.pending[i].invocation != nil {
			texts = append(texts, &res.texts[i])
		}
	}
	r.hideAll(texts)
	for i, text := range whole {
		p := &r.pending[i]
		res.texts[i] = truncate(res.texts[i], r.maxResult)
		// An unchanged result is stored once, and the next call refers to it by its key.
		if p.intact && res.texts[i] == text {
			res.refs[i].Call = p.key
		} else {
			res.refs[i].Text = res.texts[i]
		}
	}
}

// runAll makes the calls concurrently, and lets each finish even if another fails.
func (r *toolRunner) runAll(ctx context.Context, res toolResults) error {
	errs := make([]error, len(r.pending))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i := range r.pending {
		group.Go(func() error {
			defer func() {
				// The engine catches a tool's panic, but not that of a guard or a Texter.
				if value := recover(); value != nil {
					errs[i] = permanent(reins.ErrPanic, "panic: %v", value)
				}
			}()
			errs[i] = r.runOne(ctx, res, i)
			return nil
		})
	}
	_ = group.Wait() // The first error by position is reported, so that timing does not choose it.
	return cmp.Or(errs...)
}

// prepare parses and guards a call's arguments. A mistake that the model can mend goes
// in the pending call, and only an error that must stop the agent is returned.
func (r *toolRunner) prepare(ctx context.Context, p *pendingCall, call model.ToolCall, turn, index int) error {
	i := slices.IndexFunc(r.tools, func(t Tool) bool { return t.Name == call.Name })
	if i < 0 {
		p.problem = fmt.Errorf("there is no tool %.80q; the tools are %s", call.Name, r.names())
		return nil
	}
	tool := &r.tools[i]
	p.tool = tool.Name
	p.key = strconv.Itoa(turn) + "." + strconv.Itoa(index) + "." + tool.Name
	parsed, err := decodeRestored(r.redactor, call.Arguments, tool.parse)
	if err != nil {
		p.problem = fmt.Errorf("the arguments are wrong: %w", err)
		return nil
	}
	p.invocation = parsed
	if len(r.guards) == 0 && !tool.effect {
		return nil
	}
	arguments, err := p.arguments()
	if err != nil {
		p.problem = err
		return nil
	}
	guarded, err := runGuards(ctx, r.guards, Passage{Stage: Arguments, Tool: tool.Name, Text: arguments})
	if err != nil {
		return err
	}
	if guarded != arguments {
		if err := p.replace(guarded); err != nil {
			return permanent(ErrGuardrail, "a guard changed the arguments of %s into ones that do not fit: %w", tool.Name, err)
		}
		p.guarded = guarded
		arguments, p.problem = p.arguments()
	}
	if !tool.effect {
		return nil
	}
	p.key = r.effectKey(tool.Name, guarded)
	refusal, err := r.past.holdBack(ctx, p.key, tool.Name, arguments)
	if refusal != "" {
		p.problem = cmp.Or(p.problem, errors.New(refusal))
	}
	return err
}

// effectKey names an effect by what it does and not by its turn, so that an
// agent which is retried, and takes other turns, still does not repeat it.
func (r *toolRunner) effectKey(tool, arguments string) string {
	sum := sha256.Sum256([]byte(tool + "\x00" + arguments))
	digest := fmt.Sprintf("%x", sum[:8])
	if r.effects == nil {
		r.effects = map[string]int{}
	}
	r.effects[digest]++
	return fmt.Sprintf("%s.%d.%s", digest, r.effects[digest], tool)
}

func (r *toolRunner) names() string {
	names := make([]string, len(r.tools))
	for i, t := range r.tools {
		names[i] = t.Name
	}
	return strings.Join(names, ", ")
}

// runOne makes one pending call, and fills in its result.
func (r *toolRunner) runOne(ctx context.Context, res toolResults, i int) error {
	p, ref := &r.pending[i], &res.refs[i]
	text, journaled, err := "", false, p.problem
	if err == nil {
		text, journaled, err = p.call(ctx, p.key)
		if err != nil && (ctx.Err() != nil || stopsAgent(err)) {
			return err
		}
	}
	if err != nil {
		ref.IsError = true
		text = "Error: " + messageOf(err)
	}
	// The guards see all of it, so that the cap cannot split what they look for.
	shown, err := runGuards(ctx, r.guards, Passage{Stage: ToolResult, Tool: p.tool, Text: text})
	if err != nil {
		return err
	}
	r.voice.sayResult(i, shown, ref.IsError)
	res.texts[i] = shown
	p.intact = journaled && shown == text
	return nil
}

// stopsAgent reports whether a tool's error is not the model's to deal with.
func stopsAgent(err error) bool {
	return reins.OverBudget(err) || errors.Is(err, ErrGuardrail) || errors.Is(err, ErrModelRequired) ||
		errors.Is(err, reins.ErrUnfinished) || errors.Is(err, reins.ErrInDoubt) || errors.Is(err, reins.ErrStoreRequired)
}

// messageOf returns an error's text without its address, which means nothing to a model.
func messageOf(err error) string {
	if e, ok := errors.AsType[*reins.Error](err); ok {
		return e.Message
	}
	return err.Error()
}

// truncate cuts a text to a limit and makes it valid UTF-8, so that what is stored is what is sent.
func truncate(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s\n[cut off: the result has %d bytes and the limit is %d]", strings.ToValidUTF8(text[:limit], ""), len(text), limit)
	}
	if !utf8.ValidString(text) {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	return text
}
