package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A Fork is what a new run takes from a recorded one. Start the run on the
// recording's input, and always continue it, under [Fork.Context].
type Fork struct {
	// Repeats lists the effects that the recorded run began at or after the fork's
	// step. A fork with real effects may perform them a second time.
	Repeats []string

	before map[string]past // It has the steps that had ended, by address.
	after  map[string]past
	// touched has the steps that had begun an effect. They have no indexes, since a fork
	// may take more or fewer passes of a loop.
	touched map[string]bool

	waits map[string]pastWait // They are keyed by address.

	source string
	tenant string
	// sees is the turn whose history the fork reads. readings has how that turn found the
	// history, by the address of the call that read it.
	sees     sibling.Position
	readings map[string]json.RawMessage
	// unsound names the oldest earlier effect that may not be in place, and is nil if there is none.
	unsound error
}

// A past is how a recorded step went.
type past struct {
	given reins.Invocation
	end   reins.Event
}

// A pastWait is how a recorded wait went.
type pastWait struct {
	key     string
	end     *sibling.Delivery // It is nil unless the wait got its event or expired.
	earlier bool              // It ended before the fork's step began.
}

// Fork returns a fork from the step, switch, request, wait or sleep at an address.
// What had ended before that began comes before it.
func (r *Recording) Fork(ctx context.Context, from string, flows ...reins.AnyFlow) (*Fork, error) {
	f := &Fork{source: r.Run, before: map[string]past{}, after: map[string]past{}, touched: map[string]bool{}, waits: map[string]pastWait{}}
	start := r.start()
	f.tenant, f.sees, f.readings = start.Tenant, start.Talk.Position(r.Run), map[string]json.RawMessage{}
	for _, i := range r.readings() {
		f.readings[r.Entries[i].Address] = r.Entries[i].Value
	}
	var choices []string
	reached, listed := false, map[string]bool{}
	err := r.retrace(ctx, flows, nil, func(m *moment) error {
		e := m.Event
		begins := slices.Contains([]reins.EventKind{reins.StepStarted, reins.ArmTaken, reins.RequestOpened, reins.WaitOpened, reins.TimerSet}, e.Kind)
		if begins && e.Address == address.Step(e.Address) && !listed[e.Address] {
			listed[e.Address] = true
			choices = append(choices, e.Address)
			reached = reached || e.Address == from
		}
		f.note(m, reached)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("run %s cannot be forked: %s", r.Run, withoutAdvice(err.Error()))
	}
	if !reached {
		return nil, fmt.Errorf("run %s did not reach a step %q; it can be forked from %s", r.Run, from, clip.Line(strings.Join(choices, ", "), 2000))
	}
	// An effect of a parallel branch may have begun before the step and ended after it.
	for step, p := range f.after {
		if p.given.Effect && f.touched[address.Path(step)] && !slices.Contains(f.Repeats, step) {
			f.before[step] = p
		}
	}
	shape, err := graph.Parse(r.shape())
	if err != nil {
		return nil, err
	}
	f.unsound = r.unsoundEffect(f, shape)
	return f, nil
}

// unsoundEffect reports the first effect before a fork's step that it must not build on.
func (r *Recording) unsoundEffect(f *Fork, shape *graph.Graph) error {
	undoing := map[string]bool{}
	for _, e := range r.Entries {
		if e.Kind == reins.UndoStarted {
			undoing[address.Step(e.Address)] = true
		}
	}
	for _, e := range r.Entries {
		kind, _ := graph.ParseKind(e.Name)
		if e.Kind != reins.StepStarted || !kind.IsEffect() || slices.Contains(f.Repeats, e.Address) {
			continue
		}
		var why string
		p, ended := f.before[e.Address]
		switch node := shape.At(e.Address); {
		case undoing[e.Address]:
			why = "has undone, or begun to undo,"
		case !ended:
			why = "did not finish"
		case !r.Status.Ended() && p.end.Err == nil && node != nil && node.Undo:
			why = "has not ended, and may yet undo"
		default:
			continue
		}
		return fmt.Errorf("run %s %s the effect %s, which this fork would take as done; fork from %[3]s, so that it is performed again", r.Run, why, e.Address)
	}
	return nil
}

// CheckEffects says why the fork must not have real effects: they would rest on an
// earlier effect that has been undone, may yet be, or never finished.
func (f *Fork) CheckEffects() error { return f.unsound }

func (f *Fork) note(m *moment, reached bool) {
	switch e := m.Event; e.Kind {
	case reins.StepStarted, reins.CallStarted:
		if f.before[e.Address].end.Err != nil { // The run was retried, which took this step's failure back.
			delete(f.before, e.Address)
		}
		if kind, _ := graph.ParseKind(e.Name); !kind.IsEffect() {
			return
		}
		if step := address.Step(e.Address); !reached {
			f.touched[address.Path(step)] = true
		} else if !slices.Contains(f.Repeats, step) {
			f.Repeats = append(f.Repeats, step)
		}
	case reins.StepFinished, reins.StepFailed:
		if reached {
			f.after[e.Address] = past{given: m.Given, end: e}
		} else {
			f.before[e.Address] = past{given: m.Given, end: e}
		}
	case reins.WaitOpened:
		f.waits[e.Address] = pastWait{key: e.Key}
	case reins.EventReceived, reins.WaitExpired:
		sent := reins.Internal(sibling.Key{}).Hidden(e).Sent
		end := &sibling.Delivery{ID: e.Message, Payload: runview.Value(e), Sent: sent}
		f.waits[e.Address] = pastWait{key: f.waits[e.Address].key, end: end, earlier: !reached}
	default:
	}
}

// Context returns the context for the fork's run. Unless effects is set, each
// is stubbed, and the run joins no group of real runs. If it is set, no effect is
// ever stubbed: a step fails rather than pass for an effect that is not in place.
//
// A wait that ended before the fork's step ends as it did. Without effects so does any
// later wait, and the run takes no real event, starts no child, and ends where it would
// renew itself.
//
// The run belongs to the recorded run's tenant. The fork of a turn sees the turns before
// that one, and is in no thread itself. It sees them as that turn did or, with effects, as they
// stand now, so that it knows of all that they have done.
func (f *Fork) Context(ctx context.Context, effects bool) context.Context {
	if _, bounded := journal.TenantOf(ctx); !bounded { // A caller that acts for one tenant must not leave it.
		ctx = reins.WithTenant(ctx, f.tenant)
	}
	withInterceptor := reins.WithInterceptor
	if !effects {
		withInterceptor = reins.Internal(sibling.Key{}).WithIsolatedInterceptor
	}
	ctx = sibling.WithTrial(ctx, sibling.Trial{EndsAtRenewal: !effects, Sees: f.sees, Deliver: func(w sibling.Wait) *sibling.Delivery {
		p := f.waits[w.Address]
		if w.Inherited || p.key != w.Key || effects && !p.earlier {
			return nil
		}
		return p.end
	}})
	return withInterceptor(ctx, func(_ context.Context, in reins.Invocation) (*reins.StandIn, error) {
		if in.Inherited && effects { // A child or a successor is new work, whose addresses are not the recording's.
			return nil, nil
		}
		if reading := f.readings[in.Address]; reading != nil && !effects {
			return &reins.StandIn{Output: reading}, nil
		}
		step := address.Step(in.Address)
		if f.unsound != nil && effects && in.Effect && !in.Undo {
			return nil, reins.Permanent(f.unsound)
		}
		// A step that is given something new, as after a live value or an answer,
		// would put the old value back if it took its recorded result.
		if p, ok := f.before[in.Address]; ok && !in.Live && compareGiven(Input, "", p.given, in) == nil {
			if p.end.Err != nil {
				return nil, reins.Permanent(p.end.Err)
			}
			return &reins.StandIn{Output: runview.Value(p.end), Writes: p.end.Written()}, nil
		}
		earlier := f.touched[address.Path(step)] && !slices.Contains(f.Repeats, step)
		switch {
		case !in.Effect, effects && !earlier:
			return nil, nil
		case effects && !in.Undo:
			return nil, reins.Permanent(fmt.Errorf("run %s did not perform this effect with the input that it has now, and a fork performs no earlier effect; fork from an earlier step, or start a new run", f.source))
		}
		// With real effects this is the undo of the source's effect, which is not the fork's to take back.
		return f.stub(in), nil
	})
}

// stub passes an effect's input on if it can, and else gives its recorded result, if any.
func (f *Fork) stub(in reins.Invocation) *reins.StandIn {
	p, ok := f.before[in.Address]
	if !ok {
		p = f.after[in.Address]
	}
	stand := &reins.StandIn{Writes: p.end.Written()}
	if !in.SameType {
		stand.Output = runview.Value(p.end)
	}
	return stand
}
