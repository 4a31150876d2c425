package reins

import (
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/journal"
)

// A retried run is recovered like any other, from its whole journal. The one
// difference is that the machine is never told of a failure that a retry follows.
// The failed step, and the steps and requests that its failure stopped, go back in
// their queues, and what finished meanwhile counts as finished. By the retry's own
// entry, the run stands as if it had only paused.

// A rewind is the part of a replay that sets retried failures aside.
type rewind struct {
	failures []*Error // They are the retried failures that are still ahead, in order.
	ending   bool     // The run was stopping its work for the first of them.
	calls    callLog
	unheard  map[string][]unheardSignal // They are keyed by request.
}

// rewindFor returns nil unless the facts hold a retry.
func rewindFor(facts []fact) *rewind {
	var b *rewind
	for i, f := range facts {
		if f.kind != RunRetried || i == 0 || facts[i-1].kind != RunFailed {
			continue
		}
		if b == nil {
			b = &rewind{calls: callLog{spans: map[*work]*callSpan{}}, unheard: map[string][]unheardSignal{}}
		}
		failure := facts[i-1].detail
		b.failures = append(b.failures, failure.Err)
		for _, u := range failure.Unheard {
			b.unheard[u.Request] = append(b.unheard[u.Request], u)
		}
	}
	return b
}

// setAside deals with a fact that belongs to a retried failure, and reports whether f is one.
func (r *run) setAside(f fact) bool {
	p := r.replay
	switch f.kind {
	case RunFailed:
		return true
	case RunRetried:
		r.retried(f)
		return true
	default:
	}
	w := r.find(f.address)
	switch {
	case w == nil:
		return false
	case f.kind == RequestDropped && w.request != nil && !w.isRetired():
		p.rewind.ending = true
		r.reopen(w, p.rewind.unheard[w.request.ID])
		return true
	case f.kind == WaitDropped && w.wait != nil:
		p.rewind.ending = true
		r.reopenWait(w)
		return true
	case w.role == callRole:
		p.rewind.calls.add(w, f)
		return false
	case w.role == undoRole || w.isUnwanted():
		return false
	case f.kind == StepStarted && p.rewind.ending && w.isOpen():
		// An effect that a crash cut off is seen through even as the run fails. Its digest
		// of derived values lacks those that the replay has gone on to work out.
		w.begin(onReplayedStart)
		return true
	case f.kind == Stopped:
		p.rewind.ending = true
		w.apply(verdict{kind: stopped})
		p.rewind.calls.rewind(w, &Error{}) // It may have been about to fail in the same way.
		r.requeue(w)
		return true
	case f.kind == StepFailed && p.rewind.covers(w.task):
		r.tryAgain(w, f)
		return true
	}
	return false
}

// covers reports whether a task's failure is one that the retry takes back: it
// ended the run, came as the run was ending, or lost the race that ended the run.
func (b *rewind) covers(t *machine.Task) bool {
	catcher := t.Catcher()
	b.ending = b.ending || catcher == nil
	failure := b.failures[0]
	return b.ending || failure.Code == ErrRaceLost && catcher.Node.Kind == graph.Race && catcher.Address() == failure.Address
}

// tryAgain gives a failed step a fresh set of attempts, and a fresh budget of its own.
func (r *run) tryAgain(w *work, f fact) {
	cause := f.detail.Err
	wasInDoubt := w.givenUpInDoubt(cause)
	w.apply(verdict{kind: failed, mark: f.detail.Mark, err: cause})
	w.failures, w.postponed, w.waived = 0, nil, false
	r.replay.rewind.calls.rewind(w, cause)
	if wasInDoubt {
		w.doubtAgain(cause)
	}
	r.requeue(w)
}

// givenUpInDoubt reports whether cause is a person's giving up on a once-only
// effect that may have happened. That does not say that it did not happen.
func (w *work) givenUpInDoubt(cause *Error) bool {
	return w.kind == graph.Once && w.isOpen() && cause.Code == ErrGivenUp
}

// doubtAgain leaves it to the effect's reconcile function, or else to a person, to say how it goes on.
func (w *work) doubtAgain(cause *Error) {
	w.transition(onDoubt)
	w.last, w.reconciling = &verdict{kind: doubtful, err: cause}, nil
}

func (r *run) requeue(w *work) {
	if w.def != nil && w.def.live {
		w.forgetCalls() // What it has read is too old by now.
	}
	r.wake(w)
	r.enqueue(w)
}

// reopen has a withdrawn request opened afresh, with the approvals that it had gathered
// and the decisions that it had yet to hear.
func (r *run) reopen(w *work, unheard []unheardSignal) {
	withdrawn := w.request
	delete(r.requests.open, withdrawn.ID)
	r.agenda.clearTimer(w)
	w.request = nil
	if r.requests.carried == nil {
		r.requests.carried = map[*work][]Decision{}
	}
	r.requests.carried[w] = withdrawn.Approvals
	r.carryUnheard(w, unheard)
	if w.role == stepRole {
		r.enqueue(w)
		return
	}
	// The step lists the approval again when it comes to the call.
	step := w.step()
	set := r.requests.gates[step]
	set.gates = slices.DeleteFunc(set.gates, func(g *work) bool { return g == w })
	r.wake(step)
}

// recount records, for a request that has been opened afresh, the approvals that
// it had before and that still count. The last approval is always a new one, since
// the store closes a request only on a signal.
func (r *run) recount(w *work, approvals []Decision) {
	p := w.request
	for _, d := range approvals {
		if len(p.Approvals)+1 < p.People() && p.admit(&d, r.requests.requester, true) == nil {
			r.record(fact{kind: RequestVoted, address: w.address, detail: &detail{Detail: Detail{Request: p.ID, Decision: &d}}})
			p.Approvals = append(p.Approvals, d)
		}
	}
}

// retried passes a retry's own entry.
func (r *run) retried(f fact) {
	// A run that was ended with no replay has had its requests and waits withdrawn by the store alone.
	for _, id := range slices.Sorted(maps.Keys(r.requests.open)) {
		r.reopen(r.requests.open[id], r.replay.rewind.unheard[id])
	}
	for _, at := range slices.Sorted(maps.Keys(r.mailbox.waits)) {
		w := r.mailbox.waits[at]
		w.wait.retriedBy = f.detail.Decision
		r.reopenWait(w)
	}
	r.refreshes.generation++ // The store has the old requests' ids as withdrawn.
	r.refreshes.counts = nil
	if b := f.detail.Budget; b != nil {
		r.budget.limit = *b
	}
	b := r.replay.rewind
	b.failures, b.ending = b.failures[1:], false
	if len(b.failures) == 0 {
		r.replay.rewind = nil
	}
}

// When a failed step is retried, it runs again from its start, and its calls either
// give their recorded results or are made again. A result stands if the step has
// acted on it, by going on to an effect, an approval or a tool that a model chose.
// Were it to change, the step might no longer come to the effect that it has made,
// or to the value that a person approved. The calls after that point are made again.
// So an agent keeps its conversation up to its last tools, and is asked afresh from there.

// A callLog has the order of a run's calls, which their works do not keep.
type callLog struct {
	spans map[*work]*callSpan
	clock int // It counts the facts about calls.
}

// A callSpan is when a call's latest attempt began and was last heard of.
type callSpan struct {
	first, last int
	turn, tool  bool // It is a model's turn, or a tool that a model chose.
	inDoubt     bool // A person gave up on it while it was in doubt.
}

// add notes a fact about a call, before the replay applies it.
func (l *callLog) add(call *work, f fact) {
	l.clock++
	for c := call; c.role == callRole; c = c.parent {
		if l.spans[c] == nil {
			l.spans[c] = &callSpan{first: l.clock}
		}
		l.spans[c].last = l.clock
	}
	span, d := l.spans[call], f.detail
	switch f.kind {
	case CallStarted:
		span.first, span.inDoubt = l.clock, false
		if d.Spend != nil {
			span.turn, span.tool = d.Spend.Turns > 0, d.Spend.ToolCalls > 0
		}
	case CallFailed:
		span.inDoubt = call.givenUpInDoubt(d.Err)
	default:
	}
}

// rewind forgets the calls that a step, or a call, makes again after failing with cause.
func (l *callLog) rewind(w *work, cause *Error) {
	w.spent = nil
	actedAt, askedAt := l.milestones(w)
	for key, c := range w.calls {
		span := l.spans[c]
		switch {
		case c.kind == graph.Approval: // A decision stands. An expiry is none, so it is asked for again.
			if c.last != nil && cause.Code == ErrApprovalExpired && c.last.err != nil && c.last.err.Code == ErrApprovalExpired {
				delete(w.calls, key)
			}
		case span == nil || c.isOpen():
		case c.last == nil: // It got no further than its approval.
			l.rewind(c, cause)
		case c.last.kind == succeeded:
			stands := span.last < actedAt || c.hasActed() || span.tool && span.last < askedAt
			if !stands {
				c.forget()
			}
		case span.last >= actedAt || isCausedBy(cause, c):
			l.callAgain(c)
		}
	}
}

// milestones returns when w last acted on what its calls had given, and when it last asked a model.
func (l *callLog) milestones(w *work) (actedAt, askedAt int) {
	wentOnAt := 0 // This is when it last went on to anything that a model's reply may have led to.
	for _, c := range w.calls {
		span := l.spans[c]
		switch {
		case span == nil:
		case span.turn:
			askedAt = max(askedAt, span.first)
		case c.hasActed():
			actedAt = max(actedAt, span.first)
		case c.last != nil && (span.tool || c.last.kind == failed):
			wentOnAt = max(wentOnAt, span.first)
		}
	}
	for _, c := range w.calls {
		if span := l.spans[c]; span != nil && span.turn && c.last != nil && span.last < wentOnAt {
			actedAt = max(actedAt, span.last+1)
		}
	}
	return actedAt, askedAt
}

// callAgain clears a failed call's result. The calls within it are rewound in their turn.
func (l *callLog) callAgain(c *work) {
	cause := c.last.err
	c.resetAttempts()
	l.rewind(c, cause)
	switch {
	case l.spans[c].inDoubt:
		c.doubtAgain(cause)
	case c.kind.IsEffect() && !c.madeEffect():
		c.in = nil // It may be given a corrected input.
	}
}

// hasActed reports whether a call is, or holds, an effect that was attempted or an approval.
func (w *work) hasActed() bool {
	if w.kind == graph.Approval || w.kind.IsEffect() && (w.isOpen() || w.last != nil) {
		return true
	}
	for _, c := range w.calls {
		if c.hasActed() {
			return true
		}
	}
	return false
}

// isCausedBy reports whether a step's error is, or quotes, that of a failed call.
// A stored error has no chain of causes to follow.
func isCausedBy(err *Error, call *work) bool {
	return strings.Contains(err.Error(), call.last.err.Error())
}

// A person's decision can reach the store just before a failure withdraws its
// request, or while the run is parked and cannot take it in. It has been
// acknowledged, and the run's end removes it from the store. So the failure's own
// entry keeps it, and a retry sends it again to the request that it opens afresh.

// An unheardSignal is a decision or a cancel that a run failed without acting on.
type unheardSignal struct {
	Kind    journal.SignalKind `json:"kind"`
	Request string             `json:"request,omitempty"`
	Message message            `json:"message"`
}

func (u unheardSignal) isCancel() bool { return u.Kind == journal.Cancel }

// dismissSignal deals with a signal whose request has been withdrawn. If the run
// is failing and may yet be retried, the signal stays in the store until its end.
func (r *run) dismissSignal(signal int64) {
	mayBeRetried := r.machine.Err() != nil && r.cancelled == nil && r.undos.current == nil && len(r.undos.pending) == 0
	if mayBeRetried {
		r.signals.leftInStore = true
	} else {
		r.updateIndex(journal.Index{Consume: signal})
	}
}

// unheardSignals returns the decisions and cancels that the store still has for a run that has failed.
func (r *run) unheardSignals() (unheard []unheardSignal) {
	if r.durable == nil {
		return nil
	}
	// Once its requests are withdrawn, no more decisions can come. A run that a person
	// gives up on has not gone live, and that resolution must commit with its end.
	if r.requests.open != nil && r.replay == nil {
		r.sync()
	}
	if !r.writer.Stored() || r.isBroken() {
		return nil
	}
	for _, s := range r.readSignals() {
		m, err := messageOf(s)
		fromPerson := s.Kind == journal.Answer || s.Kind == journal.Vote || s.Kind == journal.Cancel
		if fromPerson && err == nil && m.By != nil {
			unheard = append(unheard, unheardSignal{Kind: s.Kind, Request: s.Request, Message: m})
		}
	}
	return unheard
}

// carryUnheard notes the decisions on a withdrawn request, for the one that takes its place.
func (r *run) carryUnheard(w *work, unheard []unheardSignal) {
	if len(unheard) == 0 {
		return
	}
	if r.requests.unheard == nil {
		r.requests.unheard = map[*work][]unheardSignal{}
	}
	r.requests.unheard[w] = append(r.requests.unheard[w], unheard...)
}

// resendUnheard sends carried decisions to the requests that are open again. Each
// is judged as a new one would be, so it counts only if the evidence is the same,
// and sending it once more after a crash changes nothing.
func (r *run) resendUnheard() {
	if len(r.requests.unheard) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(r.requests.open)) {
		w := r.requests.open[id]
		for _, u := range r.requests.unheard[w] {
			if w.request.admit(u.Message.By, r.requests.requester, u.Message.Arm != armRefused) == nil {
				r.sendToSelf(u.Message, u.Kind, id)
			}
		}
		delete(r.requests.unheard, w)
	}
}
