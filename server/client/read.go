package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/diagram"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

// Me says who the token's holder is.
func (c *Client) Me(ctx context.Context) (api.Me, error) {
	return fetchJSON[api.Me](ctx, c, get("/me", nil))
}

// Flows lists the flows that can be started.
func (c *Client) Flows(ctx context.Context) ([]api.Flow, error) {
	list, err := fetchJSON[api.Flows](ctx, c, get("/flows", nil))
	return list.Flows, err
}

// Flow describes one of them.
func (c *Client) Flow(ctx context.Context, flow string) (api.Flow, error) {
	return fetchJSON[api.Flow](ctx, c, get(pathOf("flows", flow), nil))
}

// Run returns where a run stands.
func (c *Client) Run(ctx context.Context, run string) (api.Run, error) {
	return fetchJSON[api.Run](ctx, c, get(pathOf("runs", run), nil))
}

// State returns what a run, or the newest run of its series, has last published.
func (c *Client) State(ctx context.Context, run string) (reins.State, error) {
	return fetchJSON[reins.State](ctx, c, get(pathOf("runs", run)+"/state", nil))
}

// RunOf returns the id of a request's run, whether or not the request still waits.
func (c *Client) RunOf(ctx context.Context, request string) (string, error) {
	waiting, err := fetchJSON[api.Request](ctx, c, get(pathOf("requests", request), nil))
	if !errors.Is(err, journal.ErrDecided) && !errors.Is(err, journal.ErrExpired) && !errors.Is(err, journal.ErrWithdrawn) {
		return waiting.Run, err
	}
	page, unlisted := fetchJSON[api.Runs](ctx, c, get("/runs", params("q", request)))
	if len(page.Runs) != 1 {
		return "", cmp.Or(unlisted, err)
	}
	return page.Runs[0].Run, nil
}

// A RunQuery selects runs. The zero value means all.
type RunQuery struct {
	Flow   string
	Status journal.Status
	After  string // a run's id
}

// Runs yields runs, newest first, fetching a page at a time.
func (c *Client) Runs(ctx context.Context, q RunQuery) iter.Seq2[api.RunRow, error] {
	return func(yield func(api.RunRow, error) bool) {
		for after, more := q.After, true; more; more = after != "" {
			page, err := fetchJSON[api.Runs](ctx, c, get("/runs", params("flow", q.Flow, "status", string(q.Status), "after", after, "limit", "200")))
			if err != nil {
				yield(api.RunRow{}, err)
			}
			for _, row := range page.Runs {
				if !yield(row, nil) {
					return
				}
			}
			after = page.Next
		}
	}
}

// Inbox yields the requests that wait, oldest first: those of a role if it is
// given, and after a request if that is. It goes on after the error of a run that cannot be read.
func (c *Client) Inbox(ctx context.Context, role, after string) iter.Seq2[api.Request, error] {
	return func(yield func(api.Request, error) bool) {
		for after, more := after, true; more; more = after != "" {
			page, err := fetchJSON[api.Requests](ctx, c, get("/requests", params("role", role, "after", after)))
			if err != nil {
				yield(api.Request{}, err)
			}
			for _, problem := range page.Problems {
				if !yield(api.Request{}, errors.New(problem)) {
					return
				}
			}
			for _, request := range page.Requests {
				if !yield(request, nil) {
					return
				}
			}
			after = page.Next
		}
	}
}

// DrawFlow draws a flow.
func (c *Client) DrawFlow(ctx context.Context, flow string, format diagram.Format) (string, error) {
	text, err := c.fetch(ctx, get(pathOf("flows", flow)+"/graph", params("format", string(format))))
	return string(text), err
}

// DrawRun draws a run, with its route marked.
func (c *Client) DrawRun(ctx context.Context, run string, format diagram.Format) (string, error) {
	text, err := c.fetch(ctx, get(pathOf("runs", run)+"/graph", params("format", string(format))))
	return string(text), err
}

// Usage reports calls, cost and latency: those of a flow if it is given.
func (c *Client) Usage(ctx context.Context, f journal.UsageFilter, flow string, by ...cost.Dimension) ([]cost.Figures, error) {
	day := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.DateOnly)
	}
	var names []string
	for _, d := range by {
		names = append(names, string(d))
	}
	usage, err := fetchJSON[api.Usage](ctx, c, get("/usage", params("by", strings.Join(names, ","), "since", day(f.From), "until", day(f.To), "centre", f.Centre, "flow", flow)))
	return usage.Lines, err
}

// Verify has the server check a run's journal.
func (c *Client) Verify(ctx context.Context, run string) (api.Verification, error) {
	return fetchJSON[api.Verification](ctx, c, get(pathOf("runs", run)+"/verification", nil))
}

// Export returns a run as a bundle, for [audit.OpenBundle].
func (c *Client) Export(ctx context.Context, run string, readable bool) ([]byte, error) {
	return c.fetch(ctx, get(pathOf("runs", run)+"/export", params("readable", strconv.FormatBool(readable))))
}

// Account returns the full account of a run, to a caller who may see its data.
func (c *Client) Account(ctx context.Context, run string) (*audit.Report, error) {
	report, err := fetchJSON[audit.Report](ctx, c, get(pathOf("runs", run)+"/account", nil))
	if err != nil {
		return nil, err
	}
	if report.Info == nil {
		return nil, c.notReinsError()
	}
	return &report, nil
}
