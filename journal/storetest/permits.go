package storetest

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reins/reins/journal"
)

var permitChecks = []check{
	{"permits go by priority and then by age, and each grant is signalled", func(s store) {
		for _, id := range []string{"holder", "old", "new", "urgent", "other"} {
			s.create(newRun(id))
		}
		for _, id := range []string{"holder", "new", "old"} {
			s.ask(id, permit("a", 1))
		}
		urgent := journal.Permit{Ticket: 7, Name: []byte("a"), Capacity: 1, Priority: 1}
		s.ask("urgent", urgent)
		s.ask("other", permit("b", 1))
		s.equal(s.permits("urgent"), []journal.Permit{urgent})
		s.equal(s.granted("holder", "old", "new", "urgent", "other"), "holder other")

		var told []string
		s.next("holder", func(a *journal.Append) {
			a.Drop, a.Woken = []int64{1, 99}, func(run string) { told = append(told, run) }
		})
		s.equal(told, []string{"urgent"})
		s.equal(s.granted("holder", "old", "new", "urgent"), "urgent")
		signals := s.signals("urgent")
		s.equal(signals, []journal.Signal{{ID: signals[0].ID, Run: "urgent", Kind: journal.Grant}})
		s.equal(s.next("urgent", func(*journal.Append) {}), true)
		s.equal(len(s.signals("old")), 0)

		s.equal(s.reach("urgent", journal.Parked), true)
		s.equal(s.granted("old", "new", "urgent"), "urgent")
		s.reach("urgent", journal.Done)
		s.equal(s.granted("old", "new", "urgent"), "old")
		s.equal(len(s.signals("urgent")), 0)
		s.reach("old", journal.Cancelled)
		s.equal(s.granted("old", "new"), "new")
		s.equal(s.permits("old"), []journal.Permit(nil))
		s.equal(s.permits("unknown"), []journal.Permit(nil))
	}},
	{"a permit outlasts its owner, and a grant makes a waiting run due", func(s store) {
		crashed := s.peer()
		for _, id := range []string{"holder", "waiter"} {
			c := newRun(id)
			c.First.Ask = []journal.Permit{permit("a", 1)}
			crashed.create(c)
		}
		crashed.next("waiter", func(a *journal.Append) { a.Summary, a.Release = summary(journal.Waiting), journal.ReleaseIfQuiet })
		s.is(crashed.Close(), nil)
		s.equal(s.granted("holder", "waiter"), "holder")
		s.lists(journal.RunFilter{Due: at(0)}, "holder")

		end := step("holder", s.claim("holder"), 2)
		end.Summary = summary(journal.Done)
		s.append(end)
		s.append(end)
		s.equal(s.granted("holder", "waiter"), "waiter")
		s.equal(len(s.signals("waiter")), 1)
		s.lists(journal.RunFilter{Due: at(0)}, "waiter")
	}},
	{"a run that asks as it lets go is signalled", func(s store) {
		s.create(newRun("r"))
		s.next("r", func(a *journal.Append) {
			a.Ask = []journal.Permit{permit("a", 2), {Ticket: 2, Name: []byte("a"), Capacity: 2}}
			a.Drop, a.Summary, a.Release = []int64{2}, summary(journal.Waiting), journal.ReleaseIfQuiet
		})
		s.equal(s.permits("r"), []journal.Permit{{Ticket: 1, Name: []byte("a"), Capacity: 2, Granted: true}})
		s.lists(journal.RunFilter{Due: at(0)}, "r")
	}},
	{"ready runs are queued by priority", func(s store) {
		for i, priority := range []int{0, -1, 0, 5, 1, 5} {
			c := newRun(fmt.Sprint(i))
			c.Priority = priority
			s.create(c)
		}
		s.equal(s.run("3").Priority, 5)
		s.queues(journal.QueueFilter{Flow: "flow"}, "3", "5", "4", "0", "2", "1")
		s.queuePage(journal.QueueFilter{Flow: "flow"}, 2, 3, "4", "0", "2")
		s.queues(journal.QueueFilter{}, "3")
	}},
	{"the newest run's capacity holds", func(s store) {
		for i, capacity := range []int{1, 1, 1, 2, 1} {
			id := fmt.Sprint(i)
			s.create(newRun(id))
			s.ask(id, permit("a", capacity))
		}
		s.equal(s.granted("0", "1", "2", "3", "4"), "0 1")
		s.next("0", func(a *journal.Append) { a.Drop = []int64{1} })
		s.equal(s.granted("0", "1", "2", "3", "4"), "1")
	}},
	{"concurrent runs never exceed a capacity, and none misses its grant", func(s store) {
		var holders atomic.Int32
		s.succeed(s.contend(func(i int, rival store) error {
			return rival.takeTurns(fmt.Sprint(i), 5, func() error {
				defer holders.Add(-1)
				if n := holders.Add(1); n > 2 {
					return fmt.Errorf("%d runs hold a permit of 2", n)
				}
				time.Sleep(time.Millisecond)
				return nil
			})
		}))
	}},
}

// takeTurns has a new run hold a permit so many times. It looks at its permit only
// after it has asked or been signalled, as an engine does.
func (s store) takeTurns(run string, turns int64, holding func() error) error {
	ctx := s.t.Context()
	if _, err := s.Create(ctx, newRun(run)); err != nil {
		return err
	}
	var seen int64 // the latest signal
	for turn := int64(1); turn <= turns; turn++ {
		a := step(run, 1, turn+1)
		a.Ask, a.Drop = []journal.Permit{{Ticket: turn, Name: []byte("a"), Capacity: 2}}, []int64{turn - 1}
		if _, err := s.Append(ctx, a); err != nil {
			return err
		}
		permits, err := s.Permits(ctx, run)
		for deadline := time.Now().Add(time.Minute); err == nil && !permits[0].Granted; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("run %s was not told of a grant", run)
			}
			var signals []journal.Signal
			signals, err = s.Signals(ctx, run)
			if len(signals) > 0 && signals[len(signals)-1].ID > seen {
				seen = signals[len(signals)-1].ID
				permits, err = s.Permits(ctx, run)
			}
		}
		err = errors.Join(err, holding())
		if err != nil {
			return err
		}
	}
	_, err := s.Append(ctx, with(step(run, 1, turns+2), func(a *journal.Append) { a.Summary = summary(journal.Done) }))
	return err
}

// permit is a run's first permit.
func permit(name string, capacity int) journal.Permit {
	return journal.Permit{Ticket: 1, Name: []byte(name), Capacity: capacity}
}

func (s store) ask(run string, p journal.Permit) {
	s.t.Helper()
	s.next(run, func(a *journal.Append) { a.Ask = []journal.Permit{p} })
}

func (s store) permits(run string) []journal.Permit {
	s.t.Helper()
	permits, err := s.Permits(s.t.Context(), run)
	s.is(err, nil)
	return permits
}

// granted names those of the runs that hold a permit, once for each.
func (s store) granted(runs ...string) string {
	s.t.Helper()
	var holders []string
	for _, run := range runs {
		for _, p := range s.permits(run) {
			if p.Granted {
				holders = append(holders, run)
			}
		}
	}
	return strings.Join(holders, " ")
}
