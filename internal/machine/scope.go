package machine

import (
	"fmt"

	"github.com/reins/reins/internal/graph"
)

// A Scope is one instance of a graph: the run itself, a subflow, a map item, a
// loop pass or a contender in a race.
type Scope struct {
	graph  *graph.Graph
	parent *Task
	index  int
	tasks  []Task    // They are indexed by node.
	inputs []arrival // They are indexed by edge.
	open   int       // It counts the tasks that have fired and not closed.

	last   *graph.Node // It is the last node to have given a value.
	end    *graph.Node
	result arrival
	err    error
	ran    map[*graph.Rule]*graph.Node // It has, for each NeverBoth rule, the side that has started.

	dead     bool // It has failed, or is no longer wanted.
	finished bool
	idle     bool  // All of its open tasks are waiting.
	placed   bool  // It is a map's item, and has one of the places.
	waiting  int32 // It counts the open tasks that are waiting.
}

// kids is the progress of a task that opens scopes.
type kids struct {
	scopes  []*Scope // They are in the order of their indexes. Finished ones are dropped where nothing needs them.
	active  int      // It counts the scopes that have not finished.
	idle    int      // It counts those of them that are idle.
	places  places
	items   []any
	results []arrival
	trail   *trail // It is the trail of the results.
	winner  *Scope
	err     error // It is the failure that the task catches once its scopes have stopped.
	caught  bool  // The failure has gone to the driver.
}

// The codes of faults.
const (
	NoOutcome   = "no_outcome"
	TwoOutcomes = "two_outcomes"
	RuleBroken  = "rule_broken"
)

// A Fault is a failure that the machine itself finds.
type Fault struct{ Code, Address, Message string }

func (f *Fault) Error() string { return f.Message }

// A RaceError says that every contender of a race failed.
type RaceError struct {
	Address string
	Errs    []error // They are indexed by contender.
}

func (e *RaceError) Error() string { return "every contender of " + e.Address + " failed" }

func (m *Machine) open(s *Scope, g *graph.Graph, in arrival) {
	s.graph, s.tasks, s.inputs = g, make([]Task, len(g.Nodes)), make([]arrival, g.Edges)
	for i, n := range g.Nodes {
		s.tasks[i].Node, s.tasks[i].Scope = n, s
	}
	s.tasks[0].state = closed
	m.emit(&s.tasks[0], 0, in)
}

func (m *Machine) openChild(t *Task, body *graph.Graph, index int, in arrival) *Scope {
	s := &Scope{parent: t, index: index}
	t.kids.active++
	m.open(s, body, in)
	return s
}

// enter opens a subflow, the first pass of a loop, or all of a race's contenders.
func (m *Machine) enter(t *Task, in arrival) {
	t.state, t.kids = nested, &kids{}
	for i, body := range t.Node.Bodies {
		t.kids.scopes = append(t.kids.scopes, m.openChild(t, body, i, in))
	}
}

// Expand reports the items that a map's input was split into.
func (m *Machine) Expand(t *Task, items []any) {
	t.state, t.kids = nested, &kids{items: items, results: make([]arrival, len(items))}
	m.fill(t)
}

// fill opens as many of a map's items as may run, and has it combined once all are done.
func (m *Machine) fill(t *Task) {
	k := t.kids
	for i := len(k.scopes); i < len(k.items) && t.busyItems() < t.Node.Concurrency; i++ {
		k.scopes = append(k.scopes, m.openChild(t, t.Node.Bodies[0], i, arrival{k.items[i], t.trail}))
		k.items[i] = nil
	}
	if k.active == 0 {
		k.trail = t.trail
		if len(k.results) > 0 {
			k.trail = union(k.results).leaveRound(t.trail)
		}
		m.enqueue(Combine, t)
	}
}

// reach notes that an end has resolved.
func (m *Machine) reach(t *Task, in arrival) {
	s := t.Scope
	switch {
	case in.value == nil:
	case s.end != nil:
		m.Abort(&Fault{TwoOutcomes, s.address(), fmt.Sprintf("the run reached both %s and %s", s.end, t.Node)})
	default:
		s.end = t.Node
	}
}

func (s *Scope) address() string {
	if s.parent == nil {
		return ""
	}
	return s.parent.Address()
}

// collect sets the scope's result. Its trail takes in every end's, skipped or
// not, as all that ran in the scope comes before what follows it.
func (s *Scope) collect() {
	s.result = s.inputs[s.end.Edge]
	for i := range s.tasks {
		if t := &s.tasks[i]; t.Node.Kind == graph.End && t.trail != s.result.trail {
			s.result.trail = union([]arrival{s.result, {trail: t.trail}})
		}
	}
}

// finish passes a scope with no open task to its parent.
func (m *Machine) finish(s *Scope) {
	if !s.dead && s.end == nil {
		m.Abort(&Fault{NoOutcome, s.address(), fmt.Sprintf("every route to an outcome was skipped after %s", s.last)})
	}
	s.finished = true
	if !s.dead {
		s.collect()
	}
	t := s.parent
	if t == nil {
		return
	}
	k := t.kids
	k.active--
	switch {
	case t.Scope.dead:
		if k.active == 0 {
			m.close(t)
		}
	case t.Node.Kind == graph.Race:
		m.finishContender(t, s)
	case s.dead:
		if k.active == 0 {
			m.catch(t, k.err)
		}
	case t.Node.Kind == graph.Subflow:
		k.results, k.trail = []arrival{s.result}, s.result.trail.leaveFlow(s.graph)
		m.enqueue(Combine, t)
	case t.Node.Kind == graph.Map:
		k.results[s.index] = s.result
		if !m.keep {
			k.scopes[s.index] = nil
		}
		m.vacate(s)
		m.fill(t)
	default:
		m.finishPass(t, s)
	}
	if k.idle > 0 {
		m.review(s)
	}
}

func (m *Machine) finishPass(t *Task, s *Scope) {
	out, k := arrival{s.result.value, s.result.trail.leaveRound(t.trail)}, t.kids
	switch {
	case s.end.Name != graph.Again:
		m.emit(t, 0, out)
	case s.index+1 == t.Node.Bound:
		m.emit(t, 1, out)
	default:
		if !m.keep {
			k.scopes = k.scopes[:0]
		}
		k.scopes = append(k.scopes, m.openChild(t, s.graph, s.index+1, out))
		return
	}
	m.close(t)
}

// finishContender passes the first success on at once. The race itself stays
// open until the losers have stopped.
func (m *Machine) finishContender(t *Task, s *Scope) {
	k := t.kids
	if !s.dead {
		k.winner = s
		m.queue = append(m.queue, Command{Won, t})
		for _, other := range k.scopes {
			m.abort(other, nil)
		}
		m.emit(t, t.Node.WinningPort(s.end.Name), s.result)
	}
	switch {
	case k.active > 0:
	case k.winner != nil:
		m.close(t)
	default:
		err := &RaceError{Address: t.Address()}
		for _, lost := range k.scopes {
			if lost.err != nil {
				err.Errs = append(err.Errs, lost.err)
			}
		}
		m.Fail(t, err)
	}
}

// abort kills an unfinished scope and those within it. Their queued tasks close
// as they come up, and their issued ones when the driver reports.
func (m *Machine) abort(s *Scope, err error) {
	if s == nil || s.dead || s.finished {
		return
	}
	s.dead, s.err = true, err
	for i := range s.tasks {
		switch t := &s.tasks[i]; t.state {
		case issued:
			m.queue = append(m.queue, Command{Stop, t})
			m.readmit(t)
		case nested:
			for _, kid := range t.kids.scopes {
				m.abort(kid, nil)
			}
		case blocked, queued, closed:
		}
	}
}
