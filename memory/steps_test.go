package memory_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/memory"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/replay"
	"github.com/reins/reins/retention"
)

type message struct{ User, Text string }

func chat(t testing.TB) *reins.Flow[message, string] {
	return only(t, memory.With(agent.Agent[message, string]{}, func(m message) string { return m.User }).Step("chat"))
}

func call(tool memory.Tool, args ...string) reinstest.Reply {
	named := map[string]string{}
	for i := 0; i < len(args); i += 2 {
		named[args[i]] = args[i+1]
	}
	return reinstest.ToolCalls(reinstest.Call(string(tool), named))
}

// echo answers with all that the tools have said.
func echo(ctx context.Context, req model.Request) (model.Response, error) {
	var said []string
	for _, m := range req.Messages {
		for _, result := range m.Results {
			said = append(said, result.Text)
		}
	}
	return reinstest.Text(strings.Join(said, " "))(ctx, req)
}

func TestAnAgentRemembersAcrossRunsForOnePerson(t *testing.T) {
	flow, find := chat(t), call(memory.SearchTool, "query", "city")
	m := reinstest.Script(call(memory.PutTool, "key", "city", "text", "Oslo"), echo, find, echo, find, echo,
		call(memory.SearchTool, "query", "city", "namespace", "ida"), echo)
	s := openSite(t, journal.NewMemory(), journal.NewKey(), reins.Config{Flows: []reins.AnyFlow{flow}, Model: m})
	say := func(user string) string {
		return must(flow.Run(t.Context(), s.engine, message{User: user}, nil))(t).Output
	}
	equal(t, say("ida"), "Saved.")
	equal(t, strings.Contains(say("ida"), `"text":"Oslo"`), true)
	equal(t, say("bo"), "[]")
	equal(t, strings.Contains(say("bo"), "Oslo"), false)
	equal(t, len(m.Calls()[0].Tools), 4)
	for _, tool := range m.Calls()[0].Tools {
		equal(t, strings.Contains(string(tool.Schema), "namespace"), false)
	}
	wantErr(t, errOf(flow.Run(t.Context(), s.engine, message{}, nil)), reins.ErrInvalid)
	equal(t, len(m.Calls()), 8)
}

func TestToolsSurviveEveryCrash(t *testing.T) {
	m := reinstest.Always(reinstest.Turns(
		call(memory.PutTool, "key", "city", "text", "Oslo"), call(memory.PutTool, "key", "city", "text", "Lima"),
		call(memory.PutTool, "key", "pet", "text", "a cat"), call(memory.ForgetTool, "key", "pet"),
		call(memory.GetTool, "key", "pet"), call(memory.SearchTool, "query", ""), echo))
	report := reinstest.CrashEverywhere(t, chat(t), message{User: "ida"}, reinstest.Options{Model: m, RealEffects: true}, func(r *reinstest.Run[string]) error {
		said := r.Want("done")
		if !strings.Contains(said, "Lima") || strings.Contains(said, "Oslo") || strings.Contains(said, "a cat") || !strings.Contains(said, `{"key":"pet","found":true}`) {
			return fmt.Errorf("the tools said %s", said)
		}
		return nil
	})
	equal(t, report.Points > 20, true)
}

// A dyingStore is that of a process which dies as soon as it has filed a version.
type dyingStore struct{ journal.Store }

func (s dyingStore) Create(ctx context.Context, c journal.Create) (string, error) {
	existing, err := s.Store.Create(ctx, c)
	if c.Flow == reins.ActFlow("memory") {
		_ = s.Close()
	}
	return existing, err
}

func TestARepeatedWriteLeavesANewerValue(t *testing.T) {
	put, forget := only(t, memory.Put("put")), only(t, memory.Forget("forget"))
	config := reins.Config{Flows: []reins.AnyFlow{put, forget}}
	for _, c := range []struct {
		forgets bool
		outage  time.Duration
	}{{false, 0}, {true, 0}, {false, 72 * time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			data, key, ctx := journal.NewMemory(), journal.NewKey(), t.Context()
			s := openSite(t, data.Connect(), key, config)
			s.put(ctx, "ida", "city", "Bonn")
			dying, opts := openSite(t, dyingStore{data.Connect()}, key, config), &reins.RunOptions{ID: "cut"}
			if c.forgets {
				wantErr(t, errOf(forget.Run(ctx, dying.engine, memory.Ref{Namespace: "ida", Key: "city"}, opts)), journal.ErrClosed)
				equal(t, s.list(ctx, "ida"), nil)
			} else {
				wantErr(t, errOf(put.Run(ctx, dying.engine, memory.Entry{Namespace: "ida", Key: "city", Text: "Oslo"}, opts)), journal.ErrClosed)
				equal(t, s.list(ctx, "ida"), []string{"city=Oslo"})
			}
			s.put(ctx, "ida", "city", "Lima")
			for range 2 { // With time between them, these take away every row of the cut-off write.
				time.Sleep(c.outage)
				must(retention.New(s.journal, nil).Prune(ctx, retention.PruneOptions{RemoveAfter: time.Hour}))(t)
			}
			equal(t, must(s.engine.Resume(ctx, "cut"))(t).Status, reins.Done)
			equal(t, s.list(ctx, "ida"), []string{"city=Lima"})
		})
	}
}

func TestTrialsSeeWhatWasReadAndWriteNothing(t *testing.T) {
	flow, ctx := chat(t), t.Context()
	m := reinstest.Always(reinstest.Turns(call(memory.GetTool, "key", "city"), call(memory.PutTool, "key", "city", "text", "Oslo"), echo))
	s := openSite(t, journal.NewMemory(), journal.NewKey(), reins.Config{Flows: []reins.AnyFlow{flow}, Model: m})
	s.put(ctx, "ida", "city", "Bonn")
	run := must(flow.Run(ctx, s.engine, message{User: "ida"}, nil))(t)
	s.put(ctx, "ida", "city", "Lima")

	recording := must(replay.Read(ctx, s.engine, run.Run))(t)
	equal(t, must(recording.Replay(ctx, flow))(t).Difference, nil)
	fork := must(recording.Fork(ctx, "chat", flow))(t)
	forked := must(flow.Run(fork.Context(ctx, false), s.engine, message{User: "ida"}, nil))(t)
	equal(t, strings.Contains(forked.Output, "Lima"), true)
	equal(t, s.list(ctx, "ida"), []string{"city=Lima"})
}
