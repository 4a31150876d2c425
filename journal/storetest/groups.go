package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/journal"
)

func enlistment(run string, second, limit int, groups ...string) journal.Enlistment {
	e := journal.Enlistment{Run: run, Time: at(second), Limit: limit}
	for _, group := range groups {
		e.Groups = append(e.Groups, []byte(group))
	}
	return e
}

func (s store) enlist(run string, second, limit int, groups ...string) [][]journal.Member {
	s.t.Helper()
	earlier, err := s.Enlist(s.t.Context(), enlistment(run, second, limit, groups...))
	s.is(err, nil)
	return earlier
}

func grouped(c journal.Create, groups ...string) journal.Create {
	c.Groups = enlistment("", 0, 0, groups...).Groups
	return c
}

var groupChecks = []check{
	{"a run sees those that enlisted before it, however often it asks", func(s store) {
		s.create(newRun("a"), newRun("b"), newRun("c"))
		a, b := journal.Member{Run: "a", Joined: at(2)}, journal.Member{Run: "b", Joined: at(1)}
		s.equal(s.peer().enlist("b", 1, 0, "x", "x"), [][]journal.Member{nil, nil})
		s.equal(s.peer().enlist("a", 2, 0, "x", "y"), [][]journal.Member{{b}, nil})
		s.equal(s.peer().enlist("c", 3, 0, "y", "x"), [][]journal.Member{{a}, {b, a}})
		s.equal(s.peer().enlist("a", 4, 0, "x"), [][]journal.Member{{b}})
		s.equal(s.peer().enlist("c", 5, 1, "x"), [][]journal.Member{{a}})
		_, err := s.Enlist(s.t.Context(), enlistment("unknown", 0, 0, "x"))
		s.is(err, journal.ErrNotFound)
	}},
	{"a run's followers are those that joined one of its groups later", func(s store) {
		s.create(newRun("a"), newRun("b"), newRun("c"), newRun("d"))
		for _, joins := range [][]string{{"a", "x"}, {"b", "x", "y"}, {"d", "x", "y"}, {"c", "y"}} {
			s.enlist(joins[0], 0, 0, joins[1:]...)
		}
		for run, want := range map[string]string{"a": "b d", "b": "c d", "c": "", "unknown": ""} {
			got, err := s.peer().Followers(s.t.Context(), run)
			s.is(err, nil)
			s.equal(strings.Join(got, " "), want)
		}
	}},
	{"a run with a tombstone stays in its lasting groups only", func(s store) {
		lasting := strings.Repeat("x", journal.LastingGroupSize)
		s.create(newRun("a"), newRun("b"))
		s.enlist("a", 1, 0, lasting, "y")
		s.swap(swap("a", tombstone()))
		s.equal(s.peer().enlist("b", 2, 0, lasting, "y"), [][]journal.Member{{{Run: "a", Joined: at(1)}}, nil})
	}},
	{"a new run joins its groups, which list their members newest first", func(s store) {
		s.create(newRun("a"), grouped(keyed("b", "k"), "x", "y", "x"), grouped(newRun("c"), "y"), grouped(newRun("d"), "x"))
		s.create(grouped(newRun("d"), "x"))
		s.equal(s.existing(grouped(keyed("duplicate", "k"), "z")), "b")
		s.equal(s.enlist("a", 1, 0, "x"), [][]journal.Member{{{Run: "b", Joined: at(0)}, {Run: "d", Joined: at(0)}}})
		s.lists(journal.RunFilter{Group: "x"}, "d", "b", "a")
		s.lists(journal.RunFilter{Group: "z"})
		s.swap(swap("c", tombstone()))
		s.lists(journal.RunFilter{Group: "y"}, "b")
		page, err := s.Runs(s.t.Context(), journal.RunFilter{Group: "x", After: "c", Limit: 1})
		s.is(err, nil)
		s.equal(page, []journal.Run{s.run("b")})

		_, err = s.Runs(s.t.Context(), journal.RunFilter{Group: "x", Flow: "flow"})
		s.equal(err != nil, true)
		_, err = s.Create(s.t.Context(), grouped(newRun("e"), ""))
		s.equal(err != nil, true)
	}},
	{"runs that are created and enlisted together all join", func(s store) {
		s.succeed(s.contend(func(i int, rival store) error {
			own, other := fmt.Sprint(i%2), fmt.Sprint(1-i%2)
			_, creating := rival.Create(s.t.Context(), grouped(newRun(fmt.Sprint("r", i)), own))
			_, enlisting := rival.Enlist(s.t.Context(), enlistment(fmt.Sprint("r", i), 0, 0, other))
			return errors.Join(creating, enlisting)
		}))
		s.create(newRun("last"))
		s.equal(len(slices.Concat(s.enlist("last", 0, 0, "0", "1")...)), 2*rivals)
	}},
	{"runs that enlist together get one order", func(s store) {
		counts, want := make([]int, rivals), make([]int, rivals)
		for i := range rivals {
			s.create(newRun(fmt.Sprint("r", i)))
			want[i] = i
		}
		s.succeed(s.contend(func(i int, rival store) error {
			earlier, err := rival.Enlist(s.t.Context(), enlistment(fmt.Sprint("r", i), 0, 0, "x"))
			counts[i] = len(slices.Concat(earlier...))
			return err
		}))
		slices.Sort(counts)
		s.equal(counts, want)
	}},
}
