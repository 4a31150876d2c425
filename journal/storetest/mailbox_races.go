package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/journal"
)

var mailRaceChecks = []check{
	{"concurrent runs take each message once, and none misses its wake-up", func(s store) {
		const turns = 12
		ctx, stop := context.WithTimeout(s.t.Context(), time.Minute)
		defer stop()
		x := exchange{bells: map[string]chan struct{}{}, turns: turns}
		for i := range rivals {
			x.bells[fmt.Sprint(i)] = make(chan struct{}, 1)
		}
		s.succeed(s.contend(func(i int, rival store) error {
			return errors.Join(together(2, func(role int) error {
				if role == 0 {
					return x.receive(ctx, rival, i)
				}
				return x.send(ctx, rival, i)
			})...)
		}))
		slices.Sort(x.sent)
		slices.Sort(x.taken)
		s.equal(len(x.sent), rivals*turns)
		s.equal(x.taken, x.sent)
	}},
	{"of concurrent Creates with one message, one makes a run", func(s store) {
		runs := make([]string, rivals)
		s.succeed(s.contend(func(i int, rival store) (err error) {
			runs[i], err = rival.Create(s.t.Context(), sending(newRun(fmt.Sprint(i)), message("m", "x", 1)))
			return err
		}))
		made := fmt.Sprint(slices.Index(runs, ""))
		s.lists(journal.RunFilter{}, made)
		slices.Sort(runs)
		s.equal(slices.Compact(runs), []string{"", made})
	}},
	{"concurrent appends each hear of the runs that they wake", func(s store) {
		for i := range rivals {
			name := fmt.Sprint(i)
			for _, role := range []string{"writer", "granted"} {
				s.create(newRun(role + name))
				s.ask(role+name, permit(name, 1))
			}
			s.create(newRun("delivered" + name))
			s.change("delivered"+name, opens(wait("1", name)))
		}
		woken := make([][]string, rivals)
		s.succeed(together(rivals, func(i int) error {
			name := fmt.Sprint(i)
			a := with(step("writer"+name, 1, 3), posts(message(name, name, 1)))
			a.Summary, a.Woken = summary(journal.Done), func(run string) { woken[i] = append(woken[i], run) }
			_, err := s.Append(s.t.Context(), a)
			return err
		}))
		for i, runs := range woken {
			slices.Sort(runs)
			s.equal(runs, []string{fmt.Sprint("delivered", i), fmt.Sprint("granted", i)})
		}
	}},
}

// An exchange has as many senders as receivers, who share a few boxes. A receiver
// looks at its signals only when a store has said that it was woken.
type exchange struct {
	bells map[string]chan struct{} // by run
	turns int

	mu          sync.Mutex
	sent, taken []string
}

func (x *exchange) ring(run string) {
	select {
	case x.bells[run] <- struct{}{}:
	default:
	}
}

func (x *exchange) note(list *[]string, id []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	*list = append(*list, string(id))
}

func exchangeBox(i, turn int) string { return fmt.Sprint("box", (i+turn)%3) }

// send posts its own messages and those of the next sender, so that each is posted twice.
func (x *exchange) send(ctx context.Context, s store, i int) error {
	for turn := range x.turns {
		for _, sender := range []int{i, (i + 1) % rivals} {
			m := message(fmt.Sprint(sender, "/", turn), exchangeBox(sender, turn), turn)
			posted, err := s.Post(ctx, m)
			if err != nil {
				return err
			}
			if !posted.Repeat {
				x.note(&x.sent, m.ID)
			}
			x.ring(posted.Run)
		}
		// This message is too old for any wait. It gives the expiry something to race with.
		_, posting := s.Post(ctx, message(fmt.Sprint("old", i, "/", turn), exchangeBox(i, turn), -2*lifetime))
		_, expiring := s.ExpireMessages(ctx, at(-lifetime))
		if err := errors.Join(posting, expiring); err != nil {
			return err
		}
	}
	return nil
}

// receive takes one message in each turn. It also waits on another box, and lets go
// of whatever comes there, so that messages pass between runs and commits lock several boxes.
func (x *exchange) receive(ctx context.Context, s store, i int) error {
	run := fmt.Sprint(i)
	if _, err := s.Create(ctx, newRun(run)); err != nil {
		return err
	}
	seq := int64(1)
	commit := func(change func(*journal.Append)) error {
		seq++
		a := with(step(run, 1, seq), change)
		a.Woken = x.ring
		_, err := s.Append(ctx, a)
		return err
	}
	for turn := range x.turns {
		wanted, other := wait("wanted", exchangeBox(i, turn)), wait("other", exchangeBox(i, turn+1))
		wanted.Opened, other.Opened = at(0), at(0)
		opening := commit(func(a *journal.Append) {
			closes(true, "wanted")(a)
			opens(other, wanted)(a)
		})
		if err := errors.Join(opening, commit(closes(false, "other"))); err != nil {
			return err
		}
		if err := x.await(ctx, s, run); err != nil {
			return err
		}
	}
	return commit(closes(true, "wanted"))
}

func (x *exchange) await(ctx context.Context, s store, run string) error {
	for {
		select {
		case <-x.bells[run]:
		case <-ctx.Done():
			return fmt.Errorf("run %s was not woken: %w", run, ctx.Err())
		}
		signals, err := s.Signals(ctx, run)
		if len(signals) > 0 {
			x.note(&x.taken, signals[0].Data)
		}
		if len(signals) > 0 || err != nil {
			return err
		}
	}
}
