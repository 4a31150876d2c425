package reinstest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
)

// attempts intercepts and logs the attempts of a harness's runs.
type attempts struct {
	plan  *plan
	store journal.Store // This connection outlives any crash.

	mu       sync.Mutex
	log      []attempt
	misuses  []error
	children map[place]bool // It has the steps that have been let start a child.
	// happened has how effects ended whose result a crash lost.
	happened map[place]reins.Event
}

// A place is an address in one run.
type place struct{ run, address string }

// An attempt is an invocation, with the ways to name its step.
type attempt struct {
	reins.Invocation
	names []string
}

func (a *attempts) intercept(ctx context.Context, in reins.Invocation) (*reins.StandIn, error) {
	row, err := a.store.Run(context.WithoutCancel(ctx), in.Run)
	if err != nil { // The run has yet to be stored, so it is no child.
		row.Flow = a.plan.anyFlow.Name()
	}
	call, at := attempt{Invocation: in, names: names(in, a.plan.prefix(row.Flow))}, place{in.Run, in.Address}
	swap, swapped := a.plan.swaps.find(call)

	a.mu.Lock()
	end, happened := a.happened[at]
	if !happened && !a.children[at] { // A child's step is entered again each time that it looks at its child.
		a.log = append(a.log, call)
	}
	if call.Child && swap.run == nil {
		a.children[at] = true
	}
	a.mu.Unlock()

	switch {
	case happened && end.Err != nil:
		return nil, reins.Permanent(end.Err)
	case happened:
		return &reins.StandIn{Output: runview.Value(end), Writes: end.Written()}, nil
	case !swapped && call.Effect && !call.Child && !a.plan.RealEffects:
		return nil, a.misuse(call, fmt.Errorf("it is an effect, so name %q in Options.Steps with Replace, Stub or Real, or set Options.RealEffects", call.names[1]))
	case swap.run == nil:
		return nil, nil
	case call.Undo:
		return &reins.StandIn{}, nil
	}
	out, err, misuse := swap.run(ctx, in)
	if misuse != nil {
		return nil, a.misuse(call, misuse)
	}
	return &reins.StandIn{Output: out, Writes: swap.writes}, err
}

// misuse keeps a fault of the test, which the flow must not be able to catch.
func (a *attempts) misuse(call attempt, err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.misuses = append(a.misuses, fmt.Errorf("%s: %w", call.Address, err))
	return reins.Permanent(err)
}

func (a *attempts) err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(a.misuses...)
}

func (a *attempts) all() []attempt {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.log)
}

func (a *attempts) count(match func(attempt) bool) (n int) {
	for _, call := range a.all() {
		if match(call) {
			n++
		}
	}
	return n
}

func (a *attempts) at(p place) int {
	return a.count(func(call attempt) bool { return call.Run == p.run && call.Address == p.address })
}

// recall has the next attempt at an address end as an earlier one did.
func (a *attempts) recall(run string, end reins.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.happened[place{run, end.Address}] = end
}
