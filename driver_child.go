package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/journal"
)

// A step that starts a child is an idempotent effect: the child's id follows from the
// step's address, so each attempt finds the run that an earlier one made. An attempt that
// finds its child unfinished is suspended. The commit that ends the child posts a notice
// to a wait that the step opened before it looked, and that wakes the step to look again.

// family is how a run is related to others.
type family struct {
	lineage
	name      *heldName // It is the run's unique name, which its successor takes on.
	next      string    // It is the id of the successor, once the run has committed itself to one.
	sentEvent bool      // The run's start carries an event.
}

// A lineage is what a run that another has started records of where it comes from.
type lineage struct {
	Parent string    `json:"parent,omitempty"`
	Step   string    `json:"step,omitempty"`   // It is the address at which the parent waits, if it does.
	Root   *rootFlow `json:"root,omitempty"`   // Only a child has it.
	Budget string    `json:"budget,omitempty"` // It names the budget that a child shares.
	First  string    `json:"first,omitempty"`  // It is the id of the first run of a series.
}

// A rootFlow is the flow of a child's earliest ancestor. The child's own flow is found
// within it, so the child has the same connections.
type rootFlow struct {
	Name    string          `json:"name"`
	Version int             `json:"version"`
	Source  json.RawMessage `json:"source,omitempty"`
}

func (f *flowDef) asRoot() *rootFlow {
	return &rootFlow{Name: f.name, Version: f.version, Source: f.source}
}

// asRoot returns the info by which a run's setup is found. For a child, that names its root's flow.
func (in *Info) asRoot() *Info {
	if in.root == nil {
		return in
	}
	root := *in
	root.Flow, root.Version, root.Source = in.root.Name, in.root.Version, in.root.Source
	return &root
}

// trackChildStep notes that an attempt at a child's step has begun. A replay shares it.
func (r *run) trackChildStep(w *work) {
	w.wait = cmp.Or(w.wait, &openWait{})
	w.wait.stopping, w.wait.ended = w.isUnwanted(), false
	if !w.def.child.detached {
		r.mailbox.add(w)
	}
}

// admitChildStep opens the step's wait in the commit that comes before its attempt.
func (r *run) admitChildStep(w *work) {
	r.trackChildStep(w)
	if !w.def.child.detached {
		r.updateIndex(journal.Index{Wait: &journal.Wait{ID: w.address, Box: r.engine.childBox(r.id, w.address)}})
		r.flusher.dirty = true
	}
}

func (e *Engine) childBox(parent, step string) []byte { return e.journal.Digest("child", parent, step) }

// noteChild notes the run that a step has started. Its later attempts only look at that
// run, so the age of its live values no longer matters.
func (w *work) noteChild(id string) { w.wait.child, w.wait.retriedBy, w.waived = id, nil, true }

// hasNewsForChildStep reports whether a child's step that is about to be suspended must
// look again, since its child has ended or become unwanted during the attempt.
func (w *work) hasNewsForChildStep() bool {
	return w.wait != nil && (w.wait.ended || w.isUnwanted() && !w.wait.stopping)
}

// applyChildEnded has a step look at its child again. A replay shares it.
func (r *run) applyChildEnded(w *work, f fact) {
	w.wait.ended = true
	r.advanceRace(w, f.detail.Stored)
	r.wake(w)
}

// noticeLife is how long the notice of a child's end is kept for a parent that has no wait open.
const noticeLife = time.Hour

// tellParent has the commit that ends a run wake its parent, and reports whether one waits for it.
func (r *run) tellParent(s *journal.Summary) bool {
	if r.family.Step == "" || s.Code == renewedCode {
		return false
	}
	j := r.engine.journal
	notice := j.SealMessage(journal.Message{
		ID:  j.Digest("child ended", r.id, strconv.Itoa(r.tally.events)),
		Box: r.engine.childBox(r.family.Parent, r.family.Step), Time: s.Updated, Expires: s.Updated.Add(noticeLife),
	})
	r.writer.OnWake(r.engine.woken)
	r.updateIndex(journal.Index{Post: &notice})
	return true
}

// runChild is the function of a step that starts a child.
func (f *frame) runChild(input encoded) (out any, err error) {
	w := f.work
	r := w.run
	if w.wait == nil { // A retrace performs the step with no driver.
		return nil, Permanent(errorf(ErrInvalid, "a child run cannot be started here, so something must stand in for it"))
	}
	var child *Info
	err = r.engine.journal.WaitOut(r.ctx, func(context.Context) (err error) {
		child, err = w.findChild(input)
		return err
	})
	switch {
	case errors.Is(err, journal.ErrUnavailable):
		return nil, f.abandon(verdict{kind: interrupted, err: toError(err, w.address)})
	case markOf(err) == permanent:
		return nil, err
	case err != nil: // The child may be under way, so the step must not fail.
		return nil, f.abandon(verdict{kind: blocked, err: toError(err, w.address)})
	case child != nil && (child.Status == Done || w.def.child.detached):
		out, err = w.def.child.result(child)
		if err != nil {
			return nil, f.abandon(verdict{kind: blocked, err: toError(err, w.address)})
		}
		return out, nil
	case w.wait.stopping && (child == nil || child.Status.Ended() || !w.def.child.cancels):
		return nil, f.abandon(verdict{kind: stopped, err: errorf(ErrCancelled, "the child is no longer wanted")})
	case child.Status.Ended():
		return nil, Permanent(childFailure(child))
	}
	return nil, f.suspend(verdict{kind: suspended})
}

func childFailure(child *Info) error {
	code := child.Err.Code
	if child.Status == Cancelled {
		code = ErrChildCancelled
	}
	return errorf(code, "its run %s is %s: %s", child.Run, child.Status, child.Err)
}

// findChild returns how a step's child stands, after starting, retrying or cancelling it
// as the step needs. It returns nil if there is no child and none is wanted. Of a child
// that has not ended, it gives only the id and the status. It is safe to repeat.
func (w *work) findChild(input encoded) (*Info, error) {
	r, def := w.run, w.def.child
	ctx := r.unstoppable()
	id := cmp.Or(w.wait.child, r.digest(runIDSize, "child", w.address))
	for {
		row, err := r.engine.latest(ctx, id)
		switch {
		case isNotFound(err) && id == w.wait.child, !def.detached && (row.Erased() || row.Code == renewedCode):
			return nil, Permanent(errorf(ErrStepFailed, "its run %s was erased before its result was read", id))
		case isNotFound(err) && w.wait.stopping:
			return nil, nil
		case isNotFound(err):
			return w.startChild(id, input)
		case err != nil:
			return nil, err
		}
		w.announceChild(id)
		if def.detached || !row.Status.Ended() {
			if w.wait.stopping && def.cancels && !def.detached {
				err = r.cancelOther(id, unwantedChild)
			} else if row.Status == Running { // The process that stored it may have died before its first turn.
				r.passOn(row.ID, row.Flow)
			}
			return &Info{Run: id, Status: Running}, err
		}
		h, err := r.engine.fullHistory(ctx, row.ID)
		if err != nil {
			return nil, err
		}
		owedRetry := !w.wait.stopping && h.info.Status != Done && w.wait.retriedBy != nil
		if !owedRetry {
			return &h.info, nil
		}
		err = r.retryChild(h, w.wait.retriedBy)
		switch {
		case err == nil:
			w.wait.retriedBy = nil
			return &Info{Run: id, Status: Running}, nil
		case !errors.Is(err, ErrNotRetryable) && !errors.Is(err, ErrUniqueTaken):
			return nil, err
		}
		left, err := r.engine.mayHaveLeftEffects(ctx, h)
		if left || err != nil { // A fresh child would repeat them.
			return &h.info, err
		}
		id = r.digest(runIDSize, "child after", id)
	}
}

// mayHaveLeftEffects reports whether an effect of a run, or of its descendants, may be in place.
func (e *Engine) mayHaveLeftEffects(ctx context.Context, h *history) (bool, error) {
	if len(h.info.Effects) > 0 || h.info.Previous != "" || !h.info.Status.Ended() {
		return true, nil
	}
	// An effect that has finished is in the run's info until it is undone, so these have the others.
	begun, unsure, children := map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, f := range h.facts {
		switch f.kind {
		case StepStarted, CallStarted:
			kind, _ := graph.ParseKind(f.name)
			begun[f.address] = kind.IsEffect()
		case Retrying, StepFailed, CallFailed:
			if begun[f.address] && f.mayHaveActed() {
				unsure[f.address] = true
			}
		case ChildStarted:
			children[f.address] = f.detail.Child
		case StepFinished, CallFinished:
			delete(unsure, f.address)
			delete(children, f.address)
		default:
		}
	}
	if len(unsure) > 0 {
		return true, nil
	}
	for _, id := range children {
		child, err := e.latestHistory(ctx, id)
		if isGone(err) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		if left, err := e.mayHaveLeftEffects(ctx, child); left || err != nil {
			return left, err
		}
	}
	return false, nil
}

// announceChild records that a step's child exists, unless the journal says so already.
func (w *work) announceChild(id string) {
	if w.wait.child != id {
		w.noteChild(id)
		w.recordInside(fact{kind: ChildStarted, name: w.def.child.flow.name, detail: &detail{Detail: Detail{Child: id}}})
	}
}

// startChild stores a child, which is then running with no owner.
func (w *work) startChild(id string, input encoded) (*Info, error) {
	r, def := w.run, w.def.child
	kin := lineage{Parent: r.id, Root: cmp.Or(r.family.Root, r.flow.asRoot()), Budget: r.sharedBudget()}
	if !def.detached {
		kin.Step = w.address
	}
	child, err := r.offspring(def.flow, id, input, kin)
	if err != nil {
		return nil, Permanent(err)
	}
	child.recordStart()
	err = child.letGo()
	if exists, ok := errors.AsType[*journal.ExistsError](err); ok && exists.Run != id {
		return child.sameWorkAs(exists.Run, def)
	} else if err != nil && !ok {
		return nil, err
	}
	w.announceChild(id)
	r.engine.keepSetup(r)
	r.passOnSetup(id)
	r.passOn(id, def.flow.name)
	return &Info{Run: id, Status: Running}, nil
}

// sameWorkAs deals with a new child whose unique name another run holds. That run can
// stand for a child that is left alone, but is not this parent's to wait for or cancel.
func (r *run) sameWorkAs(holder string, def *childDef) (*Info, error) {
	if !def.detached || def.cancels {
		return nil, Permanent(errorf(ErrUniqueTaken, "run %s has already taken on the child's work", holder))
	}
	h, err := r.engine.fullHistory(r.ctx, holder)
	if errors.Is(err, journal.ErrErased) {
		return &Info{Run: holder}, nil
	}
	if err == nil {
		err = r.checkHolder(h)
	}
	if errors.Is(err, ErrUniqueTaken) {
		err = Permanent(err)
	}
	return &Info{Run: holder}, err
}

// offspring returns a child or a successor that has r's setup, and is not yet stored.
func (r *run) offspring(flow *flowDef, id string, input any, kin lineage) (_ *run, err error) {
	if flow.admit != nil {
		input, err = flow.admit(stored, input)
		if err != nil {
			return nil, err
		}
	}
	e := r.engine
	next := &run{ctx: r.ctx, engine: e, flow: flow, id: id, created: now(), model: r.model, interceptor: r.interceptor, input: input}
	next.budget.limit = r.budget.limit
	opts := &RunOptions{Centre: r.tally.account.centre, Requester: *cmp.Or(r.requests.requester, &Decision{}), Bindings: r.bindings}
	if err := next.noteOrigin(opts); err != nil {
		return nil, err
	}
	next.origin.Lineage, next.origin.Parent = &kin, kin.Parent
	header := journal.Header{Portable: e.portable(cmp.Or(kin.Root, flow.asRoot()).Source)}
	switch {
	case kin.First != "":
		next.origin.Previous, header.Groups = r.id, [][]byte{e.seriesGroup(kin.First)}
		if name := r.family.name; name != nil {
			header.Key, header.Again, opts.Again = name.Key, true, name.Again
		}
	case flow.unique != nil && r.interceptor == nil:
		unique, err := flow.unique(input)
		if err != nil {
			return nil, err
		}
		header.Key, header.ExpiredBy = e.uniqueKey(r.ctx, flow.name, unique), flow.expiredBy(next.created)
	}
	return next, next.createAs(header, opts)
}

// passOnSetup gives a child or a successor what only r's caller had supplied; see [Engine.keepSetup].
func (r *run) passOnSetup(id string) {
	if setup, kept := r.engine.setups.Load(r.id); kept {
		r.engine.setups.Store(id, setup)
	}
}

// retryChild retries a failed child in the name of whoever retried its parent.
func (r *run) retryChild(h *history, by *Decision) error {
	ctx := r.unstoppable()
	r.engine.keepSetup(r)
	r.passOnSetup(h.info.Run)
	plan, err := r.engine.planRetry(ctx, h, by)
	if err == nil {
		err = plan.store(ctx, h)
	}
	if err == nil {
		r.passOn(h.info.Run, h.info.Flow)
	}
	return err
}

// unwantedChild is the reason with which a parent cancels its child.
const unwantedChild = "its parent no longer wants it"

// cancelOther cancels another run in this one's name, unless it has ended.
func (r *run) cancelOther(id, reason string) error {
	by := &Decision{By: "run " + r.id, Reason: reason}
	var h *history
	err := r.engine.journal.WaitOut(r.ctx, func(ctx context.Context) (err error) {
		h, _, err = r.engine.sendCancel(ctx, id, by)
		return err
	})
	if errors.Is(err, journal.ErrFinished) || isGone(err) {
		return nil
	}
	if err == nil {
		r.passOn(h.info.Run, "")
	}
	return err
}
