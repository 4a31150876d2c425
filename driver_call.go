package reins

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// storePause is how long a call waits for a store that could not be read.
const storePause = 2 * time.Second

// child returns the work of one of w's calls, making it if it is new.
func (w *work) child(key string) *work {
	c := w.calls[key]
	if c == nil {
		c = &work{run: w.run, role: callRole, address: address.OfCall(w.addr(), key), parent: w, live: w.live}
		if w.calls == nil {
			w.calls = map[string]*work{}
		}
		w.calls[key] = c
	}
	return c
}

// forgetCalls prepares for another attempt, which keeps only the approvals, and the
// effects that have happened or may have.
func (w *work) forgetCalls() {
	for _, c := range w.calls {
		happened := c.hasEnded() && (c.last.kind == succeeded || c.kind == graph.Once && c.last.mark != notApplied)
		stands := c.kind == graph.Approval || c.kind.IsEffect() && (c.isOpen() || happened)
		if !stands {
			c.forget()
		}
	}
}

// forget makes a call as if it had never been made.
func (w *work) forget() {
	w.transition(onResult)
	w.in = nil
	w.resetAttempts()
	w.forgetCalls()
}

// resetAttempts clears a call's result, and gives it a fresh set of attempts.
func (w *work) resetAttempts() {
	w.last, w.postponed = nil, nil
	w.failures, w.wake = 0, time.Time{}
}

// canBeSetAside reports whether the step around a call may stop and run again
// later from its recorded calls. A live step would make its calls afresh.
func (w *work) canBeSetAside() bool {
	for up := w.parent; up != nil; up = up.parent {
		if up.kind != graph.Func || up.def.live {
			return false
		}
	}
	return w.run.durable != nil
}

// addCall registers a call with its caller's attempt, which then waits for it to end.
func (f *frame) addCall(key string) (*work, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return nil, errorf(ErrInvalid, "call %q is made after its step returned", key)
	}
	if f.halt != nil {
		return nil, f.halt.err
	}
	if f.delay != nil { // Its caller might take the delay for a failure, and act on that.
		return nil, f.delay.unfinished()
	}
	c := f.work.child(key)
	if c.caller == f {
		return nil, Permanent(errorf(ErrInvalid, "the key %q is used for two calls; give each its own", key))
	}
	c.caller = f
	f.calls.Add(1)
	return c, nil
}

// abandon makes a call's trouble the verdict of its caller, and returns the call's error.
func (f *frame) abandon(v verdict) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.halt == nil {
		f.halt = &v
	}
	return v.err
}

// suspend passes a call's suspension on to its caller, and returns the call's error.
func (f *frame) suspend(v verdict) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.suspended = true
	if v.err == nil {
		return errorf(ErrUnfinished, "a call is waiting for its approval")
	}
	f.delay = f.delay.sooner(&delay{why: v.err, until: v.until})
	return f.delay.unfinished()
}

// call returns a call's recorded result, and otherwise attempts the call until it has one.
// It runs on the caller's goroutine, and does there what the driver does for a step.
func (f *frame) call(ctx context.Context, key string, def *stepDef, in any) (any, error) {
	c, err := f.addCall(key)
	if err != nil {
		return nil, err
	}
	defer f.calls.Done()
	if c.differsFrom(def.kind, in) {
		if c.mayHaveActed() {
			return nil, Permanent(errorf(ErrInvalid, "the effect of call %q was already made with another input", key))
		}
		c.forget()
	}
	c.def, c.kind, c.in = def, def.kind, in
	if c.last != nil && c.last.kind == succeeded && c.run.durable != nil {
		if err := fit(def.out, c.last.out.(encoded), c.address); err != nil {
			return nil, f.abandon(verdict{kind: blocked, err: toError(err, c.address)})
		}
	}
	if def.gate != nil && c.last == nil {
		if err := f.passGate(c); err != nil {
			return nil, err
		}
	}
	for !c.hasEnded() {
		switch v := c.tryCall(ctx); v.kind {
		case suspended:
			return nil, f.suspend(v)
		case blocked, outdated:
			return nil, f.abandon(v)
		case interrupted:
			if v.err != nil {
				return nil, f.abandon(v)
			}
			return nil, context.Cause(ctx)
		default:
		}
	}
	if c.last.kind == succeeded {
		return c.last.out, nil
	}
	if c.last.mark == permanent || c.last.err.Code == ErrTimeLimit {
		return nil, Permanent(c.last.err)
	}
	// That a call was not applied says nothing about its caller.
	return nil, withMark(c.last.err, unmarked)
}

// differsFrom reports whether a call has been recorded with another kind or input.
func (w *work) differsFrom(kind graph.Kind, in any) bool {
	recorded, isRecorded := w.in.(encoded)
	today, _ := in.(encoded)
	return isRecorded && (w.kind != kind || !bytes.Equal(recorded, today))
}

// tryCall waits out a call's backoff and for its turn, and then makes one attempt.
func (w *work) tryCall(ctx context.Context) verdict {
	if w.isUnsettled() {
		return w.settleCall(ctx)
	}
	if w.postponed != nil && w.wake.After(time.Now()) && w.canBeSetAside() {
		return suspension(&delay{why: w.postponed.why, until: w.wake})
	}
	if !w.wake.IsZero() {
		select {
		case <-time.After(time.Until(w.wake)):
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return verdict{kind: interrupted}
	}
	if w.def.enter == nil {
		return w.attemptCall(ctx, nil)
	}
	leave, refusal := w.awaitAdmission(ctx)
	if leave != nil {
		defer leave()
	} else if refusal == nil {
		return verdict{kind: retrying}
	}
	return w.attemptCall(ctx, refusal)
}

// awaitAdmission waits until the step's [Step.Admit] lets a call through or refuses it.
// With neither leave nor a refusal, the call is put off until w.wake.
func (w *work) awaitAdmission(ctx context.Context) (leave func(), refusal *verdict) {
	leave, err := w.enter(ctx)
	switch {
	case err == nil:
		return leave, nil
	case ctx.Err() != nil:
		return nil, nil
	}
	v := w.judge(err)
	if v.postponed == nil {
		if v.kind == doubtful { // Nothing was sent, so nothing is in doubt.
			v.kind = failed
		}
		v.mark, v.unsent = cmp.Or(v.mark, notApplied), true
		return nil, &v
	}
	// A look that finds the same as the last one adds nothing to the journal.
	if w.run.isRecording() && (w.postponed == nil || w.postponed.why.Code != v.err.Code) {
		w.recordInside(fact{kind: Delayed, detail: &detail{Detail: Detail{Err: v.err, Postponed: &v.postponed.Postponement}}})
		w.run.flushSoon()
	}
	w.postponed, w.wake = v.postponed, v.until
	return nil, nil
}

// enter calls the function of [Step.Admit], which may panic.
func (w *work) enter(ctx context.Context) (leave func(), err error) {
	defer recovered(&err)
	leave, err = w.def.enter(ctx)
	if leave == nil {
		leave = func() {}
	}
	return leave, probe(err)
}

// attemptCall makes an attempt, with its intent and its verdict on disk. If the call
// was turned away, it records that as the attempt.
func (w *work) attemptCall(ctx context.Context, turnedAway *verdict) verdict {
	res, v, ok := w.beginCall()
	if !ok {
		return w.concludeCall(v, nil)
	}
	defer w.transition(onReturn) // This happens even if the function ends its goroutine.
	metered := w.def.meter != nil
	if !metered && !w.kind.IsEffect() {
		w.run.flushSoon()
	} else if err := w.commitCall(); err != nil {
		w.recordNeverBegan()
		return verdict{kind: blocked, err: err}
	}

	// The intent is on disk, and some reasons not to act can only be known after that.
	isCancelled, readErr := w.cancelledFirst()
	var refusal *Error
	if !isCancelled && readErr == nil {
		refusal, readErr = w.overDaily(res)
	}
	var shared bool // The reservation is held against the budget of the run's family too.
	if !isCancelled && readErr == nil && refusal == nil {
		shared, refusal, readErr = w.reserveShared(res)
	}
	// A call that did nothing is recorded as to be retried. Its caller may be told something else.
	toldOfRetry := retrying
	switch {
	case isCancelled:
		v = w.again(errorf(ErrCancelled, "the run was cancelled before the effect could start"))
		toldOfRetry = interrupted
	case readErr != nil:
		v = w.again(errorf(ErrUnfinished, "the call waits, since the store cannot be read: %w", readErr))
	case refusal != nil:
		v = verdict{kind: failed, mark: permanent, err: refusal.at(w.address)}
	case !w.step().kind.IsEffect() && w.agedDuringCommit():
		v = w.againWithFreshValues()
	case turnedAway != nil:
		v = *turnedAway
	default:
		v = w.perform(ctx, res.left)
		// That this process lacks a model's key says nothing about the run.
		lacksKey := v.kind == failed && v.err.Code == model.CodeNotConfigured && w.run.durable != nil
		if lacksKey {
			v = w.again(v.err)
		}
		if lacksKey || v.parks {
			toldOfRetry = blocked
		}
	}
	var correction *Spend
	if metered && v.isRecorded() {
		correction = new(w.correct(res, v))
	}
	if shared && correction != nil {
		w.run.correctShared(*correction)
	}
	v = w.concludeCall(v, correction)
	if v.kind == retrying {
		v.kind = toldOfRetry
	}
	if readErr != nil {
		// The store's trouble says nothing about the call, so the pause is outside its retry policy.
		w.wake = time.Now().Add(storePause)
	}
	return v
}

// beginCall records the start of an attempt, or returns the verdict that stands
// in its way. The lock makes it come either before a refresh of the step, which
// it then prevents, or not at all.
func (w *work) beginCall() (res reservation, v verdict, ok bool) {
	r, step := w.run, w.step()
	r.refreshes.mu.RLock()
	defer r.refreshes.mu.RUnlock()
	if step.isRetired() || w.kind.IsEffect() && !step.kind.IsEffect() && !step.waived && w.tooOld() {
		return res, verdict{kind: outdated, err: errorf(ErrStale, "a live value is too old for this effect").at(w.address)}, false
	}
	if w.def.meter != nil {
		var refusal *Error
		res, refusal = w.reserve()
		if refusal != nil && !w.mayHaveActed() {
			return res, verdict{kind: failed, mark: permanent, err: refusal.at(w.address)}, false
		}
		if refusal != nil { // An effect that was cut off is seen through, whatever is left.
			res = reservation{began: time.Now()}
		}
	}
	if r.isRecording() {
		r.write(withSpend(w.startFact(), &res.Spend), 0)
	}
	w.begin(onStart)
	return res, v, true
}

// cancelledFirst reports whether a cancel was acknowledged before the intent of
// an effect that is no part of a larger one. The driver has yet to act on it.
func (w *work) cancelledFirst() (bool, error) {
	r := w.run
	if r.durable == nil || !w.kind.IsEffect() || w.impact == impactLasting {
		return false, nil
	}
	for up := w.parent; up != nil; up = up.parent {
		if up.kind.IsEffect() {
			return false, nil
		}
	}
	signals, err := r.writer.Signals(r.unstoppable())
	if slices.ContainsFunc(signals, func(s journal.Signal) bool { return s.Kind == journal.Cancel }) {
		trySend(r.signals.nudged)
		return true, nil
	}
	return r.signals.cancelling.Load(), err
}

// concludeCall records and applies a verdict, if it is one that is recorded.
func (w *work) concludeCall(v verdict, correction *Spend) verdict {
	if !v.isRecorded() {
		return v
	}
	if w.run.isRecording() {
		w.recordInside(withSpend(w.fact(v), correction))
	}
	w.apply(v)
	if correction != nil && !w.kind.IsEffect() { // The next call's reservation commits this result too.
		w.run.flushSoon()
	} else if err := w.commitCall(); err != nil {
		return verdict{kind: blocked, err: err}
	}
	return v
}

func withSpend(f fact, s *Spend) fact {
	if s != nil && *s != (Spend{}) {
		f.ensureDetail().Spend = new(*s)
	}
	return f
}

// commitCall puts what a call has recorded on disk, unless the call is pure.
func (w *work) commitCall() *Error {
	if w.run.durable == nil || w.kind == graph.Pure {
		return nil
	}
	if err := w.run.commit(); err != nil {
		return toError(err, w.address)
	}
	return nil
}
