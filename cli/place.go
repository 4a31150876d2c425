package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/diagram"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// A place is where a command's runs are: a server, or the process's own store. Its
// methods are those of [client.Client], which [host.Local] mirrors, so a command and
// its messages are written once.
type place interface {
	String() string
	Run(ctx context.Context, run string) (api.Run, error)
	State(ctx context.Context, run string) (reins.State, error)
	RunOf(ctx context.Context, request string) (string, error)
	Runs(ctx context.Context, q client.RunQuery) iter.Seq2[api.RunRow, error]
	Inbox(ctx context.Context, role, after string) iter.Seq2[api.Request, error]
	Events(ctx context.Context, run string, w reins.Watch) iter.Seq2[api.Event, error]
	Account(ctx context.Context, run string) (*audit.Report, error)
	Usage(ctx context.Context, f journal.UsageFilter, flow string, by ...cost.Dimension) ([]cost.Figures, error)
	DrawFlow(ctx context.Context, flow string, format diagram.Format) (string, error)
	Threads(ctx context.Context, after string) iter.Seq2[reins.Thread, error]
	Thread(ctx context.Context, name string, page chat.Page) (api.Conversation, error)
	Branch(ctx context.Context, b api.Branch) (reins.Thread, error)
	Parts(ctx context.Context, run string, w chat.Watch) iter.Seq2[chat.Part, error]
	Approve(ctx context.Context, run api.Run, request string, v api.Verdict) (api.Run, error)
	Reject(ctx context.Context, run api.Run, request string, v api.Verdict) (api.Run, error)
	Answer(ctx context.Context, run api.Run, request string, a api.Answer) (api.Run, error)

	// The client lacks these, or has them in another form, so [remote] builds them from its calls.
	DrawRun(ctx context.Context, run api.Run, format diagram.Format) (string, error)
	Export(ctx context.Context, run string, readable bool) ([]byte, *audit.Bundle, error)
	Find(ctx context.Context, run string) error
	VerifyRuns(ctx context.Context, runs []string, each func(audit.Verdict)) (audit.Result, error)
	HasKeyOf(ctx context.Context, b *audit.Bundle) bool
	Apply(ctx context.Context, o bulk.Order, run api.Run) (api.Run, error)
	Plan(ctx context.Context, o bulk.Order) ([]string, host.RunAction, error)
}

func (a *app) place() place {
	if a.remote != nil {
		return a.remote
	}
	return host.Local{Host: a.host, By: a.identity}
}

// remoteCommands are those that can act on a server.
func remoteCommands() []string {
	return []string{"run", "chat", "runs", "threads", "thread", "show", "state", "inbox", "approve", "reject", "answer", "send", "cancel", "resolve", "resume", "retry", "migrate", "graph", "cost", "export", "verify"}
}

// choosePlace sees to it that nothing which is meant for a server happens here.
func (a *app) choosePlace(cmd *cobra.Command, args []string) error {
	flags, address := cmd.Flags(), cmp.Or(a.server, a.options.Getenv("REINS_SERVER"))
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	first, _, _ := strings.Cut(name, " ")
	switch {
	case slices.Contains([]string{"help", "version", "completion", cobra.ShellCompRequestCmd}, first):
		return nil
	case flags.Changed("server") && a.server == "":
		return usagef("--server is empty; give the server's URL")
	case flags.Changed("store") && a.options.Store == "":
		return usagef("--store is empty; give the database's URL")
	case address == "" && flags.Changed("token") && !decides(cmd):
		return usagef("--token goes with --server or REINS_SERVER")
	case address == "":
		return nil
	}
	way := "leave out --server"
	if a.server == "" {
		way = "unset REINS_SERVER"
	}
	if !slices.Contains(remoteCommands(), name) {
		return usagef("%q cannot act on a server; %s to run it on this machine", name, way)
	}
	for _, flag := range []string{"home", "store", "config", "model", "since", "check", "anchor", "write-anchor", "public-key"} {
		if flags.Changed(flag) && (flag != "since" || name == "run") && (flag != "model" || name != "migrate") {
			return usagef("--%s cannot apply to a server; leave it out, or %s", flag, way)
		}
	}
	selects := flags.Changed("flow") || flags.Changed("code") || flags.Changed("since") || flags.Changed("dry-run")
	if (name == "resume" && !selects || name == "verify") && len(args) == 0 {
		return usagef("on a server, %q needs a RUN; name one, or %s", name, way)
	}
	if !flags.Changed("key") { // A command with --key is about a bundle alone.
		a.remote = &remote{address: address, token: a.givenToken(cmd)}
		a.runsElsewhere.Store(true)
	}
	return nil
}

// find fails, saying where it looked, unless there is such a run. In a home it opens the store.
func (a *app) find(ctx context.Context, run string) error {
	return a.explain(ctx, run, a.place().Find(ctx, run))
}

// readRun returns a run that has not been erased.
func (a *app) readRun(ctx context.Context, id string) (api.Run, error) {
	run, err := a.place().Run(ctx, id)
	if err == nil && run.Erased {
		return run, fmt.Errorf("run %s: %w", id, journal.ErrErased)
	}
	return run, a.explain(ctx, id, err)
}

// readLatest returns the newest run of a run's series.
func (a *app) readLatest(ctx context.Context, id string) (*reins.Info, error) {
	run, err := a.place().Run(ctx, id)
	if err == nil && run.Next != "" {
		// The state names the newest at once. A caller who may not read it goes from run to run.
		state, _ := a.place().State(ctx, run.Next)
		return a.readLatest(ctx, cmp.Or(state.Run, run.Next))
	}
	return &run.Info, err
}

// whole returns a run with all its requests and steps, if a server's reply has left some out.
func (a *app) whole(ctx context.Context, run api.Run) (api.Run, error) {
	if !run.Shortened {
		return run, nil
	}
	return a.readRun(ctx, run.Run)
}

// explain says where a run that is not found was sought. It returns any other error as it is.
func (a *app) explain(ctx context.Context, id string, err error) error {
	if !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	if run, err := a.place().RunOf(ctx, id); err == nil {
		return fmt.Errorf("%s is a request, not a run; its run is %s", id, run)
	}
	return fmt.Errorf("unknown run %q: it is not %s; \"%s runs\" lists those that are", id, a.where(), a.command())
}

// runOf returns the run of a request, or an error that says where it was sought.
func (a *app) runOf(ctx context.Context, request string) (string, error) {
	id, err := a.place().RunOf(ctx, request)
	if !errors.Is(err, journal.ErrNotFound) {
		return id, err
	}
	if run, err := a.place().Run(ctx, request); err == nil && len(run.Requests) > 0 {
		return "", fmt.Errorf("%s is a run, not a request; it waits for %s", request, run.Requests[0].ID)
	}
	return "", fmt.Errorf("unknown request %q: it is not %s; \"%s inbox\" lists those that wait", request, a.where(), a.command())
}

func (a *app) where() string {
	where := "in "
	if a.remote != nil {
		where = "at "
	}
	if a.tenant != "" {
		where = "the tenant " + a.tenant + "'s " + where
	}
	return where + a.place().String()
}
