package reins

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// The turns of a thread take a place that only one can hold, in the order in which they were
// stored. A turn gives it up for good when it has to wait for the outside, so the thread goes on
// while an approval is pending. The place comes before those of any [Limit], and a run that
// holds one of those never asks for it again, so the two cannot deadlock.

// An Overlap says what becomes of a new turn while an earlier one of its thread is at work.
type Overlap string

// The choices for [Flow.WhenBusy].
const (
	// Queue has the new turn wait, so that it sees how the earlier one ended.
	Queue Overlap = "queue"
	// Refuse fails the start with [ErrThreadBusy].
	Refuse Overlap = "refuse"
	// Interrupt cancels the earlier turn, and the new one then takes its place. An effect that
	// has started finishes first. So that no message is lost, a turn whose flow has an
	// agent on the thread is cancelled only once that agent has taken in its message.
	Interrupt Overlap = "interrupt"
)

// ErrThreadBusy is the code of a turn that was refused because another was at work.
const ErrThreadBusy Code = "thread_busy"

// WhenBusy returns the flow with a choice of what its turns do while an earlier turn is at
// work. The default is [Queue]. A turn is no longer at work once it is parked, or waits for a person, an
// event, a child or a timer of over a minute. The choice is no part of the flow's shape.
func (f *Flow[In, Out]) WhenBusy(o Overlap) *Flow[In, Out] {
	chosen := *f
	chosen.overlap = o
	return &chosen
}

func (f *flowDef) checkOverlap() error {
	if !slices.Contains([]Overlap{"", Queue, Refuse, Interrupt}, f.overlap) {
		return errorf(ErrInvalid, "flow %q has WhenBusy(%q), which is not Queue, Refuse or Interrupt", f.name, f.overlap)
	}
	return nil
}

const (
	// shortPause is the longest timer through which a turn keeps its place.
	shortPause = time.Minute
	// holderRecheck is how soon a call with no worker notices that the process of the turn
	// before its own has died.
	holderRecheck = 2 * time.Second
	// stopPatience is how long an interrupted step waits to be stopped. An effect never is, and then goes on.
	stopPatience = time.Second
	// turnsAhead is how many earlier turns are searched for those that are in line.
	turnsAhead = 64
)

// A threadClaim is a turn's way to its thread's place.
type threadClaim struct {
	*claim
	begun bool // The run has done something, so it is too late to refuse it.
	met   bool // The run has dealt with the turns ahead of it since it was claimed.
}

// joinThread makes a new run a turn of a thread.
func (r *run) joinThread(header *journal.Header, opts *RunOptions) error {
	e := r.engine
	t, err := e.openThread(r.ctx, opts.Thread, opts.Requester)
	if err == nil {
		err = e.tieToSource(r.ctx, t)
	}
	if err != nil {
		return err
	}
	header.Groups = [][]byte{e.threadGroup(t.ID)}
	origin := r.ensureOrigin()
	origin.Thread, origin.Talk.Thread, origin.Talk.Listens = t.Name, t.ID, r.flow.converses
	if r.flow.overlap != Refuse {
		return nil
	}
	return r.refuseIfBusy(t.ID)
}

// refuseIfBusy fails if a new run's thread has a turn in line.
func (r *run) refuseIfBusy(thread string) error {
	e := r.engine
	ahead, err := e.turnsInLine(r.ctx, thread, "")
	if len(ahead) == 0 {
		return err
	}
	if _, err := e.journal.Store().Run(r.ctx, r.id); !isNotFound(err) { // A repeated start is no new turn.
		return err
	}
	if !e.hasWorkers() {
		e.resumeAbandoned(r.ctx, ahead)
		ahead, err = e.turnsInLine(r.ctx, thread, "")
	}
	if len(ahead) == 0 {
		return err
	}
	return threadBusy(ahead[0].ID)
}

// resumeAbandoned advances the turns of a line that have work to do and no owner, oldest first.
// With no worker, a turn that a crash has cut off would otherwise keep its thread busy for good.
func (e *Engine) resumeAbandoned(ctx context.Context, line []turnInLine) {
	group := newFollowUps(ctx, e)
	for _, turn := range slices.Backward(line) {
		if isDue, _, _ := e.due(ctx, turn.ID); isDue {
			group.add(turn.ID)
			group.done.Wait()
		}
	}
}

func threadBusy(holder string) *Error {
	return errorf(ErrThreadBusy, "the thread's turn %s is still at work; send the message again when it is over", holder)
}

// A turnInLine holds its thread's place or waits for it.
type turnInLine struct {
	journal.Run
	holds bool
}

func (e *Engine) threadPlace(thread string) []byte { return e.journal.Digest("thread place", thread) }

// turnsInLine returns the turns that hold a thread's place or wait for it, newest first. It
// looks at the recent turns before a run or, with "", at the thread's newest.
func (e *Engine) turnsInLine(ctx context.Context, thread, before string) (line []turnInLine, _ error) {
	place := e.threadPlace(thread)
	for row, err := range e.Runs(ctx, journal.RunFilter{Group: string(e.threadGroup(thread)), After: before, Limit: turnsAhead}) {
		if err != nil {
			return nil, err
		}
		if row.Status.Ended() {
			continue
		}
		permits, err := e.journal.Store().Permits(ctx, row.ID)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(permits, func(p journal.Permit) bool { return bytes.Equal(p.Name, place) }); i >= 0 {
			line = append(line, turnInLine{Run: row, holds: permits[i].Granted})
		}
	}
	return line, nil
}

// needsThreadPlace reports whether a run with these facts is a turn that has not given up its place.
func (r *run) needsThreadPlace(facts []fact) bool {
	gaveUp := func(f fact) bool { return f.kind == RunParked || f.kind == RunWaiting && f.detail.Yields }
	return r.talk.Thread != "" && !slices.ContainsFunc(facts, gaveUp)
}

// enterThread puts the run in line for its thread's place, and reports whether it has it.
func (r *run) enterThread(begun bool) bool {
	limit := &limitDef{concurrency: 1, reason: "an earlier turn of its thread is at work"}
	if !r.engine.hasWorkers() {
		limit.recheck = holderRecheck
	}
	c := &threadClaim{claim: &claim{limit: limit, name: r.engine.threadPlace(r.talk.Thread)}, begun: begun}
	r.limiter.thread = c
	return r.askPermits(c.claim)
}

func (e *Engine) hasWorkers() bool { return e.queued || e.pinned != nil || e.workers.oldest() != nil }

// leaveThread gives up the thread's place with the commit that records a pause, unless
// the run is about to go on by itself.
func (r *run) leaveThread(pause *fact) {
	if !r.isLimited() || r.limiter.thread == nil || pause.kind == RunDelayed {
		return
	}
	if pause.kind == RunWaiting {
		onlySleeps := len(r.requests.open) == 0 && len(r.mailbox.waits) == 0
		if onlySleeps && time.Until(pause.detail.Until) <= shortPause {
			return
		}
		pause.detail.Yields = true
	}
	r.limiter.permits.Leave(r.limiter.thread.place)
	r.limiter.thread = nil
}

// meetEarlierTurns acts on the flow's [Overlap] once the store has said that the thread is
// busy. It reports whether that has changed the run.
func (r *run) meetEarlierTurns() bool {
	c, e := r.limiter.thread, r.engine
	if c == nil || c.met || c.place.Granted || !r.mayStart() {
		return false
	}
	c.met = true
	refuses, interrupts := r.flow.overlap == Refuse && !c.begun, r.flow.overlap == Interrupt
	if !refuses && !interrupts && e.hasWorkers() {
		return false
	}
	var ahead []turnInLine
	r.fail(e.journal.WaitOut(r.ctx, func(ctx context.Context) (err error) {
		ahead, err = e.turnsInLine(ctx, r.talk.Thread, r.id)
		return err
	}))
	if refuses && len(ahead) > 0 { // Both turns were started at the same moment.
		r.cancel(threadBusy(ahead[0].ID))
		return true
	}
	for i, turn := range ahead {
		if interrupts {
			r.interruptTurn(turn.ID)
		}
		// The holder's process may have died. If the line is too long for the holder to be
		// seen from here, the oldest turn that is seen looks further ahead.
		if !e.hasWorkers() && (turn.holds || i == len(ahead)-1) {
			r.passOn(turn.ID, "")
		}
	}
	return false
}

// An earlier turn is interrupted by whichever of the two sees that its message is in the thread
// and that a later turn exists. Each stores its own half before it looks for the other's.

const interruptReason = "a newer message has interrupted it"

// interruptTurn cancels an earlier turn, unless its agent has yet to take in its message.
// If that fails, this turn just waits for it.
func (r *run) interruptTurn(id string) {
	h, err := r.engine.fullHistory(r.ctx, id)
	if err == nil && (h.hasSpoken || !h.talk.Listens) {
		err = r.cancelOther(id, interruptReason)
	}
	if err != nil && r.ctx.Err() == nil {
		r.engine.log.Error("cannot interrupt run "+id, "error", err)
	}
}

// yieldToNewerTurn cancels a run whose message is in the thread, if a newer turn waits to
// interrupt it. It runs on a step's goroutine.
func (r *run) yieldToNewerTurn(ctx context.Context) error {
	if r.talk.Thread == "" || r.flow.overlap != Interrupt {
		return nil
	}
	if err := r.commit(); err != nil {
		return err
	}
	var isOvertaken bool
	err := r.engine.journal.WaitOut(ctx, func(ctx context.Context) error {
		line, err := r.engine.turnsInLine(ctx, r.talk.Thread, "")
		own := slices.IndexFunc(line, func(t turnInLine) bool { return t.ID == r.id })
		isOvertaken = own > 0 && line[0].Flow == r.flow.name
		if isOvertaken {
			_, _, err = r.engine.sendCancel(ctx, r.id, &Decision{By: "run " + line[0].ID, Reason: interruptReason})
		}
		return err
	})
	if err != nil || !isOvertaken {
		return err
	}
	r.engine.woken(r.id)
	select {
	case <-ctx.Done(): // The driver stops the step as it takes in the cancel.
	case <-time.After(stopPatience):
	}
	return context.Cause(ctx)
}

// whyOvertaken says why a failed turn must not be retried, or returns "". A later turn was
// told that it had failed, and may have done its work.
func (e *Engine) whyOvertaken(ctx context.Context, h *history) (string, error) {
	if h.talk.Thread == "" {
		return "", nil
	}
	newest, err := e.newestTurn(ctx, h.talk.Thread)
	if err != nil || newest.ID == h.info.Run {
		return "", err
	}
	return "its thread has gone on since, and a later turn may have done its work; send the message again", nil
}

// talkOf returns how the run of a step takes part in a conversation.
func talkOf(ctx context.Context) sibling.Talk {
	f := findFrame(ctx)
	if f == nil || f.work.run.durable == nil {
		return sibling.Talk{}
	}
	return f.work.run.talk
}
