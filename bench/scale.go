package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins/reins"
	"github.com/reins/reins/bench/flows"
	"github.com/reins/reins/flowfile"
)

// scale shows whether the cost of a step is flat, with no store.
func scale(ctx context.Context, l *lab) error {
	for _, shape := range []struct {
		name string
		task func(steps int) task
	}{
		{"chain", chain},
		{"fan-out", fan},
		{"loop", func(steps int) task { return loop(steps / 2) }},
	} {
		var each []float64
		for _, steps := range []int{100, max(l.sized(10_000), 100)} {
			w := workload{task: shape.task(steps)}
			runners, err := buildReins(ctx, w, "")
			if err != nil {
				return err
			}
			s, err := l.fastest(ctx, w, runners)
			if err == nil {
				err = takeTurns(ctx, l.rounds, s)
			}
			if err != nil {
				return fmt.Errorf("a %s of %d steps: %w", shape.name, steps, err)
			}
			each = append(each, median(s.seconds)*1e9/float64(steps))
		}
		l.note(reading{Name: shape.name + " of 10,000 steps", Unit: "ns/step", Value: each[1], Base: each[0], MostRatio: 2, Note: "against 100 steps"})
	}
	return nil
}

// underASecond times work at a tenth of its size and in full.
func (l *lab) underASecond(name string, size int, prepare func(n int) (work func() error, _ error)) error {
	var took []float64
	for _, n := range []int{size / 10, size} {
		work, err := prepare(max(l.sized(n), 2))
		if err != nil {
			return err
		}
		c, err := l.best(func() (cost, error) { return costOf(work) })
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		took = append(took, milliseconds(c))
	}
	l.note(reading{Name: name, Unit: "ms", Value: took[1], Most: 1000, Base: took[0], MostRatio: linear})
	return nil
}

// build times the making of a flow of 10,000 steps, with its rules checked.
func build(ctx context.Context, l *lab) error {
	add := func(name string, i int) reins.Step[state, state] {
		return reins.Func(fmt.Sprint(name, i), flows.AddOne)
	}
	inGo := func(name string, link func(w wire, i int) wire) error {
		return l.underASecond(name, 10_000, func(n int) (func() error, error) {
			return func() error {
				_, err := reins.Build("bench", 1, func(in wire, end *reins.Ends[state]) {
					first := reins.Switch(in, "first")
					end.Add("aside", reins.Then(first.Case("aside", task{}.finished), add("aside", 0)))
					w := reins.Then(first.Default("main"), add("begin", 0))
					for i := range n {
						w = link(w, i)
					}
					end.Add("done", reins.Then(w, add("end", 0)))
				}, reins.OnlyAfter("end0", "begin0"), reins.NoPath("end0", "begin0"), reins.NeverBoth("begin0", "aside0"))
				return err
			}, nil
		})
	}
	inYAML := func(name string, each int, step string) error {
		return l.underASecond(name, flowfile.MaxSteps, func(n int) (func() error, error) {
			text := "name: bench\ninput: string\nrules: [{step: z, only_after: [s0]}]\nsteps:\n- {name: s0, set: x}\n" +
				lines((n-2)/each, func(i int) string { return fmt.Sprintf(step, i+1, i) }) + "- {name: z, set: x}\n"
			return func() error {
				_, err := flowfile.Options{}.Load(filepath.Join(l.folder, "bench.flow.yaml"))
				return cmp.Or(err, ctx.Err())
			}, home{dir: l.folder}.write("bench.flow.yaml", text)
		})
	}
	return errors.Join(
		inGo("Go, a chain", func(w wire, i int) wire { return reins.Then(w, add("step", i)) }),
		inGo("Go, switches", func(w wire, i int) wire {
			route := reins.Switch(w, fmt.Sprint("route", i))
			return reins.Merge(reins.Then(route.Case("yes", task{}.finished), add("step", i)), route.Default("no"))
		}),
		inGo("Go, error routes", func(w wire, i int) wire {
			ok, failed := reins.Try(w, add("step", i))
			return reins.Merge(ok, reins.Derive(failed, func(f reins.Failure[state]) (state, error) { return f.Input, nil }))
		}),
		inYAML("YAML, no two expressions alike", 1, "- {name: s%d, set: '${size(s%d + input) > %[2]d ? input : s%[2]d}'}\n"),
		inYAML("YAML, switches", 2, "- {name: s%d, switch: [{arm: a, if: input == '%d', steps: [{name: t%[1]d, set: x}]}, {arm: b}]}\n"),
	)
}

// resume times the replay of a waiting run of 100,000 records, by an engine that has not seen it.
func resume(ctx context.Context, l *lab) (err error) {
	var closers []func() error
	defer func() { err = errors.Join(err, closeAll(closers)) }()
	return l.underASecond("100,000 records in SQLite", 100_000, func(n int) (func() error, error) {
		h, flow := home{dir: filepath.Join(l.folder, fmt.Sprint(len(closers)))}, flows.Long(n-1)
		if err := os.Mkdir(h.dir, 0o700); err != nil {
			return nil, err
		}
		engine, closeStore, err := h.open(ctx, flow)
		if err != nil {
			return nil, err
		}
		closers = append(closers, closeStore)
		res, err := flow.Run(ctx, engine, state{}, nil)
		if res.Status == reins.Waiting {
			err = nil
		}
		return func() error {
			fresh, err := reins.NewEngine(reins.Config{Journal: engine.Journal(), Flows: engine.Flows()})
			if err != nil {
				return err
			}
			info, err := fresh.Resume(ctx, res.Run)
			if err == nil && (info.Status != reins.Waiting || len(info.Steps) != n-1) {
				err = fmt.Errorf("the result is %s after %d steps", info.Status, len(info.Steps))
			}
			return err
		}, err
	})
}
