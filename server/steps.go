package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/model"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

func (s *Server) addSteps(r registry) {
	add(r, get("/runs/{run}/step", "get-step", view, "Give a step's input and output, to those who may see the run's data"), s.getStep)
	add(r, get("/runs/{run}/transcript", "get-transcript", view, "Give the calls to models and tools, to those who may see the run's data"), s.getTranscript)
}

// history returns a run and its events, if the caller may see its data.
func (s *Server) history(ctx context.Context, c Caller, run string) (*reins.Info, []reins.Event, error) {
	info, err := s.engine.Get(ctx, run)
	if err != nil {
		return nil, nil, err
	}
	if !c.maySee(info.Requester) {
		return nil, nil, c.check(inspect)
	}
	events := make([]reins.Event, 0, info.Events)
	for e, err := range s.engine.Events(ctx, run, reins.Watch{}) {
		if err != nil {
			return nil, nil, err
		}
		events = append(events, e)
	}
	return info, events, nil
}

// mostStepEvents bounds a step's events. The pieces of its replies are left out, since they would crowd out the rest.
const mostStepEvents = 100

func (s *Server) getStep(ctx context.Context, c Caller, in *struct {
	params.OfRun
	Address string `query:"address" maxLength:"2000" doc:"Such as review[2]/lint, or lint#key for a call; none means the run itself"`
},
) (*reply[api.Step], error) {
	info, events, err := s.history(ctx, c, in.Run)
	if err != nil {
		return nil, err
	}
	step := api.Step{Events: []api.Event{}}
	for _, e := range slices.Backward(events) {
		if e.Address == in.Address && e.Kind != reins.Said && len(step.Events) < mostStepEvents {
			step.Events = append(step.Events, c.visibleEvent(e, true))
		}
	}
	slices.Reverse(step.Events)
	step.Input, step.Output, err = runview.Values(info.Shape, events, in.Address)
	return replying(step, err)
}

// getTranscript gives each message once. A run's account, by contrast, repeats the
// conversation for each call.
func (s *Server) getTranscript(ctx context.Context, c Caller, in *struct {
	params.OfRun
	After int `query:"after" minimum:"0" doc:"How many turns to pass over"`
	Limit int `query:"limit" minimum:"1" maximum:"500" default:"50"`
},
) (*reply[api.Transcript], error) {
	_, events, err := s.history(ctx, c, in.Run)
	if err != nil {
		return nil, err
	}
	exchanges, err := agent.Exchanges(runview.Each(events))
	if err != nil {
		return nil, problem(http.StatusConflict, "no_transcript", "the prompts cannot be rebuilt: %v", err)
	}
	calls, err := runview.SentCalls(runview.Each(events))
	if err != nil {
		return nil, err
	}
	page := api.Transcript{Turns: []api.Turn{}, Total: len(exchanges)}
	previous := map[string]model.Request{} // It holds each caller's latest request to a model.
	for i, x := range exchanges {
		if len(page.Turns) == in.Limit {
			break
		}
		caller := address.Caller(x.Address)
		if i >= in.After {
			page.Turns = append(page.Turns, turnOf(x, calls[i].Spend, previous[caller]))
		}
		if x.Tool == "" {
			previous[caller] = x.Request
		}
	}
	return replying(page, nil)
}

// turnOf describes an exchange, without what it repeats of its caller's previous request.
func turnOf(x *agent.Exchange, spend reins.Spend, previous model.Request) api.Turn {
	earlier := runview.SharedMessages(previous.Messages, x.Request.Messages)
	turn := api.Turn{
		Address: x.Address, Model: x.Model, Messages: x.Request.Messages[earlier:], Earlier: earlier,
		Tool: x.Tool, Arguments: x.Arguments, Response: x.Response, Err: x.Err,
		Money: spend.Money, Estimated: spend.Estimated, Unpriced: spend.Unpriced > 0, Time: spend.Time,
	}
	if x.Request.System != previous.System {
		turn.System = x.Request.System
	}
	return turn
}
