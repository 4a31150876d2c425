package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host/models"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/sibling"
)

// A Migrator moves stored runs to the present version of their flows. It holds each to
// its own settings, as a start would be held. The home must be open. It is safe for
// concurrent use.
type Migrator struct {
	Host  *Host
	Order bulk.Order // Of its Migration, only AcceptSetup counts.
	// To, if set, is the name of the flow that every run must belong to. That flow is the
	// one that is offered, even for a run that started from another file.
	To          string
	Model       string // If set, the runs go on with it.
	Conversions *Conversions

	files sync.Map // It has a Flow for each file, so that all the runs get the same text.
}

// Migrate moves one run, or the newest run of its series.
func (m *Migrator) Migrate(ctx context.Context, id string) (reins.Migrated, error) {
	engine := m.Host.home.Engine
	id, err := hooks.Latest(ctx, engine, id)
	if err != nil {
		return reins.Migrated{}, err
	}
	run, err := engine.Get(ctx, id)
	if err != nil {
		return reins.Migrated{}, err
	}
	o := m.Order
	if run.Status.Ended() { // The order says what becomes of such a run.
		return o.Migrate(ctx, engine, id)
	}
	change, err := m.prepare(ctx, run, &o.Migration)
	if err != nil {
		return reins.Migrated{}, reins.Errorf(reins.ErrNotMigratable, "run %s cannot be migrated: %w", id, err)
	}
	migrated, err := o.Migrate(context.WithValue(ctx, setupChangeKey{}, change), engine, id)
	if errors.Is(err, reins.ErrSetupChanged) && !change.accepted {
		err = fmt.Errorf("%w; put it back, or accept it with --accept-setup", err)
	}
	return migrated, err
}

// IsBehind reports whether a run's flow has a present version that is not the run's.
func (m *Migrator) IsBehind(run *reins.Info) bool {
	conn, err := m.connectPresent(run)
	if err != nil {
		return false
	}
	if file, ok := conn.Flow.(*flowfile.Flow); ok {
		return !bytes.Equal(file.Source, hooks.AsRoot(run).Source)
	}
	member, err := memberOf(conn.Flow, run)
	return err != nil || member.Version != run.Version || !bytes.Equal(member.Shape, run.Shape)
}

// prepare fills in a run's migration, and returns what restoring the run for it may change.
func (m *Migrator) prepare(ctx context.Context, run *reins.Info, migration *reins.Migration) (change setupChange, _ error) {
	conn, err := m.connectPresent(run)
	if err != nil {
		return change, err
	}
	member, err := memberOf(conn.Flow, run)
	if err != nil {
		return change, err
	}
	migration.To = conn.Flow
	migration.Convert, err = m.Conversions.forRunsOf(member, hooks.Family(conn.Flow))
	if err != nil {
		return change, err
	}
	change = setupChange{run: run.Run, accepted: migration.AcceptSetup, models: map[string]string{}}
	if member.UsesModel && (m.Model != "" || run.Model == "") { // A run that has had no model gets that of a new run.
		migration.Model, err = m.Host.chooseModel(conn, change.models)
	}
	replacesMain := migration.Model != nil || !member.UsesModel
	migration.Rebind = slices.AppendSeq(modelBindings(run.Bindings, conn.Bindings, replacesMain), maps.Keys(change.models))
	if err != nil {
		return change, err
	}
	return change, cmp.Or(m.Host.CheckControls(conn.Settings), m.admitPrompts(ctx, conn))
}

// admitPrompts holds the new version's prompts to the policy. For a flow file this is the
// only check, since the prompts in a run's journal count as accepted.
func (m *Migrator) admitPrompts(ctx context.Context, conn Connection) error {
	prompts, err := m.Host.Prompts(conn)
	switch {
	case err != nil:
		return err
	case m.Order.DryRun:
		_, err = prompts.CheckCurrent(ctx)
		return err
	}
	return prompts.Admit(ctx)
}

// connectPresent connects the flow at the root of a run's family as it is today, under the run's settings.
func (m *Migrator) connectPresent(run *reins.Info) (Connection, error) {
	root := hooks.AsRoot(run)
	if m.To != "" && m.To != root.Flow && m.To != run.Flow {
		return Connection{}, fmt.Errorf("it belongs to flow %q, and not to %q", root.Flow, m.To)
	}
	s, err := m.Host.settingsOf(root)
	if err != nil {
		return Connection{}, err
	}
	flow, err := m.presentFlow(root, s)
	if err != nil {
		return Connection{}, err
	}
	return m.Host.connect(flow, Request{Purpose: kit.Continue, Settings: s, Model: m.Model, Recorded: root.Bindings})
}

// presentFlow finds a flow file where the run's own settings list it, or else where the
// run started from. A server has only the flows that it was started with.
func (m *Migrator) presentFlow(root *reins.Info, s *settings.File) (Flow, error) {
	c := m.Host.Flows
	switch {
	case m.To == root.Flow, root.Source != nil && m.Host.Mode != Command:
		return c.Get(root.Flow)
	case root.Source == nil:
		return c.among(c.compiled, root.Flow)
	}
	listed, err := listedFlows(s)
	if err != nil {
		return Flow{}, err
	}
	if flow, err := c.among(listed, root.Flow); err == nil {
		return flow, nil
	}
	path := flowfile.PathOf(root.Source)
	if known, ok := m.files.Load(path); ok {
		return known.(Flow), nil
	}
	found, err := findFlowFiles([]string{path})
	if err != nil {
		return Flow{}, fmt.Errorf("%w; name the flow's file, wherever it now is", err)
	}
	known, _ := m.files.LoadOrStore(path, found[0])
	return known.(Flow), nil
}

// memberOf returns the flow of a family that a run would go on with.
func memberOf(root reins.AnyFlow, run *reins.Info) (sibling.Member, error) {
	family := hooks.Family(root)
	i := slices.IndexFunc(family, func(m sibling.Member) bool { return m.Name == run.Flow })
	if i < 0 {
		return sibling.Member{}, fmt.Errorf("it belongs to flow %q, which flow %q neither is nor starts", run.Flow, root.Name())
	}
	return family[i], nil
}

// A setupChange tells [Host.restore] that it restores a run for a migration. It travels
// in the context, under which the engine may go on to restore other runs.
type setupChange struct {
	run      string
	models   map[string]string // These are the bindings of the run's new model.
	accepted bool              // A person accepts any other change too.
}

type setupChangeKey struct{}

// setupChangeOf returns the change that a run is being restored for, or the zero value.
func setupChangeOf(ctx context.Context, run string) setupChange {
	if change, _ := ctx.Value(setupChangeKey{}).(setupChange); change.run == run {
		return change
	}
	return setupChange{}
}

// apply returns a run with the bindings of its new model.
func (c setupChange) apply(run *reins.Info) *reins.Info {
	if len(c.models) == 0 {
		return run
	}
	changed := *run
	changed.Bindings = maps.Clone(c.models)
	for name, value := range run.Bindings {
		if _, replaced := c.models[name]; !replaced {
			changed.Bindings[name] = value
		}
	}
	return &changed
}

// modelBindings names the bindings that change with a migration's models: those of a model
// that it replaces or no longer uses, and those of the steps' models that come or go.
func modelBindings(recorded, present map[string]string, replacesMain bool) (names []string) {
	for _, bindings := range []map[string]string{recorded, present} {
		for name := range bindings {
			comesOrGoes := recorded[name] == "" || present[name] == ""
			if strings.HasPrefix(name, bindStepModel) && comesOrGoes || replacesMain && models.IsBinding(name) {
				names = append(names, name)
			}
		}
	}
	return names
}
