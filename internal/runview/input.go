package runview

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/internal/sibling"
)

// unknown is a value that has arrived, and that only the flow's code could work out.
var unknown json.RawMessage

// A replay drives the scheduler with recorded results until it comes to one task,
// the target. Each task gets the latest result that its address had when the target
// began. The tasks that feed the target had all finished by then, so the replay
// needs to know nothing of retries, refreshes or the order in which steps ran.
type replay struct {
	machine *machine.Machine
	events  []reins.Event
	route   Route
	target  string

	// converted holds the values that migrations have given to events, by their index.
	converted map[int]json.RawMessage
	// items holds, for each map, how many items must open if its list is unknown:
	// enough to reach the target and every failure.
	items map[string]int
	// winners holds the contender that must win each race around the target.
	winners map[string]string
	// unfinished holds the tasks that have failed or have no result. The scheduler is not yet told.
	unfinished []failure
	// guess lets a wire into a merge show that a subflow failed; see [replay.wasCaught].
	guess bool
}

// scheduledInput returns the input that the scheduler gave to the target, which began
// with the last of the events. A journal does not store it. It changes g.
func scheduledInput(g *graph.Graph, events []reins.Event, target string) json.RawMessage {
	for n := range g.All {
		n.Concurrency = math.MaxInt // An item that never finished must not hold up the next.
	}
	r := replay{events: events, target: target, items: map[string]int{}, winners: map[string]string{}, converted: map[int]json.RawMessage{}}
	r.route.reserve(len(events) / 2) // Most steps have two events.
	for outer := range address.Segments(target) {
		if n := g.At(outer.Address); n != nil && n.Kind == graph.Race && outer.Index >= 0 {
			r.winners[outer.Address] = strconv.Itoa(outer.Index)
		}
	}
	for _, e := range events {
		r.route.Add(e)
		maps.Copy(r.converted, hidden(e).Converted)
		if e.Kind == reins.StepFailed || e.Address == target {
			for outer := range address.Segments(e.Address) {
				r.items[outer.Address] = max(r.items[outer.Address], outer.Index+1)
			}
		}
	}
	for _, guess := range []bool{false, true} {
		r.machine, r.guess = new(machine.Machine), guess
		r.machine.Start(g, true, r.value(events[0]))
		if t := r.run(); t != nil {
			return inputOf(t)
		}
	}
	return nil
}

// value returns an event's value as the target's version of the flow had it.
func (r *replay) value(e reins.Event) json.RawMessage {
	if converted, ok := r.converted[e.Index]; ok {
		return converted
	}
	return Value(e)
}

// run returns the target's task, or nil if the scheduler does not come to it.
func (r *replay) run() *machine.Task {
	for {
		c, ok := r.machine.Next()
		if !ok && !r.failUnfinished() {
			return nil
		}
		if !ok || c.Op == machine.Skipped {
			continue
		}
		at := c.Task.Address()
		switch {
		case at == r.target:
			return c.Task
		case c.Op == machine.Won:
		case c.Op == machine.Stop:
			r.machine.Stopped(c.Task)
		case r.isInLoser(at):
			r.leaveUnfinished(c.Task)
		case c.Op == machine.Perform:
			r.perform(c.Task, at)
		case c.Op == machine.Split:
			r.split(c.Task, at)
		case c.Op == machine.Catch:
			r.catch(c.Task, recordedError(c.Task.Caught()))
		case c.Task.Node.Catches() && r.wasCaught(c.Task.Node, at):
			r.catch(c.Task, nil)
		default:
			r.machine.Finish(c.Task, machine.Result{Value: combine(c.Task)})
		}
	}
}

// isInLoser reports whether an address is in a contender that must not win its race
// here, because the target or the recorded winner is in another.
func (r *replay) isInLoser(at string) bool {
	for outer := range address.Segments(at) {
		winner := cmp.Or(r.winners[outer.Address], r.route.Step(outer.Address).Arm)
		if outer.Index >= 0 && winner != "" && winner != strconv.Itoa(outer.Index) {
			return true
		}
	}
	return false
}

// perform gives a step, switch, request, wait or sleep its recorded result.
func (r *replay) perform(t *machine.Task, at string) {
	index := r.route.Step(at).Result
	if index == 0 {
		r.leaveUnfinished(t)
		return
	}
	e := r.events[index-1]
	port := slices.Index(t.Node.Ports, Arm(e))
	switch {
	case e.Kind == reins.StepFinished && t.Node.Kind == graph.Pure && sibling.IsAbridged(r.value(e)):
		r.machine.Finish(t, machine.Result{Value: unknown})
	case e.Kind == reins.StepFinished:
		r.machine.Finish(t, machine.Result{Value: r.value(e)})
	case e.Kind == reins.StepFailed && t.Node.Catches():
		r.catch(t, e.Err)
	case e.Kind == reins.StepFailed:
		r.unfinished = append(r.unfinished, failure{task: t, err: e.Err, index: index})
	case e.Kind == reins.EventReceived && inputOf(t) == nil:
		r.machine.Finish(t, machine.Result{Port: port, Value: unknown})
	case e.Kind == reins.EventReceived:
		received := reins.Received[any, any]{Input: t.Input(), Event: r.value(e), ID: e.Message, Sent: hidden(e).Sent}
		r.machine.Finish(t, machine.Result{Port: port, Value: encode(received)})
	case t.Node.Kind == graph.Request && port == 0 && e.Decision != nil:
		answered := reins.Answered[any, any]{Input: t.Input(), Answer: r.value(e), Decision: *e.Decision}
		r.machine.Finish(t, machine.Result{Value: encode(answered)})
	default:
		r.machine.Finish(t, machine.Result{Port: port, Value: t.Input()})
	}
}

// split opens a map's items.
func (r *replay) split(t *machine.Task, at string) {
	var list []json.RawMessage
	if json.Unmarshal(inputOf(t), &list) != nil {
		list = make([]json.RawMessage, r.items[at])
	}
	if len(list) > t.Node.Bound {
		r.leaveUnfinished(t)
		return
	}
	items := make([]any, len(list))
	for i, item := range list {
		items[i] = item
	}
	r.machine.Expand(t, items)
}

// combine returns the value of a join, a map or a subflow, which is unknown if a part that it needs is.
func combine(t *machine.Task) json.RawMessage {
	n, parts := t.Node, t.Parts()
	if n.Derived || n.Kind == graph.Map && !json.Valid(inputOf(t)) {
		return unknown
	}
	known := 0
	for i, part := range parts {
		if value, _ := part.(json.RawMessage); value != nil {
			known++
		} else if n.Kind != graph.Join || !n.In[i].Optional {
			return unknown
		}
	}
	switch {
	case n.Kind == graph.Subflow:
		return encode(reins.Ended[any]{Outcome: t.End().Name, Negative: t.End().Negative, Output: parts[0]})
	case n.Kind == graph.Join && known == 0:
		return unknown
	}
	return encode(parts)
}

func inputOf(t *machine.Task) json.RawMessage { return t.Input().(json.RawMessage) }

func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v) // Its parts were read from JSON, so this cannot fail.
	return data
}
