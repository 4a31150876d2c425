// Package main moves a waiting run to a version that has a renamed field and a new step.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

type OldRefund struct {
	Amount int `json:"amount"`
}

type Refund struct {
	Cents int `json:"cents"`
}

var first = reins.Must(reins.Build("refund", 1, func(in reins.Wire[OldRefund], end *reins.Ends[OldRefund]) {
	approved, refused, expired := reins.Approve(in, "approval", reins.Approval{})
	end.Add("approved", approved)
	end.AddNegative("refused", reins.Merge(refused, expired))
}))

var pay = reins.Once("pay", func(_ context.Context, r Refund) (Refund, error) {
	fmt.Println("paying", r.Cents, "cents")
	return r, nil
})

var second = reins.Must(reins.Build("refund", 2, func(in reins.Wire[Refund], end *reins.Ends[Refund]) {
	approved, refused, expired := reins.Approve(in, "approval", reins.Approval{})
	end.Add("approved", reins.Then(approved, pay))
	end.AddNegative("refused", reins.Merge(refused, expired))
}, reins.OnlyAfter("pay", "approval.approved")))

func main() {
	if err := run(context.Background(), journal.InMemory()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, j *journal.Journal) error {
	before, err := reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{first}})
	if err != nil {
		return err
	}
	waiting, err := first.Run(ctx, before, OldRefund{Amount: 900}, nil)
	if !errors.Is(err, reins.ErrUnfinished) {
		return fmt.Errorf("the run does not wait: %w", err)
	}

	// After the deploy, the program has only the second version.
	after, err := reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{second}})
	if err != nil {
		return err
	}
	rename := reins.Convert(func(old OldRefund) (Refund, error) { return Refund{Cents: old.Amount}, nil })
	moved, err := after.Migrate(ctx, waiting.Run, reins.Migration{To: second, Convert: []reins.Conversion{rename}})
	if err != nil {
		return err
	}
	fmt.Println(moved.Changes[0])
	_, err = after.Approve(ctx, waiting.Requests[0].ID, reins.Decision{By: "ana"})
	return err
}
