package reins

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/schema"
)

// armReceived is the arm of a [Wait] whose event came in time.
const armReceived = "received"

// A Mailbox names the events from outside that carry an E:
//
//	const Payments reins.Mailbox[Payment] = "payment"
//
// All the flows in a store share the name. Each event goes to one [Wait].
type Mailbox[E any] string

// Match says which event a [Wait] takes, and until when.
type Match[T any] struct {
	// Key gives the key that the event must have, such as an invoice's number. It is
	// mandatory, must do no I/O, and an empty key fails the run.
	Key func(T) string
	// Deadline counts from when the wait begins; 0 means 72 hours.
	Deadline time.Duration
	// Until gives the deadline from the value, in place of Deadline. An event that was
	// sent before that time counts even if the wait begins after it.
	Until func(T) time.Time
	// Role is who may send the event. An authenticated sender must have it, or
	// [SenderRole] if it is empty.
	Role string
	// Schema is the payload's JSON Schema in place of its type's.
	Schema string
	// Admit, if set, is given each payload that fits the schema. It returns the form that the
	// journal keeps, or says why the payload is refused. It must do no I/O.
	Admit func(payload json.RawMessage) (json.RawMessage, error)
}

// Received is a wire's value with the event that a [Wait] took for it.
type Received[T, E any] struct {
	Input T         `json:"input"`
	Event E         `json:"event"`
	ID    string    `json:"id"`
	Sent  time.Time `json:"sent"`
}

type waitDef struct {
	role     string
	key      func(in any) (string, error)
	deadline deadlineFunc
	payload  reflect.Type // It is nil if only the journal's record of the wait is known.
	schema   json.RawMessage
	admit    func(json.RawMessage) (json.RawMessage, error)
	pair     func(in any, payload encoded, id string, sent time.Time) (any, error)
}

// Wait pauses until [Engine.Send] supplies an event with the wire's key, and takes the
// arm "received", or until the deadline, and takes "expired". An event that was sent
// earlier, even before the run began, is taken at once. The time at which an event was
// stored decides whether it beat the deadline, however late the run is advanced.
func Wait[T, E any](w Wire[T], name string, mailbox Mailbox[E], m Match[T]) (received Wire[Received[T, E]], expired Wire[T]) {
	site := callSite()
	b := w.builder(site)
	b.checkName(site, "an event", string(mailbox))
	if m.Key == nil {
		b.fault(site, "wait %q has no Key", name)
	}
	if m.Role != "" {
		b.checkName(site, "a role", m.Role)
	}
	def := &waitDef{role: m.Role, key: fromValue(m.Key), payload: reflect.TypeFor[E](), admit: m.Admit}
	def.deadline = checkedDeadline(b, site, fmt.Sprintf("wait %q", name), m.Deadline, m.Until)
	def.schema = b.schemaFor(site, fmt.Sprintf("the event of %q", name), def.payload, m.Schema)
	carry := carrier[Received[T, E]]()
	def.pair = func(v any, payload encoded, id string, sent time.Time) (any, error) {
		in, err := load[T](v)
		if err != nil {
			return nil, err
		}
		event, err := load[E](payload)
		if err != nil {
			return nil, err
		}
		return carry(stored, Received[T, E]{Input: in, Event: event, ID: id, Sent: sent})
	}
	n := w.feed(site, &graph.Node{
		Name: name, Kind: graph.Wait, Ports: []string{armReceived, armExpired}, Event: string(mailbox), Role: m.Role, Code: &code{wait: def},
	})
	return port[Received[T, E]](b, n, 0), port[T](b, n, 1)
}

// accept returns a payload as the journal keeps it, or says why it does not fit.
func (d *waitDef) accept(given encoded) (_ encoded, err error) {
	defer recovered(&err)
	payload := json.RawMessage(given)
	if err := schema.Check(d.schema, payload); err != nil || d.payload == nil {
		return nil, err
	}
	if d.admit != nil {
		payload, err = d.admit(payload)
		if err != nil {
			return nil, err
		}
	}
	return conform(d.payload, payload)
}

// schemaFor checks the type of a value that comes from outside, and returns its
// JSON Schema, which is the given one unless that is empty.
func (b *builder) schemaFor(site, what string, t reflect.Type, given string) (s json.RawMessage) {
	b.checkType(site, what, t)
	var err error
	if given != "" {
		err = json.Unmarshal([]byte(given), &s)
	} else {
		s, err = schema.For(t)
	}
	if err != nil {
		b.fault(site, "%s has no JSON Schema: %v", what, err)
	}
	return s
}

// fromValue adapts a user's function of a wire's value, which may panic.
func fromValue[T, R any](fn func(T) R) func(any) (R, error) {
	return func(v any) (result R, err error) {
		defer recovered(&err)
		in, err := load[T](v)
		if err != nil {
			return result, err
		}
		return fn(in), nil
	}
}

// A deadlineFunc returns when a sleep, request or wait that begins now is over.
type deadlineFunc func(in any, now time.Time) (time.Time, error)

const defaultDeadline = 72 * time.Hour

func deadlineAfter(d time.Duration) deadlineFunc {
	return func(_ any, now time.Time) (time.Time, error) { return now.Add(d).Truncate(precision), nil }
}

// deadlineAt takes the time from the value. One that has passed is kept, since it
// decides a race.
func deadlineAt[T any](until func(T) time.Time) deadlineFunc {
	read := fromValue(until)
	return func(in any, now time.Time) (time.Time, error) {
		at, err := read(in)
		if err != nil || at.IsZero() {
			return time.Time{}, err
		}
		// The subtraction saturates, which keeps the time within the years that JSON can hold.
		return now.Add(at.Sub(now)).Truncate(precision), nil
	}
}

// checkedDeadline returns the deadline of a request or a wait.
func checkedDeadline[T any](b *builder, site, subject string, d time.Duration, until func(T) time.Time) deadlineFunc {
	switch {
	case d < 0:
		b.fault(site, "%s has a negative deadline", subject)
	case d > 0 && until != nil:
		b.fault(site, "%s has both a Deadline and a time from its value; keep one", subject)
	}
	if until == nil {
		return deadlineAfter(cmp.Or(d, defaultDeadline))
	}
	fromData := deadlineAt(until)
	return func(in any, now time.Time) (time.Time, error) {
		at, err := fromData(in, now)
		if err == nil && at.IsZero() { // A date that is missing must not pass for one that has expired.
			err = errorf(ErrInvalid, "the value gives no time for the deadline")
		}
		return at, err
	}
}
