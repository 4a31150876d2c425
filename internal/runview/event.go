package runview

import (
	"encoding/json"
	"iter"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
)

// Pauses reports whether an event of this kind leaves its run waiting, delayed or parked.
func Pauses(kind reins.EventKind) bool {
	return kind == reins.RunWaiting || kind == reins.RunDelayed || kind == reins.RunParked
}

// Ends reports whether an event of this kind ends its run. A failed run may still be retried.
func Ends(kind reins.EventKind) bool { return StatusAfter(kind).Ended() }

// PausesOrEnds reports whether a run stops advancing with an event of this kind.
func PausesOrEnds(kind reins.EventKind) bool { return Pauses(kind) || Ends(kind) }

// StatusAfter returns the status in which an event of this kind leaves its run.
func StatusAfter(kind reins.EventKind) reins.Status {
	switch kind {
	case reins.RunWaiting, reins.RunDelayed:
		return reins.Waiting
	case reins.RunParked:
		return reins.Parked
	case reins.RunDone:
		return reins.Done
	case reins.RunFailed:
		return reins.Failed
	case reins.RunCancelled:
		return reins.Cancelled
	default:
		return reins.Running
	}
}

// StartsAttempt reports whether an event of this kind starts an attempt at a step, a call or an undo.
func StartsAttempt(kind reins.EventKind) bool {
	return kind == reins.StepStarted || kind == reins.CallStarted || kind == reins.UndoStarted
}

// EndsAttempt reports whether an event of this kind ends an attempt at a step, a
// call or an undo. After some of those kinds, another attempt follows.
func EndsAttempt(kind reins.EventKind) bool {
	switch kind {
	case reins.StepFinished, reins.StepFailed, reins.CallFinished, reins.CallFailed, reins.UndoFinished, reins.UndoFailed,
		reins.Retrying, reins.InDoubt, reins.Stopped:
		return true
	default:
		return false
	}
}

// IsDecision reports whether an event is a person's vote, answer, resolution,
// retry, migration or cancel. A run's requester and an event's sender have decided nothing.
func IsDecision(e reins.Event) bool {
	return e.Decision != nil && e.Kind != reins.RunStarted && e.Kind != reins.EventReceived && e.Kind != reins.EventRefused
}

// IsComplete reports whether an event has the fields that its kind promises.
// Readers rely on those fields, so check any event that comes from a file.
func IsComplete(e reins.Event) bool {
	switch e.Kind {
	case reins.RunParked, reins.RunDelayed, reins.Delayed, reins.RunFailed, reins.RunCancelled, reins.Resolved,
		reins.StepFailed, reins.CallFailed, reins.UndoFailed, reins.Retrying, reins.InDoubt, reins.EventRefused:
		return e.Err != nil
	case reins.RequestVoted, reins.EventReceived, reins.RunMigrated:
		return e.Decision != nil
	default:
		return true
	}
}

// Value returns the value of an event from a journal, or nil if it has none.
func Value(e reins.Event) json.RawMessage {
	value, _ := e.JSON() // A stored value is JSON already, so this cannot fail.
	return value
}

// Arm returns the arm on which an event ends a switch, a request or a wait, or the index of
// the contender that has won a race. For any other event it returns nothing.
func Arm(e reins.Event) string {
	switch e.Kind {
	case reins.ArmTaken, reins.RequestClosed, reins.RaceWon:
		return e.Name
	case reins.EventReceived:
		return "received"
	case reins.WaitExpired:
		return "expired"
	default:
		return ""
	}
}

func hidden(e reins.Event) sibling.Hidden { return reins.Internal(sibling.Key{}).Hidden(e) }

// Each yields a list of events in the form that [reins.Engine.Events] has.
func Each(events []reins.Event) iter.Seq2[reins.Event, error] {
	return func(yield func(reins.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}
