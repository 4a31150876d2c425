package reins

import (
	"context"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/pool"
)

// A launcher is the part of a run that starts attempts and waits for them.
type launcher struct {
	batch []*work     // These steps start after the next commit.
	spare *work       // See [launcher.recycle].
	async *asyncSteps // It is nil until a step needs a goroutine.

	active   int32 // It counts the steps in goroutines.
	inline   bool  // A step is running on the driver's goroutine.
	heldSlot bool  // The driver has waited for one of the engine's slots, and not yet used it.
	starved  bool  // A step is ready, and the engine has no slot for it.
}

// asyncSteps is what the steps in a run's goroutines share.
type asyncSteps struct {
	ctx       context.Context
	interrupt context.CancelFunc
	pool      pool.Pool[*asyncAttempt]
	ended     chan *asyncAttempt
}

// An asyncAttempt is an attempt that is not on the driver's goroutine.
type asyncAttempt struct {
	work    *work
	ctx     context.Context
	cancel  context.CancelFunc
	verdict verdict
}

// recycle keeps a finished work, to which nothing refers any more, for the next node.
// A chain of steps in a run with no store then needs one work in all; see [inlineContext].
func (l *launcher) recycle(w *work) {
	*w = work{}
	l.spare = w
}

func (l *launcher) newWork() *work {
	w := l.spare
	if w == nil {
		return new(work)
	}
	l.spare = nil
	return w
}

// interrupt ends the context of every step in a goroutine.
func (l *launcher) interrupt() {
	if l.async != nil {
		l.async.interrupt()
	}
}

// ended returns the channel of attempts that have ended, which is nil if none has begun.
func (l *launcher) ended() chan *asyncAttempt {
	if l.async == nil {
		return nil
	}
	return l.async.ended
}

// launch starts as many ready steps as the limits allow, behind one commit, and
// reports whether it changed anything.
func (r *run) launch() bool {
	l := &r.launcher
	changed := r.fillBatch()
	if len(l.batch) == 0 {
		return changed
	}
	if r.durable != nil {
		r.drain()
		r.sync()
		// The commit reports any cancel that was acknowledged before it, and no step may start after that.
		if !r.isBroken() && len(r.signals.nudged) > 0 {
			r.receive()
		}
	}
	for i, w := range l.batch {
		r.drain()
		l.batch[i] = nil
		switch {
		case w.isRetired():
			r.freeSlot()
			r.leaveLimit(w)
		case r.isBroken():
			r.freeSlot()
			w.recordNeverBegan()
		case w.isUnwanted() && !w.isUnsettled() && w.impact != impactLasting:
			r.freeSlot()
			r.conclude(w, w.stop())
		case w.attempt == attemptRunning && w.agedDuringCommit():
			r.freeSlot()
			r.conclude(w, w.againWithFreshValues())
		case r.canRunInline(w):
			l.inline = true
			v := w.perform(r.ctx, 0)
			l.inline = false
			r.freeSlot()
			r.conclude(w, v)
			if w.first.unseen && w.failures == 0 && v.kind == succeeded {
				l.recycle(w)
			}
		default:
			r.startAsync(w)
		}
	}
	l.batch = l.batch[:0]
	return true
}

// fillBatch admits ready steps, and reports whether it dealt with a step in some
// other way. It stops there, since the machine may have more to say.
func (r *run) fillBatch() bool {
	l, limit := &r.launcher, r.engine.stepLimit()
	l.starved = false
	for int(l.active)+len(l.batch) < limit {
		w := r.agenda.ready.peek()
		if w == nil || !r.mayStart() {
			break
		}
		if !r.takeSlot() {
			l.starved = true
			r.needsQueue()
			break
		}
		r.agenda.ready.remove(w)
		if !r.admit(w) {
			r.freeSlot()
			return true
		}
		l.batch = append(l.batch, w)
	}
	r.freeHeldSlot()
	return false
}

// admit records that an attempt is starting, unless something stands in its way. Whatever
// does so has taken charge of the work, and makes it ready again when the way is clear.
//
// The order matters. A step waits out its backoff before it takes a permit, and its
// live values are checked only once it has nothing else to queue for.
func (r *run) admit(w *work) bool {
	switch {
	case w.isSuspended(): // A replay has left it in the queue.
		return false
	case r.isLimited() && !r.passesRunLimit(w):
		return false
	case w.task != nil && !r.machine.Admit(w.task): // The machine readmits it when its map has a place.
		return false
	case w.isUnsettled():
		return r.admitToSettle(w)
	case w.isUnwanted() && !w.kind.IsEffect():
		r.conclude(w, w.stop())
		return false
	case w.postponed != nil && r.durable != nil && w.wake.After(time.Now()) && !w.isUnwanted():
		r.delay(w, w.postponed.why, w.wake)
		return false
	case !w.wake.IsZero() && w.wake.After(time.Now()):
		r.agenda.setTimer(w, w.wake)
		return false
	case r.isLimited() && !r.holdsStepPermits(w):
		return false
	case r.needsQueue():
		return false
	case w.kind.IsEffect() && w.tooOld():
		r.keepClaim(w)
		r.refresh(w)
		return false
	case r.isLimited() && !r.hasStepTurn(w):
		return false
	}
	if err := w.readState(); err != nil {
		r.conclude(w, w.failure(err))
		return false
	}
	if w.def.child != nil {
		r.admitChildStep(w)
	}
	if r.isRecording() && !r.revisits(w) {
		r.recordStep(w, w.startFact())
	}
	w.begin(onStart)
	return true
}

// admitToSettle lets unsettled work be resolved or reconciled, which is no new attempt.
func (r *run) admitToSettle(w *work) bool {
	if r.needsQueue() {
		return false
	}
	err := w.readState() // The reconcile function may read the step's keys.
	if err != nil && w.order == nil {
		r.park(w, w.doubt(err))
		return false
	}
	return true
}

// revisits reports whether a parked or delayed run is going back into an attempt
// whose start is on disk, so that finding it still stuck adds no record. A live
// step starts afresh.
func (r *run) revisits(w *work) bool {
	return w.isOpen() && r.durable != nil && r.pause.cause != nil && !w.def.live
}

// canRunInline reports whether a step can run on the driver's goroutine, because
// nothing else could need the driver meanwhile.
func (r *run) canRunInline(w *work) bool {
	if r.durable != nil && w.kind != graph.Pure { // A signal may come at any time.
		return false
	}
	a := &r.agenda
	return len(r.launcher.batch) == 1 && r.launcher.active == 0 && len(a.timers) == 0 && a.ready.peek() == nil && a.controls.peek() == nil
}

func (r *run) startAsync(w *work) {
	l := &r.launcher
	if l.async == nil {
		l.async = &asyncSteps{ended: make(chan *asyncAttempt, min(len(l.batch), defaultRunSteps))}
		l.async.ctx, l.async.interrupt = context.WithCancel(r.ctx)
		l.async.pool.Grow(len(l.batch))
	}
	// Short of a refresh, only the end of the whole run stops an outermost step, so it
	// needs no context of its own.
	a := &asyncAttempt{work: w, ctx: l.async.ctx, cancel: func() {}}
	w.interrupt = l.async.interrupt
	if r.flow.live || w.task == nil || w.task.Node.Graph.Parent != nil {
		a.ctx, a.cancel = context.WithCancel(a.ctx)
		w.interrupt = a.cancel
	}
	l.active++
	l.async.pool.Add(a)
}

// Run makes the attempt. It reports to the driver even if the step ends the goroutine.
func (a *asyncAttempt) Run() {
	w, r := a.work, a.work.run
	defer func() {
		if a.verdict.kind == exited {
			a.verdict = w.unlessInDoubt(w.judge(errorf(ErrPanic, "the step ended its goroutine")))
		}
		a.cancel()
		r.freeSlot()
		r.launcher.async.ended <- a
	}()
	a.verdict = w.perform(a.ctx, 0)
}

// collect takes in the verdict of an attempt that has ended.
func (r *run) collect(a *asyncAttempt) {
	r.launcher.active--
	a.work.interrupt = nil
	if a.work.isRetired() {
		r.leaveLimit(a.work)
		return
	}
	r.conclude(a.work, a.verdict)
}

// wait blocks until there may be something to do. It collects every attempt that
// has ended, so that their results share a commit.
func (r *run) wait() {
	ended := r.launcher.ended()
	if len(ended) == 0 {
		r.sync()
		r.block()
	}
	for len(ended) > 0 {
		r.drain()
		r.collect(<-ended)
	}
}

// block waits for one thing to happen. A channel that does not apply stays nil.
func (r *run) block() {
	var stop, nudged, flushWanted <-chan struct{}
	var timer, flush <-chan time.Time
	var slot chan<- struct{}
	idle := r.launcher.active == 0
	switch {
	case r.isBroken() && idle:
		return
	case r.ctx.Err() == nil:
		stop = r.ctx.Done()
	case r.mustCancelInProcess(), r.durable != nil && idle:
		return
	}
	if r.mayStart() {
		if at, ok := r.nextWake(); ok {
			timer = time.After(time.Until(at))
		}
		if r.launcher.starved {
			slot = r.engine.slots
		}
	}
	if r.durable != nil && !r.isBroken() {
		nudged, flushWanted, flush = r.signals.nudged, r.flusher.wanted, r.flusher.timer
	}
	select {
	case a := <-r.launcher.ended():
		r.collect(a)
	case slot <- struct{}{}:
		r.launcher.heldSlot = true
	case <-nudged:
		r.signals.unread = true
	case <-flushWanted:
		r.flusher.startTimer()
	case <-flush:
		r.flusher.dirty = true
	case <-timer:
	case <-stop:
	}
}

// takeSlot takes one of the slots of [Config.MaxSteps], if one is free.
func (r *run) takeSlot() bool {
	if r.engine == nil || r.engine.slots == nil {
		return true
	}
	if r.launcher.heldSlot {
		r.launcher.heldSlot = false
		return true
	}
	select {
	case r.engine.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

// freeSlot gives a slot back. Any goroutine may call it.
func (r *run) freeSlot() {
	if r.engine != nil && r.engine.slots != nil {
		<-r.engine.slots
	}
}

func (r *run) freeHeldSlot() {
	if r.launcher.heldSlot {
		r.launcher.heldSlot = false
		r.freeSlot()
	}
}

// stopLauncher gives back what the driver still holds when it returns.
func (r *run) stopLauncher() {
	if r.launcher.inline { // The step has ended the driver's goroutine, which is as good as a crash.
		r.freeSlot()
		_ = r.letGo() // No caller is left to hear of an error.
	}
	r.freeHeldSlot()
	r.launcher.interrupt()
}
