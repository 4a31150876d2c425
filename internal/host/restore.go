package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host/models"
	"github.com/reins/reins/internal/promptcheck"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/model"
)

// restore is the engine's [reins.Config.Restore]. It gives a stored run the settings
// file, flow, prompts and model that it started with, whatever this process's own are.
//
// A child comes with the flow at the root of its family, and with its own id and input.
func (h *Host) restore(ctx context.Context, run *reins.Info) (reins.Setup, error) {
	change := setupChangeOf(ctx, run.Run)
	run = change.apply(run)
	conn, err := h.reconnect(ctx, run, h.AcceptChanges || change.accepted)
	if err != nil {
		return reins.Setup{}, err
	}
	setup := reins.Setup{Flows: conn.Versions(), Bindings: conn.Bindings}
	withPrompts, err := h.restorePrompts(ctx, conn, run)
	if err != nil {
		return setup, err
	}
	asFork, err := h.restoreFork(ctx, conn, run)
	if err != nil {
		return setup, err
	}
	setup.Context = func(ctx context.Context) context.Context { return h.traced(asFork(withPrompts(ctx))) }
	if run.Status == reins.Failed {
		err = prepareRetry(conn, run, &setup)
	}
	if err == nil {
		setup.Model, err = h.restoreModel(conn, run)
	}
	if err == nil && !h.AcceptChanges {
		_, err = h.controlsOf(run.Bindings)
	}
	return setup, err
}

// restoreModel returns the model that a run has recorded, or nil, and adds it to the connection's bindings.
func (h *Host) restoreModel(conn Connection, run *reins.Info) (model.Model, error) {
	if run.Model != "" {
		recorded := h.newModels(conn.Settings, conn.Bindings)
		recorded.Recorded = map[string]string{} // It is not nil even for a run with no bindings.
		maps.Copy(recorded.Recorded, run.Bindings)
		return recorded.Main(run.Model)
	}
	// A run that uses no model may still have the bindings of its parent's, or of an earlier version's.
	for name, value := range run.Bindings {
		if models.IsBinding(name) {
			conn.Bindings[name] = value
		}
	}
	return nil, nil
}

func (h *Host) reconnect(ctx context.Context, run *reins.Info, acceptsChanges bool) (Connection, error) {
	s, err := h.settingsOf(run)
	if err != nil {
		return Connection{}, err
	}
	flow := storedFlow(run)
	if run.Source == nil {
		flow, err = h.Flows.among(h.Flows.compiled, run.Flow)
	}
	if err != nil {
		return Connection{}, err
	}
	conn, err := h.connect(flow, Request{Purpose: kit.Continue, Settings: s, Recorded: run.Bindings})
	if err == nil {
		err = conn.Ready()
	}
	// A server is not told which resumption is a person's acceptance. A run that fails
	// this check has a changed destination, and would stay parked anyway.
	mayMove := acceptsChanges || h.Mode != Command && run.Status == reins.Parked
	if err == nil && mayMove && !IsStubbedFork(run) && run.Parent == "" { // A child's input is not one of its root's flow.
		err = h.checkMove(ctx, conn, run)
	}
	return conn, err
}

func (h *Host) settingsOf(run *reins.Info) (*settings.File, error) {
	path := run.Bindings[kit.SettingsBinding]
	if path == "" {
		return h.Settings.None(), nil
	}
	s, err := h.Settings.Read(path)
	switch {
	case err == nil:
		return s, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the run's settings cannot be read: %w; mend the file and resume", err)
	case h.AcceptChanges:
		// Having no settings is not accepted, since that would drop every control.
		if s, err := h.Settings.Own(); err != nil || s.Path() != "" {
			return s, err
		}
	}
	return nil, fmt.Errorf("the run's settings file %s is gone; put it back and resume, or accept another by resolving the run with --retry --config FILE", path)
}

func (h *Host) restorePrompts(ctx context.Context, conn Connection, run *reins.Info) (func(context.Context) context.Context, error) {
	if run.Source != nil {
		// The journal holds the prompts that were accepted as the run started, which meets any policy.
		return func(ctx context.Context) context.Context { return promptcheck.With(ctx, promptcheck.Signed) }, nil
	}
	prompts, err := h.Prompts(conn)
	if err == nil {
		_, err = prompts.CheckCurrent(ctx)
	}
	return prompts.Context, err
}

// prepareRetry adds what the retry of a failed run needs to its setup: the budget that
// the settings give today, and the unique name of its work.
func prepareRetry(conn Connection, run *reins.Info, setup *reins.Setup) error {
	budget, err := conn.Settings.RunBudget()
	if err == nil {
		budget.Daily, err = conn.Settings.DailyBudget(run.Centre)
	}
	setup.Budget = &budget
	if err == nil && !run.Intercepted && run.Parent == "" { // A child's own flow names its work.
		setup.Unique, err = conn.workOf(run)
	}
	return err
}
