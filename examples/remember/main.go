// Package main has an agent that remembers. Run it with "go run ./examples/remember".
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/memory"
	"github.com/reins/reins/reinstest"
)

type Message struct{ User, Text string }

func main() {
	assistant := memory.With(agent.Agent[Message, string]{
		Instructions: "Help the user. Search your memory first, and save what they tell you about themselves.",
		Prompt:       func(m Message) string { return m.Text },
	}, func(m Message) string { return m.User })

	flow, err := reins.Build("assistant", 1, func(in reins.Wire[Message], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, assistant.Step("reply")))
	})
	if err != nil {
		log.Fatal(err)
	}
	// A script stands in for the model, so that the program runs with no key.
	save := reinstest.Call("memory_put", map[string]string{"key": "city", "text": "Lives in Oslo."})
	model := reinstest.Script(reinstest.ToolCalls(save), reinstest.Text("Noted."))
	engine, err := reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{flow}, Model: model})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	if _, err := flow.Run(ctx, engine, Message{User: "ida", Text: "I live in Oslo."}, nil); err != nil {
		log.Fatal(err)
	}
	items, err := memory.New(engine).List(ctx, "ida")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(items[0].Text) // Lives in Oslo.
}
