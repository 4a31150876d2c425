package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

type moment = sibling.Moment[Event, Invocation, Interceptor]

// A retraced is a fact that a retrace is about to replay.
type retraced struct {
	fact    fact
	work    *work // It is nil unless the fact is about a node.
	scratch *run  // Steps run again in this run, whose journal is thrown away.
}

func retrace(ctx context.Context, flows []AnyFlow, run journal.Header, entries []journal.Entry, m model.Model, visit func(*moment) error) (err error) {
	defer recovered(&err)
	if len(entries) < 2 || entries[0].Kind != string(RunStarted) || entries[1].Kind != string(shapeStored) {
		return errorf(ErrInvalid, "the entries do not begin with a run's start and its flow's shape")
	}
	facts, recorded, err := factsToRetrace(run, entries)
	if err != nil {
		return err
	}
	flow, err := matchFlow(runnable(flows), recorded)
	if err != nil {
		return err
	}
	run.Tenant = recorded.Tenant
	ctx = WithTenant(ctx, run.Tenant)
	e := newEngine(Config{Journal: journal.InMemory(), Flows: flows, Model: m})
	start := fact{kind: RunStarted, time: run.Created, name: run.Flow, value: facts[0].value, detail: &noDetail}
	r, scratch := e.retracing(ctx, flow, run), e.retracing(ctx, flow, run)
	r.attach(new(journal.Writer)) // As in a recovery, it writes nothing.
	scratch.attach(e.journal.Create(run))
	scratch.record(start)
	scratch.talk = facts[0].detail.Talk
	scratch.budget.limit = Budget{Turns: math.MaxInt, ToolCalls: math.MaxInt, Tokens: math.MaxInt64} // The entries have any refusals.
	defer func() { _ = scratch.letGo() }()                                                           // Its journal is thrown away.
	if err := r.recover([]fact{start}); err != nil {
		return err
	}
	ahead := replayOf(facts)
	r.replay.retracing, r.replay.rewind, r.replay.migrations = true, ahead.rewind, ahead.migrations
	for i := 2; i < len(facts); i++ {
		if facts[i].kind == shapeStored {
			continue
		}
		err := context.Cause(ctx)
		if err == nil {
			err = r.retraceFact(i, &retraced{fact: facts[i], scratch: scratch}, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// factsToRetrace returns a fact for each entry, with its value as the run's last migration
// left it, and what the entries say of the flow that the run is on.
func factsToRetrace(run journal.Header, entries []journal.Entry) ([]fact, *Info, error) {
	facts := make([]fact, len(entries))
	folded := newFold(run.ID)
	folded.keepsFacts, folded.info.Flow, folded.info.Version = true, run.Flow, run.Version
	for i, entry := range entries {
		f, err := factOf(entry)
		if err != nil {
			return nil, nil, err
		}
		facts[i] = f
		folded.add(f)
	}
	events := folded.facts
	for i := range facts {
		if facts[i].kind != shapeStored {
			facts[i], events = events[0], events[1:]
		}
	}
	return facts, &Info{Tenant: folded.info.Tenant, Flow: run.Flow, Version: folded.info.Version, Shape: folded.info.Shape}, nil
}

func (e *Engine) retracing(ctx context.Context, flow *flowDef, h journal.Header) *run {
	return &run{ctx: ctx, engine: e, flow: flow, id: h.ID, created: h.Created, model: e.Model()}
}

// retraceFact shows the fact of an entry to visit, and then replays it.
func (r *run) retraceFact(entry int, t *retraced, visit func(*moment) error) error {
	m := &moment{Entry: entry, Event: t.fact.event(entry)}
	m.Redo = func(i Interceptor) Event { return t.redo(i).event(entry) }
	m.Use = func(finished Event) {
		t.fact.value = finished.value
		t.fact.detail = &detail{Writes: finished.writes}
	}
	switch t.fact.kind {
	case RunFailed, RunCancelled:
		return visit(m)
	case RunDone:
		if !r.machine.Finished() || r.machine.Err() != nil {
			return diverged(t.fact)
		}
		_, output := r.machine.Outcome()
		output, err := undeferred(output)
		if err != nil {
			return err
		}
		m.Given.Input = json.RawMessage(output.(encoded))
		return visit(m)
	default:
	}
	if w := r.works[t.fact.address]; w != nil && !w.isRetired() {
		t.work = w
		if w.def != nil {
			_ = w.readState() // Redo reports the error.
		}
		m.Given = w.invocation(Attempt{Run: r.id, Address: w.address})
	}
	if err := visit(m); err != nil {
		return err
	}
	defer r.drain()
	return r.redo(t.fact)
}

func (m *retraced) redo(i Interceptor) fact {
	was, r := m.work, m.scratch
	if was == nil {
		return fact{kind: Skipped, address: m.fact.address}
	}
	if was.kind == graph.Switch {
		port, err := codeOf(was.task.Node).choose(was.in)
		if err != nil {
			return was.fact(was.failure(err))
		}
		return fact{kind: ArmTaken, address: was.address, name: was.task.Node.Ports[port]}
	}
	if was.kind == graph.Wait {
		key, err := codeOf(was.task.Node).wait.key(was.in)
		if err != nil {
			return was.fact(was.failure(err))
		}
		return fact{kind: WaitOpened, address: was.address, detail: &detail{Detail: Detail{Key: key}}}
	}
	if !was.kind.IsStep() {
		return m.fact
	}
	if err := was.readState(); err != nil {
		return was.fact(was.failure(err))
	}
	r.interceptor = i
	w := &work{run: r, task: was.task, def: was.def, kind: was.kind, address: was.address, in: was.in, seen: was.seen}
	for {
		switch v := w.perform(r.ctx, 0); {
		case v.kind == succeeded:
			return w.fact(v)
		case v.kind != suspended:
			return w.fact(verdict{kind: failed, err: cmp.Or(v.err, errorf(ErrCancelled, "it was interrupted"))})
		case !m.decideGates(w):
			return fact{kind: Suspended, address: w.address}
		}
	}
}

// decideGates gives a step's new approvals their recorded decisions, and reports
// whether there was any.
func (m *retraced) decideGates(w *work) (decided bool) {
	r := m.scratch
	for _, g := range cmp.Or(r.requests.gates[w], &gateSet{}).gates {
		if g.last != nil {
			continue
		}
		in := g.parent.invocation(Attempt{Run: r.id, Address: g.parent.address})
		in.Approval = true
		_, _ = r.interceptor(r.ctx, in)
		recorded := m.work.run.find(g.parent.address).calls
		for _, key := range slices.Sorted(maps.Keys(recorded)) {
			if old := recorded[key]; old.kind == graph.Approval && old.last != nil && (g.last == nil || old.address == g.address) {
				g.last, decided = old.last, true
			}
		}
	}
	return decided
}
