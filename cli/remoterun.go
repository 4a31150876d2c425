package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// quickRun is how long a start stays for its run, which spares most runs a stream of events.
const quickRun = 300 * time.Millisecond

// An uploader starts the runs of one "run" on a server.
type uploader struct {
	*app
	request  runRequest
	withheld sync.Map // the ids of runs whose data the caller is not shown
}

func (a *app) runOnServer(ctx context.Context, r runRequest) error {
	flow, err := a.remote.flow(ctx, r.flow)
	if err != nil {
		return err
	}
	u := &uploader{app: a, request: r}
	all := series{printer: a.printer, start: u.start, report: u.report, hold: r.wait > 0}
	uploads := a.uploadsOf(ctx, flow)
	var feed kit.Feed
	switch {
	case slices.Contains(flow.Files, ".eml"):
		mail := inputs.FindMail(r.args, a.stdin)
		defer mail.Close()
		if err := checkMailUpload(mail, r.send); err != nil {
			return err
		}
		a.sayAll(mail.Notes)
		feed, all.workers = mail.Feed(uploads.Read), 8 // Mail servers limit a client's connections.
	case r.send:
		return usagef("--send is for the flow support")
	default:
		files := a.readFiles(uploads, r.args)
		feed = files.Feed()
	}
	if feed.Count == 0 {
		return nil
	}
	if err := r.checkCount(feed); err != nil {
		return err
	}
	if r.Thread != "" { // A thread takes its inputs in their order.
		all.workers = 0
	}
	u.await(ctx, all.run(ctx, feed))
	return nil
}

// uploadsOf returns how files are read for one of a server's flows.
func (a *app) uploadsOf(ctx context.Context, flow api.Flow) inputs.Files {
	known := a.host.Flows.InputsOf(flow.Name)
	return inputs.Files{Literal: known.Literal, Read: func(file kit.Source) (kit.Input, error) {
		if known.Upload == nil {
			return kit.Input{Value: file.Data}, nil
		}
		return known.Upload(ctx, file, flow.Schema)
	}}
}

// checkMailUpload needs --send for a folder or mbox, since a server has no trial to run in its place.
func checkMailUpload(mail *inputs.Mail, send bool) error {
	switch {
	case mail.Polls:
		return usagef("the input %s cannot apply to a server, which polls its own mailbox", inputs.Mailbox)
	case mail.IsBulk() && !send:
		return usagef("a server has no trial, and may answer every message of a folder or mbox by SMTP; add --send if that is meant")
	}
	return nil
}

// start starts a run, and stays until it pauses or ends.
func (u *uploader) start(ctx context.Context, in kit.Input, quiet bool) (host.Result, error) {
	r, name := u.request, clip.Tail(in.Name, 200)
	run, err := u.remote.Start(ctx, client.Upload{
		Flow: r.flow, Name: name, Data: in.Value, Wait: quickRun, ID: r.ID, Centre: r.Centre, Reason: r.Requester.Reason, Again: r.Again, Thread: r.Thread,
	})
	if err == nil {
		run, err = u.settle(ctx, run, quiet)
	}
	if err != nil && !strings.HasPrefix(err.Error(), name) {
		err = fmt.Errorf("%s: %w", in.Name, err)
	}
	if err != nil {
		return host.Result{}, err
	}
	u.withheld.Store(run.Run, run.Withheld)
	res := host.Result{Info: &run.Info, Source: in.Name, Existing: run.Existing}
	if run.Existing {
		res.Note = host.WhyNoNewRun(in.Name, r.ID, &run.Info)
	}
	return res, nil
}

func (u *uploader) settle(ctx context.Context, started api.Run, quiet bool) (run api.Run, err error) {
	settle := func() (api.Run, error) { return u.remote.Settle(ctx, started) }
	shown := started
	if !started.Existing {
		shown.Events = 0
	}
	if quiet {
		run, err = settle()
	} else {
		run, err = u.during(ctx, shown, settle)
	}
	if err != nil {
		return run, u.lost(started.Run, err)
	}
	return run, nil
}

func (u *uploader) report(res host.Result) {
	withheld, _ := u.withheld.Load(res.Run)
	u.reportShown(res, withheld == true)
}

// await stays with the waiting runs until they end or the time is up. The server
// advances them all meanwhile, so they are watched in turn.
func (u *uploader) await(ctx context.Context, waiting []host.Result) {
	limited, cancel := context.WithTimeout(ctx, u.request.wait)
	defer cancel()
	for _, res := range waiting {
		before := api.Run{Info: *res.Info}
		run, err := u.during(ctx, before, func() (api.Run, error) {
			run, err := u.remote.Wait(limited, before)
			if timeIsUp := err != nil && limited.Err() != nil && ctx.Err() == nil; !timeIsUp {
				return run, err
			}
			run, err = u.remote.Run(ctx, before.Run)
			if err != nil {
				return run, err
			}
			return u.remote.Settle(ctx, run)
		})
		if err != nil {
			u.complain(u.lost(before.Run, err))
			continue
		}
		res.Info = &run.Info
		u.report(res)
	}
}
