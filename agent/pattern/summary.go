package pattern

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/speech"
)

const (
	// firstKey is the key under which [agent.Ask] journals its calls. The runs of the first release have it.
	firstKey = "model"
	// messageSize is the size of message that [agent.Ask] has a budget for.
	messageSize = 256 << 10
	// maxAsks is how often a step asks its model, with half as much each time that the prompt is too long.
	maxAsks = 4
	// shownProgress is how many of a ledger's newest entries are shown beside a summary.
	shownProgress = 20
)

// A shortenable is a value with a conversation, whose first turns a model can be shown as a summary.
type shortenable interface {
	conversation() Conversation
	shortened(summary string, turns int) json.RawMessage
}

// askAbout is [ask] for a value with a conversation, which is shortened if it is too long for the model.
func askAbout[In shortenable, Out any](name, instructions, role string, choices map[string][]string) reins.Step[In, Out] {
	q, hooks := question[In, Out](instructions, role, choices), agent.Internal(sibling.Key{})
	budget := hooks.WithSummaries(q.BudgetFor(messageSize))
	budget.Turns += maxAsks - 1
	return reins.Func(name, func(ctx context.Context, in In) (none Out, _ error) {
		remarks := in.conversation().remarks()
		var tooLong *speech.Abstract
		for key, asked := firstKey, 1; ; asked++ {
			abstract, err := hooks.Shorten(ctx, key, remarks, tooLong)
			if err != nil {
				return none, err
			}
			out, _, err := showing(q, abstract).Ask(ctx, key, in)
			canShorten := abstract.Remarks < len(remarks)-1 && len(remarks) > 2 // The task and the last turn stay.
			if !errors.Is(err, agent.ErrContextFull) || !canShorten || asked == maxAsks {
				return out, err
			}
			key, tooLong = fmt.Sprint("shorter-", asked), &abstract
		}
	}).UsesModel(q.Use()).Budget(budget)
}

// showing returns a question whose model is shown a summary, if there is one, in place of the turns that it stands for.
func showing[In shortenable, Out any](q agent.Question[In, Out], a speech.Abstract) agent.Question[In, Out] {
	if turns := a.Remarks - 1; turns > 0 {
		q.Prompt = func(in In) string { return string(in.shortened(a.Text, turns)) }
	}
	return q
}

// remarks returns the task and then the turns, so that whoever summarises them knows what they are for.
func (c Conversation) remarks() []sibling.Remark {
	remarks := append(make([]sibling.Remark, 0, 1+len(c.Turns)), sibling.Remark{Speaker: "the task", Text: c.Task})
	for _, turn := range c.Turns {
		remarks = append(remarks, sibling.Remark(turn))
	}
	return remarks
}

func (c Conversation) conversation() Conversation { return c }
func (l Ledger) conversation() Conversation       { return l.Conversation }

// Both forms put first what changes least, so that a provider can serve it from its cache.

func (c Conversation) shortened(summary string, turns int) json.RawMessage {
	c.Turns = c.Turns[turns:]
	text, _ := plainjson.Line(struct { // It holds only texts.
		Task    string `json:"task"`
		Summary string `json:"summary_of_earlier_turns"`
		Conversation
	}{c.Task, summary, c})
	return text
}

func (l Ledger) shortened(summary string, turns int) json.RawMessage {
	l.Progress = l.Progress[max(len(l.Progress)-shownProgress, 0):]
	text, _ := plainjson.Line(struct { // It holds only texts, truth values and JSON.
		Shortened json.RawMessage `json:"conversation"`
		Ledger
	}{l.Conversation.shortened(summary, turns), l})
	return text
}
