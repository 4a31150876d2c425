package trigger

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/server"
)

// GitHub is the [Webhook] at /hooks/github that starts one flow for some of GitHub's events.
//
// A delivery is known by its payload, which is all that GitHub signs: the same
// payload under another delivery id starts nothing.
type GitHub struct {
	// Secret returns the webhook's secret. It is called for each delivery.
	Secret func() (string, error)
	// Flow gets the payload as its input.
	Flow string
	// Events are the events that start a run, such as "push" or "issues.opened".
	Events []string
}

// GitHubScheme returns how GitHub signs, for a [Webhook] that needs more than [GitHub] offers.
func GitHubScheme() HMAC { return HMAC{Header: "X-Hub-Signature-256", Prefix: "sha256="} }

func (g GitHub) webhook() Webhook {
	w := Webhook{Name: "github", Scheme: GitHubScheme(), Route: g.route}
	if g.Secret != nil {
		w.Secrets = func() ([]string, error) {
			secret, err := g.Secret()
			return []string{secret}, err
		}
	}
	return w
}

// Check implements [Trigger].
func (g GitHub) Check() error {
	switch {
	case len(g.Events) == 0:
		return errors.New(`name the events that start a run, such as "issues.opened"`)
	case g.Flow == "":
		return errNoFlow
	}
	return g.webhook().Check()
}

func (g GitHub) about() (name, flow, hook string) { return "github", g.Flow, "github" }

func (g GitHub) add(c *server.Config, s *starter) { g.webhook().add(c, s) }

func (g GitHub) route(d Delivery) (Action, error) {
	event := clip.Line(d.Header.Get("X-GitHub-Event"), 64)
	if event == "ping" {
		return Action{Reason: event}, nil
	}
	var fields struct {
		Action string `json:"action"`
	}
	err := json.Unmarshal(d.Body, &fields)
	if event == "" || err != nil {
		return Action{}, errors.New("a delivery needs the header X-GitHub-Event, and a JSON object as its payload")
	}
	full := strings.TrimSuffix(event+"."+clip.Line(fields.Action, 64), ".")
	if !slices.Contains(g.Events, event) && !slices.Contains(g.Events, full) {
		return Action{Reason: full}, nil
	}
	return Action{Flow: g.Flow, Input: d.Body, Reason: full + ", delivery " + clip.Line(d.Header.Get("X-GitHub-Delivery"), 64)}, nil
}
