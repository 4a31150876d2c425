package reins_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

func named(t testing.TB, name string, wire func(text) text) *textFlow {
	t.Helper()
	return must(reins.Build(name, 1, func(in text, end *ends) { end.Add("done", wire(in)) }))(t)
}

// child runs a flow as a child, and passes its output on.
func child(w text, flow *textFlow, o reins.ChildOptions) text {
	return reins.Derive(reins.Then(w, reins.Child(flow, o)), func(e reins.Ended[string]) (string, error) { return e.Output, nil })
}

func parentOf(t testing.TB, kid *textFlow) *textFlow {
	t.Helper()
	return named(t, "flow", func(in text) text { return child(in, kid, reins.ChildOptions{}) })
}

func (p *process) runsOf(flow string) []journal.Run {
	p.t.Helper()
	return collect(p.t, p.Runs(p.t.Context(), journal.RunFilter{Flow: flow}))
}

// withAndWithoutWorker runs a test both ways. The boot that it is given starts a process.
func withAndWithoutWorker(t *testing.T, test func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process)) {
	t.Helper()
	bubbles(t, "in the call", func(t *testing.T, h *host) { test(t, h, h.boot) })
	bubbles(t, "with a worker", func(t *testing.T, h *host) {
		test(t, h, func(flows ...reins.AnyFlow) *process {
			p := h.boot(flows...)
			p.work(reins.WorkOptions{})
			return p
		})
	})
}

// settle lets workers finish what they have been told of.
func settle() {
	time.Sleep(time.Second)
	synctest.Wait()
}

func TestAParentGetsItsChildsResult(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process) {
		grandchild := named(t, "grandchild", func(in text) text { return through(in, h.once("work")) })
		kid := named(t, "kid", func(in text) text { return child(in, grandchild, reins.ChildOptions{}) })
		flow := parentOf(t, kid)
		p := boot(flow)
		res := must(flow.Run(t.Context(), p.Engine, "in", &reins.RunOptions{ID: runID, Centre: "sales", Requester: ana}))(t)
		equal(t, "output", res.Output, "in>work")
		info := p.info(p.events(reins.ChildStarted)[0].Child)
		equal(t, "the child", fmt.Sprint(info.Flow, info.Parent, info.Centre, info.Requester.By), fmt.Sprint("kid", runID, "sales", "ana"))
	})
}

func TestAParentWaitsWhileItsChildWaitsForAPerson(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process) {
		kid := named(t, "kid", func(in text) text { return through(gate(in, "ok"), h.once("work")) })
		flow := parentOf(t, kid)
		p := boot(flow)
		info := launch(p, flow, "in")
		wantStatus(t, info, reins.Waiting)
		p.approve(request(t, p.info(info.Children[0])))
		settle()
		wantDone(t, p.get(), "done", "in>work")
	})
}

func TestWaitAndResumeAdvanceTheChildrenWithNoWorker(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		kid := named(t, "kid", func(in text) text { return reins.Sleep(reins.Sleep(in, "a", time.Minute), "b", time.Minute) })
		flow := parentOf(t, kid)
		h.run(flow)
		time.Sleep(time.Minute)
		wantStatus(t, h.boot(flow).resume(), reins.Waiting)
		began := time.Now()
		wantDone(t, must(h.boot(flow).Wait(t.Context(), runID))(t), "done", "in")
		equal(t, "the second sleep", time.Since(began), time.Minute)
	})
}

func TestAMapBoundsTheChildrenInProgress(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, _ *host, boot func(...reins.AnyFlow) *process) {
		var busy, most atomic.Int32
		work := reins.Func("work", func(_ context.Context, in string) (string, error) {
			now := busy.Add(1)
			defer busy.Add(-1)
			if now > most.Load() {
				most.Store(now)
			}
			time.Sleep(time.Second)
			return in + "!", nil
		})
		kid := named(t, "kid", func(in text) text { return through(in, work) })
		flow := named(t, "flow", func(in text) text {
			return each(in, 20, func(item text) text { return child(item, kid, reins.ChildOptions{}) })
		})
		p := boot(flow)
		wantDone(t, launch(p, flow, strings.Repeat("x ", 200)), "done", strings.Repeat("|x!", 200)[1:])
		equal(t, "children", len(p.runsOf("kid")), 200)
		if most.Load() > 20 || most.Load() < 2 {
			t.Errorf("%d children were at work at once, under a bound of 20", most.Load())
		}
	})
}

func TestACancelReachesAChildOnlyIfItShould(t *testing.T) {
	detach := func(o reins.ChildOptions) func(text, *textFlow) text {
		return func(in text, kid *textFlow) text {
			left := reins.Then(in, reins.Detach(kid, o))
			return gate(reins.Derive(left, func(d reins.Detached) (string, error) { return d.Run, nil }), "hold")
		}
	}
	await := func(o reins.ChildOptions) func(text, *textFlow) text {
		return func(in text, kid *textFlow) text { return child(in, kid, o) }
	}
	for name, c := range map[string]struct {
		wire func(text, *textFlow) text
		want reins.Status
	}{
		"awaited":                {await(reins.ChildOptions{}), reins.Cancelled},
		"awaited and kept":       {await(reins.ChildOptions{OnCancel: reins.KeepChild}), reins.Waiting},
		"detached":               {detach(reins.ChildOptions{}), reins.Waiting},
		"detached and cancelled": {detach(reins.ChildOptions{OnCancel: reins.CancelChild}), reins.Cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutWorker(t, func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process) {
				kid := named(t, "kid", func(in text) text { return gate(through(in, h.undoable("book")), "ok") })
				flow := named(t, "flow", func(in text) text { return c.wire(in, kid) })
				p := boot(flow)
				launch(p, flow, "in")
				settle()
				wantStatus(t, p.cancel(), reins.Cancelled)
				settle()
				equal(t, "the child", p.runsOf("kid")[0].Status, c.want)
				equal(t, "undone", len(h.logged()) == 2, c.want == reins.Cancelled)
			})
		})
	}
}

func (h *host) undoable(name string) textStep {
	return h.once(name).Undo(func(ctx context.Context, in, _ string) error { return errOf(h.mark(ctx, in)) })
}

func TestRetryingAParentRetriesItsFailedChildAndRestartsACancelledOne(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process) {
		flaky := reins.Func("flaky", h.failFirst(1, reins.Errorf("declined", "the card was declined")))
		failing := named(t, "failing", func(in text) text { return through(reins.Sleep(in, "nap", time.Second), h.once("charge"), flaky) })
		patient := named(t, "patient", func(in text) text { return gate(in, "ok") })
		flow := named(t, "flow", func(in text) text {
			return both(child(in, failing, reins.ChildOptions{}), child(in, patient, reins.ChildOptions{}))
		})
		p := boot(flow)
		wantStopped(t, launch(p, flow, "in"), reins.Failed, "declined", "the card was declined")
		equal(t, "the sibling", p.runsOf("patient")[0].Status, reins.Cancelled)

		info := must(p.Retry(t.Context(), runID, ana))(t)
		equal(t, "children awaited", len(info.Children), 1)
		p.approve(request(t, p.info(info.Children[0])))
		settle()
		wantDone(t, p.get(), "done", "in>charge>flaky|in")
		h.wantLog("charge flaky flaky")
		equal(t, "runs", fmt.Sprint(len(p.runsOf("failing")), len(p.runsOf("patient"))), "1 2")
	})
}

func TestAFamilySpendsFromOneBudget(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		call := h.fn("call").Metered(func() reins.Spend { return reins.Spend{Turns: 1, Tokens: 100} }, func(string) reins.Spend { return reins.Spend{Turns: 1, Tokens: 10} })
		ask := reins.Func("ask", func(ctx context.Context, in string) (string, error) { return reins.Call(ctx, "model", call, in) })
		kid := named(t, "kid", func(in text) text { return through(in, ask) })
		flow := named(t, "flow", func(in text) text {
			return each(through(in, ask), 1, func(item text) text { return child(item, kid, reins.ChildOptions{}) })
		})
		// The parent and two children use 30 tokens, after which a reservation of 100 does not fit.
		_, err := flow.Run(t.Context(), h.boot(flow).Engine, "a b c d", &reins.RunOptions{Budget: reins.Budget{Tokens: 125}})
		wantErr(t, err, reins.ErrTokenLimit, "family has used or reserved 30 of its 125 tokens")
		equal(t, "calls", len(h.logged()), 3)
	})
}

func TestAChildGetsTheSetupOfItsRoot(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		kid := named(t, "kid", func(in text) text { return gate(in, "ok") })
		flow := parentOf(t, kid)
		config := reins.Config{Flows: []reins.AnyFlow{flow}, Restore: func(_ context.Context, run *reins.Info) (reins.Setup, error) {
			equal(t, "the flow to restore", run.Flow, "flow")
			return reins.Setup{Flows: []reins.AnyFlow{flow}, Bindings: run.Bindings}, nil
		}}
		p := h.bootWith(config)
		_, _ = flow.Run(t.Context(), p.Engine, "in", &reins.RunOptions{ID: runID, Bindings: map[string]string{"target": "test"}})
		info := p.info(p.get().Children[0])
		equal(t, "binding", info.Bindings["target"], "test")
		h.bootWith(config).approve(request(t, info))
		wantDone(t, p.get(), "done", "in")
	})
}

// survivesEveryCrash kills a process before and after each of its writes in turn. Another
// process then resumes the store's runs, and check sees what came of it.
func survivesEveryCrash(t *testing.T, wire func(*testing.T, *host) *textFlow, check func(*testing.T, *host, *process)) {
	t.Helper()
	for point, crashed := 2, true; crashed && !t.Failed(); point++ {
		bubble(t, func(t *testing.T, h *host) {
			flow := wire(t, h)
			p := h.boot(flow)
			var died atomic.Bool
			p.store.around = func(number int, write func() error) error {
				if 2*number == point {
					died.Store(true)
					p.kill()
				}
				err := write()
				if 2*number+1 == point {
					died.Store(true)
					p.kill()
				}
				return err
			}
			_, _ = flow.Run(t.Context(), p.Engine, "in", &reins.RunOptions{ID: runID})
			crashed = died.Load()
			p.kill()
			next := h.boot(flow)
			next.work(reins.WorkOptions{})
			_, _ = flow.Run(t.Context(), next.Engine, "in", &reins.RunOptions{ID: runID})
			settle()
			check(t, h, next)
			if t.Failed() {
				t.Logf("at crash point %d", point)
			}
		})
	}
}

func TestAChildIsStartedOnceWhereverTheProcessDies(t *testing.T) {
	survivesEveryCrash(t, func(t *testing.T, h *host) *textFlow {
		kid := named(t, "kid", func(in text) text { return through(in, h.fn("work")) })
		return named(t, "flow", func(in text) text {
			return each(through(in, pure("twice", func(s string) string { return s + " " + s })), 2, func(item text) text { return child(item, kid, reins.ChildOptions{}) })
		})
	}, func(t *testing.T, _ *host, p *process) {
		wantDone(t, p.get(), "done", "in>work|in>work")
		equal(t, "children", len(p.runsOf("kid")), 2)
	})
}

func TestARuleDoesNotTakeAChildsNegativeOutcomeForSuccess(t *testing.T) {
	_, err := reins.Build("parent", 1, func(in text, end *ends) {
		end.Add("done", through(child(in, gated(t), reins.ChildOptions{}), pure("ship", itself)))
	}, reins.OnlyAfter("ship", "flow"))
	contains(t, fmt.Sprint(err), "can end on a negative outcome")
}

func TestRetryingAParentRepeatsNoEffectOfACancelledChild(t *testing.T) {
	for name, wire := range map[string]func(*testing.T, *host, text) text{
		"made by its own child": func(t *testing.T, h *host, in text) text {
			t.Helper()
			return child(in, named(t, "grandchild", func(in text) text { return gate(through(in, h.once("charge")), "ok") }), reins.ChildOptions{})
		},
		"that failed with no definite answer": func(_ *testing.T, h *host, in text) text {
			ok, failed := reins.Try(in, reins.Idempotent("charge", h.failFirst(9, errBoom)).Retry(reins.Retry{Attempts: 1}))
			return gate(reins.Merge(ok, reins.Derive(failed, func(reins.Failure[string]) (string, error) { return "", nil })), "ok")
		},
	} {
		bubbles(t, name, func(t *testing.T, h *host) {
			kid := named(t, "kid", func(in text) text { return wire(t, h, in) })
			p := h.boot(parentOf(t, kid))
			must(p.Cancel(t.Context(), launch(p, parentOf(t, kid), "in").Children[0], ana))(t)
			wantStopped(t, p.get(), reins.Failed, reins.ErrChildCancelled)
			wantStopped(t, must(p.Retry(t.Context(), runID, ana))(t), reins.Failed, reins.ErrChildCancelled)
			h.wantLog("charge")
		})
	}
}

func TestResumeAdvancesAChildThatACrashLeftUnstarted(t *testing.T) {
	for writes, crashed := 1, true; crashed; writes++ {
		bubble(t, func(t *testing.T, h *host) {
			flow := parentOf(t, named(t, "kid", func(in text) text { return through(in, h.fn("work")) }))
			p := h.boot(flow)
			p.store.around = func(number int, write func() error) error {
				if number == writes {
					defer p.kill()
				}
				return write()
			}
			_, err := flow.Run(t.Context(), p.Engine, "in", &reins.RunOptions{ID: runID})
			crashed = err != nil
			p.kill()
			wantDone(t, h.boot(flow).resume(), "done", "in>work")
		})
	}
}

func TestARetriedChildMayOutlastItsParentsLiveValue(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		kid := named(t, "kid", func(in text) text {
			return gate(through(in, reins.Func("flaky", h.failFirst(1, reins.Permanent(errBoom)))), "ok")
		})
		flow := named(t, "flow", func(in text) text {
			return child(through(in, h.fn("quote").Live(time.Minute)), kid, reins.ChildOptions{})
		})
		p := h.boot(flow)
		wantStatus(t, launch(p, flow, "in"), reins.Failed)
		retried := must(p.Retry(t.Context(), runID, ana))(t)
		time.Sleep(time.Hour)
		p.approve(request(t, p.info(retried.Children[0])))
		wantDone(t, p.get(), "done", "in>quote>flaky")
	})
}

// A hookedStore calls a function once, when a run's signals are next read.
type hookedStore struct {
	journal.Store
	run  *string
	hook func()
}

func (s hookedStore) Signals(ctx context.Context, run string) ([]journal.Signal, error) {
	if run != "" && run == *s.run {
		*s.run = ""
		s.hook()
	}
	return s.Store.Signals(ctx, run)
}

func TestAParentSeesItsChildsEndWhileAnotherCallIsAboutToReadTheChild(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		kid := named(t, "kid", func(in text) text { return gate(in, "ok") })
		flow := parentOf(t, kid)
		id := h.run(flow).Children[0]
		other, connect := h.boot(kid), h.connect
		approval := request(t, other.info(id))
		h.connect = func() journal.Store {
			return hookedStore{Store: connect(), run: &id, hook: func() {
				other.approve(approval)
				equal(t, "the parent's turn", h.latest.advance(t.Context(), runID), nil)
			}}
		}
		wantDone(t, h.boot(flow).resume(), "done", "in")
	})
}
