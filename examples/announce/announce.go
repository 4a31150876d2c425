// Package announce posts a message to a chat webhook, once a person has approved it.
package announce

import (
	"context"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/flows/webhook"
)

// A Message is the flow's input.
type Message struct {
	Text string `json:"text"`
}

// settings is flows.announce in reins.yaml.
type settings struct {
	Webhook  string `yaml:"webhook"`
	Deadline string `yaml:"deadline"`
}

// Kit returns the flow as a program offers it.
func Kit() kit.Flow {
	return kit.Flow{
		Name:    "announce",
		About:   "Posts a message to the team's chat, once it is approved.",
		Inputs:  kit.Inputs{Example: "text: The office is closed on Friday.\n"},
		Connect: kit.WithSettings(connect),
	}
}

func connect(env kit.Env, s settings) (kit.Setup, error) {
	if env.Purpose.Evaluates() { // An evaluation posts nothing, so it needs no secret.
		s.Webhook = kit.UnreadURL
	}
	hook := webhook.FromChatSetting(env, "webhook", s.Webhook)
	deadline := env.Duration("deadline", s.Deadline)

	post := reins.Once("post", func(ctx context.Context, m Message) (Message, error) {
		return m, webhook.Post(ctx, hook, reins.Current(ctx).Key, m)
	})
	flow, err := reins.Build("announce", 1, func(in reins.Wire[Message], end *reins.Ends[Message]) {
		approved, refused, expired := reins.Approve(in, "approval", reins.Approval{Deadline: deadline})
		end.Add("posted", reins.Then(approved, post))
		end.AddNegative("dropped", reins.Merge(refused, expired))
	})
	if err != nil {
		return kit.Setup{}, err
	}
	ready := func() error {
		if hook.URL == "" {
			return env.Errorf("webhook", "name the chat's URL")
		}
		return nil
	}
	return kit.Setup{Flow: flow.Migrates(), Ready: ready}, nil // A later version takes over the waiting runs.
}
