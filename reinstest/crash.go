package reinstest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
)

// Crashes reports what [CrashEverywhere] tried.
type Crashes struct {
	// Points is how many runs were crashed.
	Points int
	// InDoubt has the addresses of the effects that some crash left for a person
	// to resolve, because no Reconcile function settled them. A child's follow its flow's name.
	InDoubt []string
}

// CrashEverywhere takes a run to its end as [Run.Finish] does. Then, for each of
// its writes to the store, it kills a new run just before that write and another
// just after, and resumes each in a new engine. Each must end with the status,
// outcome, output and error code of the first, must neither repeat nor lose a
// [reins.Once] effect, and must pass check, which may be nil. The test fails at
// the first that does not, naming the crash point.
//
// The writes are those of the whole family, and of the events, migrations and cancels in
// o.Actions and o.Await. An action that a crash cuts off is repeated, as its sender would.
// The checks hold for each child and each run of a series, no event may be taken twice,
// and no child or successor may be started twice.
//
// Where a crash parks a run on an effect in doubt, the kit acts as a person who
// knows the truth: an effect that had not begun is run, and one that had is given
// the result that it had in the first run.
//
// Every run has its own journal and virtual clock. A [Script] is played once:
// later runs get the same reply to the same call.
func CrashEverywhere[In, Out any](t T, flow *reins.Flow[In, Out], in In, o Options, check func(*Run[Out]) error) (report Crashes) {
	t.Helper()
	p := newPlan(t, flow, o)
	m, tape := o.Model, new(tape)
	if script, ok := m.(*Model); ok && script.always == nil {
		m = tape.over(script)
	}
	if check == nil {
		check = func(*Run[Out]) error { return nil }
	}
	var first *Run[Out]
	var err error
	p.isolated(t, func(t T) {
		first = harness(t, flow, p, m).prepare(in)
		err = first.play()
		if err == nil {
			err = check(first)
		}
	})
	if err != nil {
		t.Errorf("with no crash: %v", err)
		return report
	}
	// Concurrent steps share writes in varying ways, so it goes on until a run outlasts the point.
	for point, crashed := 0, true; crashed; point++ {
		at := crashPoint{write: point/2 + 1, after: point%2 == 1}
		var stored string
		p.isolated(t, func(t T) {
			tape.rewind(nil)
			r := harness(t, flow, p, m).prepare(in)
			r.bench.store.dieAt = at
			err = r.play()
			crashed = r.bench.store.died()
			if crashed {
				report.Points++
				stored = r.restart()
				tape.rewind(r.allEvents())
				err = r.recover(first, &report)
			}
			if err == nil {
				err = r.matches(first)
			}
			if err == nil {
				err = check(r)
			}
		})
		switch {
		case err != nil && crashed:
			t.Errorf("crash %s, with %s: %v", at, stored, err)
			return report
		case err != nil:
			t.Errorf("a second run with no crash: %v", err)
			return report
		}
	}
	return report
}

func (r *Run[Out]) play() error {
	if err := r.start(); err != nil {
		return err
	}
	return r.finish(nil)
}

// restart boots a new process, and says how far the journals had got.
func (r *Run[Out]) restart() string {
	r.bench.boot()
	if r.load() != nil { // The error comes again if it is not that the run is missing.
		return "nothing stored"
	}
	members := r.unfinished()
	if len(members) == 0 {
		members = []*Member{r.newest("")}
	}
	var ends []string
	for _, m := range members[:min(len(members), 3)] {
		last := m.Events[len(m.Events)-1]
		ends = append(ends, strings.TrimSpace(fmt.Sprintf("%s %s", last.Kind, m.label()+last.Address)))
	}
	return "the journal ending at " + strings.Join(ends, ", and at ")
}

// recover takes a crashed run to its end, resolving what the crash left in doubt.
func (r *Run[Out]) recover(first *Run[Out], report *Crashes) error {
	if len(r.Family) == 0 {
		if err := r.start(); err != nil {
			return err
		}
	}
	if err := r.resumeAll(); err != nil {
		return err
	}
	resolved, firsts := map[place]bool{}, first.byLabel()
	return r.finish(func() (bool, error) {
		for _, m := range r.unfinished() {
			at, was := m.doubt(), cmp.Or(firsts[m.label()], &Member{})
			if at == "" || resolved[place{m.Run, at}] || was.doubt() == at {
				continue
			}
			resolved[place{m.Run, at}] = true
			if name := r.bench.prefix(m.Flow) + at; !slices.Contains(report.InDoubt, name) {
				report.InDoubt = append(report.InDoubt, name)
			}
			hadBegun := r.bench.attempts.at(place{m.Run, at}) >= first.bench.attempts.at(place{was.Run, at})
			if end, ok := was.endOf(at); ok && hadBegun {
				r.bench.attempts.recall(m.Run, end)
			}
			return true, r.after(r.bench.engine.Resolve(r.ctx, m.Run, reins.Resolution{Action: reins.ResolveRetry, Decision: reins.Decision{By: "reinstest"}}))
		}
		return false, nil
	})
}

// doubt returns the address of the effect or undo that the member is parked on, if any.
func (m *Member) doubt() string {
	if m.Status != reins.Parked || m.Err.Code != reins.ErrInDoubt && m.Err.Code != reins.ErrUndoFailed {
		return ""
	}
	return m.Err.Address
}

// endOf returns the event that ended the work at an address.
func (m *Member) endOf(address string) (reins.Event, bool) {
	ends := []reins.EventKind{reins.StepFinished, reins.StepFailed, reins.CallFinished, reins.CallFailed, reins.UndoFinished}
	for _, e := range slices.Backward(m.Events) {
		if e.Address == address && slices.Contains(ends, e.Kind) {
			return e, true
		}
	}
	return reins.Event{}, false
}
