package flowfile

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/internal/textfile"
)

// A kind is a key that says what a step does, such as "http". takes lists the keys that
// may stand beside it.
type kind struct {
	key, takes string
	wire       func(c *compiler, at cursor, s *stepSpec) cursor
}

func (k kind) allows(key string) bool {
	for taken := range strings.FieldsSeq(k.takes) {
		if taken == key {
			return true
		}
	}
	return false
}

func actionKinds() []kind {
	const all, outside = "name as on kind retry timeout limit ", "returns max_age undo"
	return []kind{
		{"set", all + "returns", (*compiler).actionStep},
		{"http", all + "reconcile " + outside, (*compiler).actionStep},
		{"command", all + outside, (*compiler).actionStep},
		{"mcp", all + "with " + outside, (*compiler).actionStep},
		{"a2a", all + "with " + outside, (*compiler).actionStep},
		{"memory", all + "max_age undo", (*compiler).actionStep},
		{"ask", all + "with returns max_age", (*compiler).actionStep},
		{"agent", all + "with returns max_age", (*compiler).actionStep},
		{"go", "name as on retry timeout limit with max_age", (*compiler).goStep},
	}
}

func stepKinds() []kind {
	return slices.Concat(actionKinds(), []kind{
		{"approve", "name on with", (*compiler).approve},
		{"request", "name as on with returns", (*compiler).request},
		{"wait", "name as on returns", (*compiler).wait},
		{"sleep", "name", (*compiler).sleep},
		{"switch", "name", (*compiler).switchStep},
		{"parallel", "name on", (*compiler).parallel},
		{"race", "name as on", (*compiler).race},
		{"map", "name as on", (*compiler).mapStep},
		{"loop", "name on", (*compiler).loop},
		{"flow", "name as on with", (*compiler).subflow},
		{"child", "name as on with", (*compiler).child},
		{"say", "name as", (*compiler).say},
		{"publish", "name", (*compiler).publish},
		{"finalize", "name", (*compiler).finalize},
		{"renew", "", (*compiler).renew},
		{"end", "with", (*compiler).endStep},
		{"fail", "name", (*compiler).fail},
	}, patternKinds())
}

// kindOf returns the one of some kinds that a mapping has, or reports why it has
// not. It also reports the keys that mean something only to other kinds.
func (c *compiler) kindOf(n *yaml.Node, kinds []kind) (found kind, ok bool) {
	for _, k := range kinds {
		if textfile.Get(n, k.key) == nil {
			continue
		}
		if ok {
			c.reportUnsound(n, "this has both %s and %s; make each a step of its own", found.key, k.key)
			return found, false
		}
		found, ok = k, true
	}
	if !ok {
		var names []string
		for _, k := range kinds {
			names = append(names, k.key)
		}
		c.reportMissing(n, "this does not say what to do; give it one of %s", strings.Join(names, ", "))
		return found, false
	}
	for key := range textfile.Pairs(n) {
		takes := func(k kind) bool { return k.allows(key.Value) }
		if !takes(found) && slices.ContainsFunc(kinds, takes) {
			var why string
			if found.key == "go" && key.Value == "kind" {
				why = ", since a Go step has its own"
			}
			c.Errorf(key, "%s does not go with %s%s", key.Value, found.key, why)
		}
	}
	return found, c.require(n, found.key)
}

// steps wires a list of steps in order, and returns the cursor after the last.
func (c *compiler) steps(at cursor, steps []stepSpec) cursor {
	for i := range steps {
		s := &steps[i]
		switch {
		case at.ended:
			c.reportUnsound(&s.Self, "no run can reach this step, since every route before it has ended")
			return at
		case !c.count(&s.Self, 1), c.Full():
			c.unsound = true
			return at
		case s.Self.Kind != yaml.MappingNode:
			c.reportUnsound(&s.Self, "a step has a name and says what to do; rejoin alone may end a route under \"on\"")
		default:
			at = c.step(at, s)
		}
	}
	return at
}

// count adds steps to the flow's count, and reports whether the flow is still within
// [MaxSteps].
func (c *compiler) count(n *yaml.Node, steps int) bool {
	room := c.flow.steps <= MaxSteps
	c.flow.steps += steps
	if room && c.flow.steps > MaxSteps {
		c.reportUnsound(n, "the flow has more than %d steps", MaxSteps)
	}
	return c.flow.steps <= MaxSteps
}

func (c *compiler) step(at cursor, s *stepSpec) cursor {
	k, ok := c.kindOf(&s.Self, c.kinds)
	mayBeUnnamed := k.key == "parallel" && textfile.Get(&s.Self, "on") == nil
	if ok && k.allows("name") && !mayBeUnnamed {
		ok = c.require(&s.Self, "name")
	}
	if ok {
		at.wire = at.wire.At(c.Site(&s.Self))
		return k.wire(c, at, s)
	}
	if k.key == "end" || k.key == "renew" {
		at.ended = true
		return at
	}
	return c.faultyStep(at, s)
}

// faultyStep stands in for a step that has a fault. Its result has the type any, so that the
// steps which read it report no further faults.
func (c *compiler) faultyStep(at cursor, s *stepSpec) cursor {
	c.unsound = true
	at.last = c.variable(s)
	at.vars = at.vars.With(at.last, data.Of(data.Any))
	return at
}

// An exit is an arm of a step other than its main one, such as "refused".
type exit struct {
	name string
	cursor
	// goesOn says that the arm leads to the next step unless the file routes it.
	goesOn bool
}

// exit returns the cursor as the start of a named arm.
func (at cursor) exit(name string) exit { return exit{name: name, cursor: at} }

const (
	errorArm = "error"
	rejoin   = "rejoin"
)

// routes wires a step's other arms. None goes on with the main one unless it says so.
func (c *compiler) routes(s *stepSpec, main cursor, exits ...exit) cursor {
	var arms []string
	routes := []cursor{main}
	on := cmp.Or(textfile.Get(&s.Self, "on"), &s.Self)
	for _, e := range exits {
		arms = append(arms, e.name)
	}
	known := arms
	if !slices.Contains(arms, errorArm) && canFail(s) {
		known = append(known, errorArm)
	}
	for _, key := range keys(&s.Self, "on") {
		if !slices.Contains(arms, key.Value) && !c.Has(key) {
			c.reportUnsound(key, "this step has no arm %q; %s", key.Value, textfile.Advise(key.Value, "arms", known))
		}
	}
	misread := c.Misread(on)
	for _, e := range exits {
		if on != &s.Self && textfile.Get(on, e.name) != nil {
			routes = append(routes, c.route(e, s))
			continue
		}
		if e.goesOn {
			routes = append(routes, e.cursor)
			continue
		}
		c.unsound = true
		if !misread {
			c.Errorf(&s.Self, "say what follows if it is %[1]s, as in \"on: {%[1]s: OUTCOME}\"", e.name)
		}
	}
	return mergeRoutes(routes...)
}

// canFail reports whether a step may have the arm "error".
func canFail(s *stepSpec) bool {
	has := func(key string) bool { return textfile.Get(&s.Self, key) != nil }
	return slices.ContainsFunc(strings.Fields("flow child parallel race map loop"), has) ||
		slices.ContainsFunc(actionKinds(), func(k kind) bool { return has(k.key) })
}

// route wires what follows one of a step's other arms: an outcome, steps, or "rejoin".
func (c *compiler) route(e exit, s *stepSpec) cursor {
	r, before := s.On[e.name], e.onSideRoute
	if r.Outcome.Value == rejoin {
		return e.cursor
	}
	e.onSideRoute = true
	if isSet(&r.Outcome.Node) {
		return c.end(e.cursor, &r.Outcome)
	}
	if last := len(r.Steps) - 1; last >= 0 && r.Steps[last].Word.Value == rejoin {
		at := c.steps(e.cursor, r.Steps[:last])
		at.onSideRoute = before
		return at
	}
	at := c.steps(e.cursor, r.Steps)
	if !at.ended {
		c.reportUnsound(textfile.Get(textfile.Get(&s.Self, "on"), e.name), "this route must finish with end or fail, or with \"- rejoin\" to go on to the next step")
	}
	return at
}

// attach wires a step, and its arm "error" if the file routes that.
func attach[In, Out any](c *compiler, at cursor, s *stepSpec, in reins.Wire[In], step reins.Step[In, Out]) (reins.Wire[Out], []exit) {
	if _, caught := s.On[errorArm]; !caught {
		return reins.Then(in, step), nil
	}
	ok, failed := reins.Try(in, step)
	return ok, errorExit(c, at, s, failed)
}

// catch wires the arm "error" of a parallel, race, map or loop, if the file routes that.
// The construct lies between the wires in and out.
func catch[In, Out any](c *compiler, at cursor, s *stepSpec, in reins.Wire[In], out reins.Wire[Out]) []exit {
	if _, caught := s.On[errorArm]; !caught {
		return nil
	}
	return errorExit(c, at, s, reins.Catch(in, out))
}

// errorExit returns the arm "error", which has the variables from before the step, and error.
func errorExit[In any](c *compiler, at cursor, s *stepSpec, failed reins.Wire[reins.Failure[In]]) []exit {
	text := data.Of(data.String)
	t := data.ObjectOf(data.Field{Name: "code", Type: text}, data.Field{Name: "message", Type: text}, data.Field{Name: "step", Type: text})
	onError := bind(c, at, failed, errorArm, t, func(f reins.Failure[In]) (Value, error) {
		return data.Native(map[string]any{"code": string(f.Err.Code), "message": f.Err.Message, "step": s.Name.Value}), nil
	})
	return []exit{onError.exit(errorArm)}
}
