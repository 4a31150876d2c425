package reinstest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
)

// A Member is one journal in the family of a [Run]: a run of its series, or a descendant.
type Member struct {
	reins.Info
	Events []reins.Event

	// step is the address of the step that started it, after those of its ancestors. It
	// is empty for the tested run and its successors. With renewals, it makes the label.
	step     string
	renewals int             // It counts the earlier runs of its series.
	taken    map[string]bool // It has the routes that it has taken.
}

// label names a member by its place in the family. Unlike its id, that is the same in
// every run of a test. The first run's label is empty, and any other ends in a slash.
func (m *Member) label() string {
	if m.renewals == 0 {
		return m.step
	}
	return m.step + "renewal " + strconv.Itoa(m.renewals) + "/"
}

// load reads what is new in the family's journals.
func (r *Run[Out]) load() error {
	if len(r.Family) == 0 {
		first := &Member{Info: reins.Info{Run: r.first}}
		if _, err := r.bench.engine.Get(r.ctx, r.first); err != nil {
			return errors.Join(err, r.bench.attempts.err())
		}
		r.Family = []*Member{first}
	}
	var err error
	for i := 0; i < len(r.Family) && err == nil; i++ { // The family grows as its members are read.
		if m := r.Family[i]; !m.Status.Ended() {
			err = r.loadMember(m)
		}
	}
	if err := errors.Join(err, r.bench.attempts.err()); err != nil {
		return err
	}
	return r.summarise()
}

func (r *Run[Out]) loadMember(m *Member) error {
	b := r.bench
	info, err := b.engine.Get(r.ctx, m.Run)
	if err != nil {
		return err
	}
	for e, err := range b.engine.Events(r.ctx, m.Run, reins.Watch{After: len(m.Events)}) {
		if err != nil {
			return err
		}
		m.Events = append(m.Events, e)
		switch {
		case e.Kind == reins.ChildStarted:
			r.Family = append(r.Family, &Member{Info: reins.Info{Run: e.Child}, step: m.label() + e.Address + "/"})
		case e.Kind == reins.RunDone && e.Next != "":
			r.Family = append(r.Family, &Member{Info: reins.Info{Run: e.Next}, step: m.step, renewals: m.renewals + 1})
		}
	}
	m.Info = *info
	g, err := b.graphOf(info.Shape)
	if err != nil {
		return err
	}
	m.taken = routesTaken(g, m.Events)
	if b.Coverage != nil && b.Coverage.flow == m.Flow {
		b.Coverage.add(m.taken)
	}
	return nil
}

// summarise fills in the run's public fields from its family.
func (r *Run[Out]) summarise() (err error) {
	newest := r.newest("")
	r.Result, err = r.typed(&newest.Info)
	if newest.Status == reins.Done && err != nil {
		return err
	}
	r.Err, r.Events, r.Renewals = newest.Err, newest.Events, newest.renewals
	r.Requests, r.Waits = []reins.Pending{}, nil
	for _, m := range r.unfinished() {
		r.Requests = append(r.Requests, m.Requests...)
		r.Waits = append(r.Waits, m.Waits...)
	}
	return nil
}

// newest returns the latest run of the series that a step started.
func (r *Run[Out]) newest(step string) *Member {
	for _, m := range slices.Backward(r.Family) {
		if m.step == step {
			return m
		}
	}
	return nil
}

func (r *Run[Out]) unfinished() []*Member {
	return slices.DeleteFunc(slices.Clone(r.Family), func(m *Member) bool { return m.Status.Ended() })
}

// resumeAll gives each unfinished member a turn, as a worker does when it starts.
func (r *Run[Out]) resumeAll() error {
	for i := 0; i < len(r.Family); i++ { // A turn may add members.
		if r.Family[i].Status.Ended() {
			continue
		}
		if err := r.after(r.bench.engine.Resume(r.ctx, r.Family[i].Run)); err != nil {
			return err
		}
	}
	return nil
}

// allEvents returns the events of the whole family.
func (r *Run[Out]) allEvents() (events []reins.Event) {
	for _, m := range r.Family {
		events = append(events, m.Events...)
	}
	return events
}

// Child returns the latest child that a step has started, anywhere in the family. Name
// the step, or give its address, such as "each[2]/collections". If that child has
// renewed itself, Child returns the newest run of its series.
func (r *Run[Out]) Child(step string) *Member {
	r.bench.t.Helper()
	for _, m := range slices.Backward(r.Family) {
		for _, e := range slices.Backward(m.Events) {
			_, name := address.CutStep(e.Address)
			if e.Kind == reins.ChildStarted && (e.Address == step || name == step) {
				return r.newest(m.label() + e.Address + "/")
			}
		}
	}
	r.bench.t.Fatalf("no step %q has started a child: the run is %s", step, r)
	return nil
}

// Published returns the state that the run has last given to [reins.Publish]. It ends
// the test if there is none, or if that is not an S.
func Published[S, Out any](r *Run[Out]) (state S) {
	r.bench.t.Helper()
	published, err := r.bench.engine.State(r.ctx, r.first)
	r.must(err)
	if published.Value == nil {
		r.bench.t.Fatalf("the run has published no state: it is %s", r)
	}
	if err := decodeStrictly(published.Value, &state); err != nil {
		r.must(fmt.Errorf("the published state is not a %T: %w", state, err))
	}
	return state
}

// state returns the member's last published value, or nil.
func (m *Member) state() json.RawMessage {
	for _, e := range slices.Backward(m.Events) {
		if e.Kind == reins.Published {
			return runview.Value(e)
		}
	}
	return nil
}
