package host

import (
	"context"
	"iter"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/diagram"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// Local is the process's own store behind the methods of the server's client, so that
// a command is written once for both. It opens the store only when it must.
type Local struct {
	Host *Host
	// By is who decides. It takes the place of a client's token.
	By reins.Decision
}

// String says where the store is. It must be open.
func (l Local) String() string { return l.Host.home.Store.Name }

// read calls do on the open home.
func read[T any](ctx context.Context, l Local, do func(*Home) (T, error)) (value T, _ error) {
	home, err := l.Host.Open(ctx, false)
	if err != nil {
		return value, err
	}
	return do(home)
}

// list yields what convert makes of each item that the open home lists.
func list[From, To any](ctx context.Context, l Local, items func(*Home) iter.Seq2[From, error], convert func(From) To) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		home, err := l.Host.Open(ctx, false)
		if err != nil {
			yield(*new(To), err)
			return
		}
		for item, err := range items(home) {
			if !yield(convert(item), err) {
				return
			}
		}
	}
}

// AsRun returns a run of the home, of which nothing is withheld.
func AsRun(info *reins.Info, err error) (api.Run, error) {
	if err != nil {
		return api.Run{}, err
	}
	return api.Run{Info: *info}, nil
}

// Find fails unless a run exists, even if it is erased or damaged.
func (l Local) Find(ctx context.Context, run string) error {
	_, err := read(ctx, l, func(home *Home) (journal.Run, error) { return home.Store.Run(ctx, run) })
	return err
}

// Run returns a run.
func (l Local) Run(ctx context.Context, run string) (api.Run, error) {
	return read(ctx, l, func(home *Home) (api.Run, error) { return AsRun(home.Get(ctx, run)) })
}

// State returns what a run, or the newest run of its series, has last published.
func (l Local) State(ctx context.Context, run string) (reins.State, error) {
	return read(ctx, l, func(home *Home) (reins.State, error) { return home.State(ctx, run) })
}

// RunOf returns the id of a request's run.
func (l Local) RunOf(ctx context.Context, request string) (string, error) {
	row, err := read(ctx, l, func(home *Home) (journal.Request, error) { return home.Store.Request(ctx, request) })
	return row.Run, err
}

// Runs yields runs, newest first. It leaves acts out unless their flow is asked for.
func (l Local) Runs(ctx context.Context, q client.RunQuery) iter.Seq2[api.RunRow, error] {
	rows := func(home *Home) iter.Seq2[journal.Run, error] {
		return func(yield func(journal.Run, error) bool) {
			for row, err := range home.Runs(ctx, journal.RunFilter{Flow: q.Flow, Status: q.Status, After: q.After}) {
				if (!reins.IsAct(row) || q.Flow != "") && !yield(row, err) {
					return
				}
			}
		}
	}
	return list(ctx, l, rows, api.RowOf)
}

// Inbox yields the requests that wait.
func (l Local) Inbox(ctx context.Context, role, after string) iter.Seq2[api.Request, error] {
	pending := func(home *Home) iter.Seq2[reins.Pending, error] {
		return home.Inbox(ctx, journal.RequestFilter{Role: role, After: after})
	}
	return list(ctx, l, pending, func(p reins.Pending) api.Request {
		run, _ := l.Host.home.Store.Run(ctx, p.Run) // The inbox reports a run that cannot be read.
		return api.Request{Pending: p, Tenant: run.Tenant}
	})
}

// Events yields a run's events, with their values.
func (l Local) Events(ctx context.Context, run string, w reins.Watch) iter.Seq2[api.Event, error] {
	events := func(home *Home) iter.Seq2[reins.Event, error] { return home.Events(ctx, run, w) }
	return list(ctx, l, events, func(e reins.Event) api.Event { return api.Event{Event: e, Value: runview.Value(e)} })
}

// Account returns all that a run recorded.
func (l Local) Account(ctx context.Context, run string) (*audit.Report, error) {
	return read(ctx, l, func(home *Home) (*audit.Report, error) { return audit.Read(ctx, home.Store.Journal, run) })
}

// Usage reports calls, cost and latency.
func (l Local) Usage(ctx context.Context, f journal.UsageFilter, flow string, by ...cost.Dimension) ([]cost.Figures, error) {
	rows, err := read(ctx, l, func(home *Home) ([]journal.Usage, error) { return home.Store.Usage(ctx, f) })
	rows = slices.DeleteFunc(rows, func(u journal.Usage) bool { return flow != "" && u.Flow != flow })
	return cost.Report(rows, by...), err
}

// DrawFlow draws a flow that is offered. It needs no store and no settings.
func (l Local) DrawFlow(_ context.Context, flow string, format diagram.Format) (string, error) {
	conn, err := l.Host.Connect(flow, Request{Settings: l.Host.Settings.None()})
	if err != nil {
		return "", err
	}
	return diagram.Draw(conn.Flow.Shape(), nil, format)
}

// DrawRun draws the graph of a run that has been read, with the route that it took.
func (l Local) DrawRun(ctx context.Context, run api.Run, format diagram.Format) (string, error) {
	return diagram.Draw(run.Shape, l.Host.home.Events(ctx, run.Run, reins.Watch{}), format)
}

// Export returns a run as a signed bundle, and what that holds.
func (l Local) Export(ctx context.Context, run string, readable bool) ([]byte, *audit.Bundle, error) {
	home, err := l.Host.Open(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	return audit.Export(ctx, home.Store.Journal, run, readable)
}

// VerifyRuns checks some runs, or with none all of them.
func (l Local) VerifyRuns(ctx context.Context, runs []string, each func(audit.Verdict)) (audit.Result, error) {
	return read(ctx, l, func(home *Home) (audit.Result, error) {
		o := audit.Options{Each: each}
		for _, run := range runs {
			row, err := home.Store.Run(ctx, run)
			if err != nil {
				return audit.Result{}, err
			}
			o.Runs = append(o.Runs, row)
		}
		return home.Store.Verify(ctx, o)
	})
}

// HasKeyOf reports whether a bundle carries this store's key.
func (l Local) HasKeyOf(ctx context.Context, b *audit.Bundle) bool {
	home, err := l.Host.OpenExisting(ctx)
	return err == nil && audit.KeyOf(home.Store.Journal) == b.Key
}

func (l Local) decision(v api.Verdict) reins.Decision {
	d := l.By
	d.Reason, d.Saw = v.Reason, v.Saw
	return d
}

// Approve says yes to a request of a run that has been read, and carries the run on.
func (l Local) Approve(ctx context.Context, _ api.Run, request string, v api.Verdict) (api.Run, error) {
	return AsRun(l.Host.home.Approve(ctx, request, l.decision(v)))
}

// Reject is like [Local.Approve], and says no.
func (l Local) Reject(ctx context.Context, _ api.Run, request string, v api.Verdict) (api.Run, error) {
	return AsRun(l.Host.home.Reject(ctx, request, l.decision(v)))
}

// Answer is like [Local.Approve] for a typed request.
func (l Local) Answer(ctx context.Context, _ api.Run, request string, a api.Answer) (api.Run, error) {
	return AsRun(l.Host.home.Answer(ctx, request, a.Answer, l.decision(a.Verdict)))
}

// Apply carries an order out on a run that has been read.
func (l Local) Apply(ctx context.Context, o bulk.Order, run api.Run) (api.Run, error) {
	return AsRun(o.Apply(ctx, l.Host.home.Engine, run.Run))
}

// A RunAction carries an order out on one run.
type RunAction = func(ctx context.Context, run string) (*reins.Info, error)

// Plan returns the runs of an order, and the function that carries it out on each.
func (l Local) Plan(ctx context.Context, o bulk.Order) ([]string, RunAction, error) {
	runs, err := read(ctx, l, func(home *Home) ([]string, error) { return bulk.Select(ctx, home.Engine, o) })
	return runs, func(ctx context.Context, run string) (*reins.Info, error) {
		return o.Apply(ctx, l.Host.home.Engine, run)
	}, err
}
