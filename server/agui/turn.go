package agui

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/types"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// A turn is one of the protocol's runs: it starts, resumes or follows a flow's
// run, and streams its events until it is at rest.
type turn struct {
	input
	caller server.Caller
	flow   string

	run     api.Run         // This is the run as it was when the turn began.
	resumed map[string]bool // The client has been waiting on these requests.
	decided map[string]bool // This turn has decided these requests, and no event says so yet.
}

func (t *turn) begin(ctx context.Context) error {
	_, hasMessage := t.userMessage()
	resolves := slices.ContainsFunc(t.Resume, func(e entry) bool { return e.Status == types.ResumeStatusResolved })
	// A client must respond to its interrupts even to leave them for a new message.
	leaves := !resolves && hasMessage && t.Props.Input == nil && t.Props.Run == ""
	switch {
	case len(t.Resume) > 0 && !leaves:
		return t.resume(ctx)
	case t.Props.Run != "":
		return t.find(ctx, t.Props.Run)
	}
	return t.start(ctx)
}

// start keys a run by what asks for it, so that a request which is sent again starts nothing.
func (t *turn) start(ctx context.Context) (err error) {
	sub, key := server.Submission{Flow: t.flow, Input: t.Props.Input}, "r"+t.RunID
	if sub.Input == nil {
		m, hasMessage := t.userMessage()
		if !hasMessage {
			return invalid("there is nothing to run: end messages with the user's, or give forwardedProps an input or a run")
		}
		text, err := m.text()
		if err != nil {
			return err
		}
		sub = t.caller.Written(t.flow, text)
		if m.ID != "" {
			key = "m" + m.ID
		}
	}
	sub.Options.Stream = true
	if t.caller.Converses(t.flow) { // Its other agents' text is no part of the conversation.
		sub.Options.Thread, sub.Options.Stream = t.ThreadID, false
		if err := t.caller.KeepToOwnThread(ctx, t.ThreadID); err != nil {
			return err
		}
	}
	t.run, err = t.caller.Start(ctx, sub, fmt.Sprintf("agui %d %s%s", len(t.ThreadID), t.ThreadID, key), 0)
	return err
}

func (t *turn) find(ctx context.Context, run string) (err error) {
	t.run, err = t.caller.Latest(ctx, run)
	if err == nil && t.run.Flow != t.flow {
		return invalid("run %s belongs to the flow %s", run, t.run.Flow)
	}
	return err
}

// resume checks every entry before it acts on any. A cancelled entry decides nothing.
func (t *turn) resume(ctx context.Context) error {
	run := t.Props.Run
	t.resumed, t.decided = map[string]bool{}, map[string]bool{}
	var decisions []decision
	for _, e := range t.Resume {
		owner, err := t.caller.RunOf(ctx, e.Request)
		if err != nil {
			return err
		}
		run = cmp.Or(run, owner)
		if owner != run {
			return invalid("interrupt %s belongs to run %s, and not to %s", e.Request, owner, run)
		}
		t.resumed[e.Request] = true
		if e.Status == types.ResumeStatusResolved {
			d, err := t.decision(ctx, e)
			if err != nil {
				return err
			}
			decisions = append(decisions, d)
			t.decided[e.Request] = true
		}
	}
	if err := t.find(ctx, run); err != nil {
		return err
	}
	for i, decide := range decisions {
		_, err := decide(ctx)
		if err != nil && i > 0 {
			return fmt.Errorf("%w; the %d resolved before it stand", err, i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type decision func(context.Context) (api.Run, error)

func (t *turn) decision(ctx context.Context, e entry) (decision, error) {
	c := t.caller
	r, err := c.Request(ctx, e.Request)
	switch {
	case err != nil:
		return nil, err
	case !r.MayDecide:
		return nil, reins.Errorf(reins.ErrForbidden, "interrupt %s needs the role %q, which %s does not have", r.ID, cmp.Or(r.Role, reins.DefaultRole), c.Name())
	case r.Schema == nil:
		approved, v, err := e.verdict()
		decide := c.Reject
		if approved {
			decide = c.Approve
		}
		return func(ctx context.Context) (api.Run, error) { return decide(ctx, r.ID, v, 0) }, err
	case e.Payload == nil:
		return nil, invalid("interrupt %s needs a payload that fits %s", r.ID, r.Schema)
	}
	if err := schema.Check(r.Schema, e.Payload); err != nil {
		return nil, invalid("the payload of interrupt %s does not fit: %w", r.ID, err)
	}
	return func(ctx context.Context) (api.Run, error) {
		return c.Answer(ctx, r.ID, api.Answer{Answer: e.Payload}, 0)
	}, nil
}

// stream sends the run's events until it is at rest.
func (t *turn) stream(ctx context.Context, tr *translator) {
	tr.open(t.run)
	run, err := t.follow(ctx, tr)
	for err == nil && run.Next != "" { // A run that renews itself has not ended, so neither has the turn.
		t.run, t.resumed, t.decided = api.Run{Info: reins.Info{Run: run.Next}}, nil, nil
		tr.moveTo(run.Next)
		run, err = t.follow(ctx, tr)
	}
	if err != nil {
		tr.cutOff(err)
	} else {
		tr.conclude(run, t.caller)
	}
}

// follow reads the events from the first, since a call may have begun in an
// earlier turn. The events that a resuming client has had are not sent again.
func (t *turn) follow(ctx context.Context, tr *translator) (api.Run, error) {
	if t.run.Erased {
		return t.run, nil
	}
	// A stream may idle for days, so it keeps none of the run's values.
	t.run = api.Run{Info: reins.Info{Run: t.run.Run, Events: t.run.Events}}
	isNew := t.resumed == nil
	for e, err := range t.caller.Events(ctx, t.run.Run, 0, true) {
		if err != nil {
			return api.Run{}, err
		}
		closes := e.Kind == reins.RequestClosed || e.Kind == reins.RequestDropped
		isNew = isNew || e.Index > t.run.Events || closes && t.resumed[e.Request]
		if err := tr.addText(e, isNew); err != nil {
			return api.Run{}, err
		}
		if isNew {
			tr.add(e)
		} else {
			tr.recall(e)
		}
		if closes || e.Kind == reins.RequestVoted && e.Index > t.run.Events {
			delete(t.decided, e.Request)
		}
		// A wait does not end the turn while one of the turn's own decisions has yet to take effect.
		mayEnd := e.Kind == reins.RunParked || runview.Pauses(e.Kind) && len(t.decided) == 0
		if mayEnd && e.Index >= t.run.Events {
			if run, err := t.caller.Get(ctx, t.run.Run); err != nil || run.AtRest() && run.Events == e.Index {
				return run, err
			}
		}
	}
	return t.caller.Get(ctx, t.run.Run)
}
