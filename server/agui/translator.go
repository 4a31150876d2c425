package agui

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/events"
	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/types"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/push"
	"github.com/reins/reins/server/internal/replies"
)

// A translator turns a run's events into the protocol's, and closes every step and
// message that it opens, because clients insist on that. It is not safe for concurrent use.
type translator struct {
	out          *push.Stream
	thread, turn string
	run          string

	steps   map[string]bool   // These steps are open, by address.
	calls   map[string]bool   // These calls to tools have no result yet.
	writing map[string]string // These messages are open. Each has the address of its step.

	transcript *transcript
	abandoned  map[string]bool // The client may still show these messages, which have been replaced.
	replies    *replies.Reader
	lastReply  string
	conversed  bool // An agent has replied on the run's thread.
}

func newTranslator(out *push.Stream, in input, run string) *translator {
	return &translator{
		out: out, thread: in.ThreadID, turn: in.RunID, run: run, transcript: newTranscript(in.Messages), replies: replies.NewReader(run),
		steps: map[string]bool{}, calls: map[string]bool{}, writing: map[string]string{}, abandoned: map[string]bool{},
	}
}

// moveTo goes on with the run that the translator's own has renewed itself as.
func (tr *translator) moveTo(run string) {
	tr.closeAll()
	tr.run, tr.replies = run, replies.NewReader(run)
	tr.send(custom("renewed", map[string]any{"run": run}))
}

func (tr *translator) send(all ...events.Event) {
	for _, e := range all {
		tr.out.SendJSON("", e)
	}
}

func custom(name string, value any) events.Event {
	return events.NewCustomEvent("reins."+name, events.WithValue(value))
}

func (tr *translator) open(run api.Run) {
	tr.send(events.NewRunStartedEvent(tr.thread, tr.turn), custom("run", map[string]any{"run": run.Run, "flow": run.Flow, "existing": run.Existing, "withheld": run.Withheld}))
}

// recall notes an event that an earlier turn has sent.
func (tr *translator) recall(e api.Event) {
	if runview.StartsToolCall(e.Event) {
		tr.calls[e.Address] = true
	} else if e.Kind == reins.CallFinished || e.Kind == reins.CallFailed {
		delete(tr.calls, e.Address)
	}
}

func (tr *translator) add(e api.Event) {
	switch e.Kind {
	case reins.StepStarted:
		tr.startStep(e.Address)
	case reins.StepFinished:
		tr.startStep(e.Address) // Not every kind of step has a start.
		tr.finishStep(e.Address)
	case reins.StepFailed, reins.InDoubt, reins.Stopped, reins.Suspended:
		tr.send(custom(string(e.Kind), e)) // The protocol's steps only ever finish.
		tr.finishStep(e.Address)
	case reins.CallStarted:
		if runview.StartsToolCall(e.Event) && !tr.calls[e.Address] {
			tr.startCall(e)
		}
	case reins.CallFinished, reins.CallFailed:
		tr.finishCall(e)
	case reins.Retrying, reins.Emitted, reins.RequestVoted, reins.RequestClosed, reins.UndoFinished, reins.UndoFailed:
		tr.send(custom(string(e.Kind), e))
	default:
	}
}

func (tr *translator) startStep(address string) {
	if !tr.steps[address] {
		tr.steps[address] = true
		tr.send(events.NewStepStartedEvent(address))
	}
}

func (tr *translator) finishStep(address string) {
	tr.endReplies(address)
	if tr.steps[address] {
		delete(tr.steps, address)
		tr.send(events.NewStepFinishedEvent(address))
	}
}

func (tr *translator) callID(address string) string { return tr.run + "/" + address }

// startCall works from the events and not from what is said, since a caller who may not see the run's data gets only those.
func (tr *translator) startCall(e api.Event) {
	tr.calls[e.Address] = true
	id, arguments := tr.callID(e.Address), string(e.Value)
	if arguments == "" { // The arguments are withheld.
		arguments = "{}"
	}
	if tr.transcript.ids[id] {
		return
	}
	name := runview.ToolName(e.Address)
	tr.send(events.NewToolCallStartEvent(id, name), events.NewToolCallArgsEvent(id, arguments), events.NewToolCallEndEvent(id))
	call := types.ToolCall{ID: id, Type: types.ToolCallTypeFunction, Function: types.FunctionCall{Name: name, Arguments: arguments}}
	tr.transcript.add(types.Message{ID: id, Role: types.RoleAssistant, ToolCalls: []types.ToolCall{call}}) // A client makes such a message.
}

func (tr *translator) finishCall(e api.Event) {
	if !tr.calls[e.Address] {
		return
	}
	delete(tr.calls, e.Address)
	content := plain(e.Value)
	if e.Err != nil {
		content = fmt.Sprintf("Error (%s): %s", e.Err.Code, e.Err.Message)
	} else if e.Value == nil {
		content = "(withheld)"
	}
	call := tr.callID(e.Address)
	if id := call + "/result"; !tr.transcript.ids[id] {
		tr.send(events.NewToolCallResultEvent(id, call, content))
		tr.transcript.add(types.Message{ID: id, Role: types.RoleTool, ToolCallID: call, Content: content})
	}
}

// plain returns the text of a JSON string, and any other value as it is.
func plain(value json.RawMessage) string {
	var text string
	if len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

func (tr *translator) closeAll() {
	for _, id := range slices.Sorted(maps.Keys(tr.writing)) {
		tr.endReply(id)
	}
	for _, address := range slices.Sorted(maps.Keys(tr.steps)) {
		tr.finishStep(address)
	}
}
