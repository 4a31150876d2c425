package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/model"
	"github.com/reins/reins/prompt"
)

// An Agent has a model work on an In, with tools, until it answers with an Out.
// Each model and tool call is journaled, so after a restart it goes on at the
// call where it stopped. The turns so far stand as they were recorded, even if the
// agent's prompt or settings have changed since.
//
// If Out is a string, the answer is the model's prose. Otherwise its JSON Schema
// comes from Out: a `jsonschema` tag describes a field, omitempty makes it
// optional, and a string type with a method Enum() []string allows those values
// only. A bad answer gets one repair.
type Agent[In, Out any] struct {
	// Instructions is the system prompt. The schema is added to it.
	Instructions string
	// Template replaces Instructions with a prompt file, which users can replace and sign.
	Template *prompt.Template
	// InstructionsFor, if set, adds to the instructions what depends on the input, such as the
	// customer's plan. Its text passes the same guards and mask as the user's message.
	InstructionsFor func(In) string
	// Prompt writes the user's message. By default that is the whole input as
	// JSON, in which no text can pose as another field or turn.
	Prompt func(In) string
	// Images and Documents, if set, give pictures and PDFs to go with that message.
	Images    func(In) []model.Image
	Documents func(In) []model.File
	// History has the agent see the earlier turns of its run's thread. When they fill half of
	// its window, it has its model summarise the oldest.
	History History
	// Earlier, if set, gives messages to put before the user's, for a caller that keeps the
	// conversation itself. Their texts pass the same guards and mask, and are journaled
	// with each run. The oldest are left out if they fill half of the window.
	Earlier func(In) []model.Message
	// Continue, if it returns a run's id, starts from the conversation that this
	// step last finished in that run, which must be of the same flow and tenant.
	Continue func(In) string
	// Baseline answers when the model is [model.Offline], and never in place of a model
	// that fails. With no Baseline, an offline step fails with [ErrModelRequired].
	Baseline func(In) (Out, error)
	// Validate, if set, checks an answer that fits its type, and the baseline's too.
	// The model is shown its error, for the repair. It runs again on recovery, so it
	// must give the same result for the same values.
	Validate func(In, Out) error
	// Choices limits text fields of Out, by their JSON names, to values that are
	// known only when the program runs.
	Choices map[string][]string
	// Schema is the answer's JSON Schema, for an Out that holds any JSON. It has no
	// references or combinations.
	Schema json.RawMessage
	// Prepare, if set, runs first. It returns the context that the tools get, or an
	// error that fails the step.
	Prepare func(context.Context, In) (context.Context, error)

	// Mask, if set, returns a new masker on each call. The model then sees tokens
	// for the personal data in the prompt and in tools' results and errors, and
	// code restores them in tools' arguments and in the answer. Agents used as
	// tools inherit it. Files and Continue are faults under it.
	Mask func(In) Masker
	// ShowCredentials lets the model see keys, tokens and passwords. By default it
	// sees a placeholder for each one in the instructions, the prompt and tools' results,
	// and code restores it in tools' arguments and in the answer.
	ShowCredentials bool

	// Tools are the steps that the model may call.
	Tools []Tool
	// Guards check the text that goes to the model and comes from it, at each [Stage].
	Guards []Guard
	// Budget covers the agent and the agents that it uses as tools. Zero turns
	// means 20. Zero tool calls, tokens and time mean 8, 200,000 and five minutes
	// for each turn. Zero money means no limit.
	Budget reins.Budget
	// MaxResult is the most bytes of a tool's result that the model is shown; 0
	// means 32 KiB. The journal has all of it.
	MaxResult int

	// Model replaces the run's model, even if that is offline.
	Model model.Model
	// The next six fields override the [model.Settings] that the model is managed with.
	//
	// MaxTokens caps each reply, reasoning included, and a reply that reaches it
	// fails the step. With none set, the cap is 32,000, or less under a tight
	// budget, and a reply that reaches it is asked for once more at a higher cap.
	MaxTokens   int
	Effort      model.Effort
	Temperature *float64
	// Timeout limits each attempt at a model call. The default is five minutes.
	Timeout time.Duration
	// Context is the model's window in tokens. The conversation is shortened to
	// leave room there for a reply or, with none set, at 100,000 tokens.
	Context int
	// Headers gives HTTP headers for each attempt at a call, so it can read a secret.
	// They are not journaled, nor sent to a fallback, which may be another vendor's.
	Headers func(context.Context, In) (map[string]string, error)
	// Retry applies to each model call that fails in a way that may pass. By default
	// an outage or a rate limit is waited out for the model's patience, or an hour,
	// and other failures get 3 attempts. With Attempts and no Patience, every
	// failure uses an attempt.
	Retry reins.Retry
}

// Step returns the agent as a step, which needs no timeout or retry of its own.
// Reaching a limit fails it with that limit's code, such as [reins.ErrTurnLimit].
func (a Agent[In, Out]) Step(name string) reins.Step[In, Out] {
	return StepWith(name, a, answerOnly[In, Out])
}

func answerOnly[In, Out any](_ context.Context, _ In, out Out, _ Record) (Out, error) {
	return out, nil
}

// A Record says how an answer came about. Code keeps it, so it holds whatever the model claims.
type Record struct {
	// Model names the model that gave the answer, which may be a fallback or "offline".
	Model string
	// Tools lists the tool calls in the order that the model asked for them.
	Tools []ToolUse
}

// A ToolUse is a call of a tool, and what the model was told of it.
type ToolUse struct {
	Name, Text string
	Failed     bool
}

// StepWith is like [Agent.Step], but finish makes the step's result from the input,
// the model's answer and the record.
func StepWith[In, Out, Result any](name string, a Agent[In, Out], finish func(context.Context, In, Out, Record) (Result, error)) reins.Step[In, Result] {
	b := &a.Budget
	b.Turns = cmp.Or(b.Turns, defaultTurns)
	b.ToolCalls = cmp.Or(b.ToolCalls, 8*b.Turns)
	b.Tokens = cmp.Or(b.Tokens, 200_000*int64(b.Turns))
	b.Time = cmp.Or(b.Time, 5*time.Minute*time.Duration(b.Turns))
	a.Tools = slices.Clone(a.Tools)
	a.Guards = slices.Clone(a.Guards)

	step := newStep(name, "m", a, finish).Budget(a.History.withSummaries(*b))
	for _, tool := range a.Tools {
		if tool.step != nil {
			step = step.Tools(tool.step)
		}
	}
	return step
}

// AsTool returns the agent as another agent's tool, whose arguments are an In.
// It has a conversation of its own, and spends from both budgets.
func (a Agent[In, Out]) AsTool(name, description string) Tool {
	return NewTool(a.Step(name), description)
}

// newStep returns a step that runs the agent. key names its model calls in the journal,
// so each caller's key is stored and cannot change.
func newStep[In, Out, Result any](name, key string, a Agent[In, Out], finish func(context.Context, In, Out, Record) (Result, error)) reins.Step[In, Result] {
	answer, err := a.compile()
	return reins.Func(name, func(ctx context.Context, in In) (none Result, _ error) {
		var record Record
		out, err := a.run(ctx, key, in, answer, &record)
		if err != nil {
			return none, err
		}
		return finish(ctx, in, out, record)
	}).UsesModel(a.modelUse()).Faulty(err)
}

func (a *Agent[In, Out]) modelUse() reins.ModelUse {
	use := reins.ModelUse{Model: a.Model, Thread: a.History == Thread}
	if a.Template != nil && a.Template.File() != nil {
		use.PromptName = a.Template.File().Name()
		use.PromptSource = a.Template.File().Source()
	}
	return use
}

func (a *Agent[In, Out]) settings() model.Settings {
	return model.Settings{MaxTokens: a.MaxTokens, Effort: a.Effort, Temperature: a.Temperature, Timeout: a.Timeout, Context: a.Context}
}

// withAttempts gives a policy for a model's calls its default number of attempts.
func withAttempts(retry reins.Retry) reins.Retry {
	retry.Attempts = cmp.Or(retry.Attempts, 3)
	return retry
}

func (a *Agent[In, Out]) answerSchema() (*schema.Answer[Out], error) {
	if a.Schema != nil {
		return schema.NewAnswerOf[Out](a.Schema, a.Choices)
	}
	return schema.NewAnswerAmong[Out](a.Choices)
}

// message returns the user's message for an input.
func (a *Agent[In, Out]) message(in In) (string, error) {
	if a.Prompt != nil {
		return a.Prompt(in), nil
	}
	text, err := plainjson.Line(in)
	if err != nil {
		return "", reins.Permanent(fmt.Errorf("writing the prompt: %w", err))
	}
	return string(text), nil
}

// compile checks the agent, and returns the schema of its answer.
func (a *Agent[In, Out]) compile() (*schema.Answer[Out], error) {
	answer, err := a.answerSchema()
	if err != nil {
		err = fmt.Errorf("its answer cannot be described to a model: %w", err)
	}
	errs := []error{err}
	if a.Template != nil {
		errs = append(errs, a.Template.Err())
		if a.Instructions != "" {
			errs = append(errs, errors.New("it has both Instructions and a Template"))
		}
	}
	if a.Mask != nil {
		errs = append(errs, a.checkMaskable())
	}
	errs = append(errs, a.settings().Check(), a.History.check())
	if a.Continue != nil && (a.History != "" || a.Earlier != nil) {
		errs = append(errs, errors.New("it cannot have Continue beside History or Earlier"))
	}
	if a.MaxResult < 0 {
		errs = append(errs, errors.New("MaxResult must not be negative"))
	}
	for m := a.Model; a.Budget.Money > 0 && !model.IsOffline(m); m = model.FallbackOf(m) {
		if _, known := model.PriceOf(m); !known {
			errs = append(errs, fmt.Errorf("it has a limit on money, and the price of %s is unknown", m.Name()))
		}
	}
	names := map[string]bool{}
	for _, tool := range a.Tools {
		errs = append(errs, tool.check())
		if names[tool.Name] {
			errs = append(errs, fmt.Errorf("two tools are named %q", tool.Name))
		}
		names[tool.Name] = true
	}
	return answer, errors.Join(errs...)
}
