package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/durable"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/model"
	"github.com/reins/reins/replay"
)

// A Recorded is a stored run or a fixture, with the settings to try it under.
type Recorded struct {
	*replay.Recording
	Settings *settings.File
	info     *reins.Info // It is nil for a fixture.
}

// LoadFixture reads a file that has the recording of a run, or those of a thread's turns.
func (h *Host) LoadFixture(path string) (all []Recorded, _ error) {
	turns, err := replay.LoadThread(path)
	if err != nil {
		return nil, err
	}
	s, err := h.Settings.Own()
	for _, recording := range turns {
		all = append(all, Recorded{Recording: recording, Settings: s})
	}
	return all, err
}

// ReadThreadRecordings is [Host.ReadRecording] for each turn of a thread.
func (h *Host) ReadThreadRecordings(ctx context.Context, name string) ([]Recorded, error) {
	home, err := h.OpenExisting(ctx)
	if err != nil {
		return nil, err
	}
	turns, err := replay.ReadThread(ctx, home.Engine, name)
	if err != nil {
		return nil, err
	}
	all := make([]Recorded, len(turns))
	for i, recording := range turns {
		all[i], err = h.withSettings(ctx, recording)
		if err != nil {
			return nil, fmt.Errorf("the turn %s: %w", recording.Run, err)
		}
	}
	return all, nil
}

// ReadRecording reads one from the open home, and offers the run's flow as it is today.
// The settings are today's text of the run's own file, unless --config names another.
func (h *Host) ReadRecording(ctx context.Context, run string) (Recorded, error) {
	recording, err := replay.Read(ctx, h.home.Engine, run)
	if err != nil {
		return Recorded{}, err
	}
	return h.withSettings(ctx, recording)
}

func (h *Host) withSettings(ctx context.Context, recording *replay.Recording) (r Recorded, err error) {
	r.Recording = recording
	r.info, err = h.home.Get(ctx, recording.Run)
	if err == nil {
		err = h.Flows.offerFlowOf(r.info)
	}
	if err != nil {
		return r, err
	}
	path := r.info.Bindings[kit.SettingsBinding]
	if h.options.Config != "" || path == "" {
		r.Settings, err = h.Settings.Own()
		return r, err
	}
	r.Settings, err = h.Settings.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("its settings file %s is gone; name another with --config", path)
	}
	return r, err
}

// Replay takes a recording through today's flow.
func (h *Host) Replay(ctx context.Context, r Recorded) (replay.Report, error) {
	conn, prompts, err := h.connectRecorded(r)
	if err != nil {
		return replay.Report{}, err
	}
	return r.Replay(prompts.Context(ctx), conn.Versions()...)
}

func (h *Host) connectRecorded(r Recorded) (Connection, Prompts, error) {
	conn, err := h.Connect(r.Flow, Request{Purpose: kit.Replay, Settings: r.Settings, Model: cmp.Or(r.Model, model.Offline.Name())})
	if err != nil {
		return conn, Prompts{}, err
	}
	prompts, err := h.Prompts(conn)
	return conn, prompts, err
}

// SaveFixture masks a run, or the turns of a thread, and writes them to a new file.
func (h *Host) SaveFixture(ctx context.Context, recordings []Recorded, path string) error {
	first := recordings[0]
	var turns replay.Thread
	for _, r := range recordings {
		if r.Flow != first.Flow {
			return fmt.Errorf("the thread has turns of %s and of %s; save each turn by its run's id", first.Flow, r.Flow)
		}
		turns = append(turns, r.Recording)
	}
	conn, prompts, err := h.connectRecorded(first)
	if err != nil {
		return err
	}
	masked, err := turns.Masked(prompts.Context(ctx), conn.Versions()...)
	if err != nil {
		return err
	}
	text, err := masked.Fixture()
	if err != nil {
		return err
	}
	err = durable.CreateFile(path, text)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; remove it, or choose another name", path)
	}
	return err
}
