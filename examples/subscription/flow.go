package subscription

import (
	"time"

	"github.com/reins/reins"
)

type wire = reins.Wire[Bill]

// month wires one month, from the charge to a payment or to giving up.
func (s Billing) month(bill wire) (paid, lapsed wire) {
	bill = reins.SleepUntil(bill, "billing-day", s.billingDay)
	bill = reins.Then(bill, reins.Idempotent("charge", s.charge).Undo(s.refund))

	// Each pass waits until the next reminder, and the last until the due date.
	inTime, overdue := reins.Loop(bill, "await", reminders, func(bill wire) (again, done wire) {
		paid, unpaid := awaitPayment(bill, s.nextReminder)
		reminded := reins.Then(unpaid, s.mail("reminder"))
		return reins.Then(reminded, reins.Func("count", countReminder)), paid
	})

	// Collections is a run of its own, with its own journal. This run waits for it.
	chased := reins.Switch(reins.Then(overdue, reins.Child(s.collections(), reins.ChildOptions{})), "collected")
	recovered := chased.Case("recovered", func(e reins.Ended[Bill]) bool { return !e.Negative })
	writtenOff := chased.Default("written-off")

	// If this step fails, the charge is refunded. After Finalize, no failure or cancel refunds it.
	extended := reins.Then(reins.Merge(inTime, billOf(recovered)), reins.Idempotent("extend", s.extend))
	return reins.Finalize(extended, "paid"), billOf(writtenOff)
}

// collections sends a demand, and gives the customer a last chance to pay.
func (s Billing) collections() *reins.Flow[Bill, Bill] {
	return reins.Must(reins.Build("collections", 1, func(bill wire, end *reins.Ends[Bill]) {
		paid, unpaid := awaitPayment(reins.Then(bill, s.mail("demand")), s.endOfGrace)
		end.Add("recovered", paid)
		end.AddNegative("written-off", unpaid)
	}))
}

// awaitPayment races the bill's webhook against a time. A webhook that came before the wait,
// or before the run, counts. One that comes just after the time is kept for the next wait.
func awaitPayment(bill wire, until func(Bill) time.Time) (paid, unpaid wire) {
	received, unpaid := reins.Wait(bill, "payment", Payments, reins.Match[Bill]{Key: Bill.Invoice, Until: until})
	return reins.Derive(received, func(r reins.Received[Bill, Payment]) (Bill, error) { return r.Input, nil }), unpaid
}

func billOf(child reins.Wire[reins.Ended[Bill]]) wire {
	return reins.Derive(child, func(e reins.Ended[Bill]) (Bill, error) { return e.Output, nil })
}
