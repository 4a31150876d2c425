// Package servertest starts a server of a small flow, for the tests of its protocols.
package servertest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins" //nolint:depguard // this is the server's internal, which is above the engine
	"github.com/reins/reins/access"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
)

// An Order takes the route of [Shop] that its kind names.
type Order struct {
	Kind string `json:"kind"`
	Note string `json:"note,omitempty"`
	N    int64  `json:"n,omitempty"`
}

// Must returns a value, or panics.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Shop returns a flow with a route to each way of pausing or ending. The kinds are
// gated and quorum (approvals for "lead"), review (a question for "lead"), asked
// and proved (questions for an agent), nap, declined, broken and doubt. Any other is done at once.
func Shop() reins.AnyFlow {
	return Must(reins.Build("shop", 1, func(in reins.Wire[Order], end *reins.Ends[Order]) {
		route := reins.Switch(in, "kind")
		is := func(kind string) reins.Wire[Order] {
			return route.Case(kind, func(o Order) bool { return o.Kind == kind })
		}
		yes, no := []reins.Wire[Order]{}, []reins.Wire[Order]{is("declined")}
		for _, a := range []struct {
			kind string
			need reins.Need
		}{{"gated", reins.Need{}}, {"quorum", reins.Need{People: 2}}} {
			approved, refused, expired := reins.Approve(is(a.kind), a.kind+"-approval", reins.Approval{Role: "lead", Need: a.need})
			yes, no = append(yes, approved), append(no, refused, expired)
		}
		for _, q := range []struct {
			kind string
			ask  reins.Ask
		}{{"review", reins.Ask{Role: "lead"}}, {"asked", reins.Ask{Role: server.AgentRole}}, {"proved", reins.Ask{Role: server.AgentRole, Need: reins.Need{Authenticated: true}}}} {
			answered, expired := reins.Request[int64](is(q.kind), q.kind+"-count", q.ask)
			counted := reins.Pure(q.kind+"-counted", func(_ context.Context, a reins.Answered[Order, int64]) (Order, error) { return Order{N: a.Answer}, nil })
			yes, no = append(yes, reins.Then(answered, counted)), append(no, expired)
		}
		fail := func(_ context.Context, o Order) (Order, error) { return o, errors.New("lost " + o.Note) }
		yes = append(yes, reins.Sleep(is("nap"), "nap", time.Millisecond), reins.Then(is("broken"), reins.Func("break", fail)), reins.Then(is("doubt"), reins.Once("pay", fail)))
		end.AddNegative("declined", reins.Merge(no[0], no[1:]...))
		end.Add("done", reins.Merge(route.Default("plain"), yes...))
	}))
}

// Items is the mailbox of [Basket].
const Items reins.Mailbox[int64] = "item"

// Basket returns a flow that publishes its order's N and waits for an item, with the
// order's note as the key. An item of 0 ends it. Any other is added to N, and the run renews itself.
func Basket() reins.AnyFlow {
	type item = reins.Received[Order, int64]
	return Must(reins.Build("basket", 1, func(in reins.Wire[Order], end *reins.Ends[Order]) {
		told := reins.Then(in, reins.Pure("tell", func(ctx context.Context, o Order) (Order, error) {
			reins.Publish(ctx, o.N)
			return o, nil
		}))
		received, expired := reins.Wait(told, "next", Items, reins.Match[Order]{Key: func(o Order) string { return o.Note }})
		add := reins.Pure("add", func(_ context.Context, r item) (Order, error) {
			r.Input.N += r.Event
			return r.Input, nil
		})
		route := reins.Switch(received, "size")
		end.Add("closed", reins.Then(route.Case("last", func(r item) bool { return r.Event == 0 }), add.Named("close")))
		reins.Renew(in, "again", reins.Then(route.Default("more"), add))
		end.AddNegative("left", expired)
	}))
}

// A Site is a running server.
type Site struct {
	*server.Server
	Engine *reins.Engine
	URL    string
	// Stop drains the server, and leaves it listening.
	Stop func()
}

// Start serves some flows on a journal in memory, until the test ends.
func Start(t testing.TB, c server.Config, flows ...reins.AnyFlow) *Site {
	c.Engine = Must(reins.NewEngine(reins.Config{Journal: Must(journal.Open(t.Context(), journal.NewMemory(), journal.NewKey())), Flows: flows}))
	c.Log = slog.New(slog.DiscardHandler)
	srv := Must(server.New(c))
	listener := httptest.NewServer(srv)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { srv.Run(ctx) })
	s := &Site{srv, c.Engine, listener.URL, func() { cancel(); running.Wait() }}
	t.Cleanup(func() { s.Stop(); listener.Close() })
	return s
}

// Token makes one, and returns its secret.
func (s *Site) Token(name string, roles ...string) string {
	_, secret, err := access.Create(context.Background(), s.Engine, access.Token{Name: name, Roles: roles}, reins.Decision{})
	return Must(secret, err)
}

// Client returns one that sends a new token.
func (s *Site) Client(name string, roles ...string) *http.Client {
	return &http.Client{Transport: bearer(s.Token(name, roles...))}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}
