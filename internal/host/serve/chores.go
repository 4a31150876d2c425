package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/notice"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/trigger"
)

// chores are a server's periodic work.
func (sv *service) chores() []server.Task {
	// Most use the settings as they then are, or as they could last be read.
	withSettings := func(do func(context.Context, *settings.File) error) func(context.Context, time.Time) error {
		return func(ctx context.Context, _ time.Time) error {
			s, _ := sv.current()
			return do(ctx, s)
		}
	}
	notices := sv.home.Notices
	return []server.Task{
		{Name: "watching deadlines", Next: server.Every(time.Second), Do: withSettings((&notice.Watch{Notifier: notices}).Look)},
		{Name: "looking for alerts", Next: server.Every(time.Minute), Do: withSettings(notices.SweepAlerts)},
		{Name: "refreshing the search indexes", Next: server.Every(30 * time.Second), Do: withSettings(sv.refreshIndexes)},
		{Name: "retention", Next: server.Every(time.Hour), Do: (&pruner{service: sv, started: time.Now()}).prune},
	}
}

// refreshIndexes spares runs the refresh that a search of a stale index makes.
func (sv *service) refreshIndexes(ctx context.Context, s *settings.File) (err error) {
	for _, flow := range sv.host.Flows.All() {
		if flow.Connect == nil { // Only a kit has an index.
			continue
		}
		conn, _ := sv.host.Connect(flow.Name, host.Request{Settings: s}) // A mistake is told to whoever starts the flow.
		for _, index := range conn.Indexes {
			_, failure := index.Refresh(ctx)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// clearOutbox finishes other machines' erasures, which cannot reach this one's files.
func (sv *service) clearOutbox(ctx context.Context, _ time.Time) error {
	_, err := sv.host.Keeper().Finish(ctx)
	return err
}

// A pruner prunes only if a run is due or an erasure may be unfinished, since a prune walks
// the outbox. Otherwise it only removes rows.
type pruner struct {
	*service
	finished bool
	started  time.Time
	clock    clockWatch
}

// clockDoubt is the least jump of the clock that holds erasure up, and for how long.
const clockDoubt = 24 * time.Hour

// A clockWatch notices the wall clock running ahead of the time that has passed.
type clockWatch struct {
	lead  time.Duration // at the last look
	until time.Duration // when the clock is believed again
}

// doubt returns how much longer the clock is in doubt, if that is above zero. Since the
// start, the clock has moved by shown while passed has gone by.
func (c *clockWatch) doubt(shown, passed time.Duration) time.Duration {
	if shown-passed-c.lead > clockDoubt {
		c.until = passed + clockDoubt
	}
	c.lead = shown - passed
	return c.until - passed
}

func (p *pruner) prune(ctx context.Context, _ time.Time) error {
	now, log := time.Now(), p.host.Log
	doubt := p.clock.doubt(now.Round(0).Sub(p.started), now.Sub(p.started))
	s, unreadable := p.current()
	if unreadable != nil {
		return nil // It has been logged, and an erasure must not follow settings that are out of date.
	}
	opts, err := p.host.Retention(s)
	if err != nil {
		return err
	}
	if doubt > 0 && len(opts.Windows) == 0 && opts.RemoveAfter == 0 {
		return nil // Only expired messages wait for the clock.
	}
	if doubt > 0 {
		return fmt.Errorf("the clock has jumped ahead by over a day, so nothing is erased for %v; if the time is wrong, set it before then", doubt.Round(time.Minute))
	}
	due, err := p.anyDue(ctx, opts.Windows)
	if err != nil {
		return err
	}
	opts.By = trigger.Requester("retention", "")
	opts.Damaged = func(err error) { log.Error("a run that is past its window is kept", "error", err) }
	apply := p.host.Keeper().Remove
	if due || len(opts.Windows) > 0 && !p.finished {
		apply = p.host.Keeper().Prune
	}
	pruned, err := apply(ctx, opts)
	p.finished = err == nil && len(opts.Windows) > 0
	if pruned.Removed > 0 {
		log.Info("removed the rows of erased runs", "runs", pruned.Removed)
	}
	if pruned.Runs > 0 {
		log.Info("erased the runs that were past their window", "runs", pruned.Runs, "files", pruned.Files)
	}
	return err
}

func (p *pruner) anyDue(ctx context.Context, windows map[string]time.Duration) (bool, error) {
	for flow, window := range windows {
		for run, err := range p.home.Runs(ctx, journal.RunFilter{Flow: flow, EndedBy: time.Now().Add(-window)}) {
			if err != nil || !run.Held() {
				return true, err
			}
		}
	}
	return false, nil
}
