package reins_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
)

type payment struct {
	Cents int `json:"cents"`
}

const payments reins.Mailbox[payment] = "payment"

func itself(s string) string { return s }

// paid waits for a payment under the text's key, and appends its id or "expired".
func paid(w text, name string, m reins.Match[string]) text {
	if m.Key == nil {
		m.Key = func(s string) string { return strings.Split(s, ">")[0] }
	}
	received, expired := reins.Wait(w, name, payments, m)
	return reins.Merge(
		reins.Derive(received, func(r reins.Received[string, payment]) (string, error) { return r.Input + ">" + r.ID, nil }),
		reins.Derive(expired, func(s string) (string, error) { return s + ">expired", nil }))
}

func paying(t testing.TB, m reins.Match[string]) *textFlow {
	t.Helper()
	return build(t, func(in text, end *ends) { end.Add("done", paid(in, "pay", m)) })
}

func (p *process) send(key, id string) reins.Sent {
	p.t.Helper()
	return must(payments.Send(p.t.Context(), p.Engine, key, id, payment{Cents: 5}))(p.t)
}

func (p *process) launchAs(id string, flow *textFlow, in string) *reins.Info {
	p.t.Helper()
	_, _ = flow.Run(p.t.Context(), p.Engine, in, &reins.RunOptions{ID: id})
	return must(p.Get(p.t.Context(), id))(p.t)
}

func TestAnEventReachesTheWaitWithItsKey(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := paying(t, reins.Match[string]{Deadline: time.Hour})
		info := h.run(flow)
		wantStatus(t, info, reins.Waiting)
		equal(t, "awaited", info.Waits[0].Event+" "+info.Waits[0].Key, "payment in")
		equal(t, "wake", time.Until(info.Wake), time.Hour)

		p := h.boot(flow)
		equal(t, "run for another key", p.send("other", "a").Run, nil)
		wantDone(t, p.send("in", "b").Run, "done", "in>b")
		equal(t, "verify", p.Verify(t.Context(), runID), nil)
	})
}

func TestAnEarlyEventIsKeptAndUsedOnce(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := paying(t, reins.Match[string]{})
		p := h.boot(flow)
		p.send("in", "first")
		equal(t, "repeat", p.send("in", "first").Repeat, true)
		time.Sleep(time.Second)
		p.send("in", "second")
		wantDone(t, p.launchAs("a", flow, "in"), "done", "in>first")
		equal(t, "repeat after use", p.send("in", "first").Repeat, true)
		wantDone(t, p.launchAs("b", flow, "in"), "done", "in>second")
		wantStatus(t, p.launchAs("c", flow, "in"), reins.Waiting)
	})
}

func TestAnEventThatIsNotKeptExpires(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := paying(t, reins.Match[string]{})
		p := h.boot(flow)
		m := must(payments.Message("in", payment{}))(t)
		m.Keep = time.Minute
		must(p.Send(t.Context(), m))(t)
		time.Sleep(time.Hour)
		wantStatus(t, launch(p, flow, "in"), reins.Waiting)
	})
}

func TestStoredTimesDecideBetweenAnEventAndItsDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		sendAfter time.Duration
		want      string
	}{"in time": {59 * time.Minute, "in>a"}, "late": {61 * time.Minute, "in>expired"}} {
		bubbles(t, name, func(t *testing.T, h *host) {
			flow := paying(t, reins.Match[string]{Deadline: time.Hour})
			h.run(flow)
			time.Sleep(c.sendAfter)
			h.boot().send("in", "a") // This process lacks the flow, so it only stores the event.
			time.Sleep(24 * time.Hour)
			p := h.boot(flow)
			wantDone(t, p.resume(), "done", c.want)
			if c.want == "in>expired" {
				wantDone(t, p.launchAs("next", flow, "in"), "done", "in>a")
			}
		})
	}
}

func TestStoredTimesDecideARaceThatBeginsLate(t *testing.T) {
	for name, c := range map[string]struct {
		sendAfter time.Duration
		want      string
	}{"event first": {time.Hour, "in>a>thank"}, "date first": {3 * time.Hour, "in>remind"}} {
		bubbles(t, name, func(t *testing.T, h *host) {
			due := time.Now().Add(2 * time.Hour)
			flow := build(t, func(in text, end *ends) {
				end.Add("done", reins.Race(in, "race",
					func(in text) text { return through(paid(in, "pay", reins.Match[string]{}), h.fn("thank")) },
					func(in text) text {
						return through(reins.SleepUntil(in, "due", func(string) time.Time { return due }), h.fn("remind"))
					}))
			})
			p := h.boot(flow)
			time.Sleep(c.sendAfter)
			p.send("in", "a")
			time.Sleep(24 * time.Hour)
			wantDone(t, launch(p, flow, "in"), "done", c.want)
			if c.want == "in>remind" { // The losing wait has given the event back.
				next := paying(t, reins.Match[string]{})
				wantDone(t, h.boot(next).launchAs("next", next, "in"), "done", "in>a")
			}
		})
	}
}

func TestDeadlinesComeFromTheData(t *testing.T) {
	due := func(s string) time.Time {
		at, _ := time.Parse(time.DateOnly, s)
		return at
	}
	for name, wire := range map[string]func(text) text{
		"wait": func(in text) text { return paid(in, "pay", reins.Match[string]{Until: due}) },
		"approval": func(in text) text {
			approved, refused, expired := reins.ApproveUntil(in, "ok", reins.Approval{}, due)
			return reins.Merge(approved, refused, expired)
		},
		"request": func(in text) text {
			answered, expired := reins.RequestUntil[int](in, "ask", reins.Ask{}, due)
			return reins.Merge(reins.Derive(answered, func(reins.Answered[string, int]) (string, error) { return "", nil }), expired)
		},
	} {
		bubbles(t, name, func(t *testing.T, h *host) {
			flow := build(t, func(in text, end *ends) { end.Add("done", wire(in)) })
			p := h.boot(flow)
			equal(t, "wake", p.launchAs("future", flow, "2000-02-01").Wake, due("2000-02-01"))
			wantStatus(t, p.launchAs("past", flow, "1999-02-01"), reins.Done)
			wantStopped(t, p.launchAs("missing", flow, "none"), reins.Failed, reins.ErrInvalid, "no time for the deadline")
		})
	}
}

func TestABadMessageIsRefusedWithItsCause(t *testing.T) {
	sender := reins.Decision{By: "sam", Authenticated: true, Roles: []string{reins.SenderRole}}
	for name, c := range map[string]struct {
		change func(*reins.Message)
		code   reins.Code
		cause  string
	}{
		"wrong type":    {func(m *reins.Message) { m.Payload = []byte(`{"cents":"five"}`) }, reins.ErrInvalid, "cents"},
		"missing field": {func(m *reins.Message) { m.Payload = []byte(`{}`) }, reins.ErrInvalid, "cents"},
		"not JSON":      {func(m *reins.Message) { m.Payload = []byte(`{`) }, reins.ErrInvalid, "not JSON"},
		"too large":     {func(m *reins.Message) { m.Payload = make([]byte, reins.MaxPayload+1) }, reins.ErrInvalid, "limit"},
		"no key":        {func(m *reins.Message) { m.Key = "" }, reins.ErrInvalid, "key is empty"},
		"another role":  {func(m *reins.Message) { m.By = sender }, reins.ErrForbidden, `"billing"`},
	} {
		bubbles(t, name, func(t *testing.T, h *host) {
			flow := paying(t, reins.Match[string]{Role: "billing"})
			m := must(payments.Message("in", payment{}))(t)
			c.change(&m)
			wantErr(t, errOf(h.boot(flow).Send(t.Context(), m)), c.code, c.cause)
			h.run(flow)
			wantErr(t, errOf(h.boot().Send(t.Context(), m)), c.code, c.cause) // The waiting run has the schema and the role.
			wantStatus(t, h.boot(flow).resume(), reins.Waiting)
		})
	}
}

func TestAnUncheckedEventThatDoesNotFitIsRecordedAndTheWaitGoesOn(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		stranger := h.boot()
		must(stranger.Send(t.Context(), reins.Message{Event: "payment", Key: "in", Payload: []byte(`{"cents":"five"}`)}))(t)
		outsider := reins.Decision{By: "sam", Authenticated: true, Roles: []string{reins.SenderRole}}
		must(stranger.Send(t.Context(), reins.Message{Event: "payment", Key: "in", Payload: []byte(`{"cents":5}`), By: outsider}))(t)
		flow := paying(t, reins.Match[string]{Role: "billing"})
		wantStatus(t, h.run(flow), reins.Waiting)
		refused := h.latest.events(reins.EventRefused)
		equal(t, "refused events", len(refused), 2)
		wantErr(t, refused[0].Err, reins.ErrInvalid, "cents")
		equal(t, "kept payload", string(must(refused[0].JSON())(t)), `{"cents":"five"}`)
		wantErr(t, refused[1].Err, reins.ErrForbidden)
		wantDone(t, h.boot(flow).send("in", "good").Run, "done", "in>good")
	})
}

func TestSendOrStart(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := build(t, func(in text, end *ends) {
			end.Add("done", paid(paid(in, "first", reins.Match[string]{}), "second", reins.Match[string]{}))
		}).UniqueBy(func(string) string { return "customer" }).UniqueFor(time.Nanosecond)
		p := h.boot(flow)
		deliver := func(input, id string) reins.Result[string] {
			m := must(payments.Message("in", payment{}))(t)
			m.ID = id
			res, _ := flow.Run(t.Context(), p.Engine, input, &reins.RunOptions{Message: &m})
			time.Sleep(time.Second)
			return res
		}
		started := deliver("in", "a")
		equal(t, "status", started.Status, reins.Waiting)
		second := deliver("in>ignored", "b")
		equal(t, "run", second.Run, started.Run)
		equal(t, "output", second.Output, "in>a>b")
		equal(t, "run of a resend after the end", deliver("in", "b").Run, started.Run)
		equal(t, "a new event after the end starts a run", deliver("in", "c").Existing, false)
	})
}

func TestACancelledOrFailedRunGivesItsEventBack(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := paying(t, reins.Match[string]{})
		h.run(flow)
		p := h.boot(flow)
		p.launchAs("second", flow, "in")
		must(h.boot().Cancel(t.Context(), runID, ana))(t)
		h.boot().send("in", "a")
		wantStatus(t, p.resume(), reins.Cancelled)
		wantDone(t, must(p.Resume(t.Context(), "second"))(t), "done", "in>a")
	})
}

func TestARetryOpensAWaitAgainWithItsDeadline(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flaky := reins.Func("flaky", h.failFirst(1, errBoom))
		flow := build(t, func(in text, end *ends) {
			end.Add("done", both(paid(in, "pay", reins.Match[string]{Deadline: time.Hour}), through(in, flaky)))
		})
		wantStatus(t, h.run(flow), reins.Failed)
		time.Sleep(time.Minute)
		p := h.boot(flow)
		info := must(p.Retry(t.Context(), runID, ana))(t)
		equal(t, "time left", time.Until(info.Waits[0].Deadline), 59*time.Minute)
		wantDone(t, h.boot(flow).send("in", "a").Run, "done", "in>a|in>flaky")
	})
}

func TestAWorkerTakesEventsFromOtherProcessesAndFiresDeadlines(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := paying(t, reins.Match[string]{Deadline: time.Minute})
		p := h.boot(flow)
		p.work(reins.WorkOptions{})
		p.launchAs("a", flow, "a")
		p.launchAs("b", flow, "b")
		h.boot().send("a", "x")
		time.Sleep(2 * time.Minute)
		synctest.Wait()
		wantDone(t, must(p.Get(t.Context(), "a"))(t), "done", "a>x")
		wantDone(t, must(p.Get(t.Context(), "b"))(t), "done", "b>expired")
	})
}

func TestBuildRefusesABadWait(t *testing.T) {
	_, err := reins.Build("flow", 1, func(in text, end *ends) {
		received, expired := reins.Wait(in, "pay", reins.Mailbox[json.RawMessage]("no name"), reins.Match[string]{
			Deadline: time.Hour, Until: func(string) time.Time { return time.Time{} },
		})
		_ = received
		end.Add("done", expired)
	})
	contains(t, err.Error(), `"no name" of an event`, "has no Key", "keep one", `the "received" wire of wait "pay" leads nowhere`)
	_, err = paying(t, reins.Match[string]{Key: itself}).Run(t.Context(), nil, "in", nil)
	wantErr(t, err, reins.ErrStoreRequired)
}

func TestAnEarlyEventDoesNotHoldUpTheTimerOfItsRace(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		slow := reins.Func("slow", func(ctx context.Context, in string) (string, error) {
			select {
			case <-time.After(time.Hour):
			case <-ctx.Done():
			}
			return in, ctx.Err()
		})
		flow := named(t, "flow", func(in text) text {
			return reins.Race(in, "race",
				func(in text) text { return through(paid(in, "pay", reins.Match[string]{}), slow) },
				func(in text) text { return through(reins.Sleep(in, "limit", time.Minute), h.fn("late")) })
		})
		p := h.boot(flow)
		p.send("in", "early")
		time.Sleep(24 * time.Hour)
		wantDone(t, launch(p, flow, "in"), "done", "in>late")
	})
}
