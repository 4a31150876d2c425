// Package replies follows the text of agents' replies through a run's events, for the
// protocols that send it among other news of the run.
package replies

import (
	"github.com/reins/reins" //nolint:depguard // this is the server's internal, which is above the engine
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/server/api"
)

// A Reply is a [chat.Message] of an agent, as it stands after a change.
type Reply struct {
	ID, Address string
	Aside       bool
	Text        string // It is all the text so far.
	Replaced    bool   // The change has taken back text, as after a retry.
}

// A Reader keeps the replies of one run and none of its other values, since a stream may idle for days.
type Reader struct {
	parts *chat.Reader
	texts map[string]string
}

// NewReader returns a reader at the start of a run.
func NewReader(run string) *Reader {
	return &Reader{parts: chat.NewReader(run), texts: map[string]string{}}
}

// Add takes in the run's next event, and returns the replies that it changes. An event
// whose value is withheld changes none.
func (r *Reader) Add(e api.Event) (changed []Reply, _ error) {
	if e.Kind != reins.Said || e.Value == nil || e.Name != speech.Piece && e.Name != speech.Reply {
		return nil, nil
	}
	parts, err := r.parts.Add(e.Event)
	for _, p := range parts {
		switch p.Kind {
		case chat.Text:
			r.texts[p.Message] += p.Text
		case chat.Replaced:
			r.texts[p.Message] = p.Text
		default:
			continue
		}
		changed = append(changed, Reply{ID: p.Message, Address: p.Address, Aside: p.Aside, Text: r.texts[p.Message], Replaced: p.Kind == chat.Replaced})
	}
	return changed, err
}

// Ends reports whether an event ends a reply of the step at its address.
func Ends(e api.Event) bool { return e.Kind == reins.Said && e.Name == speech.Reply }
