package server

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/server/internal/params"
)

func (s *Server) addState(r registry) {
	add(r, get("/runs/{run}/state", "get-state", view, "Give what the newest run of a series has published, to those who may see its data"),
		func(ctx context.Context, c Caller, in *params.OfRun) (*reply[reins.State], error) {
			return replying(c.State(ctx, in.Run))
		})
}

// State is [reins.Engine.State] for a caller who may see the run's data. For an auditor it
// reads nothing of the journal, and for an operator only who started the run.
func (c Caller) State(ctx context.Context, run string) (reins.State, error) {
	ctx = c.within(ctx)
	if err := c.checkSeesData(); err != nil {
		return reins.State{}, err
	}
	state, err := c.server.engine.State(ctx, run)
	if err != nil || c.may(inspect) {
		return state, err
	}
	requester, err := c.server.requesterOf(ctx, state.Run)
	if err != nil {
		return reins.State{}, err
	}
	if !c.maySee(requester) {
		return reins.State{}, c.check(inspect)
	}
	return state, nil
}

// requesterOf reads a run's first event, and no more.
func (s *Server) requesterOf(ctx context.Context, run string) (*reins.Decision, error) {
	for started, err := range s.engine.Events(ctx, run, reins.Watch{}) {
		return started.Decision, err
	}
	return nil, nil
}
