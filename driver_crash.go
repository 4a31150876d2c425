package reins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/journal"
)

// A run that kills its process, as by exhausting memory, would go on to kill every
// process that takes it over. The store counts the owners that each run has lost,
// and blames the run that stands out; see [journal.Suspicion]. A blamed run is
// parked. Runs that have lost two owners together take turns, so that the next
// crash tells them apart.

// ErrCrashLoop is the code of a run that is parked because the processes that
// advanced it kept dying before it made progress. [Engine.Resume] and
// [ResolveRetry] try it again, and [ResolveFail] ends it.
const ErrCrashLoop Code = "crash_loop"

const (
	// A turn ends with progress, or after shortTurn, so that one long step does not
	// hold up all the others. Runs that have crashed together even so get longTurn.
	shortTurn = time.Minute
	longTurn  = time.Hour
	// maxWaitingSuspects keeps those that await a turn from filling a worker's places.
	maxWaitingSuspects = 16
)

func isCrashLoop(park *Error) bool { return park != nil && park.Code == ErrCrashLoop }

// suspectTurns lets an engine's suspects advance one at a time.
type suspectTurns struct {
	taken   chan struct{} // It holds a token during a turn.
	waiting atomic.Int32
}

func needsTurn(s journal.Suspicion) bool { return s.Crashes > 1 && !s.Blamed }

// take waits for a turn, and returns the function that ends it.
func (t *suspectTurns) take(ctx context.Context, row journal.Run) (end func(), err error) {
	waiting := t.waiting.Add(1)
	defer t.waiting.Add(-1)
	if waiting > maxWaitingSuspects { // Workers come back for a run that is owned.
		return nil, fmt.Errorf("run %s awaits its turn after a crash: %w", row.ID, journal.ErrOwned)
	}
	select {
	case t.taken <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	free := sync.OnceFunc(func() { <-t.taken })
	length := shortTurn
	if row.Suspicion.Crashes > 2 {
		length = longTurn
	}
	limit := time.AfterFunc(length, free)
	return func() {
		limit.Stop()
		free()
	}, nil
}

// claimInTurn claims a run, once it is the run's turn if it needs one. The caller
// must call endTurn unless there is an error. A suspect waits with no claim, since
// a crash counts against every run that is held.
func (e *Engine) claimInTurn(ctx context.Context, h *history) (w *journal.Writer, endTurn func(), err error) {
	if !needsTurn(h.reader.Run().Suspicion) {
		w, err = h.claim(ctx)
		if err != nil || !needsTurn(h.reader.Run().Suspicion) {
			return w, func() {}, err
		}
		// It took the claim to bring the last crash to light.
		if _, err := w.Release(ctx, nil, false, journal.ReleaseNow); err != nil {
			return nil, nil, err
		}
	}
	endTurn, err = e.suspects.take(ctx, h.reader.Run())
	if err != nil {
		return nil, nil, err
	}
	w, err = h.claim(ctx)
	if err != nil {
		endTurn()
	}
	return w, endTurn, err
}

// stopCrashLoop keeps a blamed run from going on by itself, and reports whether
// it has let go of the run. It needs no replay, which may be what kills.
func (r *run) stopCrashLoop(h *history, res *Resolution) (stopped bool) {
	if r.tally.probation == nil {
		return false
	}
	suspicion, parked := r.tally.probation.suspicion, isCrashLoop(r.pause.cause)
	switch {
	case !suspicion.Blamed && !parked:
		return false
	case parked && res != nil && res.Action == ResolveFail:
		r.allowOneCrash()             // The failed run may be retried.
		_, _ = r.resolve(h, res, nil) // It refuses no such resolution, and The run has any error.
		return true
	case res != nil:
		r.allowOneCrash()
		return false
	case parked && h.resumed:
		r.allowOneCrash()
		r.pause.cause = nil // Its step then records a new start, which shows it as running.
		return false
	case r.endIfCancelled(h):
		return true
	case suspicion.Crashes <= journal.MaxCrashes && r.hasCancelOrResult():
		// Its effects are to be undone, or an owner that seemed dead was only cut off.
		r.pause.cause = nil
		return false
	}
	park := r.pause.cause
	if !parked {
		park = errorf(ErrCrashLoop, "%d processes in a row died while they were advancing this run, and it made no progress, "+
			"so it may be exhausting their memory; deal with the cause and resume it, or resolve it as fail", suspicion.Crashes).at(lastStarted(h.facts))
	}
	_ = r.parkRun(park) // The run has any error.
	return true
}

// allowOneCrash gives a run the try that a person has asked for.
func (r *run) allowOneCrash() {
	r.updateIndex(journal.Index{Suspicion: &journal.Suspicion{Crashes: 1}})
}

func (r *run) hasCancelOrResult() bool {
	return slices.ContainsFunc(r.readSignals(), func(s journal.Signal) bool { return s.Kind == journal.Cancel || s.Kind == journal.Result })
}

// lastStarted returns the address of the newest work that started and did not end, or "".
func lastStarted(facts []fact) string {
	ended := map[string]bool{}
	for _, f := range slices.Backward(facts) {
		switch {
		case endsWork(f.kind):
			ended[f.address] = true
		case startsWork(f.kind) && !ended[f.address]:
			return f.address
		}
	}
	return ""
}

func startsWork(kind EventKind) bool {
	return kind == StepStarted || kind == CallStarted || kind == UndoStarted
}

func endsWork(kind EventKind) bool {
	switch kind {
	case StepFinished, StepFailed, CallFinished, CallFailed, UndoFinished, Stopped, RequestClosed, TimerFired:
		return true
	default:
		return false
	}
}

// A probation watches a suspect for the progress that clears it.
type probation struct {
	suspicion journal.Suspicion // It is as it was at the claim.
	ended     map[string]bool   // It has the addresses of the work that had ended before.
	clearedAt int               // It is the index of the event that shows progress, or 0.
	endTurn   func()
}

// beginProbation takes charge of the turn of a run that has just been claimed.
func (r *run) beginProbation(h *history, endTurn func()) {
	suspicion := h.reader.Run().Suspicion
	if suspicion.Crashes == 0 && !isCrashLoop(r.pause.cause) {
		endTurn() // Another process may have cleared it during its wait.
		return
	}
	p := &probation{suspicion: suspicion, ended: map[string]bool{}, endTurn: endTurn}
	for _, f := range h.facts {
		if endsWork(f.kind) {
			p.ended[f.address] = true
		}
	}
	r.tally.probation = p
}

// clearedBy reports whether the fact at an index is the first to show progress:
// work has ended that never had before, or the run has come to rest. Work that
// ends again does not count, as a live step's may after every crash.
func (p *probation) clearedBy(f fact, index int) bool {
	if p == nil || p.clearedAt != 0 {
		return false
	}
	rests := f.kind == RunWaiting || f.kind == RunDelayed || f.kind == RunParked && !isCrashLoop(f.detail.Err)
	if rests || endsWork(f.kind) && !p.ended[f.address] {
		p.clearedAt = index
	}
	return p.clearedAt != 0
}

// end ends the suspect's turn, if it has one.
func (p *probation) end() {
	if p != nil {
		p.endTurn()
	}
}

// saved ends the suspect's turn if its progress is among the events, up to an
// index, that are on disk.
func (p *probation) saved(index int) {
	if p != nil && p.clearedAt != 0 && p.clearedAt <= index {
		p.endTurn()
	}
}

// An owner can lose its run, as when its lease runs out in an outage, while it
// holds the result of a once-only effect. It may no longer write to the journal,
// so it sends the result as a signal. Whoever next claims the run records it, if
// the journal still has that very attempt in doubt.

// A lateResult is the sealed part of a [journal.Result] signal. An owner that has
// no result sends the zero value, since any such signal shows that it survived.
type lateResult struct {
	Start int       `json:"start"` // It is the index of the event that started the attempt.
	Began time.Time `json:"began"` // It is that event's time, in case the event never reached the journal.

	Kind    EventKind `json:"kind"`
	Address string    `json:"address"`
	Detail  []byte    `json:"detail,omitempty"`
	Value   []byte    `json:"value,omitempty"`
}

// unsavedAttempts are the attempts at once-only effects that an owner has begun,
// and whose results are not known to be on disk, oldest first.
type unsavedAttempts []unsavedAttempt

type unsavedAttempt struct {
	address string
	start   int // It is the index of the attempt's first event.
	began   time.Time
	end     int // It is the index of the result, or 0 while there is none.
	result  fact
}

// add takes in the fact that has the given index.
func (u *unsavedAttempts) add(f fact, index int) {
	if startsWork(f.kind) && f.name == graph.Once.String() {
		*u = append(*u, unsavedAttempt{address: f.address, start: index, began: f.time})
		return
	}
	if len(*u) == 0 || !endsWork(f.kind) && f.kind != Retrying {
		return
	}
	for i := len(*u) - 1; i >= 0; i-- {
		if attempt := &(*u)[i]; attempt.address == f.address && attempt.end == 0 {
			attempt.end, attempt.result = index, f
			return
		}
	}
}

// saved forgets the results up to an index, which are on disk.
func (u *unsavedAttempts) saved(index int) {
	*u = slices.DeleteFunc(*u, func(attempt unsavedAttempt) bool { return attempt.end != 0 && attempt.end <= index })
}

// recordNeverBegan notes that the store failed between a once-only effect's intent
// and its start. The intent may be on disk, and would alone leave it in doubt.
func (w *work) recordNeverBegan() {
	if w.kind == graph.Once && w.attempt == attemptRunning {
		w.recordInside(notMade(w.address, "the store failed before the effect could start"))
	}
}

func notMade(address, why string) fact {
	err := errorf(ErrUnfinished, "%s", why).at(address)
	return fact{kind: Retrying, address: address, detail: &detail{Detail: Detail{Err: err}, Mark: notApplied}}
}

// takeUnsavedResults returns, once, the results that the run could not store.
func (r *run) takeUnsavedResults() (results []lateResult) {
	b := &r.tally
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, attempt := range b.unsaved {
		if attempt.end == 0 {
			continue
		}
		f := attempt.result
		if f.kind == Stopped { // What made it unwanted may not be in the journal.
			f = notMade(f.address, "the effect was stopped before it could start")
		}
		e := f.entry()
		results = append(results, lateResult{Start: attempt.start, Began: attempt.began, Kind: f.kind, Address: f.address, Detail: e.Detail, Value: e.Value})
	}
	b.unsaved = nil
	return results
}

// deliverResults sends the results that the run's last write, which failed with
// cause, did not store. If the caller cannot stay until the store is back, they
// are sent in the background, for as long as the process keeps the store open.
func (r *run) deliverResults(cause error) {
	fenced := errors.Is(cause, journal.ErrFenced)
	if !fenced && !errors.Is(cause, journal.ErrUnavailable) {
		return
	}
	results := r.takeUnsavedResults()
	if fenced && len(results) == 0 {
		results = []lateResult{{}}
	}
	if fenced {
		results = r.sendResults(r.ctx, results)
	}
	if len(results) > 0 {
		go r.sendResults(r.unstoppable(), results)
	}
}

// sendResults returns the results that it could not send before ctx ended.
func (r *run) sendResults(ctx context.Context, results []lateResult) (unsent []lateResult) {
	for i, result := range results {
		data, _ := json.Marshal(result) // It holds texts, bytes and a time near now.
		err := r.engine.journal.WaitOut(ctx, func(ctx context.Context) error {
			return r.writer.Send(ctx, journal.Signal{Kind: journal.Result, Time: now(), Data: data})
		})
		switch {
		case errors.Is(err, journal.ErrUnavailable):
			return results[i:]
		case errors.Is(err, journal.ErrFinished), isNotFound(err):
		case err != nil && result.Kind != "":
			slog.Error("the result of an effect could not be stored, so it will be in doubt", "run", r.id, "step", result.Address, "error", err)
		}
	}
	return nil
}

// takeLateResults records the results that former owners have sent, and reports
// whether there was any. It comes at the end of a replay, before any step can be
// reconciled. An error parks the run, and leaves the result in the store.
func (r *run) takeLateResults(h *history, res *Resolution) (taken bool, _ error) {
	r.signals.expectsResults = h.hasEffects && r.cutOff() != nil
	aboutWholeRun := res != nil && r.pause.status == Parked && !resolvable(r.pause.cause) // Such a resolution comes first.
	if !r.signals.expectsResults || aboutWholeRun {
		return false, nil
	}
	for _, s := range r.readSignals() {
		if s.Kind != journal.Result {
			continue
		}
		var result lateResult
		if err := json.Unmarshal(s.Data, &result); err != nil {
			r.fail(err)
			return taken, nil
		}
		if r.awaits(h, result) {
			f, err := factOf(journal.Entry{Kind: string(result.Kind), Time: now(), Address: result.Address, Detail: result.Detail, Value: result.Value})
			if err == nil {
				err = r.redo(f)
			}
			if err != nil {
				return taken, err
			}
			if result.Detail == nil {
				f.detail = nil
			}
			r.record(f)
			r.drain()
			taken = true
		}
		r.consumeResult(s.ID)
	}
	return taken, nil
}

// refuseAsSettled stores the late results and refuses a resolution, which a person
// made without knowing of them. A retry would repeat an effect that has happened.
func (r *run) refuseAsSettled() error {
	if err := r.letGo(); err != nil {
		return err
	}
	return errorf(ErrInvalid, "run %s has nothing to resolve for now: the result that was in doubt has arrived, so the run can be resumed", r.id)
}

// awaits reports whether the attempt that a result belongs to is still open, with
// neither a person's resolution nor another attempt after it.
func (r *run) awaits(h *history, result lateResult) bool {
	if result.Start < 1 || result.Start > len(h.facts) {
		return false
	}
	supersedes := func(f fact) bool {
		return f.address == result.Address && (startsWork(f.kind) || f.kind == Resolved)
	}
	start := h.facts[result.Start-1]
	if start.address != result.Address || !start.time.Equal(result.Began) || slices.ContainsFunc(h.facts[result.Start:], supersedes) {
		return false
	}
	w := r.find(result.Address)
	return w != nil && w.isOpen()
}

// deferResult deals with a result that arrives while the run is advancing. Its
// work may be in a goroutine, so the signal is left for the run's next claim,
// which the store asks for as the run is released.
func (r *run) deferResult(signal int64) {
	if r.signals.expectsResults {
		r.signals.leftInStore = true
	} else {
		r.consumeResult(signal)
	}
}

// consumeResult removes a signal with the next commit. Its sender lost the run and
// did not die, so the run is cleared of that crash.
func (r *run) consumeResult(signal int64) {
	r.signals.markConsumed(signal)
	r.updateIndex(journal.Index{Consume: signal, Suspicion: &journal.Suspicion{}})
	r.flusher.dirty = true
}
