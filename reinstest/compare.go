package reinstest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
)

// byLabel returns the family's members by their places in it.
func (r *Run[Out]) byLabel() map[string]*Member {
	members := map[string]*Member{}
	for _, m := range r.Family {
		members[m.label()] = m
	}
	return members
}

// onceOnly counts each member's attempts at once-only effects and their undos, by its label.
// It goes by name, since a call whose key is not stable repeats under another address.
func (r *Run[Out]) onceOnly() map[string]map[string]int {
	counts := map[string]map[string]int{}
	once := map[place]map[string]int{} // It leads to the counts of the effect's member.
	for _, m := range r.Family {
		counts[m.label()] = map[string]int{}
		for _, e := range m.Events {
			if runview.StartsAttempt(e.Kind) && e.Name == graph.Once.String() {
				once[place{m.Run, e.Address}] = counts[m.label()]
			}
		}
	}
	for _, call := range r.bench.attempts.all() {
		switch own := once[place{call.Run, call.Address}]; {
		case own == nil:
		case call.Call:
			own[call.Name]++
		default:
			own[call.Address]++
		}
	}
	return counts
}

// matches says how the run's family differs from that of the run that had no crash.
func (r *Run[Out]) matches(first *Run[Out]) error {
	got, want := r.onceOnly(), first.onceOnly()
	for _, m := range r.Family {
		label := m.label()
		for name, n := range got[label] {
			if was := want[label][name]; n > max(was, 1) {
				return fmt.Errorf("the once-only effect %q ran %d times, and %d in the first run; check that its Reconcile sees what it, or its replacement, does", label+name, n, was)
			}
		}
	}
	if r.Status != first.Status || r.Outcome != first.Outcome || r.Err != nil && r.Err.Code != first.Err.Code {
		return fmt.Errorf("the run is %s, and the first was %s", r, first)
	}
	if r.Renewals != first.Renewals {
		return fmt.Errorf("the run renewed itself %d times, and the first run %d times", r.Renewals, first.Renewals)
	}
	members := r.byLabel()
	for _, was := range first.Family {
		m, label := members[was.label()], was.label()
		switch {
		case was.Status != reins.Done: // How far its steps and children got may depend on timing.
		case m == nil && first.Status == reins.Failed:
		case m == nil:
			return fmt.Errorf("the child %q never started, and did in the first run", label)
		case m.Status == reins.Done:
			if err := m.matches(was, got[label], want[label], r.bench.OutputVaries); err != nil {
				return err
			}
		case m.Status != reins.Cancelled: // A child that loses a race may end either way.
			return fmt.Errorf("the child %q is %s, and was done in the first run", label, m.standing())
		}
	}
	return cmp.Or(r.checkEventsTakenOnce(), r.checkNoStrays())
}

// matches compares two members that are done, given their counts of once-only effects.
func (m *Member) matches(first *Member, got, want map[string]int, outputVaries bool) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got[name] == 0 {
			return fmt.Errorf("the once-only effect %q never ran, and did in the first run", m.label()+name)
		}
	}
	compare := func(what string, is, was json.RawMessage) error {
		if bytes.Equal(is, was) {
			return nil
		}
		if m.label() != "" {
			what += fmt.Sprintf(" of %q", m.label())
		}
		return fmt.Errorf("the %s is\n\t%s\nand the first run's was\n\t%s", what, is, was)
	}
	err := compare("outcome", []byte(m.Outcome), []byte(first.Outcome))
	if outputVaries {
		return err
	}
	return cmp.Or(err, compare("output", m.Output, first.Output), compare("published state", m.state(), first.state()))
}

func (r *Run[Out]) checkEventsTakenOnce() error {
	type identity struct{ event, key, id string }
	taken := map[identity]bool{}
	for _, m := range r.Family {
		keys := map[string]string{}
		for _, e := range m.Events {
			if e.Kind == reins.WaitOpened {
				keys[e.Address] = e.Key
			}
			if e.Kind != reins.EventReceived {
				continue
			}
			message := identity{e.Name, keys[e.Address], e.Message}
			if taken[message] {
				return fmt.Errorf("the event %q with the id %q was taken twice", e.Name, e.Message)
			}
			taken[message] = true
		}
	}
	return nil
}

// checkNoStrays fails if a crash has left a child or a successor that no member leads to.
func (r *Run[Out]) checkNoStrays() error {
	for row, err := range r.bench.engine.Runs(r.ctx, journal.RunFilter{}) {
		if err != nil {
			return err
		}
		if !reins.IsAct(row) && !slices.ContainsFunc(r.Family, func(m *Member) bool { return m.Run == row.ID }) {
			return fmt.Errorf("the store has a run of flow %q that is no part of the family", row.Flow)
		}
	}
	return nil
}

// standing gives a member's status, with its cause if it has one.
func (m *Member) standing() string {
	if m.Err == nil {
		return string(m.Status)
	}
	return fmt.Sprintf("%s (%v)", m.Status, m.Err)
}
