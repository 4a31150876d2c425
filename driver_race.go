package reins

import (
	"container/heap"
	"slices"
	"time"

	"github.com/reins/reins/internal/machine"
)

// A worker may come to a run long after its answers were stored and its timers
// fell due. A race must then end as it would have with a worker that was on time.
// So within a race, answers and timers are taken in the order of their stored
// times, and the steps that follow one get as long as they would have had before
// the next.

// A race is the progress of an outermost race, in a run that has a store.
type race struct {
	works map[*work]*machine.Task // An entry is stale once its work has been recycled for another task.
	// last is the stored time of the latest answer or timer, and takenAt is when
	// this process took that.
	last, takenAt time.Time
}

// races are the outermost races that a run has in progress.
type races struct {
	byTask   map[*machine.Task]*race
	deferred []*work // These answers and timers are due, and wait for their turn.
	answers  int     // It counts the answers among those and among the run's timers.
}

func (r *run) enterRace(w *work) {
	if race := r.raceOf(w); race != nil {
		race.works[w] = w.task
	}
}

// A storedAnswer waits among the timers for its turn.
type storedAnswer struct {
	signal int64
	message
	event *fact // It records an event, and is nil for an answer.
}

// raceOf returns the outermost race around a work, or nil.
func (r *run) raceOf(w *work) *race {
	if r.durable == nil || !r.flow.hasRace || w.step().task == nil {
		return nil
	}
	t := w.step().task.OutermostRace()
	if t == nil {
		return nil
	}
	if r.races.byTask[t] == nil {
		if r.races.byTask == nil {
			r.races.byTask = map[*machine.Task]*race{}
		}
		r.races.byTask[t] = &race{works: map[*work]*machine.Task{}}
	}
	return r.races.byTask[t]
}

// advanceRace notes that an answer or a timer with that stored time has been acted on.
func (r *run) advanceRace(w *work, stored time.Time) {
	if race := r.raceOf(w); race != nil && !stored.IsZero() {
		race.last, race.takenAt = stored, time.Now()
	}
}

// notBeforeOpening returns the time in its race at which a wait ends. An early event counts
// from when the wait opened, or its age would be added to the time that the next steps get.
func (r *run) notBeforeOpening(w *work, stored time.Time) time.Time {
	opened := w.wait.opened.time
	if race := r.raceOf(w); race != nil && !race.last.IsZero() { // The race may be behind the clock.
		opened = race.last.Add(max(opened.Sub(race.takenAt), 0))
	}
	if stored.Before(opened) {
		return opened
	}
	return stored
}

// turnOf returns when a stored time comes round, for a race that is behind the clock.
func (c *race) turnOf(stored time.Time) time.Time { return c.takenAt.Add(stored.Sub(c.last)) }

// isBusy reports whether anything in the race can go on without an answer or a timer.
func (c *race) isBusy() bool {
	for w, task := range c.works {
		switch {
		case w.isRetired() || w.task != task:
			delete(c.works, w)
		case w.kind.IsStep() && !w.isSuspended() && time.Until(w.wake) <= lingerRetry, !w.kind.IsStep() && w.wake.IsZero():
			return true
		}
	}
	return false
}

// mustWaitInRace reports whether a due answer or timer has to let the steps that follow
// an earlier one go first.
func (r *run) mustWaitInRace(w *work) bool {
	race := r.raceOf(w)
	return race != nil && !w.kind.IsStep() && !race.last.IsZero() && race.turnOf(w.wake).After(time.Now()) && race.isBusy()
}

// releaseDeferred puts back among the timers those whose turn has come.
func (r *run) releaseDeferred() {
	if len(r.races.deferred) == 0 {
		return
	}
	r.races.deferred = slices.DeleteFunc(r.races.deferred, func(w *work) bool {
		if w.isRetired() {
			return true
		}
		if r.mustWaitInRace(w) {
			return false
		}
		heap.Push(&r.agenda.timers, w)
		return true
	})
}

// queueAnswer has an answer to a request in a race wait for its turn, as a timer
// that fell due when the answer was stored. It stays in the store until then.
func (r *run) queueAnswer(w *work, answer storedAnswer, stored time.Time) {
	w.answer, w.wake = &answer, stored
	if now := time.Now(); stored.After(now) { // Another machine's clock may be ahead.
		w.wake = now
	}
	r.races.answers++
	heap.Init(&r.agenda.timers)
	if !slices.Contains(r.agenda.timers, w) && !slices.Contains(r.races.deferred, w) {
		heap.Push(&r.agenda.timers, w)
	}
}

// takeAnswer returns a request's queued answer, or nil.
func (r *run) takeAnswer(w *work) *storedAnswer {
	answer := w.answer
	if answer != nil {
		w.answer = nil
		r.races.answers--
	}
	return answer
}
