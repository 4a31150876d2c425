package server

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

func (s *Server) flow(name string) (Flow, error) {
	i := slices.IndexFunc(s.flows, func(f Flow) bool { return f.Name() == name })
	if i < 0 {
		return Flow{}, fmt.Errorf("flow %.100q: %w", name, journal.ErrNotFound)
	}
	return s.flows[i], nil
}

// Start starts a run, and returns once it is on disk and either it has paused or
// ended, or wait has passed. The run goes on after ctx ends. If its flow is at
// [Limits.Runs] it is queued. Start fails with [ErrOverloaded] past [Limits.Backlog],
// and with [ErrStopping]. The run belongs to the tenant of ctx.
func (s *Server) Start(ctx context.Context, sub Submission, wait time.Duration) (info *reins.Info, existing bool, _ error) {
	ctx = reins.WithTenant(ctx, reins.TenantOf(ctx)) // No other tenant's run can answer for this start.
	flow, err := s.flow(sub.Flow)
	if err != nil {
		return nil, false, err
	}
	if s.jobs.stopping.Err() != nil { // A client that is told this tries another server.
		return nil, false, ErrStopping
	}
	if s.jobs.advancesAtLeast(s.config.Limits.Runs) {
		return nil, false, ErrOverloaded
	}
	if err := s.checkBacklog(ctx, sub.Flow); err != nil {
		return nil, false, err
	}
	hold, err := s.holdForInput(ctx, sub.Input)
	if err != nil {
		return nil, false, err
	}
	defer hold.Release()
	j, err := s.jobs.start(inflight.With(ctx, hold), func(ctx context.Context, j *job) (*reins.Info, error) {
		info, existing, err := s.startOf(flow)(ctx, sub, j.markStored)
		if err == nil {
			j.markStored(info.Run, existing)
		} else if closed(j.stored) && ctx.Err() == nil {
			s.logError("run "+j.run+" was cut off", err)
		}
		return info, err
	})
	if err != nil {
		return nil, false, err
	}
	defer s.jobs.abandon(j, 0)
	info, err = s.await(ctx, j, wait)
	if err != nil {
		return nil, false, err
	}
	return info, j.existing, nil
}

// A startFunc is the type of [Flow.Start].
type startFunc = func(ctx context.Context, sub Submission, stored func(run string, existing bool)) (*reins.Info, bool, error)

// defaultStart returns how runs are started for a flow that has no Start of its own.
func (s *Server) defaultStart(flow Flow) startFunc {
	return func(ctx context.Context, sub Submission, stored func(string, bool)) (_ *reins.Info, _ bool, err error) {
		if sub.File != "" {
			sub.Input, err = textfile.ToJSON(sub.File, sub.Input)
			if err != nil {
				return nil, false, reins.Errorf(reins.ErrInvalid, "%w", err)
			}
		}
		if sub.Options.Message != nil {
			name, err := flow.UniqueOf(sub.Input)
			if err != nil {
				return nil, false, err
			}
			sub.Options.Unique = cmp.Or(name, sub.Options.Unique)
		}
		started, err := s.engine.Start(ctx, flow.AnyFlow, sub.Input, &sub.Options)
		if err != nil {
			return nil, false, err
		}
		stored(started.ID, started.Earlier > 0)
		info, err := started.Info(ctx)
		return info, started.Earlier > 0, err
	}
}

// RunID returns the id that a key stands for in a scope, such as a caller or a
// trigger. Starting a run under it a second time returns the first.
func (s *Server) RunID(scope, key string) string {
	return "k" + hex.EncodeToString(s.journal.Digest("run id", scope, key)[:12])
}

// Start is [Server.Start] in the caller's name. Of the options it takes only ID,
// Again, Centre, Thread, Stream and the requester's Reason. The same key from the same caller
// returns the same run, or fails with [reins.ErrIDTaken] for another input.
func (c Caller) Start(ctx context.Context, sub Submission, key string, wait time.Duration) (api.Run, error) {
	ctx = c.within(ctx)
	asked := sub.Options
	if err := cmp.Or(c.check(operate), c.checkSizes(sub.Input, asked.Requester.Reason)); err != nil {
		return api.Run{}, err
	}
	if len(key) > longestKey {
		return api.Run{}, reins.Errorf(reins.ErrInvalid, "the key is over %d bytes", longestKey)
	}
	sub.Options = reins.RunOptions{ID: asked.ID, Again: asked.Again, Centre: asked.Centre, Requester: c.decision(asked.Requester.Reason)}
	sub.Options.Thread, sub.Options.Stream = asked.Thread, asked.Stream
	if c.agent && asked.Thread != "" {
		if err := c.KeepToOwnThread(ctx, asked.Thread); err != nil {
			return api.Run{}, err
		}
	}
	if key != "" {
		sub.Options.ID = cmp.Or(asked.ID, c.RunID(ctx, key))
	}
	info, existing, err := c.server.Start(ctx, sub, min(wait, LongestWait))
	if err != nil {
		return api.Run{}, err
	}
	run := c.visibleRun(info)
	run.Existing = existing
	return run, nil
}

// Written returns the submission for an input that has come as text. If the flow takes
// such a string, the text is the input. If the flow takes an object with one field for
// prose, the text is that field. Otherwise the text is read as a file.
func (c Caller) Written(flow, text string) Submission {
	asFile := Submission{Flow: flow, Input: []byte(text), File: "the input"}
	if !c.may(operate) {
		return asFile
	}
	f, err := c.server.flow(flow)
	if err != nil {
		return asFile // Start then says what is wrong.
	}
	quoted, _ := json.Marshal(text)
	inputSchema, err := f.InputSchema()
	if err == nil && schema.Check(inputSchema, quoted) == nil {
		return Submission{Flow: flow, Input: quoted}
	}
	input, err := schema.NewTextInput(inputSchema, nil)
	if err != nil || !input.InField() || strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text)) {
		return asFile
	}
	return Submission{Flow: flow, Input: input.Holding(text)}
}

// RunID returns the id under which [Caller.Start] starts a run for a key.
func (c Caller) RunID(ctx context.Context, key string) string {
	if c.server == nil {
		return ""
	}
	scope := "caller "
	if c.local != nil {
		scope = "local "
	}
	if tenant := reins.TenantOf(c.within(ctx)); tenant != "" {
		scope = "tenant " + tenant + " " + scope
	}
	return c.server.RunID(scope+c.person(), key)
}

type startReply struct {
	Status int
	Body   api.Run
}

func created(op *huma.Operation) { op.DefaultStatus = http.StatusCreated }

// withKnownQuery refuses a query parameter that an operation does not have. An upload takes its
// options in the query, so a caller may well put "thread" there and get a run in no thread.
func withKnownQuery(op *huma.Operation) { op.RejectUnknownQueryParameters = true }

func (s *Server) startRun(ctx context.Context, c Caller, in *struct {
	params.Starting
	Body api.Start
},
) (*startReply, error) {
	return submit(ctx, c, in.Starting, in.Body, Submission{Flow: in.Body.Flow, Input: payloadOf(ctx)})
}

type uploadInput struct {
	params.Starting
	Flow    string `path:"flow"`
	Name    string `query:"name" maxLength:"200" doc:"The file's name, for errors"`
	ID      string `query:"id"`
	Centre  string `query:"centre"`
	Again   bool   `query:"again"`
	Reason  string `query:"reason" maxLength:"4000"`
	Thread  string `query:"thread"`
	Stream  bool   `query:"stream"`
	Text    bool   `query:"text" doc:"The body is a message, for a flow that takes a string or has one field for prose"`
	RawBody []byte `contentType:"application/octet-stream"`
}

func (s *Server) upload(ctx context.Context, c Caller, in *uploadInput) (*startReply, error) {
	asked := api.Start{Flow: in.Flow, ID: in.ID, Centre: in.Centre, Again: in.Again, Reason: in.Reason, Thread: in.Thread, Stream: in.Stream}
	sub := Submission{Flow: in.Flow, Input: payloadOf(ctx), File: cmp.Or(in.Name, "the input")}
	if in.Text {
		text, err := textfile.Text(sub.File, sub.Input)
		if err != nil {
			return nil, reins.Errorf(reins.ErrInvalid, "%w", err)
		}
		sub = c.Written(in.Flow, string(text))
	}
	isMisread := in.Text && sub.File != "" && !json.Valid(sub.Input)
	reply, err := submit(ctx, c, in.Starting, asked, sub)
	if isMisread && errors.Is(err, reins.ErrInvalid) {
		return nil, reins.Errorf(reins.ErrInvalid, "%w; a message alone cannot fill the input of %s, so send the whole input as JSON", err, in.Flow)
	}
	return reply, err
}

// submit starts a run with the options that were asked for.
func submit(ctx context.Context, c Caller, in params.Starting, asked api.Start, sub Submission) (*startReply, error) {
	wait, err := parseWait(in.Wait)
	if err != nil {
		return nil, err
	}
	sub.Options = reins.RunOptions{ID: asked.ID, Centre: asked.Centre, Again: asked.Again, Thread: asked.Thread, Stream: asked.Stream, Requester: c.decision(asked.Reason)}
	run, err := c.Start(ctx, sub, in.Key, wait)
	if run.Existing {
		return &startReply{Status: http.StatusOK, Body: run}, nil
	}
	return &startReply{Status: http.StatusCreated, Body: run}, err
}
