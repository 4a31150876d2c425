package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/server/api"
)

const (
	// replyWait is how long the server is asked to hold a reply: less than proxies allow.
	replyWait = "20s"
	// journalDelay is how long a decision that is stored may take to show among its run's events.
	journalDelay = 5 * time.Second
)

// An Upload asks for a run from a file, which the server reads as the command line would.
type Upload struct {
	Flow string
	Name string // of the file, for errors; at most 200 characters
	Data []byte
	// Key makes uploads with the same one return the same run. By default each has its own.
	Key string
	// Wait is how long to stay for the run to pause or end, up to half a minute.
	Wait time.Duration

	// These are as in [api.Start].
	ID, Centre, Reason, Thread string
	Again, Stream              bool
}

// Start starts a run, once however many tries it takes, and returns when it is on disk.
func (c *Client) Start(ctx context.Context, u Upload) (api.Run, error) {
	k := &call{
		method: http.MethodPost, path: pathOf("flows", u.Flow) + "/runs", body: u.Data,
		query: params("name", u.Name, "id", u.ID, "centre", u.Centre, "reason", u.Reason, "again", strconv.FormatBool(u.Again),
			"thread", u.Thread, "stream", strconv.FormatBool(u.Stream), "wait", min(u.Wait, maxSilence/2).String()),
		header: http.Header{"Content-Type": {"application/octet-stream"}, "Idempotency-Key": {cmp.Or(u.Key, rand.Text())}},
	}
	began := time.Now()
	run, err := fetchJSON[api.Run](ctx, c, k)
	if k.unsure && run.Existing && !run.Created.Before(began) { // An earlier try started the run.
		run.Existing = false
	}
	return run, unsure(k, err)
}

// unsure adds to the error of a call that may have arrived, unless the server has since refused it.
func unsure(k *call, err error) error {
	if k.unsure && err != nil && (errors.Is(err, ErrUnavailable) || !errors.As(err, new(*api.Problem))) {
		return fmt.Errorf("%w; %w", err, ErrUnsure)
	}
	return err
}

// Approve says yes to a request of a run, as last seen, and stays until that pauses or ends.
func (c *Client) Approve(ctx context.Context, run api.Run, request string, v api.Verdict) (api.Run, error) {
	return c.decide(ctx, run, request, "approve", "approved", v, v.Reason)
}

// Reject is like [Client.Approve], and says no.
func (c *Client) Reject(ctx context.Context, run api.Run, request string, v api.Verdict) (api.Run, error) {
	return c.decide(ctx, run, request, "reject", "refused", v, v.Reason)
}

// Answer is like [Client.Approve], for a request that is no approval.
func (c *Client) Answer(ctx context.Context, run api.Run, request string, a api.Answer) (api.Run, error) {
	return c.decide(ctx, run, request, "answer", "answered", a, a.Reason)
}

// A decision can be sent again, since a request takes one from each person at most.
func (c *Client) decide(ctx context.Context, run api.Run, request, verb, arm string, body any, reason string) (api.Run, error) {
	k, err := post(pathOf("requests", request)+"/"+verb, params("wait", replyWait), body)
	if err != nil {
		return run, err
	}
	return c.actOnRun(ctx, run, k, func(e api.Event) bool {
		return e.Request == request && (e.Kind == reins.RequestClosed && e.Name == arm || e.Kind == reins.RequestVoted && verb == "approve")
	}, reason)
}

// Cancel cancels a run, as last seen, and stays until it pauses or ends.
func (c *Client) Cancel(ctx context.Context, run api.Run, reason string) (api.Run, error) {
	k, err := post(pathOf("runs", run.Run)+"/cancel", params("wait", replyWait), api.Reason{Reason: reason})
	if err != nil {
		return run, err
	}
	return c.actOnRun(ctx, run, k, func(e api.Event) bool { return e.Kind == reins.CancelRequested }, reason)
}

// Resolve decides how a parked run goes on, and stays until it pauses or ends. It is
// never sent twice, since by then the run may be parked on something else.
func (c *Client) Resolve(ctx context.Context, run api.Run, r api.Resolution) (api.Run, error) {
	k, err := post(pathOf("runs", run.Run)+"/resolve", params("wait", replyWait), r)
	if err != nil {
		return run, err
	}
	k.once = true
	return c.actOnRun(ctx, run, k, func(e api.Event) bool { return e.Kind == reins.Resolved && e.Name == string(r.Action) }, r.Reason)
}

// Resume has the server look again at a run, and stays until it pauses or ends.
func (c *Client) Resume(ctx context.Context, run string) (api.Run, error) {
	now, err := c.Nudge(ctx, run)
	if err != nil {
		return now, err
	}
	return c.Settle(ctx, now)
}

// Nudge is [Client.Resume] for a caller that has other runs to attend to. It does not
// stay while the run is delayed.
func (c *Client) Nudge(ctx context.Context, run string) (api.Run, error) {
	now, err := fetchJSON[api.Run](ctx, c, &call{method: http.MethodPost, path: pathOf("runs", run) + "/resume", slow: true})
	if err != nil {
		return now, err
	}
	return c.until(ctx, now, func(now api.Run) bool { return now.Status != reins.Running })
}

// actOnRun makes a call that the run records as an event, and follows the run until it pauses or
// ends. If the reply is lost, it looks for a matching event with the caller's name and reason.
func (c *Client) actOnRun(ctx context.Context, before api.Run, k *call, matches func(api.Event) bool, reason string) (api.Run, error) {
	run, err := fetchJSON[api.Run](ctx, c, k)
	switch {
	case err != nil && (!k.unsure || ctx.Err() != nil || errors.Is(err, ErrUnavailable)):
		return before, unsure(k, err)
	case err != nil: // The call may have been refused only because an earlier try arrived.
		me, unknown := c.Me(ctx)
		var found bool
		if unknown == nil {
			found, unknown = c.awaitEvent(ctx, before, func(e api.Event) bool {
				d := e.Decision // Its reason may be withheld.
				return matches(e) && d != nil && d.Authenticated && strings.EqualFold(d.By, me.Name) && (d.Reason == reason || d.Reason == "")
			})
		}
		if unknown != nil {
			return before, fmt.Errorf("%w; %w", unknown, ErrUnsure)
		}
		if !found {
			return before, unsure(k, err)
		}
		run, err = c.Run(ctx, before.Run)
	case run.Events == before.Events && run.Status == reins.Waiting: // The run's owner has yet to record it.
		_, err = c.awaitEvent(ctx, before, matches)
		if err == nil {
			run, err = c.Run(ctx, before.Run)
		}
	}
	if err == nil {
		run, err = c.Settle(ctx, run)
	}
	if err != nil {
		return before, fmt.Errorf("it is recorded, but run %s could not be followed: %w", before.Run, err)
	}
	return run, nil
}

// awaitEvent reports whether a run has had a wanted event since it was seen, or soon has one.
func (c *Client) awaitEvent(ctx context.Context, before api.Run, wanted func(api.Event) bool) (bool, error) {
	soon, cancel := context.WithTimeout(ctx, min(journalDelay, c.patience()))
	defer cancel()
	for e, err := range c.events(ctx, before.Run, reins.Watch{After: before.Events, Follow: true, Until: soon.Done()}, false) {
		if err != nil || wanted(e) {
			return err == nil, err
		}
	}
	return false, nil
}
