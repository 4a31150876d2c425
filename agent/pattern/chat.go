package pattern

import "github.com/reins/reins"

// GroupChat asks choose, up to rounds times, who speaks next or whether the task
// is [Done]; so a chat that is done has had fewer turns than rounds. It fails with
// [ErrUnknownAgent], or with [ErrNoAnswer] if it is done with no last word.
func GroupChat(w reins.Wire[Conversation], name string, rounds int, choose reins.Step[Conversation, string], team ...Speaker) (done, exhausted reins.Wire[Conversation]) {
	type spoken = reins.Pair[Conversation, string]
	members := names(team)
	return reins.Loop(w, name, rounds, func(c reins.Wire[Conversation]) (again, done reins.Wire[Conversation]) {
		choice := reins.Switch(reins.Join(c, reins.Then(c, choose)), "chat-state")
		done = reins.Then(choice.Case("finished", func(p spoken) bool { return p.B == Done }), fallible("end-chat", func(p spoken) (Conversation, error) {
			return p.A.withTurns(), requireText(p.A.Last(), "the last turn")
		}))
		c = reins.Then(choice.Default("open"), goingOn("give-turn", firstOf, func(p spoken) (Conversation, error) { return p.A.giveTurn(p.B, members) }))
		again = reins.Then(reins.Join(c, takeTurn(c, name, team)), goingOn("add-turn", firstOf, func(p spoken) (Conversation, error) {
			return p.A.withTurns(Turn{Speaker: p.A.Next, Text: p.B}), nil
		}))
		return again, done
	})
}
