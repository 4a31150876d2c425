package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

const (
	format     = "reins-replay/1"
	maxFixture = 256 << 20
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
}

// An Entry is one event as it is stored.
type Entry struct {
	Kind    reins.EventKind `json:"kind"`
	Address string          `json:"address,omitempty"`
	Name    string          `json:"name,omitempty"`
	Detail  json.RawMessage `json:"detail,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
}

// Read verifies a run and returns its recording, which holds its data in the clear.
// The values of a run that has been migrated are in their latest form.
func Read(ctx context.Context, e *reins.Engine, run string) (*Recording, error) {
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

// Load reads a fixture.
func Load(path string) (*Recording, error) {
	text, err := textfile.Read(path, maxFixture)
	if err != nil {
		return nil, err
	}
	var r Recording
	var compact bytes.Buffer // A fixture is indented, and a journal's values are not.
	err = json.Compact(&compact, text)
	if err == nil {
		err = json.Unmarshal(compact.Bytes(), &r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a replay fixture: %w", path, err)
	}
	if r.Format != format {
		return nil, fmt.Errorf("%s is not a replay fixture: its format is %q, not %q", path, r.Format, format)
	}
	return &r, nil
}

// Fixture returns the recording as the text of a file. Mask it first.
func (r *Recording) Fixture() ([]byte, error) {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", " ")
	err := enc.Encode(r)
	return text.Bytes(), err
}

type moment = sibling.Moment[reins.Event, reins.Invocation, reins.Interceptor]

func (r *Recording) retrace(ctx context.Context, flows []reins.AnyFlow, m model.Model, visit func(*moment) error) error {
	entries := make([]journal.Entry, len(r.Entries))
	for i, e := range r.Entries {
		entries[i] = journal.Entry{Kind: string(e.Kind), Time: r.Created, Address: e.Address, Name: e.Name, Detail: e.Detail, Value: e.Value}
	}
	return reins.Internal(sibling.Key{}).Retrace(ctx, flows, journal.Header{ID: r.Run, Flow: r.Flow, Version: r.Version, Created: r.Created}, entries, m, visit)
}
