package reins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/journal"
)

// A reopening is an open request or wait that a migration has changed.
type reopening struct {
	Address string          `json:"address"`
	Request string          `json:"request,omitempty"`
	Unheard []unheardSignal `json:"unheard,omitempty"` // They are the decisions that were queued for it.
	Event   *convertedEvent `json:"event,omitempty"`
}

// A convertedEvent is the new form of an event that a wait had been given, and had yet to take.
type convertedEvent struct {
	ID      string `json:"id"`
	Payload string `json:"payload"` // It is JSON, kept as text.
}

// migrated passes a migration's own entry in a replay.
func (r *run) migrated(m *storedMigration) error {
	r.replay.migrations--
	for _, o := range m.Reopened {
		switch w := r.find(o.Address); {
		case w != nil && w.request != nil:
			r.keepDeadline(w, w.request.Deadline)
			r.reopen(w, o.Unheard)
		case w != nil && w.wait != nil:
			r.reopenWait(w)
			r.mailbox.convert(w, o.Event)
		default:
			return diverged(fact{kind: RunMigrated, address: o.Address})
		}
	}
	if len(m.Reopened) > 0 {
		r.refreshes.generation++ // The store has the old requests' ids as withdrawn.
	}
	return nil
}

// listReopened lists the open requests and waits that have changed, to be opened again.
func (c *historyCheck) listReopened() {
	for w, opened := range c.opened {
		def, was := codeOf(w.task.Node), opened.detail
		switch {
		case w.isRetired() || w.wake.IsZero():
		case w.kind == graph.Wait:
			if opened.showedOther || def.wait.role != was.Role || !bytes.Equal(def.wait.schema, was.Schema) {
				c.stored.Reopened = append(c.stored.Reopened, reopening{Address: w.address})
			}
		case opened.showedOther || asksMore(def.ask, opened.fact) || was.Schema != nil && schema.StillAccepts(def.ask.schema, was.Schema) != nil:
			c.stored.Reopened = append(c.stored.Reopened, reopening{Address: w.address, Request: was.Request})
		}
	}
	slices.SortFunc(c.stored.Reopened, func(a, b reopening) int { return cmp.Compare(a.Address, b.Address) })
}

// carryQueued sees to it that no decision or event which has been acknowledged is lost
// when its request or wait is opened again.
func (c *historyCheck) carryQueued(signals []journal.Signal) (err error) {
	defer recovered(&err)
	byID := map[string]*reopening{} // A wait's id in the store is its address.
	for i, o := range c.stored.Reopened {
		byID[cmp.Or(o.Request, o.Address)] = &c.stored.Reopened[i]
	}
	for _, s := range signals {
		o := byID[s.Request]
		m, unread := messageOf(s)
		switch {
		case o == nil:
		case s.Kind == journal.Delivery:
			o.Event, err = c.convertQueued(c.run.find(o.Address), s)
		case unread != nil || m.By == nil:
		case m.Arm == armAnswered:
			err = errorf(ErrFlowChanged, "it has changed, and has just been answered; resume the run on its own version first")
		default:
			o.Unheard = append(o.Unheard, unheardSignal{Kind: s.Kind, Request: s.Request, Message: m})
		}
		if err != nil {
			return toError(err, o.Address)
		}
	}
	return nil
}

// convertQueued converts an event that fitted its wait, if the new wait would refuse it.
func (c *historyCheck) convertQueued(w *work, s journal.Signal) (*convertedEvent, error) {
	var m sealedMessage
	if err := json.Unmarshal(s.Data, &m); err != nil {
		return nil, err
	}
	opened, def := c.opened[w], codeOf(w.task.Node).wait
	payload := c.run.mailbox.payloadOf(w, m)
	fitted := schema.Check(opened.detail.Schema, payload) == nil
	_, misfit := def.accept(encoded(payload))
	if opened.showedOther || !fitted || misfit == nil { // An event with another key goes back to the store.
		return nil, nil
	}
	converted, err := c.convertValue(StoredValue{Step: address.Path(w.address), Type: def.payload, JSON: payload}, def.accept)
	return &convertedEvent{ID: m.ID, Payload: string(converted)}, err
}
