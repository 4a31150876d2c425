package reins

import (
	"context"
	"slices"

	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/journal"
)

// A long run that pauses stays in memory with its history, holding no goroutine. Its next
// turn in this engine then replays only what other processes have recorded since. The
// journal stays the only truth: whenever in doubt, the run forgets and is replayed whole.

// resting is what a run that has stayed in memory brings to a turn.
type resting struct {
	events int // It is the index of the last event that the run's state reflects.
}

// rest leaves a run whose turn is over with its history, if it is only waiting for answers,
// events, timers or children. Anything else depends on the turn, so a replay must redo it.
func (r *run) rest() {
	f := r.turn.fold
	if f == nil || r.tally.events < recentEvents || !r.isOnlyWaiting() {
		return
	}
	r.resting = &resting{events: r.tally.events}
	r.ctx, r.launcher = nil, launcher{}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resting = r
}

func (r *run) isOnlyWaiting() bool {
	if r.isBroken() || r.pause.status != Waiting || r.pause.cause != nil || !r.writer.AtRest() || r.turn.wantsRoom {
		return false
	}
	a := &r.agenda
	hasWork := a.ready.peek() != nil || a.controls.peek() != nil || a.parkedOn() != nil || r.delays.next() != nil
	inLine := r.races.answers > 0 || len(r.races.deferred) > 0 || r.isLimited() && len(r.limiter.steps) > 0
	backsOff := func(w *work) bool { return w.kind.IsStep() && !w.isRetired() }
	return !hasWork && !inLine && !slices.ContainsFunc(a.timers, backsOff)
}

// claimedRun is [Engine.storedRun], or the run as it was left if it has stayed in memory.
func (e *Engine) claimedRun(ctx context.Context, h *history, w *journal.Writer) *run {
	h.fold.mu.Lock()
	r := h.fold.resting
	h.fold.resting = nil
	h.fold.mu.Unlock()
	if r == nil {
		return e.storedRun(ctx, h, w)
	}
	was := r.durable
	r.beginTurn(ctx, e, h, w)
	r.resting, r.derived, r.works = was.resting, was.derived, was.works
	r.requests.takeOver(&was.requests)
	r.races.byTask, r.mailbox = was.races.byTask, was.mailbox
	return r
}

func (q *requests) takeOver(was *requests) {
	q.open, q.gates, q.carried, q.unheard, q.deadlines = was.open, was.gates, was.carried, was.unheard, was.deadlines
}

// catchUp replays the facts that a resting run has not seen, and reports whether it could.
func (r *run) catchUp(facts []fact) bool {
	if r.resting == nil || r.resting.events > len(facts) {
		return false
	}
	seen := r.resting.events
	r.resting = nil
	// A retry or a migration changes what the earlier facts mean.
	if slices.ContainsFunc(facts[seen:], func(f fact) bool { return f.kind == RunRetried || f.kind == RunMigrated }) {
		return false
	}
	r.replay = replayOf(nil)
	return r.redoFrom(facts, seen) == nil
}

// forget drops all that a run has from a replay or an earlier turn.
func (r *run) forget() {
	r.machine, r.cancelled, r.agenda = machine.Machine{}, nil, agenda{}
	r.undos, r.refreshes, r.budget = undoStack{}, refreshes{}, runBudget{}
	r.resting, r.replay, r.derived, r.works = nil, nil, 0, nil
	r.requests.takeOver(&requests{})
	r.races, r.mailbox, r.family.next = races{}, mailbox{}, ""
}
