package reins

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/latency"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

const (
	// flushSize is how many bytes of entries may gather before they are committed
	// although nothing waits for them.
	flushSize = 1 << 20
	// flushDelay is how long a step's events and calls may stay unseen by watchers.
	flushDelay = 20 * time.Millisecond
)

// A flusher decides when the driver commits.
type flusher struct {
	dirty bool // Something must be on disk before the next step starts.

	wanted chan struct{}    // It gets a token when a step has recorded something for watchers.
	timer  <-chan time.Time // It fires flushDelay after that.
	// asked is set from the first such record until the driver's next commit, so
	// that an agent's calls do not each wake the driver.
	asked atomic.Bool
}

func (f *flusher) startTimer() {
	if f.timer == nil {
		f.timer = time.After(flushDelay)
	}
}

// reset is called as a commit begins.
func (f *flusher) reset() {
	f.dirty, f.timer = false, nil
	f.asked.Store(false)
}

// flushSoon has the driver commit within [flushDelay]. Any goroutine may call it.
func (r *run) flushSoon() {
	if r.durable == nil {
		return
	}
	alreadyAsked := r.flusher.asked.Swap(true)
	if !alreadyAsked {
		trySend(r.flusher.wanted)
	}
}

// A tally is what a run's owner works out from the facts as it writes them.
type tally struct {
	// mu guards this group. It is held while a fact goes to the writer, so the
	// tally has the facts in the journal's order.
	mu         sync.Mutex
	account    account
	events     int          // It is the index of the latest event.
	unobserved []Event      // The engine's observer gets these once they are on disk.
	history    *liveHistory // It is nil unless the run is from Start.
	unsaved    unsavedAttempts
	probation  *probation // It is nil unless the run is suspected of killing a process.

	committed atomic.Bool // A commit has begun in this turn.
	observing sync.Mutex  // It keeps the observer's calls in order.
	scratch   sync.Map    // Observers keep their own state here.
}

// add takes in a fact, and notes what it changes in the store's indexes. The caller holds the lock.
func (t *tally) add(f fact, ix *journal.Index, observed bool) {
	ix.Usage = t.account.add(f)
	if t.history != nil {
		t.history.add(f)
	}
	if f.kind != shapeStored {
		t.events++
		if observed {
			t.unobserved = append(t.unobserved, f.event(t.events))
		}
	}
	t.unsaved.add(f, t.events)
	if t.probation.clearedBy(f, t.events) {
		ix.Suspicion = &journal.Suspicion{}
	}
}

// A commitFunc makes a commit, and reports whether the store has signals for the run.
type commitFunc func() (signalled bool, err error)

// save makes a commit, and then notes that the events before it are on disk.
func (t *tally) save(commit commitFunc) (signalled bool, err error) {
	t.mu.Lock()
	last, awaited := t.events, len(t.unsaved) > 0 || t.probation != nil
	t.mu.Unlock()
	signalled, err = commit()
	if err == nil && awaited {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.unsaved.saved(last)
		t.probation.saved(last)
	}
	return signalled, err
}

// record adds a fact that must be on disk before the next step starts.
func (r *run) record(f fact) { r.recordSignal(f, 0) }

// recordSignal is [run.record] for a fact that deals with a signal. The commit that
// stores the fact also removes the signal, so none is lost or used twice.
func (r *run) recordSignal(f fact, signal int64) {
	r.write(f, signal)
	if r.durable != nil {
		r.flusher.dirty = true
	}
}

// recordStep records a fact about a step. A pure step does not wait for the disk.
func (r *run) recordStep(w *work, f fact) {
	if w.kind == graph.Pure {
		r.note(f)
	} else {
		r.record(f)
	}
}

// note adds a fact that recovery could work out again, and so can wait for a later commit.
func (r *run) note(f fact) {
	if r.durable != nil && r.replay != nil {
		r.replay.notes = append(r.replay.notes, f)
		return
	}
	uncommitted := r.write(f, 0)
	// The store must soon stop taking answers and events for what has been withdrawn.
	if r.durable != nil && (uncommitted > flushSize || f.kind == RequestDropped || f.kind == WaitDropped) {
		r.flusher.dirty = true
	}
}

// recordInside adds a fact from within a step, unless a refresh has dropped the step.
func (w *work) recordInside(f fact) {
	r := w.run
	r.refreshes.mu.RLock()
	defer r.refreshes.mu.RUnlock()
	if !w.step().isRetired() {
		f.address = w.address
		r.write(f, 0)
	}
}

// write adds a fact from any goroutine, and returns how many bytes await a commit.
func (r *run) write(f fact, signal int64) int {
	if !r.isRecording() {
		return 0
	}
	if f.time.IsZero() {
		f.time = now()
	}
	if r.durable == nil {
		r.log.add(f)
		return 0
	}
	ix := journal.Index{Consume: signal}
	switch d := f.detail; f.kind {
	case RequestOpened:
		ix.Open = &journal.Request{ID: d.Request, Name: f.name, Role: d.Role, Opened: f.time, Deadline: d.Until}
	case RequestDropped:
		ix.Withdraw = d.Request
	case WaitOpened, EventReceived, EventRefused, WaitExpired, WaitDropped, ChildEnded:
		r.indexWait(f, &ix)
	case Published:
		ix.State = f.data()
	case RunMigrated:
		ix.Version = d.Version
	default:
	}
	if f.kind == RunStarted || f.detail != nil && f.detail.Decision != nil {
		f.detail = r.traced(f)
	}
	entry := f.entry()
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	r.tally.add(f, &ix, r.engine.observe != nil)
	// Other work waits for memory while the run carries a large value.
	r.turn.hold.Cover(inflight.ValueCost * int64(len(entry.Value)))
	return r.writer.Add(entry, ix)
}

// updateIndex has the next commit change the store's indexes, with no entry in the journal.
func (r *run) updateIndex(ix journal.Index) { r.writer.Add(journal.Entry{}, ix) }

// traced returns the detail of a start or a decision, with the caller's trace. A
// decision that arrives after a commit is from some other caller than the run's.
func (r *run) traced(f fact) *detail {
	trace := sibling.TraceOf(r.ctx)
	if trace == nil || r.tally.committed.Load() {
		return f.detail
	}
	d := *cmp.Or(f.detail, &noDetail)
	d.Trace = trace(r.ctx, cmp.Or(r.tally.account.flow, f.name))
	return &d
}

// sync commits if anything must be on disk. Only the driver calls it.
func (r *run) sync() {
	if r.durable == nil || !r.flusher.dirty || r.isBroken() {
		return
	}
	r.flusher.reset()
	if err := r.commit(); err != nil {
		r.fail(err)
		return
	}
	r.turn.announce(r.id, 0)
}

// commit makes all that is recorded durable, from any goroutine.
func (r *run) commit() error {
	signalled, err := r.publish(func() (bool, error) { return r.writer.Commit(r.ctx) })
	if signalled {
		trySend(r.signals.nudged)
	}
	return err
}

// publish makes a commit, and then tells watchers and the observer.
func (r *run) publish(commit commitFunc) (signalled bool, err error) {
	defer r.engine.watcher.Notify(r.id)
	t := &r.tally
	t.committed.Store(true)
	if r.engine.observe == nil {
		return t.save(commit)
	}
	t.observing.Lock()
	defer t.observing.Unlock()
	t.mu.Lock()
	p := Progress{Run: r.id, Flow: t.account.flow, Bindings: r.bindings, Events: slices.Clip(t.unobserved), Latency: t.account.Latency, run: r}
	t.unobserved = make([]Event, 0, min(len(p.Events), 256)) // The next commit is likely of the same size.
	t.mu.Unlock()
	signalled, err = t.save(commit)
	if err == nil && len(p.Events) > 0 {
		// The commit stands whatever becomes of its observer.
		panics.Caught(slog.Default(), "the observer of run "+r.id, func() { r.engine.observe(r.ctx, p) })
	}
	return signalled, err
}

// fail notes that the store has failed, unless err is nil, and stops what steps it can.
func (r *run) fail(err error) {
	if err != nil && r.storeErr == nil {
		r.storeErr = err
		r.launcher.interrupt()
	}
}

// unstoppable returns the context for store calls that go on as the process stops.
func (r *run) unstoppable() context.Context { return context.WithoutCancel(r.ctx) }

// An account works out what a run has used from its facts, in their order. The
// index of usage and a reader of the journal both get their figures from it.
type account struct {
	Latency
	tenant              string
	flow, centre, model string
	began, last         time.Time

	reserved map[string]time.Time // It has when each call in progress started, by address.
	calls    latency.Busy         // It has when calls were in progress.
	asking   int                  // It counts the open requests.
	parked   bool                 // The run is parked or has failed, and either way waits for a person.
	ended    *journal.Usage       // It is what the run's end added, which a retry takes back.
}

func (a account) clone() account {
	a.reserved, a.calls = maps.Clone(a.reserved), a.calls.Clone()
	return a
}

// add takes in a fact, and returns the usage that it adds, if any.
func (a *account) add(f fact) *journal.Usage {
	d := cmp.Or(f.detail, &noDetail)
	if f.kind == RunStarted {
		a.flow, a.centre, a.model = f.name, cmp.Or(d.Centre, f.name), d.Model
		a.tenant, a.began, a.last = d.Tenant, f.time, f.time
	}
	if (f.kind == Resolved || f.kind == RunMigrated) && d.Model != "" {
		a.model = d.Model
	}
	if f.time.After(a.last) {
		if a.asking > 0 || a.parked {
			a.Human += f.time.Sub(a.last)
		}
		a.last, a.Total = f.time, f.time.Sub(a.began)
	}
	a.parked = f.kind == RunParked || f.kind == RunFailed
	switch f.kind {
	case RequestOpened:
		a.asking++
	case RequestClosed, RequestDropped:
		a.asking--
	case CalledOutside:
		return a.usage(f.time, f.address, journal.Amounts{OutsideCalls: 1})
	case RunDone, RunFailed, RunCancelled:
		u := a.usage(f.time, "", journal.Amounts{
			Runs: 1, Latency: a.Total.Microseconds(), AgentTime: a.Agent.Microseconds(), HumanTime: a.Human.Microseconds(),
		})
		u.Band = latency.Band(a.Total)
		a.ended, a.asking = u, 0
		return u
	case RunRetried:
		u := *a.ended
		u.Amounts = journal.Amounts{Runs: -u.Runs, Latency: -u.Latency, AgentTime: -u.AgentTime, HumanTime: -u.HumanTime}
		return &u
	default:
	}
	if d.Spend == nil {
		return nil
	}
	return a.spend(f, *d.Spend)
}

// spend counts a correction under the day of its reservation.
func (a *account) spend(f fact, s Spend) *journal.Usage {
	at, corrects := a.reserved[f.address]
	if f.kind == CallStarted {
		if a.reserved == nil {
			a.reserved = map[string]time.Time{}
		}
		at, a.reserved[f.address] = f.time, f.time
	} else {
		delete(a.reserved, f.address)
		if !corrects {
			at = f.time
		}
	}
	if s.Time > 0 {
		a.calls.Add(a.last.Add(-s.Time), a.last)
		a.Agent = a.calls.Total()
	}
	u := a.usage(at, f.address, journal.Amounts{
		ModelCalls: int64(s.Turns), Input: s.Usage.Input, CacheRead: s.Usage.CacheRead, CacheWrite: s.Usage.CacheWrite, Output: s.Usage.Output,
		Money: int64(s.Money - s.Estimated), Estimated: int64(s.Estimated), Unpriced: int64(s.Unpriced), ToolCalls: int64(s.ToolCalls),
	})
	if u.Amounts == (journal.Amounts{}) {
		return nil
	}
	if s.ToolCalls == 0 {
		u.Model = cmp.Or(s.Model, a.model)
	}
	return u
}

func (a *account) usage(at time.Time, addr string, amounts journal.Amounts) *journal.Usage {
	key := journal.UsageKey{Day: journal.DayOf(at), Tenant: a.tenant, Centre: a.centre, Flow: a.flow, Step: address.WithoutIndexes(addr)}
	return &journal.Usage{UsageKey: key, Amounts: amounts}
}
