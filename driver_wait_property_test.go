package reins_test

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// A mailAction is one thing that happens to a store in which runs wait for events.
type mailAction struct {
	Do     string // It is start, send, send-or-start, sleep, resume or cancel.
	Key    string
	Pick   int // It chooses the flow, the run, the event's id or the time.
	Crash  int // If it is above 0, the process dies before (odd) or after (even) one of its writes.
	NoFlow bool
}

func mailActions() *rapid.Generator[[]mailAction] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) mailAction {
		return mailAction{
			Do:     rapid.SampledFrom([]string{"start", "start", "send", "send", "send", "send-or-start", "sleep", "resume", "cancel"}).Draw(t, "do"),
			Key:    rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"),
			Pick:   rapid.IntRange(0, 11).Draw(t, "pick"),
			Crash:  rapid.OneOf(rapid.Just(0), rapid.IntRange(1, 10)).Draw(t, "crash"),
			NoFlow: rapid.Bool().Draw(t, "no flow"),
		}
	}), 5, 30)
}

// A mailWorld is the flows, and what has been done to them.
type mailWorld struct {
	t     *testing.T
	host  *host
	flows []reins.AnyFlow // The last one takes one event, and is for emptying the mailbox.
	runs  []string
	// sent has each event that was acknowledged, by key and id, with the time of that.
	sent map[string]time.Time
	// givenBack has the keys whose waits may have held an event and then withdrawn.
	givenBack map[string]bool
}

func newMailWorld(t *testing.T, h *host) *mailWorld {
	hourly := reins.Match[string]{Deadline: time.Hour}
	twice := func(in text) text { return paid(through(paid(in, "first", hourly), h.fn("step")), "second", hourly) }
	raced := func(in text) text {
		return reins.Race(in, "race",
			func(in text) text { return paid(in, "pay", reins.Match[string]{Deadline: 2 * time.Hour}) },
			func(in text) text { return reins.Sleep(in, "due", time.Hour) })
	}
	return &mailWorld{t: t, host: h, sent: map[string]time.Time{}, givenBack: map[string]bool{}, flows: []reins.AnyFlow{
		named(t, "twice", twice),
		named(t, "beside", func(in text) text { return both(paid(in, "left", hourly), paid(in, "right", hourly)) }),
		monthly(t, "series", 3, func(in text) text { return paid(in, "pay", hourly) }),
		named(t, "raced", raced),
		named(t, "sweep", func(in text) text { return paid(in, "pay", hourly) }),
	}}
}

// do carries out an action in a process of its own.
func (w *mailWorld) do(a mailAction) {
	time.Sleep(time.Second) // No two actions have the same time.
	flows := w.flows
	if a.NoFlow && (a.Do == "send" || a.Do == "cancel") { // The run hears of it only later.
		flows = nil
	}
	p, ctx := w.host.boot(flows...), w.t.Context()
	defer p.kill()
	p.store.around = func(number int, write func() error) error {
		if 2*number-1 == a.Crash {
			p.kill()
		}
		err := write()
		if 2*number == a.Crash {
			p.kill()
			return journal.ErrClosed
		}
		return err
	}
	message := must(payments.Message(a.Key, payment{}))(w.t)
	message.ID = fmt.Sprint(a.Pick)
	acknowledged := false
	switch a.Do {
	case "start", "send-or-start":
		flow := w.flows[a.Pick%4].(*textFlow)
		opts := &reins.RunOptions{ID: fmt.Sprint(flow.Name(), "-", a.Key, a.Pick)}
		if a.Do == "send-or-start" {
			opts.Message = &message
		}
		w.runs = append(w.runs, opts.ID)
		w.givenBack[a.Key] = w.givenBack[a.Key] || flow.Name() == "raced"
		res, _ := flow.Run(ctx, p.Engine, a.Key, opts)
		acknowledged = opts.Message != nil && (res.Status == reins.Waiting || res.Status.Ended())
	case "send":
		sent, _ := p.Send(ctx, message)
		acknowledged = sent.ID != ""
	case "sleep":
		time.Sleep(time.Duration(a.Pick) * 10 * time.Minute)
	case "resume", "cancel":
		if len(w.runs) == 0 {
			return
		}
		run := w.runs[a.Pick%len(w.runs)]
		if a.Do == "resume" {
			_, _ = p.Resume(ctx, run)
			return
		}
		w.givenBack[run[strings.Index(run, "-")+1:][:1]] = true
		_, _ = p.Cancel(ctx, run, ana)
	}
	if _, known := w.sent[a.Key+message.ID]; acknowledged && !known {
		w.sent[a.Key+message.ID] = time.Now()
	}
}

// finish has a worker end every run, and further runs take the events that are left.
func (w *mailWorld) finish() *process {
	p := w.host.boot(w.flows...)
	stop := p.work(reins.WorkOptions{})
	time.Sleep(time.Minute)
	stop()
	for range 4 { // A run has at most three waits in a row.
		time.Sleep(2 * time.Hour)
		for _, run := range collect(w.t, p.Runs(w.t.Context(), journal.RunFilter{})) {
			if !run.Status.Ended() { // Some are parked, since their processes kept dying.
				must(p.Resume(w.t.Context(), run.ID))(w.t)
			}
		}
	}
	for _, key := range []string{"a", "b"} {
		for i := 0; i < 100 && p.launchAs(fmt.Sprint("sweep-", key, i), w.flows[4].(*textFlow), key).Status == reins.Done; i++ {
		}
	}
	return p
}

// check reads from the journals which wait took each event, and which expired.
func (w *mailWorld) check(p *process) {
	t := w.t
	takenBy := map[string]reins.Event{}
	var expired []reins.Event
	for _, run := range collect(t, p.Runs(t.Context(), journal.RunFilter{})) {
		if reins.IsAct(run) {
			continue
		}
		if !run.Status.Ended() && run.Flow != "sweep" {
			t.Errorf("run %s is still %s: %v", run.ID, run.Status, p.info(run.ID).Err)
		}
		opened := map[string]reins.Event{}
		for _, e := range collect(t, p.Events(t.Context(), run.ID, reins.Watch{})) {
			switch wait := opened[e.Address]; e.Kind {
			case reins.WaitOpened:
				opened[e.Address] = e
			case reins.WaitExpired:
				expired = append(expired, wait)
			case reins.EventReceived:
				if _, again := takenBy[wait.Key+e.Message]; again {
					t.Errorf("the event %s%s was used twice", wait.Key, e.Message)
				}
				takenBy[wait.Key+e.Message] = wait
			default:
			}
		}
	}
	for event, at := range w.sent {
		wait, taken := takenBy[event]
		if !taken {
			t.Errorf("the event %s was lost", event)
		}
		for _, e := range expired {
			couldHaveTaken := e.Key == wait.Key && at.Before(e.Until) && wait.Time.After(e.Time) && !w.givenBack[e.Key]
			if couldHaveTaken {
				t.Errorf("a wait for %s expired, and the event %s came before its deadline and went to a later wait", e.Key, event)
			}
		}
	}
}

func TestNoEventIsLostOrUsedTwice(t *testing.T) {
	for _, store := range []string{"memory", "sqlite"} {
		t.Run(store, func(t *testing.T) {
			seeds := map[string]int{"memory": 400, "sqlite": 15}[store]
			for seed := 0; seed < seeds && !t.Failed(); seed++ {
				actions := mailActions().Example(seed)
				synctest.Test(t, func(t *testing.T) {
					h := newHost(t)
					if store == "sqlite" {
						h = sqliteHost(t, filepath.Join(t.TempDir(), "reins.db"))
					}
					w := newMailWorld(t, h)
					for _, a := range actions {
						w.do(a)
					}
					w.check(w.finish())
					if t.Failed() {
						t.Logf("seed %d: %+v", seed, actions)
					}
				})
			}
		})
	}
}

func (s *spyStore) Post(ctx context.Context, m journal.Message) (posted journal.Posted, err error) {
	err = s.write(func() (err error) { posted, err = s.Store.Post(ctx, m); return err })
	return posted, err
}

func TestRunsThatWaitForEventsHoldNoGoroutines(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := paying(t, reins.Match[string]{})
		p := h.boot(flow)
		p.work(reins.WorkOptions{})
		p.submit(flow, "first")
		settle()
		before := runtime.NumGoroutine()
		for i := range 2000 {
			p.submit(flow, fmt.Sprint("run", i))
		}
		settle()
		equal(t, "waiting runs", len(collect(t, p.Runs(t.Context(), journal.RunFilter{Status: reins.Waiting}))), 2001)
		if grown := runtime.NumGoroutine() - before; grown > 5 {
			t.Errorf("2,000 waiting runs hold %d goroutines", grown)
		}
	})
}
