package pattern

import (
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
)

// The steps that repeat in a pattern each pass on the whole conversation. Once that is long,
// they record only what they add to it, and the engine carries the whole without encoding it.
// A result with nothing left out has the JSON of the whole value, which is what the first
// release recorded.

// longConversation is the size in bytes from which results are abridged. A shorter one costs
// little, and is easier to read in a journal if it is whole.
const longConversation = 16 << 10

// An omitted counts the first items of each list that a result leaves out, with the task,
// because its step's input has them. Its JSON is a stored format.
type omitted struct {
	Turns    int `json:"turns"`
	Progress int `json:"progress,omitempty"`
}

// The JSON of these two types begins as [sibling.IsAbridged] expects, unless nothing is omitted.
type (
	abridgedConversation struct {
		Omitted omitted `json:"same_as_input,omitzero"`
		Conversation
	}
	abridgedLedger struct {
		Omitted omitted `json:"same_as_input,omitzero"`
		Ledger
	}
)

func (c Conversation) isLong() bool {
	size := 0
	for _, turn := range c.Turns {
		size += len(`{"speaker":"","text":""},`) + len(turn.Speaker) + len(turn.Text)
		if size >= longConversation {
			return true
		}
	}
	return false
}

// since returns what a conversation adds to the one that it has gone on from.
func (c Conversation) since(before Conversation) (Conversation, omitted) {
	if !before.isLong() {
		return c, omitted{}
	}
	c.Task, c.Turns = "", c.Turns[len(before.Turns):]
	return c, omitted{Turns: len(before.Turns)}
}

// after is the inverse of [Conversation.since].
func (c Conversation) after(before Conversation, o omitted) Conversation {
	if o.Turns > 0 {
		c.Task, c.Turns = before.Task, slices.Concat(before.Turns, c.Turns)
	}
	return c
}

// goingOn returns a pure step whose result goes on from the conversation in its input.
func goingOn[In any](name string, before func(In) Conversation, fn func(In) (Conversation, error)) reins.Step[In, Conversation] {
	abridge := func(in In) (a abridgedConversation, _ error) {
		c, err := fn(in)
		if err == nil {
			a.Conversation, a.Omitted = c.since(before(in))
		}
		return a, err
	}
	expand := func(in In, a abridgedConversation) Conversation { return a.after(before(in), a.Omitted) }
	return abridging(name, abridge, expand, Conversation.clone)
}

// ledgerGoingOn is [goingOn] for a step that adds to a ledger's conversation and progress.
func ledgerGoingOn[In any](name string, before, fn func(In) Ledger) reins.Step[In, Ledger] {
	abridge := func(in In) (abridgedLedger, error) {
		a, was := abridgedLedger{Ledger: fn(in)}, before(in)
		a.Conversation, a.Omitted = a.Conversation.since(was.Conversation)
		if a.Omitted.Turns > 0 {
			a.Progress, a.Omitted.Progress = a.Progress[len(was.Progress):], len(was.Progress)
		}
		return a, nil
	}
	expand := func(in In, a abridgedLedger) Ledger {
		l, was := a.Ledger, before(in)
		l.Conversation = l.Conversation.after(was.Conversation, a.Omitted)
		if a.Omitted.Progress > 0 {
			l.Progress = slices.Concat(was.Progress, l.Progress)
		}
		return l
	}
	return abridging(name, abridge, expand, Ledger.clone)
}

// abridging returns a pure step that records what abridge gives. Each reader of its wire gets
// a clone of what expand makes of that.
func abridging[In, Abridged, Out any](name string, abridge func(In) (Abridged, error), expand func(In, Abridged) Out, clone func(Out) Out) (step reins.Step[In, Out]) {
	reins.Internal(sibling.Key{}).Abridge(&step, new(fallible(name, abridge)), func(in, abridged any) func() any {
		whole := expand(in.(In), abridged.(Abridged))
		return func() any { return clone(whole) }
	})
	return step
}

func (c Conversation) clone() Conversation {
	c.Turns = slices.Clone(c.Turns)
	return c
}

func (l Ledger) clone() Ledger {
	l.Conversation, l.Progress, l.Feedback = l.Conversation.clone(), slices.Clone(l.Progress), slices.Clone(l.Feedback)
	l.Plan = Plan{Facts: slices.Clone(l.Plan.Facts), Steps: slices.Clone(l.Plan.Steps)}
	return l
}

// firstOf returns the conversation that a step has been given beside another step's result.
func firstOf[T any](p reins.Pair[Conversation, T]) Conversation { return p.A }
