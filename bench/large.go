package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/bench/flows"
)

// A job is a flow on the input in a file of the home.
type job struct {
	flow, file string
	want       func(size int) string // a part of the run's JSON
}

func always(text string) func(int) string { return func(int) string { return text } }

func counted(size int) string { return fmt.Sprintf(`"output":{"N":%d,`, size) }

// cli is the way of the command line.
func (j job) cli(name string) way {
	return way{name, func(ctx context.Context, h home) (cost, error) {
		return h.cli(ctx, j.want(h.size), "run", j.flow, j.file, "--json")
	}}
}

func (j job) posted(name, path, body string) way {
	return way{name, func(ctx context.Context, h home) (cost, error) {
		return h.served(ctx, func(s *server) error {
			input, err := os.ReadFile(filepath.Join(h.dir, j.file))
			if err == nil {
				_, err = s.call(ctx, j.want(h.size), path, fmt.Sprintf(body, j.flow, input))
			}
			return err
		})
	}}
}

func (j job) http() way { return j.posted("HTTP", startPath, `{"flow":%q,"input":%s}`) }

func (j job) mcp() way {
	return j.posted("MCP", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"wait":600,"input":%s}}}`)
}

// library runs the job in this process, on the home's store.
func library[In any](j job, build func(size int) *reins.Flow[In, state]) way {
	return way{"library", func(ctx context.Context, h home) (cost, error) {
		var in In
		flow := build(h.size)
		input, err := os.ReadFile(filepath.Join(h.dir, j.file))
		err = cmp.Or(err, json.Unmarshal(input, &in))
		if err != nil {
			return cost{}, err
		}
		engine, closeStore, err := h.open(ctx, flow)
		if err != nil {
			return cost{}, err
		}
		c, err := costOf(func() error {
			res, err := flow.Run(ctx, engine, in, &reins.RunOptions{ID: firstRun})
			return cmp.Or(err, holds("Run", []byte(`"output":`+toJSON(res.Output)), j.want(h.size)))
		})
		return c, errors.Join(err, closeStore())
	}}
}

// firstRun is the id of the run that library leaves, and that show and console look at.
const firstRun = "first"

func show() way {
	return way{"show", func(ctx context.Context, h home) (cost, error) { return h.cli(ctx, "done", "show", firstRun) }}
}

// console makes the requests of a run's page.
func console() way {
	return way{"console", func(ctx context.Context, h home) (cost, error) {
		return h.served(ctx, func(s *server) (err error) {
			for _, page := range [][2]string{{"", `"done"`}, {"/graph", "<svg"}, {"/events?values=false", "run_done"}, {"/transcript?limit=20", "{"}} {
				if err == nil {
					_, err = s.call(ctx, page[1], "/api/v1/runs/"+firstRun+page[0], "")
				}
			}
			return err
		})
	}}
}

// everyWay has all the interfaces to a flow that is written in Go.
func everyWay[In any](j job, build func(size int) *reins.Flow[In, state], more ...way) []way {
	return append([]way{library(j, build), j.cli("run"), j.http(), j.mcp(), show(), console()}, more...)
}

func largeEmail(ctx context.Context, l *lab) error {
	return l.grow(ctx, 10_000_000,
		func(h home) error {
			return h.write("text.eml", email(0, words(0, max(h.size, 40_000))), "file.eml", emailWithFile(5, h.size))
		},
		job{"support", "text.eml", always(`"outcome":"escalated"`)}.cli("10 MB of text"),
		job{"support", "file.eml", always(`"outcome":"escalated"`)}.cli("a 10 MB attachment"))
}

func largeJUnit(ctx context.Context, l *lab) error {
	inline := job{"release", "inline.json", always(deployed)}
	return l.grow(ctx, 100_000,
		func(h home) error {
			return errors.Join(writeRelease(h, h.size, ""), h.write(inline.file, `{"version":"2.2","open_incidents":[],"reports":[`+toJSON(junit(h.size))+`]}`))
		},
		job{"release", "release.json", always(deployed)}.cli("run"), inline.http())
}

// largeNotes has a release carry 10 MB of notes through its steps.
func largeNotes(ctx context.Context, l *lab) error {
	return l.grow(ctx, 10_000_000, func(h home) error {
		return writeRelease(h, 1, lines(h.size/60, func(i int) string {
			return fmt.Sprintf("- Page %d of the catalogue loads in %d ms, down from %d.\n", i, i*7919%900, 900+i%613)
		}))
	},
		job{"release", "release.json", always(`"assess-risk"`)}.cli("run"))
}

// largePolicies answers an email from 10,000 documents, and then another.
func largePolicies(ctx context.Context, l *lab) error {
	replied := always(`"outcome":"replied"`)
	return l.grow(ctx, 10_000,
		func(h home) error {
			files := []string{"reins.yaml", "flows: {support: {search: policies}}", "1.eml", email(0, ""), "2.eml", email(4, "")}
			for i := range h.size {
				files = append(files, fmt.Sprintf("policies/%d/%d.md", i%100, i), fmt.Sprintf("# Policy %d\n\n%s", i, words(i, 1000)))
			}
			defer time.Sleep(31 * l.turn) // a file is read again until it is three seconds old
			return h.write(files...)
		},
		job{"support", "1.eml", replied}.cli("run, indexing them"), job{"support", "2.eml", replied}.cli("the next run"))
}

// largePayload carries 1 MB through ten steps.
func largePayload(ctx context.Context, l *lab) error {
	j := job{"chain10", "in.json", always(counted(10))}
	return l.grow(ctx, 1_000_000,
		func(h home) error {
			return h.write(j.file, toJSON(state{Tag: words(0, h.size)}), "bench.flow.yaml", yamlChain(10))
		},
		everyWay(j, func(int) *reins.Flow[state, state] { return flows.Chain10() }, job{"bench.flow.yaml", j.file, always(`"N":10,`)}.cli("YAML"))...)
}

const yamlMap = `name: bench
input: [{N: integer, Kind: integer, Tag: string}]
steps:
  - {name: each, map: {in: input, max_items: 100000, concurrency: 64, steps: [{name: add, kind: read, set: '${item.N + 1}'}]}}
  - {name: count, set: {N: '${size(each.filter(n, n == 1))}', Tag: ''}}
`

func largeMap(ctx context.Context, l *lab) error {
	j := job{"map", "in.json", counted}
	return l.grow(ctx, 100_000,
		func(h home) error {
			items := lines(h.size, func(i int) string { return "," + toJSON(state{Kind: i, Tag: "item"}) })
			return h.write(j.file, "["+items[1:]+"]", "bench.flow.yaml", yamlMap)
		},
		everyWay(j, flows.Map, job{"bench.flow.yaml", j.file, counted}.cli("YAML"))...)
}

func writeTask(h home) error { return h.write("in.json", toJSON(state{Tag: "Go on."})) }

func largeAgent(ctx context.Context, l *lab) error {
	return l.grow(ctx, 1000, writeTask, everyWay(job{"agent", "in.json", counted}, flows.Agent)...)
}

// largeChat weighs a group chat of 200 turns of 1 KiB. Its time has no target,
// since each speaker is given the whole conversation.
func largeChat(ctx context.Context, l *lab) error {
	var stored, took []float64
	for _, turns := range []int{20, 200} {
		h, err := l.home(ctx, l.sized(turns))
		err = cmp.Or(err, writeTask(h))
		if err != nil {
			return err
		}
		if err := h.fill(ctx, flows.Gated(), 0, 1); err != nil {
			return err
		}
		empty, err := storeSize(h.dir)
		if err != nil {
			return err
		}
		c, err := job{"chat", "in.json", counted}.cli("").run(ctx, h)
		if err != nil {
			return err
		}
		full, err := storeSize(h.dir)
		if err != nil {
			return err
		}
		stored, took = append(stored, full-empty), append(took, c.cpu.Seconds())
	}
	l.note(reading{Name: "200 turns", Unit: "KiB stored", Value: stored[1], Base: stored[0], MostRatio: linear})
	l.note(reading{Name: "200 turns", Unit: "s of CPU", Value: took[1], Base: took[0], MostRatio: linear})
	return nil
}
