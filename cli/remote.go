package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/diagram"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// remote is a server as a [place].
type remote struct {
	*client.Client // It is set by connectServer.
	address, token string
}

// connectServer makes the client, and checks any name that was given with --as.
func (a *app) connectServer(ctx context.Context, as string) error {
	r := a.remote
	if r.token == "" {
		return errors.New("a server needs a token; set REINS_TOKEN, or give --token")
	}
	secret, err := a.tokenSecret(r.token)
	if err == nil {
		r.Client, err = client.New(r.address, secret)
	}
	if err != nil {
		return err
	}
	a.onServer = true
	if a.server != "" {
		a.serverURL = r.String()
	}
	var warning sync.Once
	r.Retrying = func(cause error) {
		warning.Do(func() { a.sayf("%s: %v; trying again for up to two minutes", a.name, cause) })
	}
	if as == "" {
		return nil
	}
	me, err := r.Me(ctx)
	if err != nil {
		return err
	}
	return sameHolder(me.Name, as)
}

// lost is the error of a command that cannot stay with its run on a server.
func (out *printer) lost(run string, cause error) error {
	if errors.Is(cause, context.Canceled) {
		cause = errors.New("interrupted")
	}
	return fmt.Errorf("%w; that does not stop run %s, and \"%s show %[2]s\" says where it stands", cause, run, out.command())
}

func (r *remote) Find(ctx context.Context, run string) error {
	_, err := r.Run(ctx, run)
	if errors.Is(err, journal.ErrErased) || errors.Is(err, journal.ErrDamaged) {
		return nil
	}
	return err
}

// flow describes one of the server's flows, or lists them in its error.
func (r *remote) flow(ctx context.Context, name string) (api.Flow, error) {
	flow, err := r.Flow(ctx, name)
	if !errors.Is(err, journal.ErrNotFound) {
		return flow, err
	}
	flows, err := r.Flows(ctx)
	unknown := &host.UnknownFlowError{Name: name, Owner: "the server"}
	for _, f := range flows {
		unknown.Known = append(unknown.Known, f.Name)
	}
	return flow, cmp.Or[error](err, unknown)
}

func (r *remote) DrawFlow(ctx context.Context, flow string, format diagram.Format) (string, error) {
	if _, err := r.flow(ctx, flow); err != nil {
		return "", err
	}
	return r.Client.DrawFlow(ctx, flow, format)
}

func (r *remote) DrawRun(ctx context.Context, run api.Run, format diagram.Format) (string, error) {
	return r.Client.DrawRun(ctx, run.Run, format)
}

func (r *remote) Export(ctx context.Context, run string, readable bool) ([]byte, *audit.Bundle, error) {
	data, err := r.Client.Export(ctx, run, readable)
	if err != nil {
		return nil, nil, err
	}
	b, err := audit.OpenBundle(ctx, data, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("the bundle from %s: %w", r, err)
	}
	return data, b, nil
}

func (r *remote) VerifyRuns(ctx context.Context, runs []string, each func(audit.Verdict)) (res audit.Result, _ error) {
	for _, run := range runs {
		v, err := r.Verify(ctx, run)
		if err != nil {
			return res, err
		}
		each(audit.Verdict{Run: run, OK: v.OK, Records: v.Records, Erased: v.Erased, Problem: v.Problem})
		res.Runs++
		res.Records += int(v.Records)
		if !v.OK {
			res.Failed++
		} else if v.Erased {
			res.Erased++
		}
	}
	return res, nil
}

func (r *remote) HasKeyOf(ctx context.Context, b *audit.Bundle) bool {
	v, err := r.Verify(ctx, b.Run)
	return err == nil && v.PublicKey == b.Key.String()
}

// partialAccount puts a report together from what a caller who is no auditor may read.
func (r *remote) partialAccount(ctx context.Context, id string) (_ *audit.Report, withheld bool, _ error) {
	run, err := r.Run(ctx, id)
	if err != nil {
		return nil, false, err
	}
	checked, err := r.Verify(ctx, id)
	if err == nil && !checked.OK {
		err = errors.New(checked.Problem)
	}
	report := &audit.Report{Info: &run.Info, Contents: audit.Readable, Held: checked.Held, Decisions: []audit.Event{}}
	if err != nil || run.Erased {
		report.Contents = audit.Erased
		return report, false, err
	}
	for e, err := range r.Events(ctx, id, reins.Watch{}) {
		if err != nil || e.Index > run.Events {
			return report, true, err
		}
		report.History = append(report.History, audit.Event(e))
		if runview.IsDecision(e.Event) {
			report.Decisions = append(report.Decisions, audit.Event(e))
		}
	}
	return report, true, nil
}

func (r *remote) Apply(ctx context.Context, o bulk.Order, run api.Run) (api.Run, error) {
	switch res, reason := o.Resolution, o.Decision.Reason; o.Action {
	case bulk.Retry:
		return r.Retry(ctx, run, reason)
	case bulk.Resolve:
		return r.Resolve(ctx, run, api.Resolution{Action: res.Action, Output: res.Output, Writes: res.Writes, Code: o.Code, Reason: reason})
	case bulk.Cancel:
		return r.Cancel(ctx, run, reason)
	case bulk.Resume:
		if o.Sweeps() {
			return r.Nudge(ctx, run.Run)
		}
		return r.Resume(ctx, run.Run)
	case bulk.Migrate:
		return run, errors.New("a server migrates runs only all at once")
	}
	return run, o.Check()
}

// Plan has the server select the runs, by a dry run. Each run is then a request of
// its own, which stays until the run pauses or ends and so gives progress to show.
func (r *remote) Plan(ctx context.Context, o bulk.Order) ([]string, host.RunAction, error) {
	foreseen, err := r.Bulk(ctx, o.Action, api.Selection{Runs: o.Runs, Flow: o.Flow, Code: o.Code, Since: o.Since, Action: o.Resolution.Action, DryRun: true})
	if err != nil {
		return nil, nil, err
	}
	var runs []string
	refusals := map[string]*api.Problem{}
	for _, res := range foreseen.Results {
		runs = append(runs, res.Run)
		refusals[res.Run] = res.Problem
	}
	return runs, func(ctx context.Context, id string) (*reins.Info, error) {
		if refusal := refusals[id]; refusal != nil {
			return nil, refusal
		}
		run, err := r.Run(ctx, id)
		if err == nil && !o.DryRun {
			run, err = r.Apply(ctx, o, run)
		}
		return &run.Info, err
	}, nil
}
