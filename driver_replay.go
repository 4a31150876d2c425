package reins

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/internal/schema"
)

// A replay is the bookkeeping of a run whose history is being fed to its machine.
type replay struct {
	live      map[string]*machine.Task // They are the finished live steps, by address.
	notes     []fact                   // The machine has said these, and the journal has not yet.
	rewind    *rewind                  // It is nil unless a retry is still to come.
	retracing bool                     // The replay is for a retrace, and not to carry the run on.
	// migrations counts those that are still ahead. Until the last, the facts come from
	// another version of the flow.
	migrations int
	// check, if set, sees each fact first, and may change it. It is given the fact's index.
	check func(index int, f *fact) error
}

// recover rebuilds the run's state from its facts. No step or predicate runs
// and nothing is recorded.
func (r *run) recover(facts []fact) error {
	if err := r.beginReplay(facts); err != nil {
		return err
	}
	if err := r.redoFrom(facts, 1); err != nil {
		return err
	}
	return r.checkAnswerTypes()
}

// beginReplay starts the machine on the input in the first of the facts.
func (r *run) beginReplay(facts []fact) error {
	if err := fit(r.flow.in, facts[0].data(), ""); err != nil {
		return err
	}
	if b := facts[0].detail.Budget; b != nil {
		r.budget.limit = *b
	}
	r.works, r.replay = map[string]*work{}, replayOf(facts)
	r.machine.Start(r.flow.graph, r.flow.live, facts[0].value)
	r.drain()
	return nil
}

func replayOf(facts []fact) *replay {
	p := &replay{live: map[string]*machine.Task{}, rewind: rewindFor(facts)}
	for _, f := range facts {
		if f.kind == RunMigrated {
			p.migrations++
		}
	}
	return p
}

// redoFrom replays the facts from an offset on.
func (r *run) redoFrom(facts []fact, offset int) error {
	for i, f := range facts[offset:] {
		if check := r.replay.check; check != nil {
			checked := f // The copy keeps f off the heap in an ordinary replay.
			if err := check(offset+i+1, &checked); err != nil {
				return err
			}
			f = checked
		}
		if err := r.redo(f); err != nil {
			return err
		}
		r.drain()
	}
	return nil
}

// checkAnswerTypes reports an open request whose answers, as it describes them to
// people, no longer fit their type.
func (r *run) checkAnswerTypes() error {
	for _, id := range slices.Sorted(maps.Keys(r.requests.open)) {
		w := r.requests.open[id]
		if w.kind != graph.Request {
			continue
		}
		def := codeOf(w.task.Node).ask
		if bytes.Equal(def.schema, w.request.Schema) {
			continue
		}
		if err := schema.StillAccepts(def.schema, w.request.Schema); err != nil {
			return errorf(ErrTypeChanged, "the request's answer no longer fits the type %s: %w; restore the type and resume, or keep it with the flow's old version", def.answer, err).at(w.address)
		}
	}
	return nil
}

// endReplay ends a replay, and records the notes that a crash cut off.
func (r *run) endReplay() {
	notes := r.replay.notes
	r.replay = nil
	r.signals.unread = true
	for _, f := range notes {
		r.note(f)
	}
}

// find returns the unfinished work at an address, or nil.
func (r *run) find(addr string) *work {
	w := r.works[address.Owner(addr)]
	if w == nil {
		return nil
	}
	if address.IsCall(addr) {
		for _, key := range address.Keys(addr) {
			w = w.child(key)
		}
	}
	return w
}

// redo replays one fact, through the functions that acted on it when it was new.
func (r *run) redo(f fact) error {
	p := r.replay
	if p.rewind != nil && r.setAside(f) {
		return nil
	}
	switch f.kind {
	case RunQueued, RunAdmitted, RunWaiting, RunDelayed, RunParked, Emitted, Said, Published, CalledOutside:
		return nil
	case Skipped, RaceWon, RequestDropped, WaitDropped, Finalized:
		return p.matchNote(f)
	case RunRenewing:
		r.family.next = f.detail.Next
		return nil
	case RunMigrated:
		return r.migrated(f.detail.Migration)
	case CancelRequested:
		r.cancel(f.detail.Decision.cancellation())
		return nil
	case Refreshed:
		t := p.live[f.address]
		if t == nil || !t.Finished() {
			return diverged(f)
		}
		r.takeBack(t)
		return nil
	case Resolved:
		if !resolvable(f.detail.Err) {
			return nil
		}
	default:
	}
	w := r.find(f.address)
	if w == nil {
		return diverged(f)
	}
	return r.redoOn(w, f)
}

// redoOn replays a fact that is about one piece of work.
func (r *run) redoOn(w *work, f fact) error {
	d := f.detail
	if d.Spend != nil {
		w.charge(*d.Spend)
	}
	switch f.kind {
	case Suspended:
		r.applySuspended(w, f)
	case Delayed:
		if d.Err != nil && d.Err.Code == ErrReconciling {
			w.reconciling = d.Postponed
		} else {
			w.postponed = postponedIn(d)
		}
	case CallStarted:
		kind, _ := graph.ParseKind(f.name)
		if w.differsFrom(kind, f.value) {
			w.forget()
		}
		w.kind, w.in = kind, f.value
		w.begin(onReplayedStart)
	case StepStarted:
		return r.redoStepStart(w, f)
	case UndoStarted:
		w.begin(onReplayedStart)
	case Resolved:
		w.resolved(f)
	case ArmTaken:
		r.finishControl(w, slices.Index(w.task.Node.Ports, f.name), w.in)
	case TimerSet:
		r.agenda.setTimer(w, d.Until)
		r.yield(w, f)
	case TimerFired:
		r.endSleep(w)
	case WaitOpened:
		r.applyWaitOpened(w, f)
	case EventReceived, WaitExpired:
		return r.redoWaitClosed(w, f)
	case EventRefused:
	case ChildStarted:
		w.noteChild(d.Child)
	case ChildEnded:
		r.applyChildEnded(w, f)
	case RequestOpened:
		return r.redoOpened(w, f)
	case RequestVoted:
		if d.Err == nil {
			w.request.Approvals = append(w.request.Approvals, *d.Decision)
		}
	case RequestClosed:
		if f.name == armAnswered {
			if err := fit(codeOf(w.task.Node).ask.answer, f.data(), f.address); err != nil {
				return err
			}
		}
		r.applyClosed(w, f)
	default:
		return r.redoVerdict(w, f)
	}
	return nil
}

func (r *run) redoStepStart(w *work, f fact) error {
	r.machine.Occupy(w.task)
	if w.def.child != nil {
		r.trackChildStep(w)
	}
	if err := r.checkReduced(w, f); err != nil {
		return err
	}
	if w.kind.IsEffect() {
		if err := r.keepRecorded(w, f, w.def.in); err != nil {
			return err
		}
	}
	w.begin(onReplayedStart)
	return nil
}

func (r *run) redoOpened(w *work, f fact) error {
	var evidence reflect.Type
	if w.role == callRole {
		w.kind = graph.Approval
		r.requests.addGate(w)
	} else {
		evidence = codeOf(w.task.Node).ask.evidence
	}
	if err := r.keepRecorded(w, f, evidence); err != nil {
		return err
	}
	r.applyOpened(w, f)
	return nil
}

// redoVerdict replays the end of an attempt.
func (r *run) redoVerdict(w *work, f fact) error {
	d := f.detail
	v := verdict{mark: d.Mark, out: f.value, err: d.Err, until: d.Until, postponed: postponedIn(d)}
	switch _, finished, failedKind := w.role.events(); f.kind {
	case finished:
		v.kind = succeeded
	case failedKind:
		v.kind = failed
	case Retrying:
		v.kind = retrying
	case InDoubt:
		v.kind = doubtful
	case Stopped:
		v.kind = stopped
	default:
		return errorf(ErrFlowChanged, "the journal has a %q entry, which this release does not know; resume the run with a newer one", f.kind)
	}
	if w.role == callRole {
		w.apply(v)
		return nil
	}
	if v.kind == succeeded && w.role == stepRole {
		if err := fit(w.def.out, f.data(), f.address); err != nil {
			return err
		}
		writes, err := r.loadWrites(d.Writes, f.address)
		if err != nil {
			return err
		}
		v.writes = writes
		if w.def.live {
			r.replay.live[w.address] = w.task
		}
	}
	r.actOn(w, v, f.time)
	return nil
}

func (r *run) loadWrites(list []storedWrite, address string) (writes []machine.Write, err error) {
	for _, write := range list {
		key := r.flow.keys[write.Key] // The run's shape matches the flow's, so the key exists.
		if err := fit(key.typ, []byte(write.Value), address); err != nil {
			return nil, err
		}
		writes = append(writes, machine.Write{Key: key.Key, Value: encoded(write.Value)})
	}
	return writes, nil
}

// matchNote ticks off a note. They come in the order that the machine made
// them, unless the flow's declarations have been reordered since.
func (p *replay) matchNote(f fact) error {
	i := slices.IndexFunc(p.notes, func(n fact) bool { return n.kind == f.kind && n.address == f.address && n.name == f.name })
	if i < 0 && f.kind == Skipped && p.migrations > 0 { // A later version need not have what never ran.
		return nil
	}
	if i < 0 {
		return diverged(f)
	}
	p.notes[i] = p.notes[0]
	p.notes = p.notes[1:]
	return nil
}

func diverged(f fact) error {
	return errorf(ErrFlowChanged, "the journal has a %s entry here, and this build of the flow does not get to it; resume with the build that started the run", f.kind).at(f.address)
}
