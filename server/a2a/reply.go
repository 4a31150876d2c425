package a2a

import (
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/replies"
)

// outputID is that of a task's one artifact.
const outputID = "output"

// A draft is a task's artifact while its run goes on: the newest reply on the thread. The
// run's output replaces it, so a client that has followed a task ends with what GetTask gives.
type draft struct {
	replies    *replies.Reader
	text, sent string
}

func (d *draft) add(e api.Event) error {
	changed, err := d.replies.Add(e)
	for _, r := range changed {
		if !r.Aside {
			d.text = r.Text
		}
	}
	return err
}

// flush emits what the client lacks, and reports whether it wants more.
func (d *draft) flush(run api.Run, emit func(a2a.Event) bool) bool {
	if d.text == d.sent {
		return true
	}
	rest, extends := strings.CutPrefix(d.text, d.sent)
	update := &a2a.TaskArtifactUpdateEvent{
		TaskID: taskOf(run), ContextID: contextOf(run), Append: extends && d.sent != "",
		Artifact: &a2a.Artifact{ID: outputID, Parts: []*a2a.Part{a2a.NewTextPart(rest)}},
	}
	d.sent = d.text
	return emit(update)
}
