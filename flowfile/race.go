package flowfile

import (
	"cmp"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/textfile"
)

// A race gathers the ways out of a race step while its contenders are wired. Each way is an
// arm of its own, so that rules are proved from what the winner did.
type race struct {
	step  *stepSpec
	start cursor
	taken map[string]bool // These names of arms are in use.
	wins  []exit          // They are those of the contenders that can get past their last step.
	arm   *wire           // It is any arm of the race.
}

func (c *compiler) race(at cursor, s *stepSpec) cursor {
	names := keys(&s.Self, "race")
	if !c.checkContenders(s, names) {
		return c.faultyStep(at, s)
	}
	r := &race{step: s, start: at, taken: map[string]bool{}}
	var contenders []func(wire, *reins.Finish)
	for _, name := range names {
		steps := new(s.Race[name.Value]).list()
		r.taken[name.Value] = true
		r.start.wire = c.checkPause(r.start, &steps[0])
		contenders = append(contenders, func(w wire, finish *reins.Finish) { c.contender(r, name, steps, w, finish) })
	}
	reins.RaceArms(r.start.wire, s.Name.Value, contenders...)
	if r.arm == nil {
		return c.faultyStep(at, s)
	}
	at.ended = true // Every way on is one of the exits.
	return c.routes(s, at, append(r.wins, catch(c, r.start, s, r.start.wire, *r.arm)...)...)
}

// checkContenders reports what keeps a race from being wired, and returns whether all is well.
func (c *compiler) checkContenders(s *stepSpec, names []*yaml.Node) bool {
	node := textfile.Get(&s.Self, "race")
	if len(names) < 2 || len(names) > maxArms {
		c.reportMissing(node, "a race has from 2 to %d contenders, each a name with its steps", maxArms)
		return false
	}
	sound := true
	for _, name := range names {
		switch {
		case name.Value == errorArm || name.Value == graph.Failed:
			c.reportUnsound(name, "a contender cannot be named %q, which stands for the failure of the race", name.Value)
			sound = false
		case len(new(s.Race[name.Value]).list()) == 0:
			c.reportUnsound(name, "the contender %q has no steps", name.Value)
			sound = false
		}
	}
	return sound
}

// checkPause works out, before the race, the time and the key of a contender's first step.
// Within the race a bad value would only put that contender out, and the others would go
// on with no deadline, or with no way to hear of an event.
func (c *compiler) checkPause(at cursor, first *stepSpec) wire {
	var check func(*expr.Scope) error
	switch {
	case first.Sleep != nil:
		check = errorOf(c.deadline(first.Sleep.deadline(), at.vars))
	case first.Wait != nil:
		check = errorOf(c.awaited(first.Wait, at.vars))
	case first.Approve != nil, first.Request != nil:
		check = errorOf(c.deadline(&cmp.Or(first.Approve, first.Request).deadlineSpec, at.vars))
	}
	if check == nil {
		return at.wire
	}
	return reins.Derive(at.wire, func(s *expr.Scope) (*expr.Scope, error) { return s, check(s) })
}

// errorOf returns a function that gives only the error of another, or nil if that is nil.
func errorOf[T any](eval func(*expr.Scope) (T, error)) func(*expr.Scope) error {
	if eval == nil {
		return nil
	}
	return func(s *expr.Scope) error {
		_, err := eval(s)
		return err
	}
}

// contender wires one contender. A route in it that ends on an outcome or renews the run
// wins the race, and goes on to that from there.
func (c *compiler) contender(r *race, name *yaml.Node, steps []stepSpec, in wire, finish *reins.Finish) {
	win := func(arm string, w wire) wire {
		r.arm = new(reins.Win(finish, arm, w.At(c.Site(name))))
		return *r.arm
	}
	arrivals, failing, renewing := c.arrivals, c.failing, c.renewing
	c.arrivals, c.failing, c.renewing = map[string][]cursor{}, nil, nil
	for outcome := range arrivals {
		c.arrivals[outcome] = nil
	}
	if end := c.steps(r.start.on(in), steps); !end.ended {
		end = c.bindWinner(r, name.Value, end)
		r.wins = append(r.wins, exit{name: name.Value, cursor: end.on(win(name.Value, end.wire)), goesOn: true})
	}
	for _, outcome := range slices.Sorted(maps.Keys(c.arrivals)) {
		routes := c.arrivals[outcome]
		if routes == nil {
			continue
		}
		met := mergeRoutes(routes...)
		arrivals[outcome] = append(arrivals[outcome], met.on(win(r.newArm(name.Value+"-"+outcome), met.wire)))
		// The routes themselves stay on the list, since they decide whether the outcome is negative.
		for _, route := range routes {
			route.ended = true
			arrivals[outcome] = append(arrivals[outcome], route)
		}
	}
	if c.failing != nil {
		failing = append(failing, win(r.newArm(name.Value+"-"+failureOutcome), merge(c.failing)))
	}
	if c.renewing != nil {
		renewing = append(renewing, win(r.newArm(name.Value+"-"+renewalOutcome), merge(c.renewing)))
	}
	c.arrivals, c.failing, c.renewing = arrivals, failing, renewing
}

// newArm returns a name like the given one that no other arm of the race has.
func (r *race) newArm(name string) string {
	for r.taken[name] {
		name += "-end"
	}
	r.taken[name] = true
	return name
}

// bindWinner sets the race's variable at the end of a contender. It has a value only if the
// contender's own steps have set the latest result.
func (c *compiler) bindWinner(r *race, winner string, end cursor) cursor {
	fields := []data.Field{{Name: "winner", Type: data.EnumOf(winner)}}
	latest := end.vars.Find(end.last)
	hasValue := end.last != "" && latest != r.start.vars.Find(end.last)
	if hasValue {
		fields = append(fields, data.Field{Name: "value", Type: latest.Type})
	}
	slot := c.Slot(end.last)
	return bind(c, end, end.wire, c.variable(r.step), data.ObjectOf(fields...), func(s *expr.Scope) (Value, error) {
		result := map[string]any{"winner": winner}
		if hasValue {
			result["value"] = s.Get(slot).Native()
		}
		return data.Native(result), nil
	})
}
