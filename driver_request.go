package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/journal"
)

// signals is what the driver knows of the signals that the store has for its run.
// A signal is how anything but the owner reaches a run: an answer, a cancel, a
// permit or a former owner's result.
type signals struct {
	nudged   chan struct{}  // Any goroutine puts a token here when the store may have signals.
	unread   bool           // The driver must read them before it does anything else.
	consumed map[int64]bool // These are dealt with, and may stay in the store until the next commit.

	leftInStore    bool        // One cannot be dealt with in this turn.
	readAtEnd      bool        // They have been read since the last step; see [run.checksForLateCancel].
	expectsResults bool        // The run was claimed with an attempt open, whose former owner may yet send its result.
	cancelling     atomic.Bool // It is set before a cancel leaves the store, for steps' goroutines to see.
}

func (s *signals) markConsumed(id int64) {
	if s.consumed == nil {
		s.consumed = map[int64]bool{}
	}
	s.consumed[id] = true
}

// requests is what a run is asking of people.
type requests struct {
	open      map[string]*work // They are keyed by the request's id.
	requester *Decision

	// A retry opens withdrawn requests again. These are the approvals that each had
	// gathered, and the decisions that came as the run failed.
	carried map[*work][]Decision
	unheard map[*work][]unheardSignal
	// A migration opens changed requests and waits again, and they keep these deadlines.
	deadlines map[*work]time.Time

	mu    sync.Mutex         // It guards gates and their works, which steps' goroutines add.
	gates map[*work]*gateSet // They are keyed by step.
}

// A message is the sealed part of a signal.
type message struct {
	Arm    string          `json:"arm,omitempty"`
	Answer json.RawMessage `json:"answer,omitempty"`
	By     *Decision       `json:"by,omitempty"`
}

func (m message) signal(kind journal.SignalKind, request string) (journal.Signal, error) {
	data, err := json.Marshal(m)
	return journal.Signal{Kind: kind, Request: request, Time: now(), Data: data}, err
}

func messageOf(s journal.Signal) (m message, err error) {
	err = json.Unmarshal(s.Data, &m)
	return m, err
}

// readSignals returns the signals that the store has for the run. If they cannot
// be read it returns none, and the run is broken.
func (r *run) readSignals() (signals []journal.Signal) {
	r.fail(r.engine.journal.WaitOut(r.ctx, func(ctx context.Context) (err error) {
		signals, err = r.writer.Signals(ctx)
		return err
	}))
	return signals
}

// sendToSelf has the store judge a decision on one of the run's own requests, so that
// it competes with those which are arriving from outside.
func (r *run) sendToSelf(m message, kind journal.SignalKind, request string) {
	r.sync() // The store must have the request first.
	if r.isBroken() {
		return
	}
	s, err := m.signal(kind, request)
	if err == nil {
		err = r.engine.journal.WaitOut(r.ctx, func(ctx context.Context) error { return r.writer.Send(ctx, s) })
	}
	r.fail(unlessClosed(err))
}

// unlessClosed drops the error of a signal that another has come before.
func unlessClosed(err error) error {
	if errors.Is(err, journal.ErrDecided) || errors.Is(err, journal.ErrExpired) || errors.Is(err, journal.ErrWithdrawn) {
		return nil
	}
	return err
}

// receive journals and acts on the signals that the store has for the run.
func (r *run) receive() {
	r.signals.unread = false
	r.resendUnheard()
	r.saveWaits()
	if len(r.signals.nudged) > 0 {
		<-r.signals.nudged
	}
	for _, s := range r.readSignals() {
		if r.signals.consumed[s.ID] {
			continue
		}
		r.signals.markConsumed(s.ID)
		switch s.Kind {
		case journal.Result:
			r.deferResult(s.ID)
		case journal.Delivery:
			r.receiveDelivery(s)
			r.drain()
		case journal.Grant:
			r.noteGrant(s.ID)
		default:
			m, err := messageOf(s)
			if err != nil {
				r.fail(err)
				return
			}
			r.receiveMessage(s, m)
			r.drain()
		}
	}
}

func (r *run) receiveMessage(s journal.Signal, m message) {
	switch w := r.requests.open[s.Request]; {
	case s.Kind == journal.Cancel && r.family.next != "": // It is too late for this run, and goes to the next.
	case s.Kind == journal.Cancel && r.cancelled == nil:
		r.signals.cancelling.Store(true)
		r.recordSignal(fact{kind: CancelRequested, detail: &detail{Detail: Detail{Decision: m.By}}}, s.ID)
		r.cancel(m.By.cancellation())
	case w == nil: // Its request was dropped, or the run is already being cancelled.
		r.dismissSignal(s.ID)
	case s.Kind == journal.Vote:
		r.vote(w, s, m)
	case s.Kind == journal.Answer && r.raceOf(w) != nil:
		r.queueAnswer(w, storedAnswer{signal: s.ID, message: m}, s.Time)
	default:
		r.closeRequest(w, s.ID, m, w.wake)
	}
}

// beginRequest opens the request of a node. Its error fails the node.
func (r *run) beginRequest(w *work) error {
	def, at := codeOf(w.task.Node).ask, now()
	deadline, err := def.deadline(w.task.Input(), at)
	if err != nil {
		return err
	}
	if unknown := r.openRequest(w, w.task.Node.Name, def, at, deadline); unknown != nil {
		r.park(w, unknown)
	}
	return nil
}

// openRequest opens a request, unless who may decide it cannot be told. Another process,
// which might have no such setting, would then let anyone decide.
func (r *run) openRequest(w *work, name string, def *askDef, at, deadline time.Time) *Error {
	needs, err := r.engine.needs([]Need{def.need}, r.flow.name, name, r.bindings)
	if err != nil {
		return deciderUnknown(w, err)
	}
	f := fact{kind: RequestOpened, time: at, address: w.address, name: name, value: w.in, detail: &detail{Detail: Detail{
		Request: "req_" + r.digest(10, "request "+strconv.Itoa(r.refreshes.generation), w.address),
		Role:    def.role,
		Needs:   needs,
		Until:   cmp.Or(r.requests.deadlines[w], deadline),
		Summary: def.describe(w.in),
		Schema:  def.schema,
	}, Derived: r.derived, Yields: w.mayYield()}}
	r.record(f)
	carried := r.requests.carried[w]
	r.applyOpened(w, f)
	r.recount(w, carried)
	if r.requests.unheard[w] != nil {
		r.signals.unread = true
	}
	return nil
}

func deciderUnknown(w *work, cause error) *Error {
	return errorf(ErrSetupChanged, "who may decide is unknown: %w", cause).at(w.address)
}

// applyOpened is the part of [run.openRequest] that a replay shares.
func (r *run) applyOpened(w *work, f fact) {
	w.request = new(pendingOf(r.id, f))
	if r.requests.open == nil {
		r.requests.open = map[string]*work{}
	}
	r.requests.open[w.request.ID] = w
	delete(r.requests.carried, w)
	delete(r.requests.deadlines, w)
	r.agenda.setTimer(w, w.request.Deadline)
	r.yield(w, f)
}

// vote judges and records one person's yes, and has the store close the request once
// there are enough. A refusal that reaches the store before that wins.
func (r *run) vote(w *work, s journal.Signal, m message) {
	p := w.request
	needs, err := r.engine.needs(p.Needs, r.flow.name, p.Name, r.bindings)
	if err != nil {
		r.signals.leftInStore = true
		r.park(w, deciderUnknown(w, err))
		return
	}
	today := *p
	today.Needs = needs
	voted := fact{kind: RequestVoted, address: w.address, detail: &detail{Detail: Detail{Request: p.ID, Decision: m.By}}}
	if err := today.admit(m.By, r.requests.requester, true); err != nil {
		voted.detail.Err = toError(err, w.address)
		r.recordSignal(voted, s.ID)
		return
	}
	if len(p.Approvals)+1 >= today.People() {
		// This comes first, so that after a crash the vote is either still queued or has had its effect.
		closing, err := m.signal(journal.Answer, p.ID)
		if err == nil {
			closing.Time = s.Time
			err = r.writer.Send(r.unstoppable(), closing)
		}
		r.signals.unread = true
		if unlessClosed(err) != nil {
			r.fail(err)
			return
		}
	}
	r.recordSignal(voted, s.ID)
	p.Approvals = append(slices.Clip(p.Approvals), *m.By)
}

// expire closes a request whose deadline has passed. The store decides between
// the expiry and an answer that is arriving just now.
func (r *run) expire(w *work) {
	r.sendToSelf(message{Arm: armExpired}, journal.Expire, w.request.ID)
	if r.isBroken() {
		return
	}
	r.receive()
	if !w.isRetired() && w.parkedWith == nil && w.answer == nil && !r.isBroken() {
		// Its index row is closed and the signal is lost. No gate opens on that.
		r.closeRequest(w, 0, message{Arm: armExpired}, w.wake)
	}
}

// closeRequest records a decision. In a race, it also records the time that counts for that.
func (r *run) closeRequest(w *work, signal int64, m message, stored time.Time) {
	f := fact{kind: RequestClosed, address: w.address, name: m.Arm, detail: &detail{Detail: Detail{Request: w.request.ID, Decision: m.By}}}
	if r.raceOf(w) != nil {
		f.detail.Stored = stored
	}
	if m.Arm == armAnswered {
		// The sender may have had only the schema, or another version of the type.
		t := codeOf(w.task.Node).ask.answer
		answer, err := conform(t, m.Answer)
		if err != nil {
			r.signals.leftInStore = true
			r.park(w, errorf(ErrTypeChanged, "the answer no longer fits the type %s: %w; restore the type and resume", t, err).at(w.address))
			return
		}
		f.value = answer
	}
	r.recordSignal(f, signal)
	r.applyClosed(w, f)
}

// applyClosed passes a request's value down the arm that a fact names. A replay shares it.
func (r *run) applyClosed(w *work, f fact) {
	delete(r.requests.open, w.request.ID)
	r.advanceRace(w, f.detail.Stored)
	w.setImpact(impactLasting)
	if w.role == callRole {
		r.gateClosed(w, f)
		return
	}
	w.request = nil
	value := w.in
	if f.name == armAnswered {
		var err error
		value, err = codeOf(w.task.Node).ask.pair(w.in, f.data(), *f.detail.Decision)
		if err != nil {
			r.actOn(w, w.failure(err), f.time)
			return
		}
	}
	r.finishControl(w, slices.Index(w.task.Node.Ports, f.name), value)
}

// withdraw drops the work's request, if it has one open.
func (r *run) withdraw(w *work) {
	if w.request == nil {
		return
	}
	w.retire()
	delete(r.requests.open, w.request.ID)
	if answer := r.takeAnswer(w); answer != nil {
		r.dismissSignal(answer.signal)
	}
	r.note(fact{kind: RequestDropped, address: w.address, detail: &detail{Detail: Detail{Request: w.request.ID}}})
}

// A gateSet has the gates of one step. A gate is the request for the approval of a call.
type gateSet struct {
	gates   []*work
	decided bool // One was decided while the step was running, so the step must run again.
}

// passGate returns nil if a person has approved the call with its present input.
func (f *frame) passGate(c *work) error {
	requests := &c.run.requests
	g := c.child("approval." + digestID(10, string(c.in.(encoded))))
	requests.mu.Lock()
	decided := g.last
	if decided == nil && g.request == nil {
		g.kind, g.def, g.in = graph.Approval, c.def, c.in
		requests.addGate(g)
	}
	requests.mu.Unlock()
	switch {
	case decided == nil:
		return f.suspend(verdict{kind: suspended})
	case decided.err != nil:
		return Permanent(decided.err)
	}
	return nil
}

// addGate lists a gate with its step. The caller holds the lock, or is a replay.
func (q *requests) addGate(g *work) {
	step := g.step()
	if q.gates == nil {
		q.gates = map[*work]*gateSet{}
	}
	set := cmp.Or(q.gates[step], &gateSet{})
	q.gates[step] = set
	set.gates = slices.DeleteFunc(set.gates, (*work).isRetired)
	if !slices.Contains(set.gates, g) {
		set.gates = append(set.gates, g)
	}
}

// suspend opens the requests that a step is waiting for, and leaves it until one
// is decided or its delay ends.
func (r *run) suspend(w *work, v verdict) {
	r.requests.mu.Lock()
	set := cmp.Or(r.requests.gates[w], &gateSet{})
	r.requests.mu.Unlock()
	slices.SortFunc(set.gates, func(a, b *work) int { return cmp.Compare(a.address, b.address) })
	for _, g := range set.gates {
		if g.request != nil || g.isRetired() {
			continue
		}
		at := now()
		deadline, _ := g.def.gate.deadline(g.in, at) // A gate's deadline is a duration, which cannot fail.
		if unknown := r.openRequest(g, g.def.name, g.def.gate, at, deadline); unknown != nil {
			r.park(w, unknown)
			return
		}
	}
	if set.decided || w.hasNewsForChildStep() {
		set.decided = false
		r.agenda.ready.push(w)
		return
	}
	if v.err != nil {
		r.delay(w, v.err, v.until)
		return
	}
	f := fact{kind: Suspended, address: w.address}
	if w.mayYield() {
		f.ensureDetail().Yields = true
	}
	if w.wait != nil {
		f.ensureDetail().Child = w.wait.child
	}
	r.record(f)
	r.applySuspended(w, f)
}

// applySuspended is the part of [run.suspend] that a replay shares.
func (r *run) applySuspended(w *work, f fact) {
	if w.wait != nil {
		w.noteChild(w.wait.child)
	}
	w.suspend()
	r.yield(w, f)
}

// gateClosed hands a decision to the step that waits for it.
func (r *run) gateClosed(g *work, f fact) {
	decided := &verdict{kind: succeeded}
	switch f.name {
	case armRefused:
		decided.err = errorf(ErrNotApproved, "the call was refused%s", f.detail.Decision.clause())
	case armExpired:
		decided.err = errorf(ErrApprovalExpired, "nobody approved the call before its deadline")
	}
	r.requests.mu.Lock()
	defer r.requests.mu.Unlock()
	g.last, g.request = decided, nil
	g.retire()
	if step := g.step(); step.attempt == attemptRunning {
		r.requests.gates[step].decided = true
	} else {
		r.wake(step)
	}
}

// dropGates withdraws the requests of a step that has ended.
func (r *run) dropGates(w *work) {
	if r.durable == nil {
		return
	}
	r.requests.mu.Lock()
	defer r.requests.mu.Unlock()
	if set := r.requests.gates[w]; set != nil {
		delete(r.requests.gates, w)
		for _, g := range set.gates {
			r.withdraw(g)
		}
	}
}
