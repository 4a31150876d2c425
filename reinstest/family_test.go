package reinstest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/reinstest"
)

const payments reins.Mailbox[bool] = "payment"

// awaitPayment waits an hour for an event whose key is the value.
func awaitPayment(w wire) (paid, expired wire) {
	received, expired := reins.Wait(w, "due", payments, reins.Match[int]{Key: strconv.Itoa, Deadline: time.Hour, Role: "bank"})
	return reins.Derive(received, func(r reins.Received[int, bool]) (int, error) { return r.Input, nil }), expired
}

func pay(n int) reinstest.Action { return reinstest.Send(payments, strconv.Itoa(n), true) }

// waiting returns a version of a flow that has these steps after its wait.
func waiting(version int, after ...reins.Step[int, int]) *reins.Flow[int, int] {
	return reins.Must(reins.Build("flow", version, func(in wire, end *ends) {
		paid, expired := awaitPayment(in)
		for _, step := range after {
			paid = reins.Then(paid, step)
		}
		end.Add("paid", paid)
		end.AddNegative("unpaid", expired)
	}))
}

func TestAnEventComesEarlyInTimeOrLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		routes := reinstest.Cover(waiting(1), nil)
		h := reinstest.New(t, waiting(1), reinstest.Options{Coverage: routes})
		h.Do(pay(1)).Start(1).Want("paid")
		h.Start(2).Do(pay(2).After(59 * time.Minute)).Want("paid")
		late := h.Start(3).Do(pay(3).After(time.Hour))
		equal(t, "a late event's route", late.Took("due.expired"), true)
		h.Start(3).Want("paid") // The late event was kept.

		one, other := h.Start(4), h.Start(5)
		equal(t, "the key", other.Waits[0].Key, "5")
		one.Do(pay(5))
		other.Want("paid")
		message := reins.Message{Event: "payment", Key: "4", Payload: json.RawMessage(`"yes"`)}
		equal(t, "a misfit is refused", errors.Is(one.TryDo(reinstest.SendMessage(message)), reins.ErrInvalid), true)
		message.Payload, message.By = json.RawMessage("true"), reins.Decision{By: "ana", Authenticated: true}
		equal(t, "a sender with no role is refused", errors.Is(one.TryDo(reinstest.SendMessage(message)), reins.ErrForbidden), true)
		equal(t, "routes missed", routes.Err(), nil)
	})
	fails(t, func(t reinstest.T) { reinstest.New(t, waiting(1), steps()).Start(7).Want("paid") }, `waiting for the event "payment" with the key "7"`)
}

func TestTheExplorerTriesEachEvent(t *testing.T) {
	got := reinstest.Explore(t, waiting(1), 1, steps(), reinstest.Space{Events: true}, pass)
	equal(t, "outcomes", fmt.Sprint(got.Outcomes), "map[paid:2 unpaid:1]")
}

// collections has an approval, a wait and an effect.
func collections(book reins.Step[int, int]) *reins.Flow[int, int] {
	return reins.Must(reins.Build("collections", 1, func(in wire, end *ends) {
		approved, refused, expired := reins.Approve(in, "chase", reins.Approval{})
		paid, unpaid := awaitPayment(approved)
		end.Add("paid", reins.Then(paid, book))
		end.Add("dropped", reins.Merge(refused, expired, unpaid))
	}))
}

func withChild(w wire, child *reins.Flow[int, int]) wire {
	ended := reins.Then(w, reins.Child(child, reins.ChildOptions{}))
	return reins.Derive(ended, func(e reins.Ended[int]) (int, error) { return e.Output, nil })
}

func TestAChildRunsOrIsReplaced(t *testing.T) {
	flow := build(func(in wire, end *ends) { end.Add("done", withChild(in, collections(reins.Once("book", inc)))) })
	r := reinstest.New(t, flow, steps(reinstest.Real("collections/book"))).Start(1)
	equal(t, "the child's request", r.Child("collections").Requests[0].Name, "chase")
	equal(t, "output", r.Decide("chase", reinstest.Approve()).Do(pay(1)).Want("done"), 2)
	equal(t, "attempts", [2]int{r.Ran("collections"), r.Ran("book")}, [2]int{1, 1})
	equal(t, "routes", [2]bool{r.Took("collections/due.received"), r.Took("collections/outcome:dropped")}, [2]bool{true, false})

	r = reinstest.New(t, flow, steps(reinstest.Replace("collections", func(context.Context, int) (reins.Ended[int], error) {
		return reins.Ended[int]{Outcome: "paid", Output: 9}, nil
	}))).Start(1)
	equal(t, "output and family", [2]int{r.Want("done"), len(r.Family)}, [2]int{9, 1})

	fails(t, func(t reinstest.T) {
		reinstest.New(t, flow, steps()).Start(1).Decide("chase", reinstest.Approve()).Do(pay(1))
	}, `name "collections/book" in Options.Steps`)
	fails(t, func(t reinstest.T) {
		reinstest.New(t, flow, steps(reinstest.Stub("collections"))).Start(1).Child("collections")
	}, "has started a child")
}

func TestADetachedChildIsFinishedOrCancelled(t *testing.T) {
	detaching := func(policy reins.CancelPolicy) *reins.Flow[int, int] {
		return build(func(in wire, end *ends) {
			left := reins.Then(in, reins.Detach(collections(reins.Func("book", inc)), reins.ChildOptions{OnCancel: policy}))
			end.Add("done", reins.Sleep(reins.Keep(in, left, func(n int, _ reins.Detached) (int, error) { return n, nil }), "nap", time.Minute))
		})
	}
	synctest.Test(t, func(t *testing.T) {
		equal(t, "finished", reinstest.New(t, detaching(reins.KeepChild), steps()).Start(1).Finish().Child("collections").Outcome, "dropped")
		equal(t, "cancelled", reinstest.New(t, detaching(reins.CancelChild), steps()).Start(1).Cancel().Child("collections").Status, reins.Cancelled)
	})
	o := reinstest.Options{Actions: []reinstest.Action{reinstest.Cancel().After(time.Second)}}
	reinstest.CrashEverywhere(t, detaching(reins.CancelChild), 1, o, func(r run) error {
		if child := r.Child("collections"); child.Status != reins.Cancelled {
			return fmt.Errorf("the child is %s", child.Status)
		}
		return nil
	})
}

// monthly publishes its input, and renews itself with the result of each period.
func monthly(version int, period func(wire) wire) *reins.Flow[int, int] {
	publish := reins.Func("publish", func(ctx context.Context, n int) (int, error) {
		reins.Publish(ctx, n)
		return n, nil
	})
	return reins.Must(reins.Build("flow", version, func(in wire, _ *ends) {
		reins.Renew(in, "next", period(reins.Sleep(reins.Then(in, publish), "month", 24*time.Hour)))
	}))
}

func TestARunIsFollowedThroughItsRenewals(t *testing.T) {
	flow := monthly(1, func(w wire) wire { return reins.Then(w, reins.Func("count", inc)) })
	synctest.Test(t, func(t *testing.T) {
		r := reinstest.New(t, flow, steps()).Start(10).Advance(3 * 24 * time.Hour)
		equal(t, "renewals, attempts and state", [3]int{r.Renewals, r.Ran("count"), reinstest.Published[int](r)}, [3]int{3, 3, 13})
		equal(t, "status", r.Cancel().Status, reins.Cancelled)
	})
	fails(t, func(t reinstest.T) { reinstest.New(t, flow, steps()).Start(1).Finish() }, "end it with Cancel().After(d)")
	fails(t, func(t reinstest.T) { reinstest.Published[string](reinstest.New(t, flow, steps()).Start(1)) }, "is not a string")
}

func TestANewVersionHalfway(t *testing.T) {
	second := waiting(2, reins.Once("thank", inc))
	o := reinstest.Options{Steps: []reinstest.Swap{reinstest.Real("thank")}, Versions: []reins.AnyFlow{second}}
	start := func() run { return reinstest.New(t, waiting(1), o).Start(1) }
	equal(t, "migrated", start().Do(reinstest.Migrate(second)).Do(pay(1)).Want("paid"), 2)
	equal(t, "taken over", start().Do(reinstest.Deploy(second.Migrates())).Do(pay(1)).Want("paid"), 2)
	equal(t, "left on its version", start().Do(reinstest.Deploy(second, waiting(1))).Do(pay(1)).Want("paid"), 1)
	equal(t, "stranded", start().Do(reinstest.Deploy(second)).Err.Code, reins.ErrFlowChanged)

	gated := reins.Must(reins.Build("flow", 2, func(in wire, end *ends) {
		paid, expired := awaitPayment(reins.Then(in, reins.Func("vet", inc)))
		end.Add("paid", reins.Merge(paid, expired))
	}))
	equal(t, "refused", errors.Is(start().TryDo(reinstest.Migrate(gated)), reins.ErrNotMigratable), true)
}

func TestAFamilySurvivesEveryCrash(t *testing.T) {
	var b bank
	version := func(version int, book reins.Step[int, int]) *reins.Flow[int, int] {
		return monthly(version, func(w wire) wire {
			w = withChild(w, collections(book))
			if version > 1 {
				w = reins.Then(w, reins.Once("thank", func(_ context.Context, n int) (int, error) { return n, nil }))
			}
			return w
		})
	}
	o := b.options()
	o.Await = func(w reins.Awaited) reinstest.Action {
		return reinstest.Send(payments, w.Key, true).After(30 * time.Minute)
	}
	book := reins.Once("book", b.pay)
	for name, change := range map[string]reinstest.Action{"migrate": reinstest.Migrate(version(2, book)), "deploy": reinstest.Deploy(version(2, book).Migrates())} {
		t.Run(name, func(t *testing.T) {
			o.Actions = []reinstest.Action{pay(1), change.After(48*time.Hour + time.Minute), reinstest.Cancel().After(60 * time.Hour)}
			got := reinstest.CrashEverywhere(t, version(1, book), 1, o, func(r run) error {
				if got := [4]int{r.Renewals, b.paid, r.Ran("thank"), reinstest.Published[int](r)}; got != [4]int{2, 2, 1, 3} {
					return fmt.Errorf("the renewals, payments, thanks and state are %v", got)
				}
				return nil
			})
			equal(t, "in doubt", fmt.Sprint(got.InDoubt), "[collections/book thank]")
		})
	}

	// This Reconcile sees the first month's payment, and is blind after the renewal.
	var began time.Time
	blind := version(1, b.reconciled(func() bool { return b.paid == 1 && time.Since(began) < 48*time.Hour }))
	o.Actions = []reinstest.Action{reinstest.Cancel().After(60 * time.Hour)}
	o.Before = func() { b.paid, began = 0, time.Now() }
	fails(t, func(t reinstest.T) { reinstest.CrashEverywhere(t, blind, 1, o, nil) }, `"renewal 1/collections/pay" ran 2 times`)
}
