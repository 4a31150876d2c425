package reins_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

func TestOnlyTheEffectsAfterAFinalizeAreUndone(t *testing.T) {
	for name, durable := range map[string]bool{"stored": true, "in process": false} {
		bubbles(t, name, func(t *testing.T, h *host) {
			charge := reins.Idempotent("charge", h.mark).Undo(func(ctx context.Context, in, _ string) error { return errOf(h.mark(ctx, in)) })
			check := reins.Func("check", func(_ context.Context, in string) (string, error) {
				if strings.Count(in, "charge") == 3 {
					return "", errBoom
				}
				return in, nil
			})
			flow := build(t, func(in text, end *ends) {
				done, exhausted := reins.Loop(in, "month", 12, func(in text) (again, done text) {
					more := reins.Switch(reins.Finalize(through(in, charge, check), "paid"), "more")
					return more.Case("yes", func(string) bool { return true }), more.Default("no")
				})
				end.Add("done", reins.Merge(done, exhausted))
			})
			var engine *reins.Engine
			if durable {
				engine = h.boot(flow).Engine
			}
			wantErr(t, errOf(flow.Run(t.Context(), engine, "in", nil)), errBoom)
			h.wantLog("month[0]/charge month[1]/charge month[2]/charge month[2]/charge!undo")
		})
	}
}

func TestAFinalizeLeavesOtherBranchesAndItemsToBeUndone(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := build(t, func(in text, end *ends) {
			items := each(through(in, h.undoable("before")), 2, func(item text) text {
				return reins.Finalize(gate(through(item, h.undoable("book")), "ok"), "booked")
			})
			end.Add("done", both(items, through(in, h.undoable("beside"))))
		})
		info := launch(h.boot(flow), flow, "a b")
		first := info.Requests[0]
		if first.Address != "each[0]/ok" {
			first = info.Requests[1]
		}
		h.boot(flow).approve(first.ID)
		wantStatus(t, h.boot(flow).cancel(), reins.Cancelled)
		h.wantLogSet("before beside beside!undo each[0]/book each[1]/book each[1]/book!undo")
	})
}

// monthly renews itself after each pass of a body, until its text has that many parts.
func monthly(t testing.TB, name string, parts int, body func(text) text) *textFlow {
	t.Helper()
	return must(reins.Build(name, 1, func(in text, end *ends) {
		more := reins.Switch(body(in), "more")
		reins.Renew(in, "next", more.Case("yes", func(s string) bool { return strings.Count(s, ">") < parts }))
		end.Add("done", more.Default("no"))
	}))(t)
}

func publishing() textStep {
	return reins.Pure("publish", func(ctx context.Context, in string) (string, error) {
		reins.Publish(ctx, in)
		return in, nil
	})
}

func (p *process) state(run string) reins.State {
	p.t.Helper()
	return must(p.State(p.t.Context(), run))(p.t)
}

func TestASeriesGoesOnInFreshJournalsUnderItsFirstID(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, _ *host, boot func(...reins.AnyFlow) *process) {
		flow := monthly(t, "flow", 100, func(in text) text {
			return through(paid(in, "pay", reins.Match[string]{}), publishing())
		}).UniqueBy(itself)
		p := boot(flow)
		launch(p, flow, "in")
		equal(t, "state before any is published", len(p.state(runID).Value), 0)
		var infos []*reins.Info
		for i := range 5 {
			infos = append(infos, p.send("in", fmt.Sprint(i)).Run)
		}
		last := infos[4]
		wantStatus(t, last, reins.Waiting)
		equal(t, "events in the newest journal", last.Events, infos[0].Events)
		equal(t, "links", last.First+" "+last.Previous, runID+" "+infos[3].Run)
		equal(t, "the link forward", p.info(infos[3].Run).Next, last.Run)
		for _, id := range []string{runID, infos[1].Run, last.Run} {
			state := p.state(id)
			equal(t, "state", state.Run+string(state.Value), last.Run+`"in>0>1>2>3>4"`)
			equal(t, "verify", p.Verify(t.Context(), id), nil)
		}
		again, _ := flow.Run(t.Context(), p.Engine, "in", nil)
		equal(t, "the holder of the unique name", again.Run, last.Run)

		equal(t, "erase", p.Journal().Erase(t.Context(), runID), nil)
		cancelled := p.cancel()
		equal(t, "cancelled", cancelled.Run+" "+string(cancelled.Status), last.Run+" cancelled")
	})
}

func TestRunAndAParentFollowASeriesToItsEnd(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process) {
		series := monthly(t, "series", 3, func(in text) text { return through(in, h.fn("m")) })
		flow := parentOf(t, series)
		p := boot(flow, series)
		equal(t, "output", must(series.Run(t.Context(), p.Engine, "in", nil))(t).Output, "in>m>m>m")
		wantDone(t, launch(p, flow, "in"), "done", "in>m>m>m")
	})
}

func TestASeriesHasOneRunForEachPassWhereverTheProcessDies(t *testing.T) {
	survivesEveryCrash(t, func(t *testing.T, h *host) *textFlow {
		return monthly(t, "flow", 3, func(in text) text { return through(in, h.fn("m"), publishing()) })
	}, func(t *testing.T, _ *host, p *process) {
		equal(t, "runs", len(p.runsOf("flow")), 3)
		state := p.state(runID)
		equal(t, "state", state.Outcome+string(state.Value), `done"in>m>m>m"`)
	})
}

func TestACancelIsNotLostBetweenTwoJournals(t *testing.T) {
	for point, cancelled := 3, true; cancelled && !t.Failed(); point++ { // The first two writes store the event and the run.
		bubble(t, func(t *testing.T, h *host) {
			flow := monthly(t, "flow", 100, func(in text) text { return paid(in, "pay", reins.Match[string]{}) })
			p, other := h.boot(flow), h.boot()
			p.send("in", "a")
			cancelled = false
			p.store.around = func(number int, write func() error) error {
				if number == point {
					cancelled = true
					must(other.Cancel(t.Context(), runID, ana))(t)
				}
				return write()
			}
			launch(p, flow, "in")
			if cancelled {
				wantStatus(t, p.resume(), reins.Cancelled)
				equal(t, "open runs", len(collect(t, p.Runs(t.Context(), journal.RunFilter{Status: reins.Waiting}))), 0)
			}
		})
	}
}

func TestBuildRefusesAMisplacedRenewal(t *testing.T) {
	series := monthly(t, "series", 1, func(in text) text { return reins.Sleep(in, "nap", time.Hour) })
	_, err := reins.Build("flow", 1, func(in text, _ *ends) {
		ended := reins.Then(in, reins.Subflow(series))
		reins.Renew(ended, "next", ended)
	})
	contains(t, fmt.Sprint(err), "start it with Child", "needs the flow's own input wire")
}

func TestARenewalWaitsOutAFullDisk(t *testing.T) {
	defaultLog(t)
	for point, reached := 2, true; reached && !t.Failed(); point++ {
		bubble(t, func(t *testing.T, h *host) {
			flow := monthly(t, "flow", 2, func(in text) text { return through(in, h.fn("m")) })
			p := h.boot(flow)
			reached = false
			p.store.around = func(number int, write func() error) error {
				if number == point {
					reached = true
					return errFullDisk
				}
				return write()
			}
			res := must(flow.Run(t.Context(), p.Engine, "in", &reins.RunOptions{ID: runID}))(t)
			equal(t, "output", res.Output, "in>m>m")
		})
	}
}

func TestARenewalCanBeStoppedWhileTheDiskIsFull(t *testing.T) {
	defaultLog(t)
	for point := 2; point <= 5; point++ {
		bubble(t, func(t *testing.T, h *host) {
			flow := monthly(t, "flow", 2, func(in text) text { return through(in, h.fn("m")) })
			p := h.boot(flow)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			giveUp := time.Now().Add(time.Hour)
			p.store.around = func(number int, write func() error) error {
				if number >= point && time.Now().Before(giveUp) {
					stop()
					return errFullDisk
				}
				return write()
			}
			_, _ = flow.Run(ctx, p.Engine, "in", &reins.RunOptions{ID: runID})
			equal(t, "stopped during the outage", time.Now().Before(giveUp), true)
		})
	}
}
