package agui

import (
	"encoding/json"
	"slices"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/events"
	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/types"
)

// largestSnapshot bounds the messages that a stream keeps in case it has to send a snapshot.
const largestSnapshot = 1 << 20

// A transcript is what the client has: the messages of its request, and those that it has been sent since.
type transcript struct {
	texts map[string]string // It has the text of each assistant's message, by its id.
	ids   map[string]bool   // It has the ids of the other messages, and of tool calls.

	messages []keptMessage // It is nil once they are over largestSnapshot.
	size     int
}

type keptMessage struct {
	id      string
	encoded json.RawMessage // It is nil for a reply that was sent in this turn, whose text may still grow.
}

func newTranscript(given []message) *transcript {
	t := &transcript{texts: map[string]string{}, ids: map[string]bool{}}
	for _, m := range given {
		if m.Role == types.RoleAssistant {
			t.texts[m.ID] = plain(m.Content)
		}
		for _, call := range m.ToolCalls {
			t.ids[call.ID] = true
		}
		t.keep(m.ID, m.encoded)
	}
	return t
}

func (t *transcript) keep(id string, encoded json.RawMessage) {
	t.ids[id] = true
	t.size += len(id) + len(encoded)
	t.messages = append(t.messages, keptMessage{id: id, encoded: encoded})
	if t.size > largestSnapshot {
		t.messages = nil
	}
}

// add notes a message that has been sent whole.
func (t *transcript) add(m types.Message) {
	encoded, _ := json.Marshal(m) // It holds only texts.
	t.keep(m.ID, encoded)
}

func (t *transcript) setText(id, text string) {
	if !t.ids[id] {
		t.keep(id, nil)
	} else if i := slices.IndexFunc(t.messages, func(m keptMessage) bool { return m.id == id }); i >= 0 {
		t.messages[i].encoded = nil
	}
	t.texts[id] = text
}

func (t *transcript) remove(id string) {
	delete(t.texts, id)
	delete(t.ids, id)
	t.messages = slices.DeleteFunc(t.messages, func(m keptMessage) bool { return m.id == id })
}

// A snapshot is the SDK's event, except that the client's own messages go back as they came.
type snapshot struct {
	Type     events.EventType  `json:"type"`
	Messages []json.RawMessage `json:"messages"`
}

// snapshot reports false if the transcript has grown too large to keep.
func (t *transcript) snapshot() (snapshot, bool) {
	s := snapshot{Type: events.EventTypeMessagesSnapshot, Messages: []json.RawMessage{}}
	for _, m := range t.messages {
		if m.encoded == nil {
			m.encoded, _ = json.Marshal(types.Message{ID: m.id, Role: types.RoleAssistant, Content: t.texts[m.id]})
		}
		s.Messages = append(s.Messages, m.encoded)
	}
	return s, t.size <= largestSnapshot
}
