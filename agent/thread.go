package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// History says what an agent has to do with the thread of its run.
type History string

// The choices for [Agent.History]. In a run that is in no thread, there are no earlier turns.
const (
	// Thread has the agent see the earlier turns, and add its message, its tool calls and its
	// answer to the thread. Package chat streams them as they come.
	Thread History = "thread"
	// ReadThread has the agent see the earlier turns and add nothing, as one that only routes.
	ReadThread History = "read"
)

func (h History) check() error {
	if h != "" && h != Thread && h != ReadThread {
		return fmt.Errorf("its History is %q, which is neither Thread nor ReadThread", string(h))
	}
	return nil
}

// withSummaries returns a step's budget with the turns that its summaries may take. Without
// those, a tight budget would fail every turn of a thread once that had grown long.
func (h History) withSummaries(b reins.Budget) reins.Budget {
	if h != "" {
		b.Turns += summaryTurns
	}
	return b
}

// An earlierRef stands in a journal for the messages of earlier turns that a request begins with.
// They are in those turns' journals, and to copy them would make a thread's storage quadratic.
type earlierRef struct {
	Messages int    `json:"messages"`
	Digest   string `json:"digest,omitempty"` // It is the SHA-256 of their JSON, as they were sent.
}

// A past is the earlier turns of a thread, as one conversation's model is sent them.
// A nil past has none.
type past struct {
	history   chat.History
	narrator  narrator
	summaries summariser

	messages []model.Message
	ref      earlierRef
	size     int64
}

// newPast returns a past whose summaries are written by the conversation's model.
func (c *conversation) newPast(ctx context.Context, history chat.History, n narrator) *past {
	converse := func(key string) *conversation {
		aside := newConversation(ctx, key, c.chain[0], c.own, c.retry)
		aside.headers = c.headers
		return aside
	}
	n.tooLong = map[string]bool{}
	return &past{history: history, narrator: n, summaries: summariser{key: c.key, narrator: n, converse: converse}}
}

// fit summarises the oldest turns of a past until the rest fit in a size.
func (c *conversation) fit(ctx context.Context, p *past, room int64) error {
	for round := 1; ; round++ {
		key := fmt.Sprint(c.key, ".", round, sibling.RoomMark)
		if !c.lacksRoom(ctx, key, p.plainSize() > room) {
			return nil
		}
		// The room is journaled, so that a recovery or a replay summarises the same turns.
		measure := reins.Func("room", func(context.Context, window) (int64, error) { return room, nil })
		limit, err := reins.Call(ctx, key, measure, window{Tokens: c.own.Context})
		if err != nil {
			return err
		}
		if p.unsettledSize() > 2*limit { // They alone fill the window, or half of a budget.
			p.leaveOutUnsettled()
			if p.plainSize() <= limit {
				return nil
			}
		}
		// Much is summarised at once, so that the messages then stay the same for many turns,
		// and the provider can serve them from its cache.
		shrunk, err := p.summaries.shrink(ctx, &p.history, limit/3, limit)
		if err != nil || !shrunk {
			return err
		}
	}
}

// A window is the input of the call that journals a room. Its JSON is a stored format.
type window struct {
	Tokens int `json:"window,omitempty"` // It is the step's own setting, if it has one.
}

// shrink summarises some turns after the model has found the request too long or, if only
// unsettled ones are left, leaves those out. It reports whether the messages have changed.
func (p *past) shrink(ctx context.Context) (bool, error) {
	size := p.plainSize()
	shrunk, err := p.summaries.shrink(ctx, &p.history, size/3, size/2)
	if err == nil && !shrunk {
		shrunk = p.leaveOutUnsettled()
	}
	if shrunk {
		p.narrate()
	}
	return shrunk, err
}

// unsettledSize is about the size of the turns that no summary may stand for.
func (p *past) unsettledSize() (size int64) {
	for i, turn := range p.history.Turns {
		if isUnsettled(p.history.Turns, i) {
			size += p.narrator.sizeOfTurn(turn)
		}
	}
	return size
}

// leaveOutUnsettled has the unsettled turns told of by their effects alone, and reports whether that is
// news. It takes an answer to settle a failed turn, so one that fills the window would stop its thread for good.
func (p *past) leaveOutUnsettled() (changed bool) {
	for i, turn := range p.history.Turns {
		if isUnsettled(p.history.Turns, i) && !p.narrator.tooLong[turn.Run] {
			p.narrator.tooLong[turn.Run], changed = true, true
		}
	}
	return changed
}

// plainSize is about the size of the messages. Working it out tells the masker nothing.
func (p *past) plainSize() int64 { return sizeOf(p.narrator.plain().history(p.history)) }

func (p *past) narrate() { p.setMessages(p.narrator.history(p.history)) }

func (p *past) setMessages(messages []model.Message) {
	p.messages = messages
	p.size, p.ref = sizeOf(p.messages), earlierRef{Messages: len(p.messages)}
	if len(p.messages) > 0 {
		p.ref.Digest = digestOf(p.messages)
	}
}

func digestOf(messages []model.Message) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(messages) // They hold only texts and bytes.
	return hex.EncodeToString(h.Sum(nil))
}

func (p *past) reference() earlierRef {
	if p == nil {
		return earlierRef{}
	}
	return p.ref
}

func (p *past) bytes() int64 {
	if p == nil {
		return 0
	}
	return p.size
}

// before returns the earlier messages, and then a conversation's own.
func (p *past) before(own []model.Message) []model.Message {
	if p == nil || len(p.messages) == 0 {
		return own
	}
	all := append(make([]model.Message, 0, len(p.messages)+len(own)), p.messages...)
	return append(appendMessage(all, own[0]), own[1:]...)
}

// appendMessage adds a message, and joins it to the last if one side has said both. Some
// chat templates insist that roles alternate.
func appendMessage(messages []model.Message, m model.Message) []model.Message {
	last := len(messages) - 1
	if last < 0 || messages[last].Role != m.Role || messages[last].Calls != nil || m.Results != nil {
		return append(messages, m)
	}
	joined := &messages[last]
	if joined.Text != "" && m.Text != "" {
		joined.Text += "\n\n"
	}
	joined.Text += m.Text
	joined.Images, joined.Documents = slices.Concat(joined.Images, m.Images), slices.Concat(joined.Documents, m.Documents)
	joined.Calls = m.Calls
	return messages
}
