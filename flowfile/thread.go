package flowfile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
)

// This file has what a flow needs to take part in a conversation.

type saySpec struct {
	Message scalar `yaml:"message" doc:"What the user said, unless an earlier step has added it to the thread"`
	Reply   scalar `yaml:"reply,shorthand" need:"" doc:"The answer"`
}

// say wires a step that answers in the thread with no model. Its result is the reply.
func (c *compiler) say(at cursor, s *stepSpec) cursor {
	if n := textfile.Get(&s.Self, "say"); n.Kind == yaml.MappingNode {
		c.require(n, "reply")
	}
	message, reply := c.text(&s.Say.Message, at.vars, false), c.text(&s.Say.Reply, at.vars, false)
	step := reins.Func(s.Name.Value, func(ctx context.Context, scope *expr.Scope) (Value, error) {
		f := &renderer{Scope: scope}
		heard, said := message.plain(f), reply.plain(f)
		if f.err != nil {
			return Value{}, f.err
		}
		return data.Native(said), chat.Say(ctx, heard, said)
	})
	return bind(c, at, reins.Then(at.wire, step), c.variable(s), data.Of(data.String), data.From[Value])
}

// oneOf returns the value of a key that takes one of some words, or "" if it has none of them.
func oneOf[Word ~string](c *compiler, key string, given *scalar, words ...Word) Word {
	if !isSet(&given.Node) || slices.Contains(words, Word(given.Value)) {
		return Word(given.Value)
	}
	var known []string
	for _, word := range words {
		known = append(known, string(word))
	}
	if !c.Has(&given.Node) {
		c.Errorf(&given.Node, "%s cannot be %.40q; %s", key, given.Value, textfile.Advise(given.Value, "values", known))
	}
	return ""
}

// whenBusy gives the flow that has been built its file's choice for a thread that is busy.
func (c *compiler) whenBusy() {
	overlap := oneOf(c, "when_busy", &c.spec.WhenBusy, reins.Queue, reins.Refuse, reins.Interrupt)
	if c.flow.Flow != nil {
		c.flow.Flow = c.flow.WhenBusy(overlap)
	}
}

// conversation compiles what a model sees of the messages before its own.
func (c *compiler) conversation(t *modelAction, vars *expr.Vars) {
	t.history = oneOf(c, "history", &t.History, agent.Thread, agent.ReadThread)
	text := data.Of(data.String)
	message := data.ObjectOf(data.Field{Name: "role", Type: text}, data.Field{Name: "text", Type: text})
	t.earlier = c.optional(&t.Earlier, vars, data.ListOf(message))
}

// messageOf returns the user's message. It is JSON, in which no text can pose as another
// field, except that a text in a conversation stands as it was written.
func (t *modelAction) messageOf(s *expr.Scope) (string, error) {
	if t.history != "" || t.earlier != nil {
		return textOrJSON(&t.message, s)
	}
	message, err := jsonOf(&t.message, s)
	return string(message), err
}

// earlierOf returns the messages that a step's caller has kept.
func (t *modelAction) earlierOf(s *expr.Scope) ([]model.Message, error) {
	value, err := t.earlier.Eval(s)
	if err != nil {
		return nil, err
	}
	return data.To[[]model.Message](value)
}

// splitInstructions compiles inline instructions. The lines before the first expression are the
// author's alone, so they are kept apart from the rest, which is guarded and masked as input is.
func (c *compiler) splitInstructions(t *modelAction, vars *expr.Vars) {
	whole := c.text(&t.Instructions, vars, false)
	if len(whole.parts) == 0 {
		return
	}
	opening := whole.parts[0].Literal
	if len(whole.parts) == 1 && opening != "" {
		t.fixed = opening
		return
	}
	lineStart := strings.LastIndex(opening, "\n") + 1
	t.fixed = strings.TrimSpace(opening[:lineStart])
	whole.parts[0].Literal = opening[lineStart:]
	t.varying = &whole
}

// varyingOf returns the instructions that depend on values. Each value is put on one
// line, so that it cannot pose as a paragraph of the author's.
func (t *modelAction) varyingOf(s *expr.Scope) (string, error) {
	f := &renderer{Scope: s}
	text := t.varying.render(f, func(_, value string) string { return strings.Join(strings.Fields(value), " ") })
	return text, f.err
}

// A guarding says which of a model's texts are screened.
type guarding int

const (
	guardNone guarding = iota
	guardInput
	guardAll
)

func (g *guarding) UnmarshalYAML(n *yaml.Node) error {
	var all bool
	switch {
	case n.Value == "input":
		*g = guardInput
	case textfile.Store(n, &all) != nil:
		return errors.New("expected true, false or input")
	case all:
		*g = guardAll
	}
	return nil
}

// guards returns an agent's guards. An answer that no guard checks can be streamed.
func (g guarding) guards() []agent.Guard {
	switch g {
	case guardInput:
		return []agent.Guard{agent.Screen(agent.Input, agent.Arguments, agent.ToolResult)}
	case guardAll:
		return []agent.Guard{agent.Screen()}
	default:
		return nil
	}
}
