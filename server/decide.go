package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/server/api"
)

// MayDecide reports whether the caller has what a request's role asks for. The
// request's [reins.Need] may still refuse them.
func (c Caller) MayDecide(p reins.Pending) bool {
	if c.agent {
		return p.Schema != nil && len(p.Needs) == 0 && p.Role == AgentRole && slices.Contains(c.roles, AgentRole)
	}
	return p.Allows(c.roles)
}

// Approve says yes to an approval. It returns once that is on disk, and the run
// has paused or ended or wait has passed.
func (c Caller) Approve(ctx context.Context, request string, v api.Verdict, wait time.Duration) (api.Run, error) {
	return c.decide(ctx, request, api.Answer{Verdict: v}, wait, (*reins.Engine).Approve)
}

// Reject is like [Caller.Approve], and says no.
func (c Caller) Reject(ctx context.Context, request string, v api.Verdict, wait time.Duration) (api.Run, error) {
	return c.decide(ctx, request, api.Answer{Verdict: v}, wait, (*reins.Engine).Reject)
}

// Answer is like [Caller.Approve] for a typed request.
func (c Caller) Answer(ctx context.Context, request string, a api.Answer, wait time.Duration) (api.Run, error) {
	return c.decide(ctx, request, a, wait, func(e *reins.Engine, ctx context.Context, request string, d reins.Decision) (*reins.Info, error) {
		return e.Answer(ctx, request, a.Answer, d)
	})
}

type decider func(*reins.Engine, context.Context, string, reins.Decision) (*reins.Info, error)

func (c Caller) decide(ctx context.Context, request string, a api.Answer, wait time.Duration, decide decider) (api.Run, error) {
	ctx = c.within(ctx)
	if err := cmp.Or(c.check(view), c.checkSizes(a.Answer, a.Reason)); err != nil {
		return api.Run{}, err
	}
	run, err := c.authorize(ctx, request)
	if err != nil {
		return api.Run{}, err
	}
	d := c.decision(a.Reason)
	d.Saw = a.Saw
	info, err := c.awaitAction(ctx, run, wait, func(ctx context.Context, e *reins.Engine) (*reins.Info, error) { return decide(e, ctx, request, d) })
	if err != nil {
		return api.Run{}, err
	}
	return c.shortenedRun(info), nil
}

// authorize returns the run of a request that the caller may try to decide.
func (c Caller) authorize(ctx context.Context, request string) (run string, _ error) {
	if c.agent { // The engine cannot tell an agent from a person, so this check reads the journal and not the index.
		p, err := c.server.engine.Request(ctx, request)
		switch {
		case err != nil || c.MayDecide(p):
			return p.Run, err
		case p.Schema != nil && len(p.Needs) == 0 && p.Role == AgentRole:
			return "", c.missingRole(request, p.Role)
		}
		return "", reins.Errorf(reins.ErrForbidden, "request %s is for a person with the role %q, and no agent can decide it", request, cmp.Or(p.Role, reins.DefaultRole))
	}
	row, err := c.server.journal.Store().Request(ctx, request)
	if err != nil {
		return "", fmt.Errorf("request %.100s: %w", request, err)
	}
	// The engine checks the role again. This check keeps a caller without it from learning a digest.
	if !c.MayDecide(reins.Pending{Role: row.Role}) {
		return "", c.missingRole(request, row.Role)
	}
	return row.Run, nil
}

func (c Caller) missingRole(request, role string) error {
	return reins.Errorf(reins.ErrForbidden, "request %s needs the role %q, which %s does not have", request, cmp.Or(role, reins.DefaultRole), c.name)
}
