package notice

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
)

// Observe is the engine's observer. It queues the notices that a commit calls for.
func (n *Notifier) Observe(ctx context.Context, p reins.Progress) {
	s := n.Settings.InUse(p.Bindings)
	ctx = context.WithoutCancel(ctx)
	tenant := reins.TenantOf(ctx)
	var alerts []cost.Alert
	for _, e := range p.Events {
		if e.Kind == reins.RunFailed || e.Kind == reins.RunParked {
			alerts = append(alerts, n.noteStopped(s, p, e)...)
		}
		switch {
		case e.Kind == reins.RequestOpened && s.Approvals.Webhook != "" && !n.isBehind():
			row := journal.Request{ID: e.Request, Run: p.Run, Tenant: tenant, Name: e.Name, Role: e.Role, Opened: e.Time, Deadline: e.Until}
			n.enqueue(func() error { return n.postRequest(ctx, s, requestOpened, row.ID, p.Flow, row) })
		case e.Kind == reins.CallFailed && e.Err.Code == reins.ErrDailyLimit:
			id := fmt.Sprintf("daily-budget.%s.%s", p.Flow, e.Time.Format(time.DateOnly))
			alerts = append(alerts, cost.Alert{ID: id, Kind: cost.BudgetSpent, Flow: p.Flow, Run: p.Run, Message: e.Err.Message})
		case runview.PausesOrEnds(e.Kind):
			if _, set := s.Alerts.SLA[p.Flow]; set {
				sla, _ := s.SLA(p.Flow) // It was checked as the run started.
				alerts = append(alerts, sla.Breaches(p.Flow, p.Run, p.Latency)...)
			}
		case e.Spend != nil, e.Kind == reins.CalledOutside:
			n.mu.Lock()
			n.spent[s.Path()] = s
			n.mu.Unlock()
		}
	}
	for _, alert := range alerts {
		alert = ofTenant(alert, tenant)
		if !n.isBehind() {
			n.enqueue(func() error { return n.alert(ctx, s, alert) })
		} else if _, err := n.raise(ctx, alert); err != nil {
			n.Log.Error("cannot record an alert", "error", err)
		}
	}
}

// ofTenant returns an alert about a run as its tenant's. The id changes too, so that one
// tenant's alert does not pass for a repeat of another's.
func ofTenant(alert cost.Alert, tenant string) cost.Alert {
	if tenant != "" {
		alert.Tenant, alert.ID, alert.Message = tenant, tenant+"/"+alert.ID, forTenant(tenant, alert.Message)
	}
	return alert
}

// forTenant begins a text for people with the tenant that it is about, if there is one.
func forTenant(tenant, text string) string {
	if tenant == "" {
		return text
	}
	return "tenant " + tenant + ": " + text
}

// noteStopped logs, on a server, that a run has failed or parked, and returns the
// alert for that if a webhook would take it. Neither holds the error's message,
// which may quote the run's data.
func (n *Notifier) noteStopped(s *settings.File, p reins.Progress, e reins.Event) []cost.Alert {
	kind, status := cost.RunFailed, reins.Failed
	if e.Kind == reins.RunParked {
		kind, status = cost.RunParked, reins.Parked
	}
	if n.Log != nil {
		n.Log.Warn("run "+string(status), "run", p.Run, "flow", p.Flow, "code", string(e.Err.Code), "step", e.Err.Address)
	}
	// What a person has just ended or parked is no news to them.
	isNews := e.Err.Code != reins.ErrGivenUp && e.Err.Code != reins.ErrRestored
	if !isNews || s.Alerts.Webhook == "" {
		return nil
	}
	// An outage that stops a thousand runs raises one alert an hour, and not a thousand.
	hour := e.Time.UTC().Truncate(time.Hour)
	return []cost.Alert{{
		ID: fmt.Sprintf("%s.%s.%s.%s", kind, p.Flow, e.Err.Code, hour.Format("2006-01-02T15")), Kind: kind, Flow: p.Flow, Run: p.Run,
		Message: fmt.Sprintf("%[1]s run %[2]s has %[3]s with %[4]s; \"%[5]s runs --flow %[1]s --status %[3]s\" lists any others",
			p.Flow, p.Run, status, e.Err.Code, n.Program),
	}}
}

// lookForSpikes does so under each of the settings that have had calls since it last did.
func (n *Notifier) lookForSpikes(ctx context.Context) {
	n.mu.Lock()
	spent := n.spent
	n.spent = map[string]*settings.File{}
	n.mu.Unlock()
	for _, s := range spent {
		n.enqueue(func() error { return n.alertSpikes(journal.AllTenants(context.WithoutCancel(ctx)), s) })
	}
}

func (n *Notifier) alertSpikes(ctx context.Context, s *settings.File) error {
	rule, _ := s.SpikeRule() // It was checked as the run started.
	today := journal.DayOf(time.Now())
	rows, err := n.Store.Usage(ctx, journal.UsageFilter{From: today.AddDate(0, 0, -cost.BaselineDays)})
	for _, alert := range rule.Spikes(rows, today) {
		err = errors.Join(err, n.alert(ctx, s, alert))
	}
	return err
}
