package runview_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
)

type wire = reins.Wire[int]

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// inputs holds what each step of a run was given, as JSON, by address.
type inputs struct{ sync.Map }

// then adds a step that keeps its input and returns 1, or fails if it is named "fails".
func then[In any](given *inputs, w reins.Wire[In], name string) wire {
	return reins.Then(w, reins.Func(name, func(ctx context.Context, in In) (int, error) {
		given.Store(reins.Current(ctx).Address, string(must(json.Marshal(in))))
		if name == "fails" {
			return 0, errors.New("no")
		}
		return 1, nil
	}))
}

func list(w wire, length int) reins.Wire[[]int] {
	return reins.Derive(w, func(int) ([]int, error) { return make([]int, length), nil })
}

func broken(w wire) wire {
	return reins.Derive(w, func(int) (int, error) { return 0, errors.New("no") })
}

func try(w wire, name string, body func(wire) wire) (reins.Wire[reins.Ended[int]], reins.Wire[reins.Failure[int]]) {
	inner := must(reins.Build(name, 1, func(in wire, end *reins.Ends[int]) { end.Add("done", body(in)) }))
	return reins.Try(w, reins.Subflow(inner))
}

func TestAnInputIsWhatTheStepWasGivenOrElseIsLeftOut(t *testing.T) {
	var given *inputs
	step := func(name string) func(wire) wire { return func(w wire) wire { return then(given, w, name) } }
	catching := func(body func(wire) wire) func(wire) wire {
		return func(in wire) wire {
			ok, failed := try(in, "inner", body)
			return step("after")(reins.Merge(then(given, ok, "ok"), then(given, failed, "caught")))
		}
	}
	catchingMap := func(length int, body func(wire) wire) func(wire) wire {
		return func(in wire) wire {
			items := list(in, length)
			results := reins.Map(items, "each", reins.Limits{Items: 1, Concurrency: 1}, body)
			return step("after")(reins.Merge(then(given, results, "ok"), then(given, reins.Catch(items, results), "caught")))
		}
	}
	racing := func(first, second string) func(wire) wire {
		return func(in wire) wire {
			var a, b wire
			reins.RaceArms(in, "race",
				func(w wire, finish *reins.Finish) { a = reins.Win(finish, "a", step(first)(w)) },
				func(w wire, finish *reins.Finish) { b = reins.Win(finish, "b", step(second)(w)) })
			return step("after")(reins.Merge(step("won-a")(a), step("won-b")(b), then(given, reins.Catch(in, a), "caught")))
		}
	}
	for name, test := range map[string]struct {
		wiring  func(wire) wire
		unknown []string
	}{
		"a map over a derived list": {
			wiring: func(in wire) wire {
				results := reins.Map(list(in, 2), "each", reins.Limits{Items: 2, Concurrency: 1}, func(w wire) wire { return step("b")(step("a")(w)) })
				return step("after")(then(given, results, "sum"))
			},
			unknown: []string{"each[0]/a", "each[1]/a", "sum"},
		},
		"a failure in a map over a derived list": {
			wiring: catching(func(in wire) wire {
				return then(given, reins.Map(list(in, 1), "each", reins.Limits{Items: 1, Concurrency: 1}, step("fails")), "sum")
			}),
			unknown: []string{"inner/each[0]/fails"},
		},
		"a map that catches an item's failure": {wiring: catchingMap(1, step("fails")), unknown: []string{"each[0]/fails", "caught"}},
		"a map that catches too many items":    {wiring: catchingMap(2, step("a")), unknown: []string{"caught"}},
		"a race with arms":                     {wiring: racing("fails", "works")},
		"a race that catches its loss":         {wiring: racing("fails", "fails")},
		"a loop that catches a failure": {
			wiring: func(in wire) wire {
				done, exhausted := reins.Loop(in, "loop", 1, func(w wire) (again, done wire) {
					check := reins.Switch(step("fails")(w), "check")
					return check.Case("again", func(int) bool { return false }), check.Default("done")
				})
				return step("after")(reins.Merge(done, exhausted, then(given, reins.Catch(in, done), "caught")))
			},
		},
		"a race that is lost": {
			wiring: catching(func(in wire) wire { return reins.Race(in, "race", step("fails"), step("fails")) }),
		},
		"a derivation that fails before a step": {
			wiring:  catching(func(in wire) wire { return step("never")(broken(in)) }),
			unknown: []string{"caught"},
		},
		"a derivation that fails at a subflow's end": {
			wiring:  catching(func(in wire) wire { return broken(step("a")(in)) }),
			unknown: []string{"caught"},
		},
		"the same with one handler for two subflows": {
			wiring: func(in wire) wire {
				ok, failed := try(in, "first", step("a"))
				okToo, failedToo := try(then(given, ok, "b"), "second", broken)
				return reins.Merge(then(given, okToo, "ok"), step("after")(then(given, reins.Merge(failed, failedToo), "caught")))
			},
			unknown: []string{"caught"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			given = &inputs{}
			flow := must(reins.Build("flow", 1, func(in wire, end *reins.Ends[int]) { end.Add("done", test.wiring(in)) }))
			engine := must(reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{flow}}))
			var events []reins.Event
			for e, err := range engine.Events(t.Context(), must(flow.Run(t.Context(), engine, 7, nil)).Run, reins.Watch{}) {
				events = append(events, must(e, err))
			}
			for _, at := range test.unknown {
				if _, ran := given.Swap(at, ""); !ran {
					t.Errorf("%s did not run", at)
				}
			}
			for at, want := range given.Range {
				got, _, err := runview.Values(flow.Shape(), events, at.(string))
				if err != nil || string(got) != want {
					t.Errorf("the input of %s is %s (%v), want %s", at, got, err, want)
				}
			}
		})
	}
}

func TestValuesHaveTheFormThatTheyHadOnEachSideOfAMigration(t *testing.T) {
	type before struct{ Cents int }
	type after struct{ Amount int }
	const payments reins.Mailbox[string] = "payment"
	given := &inputs{}
	first := must(reins.Build("flow", 1, func(in reins.Wire[before], end *reins.Ends[int]) {
		opened := reins.Keep(in, then(given, in, "open"), func(b before, _ int) (before, error) { return b, nil })
		received, expired := reins.Wait(opened, "due", payments, reins.Match[before]{Key: func(before) string { return "k" }})
		end.Add("paid", then(given, received, "book"))
		end.Add("unpaid", then(given, expired, "remind"))
	}))
	second := must(reins.Build("flow", 2, func(in reins.Wire[after], end *reins.Ends[int]) {
		opened := then(given, reins.Derive(in, func(a after) (int, error) { return a.Amount, nil }), "open")
		received, expired := reins.Wait(reins.Join(in, opened), "due", payments, reins.Match[reins.Pair[after, int]]{Key: func(reins.Pair[after, int]) string { return "k" }})
		booked := reins.Finalize(then(given, received, "book"), "stands")
		end.Add("paid", then(given, booked, "thank"))
		end.Add("unpaid", then(given, expired, "remind"))
	}))
	ctx := t.Context()
	engine := must(reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{first, second}}))
	res, _ := first.Run(ctx, engine, before{Cents: 9}, nil)
	rename := reins.Convert(func(b before) (after, error) { return after{Amount: b.Cents}, nil })
	must(engine.Migrate(ctx, res.Run, reins.Migration{To: second, Convert: []reins.Conversion{rename}}))
	must(payments.Send(ctx, engine, "k", "evt-1", "card"))
	var events []reins.Event
	for e, err := range engine.Events(ctx, res.Run, reins.Watch{}) {
		events = append(events, must(e, err))
	}

	booked, _ := given.Load("book")
	_, event, _ := strings.Cut(booked.(string), `,"event"`)
	for at, want := range map[string][2]string{
		"open":   {`{"Cents":9}`, "1"},
		"book":   {`{"input":[{"Amount":9},1],"event"` + event, "1"},
		"stands": {"1", ""},
		"thank":  {"1", "1"},
		"due":    {"", `"card"`}, // It began with a derived value.
	} {
		in, out, err := runview.Values(second.Shape(), events, at)
		if got := [2]string{string(in), string(out)}; err != nil || got != want {
			t.Errorf("%s has the values %q (%v), want %q", at, got, err, want)
		}
	}
}
