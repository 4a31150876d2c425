package reins

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins/internal/permit"
	"github.com/reins/reins/journal"
)

// To pass a limit, a run or an attempt first takes a place, which is a permit of the
// limit's concurrency. It then queues for a second permit, the head of the line for
// the limit's rate, and stays there until its turn. Since only the head books, a rate
// keeps the order of priority, and a backlog cannot start all at once after downtime.
//
// Whoever holds a step's place waits for nothing but that step's rate, and a run's
// place comes before any step's, so limits cannot deadlock.

const (
	// bookAhead is how far ahead a turn at a rate is booked. The run waits for it in the
	// process. A run whose turn is later is released, and comes back wakeAhead before
	// it, which allows for a worker's timers being late.
	bookAhead = 500 * time.Millisecond
	wakeAhead = 400 * time.Millisecond
	// bookAheadPerEvent is some hundreds of times as long as an event takes to replay.
	bookAheadPerEvent = 5 * time.Millisecond
	// handover is a generous time for waking the next run in line. A rate that is faster
	// than that lets several runs, up to maxHeads, book at once.
	handover = 250 * time.Millisecond
	maxHeads = 64
	// recheck is the least time after which a queued run looks again though no grant has
	// woken it. It finds out in this way that a deploy has taken its limit away.
	recheck = time.Hour
)

// A limiter is how a run stands toward its limits during one turn.
type limiter struct {
	permits *permit.Set
	thread  *threadClaim      // It is nil unless the run needs its thread's place.
	own     *claim            // It is nil if the flow has no concurrency or rate.
	steps   map[string]*claim // They are keyed by address.
	booked  int               // It counts the claims that wait for a turn which they have booked.
}

// A claim is a run's or an attempt's way through a limit.
type claim struct {
	limit *limitDef
	rank
	name []byte // It names the semaphore of the claim's place.

	place     *permit.Permit // It is nil if the limit has no concurrency.
	head      *permit.Permit // It is nil unless the claim is in line for the rate.
	needsTurn bool           // The claim has yet to have its turn at the rate.
	turn      time.Time      // It is set once that turn is booked.

	delayed []*work // This work waits for the claim.
	// holder is the attempt. It is nil for a run's own claim, and while the step's live values are refreshed.
	holder *work
}

func (r *run) newClaim(limit *limitDef, at rank) *claim {
	return &claim{limit: limit, rank: at, name: r.placeName(limit, at.key), needsTurn: limit.rate.Count > 0}
}

func (r *run) placeName(limit *limitDef, key string) []byte {
	name := slices.Concat([]string{"limit"}, limit.scope, []string{key})
	if !limit.keyed { // Such a limit protects something that all tenants share.
		return r.engine.journal.Digest(name...)
	}
	return r.engine.journal.Name(r.ctx, name...)
}

func (r *run) rateName(c *claim) []byte { return r.engine.journal.Digest("rate", string(c.name)) }

func (r *run) isLimited() bool { return r.durable != nil && r.limiter != nil }

func (r *run) obeysLimits() bool { return r.flow.hasLimits() && r.interceptor == nil }

// startLimiter is given the permits that the run has in the store.
func (r *run) startLimiter(stored []journal.Permit) {
	r.writer.OnWake(r.engine.woken)
	r.limiter = &limiter{permits: permit.NewSet(r.writer, stored), steps: map[string]*claim{}}
}

// rankOfNew returns where a new run stands under its flow's limit.
func (r *run) rankOfNew() (rank, error) {
	if r.flow.limit == nil || !r.obeysLimits() {
		return rank{}, nil
	}
	if err := r.flow.checkLimit(); err != nil {
		return rank{}, err
	}
	at, err := r.flow.limit.rank(r.input)
	if err != nil {
		return at, unfitInput(r.flow.name, err)
	}
	return at, nil
}

// enterLimits begins a turn of a run that obeys limits or is in a thread. A new run thus
// joins its queue in the commit that stores it. A run that has begun is past its flow's rate.
func (r *run) enterLimits(stored []journal.Permit, at rank, facts []fact) {
	r.startLimiter(stored)
	begun := slices.ContainsFunc(facts, func(f fact) bool { return f.kind == RunAdmitted || f.address != "" })
	awaitsThread := r.needsThreadPlace(facts) && !r.enterThread(begun)
	if !r.obeysLimits() || r.flow.limit == nil || !r.flow.limit.bounds() {
		return
	}
	own := r.newClaim(r.flow.limit, at)
	own.needsTurn = own.needsTurn && !begun
	r.limiter.own = own
	if !awaitsThread {
		r.askPermits(own)
	}
}

// reenterLimits is [run.enterLimits] for a run that has been replayed.
func (r *run) reenterLimits(facts []fact) {
	if !r.obeysLimits() && !r.needsThreadPlace(facts) {
		return
	}
	var at rank
	if r.flow.limit != nil {
		// A deploy may have left a stored run's input with no key. Such runs share one queue.
		at, _ = r.flow.limit.rank(facts[0].value)
	}
	r.enterLimits(r.readPermits(), at, facts)
}

// noteGrant notes a signal which says that the run has gained a permit.
func (r *run) noteGrant(signal int64) {
	r.updateIndex(journal.Index{Heed: signal})
	if r.limiter == nil { // A deploy has taken the limit away, so the permit is to be dropped.
		r.startLimiter(r.readPermits())
	}
	r.limiter.permits.Unread = true
}

// passesRunLimit reports whether the run's thread and its flow's limit let it begin a piece
// of work. If not, it has set the work aside.
func (r *run) passesRunLimit(w *work) bool {
	own, thread := r.limiter.own, r.limiter.thread
	switch {
	case thread != nil && !r.hasPermits(thread.claim, w):
		return false
	case own == nil:
		return true
	case !r.hasPermits(own, w):
		return false
	case !own.needsTurn:
		return true
	case r.needsQueue(): // A turn that was taken now would be used late, along with others.
		return false
	case !r.hasTurn(own, w):
		return false
	}
	r.record(fact{kind: RunAdmitted})
	return true
}

// holdsStepPermits reports whether a step has the permits of its own limit, if it has
// one. If not, it has set the step aside or failed it.
func (r *run) holdsStepPermits(w *work) bool {
	if w.def.limit == nil || !r.obeysLimits() {
		return true
	}
	c := r.limiter.steps[w.address]
	if c != nil && c.holder == w {
		return r.hasPermits(c, w)
	}
	at, err := w.def.limit.rank(w.in)
	if err != nil {
		r.conclude(w, w.failure(errorf(ErrInvalid, "%w", err)))
		return false
	}
	if c != nil && c.rank != at {
		r.endClaim(w.address)
		c = nil
	}
	if c == nil {
		c = r.newClaim(w.def.limit, at)
		// A permit taken with no room would lie unused behind the flow's backlog, and other flows may share it.
		if r.lacksRoom() && !r.wasInLine(c) {
			r.turn.wantsRoom = true
			return false
		}
		r.limiter.steps[w.address] = c
	}
	c.holder = w
	return r.hasPermits(c, w)
}

// wasInLine reports whether the run asked for one of a claim's permits in an earlier turn.
func (r *run) wasInLine(c *claim) bool {
	return r.limiter.permits.HasEarlier(c.name) || r.limiter.permits.HasEarlier(r.rateName(c))
}

// hasStepTurn is [run.hasTurn] for a step that holds its permits.
func (r *run) hasStepTurn(w *work) bool {
	c := r.limiter.steps[w.address]
	return c == nil || !c.needsTurn || r.hasTurn(c, w)
}

// askPermits asks for the next permit that a claim needs, and reports whether it has them all.
func (r *run) askPermits(c *claim) bool {
	join := func(name []byte, capacity int, lasting bool) *permit.Permit {
		p := &permit.Permit{
			Permit:  journal.Permit{Name: name, Capacity: capacity, Priority: c.priority},
			Lasting: lasting,
			OnGrant: func() { r.wakeClaim(c) },
		}
		r.limiter.permits.Join(p)
		return p
	}
	if c.limit.concurrency > 0 {
		if c.place == nil {
			c.place = join(c.name, c.limit.concurrency, c == r.limiter.own)
		}
		if !c.place.Granted {
			return false
		}
	}
	if !c.needsTurn {
		return true
	}
	if c.head == nil {
		heads := min(max(handover/c.limit.rate.interval(), 1), maxHeads)
		c.head = join(r.rateName(c), int(heads), false)
	}
	return c.head.Granted
}

// hasPermits is [run.askPermits], and delays w if the claim has to wait.
func (r *run) hasPermits(c *claim, w *work) bool {
	if r.askPermits(c) {
		return true
	}
	// The looks grow further apart, so that a long queue costs little.
	r.delayFor(c, w, time.Now().Add(cmp.Or(c.limit.recheck, max(recheck, time.Since(r.created)))))
	return false
}

// hasTurn reports whether the rate lets a claim that has its permits go now, and otherwise delays w.
func (r *run) hasTurn(c *claim, w *work) bool {
	if c.turn.IsZero() {
		pace := journal.Pace{Name: r.rateName(c), Cost: c.limit.rate.interval(), Within: r.booksAhead()}
		var at time.Time
		err := r.engine.journal.WaitOut(r.ctx, func(ctx context.Context) (err error) {
			pace.Now = now()
			at, err = r.engine.journal.Store().Pace(ctx, pace)
			return err
		})
		r.fail(err)
		if err != nil || at.Sub(pace.Now) > pace.Within {
			r.delayFor(c, w, at.Add(-wakeAhead))
			return false
		}
		c.turn = at
		r.limiter.booked++
	}
	if c.turn.After(time.Now()) {
		r.delayFor(c, w, c.turn)
		return false
	}
	r.leaveRateLine(c)
	c.needsTurn, c.delayed = false, nil
	return true
}

// booksAhead returns how long the run would rather wait for a turn in the process than
// be released. That grows with its history, or a wide map would be replayed for each item.
func (r *run) booksAhead() time.Duration {
	return min(max(bookAhead, time.Duration(r.tally.events)*bookAheadPerEvent), lingerRetry)
}

func (r *run) leaveRateLine(c *claim) {
	r.forgetTurn(c)
	r.limiter.permits.Leave(c.head)
	c.head = nil
}

func (r *run) forgetTurn(c *claim) {
	if !c.turn.IsZero() {
		c.turn = time.Time{}
		r.limiter.booked--
	}
}

func (r *run) delayFor(c *claim, w *work, until time.Time) {
	c.delayed = append(c.delayed, w)
	r.delay(w, c.limit.reached(), until)
}

func (r *run) wakeClaim(c *claim) {
	for _, w := range c.delayed {
		r.wake(w)
	}
	c.delayed = nil
}

// leaveLimit gives up the claim of an attempt that has ended or is no longer wanted.
func (r *run) leaveLimit(w *work) {
	if !r.isLimited() {
		return
	}
	if c := r.limiter.steps[w.address]; c != nil && c.holder == w {
		r.endClaim(w.address)
	}
}

func (r *run) endClaim(address string) {
	c := r.limiter.steps[address]
	delete(r.limiter.steps, address)
	r.leaveRateLine(c)
	r.limiter.permits.Leave(c.place)
}

// keepClaim keeps an effect's permits for the work that takes its address after a refresh.
// If it queued again instead, its live values could grow too old each time.
func (r *run) keepClaim(w *work) {
	if !r.isLimited() {
		return
	}
	if c := r.limiter.steps[w.address]; c != nil {
		c.holder, c.delayed = nil, nil
		r.forgetTurn(c)
	}
}

// settleLimits brings the store and the run's permits into agreement once the driver
// has started all that it can. It reports whether there may be more to do.
func (r *run) settleLimits() bool {
	permits := r.limiter.permits
	if r.isBroken() {
		return false
	}
	woke := r.launcher.active == 0 && r.giveBackIdleClaims()
	if r.agenda.ready.peek() == nil || !r.mayStart() {
		permits.DropEarlier()
	}
	if permits.Unsaved {
		permits.Unsaved, r.flusher.dirty = false, true
		r.sync()
		woke = true
	}
	if r.isBroken() {
		return woke
	}
	if !permits.Unread {
		return r.meetEarlierTurns() || woke
	}
	permits.Unread = false
	permits.Update(r.readPermits())
	return true
}

// giveBackIdleClaims ends the claims that a run with no step in progress is not about to
// use, so that they hold nobody up. A run that is parking or stopping keeps only its own
// place. It loses nothing by that, since a queue goes by the age of its runs.
func (r *run) giveBackIdleClaims() (gave bool) {
	l, halted := r.limiter, !r.mayStart()
	if !halted && (r.agenda.ready.peek() != nil || r.lingers()) {
		return false
	}
	for address, c := range l.steps {
		if halted || c.holder == nil {
			r.endClaim(address)
			r.wakeClaim(c)
			gave = true
		}
	}
	if halted && l.own != nil && l.own.head != nil {
		r.leaveRateLine(l.own)
		r.wakeClaim(l.own)
		gave = true
	}
	return gave
}

// readPermits returns the run's permits in the store. If they cannot be read it
// returns none, and the run is broken.
func (r *run) readPermits() []journal.Permit {
	permits, err := r.writer.Permits(r.ctx)
	r.fail(err)
	return permits
}

// shedPermits leaves a run that parks with no replay only its own place.
func (r *run) shedPermits() {
	permits := r.readPermits()
	if len(permits) == 0 {
		return
	}
	for _, p := range permits {
		if p.Ticket > 0 {
			r.updateIndex(journal.Index{Drop: p.Ticket})
		}
	}
	for _, s := range r.readSignals() {
		if s.Kind == journal.Grant {
			r.updateIndex(journal.Index{Consume: s.ID})
		}
	}
}

// refuseToWait returns an error if the step that ctx belongs to, or its run, holds a place
// for which another run is queued. The step could wait for that run for ever.
func (e *Engine) refuseToWait(ctx context.Context, run string) error {
	held := placesAround(ctx)
	if held == nil {
		return nil
	}
	permits, err := e.journal.Store().Permits(context.WithoutCancel(ctx), run)
	for _, p := range permits {
		if !p.Granted && slices.ContainsFunc(held, func(name []byte) bool { return bytes.Equal(name, p.Name) }) {
			return Permanent(errorf(ErrUnfinished, "run %s is queued for a place that the calling step or its run holds, "+
				"so the step cannot wait for it; start it and do not wait, or give it another key", run))
		}
	}
	return err
}

// placesAround returns the names of the places of the step that ctx belongs to, of its
// run, and of the steps and runs that this one is advancing within.
func placesAround(ctx context.Context) (names [][]byte) {
	f := findFrame(ctx)
	if f == nil {
		return nil
	}
	step, r := f.work.step(), f.work.run
	names = placesAround(r.ctx)
	if r.durable != nil && r.talk.Thread != "" {
		names = append(names, r.engine.threadPlace(r.talk.Thread))
	}
	if !r.obeysLimits() {
		return names
	}
	if own := r.limiter.own; own != nil {
		names = append(names, own.name)
	}
	if limit := step.def.limit; limit != nil {
		at, _ := limit.rank(step.in) // The step would not have started if this failed.
		names = append(names, r.placeName(limit, at.key))
	}
	return names
}
