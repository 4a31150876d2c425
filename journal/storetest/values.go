package storetest

import (
	"context"
	"fmt"
	"math"

	"github.com/reins/reins/journal"
)

var valueChecks = []check{
	{"a constant keeps its first value", func(s store) {
		s.equal(s.constant("c", nil), []byte(nil))
		s.equal(s.constant("c", []byte("first")), []byte("first"))
		s.equal(s.constant("c", []byte("second")), []byte("first"))
		s.equal(s.peer().constant("c", nil), []byte("first"))
		s.equal(s.constant("empty", []byte{}), []byte{})
		s.equal(s.constant("empty", []byte("second")), []byte{})
	}},
	{"concurrent callers agree on a constant", func(s store) {
		values := make([][]byte, rivals)
		s.succeed(s.contend(func(i int, rival store) (err error) {
			values[i], err = rival.Constant(s.t.Context(), "c", fmt.Append(nil, i))
			return err
		}))
		for _, value := range values {
			s.equal(value, s.constant("c", nil))
		}
	}},
	{"a counter stays within its limit", func(s store) {
		for _, c := range []struct {
			counter             string
			delta, limit, total int64
			err                 error
		}{
			{"a", 11, 10, 0, journal.ErrLimit},
			{"a", 4, 10, 4, nil},
			{"a", 7, 10, 4, journal.ErrLimit},
			{"a", 6, 10, 10, nil},
			{"a", 0, 0, 10, nil},
			{"a", -1, 0, 9, nil},
			{"a", math.MaxInt64, math.MaxInt64, 9, journal.ErrLimit},
			{"b", -2, 0, -2, nil},
			{"b", 3, math.MaxInt64, 1, nil},
		} {
			total, err := s.Add(s.t.Context(), c.counter, c.delta, c.limit)
			s.is(err, c.err)
			s.equal(total, c.total)
		}
	}},
	{"concurrent additions share one limit", func(s store) {
		s.winner(s.contend(func(i int, rival store) error {
			_, err := rival.Add(s.t.Context(), "c", 6, 10)
			return err
		}), journal.ErrLimit)
	}},
	{"slices are neither kept nor shared", func(s store) {
		c, a, signal, initial := keyed("r", "k"), step("r", 1, 2), answer("r", "q"), []byte("value")
		a.Summary, a.Open = &journal.Summary{Status: journal.Waiting, Signature: []byte("signature")}, []journal.Request{{ID: "q"}}
		s.create(c)
		s.append(a)
		s.send(signal, nil)
		returned := s.constant("c", initial)
		read := func() [][]byte {
			runs, err := s.Runs(s.t.Context(), journal.RunFilter{})
			s.is(err, nil)
			run, records := s.run("r"), s.records("r", 0, 0)
			return [][]byte{
				run.DataKey, run.Signature, runs[0].DataKey, runs[0].Signature, records[0].Data, records[1].Data,
				s.signals("r")[0].Data, s.signals("")[0].Data, s.constant("c", nil),
			}
		}
		before := fmt.Sprint(read())
		for _, b := range append(read(), c.DataKey, c.Key, c.First.Record, a.Record, a.Summary.Signature, signal.Data, initial, returned) {
			clear(b)
		}
		clear(a.Open)
		s.equal(fmt.Sprint(read()), before)
		s.equal(s.request("q").ID, "q")
		s.equal(s.existing(keyed("other", "k")), "r")
	}},
	{"a cancelled context changes nothing", func(s store) {
		s.create(asking("r", "q"))
		ctx, stop := context.WithCancel(s.t.Context())
		stop()
		for _, err := range s.callAll(ctx) {
			s.is(err, context.Canceled)
		}
		s.lists(journal.RunFilter{}, "r")
		s.equal(s.run("r").Seq, int64(1))
		s.pending(journal.RequestFilter{}, "q")
	}},
	{"calls after Close fail, and the data stays", func(s store) {
		s.create(asking("r", "q"))
		want := s.run("r")
		s.is(s.Close(), nil)
		for _, err := range s.callAll(s.t.Context()) {
			s.is(err, journal.ErrClosed)
		}
		peer := s.peer()
		peer.claim("r")
		want.Suspicion.Crashes++
		s.equal(peer.run("r"), want)
	}},
	{"a write that races Close is stored only if it succeeds", func(s store) {
		errs := together(rivals+1, func(i int) error {
			if i == rivals {
				return s.Close()
			}
			_, err := s.Create(s.t.Context(), newRun(fmt.Sprint(i)))
			return err
		})
		s.is(errs[rivals], nil)
		peer := s.peer()
		for i, err := range errs[:rivals] {
			if err == nil {
				peer.claim(fmt.Sprint(i))
			} else {
				s.is(err, journal.ErrClosed)
				peer.claimFails(fmt.Sprint(i), journal.ErrNotFound)
			}
		}
	}},
}

func (s store) constant(name string, initial []byte) []byte {
	s.t.Helper()
	value, err := s.Constant(s.t.Context(), name, initial)
	s.is(err, nil)
	return value
}

// callAll calls each method but Close, on run "r" and its request "q".
func (s store) callAll(ctx context.Context) []error {
	second := func(_ any, err error) error { return err }
	third := func(_, _ string, err error) error { return err }
	return []error{
		second(s.Create(ctx, newRun("new"))),
		second(s.Claim(ctx, "r")),
		second(s.Append(ctx, step("r", 1, 2))),
		second(s.Reopen(ctx, reopening("r"))),
		second(s.Run(ctx, "r")),
		second(s.Runs(ctx, journal.RunFilter{})),
		second(s.Records(ctx, "r", 0, 1)),
		second(s.Request(ctx, "q")),
		second(s.Requests(ctx, journal.RequestFilter{})),
		s.Send(ctx, answer("r", "q")),
		second(s.Signals(ctx, "r")),
		second(s.Constant(ctx, "c", []byte("value"))),
		second(s.Add(ctx, "c", 1, 1)),
		second(s.Post(ctx, message("m", "x", 0))),
		third(s.Waiter(ctx, []byte("x"), at(0))),
		second(s.ExpireMessages(ctx, at(0))),
		second(s.State(ctx, "r")),
		second(s.Permits(ctx, "r")),
		second(s.Pace(ctx, journal.Pace{Name: []byte("p"), Now: at(0), Cost: 1})),
	}
}
