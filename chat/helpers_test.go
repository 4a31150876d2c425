package chat_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

type (
	textAgent = agent.Agent[string, string]
	textFlow  = reins.Flow[string, string]
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Context() context.Context
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t tester, what, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}

func lacks(t tester, what, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("%s has %q:\n%s", what, text, got)
		}
	}
}

func assistant(tools ...agent.Tool) textAgent {
	return textAgent{History: agent.Thread, Prompt: func(in string) string { return in }, Tools: tools}
}

func flowOf(steps ...reins.Step[string, string]) *textFlow {
	return reins.Must(reins.Build("chat", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		for _, step := range steps {
			in = reins.Then(in, step)
		}
		end.Add("answered", in)
	}))
}

// A server is a model that holds each request to the rules of the strictest real servers.
type server struct {
	t      tester
	reply  reinstest.Reply
	window int // It is in bytes, and 0 means no limit.

	mu   sync.Mutex
	sent []model.Request
}

func (*server) Name() string { return "strict" }

func (s *server) Generate(ctx context.Context, req model.Request) (model.Response, error) {
	if err := checkRequest(req); err != nil {
		s.t.Errorf("%v:\n%s", err, outline(req))
	}
	if s.window > 0 && len(outline(req)) > s.window {
		return model.Response{Stop: model.StopContext}, nil
	}
	s.mu.Lock()
	s.sent = append(s.sent, req)
	s.mu.Unlock()
	return s.reply(ctx, req)
}

func (s *server) requests() []model.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

// last returns the outline of the latest request.
func (s *server) last() string {
	sent := s.requests()
	return outline(sent[len(sent)-1])
}

func checkRequest(req model.Request) error {
	var open []model.ToolCall
	ids := map[string]bool{}
	for i, m := range req.Messages {
		switch {
		case (m.Role == model.User) != (i%2 == 0):
			return fmt.Errorf("the roles do not alternate at message %d", i)
		case !slices.EqualFunc(open, m.Results, func(c model.ToolCall, r model.ToolResult) bool { return c.ID == r.CallID }):
			return fmt.Errorf("message %d does not answer the calls before it", i)
		case m.Text == "" && m.Calls == nil && m.Results == nil:
			return fmt.Errorf("message %d is empty", i)
		}
		for _, call := range m.Calls {
			if ids[call.ID] || !slices.ContainsFunc(req.Tools, func(t model.Tool) bool { return t.Name == call.Name }) {
				return fmt.Errorf("message %d repeats an id, or calls a tool that is not defined", i)
			}
			ids[call.ID] = true
		}
		open = m.Calls
	}
	if len(req.Messages)%2 == 0 {
		return errors.New("the request does not end with the user")
	}
	return nil
}

func outline(req model.Request) string {
	var lines []string
	for _, m := range req.Messages {
		var parts []string
		for _, r := range m.Results {
			parts = append(parts, "<"+r.Text+">")
		}
		if m.Text != "" {
			parts = append(parts, m.Text)
		}
		for _, c := range m.Calls {
			parts = append(parts, c.Name+c.Arguments)
		}
		lines = append(lines, string(m.Role[:1])+": "+strings.Join(parts, " "))
	}
	return strings.Join(lines, "\n")
}

// asked returns the user's newest words, without any note before them.
func asked(req model.Request) string {
	for _, m := range slices.Backward(req.Messages) {
		if m.Role == model.User && m.Text != "" {
			paragraphs := strings.Split(m.Text, "\n\n")
			return paragraphs[len(paragraphs)-1]
		}
	}
	return ""
}

func isSummary(req model.Request) bool { return strings.Contains(req.System, "Write a summary") }

// streaming replies in pieces of some bytes, with a pause before each.
func streaming(text string, size int, pause time.Duration) reinstest.Reply {
	return func(ctx context.Context, req model.Request) (model.Response, error) {
		for piece := range slices.Chunk([]rune(text), size) {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return model.Response{}, ctx.Err()
			}
			if req.Stream != nil {
				req.Stream(string(piece))
			}
		}
		return reinstest.Text(text)(ctx, req)
	}
}

var callIDs atomic.Int64

var errBroken = &model.Error{Code: model.CodeBadRequest, Message: "broken"}

// clerk acts on the user's words. It calls the tool refund for "refund ORDER", and then tells of
// its result, or fails if the words end in "!". It answers "slow" over ten seconds.
func clerk(ctx context.Context, req model.Request) (model.Response, error) {
	words, results := asked(req), req.Messages[len(req.Messages)-1].Results
	order, wantsRefund := strings.CutPrefix(strings.TrimSuffix(words, "!"), "refund ")
	switch {
	case isSummary(req):
		return reinstest.Text("They talked.")(ctx, req)
	case wantsRefund && results == nil:
		call := reinstest.Call("refund", refund{Order: order})
		call.ID = fmt.Sprint("call", callIDs.Add(1))
		return reinstest.ToolCalls(call)(ctx, req)
	case strings.HasSuffix(words, "!"):
		return model.Response{}, errBroken
	case results != nil:
		return reinstest.Text("It says: "+results[0].Text)(ctx, req)
	case words == "slow":
		return streaming("one two three four five six", 3, time.Second)(ctx, req)
	}
	return reinstest.Text("re "+words)(ctx, req)
}

type refund struct {
	Order string `json:"order"`
}

// A till counts the refunds of each order. Each takes a second.
type till struct {
	mu   sync.Mutex
	paid map[string]int
}

func (c *till) step() reins.Step[refund, string] {
	return reins.Once("refund", func(_ context.Context, r refund) (string, error) {
		time.Sleep(time.Second)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.paid == nil {
			c.paid = map[string]int{}
		}
		c.paid[r.Order]++
		return "paid " + r.Order, nil
	})
}

func (c *till) tool() agent.Tool { return agent.NewTool(c.step(), "") }

func (c *till) gatedTool() agent.Tool {
	return agent.NewTool(c.step().NeedsApproval(reins.Approval{}), "")
}

func (c *till) count(order string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.paid[order]
}

// A desk has one flow, and talks to it in the thread "t".
type desk struct {
	t       tester
	ctx     context.Context
	flow    *textFlow
	model   *server
	journal *journal.Journal
	engine  *reins.Engine
}

func newDesk(t tester, flow *textFlow, reply reinstest.Reply) *desk {
	d := &desk{t: t, ctx: t.Context(), flow: flow, model: &server{t: t, reply: reply}, journal: journal.InMemory()}
	d.restart()
	return d
}

// restart gives the desk an engine that has nothing in memory.
func (d *desk) restart() {
	var err error
	d.engine, err = reins.NewEngine(reins.Config{Journal: d.journal, Flows: []reins.AnyFlow{d.flow}, Model: d.model, Log: slog.New(slog.DiscardHandler)})
	check(d.t, err)
}

func (d *desk) sayIn(thread, text string) (reins.Result[string], error) {
	return d.flow.Run(d.ctx, d.engine, text, &reins.RunOptions{Thread: thread})
}

// say takes a turn that may end in any way.
func (d *desk) say(text string) reins.Result[string] {
	d.t.Helper()
	result, err := d.sayIn("t", text)
	if result.Run == "" {
		d.t.Fatalf("%v", err)
	}
	return result
}

func (d *desk) start(text string) *reins.Started[string] {
	d.t.Helper()
	started, err := d.flow.Start(d.ctx, d.engine, text, &reins.RunOptions{Thread: "t"})
	check(d.t, err)
	return started
}

func (d *desk) read(thread string) []chat.Turn {
	d.t.Helper()
	turns, err := chat.Read(d.ctx, d.engine, thread, chat.Page{})
	check(d.t, err)
	return turns
}

// transcript has a line for each turn of a thread.
func (d *desk) transcript(thread string) (lines []string) {
	d.t.Helper()
	for _, turn := range d.read(thread) {
		line := string(turn.Status) + ":"
		for _, m := range turn.Messages {
			if m.Text != "" {
				line += " " + m.Text + ";"
			}
		}
		for _, e := range turn.Effects {
			line += " " + e.Name + " " + string(e.State) + ";"
		}
		lines = append(lines, line)
	}
	return lines
}

func (d *desk) parts(run string, w chat.Watch) (parts []chat.Part) {
	d.t.Helper()
	for p, err := range chat.Stream(d.ctx, d.engine, run, w) {
		check(d.t, err)
		parts = append(parts, p)
	}
	return parts
}

// shown returns the replies as a page would show them after some parts.
func shown(parts []chat.Part) string {
	var order []string
	texts := map[string]string{}
	for _, p := range parts {
		if p.Kind != chat.Text && p.Kind != chat.Replaced {
			continue
		}
		if !slices.Contains(order, p.Message) {
			order = append(order, p.Message)
		}
		if p.Kind == chat.Replaced {
			texts[p.Message] = ""
		}
		texts[p.Message] += p.Text
	}
	var all string
	for _, id := range order {
		all += texts[id]
	}
	return all
}

func kinds(parts []chat.Part) string {
	var words []string
	for _, p := range parts {
		words = append(words, strings.TrimPrefix(string(p.Kind)+string(p.Status), "status"))
	}
	return strings.Join(slices.Compact(words), " ")
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	_ = flag.Set("rapid.seed", "1") // The command line may override it.
	m.Run()
}
