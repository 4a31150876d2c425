package journal

import (
	"fmt"
	"time"
)

// RequestState says whether a request can still be answered.
type RequestState string

// The states of a request. Only Pending ever changes.
const (
	Pending   RequestState = "pending"
	Decided   RequestState = "decided"
	Expired   RequestState = "expired"
	Withdrawn RequestState = "withdrawn"
)

// A Request is the index row of a question put to the outside.
type Request struct {
	ID       string
	Run      string // set by the Store
	Tenant   string // the run's; set by the Store
	Name     string
	Role     string
	Opened   time.Time
	Deadline time.Time    // zero if none
	State    RequestState // set by the Store
}

// A RequestFilter selects pending requests. Its zero value matches all.
type RequestFilter struct {
	Bound Bound
	Role  string
	After string // the id of the last request of the page before
	Limit int    // 0 means no limit
}

// SignalKind says what a [Signal] asks for.
type SignalKind string

// The kinds of signal.
const (
	Answer SignalKind = "answer"
	Vote   SignalKind = "vote" // one of several approvals
	Expire SignalKind = "expire"
	Cancel SignalKind = "cancel"
	// Grant says that the run has gained a [Permit]. Only the Store sends it, with
	// no time or data, so it proves nothing and only prompts a look at the permits.
	Grant  SignalKind = "grant"
	Result SignalKind = "result" // of an effect, from an owner that lost the run before it could record it
	// Delivery carries the Time and the Data of the [Message] that was assigned to the [Wait]
	// that Request names. Only the Store sends it, and only closing that wait removes it.
	Delivery SignalKind = "delivery"
)

// A Signal is a message to a run's owner, which any process may send.
type Signal struct {
	ID      int64 // set by the Store; rises, and is never used again
	Run     string
	Kind    SignalKind
	Request string // empty for a cancel or a result
	Time    time.Time
	Data    []byte // sealed under the run's key, and bound to the fields above but ID; a delivery's is its message's
}

// Judge applies the rules of [Store.Send] to s, whose run has the given status.
// r is the request that s names, or the zero Request if there is none. Judge
// returns the state that r takes or, for a cancel, that every pending request
// of the run takes. A result changes no request, and gives "".
func (s *Signal) Judge(run Status, r Request) (RequestState, error) {
	switch {
	case (s.Kind == Cancel || s.Kind == Result) && run.Ended():
		return "", ErrFinished
	case s.Kind == Result:
		return "", nil
	case s.Kind == Cancel:
		return Withdrawn, nil
	case s.Kind == Grant || s.Kind == Delivery:
		return "", fmt.Errorf("only the store sends a signal of the kind %q", s.Kind)
	case s.Kind != Answer && s.Kind != Vote && s.Kind != Expire:
		return "", fmt.Errorf("%q is not a kind of signal", s.Kind)
	case r.Run != s.Run:
		return "", ErrNotFound
	case r.State == Decided:
		return "", ErrDecided
	case r.State == Expired:
		return "", ErrExpired
	case r.State == Withdrawn:
		return "", ErrWithdrawn
	case s.Kind == Expire:
		return Expired, nil
	case !r.Deadline.IsZero() && s.Time.UnixMicro() >= r.Deadline.UnixMicro():
		return "", ErrExpired
	case s.Kind == Vote:
		return Pending, nil
	}
	return Decided, nil
}
