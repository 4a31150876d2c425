package server

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/metered"
)

// A followedRun is what a stream needs to know of its run. A [reins.Info] would keep
// the run's input in memory for as long as the stream lasts.
type followedRun struct {
	run             string
	showData, ended bool
}

func (c Caller) follows(info *reins.Info) followedRun {
	return followedRun{run: info.Run, showData: c.maySee(info.Requester), ended: info.Status.Ended()}
}

// Events yields a run's events after an index. With follow, it goes on until the run
// ends. An error also ends the sequence: [ErrStopping] if the server stops first, and
// [access.ErrRefused] soon after the caller's credential is revoked.
func (c Caller) Events(ctx context.Context, run string, after int, follow bool) iter.Seq2[api.Event, error] {
	ctx = c.within(ctx)
	return func(yield func(api.Event, error) bool) {
		var info *reins.Info
		err := c.check(view)
		if err == nil {
			info, err = c.server.engine.Get(ctx, run)
		}
		if err != nil {
			yield(api.Event{}, err)
			return
		}
		c.events(ctx, c.follows(info), after, follow)(yield)
	}
}

func (c Caller) events(ctx context.Context, f followedRun, after int, follow bool) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		ctx, stop := c.whileValid(ctx)
		defer stop()
		metered.Handled(ctx)
		stopping, ended := c.server.jobs.stopping, f.ended
		for e, err := range c.server.engine.Events(ctx, f.run, reins.Watch{After: after, Follow: follow, Until: stopping.Done()}) {
			if err := cmp.Or(context.Cause(ctx), err); err != nil {
				yield(api.Event{}, err)
				return
			}
			ended = runview.Ends(e.Kind)
			if !yield(c.visibleEvent(e, f.showData), nil) {
				return
			}
		}
		if follow && !ended && stopping.Err() != nil {
			yield(api.Event{}, ErrStopping)
		}
	}
}

// Wait returns a run once it has ended, or has paused in a way that satisfies
// enough, such as [api.Run.AtRest]. It returns the run as it stands when wait has
// passed or the server stops. Of a series, it follows and returns the newest run.
func (c Caller) Wait(ctx context.Context, id string, wait time.Duration, enough func(api.Run) bool) (api.Run, error) {
	ctx = c.within(ctx)
	limited, cancel := context.WithTimeout(ctx, min(wait, LongestWait))
	defer cancel()
	for {
		run, err := c.Latest(ctx, id)
		if err != nil || limited.Err() != nil || run.Status.Ended() && run.Next == "" || enough(run) {
			return run, err
		}
		run, err = c.waitOne(ctx, limited, run, enough)
		if err != nil || run.Next == "" {
			return run, err
		}
		id = run.Next
	}
}

// waitOne is [Caller.Wait] for one run of a series. It follows events for as long as limited lasts.
func (c Caller) waitOne(ctx, limited context.Context, run api.Run, enough func(api.Run) bool) (api.Run, error) {
	id := run.Run
	for e, err := range c.events(limited, c.follows(&run.Info), run.Events, true) {
		if err != nil && limited.Err() == nil && !errors.Is(err, ErrStopping) {
			return api.Run{}, err
		}
		if runview.Pauses(e.Kind) {
			if run, err := c.Get(ctx, id); err != nil || enough(run) {
				return run, err
			}
		}
	}
	return c.Get(ctx, id)
}
