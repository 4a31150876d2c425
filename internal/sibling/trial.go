package sibling

import (
	"context"
	"encoding/json"
	"time"
)

// A Trial is what a fork, a replay or an evaluation stands in for beyond steps, which an interceptor
// covers. The zero value changes nothing.
type Trial struct {
	// Deliver returns what a wait gets in place of the real mailbox, or nil. It may be asked
	// about a wait again, and must then give the same answer.
	Deliver func(Wait) *Delivery
	// EndsAtRenewal has a run that is no child end as done where it would renew itself. Its
	// output is then the next run's input.
	EndsAtRenewal bool
	// Sees is the turn whose history a new run reads, in place of joining a thread.
	Sees Position
	// Recorded is set only in a replay. It returns the inputs of the recorded calls that have
	// an address, or a key that goes on from it after a dot, in the order that they began.
	Recorded func(address string) []json.RawMessage
}

// A Wait is a wait for an event that is opening.
type Wait struct {
	Address, Key string
	Inherited    bool // Its run is a child or a successor.
}

// A Delivery is an event that comes in time or, with no Payload, the end of the wait at once.
type Delivery struct {
	ID      string
	Payload json.RawMessage
	Sent    time.Time // The zero time means now.
}

type trialKey struct{}

// WithTrial returns a context under which runs are part of a trial.
func WithTrial(ctx context.Context, t Trial) context.Context {
	return context.WithValue(ctx, trialKey{}, t)
}

// TrialOf returns the trial from [WithTrial], or the zero value.
func TrialOf(ctx context.Context) Trial {
	t, _ := ctx.Value(trialKey{}).(Trial)
	return t
}
