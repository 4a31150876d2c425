package reins

import (
	"container/heap"
	"slices"
	"time"

	"github.com/reins/reins/internal/graph"
)

// An agenda holds the work that a run has yet to get to. Retired work is not taken
// out of it, but passed over when it comes to the front.
type agenda struct {
	controls queue // It has the switches, requests, waits and sleeps to begin.
	ready    readyQueue
	timers   timerHeap
	parked   []*work
}

// parkedOn returns the oldest reason for which the run is parked, or nil.
func (a *agenda) parkedOn() *Error {
	for len(a.parked) > 0 {
		if w := a.parked[0]; !w.isRetired() {
			return w.parkedWith
		}
		a.parked = a.parked[1:]
	}
	return nil
}

func (a *agenda) setTimer(w *work, until time.Time) {
	w.wake = until
	heap.Push(&a.timers, w)
}

// clearTimer takes work out of the timers, so that it can begin afresh.
func (a *agenda) clearTimer(w *work) {
	if i := slices.Index(a.timers, w); i >= 0 {
		heap.Remove(&a.timers, i)
	}
	w.wake = time.Time{}
}

// A queue is a first-in, first-out list that holds each piece of work at most once.
type queue struct {
	items []*work
	head  int
	// initial is all the room that a chain needs. It saves the benchmark route
	// two allocations and 2.5% of its instructions.
	initial [1]*work
}

func (q *queue) push(w *work) {
	if w.queued {
		return
	}
	if q.items == nil {
		q.items = q.initial[:0]
	}
	w.queued = true
	q.items = append(q.items, w)
}

func (q *queue) peek() *work {
	for q.head < len(q.items) {
		if w := q.items[q.head]; !w.isRetired() {
			return w
		}
		q.advance()
	}
	return nil
}

func (q *queue) pop() *work {
	w := q.peek()
	if w != nil {
		q.advance()
	}
	return w
}

func (q *queue) advance() {
	q.items[q.head].queued = false
	q.items[q.head] = nil
	q.head++
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
}

// A readyQueue holds the steps to start. It puts those that descend from a live value
// ahead of the rest, so that the value does not age while others are fetched.
type readyQueue struct{ urgent, rest queue }

func (q *readyQueue) push(w *work) { q.of(w).push(w) }

func (q *readyQueue) of(w *work) *queue {
	if len(w.live) > 0 {
		return &q.urgent
	}
	return &q.rest
}

func (q *readyQueue) peek() *work {
	if w := q.urgent.peek(); w != nil {
		return w
	}
	return q.rest.peek()
}

// remove takes out the work that peek has just returned.
func (q *readyQueue) remove(w *work) { q.of(w).advance() }

// A timerHeap orders work by when it wakes.
type timerHeap []*work

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].wake.Before((*h)[j].wake) }
func (h *timerHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *timerHeap) Push(w any)         { *h = append(*h, w.(*work)) }

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return w
}

// next returns the work that wakes first, if any.
func (h *timerHeap) next() *work {
	for len(*h) > 0 {
		if w := (*h)[0]; !w.isRetired() {
			return w
		}
		heap.Pop(h)
	}
	return nil
}

// A stored run stays in the process for a pause up to these. For a longer one
// it is released, and holds no goroutine.
const (
	lingerRetry = time.Minute
	lingerSleep = time.Second
)

// lingers reports whether an idle run should wait here for a timer.
func (r *run) lingers() bool {
	if r.isLimited() && r.limiter.booked > 0 {
		return true
	}
	if r.durable == nil {
		return r.agenda.timers.next() != nil
	}
	now := time.Now()
	return r.agenda.timers.anyBy(now.Add(lingerRetry), 0, func(w *work) bool {
		return w.kind.IsStep() || w.kind == graph.Sleep && w.wake.Sub(now) <= lingerSleep
	})
}

// anyBy reports whether any work at or under an index of the heap wakes by a time, and matches.
func (h *timerHeap) anyBy(t time.Time, i int, match func(*work) bool) bool {
	if i >= len(*h) || (*h)[i].wake.After(t) {
		return false
	}
	w := (*h)[i]
	return !w.isRetired() && match(w) || h.anyBy(t, 2*i+1, match) || h.anyBy(t, 2*i+2, match)
}

// nextWake returns when the next timer, deferred timer or delay is due, if there is any.
func (r *run) nextWake() (at time.Time, ok bool) {
	consider := func(t time.Time) {
		if !ok || t.Before(at) {
			at, ok = t, true
		}
	}
	if next := r.agenda.timers.next(); next != nil {
		consider(next.wake)
	}
	if r.durable == nil {
		return at, ok
	}
	if len(r.delays.steps) > 0 {
		consider(r.delays.first)
	}
	for _, w := range r.races.deferred {
		consider(r.raceOf(w).turnOf(w.wake))
	}
	return at, ok
}

// fireTimer handles the first timer if it is due, and reports whether it was.
func (r *run) fireTimer() bool {
	timers := &r.agenda.timers
	w := timers.next()
	if w == nil || w.wake.After(time.Now()) {
		return false
	}
	if w.kind == graph.Sleep && r.raceOf(w) != nil || w.kind == graph.Wait && w.answer == nil {
		// An answer or an event that was stored before this fell due may not have been announced yet.
		r.receive()
		if timers.next() != w || !r.mayStart() {
			return true
		}
	}
	heap.Pop(timers)
	switch {
	case r.mustWaitInRace(w):
		r.races.deferred = append(r.races.deferred, w)
	case w.kind == graph.Sleep:
		r.record(fact{kind: TimerFired, address: w.address})
		r.endSleep(w)
	case w.kind == graph.Wait:
		r.closeWait(w)
	case w.answer != nil:
		answer := r.takeAnswer(w)
		r.closeRequest(w, answer.signal, answer.message, w.wake)
	case w.kind.Asks():
		r.expire(w)
	default: // A step's backoff is over.
		r.agenda.ready.push(w)
	}
	return true
}

func (r *run) beginSleep(w *work) error {
	until, err := codeOf(w.task.Node).sleep(w.in, now())
	if err != nil {
		return err
	}
	if until.IsZero() {
		until = now()
	}
	f := fact{kind: TimerSet, address: w.address, detail: &detail{Detail: Detail{Until: until}, Yields: w.mayYield()}}
	r.record(f)
	r.agenda.setTimer(w, until)
	r.yield(w, f)
	return nil
}

func (r *run) endSleep(w *work) {
	r.advanceRace(w, w.wake)
	r.finishControl(w, 0, w.in)
}

// mayYield reports whether a wait of the work can give up a place in a map. A step that
// waits for its child does not, since the child is at work in that place.
func (w *work) mayYield() bool { return w.task != nil && w.task.Node.Child == nil && w.task.Yields() }

// yield tells the machine of a wait for a person or a timer, if the fact that begins it says to.
//
// A wait that gives up a place in a map can open another item. Since the fact says so,
// a replay opens the same items at the same points. A step that is delayed or backing
// off keeps its item's place, so that a large map does not open all of its items
// during an outage.
func (r *run) yield(w *work, f fact) {
	if f.detail != nil && f.detail.Yields {
		r.machine.Wait(w.task)
	}
}

// A delay says why a step is set aside, and when it is looked at again.
//
// A step is delayed while it waits for room, or for trouble to pass. A run that has
// nothing else to do is then released, so it holds no goroutine. A replay needs no record
// of when to look again, since a step that is tried too early is just delayed once more.
type delay struct {
	why   *Error
	until time.Time
}

// sooner returns whichever of two delays ends first. d may be nil.
func (d *delay) sooner(other *delay) *delay {
	if d == nil || other != nil && other.until.Before(d.until) {
		return other
	}
	return d
}

// unfinished returns the error of a [Call] whose step is about to be set aside.
func (d *delay) unfinished() error {
	return errorf(ErrUnfinished, "a call is delayed: %s", d.why.Message)
}

// delays are the steps that a stored run has set aside.
type delays struct {
	steps map[*work]*delay
	// first is no later than the end of any of them, so that most passes of the
	// driver need not look at each.
	first time.Time
}

func (ds *delays) add(w *work, d *delay) {
	if ds.steps == nil {
		ds.steps = map[*work]*delay{}
	}
	if len(ds.steps) == 0 || d.until.Before(ds.first) {
		ds.first = d.until
	}
	ds.steps[w] = d
}

// next returns the delay that ends first, or nil.
func (ds *delays) next() (next *delay) {
	for w, d := range ds.steps {
		if w.isRetired() {
			delete(ds.steps, w)
		} else {
			next = next.sooner(d)
		}
	}
	return next
}

// delay sets a step aside until a time, or until [run.wake] is called for it.
// The step need not have started. The run must have a store.
func (r *run) delay(w *work, why *Error, until time.Time) {
	if why.Address == "" {
		why.Address = w.addr()
	}
	r.delays.add(w, &delay{why: why, until: until.UTC().Truncate(precision)})
	w.suspend()
}

// endDelays makes the steps whose delay is over ready, and reports whether there was any.
func (r *run) endDelays() (ended bool) {
	if len(r.delays.steps) == 0 {
		return false
	}
	now := time.Now()
	if r.delays.first.After(now) {
		return false
	}
	for w, d := range r.delays.steps {
		if !d.until.After(now) {
			r.wake(w)
			ended = true
		}
	}
	if next := r.delays.next(); next != nil {
		r.delays.first = next.until
	}
	return ended
}

// wake makes a step ready again if it is suspended or delayed.
func (r *run) wake(w *work) {
	if !w.isSuspended() {
		return
	}
	delete(r.delays.steps, w)
	w.status = statusActive
	r.enqueue(w)
	if w.task != nil {
		r.machine.Wake(w.task)
	}
}
