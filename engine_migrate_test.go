package reins_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

func version(t testing.TB, n int, wire func(text) text) *textFlow {
	t.Helper()
	return must(reins.Build("flow", n, func(in text, end *ends) { end.Add("done", wire(in)) }))(t)
}

func (p *process) migrate(m reins.Migration) (reins.Migrated, error) {
	m.By = ana
	return p.Migrate(p.t.Context(), runID, m)
}

func approvalBy(w text, a reins.Approval) text {
	approved, refused, expired := reins.Approve(w, "ok", a)
	return reins.Merge(approved, refused, expired)
}

func TestARunMovesToAVersionWithAStepAfterItsWait(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		id := request(t, h.run(version(t, 1, func(in text) text { return gate(through(in, h.once("a")), "ok") })))
		v2 := version(t, 2, func(in text) text {
			return through(gate(reins.Finalize(through(in, h.once("a")), "final"), "ok"), h.once("b"))
		})
		p := h.boot(v2)
		wantStopped(t, p.resume(), reins.Parked, reins.ErrFlowChanged, "migrate the run")

		events := p.get().Events
		dry := must(p.migrate(reins.Migration{To: v2, DryRun: true}))(t)
		contains(t, strings.Join(dry.Changes, "; "), "version 1 becomes version 2", `"b" was added`)
		equal(t, "events after a dry run", p.get().Events, events)

		moved := must(p.migrate(reins.Migration{To: v2}))(t)
		equal(t, "request", request(t, moved.Info), id)
		equal(t, "version", moved.Info.Version, 2)
		equal(t, "version in the index", p.runsOf("flow")[0].CurrentVersion(), 2)
		equal(t, "who", p.events(reins.RunMigrated)[0].Decision.By, "ana")
		equal(t, "changes the second time", len(must(p.migrate(reins.Migration{To: v2}))(t).Changes), 0)

		wantDone(t, h.boot(v2).approve(id), "done", "in>a>b")
		h.wantLog("a b")
		equal(t, "verify", p.Verify(t.Context(), runID), nil)
		wantErr(t, errOf(p.migrate(reins.Migration{To: v2})), journal.ErrFinished)
	})
}

func TestNoRunSlipsPastANewGate(t *testing.T) {
	always := func(string) bool { return true }
	nap := func(w text) text { return reins.Sleep(w, "nap", time.Hour) }
	routed := func(in text, needsGate func(string) bool) text {
		route := reins.Switch(in, "route")
		return reins.Merge(gate(route.Case("large", needsGate), "ok"), route.Default("small"))
	}
	lead := reins.Approval{Role: "lead"}
	for name, c := range map[string]struct {
		old, next func(text) text
		why       string
	}{
		"an approval before the wait": {nap, func(in text) text { return nap(gate(in, "ok")) }, `first have needed the approval "ok"`},
		"a step that becomes an approval": {
			func(in text) text { return nap(through(in, pure("ok", itself))) },
			func(in text) text { return nap(gate(in, "ok")) }, "from pure to approval",
		},
		"a case that now leads to one": {
			func(in text) text { return nap(routed(in, func(string) bool { return false })) },
			func(in text) text { return nap(routed(in, always)) }, `would have taken "large"`,
		},
		"another role": {
			func(in text) text { return nap(approvalBy(in, lead)) },
			func(in text) text { return nap(approvalBy(in, reins.Approval{Role: "cfo"})) }, `the role "cfo"`,
		},
		"more people": {
			func(in text) text { return nap(approvalBy(in, lead)) },
			func(in text) text {
				return nap(approvalBy(in, reins.Approval{Role: "lead", Need: reins.Need{People: 2}}))
			}, "too few people",
		},
		"other evidence": {
			func(in text) text { return nap(approvalBy(in, lead)) },
			func(in text) text {
				return nap(approvalBy(reins.Derive(in, func(s string) (string, error) { return s + " and more", nil }), lead))
			}, "other content",
		},
		"a step that is gone": {func(in text) text { return nap(through(in, pure("a", itself))) }, nap, "no such step"},
	} {
		bubbles(t, name, func(t *testing.T, h *host) {
			if info := h.run(version(t, 1, c.old)); len(info.Requests) > 0 {
				must(h.latest.Approve(t.Context(), info.Requests[0].ID, reins.Decision{By: "lee", Authenticated: true, Roles: []string{"lead"}}))(t)
			}
			v2 := version(t, 2, c.next)
			p := h.boot(v2)
			events := p.get().Events
			wantErr(t, errOf(p.migrate(reins.Migration{To: v2})), reins.ErrNotMigratable, c.why)
			equal(t, "events", p.get().Events, events)
		})
	}
}

type (
	oldOrder struct {
		Amount int `json:"amount"`
	}
	newOrder struct {
		Cents int `json:"cents"`
	}
)

// ordering reads an order, has it approved and, after a second approval, ends with it.
func ordering[T any](t testing.TB, n int, order T) *reins.Flow[T, T] {
	t.Helper()
	return must(reins.Build("flow", n, func(in reins.Wire[T], end *reins.Ends[T]) {
		read := reins.Func("read", func(context.Context, T) (T, error) { return order, nil })
		end.Add("done", gate(gate(reins.Then(in, read), "first"), "second"))
	}))(t)
}

func TestAConversionGivesStoredValuesTheirNewType(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		v1, v2 := ordering(t, 1, oldOrder{Amount: 7}), ordering(t, 2, newOrder{})
		p := h.boot(v1)
		id := request(t, p.approve(request(t, launch(p, v1, oldOrder{Amount: 1}))))

		p = h.boot(v2)
		wantErr(t, errOf(p.migrate(reins.Migration{To: v2})), reins.ErrTypeChanged, "the run's input", "$.amount")
		inflate := reins.Convert(func(o oldOrder) (newOrder, error) { return newOrder{Cents: 100 * o.Amount}, nil })
		wantErr(t, errOf(p.migrate(reins.Migration{To: v2, Convert: []reins.Conversion{inflate}})), reins.ErrNotMigratable, "other content")
		panicking := func(reins.StoredValue) (json.RawMessage, error) { panic("oops") }
		wantErr(t, errOf(p.migrate(reins.Migration{To: v2, Convert: []reins.Conversion{panicking}})), reins.ErrNotMigratable, "oops")

		moved := must(p.migrate(reins.Migration{To: v2, Convert: []reins.Conversion{renameAmount}}))(t)
		equal(t, "input", string(moved.Info.Input), `{"cents":1}`)
		wantDone(t, h.boot(v2).approve(id), "done", newOrder{Cents: 7})
	})
}

func TestAChangedRequestOrWaitIsOpenedAgainWithItsDeadline(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		wire := func(role string) func(text) text {
			return func(in text) text {
				return both(approvalBy(in, reins.Approval{Role: role}), paid(in, "pay", reins.Match[string]{Key: func(string) string { return role }}))
			}
		}
		before := h.run(version(t, 1, wire("lead")))
		time.Sleep(time.Hour)
		v2 := version(t, 2, wire("cfo"))
		p := h.boot(v2)
		after := must(p.migrate(reins.Migration{To: v2}))(t).Info
		equal(t, "role and key", after.Requests[0].Role+after.Waits[0].Key, "cfocfo")
		equal(t, "deadlines", [2]time.Time{after.Requests[0].Deadline, after.Waits[0].Deadline}, [2]time.Time{before.Wake, before.Wake})
		wantErr(t, errOf(p.Approve(t.Context(), request(t, before), ana)), journal.ErrWithdrawn)
		equal(t, "run for the old key", p.send("lead", "old").Run, nil)
		h.boot(v2).send("cfo", "new")
		wantDone(t, h.boot(v2).approve(request(t, after)), "done", "in|in>new")
	})
}

func TestAFlowThatMigratesTakesOverEarlierRunsByItself(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		id := request(t, h.run(version(t, 1, func(in text) text { return gate(in, "ok") })))
		gatedEarlier := version(t, 2, func(in text) text { return gate(gate(in, "new"), "ok") }).Migrates()
		p := h.boot(gatedEarlier)
		wantErr(t, p.Check(t.Context(), runID), reins.ErrFlowChanged, `approval "new"`)
		wantStopped(t, p.approve(id), reins.Parked, reins.ErrFlowChanged, `approval "new"`)

		p = h.boot(version(t, 3, func(in text) text { return through(gate(in, "ok"), h.once("b")) }).Migrates())
		equal(t, "check", p.Check(t.Context(), runID), nil)
		info := p.resume()
		wantDone(t, info, "done", "in>b")
		equal(t, "version", info.Version, 3)
	})
}

func TestAWaitingChildMovesWithItsRoot(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		family := func(n int, steps ...textStep) *textFlow {
			kid := must(reins.Build("kid", n, func(in text, end *ends) { end.Add("done", through(gate(in, "ok"), steps...)) }))(t)
			return version(t, n, func(in text) text { return child(in, kid, reins.ChildOptions{}) })
		}
		kid := h.run(family(1)).Children[0]
		v2 := family(2, h.once("b"))
		p := h.boot(v2)
		must(p.migrate(reins.Migration{To: v2}))(t)
		moved := must(p.Migrate(t.Context(), kid, reins.Migration{To: v2}))(t)
		p.approve(request(t, moved.Info))
		wantDone(t, p.get(), "done", "in>b")
	})
}

type renamedModel struct {
	model.Model
	name string
}

func (m renamedModel) Name() string { return m.name }

func TestAChangeOfModelIsAMigration(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		ask := reins.Func("ask", func(ctx context.Context, _ string) (string, error) { return reins.Model(ctx).Name(), nil }).UsesModel()
		flow := version(t, 1, func(in text) text { return through(gate(in, "ok"), ask) })
		id := request(t, h.run(flow))
		newer := renamedModel{Model: model.Offline, name: "newer"}
		p := h.bootWith(reins.Config{Flows: []reins.AnyFlow{flow}, Model: newer})
		wantErr(t, errOf(p.migrate(reins.Migration{})), reins.ErrSetupChanged, "is now newer")
		equal(t, "model", must(p.migrate(reins.Migration{Model: newer}))(t).Info.Model, "newer")
		wantDone(t, h.bootWith(reins.Config{Flows: []reins.AnyFlow{flow}, Model: newer}).approve(id), "done", "newer")
	})
}

func TestAConversionCannotSwapApprovedValues(t *testing.T) {
	type transfer struct {
		From string `json:"from"`
		To   string `json:"to"`
	}
	bubble(t, func(t *testing.T, h *host) {
		v1, v2 := ordering(t, 1, transfer{From: "ana", To: "lee"}), ordering(t, 2, transfer{})
		p := h.boot(v1)
		p.approve(request(t, launch(p, v1, transfer{})))
		swap := func(reins.StoredValue) (json.RawMessage, error) { return []byte(`{"from":"lee","to":"ana"}`), nil }
		wantErr(t, errOf(h.boot(v2).migrate(reins.Migration{To: v2, Convert: []reins.Conversion{swap}})), reins.ErrNotMigratable, "other content")
	})
}

var renameAmount = reins.Convert(func(o oldOrder) (newOrder, error) { return newOrder{Cents: o.Amount}, nil })

func needingTwo[T any](t testing.TB, n int) *reins.Flow[T, T] {
	t.Helper()
	return must(reins.Build("flow", n, func(in reins.Wire[T], end *reins.Ends[T]) {
		approved, refused, expired := reins.Approve(in, "ok", reins.Approval{Need: reins.Need{People: 2}})
		end.Add("done", approved)
		end.AddNegative("refused", reins.Merge(refused, expired))
	}))(t)
}

func TestVotesCountAfterTheEvidenceHasBeenConverted(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		v1, v2 := needingTwo[oldOrder](t, 1), needingTwo[newOrder](t, 2)
		id := request(t, launch(h.boot(v1), v1, oldOrder{Amount: 7}))
		vote := func(person string) *reins.Info {
			return must(h.latest.Approve(t.Context(), id, reins.Decision{By: person, Authenticated: true, Roles: []string{reins.DefaultRole}}))(t)
		}
		vote("ana")
		must(h.boot(v2).migrate(reins.Migration{To: v2, Convert: []reins.Conversion{renameAmount}}))(t)
		wantDone(t, vote("lee"), "done", newOrder{Cents: 7})
	})
}

// awaiting ends with the order that it is sent.
func awaiting[T any](t testing.TB, n int, steps ...textStep) *reins.Flow[string, T] {
	t.Helper()
	return must(reins.Build("flow", n, func(in text, end *reins.Ends[T]) {
		received, expired := reins.Wait(in, "order", reins.Mailbox[T]("order"), reins.Match[string]{Key: itself})
		end.Add("done", reins.Derive(received, func(r reins.Received[string, T]) (T, error) { return r.Event, nil }))
		end.AddNegative("expired", reins.Derive(through(expired, steps...), func(string) (none T, _ error) { return none, nil }))
	}))(t)
}

func TestAnEventThatARunHasYetToTakeIsMigratedWithIt(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		v1, v2 := awaiting[oldOrder](t, 1), awaiting[newOrder](t, 2, h.fn("remind"))
		launch(h.boot(v1), v1, "in")
		must(reins.Mailbox[oldOrder]("order").Send(t.Context(), h.boot().Engine, "in", "", oldOrder{Amount: 7}))(t)
		p := h.boot(v2)
		wantErr(t, errOf(p.migrate(reins.Migration{To: v2, DryRun: true})), reins.ErrNotMigratable, "no conversion applies")
		moved := must(p.migrate(reins.Migration{To: v2, Convert: []reins.Conversion{renameAmount}}))(t)
		wantDone(t, moved.Info, "done", newOrder{Cents: 7})
	})
}

func TestAFlowThatMigratesTakesAnEventInEitherForm(t *testing.T) {
	for _, payload := range []string{`{"amount":7}`, `{"cents":7}`} {
		bubbles(t, payload, func(t *testing.T, h *host) {
			v1 := awaiting[oldOrder](t, 1)
			launch(h.boot(v1), v1, "in")
			p := h.boot(awaiting[newOrder](t, 2, h.fn("remind")).Migrates(renameAmount))
			sent := must(p.Send(t.Context(), reins.Message{Event: "order", Key: "in", Payload: []byte(payload)}))(t)
			wantDone(t, sent.Run, "done", newOrder{Cents: 7})
		})
	}
}

func TestAnEffectInDoubtIsNotMigratedIntoOneThatIsRepeated(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		h.crash(version(t, 1, func(in text) text { return through(in, reins.Once("charge", h.dieOnce)) }))
		v2 := version(t, 2, func(in text) text { return through(in, reins.Idempotent("charge", h.mark)) })
		wantErr(t, errOf(h.boot(v2).migrate(reins.Migration{To: v2})), reins.ErrNotMigratable, "once-only")
		h.wantLog("charge")
	})
}

func TestARetriedEffectKeepsItsInputThroughAMigration(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		charge := reins.Once("charge", func(_ context.Context, in string) (string, error) {
			switch h.note(in) {
			case 1:
				return "", reins.Permanent(errBoom)
			case 2:
				return "", errBoom // The effect is in doubt.
			}
			return in, nil
		}).Reconcile(func(_ context.Context, in string) (string, bool, error) {
			h.note("reconcile " + in)
			return "", false, errBoom
		})
		charging := func(n int, suffix string) *textFlow {
			return version(t, n, func(in text) text {
				return through(reins.Derive(in, func(s string) (string, error) { return s + suffix, nil }), charge)
			})
		}
		wantStatus(t, h.run(charging(1, "-1")), reins.Failed)
		wantStopped(t, must(h.latest.Retry(t.Context(), runID, ana))(t), reins.Parked, reins.ErrInDoubt)
		v2 := charging(2, "-2")
		must(h.boot(v2).migrate(reins.Migration{To: v2}))(t)
		h.wantLog("in-1 in-1 reconcile in-1 reconcile in-1")
	})
}

func TestATakeoverDoesNotAcceptANewDestination(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		id := request(t, h.run(version(t, 1, func(in text) text { return gate(in, "ok") })))
		v2 := version(t, 2, func(in text) text { return through(gate(in, "ok"), h.once("deploy")) }).Migrates()
		p := h.bootWith(reins.Config{Flows: []reins.AnyFlow{v2}, Restore: func(context.Context, *reins.Info) (reins.Setup, error) {
			return reins.Setup{Bindings: map[string]string{"target": "production"}}, nil
		}})
		wantStopped(t, p.approve(id), reins.Parked, reins.ErrFlowChanged, "target was not set and is now production")
		h.wantLog("")
		wantDone(t, must(p.migrate(reins.Migration{To: v2, AcceptSetup: true}))(t).Info, "done", "in>deploy")
	})
}

func TestARunThatFailedUnderAnEarlierVersionIsRetriedUnderTheOneThatTakesOver(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flaky := reins.Func("flaky", h.failFirst(1, errBoom))
		wantStatus(t, h.run(version(t, 1, func(in text) text { return through(in, h.once("a"), flaky) })), reins.Failed)
		gatedEarlier := version(t, 2, func(in text) text { return through(gate(in, "ok"), h.once("a"), flaky) }).Migrates()
		wantErr(t, errOf(h.boot(gatedEarlier).Retry(t.Context(), runID, ana)), reins.ErrFlowChanged, `approval "ok"`)
		p := h.boot(version(t, 3, func(in text) text { return through(in, h.once("a"), flaky, h.once("b")) }).Migrates())
		wantDone(t, must(p.Retry(t.Context(), runID, ana))(t), "done", "in>a>flaky>b")
		h.wantLog("a flaky flaky b")
	})
}

func TestAToolsApprovalIsNotCarriedPastANewRole(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		needing := func(n int, role string) *textFlow {
			refund := h.once("refund").NeedsApproval(reins.Approval{Role: role})
			clerk := reins.Func("clerk", func(ctx context.Context, in string) (string, error) { return reins.Call(ctx, "refund", refund, in) })
			return version(t, n, func(in text) text { return through(in, clerk.Tools(refund)) })
		}
		id := request(t, h.run(needing(1, "lead")))
		stricter, same := needing(2, "cfo"), needing(3, "lead")
		wantErr(t, errOf(h.boot(stricter).migrate(reins.Migration{To: stricter})), reins.ErrNotMigratable, "another role or need")
		must(h.boot(same).migrate(reins.Migration{To: same}))(t)
		wantDone(t, h.boot(same).approve(id), "done", "in>refund")
	})
}
