package flowfile_test

import (
	"fmt"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/memory"
	"github.com/reins/reins/reinstest"
)

const memorySteps = `steps:
  - {name: before, memory: {namespace: "user-${input}", get: city}}
  - {name: city, memory: {namespace: "user-${input}", put: city, text: "Oslo, says ${input}"}}
  - {name: pet, memory: {namespace: "user-${input}", put: pet, text: A cat}}
  - {name: gone, memory: {namespace: "user-${input}", forget: pet}}
  - {name: all, memory: {namespace: "user-${input}", search: ""}}
  - {name: none, memory: {namespace: "user-${input}", search: submarine, limit: 1}}
  - {name: out, set: {was: "${before.text}", gone: "${gone.found}", keys: "${all.map(i, i.key)}", none: "${none}"}}`

func TestMemorySteps(t *testing.T) {
	flow := load(t, memorySteps)
	engine := newEngine(t, newJournal(t), flow)
	run := func(user string) string { return standing(flow.Run(t.Context(), engine, data.Native(user), nil)) }
	want(t, run("ida"), `done {"was":"","gone":true,"keys":["city"],"none":[]}`)
	want(t, run("ida"), `done {"was":"Oslo, says ida",...}`)
	want(t, run("bo"), `done {"was":"",...}`)
	want(t, run(""), "failed invalid: ...a value in the namespace is empty")
	want(t, flow.Live, "")
	reinstest.CrashEverywhere(t, flow.Flow, data.Native("ida"), reinstest.Options{RealEffects: true}, nil)
}

func TestMemoryTools(t *testing.T) {
	for _, c := range []struct{ agent, tool, offered string }{
		{`memory: "${input}"`, "memory_put", "[memory_search memory_get memory_put memory_forget]"},
		{`memory: {namespace: "${input}", tools: [put]}`, "memory_put", "[memory_put]"},
		{`tools: [{name: note, description: Notes., args: {key: string, text: string}, memory: {namespace: "${input}", put: "${args.key}", text: "${args.text}"}}]`, "note", "[note]"},
	} {
		flow := load(t, "steps: [{name: chat, agent: {instructions: Go., "+c.agent+"}}]")
		m := reinstest.Always(reinstest.Turns(reinstest.ToolCalls(reinstest.Call(c.tool, map[string]string{"key": "city", "text": "Oslo"})), parrot))
		engine := must(reins.NewEngine(reins.Config{Journal: newJournal(t), Flows: []reins.AnyFlow{flow}, Model: m}))(t)
		want(t, standing(flow.Run(t.Context(), engine, data.Native("ida"), nil)), "done ...")
		want(t, must(memory.New(engine).Get(t.Context(), memory.Ref{Namespace: "ida", Key: "city"}))(t).Text, "Oslo")
		var offered []string
		for _, tool := range m.Calls()[0].Tools {
			offered = append(offered, tool.Name)
		}
		want(t, fmt.Sprint(offered), c.offered)
	}
}
