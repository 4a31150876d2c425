package reins

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/journal"
)

// A Code names a kind of failure: up to 64 lower-case letters, digits and
// underscores. Codes are stored, so errors.Is(err, code) holds across restarts.
type Code string

func (c Code) Error() string { return string(c) }

// The engine's own codes.
const (
	ErrStepFailed    Code = "step_failed"        // a step's error had no code
	ErrPanic         Code = "panic"              // a user's function panicked
	ErrTimeout       Code = "timeout"            // an attempt outlasted its timeout
	ErrUnstorable    Code = "unstorable"         // a value cannot be encoded
	ErrTooManyItems  Code = "too_many_items"     // a map's input is over its bound
	ErrRaceLost      Code = "race_lost"          // every contender failed
	ErrCancelled     Code = "cancelled"          // the run was cancelled
	ErrGivenUp       Code = "resolved_as_failed" // a person resolved it as failed
	ErrNoOutcome     Code = machine.NoOutcome    // every route to an outcome was skipped
	ErrTwoOutcomes   Code = machine.TwoOutcomes  // the run reached two
	ErrRuleBroken    Code = machine.RuleBroken   // a step would have broken a rule
	ErrUnfinished    Code = "unfinished"         // the run is waiting, or was left running
	ErrInDoubt       Code = "in_doubt"           // parked: an effect may or may not have happened
	ErrStillRunning  Code = "still_running"      // from a reconcile function: the effect is still under way
	ErrStale         Code = "stale_value"        // parked: a live value is too old and cannot be fetched again
	ErrUndoFailed    Code = "undo_failed"        // parked: an effect could not be undone
	ErrFlowChanged   Code = "flow_changed"       // parked: no registered flow has the run's shape
	ErrTypeChanged   Code = "type_changed"       // parked: a stored value no longer fits its type
	ErrSetupChanged  Code = "setup_changed"      // parked: the run's model or a binding is different or gone
	ErrUnknownFlow   Code = "unknown_flow"       // the engine has no flow of that name
	ErrStoreRequired Code = "store_required"     // the engine needs a journal for this
	ErrIDTaken       Code = "id_taken"           // a run with that id has another flow or input
	ErrUniqueTaken   Code = "unique_taken"       // a run holds that unique name for other content
	ErrInvalid       Code = "invalid"            // an id, input, answer or call was refused
)

// An Error is a failure as the journal keeps it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Address string `json:"address,omitempty"` // It is where in the run the error arose.
	Stack   string `json:"stack,omitempty"`   // Only a panic has one.
	// GaveUp says that the trouble outlasted the step's [Retry.Patience].
	GaveUp bool `json:"gave_up,omitempty"`

	cause error // It is lost when the error goes through storage.
}

// Errorf returns an error with a code. The format may wrap errors with %w.
func Errorf(code Code, format string, args ...any) error { return errorf(code, format, args...) }

func errorf(code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: storableText(cause.Error()), cause: cause}
}

func (e *Error) Error() string {
	if e.Address == "" {
		return e.Message
	}
	return e.Address + ": " + e.Message
}

// Unwrap returns the error's code and, if it arose in this process, its cause.
func (e *Error) Unwrap() []error {
	if e.cause == nil {
		return []error{e.Code}
	}
	return []error{e.Code, e.cause}
}

type plainError Error

// MarshalJSON stores all but the cause.
func (e Error) MarshalJSON() ([]byte, error) { return json.Marshal(plainError(e)) }

// UnmarshalJSON is the inverse of MarshalJSON.
func (e *Error) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*plainError)(e)) }

func (e *Error) at(address string) *Error {
	e.Address = address
	return e
}

// storableText makes a message valid text of a bounded size.
func storableText(s string) string {
	const limit = 16 << 10
	if len(s) > limit {
		s = s[:limit] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// toError gives any error the stored form, at the address where it surfaced.
func toError(err error, address string) *Error {
	e := &Error{Code: ErrStepFailed, Message: storableText(err.Error()), Address: address, cause: err}
	if code, ok := errors.AsType[Code](err); ok && spelledWith(string(code), 64, "_") && string(code) == strings.ToLower(string(code)) {
		e.Code = code
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		e.Stack, e.GaveUp = inner.Stack, inner.GaveUp
		if inner.Address != "" && inner.Error() == err.Error() {
			e.Address, e.Message = inner.Address, inner.Message
		}
	}
	return e
}

// fromMachine converts an error that has come out of the scheduler.
func fromMachine(err error) *Error {
	switch err := err.(type) { //nolint:errorlint // the scheduler wraps nothing
	case *machine.Fault:
		return errorf(Code(err.Code), "%s", err.Message).at(err.Address)
	case *machine.RaceError:
		errs := make([]error, len(err.Errs))
		for i, lost := range err.Errs {
			errs[i] = fromMachine(lost)
		}
		return errorf(ErrRaceLost, "every contender failed:\n%w", errors.Join(errs...)).at(err.Address)
	case *Error:
		return err
	}
	return toError(err, "")
}

// recovered turns a panic in a user's function into its error. Defer it.
func recovered(err *error) {
	if p := recover(); p != nil {
		e := errorf(ErrPanic, "panic: %v", p)
		e.Stack = storableText(string(debug.Stack()))
		*err = e
	}
}

// A mark is what an error says about the attempt that it ended. Its values are stored.
type mark string

const (
	unmarked   mark = ""
	permanent  mark = "permanent"
	notApplied mark = "not_applied"
	parking    mark = "parking"     // It is stored as notApplied.
	postponing mark = "postponing"  // It is stored as notApplied.
	lostResult mark = "lost_result" // An effect succeeded, and its result cannot be stored.
)

type markedError struct {
	error
	mark mark
}

func (m *markedError) Unwrap() error { return m.error }

func withMark(err error, m mark) error {
	if err == nil {
		return nil
	}
	return &markedError{error: err, mark: m}
}

// markOf returns an error's outermost mark. Joined errors have one only if each
// does, and a failure from elsewhere in some run says nothing about this attempt.
func markOf(err error) mark {
	switch err := err.(type) { //nolint:errorlint // it walks the tree itself
	case *markedError:
		return err.mark
	case *Error:
		if err.Address == "" {
			return markOf(err.cause)
		}
	case interface{ Unwrap() error }:
		return markOf(err.Unwrap())
	case interface{ Unwrap() []error }:
		all := unmarked
		for _, part := range err.Unwrap() {
			switch _, isCode := part.(Code); { //nolint:errorlint // likewise
			case isCode:
			case markOf(part) == unmarked:
				return unmarked
			case all == unmarked, all == notApplied, (all == parking || all == postponing) && markOf(part) != notApplied:
				all = markOf(part)
			}
		}
		return all
	}
	return unmarked
}

// probe calls the methods of a user's error that the engine will, so that one
// which panics, as that of a nil pointer does, does so under [recovered].
func probe(err error) error {
	if err != nil {
		_, _, _ = toError(err, ""), markOf(err), leastPause(err)
	}
	return err
}

// Permanent marks an error as a definite failure that no retry can help. From a
// [Once] effect it also says that the effect is not in doubt. Nil stays nil.
func Permanent(err error) error { return withMark(err, permanent) }

// NotApplied marks an error from an effect as one that left the outside world
// untouched. It is the only kind that a [Once] effect retries. Nil stays nil.
func NotApplied(err error) error { return withMark(err, notApplied) }

// Park marks an error from an attempt that left the outside world untouched, and
// cannot succeed until someone mends this machine, as by freeing its disk. The
// run parks with the error's code, and each resume makes another attempt, outside
// the retry policy. With no store the step fails. Nil stays nil.
func Park(err error) error { return withMark(err, parking) }

// ErrQueued is the code of a wait for room, such as a place under a limit. Such a
// wait is no trouble, so [Retry.Patience] does not end it.
const ErrQueued Code = "queued"

// Postpone marks an error as trouble that will pass, such as an outage, from an
// attempt that left the outside world untouched. The attempt does not count
// against [Retry.Attempts]. The run waits, holding nothing, and tries again at
// growing intervals, no sooner than the error's RetryAfter method asks. It fails
// with the error once [Retry.Patience] has run out. Nil stays nil.
func Postpone(err error) error { return withMark(err, postponing) }

func isNotFound(err error) bool { return errors.Is(err, journal.ErrNotFound) }

// isGone reports whether a run cannot be read because it has been erased or removed.
func isGone(err error) bool { return isNotFound(err) || errors.Is(err, journal.ErrErased) }
