package cli

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/server/api"
)

// showProgress tells a person what happens, on standard error, until the events
// end. An error in them also reaches the caller that is advancing the run.
func (out *printer) showProgress(events iter.Seq2[reins.Event, error], after int) {
	out.showEvents(func(yield func(api.Event, error) bool) {
		for e, err := range events {
			if !yield(api.Event{Event: e, Value: runview.Value(e)}, err) {
				return
			}
		}
	}, after)
}

func (out *printer) showEvents(events iter.Seq2[api.Event, error], after int) {
	if out.json {
		return
	}
	var t timeline
	for e, err := range events {
		if err != nil || e.Index <= after || e.Address == "" && !isQueued(e.Event) {
			continue
		}
		line := t.describe(audit.Event(e))
		if isQueued(e.Event) { // No step has begun, so nothing else would say why the command is silent.
			line = "waits: " + words.OneLine(e.Err.Message)
		}
		if line != "" {
			out.sayf("  %s", line)
		}
	}
}

func isQueued(e reins.Event) bool {
	return e.Kind == reins.RunDelayed && e.Err != nil && e.Err.Code == reins.ErrQueued
}

// A timeline puts a run's events into words.
type timeline struct {
	started map[string]time.Time
	said    string // the last step that told what it did, which then needs no "done"
	waiting string // the last line about a wait
}

// describe returns one line for an event, or "" for one that adds nothing.
func (t *timeline) describe(e audit.Event) string {
	what := t.what(e)
	if what == "" {
		return ""
	}
	if e.Address == "" {
		return words.OneLine(what)
	}
	return fmt.Sprintf("%-18s %s", e.Address, words.OneLine(what))
}

func (t *timeline) what(e audit.Event) string {
	switch e.Kind {
	case reins.StepStarted, reins.UndoStarted:
		if t.started == nil {
			t.started = map[string]time.Time{}
		}
		t.started[e.Address] = e.Time
		if kind, _ := graph.ParseKind(e.Name); kind.IsEffect() {
			return "started"
		}
	case reins.StepFinished, reins.UndoFinished:
		if t.said != e.Address {
			return "done" + t.took(e.Event)
		}
	case reins.StepFailed, reins.UndoFailed:
		return fmt.Sprintf("failed%s: %s", t.took(e.Event), e.Err.Message)
	case reins.CallStarted:
		if runview.StartsToolCall(e.Event) {
			return "is called with " + glimpse(e)
		}
	case reins.Retrying, reins.Delayed:
		return t.waits(e.Event)
	case reins.InDoubt:
		return "in doubt: " + e.Err.Message
	case reins.Stopped:
		return "stopped"
	case reins.ArmTaken:
		return "→ " + e.Name
	case reins.RaceWon:
		return "won by contender " + e.Name
	case reins.Refreshed:
		return "is too old, and runs again"
	case reins.TimerSet:
		return "sleeps until " + clock(e.Until)
	case reins.RequestOpened:
		return "asks " + e.Request
	case reins.RequestVoted:
		if e.Err != nil {
			return "does not count an approval" + byWhom(e.Decision) + ": " + e.Err.Message
		}
		return "has an approval" + byWhom(e.Decision)
	case reins.RequestClosed:
		return "→ " + e.Name + byWhom(e.Decision)
	case reins.RequestDropped, reins.WaitDropped:
		return "is withdrawn"
	case reins.WaitOpened:
		key := withheldText
		if e.Key != "" {
			key = strconv.Quote(e.Key)
		}
		return fmt.Sprintf("waits for the event %s with the key %s until %s", e.Name, key, clock(e.Until))
	case reins.EventReceived:
		return "→ received" + byWhom(e.Decision)
	case reins.EventRefused:
		return fmt.Sprintf("refuses an event sent%s, and goes on waiting: %s", byWhom(e.Decision), cmp.Or(e.Err, &reins.Error{}).Message)
	case reins.WaitExpired:
		return "→ expired"
	case reins.ChildStarted:
		return fmt.Sprintf("starts %s run %s", e.Name, e.Child)
	case reins.Finalized:
		return "lets the earlier effects stand"
	case reins.Published:
		return "publishes " + glimpse(e)
	case reins.RunMigrated:
		return fmt.Sprintf("run migrated to version %d (%s)%s", e.Version, cmp.Or(e.Summary, "its changes are withheld"), byWhom(e.Decision))
	case reins.Emitted:
		if e.Summary != "" {
			t.said = e.Address
			return e.Summary
		}
		return e.Name + " " + glimpse(e)
	case reins.Resolved:
		return "resolved as " + e.Name + byWhom(e.Decision)
	case reins.RunRetried:
		return "run retried" + byWhom(e.Decision)
	case reins.CancelRequested:
		return "cancel requested" + byWhom(e.Decision)
	default:
		if e.Kind == reins.RunStarted || runview.PausesOrEnds(e.Kind) {
			return runChange(e.Event)
		}
	}
	return ""
}

// waits says why an attempt is put off. Through a long outage it says so once.
func (t *timeline) waits(e reins.Event) string {
	if e.Postponed == nil {
		return "will be tried again: " + e.Err.Message
	}
	line := "waits: " + e.Err.Message
	if !e.Postponed.GivesUp.IsZero() {
		line = fmt.Sprintf("waits until %s at the latest: %s", clock(e.Postponed.GivesUp), e.Err.Message)
	}
	if line == t.waiting {
		return ""
	}
	t.waiting = line
	return line
}

// glimpse gives the start of the value of an event that always has one, unless a server withholds it.
func glimpse(e audit.Event) string {
	if e.Value == nil {
		return withheldText
	}
	return fmt.Sprintf("%.200s", e.Value)
}

func runChange(e reins.Event) string {
	s := strings.Replace(string(e.Kind), "_", " ", 1)
	switch {
	case e.Next != "":
		s = "run renewed as run " + e.Next
	case e.Previous != "":
		s += ", in place of run " + e.Previous
	case e.Parent != "":
		s += " by run " + e.Parent
	case e.Kind == reins.RunDone:
		s += ": " + e.Name
	case e.Err != nil:
		s += ": " + e.Err.Error()
	}
	return s
}

func (t *timeline) took(e reins.Event) string {
	start, ok := t.started[e.Address]
	delete(t.started, e.Address)
	if d := e.Time.Sub(start); ok && d >= time.Millisecond {
		return " after " + d.Round(time.Millisecond).String()
	}
	return ""
}
