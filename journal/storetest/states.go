package storetest

import "github.com/reins/reins/journal"

var stateChecks = []check{
	{"a run keeps its latest state until it gets a tombstone", func(s store) {
		c := newRun("r")
		c.First.State = []byte("first")
		s.create(c, newRun("other"))
		clear(c.First.State)
		clear(s.state("r"))
		s.next("r", func(*journal.Append) {})
		s.equal(s.peer().state("r"), []byte("first"))
		for _, state := range []string{"second", "third"} {
			s.append(journal.Append{Run: "r", Epoch: 1, Seq: 2, State: []byte(state)})
		}
		s.reach("r", journal.Done)
		s.equal(s.state("r"), []byte("third"))
		s.swap(swap("r", tombstone()))
		for _, run := range []string{"r", "other", "unknown"} {
			s.equal(s.state(run), []byte(nil))
		}
	}},
	{"a migration leaves the first version as it is", func(s store) {
		c := newRun("early")
		c.First.Version = 4
		s.create(newRun("r"), c)
		versions := func(id string) []int {
			run := s.run(id)
			return []int{run.Version, run.Migrated, run.CurrentVersion()}
		}
		s.equal(versions("r"), []int{1, 0, 1})
		for _, version := range []int{2, 3, 0} {
			s.append(journal.Append{Run: "r", Epoch: 1, Seq: 1, Version: version})
		}
		s.equal(versions("r"), []int{1, 3, 3})
		s.equal(versions("early"), []int{1, 4, 4})
	}},
}

func (s store) state(run string) []byte {
	s.t.Helper()
	state, err := s.State(s.t.Context(), run)
	s.is(err, nil)
	return state
}
