package pattern

import "github.com/reins/reins"

// Sequential gives each agent one turn, in order. Each sees what came before it.
func Sequential(w reins.Wire[Conversation], name string, team ...Speaker) reins.Wire[Conversation] {
	if len(team) == 0 {
		return fault[Conversation](w, name, "the team needs at least one agent")
	}
	for _, member := range team {
		step := prefixed(name, member)
		w = reins.Then(reins.Join(w, reins.Then(w, step)), goingOn(step.Name()+"-turn", firstOf, func(p reins.Pair[Conversation, string]) (Conversation, error) {
			return p.A.withTurns(Turn{Speaker: member.Name(), Text: p.B}), nil
		}))
	}
	return w
}

// Concurrent gives each agent one turn, all at once, so none sees another's. The
// step NAME adds the turns in the order of the team.
func Concurrent(w reins.Wire[Conversation], name string, team ...Speaker) reins.Wire[Conversation] {
	stepNames := names(team)
	return reins.Then(reins.Join(w, fanOut(w, name, team)), pure(name, func(p reins.Pair[Conversation, []string]) Conversation {
		turns := make([]Turn, len(p.B))
		for i, text := range p.B {
			turns[i] = Turn{Speaker: stepNames[i], Text: text}
		}
		return p.A.withTurns(turns...)
	}))
}
