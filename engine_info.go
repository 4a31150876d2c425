package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/reins/reins/journal"
)

// Latency is where a run's time has gone, up to its last event. The parts
// overlap only where an agent works while a person is being waited for.
type Latency struct {
	Total time.Duration `json:"total"`
	Agent time.Duration `json:"agent"` // It is the time in which a model or a tool was being called.
	Human time.Duration `json:"human"` // It is the time in which a request was open, or the run was parked.
}

// Status is the state of a run.
type Status = journal.Status

// The states of a run.
const (
	Running   = journal.Running
	Waiting   = journal.Waiting
	Parked    = journal.Parked
	Done      = journal.Done
	Failed    = journal.Failed
	Cancelled = journal.Cancelled
)

// Info is what a run's journal says about it. Reading it needs no flow.
type Info struct {
	Run       string            `json:"run"`
	Flow      string            `json:"flow"`
	Version   int               `json:"version"`
	Status    Status            `json:"status"`
	Outcome   string            `json:"outcome"`
	Negative  bool              `json:"negative,omitempty"`
	Output    json.RawMessage   `json:"output"`            // It is nil until the run is done.
	Summary   string            `json:"summary,omitempty"` // It is the output's String.
	Steps     []string          `json:"steps"`             // They are addresses, in the order that they finished or failed.
	Effects   []string          `json:"effects,omitempty"` // They are the addresses of those that finished and were not undone.
	Requests  []Pending         `json:"requests"`
	Err       *Error            `json:"error,omitempty"` // It is set when the run is parked, failed or cancelled.
	Delay     *Error            `json:"delay,omitempty"` // It is set while the run waits for room, or for trouble to pass.
	Model     string            `json:"model"`           // It is empty if no step uses a model.
	Bindings  map[string]string `json:"bindings,omitempty"`
	Spend     Spend             `json:"spend,omitzero"` // Calls in progress count at their most.
	Centre    string            `json:"centre"`
	Requester *Decision         `json:"requester,omitempty"`
	Latency   Latency           `json:"latency"`
	Created   time.Time         `json:"created"`
	Updated   time.Time         `json:"updated"`
	Wake      time.Time         `json:"wake,omitzero"`     // It is when a waiting run next has work.
	Retries   int               `json:"retries,omitempty"` // It counts how often the run has failed and been retried, unlike [Detail.Retries].
	Events    int               `json:"events"`            // It is the index of the run's last event.

	// Waits are the events that it waits for, and Children the ids of the runs that it waits for.
	Waits    []Awaited `json:"waits,omitempty"`
	Children []string  `json:"children,omitempty"`
	// Tenant is as in [WithTenant], and Thread as in [RunOptions].
	Tenant string `json:"tenant,omitempty"`
	Thread string `json:"thread,omitempty"`
	// Parent is the run that started this one with [Child] or [Detach].
	Parent string `json:"parent,omitempty"`
	// First, Previous and Next link the runs of a series; see [Renew]. The first has only Next.
	First    string `json:"first,omitempty"`
	Previous string `json:"previous,omitempty"`
	Next     string `json:"next,omitempty"`
	// Queued says that a running run waits for a worker to have room for its next step.
	Queued bool `json:"queued,omitempty"`
	// Intercepted says that steps, effects among them, may have been stood in for.
	Intercepted bool `json:"intercepted,omitempty"`
	// Erased is set by [Engine.Holders] only, and then little else is known.
	Erased bool `json:"erased,omitempty"`

	Input json.RawMessage `json:"-"`
	Shape json.RawMessage `json:"-"` // It is that of the flow that the run started on, or was last migrated to.
	// Source is that flow's, if it has a [Definition].
	Source json.RawMessage `json:"-"`

	root *rootFlow // Only a child has it.
}

func (in *Info) isReconciling() bool { return in.Delay != nil && in.Delay.Code == ErrReconciling }

// Pending is a request that awaits its answer.
type Pending struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Run      string          `json:"run"`
	Address  string          `json:"address"`
	Role     string          `json:"role,omitempty"`
	Opened   time.Time       `json:"opened"`
	Deadline time.Time       `json:"deadline"`
	Summary  string          `json:"summary,omitempty"` // It is the evidence's String.
	Evidence json.RawMessage `json:"evidence"`
	Schema   json.RawMessage `json:"schema,omitempty"` // It describes the answer. An approval has none.
	// Digest is the SHA-256 of the evidence, a line feed and the summary.
	Digest    string     `json:"digest"`
	Needs     []Need     `json:"needs,omitempty"`     // They are as they were when it opened, and all apply.
	Approvals []Decision `json:"approvals,omitempty"` // They are those so far, where several are needed.
}

func pendingOf(run string, f fact) Pending {
	d := f.detail
	digest := d.shown
	if digest == "" {
		digest = evidenceDigest(d.Summary, f.data())
	}
	return Pending{
		ID: d.Request, Name: f.name, Run: run, Address: f.address, Role: d.Role, Opened: f.time, Deadline: d.Until,
		Summary: d.Summary, Evidence: f.data(), Schema: d.Schema, Digest: digest, Needs: d.Needs,
	}
}

func (p *Pending) compare(other *Pending) int {
	return cmp.Or(p.Opened.Compare(other.Opened), cmp.Compare(p.Address, other.Address))
}

// Awaited is an event that a run waits for.
type Awaited struct {
	Event    string          `json:"event"`
	Key      string          `json:"key"`
	Address  string          `json:"address"`
	Role     string          `json:"role,omitempty"`
	Opened   time.Time       `json:"opened"`
	Deadline time.Time       `json:"deadline"`
	Schema   json.RawMessage `json:"schema,omitempty"` // It describes the payload.
}

func (a *Awaited) compare(other *Awaited) int {
	return cmp.Or(a.Opened.Compare(other.Opened), cmp.Compare(a.Address, other.Address))
}

// Get reads and checks a run's journal. It fails with [journal.ErrNotFound] or
// [journal.ErrDamaged].
func (e *Engine) Get(ctx context.Context, run string) (*Info, error) {
	h, err := e.history(ctx, run)
	if err != nil {
		return nil, err
	}
	return h.current(ctx)
}

// pageSize is how many index rows are fetched at a time.
const pageSize = 256

// paged yields the rows of a listing up to a limit, or all if that is 0.
func paged[T any](after string, limit int, id func(T) string, list func(after string, limit int) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after, count := after, 0; limit == 0 || count < limit; {
			size := min(cmp.Or(max(limit-count, 0), pageSize), pageSize)
			rows, err := list(after, size)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				after = id(row)
				if !yield(row, nil) {
					return
				}
			}
			count += size
			if len(rows) < size {
				return
			}
		}
	}
}

// Runs lists runs from the index, newest first, without opening their journals.
func (e *Engine) Runs(ctx context.Context, f journal.RunFilter) iter.Seq2[journal.Run, error] {
	return paged(f.After, f.Limit, func(r journal.Run) string { return r.ID }, func(after string, limit int) ([]journal.Run, error) {
		if err := e.needJournal(); err != nil {
			return nil, err
		}
		f := f
		f.After, f.Limit = after, limit
		return e.journal.Store().Runs(ctx, f)
	})
}

// Inbox lists the requests that can still be answered, oldest first. If a run
// cannot be read, it yields that error and goes on to the next.
func (e *Engine) Inbox(ctx context.Context, f journal.RequestFilter) iter.Seq2[Pending, error] {
	rows := paged(f.After, 0, func(r journal.Request) string { return r.ID }, func(after string, limit int) ([]journal.Request, error) {
		if err := e.needJournal(); err != nil {
			return nil, err
		}
		return e.journal.Store().Requests(ctx, journal.RequestFilter{Bound: f.Bound, Role: f.Role, After: after, Limit: limit})
	})
	return func(yield func(Pending, error) bool) {
		open, count := map[string]*history{}, 0 // The open runs have requests still to come.
		for row, err := range rows {
			if err == nil && !row.Deadline.After(time.Now()) {
				continue
			}
			var p Pending
			if err == nil {
				p, err = e.findPending(ctx, open, row)
				if err == nil && p.ID == "" {
					continue // The request has been answered meanwhile.
				}
			}
			count++
			if !yield(p, err) || count == f.Limit {
				return
			}
		}
	}
}

// findPending takes a request from its run's history, which it keeps in open
// for as long as that has others.
func (e *Engine) findPending(ctx context.Context, open map[string]*history, row journal.Request) (_ Pending, err error) {
	h := open[row.Run]
	delete(open, row.Run)
	if h == nil {
		h, err = e.history(ctx, row.Run)
		if err != nil {
			return Pending{}, err
		}
	}
	if h.request(row.ID).ID == "" {
		if err := h.catchUp(ctx); err != nil {
			return Pending{}, err
		}
	}
	p := h.request(row.ID)
	h.fold.pending.Close(row.ID) // No other call shares this fold.
	if h.fold.pending.Len() > 0 {
		open[row.Run] = h
	}
	return p, nil
}

func (e *Engine) uniqueKey(ctx context.Context, flow, unique string) []byte {
	return e.journal.Name(ctx, "unique", flow, unique)
}

// Holders returns the runs of a flow that hold a [RunOptions.Unique] name, newest first.
// An erased run keeps its name, and has only what its signed head says. A run whose
// name has expired is listed until another takes the name; see [Flow.NameExpired].
func (e *Engine) Holders(ctx context.Context, flow, unique string) ([]*Info, error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	rows, err := e.journal.Store().Runs(ctx, journal.RunFilter{Key: string(e.uniqueKey(ctx, flow, unique))})
	holders := make([]*Info, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		holders[i], err = e.Get(ctx, rows[i].ID)
		if errors.Is(err, journal.ErrErased) {
			holders[i], err = e.erasedInfo(ctx, rows[i].ID)
		}
	}
	return holders, err
}

// erasedInfo reads the row again, since the run may have ended after it was listed.
func (e *Engine) erasedInfo(ctx context.Context, run string) (*Info, error) {
	const gone = "its data has been erased"
	row, err := e.journal.Store().Run(ctx, run)
	info := &Info{
		Run: run, Tenant: row.Tenant, Flow: row.Flow, Version: row.CurrentVersion(), Status: row.Status, Outcome: row.Outcome, Summary: gone, Erased: true,
		Steps: []string{}, Requests: []Pending{}, Created: row.Created, Updated: row.Updated,
	}
	if row.Status != Done {
		info.Err = &Error{Code: Code(row.Code), Message: gone}
	}
	return info, err
}
