package a2a_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/internal/servertest"
)

func TestCardsNeedAToken(t *testing.T) {
	s := newSite(t, server.Limits{})
	for _, path := range []string{"/a2a", "/a2a/shop", "/a2a/shop/", "/a2a/shop/.well-known/agent-card.json"} {
		if status, _ := s.raw("", path, ""); status != http.StatusUnauthorized {
			t.Errorf("%s with no token gave %d", path, status)
		}
		_, card := s.raw("viewer", path, "")
		has(t, card, `"url":"`+s.url+`/a2a/shop"`, `"required":["kind"]`, `"Bearer"`)
	}
	_, hint := s.raw("viewer", "/.well-known/agent-card.json", "")
	has(t, hint, "not_found", s.url+"/a2a/echo/")
	s.flows = s.flows[:1]
	s.boot()
	_, card := s.raw("viewer", "/.well-known/agent-card.json", "")
	has(t, card, `"name":"shop"`)
}

func TestOnlyAPositiveOutcomeIsCompleted(t *testing.T) {
	onEveryBinding(t, func(_ *testing.T, _ *site, c client) {
		c.send(ordering("plain"), a2a.TaskStateCompleted, `{"text":"marmalade"}`, `"data":{"kind":"plain"`)
		c.send(ordering("nap"), a2a.TaskStateCompleted)
		c.send(ordering("bad"), a2a.TaskStateRejected, `"outcome":"declined"`, `"data":{"kind":"bad"`)
		c.send(ordering("broken"), a2a.TaskStateFailed, "dropped marmalade", `"code":"step_failed"`)
		c.send(ordering("doubt"), a2a.TaskStateAuthRequired, "parked until an operator", `"code":"in_doubt"`)
	})
}

func TestARepeatedMessageStartsNoSecondRun(t *testing.T) {
	s := newSite(t, server.Limits{})
	m := ordering("plain")
	first := s.client("bot", "shop").send(m, a2a.TaskStateCompleted)
	s.stop()
	s.boot()
	c := s.client("bot", "shop")
	c.send(m, a2a.TaskStateCompleted, `"id":"`+string(first.ID), `"existing":true`)
	if s.client("other", "shop").send(m, a2a.TaskStateCompleted).ID == first.ID {
		t.Error("another caller's message got the same task")
	}
	m.Parts = ordering("bad").Parts
	c.refuses(m, a2a.ErrInvalidParams, "another input")
}

func TestATypedRequestTakesAFollowUp(t *testing.T) {
	onEveryBinding(t, func(_ *testing.T, s *site, c client) {
		task := c.send(ordering("asked"), a2a.TaskStateInputRequired, `"name":"first"`, `"type":"integer"`, `"may_answer":true`)
		c.refuses(replying(task, "many"), a2a.ErrInvalidParams, "does not fit")
		s.client("other", "shop").refuses(replying(task, "1"), a2a.ErrUnauthorized, `"agent"`)
		stray := replying(task, "1")
		stray.SetMeta("request", "another")
		c.refuses(stray, a2a.ErrInvalidParams, "does not wait")
		stray.ContextID = "elsewhere"
		c.refuses(stray, a2a.ErrInvalidParams, "context")

		answer := replying(task, "3")
		for range 2 { // its repeat does not answer the second
			c.send(answer, a2a.TaskStateInputRequired, `"name":"second"`)
		}
		c.send(a2a.NewMessageForTask(a2a.MessageRoleUser, task, a2a.NewDataPart(4)), a2a.TaskStateCompleted, `"n":7`)
		c.refuses(replying(task, "5"), a2a.ErrUnsupportedOperation, "is done")
	})
}

func TestNoCallerPassesAGateForAPerson(t *testing.T) {
	s := newSite(t, server.Limits{})
	c := s.client("admin", "shop")
	for kind, state := range map[string]a2a.TaskState{"gated": a2a.TaskStateAuthRequired, "personal": a2a.TaskStateInputRequired} {
		task := c.send(ordering(kind), state, "a person", `"may_answer":false`)
		for _, text := range []string{"approve", "true", "1"} {
			c.refuses(replying(task, text), a2a.ErrUnauthorized, "no agent can decide")
		}
		if got := c.get(task.ID).Status.State; got != state {
			t.Errorf("%s is now %s", kind, got)
		}
	}
}

func TestStreams(t *testing.T) {
	onEveryBinding(t, func(t *testing.T, _ *site, c client) {
		var task a2a.Task
		expect := func(m *a2a.Message, want string) {
			t.Helper()
			var got []string
			for e, err := range c.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: m}) {
				if got = append(got, sketch(e, err)); err == nil {
					task.ID = e.TaskInfo().TaskID
				}
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("got %q, want %s", got, want)
			}
		}
		expect(ordering("broken"), "task WORKING, break: step_started, break: step_failed, FAILED")
		expect(ordering("asked"), "task WORKING, INPUT_REQUIRED")
		c.send(replying(&task, "1"), a2a.TaskStateInputRequired)
		last := replying(&task, "2")
		expect(last, "task WORKING, second: request_closed, second-add: step_started, second-add: step_finished, artifact done, COMPLETED")
		expect(last, "task COMPLETED")
		expect(message(), "error a message with a messageId and at least one part is required")
	})
}

func TestTasksOutlastTheirServer(t *testing.T) {
	s := newSite(t, server.Limits{})
	m := ordering("gated")
	m.ContextID = "talk 1"
	kept := s.client("bot", "shop").send(m, a2a.TaskStateAuthRequired)
	dropped := s.client("bot", "shop").send(ordering("asked"), a2a.TaskStateInputRequired)
	s.stop()
	s.boot()
	c, ctx := s.client("bot", "shop"), t.Context()
	if got := c.get(kept.ID); jsonOf(got) != jsonOf(kept) || got.ContextID != "talk 1" {
		t.Errorf("got %s\nwant %s", jsonOf(got), jsonOf(kept))
	}
	var seen []string
	for e, err := range c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: kept.ID}) {
		if seen = append(seen, sketch(e, err)); len(seen) == 1 {
			must(s.engine.Approve(ctx, must(s.engine.Get(ctx, string(kept.ID))).Requests[0].ID, reins.Decision{By: "Ana"}))
		}
	}
	if want := []string{"task AUTH_REQUIRED", "approval: request_closed", "artifact done", "COMPLETED"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
	for range 2 {
		has(t, jsonOf(must(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: dropped.ID}))), "TASK_STATE_CANCELED")
	}
	if _, err := c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: kept.ID}); !errors.Is(err, a2a.ErrTaskNotCancelable) {
		t.Errorf("cancelling a finished task gave %v", err)
	}
	if _, err := s.client("bot", "echo").GetTask(ctx, &a2a.GetTaskRequest{ID: kept.ID}); !errors.Is(err, a2a.ErrTaskNotFound) {
		t.Errorf("another agent's task gave %v", err)
	}
}

func TestARehearsalIsNotCompleted(t *testing.T) {
	s := newSite(t, server.Limits{})
	ctx := reins.WithInterceptor(t.Context(), func(context.Context, reins.Invocation) (*reins.StandIn, error) { return nil, nil })
	info := must(must(s.engine.Start(ctx, s.flows[0], []byte(`{"kind":"plain"}`), nil)).Info(ctx))
	has(t, jsonOf(s.client("admin", "shop").get(a2a.TaskID(info.Run))), "TASK_STATE_REJECTED", "rehearsal")
}

func TestAnErasedRunIsNoTask(t *testing.T) {
	s := newSite(t, server.Limits{})
	c := s.client("bot", "shop")
	task := c.send(ordering("bad"), a2a.TaskStateRejected)
	must(0, s.engine.Journal().Erase(t.Context(), string(task.ID)))
	if got, err := c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: task.ID}); !errors.Is(err, a2a.ErrTaskNotFound) {
		t.Errorf("got %s, %v", jsonOf(got), err)
	}
	has(t, jsonOf(must(c.ListTasks(t.Context(), &a2a.ListTasksRequest{}))), `"tasks":[]`)
}

func TestDataIsWithheldFromOthers(t *testing.T) {
	s := newSite(t, server.Limits{})
	for _, kind := range []string{"plain", "bad", "broken", "gated", "asked"} {
		must(s.client("bot", "shop").try(ordering(kind)))
	}
	for who, sees := range map[string]bool{"bot": true, "admin": true, "other": false, "viewer": false} {
		list := must(s.client(who, "shop").ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true}))
		if len(list.Tasks) != 5 {
			t.Errorf("%s sees %d tasks", who, len(list.Tasks))
		}
		for _, task := range list.Tasks {
			if strings.Contains(jsonOf(task), "marmalade") != sees || (task.Metadata["withheld"] == true) == sees {
				t.Errorf("%s sees %s", who, jsonOf(task))
			}
		}
	}
	s.client("viewer", "shop").refuses(ordering("plain"), a2a.ErrUnauthorized, "operator")
}

func TestListing(t *testing.T) {
	onEveryBinding(t, func(t *testing.T, _ *site, c client) {
		var ids []a2a.TaskID
		for i, kind := range []string{"asked", "plain", "bad", "plain", "plain"} {
			m := ordering(kind)
			m.ContextID = []string{"even", "odd"}[i%2]
			ids = append(ids, must(c.try(m)).ID)
		}
		c.send(replying(&a2a.Task{ID: ids[0]}, "1"), a2a.TaskStateInputRequired) // which makes it the latest
		for _, test := range []struct {
			filter a2a.ListTasksRequest
			want   []int
		}{
			{a2a.ListTasksRequest{}, []int{0, 4, 3, 2, 1}},
			{a2a.ListTasksRequest{Status: a2a.TaskStateCompleted}, []int{4, 3, 1}},
			{a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired}, []int{0}},
			{a2a.ListTasksRequest{ContextID: "odd"}, []int{3, 1}},
		} {
			var got []int
			for req, more := test.filter, true; more; more = req.PageToken != "" {
				req.PageSize = 2
				page := must(c.ListTasks(t.Context(), &req))
				if req.PageToken = page.NextPageToken; page.TotalSize != len(test.want) || strings.Contains(jsonOf(page), "artifacts") {
					t.Errorf("%s gave %s", jsonOf(req), jsonOf(page))
				}
				for _, task := range page.Tasks {
					got = append(got, slices.Index(ids, task.ID))
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("%s gave %v, want %v", jsonOf(test.filter), got, test.want)
			}
		}
	})
}

func TestPartsBecomeInput(t *testing.T) {
	s := newSite(t, server.Limits{})
	shop, echo, post := s.client("bot", "shop"), s.client("bot", "echo"), s.client("bot", "post")
	text := a2a.NewTextPart
	file := func(name, mediaType, content string) *a2a.Part {
		return &a2a.Part{Content: a2a.Raw(content), Filename: name, MediaType: mediaType}
	}
	echo.send(message(text("a: [1"), text("007")), a2a.TaskStateCompleted, `{"text":"a: [1\n007"}`)
	echo.send(message(file("a.txt", "", "hello")), a2a.TaskStateCompleted, `{"text":"hello"}`)
	for _, parts := range [][]*a2a.Part{
		{text("kind: tea")}, {text(`{"kind": "tea"}`)},
		{file("order.YAML", "", "kind: tea")}, {file("", "application/json; charset=utf-8", `{"kind":"tea"}`)},
	} {
		shop.send(message(parts...), a2a.TaskStateCompleted, `"kind":"tea"`)
	}
	post.send(message(text("Help: it broke")), a2a.TaskStateCompleted, `{"message":"Help: it broke"}`)
	post.send(message(text("n: 1\nmessage: hi")), a2a.TaskStateCompleted, `{"message":"hi","n":1}`)
	post.send(message(text("hi"), a2a.NewDataPart(map[string]int{"n": 1})), a2a.TaskStateCompleted, `{"message":"hi","n":1}`)
	task := shop.send(message(text("as agreed"), a2a.NewDataPart(order{Kind: "tea"})), a2a.TaskStateCompleted)
	has(t, must(s.engine.Get(t.Context(), string(task.ID))).Requester.Reason, "as agreed")

	shop.refuses(message(text("some tea, please")), a2a.ErrInvalidParams, "does not take prose")
	post.refuses(message(text(`{"message": "hi"`)), a2a.ErrInvalidParams, "the message")
	shop.refuses(message(text(" ")), a2a.ErrInvalidParams, "empty")
	shop.refuses(message(a2a.NewDataPart(map[string]int{"kind": 1})), a2a.ErrInvalidParams, "kind")
	shop.refuses(message(a2a.NewDataPart(1), text("x"), a2a.NewDataPart(2)), a2a.ErrInvalidParams, "at most one")
	shop.refuses(message(file("a.png", "image/png", "x")), a2a.ErrUnsupportedContentType, "a.png")
	shop.refuses(message(a2a.NewFileURLPart(a2a.URL(s.url), "text/plain")), a2a.ErrUnsupportedContentType, "fetches no URL")
	echo.refuses(message(text("a"), a2a.NewDataPart("b")), a2a.ErrInvalidParams, "only one")
}

func TestLargePartsArriveWhole(t *testing.T) {
	c, long := newSite(t, server.Limits{}).client("bot", "post"), strings.Repeat(`tea "é" `, 1000)
	want := jsonOf(letter{Message: long})
	for _, part := range []*a2a.Part{a2a.NewTextPart(long), a2a.NewDataPart(letter{Message: long}), {Content: a2a.Raw(want), Filename: "a.json"}} {
		m := message(part)
		m.SetMeta("copy", letter{Message: long})
		c.send(m, a2a.TaskStateCompleted, want)
	}
	c.send(message(a2a.NewTextPart(long), a2a.NewTextPart(long)), a2a.TaskStateCompleted, jsonOf(long+"\n"+long))
}

func TestRequestsAsTheyAreWritten(t *testing.T) {
	s := newSite(t, server.Limits{Body: 1000})
	send := func(parts string) string {
		return `{"message":{"messageId":"m","role":"ROLE_USER","parts":[` + parts + `]}}`
	}
	exact := send(`{"data":{"kind":"plain","n":9007199254740993}}`)
	for _, test := range [][3]string{
		{"/a2a/shop/message:send", exact, `"n":9007199254740993`},
		{"/a2a/shop", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":` + exact + `}`, `"n":9007199254740993`},
		{"/a2a/shop/message:send?A2A-Version=0.3", exact, "VERSION_NOT_SUPPORTED"},
		{"/a2a/shop/message:send", send(`null`), "INVALID_PARAMS"},
		{"/a2a/shop/message:send", `{}`, "INVALID_PARAMS"},
		{"/a2a/shop/message:send", send(`{"text":"` + strings.Repeat("x", 1000) + `"}`), "too_large"},
		{"/a2a/nobody/message:send", exact, `flow \"nobody\"`},
		{"/a2a/shop/tasks?pageToken=x", "", "pageToken"},
	} {
		_, reply := s.raw("bot", test[0], test[1])
		has(t, reply, test[2])
	}
}

func TestAFullServerSaysToComeBack(t *testing.T) {
	s := newSite(t, server.Limits{Backlog: 1})
	result := must(s.client("bot", "shop").SendMessage(t.Context(), &a2a.SendMessageRequest{Message: ordering("slow"), Config: &a2a.SendMessageConfig{ReturnImmediately: true}}))
	has(t, jsonOf(result), "TASK_STATE_WORKING")
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		status, reply := s.raw("bot", "/a2a/shop", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{"message":`+jsonOf(ordering("plain"))+`}}`)
		if status != http.StatusTooManyRequests {
			t.Errorf("%s gave %d: %s", method, status, reply)
		}
	}
}

func TestASeriesOfRunsIsOneTask(t *testing.T) {
	s := newSite(t, server.Limits{})
	s.stop()
	s.flows = append(s.flows, servertest.Basket())
	s.boot()
	c := s.client("bot", "basket")
	items := []int64{2, 0}
	var task a2a.TaskID
	var states []a2a.TaskState
	for e, err := range c.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: ordering("any")}) {
		id := must(e, err).TaskInfo().TaskID
		if task == "" {
			task = id
		}
		if id != task {
			t.Fatalf("the task %s became %s", task, id)
		}
		update, ok := e.(*a2a.TaskStatusUpdateEvent)
		if !ok {
			continue
		}
		states = append(states, update.Status.State)
		if update.Metadata["address"] == "tell" && update.Metadata["event"] == string(reins.StepFinished) {
			if now := must(c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: task})); now.Status.State != a2a.TaskStateWorking || now.Artifacts != nil {
				t.Errorf("before its last item the task is %s", jsonOf(now))
			}
			must(servertest.Items.Send(t.Context(), s.engine, "marmalade", "", items[0]))
			items = items[1:]
		}
	}
	if got := slices.Compact(states); len(items) > 0 || !slices.Equal(got, []a2a.TaskState{a2a.TaskStateWorking, a2a.TaskStateCompleted}) {
		t.Errorf("with %d items left, the states were %v", len(items), got)
	}
	if tasks := must(c.ListTasks(t.Context(), &a2a.ListTasksRequest{})).Tasks; len(tasks) != 1 || tasks[0].ID != task {
		t.Errorf("the list is %s", jsonOf(tasks))
	}
}
