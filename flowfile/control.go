package flowfile

import (
	"cmp"
	"context"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/textfile"
)

// scratchVariable is the variable in which a construct keeps what it has worked out. It has
// no name, so no expression reads it.
const scratchVariable = ""

// arms wires a switch, whose last arm is the default. The conditions are worked
// out before it, where one that fails can say why.
func (c *compiler) arms(at cursor, name string, arms []string, conditions []expr.Template) (taken []cursor) {
	slot := c.Slot(scratchVariable)
	chosen := reins.Derive(at.wire, func(s *expr.Scope) (*expr.Scope, error) {
		for i := range conditions {
			if holds, err := conditions[i].Eval(s); err != nil || holds.Native() == true {
				return s.With(slot, data.Native(int64(i))), err
			}
		}
		return s.With(slot, Value{}), nil
	})
	router := reins.Switch(chosen, name)
	for i := range conditions {
		taken = append(taken, at.on(router.Case(arms[i], func(s *expr.Scope) bool { return s.Get(slot).Native() == int64(i) })))
	}
	return append(taken, at.on(router.Default(arms[len(conditions)])))
}

func (c *compiler) switchStep(at cursor, s *stepSpec) cursor {
	if len(s.Switch) == 0 {
		return at
	}
	if len(s.Switch) > maxArms {
		c.reportUnsound(&s.Self, "a switch has at most %d arms", maxArms)
		return at
	}
	var names []string
	var conditions []expr.Template
	for i := range s.Switch {
		arm := &s.Switch[i]
		c.require(&arm.Self, "arm")
		names = append(names, arm.Arm.Value)
		switch last := i == len(s.Switch)-1; {
		case isSet(&arm.If):
			conditions = append(conditions, c.Bare(&arm.If, at.vars, data.Of(data.Boolean)))
			if last {
				c.reportUnsound(&arm.Self, "a switch needs a last arm with no \"if\", for when no other holds")
				names = append(names, "otherwise")
			}
		case !last:
			c.reportMissing(&arm.Self, "only the last arm may have no \"if\"")
			conditions = append(conditions, expr.Null())
		}
	}
	routes := c.arms(at, s.Name.Value, names, conditions)[:len(s.Switch)]
	for i := range routes {
		arm := &s.Switch[i]
		routes[i] = c.steps(routes[i], arm.Steps)
		if isSet(&arm.End.Node) && !routes[i].ended {
			routes[i] = c.end(routes[i], &arm.End)
		}
	}
	return mergeRoutes(routes...)
}

// nestedSteps wires the steps of a body or a branch, from which no run can end. The wire that it
// returns merges in the wires of their fail steps, since every wire must lead somewhere.
func (c *compiler) nestedSteps(construct string, at cursor, steps []stepSpec) cursor {
	within, failing := c.within, c.failing
	c.within, c.failing = construct, nil
	at = c.steps(at, steps)
	if !at.ended {
		at.wire = merge(append(c.failing, at.wire))
	} else if c.failing != nil {
		at.wire = merge(c.failing)
	}
	at.ended = false
	c.within, c.failing = within, failing
	return at
}

// parallel wires branches in place or, if the step has a name, as a group whose failure can
// be caught.
func (c *compiler) parallel(at cursor, s *stepSpec) cursor {
	if !isSet(&s.Name.Node) {
		return c.branches(at, s)
	}
	var joined cursor
	group := reins.Group(at.wire, s.Name.Value, func(w wire) wire {
		joined = c.branches(at.on(w), s)
		return joined.wire
	})
	joined.wire = reins.Derive(group, func(e reins.Ended[*expr.Scope]) (*expr.Scope, error) { return e.Output, nil })
	return c.routes(s, joined, catch(c, at, s, at.wire, group)...)
}

// branches wires branches that run at once, and then gathers the variables that each has
// set.
func (c *compiler) branches(at cursor, s *stepSpec) cursor {
	joined := cursor{onSideRoute: at.onSideRoute, vars: at.vars}
	var wires []wire
	var slots [][]expr.Slot
	set := map[string]bool{}
	for i, b := range s.Parallel {
		end := c.nestedSteps("parallel", at, b.list())
		wires = append(wires, end.wire)
		slots = append(slots, nil)
		for _, name := range end.vars.Since(at.vars) {
			v := end.vars.Find(name)
			switch {
			case name == errorArm, v.Type == nil && at.vars.Find(name) == nil:
				continue
			case set[name]:
				c.Errorf(textfile.Get(&s.Self, "parallel").Content[i], "an earlier branch sets %s too; give one of them another name with as", name)
			}
			set[name] = true
			joined.vars = joined.vars.With(name, v.Type)
			if v.Type != nil {
				slots[i] = append(slots[i], c.Slot(name))
			}
		}
	}
	if len(wires) == 0 {
		return at
	}
	joined.wire = reins.Keep(at.wire.At(c.Site(&s.Self)), reins.JoinAll(wires...), func(all *expr.Scope, ends []*expr.Scope) (*expr.Scope, error) {
		for i, end := range ends {
			for _, slot := range slots[i] {
				all = all.With(slot, end.Get(slot))
			}
		}
		return all, nil
	})
	return joined
}

func (c *compiler) mapStep(at cursor, s *stepSpec) cursor {
	m, node := s.Map, textfile.Get(&s.Self, "map")
	c.require(node, "in", "max_items", "steps")
	if !isSet(&m.In) {
		return c.faultyStep(at, s)
	}
	list, item := c.Bare(&m.In, at.vars, nil), "item"
	if list.Type.Kind != data.List {
		list = c.Expect(&m.In, list, data.ListOf(data.Of(data.Any)))
	}
	if isSet(&m.Item.Node) {
		item = c.identifier(&m.Item.Node)
	}
	itemSlot := c.Slot(item)
	indexSlot := c.Slot("index")
	items := reins.Derive(at.wire, func(s *expr.Scope) ([]*expr.Scope, error) {
		v, err := list.Eval(s)
		values, _ := v.Native().([]any)
		scopes := make([]*expr.Scope, len(values))
		for i, value := range values {
			scopes[i] = s.With(indexSlot, data.Native(int64(i))).With(itemSlot, data.Native(value))
		}
		return scopes, err
	})
	output := expr.Null()
	vars := at.vars.With("index", data.Of(data.Integer)).With(item, list.Type.Elem)
	results := reins.Map(items, s.Name.Value, mapLimits(m.MaxItems, m.Concurrency), func(w wire) reins.Wire[Value] {
		end := c.nestedSteps("map", cursor{wire: w, last: item, vars: vars}, m.Steps)
		output = c.valueOrLatest(node, &m.Output, end, nil)
		return reins.Derive(end.wire, output.Eval)
	})
	main := bind(c, at, results, c.variable(s), data.ListOf(output.Type), data.From[[]Value])
	return c.routes(s, main, catch(c, at, s, items, results)...)
}

func mapLimits(items, concurrency count) reins.Limits {
	const defaultConcurrency = 8
	return reins.Limits{Items: int(items), Concurrency: int(cmp.Or(concurrency, defaultConcurrency))}
}

func (c *compiler) loop(at cursor, s *stepSpec) cursor {
	l, node := s.Loop, textfile.Get(&s.Self, "loop")
	c.require(node, "max_passes", "steps", "until")
	end := at
	done, exhausted := reins.Loop(at.wire, s.Name.Value, int(l.MaxPasses), func(w wire) (again, done wire) {
		entry := at.vars.Find(at.last)
		earlier := c.defaulted[entry]
		end = c.keepTypes(node, at.vars, c.nestedSteps("loop", at.on(w), l.Steps))
		if step := c.defaulted[entry]; step != earlier && end.last != at.last {
			c.Errorf(step, "the latest result is %s only on the first pass; say what is meant with \"with\", or have the pass end by setting %[1]s, with as", at.last)
		}
		until := expr.Null()
		if isSet(&l.Until) {
			until = c.Bare(&l.Until, end.vars, data.Of(data.Boolean))
		}
		arms := c.arms(end, "until", []string{"done", "again"}, []expr.Template{until})
		return arms[1].wire, arms[0].wire
	})
	exits := append([]exit{end.on(exhausted).exit("exhausted")}, catch(c, at, s, at.wire, done)...)
	return c.routes(s, end.on(done), exits...)
}

// keepTypes converts each variable that a pass sets again to the type that it had before the
// loop, which is what the next pass expects.
func (c *compiler) keepTypes(loop *yaml.Node, before *expr.Vars, end cursor) cursor {
	for _, name := range end.vars.Since(before) {
		was := before.Find(name)
		is := end.vars.Find(name)
		slot := c.Slot(name)
		if was == nil || was.Type == nil || is.Type == nil || was.Type == is.Type {
			continue
		}
		if err := is.Type.Fits(was.Type); err != nil {
			c.Errorf(loop, "a pass sets %s to another type than it had before the loop: %v", name, err)
		}
		for _, f := range is.Type.Fields {
			if was.Type.Kind == data.Object && was.Type.Field(f.Name) == nil {
				c.Errorf(loop, "a pass gives %s the field %q, which it lacks before the loop", name, f.Name)
			}
		}
		latest := end.last
		end = bind(c, end, end.wire, name, was.Type, func(s *expr.Scope) (Value, error) { return s.Get(slot), nil })
		end.last = latest
	}
	return end
}

func (c *compiler) endStep(at cursor, s *stepSpec) cursor {
	if isSet(&s.With) && s.With.Kind != yaml.MappingNode {
		c.Errorf(&s.With, "here \"with\" sets variables for the outcome, as in {reason: it is too late}")
	} else if isSet(&s.With) {
		before := at
		for key, value := range textfile.Pairs(&s.With) {
			t := c.Template(value, before.vars, nil)
			at = bind(c, at, before.wire, c.identifier(key), t.Type, t.Eval)
		}
		at.last = before.last
	}
	return c.end(at, &s.End)
}

func (c *compiler) fail(at cursor, s *stepSpec) cursor {
	code := reins.Code(cmp.Or(s.Fail.Code.Value, string(reins.ErrStepFailed)))
	if len(code) > 64 || strings.Trim(string(code), "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		c.Errorf(&s.Fail.Code.Node, "a code has up to 64 lower-case letters, digits and underscores")
	}
	message := c.text(&s.Fail.Message, at.vars, false)
	step := reins.Pure(s.Name.Value, func(_ context.Context, s *expr.Scope) (none struct{}, _ error) {
		f := &renderer{Scope: s}
		text := message.plain(f)
		return none, cmp.Or(f.err, reins.Permanent(reins.Errorf(code, "%s", clip.Line(text, 2000))))
	})
	c.failing = append(c.failing, follow(at, reins.Then(at.wire, step)).wire)
	at.ended = true
	return at
}
