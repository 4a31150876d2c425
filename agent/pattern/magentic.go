package pattern

import (
	"slices"
	"strings"

	"github.com/reins/reins"
)

// A Manager leads a [Magentic] team.
type Manager struct {
	// Plan makes the first plan, and another after a stall or a review's feedback.
	Plan reins.Step[Ledger, Plan]
	// Check opens each round: it judges the work so far, and says who works next.
	Check reins.Step[Ledger, Progress]
}

// Bounds limits a [Magentic] team. All are mandatory.
type Bounds struct {
	Plans  int // The most plans, including those that a review sends back.
	Rounds int // The most rounds for each plan. The manager's answer takes one.
	Stalls int // This many turns in a row with no advance call for a new plan.
}

// Magentic has a manager plan the task, direct the team a turn at a time, and
// plan again when the work stalls. Done is the arm NAME-end.answered. It fails
// with [ErrUnknownAgent] or [ErrNoAnswer].
func Magentic(w reins.Wire[Conversation], name string, bounds Bounds, manager Manager, team ...Speaker) (done, exhausted reins.Wire[Ledger]) {
	ended, noPlans := reins.Loop(newLedger(w, name, bounds), name, bounds.Plans, func(l reins.Wire[Ledger]) (again, done reins.Wire[Ledger]) {
		return followPlan(makePlan(l, manager), name, bounds, manager, team)
	})
	end := reins.Switch(ended, name+"-end")
	done = end.Case("answered", inState(Answered))
	return done, reins.Merge(noPlans, end.Default("out-of-rounds"))
}

func newLedger(w reins.Wire[Conversation], name string, bounds Bounds) reins.Wire[Ledger] {
	if bounds.Stalls < 1 {
		return fault[Ledger](w, name, "it needs a bound of at least 1 on Stalls")
	}
	return reins.Then(w, pure(name+"-start", func(c Conversation) Ledger { return Ledger{State: Unplanned, Conversation: c.withTurns()} }))
}

func makePlan(l reins.Wire[Ledger], manager Manager) reins.Wire[Ledger] {
	return reins.Then(reins.Join(l, reins.Then(l, manager.Plan)), fallible("new-plan", func(p reins.Pair[Ledger, Plan]) (Ledger, error) {
		if !slices.ContainsFunc(p.B.Steps, func(s string) bool { return strings.TrimSpace(s) != "" }) {
			return Ledger{}, reins.Errorf(ErrNoAnswer, "the manager's plan has no steps")
		}
		p.A.State, p.A.Plan, p.A.Progress = Proposed, p.B, nil
		return p.A, nil
	}))
}

// followPlan works until the team stalls, or else has the answer or no more rounds.
func followPlan(l reins.Wire[Ledger], name string, bounds Bounds, manager Manager, team []Speaker) (stalled, ended reins.Wire[Ledger]) {
	type entry = reins.Pair[Ledger, Progress]
	members := names(team)
	stopped, noRounds := reins.Loop(l, "rounds", bounds.Rounds, func(l reins.Wire[Ledger]) (again, done reins.Wire[Ledger]) {
		state := reins.Switch(reins.Join(l, reins.Then(l, manager.Check)), "work-state")
		finished := state.Case("finished", func(e entry) bool { return e.B.Next == Done })
		stalling := state.Case("stalled", func(e entry) bool { return e.A.withProgress(e.B, Working).stalls() >= bounds.Stalls })
		open := state.Default("open")

		c := reins.Then(open, goingOn("give-turn", func(e entry) Conversation { return e.A.Conversation }, func(e entry) (Conversation, error) {
			c, err := e.A.Conversation.giveTurn(e.B.Next, members)
			c.Instruction = e.B.Instruction
			return c, err
		}))
		before := func(p reins.Pair[entry, string]) Ledger { return p.A.A }
		again = reins.Then(reins.Join(open, takeTurn(c, name, team)), ledgerGoingOn("add-turn", before, func(p reins.Pair[entry, string]) Ledger {
			l := p.A.A.withProgress(p.A.B, Working)
			l.Conversation = l.Conversation.withTurns(Turn{Speaker: p.A.B.Next, Text: p.B})
			return l
		}))
		return again, reins.Merge(
			reins.Then(stalling, pure("note-stall", func(e entry) Ledger { return e.A.withProgress(e.B, Stalled) })),
			reins.Then(finished, fallible("note-answer", func(e entry) (Ledger, error) {
				e.A.Answer = e.B.Answer
				return e.A.withProgress(e.B, Answered), requireText(e.B.Answer, "the manager's answer")
			})))
	})
	result := reins.Switch(stopped, "plan-result")
	answered := result.Case("answered", inState(Answered))
	return result.Default("stalled"), reins.Merge(answered, noRounds)
}
