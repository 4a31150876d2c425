package reins

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/journal"
)

// To continue a run must not cost time in proportion to its history. So an engine keeps
// what it has read of the long runs that are under way, and reads only their new records,
// which it checks against the journal's head as ever. Anything kept can be thrown away.
const (
	recentSize   = 64 << 20 // It bounds, roughly, the bytes that are kept.
	recentEvents = 64       // A shorter run is read again about as fast as it is claimed.
	recentValues = 8 << 20  // A run with more bytes of values is read under the memory budget each time.
)

// A history is one call's view of a run's journal. It stays as it is until the call has
// it catch up, even if other calls share its fold.
type history struct {
	standing
	reader  journal.Reader // It is for the run's row and signals. The fold has the one that reads on.
	resumed bool           // It was read for [Engine.Resume], which stands for a person's wish.

	engine  *Engine
	fold    *fold
	reused  bool  // The fold was read by an earlier call, and this one has yet to check it.
	charged int64 // The call's memory hold covers this many bytes of the fold's values.
}

// history returns a history that has read nothing, and will read and check every record.
func (e *Engine) history(ctx context.Context, run string) (*history, error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	h := &history{engine: e, fold: newFold(run)}
	return h, h.open(ctx)
}

// sharedHistory returns a history that keeps its facts, so that the run can be replayed. It
// may have been read up to some point already.
func (e *Engine) sharedHistory(ctx context.Context, run string) (*history, error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	h := &history{engine: e}
	h.fold, h.reused = e.recent.Get(run)
	h.reused = h.reused && h.fold.isWithin(ctx)
	if !h.reused {
		h.fold = newFold(run)
		h.fold.keepsFacts, h.fold.mayShare = true, true
	}
	return h, h.open(ctx)
}

// fullHistory is [Engine.sharedHistory], read to its end.
func (e *Engine) fullHistory(ctx context.Context, run string) (*history, error) {
	h, err := e.sharedHistory(ctx, run)
	if err != nil {
		return nil, err
	}
	return h, h.catchUp(ctx)
}

func (h *history) open(ctx context.Context) error {
	return h.withFold(ctx, func(context.Context, *fold) error { return nil })
}

// withFold calls use with the fold locked and ready to read, and then takes in where it stands.
func (h *history) withFold(ctx context.Context, use func(context.Context, *fold) error) error {
	f := h.fold
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shared { // To wait for memory under the lock could keep a call that holds some from freeing it.
		ctx = inflight.With(ctx, nil)
	}
	if err := f.prepare(ctx, h.engine.journal); err != nil {
		h.engine.recent.Remove(f.info.Run, f)
		return err
	}
	err := use(ctx, f)
	h.standing, h.reader = f.standing, *f.reader
	h.account = f.account.clone()
	if !f.shared { // The reader has charged for what it read.
		h.charged = f.valueBytes
	}
	switch {
	case f.mayShare && !f.spoiled && f.info.Events >= recentEvents && f.valueBytes <= recentValues && !f.info.Status.Ended():
		f.shared = true
		h.engine.recent.Keep(f.info.Run, f, f.size())
	case f.shared:
		h.engine.recent.Remove(f.info.Run, f)
	}
	return err
}

// catchUp reads what has been written since it last did.
func (h *history) catchUp(ctx context.Context) error {
	return h.catchUpAnd(ctx, func(*fold) {})
}

// catchUpAnd is [history.catchUp], and then calls look before any other call can read on.
func (h *history) catchUpAnd(ctx context.Context, look func(*fold)) error {
	reused := h.reused
	h.reused = false
	read := func(ctx context.Context, f *fold) error {
		before := f.reader.Run().Seq
		err := f.take(f.reader.Entries(ctx))
		if row := f.reader.Run(); reused && (row.Erased() || row.Seq < before) {
			f.spoiled, err = true, errOutdated
		}
		if err == nil {
			look(f)
		}
		return err
	}
	err := h.withFold(ctx, read)
	if err != nil && reused { // Only a reading from the start can say what is wrong.
		reused = false
		err = h.withFold(ctx, read)
	}
	if err != nil {
		return err
	}
	uncharged := h.valueBytes - h.charged
	h.charged = h.valueBytes
	return inflight.Of(ctx).Take(ctx, inflight.ReadCost*uncharged)
}

var errOutdated = errors.New("the run has been erased or restored since it was read")

// claim takes ownership of the run, and catches up.
func (h *history) claim(ctx context.Context) (w *journal.Writer, err error) {
	err = h.withFold(ctx, func(ctx context.Context, f *fold) (err error) {
		w, err = f.reader.Claim(ctx, f.take)
		return err
	})
	return w, err
}

// request returns a request that the journal has as open, or the zero value.
func (h *history) request(id string) Pending {
	h.fold.mu.Lock()
	defer h.fold.mu.Unlock()
	if p := h.fold.pending.Get(id); p != nil {
		return *p
	}
	return Pending{}
}

// awaited returns the open wait at an address, or the zero value.
func (h *history) awaited(address string) Awaited {
	h.fold.mu.Lock()
	defer h.fold.mu.Unlock()
	if a := h.fold.waits.Get(address); a != nil {
		return *a
	}
	return Awaited{}
}

// children returns the ids of the runs that the run waits for.
func (h *history) children() []string {
	h.fold.mu.Lock()
	defer h.fold.mu.Unlock()
	return h.fold.awaitedChildren()
}

// current catches up and returns the run's info. Requests whose answer is
// queued but not yet journaled are no longer pending.
func (h *history) current(ctx context.Context) (info *Info, err error) {
	if err := h.catchUpAnd(ctx, func(f *fold) { info = f.describe() }); err != nil {
		return nil, err
	}
	signals, err := h.reader.Signals(ctx)
	if err != nil {
		return nil, err
	}
	info.Requests = stillOpen(info.Requests, signals)
	return info, nil
}

// settled returns the run's info, or nil if it has work to do.
func (h *history) settled(ctx context.Context) (info *Info, err error) {
	signals, err := h.reader.Signals(ctx) // These come first, so that the record of one that has gone is read.
	if err != nil || len(signals) > 0 {
		return nil, err
	}
	err = h.catchUpAnd(ctx, func(f *fold) {
		hasWork := f.info.Status == Running || f.info.Delay != nil || f.info.Status == Waiting && hasCome(f.info.Wake)
		if !hasWork {
			info = f.describe()
		}
	})
	return info, err
}

// stillOpen removes the requests that any of the signals decides, and adds their votes to the rest.
func stillOpen(requests []Pending, signals []journal.Signal) []Pending {
	if len(signals) == 0 {
		return requests
	}
	decided, voted := map[string]bool{}, map[string]bool{}
	for _, s := range signals {
		switch s.Kind {
		case journal.Cancel:
			return requests[:0]
		case journal.Vote:
			voted[s.Request] = true
		default:
			decided[s.Request] = true
		}
	}
	requests = slices.DeleteFunc(requests, func(p Pending) bool { return decided[p.ID] })
	for i, p := range requests {
		if voted[p.ID] {
			requests[i] = withVotes(p, signals)
		}
	}
	return requests
}

// A fold reads a run's journal, and keeps what follows from it.
type fold struct {
	mu       sync.Mutex // It guards all the rest.
	reader   *journal.Reader
	spoiled  bool // A read has failed part of the way, so the next starts over.
	shared   bool // It has been among the engine's recent ones, so other calls may have it.
	mayShare bool

	keepsFacts bool          // A replay needs the facts, and no other reader does.
	usage      journal.Tally // It is nil unless a reader wants it.

	folded
}

func newFold(run string) *fold { return &fold{folded: newFolded(run)} }

// isWithin reports whether a call under ctx may share the fold. One that may not
// must ask the journal, which does not find the run.
func (f *fold) isWithin(ctx context.Context) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	tenant, bounded := journal.TenantOf(ctx)
	return !bounded || f.reader != nil && f.reader.Run().Tenant == tenant
}

// prepare gives the fold a reader, at the start of the run, unless it has one that can read on.
func (f *fold) prepare(ctx context.Context, j *journal.Journal) (err error) {
	if f.reader != nil && !f.spoiled {
		return nil
	}
	if f.spoiled {
		f.folded, f.spoiled = newFolded(f.info.Run), false
		clear(f.usage)
	}
	f.reader, err = j.Read(ctx, f.info.Run)
	return err
}

// take folds entries in, and checks the run's index row against them.
func (f *fold) take(entries iter.Seq2[journal.Entry, error]) error {
	f.spoiled = true // This stands if the read fails or panics.
	for entry, err := range entries {
		if err != nil {
			return err
		}
		next, err := factOf(entry)
		if err != nil {
			return err
		}
		f.add(next)
	}
	// Every status but running is signed, so that is the one to check.
	row, in := f.reader.Run(), &f.info
	if row.Status == Running && slices.Contains([]EventKind{RunWaiting, RunDelayed, RunParked, RunDone, RunFailed, RunCancelled}, f.last) {
		return fmt.Errorf("run %s: %w: its index says that it is running, and record %d says otherwise", row.ID, journal.ErrDamaged, row.Seq)
	}
	if in.Version == 0 { // A migration gives it another.
		in.Version = row.Version
	}
	in.Flow, in.Created, in.Status, in.Wake = row.Flow, row.Created.UTC(), row.Status, row.Wake.UTC()
	in.Queued = f.last == RunStarted || f.last == RunQueued
	f.spoiled = false
	return nil
}
