package flowfile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
)

func (c *compiler) askOf(r *requestSpec) reins.Ask {
	if r == nil {
		return reins.Ask{}
	}
	if slices.Contains(strings.Fields("true false yes no"), strings.ToLower(r.Role.Value)) {
		c.Errorf(&r.Role.Node, "this names the role of those who decide, such as approver, and is no yes or no")
	}
	return reins.Ask{Role: r.Role.Value, Deadline: r.Deadline.Duration, Need: reins.Need{Approvers: r.Approvers, People: int(r.People), NotRequester: r.NotRequester}}
}

func (c *compiler) evidence(at cursor, s *stepSpec) reins.Wire[Value] {
	shown := c.valueOrLatest(&s.Self, &s.With, at, nil)
	return reins.Derive(at.wire, shown.Eval)
}

func (c *compiler) approve(at cursor, s *stepSpec) cursor {
	approved, refused, expired := reins.Approve(c.evidence(at, s), s.Name.Value, c.askOf(s.Approve))
	return c.routes(s, follow(at, approved), follow(at, refused).exit("refused"), follow(at, expired).exit("expired"))
}

func (c *compiler) request(at cursor, s *stepSpec) cursor {
	c.require(&s.Self, "returns")
	t := cmp.Or(c.declared(&s.Returns), data.Of(data.Any))
	ask := c.askOf(s.Request)
	ask.Schema = string(t.Schema())
	answered, expired := reins.Request[Value](c.evidence(at, s), s.Name.Value, ask)
	main := bind(c, at, answered, c.variable(s), t, func(a reins.Answered[Value, Value]) (Value, error) { return a.Answer, nil })
	return c.routes(s, main, follow(at, expired).exit("expired"))
}

func (c *compiler) sleep(at cursor, s *stepSpec) cursor {
	if isSet(&s.Sleep.Until) == (s.Sleep.For.Duration > 0) && !c.unsound {
		c.Errorf(&s.Self, "a sleep has either a duration or until")
	}
	if !isSet(&s.Sleep.Until) {
		return at.on(reins.Sleep(at.wire, s.Name.Value, s.Sleep.For.Duration))
	}
	wake := reins.Derive(at.wire, c.instant(&s.Sleep.Until, at.vars))
	return follow(at, reins.SleepUntil(wake, s.Name.Value, func(t time.Time) time.Time { return t }))
}

// instant compiles a value that gives a time.
func (c *compiler) instant(n *yaml.Node, vars *expr.Vars) func(*expr.Scope) (time.Time, error) {
	value, origin := c.Template(n, vars, data.Of(data.String)), c.Origin(n)
	return func(s *expr.Scope) (time.Time, error) {
		v, err := value.Eval(s)
		if err != nil {
			return time.Time{}, err
		}
		t, err := time.Parse(time.RFC3339, v.String())
		if err != nil {
			return t, reins.Errorf(ErrExpression, "%s: the value is not a time such as 2030-01-31T09:00:00Z", origin)
		}
		return t, nil
	}
}
