// Package main sends a statement to each of a thousand customers, each in a run of its own.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

var send = reins.Once("send", func(_ context.Context, customer int) (string, error) {
	return fmt.Sprint("statement-", customer), nil
})

var statement = reins.Must(reins.Build("statement", 1, func(in reins.Wire[int], end *reins.Ends[string]) {
	end.Add("sent", reins.Then(in, send))
}))

type result = reins.Ended[string]

var monthEnd = reins.Must(reins.Build("month-end", 1, func(in reins.Wire[[]int], end *reins.Ends[[]result]) {
	limits := reins.Limits{Items: 10_000, Concurrency: 50}
	end.Add("done", reins.Map(in, "customers", limits, func(customer reins.Wire[int]) reins.Wire[result] {
		return reins.Then(customer, reins.Child(statement, reins.ChildOptions{}))
	}))
}))

func main() {
	engine, err := reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{monthEnd}})
	if err != nil {
		log.Fatal(err)
	}
	customers := make([]int, 1000)
	for i := range customers {
		customers[i] = i + 1
	}
	res, err := monthEnd.Run(context.Background(), engine, customers, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(res.Output), "children; the last gave", res.Output[999].Output)
}
