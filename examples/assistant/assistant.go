package main

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/memory"
)

// A Message is one turn's input. The service fills in the customer, so no model chooses it.
type Message struct {
	Customer string `json:"customer"`
	Text     string `json:"text"`
}

// newFlow returns a chat with a memory of each customer, in which a refund needs a lead's approval.
func newFlow(shop *shop) (*reins.Flow[Message, string], error) {
	refund := reins.Once("refund", shop.refund).Reconcile(shop.findRefund).NeedsApproval(reins.Approval{Role: "lead"})
	clerk := agent.Agent[Message, string]{
		Instructions:    "You are a shop's assistant. Be brief. Use the tool refund when the customer asks for a refund.",
		InstructionsFor: func(m Message) string { return "The customer's orders: " + shop.describeOrders(m.Customer) },
		Prompt:          func(m Message) string { return m.Text },
		History:         agent.Thread,
		Tools:           []agent.Tool{agent.NewTool(refund, "Refunds one order in full.")},
		Prepare: func(ctx context.Context, m Message) (context.Context, error) {
			return withCustomer(ctx, m.Customer), nil
		},
	}
	clerk = memory.With(clerk, func(m Message) string { return m.Customer }, memory.PutTool, memory.SearchTool)
	return reins.Build("assistant", 1, func(in reins.Wire[Message], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, clerk.Step("clerk")))
	})
}
