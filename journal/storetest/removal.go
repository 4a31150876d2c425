package storetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/reins/reins/journal"
)

func tombstoneAt(second int) []byte {
	return append(journal.TombstonePrefix(at(second)), make([]byte, journal.TombstoneSize-8)...)
}

// entomb ends runs, and erases them at a second of the test.
func (s store) entomb(second int, runs ...string) {
	s.t.Helper()
	for _, run := range runs {
		s.next(run, func(a *journal.Append) {
			a.Summary = &journal.Summary{Status: journal.Done, Outcome: "sent", Code: "code", Updated: at(0)}
		})
		swapped, err := s.SwapKeys(s.t.Context(), []journal.KeySwap{{Run: run, Old: s.run(run).DataKey, New: tombstoneAt(second)}})
		s.is(err, nil)
		s.equal(swapped, []bool{true})
	}
}

func proof(seq int64) journal.Record {
	return journal.Record{Seq: seq, Data: fmt.Append(nil, "proof ", seq)}
}

// removal describes the removal of runs as they now are. Stubs that are not kept last until second 50.
func (s store) removal(seq int64, keep bool, runs ...string) journal.Removal {
	s.t.Helper()
	r := journal.Removal{Proof: proof(seq), Until: at(50)}
	for _, run := range runs {
		r.Runs = append(r.Runs, journal.RemovedRun{ID: run, DataKey: s.run(run).DataKey, Keep: keep})
	}
	return r
}

func (s store) remove(seq int64, keep bool, runs ...string) {
	s.t.Helper()
	s.is(s.Remove(s.t.Context(), s.removal(seq, keep, runs...)), nil)
}

func (s store) sweep(now time.Time) {
	s.t.Helper()
	for swept := true; swept; {
		var err error
		swept, err = s.Sweep(s.t.Context(), now)
		s.is(err, nil)
	}
}

// listed requires a filter to give the runs with these ids, which are joined by spaces.
func (s store) listed(f journal.RunFilter, want string) {
	s.t.Helper()
	runs, err := s.Runs(s.t.Context(), f)
	s.is(err, nil)
	var ids []string
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	s.equal(strings.Join(ids, " "), want)
}

func stub(id string, proof int64) journal.Run {
	return journal.Run{ID: id, Flow: "flow", Created: at(0), Summary: journal.Summary{Status: journal.Done, Outcome: "sent", Code: "code"}, Proof: proof}
}

func named(id, key string) journal.Create {
	c := newRun(id)
	c.Key = []byte(key)
	return c
}

var lastingGroup = strings.Repeat("g", journal.LastingGroupSize)

var removalChecks = []check{
	{"erased runs are listed by the time of their erasure", func(s store) {
		s.create(newRun("d"), named("c", "key"), newRun("b"), newRun("a"), newRun("alive"))
		s.enlist("b", 0, 0, lastingGroup)
		s.enlist("d", 0, 0, "passing")
		s.entomb(1, "d")
		s.entomb(2, "c", "b")
		s.entomb(3, "a")
		want := []journal.ErasedRun{{ID: "d", At: at(1)}, {ID: "b", At: at(2), Named: true}, {ID: "c", At: at(2), Named: true}}
		all, err := s.Erased(s.t.Context(), at(2), journal.ErasedRun{}, 0)
		s.is(err, nil)
		s.equal(all, want)
		for i := range 2 {
			page, err := s.Erased(s.t.Context(), at(9), want[i], 1)
			s.is(err, nil)
			s.equal(page, want[i+1:i+2])
		}
	}},
	{"a removed run leaves only a stub, which goes in its time unless it is kept", func(s store) {
		ctx := s.t.Context()
		s.create(newRun("kept"), newRun("other"), newRun("brief"))
		for _, run := range []string{"brief", "other"} {
			s.next(run, func(a *journal.Append) { a.Open = []journal.Request{{ID: "of " + run, Name: "ask", Opened: at(0)}} })
		}
		s.entomb(1, "kept", "brief")
		s.remove(1, true, "kept")
		s.peer().remove(2, false, "brief")
		s.sweep(at(49))

		stubs, err := s.Stubs(ctx, "", 0)
		s.is(err, nil)
		s.equal(stubs, []journal.Run{stub("brief", 2), stub("kept", 1)})
		stubs, err = s.Stubs(ctx, "brief", 1)
		s.is(err, nil)
		s.equal(stubs, []journal.Run{s.run("kept")})
		s.listed(journal.RunFilter{}, "other")
		s.listed(journal.RunFilter{After: "brief"}, "other")
		s.equal(s.existing(newRun("brief")), "brief")
		_, err = s.Records(ctx, "brief", 0, 0)
		s.is(err, journal.ErrNotFound)
		_, err = s.Request(ctx, "of brief")
		s.is(err, journal.ErrNotFound)
		s.claimFails("brief", journal.ErrNotFound)
		s.fenced(step("kept", 1, 3))

		s.sweep(at(50))
		_, err = s.Run(ctx, "brief")
		s.is(err, journal.ErrNotFound)
		s.equal(s.existing(newRun("kept")), "kept")
		s.equal(len(s.records("other", 0, 0)), 2)
		s.reach("other", journal.Done)
		s.equal(s.request("of other").State, journal.Withdrawn)
	}},
	{"a kept stub holds its unique key until that expires, and stays in its groups", func(s store) {
		s.create(named("failed", "key"))
		s.enlist("failed", 1, 0, lastingGroup)
		s.next("failed", func(a *journal.Append) { a.Summary, a.FreeKey = summary(journal.Failed), true })
		s.create(named("kept", "key"), named("brief", "other key"))
		s.enlist("kept", 2, 0, lastingGroup)
		s.enlist("brief", 3, 0, lastingGroup)
		s.entomb(1, "kept", "brief")
		s.remove(1, true, "kept")
		s.remove(2, false, "brief")

		s.equal(s.existing(named("new", "key")), "kept")
		s.create(named("new", "other key"))
		s.equal(s.enlist("new", 4, 0, lastingGroup), [][]journal.Member{{{Run: "failed", Joined: at(1)}, {Run: "kept", Joined: at(2)}}})
		followers, err := s.Followers(s.t.Context(), "failed")
		s.is(err, nil)
		s.equal(followers, []string{"new"})
		s.listed(journal.RunFilter{Group: lastingGroup, Limit: 2}, "new failed")
		rival, err := s.Reopen(s.t.Context(), journal.Reopening{
			Run: "failed", Seq: 3, Record: []byte("retry"), OldDataKey: s.run("failed").DataKey, Key: []byte("key"),
		})
		s.is(err, nil)
		s.equal(rival, "kept")

		beside := named("beside", "key")
		beside.Beside = "kept"
		s.create(beside)
		s.listed(journal.RunFilter{Key: "key"}, "beside kept")
		s.listed(journal.RunFilter{Key: "key", After: "beside", Limit: 1}, "kept")
		s.reach("beside", journal.Done)
		late := named("late", "key")
		late.ExpiredBy = at(0)
		s.create(late)
		s.listed(journal.RunFilter{Key: "key"}, "late")
	}},
	{"a removal is all or nothing, and takes no run that is held, unfinished or changed", func(s store) {
		s.create(newRun("fit"), newRun("held"), newRun("running"), newRun("changed"))
		s.entomb(1, "fit", "changed")
		s.reach("held", journal.Done)
		_, err := s.SwapKeys(s.t.Context(), []journal.KeySwap{{Run: "held", Old: s.run("held").DataKey, New: make([]byte, journal.HeldKeySize)}})
		s.is(err, nil)
		changed, unknown := s.removal(1, false, "fit", "changed"), s.removal(1, false, "fit", "changed")
		changed.Runs[1].DataKey, unknown.Runs[1].ID = tombstoneAt(2), "unknown"
		for _, r := range []journal.Removal{s.removal(1, false, "fit", "held"), s.removal(1, false, "fit", "running"), s.removal(2, false, "fit"), changed, unknown} {
			s.is(s.Remove(s.t.Context(), r), journal.ErrFenced)
		}
		s.listed(journal.RunFilter{}, "changed running held fit")
		last, err := s.LastProof(s.t.Context())
		s.is(err, nil)
		s.equal(last, journal.Record{})
	}},
	{"of removals that race for a number, one is stored", func(s store) {
		removals := make([]journal.Removal, rivals)
		for i := range removals {
			run := fmt.Sprint("r", i)
			s.create(newRun(run))
			s.entomb(1, run)
			removals[i] = s.removal(1, false, run)
		}
		winner := s.winner(s.contend(func(i int, rival store) error { return rival.Remove(s.t.Context(), removals[i]) }), journal.ErrFenced)
		s.equal(s.run(fmt.Sprint("r", winner)).Proof, int64(1))
		s.remove(2, false)
		s.remove(3, false)
		proofs, err := s.Proofs(s.t.Context(), 1, 1)
		s.is(err, nil)
		s.equal(proofs, []journal.Record{proof(2)})
		last, err := s.LastProof(s.t.Context())
		s.is(err, nil)
		s.equal(last, proof(3))
	}},
	{"a new run inherits nothing from the newest that was removed", func(s store) {
		for i, now := range []time.Time{{}, at(49), at(50)} {
			gone, next := fmt.Sprint("gone", i), fmt.Sprint("next", i)
			s.create(newRun(gone))
			s.enlist(gone, 0, 0, lastingGroup)
			s.entomb(1, gone)
			s.remove(int64(i+1), false, gone)
			if !now.IsZero() {
				s.sweep(now)
			}
			s.create(newRun(next))
			s.sweep(at(50))
			s.equal(s.records(next, 0, 0), []journal.Record{{Seq: 1, Data: []byte(next + "/1")}})
			s.equal(len(s.enlist(next, 0, 0, lastingGroup)[0]), i)
		}
	}},
	{"a watcher sees a record that comes after a sweep", func(s store) {
		s.create(newRun("watched"), newRun("gone"))
		s.entomb(1, "gone")
		s.remove(1, false, "gone")
		_, revision, err := s.Heads(s.t.Context(), []string{"watched"}, "")
		s.is(err, nil)
		s.sweep(at(0))
		s.reach("watched", journal.Running) // The store now has as many records as it had before.
		s.reach("watched", journal.Running)
		heads, _, err := s.Heads(s.t.Context(), []string{"watched", "gone"}, revision)
		s.is(err, nil)
		s.equal(heads, map[string]journal.Head{"watched": {Seq: 3}})
	}},
}
