package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
	"github.com/reins/reins/server/internal/push"
)

type eventsInput struct {
	params.OfRun
	params.Resuming
	Follow bool `query:"follow" default:"true" doc:"Stay until the run ends"`
	Values bool `query:"values" default:"true" doc:"Give each event's value"`
}

func (s *Server) addEvents(r registry) {
	add(r, get("/runs/{run}/events", "follow-run", view, "Stream a run's events; 204 means that it has ended and has no more"), s.events,
		streams[api.Event](r, "Server-sent events, each with its index as id and this as data"))
}

func (s *Server) events(ctx context.Context, c Caller, in *eventsInput) (*huma.StreamResponse, error) {
	info, err := s.engine.Get(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	if info.Status.Ended() && in.Index() >= info.Events {
		return noMoreEvents(), nil
	}
	run := c.follows(info)
	return eventStream(ctx, "", func(e api.Event) int { return e.Index }, func(ctx context.Context) iter.Seq2[api.Event, error] {
		return func(yield func(api.Event, error) bool) {
			c.events(ctx, run, in.Index(), in.Follow)(func(e api.Event, err error) bool {
				if !in.Values {
					e.Value = nil
				}
				return yield(e, err)
			})
		}
	}), nil
}

// streams documents a response of server-sent events whose data is a T.
func streams[T any](r registry, what string) func(*huma.Operation) {
	return func(op *huma.Operation) {
		responds("text/event-stream", what)(op)
		op.Responses["200"].Content["text/event-stream"].Schema = r.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	}
}

// noMoreEvents has the status that stops a browser from connecting again.
func noMoreEvents() *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		_, w := humago.Unwrap(hc)
		w.WriteHeader(http.StatusNoContent)
	}}
}

// eventStream sends items as server-sent events. If they all go out, the lines of last follow, if it has any.
func eventStream[T any](ctx context.Context, last string, index func(T) int, items func(context.Context) iter.Seq2[T, error]) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		_, w := humago.Unwrap(hc)
		ctx, out := push.Open(ctx, w)
		defer out.Close()
		out.Send("retry: 1000")
		for item, err := range items(ctx) {
			if errors.Is(err, ErrStopping) {
				return // The client connects again.
			} else if err != nil {
				out.SendJSON("event: problem", ProblemOf(err))
				return
			}
			out.SendJSON(fmt.Sprint("id: ", index(item)), item)
		}
		if last != "" {
			out.Send(last)
		}
	}}
}
