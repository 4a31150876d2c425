package reins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/recent"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/traffic"
	"github.com/reins/reins/internal/watcher"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

const defaultRunSteps = 256

// Config configures an [Engine]. With the zero value, runs stay in process.
type Config struct {
	// Journal makes runs durable. Without one nothing is encoded or kept, and a
	// flow that has a request or a [Once] effect is refused.
	Journal *journal.Journal

	// Flows are those that the journal's runs may start or continue on, with their
	// children. Keep an old version here until its runs have ended or been migrated.
	// Runs of flows with other names are left alone.
	Flows []AnyFlow

	// Model serves steps that use one. Nil means [model.Offline].
	Model model.Model

	// MaxRunSteps is the most steps that one run has in progress; 0 means 256.
	MaxRunSteps int
	// MaxSteps is the most in progress over all runs; 0 means no limit. A step
	// that waits for another run of this engine can deadlock under it.
	MaxSteps int

	// Restore, if set, rebuilds what a stored run needs from the model and
	// bindings that it recorded, before the run continues. An error parks the run.
	Restore func(ctx context.Context, run *Info) (Setup, error)

	// Need, if set, adds to what a flow's code asks of those who decide a request.
	// What it returns as the request opens is recorded, and it is asked again at
	// each decision, so it can tighten an open request and never loosen one.
	// While it fails, a yes is only queued, to be judged once it works again.
	Need func(flow, request string, bindings map[string]string) (Need, error)

	// Observe, if set, is told of the events that this engine has put on disk, in
	// order within a run. The run waits for it, so it must be quick.
	Observe func(ctx context.Context, p Progress)

	// Log gets what no caller sees, such as that a model is down. Nil means [slog.Default].
	Log *slog.Logger

	// Queued leaves runs to the store's workers, which may be of other builds.
	// The calls that would advance a run only store, and then follow its journal
	// until it pauses or ends; when their context ends, the run goes on. So all that
	// a run needs must come from this Config and its Restore. Only [Engine.Resume]
	// of a parked run, and the resolution of a [Call], advance it in the call.
	Queued bool
}

// A Setup is what a process offers to a stored run. If its model or bindings
// are not the recorded ones, the run parks until they are, or until a person
// accepts them with [ResolveRetry].
type Setup struct {
	Flows    []AnyFlow   // Nil means the engine's.
	Model    model.Model // Nil means the engine's.
	Bindings map[string]string
	// Context, if set, adds values to the context that the run goes on under.
	Context func(context.Context) context.Context

	// Budget, if set, replaces that of a run which has failed on a budget, when
	// [Engine.Retry] continues it. What the run has spent still counts.
	Budget *Budget
	// Unique is the name that [Engine.Retry] takes back for a run whose journal does
	// not have one. It is needed only if the flow has no [Flow.UniqueBy].
	Unique string
}

// An Engine advances runs. Without [Engine.Work] it has no goroutine of its own:
// a run advances inside the call that starts, answers or resumes it. It is safe for
// concurrent use, and any number of engines and processes can share a store.
type Engine struct {
	journal  *journal.Journal
	flows    []AnyFlow
	runnable []*flowDef // They are the flows, and those that they start as children.
	log      *slog.Logger
	model    model.Model
	restore  func(context.Context, *Info) (Setup, error)
	need     func(flow, request string, bindings map[string]string) (Need, error)
	observe  func(context.Context, Progress)
	runSteps int
	queued   bool
	shared   bool // The store has workers, which may be of other builds.
	dispatch dispatch.Func

	// All that changes is behind these references, so a copy of an Engine is
	// another handle on the same engine.
	slots    chan struct{} // It holds a token for each step in progress, and is nil with no limit.
	models   *traffic.Models
	active   *activeRuns
	watcher  *watcher.Watcher
	workers  *workerList
	suspects *suspectTurns
	recent   *recent.Cache[*fold] // It has the histories of long runs that are under way.
	caches   *sync.Map            // The other packages of this module keep here what they have read.
	setups   *sync.Map            // It has a [Setup] for some runs, by id; see [Engine.keepSetup].

	// Only these fields differ between handles.
	options   sibling.Options
	expected  []*flowDef // An event that no run waits for is checked against these flows too.
	pinned    *Worker    // The handle's calls stay with this worker, even if it stops.
	followUps *followUps // The handle's turns leave the runs that they wake to these.
}

// NewEngine returns an engine, or says what is wrong with the configuration.
func NewEngine(c Config) (*Engine, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	return newEngine(c), nil
}

func (c Config) check() error {
	if c.MaxSteps < 0 || c.MaxRunSteps < 0 {
		return errors.New("a limit on steps is negative")
	}
	if c.Queued && c.Journal == nil {
		return errors.New("a queued engine needs a journal")
	}
	seen := map[string]bool{}
	for _, f := range c.Flows {
		if f == nil || f.def() == nil {
			return errors.New("a flow is nil; check the error from Build")
		}
		for _, flow := range withDescendants(nil, f.def()) {
			if err := cmp.Or(flow.checkLimit(), flow.checkOverlap()); err != nil {
				return err
			}
		}
		id := fmt.Sprintf("%q version %d", f.Name(), f.Version())
		if seen[id] {
			return fmt.Errorf("flow %s is listed twice", id)
		}
		seen[id] = true
	}
	return nil
}

func newEngine(c Config) *Engine {
	e := &Engine{
		journal: c.Journal, flows: slices.Clone(c.Flows), model: c.Model, restore: c.Restore,
		need: c.Need, observe: c.Observe, runSteps: c.MaxRunSteps, queued: c.Queued, shared: c.Queued,
		models:   &traffic.Models{Log: cmp.Or(c.Log, slog.Default())},
		active:   &activeRuns{journal: c.Journal, byID: map[string]*durable{}},
		watcher:  watcher.New(c.Journal),
		workers:  new(workerList),
		suspects: &suspectTurns{taken: make(chan struct{}, 1)},
		setups:   new(sync.Map),
		caches:   new(sync.Map),
		runnable: runnable(c.Flows),
		recent:   recent.New[*fold](recentSize),
		log:      cmp.Or(c.Log, slog.Default()),
	}
	if c.Journal != nil {
		e.models.Store = c.Journal.Store()
	}
	if c.MaxSteps > 0 {
		e.slots = make(chan struct{}, c.MaxSteps)
	}
	return e
}

// Journal returns the journal that the engine was given, which may be nil.
func (e *Engine) Journal() *journal.Journal { return e.journal }

// Model returns the model of the runs that are given none.
func (e *Engine) Model() model.Model { return e.modelOr(nil) }

// Flows returns the flows that it was given.
func (e *Engine) Flows() []AnyFlow { return slices.Clone(e.flows) }

func (e *Engine) needJournal() error {
	if !e.hasJournal() {
		return errorf(ErrStoreRequired, "this needs an engine with a journal; journal.InMemory will do")
	}
	return nil
}

// hasJournal may be called on a nil engine, which stands for one with the zero [Config].
func (e *Engine) hasJournal() bool { return e != nil && e.journal != nil }

// needFlow fails unless the engine lists some version of a flow, or can build it from its source.
func (e *Engine) needFlow(name string, source []byte) error {
	if !e.portable(source) && !slices.ContainsFunc(e.runnable, func(f *flowDef) bool { return f.name == name }) {
		return errorf(ErrUnknownFlow, "this program's engine has no flow %q; list it in Config.Flows, or use a program that does", name)
	}
	return nil
}

func (e *Engine) modelOr(m model.Model) model.Model {
	if m == nil && e != nil {
		m = e.model
	}
	if m == nil {
		return model.Offline
	}
	return m
}

func (e *Engine) stepLimit() int {
	if e == nil {
		return defaultRunSteps
	}
	return cmp.Or(e.runSteps, defaultRunSteps)
}

// Queued reports whether the engine has [Config.Queued].
func (e *Engine) Queued() bool { return e.queued }

// needFlowOf fails unless a stored run is this engine's to advance or to park.
func (e *Engine) needFlowOf(run *Info) error {
	source := run.asRoot().Source
	if err := e.needFlow(run.Flow, source); err != nil || !e.shared || e.portable(source) {
		return err
	}
	if !slices.ContainsFunc(e.runnable, func(f *flowDef) bool { return f.name == run.Flow && f.takesVersion(run.Version) }) {
		return errorf(ErrUnknownFlow, "this program's engine has no version %d of flow %q, so the run is left to one that has", run.Version, run.Flow)
	}
	return nil
}

// portable reports whether the engine can build a run's flow from the source in its journal.
func (e *Engine) portable(source []byte) bool { return source != nil && e.restore != nil }

// mayHave reports whether the engine lists a flow, or might build it from a run's source.
func (e *Engine) mayHave(flow string) bool { return e.restore != nil || e.needFlow(flow, nil) == nil }

// pinnedTo returns a handle whose calls stay with w even if it stops meanwhile. They
// then store their work and leave it, and start no step after the drain.
func (e *Engine) pinnedTo(w *Worker) *Engine {
	handle := *e
	handle.pinned = w
	return &handle
}

// plain returns a handle that has nothing of the call which made e.
func (e *Engine) plain() *Engine {
	handle := e.pinnedTo(nil)
	handle.options, handle.followUps = sibling.Options{}, nil
	return handle
}

// acknowledge tells the caller, if it has asked, that what it sent is on disk.
func (e *Engine) acknowledge() {
	if e.options.OnStored != nil {
		e.options.OnStored()
	}
}
