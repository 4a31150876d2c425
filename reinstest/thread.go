package reinstest

import (
	"fmt"

	"github.com/reins/reins/chat"
)

// Thread returns a harness whose runs are the turns of the thread that has a name. It shares
// its journal, model and options with h.
func (h *Harness[In, Out]) Thread(name string) *Harness[In, Out] {
	h.t.Helper()
	if name == "" {
		h.t.Fatalf("a thread needs a name")
	}
	return &Harness[In, Out]{flow: h.flow, thread: name, bench: h.bench}
}

// Said returns what has been said in the harness's thread, oldest first. Each line is a
// message, such as "user: Hello" or "assistant: Hi", or a tool call, such as
// `tool: refund {"order":"A1"}`. It ends the test if the thread has no turn.
func (h *Harness[In, Out]) Said() (lines []string) {
	h.t.Helper()
	if h.thread == "" {
		h.t.Fatalf("the harness has no thread; start its runs from h.Thread(name)")
	}
	turns, err := chat.Read(h.context(), h.engine, h.thread, chat.Page{})
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	for _, turn := range turns {
		lines = append(lines, linesOf(turn)...)
	}
	return lines
}

// Said is [Harness.Said] for this run alone, which need not be in a thread.
func (r *Run[Out]) Said() []string {
	r.bench.t.Helper()
	return linesOf(r.Turn())
}

// Turn returns the run as package chat reads it, with its messages, their tool calls and
// results, and its effects.
func (r *Run[Out]) Turn() chat.Turn {
	r.bench.t.Helper()
	first := r.Family[0] // A successor is no turn.
	reader := chat.NewReader(first.Run)
	for _, e := range first.Events {
		_, err := reader.Add(e)
		r.must(err)
	}
	return reader.Turn()
}

func linesOf(turn chat.Turn) (lines []string) {
	for _, m := range turn.Messages {
		if m.Aside {
			continue
		}
		if m.Text != "" {
			lines = append(lines, fmt.Sprintf("%s: %s", m.Role, m.Text))
		}
		for _, call := range m.Calls {
			lines = append(lines, fmt.Sprintf("tool: %s %s", call.Name, call.Arguments))
		}
	}
	return lines
}
