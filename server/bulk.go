package server

import (
	"cmp"
	"context"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

// resumeWait is how long one of many resumed runs is followed. A resume stores nothing
// to acknowledge, and the run goes on in the server's worker afterwards.
const resumeWait = 5 * time.Second

func (s *Server) addBulk(r registry) {
	add(r, post("/runs/{run}/retry", "retry-run", operate, "Continue a failed run from the step that failed"), s.retryRun)
	for action, summary := range map[bulk.Action]string{
		bulk.Retry:   "Retry many failed runs",
		bulk.Resolve: "Resolve many parked runs",
		bulk.Cancel:  "Cancel many runs",
		bulk.Resume:  "Resume many runs that are parked or have work to do",
	} {
		op := post("/runs/"+string(action), string(action)+"-runs", operate, summary)
		add(r, op, func(ctx context.Context, c Caller, in *struct{ Body api.Selection }) (*reply[api.RunResults], error) {
			return replying(c.applyToAll(ctx, action, in.Body))
		})
	}
}

func (s *Server) retryRun(ctx context.Context, c Caller, in *struct {
	params.OfRun
	params.Waiting
	Body *api.Reason
},
) (*reply[api.Run], error) {
	order := bulk.Order{Action: bulk.Retry, Decision: c.decision(cmp.Or(in.Body, &api.Reason{}).Reason)}
	return withWait(in.Waiting, func(wait time.Duration) (api.Run, error) { return c.apply(ctx, order, in.Run, wait) })
}

// apply carries an order out on one run, as [Caller.act] does.
func (c Caller) apply(ctx context.Context, o bulk.Order, run string, wait time.Duration) (api.Run, error) {
	return c.act(ctx, run, wait, func(ctx context.Context, e *reins.Engine) (*reins.Info, error) {
		if o.Action == bulk.Resume && c.server.jobs.hasWorker {
			limited, cancel := context.WithTimeout(ctx, resumeWait)
			defer cancel()
			ctx = limited
		}
		return o.Apply(ctx, e, run)
	})
}

func (c Caller) applyToAll(ctx context.Context, action bulk.Action, in api.Selection) (api.RunResults, error) {
	if in.Action != "" && action != bulk.Resolve {
		return api.RunResults{}, reins.Errorf(reins.ErrInvalid, "an action goes only with resolve")
	}
	order := bulk.Order{
		Action: action, Selector: bulk.Selector{Runs: in.Runs, Flow: in.Flow, Code: in.Code, Since: in.Since},
		Decision: c.decision(in.Reason), Resolution: reins.Resolution{Action: in.Action}, DryRun: in.DryRun,
	}
	runs, err := bulk.Select(ctx, c.server.engine, order)
	if err != nil {
		return api.RunResults{}, err
	}
	all, positions := api.RunResults{Results: make([]api.RunResult, len(runs))}, positionsOf(runs)
	for res := range bulk.Each(ctx, runs, func(ctx context.Context, id string) (*reins.Info, error) {
		run, err := c.apply(ctx, order, id, 0)
		return &run.Info, err
	}) {
		if res.Err != nil {
			all.Results[positions[res.Run]] = api.RunResult{Run: res.Run, Problem: ProblemOf(res.Err)}
			all.Refused++
		} else {
			all.Results[positions[res.Run]] = api.ResultOf(res.Info)
		}
	}
	return all, nil
}

func positionsOf(runs []string) map[string]int {
	positions := make(map[string]int, len(runs))
	for i, run := range runs {
		positions[run] = i
	}
	return positions
}
