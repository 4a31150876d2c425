// Package sibling holds the types of the engine's hooks for the other packages of
// this module. They reach those hooks through reins.Internal, which takes a [Key].
// The hooks are no part of the public API, and may change in any release.
package sibling

import (
	"context"
	"encoding/json"
	"time"
)

// A Key opens reins.Internal. No other module can name the type or make one.
type Key struct{ _ struct{} }

// ReceiptKind is that of the acts which prove that a decision was queued. A queued
// signal is in no hash chain, so nothing else would show that it was removed.
const ReceiptKind = "decision"

// Options change how the calls of an engine wait for their runs.
type Options struct {
	// OnStored is called once a decision, cancel, retry or resolution is on disk, before
	// its run goes on. It is not called for one that is refused, nor for the resolution
	// of a reins.Call, which is checked only as the run goes on.
	OnStored func()
	// Sweep makes a call return as soon as its run is delayed or queued. It is for a
	// caller that has other runs to attend to.
	Sweep bool
}

// A Filing says how an act is indexed. The fields are as in journal.Header, where the act's
// subject gives the unique key.
type Filing struct {
	Again  bool
	Beside string
	Groups [][]byte
	// ID and Created, if set, are the act's id and time. A repeat then finds the id taken.
	ID      string
	Created time.Time
}

// A Member is one of the flows of a family: the flow at its root, or a child's.
type Member struct {
	Name      string
	Version   int
	Shape     []byte
	UsesModel bool
}

// A Moment is an entry of a run's journal that a retrace is about to act on. The type
// parameters are the root package's types of the same names, which this one cannot import.
type Moment[Event, Invocation, Interceptor any] struct {
	// Entry is the index of the entry among those that were given.
	Entry int
	Event Event
	// Given is what the node at the event's address has been given. For the end of a
	// run that is done, its Input is the output. For a call it is empty.
	Given Invocation
	// Redo runs today's code for the switch, wait or step at the event's address, once, under
	// the run's own id and keys. It returns the event that this comes to: ArmTaken,
	// WaitOpened, StepFinished, StepFailed or Suspended. The step and its calls are
	// intercepted, and the calls that need approval get the recorded decisions.
	Redo func(Interceptor) Event
	// Use has the run go on with the result and writes of an event from Redo.
	Use func(finished Event)
}

// Hidden is what an event has beyond its public fields, for a reader that works out the
// values on a run's wires.
type Hidden struct {
	// Sent is when a received event reached the store.
	Sent time.Time
	// Talk is set for the start of a run.
	Talk Talk
	// MayHaveActed says that a failed attempt at an effect may have taken place all the same.
	MayHaveActed bool
	// Converted has the values that a migration gives to earlier events, by their index.
	Converted map[int]json.RawMessage
	// ShapeBefore is the shape that the run had until a migration. Only Engine.Events gives it.
	ShapeBefore json.RawMessage
}

// A TraceFunc says where the call of ctx is in a trace, for a run of a flow.
type TraceFunc func(ctx context.Context, flow string) string

type traceKey struct{}

// WithTrace returns a context under which a stored run records its caller's trace with
// its start, as does a decision that carries the run on. The function travels in the
// context because that is all that telemetry's Observer.Context returns.
func WithTrace(ctx context.Context, trace TraceFunc) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

// TraceOf returns the function from [WithTrace], or nil.
func TraceOf(ctx context.Context) TraceFunc {
	trace, _ := ctx.Value(traceKey{}).(TraceFunc)
	return trace
}
