package flowfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/internal/textfile"
)

// This file has the steps that run another file: within the run, or as a child run.

// otherFile loads the file that a step names. The flow is nil if a fault has been reported.
func (c *compiler) otherFile(ref *scalar) (name string, flow *Flow) {
	name = relativeTo(c.Short, ref.Value)
	flow, err := c.loader.flow(name)
	if err != nil {
		c.Errorf(&ref.Node, "%v", err)
	}
	return name, flow
}

// inputFor returns the wire of the input that a step gives to another file.
func (c *compiler) inputFor(at cursor, s *stepSpec, other *Flow) reins.Wire[Value] {
	input := c.valueOrLatest(&s.Self, &s.With, at, other.input)
	return reins.Derive(at.wire, input.Eval)
}

func (c *compiler) subflow(at cursor, s *stepSpec) cursor {
	_, sub := c.otherFile(&s.Flow)
	if sub == nil || !c.count(&s.Self, sub.steps) {
		return c.faultyStep(at, s)
	}
	if sub.renews {
		c.Errorf(&s.Flow.Node, "that flow renews itself, so it needs a run of its own; write child in place of flow")
		return c.faultyStep(at, s)
	}
	return c.awaitOutcome(at, s, sub, reins.Subflow(sub.Flow))
}

// endedType returns the type of the result of a step that runs the flow to its end.
func (f *Flow) endedType() *data.Type {
	return data.ObjectOf(data.Field{Name: "outcome", Type: data.EnumOf(f.outcomes...)}, data.Field{Name: "output", Type: f.output})
}

// awaitOutcome wires a step that runs another file to its end. A negative outcome takes an
// arm of its own, which the file must route.
func (c *compiler) awaitOutcome(at cursor, s *stepSpec, other *Flow, step reins.Step[Value, reins.Ended[Value]]) cursor {
	ended, exits := attach(c, at, s, c.inputFor(at, s, other), step.Named(s.Name.Value))
	t := other.endedType()
	result := func(w reins.Wire[reins.Ended[Value]]) cursor {
		return bind(c, at, w, c.variable(s), t, func(e reins.Ended[Value]) (Value, error) {
			if e.Outcome == "" { // A stub has stood in for the child.
				return t.Zero(), nil
			}
			return data.From(e)
		})
	}
	if other.negative != nil {
		router := reins.Switch(ended, s.Name.Value+"-outcome")
		negative := router.Case("negative", func(e reins.Ended[Value]) bool { return e.Negative })
		exits = append(exits, result(negative).exit("negative"))
		ended = router.Default("positive")
	}
	return c.routes(s, result(ended), exits...)
}

func (c *compiler) child(at cursor, s *stepSpec) cursor {
	if s.Child == nil || s.Child.Flow.Value == "" {
		c.require(textfile.Get(&s.Self, "child"), "flow")
		return c.faultyStep(at, s)
	}
	options := reins.ChildOptions{OnCancel: c.cancelPolicy(&s.Child.OnCancel)}
	file, other := c.otherFile(&s.Child.Flow)
	if other == nil || !c.claimName(&s.Child.Flow, other.Name(), file) {
		return c.faultyStep(at, s)
	}
	flow := c.loader.childFlow(file)
	if !s.Child.Detach {
		return c.awaitOutcome(at, s, other, reins.Child(flow, options).Accepts(other.acceptsEnd))
	}
	started, exits := attach(c, at, s, c.inputFor(at, s, other), reins.Detach(flow, options).Named(s.Name.Value))
	t := data.ObjectOf(data.Field{Name: "run", Type: data.Of(data.String)})
	return c.routes(s, bind(c, at, started, c.variable(s), t, data.From[reins.Detached]), exits...)
}

func (c *compiler) cancelPolicy(word *scalar) reins.CancelPolicy {
	policies := map[string]reins.CancelPolicy{"cancel": reins.CancelChild, "keep": reins.KeepChild}
	policy, known := policies[word.Value]
	if isSet(&word.Node) && !known {
		c.Errorf(&word.Node, "%q is not allowed here; %s", word.Value, textfile.Advise(word.Value, "values", slices.Sorted(maps.Keys(policies))))
	}
	return policy
}

// claimName reports whether a child's flow has a name of its own. Runs are listed, limited
// and migrated by the names of their flows, so two files must not share one.
func (c *compiler) claimName(ref *scalar, name, file string) bool {
	if holder, taken := c.loader.runFiles[name]; taken && holder != file {
		c.Errorf(&ref.Node, "%s and %s both have the flow %q; rename one", holder, file, name)
		return false
	}
	c.loader.runFiles[name] = file
	return true
}

// acceptsEnd checks a child's result that a person gives, or that a migration brings to this file.
func (f *Flow) acceptsEnd(e *reins.Ended[Value]) error {
	if e == nil {
		return errors.New("give the child's outcome and output as the output")
	}
	if e.Negative != slices.Contains(f.negative, e.Outcome) {
		return fmt.Errorf("it disagrees with the child's file on whether the outcome %q is negative", e.Outcome)
	}
	v, err := data.From(e)
	if err == nil {
		v, err = v.As(f.endedType(), data.Dropping)
	}
	if err != nil {
		return err
	}
	declared, err := v.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(declared, e) // This shows a migration which fields would be lost.
}
