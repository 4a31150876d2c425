package machine

import "github.com/reins/reins/internal/graph"

// Catcher returns the task that a failure of t would stop at: t itself if it has
// a port for failures, or else the nearest race or catching task around it. It
// returns nil if the failure would end the run.
func (t *Task) Catcher() *Task {
	if t.Node.Catches() {
		return t
	}
	return t.Scope.failing().parent
}

// failing returns the scope that a failure within s ends.
func (s *Scope) failing() *Scope {
	for s.parent != nil && s.parent.Node.Kind != graph.Race && !s.parent.Node.Catches() {
		s = s.parent.Scope
	}
	return s
}

// failScope ends a scope with an error. An item's failure is its map's, so the
// other items stop too.
func (m *Machine) failScope(s *Scope, err error) {
	m.abort(s, err)
	t := s.parent
	if t == nil || t.Node.Kind == graph.Race {
		return
	}
	t.kids.err = err
	for _, other := range t.kids.scopes {
		m.abort(other, nil)
	}
}

// catchesOwnFailure reports whether a failure of the task itself takes its port for
// failures, as when a map has too many items or every contender of a race has failed.
func (t *Task) catchesOwnFailure() bool {
	alreadyCaught := t.kids != nil && t.kids.caught
	return (t.Node.Kind == graph.Map || t.Node.Kind == graph.Race) && t.Node.Catches() && !alreadyCaught && !t.Scope.dead
}

// catch has the driver send an error down a task's port for failures. None of the
// task's scopes is at work any more.
func (m *Machine) catch(t *Task, err error) {
	if t.kids == nil {
		t.kids = &kids{}
	}
	t.kids.err, t.kids.caught = err, true
	m.enqueue(Catch, t)
}
