package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/bench/flows"
	"github.com/reins/reins/journal"
)

// The probes in this file are of runs that wait long, grow long or start others. They use SQLite.

const ticks reins.Mailbox[int] = "tick"

// withEngine calls use with an engine on a new store.
func (l *lab) withEngine(ctx context.Context, flow reins.AnyFlow, use func(*reins.Engine) error) error {
	dir, err := os.MkdirTemp(l.folder, "home-")
	if err != nil {
		return err
	}
	engine, closeStore, err := home{dir: dir}.open(ctx, flow)
	if err != nil {
		return err
	}
	return errors.Join(use(engine), closeStore())
}

// withWorker calls use while the engine has a worker.
func withWorker(ctx context.Context, engine *reins.Engine, use func() error) error {
	worker, err := engine.NewWorker(reins.WorkOptions{})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		worker.Run(ctx)
	}()
	err = use()
	stop()
	<-stopped
	return err
}

// mapOver returns a flow that runs a body for each of its input's items.
func mapOver(body func(wire) wire) *reins.Flow[[]state, []state] {
	return reins.Must(reins.Build("bench", 1, func(in reins.Wire[[]state], end *reins.Ends[[]state]) {
		end.Add("done", reins.Map(in, "each", reins.Limits{Items: 100_000, Concurrency: 256}, body))
	}))
}

// awaitTick waits for the event whose key is the state's tag.
func awaitTick(in wire) wire {
	received, expired := reins.Wait(in, "tick", ticks, reins.Match[state]{Key: func(s state) string { return s.Tag }})
	return reins.Merge(reins.Derive(received, func(r reins.Received[state, int]) (state, error) { return r.Input, nil }), expired)
}

// answer shows whether an approval costs more in a run that has more items waiting. The first
// approval of each run replays it, and is left out.
func answer(ctx context.Context, l *lab) error {
	flow := mapOver(func(item wire) wire {
		approved, refused, expired := reins.Approve(item, "approval", reins.Approval{})
		return reins.Merge(reins.Then(approved, reins.Func("step", flows.AddOne)), refused, expired)
	})
	const answersToEach = 50
	var each []float64
	for _, items := range []int{100, max(l.sized(3000), 100)} {
		var total float64
		err := l.withEngine(ctx, flow, func(engine *reins.Engine) error {
			for range l.rounds {
				res, err := flow.Run(ctx, engine, make([]state, items), nil)
				if len(res.Requests) != items {
					return fmt.Errorf("%d requests are open: %w", len(res.Requests), err)
				}
				approve := func(i int) error {
					info, err := engine.Approve(ctx, res.Requests[i].ID, reins.Decision{By: "bench"})
					if err == nil && len(info.Steps) != i+1 {
						err = fmt.Errorf("%d steps have run after %d approvals", len(info.Steps), i+1)
					}
					return err
				}
				if err := approve(0); err != nil {
					return err
				}
				c, err := costOf(func() error { return together(answersToEach, 1, func(i int) error { return approve(i + 1) }) })
				if err != nil {
					return err
				}
				total += c.cpu.Seconds()
			}
			return nil
		})
		if err != nil {
			return err
		}
		each = append(each, total*1e3/float64(l.rounds*answersToEach))
	}
	l.note(reading{Name: "an answer, with 3,000 items waiting", Unit: "ms of CPU", Value: each[1], Base: each[0], MostRatio: 3, Note: "against 100 items"})
	return nil
}

// events leaves 100,000 runs waiting for events under a worker, and then sends to some of them.
func events(ctx context.Context, l *lab) error {
	flow := reins.Must(reins.Build("bench", 1, func(in wire, end *reins.Ends[state]) { end.Add("done", awaitTick(in)) }))
	runs := l.sized(100_000)
	return l.withEngine(ctx, flow, func(engine *reins.Engine) error {
		return withWorker(ctx, engine, func() error {
			before := runtime.NumGoroutine()
			starting, err := costOf(func() error {
				return together(runs, inFlight, func(i int) error {
					if res, err := flow.Run(ctx, engine, state{Tag: strconv.Itoa(i)}, nil); res.Status != reins.Waiting {
						return fmt.Errorf("the run is %s: %w", res.Status, err)
					}
					return nil
				})
			})
			if err != nil {
				return err
			}
			forgetPeak()
			goroutines, idle := runtime.NumGoroutine()-before, ownCost()
			sends := max(runs/10, 1)
			sending, err := costOf(func() error {
				return together(sends, inFlight, func(i int) error {
					sent, err := ticks.Send(ctx, engine, strconv.Itoa(i), "", i)
					if err == nil && (sent.Run == nil || sent.Run.Status != reins.Done) {
						err = fmt.Errorf("the event %d has not ended its run", i)
					}
					return err
				})
			})
			l.note(reading{Name: "100,000 runs that wait for events", Unit: "goroutines", Value: float64(goroutines), Most: inFlight, Note: "the store and the worker have their own"})
			l.note(reading{Name: "their process", Unit: "MB", Value: idle.peak, Most: 100})
			l.note(reading{Name: "starting them", Unit: "runs/s", Value: float64(runs) / starting.wall.Seconds()})
			l.note(reading{Name: "events that each end one", Unit: "events/s", Value: float64(sends) / sending.wall.Seconds()})
			return err
		})
	})
}

// children times a fan-out to child runs, each of one step.
func children(ctx context.Context, l *lab) error {
	child := reins.Must(reins.Build("child", 1, func(in wire, end *reins.Ends[state]) {
		end.Add("done", reins.Then(in, reins.Func("step", flows.AddOne)))
	}))
	flow := mapOver(func(item wire) wire {
		return reins.Derive(reins.Then(item, reins.Child(child, reins.ChildOptions{})), func(e reins.Ended[state]) (state, error) { return e.Output, nil })
	})
	for _, way := range []struct {
		name   string
		around func(context.Context, *reins.Engine, func() error) error
	}{
		{"10,000 children, in the call", func(_ context.Context, _ *reins.Engine, use func() error) error { return use() }},
		{"10,000 children, with a worker", withWorker},
	} {
		var costs []cost
		for _, size := range []int{1000, 10_000} {
			err := l.withEngine(ctx, flow, func(engine *reins.Engine) error {
				return way.around(ctx, engine, func() error {
					c, err := costOf(func() error {
						res, err := flow.Run(ctx, engine, make([]state, l.sized(size)), nil)
						if err == nil && res.Output[l.sized(size)-1].N != 1 {
							err = errors.New("the last child has not run")
						}
						return err
					})
					costs = append(costs, c)
					return err
				})
			})
			if err != nil {
				return err
			}
		}
		l.note(reading{
			Name: way.name, Unit: "s of CPU", Value: costs[1].cpu.Seconds(), Base: costs[0].cpu.Seconds(), MostRatio: linear,
			Note: fmt.Sprintf("%.2f s on the clock", costs[1].wall.Seconds()),
		})
	}
	return nil
}

// renewals shows whether an event costs more in a series that has had more of them.
func renewals(ctx context.Context, l *lab) error {
	flow := reins.Must(reins.Build("bench", 1, func(in wire, _ *reins.Ends[state]) {
		reins.Renew(in, "next", reins.Then(awaitTick(in), reins.Func("step", flows.AddOne)))
	}))
	return l.withEngine(ctx, flow, func(engine *reins.Engine) error {
		res, err := flow.Run(ctx, engine, state{Tag: "series"}, nil)
		if res.Status != reins.Waiting {
			return err
		}
		tenth := l.sized(500)
		var each []float64
		for range 10 {
			c, err := costOf(func() error {
				return together(tenth, 1, func(i int) error {
					_, err := ticks.Send(ctx, engine, "series", "", i)
					return err
				})
			})
			if err != nil {
				return err
			}
			each = append(each, c.cpu.Seconds()*1e3/float64(tenth))
		}
		runs, err := engine.Journal().Store().Runs(ctx, journal.RunFilter{Flow: "bench", Status: reins.Done})
		if err == nil && len(runs) != 10*tenth {
			err = fmt.Errorf("%d runs have renewed themselves", len(runs))
		}
		l.note(reading{Name: "an event and a renewal, after 4,500", Unit: "ms of CPU", Value: each[9], Base: each[0], MostRatio: 2, Note: "against the first 500"})
		return err
	})
}
