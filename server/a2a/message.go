package a2a

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

const longestID = 255

// deliver starts a run with a message, or answers one. It also returns how many
// events the run had before. The run is Existing if the message changed nothing.
func (c *call) deliver(ctx context.Context, req *a2a.SendMessageRequest, wait time.Duration) (_ api.Run, before int, _ error) {
	m := req.Message
	switch {
	case m == nil || m.ID == "" || len(m.Parts) == 0 || slices.Contains(m.Parts, nil):
		return api.Run{}, 0, refusal(a2a.ErrInvalidParams, "a message with a messageId and at least one part is required")
	case max(len(m.ID), len(m.ContextID)) > longestID || strings.ContainsFunc(m.ID+m.ContextID, unicode.IsControl):
		return api.Run{}, 0, refusal(a2a.ErrInvalidParams, "a messageId or contextId has up to %d bytes and no control characters", longestID)
	case req.Config != nil && req.Config.PushConfig != nil:
		return api.Run{}, 0, refusal(a2a.ErrPushNotificationNotSupported, "this server sends no push notifications; use SubscribeToTask or GetTask")
	}
	sent, err := c.contentOf(m)
	if err != nil {
		return api.Run{}, 0, err
	}
	if m.TaskID != "" {
		return c.answer(ctx, m, sent, wait)
	}
	run, err := readable(c.start(ctx, m, sent, wait))
	return run, 0, err
}

func (c *call) start(ctx context.Context, m *a2a.Message, sent content, wait time.Duration) (api.Run, error) {
	var takes form
	if sent.text != "" || sent.file != nil { // Data goes as it is, so the flow need not be described.
		flow, err := c.Flow(c.flow)
		if err != nil {
			return api.Run{}, err
		}
		takes = formOf(flow.Schema, flow.Files)
	}
	in, err := takes.read(sent)
	if err != nil {
		return api.Run{}, err
	}
	sub := server.Submission{Flow: c.flow, Input: in.value, File: in.file}
	sub.Options.Requester.Reason = in.note
	if m.ContextID != "" {
		sub.Options.Requester.Reason = strings.TrimSpace(in.note+"\n"+contextMark) + " " + m.ContextID
	}
	key := fmt.Sprintf("a2a %s %x", c.flow, sha256.Sum256([]byte(m.ID)))
	if c.Converses(c.flow) { // A message with no context begins one, which has the id of its task.
		sub.Options.Thread = cmp.Or(m.ContextID, c.RunID(ctx, key))
	}
	run, err := c.Start(ctx, sub, key, wait)
	switch {
	case errors.Is(err, reins.ErrIDTaken):
		err = refusal(a2a.ErrInvalidParams, "the messageId %q has started a task with another input or context; give each message its own", m.ID)
	case errors.Is(err, reins.ErrInvalid) && in.file == textName:
		err = fmt.Errorf("%w; this flow does not take prose: send data that fits the schema in its card", err)
	}
	return run, err
}

func (c *call) answer(ctx context.Context, m *a2a.Message, sent content, wait time.Duration) (_ api.Run, before int, _ error) {
	run, err := c.get(ctx, m.TaskID)
	if err != nil {
		return run, 0, err
	}
	if m.ContextID != "" && m.ContextID != contextOf(run) && !run.Withheld {
		return run, 0, refusal(a2a.ErrInvalidParams, "task %s is not in the context %q", run.Run, m.ContextID)
	}
	// A message that comes again must not answer the next request.
	reason := "A2A message " + m.ID
	run.Existing, err = c.Decided(ctx, run.Run, reason)
	if err != nil || run.Existing {
		return run, 0, err
	}
	p, err := c.requestFor(run, m)
	if err != nil {
		return run, 0, err
	}
	if sent.text != "" && (sent.data != nil || sent.file != nil) {
		reason += "\n" + sent.text
	}
	answer := api.Answer{Verdict: api.Verdict{Reason: reason}}
	if c.MayDecide(p) { // If the caller may not, the server says why.
		answer.Answer, err = formOf(p.Schema, []string{".json", ".yaml", ".yml"}).readJSON(sent)
		if err != nil {
			return run, 0, err
		}
	}
	after, err := c.Answer(ctx, p.ID, answer, wait)
	return after, run.Events, err
}

// requestFor returns the request that a message names, or the only one that it can mean.
func (c *call) requestFor(run api.Run, m *a2a.Message) (reins.Pending, error) {
	if named, ok := m.Metadata["request"]; ok {
		if i := slices.IndexFunc(run.Requests, func(p reins.Pending) bool { return named == p.ID }); i >= 0 {
			return run.Requests[i], nil
		}
		return reins.Pending{}, refusal(a2a.ErrInvalidParams, "task %s does not wait for the request %.100v", run.Run, named)
	}
	open := slices.DeleteFunc(slices.Clone(run.Requests), func(p reins.Pending) bool { return !c.MayDecide(p) })
	switch {
	case len(open) > 1:
		return reins.Pending{}, refusal(a2a.ErrInvalidParams, `task %s waits for %d answers; put a request's id in the message's metadata, as "request"`, run.Run, len(open))
	case len(open) == 1:
		return open[0], nil
	case len(run.Requests) > 0:
		return run.Requests[0], nil
	}
	return reins.Pending{}, refusal(a2a.ErrUnsupportedOperation, "task %s is %s and waits for no answer; leave out taskId to start another", run.Run, run.Status)
}
