package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/replay"
)

// The bindings of a fork, and the values of the last of them. They are stored.
const (
	bindForkOf      = "fork_of"
	bindForkFrom    = "fork_from"
	bindForkEffects = "fork_effects"

	effectsStubbed = "stubbed"
	effectsReal    = "real"
)

// ForkMark is in the id of every fork.
const ForkMark = "fork-of-"

// ForkOptions say how a run is forked.
type ForkOptions struct {
	From    string // the first step to run for real
	Effects bool   // Effects are performed, and not stubbed.
	Again   bool   // They are, even if that repeats another run's work.
	By      reins.Decision
}

// Fork starts a new run from a step of a stored one. The fork belongs to that run's tenant.
func (h *Host) Fork(ctx context.Context, source Recorded, f ForkOptions, caller Caller) (Result, error) {
	ctx = reins.WithTenant(ctx, source.info.Tenant)
	modelName := cmp.Or(h.options.Model, source.info.Model)
	conn, err := h.Connect(source.Flow, Request{Purpose: kit.Fork, Settings: source.Settings, Model: modelName, Recorded: source.info.Bindings})
	if err != nil {
		return Result{}, err
	}
	fork, err := source.Fork(ctx, f.From, conn.Versions()...)
	if err != nil {
		return Result{}, err
	}
	// The id says what the run is wherever it is spoken of: in notices, the console and lists.
	id, effects := ForkMark+clip.Chars(source.Run, 80, "")+"-"+strings.ToLower(rand.Text()[:8]), effectsReal
	if !f.Effects {
		id, effects = "stubbed-"+id, effectsStubbed
	}
	maps.Copy(conn.Bindings, map[string]string{bindForkOf: source.Run, bindForkFrom: f.From, bindForkEffects: effects})
	l, err := h.Prepare(conn, modelName == "")
	if err != nil {
		return Result{}, err
	}
	o, err := l.Options(reins.RunOptions{ID: id, Again: f.Again, Requester: f.By})
	if err == nil && f.Effects {
		err = l.claimWork(ctx, &o, source.info, fork)
	}
	if err == nil {
		err = h.home.Notices.NoteSettings(ctx, source.Settings)
	}
	if err != nil {
		return Result{}, err
	}
	res, err := l.launch(fork.Context(ctx, f.Effects), kit.Input{Value: source.info.Input}, o, caller)
	if err == nil && res.Existing {
		err = wouldRepeat("run %s has just taken on this work", res.Run)
	}
	return res, err
}

func wouldRepeat(format string, args ...any) error {
	return fmt.Errorf("%s; leave out --effects to stub them, or add --again to perform them all the same", fmt.Sprintf(format, args...))
}

// claimWork gives a fork with real effects the unique name of its work, or says why
// the fork might repeat that work.
func (l *Launcher) claimWork(ctx context.Context, o *reins.RunOptions, source *reins.Info, fork *replay.Fork) (err error) {
	if source.Intercepted {
		return fmt.Errorf("what run %s records may not have happened, so it cannot lead to real effects; fork the run that it came from", source.Run)
	}
	if err := fork.CheckEffects(); err != nil {
		return err
	}
	o.Unique, err = l.workOf(source)
	switch {
	case err != nil || o.Again:
		return err
	case len(fork.Repeats) > 0:
		return wouldRepeat("run %s has already begun the effects of %s", source.Run, clip.Line(strings.Join(fork.Repeats, ", "), 500))
	case !source.Status.Ended():
		return wouldRepeat("run %s is %s, and may yet perform its effects unless it is cancelled", source.Run, source.Status)
	}
	if err := l.host.checkLastTurn(ctx, source); err != nil {
		return err
	}
	other, newest, err := l.host.findHolder(ctx, l.Connection, o.Unique, source.Input, source.Run)
	if other != nil {
		return wouldRepeat("run %s (%s) has taken on this work", other.Run, kit.State(other))
	}
	o.Beside = newest
	return err
}

// checkLastTurn fails if a run is a turn whose thread has gone on. The later turns were told
// how it ended, and its fork would not see what they have done.
func (h *Host) checkLastTurn(ctx context.Context, source *reins.Info) error {
	if source.Thread == "" {
		return nil
	}
	thread, err := h.home.Thread(ctx, source.Thread)
	if err == nil && thread.Latest != source.Run {
		return wouldRepeat("the thread of run %s has gone on, and a later turn may have done its work", source.Run)
	}
	return err
}

// restoreFork returns what makes a stored fork go on as one. For any other run, that does nothing.
func (h *Host) restoreFork(ctx context.Context, conn Connection, run *reins.Info) (func(context.Context) context.Context, error) {
	source := run.Bindings[bindForkOf]
	if source == "" {
		return func(ctx context.Context) context.Context { return ctx }, nil
	}
	recording, err := replay.Read(ctx, h.home.Engine, source)
	if err != nil {
		return nil, fmt.Errorf("it is a fork, and its source cannot be read: %w", err)
	}
	fork, err := recording.Fork(ctx, run.Bindings[bindForkFrom], conn.Versions()...)
	if err != nil {
		return nil, err
	}
	if err := fork.CheckEffects(); err != nil && !IsStubbedFork(run) {
		return nil, err
	}
	for _, name := range []string{bindForkOf, bindForkFrom, bindForkEffects} {
		conn.Bindings[name] = run.Bindings[name]
	}
	return func(ctx context.Context) context.Context { return fork.Context(ctx, !IsStubbedFork(run)) }, nil
}

// IsStubbedFork reports whether a run is a fork that performs no effect.
func IsStubbedFork(run *reins.Info) bool {
	return run.Bindings[bindForkOf] != "" && run.Bindings[bindForkEffects] != effectsReal
}

// ForkNote tells a person that a run's effects may not be what they seem, or returns "".
func ForkNote(run *reins.Info) string {
	source, from := run.Bindings[bindForkOf], run.Bindings[bindForkFrom]
	switch {
	case IsStubbedFork(run):
		return fmt.Sprintf("This is a fork of run %s from %s. Its effects are stubbed: nothing is deployed, paid or sent, whatever its outcome says.", source, from)
	case source != "":
		return fmt.Sprintf("This is a fork of run %s from %s. Its effects from there on are real.", source, from)
	case run.Intercepted:
		return "Its steps may have been stood in for, so what it records may not have happened."
	}
	return ""
}
