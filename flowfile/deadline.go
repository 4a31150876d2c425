package flowfile

import (
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
)

// A deadline is when a sleep, a request or a wait is over: at a time, or a while after it begins.
type deadline struct {
	At    time.Time     `json:"at,omitzero"`
	After time.Duration `json:"after,omitzero"`
}

// time returns the deadline of a step that begins now. The engine asks once and records
// the answer, so a recovered run keeps it.
func (d deadline) time() time.Time {
	if d.After > 0 {
		return time.Now().Add(d.After)
	}
	return d.At
}

func (d *delay) isSet() bool { return d.fixed > 0 || isSet(&d.template) }

func (s *sleepSpec) deadline() *deadlineSpec { return &deadlineSpec{Deadline: s.For, Until: s.Until} }

// fromData returns the template that gives the deadline, or nil if that is a fixed duration.
func (s *deadlineSpec) fromData() *yaml.Node {
	switch {
	case isSet(&s.Until):
		return &s.Until
	case isSet(&s.Deadline.template):
		return &s.Deadline.template
	}
	return nil
}

// deadline compiles a deadline that comes from data, and returns nil for a fixed duration.
func (c *compiler) deadline(s *deadlineSpec, vars *expr.Vars) func(*expr.Scope) (deadline, error) {
	n := s.fromData()
	if n == nil {
		return nil
	}
	onlyTime := isSet(&s.Until)
	wanted := "a time such as 2030-01-31T09:00:00Z"
	if !onlyTime {
		wanted += ", nor a duration above zero such as 72h or 30d"
	}
	value, origin := c.Time(n, vars), c.Origin(n)
	return func(s *expr.Scope) (deadline, error) {
		v, err := value.Eval(s)
		if err != nil {
			return deadline{}, err
		}
		if at, ok := parseTime(v.String()); ok {
			return deadline{At: at}, nil
		}
		after, err := textfile.ParseDuration(v.String())
		if err != nil || onlyTime {
			return deadline{}, reins.Errorf(ErrExpression, "%s: the value is not %s", origin, wanted)
		}
		return deadline{After: after}, nil
	}
}

// checkDeadline reports a request or a wait that has two deadlines, or an until that is no time.
func (c *compiler) checkDeadline(s *deadlineSpec) {
	_, isTime := parseTime(s.Until.Value)
	switch {
	case !isSet(&s.Until):
	case s.Deadline.isSet():
		c.reportUnsound(&s.Until, "give either deadline or until, and not both")
	case s.Until.Kind == yaml.ScalarNode && !isTime && !strings.Contains(s.Until.Value, "${"):
		c.Errorf(&s.Until, "expected a time such as 2030-01-31T09:00:00Z, or an expression such as ${input.due}")
	}
}

func parseTime(text string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, text)
	return t, err == nil
}
