package notice

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/internal/host/store"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
)

// NoteSettings records that a settings file has webhooks or SLAs, so that a process
// with other settings sweeps for it too.
func (n *Notifier) NoteSettings(ctx context.Context, s *settings.File) (err error) {
	if s.Approvals.Webhook+s.Alerts.Webhook != "" || len(s.Alerts.SLA) > 0 {
		_, err = n.recordFirst(ctx, reins.Act{Kind: settingsAct, Name: "noted", Subject: s.Path(), Summary: s.Path() + " has webhooks or SLAs"})
	}
	return err
}

// Sweep does what no run's progress prompts: it raises alerts for open runs that are
// past their SLA, and posts what a crash or an outage kept from a webhook. It does so
// under the process's own settings, and any others that have been noted.
func (n *Notifier) Sweep(ctx context.Context, own *settings.File) {
	under := func(s *settings.File) error {
		return errors.Join(n.sweepRequests(ctx, s), n.sweepAlerts(ctx, s), n.sweepSLAs(ctx, s))
	}
	n.enqueue(func() error {
		errs := []error{under(own)}
		for act, err := range n.Engine.Acts(ctx, settingsAct, "") {
			if err == nil && act.Subject != own.Path() {
				other, _ := n.Settings.Latest(act.Subject) // A file that is gone has nothing to sweep for.
				err = under(other)
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

// SweepAlerts is a server's periodic look for spikes, and for alerts that are still unsent.
func (n *Notifier) SweepAlerts(ctx context.Context, s *settings.File) error {
	n.lookForSpikes(ctx)
	return n.await(func() error { return n.sweepAlerts(ctx, s) })
}

func (n *Notifier) sweepRequests(ctx context.Context, s *settings.File) error {
	if s.Approvals.Webhook == "" {
		return nil
	}
	rows, err := n.Store.Requests(ctx, journal.RequestFilter{})
	for _, row := range rows {
		if time.Now().Before(row.Deadline) {
			_, postErr := n.postUnsent(ctx, requestOpened, row.ID, row)
			err = errors.Join(err, postErr)
		}
	}
	return err
}

// sweepAlerts gives up on an alert after a day.
func (n *Notifier) sweepAlerts(ctx context.Context, s *settings.File) error {
	for act, err := range n.Engine.Acts(ctx, AlertAct, "") {
		if err != nil || s.Alerts.Webhook == "" || time.Since(act.Time) > 24*time.Hour {
			return err
		}
		var alert cost.Alert
		unsent, err := n.isUnsent(ctx, act.Subject)
		if unsent && json.Unmarshal(act.Value, &alert) == nil {
			err = n.postAlert(ctx, s, alert)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *Notifier) sweepSLAs(ctx context.Context, s *settings.File) error {
	for flow := range s.Alerts.SLA {
		sla, err := s.SLA(flow)
		if err != nil {
			return err
		}
		runs, err := store.OpenRuns(ctx, n.Engine, flow)
		for _, run := range runs {
			err = errors.Join(err, n.alertIfLate(ctx, s, sla.Total, run))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *Notifier) alertIfLate(ctx context.Context, s *settings.File, total time.Duration, run journal.Run) (err error) {
	for _, alert := range (cost.SLA{Total: total}).Breaches(run.Flow, run.ID, reins.Latency{Total: time.Since(run.Created)}) {
		err = errors.Join(err, n.alert(ctx, s, ofTenant(alert, run.Tenant)))
	}
	return err
}
