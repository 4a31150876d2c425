package draw_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
)

type (
	wire = reins.Wire[int]
	ends = reins.Ends[int]
	flow = reins.Flow[int, int]
)

func same(_ context.Context, n int) (int, error) { return n, nil }

func code(name string) reins.Step[int, int] { return reins.Func(name, same) }

// reduce makes a step that turns any value back into a number.
func reduce[T any](w reins.Wire[T], name string) wire {
	return reins.Then(w, reins.Pure(name, func(context.Context, T) (int, error) { return 0, nil }))
}

func is(want int) func(int) bool { return func(n int) bool { return n == want } }

func build(t testing.TB, name string, wiring func(wire, *ends)) *flow {
	t.Helper()
	f, err := reins.Build(name, 1, wiring)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func shapeOf(t testing.TB, f *flow) *graph.Graph {
	t.Helper()
	g, err := graph.Parse(f.Shape())
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func release(t *testing.T) *flow {
	return build(t, "release", func(w wire, end *ends) {
		for _, step := range []reins.Step[int, int]{code("check-deployment"), code("check-incidents"), code("policy"), code("assess-risk").UsesModel()} {
			w = reins.Then(w, step)
		}
		route := reins.Switch(w, "route")
		blocked, safe := route.Case("blocked", is(0)), route.Case("safe", is(1))
		approved, refused, expired := reins.Approve(route.Default("risky"), "approval", reins.Approval{Role: "release-manager"})
		fresh := reins.Then(reins.Merge(safe, approved), code("recheck-incidents").Live(5*time.Minute))
		end.Add("deployed", reins.Then(fresh, reins.Once("deploy", same)))
		end.AddNegative("rejected", reins.Then(reins.Merge(refused, expired), code("reject")))
		end.AddNegative("blocked", reins.Then(blocked, code("security-block")))
	})
}

// nested has a race in a loop in a map, a subflow that fails, and optional inputs.
func nested(t *testing.T) *flow {
	publish := build(t, "publish", func(in wire, end *ends) {
		upload := reins.Idempotent("upload", func(context.Context, int) (int, error) { return 0, errors.New("refused") })
		end.Add("published", reins.Then(reins.Sleep(in, "embargo", 0), upload))
	})
	cache := reins.Func("cache", func(context.Context, int) (int, error) { return 0, errors.New("miss") })
	revise := reins.Func("revise", func(_ context.Context, n int) (int, error) { return n + 1, nil }).UsesModel()
	list := reins.Pure("split", func(context.Context, int) ([]int, error) { return []int{0, 1}, nil })

	pass := func(in wire) (again, done wire) {
		verdict := reins.Switch(reins.Race(in, "draft",
			func(in wire) wire { return reins.Then(in, revise) },
			func(in wire) wire {
				found, missed := reins.Try(in, cache)
				return reins.Merge(found, reins.Sleep(reduce(missed, "note-miss"), "back-off", time.Hour))
			}), "verdict")
		done = verdict.Case("good", is(2))
		return verdict.Default("weak"), done
	}
	return build(t, "review", func(in wire, end *ends) {
		reviewed := reins.Map(reins.Then(in, list), "review", reins.Limits{Items: 50, Concurrency: 1}, func(item wire) wire {
			done, exhausted := reins.Loop(item, "improve", 3, pass)
			return reins.Merge(done, reins.Then(exhausted, code("flag")))
		})
		size := reins.Switch(in, "size")
		answered, expired := reins.Request[int](size.Case("large", is(9)), "budget", reins.Ask{Role: "finance"})
		all := reins.Join3(reviewed, reins.Optional(answered), reins.Optional(reins.Merge(expired, size.Default("small"))))
		sent, failed := reins.Try(reduce(all, "summarise"), reins.Subflow(publish))
		end.Add("sent", reduce(sent, "announce"))
		end.AddNegative("held", reduce(failed, "hold"))
	})
}

const payments reins.Mailbox[int] = "payment"

const overdue = -1

// billing waits for a payment that is due in as many hours as its input and one half.
func billing(t *testing.T) *flow {
	collections := build(t, "collections", func(in wire, end *ends) { end.Add("done", reins.Sleep(in, "grace", time.Hour)) })
	receipt := build(t, "receipt", func(in wire, end *ends) { end.Add("done", reins.Then(in, code("mail"))) })
	return build(t, "billing", func(in wire, end *ends) {
		received, expired := reins.Wait(in, "due", payments, reins.Match[int]{
			Key: strconv.Itoa, Role: "bank",
			Until: func(n int) time.Time { return time.Now().Add(time.Duration(n)*time.Hour + time.Hour/2) },
		})
		paid := reins.Finalize(reduce(received, "book"), "paid")
		reins.Renew(in, "next", reduce(reins.Then(paid, reins.Detach(receipt, reins.ChildOptions{})), "advance"))
		end.AddNegative("lapsed", reduce(reins.Then(expired, reins.Child(collections, reins.ChildOptions{})), "close"))
	})
}

// keywords is named with words that mean something to Mermaid or DOT.
func keywords(t *testing.T) *flow {
	return build(t, "keywords", func(w wire, end *ends) {
		for _, name := range strings.Fields("end graph class subgraph style click node a-_b_-c x--o") {
			w = reins.Then(w, code(name))
		}
		s := reins.Switch(w, "direction")
		end.Add("end", s.Case("end", is(0)))
		end.AddNegative("default", s.Default("default"))
	})
}

// run runs a flow, approving once if asked to, and returns its route.
func run(t *testing.T, f *flow, in int, approve bool) *runview.Route {
	t.Helper()
	ctx := t.Context()
	engine, err := reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{f}})
	if err != nil {
		t.Fatal(err)
	}
	res, err := f.Run(ctx, engine, in, nil)
	if approve {
		_, err = engine.Approve(ctx, res.Requests[0].ID, reins.Decision{By: "ana"})
	}
	if err != nil && !errors.Is(err, reins.ErrUnfinished) {
		t.Fatal(err)
	}
	return routeOf(t, engine, res.Run)
}

func routeOf(t *testing.T, engine *reins.Engine, run string) *runview.Route {
	t.Helper()
	var taken runview.Route
	for e, err := range engine.Events(t.Context(), run, reins.Watch{}) {
		if err != nil {
			t.Fatal(err)
		}
		taken.Add(e)
	}
	return &taken
}
