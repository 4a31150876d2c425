package audit

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
)

// A Report is the full account of a run, as it stood at one moment. Unless its
// contents are readable, it has only what is stored in the clear: the run's
// row, as part of an Info, and the hashes.
type Report struct {
	*reins.Info
	Contents Contents        `json:"contents"`
	ErasedAt time.Time       `json:"erased_at,omitzero"`
	Held     bool            `json:"held,omitempty"`   // The run is on legal hold.
	Bundle   *Bundle         `json:"bundle,omitempty"` // It is set if the run was read from a bundle.
	Act      *reins.Act      `json:"act,omitempty"`    // It is set if this is an act, and not a flow's run.
	Input    json.RawMessage `json:"input,omitempty"`
	Shape    json.RawMessage `json:"shape,omitempty"` // This is the flow as it was when the run started.

	// History is every event: results, routes, requests with their evidence, outside calls.
	History []Event `json:"history"`
	// Decisions are the events that are a person's say: votes, answers, resolutions and cancels.
	Decisions []Event `json:"decisions"`
	// Queued are decisions that have been sent, and that no owner has journaled yet.
	Queued []Signal `json:"queued,omitempty"`

	Records []Record `json:"records"`
	// Signature is over the last record's hash and the run's status. A run that is
	// running has none.
	Signature Hex       `json:"signature,omitempty"`
	Key       PublicKey `json:"public_key"`

	// CallsProblem says why Calls could not be rebuilt, as with a metered call that
	// package agent did not make. History has what was recorded of them.
	CallsProblem string `json:"calls_problem,omitempty"`
	Calls        []Call `json:"calls,omitempty"`
}

// An Event is an event with its value.
type Event struct {
	reins.Event
	Value json.RawMessage `json:"value,omitempty"`
}

// A Signal is a queued answer, vote, expiry or cancel.
type Signal struct {
	Kind    journal.SignalKind `json:"kind"`
	Request string             `json:"request,omitempty"`
	Time    time.Time          `json:"time"`
	Value   json.RawMessage    `json:"value"`
}

// A Record is one commit. Its hash covers it and all that came before.
type Record struct {
	Seq  int64 `json:"seq"`
	Size int   `json:"size"`
	Hash Hex   `json:"hash"`
}

// Hex is bytes that are shown in hexadecimal.
type Hex []byte

func (h Hex) String() string { return hex.EncodeToString(h) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// Read checks a run and returns its account. It needs no flow, and fails with
// [journal.ErrNotFound] or [journal.ErrDamaged]. An erased run is no error.
func Read(ctx context.Context, j *journal.Journal, run string) (*Report, error) {
	x, err := j.Extract(ctx, run)
	if err != nil {
		return nil, err
	}
	return reportOf(ctx, x, KeyOf(j))
}

func reportOf(ctx context.Context, x *journal.Extract, key PublicKey) (*Report, error) {
	j := x.Journal(key[:])
	r := &Report{Contents: contentsOf(x), Held: x.Held, History: []Event{}, Decisions: []Event{}, Signature: x.Run.Signature, Key: key}
	for link, err := range j.Links(ctx, x.Run) {
		if err != nil {
			return nil, err
		}
		r.Records = append(r.Records, Record{Seq: link.Seq, Size: link.Size, Hash: link.Hash[:]})
	}
	var err error
	if r.Contents != Readable {
		r.Info = infoOf(x.Run)
		if r.Contents == Erased {
			r.ErasedAt, err = x.Run.ErasedAt(key[:])
		}
		return r, err
	}
	if err := r.readHistory(ctx, engineOn(j), x.Run); err != nil {
		return nil, err
	}
	if err := r.readQueue(ctx, j); err != nil {
		return nil, err
	}
	r.Calls, err = callsOf(r.History)
	if err != nil {
		r.CallsProblem = err.Error()
	}
	return r, nil
}

// infoOf returns what a row alone says.
func infoOf(row journal.Run) *reins.Info {
	info := &reins.Info{
		Run: row.ID, Tenant: row.Tenant, Flow: row.Flow, Version: row.Version, Status: row.Status, Outcome: row.Outcome,
		Created: row.Created.UTC(), Updated: row.Updated.UTC(), Wake: row.Wake.UTC(), Steps: []string{}, Requests: []reins.Pending{},
	}
	if row.Code != "" {
		info.Err = &reins.Error{Code: reins.Code(row.Code)}
	}
	return info
}

func (r *Report) readHistory(ctx context.Context, engine *reins.Engine, row journal.Run) (err error) {
	r.Info, err = engine.Get(ctx, row.ID)
	if err != nil {
		return err
	}
	r.History = slices.Grow(r.History, r.Events)
	for e, err := range engine.Events(ctx, row.ID, reins.Watch{}) {
		if err != nil {
			return err
		}
		event := Event{Event: e, Value: runview.Value(e)}
		if event.Value != nil && !json.Valid(event.Value) || !runview.IsComplete(e) {
			return damaged(row.ID, "event %d is not one that Reins writes", e.Index)
		}
		r.History = append(r.History, event)
		if runview.IsDecision(e) {
			r.Decisions = append(r.Decisions, event)
		}
	}
	if r.Err == nil && (r.Status == reins.Parked || r.Status == reins.Failed || r.Status == reins.Cancelled) {
		return damaged(row.ID, "its index says that it is %s, and its last event does not", r.Status)
	}
	r.Input, r.Shape = r.Info.Input, r.Info.Shape
	if reins.IsAct(row) {
		r.Act = new(reins.Act)
		if json.Unmarshal(r.Output, r.Act) != nil {
			return damaged(row.ID, "it is named as an act, and does not hold one")
		}
	}
	return nil
}

func (r *Report) readQueue(ctx context.Context, j *journal.Journal) error {
	reader, err := j.Read(ctx, r.Run)
	if err != nil {
		return err
	}
	signals, err := reader.Signals(ctx)
	for _, s := range signals {
		r.Queued = append(r.Queued, Signal{Kind: s.Kind, Request: s.Request, Time: s.Time.UTC(), Value: s.Data})
	}
	return err
}

// WriteJSON writes the report as one line. Since each call repeats its whole
// conversation, it encodes one at a time.
func (r *Report) WriteJSON(w io.Writer) error {
	var piece bytes.Buffer
	enc := json.NewEncoder(&piece)
	enc.SetEscapeHTML(false)
	rest := *r
	rest.Calls = nil
	if err := enc.Encode(rest); err != nil {
		return err
	}
	piece.Truncate(piece.Len() - len("}\n"))
	piece.WriteString(`,"calls":[`)
	for i, call := range r.Calls {
		if i > 0 {
			piece.WriteByte(',')
		}
		if err := enc.Encode(call); err != nil {
			return err
		}
		piece.Truncate(piece.Len() - len("\n"))
		if _, err := piece.WriteTo(w); err != nil {
			return err
		}
	}
	piece.WriteString("]}\n")
	_, err := piece.WriteTo(w)
	return err
}
