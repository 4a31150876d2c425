package flowfile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
)

// askOf returns a request's settings, without any deadline that comes from data.
func (c *compiler) askOf(r *requestSpec) reins.Ask {
	if r == nil {
		return reins.Ask{}
	}
	if slices.Contains(strings.Fields("true false yes no"), strings.ToLower(r.Role.Value)) {
		c.Errorf(&r.Role.Node, "this names the role of those who decide, such as approver, and is no yes or no")
	}
	c.checkDeadline(&r.deadlineSpec)
	return reins.Ask{Role: r.Role.Value, Deadline: r.Deadline.fixed, Need: reins.Need{Approvers: r.Approvers, People: int(r.People), NotRequester: r.NotRequester}}
}

// fixedAsk is [compiler.askOf] for a tool's approval or a pattern's review.
func (c *compiler) fixedAsk(r *requestSpec) reins.Ask {
	if r != nil && r.fromData() != nil {
		c.Errorf(r.fromData(), "here a deadline is a fixed duration, such as 72h; only an approve, request or wait step takes one from data")
	}
	return c.askOf(r)
}

func (c *compiler) evidence(at cursor, s *stepSpec) reins.Wire[Value] {
	shown := c.valueOrLatest(&s.Self, &s.With, at, nil)
	return reins.Derive(at.wire, shown.Eval)
}

// datedEvidence is the evidence of a request whose deadline comes from data. Its JSON,
// which people are shown and the journal holds, is the evidence alone.
type datedEvidence struct {
	Value
	due deadline
}

func (datedEvidence) Shared() {}

func (e datedEvidence) deadline() time.Time { return e.due.time() }

func (c *compiler) datedEvidence(at cursor, s *stepSpec, r *requestSpec) reins.Wire[datedEvidence] {
	shown := c.valueOrLatest(&s.Self, &s.With, at, nil)
	deadlineIn := c.deadline(&r.deadlineSpec, at.vars)
	return reins.Derive(at.wire, func(s *expr.Scope) (e datedEvidence, _ error) {
		v, err := shown.Eval(s)
		if err != nil {
			return e, err
		}
		text, err := v.MarshalJSON() // Evidence that is too large must fail here, where it can say so.
		if err != nil {
			return e, err
		}
		due, err := deadlineIn(s)
		return datedEvidence{Value: data.Raw(text), due: due}, err
	})
}

func (c *compiler) approve(at cursor, s *stepSpec) cursor {
	if s.Approve == nil || s.Approve.fromData() == nil {
		approved, refused, expired := reins.Approve(c.evidence(at, s), s.Name.Value, c.askOf(s.Approve))
		return approvalRoutes(c, at, s, approved, refused, expired)
	}
	approved, refused, expired := reins.ApproveUntil(c.datedEvidence(at, s, s.Approve), s.Name.Value, c.askOf(s.Approve), datedEvidence.deadline)
	return approvalRoutes(c, at, s, approved, refused, expired)
}

func approvalRoutes[T any](c *compiler, at cursor, s *stepSpec, approved, refused, expired reins.Wire[T]) cursor {
	return c.routes(s, follow(at, approved), follow(at, refused).exit("refused"), follow(at, expired).exit("expired"))
}

func (c *compiler) request(at cursor, s *stepSpec) cursor {
	c.require(&s.Self, "returns")
	t := cmp.Or(c.declared(&s.Returns), data.Of(data.Any))
	ask := c.askOf(s.Request)
	ask.Schema = string(t.Schema())
	if s.Request == nil || s.Request.fromData() == nil {
		answered, expired := reins.Request[Value](c.evidence(at, s), s.Name.Value, ask)
		return requestRoutes(c, at, s, t, answered, expired)
	}
	answered, expired := reins.RequestUntil[Value](c.datedEvidence(at, s, s.Request), s.Name.Value, ask, datedEvidence.deadline)
	return requestRoutes(c, at, s, t, answered, expired)
}

func requestRoutes[T any](c *compiler, at cursor, s *stepSpec, t *data.Type, answered reins.Wire[reins.Answered[T, Value]], expired reins.Wire[T]) cursor {
	main := bind(c, at, answered, c.variable(s), t, func(a reins.Answered[T, Value]) (Value, error) { return a.Answer, nil })
	return c.routes(s, main, follow(at, expired).exit("expired"))
}

func (c *compiler) sleep(at cursor, s *stepSpec) cursor {
	when := s.Sleep.deadline()
	if isSet(&when.Until) == when.Deadline.isSet() && !c.unsound {
		c.Errorf(&s.Self, "a sleep has either a duration or until")
	}
	deadlineIn := c.deadline(when, at.vars)
	if deadlineIn == nil {
		return at.on(reins.Sleep(at.wire, s.Name.Value, when.Deadline.fixed))
	}
	if !isSet(&when.Until) {
		return follow(at, reins.SleepUntil(reins.Derive(at.wire, deadlineIn), s.Name.Value, deadline.time))
	}
	// Stored runs have a digest of this derived value, so it must stay a bare time.
	wake := reins.Derive(at.wire, func(s *expr.Scope) (time.Time, error) {
		due, err := deadlineIn(s)
		return due.At, err
	})
	return follow(at, reins.SleepUntil(wake, s.Name.Value, func(t time.Time) time.Time { return t }))
}
