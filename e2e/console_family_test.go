package e2e_test

import (
	"context"
	"testing"

	"github.com/reins/reins"
)

func TestTheConsoleFollowsChildrenEventsAndRenewals(t *testing.T) {
	const payments reins.Mailbox[int64] = "payment"
	pack := reins.Must(reins.Build("pack", 1, func(in reins.Wire[order], end *reins.Ends[order]) {
		approved, refused, expired := reins.Approve(in, "check", reins.Approval{Role: "sales"})
		end.Add("packed", reins.Merge(approved, refused, expired))
	}))
	b := mount(t, built(t, "monthly", func(in reins.Wire[order], end *reins.Ends[order]) {
		told := reins.Then(in, reins.Pure("tell", func(ctx context.Context, o order) (order, error) {
			reins.Publish(ctx, o)
			return o, nil
		}))
		packed := reins.Derive(reins.Then(told, reins.Child(pack, reins.ChildOptions{})), func(e reins.Ended[order]) (order, error) { return e.Output, nil })
		paid, late := reins.Wait(packed, "paid", payments, reins.Match[order]{Key: func(o order) string { return o.Item }})
		reins.Renew(in, "next-month", reins.Derive(paid, func(r reins.Received[order, int64]) (order, error) {
			return order{Item: r.Input.Item, Count: r.Event}, nil
		}))
		end.AddNegative("lapsed", late)
	}))
	b.open("#/flows/monthly")
	b.enter("[name=Item]", markup)
	b.enter("[name=Count]", "1")
	b.press("button", "Start the run")
	b.sees("h2", "Waiting for 1 child run")
	b.sees(".card", "waits at check")
	b.sees("button", "Approve")
	b.press("button", "Approve")

	b.sees("article .code", "reins send payment '")
	b.sees("article .text", markup)
	b.until(nothingPlanted)
	if _, err := payments.Send(t.Context(), b.engine, markup, "", 42); err != nil {
		t.Fatal(err)
	}
	b.sees(".title .badge", "renewed")
	b.sees(".card", "State of the newest run")
	b.sees(".timeline", "received payment")
	b.press("a", "Next run")
	b.sees("a", "Previous run")
	b.sees(".card .value", "42")
	b.press("nav a", "Runs")
	b.sees("td .badge", "renewed")
}
