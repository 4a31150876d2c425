package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/promptcheck"
)

// An order is a person's resolution of work that parks a run.
type order struct {
	action Action
	output encoded // It is nil if none was given.
	writes []storedWrite
	by     Decision
}

// settle decides how unsettled work goes on: by a person's order, or else by the
// effect's reconcile function. Failing both, it parks the run.
func (w *work) settle(f *frame) verdict {
	if w.order != nil {
		v, err := w.obey(f, w.order)
		if p := w.run.proposal; p != nil && p.call == w && !p.judged {
			if err != nil {
				return p.refuse(err)
			}
			p.record()
		}
		if err != nil {
			return verdict{kind: doubtful, err: toError(err, w.address)}
		}
		return v
	}
	return w.findOut(f)
}

// doubt is the error that unsettled work parks its run with.
func (w *work) doubt(reconciling error) *Error {
	cause := "the process stopped before it recorded a result"
	if w.last != nil {
		cause = w.last.err.Message
	}
	if w.role == undoRole {
		return errorf(ErrUndoFailed, "the effect may not have been undone (%s); set it right, then resolve the run as done, retry or fail", cause).at(w.address)
	}
	if !errors.Is(reconciling, errNoReconcile) {
		cause += "; " + reconciling.Error()
	}
	return errorf(ErrInDoubt, "the effect may or may not have happened (%s); find out, then resolve the run as done, retry or fail", cause).at(w.address)
}

// obey returns the verdict that an order amounts to, or says why it is refused.
func (w *work) obey(f *frame, o *order) (verdict, error) {
	switch {
	case o.action == ResolveFail && w.role == undoRole:
		return verdict{kind: stopped}, nil
	case o.action == ResolveFail:
		v := verdict{kind: failed, mark: permanent, err: o.by.gaveUp().at(w.address)}
		if w.isOpen() {
			if _, applied, err := w.reconcile(f); applied || errors.Is(err, ErrStillRunning) {
				v.mark = unmarked // The effect may yet be in place, so the run keeps its unique name.
			}
		}
		return v, nil
	case o.action == ResolveDone:
		out, err := w.outputFor(o)
		if err != nil {
			return verdict{}, err
		}
		writes, err := w.run.loadWrites(o.writes, w.address)
		return verdict{kind: succeeded, out: out, writes: writes}, err
	}
	switch _, applied, err := w.reconcile(f); {
	case errors.Is(err, ErrStillRunning):
		return verdict{}, fmt.Errorf("%s cannot be retried yet: %w", w.address, err)
	case applied:
		return verdict{}, errorf(ErrInvalid, "%s is now known to have happened, so it is not retried; resume the run", w.address)
	}
	return w.again(errorf(ErrInDoubt, "it was resolved as not having happened%s", o.by.clause())), nil
}

// outputFor returns the result of an effect that a person says is done. It is
// never made up: with none given, the effect must return its input or nothing.
func (w *work) outputFor(o *order) (any, error) {
	if w.def.accepts != nil && w.def.out != nil {
		if _, err := w.def.accepts(o.output); err != nil {
			return nil, errorf(ErrInvalid, "%s cannot be resolved as done: %w", w.address, err)
		} else if o.output == nil {
			return zeroOf(w.def.out)
		}
	}
	switch t := w.def.out; {
	case t == nil:
		return nil, nil
	case o.output != nil:
		out, err := conform(t, o.output)
		if err != nil {
			return nil, errorf(ErrInvalid, "the output does not fit %s, which returns a %s: %w", w.address, t, err)
		}
		return out, nil
	case t == w.def.in && t.Kind() == reflect.Struct:
		return w.in, nil
	case t.Kind() == reflect.Struct && t.NumField() == 0:
		return encoded("{}"), nil
	default:
		return nil, errorf(ErrInvalid, "%s returns a %s, so resolving it as done needs that output", w.address, t)
	}
}

// writesFor checks the writes that a person gives for an effect that is done.
// Leaving them out must not quietly hide them from later steps.
func (w *work) writesFor(given map[string]json.RawMessage) ([]storedWrite, error) {
	var keys []*keyDef
	if w.role == stepRole {
		keys = w.def.writes
	}
	if given == nil && len(keys) > 0 {
		return nil, errorf(ErrInvalid, "%s may write the key %q, so resolving it as done needs its writes, or an empty set of them", w.address, keys[0].Name)
	}
	var writes []storedWrite
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(keys, func(k *keyDef) bool { return k.Name == name })
		if i < 0 {
			return nil, errorf(ErrInvalid, "%s does not write a key %q", w.address, name)
		}
		value, err := conform(keys[i].typ, given[name])
		if err != nil {
			return nil, errorf(ErrInvalid, "the write does not fit the key %q: %w", name, err)
		}
		writes = append(writes, storedWrite{Key: name, Value: string(value)})
	}
	return writes, nil
}

// unlessInDoubt overrides a step's verdict if it leaves behind a once-only call
// whose result nobody knows.
func (w *work) unlessInDoubt(v verdict) verdict {
	if c := w.doubtfulCall(); c != nil {
		return verdict{kind: blocked, err: c.doubt(errNoReconcile)}
	}
	return v
}

// doubtfulCall returns the once-only call within w whose result nobody knows, or nil.
// Of several it returns the one with the first address, so that every process agrees.
func (w *work) doubtfulCall() (first *work) {
	for _, c := range w.calls {
		switch {
		case c.order != nil || c.kind == graph.Once && !c.isOpen():
			continue
		case !c.isUnsettled():
			c = c.doubtfulCall()
		}
		if c != nil && (first == nil || c.address < first.address) {
			first = c
		}
	}
	return first
}

var errNoReconcile = errors.New("the effect has no reconcile function")

func (w *work) reconcile(f *frame) (out any, applied bool, err error) {
	defer f.end()
	defer recovered(&err)
	if w.def.reconcile == nil {
		return nil, false, errNoReconcile
	}
	out, applied, err = w.def.reconcile(f, w.in)
	return out, applied, probe(err)
}

// findOut asks the reconcile function about an attempt that is in doubt.
func (w *work) findOut(f *frame) verdict {
	asked := now()
	// The first question comes after the attempt has ended or its process has lost
	// the run, so it is a safe time to count from, however late the attempt was sent.
	waiting := cmp.Or(w.reconciling, &Postponement{Since: asked, GivesUp: w.def.retry.givesUp(asked)})
	settled := waiting.Since.Add(w.def.settles)
	out, applied, err := w.reconcile(f)
	next := now().Add(leastPause(err))
	switch {
	case markOf(err) == postponing && next.Before(waiting.GivesUp):
		return w.askAgain(waiting, next, waiting.GivesUp, err)
	case err != nil:
		return verdict{kind: blocked, err: w.doubt(err)}
	case applied:
		return verdict{kind: succeeded, out: out, writes: f.writes}
	case w.def.settles > 0 && asked.Before(settled):
		return w.askAgain(waiting, next, settled, errors.New("it has not happened so far, and may still be in flight"))
	case w.last == nil:
		return w.again(errorf(ErrInDoubt, "it was cut off, and was found not to have happened"))
	case w.last.err.Code == ErrGivenUp: // The run has been retried, which owes the effect a fresh attempt.
		return w.again(errorf(ErrInDoubt, "it was given up on, and was found not to have happened"))
	case !w.last.until.IsZero(): // The target said when to come back, and that is now safe.
		return w.judge(Postpone(retryAt{error: w.last.err, at: w.last.until}))
	}
	return w.judge(NotApplied(w.last.err))
}

// askAgain puts the question off until some time between earliest and latest.
// Only the first delay is recorded, since a replay needs only when it began.
func (w *work) askAgain(waiting *Postponement, earliest, latest time.Time, cause error) verdict {
	why := errorf(ErrReconciling, "finding out whether the effect happened: %v", cause).at(w.address)
	if w.reconciling == nil {
		w.reconciling = waiting
		w.recordInside(fact{kind: Delayed, detail: &detail{Detail: Detail{Err: why, Postponed: waiting}}})
	}
	until := earliest.Add(w.def.retry.interval(time.Since(waiting.Since)))
	if until.After(latest) {
		until = latest
	}
	return suspension(&delay{why: why, until: until})
}

// settleCall makes one try at settling a call that is in doubt. If the question
// is put off and the call's step cannot be set aside, it waits here.
func (w *work) settleCall(ctx context.Context) verdict {
	v := w.concludeCall(w.perform(ctx, 0), nil)
	if v.kind != suspended || w.canBeSetAside() {
		return v
	}
	select {
	case <-time.After(time.Until(v.until)):
		return verdict{kind: retrying}
	case <-ctx.Done():
		return verdict{kind: interrupted}
	}
}

// A retryAt is an error that asks for no attempt before a time.
type retryAt struct {
	error
	at time.Time
}

func (r retryAt) Unwrap() error { return r.error }

func (r retryAt) RetryAfter() time.Duration { return max(time.Until(r.at), 0) }

// checkCode fails if the resolution, which may be nil, was meant for another trouble
// than the one that the run is paused on. That is nil if the run has none.
func (res *Resolution) checkCode(run string, pausedOn *Error) error {
	if res == nil || res.Code == "" || pausedOn != nil && pausedOn.Code == res.Code {
		return nil
	}
	return errorf(ErrInvalid, "run %s is not parked as %s now, so it is not resolved", run, res.Code)
}

// accepts reports whether the resolution accepts a changed setup.
func (res *Resolution) accepts(park *Error) bool {
	return res != nil && res.Action == ResolveRetry && park != nil && park.Code == ErrSetupChanged
}

// resolvable reports whether a park is about one piece of work, rather than
// about the run's flow, types or setup.
func resolvable(park *Error) bool {
	return park.Code == ErrInDoubt || park.Code == ErrUndoFailed || park.Code == ErrStale
}

// resolve checks a resolution against the replayed run and records it. If the
// run could not be replayed, unfit says why.
func (r *run) resolve(h *history, res *Resolution, unfit *Error) (ended bool, err error) {
	park := h.info.Err
	// A person who knows what happened need not wait for the reconcile function.
	if unfit == nil && (r.pause.status == Running || h.info.isReconciling()) {
		park = r.cutOff()
	}
	f := fact{kind: Resolved, name: string(res.Action), detail: &detail{Detail: Detail{Err: park, Decision: &res.Decision}}}
	switch {
	case park == nil && (unfit == nil || r.pause.status != Running):
		return false, errorf(ErrInvalid, "run %s is %s and has nothing to resolve", r.id, r.pause.status)
	case park != nil && !resolvable(park) && res.Action == ResolveFail:
		r.record(f)
		_, _ = r.endWith(Failed, res.gaveUp(), !h.hasEffects && !isRestored(park)) // The run has any error.
		return true, nil
	case (isRestored(park) || isCrashLoop(park)) && res.Action == ResolveRetry:
		r.record(f)
		return false, nil
	case unfit != nil:
		return false, errorf(unfit.Code, "run %s cannot be resolved as %s, and a resume would park it: %w", r.id, res.Action, unfit)
	case res.accepts(park):
		f.detail.Model, f.detail.Bindings = r.modelName(), r.bindings
		f.detail.Prompts = promptcheck.Of(r.ctx)
		r.record(f)
		return false, nil
	case !resolvable(park), park.Code == ErrStale && res.Action == ResolveDone:
		return false, errorf(ErrInvalid, "run %s cannot be resolved as %s: %w", r.id, res.Action, park)
	}

	f.address = park.Address
	if res.Output != nil {
		f.value = encoded(res.Output)
	}
	w := r.find(park.Address)
	if w == nil {
		return false, diverged(f)
	}
	if res.Action == ResolveDone {
		f.detail.Writes, err = w.writesFor(res.Writes)
		if err != nil {
			return false, err
		}
	}
	w.resolved(f)
	if w.order != nil {
		if w.role == callRole {
			r.proposal = &proposal{call: w, fact: f}
			return false, nil
		}
		_ = w.readState() // Without its keys the reconcile function fails, which refuses nothing.
		if _, err := w.obey(&frame{Context: r.ctx, work: w, number: w.failures}, w.order); err != nil {
			return false, err
		}
	}
	r.record(f)
	return false, nil
}

// A proposal is the resolution of a call, which can be checked only when its
// step makes the call again, and is not recorded before that.
type proposal struct {
	call    *work
	fact    fact
	judged  bool
	refusal error
}

// record journals the resolution, unless it has been judged. The driver does so
// too, unchecked, when the step or the run stops short of the call.
func (p *proposal) record() {
	if p != nil && !p.judged {
		p.judged = true
		p.call.run.write(p.fact, 0)
	}
}

// refuse drops the resolution, and parks the run as it was.
func (p *proposal) refuse(why error) verdict {
	p.judged, p.refusal, p.call.order = true, why, nil
	return verdict{kind: blocked, err: p.fact.detail.Err}
}

// cutOff returns what a run whose process died would park on, if anything.
func (r *run) cutOff() *Error {
	var first *work // Of several it takes the first by address, so that every process agrees.
	for _, w := range r.works {
		if !w.isUnsettled() {
			w = w.doubtfulCall()
		}
		if w != nil && !w.isRetired() && w.order == nil && (first == nil || w.address < first.address) {
			first = w
		}
	}
	if first == nil {
		return nil
	}
	return first.doubt(errNoReconcile)
}

// resolved notes a recorded resolution.
func (w *work) resolved(f fact) {
	if action := Action(f.name); f.detail.Err.Code == ErrStale && action == ResolveRetry {
		w.waived = true
	} else {
		w.order = &order{action: action, output: f.data(), writes: f.detail.Writes, by: *f.detail.Decision}
	}
}
