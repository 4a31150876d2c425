package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins/internal/clitest"
)

const helpdesk = `name: helpdesk
input: {customer: string, message: string}
steps:
  - name: answer
    agent:
      instructions: The customer is ${input.customer}.
      history: thread
      tools:
        - {name: refund, description: Refunds., args: {cents: integer}, approval: {role: finance}, kind: once, command: [echo, paid]}
    retry: {delay: 1ms}
    with: ${input.message}
`

// A chatModel stands in for a model server. It streams a word at a time, and the user's message
// says what else it does: "flaky" breaks off its first reply, and "stall" never finishes its first.
type chatModel struct{ troubled sync.Map }

// newChatModel returns the settings that name a new stand-in.
func newChatModel(t testing.TB) string {
	server := httptest.NewServer(new(chatModel))
	t.Cleanup(server.Close)
	return "model: compat/test\nbase_url: " + server.URL + "\n"
}

func (m *chatModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta, finish string) {
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":%s,\"finish_reason\":%s}]}\n\n", delta, finish)
		w.(http.Flusher).Flush()
	}
	say := func(text string) {
		for _, word := range strings.SplitAfter(text, " ") {
			send(`{"content":`+clitest.JSONText(word)+`}`, "null")
		}
	}
	last := req.Messages[len(req.Messages)-1]
	message := last.Content[strings.LastIndex(last.Content, "\n")+1:] // Notes from the system come before it.
	_, isRepeat := m.troubled.LoadOrStore(message, true)
	finish := `"stop"`
	switch {
	case last.Role == "tool":
		say("The tool has answered.")
	case message == "refund":
		finish = `"tool_calls"`
		send(`{"tool_calls":[{"index":0,"id":"c1","type":"function","function":{"name":"refund","arguments":"{\"cents\":500}"}}]}`, "null")
	case message == "escape":
		say("Look \x1b[2J\u009b here.\r")
	case message == "who":
		say(req.Messages[0].Content)
	case message == "flaky" && !isRepeat:
		say("Wrong start")
		panic(http.ErrAbortHandler)
	case strings.HasPrefix(message, "stall") && !isRepeat:
		say("Thinking ")
		<-r.Context().Done()
		return
	default:
		say(fmt.Sprintf("After %d messages you said %s.", len(req.Messages)-2, message))
	}
	send("{}", finish)
	_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
}
