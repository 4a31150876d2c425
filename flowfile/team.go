package flowfile

import (
	"github.com/reins/reins"
	"github.com/reins/reins/agent/pattern"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
)

type handoffSpec struct {
	Turns count      `yaml:"turns" need:""`
	Team  []partSpec `yaml:"team" need:"" doc:"Each returns text, and to: another's name or done"`
}

type chatSpec struct {
	Rounds count      `yaml:"rounds" need:""`
	Choose partSpec   `yaml:"choose" need:"" doc:"Returns who speaks next, or done"`
	Team   []partSpec `yaml:"team" need:""`
}

type magenticSpec struct {
	Plans  count        `yaml:"plans" need:""`
	Rounds count        `yaml:"rounds" need:"" doc:"For each plan"`
	Stalls count        `yaml:"stalls" need:"" doc:"Turns with no advance that call for a new plan"`
	Plan   partSpec     `yaml:"plan" need:"" doc:"Returns facts and steps"`
	Check  partSpec     `yaml:"check" need:"" doc:"Returns reason, advancing, next, and instruction or answer"`
	Review *requestSpec `yaml:"review" doc:"A person reviews each plan"`
	Team   []partSpec   `yaml:"team" need:""`
}

type conversation = pattern.Conversation

// task starts a conversation on what the pattern is given: a text, or any other value as JSON.
func (p patternCompiler) task() reins.Wire[conversation] {
	return reins.Derive(p.at.wire, func(s *expr.Scope) (conversation, error) {
		text, err := textOrJSON(&p.given, s)
		return conversation{Task: text}, err
	})
}

func (p patternCompiler) speakers(team []partSpec) []pattern.Speaker {
	speakers, _ := partSteps[conversation, string](p, team, patternType[conversation](), data.Of(data.String))
	return speakers
}

// bindConversation binds the step's variable to a conversation's turns and its answer, which is the
// last turn.
func (p patternCompiler) bindConversation(w reins.Wire[conversation]) cursor {
	type result struct {
		Answer string         `json:"answer"`
		Turns  []pattern.Turn `json:"turns"`
	}
	return bind(p.compiler, p.at, w, p.variable(p.s), patternType[result](), func(t conversation) (Value, error) { return data.From(result{Answer: t.Last(), Turns: t.Turns}) })
}

func (p patternCompiler) sequential() cursor {
	return p.routes(p.s, p.bindConversation(pattern.Sequential(p.task(), p.name, p.speakers(p.s.Sequential)...)))
}

func (p patternCompiler) concurrent() cursor {
	return p.routes(p.s, p.bindConversation(pattern.Concurrent(p.task(), p.name, p.speakers(p.s.Concurrent)...)))
}

func (p patternCompiler) handoff() cursor {
	h := p.s.Handoff
	team, _ := partSteps[conversation, pattern.Reply](p, h.Team, patternType[conversation](), patternType[pattern.Reply]().With("to", namesOf(h.Team, pattern.Done)))
	done, exhausted := pattern.Handoff(p.task(), p.name, int(h.Turns), team...)
	return p.routes(p.s, p.bindConversation(done), p.bindConversation(exhausted).exit("exhausted"))
}

func (p patternCompiler) groupChat() cursor {
	g := p.s.GroupChat
	choose, _ := partStep[conversation, string](p, &g.Choose, "choose", patternType[conversation](), namesOf(g.Team, pattern.Done))
	done, exhausted := pattern.GroupChat(p.task(), p.name, int(g.Rounds), choose, p.speakers(g.Team)...)
	return p.routes(p.s, p.bindConversation(done), p.bindConversation(exhausted).exit("exhausted"))
}

func (p patternCompiler) magentic() cursor {
	m, ledger := p.s.Magentic, patternType[pattern.Ledger]()
	var manager pattern.Manager
	manager.Plan, _ = partStep[pattern.Ledger, pattern.Plan](p, &m.Plan, "make-plan", ledger, patternType[pattern.Plan]())
	manager.Check, _ = partStep[pattern.Ledger, pattern.Progress](p, &m.Check, "check-progress", ledger, patternType[pattern.Progress]().With("next", namesOf(m.Team, pattern.Done)))
	bounds, team := pattern.Bounds{Plans: int(m.Plans), Rounds: int(m.Rounds), Stalls: int(m.Stalls)}, p.speakers(m.Team)
	if textfile.Get(textfile.Get(&p.s.Self, "magentic"), "review") == nil {
		done, exhausted := pattern.Magentic(p.task(), p.name, bounds, manager, team...)
		return p.routes(p.s, bindResult(p, done, nil), bindResult(p, exhausted, nil).exit("exhausted"))
	}
	done, exhausted, refused, expired := pattern.ReviewedMagentic(p.task(), p.name, bounds, p.fixedAsk(m.Review), manager, team...)
	return p.routes(p.s, bindResult(p, done, nil), bindResult(p, exhausted, nil).exit("exhausted"), bindResult(p, refused, nil).exit("refused"), bindResult(p, expired, nil).exit("expired"))
}
