package a2a

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/replies"
)

// stream emits a run as a task, and then what happens to it, until enough returns true.
func (c *call) stream(ctx context.Context, run api.Run, enough func(api.Run) bool, emit func(a2a.Event) bool) error {
	if !emit(c.task(run)) || enough(run) {
		return nil
	}
	// A stream may idle for days, so it keeps none of the run's values.
	named := api.Run{Info: reins.Info{Run: run.Run, First: run.First, Requester: run.Requester, Thread: run.Thread, Events: run.Events}}
	for {
		next, err := c.streamRun(ctx, named, enough, emit)
		if next == "" || err != nil {
			return err
		}
		named.Run, named.First, named.Events = next, string(taskOf(named)), 0
	}
}

// streamRun is [call.stream] for one run of a series, after the events that named has.
// It returns the id of the run that the stream goes on with, if there is one.
func (c *call) streamRun(ctx context.Context, named api.Run, enough func(api.Run) bool, emit func(a2a.Event) bool) (next string, _ error) {
	sent := named.Events // The client knows of the events up to this index.
	after, reply := sent, draft{replies: replies.NewReader(named.Run)}
	if c.Converses(c.flow) { // The client may have come in the middle of a reply.
		after = 0
	}
	for e, err := range c.Events(ctx, named.Run, after, true) {
		if err == nil {
			err = reply.add(e)
		}
		switch {
		case err != nil:
			return "", err
		case e.Index >= sent && !reply.flush(named, emit):
			return "", nil
		case e.Kind == reins.RunDone && e.Next != "":
			return e.Next, nil
		case e.Index <= sent:
			continue
		case isProgress(e.Kind) && !emit(progress(named, e)):
			return "", nil
		case !runview.PausesOrEnds(e.Kind):
			continue
		}
		run, err := c.get(ctx, a2a.TaskID(named.Run))
		if err != nil {
			return "", err
		}
		if run.AtRest() && run.Run == named.Run {
			sent = run.Events
		}
		if !emitChanges(c.task(run), emit) || enough(run) {
			return "", nil
		}
	}
	run, err := c.Get(ctx, named.Run) // It may have renewed itself before the stream began.
	return run.Next, err
}

// isProgress reports whether a client is sent an update for an event of this kind.
func isProgress(kind reins.EventKind) bool {
	switch kind {
	case reins.StepStarted, reins.StepFinished, reins.StepFailed, reins.Retrying, reins.RequestClosed, reins.Resolved:
		return true
	default:
		return false
	}
}

// progress returns the update for an event. It uses only fields that every caller may see.
func progress(run api.Run, e api.Event) a2a.Event {
	text := a2a.NewTextPart(fmt.Sprint(e.Address, ": ", e.Kind))
	return &a2a.TaskStatusUpdateEvent{
		TaskID: taskOf(run), ContextID: contextOf(run),
		Status:   a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: &e.Time, Message: agentMessage(run, e.Index, text)},
		Metadata: map[string]any{"event": string(e.Kind), "address": e.Address},
	}
}

func emitChanges(t *a2a.Task, emit func(a2a.Event) bool) bool {
	for _, artifact := range t.Artifacts {
		if !emit(&a2a.TaskArtifactUpdateEvent{TaskID: t.ID, ContextID: t.ContextID, Artifact: artifact, LastChunk: true}) {
			return false
		}
	}
	return emit(&a2a.TaskStatusUpdateEvent{TaskID: t.ID, ContextID: t.ContextID, Status: t.Status, Metadata: t.Metadata})
}
