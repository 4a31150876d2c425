package server

import (
	"context"
	"errors"
	"mime"

	"github.com/danielgtaylor/huma/v2"

	"github.com/reins/reins/audit"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

func (s *Server) addEvidence(r registry) {
	add(r, get("/runs/{run}/verification", "verify-run", view, "Check a run's journal"), s.verifyRun)
	add(r, get("/runs/{run}/account", "read-run", view, "Give every prompt, call, decision and hash, to those who may see the run's data"),
		s.readRun, responds("application/json", "What \"reins show --full --json\" prints"))
	add(r, get("/runs/{run}/export", "export-run", inspect, "Export a run as a bundle"), s.exportRun, responds("text/plain", "The bundle"))
}

func (s *Server) verifyRun(ctx context.Context, _ Caller, in *params.OfRun) (*reply[api.Verification], error) {
	run, err := s.journal.Store().Run(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	v := api.Verification{Records: run.Seq, Signed: len(run.Signature) > 0, Held: run.Held(), PublicKey: audit.KeyOf(s.journal).String()}
	err = s.engine.Verify(ctx, in.Run)
	v.Erased = errors.Is(err, journal.ErrErased)
	v.OK = err == nil || v.Erased
	if errors.Is(err, journal.ErrDamaged) {
		v.Problem = err.Error()
	} else if !v.OK {
		return nil, err
	}
	return &reply[api.Verification]{Body: v}, nil
}

func (s *Server) readRun(ctx context.Context, c Caller, in *params.OfRun) (*huma.StreamResponse, error) {
	if err := c.checkSeesData(); err != nil {
		return nil, err
	}
	report, err := audit.Read(ctx, s.journal, in.Run)
	if err != nil {
		return nil, err
	}
	if !c.maySee(report.Requester) {
		return nil, c.check(inspect)
	}
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		hc.SetHeader("Content-Type", "application/json")
		_ = report.WriteJSON(hc.BodyWriter()) // A write fails only if the client has gone.
	}}, nil
}

func (s *Server) exportRun(ctx context.Context, _ Caller, in *struct {
	params.OfRun
	Readable bool `query:"readable" doc:"Put in the run's data key, so that whoever has the bundle can read it"`
},
) (*document, error) {
	bundle, _, err := audit.Export(ctx, s.journal, in.Run, in.Readable)
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": in.Run + ".bundle"})
	return &document{Type: "text/plain; charset=utf-8", Disposition: disposition, Body: bundle}, err
}
