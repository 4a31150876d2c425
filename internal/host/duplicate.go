package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/journal"
)

// This file is the one place that decides whether some work has been taken on already.
// The flow says what counts as the same work, in [kit.Duplicates]. The store guarantees
// that of two starts under one name only one wins, and the loser is judged here again.

// Start runs an input, or returns the run that has already taken its work on. The
// home must be open, and o must come from [Launcher.Options].
func (l *Launcher) Start(ctx context.Context, in kit.Input, o reins.RunOptions, caller Caller) (Result, error) {
	if strings.Contains(strings.ToLower(o.ID), ForkMark) {
		return Result{}, reins.Errorf(reins.ErrInvalid, "the id %q would pass for a fork's, whose effects an approver may take to be stubbed; choose another", o.ID)
	}
	ctx = reins.WithTenant(ctx, reins.TenantOf(ctx)) // No other tenant's run can answer for this start.
	name, err := l.uniqueName(in)
	if err != nil {
		return Result{}, err
	}
	if o.Message != nil {
		o.Unique = cmp.Or(name, o.Unique)
		return l.sendOrStart(ctx, in, o, caller)
	}
	o.Unique = name
	contested, err := l.isContested(ctx, o)
	if err != nil {
		return Result{}, err
	}
	if !contested {
		res, err := l.launch(ctx, in, o, caller)
		if errors.Is(err, journal.ErrErased) && o.ID != "" {
			err = fmt.Errorf("%w, and its id stays taken; choose another", err)
		}
		return res, err
	}

	// A command whose flow has no test of its own saves a read, and lets the store find a holder.
	lookFirst := l.Duplicates.Same != nil || l.Duplicates.FormerName != nil || caller.Stored != nil
	for ; ; lookFirst = true {
		var holder *reins.Info
		if lookFirst {
			holder, o.Beside, err = l.host.findHolder(ctx, l.Connection, o.Unique, in.Value, "")
		}
		if err != nil {
			return Result{}, err
		}
		if holder != nil && o.Thread != "" && holder.Thread != o.Thread && !holder.Erased { // Its answer would be no turn of this thread.
			return Result{}, reins.Errorf(reins.ErrUniqueTaken, "run %s has already taken this on, outside this thread; --again starts a run all the same", holder.Run)
		}
		if holder != nil {
			res, answers, err := l.join(ctx, holder, in, o.ID, caller)
			if answers || err != nil {
				return res, err
			}
			continue
		}
		res, err := l.launch(ctx, in, o, caller)
		metHolder := errors.Is(err, journal.ErrErased) || errors.Is(err, reins.ErrUniqueTaken) || err == nil && res.Existing && res.Run != o.ID
		if !metHolder {
			return res, err
		}
	}
}

// sendOrStart leaves the choice between sending and starting to the store, which makes it
// in one write. The store knows only names, so it is first told which holder, if any, does
// this very work.
func (l *Launcher) sendOrStart(ctx context.Context, in kit.Input, o reins.RunOptions, caller Caller) (Result, error) {
	hasOwnTest := l.Duplicates.Same != nil || l.Duplicates.FormerName != nil
	if !hasOwnTest || o.ID != "" || o.Unique == "" {
		return l.launch(ctx, in, o, caller)
	}
	holder, newest, err := l.host.findHolder(ctx, l.Connection, o.Unique, in.Value, "")
	switch {
	case err != nil:
		return Result{}, err
	case holder != nil:
		o.ID = holder.Run
	default:
		o.Beside = newest
	}
	return l.launch(ctx, in, o, caller)
}

// uniqueName returns the name of an input's work, or "" if the work may be repeated.
func (c Connection) uniqueName(in kit.Input) (string, error) {
	name := in.Unique
	if name == "" && c.Duplicates.Name != nil {
		name = c.Duplicates.Name(in.Value)
	}
	if name == "" {
		return c.Flow.UniqueOf(in.Value)
	}
	return name, nil
}

// isContested reports whether another run may hold a start's name. An id that exists
// asks for that very run, whatever holds the name.
func (l *Launcher) isContested(ctx context.Context, o reins.RunOptions) (bool, error) {
	if o.Unique == "" || o.Again {
		return false, nil
	}
	if o.ID == "" {
		return true, nil
	}
	_, err := l.host.home.Store.Run(ctx, o.ID)
	if errors.Is(err, journal.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// join carries on the run that holds an input's name, and reports whether that run
// answers for the input. It does not if its request turns out to have expired.
func (l *Launcher) join(ctx context.Context, holder *reins.Info, in kit.Input, id string, caller Caller) (_ Result, answers bool, _ error) {
	lapsed := slices.ContainsFunc(holder.Requests, func(p reins.Pending) bool { return time.Now().After(p.Deadline) })
	if !lapsed {
		if err := l.checkRepeat(ctx, holder, in); err != nil {
			return Result{}, false, err
		}
	}
	if holder.Erased {
		note := WhyNoNewRun(in.Name, id, holder)
		if l.Duplicates.Same != nil {
			note += ", as it must if that run had another destination"
		}
		return Result{Info: holder, Source: in.Name, Existing: true, Note: note}, true, nil
	}
	if caller.Stored != nil && !lapsed {
		caller.Stored(holder.Run, true)
	}
	info, err := l.host.resume(ctx, holder, caller)
	if err != nil || lapsed && info.Negative {
		return Result{}, false, err
	}
	if !holder.Status.Ended() { // The run has gone on, and may now show a difference.
		if err := l.checkRepeat(ctx, info, in); err != nil {
			return Result{}, false, err
		}
	}
	return Result{Info: info, Source: in.Name, Existing: true, Note: WhyNoNewRun(in.Name, id, info)}, true, nil
}

// checkRepeat fails, with a way on, if an input differs from that of the run that holds its name.
func (l *Launcher) checkRepeat(ctx context.Context, holder *reins.Info, in kit.Input) error {
	if holder.First != "" { // The name was taken with the input of the series' first run.
		if first, err := l.host.home.Get(ctx, holder.First); err == nil {
			holder = new(*holder)
			holder.Input = first.Input
		}
	}
	err := l.Flow.Repeats(holder, in.Value)
	switch {
	case !errors.Is(err, reins.ErrUniqueTaken):
		return err
	case holder.Status == reins.Failed && !holder.Erased:
		return fmt.Errorf("%w; retry that run to finish its work, or --again starts another, which may repeat its effects", err)
	case holder.Status.Ended():
		return fmt.Errorf("%w; --again starts a run all the same", err)
	}
	return fmt.Errorf("%w; cancel that run to start afresh", err)
}

// A DoubtError says why a run may or may not be doing the same work.
type DoubtError struct{ error }

// findHolder returns a run, other than except, that holds a name for the same work as
// the connection would do. It also returns the id of the newest that holds the name at all.
func (h *Host) findHolder(ctx context.Context, conn Connection, name string, input json.RawMessage, except string) (same *reins.Info, newest string, err error) {
	holders, err := h.home.Holders(ctx, conn.Flow.Name(), name)
	if err != nil {
		return nil, "", err
	}
	holders = slices.DeleteFunc(holders, conn.Flow.NameExpired)
	if len(holders) > 0 {
		newest = holders[0].Run
	}
	if formerName := conn.Duplicates.FormerName; formerName != nil {
		former, err := h.home.Holders(ctx, conn.Flow.Name(), formerName(input))
		if err != nil {
			return nil, "", err
		}
		holders = append(holders, former...)
	}
	var doubt error
	for _, run := range holders {
		if run.Run == except {
			continue
		}
		if conn.Duplicates.Same == nil || run.Erased { // Nothing shows that an erased run's work was other.
			return run, newest, nil
		}
		isSame, err := conn.Duplicates.Same(run, input)
		if err != nil {
			doubt = DoubtError{err}
		} else if isSame {
			return run, newest, nil
		}
	}
	return nil, newest, doubt
}

// checkMove keeps a person from moving a run to settings under which another run has done its work.
func (h *Host) checkMove(ctx context.Context, conn Connection, run *reins.Info) error {
	if conn.Duplicates.Same == nil {
		return nil
	}
	if stays, err := conn.Duplicates.Same(run, run.Input); stays && err == nil {
		return nil
	}
	name, err := conn.uniqueName(kit.Input{Value: run.Input})
	if err != nil || name == "" {
		return err
	}
	other, _, err := h.findHolder(reins.WithTenant(ctx, run.Tenant), conn, name, run.Input, run.Run)
	if other != nil {
		return fmt.Errorf("under these settings it would repeat the work of run %s (%s); put them back, or resolve this run with --fail", other.Run, kit.State(other))
	}
	return err
}

// workOf returns the name under which a retry or a fork takes on a stored run's work.
// Work that has no name gets one, so that the run and its forks still see each other.
func (c Connection) workOf(run *reins.Info) (string, error) {
	name, err := c.uniqueName(kit.Input{Value: run.Input})
	return cmp.Or(name, "fork of "+run.Run), err
}

// WhyNoNewRun is the note on an input that got a run which existed. id is the one that was asked for.
func WhyNoNewRun(input, id string, run *reins.Info) string {
	how, advice := "has already taken this on", "; --again starts one"
	switch {
	case run.Erased:
		how += " and has since been erased"
	case run.Run == id:
		how, advice = "already exists", ""
	case run.Status == reins.Failed:
		advice = "; retry it to continue from the step that failed"
	case !run.Status.Ended():
		advice = "; cancel it to start afresh"
	}
	return fmt.Sprintf("%s: run %s %s, so no new one was started%s", input, run.Run, how, advice)
}
