package a2a_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/reinstest"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/internal/servertest"
)

func siteWith(t *testing.T, flow reins.AnyFlow) *site {
	s := newSite(t, server.Limits{})
	s.stop()
	s.flows = append(s.flows, flow)
	s.boot()
	return s
}

func inContext(id, text string) *a2a.SendMessageRequest {
	m := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
	m.ContextID = id
	return &a2a.SendMessageRequest{Message: m}
}

func (c client) talk(id, text string) *a2a.Task {
	return must(c.SendMessage(c.t.Context(), inContext(id, text))).(*a2a.Task)
}

func TestAContextIsItsFirstCallersThread(t *testing.T) {
	s := siteWith(t, servertest.NewDesk().Flow)
	bot := s.client("bot", "desk")
	for _, chosen := range []string{"", "chosen"} {
		first := bot.talk(chosen, "one")
		bot.talk(first.ContextID, "refund 7")
		third := bot.talk(first.ContextID, "three")
		if got := third.Artifacts[0].Parts[0].Text(); got != "Heard: one, refund 7, three" || third.ContextID != first.ContextID {
			t.Errorf("the third task is in %s, and says %s", third.ContextID, got)
		}
		for _, other := range []string{"other", "admin"} {
			if _, err := s.client(other, "desk").SendMessage(t.Context(), inContext(first.ContextID, "four")); !errors.Is(err, a2a.ErrUnauthorized) {
				t.Errorf("%s got %v", other, err)
			}
		}
	}
}

func TestAContextGoesOnWhileATaskNeedsInput(t *testing.T) {
	greeter := agent.Agent[string, string]{History: agent.Thread, Prompt: func(in string) string { return in }, Model: reinstest.Always(reinstest.Text("How many?"))}
	s := siteWith(t, must(reins.Build("count", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		answered, expired := reins.Request[string](reins.Then(in, greeter.Step("greet")), "count", reins.Ask{Role: server.AgentRole})
		end.AddNegative("expired", expired)
		end.Add("counted", reins.Then(answered, reins.Pure("take", func(_ context.Context, a reins.Answered[string, string]) (string, error) { return a.Answer, nil })))
	})))
	bot := s.client("bot", "count")
	first, second := bot.talk("c", "one"), bot.talk("c", "two")
	if first.ID == second.ID || first.Status.State != a2a.TaskStateInputRequired || second.Status.State != a2a.TaskStateInputRequired {
		t.Fatalf("the tasks are %+v and %+v", first, second)
	}
	answer := inContext("c", "three")
	answer.Message.TaskID = first.ID
	if done := must(bot.SendMessage(t.Context(), answer)).(*a2a.Task); done.Status.State != a2a.TaskStateCompleted {
		t.Errorf("the first task is %+v", done)
	}
}

// updates spells a stream's artifact updates, and calls heard at each.
func updates(stream iter.Seq2[a2a.Event, error], heard func(a2a.TaskID)) (story string) {
	for e, err := range stream {
		if u, ok := must(e, err).(*a2a.TaskArtifactUpdateEvent); ok {
			story += fmt.Sprintf("%s[%s]%s", map[bool]string{true: "+"}[u.Append], u.Artifact.Parts[0].Text(), map[bool]string{true: "."}[u.LastChunk])
			heard(u.TaskID)
		}
	}
	return story
}

func TestAReplyIsStreamedAsItArrives(t *testing.T) {
	for words, want := range map[string]string{"slow": "[One,]+[ two.][One, two.].", "stumble": "[Wrong][][Right.][Right.]."} {
		for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
			desk := servertest.NewDesk()
			bot := siteWith(t, desk.Flow).client("bot", "desk", binding)
			if got := updates(bot.SendStreamingMessage(t.Context(), inContext("c", words)), func(a2a.TaskID) { desk.Release() }); got != want {
				t.Errorf("%s over %s gave %s, want %s", words, binding, got, want)
			}
		}
	}
}

func TestASubscriberGetsTheReplySoFar(t *testing.T) {
	desk := servertest.NewDesk()
	bot := siteWith(t, desk.Flow).client("bot", "desk")
	var late string
	updates(bot.SendStreamingMessage(t.Context(), inContext("c", "slow")), func(task a2a.TaskID) {
		if late == "" {
			late = updates(bot.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: task}), func(a2a.TaskID) { desk.Release() })
		}
	})
	if want := "[One,]+[ two.][One, two.]."; late != want {
		t.Errorf("got %s, want %s", late, want)
	}
}
