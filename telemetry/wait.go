package telemetry

import (
	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
)

// wait opens a request, a timer or a wait for an event.
func (t *timeline) wait(op string, e reins.Event) {
	if old := t.waits[e.Address]; old != nil { // A refresh dropped the earlier wait.
		t.abandon(old, e)
	}
	parent := t.root
	if address.IsCall(e.Address) {
		parent = t.attempt(address.Owner(e.Address), e)
		parent.suspend()
	}
	s := t.open(op, parent, e)
	s.name, s.request, s.role = e.Name, e.Request, e.Role
	t.waits[e.Address] = s
}

// abandon ends a wait that is no longer wanted.
func (t *timeline) abandon(s *span, e reins.Event) {
	s.stopped, s.end = true, e.Time
	delete(t.waits, s.address)
	t.close(s)
}

func (t *timeline) answer(e reins.Event) {
	s := t.waits[e.Address]
	if s == nil {
		return
	}
	if e.Kind == reins.EventRefused {
		s.refused++
		return
	}
	s.decided(e)
	if e.Kind == reins.RequestVoted {
		return
	}
	// The wait's step may have ended already, so this does not extend the step's span.
	s.stopped, s.end = e.Kind == reins.RequestDropped || e.Kind == reins.WaitDropped, e.Time
	delete(t.waits, e.Address)
	t.close(s)
	// A step that was running goes round again, with no event to say so.
	if step := t.attempts[s.parent.address]; step != nil {
		step.suspend()
	}
}
