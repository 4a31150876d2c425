package telemetry

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// errInterrupted is the error of an attempt that has no recorded result.
const errInterrupted reins.Code = "interrupted"

// A timeline pairs a run's events into spans. Which spans there are, and which
// event opens and ends each, follows from the events alone, so that every process
// agrees on it.
type timeline struct {
	flow, centre, model string
	origin              trace.SpanContext
	negative            bool
	thread              string // It is the thread's id. Its name may be a person's, and is never exported.
	// These are the ids of the run that started this one, and of those before and after it in a series.
	parent, previous, next string
	status                 reins.Status

	root, parked    *span
	attempts, waits map[string]*span  // These spans are in progress, by address.
	unsettled       map[string]string // It holds the op of each call that was cut off or is in doubt.
	turns           map[string]int    // It counts each agent's turns, by address.
	hasCalls        bool

	traced bool    // Spans are wanted for this run.
	ended  []*span // These have ended since the run last paused.
	meters *meters // It is nil while earlier events are read.
}

func newTimeline(flow string, traced bool) *timeline {
	return &timeline{
		flow: flow, traced: traced,
		attempts: map[string]*span{}, waits: map[string]*span{}, unsettled: map[string]string{}, turns: map[string]int{},
	}
}

// takeOver marks the attempts in progress as interrupted, because the process that began them has gone.
func (t *timeline) takeOver() {
	for _, s := range t.attempts {
		s.interrupted = !s.suspended
	}
}

func (t *timeline) add(e reins.Event) {
	if t.parked != nil {
		t.finish(t.parked, e)
		t.parked = nil
	}
	t.meters.counted(t, e)
	switch {
	case runview.StartsAttempt(e.Kind):
		t.startAttempt(e)
	case runview.EndsAttempt(e.Kind):
		t.endAttempt(e)
	case runview.Ends(e.Kind):
		t.endRun(e)
	default:
		t.addOther(e)
	}
}

// addOther takes in an event that neither starts nor ends an attempt, nor ends the run.
func (t *timeline) addOther(e reins.Event) {
	switch e.Kind {
	case reins.RunRetried: // The run's first span has ended, so it goes on in another of the same trace.
		retries := t.root.retries + 1
		t.root = t.open(opWorkflow, nil, e)
		t.root.retries = retries
		t.root.decided(e)
	case reins.RunStarted:
		t.root = t.open(opWorkflow, nil, e)
		t.centre = cmp.Or(e.Centre, t.flow)
		t.model = e.Model
		t.parent, t.previous = e.Parent, e.Previous
		t.thread = reins.Internal(sibling.Key{}).Hidden(e).Talk.Thread
		t.origin = parseOrigin(e.Trace)
		t.traced = t.traced && t.origin.IsSampled()
		t.meters.started(t)
	case reins.RunWaiting, reins.RunParked:
		t.pause(e)
	case reins.RunDelayed: // What is in progress goes on later, and is not cut off.
		for _, s := range t.attempts {
			s.suspend()
		}
	case reins.Suspended:
		t.attempt(e.Address, e).suspend()
	case reins.CalledOutside:
		s := t.attempt(e.Address, e)
		s.outside++
		s.extendTo(e.Time)
		t.meters.calledOutside(t, s, e.Name)
	case reins.ArmTaken:
		t.instant(opSwitch, e)
	case reins.RaceWon:
		for _, s := range t.waits { // A timer that loses has no event of its own.
			if s.op == opSleep && address.Within(s.address, e.Address) {
				t.abandon(s, e)
			}
		}
		t.instant(opRace, e)
	case reins.CancelRequested:
		t.instant(opCancel, e)
	case reins.Resolved:
		t.model = cmp.Or(e.Model, t.model)
		t.instant(opResolve, e)
	case reins.TimerSet:
		t.wait(opSleep, e)
	case reins.RequestOpened:
		t.wait(opWait, e)
	case reins.RequestVoted, reins.RequestClosed, reins.RequestDropped, reins.TimerFired,
		reins.EventReceived, reins.EventRefused, reins.WaitExpired, reins.WaitDropped:
		t.answer(e)
	case reins.WaitOpened:
		t.wait(opEvent, e)
	case reins.ChildStarted:
		t.attempt(e.Address, e).child = e.Child
	case reins.Finalized:
		t.instant(opFinalize, e)
	case reins.RunMigrated:
		t.model = e.Model
		t.instant(opMigrate, e)
	default:
	}
}

func (t *timeline) open(op string, parent *span, e reins.Event) *span {
	return &span{op: op, address: e.Address, index: e.Index, parent: parent, start: e.Time, end: e.Time}
}

// finish ends a span with an event.
func (t *timeline) finish(s *span, e reins.Event) {
	s.extendTo(e.Time)
	t.close(s)
}

// close ends a span at the time of its latest event.
func (t *timeline) close(s *span) {
	for call := range s.calls {
		t.interrupt(call, nil)
	}
	if t.attempts[s.address] == s {
		delete(t.attempts, s.address)
		delete(s.parent.calls, s)
	}
	t.meters.ended(t, s)
	if t.traced {
		t.ended = append(t.ended, s)
	}
}

// interrupt ends an attempt that has no result, for a reason if one is known.
func (t *timeline) interrupt(s *span, why *reins.Error) {
	if s.op == opChat || s.op == opTool {
		t.unsettled[s.address] = s.op
	}
	if s.suspended {
		s.stopped = true
	} else {
		s.interrupted = s.interrupted || why == nil
		s.err = cmp.Or(why, &reins.Error{Code: errInterrupted})
	}
	t.close(s)
}

func (t *timeline) instant(op string, e reins.Event) {
	s := t.open(op, t.root, e)
	s.decided(e)
	s.version = e.Version
	t.close(s)
}

// attempt returns the attempt in progress at an address. There may be none, as when
// a budget refuses a call or a person settles an effect, and then it opens one.
func (t *timeline) attempt(at string, e reins.Event) *span {
	if s := t.attempts[at]; s != nil {
		return s
	}
	op, parent := opStep, t.root
	if address.IsCall(at) {
		op = cmp.Or(t.unsettled[at], opCall)
		parent = t.attempt(address.Caller(at), e)
	} else if address.IsUndo(at) {
		op = opUndo
	}
	s := t.open(op, parent, e)
	s.address, s.unopened, s.model = at, true, t.model
	t.attempts[at] = s
	if parent != t.root {
		if parent.calls == nil {
			parent.calls = map[*span]bool{}
		}
		parent.calls[s] = true
	}
	return s
}

func (t *timeline) startAttempt(e reins.Event) {
	if s := t.attempts[e.Address]; s != nil && !s.suspended {
		t.interrupt(s, nil)
	}
	s := t.attempt(e.Address, e)
	s.name, s.retries = e.Name, e.Retries
	s.suspended, s.unopened = false, false
	s.extendTo(e.Time)
	runview.Charge(&s.spend, e)
	switch {
	case runview.StartsModelCall(e):
		t.hasCalls = true
		s.op, s.model, s.callStart = opChat, cmp.Or(e.Spend.Model, t.model), e.Index
	case runview.StartsToolCall(e):
		t.hasCalls = true
		s.op, s.asked = opTool, askedFor(s)
	}
}

// askedFor returns the model's request for a tool call, or nil if it cannot be identified.
// The key of an effect has no position, only the tool's name.
func askedFor(tool *span) (asked *model.ToolCall) {
	reply := tool.parent.reply
	if reply == nil {
		return nil
	}
	const longestTurn = 9 // A turn has at most this many digits. An effect's key starts with a longer digest.
	_, wholeKey := address.CutCall(tool.address)
	key := strings.Split(wholeKey, ".")
	for i, call := range reply.Message.Calls {
		switch {
		case call.Name != tool.tool():
		case len(key) == 3 && len(key[0]) <= longestTurn:
			if key[1] == strconv.Itoa(i) {
				return &call
			}
		case asked != nil:
			return nil
		default:
			asked = &call
		}
	}
	return asked
}

func (t *timeline) endAttempt(e reins.Event) {
	if e.Kind == reins.Retrying && t.attempts[e.Address] == nil {
		return // An attempt that was in doubt turns out to have done nothing.
	}
	s := t.attempt(e.Address, e)
	s.err, s.writes = e.Err, e.Writes()
	s.stopped = e.Kind == reins.Stopped
	runview.Charge(&s.spend, e)
	if s.op == opChat && e.Kind == reins.CallFinished {
		t.turns[s.parent.address]++
		if t.traced && json.Unmarshal(runview.Value(e), &s.reply) == nil {
			s.parent.reply = s.reply
		}
	}
	t.finish(s, e)
	if e.Kind == reins.InDoubt {
		t.unsettled[s.address] = s.op
		return
	}
	delete(t.unsettled, s.address)
	if turns := t.turns[s.address]; turns > 0 {
		delete(t.turns, s.address)
		t.meters.looped(t, s, turns)
	}
}

// pause ends the attempts that a paused run cannot have in progress.
func (t *timeline) pause(e reins.Event) {
	for _, s := range t.attempts {
		if s.parent == t.root && !s.suspended {
			t.interrupt(s, e.Err)
		}
	}
	if e.Kind == reins.RunParked {
		t.parked = t.open(opParked, t.root, e)
		t.parked.address, t.parked.err = e.Err.Address, e.Err
	}
}

func (t *timeline) endRun(e reins.Event) {
	for _, s := range t.attempts {
		if s.parent == t.root {
			t.interrupt(s, nil)
		}
	}
	for _, s := range t.waits {
		t.abandon(s, e)
	}
	t.status, t.negative, t.next = runview.StatusAfter(e.Kind), e.Negative, e.Next
	t.root.arm, t.root.err = e.Name, e.Err
	t.finish(t.root, e)
}
