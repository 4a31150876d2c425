package reins

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Limit bounds how many runs of a flow, or attempts at a step, are in progress
// and how fast they start. It holds for all the processes that share a store, so it
// needs a journal. What is over the limit is queued, as [Info.Delay] shows: it holds
// no goroutine, and its timeouts and budgets do not run.
//
// A limit is no part of a flow's shape, so a deploy can add, change or remove one.
// A run that has an [Interceptor], as in a test, a replay or a fork, has no limits.
type Limit[In any] struct {
	// Key says what the limit is counted by, such as a customer. Each key has its own
	// queue. The function must do no I/O, and an empty key is an error. The store sees
	// only a keyed digest. Each tenant has its own keys. Nil means one queue for all tenants.
	Key func(In) string
	// Concurrency is the most that are in progress for one key; 0 means no bound.
	Concurrency int
	// Rate is how fast they may start for one key; the zero value means no bound.
	Rate Rate
	// Priority orders a queue: higher goes first, and then the older run. A flow's
	// also orders the runs that wait for a worker. Nil means 0.
	Priority func(In) int
	// Name makes one limit of all that have the same name, so that several flows, or
	// several steps, can share it. A flow and a step never share one. By default
	// the limit belongs to all versions of its flow, or to its step in that flow.
	Name string
}

// A Rate is a number of starts in a period. They are spread evenly, so 10 a minute
// is one every six seconds.
type Rate struct {
	Count int
	Per   time.Duration
}

// String returns a text such as "10 every 1m0s".
func (r Rate) String() string { return fmt.Sprintf("%d every %s", r.Count, r.Per) }

// interval returns the time from one start to the next, which is 0 with no rate.
func (r Rate) interval() time.Duration {
	if r.Count == 0 {
		return 0
	}
	return max(r.Per/time.Duration(r.Count), precision)
}

// Limit returns the flow with a limit on its runs. A run takes its place before it
// does anything, and keeps it until it has ended, even while it waits for a person
// or a timer or is parked. So with a Concurrency of 1, two runs of one key never
// interleave. A start whose input has an empty key is refused.
//
// [NewEngine] reports a limit that is wrong. A flow that has one cannot be a [Subflow].
func (f *Flow[In, Out]) Limit(l Limit[In]) *Flow[In, Out] {
	limited := *f
	limited.limit = l.define()
	limited.limit.scope = []string{"flow", cmp.Or(l.Name, f.name)}
	limited.limit.subject = fmt.Sprintf("flow %q", f.name)
	return &limited
}

// Limit sets a limit on the step's attempts, and its undo's, over all runs. An
// attempt has its place only while the function runs, and not during the pause
// before a retry. An input with an empty key fails the step.
func (s Step[In, Out]) Limit(l Limit[In]) Step[In, Out] {
	s = s.copied()
	s.def.limit = l.define()
	return s
}

// A limitDef is a [Limit] without its type.
type limitDef struct {
	name        string
	concurrency int
	rate        Rate
	keyed       bool
	prioritised bool
	rank        func(input any) (rank, error)

	scope   []string // Its keys are counted within this.
	subject string   // It names the flow or the step in messages.

	// These fields are set only for the place of a thread.
	reason  string        // It says why a run waits.
	recheck time.Duration // A queued run looks again this often.
}

// A rank is where an input stands under a limit.
type rank struct {
	key      string
	priority int
}

func (l Limit[In]) define() *limitDef {
	return &limitDef{
		name: l.Name, concurrency: l.Concurrency, rate: l.Rate,
		keyed: l.Key != nil, prioritised: l.Priority != nil, rank: l.rank,
	}
}

func (l Limit[In]) rank(input any) (r rank, err error) {
	if l.Key == nil && l.Priority == nil {
		return r, nil
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("working out its limit's key or priority panicked: %v", p)
		}
	}()
	in, err := load[In](input)
	if err != nil {
		return r, err
	}
	if l.Priority != nil {
		r.priority = l.Priority(in)
	}
	if l.Key == nil {
		return r, nil
	}
	r.key = l.Key(in)
	if r.key == "" {
		return r, errors.New("the key of its limit is empty")
	}
	return r, nil
}

// ofStep returns the limit as that of a step in a flow.
func (d limitDef) ofStep(flow, step string) *limitDef {
	d.scope, d.subject = []string{"step", flow, step}, "the step"
	if d.name != "" {
		d.scope = []string{"steps", d.name}
	}
	return &d
}

func (d *limitDef) bounds() bool { return d.concurrency > 0 || d.rate.Count > 0 }

// problem says what is wrong with a limit, or returns "". d may be nil. Only on a
// flow does a priority mean anything by itself.
func (d *limitDef) problem(ofFlow bool) string {
	switch {
	case d == nil:
		return ""
	case d.concurrency < 0:
		return "has a Limit with a negative Concurrency"
	case d.rate != Rate{} && (d.rate.Count <= 0 || d.rate.Per <= 0):
		return "has a Limit whose Rate needs both a Count and a Per above zero"
	case d.name != "" && !validName(d.name):
		return "has a Limit whose Name must " + nameRule
	case !d.bounds() && (!ofFlow || !d.prioritised || d.keyed || d.name != ""):
		return "has a Limit that needs a Concurrency or a Rate"
	}
	return ""
}

// reached is the reason for a wait under the limit. It leaves the key out, since
// a reason is shown and logged.
func (d *limitDef) reached() *Error {
	if d.reason != "" {
		return errorf(ErrQueued, "%s", d.reason)
	}
	var bounds []string
	if d.concurrency > 0 {
		bounds = append(bounds, fmt.Sprintf("%d at once", d.concurrency))
	}
	if d.rate.Count > 0 {
		bounds = append(bounds, d.rate.String())
	}
	text := d.subject + " is at its limit of " + strings.Join(bounds, " and ")
	if d.keyed {
		text += " for this key"
	}
	return errorf(ErrQueued, "%s", text)
}

// checkLimit fails if the flow's own limit is wrong. [Build] has checked its steps'.
func (f *flowDef) checkLimit() error {
	if problem := f.limit.problem(true); problem != "" {
		return errorf(ErrInvalid, "flow %q %s", f.name, problem)
	}
	return nil
}

func (f *flowDef) hasLimits() bool { return f.limit != nil || f.limitsSteps }
