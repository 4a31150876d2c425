package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

func (s *Server) addRuns(r registry) {
	add(r, post("/runs", "start-run", operate, "Start a run; 200 means that it existed"), s.startRun, created, withPayload("input"), withKnownQuery)
	add(r, post("/flows/{flow}/runs", "upload", operate, "Start a run from a file, as the command line would read it"), s.upload, created, withPayload(wholeBody))
	add(r, get("/runs", "list-runs", view, "List runs, newest first"), s.listRuns)
	add(r, get("/runs/{run}", "get-run", view, "Get a run"), s.getRun)
	add(r, post("/runs/{run}/cancel", "cancel-run", operate, "Cancel a run"), s.cancelRun)
	add(r, post("/runs/{run}/resolve", "resolve-run", operate, "Decide how a parked run goes on"), s.resolveRun)
	add(r, post("/runs/{run}/resume", "resume-run", operate, "Look again at what a run is parked on"), s.resumeRun)
}

// infoOf is [reins.Engine.Get], except that it returns what the index has of an erased run.
func (s *Server) infoOf(ctx context.Context, run string) (*reins.Info, error) {
	info, err := s.engine.Get(ctx, run)
	if !errors.Is(err, journal.ErrErased) {
		return info, err
	}
	row, err := s.journal.Store().Run(ctx, run)
	return &reins.Info{
		Erased: true, Run: row.ID, Tenant: row.Tenant, Flow: row.Flow, Version: row.CurrentVersion(), Status: row.Status, Outcome: row.Outcome,
		Steps: []string{}, Requests: []reins.Pending{}, Created: row.Created, Updated: row.Updated,
	}, err
}

// Get returns a run, with its input.
func (c Caller) Get(ctx context.Context, id string) (api.Run, error) {
	ctx = c.within(ctx)
	if err := c.check(view); err != nil {
		return api.Run{}, err
	}
	info, err := c.server.infoOf(ctx, id)
	if err != nil {
		return api.Run{}, err
	}
	run := c.visibleRun(info)
	if !run.Withheld {
		run.Input = info.Input
	}
	return run, nil
}

// latest returns the newest run of a run's series.
func (s *Server) latest(ctx context.Context, run string) (*reins.Info, error) {
	id, err := reins.Internal(sibling.Key{}).Latest(ctx, s.engine, run)
	if err != nil {
		return nil, err
	}
	return s.engine.Get(ctx, id)
}

// Latest is [Caller.Get] for the newest run of a series, whichever run of it the id names.
func (c Caller) Latest(ctx context.Context, id string) (api.Run, error) {
	ctx = c.within(ctx)
	if err := c.check(view); err != nil {
		return api.Run{}, err
	}
	id, err := reins.Internal(sibling.Key{}).Latest(ctx, c.server.engine, id)
	if err != nil {
		return api.Run{}, err
	}
	return c.Get(ctx, id)
}

func (s *Server) getRun(ctx context.Context, c Caller, in *params.OfRun) (*reply[api.Run], error) {
	return replying(c.Get(ctx, in.Run))
}

// receiptGrace is how long a decision's job goes on after its caller has left. Nearly all
// decisions are journaled by then, and so need no receipt.
const receiptGrace = time.Second

// An action does something to a run that exists, through the engine that it is given.
type action func(context.Context, *reins.Engine) (*reins.Info, error)

// act does an action as a job. It returns once the action is on disk, and the run has
// paused or ended or wait has passed.
func (c Caller) act(ctx context.Context, run string, wait time.Duration, do action) (api.Run, error) {
	info, err := c.awaitAction(ctx, run, wait, do)
	if err != nil {
		return api.Run{}, err
	}
	return c.visibleRun(info), nil
}

// awaitAction is [Caller.act] with nothing withheld.
func (c Caller) awaitAction(ctx context.Context, run string, wait time.Duration, do action) (*reins.Info, error) {
	return c.awaitJob(ctx, wait, func(ctx context.Context, j *job) (*reins.Info, error) {
		options := sibling.Options{OnStored: func() { j.markStored(run, true) }}
		return do(ctx, reins.Internal(sibling.Key{}).WithOptions(c.server.engine, options))
	})
}

// awaitJob does a job under the memory budget for decisions, and returns as [Server.await] does.
func (c Caller) awaitJob(ctx context.Context, wait time.Duration, do func(context.Context, *job) (*reins.Info, error)) (*reins.Info, error) {
	s := c.server
	hold := s.memory.Open(inflight.Deciding, c.person())
	defer hold.Release()
	ctx = inflight.With(ctx, hold)
	j, err := s.jobs.start(ctx, func(ctx context.Context, j *job) (*reins.Info, error) {
		info, err := do(ctx, j)
		if closed(j.stored) && ctx.Err() == nil {
			s.logError("run "+j.run+" was cut off", err)
		}
		return info, err
	})
	if err != nil {
		return nil, err
	}
	defer s.jobs.abandon(j, receiptGrace)
	return s.await(ctx, j, min(wait, LongestWait))
}

// These bound the reply to a decision or an event, so that its cost does not grow with the run.
const (
	mostOpenListed  = 100
	mostStepsListed = 1000
)

// shortenedRun is [Caller.visibleRun] with the lists of an open run cut to those bounds.
func (c Caller) shortenedRun(info *reins.Info) api.Run {
	isLong := max(len(info.Requests), len(info.Waits), len(info.Children)) > mostOpenListed || max(len(info.Steps), len(info.Effects)) > mostStepsListed
	if !isLong || info.Status.Ended() {
		return c.visibleRun(info)
	}
	short := *info
	short.Requests, short.Waits, short.Children = firstOpen(info.Requests), firstOpen(info.Waits), firstOpen(info.Children)
	short.Steps, short.Effects = lastSteps(info.Steps), lastSteps(info.Effects)
	run := c.visibleRun(&short)
	run.Shortened = true
	return run
}

func firstOpen[T any](list []T) []T { return list[:min(len(list), mostOpenListed)] }

func lastSteps(list []string) []string { return list[max(len(list)-mostStepsListed, 0):] }

// Cancel stops a run. It returns once that is on disk, and the run has ended or wait has passed.
func (c Caller) Cancel(ctx context.Context, run, reason string, wait time.Duration) (api.Run, error) {
	ctx = c.within(ctx)
	if err := cmp.Or(c.check(operate), c.checkSizes(nil, reason)); err != nil {
		return api.Run{}, err
	}
	return c.act(ctx, run, wait, func(ctx context.Context, e *reins.Engine) (*reins.Info, error) {
		return e.Cancel(ctx, run, c.decision(reason))
	})
}

func (s *Server) cancelRun(ctx context.Context, c Caller, in *struct {
	params.OfRun
	params.Waiting
	Body *api.Reason
},
) (*reply[api.Run], error) {
	return withWait(in.Waiting, func(wait time.Duration) (api.Run, error) {
		return c.Cancel(ctx, in.Run, cmp.Or(in.Body, &api.Reason{}).Reason, wait)
	})
}

func (s *Server) resolveRun(ctx context.Context, c Caller, in *struct {
	params.OfRun
	params.Waiting
	Body api.Resolution
},
) (*reply[api.Run], error) {
	res := reins.Resolution{Action: in.Body.Action, Output: in.Body.Output, Writes: in.Body.Writes, Code: in.Body.Code, Decision: c.decision(in.Body.Reason)}
	return withWait(in.Waiting, func(wait time.Duration) (api.Run, error) {
		return c.act(ctx, in.Run, wait, func(ctx context.Context, e *reins.Engine) (*reins.Info, error) {
			return e.Resolve(ctx, in.Run, res)
		})
	})
}

// resumeRun stores nothing that it could acknowledge, so it stays until the run pauses,
// ends, is delayed or is queued.
func (s *Server) resumeRun(ctx context.Context, c Caller, in *params.OfRun) (*reply[api.Run], error) {
	return replying(c.act(ctx, in.Run, 0, func(ctx context.Context, e *reins.Engine) (*reins.Info, error) {
		return reins.Internal(sibling.Key{}).WithOptions(e, sibling.Options{Sweep: true}).Resume(ctx, in.Run)
	}))
}
