package server_test

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
	"github.com/reins/reins/server/internal/servertest"
)

// A deskSite is a server of a [servertest.Desk].
type deskSite struct {
	*servertest.Site
	*servertest.Desk
	t *testing.T
}

func newDeskSite(t *testing.T) *deskSite {
	desk := servertest.NewDesk()
	s := &deskSite{Site: servertest.Start(t, server.Config{}, desk.Flow), Desk: desk, t: t}
	t.Cleanup(desk.Release)
	return s
}

func (s *deskSite) as(name string, roles ...string) *client.Client {
	c := must(client.New(s.URL, s.Token(name, roles...)))
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (s *deskSite) say(c *client.Client, thread, text string) (api.Run, error) {
	return c.Start(s.t.Context(), client.Upload{Flow: "desk", Data: fmt.Appendf(nil, "%q", text), Thread: thread, Wait: time.Minute})
}

// spoken returns the texts of a conversation's messages.
func spoken(c api.Conversation) string {
	var texts []string
	for _, turn := range c.Turns {
		if turn.Withheld {
			texts = append(texts, "(withheld)")
		}
		for _, m := range turn.Messages {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, " / ")
}

func (s *deskSite) names(c *client.Client) string {
	var names []string
	for thread, err := range c.Threads(s.t.Context(), "") {
		names = append(names, must(thread, err).Name)
	}
	return strings.Join(names, " ")
}

func firstError[T any](items iter.Seq2[T, error]) error {
	for _, err := range items {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestAThreadIsStartedReadAndBranched(t *testing.T) {
	s, ctx := newDeskSite(t), t.Context()
	ida := s.as("ida", server.Operator)
	same(t, "whether the flow converses", must(ida.Flow(ctx, "desk")).Converses, true)
	for _, name := range []string{"..", "a/b?c=d&e #f", "Zoë"} {
		first := must(s.say(ida, name, "one"))
		same(t, "the run's thread", first.Thread, name)
		must(s.say(ida, name, "two"))
		same(t, "the thread", spoken(must(ida.Thread(ctx, name, chat.Page{}))), "one / Heard: one / two / Heard: one, two")

		newest := must(ida.Thread(ctx, name, chat.Page{Limit: 1}))
		same(t, "its newest turn", spoken(newest), "two / Heard: one, two")
		oldest := must(ida.Thread(ctx, name, chat.Page{Before: newest.Earlier, Limit: 1}))
		same(t, "the page before", spoken(oldest)+oldest.Earlier, "one / Heard: one")

		branch := must(ida.Branch(ctx, api.Branch{Source: name, Turn: first.Run, Name: name + "2"}))
		same(t, "the branch's reply", string(must(s.say(ida, branch.Name, "three")).Output), `"Heard: one, three"`)
	}
	if _, err := ida.Thread(ctx, "none", chat.Page{}); !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("an unknown thread gave %v", err)
	}
	if _, err := ida.Branch(ctx, api.Branch{Source: "..", Name: "Zoë"}); !errors.Is(err, reins.ErrUniqueTaken) {
		t.Errorf("a branch with a name that is taken gave %v", err)
	}
	if _, err := s.say(ida, "two\nlines", "one"); !errors.Is(err, reins.ErrInvalid) {
		t.Errorf("a name of two lines gave %v", err)
	}
}

func TestTheClientReadsEveryPageOfThreadsAndTurns(t *testing.T) {
	s := newDeskSite(t)
	ida := s.as("ida", server.Operator)
	var names, runs []string
	for i := range 105 {
		must(s.say(ida, fmt.Sprint(i), "hi"))
		names = append([]string{fmt.Sprint(i)}, names...)
		runs = append(runs, must(s.say(ida, "0", "hi")).Run)
	}
	same(t, "the threads", s.names(ida), strings.Join(names, " "))
	var read []string
	for _, turn := range must(ida.Thread(t.Context(), "0", chat.Page{Limit: len(runs)})).Turns {
		read = append(read, turn.Run)
	}
	same(t, "the turns", fmt.Sprint(read), fmt.Sprint(runs))
}

func TestAThreadIsItsOwners(t *testing.T) {
	s, ctx := newDeskSite(t), t.Context()
	ida, ben, admin, auditor := s.as("ida", server.Operator), s.as("ben", server.Operator), s.as("root", reins.AdminRole), s.as("aud", server.Auditor)
	own := must(s.say(ida, "ida's", "one"))
	must(s.say(ben, "ben's", "mine"))
	added := must(s.say(admin, "ida's", "two"))

	for _, other := range []*client.Client{ben, s.as("val", server.Viewer), s.as("lea", "lead")} {
		errs := map[string]error{"a stream": firstError(other.Parts(ctx, own.Run, chat.Watch{}))}
		_, errs["a turn"] = s.say(other, "ida's", "hi")
		_, errs["a reading"] = other.Thread(ctx, "ida's", chat.Page{})
		_, errs["a branch"] = other.Branch(ctx, api.Branch{Source: "ida's", Name: "copy"})
		for what, err := range errs {
			if !errors.Is(err, reins.ErrForbidden) {
				t.Errorf("%s gave %v", what, err)
			}
		}
	}
	same(t, "the lists", [3]string{s.names(ida), s.names(ben), s.names(auditor)}, [3]string{"ida's", "ben's", "ben's ida's"})
	same(t, "what the owner reads", spoken(must(ida.Thread(ctx, "ida's", chat.Page{}))), "one / Heard: one / (withheld)")
	same(t, "what an auditor reads", spoken(must(auditor.Thread(ctx, "ida's", chat.Page{}))), "one / Heard: one / two / Heard: one, two")
	if err := firstError(ida.Parts(ctx, added.Run, chat.Watch{})); !errors.Is(err, reins.ErrForbidden) {
		t.Errorf("a stream of the admin's turn gave %v", err)
	}
}

func TestALocalAgentKeepsToItsOwnThreads(t *testing.T) {
	s := newDeskSite(t)
	ida := s.as("ida", server.Operator)
	must(s.say(ida, "remote", "one"))
	say := func(by reins.Decision, thread string) (api.Run, error) {
		sub := server.Submission{Flow: "desk", Input: []byte(`"hi"`), Options: reins.RunOptions{Thread: thread}}
		return s.LocalAgent(by).Start(t.Context(), sub, "", time.Minute)
	}
	local := reins.Decision{By: "ida", Account: "ida"}
	must(say(local, "local"))
	same(t, "its second reply", string(must(say(local, "local")).Output), `"Heard: hi, hi"`)
	errs := map[string]error{}
	_, errs["a token's thread"] = say(local, "remote")
	_, errs["another account's thread"] = say(reins.Decision{By: "ida", Account: "ben"}, "local")
	_, errs["a token in its thread"] = s.say(ida, "local", "two")
	for what, err := range errs {
		if !errors.Is(err, reins.ErrForbidden) {
			t.Errorf("%s gave %v", what, err)
		}
	}
}

func TestAViewerGetsNeitherAThreadsNameNorItsWords(t *testing.T) {
	s := newDeskSite(t)
	ida := s.as("ida", server.Operator)
	run := must(s.say(ida, "marmalade", "marmalade"))
	thread := must(ida.Thread(t.Context(), "marmalade", chat.Page{})).Thread
	viewer := s.Client("val", server.Viewer)
	paths := []string{"/runs", "/runs?flow=" + reins.ActFlow("thread"), "/threads"}
	for _, id := range []string{run.Run, thread.ID} {
		for _, route := range []string{"", "/events", "/parts", "/graph", "/step", "/transcript", "/account", "/verification"} {
			paths = append(paths, "/runs/"+id+route)
		}
	}
	for _, path := range paths {
		resp := must(viewer.Get(s.URL + api.Prefix + path)) //nolint:bodyclose // It is closed below.
		body := string(must(io.ReadAll(resp.Body)))
		_ = resp.Body.Close()
		if strings.Contains(body, "marmalade") || path == "/runs/"+run.Run+"/events" && !strings.Contains(body, `"said"`) {
			t.Errorf("%s gave %s", path, body)
		}
	}
}

func TestABusyThreadIsAConflict(t *testing.T) {
	desk := servertest.NewDesk()
	s := &deskSite{Site: servertest.Start(t, server.Config{}, desk.Flow.WhenBusy(reins.Refuse)), Desk: desk, t: t}
	defer desk.Release()
	ida := s.as("ida", server.Operator)
	s.inMidReply(ida)
	_, err := s.say(ida, "t", "hello?")
	if p, _ := errors.AsType[*api.Problem](err); !errors.Is(err, reins.ErrThreadBusy) || p.Status != http.StatusConflict {
		t.Errorf("got %v", err)
	}
}

// inMidReply starts a slow turn in the thread "t", and returns the rest of its parts once it has some text.
func (s *deskSite) inMidReply(c *client.Client) iter.Seq2[chat.Part, error] {
	run := must(c.Start(s.t.Context(), client.Upload{Flow: "desk", Data: []byte("slow"), Thread: "t"})).Run
	next, stop := iter.Pull2(c.Parts(s.t.Context(), run, chat.Watch{}))
	s.t.Cleanup(stop)
	for p := (chat.Part{}); p.Kind != chat.Text; {
		var err error
		p, err, _ = next()
		must(p, err)
	}
	return func(yield func(chat.Part, error) bool) {
		for p, err, ok := next(); ok && yield(p, err); {
			p, err, ok = next()
		}
	}
}

func TestAStreamOfPartsEndsWhenItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	s := newDeskSite(t)
	rest := s.inMidReply(s.as("ida", server.Operator))
	must(access.Revoke(t.Context(), s.Engine, "ida", reins.Decision{}))
	if err := firstError(rest); !errors.Is(err, access.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestAStreamOfPartsEndsWhenTheServerStops(t *testing.T) {
	s := newDeskSite(t)
	agent := s.LocalAgent(reins.Decision{By: "ida"})
	run := must(agent.Start(t.Context(), server.Submission{Flow: "desk", Input: []byte(`"refund 7"`)}, "", time.Minute))
	var last error
	for p, err := range agent.Parts(t.Context(), run.Run, chat.Watch{ToEnd: true}) {
		if p.Status == reins.Waiting {
			s.Stop()
		}
		last = err
	}
	same(t, "the stream's end", last, server.ErrStopping)
}

func TestAStreamOfPartsStopsAtAnApprovalAndGoesOnFromThere(t *testing.T) {
	s, ctx := newDeskSite(t), t.Context()
	ida := s.as("ida", server.Operator, "lead")
	run := must(s.say(ida, "t", "refund 7"))
	last := 0
	read := func() string {
		var kinds []string
		for p, err := range ida.Parts(ctx, run.Run, chat.Watch{After: last}) {
			same(t, "the index", must(p, err).Index, last+1)
			last, kinds = p.Index, append(kinds, string(p.Kind))
		}
		return strings.Join(kinds, " ")
	}
	same(t, "before the approval", read(), "status heard called asked status")
	must(ida.Approve(ctx, run, run.Requests[0].ID, api.Verdict{}))
	same(t, "after it", read(), "status decided answered text status")
	same(t, "after the end", read(), "")
}

func TestAMisplacedThreadOrMessageIsRefusedWithItsCause(t *testing.T) {
	s := newSite(t, server.Config{})
	for _, c := range []struct{ request, body, cause string }{
		{"POST /runs?thread=ida", starting("plain"), "query.thread"},
		{"POST /flows/shop/runs?thread=ida&text=true", "Where is it?", "a message alone cannot fill the input of shop"},
	} {
		problem := expect[string](s, http.StatusUnprocessableEntity, "operator", c.request, c.body)
		if !strings.Contains(problem, c.cause) {
			t.Errorf("%s gave %s", c.request, problem)
		}
	}
}
