package reins

import (
	"context"
	"errors"
	"time"

	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/watcher"
	"github.com/reins/reins/journal"
)

// Resume advances a stored run as far as it can go: it continues one that was
// cut off, takes in answers, fires due timers, and looks again at what a parked
// run is parked on. A run that has ended, or that has a live owner, is only read.
// It stays while the run has a [Info.Delay]. See also [Config.Queued].
//
// The error is about the call, not the run: [Info.Status] says how that went.
// [ErrUnknownFlow] means that this engine left the run alone.
func (e *Engine) Resume(ctx context.Context, run string) (*Info, error) {
	h, err := e.latestHistory(ctx, run)
	if err != nil {
		return nil, err
	}
	if _, err := e.resumeDescendants(ctx, h); err != nil {
		return nil, err
	}
	h.resumed = true
	return e.advance(ctx, h, nil)
}

// Wait is like [Engine.Resume], but stays while the run is waiting or has
// another owner. It returns when the run has ended or is parked, or else with
// the run's last info and ctx's error.
func (e *Engine) Wait(ctx context.Context, run string) (*Info, error) {
	for {
		h, err := e.latestHistory(ctx, run)
		if err != nil {
			return nil, err
		}
		info, err := e.waitOne(ctx, h)
		if err != nil || info.Next == "" {
			return info, err
		}
		run = info.Next
	}
}

// waitOne is [Engine.Wait] for one run of a series.
func (e *Engine) waitOne(ctx context.Context, h *history) (*Info, error) {
	run := h.info.Run
	changed, stop := e.watcher.Subscribe(run)
	defer stop()
	for {
		info, err := e.advanceOne(ctx, h, nil)
		if err != nil || info.Status.Ended() || info.Status == Parked {
			return info, err
		}
		if len(info.Children) == 0 || e.onlyFollows(ctx) {
			err = e.awaitDue(ctx, run, changed)
		} else {
			err = e.awaitDescendants(ctx, h, changed)
		}
		if err != nil {
			return info, err
		}
	}
}

// awaitDue returns once a run that the caller has subscribed to is worth advancing.
// The caller has just had a try, so it always waits first.
func (e *Engine) awaitDue(ctx context.Context, run string, changed <-chan struct{}) error {
	due, wake, err := e.due(ctx, run)
	if due {
		wake = e.nextTry(ctx)
	}
	for err == nil {
		if err := watcher.Await(ctx, changed, nil, wake); err != nil {
			return err
		}
		due, wake, err = e.due(ctx, run)
		if due {
			break
		}
	}
	return err
}

// due reports whether a run is anything but waiting with nothing to do, and
// otherwise when it next has work.
func (e *Engine) due(ctx context.Context, run string) (_ bool, wake time.Time, _ error) {
	row, err := e.journal.Store().Run(ctx, run)
	if err != nil || row.Status != Waiting || hasCome(row.Wake) {
		return true, time.Time{}, err
	}
	signals, err := e.journal.Store().Signals(ctx, run)
	return len(signals) > 0, row.Wake, err
}

// hasCome reports whether a run's time to wake has come. A run that waits only for
// its children has none.
func hasCome(wake time.Time) bool { return !wake.IsZero() && !wake.After(time.Now()) }

// Check says why this engine could not resume a run that has not ended, or
// returns nil if it could. It runs no step and changes nothing.
func (e *Engine) Check(ctx context.Context, id string) error {
	h, err := e.fullHistory(ctx, id)
	if err != nil || h.info.Status.Ended() {
		return err
	}
	if err := e.needFlowOf(&h.info); err != nil {
		return err
	}
	r := e.unclaimedRun(ctx, h)
	unfit := r.restore(h, false)
	if unfit == nil {
		return nil
	}
	_, err = r.planTakeover(h, unfit)
	return err
}

// advance is [Engine.advanceOne], and then follows the run's successors and children.
func (e *Engine) advance(ctx context.Context, h *history, res *Resolution) (*Info, error) {
	info, err := e.advanceOne(ctx, h, res)
	if err != nil {
		return nil, err
	}
	return e.followFamily(ctx, h, info)
}

// advanceOne claims a run, carries out the resolution if there is one, drives the
// run and returns its info.
func (e *Engine) advanceOne(ctx context.Context, h *history, res *Resolution) (*Info, error) {
	if e.queued && res == nil && h.info.Status != Parked {
		return e.follow(ctx, h)
	}
	err := e.claimAndDrive(ctx, h, res)
	if errors.Is(err, journal.ErrOwned) {
		e.active.nudge(h.info.Run)
	}
	if err != nil && (res != nil || !errors.Is(err, journal.ErrOwned) && !errors.Is(err, journal.ErrFinished)) {
		return nil, err
	}
	if e.queued && res != nil {
		return e.follow(ctx, h)
	}
	if w := e.workerFor(ctx); w != nil && err == nil {
		return e.followWith(ctx, w, h)
	}
	return e.stay(ctx, h)
}

// claimAndDrive gives a stored run a turn for a call: in the engine's worker if it
// has one, and otherwise in the call itself.
func (e *Engine) claimAndDrive(ctx context.Context, h *history, res *Resolution) error {
	seen, wasParked := h.info.Events, h.info.Status == Parked
	r, err := e.claim(ctx, h)
	if wasParked && (res != nil || h.resumed) && errors.Is(err, journal.ErrOwned) {
		r, err = e.claimAfterVisitor(ctx, h, err)
	}
	if err != nil {
		return err
	}
	if wasParked && res != nil && h.info.Events != seen { // It may now be parked on another doubt.
		_ = r.runTurn(r.letGo) // The refusal is the error to report.
		return errorf(ErrInvalid, "run %s has just moved on, so it is not resolved; look at it again", h.info.Run)
	}
	if w := e.workerFor(ctx); w != nil {
		return w.hostClaimed(r, h, res)
	}
	return r.driveClaimed(h, res, e.acknowledge)
}

const (
	visitPatience = 5 * time.Second
	visitPause    = 25 * time.Millisecond
)

// claimAfterVisitor waits for the owner of a parked run to let go, and claims the run.
// A worker that starts visits every parked run, and leaves most as they are. A person's
// resume or resolution must not be lost because it met such a visit. If the owner
// records anything, it is no mere visitor, and the first claim's error stands.
func (e *Engine) claimAfterVisitor(ctx context.Context, h *history, owned error) (*run, error) {
	seen, giveUp := h.info.Events, time.Now().Add(visitPatience)
	// A visit writes nothing, so no watcher can tell of its end.
	for time.Now().Before(giveUp) && watcher.Await(ctx, nil, nil, time.Now().Add(visitPause)) == nil {
		if err := h.catchUp(ctx); err != nil {
			return nil, err
		}
		if h.info.Events != seen {
			break
		}
		if r, err := e.claim(ctx, h); !errors.Is(err, journal.ErrOwned) {
			return r, err
		}
	}
	return nil, owned
}

// followPatience is how long a run is followed when it may be that no worker can move it.
const followPatience = 3 * time.Second

// follow returns a run's info once it has ended, or has paused with nothing to do,
// or ctx has ended. Unless that is for workers, it advances the run whenever it can.
func (e *Engine) follow(ctx context.Context, h *history) (*Info, error) {
	return e.followAs(ctx, h, e.needFlowOf(&h.info) != nil)
}

// followAs is [Engine.follow]. It gives up soon on a foreign run, which is one whose flow
// this engine lacks, since that flow may be gone from every worker.
func (e *Engine) followAs(ctx context.Context, h *history, foreign bool) (*Info, error) {
	run, store, reading := h.info.Run, e.journal.Store(), context.WithoutCancel(ctx)
	changed, stop := e.watcher.Subscribe(run)
	defer stop()
	for began := time.Now(); ; {
		if !foreign && !e.onlyFollows(ctx) {
			if err := e.claimAndDrive(ctx, h, nil); err == nil || errors.Is(err, journal.ErrFinished) {
				break
			} else if !errors.Is(err, journal.ErrOwned) {
				return nil, err
			}
			e.active.nudge(run)
		}
		row, err := store.Run(reading, run)
		if err != nil {
			return nil, err
		}
		if row.Status != Running {
			if info, err := h.settled(reading); info != nil || err != nil {
				return info, err
			}
		}
		if e.options.Sweep {
			info, err := h.current(reading)
			if err != nil || info.Queued || info.Delay != nil {
				return info, err
			}
		}
		if err := e.refuseToWait(ctx, run); err != nil {
			return nil, err
		}
		// A parked run may leave its signals where they are.
		next := e.nextTry(ctx)
		if foreign || row.Status == Parked {
			if time.Since(began) >= followPatience {
				break
			}
			next = time.Now().Add(min(time.Until(next), followPatience-time.Since(began)))
		}
		inflight.Of(ctx).StandAside()
		if watcher.Await(ctx, changed, nil, next) != nil {
			break
		}
	}
	if foreign {
		return h.current(reading)
	}
	return e.stay(ctx, h)
}

// onlyFollows reports whether a call that waits for a run leaves its later turns to workers.
func (e *Engine) onlyFollows(ctx context.Context) bool { return e.queued || e.workerFor(ctx) != nil }

// offerTurn advances a run that has been sent a signal, or tells its owner to look.
func (e *Engine) offerTurn(ctx context.Context, h *history) error {
	err := e.claimAndDrive(ctx, h, nil)
	if errors.Is(err, journal.ErrOwned) {
		e.active.nudge(h.info.Run)
		return nil
	}
	if errors.Is(err, journal.ErrFinished) {
		return nil
	}
	return err
}

// followWith returns the info of a worker's run once it has ended or has paused with
// nothing to do, or when ctx ends or the worker stops.
func (e *Engine) followWith(ctx context.Context, w *Worker, h *history) (*Info, error) {
	info, err := h.current(context.WithoutCancel(ctx))
	if err != nil || info.Status.Ended() {
		return info, err
	}
	ctx, cancel := w.bound(ctx)
	defer cancel()
	return e.pinnedTo(w).followAs(ctx, h, false)
}

// stay returns a run's info once it is no longer delayed, or ctx has ended. It is
// for a caller who wants the result: the caller waits, and the run holds nothing.
func (e *Engine) stay(ctx context.Context, h *history) (*Info, error) {
	reading := context.WithoutCancel(ctx)
	info, err := h.current(reading)
	if err != nil || info.Delay == nil || e.options.Sweep {
		return info, err
	}
	changed, stop := e.watcher.Subscribe(info.Run)
	defer stop()
	for err == nil && (info.Delay != nil || info.Status == Running) {
		err = e.refuseToWait(ctx, info.Run)
		if err != nil {
			return nil, err
		}
		err = e.awaitDue(ctx, info.Run, changed)
		if ctx.Err() != nil {
			return h.current(reading)
		}
		if err == nil && !e.onlyFollows(ctx) {
			err = e.claimAndDrive(ctx, h, nil)
		}
		if err == nil || errors.Is(err, journal.ErrOwned) || errors.Is(err, journal.ErrFinished) {
			info, err = h.current(reading)
		}
	}
	return info, err
}

// nextTry returns when a caller looks again at a run that has work to do, though
// nothing is written.
func (e *Engine) nextTry(ctx context.Context) time.Time {
	const (
		// An owner that dies writes nothing, so no watcher can tell that its run is free.
		takeoverInterval = time.Second
		// A run that is left to workers needs a look only in case they have stopped.
		followerInterval = 30 * time.Second
	)
	if e.onlyFollows(ctx) {
		return time.Now().Add(followerInterval)
	}
	return time.Now().Add(takeoverInterval)
}
