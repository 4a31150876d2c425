package agent

import (
	"context"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
)

// pastKey carries an agent's past to the agents that it uses as tools. They are not sent it,
// but they must not repeat its effects either.
type pastKey struct{}

// in returns a context from which [pastOf] gives p, unless p is nil.
func (p *past) in(ctx context.Context) context.Context {
	if p == nil {
		return ctx
	}
	return context.WithValue(ctx, pastKey{}, p)
}

func pastOf(ctx context.Context) *past {
	p, _ := ctx.Value(pastKey{}).(*past)
	return p
}

// holdBack returns what to tell the model in place of making a tool's call, if another turn has
// made or proposed the very same, and otherwise "". A user who has seen no answer often just asks again.
//
// The answer is journaled under the call's key, since the other turns go on changing. A step
// that runs again must neither make a call that it held back, nor drop one that it began.
func (p *past) holdBack(ctx context.Context, key, tool, arguments string) (string, error) {
	if p == nil || reins.Internal(sibling.Key{}).TalkOf(ctx).Position("").Thread == "" {
		return "", nil
	}
	look := reins.Func("repeats", func(ctx context.Context, _ struct{}) (string, error) {
		// A turn that has waited for an approval may have been overtaken, and its model does not know by what.
		later, err := chat.Later(ctx)
		if err != nil {
			return "", err
		}
		turns := slices.Concat(p.history.Turns, later)
		for i, turn := range turns {
			isSame := func(e chat.Effect) bool {
				return e.Name == tool && string(e.Arguments) == arguments && e.State != chat.Undone
			}
			same := slices.IndexFunc(turn.Effects, isSame)
			if same >= 0 && (i >= len(p.history.Turns) || isUnsettled(p.history.Turns, i)) {
				return "this was not done again, since the same call from another turn " + effectStates[turn.Effects[same].State] + "; tell the user so", nil
			}
		}
		return "", nil
	})
	return reins.Call(ctx, "repeats."+key, look, struct{}{})
}

// isUnsettled reports whether a turn has not ended, or has effects of which no answer has told.
func isUnsettled(turns []chat.Turn, i int) bool {
	turn := &turns[i]
	if !turn.Status.Ended() {
		return true
	}
	answersSince := func(later chat.Turn) bool { return isAnswered(&later) && !later.Updated.Before(turn.Updated) }
	return len(turn.Effects) > 0 && !isAnswered(turn) && !slices.ContainsFunc(turns[i+1:], answersSince)
}
