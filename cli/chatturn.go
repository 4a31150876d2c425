package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

// This file has how a chat stays with one turn.

// An advance moves a turn on, and returns when that has paused or ended.
type advance func(context.Context) (api.Run, error)

// attend stays with a turn until it has ended, or waits for something that is not to be had here.
// The turn is cancelled if interrupted ends first.
func (c *chatSession) attend(ctx, interrupted context.Context, view *turnView, next advance) (err error) {
	for next != nil {
		if err := c.follow(ctx, interrupted, view, next); err != nil {
			return err
		}
		next, err = c.askApproval(ctx, interrupted, view)
		if err != nil {
			return err
		}
	}
	c.conclude(view)
	return nil
}

// follow shows a turn's parts while it advances.
func (c *chatSession) follow(ctx, interrupted context.Context, view *turnView, next advance) error {
	defer view.endLine()
	before := view.run
	cancelled := make(chan error, 1)
	spare := context.AfterFunc(interrupted, func() {
		_, err := c.order(ctx, bulk.Cancel, before)
		cancelled <- err
	})
	var run api.Run
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		run, failure = c.advanceFully(ctx, interrupted, next)
	}()
	for part, err := range c.place().Parts(ctx, before.Run, chat.Watch{After: view.seen, ToEnd: true, Until: done}) {
		if err != nil { // The parts are read again below, which reports a failure that lasts.
			break
		}
		view.show(part)
	}
	<-done
	if !spare() {
		err := <-cancelled
		if err != nil && !errors.Is(err, journal.ErrFinished) {
			return fmt.Errorf("the turn could not be cancelled: %w", err)
		}
		run, failure = c.place().Run(ctx, before.Run)
	}
	if failure != nil {
		return failure
	}
	return c.catchUp(ctx, view, run)
}

const (
	// longestPause is the longest timer that a chat stays for. The thread is busy for as long.
	longestPause = time.Minute
	// ownerRecheck is how often a chat looks at a turn that another process is advancing.
	ownerRecheck = 250 * time.Millisecond
)

// advanceFully advances a turn, and stays while it is running elsewhere or is about to go on by itself.
func (c *chatSession) advanceFully(ctx, interrupted context.Context, next advance) (api.Run, error) {
	run, err := next(ctx)
	for err == nil && goesOnSoon(&run.Info) {
		select {
		case <-ctx.Done():
			return run, ctx.Err()
		case <-interrupted.Done():
			return run, nil
		case <-time.After(max(time.Until(run.Wake), ownerRecheck)):
		}
		run, err = c.order(ctx, bulk.Resume, run)
	}
	return run, err
}

func goesOnSoon(run *reins.Info) bool {
	onlySleeps := run.Status == reins.Waiting && !run.Wake.IsZero() && len(run.Requests)+len(run.Waits)+len(run.Children) == 0
	return run.Status == reins.Running || onlySleeps && time.Until(run.Wake) <= longestPause
}

func (c *chatSession) order(ctx context.Context, action bulk.Action, run api.Run) (api.Run, error) {
	o := bulk.Order{Action: action, Decision: c.request.Requester}
	o.Runs = []string{run.Run}
	return c.place().Apply(ctx, o, run)
}

// catchUp shows the parts that a turn has had up to where its run now stands.
func (c *chatSession) catchUp(ctx context.Context, view *turnView, now api.Run) error {
	defer view.endLine()
	run := view.run.Run
	view.run = now
	if view.ended {
		return nil
	}
	last := 0 // The stream of a turn that has ended ends by itself.
	if !now.Status.Ended() {
		turn, err := c.readTurn(ctx, run)
		if err != nil || turn.Parts <= view.seen {
			return err
		}
		last = turn.Parts
	}
	for part, err := range c.place().Parts(ctx, run, chat.Watch{After: view.seen, ToEnd: true}) {
		if err != nil {
			return err
		}
		view.show(part)
		if part.Index == last {
			break
		}
	}
	return nil
}

// readTurn returns a turn of the chat's thread. It is nearly always the newest.
func (c *chatSession) readTurn(ctx context.Context, run string) (chat.Turn, error) {
	for page := (chat.Page{Limit: 1}); ; page.Limit = turnsSearched {
		got, err := c.place().Thread(ctx, c.request.Thread, page)
		if i := slices.IndexFunc(got.Turns, func(t api.ThreadTurn) bool { return t.Run == run }); i >= 0 {
			return got.Turns[i].Turn, nil
		}
		if err != nil || got.Earlier == "" {
			return chat.Turn{}, err
		}
		page.Before = got.Earlier
	}
}

// showNews shows what has become of the waiting turns, which others may have decided meanwhile.
func (c *chatSession) showNews(ctx context.Context) error {
	for _, view := range slices.Clone(c.open) {
		now, err := c.place().Run(ctx, view.run.Run)
		if err != nil {
			return err
		}
		if now.Events == view.run.Events || now.Status == reins.Running {
			continue
		}
		view.note("the earlier turn %s has gone on", now.Run)
		if err := c.catchUp(ctx, view, now); err != nil {
			return err
		}
		c.conclude(view)
	}
	return nil
}

// conclude says where a turn stands, if its reply has not.
func (c *chatSession) conclude(view *turnView) {
	run := &view.run.Info
	c.warnIfOffline(run)
	if run.Status.Ended() {
		c.open = slices.DeleteFunc(c.open, func(v *turnView) bool { return v == view })
	}
	if run.Status.Ended() && !c.asks { // A person has seen each turn, and a script has only the exit code.
		c.judge(run)
	}
	switch {
	case c.json:
	case run.Status == reins.Done:
		view.showResult()
	case run.Status == reins.Waiting && len(run.Requests) > 0 && len(run.Requests) == view.countAsked():
		for _, p := range run.Requests {
			view.note("it waits for %[1]s: type /pending, or use \"%[2]s approve %[1]s\"", p.ID, c.command())
		}
	default:
		c.sayf("%s", indent(c.describeShown(run, view.run.Withheld)))
	}
}

// askApproval puts a turn's next approval to the person at the terminal. It returns how
// the turn then advances, or nil if it does not.
func (c *chatSession) askApproval(ctx, interrupted context.Context, view *turnView) (advance, error) {
	for _, p := range view.run.Requests {
		isShown := p.Digest != "" // A server withholds the evidence from those who may not decide.
		if !c.asks || interrupted.Err() != nil || p.Schema != nil || !isShown || slices.Contains(view.asked, p.ID) {
			continue
		}
		view.asked = append(view.asked, p.ID)
		p.Address = p.Name // The address of a tool's call is mostly digests.
		c.sayf("%s", indent(strings.TrimSpace(describeEvidence(p))))
		answer, err := c.readAnswer(ctx, interrupted)
		switch {
		case interrupted.Err() != nil: // Following the turn cancels it.
			return func(context.Context) (api.Run, error) { return view.run, nil }, nil
		case err != nil:
			return nil, err
		case answer != "later":
			return c.decide(view, p, answer == "yes"), nil
		}
	}
	return nil, nil
}

// readAnswer returns yes, no or later.
func (c *chatSession) readAnswer(ctx, interrupted context.Context) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(interrupted, cancel)()
	c.lines.setAside()
	for {
		c.prompt("  Approve? (yes, no or later) ")
		line, err := c.lines.fresh(ctx)
		if err != nil {
			c.prompt("\n")
			return "", err
		}
		given := strings.ToLower(strings.TrimSpace(line))
		for _, answer := range []string{"yes", "no", "later"} {
			if given == answer || given == answer[:1] {
				return answer, nil
			}
		}
	}
}

// decide returns the advance that approves or refuses the very evidence that was shown. A decision
// that is not allowed, or comes too late, leaves the turn as it is.
func (c *chatSession) decide(view *turnView, p reins.Pending, approve bool) advance {
	before, verdict, decide := view.run, api.Verdict{Reason: c.request.Requester.Reason, Saw: p.Digest}, c.place().Reject
	if approve {
		decide = c.place().Approve
	}
	return func(ctx context.Context) (api.Run, error) {
		run, err := decide(ctx, before, p.ID, verdict)
		if err != nil && ctx.Err() == nil {
			c.sayf("  [%v]", err)
			return c.place().Run(ctx, before.Run)
		}
		for _, open := range run.Requests {
			if open.ID == p.ID {
				c.sayf("  [it has %d of the %d approvals that it needs]", len(open.Approvals), open.People())
			}
		}
		return run, err
	}
}
