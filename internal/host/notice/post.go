package notice

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/flows/webhook"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
)

// These are the events that a webhook is told of, beside alerts.
const (
	requestOpened   = "request_opened"
	requestReminder = "request_reminder"
)

// A message is what a webhook gets. It holds no evidence.
type message struct {
	Event   string       `json:"event"`
	Text    string       `json:"text"`
	Request *openRequest `json:"request,omitempty"`
	*cost.Alert
}

type openRequest struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Flow     string    `json:"flow"`
	Run      string    `json:"run"`
	Tenant   string    `json:"tenant,omitempty"`
	Role     string    `json:"role,omitempty"`
	Deadline time.Time `json:"deadline"`
}

// alert records, logs and posts an alert, unless it has been raised before.
func (n *Notifier) alert(ctx context.Context, s *settings.File, alert cost.Alert) error {
	first, err := n.raise(ctx, alert)
	if !first {
		return err
	}
	return n.postAlert(ctx, s, alert)
}

func (n *Notifier) raise(ctx context.Context, alert cost.Alert) (first bool, _ error) {
	value, _ := json.Marshal(alert) // It holds only text.
	first, err := n.recordFirst(ctx, reins.Act{Kind: AlertAct, Name: string(alert.Kind), Subject: alert.ID, Summary: alert.Message, Value: value})
	if !first {
		return false, err
	}
	n.Alerted(alert)
	if n.Log != nil {
		n.Log.Warn("alert: "+alert.Message, "id", alert.ID)
	} else {
		n.Tell("alert: %s", alert.Message)
	}
	return true, err
}

func (n *Notifier) postAlert(ctx context.Context, s *settings.File, alert cost.Alert) error {
	return n.post(ctx, s, "alerts.webhook", s.Alerts.Webhook, alert.ID, message{Event: "alert", Text: alert.Message, Alert: &alert})
}

func (n *Notifier) postRequest(ctx context.Context, s *settings.File, event, id, flow string, r journal.Request) error {
	return n.post(ctx, s, "approvals.webhook", s.Approvals.Webhook, id, message{
		Event:   event,
		Text:    forTenant(r.Tenant, fmt.Sprintf("%s run %s waits at %s until %s: request %s", flow, r.Run, r.Name, r.Deadline.UTC().Format(time.RFC3339), r.ID)),
		Request: &openRequest{ID: r.ID, Name: r.Name, Flow: flow, Run: r.Run, Tenant: r.Tenant, Role: r.Role, Deadline: r.Deadline},
	})
}

// isDown reports whether a webhook has failed within the last minute, and so is left alone.
func (n *Notifier) isDown(hook string) bool { return time.Since(n.down[hook]) < time.Minute }

// post sends a message, if the webhook is set, and records that it was taken.
func (n *Notifier) post(ctx context.Context, s *settings.File, setting, hook, id string, body message) error {
	if hook == "" || n.isDown(hook) {
		return nil
	}
	url, err := s.Secret(setting, hook)
	if err == nil {
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err = webhook.Post(limited, webhook.Hook{URL: url}, id, body)
	}
	if err == nil {
		_, err = n.recordFirst(ctx, reins.Act{Kind: NoticeAct, Name: "sent", Subject: id, Summary: fmt.Sprintf("%s was told of %s", setting, id)})
		return err
	}
	n.down[hook] = time.Now()
	if n.Log != nil {
		return fmt.Errorf("%s: %w; it is tried again in a minute", setting, err)
	}
	return fmt.Errorf("%s: %w; \"%s resume\" tries again", setting, err, n.Program)
}

// isUnsent reports whether no webhook has taken a notice.
func (n *Notifier) isUnsent(ctx context.Context, id string) (bool, error) {
	for _, err := range n.Engine.Acts(ctx, NoticeAct, id) {
		return false, err
	}
	return true, nil
}

// postUnsent posts a notice about a request unless its run's webhook has taken it,
// and reports whether the notice is still owed.
func (n *Notifier) postUnsent(ctx context.Context, event, id string, row journal.Request) (owed bool, _ error) {
	if unsent, err := n.isUnsent(ctx, id); !unsent {
		return false, err
	}
	run, err := n.Engine.Get(ctx, row.Run)
	if err != nil {
		return false, err
	}
	s := n.Settings.OfRun(run.Bindings)
	err = n.postRequest(ctx, s, event, id, run.Flow, row)
	return n.isDown(s.Approvals.Webhook), err
}
