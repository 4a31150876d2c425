package reinstest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
)

// A Run is a run under test, with its family: the runs that it renews itself as, and its
// descendants. Its methods end the test if they cannot do as asked.
type Run[Out any] struct {
	// Result is where the newest run of the series stands, and its Requests are those of
	// the whole family. Err says why, if the run is failed, cancelled or parked.
	reins.Result[Out]
	Err *reins.Error
	// Events is the history so far of the newest run of the series.
	Events []reins.Event
	// Waits are the events that the family waits for.
	Waits []reins.Awaited
	// Renewals counts the times that the run has gone on in a fresh journal.
	Renewals int
	// Family has the first run, and each other after the one that started it.
	Family []*Member

	bench    *bench
	ctx      context.Context
	first    string // It is the id of the first run.
	start    func() error
	typed    func(*reins.Info) (reins.Result[Out], error)
	answer   func(reins.Pending) Verdict
	verdicts map[string]Verdict // It has those that answer gave, by request.
	await    func(reins.Awaited) Action
	met      map[string]string // It has the key of each wait that await was asked about.
	agenda   []appointment     // The earliest comes first.
}

func (r *Run[Out]) must(err error) {
	r.bench.t.Helper()
	if err != nil {
		r.bench.t.Fatalf("%v", err)
	}
}

func (r *Run[Out]) after(_ *reins.Info, err error) error {
	if err != nil {
		return err
	}
	return r.load()
}

// String says where the run stands.
func (r *Run[Out]) String() string {
	switch {
	case r.Status == reins.Done:
		return fmt.Sprintf("done with the outcome %q", r.Outcome)
	case r.Err != nil:
		return r.newest("").standing()
	}
	var awaited []string
	for _, p := range r.Requests {
		awaited = append(awaited, p.Address)
	}
	for _, w := range r.Waits {
		awaited = append(awaited, fmt.Sprintf("the event %q with the key %q", w.Event, w.Key))
	}
	if m := r.parked(); m != nil {
		awaited = append(awaited, fmt.Sprintf("a parked child of flow %q (%v)", m.Flow, m.Err))
	}
	if awaited == nil {
		return string(r.Status)
	}
	return "waiting for " + strings.Join(awaited, ", ")
}

// parked returns the first member that is parked, or nil.
func (r *Run[Out]) parked() *Member {
	for _, m := range r.Family {
		if m.Status == reins.Parked {
			return m
		}
	}
	return nil
}

// Want ends the test unless the run is done with that outcome, and returns its output.
func (r *Run[Out]) Want(outcome string) Out {
	r.bench.t.Helper()
	if r.Status != reins.Done || r.Outcome != outcome {
		r.bench.t.Fatalf("the run is %s, want the outcome %q", r, outcome)
	}
	return r.Output
}

// Ran returns the number of attempts at a step in the whole family, replaced or not. It is
// named as for a [Swap], and its undo as "name!undo". A step counts once for each child that it starts.
func (r *Run[Out]) Ran(step string) int {
	r.bench.t.Helper()
	step, undo := strings.CutSuffix(step, address.OfUndo(""))
	r.must(r.bench.checkStep(step))
	family := map[string]bool{}
	for _, m := range r.Family {
		family[m.Run] = true
	}
	return r.bench.attempts.count(func(call attempt) bool {
		return family[call.Run] && call.Undo == undo && slices.Contains(call.names, step)
	})
}

// Took reports whether any run of the family took a route, named as for a [Coverage].
// A child's route follows the name of its flow, as in "collections/outcome:paid".
func (r *Run[Out]) Took(route string) bool {
	r.bench.t.Helper()
	r.must(checkRoute(r.bench.routes(), route))
	return slices.ContainsFunc(r.Family, func(m *Member) bool {
		own, found := strings.CutPrefix(route, r.bench.prefix(m.Flow))
		return found && m.taken[own]
	})
}

// Request returns the one pending request with that name or address.
func (r *Run[Out]) Request(name string) reins.Pending {
	r.bench.t.Helper()
	matches := slices.DeleteFunc(slices.Clone(r.Requests), func(p reins.Pending) bool { return p.Name != name && p.Address != name })
	if len(matches) != 1 {
		r.bench.t.Fatalf("%d pending requests match %q, want 1: the run is %s", len(matches), name, r)
	}
	return matches[0]
}

// Decide gives a verdict on a pending request, and carries the run on.
func (r *Run[Out]) Decide(request string, v Verdict) *Run[Out] {
	r.bench.t.Helper()
	r.must(r.TryDecide(request, v))
	return r
}

// TryDecide is like [Run.Decide], but returns the engine's refusal of the verdict.
func (r *Run[Out]) TryDecide(request string, v Verdict) error {
	r.bench.t.Helper()
	p := r.Request(request)
	if v.send == nil {
		return nil
	}
	for _, d := range v.deciders(p) {
		if _, err := v.send(r.bench.engine, r.ctx, p.ID, d); err != nil {
			return err
		}
		r.must(r.load())
	}
	return nil
}

// Cancel cancels the run, which undoes its effects.
func (r *Run[Out]) Cancel() *Run[Out] {
	r.bench.t.Helper()
	r.must(r.after(r.bench.engine.Cancel(r.ctx, r.first, tester())))
	return r
}

// Resolve decides what the run, or else a child, is parked on, and carries it on.
func (r *Run[Out]) Resolve(res reins.Resolution) *Run[Out] {
	r.bench.t.Helper()
	target := r.Run
	if m := r.parked(); m != nil && r.Status != reins.Parked {
		target = m.Run
	}
	r.must(r.after(r.bench.engine.Resolve(r.ctx, target, res)))
	return r
}
