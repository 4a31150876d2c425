package pattern_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/agent/pattern"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/replay"
)

type talkFlow = reins.Flow[talk, talk]

// page is a turn of about 4 KB, which says how many came before it.
func page(before int) string {
	return fmt.Sprint("<", before, ">", strings.Repeat(" word", 800))
}

// long wires each pattern so that its speaker takes some turns. Ended on any wire, it gives the conversation.
var long = map[string]func(w reins.Wire[talk], turns, bound int, speak func(name string) pattern.Speaker) reins.Wire[talk]{
	"Sequential": func(w reins.Wire[talk], turns, _ int, speak func(string) pattern.Speaker) reins.Wire[talk] {
		var team []pattern.Speaker
		for i := range turns {
			team = append(team, speak(fmt.Sprint("s", i)))
		}
		return pattern.Sequential(w, "p", team...)
	},
	"GroupChat": func(w reins.Wire[talk], turns, bound int, speak func(string) pattern.Speaker) reins.Wire[talk] {
		return reins.Merge(pattern.GroupChat(w, "p", bound, code("chair", func(c talk) string { return until(turns, len(c.Turns)) }), speak("a"), speak("b")))
	},
	"Magentic": func(w reins.Wire[talk], turns, bound int, speak func(string) pattern.Speaker) reins.Wire[talk] {
		manager := leads()
		manager.Check = code("check", func(l pattern.Ledger) pattern.Progress {
			return pattern.Progress{Advancing: true, Next: until(turns, len(l.Progress)), Instruction: "Go on.", Answer: "It is done."}
		})
		ended := reins.Merge(pattern.Magentic(w, "p", pattern.Bounds{Plans: 1, Rounds: bound, Stalls: 1}, manager, speak("a"), speak("b")))
		return reins.Derive(ended, func(l pattern.Ledger) (talk, error) { return l.Conversation, nil })
	},
	"Handoff": func(w reins.Wire[talk], turns, bound int, _ func(string) pattern.Speaker) reins.Wire[talk] {
		reply := func(c talk) pattern.Reply {
			return pattern.Reply{Text: page(len(c.Turns)), To: until(turns, len(c.Turns)+1)}
		}
		return reins.Merge(pattern.Handoff(w, "p", bound, code("a", reply), code("b", reply)))
	},
}

func until(turns, taken int) string {
	if taken >= turns {
		return pattern.Done
	}
	return []string{"a", "b"}[taken%2]
}

func pages(name string) pattern.Speaker {
	return code(name, func(c talk) string { return page(len(c.Turns)) })
}

func flowOf(wire func(reins.Wire[talk]) reins.Wire[talk]) *talkFlow {
	return must(reins.Build("long", 1, func(in reins.Wire[talk], end *reins.Ends[talk]) { end.Add("ended", wire(in)) }))
}

// approved has a person approve a wire's value, and an effect act on it.
func approved(w reins.Wire[talk]) reins.Wire[talk] {
	file := reins.Idempotent("file", func(_ context.Context, c talk) (talk, error) { return c, nil })
	yes, no, expired := reins.Approve(w, "review", reins.Approval{})
	return reins.Merge(reins.Then(yes, file), no, expired)
}

func engineOn(j *journal.Journal, m model.Model, flow reins.AnyFlow) *reins.Engine {
	return must(reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{flow}, Model: m}))
}

func wantPages(t testing.TB, c talk, turns int) {
	t.Helper()
	if c.Task != "t" || len(c.Turns) != turns {
		t.Fatalf("the task is %q, with %d turns and not %d", c.Task, len(c.Turns), turns)
	}
	for i, turn := range c.Turns {
		if turn.Text != page(i) {
			t.Fatalf("turn %d is %.20q", i, turn.Text)
		}
	}
}

func wantSameReplay(t testing.TB, e *reins.Engine, run string, flow reins.AnyFlow) {
	t.Helper()
	report := must(must(replay.Read(context.Background(), e, run)).Replay(context.Background(), flow))
	if report.Difference != nil || report.Unchecked != nil {
		t.Fatalf("the replay gave %+v", report)
	}
}

func TestALongConversationIsWholeWhereverItGoes(t *testing.T) {
	for name, wire := range long {
		for _, size := range []struct{ turns, bound int }{{3, 20}, {9, 20}, {9, 7}} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				bare := func(w reins.Wire[talk]) reins.Wire[talk] { return wire(w, size.turns, size.bound, pages) }
				plain, gated := flowOf(bare), flowOf(func(w reins.Wire[talk]) reins.Wire[talk] { return approved(bare(w)) })
				want := must(plain.Run(t.Context(), nil, talk{Task: "t"}, nil)).Output
				if name == "Sequential" {
					size.bound = size.turns
				}
				wantPages(t, want, min(size.turns, size.bound))
				stored := must(plain.Run(t.Context(), newEngine(nil, plain), talk{Task: "t"}, nil)).Output

				j := journal.InMemory()
				waiting, _ := gated.Run(t.Context(), engineOn(j, nil, gated), talk{Task: "t"}, nil)
				var shown talk
				must(0, json.Unmarshal(waiting.Requests[0].Evidence, &shown))
				restarted := engineOn(j, nil, gated)
				recovered := must(gated.Result(must(restarted.Approve(t.Context(), waiting.Requests[0].ID, reins.Decision{By: "ana"})))).Output
				for _, got := range []talk{stored, shown, recovered} {
					if !reflect.DeepEqual(got, want) {
						t.Errorf("got %.200v", got)
					}
				}
				wantSameReplay(t, restarted, waiting.Run, gated)
			})
		}
	}
}

func TestWhatARecoveryReadsGrowsInLineWithTheTurns(t *testing.T) {
	for name, wire := range long {
		recorded := func(turns int) (size int) {
			flow := flowOf(func(w reins.Wire[talk]) reins.Wire[talk] { return wire(w, turns, turns+1, pages) })
			e := newEngine(nil, flow)
			for _, entry := range must(replay.Read(t.Context(), e, must(flow.Run(t.Context(), e, talk{Task: "t"}, nil)).Run)).Entries {
				size += len(entry.Value)
			}
			return size
		}
		if short, long := recorded(20), recorded(80); long > 4*short {
			t.Errorf("%s records %d bytes in 20 turns, and %d in 80", name, short, long)
		}
	}
}

func TestASpeakerCannotChangeTheTurnsOfALongConversation(t *testing.T) {
	vandal := func(name string) pattern.Speaker {
		return code(name, func(c talk) string {
			clear(c.Turns)
			return page(len(c.Turns))
		})
	}
	flow := flowOf(func(w reins.Wire[talk]) reins.Wire[talk] { return long["GroupChat"](w, 9, 10, vandal) })
	wantPages(t, must(flow.Run(t.Context(), newEngine(nil, flow), talk{Task: "t"}, nil)).Output, 9)
}

func TestALongChatSurvivesACrashAtEveryRecord(t *testing.T) {
	flow := flowOf(func(w reins.Wire[talk]) reins.Wire[talk] { return long["Magentic"](w, 7, 8, pages) })
	reinstest.CrashEverywhere(t, flow, talk{Task: "t"}, reinstest.Options{}, nil)
}

func TestARunThatRecordedWholeConversationsGoesOn(t *testing.T) {
	// This is Sequential as the first release had it.
	released := func(w reins.Wire[talk], name string, team ...pattern.Speaker) reins.Wire[talk] {
		for _, member := range team {
			step := member.Named(name + "-" + member.Name())
			add := reins.Pure(step.Name()+"-turn", func(_ context.Context, p reins.Pair[talk, string]) (talk, error) {
				return talk{Task: p.A.Task, Turns: append(p.A.Turns, pattern.Turn{Speaker: member.Name(), Text: p.B})}, nil
			})
			w = reins.Then(reins.Join(w, reins.Then(w, step)), add)
		}
		return w
	}
	team := []pattern.Speaker{pages("a"), pages("b"), pages("c"), pages("d"), pages("e"), pages("f"), pages("g")}
	twice := func(sequential func(reins.Wire[talk], string, ...pattern.Speaker) reins.Wire[talk]) *talkFlow {
		return flowOf(func(w reins.Wire[talk]) reins.Wire[talk] {
			return sequential(approved(sequential(w, "p", team...)), "q", team...)
		})
	}
	j, old, today := journal.InMemory(), twice(released), twice(pattern.Sequential)
	waiting, _ := old.Run(t.Context(), engineOn(j, nil, old), talk{Task: "t"}, nil)
	e := engineOn(j, nil, today)
	wantSameReplay(t, e, waiting.Run, today)
	wantPages(t, must(today.Result(must(e.Approve(t.Context(), waiting.Requests[0].ID, reins.Decision{By: "ana"})))).Output, 14)
}

// A narrowModel refuses a message that is over a size. It numbers its turns and its summaries.
type narrowModel struct {
	most             int
	turns, summaries []string
}

func (*narrowModel) Name() string { return "narrow" }

func (m *narrowModel) Generate(ctx context.Context, req model.Request) (model.Response, error) {
	switch text := req.Messages[0].Text; {
	case len(text) > m.most:
		return model.Response{Stop: model.StopContext}, nil
	case strings.Contains(req.System, "Write a summary"):
		m.summaries = append(m.summaries, text)
		return reinstest.Text(fmt.Sprint("summary ", len(m.summaries)))(ctx, req)
	default:
		m.turns = append(m.turns, text)
		return reinstest.Text(page(len(m.turns)-1))(ctx, req)
	}
}

func TestAModelIsShownASummaryOfTheOlderTurns(t *testing.T) {
	participant := func(name string) pattern.Speaker { return pattern.Participant(name, "Talk.") }
	const turns, windowBytes = 40, 60_000
	flow := flowOf(func(w reins.Wire[talk]) reins.Wire[talk] {
		return pattern.Sequential(approved(long["GroupChat"](w, turns, turns+1, participant)), "after", participant("c"))
	})
	for name, window := range map[string]int{"a known window": windowBytes / 2, "an unknown one": 0} {
		t.Run(name, func(t *testing.T) {
			narrow := &narrowModel{most: windowBytes}
			j, m := journal.InMemory(), model.Manage(narrow, model.Options{Settings: model.Settings{Context: window}})
			waiting, err := flow.Run(t.Context(), engineOn(j, m, flow), talk{Task: "t"}, nil)
			if len(waiting.Requests) == 0 {
				t.Fatal(err)
			}
			made, restarted := len(narrow.summaries), engineOn(j, m, flow)
			wantPages(t, must(flow.Result(must(restarted.Approve(t.Context(), waiting.Requests[0].ID, reins.Decision{By: "ana"})))).Output, turns+1)
			if made == 0 || made > turns/4 || len(narrow.summaries) > made+1 {
				t.Errorf("it made %d summaries, and %d after the restart", made, len(narrow.summaries)-made)
			}
			changes := 0
			for i := 1; i <= turns; i++ {
				before, _, _ := strings.Cut(narrow.turns[i-1], `}],"next"`)
				if !strings.HasPrefix(narrow.turns[i], before) {
					changes++
				}
				for said := range i {
					if number := fmt.Sprint("<", said, ">"); !strings.Contains(narrow.turns[i], number) && !strings.Contains(fmt.Sprint(narrow.summaries), number) {
						t.Fatalf("turn %d is neither shown to turn %d nor summarised", said, i)
					}
				}
			}
			if latest := fmt.Sprintf(`{"task":"t","summary_of_earlier_turns":"summary %d","turns":[`, len(narrow.summaries)); !strings.HasPrefix(narrow.turns[turns], latest) || changes > len(narrow.summaries)+1 {
				t.Errorf("the prompt's start changed %d times, and the last is %.100s", changes, narrow.turns[turns])
			}
			wantSameReplay(t, restarted, waiting.Run, flow)
		})
	}
}

func TestAManagerIsShownASummaryWithNoStore(t *testing.T) {
	narrow := &narrowModel{most: 30_000}
	m := reinstest.Always(func(ctx context.Context, req model.Request) (model.Response, error) {
		reply, err := narrow.Generate(ctx, req)
		if reply.Stop == model.StopContext || req.Output == nil {
			return reply, err
		}
		return reinstest.JSON(pattern.Progress{Advancing: true, Next: until(12, len(narrow.turns)-1), Answer: "Done."})(ctx, req)
	})
	flow := must(reins.Build("led", 1, func(in reins.Wire[talk], end *reins.Ends[pattern.Ledger]) {
		manager := pattern.NewManager("Lead.", pages("a"), pages("b"))
		manager.Plan = leads().Plan
		end.Add("ended", reins.Merge(pattern.Magentic(in, "p", pattern.Bounds{Plans: 1, Rounds: 20, Stalls: 1}, manager, pages("a"), pages("b"))))
	}))
	wantPages(t, must(flow.Run(t.Context(), engineOn(nil, m, flow), talk{Task: "t"}, nil)).Output.Conversation, 12)
	last := narrow.turns[12]
	if !strings.HasPrefix(last, `{"conversation":{"task":"t","summary_of_earlier_turns":"summary`) || strings.Count(last, `"conversation"`) != 1 || !strings.Contains(last, `"plan":`) {
		t.Errorf("the manager was last shown %.200s", last)
	}
}
