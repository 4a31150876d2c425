package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/store"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// A stranded is a line of "check --json" about a run that could not be resumed.
type stranded struct {
	Run       string        `json:"run"`
	Flow      string        `json:"flow"`
	Version   int           `json:"version"`
	Code      string        `json:"code"`
	Problem   string        `json:"problem"`
	Migration *api.Migrated `json:"migration,omitempty"` // It is a dry run, if the flow has changed.
}

// An outdated is a line about a run that can be resumed, and is not on its flow's present version.
type outdated struct {
	Flow      string        `json:"flow"`
	Version   int           `json:"version"`
	Migration *api.Migrated `json:"migration"`
}

// A runCount counts the open runs that a check covers.
type runCount struct{ open, stuck, behind, refused int }

func (c *checkup) runs(ctx context.Context) error {
	h, err := c.host.Open(ctx, false)
	if err != nil {
		return err
	}
	runs, err := store.OpenRuns(ctx, h.Engine, "")
	if err != nil {
		return err
	}
	var count runCount
	migrator := &host.Migrator{Host: c.host, Order: bulk.Order{Action: bulk.Migrate, DryRun: true}}
	for _, run := range runs {
		c.openRun(ctx, run, migrator, &count)
	}
	if count.open == 0 {
		c.note("runs", fmt.Sprintf("none is open in %s", h.Store.Name))
	} else {
		c.note("runs", fmt.Sprintf("this build can resume %d of the %s in %s", count.open-count.stuck, words.Plural(count.open, "open run"), h.Store.Name))
	}
	if count.behind > 0 {
		c.note("migration", fmt.Sprintf("\"%s migrate\" would move %d of the %s whose flow has changed", c.name, count.behind-count.refused, words.Plural(count.behind, "open run")))
	}
	return c.unserved(ctx, h)
}

// openRun says if an open run could not be resumed, and how a migration would go if its flow has changed.
func (c *checkup) openRun(ctx context.Context, run journal.Run, migrator *host.Migrator, count *runCount) {
	h, flow := c.host.Opened(), run.Flow
	info, unread := h.Get(ctx, run.ID)
	if unread == nil && !c.covers(flow) {
		flow = host.RootFlow(info)
	}
	if !c.covers(flow) {
		return
	}
	count.open++
	err := h.Check(ctx, run.ID)
	var migration *api.Migrated
	if unread == nil && migrator.IsBehind(info) {
		migrated, refusal := migrator.Migrate(ctx, run.ID)
		migration = new(server.MigratedOf(bulk.Result{Run: run.ID, Migrated: &migrated, Err: refusal}))
		count.behind++
		if refusal != nil {
			count.refused++
		}
	}
	subject := fmt.Sprintf("%s run %s", run.Flow, run.ID)
	switch {
	case err != nil:
		count.stuck++
		c.fault(flow, errors.New(subject+" could not be resumed"))
		code, _ := errors.AsType[reins.Code](err)
		line := stranded{run.ID, run.Flow, run.CurrentVersion(), cmp.Or(string(code), "unreadable"), err.Error(), migration}
		c.printEither(line, subject+" could not be resumed:\n"+indent(err.Error()+c.describeMigration(migration)))
	case migration != nil:
		line := outdated{Flow: run.Flow, Version: run.CurrentVersion(), Migration: migration}
		c.printEither(line, subject+" can be resumed, and its flow has changed since:"+strings.ReplaceAll(c.describeMigration(migration), "\n", "\n  "))
	}
}

// describeMigration returns a further line on a dry run, which may be nil.
func (out *printer) describeMigration(m *api.Migrated) string {
	switch {
	case m == nil:
		return ""
	case m.Problem != nil:
		return "\nA migration would be refused: " + refusalOf(*m)
	}
	return fmt.Sprintf("\n\"%s migrate %s\" would pass: %s", out.name, m.Run, strings.Join(m.Changes, "; "))
}

// unserved notes the runs of a cluster whose version no live server has.
func (c *checkup) unserved(ctx context.Context, h *host.Home) error {
	if h.Store.Cluster == nil {
		return nil
	}
	all, err := h.Store.Cluster.Stranded(ctx)
	for _, s := range all {
		if c.covers(s.Flow) {
			c.note("cluster", fmt.Sprintf("no live server has version %d of %s, for %s such as %s", s.Version, s.Flow, words.Plural(s.Runs, "run"), s.Example))
		}
	}
	return err
}
