package pattern

import "github.com/reins/reins"

// A Reply is a turn in a [Handoff].
type Reply struct {
	Text string `json:"text" jsonschema:"the answer, or a note for whoever takes over"`
	To   string `json:"to" jsonschema:"who takes over, or done if the text is the answer"`
}

// Handoff starts with the first agent, and lets each answer or name another to
// take over, for up to turns turns. On done, the last turn is the answer. It fails
// with [ErrUnknownAgent] or [ErrNoAnswer].
func Handoff(w reins.Wire[Conversation], name string, turns int, team ...reins.Step[Conversation, Reply]) (done, exhausted reins.Wire[Conversation]) {
	members := names(team)
	first := reins.Then(w, fallible(name+"-start", func(c Conversation) (Conversation, error) { return c.giveTurn(members[0], members) }))
	return reins.Loop(first, name, turns, func(c reins.Wire[Conversation]) (again, done reins.Wire[Conversation]) {
		c = reins.Then(reins.Join(c, takeTurn(c, name, team)), goingOn("add-turn", firstOf, func(p reins.Pair[Conversation, Reply]) (Conversation, error) {
			c := p.A.withTurns(Turn{Speaker: p.A.Next, Text: p.B.Text})
			if p.B.To == Done {
				return c, requireText(p.B.Text, "the answer of "+p.A.Next)
			}
			return c.giveTurn(p.B.To, members)
		}))
		reply := reins.Switch(c, "reply-kind")
		done = reply.Case("answer", func(c Conversation) bool { return c.Next == "" })
		return reply.Default("handoff"), done
	})
}
