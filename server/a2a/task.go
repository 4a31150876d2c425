package a2a

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/model"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// contextMark begins the last line of the requester's reason, if a client chose the task's context.
const contextMark = "A2A context "

// contextOf returns the context that the run's first message named, or else its thread, or else its id.
func contextOf(run api.Run) string {
	if run.Requester != nil {
		reason := run.Requester.Reason
		if id, named := strings.CutPrefix(reason[strings.LastIndexByte(reason, '\n')+1:], contextMark); named {
			return id
		}
	}
	return cmp.Or(run.Thread, string(taskOf(run)))
}

// taskOf returns the id of a run's task, which is that of the first run in its series.
func taskOf(run api.Run) a2a.TaskID { return a2a.TaskID(cmp.Or(run.First, run.Run)) }

func isTyped(p reins.Pending) bool { return p.Schema != nil }

// stateOf uses auth-required for whatever waits on a person, which is neither an
// end nor anything that the client can supply.
func stateOf(run api.Run) a2a.TaskState {
	switch {
	case run.Succeeded():
		return a2a.TaskStateCompleted
	case run.Next != "":
		return a2a.TaskStateWorking
	case run.Status == reins.Done:
		return a2a.TaskStateRejected
	case run.Status == reins.Failed:
		return a2a.TaskStateFailed
	case run.Status == reins.Cancelled:
		return a2a.TaskStateCanceled
	case !run.AtRest():
		return a2a.TaskStateWorking
	case run.Status == reins.Waiting && slices.ContainsFunc(run.Requests, isTyped):
		return a2a.TaskStateInputRequired
	}
	return a2a.TaskStateAuthRequired
}

// task shows a run from which the server has already withheld what it must.
func (c *call) task(run api.Run) *a2a.Task {
	t := &a2a.Task{
		ID: taskOf(run), ContextID: contextOf(run), Metadata: metadataOf(run),
		Status: a2a.TaskStatus{State: stateOf(run), Timestamp: &run.Updated},
	}
	if run.AtRest() {
		parts := []*a2a.Part{a2a.NewTextPart(c.explain(run))}
		var requests []request
		for _, p := range run.Requests {
			requests = append(requests, request{Pending: p, MayAnswer: c.MayDecide(p)})
		}
		if requests != nil {
			parts = append(parts, dataPart(map[string]any{"requests": requests}))
		}
		t.Status.Message = agentMessage(run, run.Events, parts...)
	}
	if parts := outputOf(run); parts != nil {
		t.Artifacts = []*a2a.Artifact{{ID: outputID, Name: run.Outcome, Parts: parts}}
	}
	return t
}

func metadataOf(run api.Run) map[string]any {
	metadata := map[string]any{
		"status": string(run.Status), "outcome": run.Outcome, "model": run.Model, "code": string(cmp.Or(run.Err, &reins.Error{}).Code),
		"withheld": run.Withheld, "existing": run.Existing,
	}
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == "" || value == false })
	return metadata
}

// agentMessage returns a message whose id is the same whenever the run is read at that event.
func agentMessage(run api.Run, event int, parts ...*a2a.Part) *a2a.Message {
	return &a2a.Message{ID: fmt.Sprint(run.Run, "-", event), TaskID: taskOf(run), ContextID: contextOf(run), Role: a2a.MessageRoleAgent, Parts: parts}
}

func dataPart(v any) *a2a.Part { return &a2a.Part{Content: a2a.Data{Value: v}, MediaType: jsonType} }

func outputOf(run api.Run) (parts []*a2a.Part) {
	if run.Status != reins.Done || run.Next != "" {
		return nil
	}
	var text string
	if len(run.Output) > 0 && run.Output[0] == '"' && json.Unmarshal(run.Output, &text) == nil {
		return []*a2a.Part{a2a.NewTextPart(text)}
	}
	if run.Summary != "" {
		parts = append(parts, a2a.NewTextPart(run.Summary))
	}
	if len(run.Output) > 0 && string(run.Output) != "null" { // Clients take null for a part with no content.
		parts = append(parts, dataPart(run.Output))
	}
	return parts
}

type request struct {
	reins.Pending
	MayAnswer bool `json:"may_answer"`
}

// explain says in words why a run is at rest.
func (c *call) explain(run api.Run) string {
	text := run.Standing()
	add := func(format string, args ...any) { text += "\n" + strings.TrimSpace(fmt.Sprintf(format, args...)) }
	if run.Negative && run.Summary != "" { // A client may not look at a rejected task's artifact.
		add("%s", run.Summary)
	}
	for _, p := range run.Requests {
		switch role := cmp.Or(p.Role, reins.DefaultRole); {
		case !isTyped(p):
			add("%q waits for approval by a person with the role %q, which cannot be given through A2A.\n%s", p.Name, role, p.Summary)
		case c.MayDecide(p):
			add("%q needs an answer that fits %s; send it in a message with this task's id.\n%s", p.Name, p.Schema, p.Summary)
		case role == server.AgentRole && len(p.Needs) == 0:
			add("%q needs an answer from a caller with the role %q.\n%s", p.Name, role, p.Summary)
		default:
			add("%q waits for an answer from a person with the role %q, which cannot be given through A2A.\n%s", p.Name, role, p.Summary)
		}
	}
	if run.Withheld {
		add("The run's data is withheld from this caller.")
	}
	if run.Model == model.Offline.Name() {
		add("No language model is in use: the model %q is plain code.", run.Model)
	}
	return text
}
