package agui

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/events"
	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/types"

	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/replies"
)

// addText sends what an event adds to the run's replies. Unless it is new, it is only noted.
func (tr *translator) addText(e api.Event, isNew bool) error {
	changed, err := tr.replies.Add(e)
	for _, r := range changed {
		tr.lastReply, tr.conversed = r.Text, tr.conversed || !r.Aside
		if isNew {
			tr.showReply(r)
		}
	}
	if replies.Ends(e) {
		tr.endReplies(e.Address)
	}
	return err
}

// showReply brings the client's copy of a reply up to date. The message's id is the same in
// every turn, so a client that follows a run again is sent only what it lacks.
func (tr *translator) showReply(r replies.Reply) {
	id := tr.messageID(r)
	held := tr.transcript.texts[id]
	if !r.Replaced && strings.HasPrefix(held, r.Text) {
		return
	}
	rest, extends := strings.CutPrefix(r.Text, held)
	if !extends {
		tr.takeBack(id)
		id = tr.messageID(r)
	}
	if rest == "" {
		return
	}
	if _, isOpen := tr.writing[id]; !isOpen {
		tr.writing[id] = r.Address
		tr.startMessage(id)
	}
	tr.send(events.NewTextMessageContentEvent(id, rest))
	tr.transcript.setText(id, r.Text)
}

// takeBack removes a message from the client. The protocol's only way to do so is a snapshot of all the others.
func (tr *translator) takeBack(id string) {
	tr.endReply(id)
	tr.transcript.remove(id)
	if snapshot, ok := tr.transcript.snapshot(); ok {
		tr.out.SendJSON("", snapshot)
		return
	}
	tr.send(custom("replaced", map[string]any{"messageId": id}))
	tr.abandoned[id] = true
}

// messageID passes over the ids of messages that could not be removed, so that no new text is joined to theirs.
func (tr *translator) messageID(r replies.Reply) string {
	id := tr.run + "/" + r.ID
	for tr.abandoned[id] {
		id += "+"
	}
	return id
}

func (tr *translator) endReply(id string) {
	if _, isOpen := tr.writing[id]; isOpen {
		delete(tr.writing, id)
		tr.send(events.NewTextMessageEndEvent(id))
	}
}

// endReplies ends the open messages of the step at an address.
func (tr *translator) endReplies(address string) {
	for _, id := range slices.Sorted(maps.Keys(tr.writing)) {
		if tr.writing[id] == address {
			tr.endReply(id)
		}
	}
}

func (tr *translator) startMessage(id string) {
	tr.send(events.NewTextMessageStartEvent(id, events.WithRole(string(types.RoleAssistant))))
}

// sendClosing sends the message that ends a turn.
func (tr *translator) sendClosing(text string) {
	id := fmt.Sprint(tr.turn, "/closing")
	tr.startMessage(id)
	tr.send(events.NewTextMessageContentEvent(id, text), events.NewTextMessageEndEvent(id))
}
