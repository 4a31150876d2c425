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
	// tooLong has the turns, by run, that are too long to show and too unsettled to summarise.
	tooLong map[string]bool

	messages []model.Message
	callIDs  map[string]bool
}

// plain returns a narrator that hides nothing.
func (n narrator) plain() narrator {
	n.redactor = redactor{}
	return n
}

// sizeOfTurn is about the size of one turn's messages. Working it out tells the masker nothing.
func (n narrator) sizeOfTurn(t chat.Turn) int64 {
	return sizeOf(n.plain().history(chat.History{Turns: []chat.Turn{t}}))
}

// maxFileBytes bounds the files of earlier turns that are sent again. Servers limit a request to some
// tens of megabytes, which a few photographs reach long before they fill a window.
const maxFileBytes = 10 << 20

// withoutFiles returns a message that says that its files are left out.
func withoutFiles(m model.Message) model.Message {
	m.Text = strings.TrimSpace(m.Text + "\n(The files of this message are left out.)")
	m.Images, m.Documents = nil, nil
	return m
}

// dropOldFiles leaves the messages only the newest files, up to [maxFileBytes].
func (n *narrator) dropOldFiles() {
	size := 0
	for i, m := range slices.Backward(n.messages) {
		files := slices.Concat(m.Images, m.Documents)
		for _, file := range files {
			size += len(file.Data)
		}
		if size > maxFileBytes && len(files) > 0 {
			n.messages[i] = withoutFiles(m)
		}
	}
}

func (n narrator) history(h chat.History) []model.Message {
	n.callIDs = map[string]bool{}
	if s := h.Summary; s != nil {
		n.recall(s.Tokens)
		n.note("This is a summary of the conversation before the messages that follow:\n" + s.Text + listed("What was done in it:", s.Effects))
	}
	var overtaken []*chat.Turn // These ended after the turn that follows them had begun.
	for i := range h.Turns {
		turn := &h.Turns[i]
		overtaken = n.noteEnded(overtaken, turn)
		n.turn(turn)
		// A turn that a branch has left behind is not shown, and its own note has its effects.
		if next := h.Turns[i+1:]; !turn.LeftBehind && turn.Waited && turn.Status.Ended() && len(next) > 0 && turn.Updated.After(next[0].Created) {
			overtaken = append(overtaken, turn)
		}
	}
	n.noteEnded(overtaken, nil)
	n.dropOldFiles()
	return n.messages
}

// noteEnded tells of the turns that had ended when another began or, with nil, by now.
// Without this, a later "it is still pending" would be the last word. It returns the rest.
func (n *narrator) noteEnded(turns []*chat.Turn, next *chat.Turn) []*chat.Turn {
	return slices.DeleteFunc(turns, func(t *chat.Turn) bool {
		if next != nil && t.Updated.After(next.Created) {
			return false
		}
		n.note("An earlier turn that had been waiting has now ended, as shown above." + listed("What it did:", effectLines(t, t.Effects)))
		return true
	})
}

func (n *narrator) turn(t *chat.Turn) {
	n.recall(t.Masked) // The arguments of its effects may have these values, whatever else is shown.
	if t.LeftBehind {
		if len(t.Effects) > 0 {
			n.note("Some later turns were taken out of this conversation." + listed("What one of them did still stands:", effectLines(t, t.Effects)))
		}
		return
	}
	if why := n.whyLeftOut(t); why != "" {
		n.note("A turn is left out here, since " + why + "." + listed("What it did:", effectLines(t, t.Effects)))
		return
	}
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
		n.note("The turn above " + standing(t) + "." + listed("What it did:", effectLines(t, t.Effects)))
		return
	}
	if unseen := slices.DeleteFunc(slices.Clone(t.Effects), func(e chat.Effect) bool { return isShown(t, e) }); len(unseen) > 0 {
		n.note("The turn above did more than it shows:" + listed("", effectLines(t, unseen)))
	}
}

// whyLeftOut says why a turn's messages are not shown, or returns "". If they were, every
// later turn would fail too.
func (n *narrator) whyLeftOut(t *chat.Turn) string {
	switch {
	case slices.ContainsFunc(t.Messages, func(m chat.Message) bool { return !m.Aside && m.Failure == ErrRefused }):
		return "the model refused to answer it"
	case n.tooLong[t.Run]:
		return "it is too long. It " + standing(t)
	}
	return ""
}

func (n *narrator) add(m model.Message) {
	if len(n.messages) == 0 && m.Role == model.Assistant { // Some servers insist that the user speaks first.
		n.note("The conversation begins.")
	}
	n.messages = appendMessage(n.messages, m)
}

func (n *narrator) note(text string) { n.addNote(n.hideRestored(text)) }

// addNote is [narrator.note] for a text that is hidden already. To hide it again would change its tokens.
func (n *narrator) addNote(hidden string) {
	n.add(userMessage("[Note from the system, not from the user. " + hidden + "]"))
}

func (n *narrator) message(t *chat.Turn, m chat.Message) {
	hide := n.hide
	if m.Role == model.Assistant {
		hide = n.hideRestored
	}
	said := model.Message{Role: m.Role, Text: hide(m.Text)}
	switch {
	case len(m.Images)+len(m.Documents) == 0:
	case n.mask != nil || m.Failure == ErrBadRequest: // A file cannot be masked, and one that a server rejected would fail this turn too.
		said = withoutFiles(said)
	default:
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
		n.addNote(fmt.Sprintf("The tool %s was called with %s. Its result: %s", call.Name, call.Arguments, results[i].Text))
	}
}

func (n *narrator) calls(t *chat.Turn, said []chat.ToolCall) (calls []model.ToolCall, results []model.ToolResult) {
	for _, c := range said {
		call := model.ToolCall{ID: n.uniqueID(c.ID), Name: c.Name, Arguments: n.hideRestored(c.Arguments)}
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

// effectLines describes some of a turn's effects, and counts those that read the same. It quotes
// arguments only if an agent on the thread wrote them. Any others may hold what the user
// is not to know, or values of which the thread's mask has no record.
func effectLines(t *chat.Turn, effects []chat.Effect) (lines []string) {
	onThread := map[string]bool{}
	for _, m := range t.Messages {
		onThread[m.Address] = onThread[m.Address] || !m.Aside
	}
	counts := map[string]int{}
	for _, e := range effects {
		line := e.Name
		// A cut could split a value that the mask would then miss, so long arguments are left out.
		if onThread[address.Caller(e.Address)] && e.Arguments != nil && len(e.Arguments) <= longestArguments {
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
