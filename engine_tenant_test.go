package reins_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

func twoTenants(t *testing.T) (acme, globex context.Context) {
	return reins.WithTenant(t.Context(), "acme"), reins.WithTenant(t.Context(), "globex")
}

// launchFor is launch for the tenant of ctx, with the id as the input.
func launchFor(ctx context.Context, p *process, flow *textFlow, id string) *reins.Info {
	p.t.Helper()
	_, _ = flow.Run(ctx, p.Engine, id, &reins.RunOptions{ID: id}) // The journal says how it went.
	return must(p.Get(ctx, id))(p.t)
}

func listedRuns(ctx context.Context, p *process) string {
	var ids []string
	for _, run := range collect(p.t, p.Runs(ctx, journal.RunFilter{})) {
		if !reins.IsAct(run) {
			ids = append(ids, run.ID)
		}
	}
	return strings.Join(ids, " ")
}

func sayTenant(name string) textStep {
	return reins.Func(name, func(ctx context.Context, _ string) (string, error) { return reins.TenantOf(ctx), nil })
}

func TestATenantReachesOnlyItsOwnRuns(t *testing.T) {
	// The engine keeps a long run in memory, and must not hand that to another tenant either.
	for name, length := range map[string]int{"a short run": 1, "a long run": 50} {
		t.Run(name, func(t *testing.T) {
			h := sqliteHost(t, filepath.Join(t.TempDir(), "reins.db"))
			flow := build(t, func(in text, end *ends) {
				for i := range length {
					in = reins.Then(in, h.fn(fmt.Sprint("step", i)))
				}
				end.Add("done", reins.Then(gate(gate(in, "first"), "second"), reins.Func("last", h.failFirst(1, reins.Permanent(errBoom)))))
			})
			p := h.boot(flow)
			acme, globex := twoTenants(t)
			launchFor(globex, p, flow, "g")
			launchFor(t.Context(), p, flow, "none")
			asked := request(t, must(p.Approve(acme, request(t, launchFor(acme, p, flow, "a")), ana))(t))

			for _, other := range []context.Context{globex, reins.WithTenant(t.Context(), "")} {
				for call, err := range map[string]error{
					"Get": errOf(p.Get(other, "a")), "State": errOf(p.State(other, "a")), "Request": errOf(p.Request(other, asked)),
					"Approve": errOf(p.Approve(other, asked, ana)), "Reject": errOf(p.Reject(other, asked, ana)),
					"Cancel": errOf(p.Cancel(other, "a", ana)), "Resume": errOf(p.Resume(other, "a")), "Retry": errOf(p.Retry(other, "a", ana)),
					"Check": p.Check(other, "a"), "Verify": p.Verify(other, "a"),
					"Resolve": errOf(p.Resolve(other, "a", reins.Resolution{Action: reins.ResolveFail, Decision: ana})),
					"Migrate": errOf(p.Migrate(other, "a", reins.Migration{To: flow})),
				} {
					if !errors.Is(err, journal.ErrNotFound) {
						t.Errorf("%s of another tenant's run: %v", call, err)
					}
				}
				for _, err := range p.Events(other, "a", reins.Watch{Follow: true}) {
					wantErr(t, err, journal.ErrNotFound)
				}
				equal(t, "another inbox's length", len(collect(t, p.Inbox(other, journal.RequestFilter{}))), 1)
			}
			equal(t, "the lists", listedRuns(acme, p)+", "+listedRuns(globex, p)+", "+listedRuns(t.Context(), p), "a, g, a none g")
			equal(t, "the inbox", collect(t, p.Inbox(acme, journal.RequestFilter{}))[0].ID, asked)

			wantStatus(t, must(p.Approve(t.Context(), asked, ana))(t), reins.Failed)
			wantErr(t, errOf(p.Retry(globex, "a", ana)), journal.ErrNotFound)
			info := must(p.Retry(acme, "a", ana))(t)
			wantStatus(t, info, reins.Done)
			equal(t, "the tenant", info.Tenant, "acme")
			wantErr(t, p.Verify(acme, "a"), nil)
		})
	}
}

func TestATenantHasItsOwnNamesAndSharesIDs(t *testing.T) {
	flow := chain(t, sayTenant("say"))
	p := newHost(t).boot(flow)
	acme, globex := twoTenants(t)
	for _, ctx := range []context.Context{acme, globex, t.Context()} {
		for _, existing := range []bool{false, true} {
			res := must(flow.Run(ctx, p.Engine, "in", &reins.RunOptions{Unique: "order"}))(t)
			equal(t, "the result", fmt.Sprint(res.Output, res.Existing), fmt.Sprint(reins.TenantOf(ctx), existing))
		}
		equal(t, "the holders", len(must(p.Holders(ctx, "flow", "order"))(t)), 1)
	}
	launchFor(acme, p, flow, "chosen")
	for _, other := range []context.Context{globex, t.Context()} {
		res, err := flow.Run(other, p.Engine, "chosen", &reins.RunOptions{ID: "chosen"})
		wantErr(t, err, reins.ErrIDTaken)
		equal(t, "the output", res.Output, "")
	}
	wantErr(t, errOf(flow.Run(reins.WithTenant(t.Context(), "no spaces"), p.Engine, "in", nil)), reins.ErrInvalid, "tenant")
}

func TestAnEventReachesOnlyItsTenantsRuns(t *testing.T) {
	const paid reins.Mailbox[string] = "paid"
	flow := build(t, func(in text, end *ends) {
		received, expired := reins.Wait(in, "payment", paid, reins.Match[string]{Key: func(string) string { return "order" }})
		end.Add("done", reins.Derive(received, func(r reins.Received[string, string]) (string, error) { return r.Event, nil }))
		end.AddNegative("expired", expired)
	})
	p := newHost(t).boot(flow)
	acme, globex := twoTenants(t)
	send := func(ctx context.Context) {
		payload := fmt.Appendf(nil, "%q", reins.TenantOf(ctx))
		equal(t, "a repeat", must(p.Send(ctx, reins.Message{Event: "paid", Key: "order", ID: "same", Payload: payload}))(t).Repeat, false)
	}
	launchFor(acme, p, flow, "a")
	send(globex)
	send(t.Context())
	wantStatus(t, must(p.Resume(acme, "a"))(t), reins.Waiting)
	send(acme)
	wantDone(t, must(p.Resume(acme, "a"))(t), "done", "acme")
	wantDone(t, launchFor(globex, p, flow, "g"), "done", "globex")
}

func TestAKeyedLimitIsEachTenantsOwnAndAnyOtherIsShared(t *testing.T) {
	for name, c := range map[string]struct {
		key  func(string) string
		asks int
	}{"keyed": {func(string) string { return "ida" }, 1}, "shared": {nil, 0}} {
		bubbles(t, name, func(t *testing.T, h *host) {
			flow := gated(t, h.fn("pay")).Limit(reins.Limit[string]{Key: c.key, Concurrency: 1})
			p := h.boot(flow)
			acme, globex := twoTenants(t)
			first := launchFor(acme, p, flow, "a")
			leaving, leave := context.WithCancel(globex)
			must(flow.Start(leaving, p.Engine, "in", &reins.RunOptions{ID: "g"}))(t)
			synctest.Wait()
			leave()
			synctest.Wait()
			equal(t, "the other tenant's requests", len(must(p.Get(globex, "g"))(t).Requests), c.asks)
			must(p.Approve(acme, request(t, first), ana))(t)
			request(t, must(p.Resume(globex, "g"))(t))
		})
	}
}

func TestAStepsPeersAreItsTenants(t *testing.T) {
	flow := chain(t, reins.Func("look", func(ctx context.Context, _ string) (string, error) {
		members, err := reins.Enlist(ctx, 9, "ida")
		recalled := errors.New("nothing")
		for _, recalled = range reins.Recall(ctx, "a1") {
			break
		}
		cancelled := reins.CancelPeer(ctx, "g1", "obsolete")
		return fmt.Sprint(len(members), len(collect(t, reins.Peers(ctx, ""))), recalled == nil, errors.Is(cancelled, journal.ErrNotFound)), err
	}))
	p := newHost(t).boot(flow)
	acme, globex := twoTenants(t)
	wantDone(t, launchFor(acme, p, flow, "a1"), "done", "0 1 true true")
	wantDone(t, launchFor(globex, p, flow, "g1"), "done", "0 1 false false")
	wantDone(t, launchFor(t.Context(), p, flow, "none"), "done", "0 1 false true")
	wantDone(t, launchFor(acme, p, flow, "a2"), "done", "1 2 true true")
}

func TestEachTenantHasItsOwnDailyBudget(t *testing.T) {
	m := model.Manage(reinstest.Always(func(ctx context.Context, req model.Request) (model.Response, error) {
		reply, err := reinstest.JSON(map[string]string{"value": "a"})(ctx, req)
		reply.Usage = model.Usage{Output: 100}
		return reply, err
	}), model.Options{Price: &model.Price{Output: 10_000 * model.Dollar}}) // a dollar a call
	flow := chain(t, asking("ask", m))
	p := sqliteHost(t, filepath.Join(t.TempDir(), "reins.db")).boot(flow)
	acme, globex := twoTenants(t)
	for _, ctx := range []context.Context{acme, t.Context(), globex} {
		for _, want := range []error{nil, nil, reins.ErrDailyLimit} {
			wantErr(t, errOf(flow.Run(ctx, p.Engine, "in", &reins.RunOptions{Budget: reins.Budget{Daily: 2 * model.Dollar}})), want)
		}
	}
}

func TestChildrenAndSuccessorsHaveTheirParentsTenant(t *testing.T) {
	child := must(reins.Build("child", 1, func(in text, end *ends) { end.Add("done", reins.Then(gate(in, "gate"), sayTenant("say"))) }))(t)
	flow := build(t, func(in text, end *ends) {
		route := reins.Switch(in, "first")
		ended := reins.Then(route.Case("yes", func(in string) bool { return in == "a" }), reins.Child(child, reins.ChildOptions{}))
		reins.Renew(in, "next", reins.Then(ended, pure("output", func(e reins.Ended[string]) string { return e.Output })))
		end.Add("done", route.Default("no"))
	})
	p := newHost(t).boot(flow)
	acme, globex := twoTenants(t)
	launchFor(acme, p, flow, "a")
	must(p.Approve(t.Context(), collect(t, p.Inbox(acme, journal.RequestFilter{}))[0].ID, ana))(t)
	wantDone(t, must(p.Get(acme, must(p.State(acme, "a"))(t).Run))(t), "done", "acme")
	equal(t, "the family's size", len(strings.Fields(listedRuns(acme, p))), 3)
	equal(t, "another tenant's view of the series", len(collect(t, p.Successors(globex, "a"))), 0)
	wantErr(t, errOf(p.State(globex, "a")), journal.ErrNotFound)
}

func TestAWorkerAdvancesEveryTenantsRuns(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := build(t, func(in text, end *ends) {
			end.Add("done", reins.Then(reins.Sleep(in, "nap", time.Hour), sayTenant("say")))
		})
		tenants := []string{"acme", "globex", ""}
		first := h.boot(flow)
		for _, tenant := range tenants {
			launchFor(reins.WithTenant(t.Context(), tenant), first, flow, "of-"+tenant)
		}
		first.kill()
		p := h.boot(flow)
		working, stop := context.WithTimeout(reins.WithTenant(t.Context(), "acme"), 2*time.Hour)
		defer stop()
		wantErr(t, p.Work(working, reins.WorkOptions{}), nil)
		for _, tenant := range tenants {
			wantDone(t, must(p.Get(t.Context(), "of-"+tenant))(t), "done", tenant)
		}
	})
}
