package server

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

// addRequests asks only for the right to view, because the engine checks that a caller
// has a request's own role.
func (s *Server) addRequests(r registry) {
	add(r, get("/requests", "list-requests", view, "List the requests that wait, oldest first"), s.listRequests)
	add(r, get("/requests/{request}", "get-request", view, "Get a request that waits"), s.getRequest)
	add(r, post("/requests/{request}/approve", "approve", view, "Approve, with the request's role"), verdict(Caller.Approve).serve)
	add(r, post("/requests/{request}/reject", "reject", view, "Refuse, with the request's role"), verdict(Caller.Reject).serve)
	add(r, post("/requests/{request}/answer", "answer", view, "Answer, with the request's role"), s.answer)
}

func (s *Server) listRequests(ctx context.Context, c Caller, q *struct {
	Role  string `query:"role"`
	After string `query:"after" doc:"The next of the page before"`
	Limit int    `query:"limit" minimum:"1" maximum:"500" default:"50"`
},
) (*reply[api.Requests], error) {
	page := api.Requests{Requests: []api.Request{}}
	if q.After != "" {
		if _, err := s.journal.Store().Request(ctx, q.After); err != nil {
			return nil, fmt.Errorf("after: %w", err)
		}
	}
	for p, err := range s.engine.Inbox(ctx, journal.RequestFilter{Role: q.Role, After: q.After}) {
		if len(page.Requests) == q.Limit {
			page.Next = page.Requests[q.Limit-1].ID
			break
		}
		var request api.Request
		if err == nil {
			request, err = s.describeRequest(ctx, c, p)
		}
		if err == nil {
			page.Requests = append(page.Requests, request)
		} else if len(page.Problems) < q.Limit {
			page.Problems = append(page.Problems, err.Error())
		}
	}
	return &reply[api.Requests]{Body: page}, nil
}

func (s *Server) describeRequest(ctx context.Context, c Caller, p reins.Pending) (api.Request, error) {
	run, err := s.journal.Store().Run(ctx, p.Run)
	request := c.visibleRequest(p, run.Flow)
	request.Tenant = run.Tenant
	return request, err
}

func (s *Server) getRequest(ctx context.Context, c Caller, in *params.OfRequest) (*reply[api.Request], error) {
	return replying(c.Request(ctx, in.Request))
}

// RunOf returns the id of a request's run, whatever has become of the request.
func (c Caller) RunOf(ctx context.Context, request string) (string, error) {
	ctx = c.within(ctx)
	if err := c.check(view); err != nil {
		return "", err
	}
	row, err := c.server.journal.Store().Request(ctx, request)
	if err != nil {
		return "", fmt.Errorf("request %.100s: %w", request, err)
	}
	return row.Run, nil
}

// Request returns a request that waits. For any other, its error says what became of it.
func (c Caller) Request(ctx context.Context, id string) (api.Request, error) {
	ctx = c.within(ctx)
	if err := c.check(view); err != nil {
		return api.Request{}, err
	}
	p, err := c.server.engine.Request(ctx, id)
	if err != nil {
		return api.Request{}, err
	}
	return c.server.describeRequest(ctx, c, p)
}

// A verdict is [Caller.Approve] or [Caller.Reject].
type verdict func(Caller, context.Context, string, api.Verdict, time.Duration) (api.Run, error)

func (decide verdict) serve(ctx context.Context, c Caller, in *struct {
	params.OfRequest
	params.Waiting
	Body *api.Verdict
},
) (*reply[api.Run], error) {
	return withWait(in.Waiting, func(wait time.Duration) (api.Run, error) {
		return decide(c, ctx, in.Request, *cmp.Or(in.Body, &api.Verdict{}), wait)
	})
}

func (s *Server) answer(ctx context.Context, c Caller, in *struct {
	params.OfRequest
	params.Waiting
	Body api.Answer
},
) (*reply[api.Run], error) {
	return withWait(in.Waiting, func(wait time.Duration) (api.Run, error) { return c.Answer(ctx, in.Request, in.Body, wait) })
}

// Decided reports whether the caller has decided one of a run's requests and
// given a reason with this first line. An answer that is sent twice can thus be told from the next.
func (c Caller) Decided(ctx context.Context, run, line string) (bool, error) {
	ctx = c.within(ctx)
	if err := c.check(view); err != nil {
		return false, err
	}
	for e, err := range c.server.engine.Events(ctx, run, reins.Watch{}) {
		if err != nil {
			return false, err
		}
		if e.Kind != reins.RequestClosed || e.Decision == nil {
			continue
		}
		if c.made(e.Decision) && strings.HasPrefix(e.Decision.Reason+"\n", line+"\n") {
			return true, nil
		}
	}
	return false, nil
}
