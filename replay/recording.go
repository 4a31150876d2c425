package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

const (
	format       = "reins-replay/1"
	threadFormat = "reins-replay-thread/1"
	maxFixture   = 256 << 20
)

// A Recording is what a run's journal holds. Its JSON is the format of a fixture.
type Recording struct {
	Format  string       `json:"format"`
	Run     string       `json:"run"`
	Flow    string       `json:"flow"`
	Version int          `json:"version"`
	Created time.Time    `json:"created"`
	Status  reins.Status `json:"status"`
	Model   string       `json:"model,omitempty"`
	Entries []Entry      `json:"entries"`
	// Past has the earlier turns that the run saw, if it is a turn of a thread.
	Past *Past `json:"past,omitempty"`
}

// An Entry is one event as it is stored.
type Entry struct {
	Kind    reins.EventKind `json:"kind"`
	Address string          `json:"address,omitempty"`
	Name    string          `json:"name,omitempty"`
	Detail  json.RawMessage `json:"detail,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	// Saw is set on the result of a call that read the thread.
	Saw *View `json:"saw,omitempty"`
}

// Read verifies a run and returns its recording, which holds its data in the clear.
// The values of a run that has been migrated are in their latest form. The recording
// of a turn also has the earlier turns of its thread, as it saw them.
func Read(ctx context.Context, e *reins.Engine, run string) (*Recording, error) {
	r, err := readRun(ctx, e, run)
	if err != nil {
		return nil, err
	}
	return r, newPastReader(e).read(ctx, r)
}

// readRun is [Read] without the earlier turns.
func readRun(ctx context.Context, e *reins.Engine, run string) (*Recording, error) {
	info, err := e.Get(ctx, run)
	if errors.Is(err, journal.ErrErased) {
		return nil, fmt.Errorf("%w, so nothing is left of it to replay or fork", err)
	} else if err != nil {
		return nil, err
	}
	reader, err := e.Journal().Read(ctx, run)
	if err != nil {
		return nil, err
	}
	if reins.IsAct(reader.Run()) {
		return nil, fmt.Errorf("%s is an act, not a run of a flow", run)
	}
	r := &Recording{Format: format, Run: run, Flow: info.Flow, Version: info.Version, Created: info.Created, Status: info.Status, Model: info.Model}
	for entry, err := range reader.Entries(ctx) {
		if err != nil {
			return nil, err
		}
		r.Entries = append(r.Entries, Entry{Kind: reins.EventKind(entry.Kind), Address: entry.Address, Name: entry.Name, Detail: entry.Detail, Value: entry.Value})
	}
	return r, r.convertValues()
}

// Load reads the fixture of one run.
func Load(path string) (*Recording, error) {
	turns, err := LoadThread(path)
	if err != nil {
		return nil, err
	}
	if len(turns) != 1 {
		return nil, fmt.Errorf("%s has the %d turns of a thread; read it with LoadThread", path, len(turns))
	}
	return turns[0], nil
}

// LoadThread reads the fixture of a thread, or that of one run as if it were a thread's only turn.
func LoadThread(path string) (Thread, error) {
	text, err := textfile.Read(path, maxFixture)
	if err != nil {
		return nil, err
	}
	var file struct {
		Recording
		Turns Thread `json:"turns"`
	}
	var compact bytes.Buffer // A fixture is indented, and a journal's values are not.
	err = json.Compact(&compact, text)
	if err == nil {
		err = json.Unmarshal(compact.Bytes(), &file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a replay fixture: %w", path, err)
	}
	switch {
	case file.Format == format:
		file.Turns = Thread{&file.Recording}
	case file.Format != threadFormat:
		return nil, fmt.Errorf("%s is not a replay fixture: its format is %q, not %q or %q", path, file.Format, format, threadFormat)
	case len(file.Turns) == 0 || slices.Contains(file.Turns, nil):
		return nil, fmt.Errorf("%s is not a replay fixture: it lacks a turn", path)
	}
	for _, turn := range file.Turns {
		turn.Past = file.Past
	}
	return file.Turns, nil
}

// Fixture returns the recording as the text of a file. Mask it first.
func (r *Recording) Fixture() ([]byte, error) { return fixtureText(r) }

func fixtureText(v any) ([]byte, error) {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", " ")
	err := enc.Encode(v)
	return text.Bytes(), err
}

// A start is the part of a run's first entry that a replay reads itself.
type start struct {
	reins.Detail
	Talk sibling.Talk `json:"talk"`
}

func (r *Recording) start() (s start) {
	if len(r.Entries) > 0 {
		_ = json.Unmarshal(r.Entries[0].Detail, &s) // The engine reports a detail that is damaged.
	}
	return s
}

type moment = sibling.Moment[reins.Event, reins.Invocation, reins.Interceptor]

func (r *Recording) retrace(ctx context.Context, flows []reins.AnyFlow, m model.Model, visit func(*moment) error) error {
	entries := make([]journal.Entry, len(r.Entries))
	for i, e := range r.Entries {
		entries[i] = journal.Entry{Kind: string(e.Kind), Time: r.Created, Address: e.Address, Name: e.Name, Detail: e.Detail, Value: e.Value}
	}
	return reins.Internal(sibling.Key{}).Retrace(ctx, flows, journal.Header{ID: r.Run, Flow: r.Flow, Version: r.Version, Created: r.Created}, entries, m, visit)
}
