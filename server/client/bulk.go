package client

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/server/api"
)

// Retry continues a failed run, as last seen, and stays until it pauses or ends. It
// is never sent twice, since by then the run may have failed again.
func (c *Client) Retry(ctx context.Context, run api.Run, reason string) (api.Run, error) {
	k, err := post(pathOf("runs", run.Run)+"/retry", params("wait", replyWait), api.Reason{Reason: reason})
	if err != nil {
		return run, err
	}
	k.once = true
	return c.actOnRun(ctx, run, k, func(e api.Event) bool { return e.Kind == reins.RunRetried }, reason)
}

// Bulk does an action to many runs, and returns once that is on disk for each of
// them. Unless it is a dry run, it is never sent twice.
func (c *Client) Bulk(ctx context.Context, action bulk.Action, s api.Selection) (api.RunResults, error) {
	k, err := post(pathOf("runs", string(action)), nil, s)
	if err != nil {
		return api.RunResults{}, err
	}
	k.once, k.slow = !s.DryRun, true
	results, err := fetchJSON[api.RunResults](ctx, c, k)
	return results, unsure(k, err)
}

// Migrate moves runs to the server's version of their flow, and returns once each has
// been moved or refused. Unless it is a dry run, it is never sent twice.
func (c *Client) Migrate(ctx context.Context, m api.Migration) (api.Migrations, error) {
	k, err := post(pathOf("runs", string(bulk.Migrate)), nil, m)
	if err != nil {
		return api.Migrations{}, err
	}
	k.once, k.slow = !m.DryRun, true
	results, err := fetchJSON[api.Migrations](ctx, c, k)
	return results, unsure(k, err)
}
