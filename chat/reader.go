package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// A Reader works out a turn and its parts from the events of its run. [Stream] and [Read] use
// one, and it is for a caller that follows the events itself.
type Reader struct {
	turn     Turn
	messages []*draft
	speakers map[string][]*draft   // It has each conversation's messages, by their position.
	failures map[string]reins.Code // It has the codes of the steps and calls that have failed, by address.
	effects  effects
	parts    []Part // These are the parts of the event in hand.
}

// A draft is a message that may still change.
type draft struct {
	Message
	text []byte
}

// NewReader returns a reader at the start of a run.
func NewReader(run string) *Reader {
	return &Reader{turn: Turn{Run: run}, speakers: map[string][]*draft{}, failures: map[string]reins.Code{}}
}

// Add takes in the run's next event, and returns the parts that it adds. The next call reuses the list.
func (r *Reader) Add(e reins.Event) ([]Part, error) {
	t := &r.turn
	r.parts = r.parts[:0]
	t.events, t.Updated = e.Index, e.Time
	r.addStatus(e)
	r.effects.add(e)
	switch e.Kind {
	case reins.RunStarted:
		t.Flow, t.Created, t.Requester, t.Input = e.Name, e.Time, e.Decision, runview.Value(e)
		t.thread = reins.Internal(sibling.Key{}).Hidden(e).Talk.Thread
	case reins.RequestOpened:
		request := reins.Internal(sibling.Key{}).PendingOf(t.Run, e)
		t.Requests = append(t.Requests, request)
		r.report(Part{Kind: Asked, Address: e.Address, Request: &request})
	case reins.RequestClosed, reins.RequestDropped:
		r.closeRequest(e)
	case reins.StepFailed, reins.CallFailed:
		r.failures[e.Address] = e.Err.Code
	case reins.StepStarted, reins.CallStarted:
		delete(r.failures, e.Address)
	case reins.Said:
		var line speech.Line
		if err := json.Unmarshal(runview.Value(e), &line); err != nil {
			return nil, fmt.Errorf("run %s: %w: event %d cannot be read: %w", t.Run, journal.ErrDamaged, e.Index, err)
		}
		r.addLine(e, line)
	default:
	}
	return r.parts, nil
}

// Turn returns the turn as it stands.
func (r *Reader) Turn() Turn {
	t := r.turn
	t.Effects, t.Requests, t.Masked = r.effects.list(), slices.Clone(t.Requests), maps.Clone(t.Masked)
	t.Messages = []Message{}
	for _, d := range r.messages {
		if m := d.Message; len(d.text) > 0 || m.Calls != nil || m.Role == model.User {
			m.Text, m.Calls, m.Failure = string(d.text), slices.Clone(m.Calls), r.failures[m.Address]
			t.Messages = append(t.Messages, m)
		}
	}
	return t
}

func (r *Reader) report(p Part) {
	r.turn.Parts++
	p.Index = r.turn.Parts
	r.parts = append(r.parts, p)
}

func (r *Reader) reportOn(d *draft, p Part) {
	p.Message, p.Address, p.Aside = d.ID, d.Address, d.Aside
	r.report(p)
}

func (r *Reader) addStatus(e reins.Event) {
	t, status := &r.turn, runview.StatusAfter(e.Kind)
	if status == reins.Running && t.Status == reins.Running {
		return
	}
	t.Status, t.Err = status, nil
	switch e.Kind {
	case reins.RunDone:
		t.Outcome, t.Output = e.Name, runview.Value(e)
	case reins.RunWaiting, reins.RunParked:
		t.Waited, t.Err = true, e.Err
	case reins.RunDelayed:
		t.Err = e.Err
	case reins.RunFailed, reins.RunCancelled:
		t.Err, t.Requests = e.Err, nil
	default:
	}
	r.report(Part{Kind: Status, Status: status, Err: t.Err, Text: t.Outcome})
}

func (r *Reader) closeRequest(e reins.Event) {
	t := &r.turn
	i := slices.IndexFunc(t.Requests, func(p reins.Pending) bool { return p.ID == e.Request })
	if i < 0 {
		return
	}
	r.report(Part{Kind: Decided, Address: e.Address, Request: new(t.Requests[i]), Text: cmp.Or(runview.Arm(e), "withdrawn")})
	t.Requests = slices.Delete(t.Requests, i, i+1)
}

func (r *Reader) addLine(e reins.Event, line speech.Line) {
	switch e.Name {
	case speech.Summarised:
		r.turn.summary = line.Summary
	case speech.Masked:
		if r.turn.Masked == nil {
			r.turn.Masked = map[string]string{}
		}
		maps.Copy(r.turn.Masked, line.Tokens)
	case speech.Heard:
		d, _ := r.messageOf(e.Address, line)
		isNews := d.Role != model.User || string(d.text) != line.Text
		d.Role, d.text, d.Images, d.Documents = model.User, []byte(line.Text), line.Images, line.Documents
		if isNews {
			r.reportOn(d, Part{Kind: Heard, Text: line.Text})
		}
	case speech.Piece, speech.Reply:
		r.addReply(e, line)
	case speech.Result:
		d, _ := r.messageOf(e.Address, line)
		r.addResult(d, line)
	}
}

// messageOf returns the message that a line is about, and those that its speaker said after it.
func (r *Reader) messageOf(address string, line speech.Line) (_ *draft, later []*draft) {
	speaker := address + "#" + line.Speaker
	said := r.speakers[speaker]
	for len(said) <= line.Message {
		d := &draft{Message: Message{ID: speaker + "/" + strconv.Itoa(len(said)), Address: address, Role: model.Assistant, Aside: line.Aside}}
		said, r.messages = append(said, d), append(r.messages, d)
	}
	r.speakers[speaker] = said
	return said[line.Message], said[line.Message+1:]
}

func (r *Reader) addReply(e reins.Event, line speech.Line) {
	d, later := r.messageOf(e.Address, line)
	d.Partial = e.Name == speech.Piece
	keep := min(line.Keep, len(d.text))
	rest := d.text[keep:]
	extends := len(rest) <= len(line.Text) && string(rest) == line.Text[:len(rest)]
	sameCalls := slices.EqualFunc(d.Calls, line.Calls, func(had ToolCall, said model.ToolCall) bool {
		return had.ID == said.ID && had.Name == said.Name && had.Arguments == said.Arguments
	})
	if extends && len(rest) == len(line.Text) && sameCalls { // The step has run again, and says the same.
		return
	}
	for _, outdated := range later {
		if len(outdated.text) > 0 || outdated.Calls != nil {
			outdated.text, outdated.Calls = nil, nil
			r.reportOn(outdated, Part{Kind: Replaced})
		}
	}
	added := len(line.Text) - len(rest)
	d.text = append(d.text[:keep], line.Text...)
	switch {
	case !extends || d.Calls != nil:
		r.reportOn(d, Part{Kind: Replaced, Text: string(d.text)})
	case added > 0:
		r.reportOn(d, Part{Kind: Text, Text: line.Text[len(rest):]})
	}
	d.Calls = nil
	for _, said := range line.Calls {
		call := ToolCall{ID: said.ID, Name: said.Name, Arguments: said.Arguments}
		d.Calls = append(d.Calls, call)
		r.reportOn(d, Part{Kind: Called, Call: &call})
	}
}

func (r *Reader) addResult(d *draft, line speech.Line) {
	if line.Call >= len(d.Calls) {
		return
	}
	call := d.Calls[line.Call]
	call.Answered, call.Result, call.Failed = true, line.Text, line.Failed
	if call != d.Calls[line.Call] {
		d.Calls[line.Call] = call
		r.reportOn(d, Part{Kind: Answered, Call: &call})
	}
}
