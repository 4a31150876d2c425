package chat_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

// cutOff leaves a turn as a crash would, after some time.
func (d *desk) cutOff(text string, after time.Duration) {
	ctx, cancel := context.WithTimeout(d.ctx, after)
	defer cancel()
	_, _ = d.flow.Run(ctx, d.engine, text, &reins.RunOptions{Thread: "t"})
}

func TestATurnThatWasCutOffDoesNotRefuseTheRestForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, flowOf(assistant().Step("agent")).WhenBusy(reins.Refuse), clerk)
		d.cutOff("slow", 3*time.Second)
		d.restart()
		_, err := d.sayIn("t", "b")
		check(t, err)
		equal(t, "the thread", d.transcript("t"), []string{"done: slow; one two three four five six;", "done: b; re b;"})
	})
}

func TestATurnCarriesOnALongLineThatWasCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, flowOf(assistant().Step("agent")), clerk)
		ctx, cancel := context.WithCancel(d.ctx)
		for i := range 70 {
			_, err := d.flow.Start(ctx, d.engine, []string{"slow", "queued"}[min(i, 1)], &reins.RunOptions{Thread: "t"})
			check(t, err)
		}
		synctest.Wait()
		cancel()
		synctest.Wait()
		d.restart()
		d.ctx, cancel = context.WithTimeout(d.ctx, 10*time.Minute)
		defer cancel()
		equal(t, "the answer", d.say("b").Output, "re b")
	})
}

func TestAFileThatTheServerRefusesFailsOnlyItsOwnTurn(t *testing.T) {
	a := assistant()
	a.Images = func(in string) []model.Image {
		return map[string][]model.Image{"good": {{Data: []byte("good")}}, "bad": {{Data: []byte("bad")}}}[in]
	}
	d := newDesk(t, flowOf(a.Step("agent")), func(ctx context.Context, req model.Request) (model.Response, error) {
		for _, m := range req.Messages {
			if len(m.Images) > 0 && string(m.Images[0].Data) == "bad" {
				return model.Response{}, errBroken
			}
		}
		return clerk(ctx, req)
	})
	d.say("good")
	equal(t, "the status", d.say("bad").Status, reins.Failed)
	equal(t, "the next answer", d.say("b").Output, "re b")
	equal(t, "the files of the first turn", len(d.model.requests()[2].Messages[0].Images), 1)
}

func TestAMessageThatAFilterRefusesFailsOnlyItsOwnTurn(t *testing.T) {
	for name, refusal := range map[string]reinstest.Reply{
		"a reply":  reinstest.Stopped(model.StopRefusal, ""),
		"an error": reinstest.Fail(&model.Error{Code: model.CodeRefused, Message: "filtered"}),
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, flowOf(assistant().Step("agent")), func(ctx context.Context, req model.Request) (model.Response, error) {
				if strings.Contains(outline(req), "vile") {
					return refusal(ctx, req)
				}
				return clerk(ctx, req)
			})
			equal(t, "the status", d.say("something vile").Status, reins.Failed)
			equal(t, "the next answer", d.say("b").Output, "re b")
			contains(t, "the request", d.model.last(), "refused to answer")
		})
	}
}

func TestAnUnsettledTurnThatIsTooLongDoesNotStopItsThread(t *testing.T) {
	for name, limit := range map[string]func(*textAgent, *server){
		"a stated window":   func(a *textAgent, s *server) { a.Context, s.window = 4000, 12000 },
		"an unknown window": func(_ *textAgent, s *server) { s.window = 12000 },
	} {
		t.Run(name, func(t *testing.T) {
			paid := 0
			pay := reins.Once("refund", func(context.Context, refund) (string, error) {
				paid++
				return noise(1, 20_000), nil
			})
			a, s := assistant(agent.NewTool(pay, "")), &server{t: t, reply: clerk}
			limit(&a, s)
			a.Model = s
			d := newDesk(t, flowOf(a.Step("agent")), nil)
			equal(t, "the status", d.say("refund A1!").Status, reins.Failed)
			_, err := d.sayIn("t", "refund A1")
			check(t, err)
			contains(t, "the request", s.last(), `{"order":"A1"} was carried out`, "not done again")
			equal(t, "the refunds", paid, 1)
		})
	}
}

func TestAHugeMessageFailsOnlyItsOwnTurn(t *testing.T) {
	d := newDesk(t, flowOf(assistant().Step("agent")), clerk)
	d.model.window = 8000
	d.say("a")
	equal(t, "the status", d.say(noise(1, 1<<20)).Status, reins.Failed)
	_, err := d.sayIn("t", "b")
	check(t, err)
}

func TestAThreadCanBeginWithAGreeting(t *testing.T) {
	greet := reins.Func("greet", func(ctx context.Context, in string) (string, error) { return in, chat.Say(ctx, "", "Welcome") })
	d := newDesk(t, flowOf(greet), clerk)
	d.say("")
	d.flow = flowOf(assistant().Step("agent"))
	d.restart()
	d.say("b")
	contains(t, "the request", d.model.last(), "\na: Welcome\nu: b")
}

// delegating returns an agent on the thread that hands each message, in new words, to another which has a tool.
func delegating(t *testing.T, tool agent.Tool) *textFlow {
	type errand struct {
		Task string `json:"task"`
	}
	billing := agent.Agent[errand, string]{
		Prompt: func(e errand) string { return strings.TrimLeft(e.Task, ".") },
		Tools:  []agent.Tool{tool}, Model: &server{t: t, reply: clerk},
	}
	front := &server{t: t, reply: func(ctx context.Context, req model.Request) (model.Response, error) {
		if req.Messages[len(req.Messages)-1].Results != nil {
			return clerk(ctx, req)
		}
		call := reinstest.Call("billing", errand{strings.Repeat(".", len(req.Messages)) + strings.TrimSuffix(asked(req), "!")})
		return reinstest.ToolCalls(call)(ctx, req)
	}}
	a := assistant(agent.NewTool(billing.Step("billing"), ""))
	a.Model = front
	return flowOf(a.Step("agent"))
}

func TestASubAgentDoesNotRepeatAnUnsettledEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var till till
		d := newDesk(t, delegating(t, till.tool()), nil)
		equal(t, "the status", d.say("refund A1!").Status, reins.Failed)
		contains(t, "the answer", d.say("refund A1").Output, "not done again")
		equal(t, "the refunds", till.count("A1"), 1)
	})
}

func TestTheToolsOfAnAgentOffTheThreadAreToldWithoutTheirValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backOffice := textAgent{Prompt: func(string) string { return "refund private-note" }, Tools: []agent.Tool{new(till).tool()}, Model: &server{t: t, reply: clerk}}
		d := newDesk(t, flowOf(assistant().Step("agent"), backOffice.Step("office")), clerk)
		d.say("a")
		d.say("b")
		contains(t, "the request", d.model.last(), "refund was carried out")
		lacks(t, "the request", d.model.last(), "private-note")
	})
}

func TestAMaskHoldsForTheEffectsThatABranchLeftBehind(t *testing.T) {
	type letter struct {
		To string `json:"to"`
	}
	send := reins.Once("send", func(context.Context, letter) (string, error) { return "sent", nil })
	d := newDesk(t, flowOf(maskedAssistant(agent.NewTool(send, "")).Step("agent")), reinstest.Script(
		reinstest.Text("hello"), reinstest.ToolCalls(reinstest.Call("send", letter{"[ORDER_1]"})), reinstest.Text("done"), reinstest.Text("yes"),
	).Generate)
	first := d.say("a")
	d.say("My order number is 7731905.")
	_, err := d.engine.Branch(d.ctx, "t", first.Run, "branch", reins.Decision{})
	check(t, err)
	_, err = d.sayIn("branch", "b")
	check(t, err)
	contains(t, "the request", d.model.last(), "still stands")
	lacks(t, "the request", d.model.last(), "7731905")
}

func TestACallThatWasHeldBackStaysSoAfterAnErasure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var till till
		gated := reins.Once("close", func(context.Context, refund) (string, error) { return "closed", nil }).NeedsApproval(reins.Approval{})
		pay := reinstest.ToolCalls(reinstest.Call("refund", refund{"A1"}))
		d := newDesk(t, flowOf(assistant(till.tool(), agent.NewTool(gated, "")).Step("agent")), reinstest.Script(
			pay, reinstest.Fail(errBroken), pay, reinstest.ToolCalls(reinstest.Call("close", refund{"A1"})), reinstest.Text("done"),
		).Generate)
		failed, waiting := d.say("a"), d.say("b")
		check(t, d.journal.Erase(d.ctx, failed.Run))
		info, err := d.engine.Approve(d.ctx, waiting.Requests[0].ID, reins.Decision{By: "lead"})
		check(t, err)
		equal(t, "the status", info.Status, reins.Done)
		equal(t, "the refunds", till.count("A1"), 1)
	})
}

func TestABranchKeepsItsHistoryWhenTurnsAreErased(t *testing.T) {
	for erased := range 3 {
		for _, isBefore := range []bool{true, false} {
			for _, at := range []int{1, 2} {
				if isBefore && at == erased {
					continue
				}
				d := newDesk(t, flowOf(assistant().Step("agent")), clerk)
				marks := []string{"(0)", "(1)", "(2)"}
				runs := []string{d.say(marks[0]).Run, d.say(marks[1]).Run, d.say(marks[2]).Run}
				if isBefore {
					check(t, d.journal.Erase(d.ctx, runs[erased]))
				}
				_, err := d.engine.Branch(d.ctx, "t", runs[at], "branch", reins.Decision{})
				check(t, err)
				if !isBefore {
					check(t, d.journal.Erase(d.ctx, runs[erased]))
				}
				_, err = d.sayIn("branch", "b")
				check(t, err)
				want := slices.DeleteFunc(marks[:at+1], func(mark string) bool { return mark == fmt.Sprintf("(%d)", erased) })
				equal(t, fmt.Sprint("the messages of a branch at ", at, " with turn ", erased, " erased ", isBefore), marksIn(d.model.last()), want)
			}
		}
	}
}

func TestTheFilesOfAThreadDoNotOutgrowARequest(t *testing.T) {
	a := assistant()
	a.Images = func(string) []model.Image { return []model.Image{{Data: make([]byte, 3<<20)}} }
	var files int
	d := newDesk(t, flowOf(a.Step("agent")), func(ctx context.Context, req model.Request) (model.Response, error) {
		files = 0
		for _, m := range req.Messages {
			files += len(m.Images)
		}
		if files > 4 {
			return model.Response{}, errBroken
		}
		return clerk(ctx, req)
	})
	for i := range 6 {
		equal(t, "the status", d.say(fmt.Sprint("photo ", i)).Status, reins.Done)
	}
	equal(t, "the files sent", files, 4)
	contains(t, "the request", d.model.last(), "photo 1\n(The files of this message are left out.)", "photo 2\na:")
}

func TestACredentialStaysHiddenAndUsableAfterItsLabelIsSummarised(t *testing.T) {
	for _, password := range []string{"Tr0ub4dor-x91", "hunt3r2"} {
		t.Run(password, func(t *testing.T) { keepsHidden(t, password) })
	}
}

func keepsHidden(t *testing.T, password string) {
	placeholder := regexp.MustCompile(`\[redacted-\w+\]`)
	a := assistant()
	a.Context = 4000
	d := newDesk(t, flowOf(a.Step("agent")), func(ctx context.Context, req model.Request) (model.Response, error) {
		return reinstest.Text("Try "+placeholder.FindString(outline(req)))(ctx, req)
	})
	d.say("password=" + password)
	for i := range 20 {
		equal(t, "the answer", d.say(noise(i, 500)).Output, "Try "+password)
	}
	sent := d.model.requests()
	equal(t, "there was a summary", slices.ContainsFunc(sent, isSummary), true)
	equal(t, "a request has the password", slices.ContainsFunc(sent, func(req model.Request) bool { return strings.Contains(outline(req), password) }), false)
}

// A flakyStore is unavailable for every other look at a run's permits.
type flakyStore struct {
	journal.Store
	looks atomic.Int64
}

func (s *flakyStore) Permits(ctx context.Context, run string) ([]journal.Permit, error) {
	if s.looks.Add(1)%2 == 0 {
		return nil, journal.ErrUnavailable
	}
	return s.Store.Permits(ctx, run)
}

func TestATurnThatMayBeInterruptedWaitsForItsStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, flowOf(assistant().Step("agent")).WhenBusy(reins.Interrupt), clerk)
		var err error
		d.journal, err = journal.Open(d.ctx, &flakyStore{Store: journal.NewMemory()}, journal.NewKey())
		check(t, err)
		d.restart()
		_, err = d.sayIn("t", "a")
		check(t, err)
	})
}

func TestAnOutageDelaysATurnWithItsPlace(t *testing.T) {
	for overlap, want := range map[reins.Overlap][]string{
		reins.Queue:     {"done: a; re a;", "done: b; re b;"},
		reins.Refuse:    {"done: a; re a;"},
		reins.Interrupt: {"cancelled: a;", "done: b; re b;"},
	} {
		for name, hasWorker := range map[string]bool{" in their calls": false, " in a worker": true} {
			inBubble(t, string(overlap)+name, func(t *testing.T) {
				back := time.Now().Add(5 * time.Minute)
				d := newDesk(t, flowOf(assistant().Step("agent")).WhenBusy(overlap), func(ctx context.Context, req model.Request) (model.Response, error) {
					if time.Now().Before(back) {
						req.Stream("half")
						return model.Response{}, &model.Error{Code: model.CodeUnavailable, Retryable: true}
					}
					return clerk(ctx, req)
				})
				if hasWorker {
					defer d.work()()
				}
				first := d.start("a")
				time.Sleep(2 * time.Minute)
				_, _ = d.sayIn("t", "b")
				result, _ := first.Wait()
				equal(t, "the thread", d.transcript("t"), want)
				equal(t, "the first reply", shown(d.parts(first.ID, chat.Watch{})), result.Output)
			})
		}
	}
}

func TestAgentsInAMapAreToldInAnOrderThatServersTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var till till
		step := assistant(till.tool()).Step("agent")
		flow := reins.Must(reins.Build("chat", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
			items := reins.Derive(in, func(s string) ([]string, error) { return strings.Split(s, ","), nil })
			answers := reins.Map(items, "each", reins.Limits{Items: 3, Concurrency: 3}, func(item reins.Wire[string]) reins.Wire[string] { return reins.Then(item, step) })
			end.Add("answered", reins.Derive(answers, func(all []string) (string, error) { return strings.Join(all, ","), nil }))
		}))
		d := newDesk(t, flow, clerk)
		d.say("refund A1,x,refund B2")
		d.say("b")
		contains(t, "the request", d.model.last(), "<paid A1>", "<paid B2>", "re x", "It says: paid A1", "It says: paid B2")
	})
}

func TestTheLineSurvivesACancelAndAMigration(t *testing.T) {
	for _, overlap := range []reins.Overlap{reins.Queue, reins.Interrupt} {
		inBubble(t, string(overlap), func(t *testing.T) {
			d := newDesk(t, flowOf(assistant().Step("agent")).WhenBusy(overlap), clerk)
			next := reins.Must(reins.Build("chat", 2, func(in reins.Wire[string], end *reins.Ends[string]) {
				end.Add("answered", reins.Then(in, assistant().Step("agent")))
			})).WhenBusy(overlap)
			config := reins.Config{Journal: d.journal, Flows: []reins.AnyFlow{d.flow, next}, Model: d.model, Queued: true}
			var err error
			d.engine, err = reins.NewEngine(config)
			check(t, err)
			turns := []*reins.Started[string]{d.start("a"), d.start("b"), d.start("c"), d.start("d")}
			var calls sync.WaitGroup
			calls.Go(func() {
				_, err := d.engine.Cancel(d.ctx, turns[1].ID, reins.Decision{})
				equal(t, "the error of the cancel", err, nil)
			})
			calls.Go(func() {
				_, err := d.engine.Migrate(d.ctx, turns[2].ID, reins.Migration{To: next})
				equal(t, "the error of the migration", err, nil)
			})
			synctest.Wait()

			config.Queued = false
			d.engine, err = reins.NewEngine(config)
			check(t, err)
			defer d.work()()
			_, err = turns[3].Wait()
			check(t, err)
			calls.Wait()
			want := map[reins.Overlap][]string{
				reins.Queue:     {"done: a; re a;", "cancelled:", "done: c; re c;", "done: d; re d;"},
				reins.Interrupt: {"cancelled: a;", "cancelled:", "cancelled: c;", "done: d; re d;"},
			}
			equal(t, "the thread", d.transcript("t"), want[overlap])
		})
	}
}

func TestACallThatAwaitedApprovalInABackupMayHaveBeenMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c till
		d := newDesk(t, flowOf(assistant(c.gatedTool()).Step("agent")), clerk)
		waiting := d.say("refund A")
		check(t, reins.Internal(sibling.Key{}).ParkRestored(d.ctx, d.engine, waiting.Run, "it may have gone on"))
		equal(t, "the thread", d.transcript("t"), []string{"parked: refund A; refund unsure;"})
		contains(t, "the answer", d.say("refund A").Output, "may have taken effect")
	})
}

func TestABranchIsToldOnceOfAnApprovedCallThatItLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c till
		d := newDesk(t, flowOf(assistant(c.gatedTool()).Step("agent")), clerk)
		first := d.say("a")
		waiting := d.say("refund A")
		d.say("b")
		_, err := d.engine.Approve(d.ctx, waiting.Requests[0].ID, reins.Decision{By: "lead"})
		check(t, err)
		_, err = d.engine.Resume(d.ctx, waiting.Run)
		check(t, err)
		_, err = d.engine.Branch(d.ctx, "t", first.Run, "u", reins.Decision{})
		check(t, err)
		_, err = d.sayIn("u", "c")
		check(t, err)
		equal(t, "the mentions of the refund", strings.Count(d.model.last(), "was carried out"), 1)
	})
}
