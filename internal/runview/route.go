package runview

import (
	"iter"
	"maps"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
)

// A State is where one activation of a node stands. The states are ordered by how
// much they matter to a reader, so the greatest can stand for a whole map or loop.
type State uint8

// The states of an activation.
const (
	Unreached State = iota
	Skipped
	Stopped // Its result was no longer wanted.
	Finished
	Running
	Waiting // It waits for an answer, an event, a child, a timer, a retry or a person.
	Failed  // Under Try, it has taken the arm "failed".
)

// A Step is what the events say of the step, switch, request, wait, sleep or race at one address.
type Step struct {
	State State
	// Arm is the arm on which a switch, a request or a wait finished, or the index of a race's winner.
	Arm string
	// Result is the index of the latest event that gave the step's result or
	// failure, or 0 if there is none. A later state does not clear it.
	Result int
}

// A Route says where each step of a run stands. It keeps none of the run's values,
// so it stays small for a large run. The zero value is a run that has only begun.
//
// Merges, joins, maps, loops and subflows have no events. One of them appears here
// only if the run stopped with an error at its address.
type Route struct {
	Outcome string // The outcome that the run reached, if it is done.

	steps  map[string]Step
	opened map[string]map[int]bool // The indexes of the scopes that have events, by their node. A subflow's is -1.
}

// Add takes in the run's next event.
func (r *Route) Add(e reins.Event) {
	switch e.Kind {
	case reins.StepStarted:
		r.set(e.Address, Step{State: Running})
	case reins.StepFinished, reins.TimerFired, reins.Finalized:
		r.set(e.Address, Step{State: Finished, Result: e.Index})
	case reins.ArmTaken, reins.RequestClosed, reins.RaceWon, reins.EventReceived, reins.WaitExpired:
		r.set(e.Address, Step{State: Finished, Arm: Arm(e), Result: e.Index})
	case reins.StepFailed:
		r.set(e.Address, Step{State: Failed, Result: e.Index})
	case reins.Skipped:
		r.set(e.Address, Step{State: Skipped})
	case reins.Stopped, reins.RequestDropped, reins.WaitDropped:
		r.set(e.Address, Step{State: Stopped})
	case reins.RequestOpened, reins.WaitOpened, reins.TimerSet, reins.Retrying, reins.InDoubt, reins.Suspended, reins.Delayed:
		r.set(e.Address, Step{State: Waiting})
	case reins.RunParked, reins.RunDelayed:
		r.set(e.Err.Address, Step{State: Waiting})
	case reins.RunFailed:
		r.set(e.Err.Address, Step{State: Failed})
	case reins.RunDone:
		r.Outcome = e.Name
	default:
	}
}

// reserve makes room in an empty route for a number of steps.
func (r *Route) reserve(steps int) {
	r.steps = make(map[string]Step, steps)
	r.opened = map[string]map[int]bool{}
}

func (r *Route) set(at string, step Step) {
	if r.steps == nil {
		r.reserve(0)
	}
	earlier, known := r.steps[at]
	if step.Result == 0 {
		step.Result = earlier.Result
	}
	r.steps[at] = step
	if known {
		return
	}
	for outer := range address.Segments(at) {
		if outer.Index < 0 && !strings.HasPrefix(at[len(outer.Address):], "/") {
			continue
		}
		if r.opened[outer.Address] == nil {
			r.opened[outer.Address] = map[int]bool{}
		}
		r.opened[outer.Address][outer.Index] = true
	}
}

// Step returns what is known of an address such as "review[2]/lint".
func (r *Route) Step(at string) Step { return r.steps[at] }

// Opened yields, in no order, the indexes of the items, passes or contenders that
// have events within the map, loop or race at an address.
func (r *Route) Opened(at string) iter.Seq[int] { return maps.Keys(r.opened[at]) }

// began reports whether the node at an address, or anything within it, has begun.
func (r *Route) began(at string) bool { return r.steps[at].State > Skipped || len(r.opened[at]) > 0 }
