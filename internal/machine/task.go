package machine

import (
	"strconv"

	"github.com/reins/reins/internal/graph"
)

type state uint8

const (
	blocked state = iota // An input is unresolved.
	queued               // It is in the machine's queue.
	issued               // It is with the driver.
	nested               // Its scopes are at work.
	closed
)

// A Task is one activation of a node.
type Task struct {
	Node  *graph.Node
	Scope *Scope
	Work  any // It is the driver's, until the task closes.

	trail   *trail // It is the trail of the task's inputs.
	kids    *kids
	arrived int32
	state   state
	emitted bool
	waiting bool // It waits for a person or a timer, or all of its unfinished scopes are idle.
	held    bool // Its step needs a place in a map.
}

// An arrival is a resolved wire. A nil value means skipped.
type arrival struct {
	value any
	trail *trail
}

func (t *Task) inputs() []arrival { return t.Scope.inputs[t.Node.Edge:][:len(t.Node.In)] }

// Input returns the value of a task that has one input.
func (t *Task) Input() any { return t.Scope.inputs[t.Node.Edge].value }

// Parts returns the values to Combine: a join's inputs, with nil for an absent
// one; a map's results, in order; or a subflow's output.
func (t *Task) Parts() []any {
	from := t.inputs()
	if t.kids != nil {
		from = t.kids.results
	}
	parts := make([]any, len(from))
	for i, a := range from {
		parts[i] = a.value
	}
	return parts
}

// End returns the end that a subflow reached.
func (t *Task) End() *graph.Node { return t.kids.scopes[0].end }

// Caught returns the error that a task is told to Catch.
func (t *Task) Caught() error { return t.kids.err }

// Winner returns the index of the contender that won a race.
func (t *Task) Winner() int { return t.kids.winner.index }

// OutermostRace returns the outermost race that the task is in, or nil.
func (t *Task) OutermostRace() (race *Task) {
	for up := t.Scope.parent; up != nil; up = up.Scope.parent {
		if up.Node.Kind == graph.Race {
			race = up
		}
	}
	return race
}

// Stopping reports whether the task's result is no longer wanted.
func (t *Task) Stopping() bool { return t.Scope.dead }

// Address names the activation within its run, as in "review[2]/check[5]/lint".
// Items, passes and contenders count from 0; a subflow has no index. It reads
// nothing that changes, so any goroutine may call it.
func (t *Task) Address() string {
	if t.Scope.parent == nil {
		return t.Node.Name
	}
	return string(t.appendAddress(make([]byte, 0, 64)))
}

func (t *Task) appendAddress(b []byte) []byte {
	if p := t.Scope.parent; p != nil {
		b = p.appendAddress(b)
		if p.Node.Kind != graph.Subflow {
			b = append(strconv.AppendInt(append(b, '['), int64(t.Scope.index), 10), ']')
		}
		b = append(b, '/')
	}
	return append(b, t.Node.Name...)
}

// position places the task in graph order: compare two with slices.Compare.
func (t *Task) position() []int { return append(t.Scope.position(), t.Node.Index) }
