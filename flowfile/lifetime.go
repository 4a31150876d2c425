package flowfile

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
)

// This file has the steps of a run that goes on for a long time.

// renewalOutcome is the outcome of a run that has gone on in a fresh journal.
const renewalOutcome = "renewed"

func (c *compiler) publish(at cursor, s *stepSpec) cursor {
	state := c.Template(&s.Publish, at.vars, nil)
	step := reins.Pure(s.Name.Value, func(ctx context.Context, s *expr.Scope) (none struct{}, _ error) {
		v, err := state.Eval(s)
		if err != nil {
			return none, err
		}
		text, err := v.MarshalJSON() // Publish would panic on a value that is too large.
		if err != nil {
			return none, reins.Permanent(reins.Errorf(ErrBadResult, "the state cannot be published: %w", err))
		}
		reins.Publish(ctx, data.Raw(text))
		return none, nil
	})
	return follow(at, reins.Then(at.wire, step))
}

func (c *compiler) finalize(at cursor, s *stepSpec) cursor {
	if n := textfile.Get(&s.Self, "finalize"); !s.Finalize && !c.Has(n) {
		c.Errorf(n, "write finalize: true, or remove the step")
	}
	return at.on(reins.Finalize(at.wire, s.Name.Value))
}

func (c *compiler) renew(at cursor, s *stepSpec) cursor {
	next := c.Template(&s.Renew, at.vars, c.flow.input)
	at.ended = true
	if c.within != "" {
		c.reportUnsound(&s.Self, "a run cannot renew itself within a %s; set a result and renew after it", c.within)
		return at
	}
	unchecked := next
	unchecked.Type = data.Of(data.Any)
	slot := c.Slot(scratchVariable)
	c.renewing = append(c.renewing, reins.Derive(at.wire, func(s *expr.Scope) (*expr.Scope, error) {
		v, err := next.Eval(s)
		if err != nil {
			// The engine parks a run whose next input does not fit. To fail it here would undo its effects.
			v, err = unchecked.Eval(s)
		}
		return s.With(slot, v), err
	}))
	return at
}

// wireRenewal leads the routes that renew the run to their one outcome.
func (c *compiler) wireRenewal(in reins.Wire[Value]) {
	if c.renewing == nil {
		return
	}
	c.flow.renews = true
	slot := c.Slot(scratchVariable)
	next := reins.Derive(merge(c.renewing), func(s *expr.Scope) (Value, error) { return s.Get(slot), nil })
	reins.Renew(in, c.unusedOutcome(renewalOutcome), next)
}
