// Package main ships an order once its payment arrives, even if the payment comes first.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

type Order struct {
	ID string `json:"id"`
}

type Payment struct {
	Cents int `json:"cents"`
}

const Payments reins.Mailbox[Payment] = "payment"

var ship = reins.Once("ship", func(_ context.Context, paid reins.Received[Order, Payment]) (Order, error) {
	fmt.Printf("shipping %s, paid with %d cents\n", paid.Input.ID, paid.Event.Cents)
	return paid.Input, nil
})

var flow = reins.Must(reins.Build("order", 1, func(in reins.Wire[Order], end *reins.Ends[Order]) {
	paid, expired := reins.Wait(in, "payment", Payments, reins.Match[Order]{
		Key:      func(o Order) string { return o.ID },
		Deadline: time.Hour,
	})
	end.Add("shipped", reins.Then(paid, ship))
	end.AddNegative("unpaid", expired)
}, reins.OnlyAfter("ship", "payment.received")))

func main() {
	ctx := context.Background()
	engine, err := reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{flow}})
	if err != nil {
		log.Fatal(err)
	}
	// No run waits for this payment yet, so it is kept. Its id makes a resend harmless.
	if _, err := Payments.Send(ctx, engine, "A-17", "evt_1", Payment{Cents: 2500}); err != nil {
		log.Fatal(err)
	}
	res, err := flow.Run(ctx, engine, Order{ID: "A-17"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Outcome)
}
