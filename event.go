package reins

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins/internal/promptcheck"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// EventKind says what an [Event] reports. The values are stored.
type EventKind string

// The kinds of event, and the fields that each sets beside its address.
const (
	RunStarted      EventKind = "run_started"       // Name of the flow, Model, Bindings, Budget, Centre, Tenant, Thread, Decision of the requester, Parent, Previous; the value is the input
	RunQueued       EventKind = "run_queued"        // its next step waits for a worker to have room
	RunAdmitted     EventKind = "run_admitted"      // it has had its turn at the rate of its flow's [Limit]
	RunWaiting      EventKind = "run_waiting"       // Until
	RunDelayed      EventKind = "run_delayed"       // Err is what it waits for, Until; it goes on by itself
	RunParked       EventKind = "run_parked"        // Err
	RunDone         EventKind = "run_done"          // Name of the outcome, Negative, Summary, Next; the value is the output
	RunRenewing     EventKind = "run_renewing"      // Next, the run that is about to take over
	RunMigrated     EventKind = "run_migrated"      // Version, Model, Bindings, Summary of the changes, Decision
	RunFailed       EventKind = "run_failed"        // Err
	RunRetried      EventKind = "run_retried"       // Decision, Budget if it has a new one; it follows RunFailed, and the run goes on
	RunCancelled    EventKind = "run_cancelled"     // Err
	CancelRequested EventKind = "cancel_requested"  // Decision
	Resolved        EventKind = "resolved"          // Name of the action, Decision, Err that it answers
	StepStarted     EventKind = "step_started"      // Name of the step's kind, Retries; the value is an effect's input, if that is from [Derive]
	StepFinished    EventKind = "step_finished"     // the value is the result
	StepFailed      EventKind = "step_failed"       // Err
	CallStarted     EventKind = "call_started"      // as for a step; the value is the input
	CallFinished    EventKind = "call_finished"     // the value is the result
	CallFailed      EventKind = "call_failed"       // Err
	UndoStarted     EventKind = "undo_started"      // as for a step
	UndoFinished    EventKind = "undo_finished"     // nothing more
	UndoFailed      EventKind = "undo_failed"       // Err
	Suspended       EventKind = "suspended"         // a call within the step awaits its approval
	Retrying        EventKind = "retrying"          // Err, Until; Postponed if the attempt does not count
	Delayed         EventKind = "delayed"           // Err is what it waits for before an attempt, Postponed
	InDoubt         EventKind = "in_doubt"          // Err, Until if the target said when to come back
	Stopped         EventKind = "stopped"           // its result was no longer wanted
	Skipped         EventKind = "skipped"           // its input did not arrive
	ArmTaken        EventKind = "arm_taken"         // Name of the arm
	RaceWon         EventKind = "race_won"          // Name is the contender's index
	Refreshed       EventKind = "refreshed"         // a live step and what it fed will run again
	TimerSet        EventKind = "timer_set"         // Until
	TimerFired      EventKind = "timer_fired"       // nothing more
	RequestOpened   EventKind = "request_opened"    // Name, Request, Role, Needs, Until, Summary, Schema; the value is the evidence
	RequestVoted    EventKind = "request_voted"     // Request, Decision: one of several approvals; Err if it does not count
	RequestClosed   EventKind = "request_closed"    // Name of the arm, Request, Decision; the value is the answer
	RequestDropped  EventKind = "request_withdrawn" // Request
	WaitOpened      EventKind = "wait_opened"       // Name of the event, Key, Role, Until, Schema
	EventReceived   EventKind = "event_received"    // Name of the event, Message, Decision of the sender; the value is the payload
	EventRefused    EventKind = "event_refused"     // as for EventReceived, and Err; the wait goes on
	WaitExpired     EventKind = "wait_expired"      // nothing more
	WaitDropped     EventKind = "wait_withdrawn"    // nothing more
	ChildStarted    EventKind = "child_started"     // Name of its flow, Child
	ChildEnded      EventKind = "child_ended"       // its step looks at it again
	Finalized       EventKind = "finalized"         // the effects that lead here are no longer undone
	Published       EventKind = "published"         // the value is the run's state
	CalledOutside   EventKind = "called_outside"    // Name of the service
	Emitted         EventKind = "emitted"           // Name of the topic, Summary; read it with [Topic.From]
	Said            EventKind = "said"              // the value is a piece of a conversation; package chat reads it

	shapeStored EventKind = "shape" // It follows RunStarted in the journal, and is not streamed.
)

// An Event is one fact about a run, as its journal has it.
type Event struct {
	Index   int       `json:"index"` // It counts from 1, with no gaps.
	Kind    EventKind `json:"kind"`
	Time    time.Time `json:"time"`
	Address string    `json:"address,omitempty"` // An example is "review[2]/lint". A call adds "#key", and an undo "!undo".
	Name    string    `json:"name,omitempty"`
	Detail

	value  any
	writes []storedWrite
	hidden *sibling.Hidden // Only a received event and a migration have it.
}

// Detail holds the fields that only some kinds of event have. A server withholds a
// field from viewers unless its list of visible fields has it.
type Detail struct {
	Err      *Error            `json:"error,omitempty"`
	Retries  int               `json:"retries,omitempty"` // It counts the failed attempts before this one, unlike [Info.Retries].
	Until    time.Time         `json:"until,omitzero"`
	Request  string            `json:"request,omitempty"`
	Role     string            `json:"role,omitempty"`
	Needs    []Need            `json:"needs,omitempty"`
	Summary  string            `json:"summary,omitempty"` // It is the value's String.
	Schema   json.RawMessage   `json:"schema,omitempty"`  // It describes the answer. An approval has none.
	Decision *Decision         `json:"decision,omitempty"`
	Negative bool              `json:"negative,omitempty"`
	Model    string            `json:"model,omitempty"`
	Bindings map[string]string `json:"bindings,omitempty"`
	Budget   *Budget           `json:"budget,omitempty"`
	Centre   string            `json:"centre,omitempty"`
	Tenant   string            `json:"tenant,omitempty"`
	Thread   string            `json:"thread,omitempty"`  // It is the name of the thread that the run is a turn of.
	Key      string            `json:"key,omitempty"`     // It is the key that an event must have.
	Message  string            `json:"message,omitempty"` // It is an event's id.
	Version  int               `json:"version,omitempty"`
	// These are the ids of related runs. See [Child] and [Renew].
	Parent   string `json:"parent,omitempty"`
	Child    string `json:"child,omitempty"`
	Previous string `json:"previous,omitempty"`
	Next     string `json:"next,omitempty"`
	// Intercepted says that the run started under [WithInterceptor], so what it records may not have happened.
	Intercepted bool `json:"intercepted,omitempty"`
	// Trace is where a start or a decision came from, if telemetry traces the run.
	Trace string `json:"trace,omitempty"`
	// Unsent says that a call failed before it was made, since [Step.Admit] turned it away.
	Unsent bool `json:"unsent,omitempty"`
	// Postponed is set while attempts are put off; see [Postpone].
	Postponed *Postponement `json:"postponed,omitempty"`
	// Spend is what a metered call adds to the run's: first its reservation, and
	// then a correction, which may be negative.
	Spend *Spend `json:"spend,omitempty"`
}

// JSON returns the event's value, or nil if it has none. Only in a run with no
// store, where it is encoded now, can this fail. Events share its bytes, so do not change them.
func (e Event) JSON() (json.RawMessage, error) {
	switch v := e.value.(type) {
	case nil:
		return nil, nil
	case encoded:
		return json.RawMessage(v), nil
	default:
		return json.Marshal(v)
	}
}

// Writes returns the names of the keys that a finished step wrote, each once and
// sorted. In a run with no store it returns none.
func (e Event) Writes() (keys []string) {
	for _, w := range e.writes {
		keys = append(keys, w.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Written returns what a finished step wrote to each of those keys, in order.
func (e Event) Written() map[string][]json.RawMessage {
	values := map[string][]json.RawMessage{}
	for _, w := range e.writes {
		values[w.Key] = append(values[w.Key], json.RawMessage(w.Value))
	}
	return values
}

// detail is Detail as stored, with what only recovery needs.
type detail struct {
	Detail
	Source json.RawMessage `json:"source,omitempty"` // It goes with the shape.
	Mark   mark            `json:"mark,omitempty"`
	Writes []storedWrite   `json:"writes,omitempty"`
	// Prompts is the level that a run started under, or that a person has accepted.
	Prompts promptcheck.Level `json:"prompts,omitempty"`
	// Derived is the digest of the run's derived values, with a request or an effect.
	Derived uint64 `json:"derived,omitempty,string"`
	// Reduced is the digest of what a step read from keys that have reducers.
	Reduced uint64 `json:"reduced,omitempty,string"`
	// Unique is the name that a run starts with, if it has one.
	Unique *heldName `json:"unique,omitempty"`
	// Unheard is what people had sent to a run that has failed, and it had not acted on.
	Unheard []unheardSignal `json:"unheard,omitempty"`
	// Lineage is set for a run that another has started.
	Lineage *lineage `json:"lineage,omitempty"`
	// Talk is set for a run that takes part in a conversation.
	Talk sibling.Talk `json:"talk,omitzero"`
	// Migration is what recovery needs of a migration.
	Migration *storedMigration `json:"migration,omitempty"`
	// Stored is when an event, or an answer in a race, reached the store.
	Stored time.Time `json:"stored,omitzero"`
	// Yields says that the wait which begins here gives up its place in a map or, for a run, in its thread.
	Yields bool `json:"yields,omitempty"`

	// shown is the digest that a request had before a migration replaced its evidence.
	shown string
}

type storedWrite struct {
	Key   string `json:"key"`
	Value string `json:"value"` // It is JSON, kept as text so that it comes back byte for byte.
}

// A fact is an event on its way into or out of a journal.
type fact struct {
	kind    EventKind
	time    time.Time
	address string
	name    string
	detail  *detail // It is never nil in a fact that is read back.
	value   any
}

func (f fact) entry() journal.Entry {
	e := journal.Entry{Kind: string(f.kind), Time: f.time, Address: f.address, Name: f.name}
	e.Value, _ = f.value.(encoded)
	if f.detail != nil {
		data, err := json.Marshal(f.detail)
		if err != nil {
			panic(err) // A detail holds only texts, checked JSON and times of this era.
		}
		e.Detail = data
	}
	return e
}

// noDetail stands for the detail of most facts. It is never written to.
var noDetail detail

func factOf(e journal.Entry) (fact, error) {
	f := fact{kind: EventKind(e.Kind), time: e.Time, address: e.Address, name: e.Name, detail: &noDetail}
	if e.Value != nil {
		f.value = encoded(e.Value)
	}
	if e.Detail != nil {
		f.detail = new(detail)
		if err := json.Unmarshal(e.Detail, f.detail); err != nil {
			return f, fmt.Errorf("%w: a %s entry cannot be read: %w", journal.ErrDamaged, e.Kind, err)
		}
	}
	return f, nil
}

func (f fact) data() []byte {
	data, _ := f.value.(encoded)
	return data
}

// ensureDetail returns the detail of a new fact, and first gives it one if it has none.
func (f *fact) ensureDetail() *detail {
	if f.detail == nil {
		f.detail = new(detail)
	}
	return f.detail
}

func (f fact) event(index int) Event {
	e := Event{Index: index, Kind: f.kind, Time: f.time, Address: f.address, Name: f.name, value: f.value}
	if f.detail != nil {
		e.Detail, e.writes, e.hidden = f.detail.Detail, f.detail.Writes, f.hidden()
	}
	return e
}

// mayHaveActed reports whether a fact ends an attempt with a failure that leaves open
// whether its effect, if it has one, took place.
func (f fact) mayHaveActed() bool {
	isFailure := f.kind == Retrying || f.kind == StepFailed || f.kind == CallFailed
	return isFailure && (f.detail.Mark == unmarked || f.detail.Err.Code == ErrGivenUp)
}

func (f fact) hidden() *sibling.Hidden {
	switch {
	case f.kind == EventReceived:
		return &sibling.Hidden{Sent: f.detail.Stored}
	case f.detail.Talk != sibling.Talk{}:
		return &sibling.Hidden{Talk: f.detail.Talk}
	case f.mayHaveActed():
		return &sibling.Hidden{MayHaveActed: true}
	case f.detail.Migration == nil:
		return nil
	}
	converted := map[int]json.RawMessage{}
	for _, p := range f.detail.Migration.Patches {
		if p.Value != "" {
			converted[p.Index] = json.RawMessage(p.Value)
		}
	}
	return &sibling.Hidden{Converted: converted}
}

// A Postponement says how long an attempt has been put off.
type Postponement struct {
	Since time.Time `json:"since"`
	// GivesUp is when its patience runs out. It is zero in a wait for room.
	GivesUp time.Time `json:"gives_up,omitzero"`
}
