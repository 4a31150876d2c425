package runview

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
)

// A failure can lead to a replay's target only if a subflow, map, loop or race catches it.
// Any other failure was retried or is beside the point, so the replay keeps it from
// the scheduler. A Derive that fails, or a map with too many items, leaves no event,
// and the replay must infer that failure from what did and did not run.

// A failure is a task that did not finish, with the error and index of the event that says why.
type failure struct {
	task  *machine.Task
	err   error
	index int
}

var errNotRecorded = errors.New("no event has this failure")

// leaveUnfinished sets aside a task that the events give no result for.
func (r *replay) leaveUnfinished(t *machine.Task) {
	r.unfinished = append(r.unfinished, failure{task: t, err: errNotRecorded, index: math.MaxInt})
}

// failUnfinished tells the scheduler of the failures that a node around them catches, and reports
// whether there was any. The earliest goes first, because the first failure is the one
// that is caught. Tasks with no result fail only when no recorded failure is left.
func (r *replay) failUnfinished() bool {
	r.unfinished = slices.DeleteFunc(r.unfinished, func(f failure) bool { return f.task.Stopping() || !r.isCaught(f.task) })
	if len(r.unfinished) == 0 {
		return false
	}
	slices.SortFunc(r.unfinished, func(a, b failure) int { return cmp.Compare(a.index, b.index) })
	count := slices.IndexFunc(r.unfinished, func(f failure) bool { return f.index == math.MaxInt })
	if count <= 0 {
		count = len(r.unfinished)
	}
	for _, f := range r.unfinished[:count] {
		r.machine.Fail(f.task, f.err)
	}
	r.unfinished = r.unfinished[count:]
	return true
}

// isCaught reports whether a node that does not hold the target would catch a task's failure.
func (r *replay) isCaught(t *machine.Task) bool {
	if t.Node.Kind == graph.Map && t.Node.Catches() {
		return true
	}
	at := t.Address()
	for outer := t.Node.Graph.Parent; outer != nil; outer = outer.Graph.Parent {
		scope, _ := address.CutStep(at)
		at = strings.TrimSuffix(scope, "/")
		if outer.Catches() {
			around, _ := address.CutStep(at)
			return !address.Within(r.target, around+outer.Name)
		}
	}
	return false
}

// catch finishes a task on its arm "failed". That value is unknown if the error or the input is.
func (r *replay) catch(t *machine.Task, err *reins.Error) {
	value := unknown
	if err != nil && inputOf(t) != nil {
		value = encode(reins.Failure[any]{Input: t.Input(), Err: err})
	}
	r.machine.Finish(t, machine.Result{Port: t.Node.FailedPort(), Value: value})
}

// recordedError returns the error that a task caught, or nil if the events do not have it.
func recordedError(caught error) *reins.Error {
	if race, lost := errors.AsType[*machine.RaceError](caught); lost {
		var causes []error
		for _, err := range race.Errs {
			cause := recordedError(err)
			if cause == nil {
				return nil
			}
			causes = append(causes, cause)
		}
		return &reins.Error{Code: reins.ErrRaceLost, Address: race.Address, Message: "every contender failed:\n" + errors.Join(causes...).Error()}
	}
	err, _ := errors.AsType[*reins.Error](caught)
	return err
}

// wasCaught reports whether a subflow or a map whose steps all finished took its arm "failed" even
// so. Work on that arm proves it. Work after a merge of that arm only suggests it, so
// such work counts only in a second replay, when the first has not come to the target.
func (r *replay) wasCaught(n *graph.Node, at string) bool {
	scope, _ := address.CutStep(at)
	return r.ledToWork(scope, n, n.FailedPort(), r.guess) && !r.ledToWork(scope, n, 0, false)
}

// ledToWork reports whether something began that a port feeds, directly or through junctions.
func (r *replay) ledToWork(scope string, n *graph.Node, port int, throughMerges bool) bool {
	return slices.ContainsFunc(n.Out[port], func(edge graph.Edge) bool {
		next := n.Graph.Nodes[edge.Node]
		needsPort := next.Kind == graph.Join && !next.In[edge.Edge-next.Edge].Optional
		if needsPort || throughMerges && (next.Kind == graph.Join || next.Kind == graph.Merge) {
			return r.ledToWork(scope, next, 0, throughMerges)
		}
		return next.Kind.Named() && r.route.began(scope+next.Name)
	})
}
