package reinstest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/traffic"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// T is the part of [testing.TB] that the kit uses.
type T interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Options says what surrounds a flow under test.
type Options struct {
	// Model serves the steps that have none of their own. Nil means [model.Offline].
	Model model.Model
	// Steps says what happens in place of steps and tools. The last match wins.
	Steps []Swap
	// RealEffects lets the effects that Steps does not name run. Without it,
	// reaching one fails the test.
	RealEffects bool
	// Answer decides each request once, as a run is taken to its end. With nil
	// nobody answers, and requests expire.
	Answer func(reins.Pending) Verdict
	// Await says, once for each wait for an event, what the outside world does as a run
	// is taken to its end. With nil, or the zero Action, it does nothing.
	Await func(reins.Awaited) Action
	// Actions happen to each run at their times; see [Action.After]. An event with no
	// time is sent before the run starts. An action whose time comes after the family
	// has ended is left out.
	Actions []Action
	// Versions are other versions of the flow, whose steps Steps may name too. Those in
	// Actions need not be listed.
	Versions []reins.AnyFlow
	// Run is passed to each run. By default its requester is "requester", signed in.
	Run reins.RunOptions
	// Coverage, if set, is told which routes are taken. It may be that of a child flow.
	Coverage *Coverage
	// Before, if set, is called before each run, to reset the test's fakes.
	Before func()

	// RealTime keeps [CrashEverywhere] and [Explore] off the virtual clock, which
	// steps that use sockets need. Their runs then cannot wait for a timer.
	RealTime bool
	// OutputVaries has [CrashEverywhere] compare all but outputs and published states,
	// for one that holds an idempotency key or a child's id, say.
	OutputVaries bool
}

// A Harness runs one flow on an in-memory journal, which its runs share. It is
// for one goroutine.
type Harness[In, Out any] struct {
	flow   *reins.Flow[In, Out]
	thread string // Its runs are turns of this thread, unless it is empty.
	*bench
}

// A bench is a store, and the process that is using it.
type bench struct {
	*plan
	t        T
	data     *journal.Memory
	key      journal.Key
	model    model.Model
	store    *crashingStore
	journal  *journal.Journal
	flows    []reins.AnyFlow // They are the versions that the process has.
	engine   *reins.Engine
	attempts *attempts
	runs     []anyRun
}

// anyRun is a [Run] with any type of output.
type anyRun interface {
	load() error
	unfinished() []*Member
	resumeAll() error
}

// New returns a harness for a flow. A name in o.Steps that the flow lacks ends the test.
func New[In, Out any](t T, flow *reins.Flow[In, Out], o Options) *Harness[In, Out] {
	t.Helper()
	return harness(t, flow, newPlan(t, flow, o), o.Model)
}

func harness[In, Out any](t T, flow *reins.Flow[In, Out], p *plan, m model.Model) *Harness[In, Out] {
	t.Helper()
	b := &bench{plan: p, t: t, data: journal.NewMemory(), key: journal.NewKey(), model: m, flows: []reins.AnyFlow{flow}}
	b.attempts = &attempts{plan: p, store: b.data.Connect(), happened: map[place]reins.Event{}, children: map[place]bool{}}
	b.boot()
	return &Harness[In, Out]{flow: flow, thread: p.Run.Thread, bench: b}
}

// boot starts a new process on the store.
func (b *bench) boot() {
	b.t.Helper()
	b.store = &crashingStore{Store: b.data.Connect()}
	var err error
	b.journal, err = journal.Open(context.Background(), b.store, b.key)
	if err == nil {
		err = b.deploy(b.flows)
	}
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

// deploy gives the process a new engine with these flows, which it keeps after a crash.
func (b *bench) deploy(flows []reins.AnyFlow) error {
	engine, err := reins.NewEngine(reins.Config{
		Journal: b.journal, Flows: flows, Model: b.model,
		Restore: func(context.Context, *reins.Info) (reins.Setup, error) {
			return reins.Setup{Model: b.Run.Model, Bindings: b.Run.Bindings}, nil
		},
	})
	if err == nil {
		b.engine, b.flows = engine, flows
	}
	return err
}

// context returns the context of every call of the engine.
func (b *bench) context() context.Context {
	ctx := reins.WithInterceptor(context.Background(), b.attempts.intercept)
	if !onVirtualClock() { // A test must not sit through an hour of a scripted outage.
		ctx = traffic.WithPatience(ctx, 0)
	}
	return ctx
}

// Start starts a run, and returns once it has ended or has to wait.
func (h *Harness[In, Out]) Start(in In) *Run[Out] {
	h.t.Helper()
	r := h.prepare(in)
	r.must(r.start())
	return r
}

func (h *Harness[In, Out]) prepare(in In) *Run[Out] {
	if h.Before != nil {
		h.Before()
	}
	opts := h.Run
	opts.Thread = h.thread
	if opts.ID == "" {
		opts.ID = fmt.Sprintf("test-%d", len(h.runs)+1)
	}
	if opts.Requester.By == "" {
		opts.Requester.By, opts.Requester.Authenticated = "requester", true
	}
	r := &Run[Out]{
		bench: h.bench, ctx: h.context(), first: opts.ID, typed: h.flow.Result,
		answer: h.Answer, verdicts: map[string]Verdict{}, await: h.Await, met: map[string]string{},
	}
	h.runs = append(h.runs, r)
	for i, a := range h.Actions {
		var due time.Time
		if a.delayed || a.message == nil {
			due = time.Now().Add(a.delay)
		}
		r.schedule(a, due, fmt.Sprint("action ", i+1))
	}
	r.start = func() error {
		for len(r.agenda) > 0 && r.agenda[0].due.IsZero() {
			if err := r.performNext(); err != nil {
				return err
			}
		}
		res, err := h.flow.Run(r.ctx, h.engine, in, &opts)
		if res.Status == "" || h.store.died() {
			return cmp.Or(err, journal.ErrClosed)
		}
		if res.Existing { // Another run may hold the unique name.
			info, err := h.engine.Get(r.ctx, res.Run)
			if err != nil {
				return err
			}
			r.first = cmp.Or(info.First, info.Run)
		}
		return r.load()
	}
	return r
}
