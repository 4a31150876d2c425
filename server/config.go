package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/server/api"
)

// Config configures a [Server]. Only Engine is required.
type Config struct {
	// Engine must have a journal. Unless there is a Node, the server is its [reins.Worker].
	Engine *reins.Engine
	// Flows are the flows that can be started. Nil means the newest version of each of
	// the engine's, with JSON for input.
	Flows []Flow

	// URL is where people reach the server, if that is not loopback. Its host is
	// accepted in requests, and with https the session's cookie is secure.
	URL string
	// Hosts are further names or addresses to accept. Those of loopback are always accepted.
	Hosts []string
	// SSO, if set, signs people in.
	SSO SSO

	// Console, if set, serves every path outside the API to those who are signed in.
	Console http.Handler
	// Metrics, if set, serves /metrics to callers who have a role and act for no tenant.
	Metrics http.Handler
	// Protocols serve callers who have a token or a session, by [http.ServeMux]
	// pattern, such as "/mcp". Each acts through [CallerOf] its request's context.
	Protocols map[string]http.Handler
	// Hooks serve /hooks/NAME. They get no identity, and must check their callers themselves.
	Hooks map[string]http.Handler
	// Tasks are periodic work.
	Tasks []Task
	// Node, if set, advances runs and does the Tasks that are not local, in place
	// of this server's own worker. It goes with an Engine that has [reins.Config.Queued].
	Node Node

	// Migrator, if set, returns what carries out a caller's order to migrate, with the
	// model's name and the text of the conversions that came with it. Nil moves runs to
	// Flows, and refuses both.
	Migrator func(order bulk.Order, model, convert string) (MigrateFunc, error)

	// Prepare, if set, gives a request's context the values that a run which it
	// starts or carries on should have, such as the caller's trace.
	Prepare func(ctx context.Context, h http.Header) context.Context

	Limits Limits
	// Log gets failures that no caller sees. Nil means [slog.Default].
	Log *slog.Logger
}

// A Node is a server's part in a cluster. Package cluster has one.
type Node interface {
	// Repeat adds a [Task], which is done by one of the nodes that have it.
	Repeat(name string, next func(last time.Time) time.Time, do func(ctx context.Context, due time.Time) error)
	// Run works until ctx ends, and then lets runs go on for up to drain.
	Run(ctx context.Context, drain time.Duration)
}

// Limits bound what callers can ask of a server. A zero field is its default.
type Limits struct {
	// Body is the most bytes in a request's body, past which it gets 413: 40 MiB,
	// which holds an email with 25 MB of attachments.
	Body int64
	// Memory is the budget, in bytes, for bodies, replies and the data of runs that
	// are being read or advanced: 256 MiB. Work that does not fit waits its turn, and
	// small requests never wait. A body or a run is reckoned at several times its size.
	// One piece of each kind of work may go over, so that any size gets its turn.
	Memory int64
	// Runs is the most runs of each flow that advance at once, as [reins.WorkOptions.Runs]: 256.
	// Further starts are stored and queue. A [Node] has limits of its own instead.
	Runs int
	// Backlog is about the most runs of each flow that are queued or advancing, on all
	// servers of the store, past which a start gets 429: 1,000,000. Decisions and
	// cancels are always stored.
	Backlog int
	// Requests is the most requests in progress, streams included, past which they get 429: 4,096.
	// A caller gets 429 sooner, once it has as many open as are left for everyone else.
	Requests int
	// Drain is how long runs may go on once the server is stopping: 20 seconds.
	// After it they are left for the next start, though a started effect finishes.
	Drain time.Duration
}

func (l Limits) withDefaults() (Limits, error) {
	if l.Body < 0 || l.Memory < 0 || l.Runs < 0 || l.Backlog < 0 || l.Requests < 0 || l.Drain < 0 {
		return l, errors.New("a limit is negative")
	}
	return Limits{
		Body: cmp.Or(l.Body, 40<<20), Memory: cmp.Or(l.Memory, inflight.DefaultSize), Runs: min(cmp.Or(l.Runs, 256), dispatch.MostRuns),
		Backlog: cmp.Or(l.Backlog, 1_000_000), Requests: cmp.Or(l.Requests, 4096), Drain: cmp.Or(l.Drain, 20*time.Second),
	}, nil
}

// A Flow is a flow that callers can start.
type Flow struct {
	reins.AnyFlow
	// Start, if set, starts a run in place of [reins.Engine.Start], and returns when
	// that pauses or ends. It calls stored as soon as the run is on disk, unless it
	// is about to return. After that its context ends when no caller is waiting, and the
	// run goes on. An error that matches [reins.ErrInvalid] is the caller's fault.
	Start func(ctx context.Context, s Submission, stored func(run string, existing bool)) (info *reins.Info, existing bool, err error)
	// Describe, if set, adds to what the flow says of itself.
	Describe func(*api.Flow)
}

// A Submission asks for a run.
type Submission struct {
	Flow string
	// Input is JSON, unless File is set: it is then a file of that name, as uploaded.
	Input []byte
	File  string
	// Of the Options, the server sets ID, Again, Centre, Thread, Stream and Requester. A trigger
	// may set Message, and then Unique names the work unless the flow has a name for it.
	Options reins.RunOptions
}

// A Task is work that recurs. It never overlaps itself.
type Task struct {
	// Name appears in the log. In a cluster it also tells the task from the others.
	Name string
	// Next returns when the task is next due, given when it last began. At first, that time is zero.
	Next func(last time.Time) time.Time
	// Do does the work. Its error is logged. Its context ends when the server stops taking work.
	Do func(ctx context.Context, due time.Time) error
	// Local makes every server of a cluster do the task. Otherwise only one of them does.
	Local bool
}

// Every returns a Next that is due at once, and then at an interval.
func Every(interval time.Duration) func(time.Time) time.Time {
	return func(last time.Time) time.Time {
		if last.IsZero() {
			return time.Now()
		}
		return last.Add(interval)
	}
}

// SSO signs people in through another site. If it also has a method
// Revision() string, its sessions end when that returns something else.
type SSO interface {
	// Begin sends the browser to that site, which sends it back to /signin/callback.
	Begin(w http.ResponseWriter, r *http.Request) error
	// Finish checks the browser's return, and says who has signed in. Its error is shown to that person.
	Finish(w http.ResponseWriter, r *http.Request) (name string, roles []string, err error)
}

// A TenantSSO is an [SSO] whose people may belong to tenants.
type TenantSSO interface {
	SSO
	// FinishWithTenant is called in place of Finish. A person with no tenant reaches every tenant.
	FinishWithTenant(w http.ResponseWriter, r *http.Request) (name, tenant string, roles []string, err error)
}
