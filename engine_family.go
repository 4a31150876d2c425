package reins

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/watcher"
	"github.com/reins/reins/journal"
)

// A State is what a run has published with [Publish].
type State struct {
	Run     string          `json:"run"` // It is the newest of its series.
	Flow    string          `json:"flow"`
	Status  Status          `json:"status"`
	Outcome string          `json:"outcome,omitempty"`
	Value   json.RawMessage `json:"value"` // It is nil if the run has published nothing.
}

// State returns what a run, or the newest run of its series, has last published. It reads
// no record of the journal and needs no flow, so it costs the same however long the run is.
func (e *Engine) State(ctx context.Context, run string) (State, error) {
	if err := e.needJournal(); err != nil {
		return State{}, err
	}
	row, err := e.latest(ctx, run)
	if err != nil {
		return State{}, err
	}
	row, value, err := e.journal.State(ctx, row.ID)
	if err != nil {
		return State{}, err
	}
	return State{Run: row.ID, Flow: row.Flow, Status: row.Status, Outcome: row.Outcome, Value: value}, nil
}

// checkState fails if a run's published state is not the last one that its journal has.
// No state can be made up for a run that published none, since it is sealed.
func (e *Engine) checkState(ctx context.Context, h *history) error {
	for h.state != nil {
		seq := h.reader.Run().Seq
		_, state, err := e.journal.State(ctx, h.info.Run)
		if errors.Is(err, errors.ErrUnsupported) { // An exported run has only its journal.
			return nil
		}
		if err != nil || bytes.Equal(state, h.state) {
			return err
		}
		if err := h.catchUp(ctx); err != nil {
			return err
		}
		if h.reader.Run().Seq == seq { // Otherwise the run has published more meanwhile.
			return fmt.Errorf("run %s: %w: its published state is not the one in its journal", h.info.Run, journal.ErrDamaged)
		}
	}
	return nil
}

// Successors lists, newest first, the runs that the first run of a series has renewed itself
// as, directly or through each other. It leaves out those that have been erased.
func (e *Engine) Successors(ctx context.Context, first string) iter.Seq2[journal.Run, error] {
	var f journal.RunFilter
	if e.hasJournal() {
		f.Group = string(e.seriesGroup(first))
	}
	return e.Runs(ctx, f)
}

func (e *Engine) seriesGroup(first string) []byte {
	return e.journal.Digest("series", first)[:groupSize]
}

// latest returns the index row of the newest run in a run's series. The id of the
// first run will do even after that run has been erased or removed.
func (e *Engine) latest(ctx context.Context, run string) (journal.Run, error) {
	store := e.journal.Store()
	row, missing := store.Run(ctx, run)
	if missing != nil {
		missing = fmt.Errorf("run %s: %w", run, missing)
	}
	// A run that has not ended may have stored its successor already.
	isLast := missing == nil && row.Status.Ended() && row.Code != renewedCode
	if isLast || missing != nil && !isNotFound(missing) {
		return row, missing
	}
	newest := func(first string) ([]journal.Run, error) {
		return store.Runs(ctx, journal.RunFilter{Group: string(e.seriesGroup(first)), Limit: 1})
	}
	rows, err := newest(run)
	if err == nil && len(rows) == 0 && row.Code == renewedCode { // The run is not the first.
		var info *Info
		info, err = e.Get(ctx, run)
		if err == nil {
			rows, err = newest(info.First)
		}
	}
	if err != nil || len(rows) == 0 {
		return row, cmp.Or(err, missing)
	}
	return rows[0], nil
}

// latestHistory is [Engine.fullHistory] for the newest run in a run's series.
func (e *Engine) latestHistory(ctx context.Context, run string) (*history, error) {
	h, err := e.fullHistory(ctx, run)
	mayBeRenewed := err == nil && h.info.Next != "" || isGone(err)
	if !mayBeRenewed {
		return h, err
	}
	row, err := e.latest(ctx, run)
	if err != nil {
		return nil, err
	}
	return e.fullHistory(ctx, row.ID)
}

// followOne returns a run's info once it has ended or has paused with nothing to do.
// The run has had its turn, or is for workers.
func (e *Engine) followOne(ctx context.Context, h *history) (*Info, error) {
	if w := e.workerFor(ctx); w != nil {
		return e.followWith(ctx, w, h)
	}
	if e.queued {
		return e.followAs(ctx, h, false)
	}
	return e.stay(ctx, h)
}

// childrenPoll is how soon a caller notices that the children which workers were
// advancing have paused. Their end needs no poll, since it wakes their parent.
const childrenPoll = 100 * time.Millisecond

// followFamily takes the info of a run that has come to rest, and goes on with its
// successors. While workers advance its children, the run is not yet at rest.
func (e *Engine) followFamily(ctx context.Context, h *history, info *Info) (_ *Info, err error) {
	reading := context.WithoutCancel(ctx)
	for err == nil {
		if info.Next != "" {
			h, err = e.latestHistory(reading, info.Next)
			if err != nil {
				break
			}
			if h.info.Next != "" && h.info.Run == info.Run { // The later runs have been erased.
				return info, nil
			}
		} else if !e.childrenAreBusy(ctx, info) {
			return info, nil
		}
		info, err = e.followOne(ctx, h)
	}
	return nil, err
}

// childrenAreBusy reports whether workers have more to do for a waiting run's descendants.
// If so, it first gives them a while.
func (e *Engine) childrenAreBusy(ctx context.Context, info *Info) bool {
	if len(info.Children) == 0 || info.Status != Waiting || !e.onlyFollows(ctx) || e.options.Sweep {
		return false
	}
	if w := e.workerFor(ctx); w != nil {
		bounded, cancel := w.bound(ctx)
		defer cancel()
		ctx = bounded
	}
	changed, stop := e.watcher.Subscribe(info.Run)
	defer stop()
	busy, _, err := e.busyDescendants(ctx, info.Children, 1)
	return err == nil && len(busy) > 0 && watcher.Await(ctx, changed, nil, time.Now().Add(childrenPoll)) == nil
}

// busyDescendants returns up to limit of the children, and of those that they wait for,
// that have work to do or have just ended. It also returns when the next of the others wakes.
func (e *Engine) busyDescendants(ctx context.Context, children []string, limit int) (busy []string, wake time.Time, _ error) {
	for len(children) > 0 {
		var waiting []string
		for _, child := range children {
			row, err := e.latest(ctx, child)
			if err != nil {
				return nil, wake, err
			}
			switch isDelayed := row.Code != ""; {
			case row.Status == Parked:
			case row.Status == Waiting && !isDelayed && !hasCome(row.Wake):
				waiting = append(waiting, row.ID)
				wake = sooner(wake, row.Wake)
			default:
				busy = append(busy, row.ID)
			}
			if len(busy) >= limit {
				return busy, wake, nil
			}
		}
		children = nil
		for _, child := range waiting { // Their journals cost more to read than their rows, so they come last.
			h, err := e.fullHistory(ctx, child)
			if err != nil {
				return nil, wake, err
			}
			info, err := h.settled(ctx)
			if err != nil {
				return nil, wake, err
			}
			if info == nil || info.Status.Ended() {
				busy = append(busy, child)
			} else {
				children = append(children, info.Children...)
			}
		}
	}
	return busy, wake, nil
}

// sooner returns the earlier of two times, of which the zero time is never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// resumeDescendants advances the runs that a run waits for, if no worker does, and
// returns when the next of them wakes.
func (e *Engine) resumeDescendants(ctx context.Context, h *history) (wake time.Time, _ error) {
	children := h.children()
	if len(children) == 0 || e.onlyFollows(ctx) {
		return wake, nil
	}
	busy, wake, err := e.busyDescendants(ctx, children, math.MaxInt)
	group := newFollowUps(ctx, e)
	for _, run := range busy {
		group.add(run)
	}
	group.done.Wait()
	return wake, cmp.Or(err, h.catchUp(context.WithoutCancel(ctx)))
}

// awaitDescendants is [Engine.awaitDue] for a run whose children only this call advances.
func (e *Engine) awaitDescendants(ctx context.Context, h *history, changed <-chan struct{}) error {
	for seen := h.info.Events; ; {
		wake, err := e.resumeDescendants(ctx, h)
		if err != nil || h.info.Events != seen {
			return err
		}
		// No watcher tells of what happens to the children, so the wait is short.
		if err := watcher.Await(ctx, changed, nil, sooner(sooner(wake, h.info.Wake), e.nextTry(ctx))); err != nil {
			return err
		}
		if due, _, err := e.due(ctx, h.info.Run); due {
			return err
		}
	}
}

// An engine with no worker has no goroutine of its own. So a turn that leaves another run
// with work to do, such as a new child, a successor or a waiting parent, has that run
// advanced within the same call. Those turns add their own follow-ups to the same group.

// followUps advances runs for one call.
type followUps struct {
	ctx    context.Context
	engine *Engine
	room   chan struct{} // It holds a token for each turn in progress.
	done   sync.WaitGroup

	mu sync.Mutex
	// again has the runs that are being advanced, and whether each has been woken since. So
	// a parent whose children end together is looked at once for them all.
	again map[string]bool
}

// followUpsAtOnce is as many runs as a worker gives each flow by default.
const followUpsAtOnce = 256

func newFollowUps(ctx context.Context, e *Engine) *followUps {
	g := &followUps{ctx: ctx, engine: e.plain(), room: make(chan struct{}, followUpsAtOnce), again: map[string]bool{}}
	g.engine.options, g.engine.followUps = sibling.Options{Sweep: e.options.Sweep}, g
	return g
}

func (g *followUps) add(run string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, isAdvancing := g.again[run]
	g.again[run] = true
	if isAdvancing {
		return
	}
	g.done.Go(func() {
		for g.takeWakeUp(run) {
			err := panics.Catch(g.engine.log, "run "+run, func() error { return g.advance(run) })
			isExpected := err == nil || g.ctx.Err() != nil || errors.Is(err, ErrUnknownFlow) || errors.Is(err, journal.ErrClosed)
			if !isExpected {
				g.engine.log.Error("cannot advance run "+run, "error", err)
			}
		}
	})
}

// takeWakeUp reports whether a run has been woken since it was last asked, and forgets it if not.
func (g *followUps) takeWakeUp(run string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.again[run] {
		delete(g.again, run)
		return false
	}
	g.again[run] = false
	return true
}

func (g *followUps) advance(run string) error {
	h, err := g.giveTurn(run)
	if err == nil {
		err = h.catchUp(g.ctx)
	}
	if err == nil && h.info.Delay != nil {
		_, err = g.engine.stay(g.ctx, h) // It holds no room, since it may wait for a run that needs some.
	}
	return err
}

func (g *followUps) giveTurn(run string) (*history, error) {
	g.room <- struct{}{}
	defer func() { <-g.room }()
	h, err := g.engine.fullHistory(g.ctx, run)
	if err != nil {
		return nil, err
	}
	return h, g.engine.offerTurn(g.ctx, h)
}

// followUpsOfTurn is a turn's part in that. Its steps' goroutines use it too.
type followUpsOfTurn struct {
	ctx  context.Context // It is the caller's, without what the run's setup adds.
	any  atomic.Bool     // The turn has left another run with work to do.
	once sync.Once
	own  *followUps // It is set if this turn began the group, and so waits for it.
}

func (t *followUpsOfTurn) await() {
	if t.own != nil {
		t.own.done.Wait()
	}
}

// passOn sees to it that another run is advanced. The run has been queued, if its flow
// is given, and has otherwise been sent a signal.
func (r *run) passOn(run, flow string) {
	e, t := r.engine, &r.turn.followUps
	t.any.Store(true)
	w := cmp.Or(e.pinned, e.workers.oldest())
	if w != nil && flow != "" {
		w.queued(flow)
	} else {
		e.woken(run)
	}
	switch {
	case w != nil || e.queued || t.ctx == nil:
	case e.followUps != nil:
		e.followUps.add(run)
	default:
		t.once.Do(func() { t.own = newFollowUps(t.ctx, e) })
		t.own.add(run)
	}
}
