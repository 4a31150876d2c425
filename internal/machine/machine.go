package machine

import (
	"time"

	"github.com/reins/reins/internal/graph"
)

// Op is what a command asks of the driver.
type Op uint8

const (
	fire Op = iota // The machine itself looks at a task whose inputs have resolved.

	// Perform a step, switch, request or sleep; report Finish or Fail.
	Perform
	// Split a map's input into items; report Expand or Fail.
	Split
	// Combine the parts of a join, map or subflow; report Finish or Fail.
	Combine
	// Catch the failure of a task that has bodies; report Finish on its port for failures, or Fail.
	Catch
	// Stop a task that was told to Perform. Its report is still due, but any
	// report now means only that it has stopped.
	Stop
	// Skipped says that a named node will not run. No report is due.
	Skipped
	// Won says that a race has its winner. No report is due.
	Won
	// Readmit says that a step which [Machine.Admit] held back may ask again.
	Readmit
)

// A Command is an Op for a task.
type Command struct {
	Op   Op
	Task *Task
}

// A Result is how a task finished.
type Result struct {
	Port    int
	Value   any // It is never nil.
	Writes  []Write
	Expires time.Time // Only a live step's value expires.
	Acted   bool      // A live step has made an effect itself.
}

// A Machine schedules one run. It must not be copied once started.
type Machine struct {
	root  Scope
	queue []Command
	head  int
	keep  bool // Finished work stays in memory, since a Refresh may go back to it.
	// room is where the queue begins. It saves the benchmark route three allocations
	// and 8% of its instructions.
	room [8]Command
}

// Start begins a run of a linked graph. Say whether the graph has a live step.
func (m *Machine) Start(g *graph.Graph, live bool, input any) {
	m.queue, m.keep = m.room[:0], live
	m.open(&m.root, g, arrival{value: input})
}

// Finished reports whether the run has no work left. It has then failed, or
// reached an outcome.
func (m *Machine) Finished() bool { return m.root.finished }

// Err returns the failure that is ending the run, if any.
func (m *Machine) Err() error { return m.root.err }

// Outcome returns the end that a finished run reached, and its value.
func (m *Machine) Outcome() (*graph.Node, any) { return m.root.end, m.root.result.value }

// Next returns the next command, if there is one.
func (m *Machine) Next() (Command, bool) {
	for m.head < len(m.queue) {
		c := m.queue[m.head]
		m.head++
		if m.head == len(m.queue) {
			m.queue, m.head = m.queue[:0], 0
		}
		switch t := c.Task; {
		case c.Op == Won, c.Op == Skipped:
			return c, true
		case c.Op == Stop, c.Op == Readmit:
			if t.state == issued {
				return c, true
			}
		case t.Scope.dead:
			m.close(t)
		default:
			if c.Op == fire {
				c.Op = m.fire(t)
			}
			if c.Op != fire {
				t.state = issued
				return c, true
			}
		}
	}
	return Command{}, false
}

// Finish reports that a task has put a value on one of its ports.
func (m *Machine) Finish(t *Task, r Result) {
	if !t.Scope.dead {
		out := arrival{value: r.Value, trail: t.trail}
		if t.kids != nil && r.Port == 0 {
			out.trail = t.kids.trail
		}
		if r.Writes != nil || !r.Expires.IsZero() {
			out.trail = out.trail.with(t, r)
		}
		m.emit(t, r.Port, out)
	}
	m.close(t)
}

// Fail reports that a task has failed for good.
func (m *Machine) Fail(t *Task, err error) {
	if t.catchesOwnFailure() {
		m.catch(t, err)
		return
	}
	if !t.Scope.dead {
		m.failScope(t.Scope.failing(), err)
	}
	m.close(t)
}

// Stopped reports that a task which was told to Stop has done so.
func (m *Machine) Stopped(t *Task) { m.close(t) }

// Abort ends the whole run with an error that nothing in the graph can catch.
// A run that is already failing keeps its first error; one that has reached its
// outcome loses it.
func (m *Machine) Abort(err error) {
	m.abort(&m.root, err)
	if !m.root.dead {
		m.root.dead, m.root.err = true, err
	}
}

func (m *Machine) enqueue(op Op, t *Task) {
	t.state = queued
	m.queue = append(m.queue, Command{Op: op, Task: t})
}

// fire does what the machine can for a task by itself. It returns what is left
// for the driver, or fire if nothing is.
func (m *Machine) fire(t *Task) Op {
	n, inputs := t.Node, t.inputs()
	in := inputs[0]
	if len(inputs) > 1 {
		in = gather(n, inputs)
	}
	t.trail = in.trail
	switch {
	case n.Kind == graph.End:
		m.reach(t, in)
	case in.value == nil:
		if n.Kind.Named() {
			m.queue = append(m.queue, Command{Op: Skipped, Task: t})
		}
		m.emit(t, -1, in)
	case n.Guards != nil && !m.allowed(t):
	case n.Kind == graph.Merge:
		m.emit(t, 0, in)
	case n.Kind == graph.Join:
		return Combine
	case n.Kind == graph.Map:
		return Split
	case n.Bodies != nil:
		m.enter(t, in)
		return fire
	default:
		return Perform
	}
	m.close(t)
	return fire
}

// gather reduces the inputs of a merge or join to one, which has a value
// unless the node is skipped.
func gather(n *graph.Node, inputs []arrival) arrival {
	out := arrival{trail: union(inputs)}
	for i, in := range inputs {
		if in.value != nil {
			out.value = in.value
		} else if n.Kind == graph.Join && !n.In[i].Optional {
			return arrival{trail: out.trail}
		}
	}
	return out
}

// emit resolves all of a task's outputs: one port, or none if it is -1, to the
// value, and the rest to skipped.
func (m *Machine) emit(t *Task, port int, out arrival) {
	s, n := t.Scope, t.Node
	t.emitted = true
	if port >= 0 {
		s.last = n
	}
	for p, edges := range n.Out {
		a := out
		if p != port {
			a = arrival{trail: out.trail.skipped()}
		} else if n.Marks != nil {
			a.trail = a.trail.marked(n.Marks[p])
		}
		for _, e := range edges {
			s.inputs[e.Edge] = a
			to := &s.tasks[e.Node]
			to.arrived++
			if int(to.arrived) == len(to.Node.In) {
				s.open++
				m.enqueue(fire, to)
			}
		}
	}
}

func (m *Machine) close(t *Task) {
	m.Wake(t)
	t.state, t.Work, t.held = closed, nil, false
	if !m.keep && t.Node.Kind != graph.End {
		clear(t.inputs())
		if t.Node.Kind != graph.Race { // Its Won may still be queued.
			t.kids = nil
		}
	}
	s := t.Scope
	s.open--
	switch s.open {
	case 0:
		m.finish(s)
	case int(s.waiting):
		m.review(s)
	}
}
