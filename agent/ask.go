package agent

import (
	"context"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/model"
	"github.com/reins/reins/prompt"
)

// A Question asks a model about an In and takes an Out for an answer. It is an
// [Agent] with no tools, and each field means what it does there.
type Question[In, Out any] struct {
	Instructions    string
	Template        *prompt.Template
	InstructionsFor func(In) string
	Prompt          func(In) string
	History         History
	Earlier         func(In) []model.Message
	Images          func(In) []model.Image
	Documents       func(In) []model.File
	Baseline        func(In) (Out, error)
	Validate        func(In, Out) error
	Choices         map[string][]string
	Mask            func(In) Masker
	Guards          []Guard

	ShowCredentials bool

	Model       model.Model
	MaxTokens   int
	Effort      model.Effort
	Temperature *float64
	Timeout     time.Duration
	Context     int
	Headers     func(context.Context, In) (map[string]string, error)
	Retry       reins.Retry
}

func (q Question[In, Out]) agent() Agent[In, Out] {
	return Agent[In, Out]{
		Instructions:    q.Instructions,
		Template:        q.Template,
		InstructionsFor: q.InstructionsFor,
		Prompt:          q.Prompt,
		History:         q.History,
		Earlier:         q.Earlier,
		Images:          q.Images,
		Documents:       q.Documents,
		Baseline:        q.Baseline,
		Validate:        q.Validate,
		Choices:         q.Choices,
		Mask:            q.Mask,
		Guards:          q.Guards,
		ShowCredentials: q.ShowCredentials,
		Model:           q.Model,
		MaxTokens:       q.MaxTokens,
		Effort:          q.Effort,
		Temperature:     q.Temperature,
		Timeout:         q.Timeout,
		Context:         q.Context,
		Headers:         q.Headers,
		Retry:           q.Retry,
	}
}

// Ask returns a step that asks q. Timeouts and retries are set in q and apply
// to its model calls, so the step needs none of its own. Its budget is
// [Question.BudgetFor] a message of 256 KiB.
func Ask[In, Out any](name string, q Question[In, Out]) reins.Step[In, Out] {
	return newStep(name, "model", q.agent(), answerOnly[In, Out]).Budget(q.History.withSummaries(q.BudgetFor(256 << 10)))
}

// Use describes q to [reins.Step.UsesModel], for a step that calls [Question.Ask].
func (q Question[In, Out]) Use() reins.ModelUse {
	a := q.agent()
	return a.modelUse()
}

// BudgetFor is [Agent.BudgetFor], for a step that asks q once.
func (q Question[In, Out]) BudgetFor(size int) reins.Budget { return q.agent().BudgetFor(size) }

// Ask asks q from inside a step that has declared [reins.Step.UsesModel]. The
// call is journaled under key, and any further ones under key + ".2" and so on.
func (q Question[In, Out]) Ask(ctx context.Context, key string, in In) (out Out, record Record, err error) {
	a := q.agent()
	answer, err := a.compile()
	if err != nil {
		return out, record, permanent(reins.ErrInvalid, "the question is faulty: %w", err)
	}
	out, err = a.run(ctx, key, in, answer, &record)
	return out, record, err
}
