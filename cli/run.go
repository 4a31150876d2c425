package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/inputs"
)

// A runRequest is what "run" was asked to do.
type runRequest struct {
	reins.RunOptions // It has the ID, Again, Centre, Thread and Requester.
	flow             string
	args             []string
	wait             time.Duration
	send             bool
	since            string
}

func (a *app) runCommand() *cobra.Command {
	var r runRequest
	cmd := &cobra.Command{
		Use:   "run FLOW INPUT...",
		Short: "Start a run for each input",
		Long: `Start a run for each input, and advance it until it ends or has to wait. FLOW is
a name or a YAML file. An input is a YAML or JSON file, a .jsonl file with one
input a line, a folder of these, or - for standard input. Paths inside an input
are relative to its file.

The flows issues and investigate also take owner/repo#123. The flow support takes
mail instead: an .eml or text file, an mbox, a folder, or "imap" for the mailbox
in the settings. It runs many at once; other flows take their inputs in turn.`,
		Example: a.examples("run release release.yaml", "run release release.yaml --model compat/llama3 --wait 2h --json",
			"run expenses.flow.yaml claim.yaml", "run support archive.mbox", "run support imap --since 24h"),
		Args: takes(2, -1),
	}
	requester := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		r.flow, r.args, r.Requester = args[0], args[1:], requester()
		if err := checkNotEmpty(cmd.Flags(), "thread"); err != nil {
			return err
		}
		switch {
		case r.wait < 0:
			return usagef("--wait must not be negative")
		case a.remote != nil:
			return a.runOnServer(ctx, r)
		}
		return a.runHere(ctx, r)
	})
	flags := cmd.Flags()
	flags.StringVar(&r.ID, "id", "", "name the run; a known `id` returns that run")
	flags.StringVar(&r.Thread, "thread", "", "make each run a turn of the thread of this `name`")
	flags.BoolVar(&r.Again, "again", false, "start a run even though another has already taken on this work")
	flags.DurationVar(&r.wait, "wait", 0, "stay for up to this `duration` until waiting runs end")
	flags.StringVar(&r.Centre, "centre", "", "the cost centre's `name`, in place of the flow's own")
	flags.BoolVar(&r.send, "send", false, "support: let a folder, an mbox or a run with no mail server reach the destinations that are set")
	flags.StringVar(&r.since, "since", "", "support: poll IMAP from this `time`, such as 2026-03-01 or 48h")
	return cmd
}

func (r runRequest) checkCount(feed kit.Feed) error {
	if r.ID != "" && feed.Count != 1 {
		return usagef("--id names one run, and there is more than one input")
	}
	return nil
}

func (a *app) runHere(ctx context.Context, r runRequest) error {
	s, err := a.host.Settings.Own()
	if err != nil {
		return err
	}
	request := host.Request{Purpose: kit.Start, Settings: s}
	var mail *inputs.Mail
	if flow, _ := a.host.Flows.Get(r.flow); flow.Inputs.Mail { // Connect refuses an unknown flow.
		mail = inputs.FindMail(r.args, a.stdin)
		defer mail.Close()
		request.Bulk, request.Send, request.Polls = mail.IsBulk(), r.send, mail.Polls
	}
	conn, err := a.host.Connect(r.flow, request)
	if err != nil {
		return err
	}
	var files inputs.Batch
	if mail == nil {
		if r.send || r.since != "" {
			return usagef("--send and --since are for the flow support")
		}
		files = a.readFiles(inputs.Files{Read: conn.Read, Literal: conn.Inputs.Literal, Extensions: conn.Extensions}, r.args)
		if len(files.Inputs) == 0 {
			return nil
		}
	}
	modelFree := mail == nil && !slices.ContainsFunc(files.Inputs, func(in kit.Input) bool { return !in.ModelFree })
	launcher, options, err := a.prepare(conn, modelFree, r.RunOptions)
	if err != nil {
		return err
	}
	feed := files.Feed()
	if mail != nil {
		feed, err = a.mailFeed(ctx, conn, mail, r)
	}
	if err != nil {
		return err
	}
	if feed.Close != nil {
		defer func() { a.complain(feed.Close()) }()
	}
	return a.runFeed(ctx, r, launcher, options, feed)
}

// prepare returns what starts a connection's runs, with the options that were asked for.
func (a *app) prepare(conn host.Connection, modelFree bool, asked reins.RunOptions) (_ *host.Launcher, options reins.RunOptions, _ error) {
	launcher, err := a.host.Prepare(conn, modelFree)
	if err == nil {
		options, err = launcher.Options(asked)
	}
	if err == nil && launcher.Warning != nil {
		a.sayf("%v", launcher.Warning)
	}
	if err == nil {
		a.noteUnusedHistory(conn.Flow, asked.Thread)
	}
	return launcher, options, err
}

// openFor opens the home, which it creates if need be, for a launcher's runs.
func (a *app) openFor(ctx context.Context, launcher *host.Launcher) (*host.Home, error) {
	home, err := a.host.Open(ctx, true)
	if err != nil {
		return nil, err
	}
	return home, home.Notices.NoteSettings(ctx, launcher.Settings)
}

// readFiles returns the inputs that some arguments name, and reports the bad ones.
func (a *app) readFiles(files inputs.Files, args []string) inputs.Batch {
	files.Stdin = a.stdin
	batch := files.All(args)
	for _, err := range batch.Errs {
		a.complain(err)
	}
	return batch
}

func (a *app) mailFeed(ctx context.Context, conn host.Connection, mail *inputs.Mail, r runRequest) (kit.Feed, error) {
	switch {
	case mail.Polls && len(r.args) > 1:
		return kit.Feed{}, usagef("%s goes with no other input", inputs.Mailbox)
	case !mail.Polls && r.since != "":
		return kit.Feed{}, usagef("--since goes only with the input %s", inputs.Mailbox)
	case !mail.Polls && mail.IsBulk() && !r.send && conn.Live() != "":
		return kit.Feed{}, usagef("this run has %s, and would act on every message of a folder or mbox; add --send if that is meant", conn.Live())
	case !mail.Polls:
		a.sayAll(mail.Notes)
		return mail.Feed(conn.Read), nil
	}
	poll, mailboxErr := conn.Mailbox()
	since, sinceErr := parseTime("--since", r.since, time.Local)
	if err := cmp.Or(mailboxErr, sinceErr); err != nil {
		return kit.Feed{}, err
	}
	home, err := a.host.Open(ctx, true)
	if err != nil {
		return kit.Feed{}, err
	}
	return poll(ctx, home.Store.Journal, since)
}

func (a *app) runFeed(ctx context.Context, r runRequest, launcher *host.Launcher, options reins.RunOptions, feed kit.Feed) error {
	if err := r.checkCount(feed); err != nil {
		return err
	}
	home, err := a.openFor(ctx, launcher)
	if err != nil {
		return err
	}
	start := func(ctx context.Context, in kit.Input, quiet bool) (host.Result, error) {
		caller := host.Caller{Show: a.showProgress}
		if quiet {
			caller.Show = nil
		}
		res, err := launcher.Start(ctx, in, options, caller)
		if err != nil {
			return res, fmt.Errorf("%s: %w", in.Name, err)
		}
		if in.Done != nil {
			in.Done(res.Info, res.Existing)
		}
		return res, nil
	}
	advice := " What was not sent is in " + filepath.Join(home.Store.Dir, "outbox") + "."
	all := series{printer: a.printer, start: start, report: a.report, workers: launcher.Workers, hold: r.wait > 0, advice: advice}
	if r.Thread != "" { // A thread takes its inputs in their order.
		all.workers = 0
	}
	a.await(ctx, home, all.run(ctx, feed), r.wait)
	return nil
}

// await stays with waiting runs until they end or the time is up. This process must
// advance them, so it waits for all at once.
func (a *app) await(ctx context.Context, home *host.Home, runs []host.Result, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	ended := make([]chan struct{}, len(runs))
	errs := make([]error, len(runs))
	for i, res := range runs {
		ended[i] = make(chan struct{})
		go func() {
			defer close(ended[i])
			if _, err := home.Wait(ctx, res.Run); ctx.Err() == nil {
				errs[i] = err
			}
		}()
	}
	lasting := context.WithoutCancel(ctx)
	for i, res := range runs {
		a.showProgress(home.Events(lasting, res.Run, reins.Watch{After: res.Events, Follow: true, Until: ended[i]}), 0)
		<-ended[i]
		info, err := a.readLatest(lasting, res.Run)
		if errs[i] != nil || err != nil {
			a.complain(errors.Join(errs[i], err))
			continue
		}
		res.Info = info
		a.report(res)
	}
}
