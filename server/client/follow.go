package client

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/server/api"
)

// Settle stays with a run, as last seen, until neither it nor a child that it waits for is
// running or delayed. It goes on with the runs that a run renews itself as. With an error
// it returns the last that it saw.
func (c *Client) Settle(ctx context.Context, run api.Run) (_ api.Run, err error) {
	for {
		run, err = c.until(ctx, run, func(now api.Run) bool { return now.Status != reins.Running && now.Delay == nil })
		if err != nil || run.Status != reins.Waiting || len(run.Children) == 0 {
			return run, err
		}
		before := run
		hasMovedOn := func(now api.Run) bool { return now.Run != before.Run || now.Events > before.Events }
		childEnded, err := c.settleChildren(ctx, run.Children)
		if err == nil && childEnded { // The end of a child wakes its parent.
			run, err = c.until(ctx, run, hasMovedOn)
		} else if err == nil {
			run, err = c.reread(ctx, run, run.Run)
		}
		if err != nil || !hasMovedOn(run) {
			return run, err
		}
	}
}

// settleChildren settles each child in turn, and stops at the first that has ended.
func (c *Client) settleChildren(ctx context.Context, children []string) (ended bool, _ error) {
	for _, id := range children {
		child, err := c.Run(ctx, id)
		if err == nil {
			child, err = c.Settle(ctx, child)
		}
		if err != nil || child.Status.Ended() {
			return err == nil && !child.Erased, err
		}
	}
	return false, nil
}

// Wait is like [Client.Settle], and also stays while the run is waiting.
func (c *Client) Wait(ctx context.Context, run api.Run) (api.Run, error) {
	return c.until(ctx, run, func(now api.Run) bool { return now.Status != reins.Running && now.Status != reins.Waiting })
}

// until follows a run, and those that it renews itself as, until enough is true of the newest.
func (c *Client) until(ctx context.Context, run api.Run, enough func(api.Run) bool) (_ api.Run, err error) {
	for err == nil {
		switch {
		case run.Next != "":
			run, err = c.reread(ctx, run, run.Next)
		case enough(run):
			return run, nil
		default:
			run, err = c.nextPause(ctx, run)
		}
	}
	return run, err
}

// nextPause returns a run once it has paused or ended since it was last seen.
func (c *Client) nextPause(ctx context.Context, run api.Run) (api.Run, error) {
	for e, err := range c.events(ctx, run.Run, reins.Watch{After: run.Events, Follow: true}, false) {
		if err != nil {
			return run, err
		}
		if runview.Pauses(e.Kind) {
			break
		}
	}
	return c.reread(ctx, run, run.Run)
}

// reread returns the run with an id in place of one that was seen, or that one with an error.
func (c *Client) reread(ctx context.Context, seen api.Run, id string) (api.Run, error) {
	now, err := c.Run(ctx, id)
	if err != nil {
		return seen, err
	}
	now.Existing = seen.Existing
	return now, nil
}
