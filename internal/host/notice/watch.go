package notice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/host/store"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
)

// announceWithin is how long the process that opens a request has to announce it.
const announceWithin = 30 * time.Second

// A Watch is a server's eye on deadlines. It reminds people of requests, announces
// those that were not announced, and raises alerts for open runs that pass their SLA.
type Watch struct {
	Notifier *Notifier

	settings *settings.File // as of the last look
	schedule schedule
	// Only checks that fall due in this span are scheduled, which keeps the schedule small.
	from, until time.Time
	lastRequest string
	lastRun     map[string]string // by flow
}

// Look reads what is new in the store, and makes the checks that are due.
func (w *Watch) Look(ctx context.Context, s *settings.File) error {
	if was := w.settings; was == nil || was.Approvals.Webhook != s.Approvals.Webhook || was.Server.RemindBefore != s.Server.RemindBefore || !maps.Equal(was.Alerts.SLA, s.Alerts.SLA) {
		w.schedule = nil
		w.beginSpan(time.Time{})
	}
	w.settings = s
	err := w.planNew(ctx)
	if err == nil && time.Now().After(w.until) {
		w.beginSpan(w.until.Add(-time.Minute)) // A row is stored a moment after its time.
		err = w.planNew(ctx)
	}
	w.schedule.runDue(ctx, func(c check) (finished bool) {
		failure := w.Notifier.await(func() (err error) {
			finished, err = w.perform(context.WithoutCancel(ctx), c)
			if errors.Is(err, journal.ErrNotFound) { // Retention has removed what it is about.
				finished, err = true, nil
			}
			return err
		})
		if failure != nil {
			w.Notifier.Log.Error("a notice failed", "about", c.id, "error", failure)
		}
		return finished
	})
	return err
}

// beginSpan has all that is open read again, for the coming hour.
func (w *Watch) beginSpan(from time.Time) {
	w.from, w.until = from, time.Now().Add(time.Hour).Round(0)
	w.lastRequest, w.lastRun = "", map[string]string{}
}

func (w *Watch) plan(kind checkKind, id string, due time.Time) {
	if !due.Before(w.from) && due.Before(w.until) {
		w.schedule.add(kind, id, due)
	}
}

// planNew plans for the requests and runs that have not been seen.
func (w *Watch) planNew(ctx context.Context) error {
	err := w.planRequests(ctx)
	for flow := range w.settings.Alerts.SLA {
		err = errors.Join(err, w.planRuns(ctx, flow))
	}
	return err
}

func (w *Watch) planRequests(ctx context.Context) error {
	const page = 1000
	before, _ := w.settings.RemindBefore() // A value that is mistyped in an edit leaves the default.
	for {
		rows, err := w.Notifier.Store.Requests(ctx, journal.RequestFilter{After: w.lastRequest, Limit: page})
		if errors.Is(err, journal.ErrNotFound) && w.lastRequest != "" { // Retention has removed its run.
			w.lastRequest = ""
			continue
		}
		for _, row := range rows {
			w.lastRequest = row.ID
			if w.settings.Approvals.Webhook != "" {
				w.plan(announceRequest, row.ID, row.Opened.Add(announceWithin))
			}
			if allowed := row.Deadline.Sub(row.Opened); !row.Deadline.IsZero() {
				w.plan(remindOfRequest, row.ID, row.Deadline.Add(-min(cmp.Or(before, allowed/4), allowed/2)))
			}
		}
		if len(rows) < page {
			return err
		}
	}
}

// planRuns reads a flow's open runs at first, and after that only those that are new.
func (w *Watch) planRuns(ctx context.Context, flow string) error {
	sla, _ := w.settings.SLA(flow) // No run starts while it is mistyped.
	if sla.Total == 0 {
		return nil
	}
	head, err := w.Notifier.Store.Runs(ctx, journal.RunFilter{Flow: flow, Limit: 1})
	seen := w.lastRun[flow]
	if len(head) == 0 || head[0].ID == seen {
		return err
	}
	filters := []journal.RunFilter{{Flow: flow}}
	if seen == "" {
		filters = store.OpenFilters(flow)
	}
	for _, f := range filters {
		for run, err := range w.Notifier.Engine.Runs(ctx, f) {
			if err != nil {
				return err
			}
			if run.ID == seen {
				break
			}
			if !run.Status.Ended() {
				w.plan(checkSLA, run.ID, run.Created.Add(sla.Total))
			}
		}
	}
	w.lastRun[flow] = head[0].ID
	return nil
}

// perform makes one check. It runs in the notifier's queue.
func (w *Watch) perform(ctx context.Context, c check) (finished bool, _ error) {
	n := w.Notifier
	if c.kind == checkSLA {
		run, err := n.Store.Run(ctx, c.id)
		if sla, _ := w.settings.SLA(run.Flow); err == nil && !run.Status.Ended() {
			err = n.alertIfLate(ctx, w.settings, sla.Total, run)
		}
		return err == nil, err
	}
	row, err := n.Store.Request(ctx, c.id)
	if err != nil || row.State != journal.Pending || time.Now().After(row.Deadline) {
		return err == nil, err
	}
	var owed bool
	if c.kind == announceRequest {
		owed, err = n.postUnsent(ctx, requestOpened, row.ID, row)
	} else {
		owed, err = n.remind(ctx, row)
	}
	return !owed && err == nil, err
}

// remind logs a reminder once, and posts it until the webhook has taken it. The
// server that records the reminder has the first try to itself.
func (n *Notifier) remind(ctx context.Context, row journal.Request) (owed bool, _ error) {
	id, subject := "reminder."+row.ID, "due."+row.ID
	for act, err := range n.Engine.Acts(ctx, NoticeAct, subject) {
		if err != nil || time.Since(act.Time) < announceWithin {
			return true, err
		}
		return n.postUnsent(ctx, requestReminder, id, row)
	}
	summary := fmt.Sprintf("request %s is near its deadline", row.ID)
	first, err := n.recordFirst(ctx, reins.Act{Kind: NoticeAct, Name: "reminded", Subject: subject, Summary: summary})
	if !first {
		return true, err
	}
	n.Log.Warn("reminder: "+summary, "run", row.Run, "name", row.Name, "deadline", row.Deadline)
	return n.postUnsent(ctx, requestReminder, id, row)
}
