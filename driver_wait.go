package reins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/journal"
)

// A run opens a wait in the store, in the commit that records it. The store assigns each
// event to one wait, and tells the run with a signal. The commit that records the event
// also takes it. If the wait is withdrawn first, the event goes back for another wait.

// mailbox is the waits that a run has open in the store.
type mailbox struct {
	waits   map[string]*work // They are keyed by address, which is also their id in the store.
	unsaved bool             // A wait has opened or closed since the last look for events.
	// converted has the events that a migration has given a new form, by the address of their wait.
	converted map[string]*convertedEvent
}

// An openWait is what a node waits for: an event, or the end of its child.
type openWait struct {
	opened fact // It is the record of a wait for an event.

	child    string // It is the id of the child, once that exists.
	stopping bool   // The attempt in progress knows that its result is no longer wanted.
	ended    bool   // The child has ended since that attempt began.
	// retriedBy is set from a retry of the run until the step has passed that on to its child.
	retriedBy *Decision
}

func (m *mailbox) add(w *work) {
	if m.waits == nil {
		m.waits = map[string]*work{}
	}
	m.waits[w.address] = w
}

// convert notes the new form of a wait's event. The event may be nil.
func (m *mailbox) convert(w *work, event *convertedEvent) {
	if event == nil {
		return
	}
	if m.converted == nil {
		m.converted = map[string]*convertedEvent{}
	}
	m.converted[w.address] = event
}

// payloadOf returns the payload of an event, in the form that any migration has given it.
func (m *mailbox) payloadOf(w *work, event sealedMessage) json.RawMessage {
	if c := m.converted[w.address]; c != nil && c.ID == event.ID {
		return json.RawMessage(c.Payload)
	}
	return event.Payload
}

// openWait begins the wait of a node. Its error fails the node.
func (r *run) openWait(w *work) error {
	def, at := codeOf(w.task.Node).wait, now()
	key, err := def.key(w.in)
	if err != nil {
		return err
	}
	if err := checkEventKey(key); err != nil {
		return err
	}
	deadline, err := def.deadline(w.in, at)
	if err != nil {
		return err
	}
	f := fact{kind: WaitOpened, time: at, address: w.address, name: w.task.Node.Event, detail: &detail{
		Detail: Detail{Key: key, Role: def.role, Until: cmp.Or(r.requests.deadlines[w], deadline), Schema: def.schema},
		Yields: w.mayYield(),
	}}
	r.writer.OnWake(r.engine.woken) // An event that this run gives back may go to another.
	if err := r.standInForEvent(f); err != nil {
		return err
	}
	r.applyWaitOpened(w, f)
	r.record(f)
	r.mailbox.unsaved = true
	return nil
}

// applyWaitOpened is the part of [run.openWait] that a replay shares.
func (r *run) applyWaitOpened(w *work, f fact) {
	w.wait = &openWait{opened: f}
	r.mailbox.add(w)
	delete(r.requests.deadlines, w)
	r.agenda.setTimer(w, f.detail.Until)
	r.yield(w, f)
}

// indexWait adds what a fact changes among the store's waits. Only the driver records such facts.
func (r *run) indexWait(f fact, ix *journal.Index) {
	if f.kind != WaitOpened {
		ix.CloseWait = &journal.ClosedWait{ID: f.address, Taken: f.kind != WaitExpired && f.kind != WaitDropped}
	}
	if f.kind != WaitOpened && f.kind != EventRefused {
		return
	}
	opened := r.mailbox.waits[f.address].wait.opened
	ix.Wait = &journal.Wait{ID: f.address, Box: r.boxOf(opened), Opened: opened.time, Deadline: opened.detail.Until}
}

// saveWaits has the store match the waits that have changed, before their signals are read.
func (r *run) saveWaits() {
	if r.mailbox.unsaved {
		r.mailbox.unsaved, r.flusher.dirty = false, true
		r.sync()
	}
}

// receiveDelivery deals with an event that the store has assigned to one of the run's waits.
func (r *run) receiveDelivery(s journal.Signal) {
	switch w := r.mailbox.waits[s.Request]; {
	case w == nil: // The wait has just been withdrawn, or a crash kept the store from hearing so.
		r.updateIndex(journal.Index{CloseWait: &journal.ClosedWait{ID: s.Request}})
		r.flusher.dirty = true
	case w.kind == graph.Wait:
		r.receiveEvent(w, s)
	default:
		f := fact{kind: ChildEnded, address: w.address, detail: &detail{Stored: s.Time}}
		r.record(f)
		r.applyChildEnded(w, f)
	}
}

// receiveEvent checks an event against its wait, since its sender may not have known the flow.
func (r *run) receiveEvent(w *work, s journal.Signal) {
	var m sealedMessage
	opened := w.wait.opened
	if err := json.Unmarshal(s.Data, &m); err != nil || m.Event != opened.name || m.Key != opened.detail.Key {
		r.signals.leftInStore = true
		r.park(w, errorf(ErrInvalid, "the store has given this wait an event that was not sent to it, so the store is damaged").at(w.address))
		return
	}
	f := fact{kind: EventReceived, address: w.address, name: m.Event, detail: &detail{Detail: Detail{Message: m.ID, Decision: &m.By}, Stored: s.Time}}
	def := codeOf(w.task.Node).wait
	m.Payload = r.mailbox.payloadOf(w, m)
	payload, misfit := def.accept(encoded(m.Payload))
	refusal := checkSender(&m.By, m.Event, def.role)
	if refusal == nil && misfit != nil {
		fitOnce := !bytes.Equal(def.schema, opened.detail.Schema) && schema.Check(opened.detail.Schema, m.Payload) == nil
		if fitOnce {
			r.signals.leftInStore = true
			r.park(w, errorf(ErrTypeChanged, "the event no longer fits the type %s: %w; restore the type and resume", def.payload, misfit).at(w.address))
			return
		}
		refusal = unfitPayload(m.Event, misfit)
	}
	if refusal != nil { // The journal keeps it, and the wait goes on.
		f.kind, f.value, f.detail.Err = EventRefused, encoded(m.Payload), toError(refusal, w.address)
		r.record(f)
		r.mailbox.unsaved = true
		return
	}
	f.value = payload
	if r.raceOf(w) != nil {
		r.queueAnswer(w, storedAnswer{event: &f}, s.Time)
		return
	}
	r.record(f)
	r.applyWaitClosed(w, f)
}

// closeWait ends a wait whose timer has come up: with the event that has been waiting
// for its turn in a race, or else as expired.
func (r *run) closeWait(w *work) {
	f := fact{kind: WaitExpired, address: w.address, detail: &detail{Stored: w.wake}}
	if answer := r.takeAnswer(w); answer != nil {
		f = *answer.event
	}
	r.record(f)
	r.applyWaitClosed(w, f)
}

func (r *run) redoWaitClosed(w *work, f fact) error {
	if f.kind == EventReceived {
		if err := fit(codeOf(w.task.Node).wait.payload, f.data(), f.address); err != nil {
			return err
		}
	}
	r.applyWaitClosed(w, f)
	return nil
}

// applyWaitClosed passes a wait's value down its arm. A replay shares it.
func (r *run) applyWaitClosed(w *work, f fact) {
	delete(r.mailbox.waits, w.address)
	r.advanceRace(w, r.notBeforeOpening(w, f.detail.Stored))
	w.wait = nil
	ports := w.task.Node.Ports
	if f.kind == WaitExpired {
		r.finishControl(w, slices.Index(ports, armExpired), w.in)
		return
	}
	w.setImpact(impactLasting) // A refresh could not give the event back.
	value, err := codeOf(w.task.Node).wait.pair(w.in, f.data(), f.detail.Message, f.detail.Stored)
	if err != nil {
		r.actOn(w, w.failure(err), f.time)
		return
	}
	r.finishControl(w, slices.Index(ports, armReceived), value)
}

// dropWait withdraws the work's wait, if it has one open.
func (r *run) dropWait(w *work) {
	if w.wait == nil || r.mailbox.waits[w.address] != w {
		return
	}
	delete(r.mailbox.waits, w.address)
	switch {
	case w.kind == graph.Wait:
		r.takeAnswer(w)
		r.note(fact{kind: WaitDropped, address: w.address})
	case r.replay == nil:
		r.updateIndex(journal.Index{CloseWait: &journal.ClosedWait{ID: w.address, Taken: true}})
	}
}

// reopenWait has a wait that the store has closed opened afresh, with the deadline that it had.
func (r *run) reopenWait(w *work) {
	if w.kind != graph.Wait { // A step that waits for its child opens the wait with each attempt.
		r.wake(w)
		return
	}
	r.keepDeadline(w, w.wait.opened.detail.Until)
	delete(r.mailbox.waits, w.address)
	r.agenda.clearTimer(w)
	w.wait = nil
	r.enqueue(w)
}

// keepDeadline has a request or a wait that is opened afresh end at the given time.
func (r *run) keepDeadline(w *work, deadline time.Time) {
	if r.requests.deadlines == nil {
		r.requests.deadlines = map[*work]time.Time{}
	}
	r.requests.deadlines[w] = deadline
}
