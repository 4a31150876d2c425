package reins

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/reins/reins/internal/graph"
)

// The arms of requests and approvals.
const (
	armAnswered = "answered"
	armApproved = "approved"
	armRefused  = "refused"
	armExpired  = "expired"
)

// Ask configures a [Request].
type Ask struct {
	// Role is who should answer. Whoever is authenticated must have it, or
	// [DefaultRole] if it is empty.
	Role     string
	Deadline time.Duration // It counts from when the request opens; 0 means 72 hours.
	Need     Need
	// Schema, for a [Request], is the answer's JSON Schema in place of its type's.
	Schema string
}

// Approval configures an [Approve].
type Approval = Ask

type askDef struct {
	role     string
	need     Need
	deadline deadlineFunc
	describe func(any) string
	evidence reflect.Type // It is nil for the approval of a call, whose input is checked as it is made.
	shared   bool         // The wire's value is shared, and only its JSON is the evidence.

	// Only a request has these, since an approval has no answer but its arm.
	answer reflect.Type
	schema json.RawMessage
	pair   func(in any, answer encoded, by Decision) (any, error)
}

// Answered is a wire's value with the answer that a request got for it.
type Answered[T, A any] struct {
	Input    T        `json:"input"`
	Answer   A        `json:"answer"`
	Decision Decision `json:"decision"`
}

// Request pauses until [Engine.Answer] supplies an A, or the deadline passes.
// Whoever answers is shown the wire's value, and its String if it has one.
func Request[A, T any](w Wire[T], name string, ask Ask) (answered Wire[Answered[T, A]], expired Wire[T]) {
	return addRequest[A](callSite(), w, name, ask, nil)
}

// RequestUntil is [Request] with a deadline that the value gives, such as a customer's
// due date. If that is the zero time, the run fails.
func RequestUntil[A, T any](w Wire[T], name string, ask Ask, until func(T) time.Time) (answered Wire[Answered[T, A]], expired Wire[T]) {
	return addRequest[A](callSite(), w, name, ask, until)
}

func addRequest[A, T any](site string, w Wire[T], name string, ask Ask, until func(T) time.Time) (Wire[Answered[T, A]], Wire[T]) {
	n := addAsk(site, w, name, graph.Request, ask, until, armAnswered, armExpired)
	def := codeOf(n).ask
	def.answer = reflect.TypeFor[A]()
	def.schema = w.b.schemaFor(site, fmt.Sprintf("the answer to %q", name), def.answer, ask.Schema)
	def.pair = func(v any, data encoded, by Decision) (any, error) {
		in, err := load[T](v)
		if err != nil {
			return nil, err
		}
		answer, err := load[A](data)
		if err != nil {
			return nil, err
		}
		return save(stored, Answered[T, A]{Input: in, Answer: answer, Decision: by})
	}
	return port[Answered[T, A]](w.b, n, 0), port[T](w.b, n, 1)
}

// Approve is a [Request] for [Engine.Approve] or [Engine.Reject]. The wire's
// value goes on unchanged, down the arm "approved", "refused" or "expired".
func Approve[T any](w Wire[T], name string, approval Approval) (approved, refused, expired Wire[T]) {
	return addApproval(callSite(), w, name, approval, nil)
}

// ApproveUntil is [Approve] with a deadline that the value gives, as in [RequestUntil].
func ApproveUntil[T any](w Wire[T], name string, approval Approval, until func(T) time.Time) (approved, refused, expired Wire[T]) {
	return addApproval(callSite(), w, name, approval, until)
}

func addApproval[T any](site string, w Wire[T], name string, approval Approval, until func(T) time.Time) (approved, refused, expired Wire[T]) {
	n := addAsk(site, w, name, graph.Approval, approval, until, armApproved, armRefused, armExpired)
	return port[T](w.b, n, 0), port[T](w.b, n, 1), port[T](w.b, n, 2)
}

func addAsk[T any](site string, w Wire[T], name string, kind graph.Kind, ask Ask, until func(T) time.Time, arms ...string) *graph.Node {
	b := w.builder(site)
	shared := isSharedEvidence[T]()
	if !shared {
		checkRecorded[T](b, site, "the evidence")
	}
	if ask.Role != "" {
		b.checkName(site, "a role", ask.Role)
	}
	if err := ask.Need.Check(kind == graph.Approval); err != nil {
		b.fault(site, "%s %q cannot be decided: %v", kind, name, err)
	}
	def := &askDef{role: ask.Role, need: ask.Need, describe: describer[T](), evidence: reflect.TypeFor[T](), shared: shared}
	def.deadline = checkedDeadline(b, site, fmt.Sprintf("%s %q", kind, name), ask.Deadline, until)
	return w.feed(site, &graph.Node{Name: name, Kind: kind, Ports: arms, Role: ask.Role, Code: &code{ask: def}})
}

// isSharedEvidence reports whether T is a [sharedValue] that can be read back from its
// JSON. That JSON is shown and recorded, while the deadline comes from the whole value.
// So a flow file's request can have a deadline that is no part of its evidence.
func isSharedEvidence[T any]() bool {
	_, ok := any(new(T)).(interface {
		sharedValue
		json.Unmarshaler
	})
	return ok
}

// A namedNeed is what the code asks of a request's deciders.
type namedNeed struct {
	name string
	need Need
}

// asksOf lists a flow's requests, and the tools that need approval by name alone.
func asksOf(g *graph.Graph) (asks []namedNeed) {
	for n := range g.All {
		if n.Kind == graph.Request || n.Kind == graph.Approval {
			asks = append(asks, namedNeed{name: n.Name, need: codeOf(n).ask.need})
		}
		for _, tool := range n.Tools {
			if tool.Gated {
				asks = append(asks, namedNeed{name: tool.Name})
			}
		}
	}
	return asks
}

// Sleep holds a wire's value back for a while. The timer survives restarts.
func Sleep[T any](w Wire[T], name string, d time.Duration) Wire[T] {
	site := callSite()
	if d < 0 {
		w.builder(site).fault(site, "sleep %q has a negative duration", name)
	}
	return addSleep(site, w, name, deadlineAfter(d))
}

// SleepUntil is [Sleep] until a time that the value gives.
func SleepUntil[T any](w Wire[T], name string, until func(T) time.Time) Wire[T] {
	return addSleep(callSite(), w, name, deadlineAt(until))
}

func addSleep[T any](site string, w Wire[T], name string, until deadlineFunc) Wire[T] {
	return port[T](w.b, w.feed(site, &graph.Node{Name: name, Kind: graph.Sleep, Ports: []string{""}, Code: &code{sleep: until}}), 0)
}

// A Need says who may decide a request. With any field set, only an
// authenticated [Decision] counts. One refusal is enough to refuse.
type Need struct {
	// Authenticated asks for no more than that.
	Authenticated bool `json:"authenticated,omitempty"`
	// Approvers, if any, are the only people who may decide.
	Approvers []string `json:"approvers,omitempty"`
	// People is how many different people must approve; 0 means one.
	People int `json:"people,omitempty"`
	// NotRequester bars whoever started the run from saying yes. The run's
	// [RunOptions.Requester] must then be authenticated.
	NotRequester bool `json:"not_requester,omitempty"`
}

func (n Need) any() bool {
	return n.Authenticated || len(n.Approvers) > 0 || n.People > 1 || n.NotRequester
}

// Check says why no decisions could meet the need, if so.
func (n Need) Check(approval bool) error {
	people := map[string]bool{}
	for _, name := range n.Approvers {
		people[strings.ToLower(name)] = true
	}
	switch {
	case n.People < 0:
		return errors.New("it needs a negative number of people")
	case n.People > 1 && !approval:
		return errors.New("it needs several people, and only an approval can")
	case len(people) > 0 && n.People > len(people):
		return fmt.Errorf("it needs %d people, and has %d approvers", n.People, len(people))
	}
	return nil
}
