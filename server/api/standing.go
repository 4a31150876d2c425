package api

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reins/reins"
)

// AtRest reports whether the run has ended, or cannot go on until someone acts.
// One that only waits for a timer, an event or a child is not at rest, nor is one that
// goes on as another.
func (r Run) AtRest() bool {
	return r.Status.Ended() && r.Next == "" || r.Status == reins.Parked || r.Status == reins.Waiting && len(r.Requests) > 0
}

// Succeeded reports whether the run is known to be done, with an outcome that is
// not negative, and with no step stood in for. A renewed run has yet to succeed.
func (r Run) Succeeded() bool {
	return r.Status == reins.Done && r.Next == "" && !r.Negative && !r.Erased && !r.Intercepted
}

// Standing says in a sentence or two where the run stands.
func (r Run) Standing() string {
	var cause string
	if r.Err != nil {
		cause = fmt.Sprintf(" (%s: %s)", r.Err.Code, r.Err.Message)
	}
	var asks []string
	for _, p := range r.Requests {
		asks = append(asks, fmt.Sprintf("%q (request %s, for the role %s)", p.Name, p.ID, cmp.Or(p.Role, reins.DefaultRole)))
	}
	how := "is still running"
	switch {
	case r.Erased:
		how = fmt.Sprintf("has been erased. All that is left is its status, %s, and its outcome, %q", r.Status, r.Outcome)
	case r.Next != "":
		how = "has not finished. It has renewed itself, and goes on as run " + r.Next
	case r.Succeeded():
		how = fmt.Sprintf("is done, with the outcome %q", r.Outcome)
	case r.Status == reins.Done && r.Negative:
		how = fmt.Sprintf("did not succeed. It ended with the negative outcome %q", r.Outcome)
	case r.Status == reins.Done:
		how = fmt.Sprintf("was a rehearsal, whose effects may not have happened. It ended with the outcome %q", r.Outcome)
	case r.Status == reins.Failed:
		how = "failed" + cause
	case r.Status == reins.Cancelled:
		how = "was cancelled"
	case r.Status == reins.Parked:
		how = "has not finished. It is parked until an operator resolves it" + cause
	case r.AtRest():
		how = "has not finished. It waits for " + strings.Join(asks, " and ")
	case r.Queued:
		how = "has not finished. It is queued, and goes on by itself"
	case r.Delay != nil:
		how = "has not finished. It is delayed (" + string(r.Delay.Code) + "), and goes on by itself"
	case r.Status == reins.Waiting && len(r.Waits) > 0:
		how = fmt.Sprintf("has not finished. It waits for the event %q%s", r.Waits[0].Event, andOthers(len(r.Waits)-1))
	case r.Status == reins.Waiting && len(r.Children) > 0:
		how = fmt.Sprintf("has not finished. It waits for its child run %s%s, which may in turn wait for a person", r.Children[0], andOthers(len(r.Children)-1))
	case r.Status == reins.Waiting:
		how = "has not finished. It is waiting"
	}
	return fmt.Sprintf("Run %s of %s %s.", r.Run, r.Flow, how)
}

func andOthers(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", count)
}
