package reins

import (
	"cmp"
	"time"

	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A fork or an evaluation must not take the events of real runs. Its waits have boxes of
// their own, and what stands in for an event is posted there. That then reaches the run as
// any event does, with the same checks and the same place in a race.

// isInherited reports whether another run has started this one.
func (r *run) isInherited() bool { return r.family.Parent != "" || r.family.First != "" }

// trialDelivery returns what stands in for the event of a wait, or nil.
func (r *run) trialDelivery(at, key string) *sibling.Delivery {
	deliver := sibling.TrialOf(r.ctx).Deliver
	if deliver == nil || r.interceptor == nil {
		return nil
	}
	return deliver(sibling.Wait{Address: at, Key: key, Inherited: r.isInherited()})
}

// boxOf returns the box from which a wait takes its event.
func (r *run) boxOf(opened fact) []byte {
	if isIsolated(r.ctx) || r.trialDelivery(opened.address, opened.detail.Key) != nil {
		return r.engine.journal.Digest("trial", r.id, opened.address)
	}
	return r.engine.eventBox(r.ctx, opened.name, opened.detail.Key)
}

// standInForEvent gives a wait that is about to be recorded what the run's trial has for it.
func (r *run) standInForEvent(opened fact) error {
	d := opened.detail
	delivery := r.trialDelivery(opened.address, d.Key)
	if delivery == nil {
		return nil
	}
	if delivery.Payload == nil {
		d.Until = sooner(d.Until, opened.time)
		return nil
	}
	data, err := plainjson.Marshal(sealedMessage{
		Event: opened.name, Key: d.Key, ID: delivery.ID, Payload: delivery.Payload, By: Decision{By: "stand-in"},
	})
	if err != nil {
		return err
	}
	j := r.engine.journal
	message := j.SealMessage(journal.Message{
		ID:  j.Digest("trial event", r.id, opened.address, opened.time.Format(time.RFC3339Nano)),
		Box: r.boxOf(opened), Data: data,
		Time: sooner(cmp.Or(delivery.Sent, opened.time), d.Until.Add(-precision)), Expires: opened.time.Add(defaultKeep),
	})
	r.updateIndex(journal.Index{Post: &message})
	return nil
}

// endsAtRenewal reports whether the run is a trial that must not go on for ever.
func (r *run) endsAtRenewal() bool {
	return r.interceptor != nil && r.family.Parent == "" && sibling.TrialOf(r.ctx).EndsAtRenewal
}

// seeThreadOfSource has the fork of a turn read that turn's history. A run that one of the
// fork's steps starts has the same context, and is no fork.
func (r *run) seeThreadOfSource(opts *RunOptions) error {
	sees := sibling.TrialOf(r.ctx).Sees
	if sees.Thread == "" || findFrame(r.ctx) != nil {
		return nil
	}
	if opts.Thread != "" {
		return errorf(ErrInvalid, "the fork of a turn joins no thread; leave Thread out, or branch the thread")
	}
	r.ensureOrigin().Talk.Sees = sees
	return nil
}
