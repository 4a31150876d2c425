package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

// addSend asks only for the right to view, because the engine checks that a caller has
// the role of the event's wait.
func (s *Server) addSend(r registry) {
	add(r, post("/events", "send-event", view, "Send an event, with its wait's role or else the role sender"), s.sendEvent, withPayload("payload"))
}

// SendOrStart returns the options of a run that is started with an event. Unless its flow
// has a name for the work, all the events with one key go with one run.
func SendOrStart(m reins.Message) reins.RunOptions {
	return reins.RunOptions{Message: &m, Unique: "event key " + m.Key, Requester: m.By}
}

// MessageOf returns the message that a caller asks to send. It always has an id.
func MessageOf(asked api.Send, by reins.Decision) (m reins.Message, err error) {
	m = reins.Message{Event: asked.Event, Key: asked.Key, ID: cmp.Or(asked.ID, rand.Text()), Payload: asked.Payload, By: by}
	if asked.Keep == "" {
		return m, nil
	}
	m.Keep, err = textfile.ParseDuration(asked.Keep)
	if err != nil || m.Keep <= 0 {
		return m, reins.Errorf(reins.ErrInvalid, "the time to keep the event is %.40q, and must be a positive duration such as 36h or 7d", asked.Keep)
	}
	return m, nil
}

func (s *Server) sendEvent(ctx context.Context, c Caller, in *struct {
	params.Waiting
	ID   string `header:"Idempotency-Key" maxLength:"255" doc:"The event's id, whoever sends it"`
	Body api.Send
},
) (*reply[api.Sent], error) {
	wait, err := parseWait(in.Wait)
	if err != nil {
		return nil, err
	}
	asked := in.Body
	asked.ID, asked.Payload = cmp.Or(asked.ID, in.ID), payloadOf(ctx)
	m, err := MessageOf(asked, c.decision(asked.Reason))
	if err != nil {
		return nil, err
	}
	if asked.Start != nil {
		return replying(c.sendOrStart(ctx, m, *asked.Start, wait))
	}
	return replying(c.send(ctx, m, wait))
}

// send returns once the event is on disk, and any run that was waiting for it has
// paused or ended or wait has passed.
func (c Caller) send(ctx context.Context, m reins.Message, wait time.Duration) (api.Sent, error) {
	s, hooks := c.server, reins.Internal(sibling.Key{})
	sent := api.Sent{ID: m.ID, Result: api.Kept}
	info, err := c.awaitJob(ctx, wait, func(ctx context.Context, j *job) (*reins.Info, error) {
		posted, run, err := hooks.Post(ctx, s.engine, m)
		if posted.Repeat {
			sent.Result = api.Repeat
		}
		if err != nil || run == "" {
			return nil, err
		}
		j.markStored(run, true)
		return hooks.Deliver(ctx, s.engine, run)
	})
	if err != nil {
		return api.Sent{}, err
	}
	if info != nil {
		sent.Result, sent.Run = api.Delivered, new(c.shortenedRun(info))
	}
	return sent, nil
}

func (c Caller) sendOrStart(ctx context.Context, m reins.Message, start api.StartWith, wait time.Duration) (api.Sent, error) {
	if err := c.check(operate); err != nil {
		return api.Sent{}, err
	}
	if (start.Input == nil) == (start.File == nil) {
		return api.Sent{}, reins.Errorf(reins.ErrInvalid, "start needs either an input or a file")
	}
	sub := Submission{Flow: start.Flow, Input: start.Input, Options: SendOrStart(m)}
	sub.Options.Centre = start.Centre
	if start.File != nil {
		sub.Input, sub.File = start.File, cmp.Or(start.Name, "the input")
	}
	info, existing, err := c.server.Start(ctx, sub, wait)
	switch {
	case errors.Is(err, journal.ErrErased): // An erased run holds the name, and the event is stored.
		return api.Sent{ID: m.ID, Result: api.Kept}, nil
	case err != nil:
		return api.Sent{}, err
	}
	sent := api.Sent{ID: m.ID, Result: api.Started, Run: new(c.shortenedRun(info))}
	if existing {
		sent.Result, sent.Run.Existing = api.Existing, true
	}
	return sent, nil
}
