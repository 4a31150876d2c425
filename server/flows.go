package server

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/reins/reins"
	"github.com/reins/reins/design"
	"github.com/reins/reins/diagram"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

func drawing(shape json.RawMessage, events iter.Seq2[reins.Event, error], format diagram.Format) (*document, error) {
	text, err := diagram.Draw(shape, events, format)
	if format == diagram.SVG {
		return &document{Type: "image/svg+xml", Body: []byte(text)}, err
	}
	return &document{Type: "text/plain; charset=utf-8", Body: []byte(text)}, err
}

func (s *Server) addFlows(r registry) {
	drawn := responds("image/svg+xml", "The drawing")
	add(r, get("/flows", "list-flows", view, "List the flows that can be started"), s.listFlows)
	add(r, get("/flows/{flow}", "get-flow", view, "Describe a flow"), s.getFlow)
	add(r, get("/flows/{flow}/graph", "draw-flow", view, "Draw a flow"), s.drawFlow, drawn)
	add(r, get("/runs/{run}/graph", "draw-run", view, "Draw a run, with its route marked"), s.drawRun, drawn)
}

// describeFlow works out the worst case on the engine's model, unless the flow has its own Describe.
func (c Caller) describeFlow(f Flow) api.Flow {
	about := api.Flow{Name: f.Name(), Version: f.Version(), Rules: append([]string{}, f.Rules()...), Files: []string{".json", ".yaml", ".yml"}}
	about.Schema, _ = f.InputSchema() // A type with no schema can still be sent.
	about.OutputSchema, _ = f.OutputSchema()
	about.Converses = converses(f.AnyFlow)
	if f.Describe != nil {
		f.Describe(&about)
		if about.Problem != "" && !c.may(operate) {
			about.Problem = "its settings are at fault; an operator can see why"
		}
		return about
	}
	m := c.server.engine.Model()
	if worst, err := design.WorstCase(f.AnyFlow, m, reins.Budget{}); err == nil {
		about.Worst = &worst
	}
	if f.UsesModel() {
		about.Model = m.Name()
	}
	return about
}

// Flows describes the flows that can be started.
func (c Caller) Flows() ([]api.Flow, error) {
	if err := c.check(view); err != nil {
		return nil, err
	}
	flows := []api.Flow{}
	for _, f := range c.server.flows {
		flows = append(flows, c.describeFlow(f))
	}
	return flows, nil
}

// Flow describes one of [Caller.Flows].
func (c Caller) Flow(name string) (api.Flow, error) {
	if err := c.check(view); err != nil {
		return api.Flow{}, err
	}
	f, err := c.server.flow(name)
	if err != nil {
		return api.Flow{}, err
	}
	return c.describeFlow(f), nil
}

func (s *Server) listFlows(_ context.Context, c Caller, _ *struct{}) (*reply[api.Flows], error) {
	flows, err := c.Flows()
	return replying(api.Flows{Flows: flows}, err)
}

func (s *Server) getFlow(_ context.Context, c Caller, in *params.OfFlow) (*reply[api.Flow], error) {
	return replying(c.Flow(in.Flow))
}

func (s *Server) drawFlow(_ context.Context, _ Caller, in *struct {
	params.OfFlow
	params.Drawing
},
) (*document, error) {
	f, err := s.flow(in.Flow)
	if err != nil {
		return nil, err
	}
	return drawing(f.Shape(), nil, in.Format)
}

func (s *Server) drawRun(ctx context.Context, _ Caller, in *struct {
	params.OfRun
	params.Drawing
},
) (*document, error) {
	info, err := s.engine.Get(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	if info.Shape == nil {
		return nil, reins.Errorf(reins.ErrInvalid, "%s is an act, which has no graph", in.Run)
	}
	return drawing(info.Shape, s.engine.Events(ctx, in.Run, reins.Watch{}), in.Format)
}
