package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"sync"

	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// Internal is how the other packages of this module reach the engine's hooks. No other
// module can make the key, and the hooks may change in any release.
func Internal(sibling.Key) hooks { return hooks{} }

type hooks struct{}

// WithOptions returns a handle on the same engine, whose calls have these options.
func (hooks) WithOptions(e *Engine, o sibling.Options) *Engine {
	handle := *e
	handle.options = o
	return &handle
}

// Expecting returns a handle that also checks an early event against the waits of some
// flows which the engine does not list, such as those in files.
func (hooks) Expecting(e *Engine, flows []AnyFlow) *Engine {
	handle := *e
	handle.expected = runnable(flows)
	return &handle
}

// Post is the first half of [Engine.Send]. It stores an event, and returns the id of the
// run that was waiting for it, if one was.
func (hooks) Post(ctx context.Context, e *Engine, m Message) (_ Sent, run string, _ error) {
	return e.post(ctx, m)
}

// Deliver is the second half, which carries that run on.
func (hooks) Deliver(ctx context.Context, e *Engine, run string) (*Info, error) {
	return e.deliver(ctx, run)
}

// Current is [Engine.Get] for a run that the engine may have in memory, of which it then
// reads and checks only the new records.
func (hooks) Current(ctx context.Context, e *Engine, run string) (*Info, error) {
	h, err := e.sharedHistory(ctx, run)
	if err != nil {
		return nil, err
	}
	return h.current(ctx)
}

// Latest returns the id of the newest run in a run's series.
func (hooks) Latest(ctx context.Context, e *Engine, run string) (string, error) {
	row, err := e.latest(ctx, run)
	return row.ID, err
}

// AsRoot returns a run as [Config.Restore] is given it. A child then has the name,
// version and source of the flow at the root of its family.
func (hooks) AsRoot(run *Info) *Info { return run.asRoot() }

// Family describes a flow, and then the flows that it and its children start.
func (hooks) Family(flow AnyFlow) (members []sibling.Member) {
	for _, f := range withDescendants(nil, flow.def()) {
		members = append(members, sibling.Member{Name: f.name, Version: f.version, Shape: f.shape, UsesModel: f.usesModel})
	}
	return members
}

// NewSharedEngine is [NewEngine] for a store that has workers, which may be of other
// builds. A run whose version is not in Flows is then left alone and not parked, and a
// decision or cancel that a worker takes up is followed to the run's next pause.
// Unless dispatch is nil, [Engine.Work] gets its runs from that and does not poll the store.
func (hooks) NewSharedEngine(c Config, dispatch dispatch.Func) (*Engine, error) {
	e, err := NewEngine(c)
	if err != nil {
		return nil, err
	}
	e.shared = true
	e.dispatch = dispatch
	return e, nil
}

// Advance is a worker's [Engine.Resume]: it advances the run here, even with
// [Config.Queued]. It fails with [journal.ErrOwned] if another has the run. After
// nil, the run has ended, or is paused with nothing to do, or ctx has ended.
func (hooks) Advance(ctx context.Context, e *Engine, turn dispatch.Turn) error {
	return e.giveTurn(ctx, turn)
}

// Changed tells an engine that another process has written to a run, so that the
// run's followers need not wait for the next poll.
func (hooks) Changed(e *Engine, run string) { e.watcher.Notify(run) }

// Restores reports whether an engine has a [Config.Restore], and so takes on runs
// whose flow has a [Definition] with a source.
func (hooks) Restores(e *Engine) bool { return e.restore != nil }

// Versions yields the name and version of each flow whose runs an engine takes on. Those
// include children, and the earlier versions of a flow that migrates its runs.
func (hooks) Versions(e *Engine) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, f := range e.runnable {
			for version := f.version; version > 0 && f.takesVersion(version); version-- {
				if !yield(f.name, version) {
					return
				}
			}
		}
	}
}

// CheckRetry returns the refusal that [Engine.Retry] would give now, or nil. It
// runs no step and changes nothing.
func (hooks) CheckRetry(ctx context.Context, e *Engine, run string) error {
	return e.checkRetry(ctx, run)
}

// IsReconciling reports whether a run is delayed until an effect's reconcile function has an answer.
func (hooks) IsReconciling(run *Info) bool { return run.isReconciling() }

// RecordFirst is [Engine.Record], unless an act of that kind has the subject
// already. Of concurrent callers, one is told that it was first.
func (hooks) RecordFirst(ctx context.Context, e *Engine, a Act) (first bool, err error) {
	_, err = e.recordAct(WithTenant(ctx, ""), a, sibling.Filing{})
	if errors.As(err, new(*journal.ExistsError)) {
		return false, nil
	}
	return err == nil, err
}

// File is [Engine.Record] for data that belongs to the tenant of ctx, such as a memory. It
// fails with a [journal.ExistsError] if the filing does not allow for an act that has the subject.
func (hooks) File(ctx context.Context, e *Engine, a Act, f sibling.Filing) (Act, error) {
	return e.recordAct(ctx, a, f)
}

// Filed returns the row of the newest act that File has stored with a kind and a subject, for
// the tenant of ctx. The row has no ID if there is none, and may be that of an erased act.
func (hooks) Filed(ctx context.Context, e *Engine, kind, subject string) (journal.Run, error) {
	return e.filedAct(ctx, kind, subject)
}

// ReadAct returns the act that has an id.
func (hooks) ReadAct(ctx context.Context, e *Engine, id string) (Act, error) {
	return e.readAct(ctx, id)
}

// EngineOf returns the engine of the step that ctx belongs to. It is nil for a run that was given none.
func (hooks) EngineOf(ctx context.Context) *Engine {
	e := frameOf(ctx).work.run.engine
	if e == nil {
		return nil
	}
	return e.plain()
}

// JournalOf returns an engine's journal, or fails with [ErrStoreRequired].
func (hooks) JournalOf(e *Engine) (*journal.Journal, error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	return e.journal, nil
}

// HasEnlisted reports whether a run has called [Enlist] or [EnlistForGood]. It does not
// know of the calls that releases before threads and memory made.
func (hooks) HasEnlisted(ctx context.Context, e *Engine, run string) (bool, error) {
	rows, err := e.journal.Store().Runs(ctx, journal.RunFilter{Group: string(enlistedGroup(e.journal, run)), Limit: 1})
	return len(rows) > 0, err
}

// IsIsolated reports whether ctx belongs to a trial run in a store that has real ones.
func (hooks) IsIsolated(ctx context.Context) bool { return isIsolated(ctx) }

// Turns yields the rows of a thread's history, newest first, given the thread's id. With a
// run's id, it begins after that turn. A branch's history goes on into its source's.
func (hooks) Turns(ctx context.Context, e *Engine, thread, after string) iter.Seq2[sibling.TurnRow, error] {
	return func(yield func(sibling.TurnRow, error) bool) {
		line, err := e.ancestry(ctx, thread)
		if err != nil {
			yield(sibling.TurnRow{}, err)
			return
		}
		e.turnsOf(ctx, line, after)(yield)
	}
}

// ReadThread returns the thread that has an id. For a branch it also returns the id of the
// source, and that of the source's turn which is in the branch's group.
func (hooks) ReadThread(ctx context.Context, e *Engine, id string) (t Thread, source, newest string, err error) {
	t, err = e.readThread(ctx, id)
	return t, t.branch.Source, t.branch.Newest, err
}

// ThreadGroup returns the name of the group of a thread's turns, given the thread's id.
func (hooks) ThreadGroup(e *Engine, id string) []byte { return e.threadGroup(id) }

// OpenThread returns the thread that a requester's turn would join, and begins it if it is new.
func (hooks) OpenThread(ctx context.Context, e *Engine, name string, by Decision) (Thread, error) {
	return e.openThread(ctx, name, by)
}

// TalkOf returns how the run of the step that ctx belongs to takes part in a conversation.
func (hooks) TalkOf(ctx context.Context) sibling.Talk { return talkOf(ctx) }

// Say adds a [Said] event to the run of the step that ctx belongs to, which must have a
// journal. It fails only for a user's message, if a newer turn interrupts the run.
func (hooks) Say(ctx context.Context, name string, value json.RawMessage) error {
	f := frameOf(ctx)
	f.emit(fact{kind: Said, name: name, value: encoded(value)})
	if name != sibling.Heard {
		return nil
	}
	return f.work.run.yieldToNewerTurn(ctx)
}

// PendingOf returns the request that an event of the kind [RequestOpened] has opened in a run.
func (hooks) PendingOf(run string, e Event) Pending {
	return pendingOf(run, fact{kind: e.Kind, time: e.Time, address: e.Address, name: e.Name, detail: &detail{Detail: e.Detail}, value: e.value})
}

// Caches is where the other packages keep what they have read through an engine, each under a key of its own.
func (hooks) Caches(e *Engine) *sync.Map { return e.caches }

// AdoptAct copies an act, as it was sealed and signed, into a restored backup from
// the store that the backup replaces.
func (hooks) AdoptAct(ctx context.Context, into, from *Engine, id string) error {
	return into.adoptAct(ctx, from, id)
}

// ParkRestored parks a run that has not ended as [ErrRestored], until a person
// resolves it. since is what the run is known to have gone on to do, if anything.
// A failed run that has gone on since is parked too. It needs no flow.
func (hooks) ParkRestored(ctx context.Context, e *Engine, run, since string) error {
	return e.parkRestored(ctx, run, since)
}

// WithIsolatedInterceptor is [WithInterceptor] for a trial run in a store that has real
// ones. The run joins no group with [Enlist], has no [Peers], and cancels none.
func (hooks) WithIsolatedInterceptor(ctx context.Context, i Interceptor) context.Context {
	return context.WithValue(WithInterceptor(ctx, i), isolatedKey{}, true)
}

// Retrace takes a flow through the entries of a run's journal in their order, as
// recovery does, and shows each to visit first. Nothing runs unless visit calls the
// moment's Redo, and no store, timer or person is involved. It stops at visit's
// error, or with [ErrFlowChanged] or [ErrTypeChanged] if no flow can follow the entries.
// They may be cut short, but must be as an engine wrote them.
func (hooks) Retrace(ctx context.Context, flows []AnyFlow, run journal.Header, entries []journal.Entry, m model.Model, visit func(*moment) error) error {
	return retrace(ctx, flows, run, entries, m, visit)
}

// Hidden returns what an event has beyond its public fields.
func (hooks) Hidden(e Event) sibling.Hidden { return *cmp.Or(e.hidden, &sibling.Hidden{}) }

// Graph returns a flow's own graph, which the caller must not change. Unlike a parsed
// shape, it leads to the graphs of the flow's children.
func (hooks) Graph(f AnyFlow) *graph.Graph { return f.def().graph }

// AddSpend adds what one run has spent to a total.
func (hooks) AddSpend(total *Spend, more Spend) { total.add(more, 1) }

// StartOf returns the first event of another run in the store of an observed one.
func (hooks) StartOf(ctx context.Context, p Progress, run string) (Event, error) {
	for e, err := range p.run.engine.Events(context.WithoutCancel(ctx), run, Watch{}) {
		return e, err
	}
	return Event{}, journal.ErrNotFound
}

// Scratch is where observers keep what they know of a run. It is dropped when the
// engine stops advancing the run, for whatever reason.
func (hooks) Scratch(p Progress) *sync.Map { return &p.run.tally.scratch }

// StepScratch is where the steps of the run that ctx belongs to share what they can work out
// again. It is dropped when the run leaves the engine's memory.
func (hooks) StepScratch(ctx context.Context) *sync.Map {
	scratch := &frameOf(ctx).work.run.scratch
	scratch.CompareAndSwap(nil, new(sync.Map))
	return scratch.Load()
}

// Declared returns what the step at an address has declared: the names of the keys
// that it reads, and whether it uses a model. If the engine has no flow of the
// run's shape, that is nothing.
func (hooks) Declared(p Progress, address string) (reads []string, usesModel bool) {
	if p.run.flow == nil {
		return nil, false
	}
	n := p.run.flow.graph.At(address)
	if n == nil {
		return nil, false
	}
	for _, key := range n.Reads {
		reads = append(reads, key.Name)
	}
	return reads, n.Model && n.Child == nil
}
