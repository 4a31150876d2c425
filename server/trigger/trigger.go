package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
)

// A Trigger is a [Webhook], a [GitHub] or a [Cron].
type Trigger interface {
	// Check says what is wrong with the trigger, if anything.
	Check() error

	// about returns the trigger's name, its flow if it always starts the same one, and its
	// name under /hooks/ if it has one.
	about() (name, flow, hook string)
	add(*server.Config, *starter)
}

var errNoFlow = errors.New("it names no flow")

// ForTenant returns a trigger whose runs and events belong to a tenant.
func ForTenant(tenant string, t Trigger) Trigger { return tenantTrigger{Trigger: t, tenant: tenant} }

type tenantTrigger struct {
	Trigger
	tenant string
}

func (t tenantTrigger) Check() error { return cmp.Or(reins.CheckTenant(t.tenant), t.Trigger.Check()) }

func (t tenantTrigger) add(c *server.Config, s *starter) {
	s.tenant = t.tenant
	t.Trigger.add(c, s)
}

// NewServer is [server.New] for a server with some triggers.
func NewServer(c server.Config, triggers ...Trigger) (*server.Server, error) {
	c.Tasks, c.Hooks = slices.Clip(c.Tasks), maps.Clone(c.Hooks)
	if c.Hooks == nil {
		c.Hooks = map[string]http.Handler{}
	}
	starters := map[string]*starter{}
	for _, t := range triggers {
		name, flow, hook := t.about()
		switch err := t.Check(); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		case starters[name] != nil:
			return nil, fmt.Errorf("%s is given twice", name)
		case hook != "" && c.Hooks[hook] != nil:
			return nil, fmt.Errorf("%s: something else is served at /hooks/%s", name, hook)
		case c.Engine != nil && flow != "" && !offers(c, flow):
			return nil, fmt.Errorf("%s: the server has no flow %q", name, flow)
		}
		starters[name] = &starter{name: name, log: cmp.Or(c.Log, slog.Default())}
		if c.Engine != nil {
			starters[name].journal = c.Engine.Journal()
		}
		t.add(&c, starters[name])
	}
	s, err := server.New(c)
	for _, st := range starters {
		st.server = s
	}
	return s, err
}

// offers reports whether the server can start a flow. It prefers the server's own list,
// since the engine does not list those that come from files.
func offers(c server.Config, flow string) bool {
	if c.Flows != nil {
		return slices.ContainsFunc(c.Flows, func(f server.Flow) bool { return f.Name() == flow })
	}
	return slices.ContainsFunc(c.Engine.Flows(), func(f reins.AnyFlow) bool { return f.Name() == flow })
}

type nameKey struct{}

// Name returns, in a [server.Flow]'s Start, the trigger that is starting the run,
// such as "github", "webhook:stripe" or "cron:nightly". For a caller's run it is "".
func Name(ctx context.Context) string {
	name, _ := ctx.Value(nameKey{}).(string)
	return name
}

// Requester returns who a trigger's runs are recorded as requested by.
func Requester(name, reason string) reins.Decision {
	return reins.Decision{By: "trigger:" + name, Authenticated: true, Reason: reason}
}

// A starter starts one trigger's runs.
type starter struct {
	name    string
	tenant  string
	server  *server.Server
	journal *journal.Journal
	log     *slog.Logger
}

// within returns the context for storing what the trigger has taken on, which does not end.
func (s *starter) within(ctx context.Context) context.Context {
	return reins.WithTenant(context.WithoutCancel(ctx), s.tenant)
}

// idOf returns the id of the run or the event that a key stands for.
func (s *starter) idOf(key string) string { return s.server.RunID("trigger "+s.name, key) }

// accept stores a run in the trigger's name.
func (s *starter) accept(ctx context.Context, sub server.Submission) (run string, existing bool, _ error) {
	return s.server.Accept(context.WithValue(ctx, nameKey{}, s.name), sub)
}

// once stores the run for a key, unless there is one, even with another input or since erased.
func (s *starter) once(ctx context.Context, key, reason string, submission func() (server.Submission, error)) (run string, existing bool, err error) {
	ctx = s.within(ctx)
	id := s.idOf(key)
	if _, err := s.journal.Store().Run(ctx, id); !errors.Is(err, journal.ErrNotFound) {
		return id, true, err
	}
	sub, err := submission()
	if err != nil {
		return "", false, err
	}
	sub.Options.ID, sub.Options.Requester = id, Requester(s.name, reason)
	run, existing, err = s.accept(ctx, sub)
	if errors.Is(err, reins.ErrIDTaken) {
		return id, true, nil // Another server has just stored the run.
	}
	return run, existing, err
}
