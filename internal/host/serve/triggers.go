package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/trigger"
)

const (
	hookSetting = "server.triggers.github"
	imapSetting = "server.triggers.imap"
	cronPrefix  = "server.triggers.cron."
)

// hookFlow is the flow that GitHub's webhook starts unless the settings name another.
const hookFlow = "issues"

// mailboxFlow returns the flow whose mailbox a server polls, or "" if it polls none.
func mailboxFlow(s *settings.File) string {
	if s.Server.Triggers.IMAP == nil {
		return ""
	}
	return cmp.Or(s.Server.Triggers.IMAP.Flow, "support")
}

// checkTriggers checks how the triggers are written, and not that their flows can start here.
func checkTriggers(h *host.Host, s *settings.File) error {
	var errs []error
	set := s.Server.Triggers
	if set.GitHub != nil {
		_, err := declaredHook(h, s)
		errs = append(errs, err)
	}
	for _, name := range webhookNames(s) {
		_, err := declaredWebhook(h, s, name)
		errs = append(errs, err)
	}
	for _, name := range slices.Sorted(maps.Keys(set.Cron)) {
		_, err := declaredCron(h, s, name)
		errs = append(errs, err)
	}
	if set.IMAP != nil {
		_, err := s.Duration(imapSetting+".every", set.IMAP.Every)
		errs = append(errs, err, checkTenant(s, imapSetting, set.IMAP.Tenant), h.KnownFlow(s, imapSetting, mailboxFlow(s)))
	}
	return errors.Join(errs...)
}

// triggers returns those of the settings. Nobody waits on a trigger to hear that its
// flow cannot start, so that is an error here.
func (sv *service) triggers(s *settings.File) (all []trigger.Trigger, polls []server.Task, _ error) {
	set := s.Server.Triggers
	if set.GitHub != nil {
		hook, err := sv.githubTrigger(s)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, trigger.ForTenant(set.GitHub.Tenant, hook))
	}
	for _, name := range webhookNames(s) {
		hook, err := sv.webhookTrigger(s, name)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, trigger.ForTenant(set.Webhooks[name].Tenant, hook))
	}
	for _, name := range slices.Sorted(maps.Keys(set.Cron)) {
		c, err := sv.cronTrigger(s, name)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, trigger.ForTenant(set.Cron[name].Tenant, c))
	}
	if set.IMAP != nil {
		poll, err := sv.imapTrigger(s)
		return all, []server.Task{poll}, err
	}
	return all, nil, nil
}

// checkTenant checks the tenant that a trigger names, if it names one.
func checkTenant(s *settings.File, trigger, tenant string) error {
	if err := reins.CheckTenant(tenant); err != nil {
		return s.Errorf(trigger+".tenant", "%v", err)
	}
	return nil
}

// checkStart says why a trigger could not start a flow on the input that read gives.
func (sv *service) checkStart(s *settings.File, setting, flow string, read func(*offer, host.Connection) (kit.Input, error)) error {
	if err := sv.host.KnownFlow(s, setting, flow); err != nil {
		return err
	}
	var in kit.Input
	o := sv.offers[flow]
	conn, err := o.connection(s)
	if err == nil && read != nil {
		in, err = read(o, conn)
	}
	if err == nil {
		_, err = o.launcher(s, in.ModelFree)
	}
	if err != nil {
		return fmt.Errorf("%s cannot start %s: %w", setting, flow, err)
	}
	return nil
}

func declaredHook(h *host.Host, s *settings.File) (trigger.GitHub, error) {
	const secretSetting = hookSetting + ".secret"
	set := s.Server.Triggers.GitHub
	hook := trigger.GitHub{Flow: cmp.Or(set.Flow, hookFlow), Events: set.Events, Secret: func() (string, error) { return s.Secret(secretSetting, set.Secret) }}
	if hook.Events == nil && (hook.Flow == hookFlow || hook.Flow == "investigate") {
		hook.Events = []string{"issues.opened"}
	}
	if _, err := s.Reference(secretSetting, set.Secret); err != nil && set.Secret != "" {
		return hook, err
	}
	unread := hook
	unread.Secret = func() (string, error) { return set.Secret, nil }
	if err := unread.Check(); err != nil {
		return hook, s.Errorf(hookSetting, "%v", err)
	}
	return hook, cmp.Or(checkTenant(s, hookSetting, set.Tenant), h.KnownFlow(s, hookSetting, hook.Flow))
}

func (sv *service) githubTrigger(s *settings.File) (trigger.GitHub, error) {
	hook, err := declaredHook(sv.host, s)
	if err == nil {
		_, err = hook.Secret()
	}
	if err != nil {
		return hook, err
	}
	return hook, sv.checkStart(s, hookSetting, hook.Flow, nil)
}

func declaredCron(h *host.Host, s *settings.File, name string) (c trigger.Cron, err error) {
	setting, set := cronPrefix+name, s.Server.Triggers.Cron[name]
	c = trigger.Cron{Name: name, Schedule: set.Schedule, Flow: set.Flow, Input: json.RawMessage(set.Input), File: s.Resolve(set.File)}
	c.Zone, err = time.LoadLocation(set.Zone)
	if err != nil {
		return c, s.Errorf(setting+".zone", "%v; write one such as Europe/Lisbon", err)
	}
	c.CatchUp, err = s.Duration(setting+".catch_up", set.CatchUp)
	if err != nil {
		return c, err
	}
	unread := c
	if c.File != "" && c.Input == nil {
		unread.File, unread.Input = "", json.RawMessage("null")
	}
	if err := unread.Check(); err != nil {
		return c, s.Errorf(setting, "%v", err)
	}
	return c, cmp.Or(checkTenant(s, setting, set.Tenant), h.KnownFlow(s, setting, c.Flow))
}

func (sv *service) cronTrigger(s *settings.File, name string) (trigger.Cron, error) {
	c, err := declaredCron(sv.host, s, name)
	if err != nil {
		return c, err
	}
	sub, folder := server.Submission{Input: c.Input}, s.Dir()
	if c.File != "" {
		sub.File, folder = c.File, filepath.Dir(c.File)
		sub.Input, err = os.ReadFile(c.File)
	}
	if err != nil {
		return c, s.Errorf(cronPrefix+name, "%v", err)
	}
	sv.folders["cron:"+name] = folder
	return c, sv.checkStart(s, cronPrefix+name, c.Flow, func(o *offer, conn host.Connection) (kit.Input, error) {
		return o.read(conn, "cron:"+name, sub)
	})
}

func (sv *service) imapTrigger(s *settings.File) (server.Task, error) {
	set := s.Server.Triggers.IMAP
	every, err := s.Duration(imapSetting+".every", set.Every)
	if err := cmp.Or(err, checkTenant(s, imapSetting, set.Tenant)); err != nil {
		return server.Task{}, err
	}
	flow := mailboxFlow(s)
	poll := func(ctx context.Context, _ time.Time) error {
		return sv.pollMail(reins.WithTenant(ctx, set.Tenant), flow)
	}
	task := server.Task{Name: "polling IMAP", Next: server.Every(cmp.Or(every, time.Minute)), Do: poll}
	return task, sv.checkStart(s, imapSetting, flow, func(_ *offer, conn host.Connection) (kit.Input, error) {
		_, err := conn.Mailbox()
		return kit.Input{}, err
	})
}

// pollMail starts a run for each new message. A message that the server does not take
// stays for the next poll.
func (sv *service) pollMail(ctx context.Context, flow string) error {
	s, unreadable := sv.current()
	if unreadable != nil {
		return nil // It has been logged.
	}
	conn, err := sv.offers[flow].connection(s)
	if err != nil {
		return err
	}
	poll, err := conn.Mailbox()
	if err != nil {
		return err
	}
	feed, err := poll(ctx, sv.home.Store.Journal, time.Time{})
	if err != nil {
		return err
	}
	start := func(in kit.Input, err error) error {
		if err != nil {
			return err
		}
		sub := server.Submission{Flow: flow, Input: in.Value}
		sub.Options.Requester = trigger.Requester(inputs.Mailbox, in.Name)
		info, existing, err := sv.server.Start(context.WithoutCancel(ctx), sub, time.Hour)
		if err != nil {
			return fmt.Errorf("%s: %w", in.Name, err)
		}
		if in.Done != nil {
			in.Done(info, existing)
		}
		return nil
	}
	for err := range inputs.Concurrently(ctx, feed, max(conn.Workers, 1), start) {
		if err != nil && ctx.Err() == nil && !errors.Is(err, server.ErrOverloaded) {
			sv.host.Log.Error("a message has no run", "error", err)
		}
	}
	if feed.Close == nil {
		return nil
	}
	return feed.Close()
}
