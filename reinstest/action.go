package reinstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// An Action is something that the outside world does to a run: it sends an event, changes
// the flow's version or cancels. Give it to [Run.Do], [Harness.Do] or Options.Actions.
// The zero Action does nothing.
type Action struct {
	message *reins.Message
	flows   []reins.AnyFlow // They are the versions that the action brings.
	// do acts on the runs that have not ended. It is safe to repeat after a crash.
	do    func(ctx context.Context, b *bench, unfinished []*Member) error
	fault error

	delay   time.Duration
	delayed bool
}

// Send sends an event to the wait that has the key. If no run waits for it yet, it is kept.
func Send[E any](mailbox reins.Mailbox[E], key string, event E) Action {
	message, err := mailbox.Message(key, event)
	return Action{message: &message, fault: err}
}

// SendMessage is [Send] for an event with its own id, sender or raw payload.
func SendMessage(m reins.Message) Action { return Action{message: &m} }

// Cancel cancels the run. It is the way to end a flow that renews itself for ever.
func Cancel() Action {
	return Action{do: func(ctx context.Context, b *bench, unfinished []*Member) error {
		for _, m := range unfinished {
			if m.Parent != "" {
				continue
			}
			if _, err := b.engine.Cancel(ctx, m.Run, tester()); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Migrate lists a new version beside the others, and moves the run and its unfinished
// children to it with [reins.Engine.Migrate].
func Migrate(to reins.AnyFlow, convert ...reins.Conversion) Action {
	return Action{flows: []reins.AnyFlow{to}, do: func(ctx context.Context, b *bench, unfinished []*Member) error {
		others := slices.DeleteFunc(slices.Clone(b.flows), func(f reins.AnyFlow) bool { return f.Version() == to.Version() })
		if err := b.deploy(append(others, to)); err != nil {
			return err
		}
		kept := partsOf(to)
		for _, m := range slices.Backward(unfinished) { // A parent that went on first might end its children.
			if !slices.ContainsFunc(kept, func(p part) bool { return p.flow == m.Flow }) {
				continue
			}
			_, err := b.engine.Migrate(ctx, m.Run, reins.Migration{To: to, Convert: convert, By: tester()})
			if err != nil && !errors.Is(err, journal.ErrFinished) {
				return err
			}
		}
		return nil
	}}
}

// Deploy replaces the program with one that has only these versions of the flow, and
// resumes every run. A run that none of them can continue or [reins.Flow.Migrates] parks.
func Deploy(flow reins.AnyFlow, others ...reins.AnyFlow) Action {
	flows := append([]reins.AnyFlow{flow}, others...)
	return Action{flows: flows, do: func(_ context.Context, b *bench, _ []*Member) error {
		if err := b.deploy(flows); err != nil {
			return err
		}
		for _, r := range b.runs {
			if err := r.resumeAll(); err != nil {
				return err
			}
		}
		return nil
	}}
}

// After delays the action. The time counts from the run's start in Options.Actions, from
// the start of the wait in Options.Await, and from now in [Run.Do].
func (a Action) After(d time.Duration) Action {
	a.delay, a.delayed = d, true
	return a
}

func tester() reins.Decision { return reins.Decision{By: "tester-1"} }

// perform carries out an action, and brings every run of the harness up to date.
func (b *bench) perform(a Action, unfinished []*Member) error {
	err := a.fault
	for _, flow := range a.flows {
		err = cmp.Or(err, b.learn(flow))
	}
	switch {
	case err != nil:
	case a.message != nil:
		_, err = b.engine.Send(b.context(), *a.message)
	case a.do != nil:
		err = a.do(b.context(), b, unfinished)
	}
	for _, r := range b.runs {
		if len(r.unfinished()) > 0 {
			err = cmp.Or(err, r.load())
		}
	}
	return err
}

// Do carries out an action for all the harness's runs. Use it to send an event before
// the run that will take it has started.
func (h *Harness[In, Out]) Do(a Action) *Harness[In, Out] {
	h.t.Helper()
	if a.delayed {
		h.t.Fatalf("a harness cannot delay an action; use Run.Do or Options.Actions")
	}
	var unfinished []*Member
	for _, r := range h.runs {
		unfinished = append(unfinished, r.unfinished()...)
	}
	if err := h.perform(a, unfinished); err != nil {
		h.t.Fatalf("%v", err)
	}
	return h
}

// Do carries out an action, and carries the run on.
func (r *Run[Out]) Do(a Action) *Run[Out] {
	r.bench.t.Helper()
	r.must(r.TryDo(a))
	return r
}

// TryDo is like [Run.Do], but returns the engine's refusal of the event or the migration.
func (r *Run[Out]) TryDo(a Action) error {
	r.bench.t.Helper()
	if a.delayed {
		r.Advance(a.delay)
	}
	unfinished := r.unfinished()
	if a.do != nil && len(unfinished) == 0 {
		return fmt.Errorf("the run is %s: %w", r, journal.ErrFinished)
	}
	err := r.bench.perform(a, unfinished)
	r.must(r.bench.attempts.err())
	return err
}

// An appointment is an action that is still to come.
type appointment struct {
	Action
	due time.Time // It is zero for an event that is sent before the run starts.
}

// schedule adds an action to the run's agenda. The name, which is the same in each run of
// [CrashEverywhere], gives an event its id, so that it can be sent again after a crash.
func (r *Run[Out]) schedule(a Action, due time.Time, name string) {
	if a.message == nil && a.do == nil {
		return
	}
	if a.message != nil && a.message.ID == "" {
		a.message = new(*a.message)
		a.message.ID = r.first + "/" + name
	}
	r.agenda = append(r.agenda, appointment{Action: a, due: due})
	slices.SortStableFunc(r.agenda, func(a, b appointment) int { return a.due.Compare(b.due) })
}

// performNext carries out the agenda's first action, which stays there if a crash cuts it off.
func (r *Run[Out]) performNext() error {
	if err := r.bench.perform(r.agenda[0].Action, r.unfinished()); err != nil {
		return err
	}
	r.agenda = r.agenda[1:]
	return nil
}
