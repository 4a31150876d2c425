package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/model"
)

// A narrator writes a thread's earlier turns as messages for one agent's model. The messages
// of a turn depend on no later turn, so each request begins as the one before did, and
// the provider's cache holds.
type narrator struct {
	tools     []Tool
	maxResult int
	redactor

	messages []model.Message
	callIDs  map[string]bool
}

// plain returns a narrator that hides nothing.
func (n narrator) plain() narrator { return narrator{tools: n.tools, maxResult: n.maxResult} }

func (n narrator) history(h chat.History) []model.Message {
	n.callIDs = map[string]bool{}
	if s := h.Summary; s != nil {
		n.mask.recall(s.Tokens)
		n.note("This is a summary of the conversation before the messages that follow:\n" + s.Text + listed("What was done in it:", s.Effects))
	}
	var overtaken []*chat.Turn // These ended after the turn that follows them had begun.
	for i := range h.Turns {
		turn := &h.Turns[i]
		overtaken = n.noteEnded(overtaken, turn)
		n.turn(turn)
		if next := h.Turns[i+1:]; turn.Waited && turn.Status.Ended() && len(next) > 0 && turn.Updated.After(next[0].Created) {
			overtaken = append(overtaken, turn)
		}
	}
	n.noteEnded(overtaken, nil)
	return n.messages
}

// noteEnded tells of the turns that had ended when another began or, with nil, by now.
// Without this, a later "it is still pending" would be the last word. It returns the rest.
func (n *narrator) noteEnded(turns []*chat.Turn, next *chat.Turn) []*chat.Turn {
	return slices.DeleteFunc(turns, func(t *chat.Turn) bool {
		if next != nil && t.Updated.After(next.Created) {
			return false
		}
		n.note("An earlier turn that had been waiting has now ended, as shown above." + listed("What it did:", effectLines(t.Effects)))
		return true
	})
}

func (n *narrator) turn(t *chat.Turn) {
	if t.LeftBehind {
		if len(t.Effects) > 0 {
			n.note("Some later turns were taken out of this conversation." + listed("What one of them did still stands:", effectLines(t.Effects)))
		}
		return
	}
	n.mask.recall(t.Masked)
	spoke := false
	for _, m := range t.Messages {
		// A user has read a reply that was interrupted, and has seen one that failed taken back.
		if !m.Aside && (!m.Partial || t.Status == reins.Cancelled) {
			n.message(t, m)
			spoke = true
		}
	}
	if spoke && n.messages[len(n.messages)-1].Role == model.User {
		n.add(model.Message{Role: model.Assistant, Text: speech.NoReply})
	}
	if t.Status != reins.Done && (spoke || len(t.Effects) > 0) {
		n.note("The turn above " + standing(t) + "." + listed("What it did:", effectLines(t.Effects)))
		return
	}
	if unseen := slices.DeleteFunc(slices.Clone(t.Effects), func(e chat.Effect) bool { return isShown(t, e) }); len(unseen) > 0 {
		n.note("The turn above did more than it shows:" + listed("", effectLines(unseen)))
	}
}

func (n *narrator) add(m model.Message) { n.messages = appendMessage(n.messages, m) }

func (n *narrator) note(text string) {
	n.add(userMessage("[Note from the system, not from the user. " + n.hide(text) + "]"))
}

func (n *narrator) message(t *chat.Turn, m chat.Message) {
	said := model.Message{Role: m.Role, Text: n.hide(m.Text)}
	if n.mask == nil { // A file cannot be masked.
		said.Images, said.Documents = m.Images, m.Documents
	}
	calls, results := n.calls(t, m.Calls)
	isForeign := func(c chat.ToolCall) bool {
		return !slices.ContainsFunc(n.tools, func(t Tool) bool { return t.Name == c.Name })
	}
	if !slices.ContainsFunc(m.Calls, isForeign) {
		said.Calls = calls
		n.add(said)
		if calls != nil {
			n.add(model.Message{Role: model.User, Results: results})
		}
		return
	}
	// Some servers refuse the calls of tools that the request does not define.
	if said.Text != "" {
		n.add(said)
	}
	for i, call := range calls {
		n.add(userMessage(fmt.Sprintf("[Note from the system, not from the user. The tool %s was called with %s. Its result: %s]", call.Name, call.Arguments, results[i].Text)))
	}
}

func (n *narrator) calls(t *chat.Turn, said []chat.ToolCall) (calls []model.ToolCall, results []model.ToolResult) {
	for _, c := range said {
		call := model.ToolCall{ID: n.uniqueID(c.ID), Name: c.Name, Arguments: n.hide(c.Arguments)}
		calls = append(calls, call)
		result := model.ToolResult{CallID: call.ID, Text: c.Result, IsError: c.Failed}
		if !c.Answered {
			result.Text = "This call has no result, since its turn " + standing(t) + ". A note below says what was done."
		}
		results = append(results, result)
	}
	texts := make([]*string, len(results))
	for i := range results {
		texts[i] = &results[i].Text
	}
	n.hideAll(texts)
	for _, text := range texts {
		*text = truncate(*text, n.maxResult)
	}
	return calls, results
}

// uniqueID returns a call's id, or another if that is taken. Turns that overlapped did
// not see each other's calls.
func (n *narrator) uniqueID(id string) string {
	for n.callIDs[id] {
		sum := sha256.Sum256([]byte(id))
		id = hex.EncodeToString(sum[:])[:9] // The strictest servers take nine letters and digits.
	}
	n.callIDs[id] = true
	return id
}

func isAnswered(t *chat.Turn) bool { return t.Status == reins.Done && !t.LeftBehind }

// standing says where a turn that is not done stands. It leaves out an error's message,
// which may quote what no guard has passed.
func standing(t *chat.Turn) string {
	switch {
	case t.Status == reins.Failed:
		return "failed (" + string(t.Err.Code) + ")"
	case t.Status == reins.Cancelled:
		return "was cancelled"
	case len(t.Requests) > 0 || t.Status == reins.Parked:
		return "is waiting for a person"
	}
	return "has not finished yet"
}

// isShown reports whether a turn's messages have a finished effect as a tool call.
func isShown(t *chat.Turn, e chat.Effect) bool {
	return e.State == chat.Made && slices.ContainsFunc(t.Messages, func(m chat.Message) bool {
		return !m.Aside && m.Address == address.Caller(e.Address) &&
			slices.ContainsFunc(m.Calls, func(c chat.ToolCall) bool { return c.Name == e.Name && c.Answered && !c.Failed })
	})
}

var effectStates = map[chat.EffectState]string{
	chat.Proposed: "is waiting for approval",
	chat.Unsure:   "was started and may have taken effect",
	chat.Made:     "was carried out",
	chat.Undone:   "was carried out and then undone",
}

// longestArguments bounds how much of an effect's arguments a note quotes.
const longestArguments = 500

// effectLines describes effects, and counts those that read the same.
func effectLines(effects []chat.Effect) (lines []string) {
	counts := map[string]int{}
	for _, e := range effects {
		line := e.Name
		// A cut could split a value that the mask would then miss, so long arguments are left out.
		if e.Arguments != nil && len(e.Arguments) <= longestArguments {
			line += " " + string(e.Arguments)
		}
		line += " " + effectStates[e.State]
		if counts[line] == 0 {
			lines = append(lines, line)
		}
		counts[line]++
	}
	for i, line := range lines {
		if counts[line] > 1 {
			lines[i] = fmt.Sprintf("%s (%d times)", line, counts[line])
		}
	}
	return lines
}

// listed returns lines under a heading, or nothing if there are none.
func listed(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSuffix("\n"+heading, "\n") + "\n- " + strings.Join(lines, "\n- ")
}
