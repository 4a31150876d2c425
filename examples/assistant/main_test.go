package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
)

// The test binary is the service too, so that a test can kill it.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_ASSISTANT") != "" {
		main()
		return
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A standIn speaks Chat Completions. It calls the tool that the user's words name, repeats a
// tool's result, and answers anything else with a story. Its first story never ends.
type standIn struct {
	mu      sync.Mutex
	last    string
	stalled bool
}

const story = "Once upon a time there was a kettle."

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Messages []struct{ Role, Content string }
	}
	if json.Unmarshal(body, &request) != nil || len(request.Messages) == 0 {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta, finish string) {
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`+"\n\n", delta, finish)
		_ = http.NewResponseController(w).Flush()
	}
	last := request.Messages[len(request.Messages)-1]
	paragraphs := strings.Split(last.Content, "\n\n")
	tool, arguments, isCall := strings.Cut(paragraphs[len(paragraphs)-1], " {")
	s.mu.Lock()
	stalls := !s.stalled && last.Role == "user" && !isCall
	s.last, s.stalled = string(body), s.stalled || stalls
	s.mu.Unlock()
	switch {
	case last.Role == "tool":
		send(fmt.Sprintf(`{"content":%q}`, last.Content), `"stop"`)
	case isCall:
		call := fmt.Sprintf(`{"index":0,"id":"call_1","type":"function","function":{"name":%q,"arguments":%q}}`, tool, "{"+arguments)
		send(`{"tool_calls":[`+call+`]}`, `"tool_calls"`)
	case stalls:
		send(`{"content":"Long ago"}`, "null")
		<-r.Context().Done()
	default:
		for word := range strings.SplitAfterSeq(story, " ") {
			send(fmt.Sprintf(`{"content":%q}`, word), "null")
		}
		send("{}", `"stop"`)
	}
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

func (s *standIn) lastRequest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// A process is the running service.
type process struct {
	t          *testing.T
	dir, model string
	url        string
	cmd        *exec.Cmd
}

func (p *process) start() {
	p.cmd = exec.CommandContext(p.t.Context(), os.Args[0], "-model", "compat/stand-in", "-data", p.dir, "-port", "0")
	p.cmd.Env = []string{"BE_THE_ASSISTANT=1", "REINS_BASE_URL=" + p.model}
	p.cmd.Stderr = p.t.Output()
	out, err := p.cmd.StdoutPipe()
	check(p.t, err)
	check(p.t, p.cmd.Start())
	_, err = fmt.Fscanln(out, &p.url)
	check(p.t, err)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have been killed with the test's context.
	_ = p.cmd.Wait()         // Its error is that it was killed.
}

func (p *process) post(path, field, value string) (status int, body string) {
	response, err := http.PostForm(p.url+path, url.Values{field: {value}})
	check(p.t, err)
	defer func() { check(p.t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	check(p.t, err)
	return response.StatusCode, string(text)
}

// say starts a turn, and returns a reader of it.
func (p *process) say(who, text string) *reader {
	status, body := p.post(who+"/turns", "text", text)
	if status != http.StatusOK {
		p.t.Fatalf("saying %q gave %d: %s", text, status, body)
	}
	return &reader{process: p, path: who + "/turns/" + strings.Trim(body, "\"\n")}
}

// A reader follows a turn as the page does.
type reader struct {
	*process
	path string
	last int
	text string
}

// until connects, and reads up to a part of a kind, or the part that ends the turn.
func (r *reader) until(kind chat.PartKind) chat.Part {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.url+r.path, nil)
	check(r.t, err)
	request.Header.Set("Last-Event-ID", strconv.Itoa(r.last))
	response, err := http.DefaultClient.Do(request)
	check(r.t, err)
	defer func() { check(r.t, response.Body.Close()) }()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		data, isData := strings.CutPrefix(lines.Text(), "data: ")
		if !isData {
			continue
		}
		var part chat.Part
		check(r.t, json.Unmarshal([]byte(data), &part))
		if part.Index != r.last+1 {
			r.t.Fatalf("part %d follows part %d", part.Index, r.last)
		}
		r.last = part.Index
		switch part.Kind {
		case chat.Replaced:
			r.text = part.Text
		case chat.Text:
			r.text += part.Text
		default:
		}
		if part.Kind == kind || part.Status.Ended() {
			return part
		}
	}
	return chat.Part{}
}

func (r *reader) wantAnswer(want string) {
	r.t.Helper()
	if end := r.until(""); end.Status != reins.Done || !strings.Contains(r.text, want) || strings.Contains(r.text, "Long ago") {
		r.t.Fatalf("the turn ended as %+v with %q, want %q", end, r.text, want)
	}
}

func TestTheThreadAndTheRefundSurviveKills(t *testing.T) {
	model := new(standIn)
	server := httptest.NewServer(model)
	defer server.Close()
	p := &process{t: t, dir: filepath.Join(t.TempDir(), "data"), model: server.URL + "/v1"}
	p.start()
	defer func() { p.kill() }()
	refunds := func() int {
		lines, _ := os.ReadFile(filepath.Join(p.dir, "refunds.txt")) // There is none before the first refund.
		return strings.Count(string(lines), "\n")
	}
	const ida = "/north/ida"

	if status, body := p.post(ida+"/turns", "text", "  "); status != http.StatusBadRequest {
		t.Errorf("a blank message gave %d: %s", status, body)
	}

	// It is killed in the middle of a reply.
	tale := p.say(ida, "Tell me a story.")
	tale.until(chat.Text)
	p.kill()
	p.start()
	tale.wantAnswer(story)

	// The customer goes on talking while the refund awaits its approval, and asks for it again.
	refund := p.say(ida, `refund {"order":"A-100"}`)
	request := "/requests/" + refund.until(chat.Asked).Request.ID
	p.say(ida, `memory_put {"key":"colour","text":"Her favourite colour is green."}`).wantAnswer("")
	p.say(ida, `refund {"order":"A-100"}`).wantAnswer("waiting for approval")
	for who, want := range map[string]int{ida: http.StatusForbidden, "/south/lead": http.StatusNotFound} {
		if status, body := p.post(who+request, "approve", "true"); status != want {
			t.Errorf("an approval as %s gave %d: %s", who, status, body)
		}
	}

	// It is killed when the refund has been paid, and the provider has yet to say so.
	var approving sync.WaitGroup
	approving.Go(func() {
		response, err := http.PostForm(p.url+"/north/lead"+request, url.Values{"approve": {"true"}})
		if err == nil {
			_ = response.Body.Close()
		}
	})
	for deadline := time.Now().Add(time.Minute); refunds() == 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond) // Only the file shows that the other process has paid.
	}
	p.kill()
	approving.Wait()
	p.start()
	refund.wantAnswer("Order A-100 has been refunded.") // A second call would get the shop's refusal.

	p.say(ida, `memory_search {"query":"colour"}`).wantAnswer("green")
	whole := []string{"Tell me a story.", story, "Order A-100 has been refunded.", "waiting for approval"}
	if sent := model.lastRequest(); slices.ContainsFunc(whole, func(text string) bool { return !strings.Contains(sent, text) }) {
		t.Errorf("the thread is not whole: %s", sent)
	}
	if n := refunds(); n != 1 {
		t.Errorf("the ledger has %d refunds", n)
	}

	// Nobody else gets the thread or the memory.
	for _, who := range []string{"/north/omar", "/south/ida"} {
		p.say(who, `memory_search {"query":"colour"}`).wantAnswer("")
		if sent := model.lastRequest(); strings.Contains(sent, "green") || strings.Contains(sent, story) {
			t.Errorf("the model of %s was sent %s", who, sent)
		}
		spy := &reader{process: p, path: strings.Replace(tale.path, ida, who, 1)}
		if part := spy.until(chat.Heard); part.Kind != "" {
			t.Errorf("%s has read %+v", who, part)
		}
	}
}
