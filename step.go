package reins

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// A Step is a named function from In to Out, and a promise about what running
// it again would do. Its methods return changed copies.
type Step[In, Out any] struct {
	def *stepDef // It never changes once it is shared, and is nil in the zero Step.
}

func (s Step[In, Out]) defined() *stepDef {
	if s.def == nil {
		return new(stepDef)
	}
	return s.def
}

// copied returns a step whose definition can be changed.
func (s Step[In, Out]) copied() Step[In, Out] { return Step[In, Out]{new(*s.defined())} }

type stepDef struct {
	name    string
	kind    graph.Kind
	in, out reflect.Type
	retry   Retry
	timeout time.Duration
	maxAge  time.Duration
	settles time.Duration
	live    bool
	model   bool
	reads   []*keyDef
	writes  []*keyDef
	budget  *Budget
	meter   *meter
	limit   *limitDef
	gate    *askDef
	enter   func(context.Context) (leave func(), err error)
	tools   []graph.Tool
	uses    []ModelUse
	fault   error
	accepts acceptFunc
	expand  sibling.Expand // It is set if the step records an abridged result.
	whole   reflect.Type   // It is the type of what expand gives.

	run       func(ctx context.Context, m medium, in any) (any, error)
	reconcile func(ctx context.Context, in any) (out any, applied bool, err error)
	undo      undoFunc

	flow    *flowDef  // Only a subflow has it.
	combine combiner  // Only a subflow has it.
	child   *childDef // Only a step that starts a run has it.
	// undoOnlyCancels says that any undo is not the user's, and only cancels a detached child.
	undoOnlyCancels bool
}

// An acceptFunc checks a value beyond its Go type, and returns what the flow would keep of it.
type acceptFunc func(encoded) (encoded, error)

type undoFunc func(ctx context.Context, in, out any) error

// Pure returns a step that does no I/O. It does not wait for the disk, so it
// may run again after a crash.
func Pure[In, Out any](name string, fn func(context.Context, In) (Out, error)) Step[In, Out] {
	return newStep(name, graph.Pure, fn)
}

// Func returns a step that is safe to repeat, such as a read or a model call.
// Its result is on disk before a later step starts.
func Func[In, Out any](name string, fn func(context.Context, In) (Out, error)) Step[In, Out] {
	return newStep(name, graph.Func, fn)
}

// Idempotent returns an effect that the outside world applies once however
// often it is sent, given the key from [Current]. Its intent is on disk first.
// Neither cancelling the run nor stopping the process ends its context.
func Idempotent[In, Out any](name string, fn func(context.Context, In) (Out, error)) Step[In, Out] {
	return newStep(name, graph.Idempotent, fn)
}

// Once returns an effect like [Idempotent] that is never repeated blindly.
// After a crash, a timeout, or an error marked neither [Permanent] nor
// [NotApplied], it is in doubt: [Step.Reconcile] decides, or the run parks
// until [Engine.Resolve].
func Once[In, Out any](name string, fn func(context.Context, In) (Out, error)) Step[In, Out] {
	return newStep(name, graph.Once, fn)
}

func newStep[In, Out any](name string, kind graph.Kind, fn func(context.Context, In) (Out, error)) Step[In, Out] {
	def := stepDef{name: name, kind: kind, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out]()}
	if fn != nil {
		def.run = func(ctx context.Context, m medium, v any) (any, error) {
			in, err := load[In](v)
			if err != nil {
				return nil, err
			}
			out, err := fn(ctx, in)
			if err != nil {
				return nil, err
			}
			v, err = save(m, out)
			if err != nil && kind.IsEffect() {
				return nil, withMark(err, lostResult)
			}
			return v, err
		}
	}
	return Step[In, Out]{&def}
}

// Retry is a policy for trying a failed step again. The pause doubles each
// time, less up to half at random, and is never shorter than the RetryAfter()
// time.Duration method of the error asks.
type Retry struct {
	Attempts int           // It includes the first; 0 means 1. An attempt that a crash cuts off does not count.
	Delay    time.Duration // It is the pause before the second attempt; 0 means a second.
	MaxDelay time.Duration // 0 means 30 seconds, or Delay if that is longer
	// Patience is how long errors that are marked with [Postpone] are waited out;
	// 0 means an hour.
	Patience time.Duration
}

// bounds returns Delay and MaxDelay, with their defaults.
func (r Retry) bounds() (first, limit time.Duration) {
	first = cmp.Or(r.Delay, time.Second)
	return first, cmp.Or(r.MaxDelay, max(first, 30*time.Second))
}

// pause returns the backoff after the given number of failures.
func (r Retry) pause(failures int) time.Duration {
	d, limit := r.bounds()
	for ; failures > 1 && d < limit; failures-- {
		d += min(d, limit-d)
	}
	d = min(d, limit)
	return d - rand.N(d/2+1)
}

// Named gives the step another name, so that one flow can use it twice.
func (s Step[In, Out]) Named(name string) Step[In, Out] {
	s = s.copied()
	s.def.name = name
	return s
}

// Retry sets the step's retry policy. By default it has one attempt.
func (s Step[In, Out]) Retry(r Retry) Step[In, Out] {
	s = s.copied()
	s.def.retry = r
	return s
}

// Timeout ends the context of each attempt after d. The engine still waits for
// the function to return, so that two attempts never overlap.
func (s Step[In, Out]) Timeout(d time.Duration) Step[In, Out] {
	s = s.copied()
	s.def.timeout = d
	return s
}

// Live gives the result of a [Func] a maximum age. No effect starts on an older
// one: the step and what was derived from it run again or, if an effect or a
// person has already relied on it, the run parks. So it does if the step itself
// made an effect with [Call].
func (s Step[In, Out]) Live(maxAge time.Duration) Step[In, Out] {
	s = s.copied()
	s.def.live, s.def.maxAge = true, maxAge
	return s
}

// Reconcile tells a [Once] effect how to find out whether an attempt that is in
// doubt took place. If it did, out is the step's result; if not, the effect may
// run again; see [Step.SettlesWithin]. After an error that is marked with
// [Postpone] it is asked again, until [Retry.Patience] runs out. Any other error
// parks the run, and while it matches [ErrStillRunning] a person cannot order a
// retry either. It may use the step's keys, and must make the step's writes
// itself, since those of the attempt are lost.
func (s Step[In, Out]) Reconcile(fn func(ctx context.Context, in In) (out Out, applied bool, err error)) Step[In, Out] {
	s = s.copied()
	s.def.reconcile = func(ctx context.Context, v any) (any, bool, error) {
		in, err := load[In](v)
		if err != nil {
			return nil, false, err
		}
		out, applied, err := fn(ctx, in)
		if err != nil || !applied {
			return nil, false, err
		}
		v, err = save(stored, out)
		return v, true, err
	}
	return s
}

// Accepts has an effect check the output that a person gives in resolving it as
// done, which is nil if they give none. If check allows that, the result is the zero value.
//
// A migration calls check on the step's stored results too. If check removes a field from
// out, the migration is refused unless a conversion deals with that field.
func (s Step[In, Out]) Accepts(check func(out *Out) error) Step[In, Out] {
	s = s.copied()
	s.def.accepts = func(data encoded) (_ encoded, err error) {
		defer recovered(&err)
		if data == nil {
			return nil, check(nil)
		}
		out, err := decode[Out](data)
		if err == nil {
			err = check(&out)
		}
		if err != nil {
			return nil, err
		}
		return codec.Encode(&out)
	}
	return s
}

// Undo tells an effect how to take itself back. When a run fails or is
// cancelled, its finished effects are undone in reverse order. An undo has its
// effect's kind, retry policy and timeout; if it fails, the run parks.
func (s Step[In, Out]) Undo(fn func(ctx context.Context, in In, out Out) error) Step[In, Out] {
	s = s.copied()
	s.def.undo = func(ctx context.Context, inValue, outValue any) error {
		in, err := load[In](inValue)
		if err != nil {
			return err
		}
		out, err := load[Out](outValue)
		if err != nil {
			return err
		}
		return fn(ctx, in, out)
	}
	return s
}

// Faulty makes [Build] report err, unless it is nil, as a fault of the step. It
// is for functions that make steps.
func (s Step[In, Out]) Faulty(err error) Step[In, Out] {
	s = s.copied()
	s.def.fault = errors.Join(s.def.fault, err)
	return s
}

// Reads declares the state keys that the step may Get.
func (s Step[In, Out]) Reads(keys ...AnyKey) Step[In, Out] {
	s = s.copied()
	s.def.reads = appendKeys(s.def.reads, keys)
	return s
}

// Writes declares the state keys that the step may Put.
func (s Step[In, Out]) Writes(keys ...AnyKey) Step[In, Out] {
	s = s.copied()
	s.def.writes = appendKeys(s.def.writes, keys)
	return s
}

func appendKeys(defs []*keyDef, keys []AnyKey) []*keyDef {
	for _, k := range keys {
		if !slices.Contains(defs, k.key()) {
			defs = append(slices.Clip(defs), k.key())
		}
	}
	return defs
}

// problems lists what is wrong with the step wherever it is used.
func (d *stepDef) problems() []string {
	var list []string
	check := func(bad bool, problem string) {
		if bad {
			list = append(list, problem)
		}
	}
	if d.fault != nil {
		list = append(list, "is faulty: "+d.fault.Error())
	}
	if d.kind == graph.Subflow {
		check(d.flow == nil, "has no flow")
		check(d.flow != nil && d.flow.graph.Find(func(n *graph.Node) bool { return n.Renews }) != nil,
			"runs a flow that renews itself, which needs a run of its own; start it with Child")
		check(d.retry != Retry{} || d.timeout != 0 || d.model || d.budget != nil || d.tools != nil || d.reads != nil || d.writes != nil,
			"cannot have a retry policy, a timeout, a model, a budget, tools or keys; give them to its steps")
		check(d.limit != nil, "cannot have a Limit; give it to its steps")
		check(d.flow != nil && d.flow.limit != nil, "runs a flow that has a limit, which counts only runs of its own; put the limit on the outer flow or on a step")
	} else {
		check(d.run == nil, "has no function")
	}
	if d.child != nil {
		check(d.child.flow == nil, "has no flow")
		check(d.retry != Retry{} || d.timeout != 0 || d.budget != nil || d.limit != nil || d.tools != nil || d.reads != nil || d.writes != nil,
			"starts a run, so it cannot have a retry policy, a timeout, a budget, a limit, tools or keys; give them to the child's flow or its steps")
	}
	check(d.retry.Attempts < 0 || d.retry.Delay < 0 || d.retry.MaxDelay < 0 || d.retry.Patience < 0 || d.timeout < 0, "has a negative retry setting or timeout")
	check(d.reconcile != nil && d.kind != graph.Once, "has Reconcile, which only a Once effect can use")
	check(d.settles < 0 || d.settles > 0 && d.reconcile == nil, "has SettlesWithin, which needs Reconcile and a time that is not negative")
	check(d.undo != nil && !d.kind.IsEffect(), graph.UndoNeedsEffect)
	check(d.live && d.kind != graph.Func, graph.LiveNeedsFunc)
	check(d.live && d.maxAge <= 0, "is Live and needs a maximum age above zero")
	check(d.model && d.kind == graph.Pure, "uses a model, so it cannot be Pure")
	check(d.tools != nil && d.kind == graph.Pure, "has tools, so it cannot be Pure")
	check(d.budget != nil && d.budget.negative(), "has a negative budget")
	check(d.meter != nil && d.meter.most == nil, "is Metered and does not say the most that it spends")
	check(d.gate != nil && d.gate.role != "" && !validName(d.gate.role), "has an approval with a bad role")
	problem := d.limit.problem(false)
	check(problem != "", problem)
	return list
}

// interval returns the pause before the next look at trouble that has lasted so
// long. Past MaxDelay it goes on growing as a tenth of the wait, so that a large
// backlog is not busy looking. It is random, so that runs come back one by one.
func (r Retry) interval(waited time.Duration) time.Duration {
	least, most := r.bounds()
	d := max(min(waited/2, most), least, waited/10)
	return d - rand.N(d/2+1)
}

// givesUp returns when the patience runs out for trouble that began at a time.
func (r Retry) givesUp(began time.Time) time.Time {
	return began.Add(cmp.Or(r.Patience, DefaultPatience)).Truncate(precision)
}

// DefaultPatience is the [Retry.Patience] of a step that sets none.
const DefaultPatience = time.Hour

// ErrReconciling is the code of a run's delay while an effect's [Step.Reconcile]
// function cannot yet tell whether the effect happened.
const ErrReconciling Code = "reconciling"

// SettlesWithin says how long an attempt of a [Once] effect may still be in flight
// at its target after it was cut off. When [Step.Reconcile] finds that the effect
// did not happen, the run waits and asks again, until that long has passed since
// it first asked. By default the first answer counts.
func (s Step[In, Out]) SettlesWithin(d time.Duration) Step[In, Out] {
	s = s.copied()
	s.def.settles = d
	return s
}

// A ModelUse describes calls that a step may make to a model, for checks that
// look at a flow without running it.
type ModelUse struct {
	Model model.Model // Nil means the run's.
	// PromptName and PromptSource are its prompt file as built in, if it has one.
	PromptName, PromptSource string
	// Thread says that the calls read the run's thread and add to it.
	Thread bool
}

// UsesModel declares that the step calls a model, which lets it use [Model].
func (s Step[In, Out]) UsesModel(uses ...ModelUse) Step[In, Out] {
	s = s.copied()
	s.def.model, s.def.uses = true, slices.Concat(s.def.uses, uses)
	return s
}

// A ModelStep is a step that has declared [Step.UsesModel].
type ModelStep struct {
	Path   string     // An example is "review/lint".
	Budget Budget     // It is the step's own, in which a zero field is no limit.
	Uses   []ModelUse // They include those of its tools.
}

// OnThread reports whether the step reads its run's thread and adds to it.
func (s ModelStep) OnThread() bool { return usesThread(s.Uses) }

func usesThread(uses []ModelUse) bool {
	return slices.ContainsFunc(uses, func(use ModelUse) bool { return use.Thread })
}

// ModelSteps implements [AnyFlow].
func (f *Flow[In, Out]) ModelSteps() []ModelStep { return f.modelSteps("") }

func (f *flowDef) modelSteps(prefix string) (steps []ModelStep) {
	for n := range f.graph.All {
		if !n.Model || !n.Kind.IsStep() {
			continue
		}
		def := codeOf(n).step
		if def.child != nil {
			steps = append(steps, def.child.flow.modelSteps(prefix+n.Path()+"/")...)
			continue
		}
		step := ModelStep{Path: prefix + n.Path(), Uses: slices.Clone(def.uses)}
		if def.budget != nil {
			step.Budget = *def.budget
		}
		steps = append(steps, step)
	}
	return steps
}
