package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// A page is the part of a listing that a command prints.
type page struct {
	limit int
	after string
	shown int
	last  string
}

func paging(cmd *cobra.Command, of string) *page {
	p := &page{}
	cmd.Flags().IntVar(&p.limit, "limit", 100, "the most "+of+"s to list; 0 lists all")
	cmd.Flags().StringVar(&p.after, "after", "", "start after the "+of+" with this `id`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if p.limit < 0 {
			return usagef("--limit must not be negative")
		}
		return nil
	}
	return p
}

// admit counts an item in, or says how to see it if the page is full.
func (out *printer) admit(p *page, id string) bool {
	if p.shown == p.limit && p.limit > 0 {
		out.sayf("there are more; list them with --after %s, or all with --limit 0", p.last)
		return false
	}
	p.shown, p.last = p.shown+1, id
	return true
}

func (a *app) runsCommand() *cobra.Command {
	var f client.RunQuery
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List runs, newest first",
		Example: a.examples("runs", "runs --status waiting --json"),
		Args:    takes(0, 0),
	}
	cmd.Flags().StringVar(&f.Flow, "flow", "", "only runs of the flow with this `name`")
	cmd.Flags().StringVar((*string)(&f.Status), "status", "", "only runs in this `state`: running, waiting, parked, done, failed or cancelled")
	p := paging(cmd, "run")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error { return a.runs(ctx, f, p) })
	return cmd
}

func (a *app) runs(ctx context.Context, f client.RunQuery, p *page) error {
	if !slices.Contains([]reins.Status{"", reins.Running, reins.Waiting, reins.Parked}, f.Status) && !f.Status.Ended() {
		return usagef("%q is not a state of a run", f.Status)
	}
	f.After = p.after
	if p.after != "" {
		if err := a.find(ctx, p.after); err != nil {
			return err
		}
	}
	rows := [][]string{{"RUN", "FLOW", "STATUS", "OUTCOME", "STARTED", "TENANT"}}
	for r, err := range a.place().Runs(ctx, f) {
		if err != nil {
			return err
		}
		if !a.admit(p, r.Run) {
			break
		}
		if a.json {
			a.printJSON(r)
		} else {
			rows = append(rows, []string{r.Run, r.Flow, statusOf(r), cmp.Or(r.Outcome, r.Code, "-"), clock(r.Created), r.Tenant})
		}
	}
	switch {
	case a.json:
	case p.shown == 0:
		a.printf("No runs to list in %s.", a.place())
	default:
		a.printTable(withoutUnusedTenants(rows))
	}
	return nil
}

// statusOf keeps a run that goes on as another from passing for one that has finished.
func statusOf(r api.RunRow) string {
	if r.Code == api.Renewed {
		return api.Renewed
	}
	return string(r.Status)
}

func (a *app) inboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inbox",
		Short:   "List the requests that wait for an answer, with their evidence",
		Example: a.examples("inbox", "inbox --role release-manager --json"),
		Args:    takes(0, 0),
	}
	role := cmd.Flags().String("role", "", "only requests for this `role`")
	p := paging(cmd, "request")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error { return a.inbox(ctx, *role, p) })
	return cmd
}

// A listedRequest is a line of "inbox --json".
type listedRequest struct {
	reins.Pending
	Tenant   string `json:"tenant,omitempty"`
	Withheld bool   `json:"withheld,omitempty"`
}

func (a *app) inbox(ctx context.Context, role string, p *page) error {
	var parked bool
	for _, err := range a.place().Runs(ctx, client.RunQuery{Status: reins.Parked}) {
		if err != nil {
			return err
		}
		parked = true
		break
	}
	if p.after != "" {
		if _, err := a.runOf(ctx, p.after); err != nil {
			return err
		}
	}
	for request, err := range a.place().Inbox(ctx, role, p.after) {
		if err != nil {
			a.complain(err)
			continue
		}
		if !a.admit(p, request.ID) {
			break
		}
		if a.json {
			a.printJSON(listedRequest{Pending: request.Pending, Tenant: request.Tenant, Withheld: request.Withheld})
		} else {
			a.printBlock(fmt.Sprintf("%s, of run %s\n%s", request.ID, request.Run+ofTenant(request.Tenant), indent(a.describeRequest(ctx, request.Pending))))
		}
	}
	if p.shown == 0 && !a.json && a.exit == exitDone {
		a.printf("No request is waiting.")
	}
	if parked {
		a.sayf("some runs are parked and need a person too; see \"%s runs --status parked\"", a.command())
	}
	return nil
}

// describeRequest shows a request apart from its run, so it says if that is a fork.
func (a *app) describeRequest(ctx context.Context, p reins.Pending) string {
	if strings.Contains(p.Run, host.ForkMark) {
		if run, err := a.place().Run(ctx, p.Run); err == nil && host.ForkNote(&run.Info) != "" {
			return host.ForkNote(&run.Info) + "\n" + a.describePending(p)
		}
	}
	return a.describePending(p)
}
