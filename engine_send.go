package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/journal"
)

const (
	// SenderRole is the role of those who may send an event whose [Wait] names none.
	SenderRole = "sender"
	// MaxPayload is the most bytes that an event's payload may take.
	MaxPayload = 1 << 20

	maxEventKey = 1024 // It bounds an event's id too.
	defaultKeep = 90 * 24 * time.Hour
)

// A Message is an event from outside, for the [Wait] that has its name and key.
type Message struct {
	Event string
	Key   string
	// ID makes a resend harmless: of the messages with one name, key and id, only the
	// first counts, for as long as it is kept. By default each message gets a new id.
	ID      string
	Payload json.RawMessage
	// By is who sends it. The engine takes the caller's word, and holds only an
	// authenticated sender to the wait's role.
	By Decision
	// Keep is how long the event stays if no run takes it, and how long its id is
	// remembered; 0 means 90 days.
	Keep time.Duration
}

// Message returns the message that carries an event to the wait that has a key.
func (m Mailbox[E]) Message(key string, event E) (Message, error) {
	payload, err := encode(event)
	if err != nil {
		return Message{}, err
	}
	return Message{Event: string(m), Key: key, Payload: json.RawMessage(payload.(encoded))}, nil
}

// Send is [Engine.Send] for a typed event. The id is as in [Message], and may be empty.
func (m Mailbox[E]) Send(ctx context.Context, e *Engine, key, id string, event E) (Sent, error) {
	message, err := m.Message(key, event)
	if err != nil {
		return Sent{}, err
	}
	message.ID = id
	return e.Send(ctx, message)
}

// Sent says what became of a message.
type Sent struct {
	ID     string `json:"id"`
	Repeat bool   `json:"repeat,omitempty"` // Its id was known, so nothing was stored.
	// Run is the run that was waiting for it, as [Engine.Resume] would return it. It is
	// nil if the event is kept for a wait that has yet to begin.
	Run *Info `json:"run,omitempty"`
}

// Send stores an event. If a run waits for it, Send carries that run on as [Engine.Resume]
// does. Otherwise the event is kept for the next wait with its name and key. Of several
// waits the oldest gets it, and a wait takes the oldest event.
//
// A payload that does not fit is refused with [ErrInvalid], and a sender who lacks the role
// with [ErrForbidden]. If neither a waiting run nor this engine's flows know the event, the
// run that comes to it makes those checks: it records a misfit, and goes on waiting.
func (e *Engine) Send(ctx context.Context, m Message) (Sent, error) {
	sent, run, err := e.post(ctx, m)
	if err != nil || run == "" {
		return sent, err
	}
	sent.Run, err = e.deliver(ctx, run)
	return sent, err
}

// post stores an event, and returns the id of the run that was waiting for it, if one was.
func (e *Engine) post(ctx context.Context, m Message) (_ Sent, run string, _ error) {
	if err := e.needJournal(); err != nil {
		return Sent{}, "", err
	}
	sealed, id, err := e.sealMessage(ctx, m, e.runnable)
	if err != nil {
		return Sent{}, "", err
	}
	posted, err := e.journal.Store().Post(ctx, sealed)
	if err != nil {
		return Sent{}, "", fmt.Errorf("store the event %q: %w", m.Event, err)
	}
	e.acknowledge()
	return Sent{ID: id, Repeat: posted.Repeat}, posted.Run, nil
}

// deliver carries on a run that has been given an event.
func (e *Engine) deliver(ctx context.Context, run string) (info *Info, _ error) {
	h, err := e.fullHistory(ctx, run)
	if err == nil {
		info, err = e.carryOn(ctx, h)
	}
	if err != nil {
		return nil, fmt.Errorf("the event is stored, and run %s has yet to take it: %w", run, err)
	}
	return info, nil
}

// A sealedMessage is the sealed part of a stored event.
type sealedMessage struct {
	Event   string          `json:"event"`
	Key     string          `json:"key"`
	ID      string          `json:"id"`
	Payload json.RawMessage `json:"payload"`
	By      Decision        `json:"by"`
}

func (e *Engine) eventBox(ctx context.Context, event, key string) []byte {
	return e.journal.Name(ctx, "event", event, key)
}

// sealMessage checks a message, and returns it as it is stored, with its id.
func (e *Engine) sealMessage(ctx context.Context, m Message, flows []*flowDef) (_ journal.Message, id string, _ error) {
	if err := cmp.Or(m.check(), CheckTenant(TenantOf(ctx))); err != nil {
		return journal.Message{}, "", err
	}
	box := e.eventBox(ctx, m.Event, m.Key)
	waits, err := e.waitsFor(ctx, m.Event, box, flows)
	if err == nil {
		err = admitMessage(m, waits)
	}
	if err != nil {
		return journal.Message{}, "", err
	}
	at := now()
	id = cmp.Or(m.ID, newRunID(at))
	data, err := plainjson.Marshal(sealedMessage{Event: m.Event, Key: m.Key, ID: id, Payload: m.Payload, By: m.By})
	if err != nil {
		return journal.Message{}, "", err
	}
	return e.journal.SealMessage(journal.Message{
		ID: e.journal.Name(ctx, "event id", m.Event, m.Key, id), Box: box, Time: at, Expires: at.Add(cmp.Or(m.Keep, defaultKeep)), Data: data,
	}), id, nil
}

func (m Message) check() error {
	switch {
	case !validName(m.Event):
		return errorf(ErrInvalid, "the name %.80q of an event must %s", m.Event, nameRule)
	case len(m.ID) > maxEventKey || !utf8.ValidString(m.ID):
		return errorf(ErrInvalid, "an event's id must be valid UTF-8 of at most %d bytes", maxEventKey)
	case m.Keep < 0:
		return errorf(ErrInvalid, "the time to keep the event is negative")
	case len(m.Payload) > MaxPayload:
		return errorf(ErrInvalid, "the payload is over the limit of %d MiB; send a reference to it instead", MaxPayload>>20)
	case !utf8.Valid(m.Payload):
		return errorf(ErrInvalid, "the payload is not valid UTF-8")
	}
	if err := json.Unmarshal(m.Payload, new(json.RawMessage)); err != nil {
		return errorf(ErrInvalid, "the payload is not JSON: %w", err)
	}
	return checkEventKey(m.Key)
}

func checkEventKey(key string) error {
	switch {
	case key == "":
		return errorf(ErrInvalid, "the event's key is empty")
	case len(key) > maxEventKey || !utf8.ValidString(key):
		return errorf(ErrInvalid, "an event's key must be valid UTF-8 of at most %d bytes", maxEventKey)
	}
	return nil
}

// waitsFor returns the waits that an event may go to: the one that is next in line for
// it or, if there is none, all that the flows declare for its name.
func (e *Engine) waitsFor(ctx context.Context, event string, box []byte, flows []*flowDef) (waits []*waitDef, _ error) {
	run, at, err := e.journal.Store().Waiter(ctx, box, now())
	if err != nil {
		return nil, err
	}
	if run != "" {
		h, err := e.fullHistory(ctx, run)
		if err != nil {
			return nil, err
		}
		if awaited := h.awaited(at); awaited.Event == event {
			return e.waitDefsOf(&h.info, awaited), nil
		}
	}
	for _, flow := range slices.Concat(flows, e.expected) {
		for n := range flow.graph.All {
			if n.Kind == graph.Wait && n.Event == event {
				waits = append(waits, codeOf(n).wait)
			}
		}
	}
	return waits, nil
}

// waitDefsOf returns today's definition of a run's wait or, if this engine lacks the flow,
// as much of one as the journal has. If a later version would take the run over, an
// event may fit that version's wait instead.
func (e *Engine) waitDefsOf(run *Info, awaited Awaited) []*waitDef {
	waits := []*waitDef{{role: awaited.Role, schema: awaited.Schema}}
	flow, unknown := matchFlow(e.runnable, run)
	if unknown != nil {
		flow = takerOf(e.runnable, run)
	}
	if flow == nil {
		return waits
	}
	n := flow.graph.At(awaited.Address)
	switch {
	case n == nil || n.Event != awaited.Event:
		return waits
	case unknown != nil:
		return append(waits, codeOf(n).wait)
	}
	return []*waitDef{codeOf(n).wait}
}

// admitMessage says why none of the waits would take a message.
func admitMessage(m Message, waits []*waitDef) error {
	if len(waits) == 0 {
		return checkSender(&m.By, m.Event, "")
	}
	var forbidden, misfit error
	for _, w := range waits {
		if err := checkSender(&m.By, m.Event, w.role); err != nil {
			forbidden = cmp.Or(forbidden, err)
			continue
		}
		_, err := w.accept(encoded(m.Payload))
		if err == nil {
			return nil
		}
		misfit = cmp.Or(misfit, unfitPayload(m.Event, err))
	}
	return cmp.Or(misfit, forbidden)
}

func checkSender(by *Decision, event, role string) error {
	role = cmp.Or(role, SenderRole)
	if !by.Authenticated || slices.Contains(by.Roles, role) || slices.Contains(by.Roles, AdminRole) {
		return nil
	}
	return errorf(ErrForbidden, "the event %q needs the role %q, which %s does not have", event, role, by.By)
}

func unfitPayload(event string, cause error) error {
	return errorf(ErrInvalid, "the payload does not fit the event %q: %w", event, cause)
}
