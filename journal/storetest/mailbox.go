package storetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/journal"
)

var mailboxChecks = []check{
	{"a message reaches a wait, whichever comes first", func(s store) {
		s.create(newRun("r"))
		early := message("early", "a", 1)
		s.equal(s.peer().post(early), journal.Posted{})
		s.equal(s.change("r", opens(wait("1", "a"), wait("2", "b"))), "r")
		clear(early.Data)
		signals := s.signals("r")
		s.equal(signals, []journal.Signal{{ID: signals[0].ID, Run: "r", Kind: journal.Delivery, Request: "1", Time: at(1), Data: []byte("early")}})
		clear(signals[0].Data)
		s.equal(s.peer().post(message("late", "b", 2)), journal.Posted{Run: "r"})
		s.equal(s.post(message("late", "a", 3)), journal.Posted{Repeat: true})
		s.equal(s.deliveries("r"), "r/1=early r/2=late")
	}},
	{"waits in order of opening get the oldest messages", func(s store) {
		s.create(newRun("a"), newRun("b"), newRun("c"))
		s.change("b", opens(wait("1", "x")))
		s.change("a", opens(wait("1", "x")))
		s.change("b", opens(wait("1", "y"))) // This changes nothing.
		s.equal(s.waiter("x", at(0)), "b/1")
		s.equal(s.waiter("y", at(0)), "/")
		s.equal(s.change("c", func(a *journal.Append) {
			a.Waits = []journal.Wait{wait("1", "x")}
			a.Post = []journal.Message{message("last", "x", 9), message("second", "x", 2), message("third", "x", 2), message("first", "x", 1)}
		}), "a b c")
		s.equal(s.deliveries("a", "b", "c"), "a/1=second b/1=first c/1=third")
		s.equal(s.waiter("x", at(0)), "/")
	}},
	{"stored times decide whether a message is in time", func(s store) {
		s.create(newRun("r"))
		s.change("r", opens(journal.Wait{ID: "1", Box: []byte("x"), Deadline: at(5)}))
		s.equal(s.post(message("late", "x", 5)), journal.Posted{})
		s.equal(s.waiter("x", at(5)), "/")
		s.equal(s.waiter("x", at(4)), "r/1")
		s.equal(s.post(message("in time", "x", 4)), journal.Posted{Run: "r"})

		s.equal(s.change("r", opens(journal.Wait{ID: "2", Box: []byte("x"), Opened: at(5 + lifetime)})), "")
		s.equal(s.post(message("expired", "x", 5)), journal.Posted{})
		s.change("r", opens(journal.Wait{ID: "3", Box: []byte("x"), Opened: at(4 + lifetime)}, wait("4", "x")))
		s.equal(s.deliveries("r"), "r/1=in time r/3=late r/4=expired")
	}},
	{"a message passes on unless it is taken", func(s store) {
		for _, id := range []string{"a", "b", "c", "d"} {
			s.create(newRun(id))
			s.change(id, opens(wait("1", "x")))
		}
		s.post(message("m", "x", 1))
		s.equal(s.change("a", closes(false, "1", "unknown", "\x00")), "b")
		s.equal(s.change("b", func(a *journal.Append) { a.Summary, a.Waits = summary(journal.Failed), []journal.Wait{wait("2", "x")} }), "c")
		s.equal(s.deliveries("a", "b", "c", "d"), "c/1=m")
		s.equal(s.change("c", func(a *journal.Append) {
			closes(true, "1")(a)
			a.Summary = summary(journal.Done)
		}), "")
		s.equal(s.post(message("m", "x", 1)), journal.Posted{Repeat: true})
		s.equal(s.deliveries("a", "b", "c", "d"), "")
		s.equal(s.change("d", closes(true, "1")), "")
		s.equal(s.waiter("x", at(0)), "/")
	}},
	{"a delivery outlasts an owner and goes only with its wait", func(s store) {
		crashed, c := s.peer(), newRun("r")
		c.First.Waits, c.First.Summary = []journal.Wait{wait("1", "x")}, summary(journal.Waiting)
		crashed.create(c)
		s.is(crashed.Close(), nil)
		s.lists(journal.RunFilter{Due: at(0)})
		s.post(message("m", "x", 1))
		s.lists(journal.RunFilter{Due: at(0)}, "r")

		a := step("r", s.claim("r"), 2)
		a.Consume, a.Release = []int64{s.signals("r")[0].ID}, journal.ReleaseIfQuiet
		s.equal(s.append(a), true)
		s.equal(s.deliveries("r"), "r/1=m")
		a.Seq, a.CloseWaits = 3, []journal.ClosedWait{{ID: "1", Taken: true}}
		s.equal(s.append(a), false)
		s.claim("r")
	}},
	{"a run that waits as it lets go is due", func(s store) {
		s.create(newRun("r"))
		s.post(message("m", "x", 1))
		s.equal(s.change("r", func(a *journal.Append) {
			a.Waits, a.Summary, a.Release = []journal.Wait{wait("1", "x")}, summary(journal.Waiting), journal.ReleaseIfQuiet
		}), "r")
		s.lists(journal.RunFilter{Due: at(0)}, "r")
	}},
	{"appends with no record differ by their mail, and a repeat changes nothing", func(s store) {
		s.create(newRun("r"))
		for _, change := range []func(*journal.Append){
			opens(wait("1", "x")), opens(wait("2", "x")), posts(message("a", "x", 1)), posts(message("b", "x", 2)),
			closes(true, "1"), closes(false, "2"), opens(wait("3", "x")),
		} {
			a := with(journal.Append{Run: "r", Epoch: 1, Seq: 1}, change)
			s.append(a)
			s.equal(s.woken(a), "")
		}
		s.equal(s.deliveries("r"), "r/3=b")
	}},
	{"free and taken messages expire, and assigned ones do not", func(s store) {
		s.create(newRun("r"))
		s.change("r", opens(wait("1", "x"), wait("2", "x")))
		s.change("r", posts(message("taken", "x", 1), message("assigned", "x", 1), message("free", "x", 1), message("young", "x", 2)))
		s.change("r", closes(true, "1"))
		s.equal(s.expire(at(lifetime)), 0)
		s.equal(s.expire(at(1+lifetime)), 2)
		s.equal(s.post(message("assigned", "y", 1)), journal.Posted{Repeat: true})
		s.equal(s.post(message("taken", "y", 1)), journal.Posted{})
		s.change("r", opens(wait("3", "x")))
		s.equal(s.deliveries("r"), "r/2=assigned r/3=young")
	}},
	{"a crowded box is matched in order and expired whole", func(s store) {
		const n = 1100 // This is more than a store is likely to expire in one batch.
		s.create(newRun("r"))
		var ids []string
		s.change("r", func(a *journal.Append) {
			for i := range n {
				ids = append(ids, fmt.Sprint(i))
				a.Waits, a.Post = append(a.Waits, wait(ids[i], "x")), append(a.Post, message(ids[i], "x", 1))
			}
		})
		signals := s.signals("r")
		s.equal(len(signals), n)
		for _, signal := range signals {
			s.equal(string(signal.Data), signal.Request)
		}
		s.change("r", closes(true, ids...))
		s.equal(s.expire(at(1+lifetime)), n)
	}},
	{"malformed mail is refused, and changes nothing", func(s store) {
		s.create(newRun("r"))
		refused := func(_ any, err error) { s.equal(err != nil, true) }
		for _, m := range []journal.Message{message("", "x", 1), message("m", "", 1), {ID: []byte("m"), Box: []byte("x")}} {
			refused(s.Post(s.t.Context(), m))
			refused(s.Append(s.t.Context(), with(step("r", 1, 2), posts(m))))
			refused(s.Create(s.t.Context(), sending(newRun("new"), m)))
		}
		for _, w := range []journal.Wait{wait("", "x"), wait("1", "")} {
			refused(s.Append(s.t.Context(), with(step("r", 1, 2), opens(w))))
		}
		refused(nil, s.Send(s.t.Context(), journal.Signal{Run: "r", Kind: journal.Delivery, Request: "1"}))
		s.lists(journal.RunFilter{}, "r")
		s.equal(s.run("r").Seq, int64(1))
		s.equal(s.signals("r"), []journal.Signal(nil))
	}},
	{"a Create posts its message whether or not it makes a run", func(s store) {
		var woken []string
		start := func(c journal.Create, id string) string {
			woken, c.First.Woken = nil, func(run string) { woken = append(woken, run) }
			return s.existing(sending(c, message(id, "x", 1)))
		}
		first := keyed("r", "k")
		first.First.Waits = []journal.Wait{wait("1", "x"), wait("2", "x"), wait("3", "x"), wait("4", "x")}
		s.equal(start(first, "a"), "")
		s.equal(woken, []string{"r"})
		s.equal(start(first, "a"), "")
		s.equal(start(keyed("by key", "k"), "b"), "r")
		s.equal(woken, []string{"r"})
		namesake := newRun("r")
		namesake.First.Record = []byte("another")
		s.equal(start(namesake, "c"), "r")
		s.equal(s.deliveries("r"), "r/1=a r/2=b r/3=c")

		s.next("r", func(a *journal.Append) {
			closes(true, "1", "2")(a)
			a.Summary, a.FreeKey = summary(journal.Done), true
		})
		for _, id := range []string{"a", "b", "c"} {
			s.equal(start(keyed("resend", "k"), id), "r")
		}
		s.lists(journal.RunFilter{}, "r")

		s.post(message("plain", "x", 1))
		s.equal(start(newRun("one"), "plain"), "")
		s.equal(start(newRun("two"), "plain"), "")
		s.equal(s.expire(at(1+lifetime)), 4)
		s.equal(start(keyed("resend", "k"), "a"), "")
	}},
}

// lifetime is for how many seconds a test's message is kept.
const lifetime = 10

// message has its id as its data.
func message(id, box string, second int) journal.Message {
	return journal.Message{ID: []byte(id), Box: []byte(box), Time: at(second), Expires: at(second + lifetime), Data: []byte(id)}
}

func wait(id, box string) journal.Wait { return journal.Wait{ID: id, Box: []byte(box)} }

func sending(c journal.Create, m journal.Message) journal.Create {
	c.Message = &m
	return c
}

func opens(waits ...journal.Wait) func(*journal.Append) {
	return func(a *journal.Append) { a.Waits = waits }
}

func posts(messages ...journal.Message) func(*journal.Append) {
	return func(a *journal.Append) { a.Post = messages }
}

func closes(taken bool, ids ...string) func(*journal.Append) {
	return func(a *journal.Append) {
		for _, id := range ids {
			a.CloseWaits = append(a.CloseWaits, journal.ClosedWait{ID: id, Taken: taken})
		}
	}
}

// change makes a run's next Append, at epoch 1, and names the runs that it wakes.
func (s store) change(run string, change func(*journal.Append)) (woken string) {
	s.t.Helper()
	return s.woken(with(step(run, 1, s.run(run).Seq+1), change))
}

// woken makes an Append, and names the runs that it wakes, sorted.
func (s store) woken(a journal.Append) string {
	s.t.Helper()
	var runs []string
	a.Woken = func(run string) { runs = append(runs, run) }
	s.append(a)
	slices.Sort(runs)
	return strings.Join(runs, " ")
}

func (s store) post(m journal.Message) journal.Posted {
	s.t.Helper()
	posted, err := s.Post(s.t.Context(), m)
	s.is(err, nil)
	return posted
}

// waiter returns run/wait.
func (s store) waiter(box string, when time.Time) string {
	s.t.Helper()
	run, wait, err := s.Waiter(s.t.Context(), []byte(box), when)
	s.is(err, nil)
	return run + "/" + wait
}

func (s store) expire(now time.Time) (removed int) {
	s.t.Helper()
	removed, err := s.ExpireMessages(s.t.Context(), now)
	s.is(err, nil)
	return removed
}

// deliveries lists the runs' signals as run/wait=data, sorted.
func (s store) deliveries(runs ...string) string {
	s.t.Helper()
	var all []string
	for _, run := range runs {
		for _, signal := range s.signals(run) {
			s.equal(signal.Kind, journal.Delivery)
			all = append(all, fmt.Sprintf("%s/%s=%s", run, signal.Request, signal.Data))
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
