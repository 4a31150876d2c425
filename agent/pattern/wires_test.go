package pattern_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent/pattern"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/replay"
)

// The engine carries a long conversation unencoded. These tests give one to each kind of node.

type talkWire = reins.Wire[talk]

const longTurns = 6

// talked returns a wire whose conversation comes straight from an abridged result.
func talked(w talkWire) talkWire { return long["Sequential"](w, longTurns, 0, pages) }

func passOn(_ context.Context, c talk) (talk, error) { return c, nil }

func unchanged(w talkWire) talkWire { return w }

func pick[T any](w reins.Wire[T], part func(T) talk) talkWire {
	return reins.Then(w, code("pick", part))
}

func outputOf(e reins.Ended[talk]) talk { return e.Output }

func inputOf(f reins.Failure[talk]) talk { return f.Input }

const notes reins.Mailbox[string] = "note"

// uses each give a long conversation to some nodes, and end on what those pass on of it.
var uses = map[string]func(w talkWire) talkWire{
	"Approve": func(w talkWire) talkWire { return approved(talked(w)) },
	"Request on a join": func(w talkWire) talkWire {
		type both = reins.Pair[talk, talk]
		answered, expired := reins.Request[string](reins.Join(w, talked(w)), "ask", reins.Ask{})
		shown := reins.Derive(answered, func(a reins.Answered[both, string]) (both, error) { return a.Input, nil })
		return pick(reins.Merge(shown, expired), func(p both) talk { return p.B })
	},
	"Keep": func(w talkWire) talkWire {
		return approved(reins.Keep(w, talked(w), func(_, c talk) (talk, error) { return c, nil }))
	},
	"Join3": func(w talkWire) talkWire {
		c := talked(w)
		return pick(reins.Join3(w, c, reins.Optional(c)), func(t reins.Triple[talk, talk, reins.Maybe[talk]]) talk { return t.C.Value })
	},
	"Optional and Merge": func(w talkWire) talkWire {
		length := reins.Switch(talked(w), "length")
		short, rest := length.Case("short", func(c talk) bool { return len(c.Turns) < longTurns }), length.Default("long")
		joined := reins.Sleep(reins.Join(reins.Optional(short), reins.Optional(reins.Merge(short, rest))), "rest", time.Hour)
		return pick(joined, func(p reins.Pair[reins.Maybe[talk], reins.Maybe[talk]]) talk { return p.B.Value })
	},
	"Map": func(w talkWire) talkWire {
		return pick(reins.Map(reins.JoinAll(w, w), "each", reins.Limits{Items: 2, Concurrency: 1}, talked), func(all []talk) talk { return all[1] })
	},
	"Loop": func(w talkWire) talkWire {
		return reins.Merge(reins.Loop(talked(w), "twice", 2, func(c talkWire) (again, done talkWire) {
			length := reins.Switch(c, "length")
			done = length.Case("empty", func(c talk) bool { return len(c.Turns) == 0 })
			return length.Default("long"), done
		}))
	},
	"Race": func(w talkWire) talkWire {
		return reins.Race(talked(w), "race", unchanged, func(c talkWire) talkWire { return reins.Sleep(c, "slow", time.Hour) })
	},
	"Try": func(w talkWire) talkWire {
		ok, failed := reins.Try(talked(w), broken[talk, talk]("try").Retry(reins.Retry{Attempts: 2}))
		return reins.Merge(ok, pick(failed, inputOf))
	},
	"Catch": func(w talkWire) talkWire {
		c := talked(w)
		ok := reins.Group(c, "group", func(c talkWire) talkWire { return reins.Then(c, broken[talk, talk]("try")) })
		return reins.Merge(reins.Then(ok, code("output", outputOf)), pick(reins.Catch(c, ok), inputOf))
	},
	"Subflow": func(w talkWire) talkWire {
		return pick(reins.Then(talked(w), reins.Subflow(flowOf(unchanged))), outputOf)
	},
	"Child": func(w talkWire) talkWire {
		child := must(reins.Build("child", 1, func(in talkWire, end *reins.Ends[talk]) { end.Add("ended", in) }))
		return pick(reins.Then(talked(w), reins.Child(child, reins.ChildOptions{})), outputOf)
	},
	"Wait": func(w talkWire) talkWire {
		received, expired := reins.Wait(talked(w), "wait", notes, reins.Match[talk]{Key: func(c talk) string { return c.Task }})
		return reins.Merge(pick(received, func(r reins.Received[talk, string]) talk { return r.Input }), expired)
	},
	"Finalize": func(w talkWire) talkWire {
		book := reins.Idempotent("book", passOn).Undo(func(context.Context, talk, talk) error { return nil })
		return reins.Finalize(talked(reins.Then(w, book)), "final")
	},
	"Live": func(w talkWire) talkWire {
		c := reins.Sleep(talked(reins.Then(w, reins.Func("read", passOn).Live(time.Hour))), "rest", time.Minute)
		return reins.Then(c, reins.Idempotent("file", passOn))
	},
	"Key and Limit": func(w talkWire) talkWire {
		key := reins.NewKey("kept", reins.KeyOptions[talk]{})
		put := reins.Func("put", func(ctx context.Context, c talk) (bool, error) {
			key.Put(ctx, c)
			return true, nil
		}).Writes(key).Limit(reins.Limit[talk]{Key: func(c talk) string { return c.Task }, Concurrency: 1})
		get := reins.Func("get", func(ctx context.Context, _ bool) (talk, error) { return key.Get(ctx), nil }).Reads(key)
		return reins.Then(reins.Then(talked(w), put), get)
	},
	"a step that changes its copy": func(w talkWire) talkWire {
		joined := reins.Join(w, talked(w))
		cleared := reins.Then(joined, code("clear", func(p reins.Pair[talk, talk]) bool {
			clear(p.B.Turns)
			return true
		}))
		return pick(reins.Join(joined, cleared), func(p reins.Pair[reins.Pair[talk, talk], bool]) talk { return p.A.B })
	},
}

func TestEachKindOfNodeTakesALongConversationThroughAnyCrash(t *testing.T) {
	options := reinstest.Options{
		RealEffects: true,
		Await:       func(reins.Awaited) reinstest.Action { return reinstest.Send(notes, "t", "hello") },
		Answer: func(p reins.Pending) reinstest.Verdict {
			if p.Name == "ask" {
				return reinstest.Answer("yes")
			}
			return reinstest.Approve()
		},
	}
	for name, use := range uses {
		t.Run(name, func(t *testing.T) {
			reinstest.CrashEverywhere(t, flowOf(use), talk{Task: "t"}, options, func(r *reinstest.Run[talk]) error {
				wantPages(t, r.Want("ended"), longTurns)
				return nil
			})
		})
	}
}

func TestARunRenewsWithALongConversation(t *testing.T) {
	flow := must(reins.Build("renewing", 1, func(in talkWire, end *reins.Ends[talk]) {
		state := reins.Switch(in, "state")
		reins.Renew(in, "next", talked(state.Case("new", func(c talk) bool { return len(c.Turns) == 0 })))
		end.Add("ended", state.Default("talked"))
	}))
	wantPages(t, reinstest.New(t, flow, reinstest.Options{}).Start(talk{Task: "t"}).Finish().Want("ended"), longTurns)
}

func TestAnEffectIsResolvedRetriedAndUndoneWithALongConversation(t *testing.T) {
	var undone []talk
	isDown := true
	file := reins.Once("file", func(context.Context, talk) (talk, error) { return talk{}, errors.New("no answer") })
	file = file.Undo(func(_ context.Context, in, out talk) error {
		undone = append(undone, in, out)
		return nil
	})
	flaky := reins.Func("flaky", func(_ context.Context, c talk) (talk, error) {
		if isDown {
			return c, errors.New("it is down")
		}
		return c, nil
	})
	flow := flowOf(func(w talkWire) talkWire {
		c := talked(w)
		joined := reins.Join(c, reins.Then(c, flaky))
		return reins.Then(reins.Then(pick(joined, func(p reins.Pair[talk, talk]) talk { return p.A }), file), broken[talk, talk]("last"))
	})
	j, ana := journal.InMemory(), reins.Decision{By: "ana"}
	failed, _ := flow.Run(t.Context(), engineOn(j, nil, flow), talk{Task: "t"}, nil)
	isDown = false
	must(engineOn(j, nil, flow).Retry(t.Context(), failed.Run, ana))
	must(engineOn(j, nil, flow).Resolve(t.Context(), failed.Run, reins.Resolution{Action: reins.ResolveDone, Decision: ana}))
	if len(undone) != 2 {
		t.Fatalf("the undo was given %d values", len(undone))
	}
	wantPages(t, undone[0], longTurns)
	wantPages(t, undone[1], longTurns)
}

func TestADeployCannotChangeALongConversationUnderAnApproval(t *testing.T) {
	opening := func(task string) *talkFlow {
		return flowOf(func(w talkWire) talkWire {
			c := reins.Derive(talked(w), func(c talk) (talk, error) { return talk{Task: task, Turns: c.Turns}, nil })
			return approved(pattern.Sequential(c, "more", pages("a")))
		})
	}
	j, before, after := journal.InMemory(), opening("t"), opening("another task")
	waiting, _ := before.Run(t.Context(), engineOn(j, nil, before), talk{Task: "t"}, nil)
	info, err := engineOn(j, nil, after).Approve(t.Context(), waiting.Requests[0].ID, reins.Decision{By: "ana"})
	if err != nil || info.Status != reins.Parked || info.Err.Code != reins.ErrFlowChanged {
		t.Fatalf("the run is %.200v, with %v", info, err)
	}
}

func TestALongConversationThatRestsInMemoryGoesOn(t *testing.T) {
	flow := flowOf(func(w talkWire) talkWire {
		c := long["Handoff"](w, 150, 151, pages)
		return pattern.Sequential(reins.Keep(c, approved(c), func(c, _ talk) (talk, error) { return c, nil }), "after", pages("c"))
	})
	e := newEngine(nil, flow)
	waiting, _ := flow.Run(t.Context(), e, talk{Task: "t"}, nil)
	wantPages(t, must(flow.Result(must(e.Approve(t.Context(), waiting.Requests[0].ID, reins.Decision{By: "ana"})))).Output, 151)
}

func TestAConversationPastTheLimitFailsItsStepAndIsUndone(t *testing.T) {
	undos, turns := 0, 0
	book := reins.Idempotent("book", passOn).Undo(func(context.Context, talk, talk) error {
		undos++
		return nil
	})
	speak := code("a", func(talk) pattern.Reply {
		turns++
		return pattern.Reply{Text: strings.Repeat("a", 10<<20), To: "a"}
	})
	flow := flowOf(func(w talkWire) talkWire { return reins.Merge(pattern.Handoff(reins.Then(w, book), "p", 9, speak)) })
	_, err := flow.Run(t.Context(), newEngine(nil, flow), talk{Task: "t"}, nil)
	if !errors.Is(err, reins.ErrUnstorable) || turns != 7 || undos != 1 {
		t.Errorf("after %d turns and %d undos, the run gave %v", turns, undos, err)
	}
}

func TestAPatternsOwnStepCanBeReplaced(t *testing.T) {
	forget := reinstest.Replace("p-s5-turn", func(_ context.Context, p reins.Pair[talk, string]) (talk, error) { return talk{Task: p.A.Task}, nil })
	h := reinstest.New(t, flowOf(talked), reinstest.Options{Steps: []reinstest.Swap{forget}})
	wantPages(t, h.Start(talk{Task: "t"}).Finish().Want("ended"), 0)
}

func TestAMigrationConvertsALongConversation(t *testing.T) {
	version := func(n int) *talkFlow {
		return must(reins.Build("long", n, func(in talkWire, end *reins.Ends[talk]) { end.Add("ended", approved(talked(in))) }))
	}
	rename := func(v reins.StoredValue) (json.RawMessage, error) {
		var c talk
		if v.Type != reflect.TypeFor[talk]() || json.Unmarshal(v.JSON, &c) != nil {
			return nil, nil
		}
		c.Task = "renamed"
		for i := range c.Turns {
			c.Turns[i].Speaker += "!"
		}
		return json.Marshal(c)
	}
	for name, convert := range map[string][]reins.Conversion{"t": nil, "renamed": {rename}} {
		j, v1, v2 := journal.InMemory(), version(1), version(2)
		waiting, _ := v1.Run(t.Context(), engineOn(j, nil, v1), talk{Task: "t"}, nil)
		moved := must(engineOn(j, nil, v2).Migrate(t.Context(), waiting.Run, reins.Migration{To: v2, Convert: convert, By: reins.Decision{By: "ana"}}))
		got := must(v2.Result(must(engineOn(j, nil, v2).Approve(t.Context(), moved.Info.Requests[0].ID, reins.Decision{By: "ana"})))).Output
		if got.Task != name {
			t.Errorf("the task is %q, and not %q", got.Task, name)
		}
		for _, turn := range got.Turns {
			if strings.Count(turn.Speaker, "!") != len(convert) {
				t.Errorf("after %d conversions, a speaker is %q", len(convert), turn.Speaker)
			}
		}
		got.Task = "t"
		wantPages(t, got, longTurns)
	}
}

// inputAt returns what the console shows as a step's input, once a flow has run.
func inputAt(t *testing.T, flow *talkFlow, step string) json.RawMessage {
	t.Helper()
	e := newEngine(nil, flow)
	run := must(flow.Run(t.Context(), e, talk{Task: "t"}, nil)).Run
	var events []reins.Event
	for event, err := range e.Events(t.Context(), run, reins.Watch{}) {
		events = append(events, must(event, err))
	}
	input, _, err := runview.Values(must(e.Get(t.Context(), run)).Shape, events, step)
	return must(input, err)
}

func TestTheJournalHasTheLongConversationThatAnEffectWasGiven(t *testing.T) {
	for _, between := range []func(talkWire) talkWire{talked, uses["Loop"]} {
		flow := flowOf(func(w talkWire) talkWire { return reins.Then(between(w), reins.Idempotent("file", passOn)) })
		var given talk
		if err := json.Unmarshal(inputAt(t, flow, "file"), &given); err != nil {
			t.Fatal(err)
		}
		wantPages(t, given, longTurns)
	}
}

func TestAResultThatOnlyLooksAbridgedIsPassedOnAndShown(t *testing.T) {
	type lookalike struct {
		Same bool `json:"same_as_input"`
	}
	flow := flowOf(func(w talkWire) talkWire {
		return pick(reins.Then(w, fixed[talk]("compare", lookalike{Same: true})), func(l lookalike) talk { return talk{Task: fmt.Sprint(l.Same)} })
	})
	if got := inputAt(t, flow, "pick"); string(got) != `{"same_as_input":true}` {
		t.Errorf("the input is shown as %q", got)
	}
}

func TestAForkGoesOnFromALongConversation(t *testing.T) {
	flow := flowOf(func(w talkWire) talkWire { return long["Magentic"](w, 9, 10, pages) })
	e := newEngine(nil, flow)
	recording := must(replay.Read(t.Context(), e, must(flow.Run(t.Context(), e, talk{Task: "t"}, nil)).Run))
	fork := must(recording.Fork(t.Context(), "p[0]/rounds[7]/b", flow))
	wantPages(t, must(flow.Run(fork.Context(t.Context(), false), e, talk{Task: "t"}, nil)).Output, 9)
}
