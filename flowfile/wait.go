package flowfile

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
)

// An awaited says which event a wait takes, and until when. It is worked out before the
// wait, where an expression that fails can say why.
type awaited struct {
	Key string   `json:"key"`
	Due deadline `json:"due,omitzero"`
}

func (c *compiler) wait(at cursor, s *stepSpec) cursor {
	if s.Wait == nil || !c.require(textfile.Get(&s.Self, "wait"), "event", "key") {
		return c.faultyStep(at, s)
	}
	c.checkDeadline(&s.Wait.deadlineSpec)
	t := cmp.Or(c.declared(&s.Returns), data.Of(data.Any))
	match := reins.Match[awaited]{
		Key:      func(a awaited) string { return a.Key },
		Deadline: s.Wait.Deadline.fixed,
		Role:     s.Wait.Role.Value,
		Schema:   string(t.SchemaFor(data.Dropping)),
		Admit: func(payload json.RawMessage) (json.RawMessage, error) {
			v, err := data.Raw(payload).As(t, data.Dropping)
			if err != nil {
				return nil, err
			}
			return v.MarshalJSON()
		},
	}
	if s.Wait.fromData() != nil {
		match.Until = func(a awaited) time.Time { return a.Due.time() }
	}
	in := reins.Derive(at.wire, c.awaited(s.Wait, at.vars))
	received, expired := reins.Wait(in, s.Name.Value, reins.Mailbox[Value](s.Wait.Event.Value), match)
	main := bind(c, at, received, c.variable(s), t, func(r reins.Received[awaited, Value]) (Value, error) { return r.Event, nil })
	return c.routes(s, main, follow(at, expired).exit("expired"))
}

// awaited compiles a wait's key and its deadline.
func (c *compiler) awaited(w *waitSpec, vars *expr.Vars) func(*expr.Scope) (awaited, error) {
	keyIn := c.eventKey(&w.Key, vars)
	deadlineIn := c.deadline(&w.deadlineSpec, vars)
	return func(s *expr.Scope) (a awaited, err error) {
		a.Key, err = keyIn(s)
		if err == nil && deadlineIn != nil {
			a.Due, err = deadlineIn(s)
		}
		return a, err
	}
}

// eventKey compiles a key. One with no expression is taken as it is spelt, so 007 keeps its zeros.
func (c *compiler) eventKey(key *scalar, vars *expr.Vars) func(*expr.Scope) (string, error) {
	const allowed = "a text or a whole number"
	if isSet(&key.Node) && key.Value == "" {
		c.Errorf(&key.Node, "an event's key cannot be empty")
	}
	if !strings.Contains(key.Value, "${") {
		return func(*expr.Scope) (string, error) { return key.Value, nil }
	}
	value, origin := c.Template(&key.Node, vars, nil), c.Origin(&key.Node)
	if kind := value.Type.Kind; kind != data.String && kind != data.Integer && kind != data.Any {
		c.Errorf(&key.Node, "an event's key is %s, and this is of type %.100s", allowed, value.Type)
	}
	return func(s *expr.Scope) (string, error) {
		v, err := value.Eval(s)
		if err != nil {
			return "", err
		}
		_, isWhole := v.Native().(int64)
		if !isWhole && v.String() == "" {
			return "", reins.Errorf(ErrExpression, "%s: the event's key is empty, or is not %s", origin, allowed)
		}
		return expr.TextOf(v.Native())
	}
}
