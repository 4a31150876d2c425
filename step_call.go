package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/model"
)

// An Attempt identifies one try of a step, call or undo.
type Attempt struct {
	Run     string
	Address string
	Number  int // It counts from 1.
	// Key is the idempotency key: 32 letters and digits that are the same for
	// every attempt at this address, and differ for any other address or run.
	Key string
	// Journaled says that the run has a store.
	Journaled bool
}

// Current returns the attempt that ctx belongs to; outside one, the zero value.
func Current(ctx context.Context) Attempt {
	f := findFrame(ctx)
	if f == nil {
		return Attempt{}
	}
	r, address := f.work.run, f.work.addr()
	return Attempt{Run: r.id, Address: address, Number: int(f.number) + 1, Key: r.digest(20, "effect", address), Journaled: r.durable != nil}
}

// Model returns the run's model. It panics unless ctx belongs to a step that
// has declared [Step.UsesModel], which keeps the graph truthful.
func Model(ctx context.Context) model.Model {
	w := frameOf(ctx).work.step()
	if !w.def.model {
		panic(fmt.Sprintf("reins: step %q asks for the model; declare that with UsesModel", w.addr()))
	}
	return w.run.model
}

// Call runs a step inside another, and journals its input and result under a
// key that is unique within the caller and the same each time the caller runs.
//
// After a crash, a call that had finished returns its recorded result. When the
// caller is retried, calls are made again, except effects that finished. The
// step's kind, retry policy, timeout and Reconcile apply. If a call is in doubt
// the run parks, whatever the caller goes on to return.
//
// Calls may be made concurrently, but not from a [Pure] step.
func Call[In, Out any](ctx context.Context, key string, step Step[In, Out], in In) (out Out, err error) {
	f := findFrame(ctx)
	if f == nil {
		return out, errorf(ErrInvalid, "call %q is not inside a step", key)
	}
	if err := f.work.checkCall(key, step.defined()); err != nil {
		return out, Permanent(err)
	}
	v, err := save(f.work.run.medium(), in)
	if err == nil {
		v, err = f.call(ctx, key, step.defined(), v)
	}
	if err != nil {
		return out, err
	}
	return load[Out](v)
}

func (def *stepDef) callProblems() []string {
	problems := def.problems()
	if def.kind == graph.Subflow || def.live || def.undo != nil || def.reads != nil || def.writes != nil {
		problems = append(problems, "is a subflow, or has Live, Undo or keys, which only a step of the graph can")
	}
	if def.child != nil {
		problems = append(problems, "starts a child run, which only a step of the graph can")
	}
	if def.limit != nil {
		problems = append(problems, "has a Limit, which only a step of the graph can; put it on the step that makes the call")
	}
	return problems
}

func (w *work) checkCall(key string, def *stepDef) error {
	problems := def.callProblems()
	switch {
	case w.kind == graph.Pure:
		return errorf(ErrInvalid, "call %q is made from a Pure step; make that a Func", key)
	case len(problems) > 0:
		return errorf(ErrInvalid, "the step of call %q %s", key, strings.Join(problems, ", and "))
	case def.kind == graph.Once && w.run.durable == nil:
		return errorf(ErrStoreRequired, "call %q is once-only, so it needs an engine with a journal", key)
	}
	if def.gate != nil {
		if err := w.checkGate(key); err != nil {
			return err
		}
	}
	if w.run.medium() == stored {
		if err := codec.Storable(def.out); err != nil {
			return errorf(ErrUnstorable, "the result of call %q would not survive storage: %w", key, err)
		}
	}
	return checkKey("the key", key)
}

// checkGate says why a call within w cannot wait for an approval.
func (w *work) checkGate(key string) error {
	if w.run.durable == nil {
		return errorf(ErrStoreRequired, "call %q needs an approval, so it needs an engine with a journal", key)
	}
	for up := w; up != nil; up = up.parent {
		if up.kind != graph.Func {
			return errorf(ErrInvalid, "call %q needs an approval, and only a Func can wait for one", key)
		}
	}
	return nil
}

// A RecordedCall is a [Call] that ended before its step was suspended or its
// process stopped.
type RecordedCall struct {
	Input  json.RawMessage
	Output json.RawMessage // It is nil if the call failed.
}

// Recorded returns the journal's record of the call that the step of ctx has
// made under a key, if that call has ended. [Call] gives the recorded result only
// for the recorded input. So a step whose code has changed since can pass that
// input again, to keep a result on which it has already acted.
func Recorded(ctx context.Context, key string) (RecordedCall, bool) {
	f := findFrame(ctx)
	if f == nil {
		return RecordedCall{}, false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.work.calls[key]
	if c == nil || !c.hasEnded() {
		return RecordedCall{}, false
	}
	input, isStored := c.in.(encoded)
	output, _ := c.last.out.(encoded)
	return RecordedCall{Input: json.RawMessage(input), Output: json.RawMessage(output)}, isStored
}

// The codes of a call whose approval was not given.
const (
	ErrNotApproved     Code = "not_approved"
	ErrApprovalExpired Code = "approval_expired"
)

// NeedsApproval makes each [Call] of the step wait for a person, who is shown
// its input. An approval is good for that key and that input alone.
//
// Until it is decided, Call fails with [ErrUnfinished], and the calling step,
// which must be a [Func], is suspended whatever it returns. It may make other
// calls first, so that several requests are open at once. It runs again after
// each decision, and Call then makes the call, or fails with [ErrNotApproved]
// or [ErrApprovalExpired].
func (s Step[In, Out]) NeedsApproval(a Approval) Step[In, Out] {
	s = s.copied()
	s.def.gate = &askDef{role: a.Role, need: a.Need, deadline: deadlineAfter(cmp.Or(a.Deadline, defaultDeadline)), describe: describer[In]()}
	if a.Deadline < 0 {
		s = s.Faulty(errors.New("its approval has a negative deadline"))
	}
	return s.Faulty(a.Need.Check(true))
}

// Admit has each attempt at a [Call] of the step wait for its turn. Its timeout
// and its reservation begin only once enter has returned, and leave is called when
// it has ended. An error from enter stands for the attempt, and one that is marked
// with [Postpone] costs nothing. enter should not block for long, but postpone.
func (s Step[In, Out]) Admit(enter func(ctx context.Context) (leave func(), err error)) Step[In, Out] {
	s = s.copied()
	s.def.enter = enter
	return s
}

// CountCall records that the step of ctx is making a request to an outside
// service, which has a short name such as "github". It does not wait for the
// disk. Outside a step it does nothing.
func CountCall(ctx context.Context, service string) {
	if f := findFrame(ctx); f != nil && f.work.run.isRecording() {
		f.emit(fact{kind: CalledOutside, name: service})
	}
}

// A Topic names a program's own events, which carry a T:
//
//	const Progress reins.Topic[int] = "progress"
type Topic[T any] string

// Emit adds an event to the run of the step that ctx belongs to. It does not
// wait for the disk, and a step that runs again emits again. Outside a step it
// does nothing. It panics if the value cannot be stored.
func (t Topic[T]) Emit(ctx context.Context, value T) {
	f := findFrame(ctx)
	if f == nil || !f.work.run.isRecording() {
		return
	}
	v, err := save(f.work.run.medium(), value)
	if err != nil {
		panic(err)
	}
	emitted := fact{kind: Emitted, name: string(t), value: v}
	if summary := describer[T]()(value); summary != "" {
		emitted.detail = &detail{Detail: Detail{Summary: summary}}
	}
	f.emit(emitted)
}

// Publish makes a value the present state of the run of the step that ctx belongs to.
// [Engine.State] reads the latest without opening the run's journal. The value is on
// disk no later than the step's result, and stays published if the attempt then fails.
// Outside a step it does nothing. It panics if the value cannot be stored.
func Publish[T any](ctx context.Context, state T) {
	f := findFrame(ctx)
	if f == nil || !f.work.run.isRecording() {
		return
	}
	v, err := save(f.work.run.medium(), state)
	if err != nil {
		panic(err)
	}
	f.emit(fact{kind: Published, value: v})
}

// From returns an event's value if it was emitted on this topic and is a T.
func (t Topic[T]) From(e Event) (value T, ok bool) {
	if e.Kind != Emitted || e.Name != string(t) {
		return value, false
	}
	value, err := load[T](e.value)
	return value, err == nil
}

// AnyStep is a [Step] of any types.
type AnyStep interface {
	Name() string
	// IsEffect reports whether it, or any of its tools, changes the outside world.
	IsEffect() bool

	tools() []graph.Tool
	uses() []ModelUse
	callFault() error
}

// Name returns the step's name.
func (s Step[In, Out]) Name() string { return s.defined().name }

// IsEffect implements [AnyStep].
func (s Step[In, Out]) IsEffect() bool {
	return slices.ContainsFunc(s.tools(), func(t graph.Tool) bool { return t.Kind.IsEffect() })
}

func (s Step[In, Out]) uses() []ModelUse { return s.defined().uses }

// tools returns the step as a tool, and its own tools.
func (s Step[In, Out]) tools() []graph.Tool {
	def := s.defined()
	return append([]graph.Tool{{Name: def.name, Kind: def.kind, Gated: def.gate != nil, Gate: def.gate}}, def.tools...)
}

// Tools declares steps that this one may [Call], which makes them part of the
// flow's shape and lets rules name them. A rule about a name covers every tool
// that has it, as well as a step that does.
func (s Step[In, Out]) Tools(tools ...AnyStep) Step[In, Out] {
	s = s.copied()
	s.def.tools = slices.Clip(s.def.tools)
	for _, tool := range tools {
		s.def.tools = append(s.def.tools, tool.tools()...)
		s.def.uses = slices.Concat(s.def.uses, tool.uses())
		s.def.model = s.def.model || len(s.def.uses) > 0
		s = s.Faulty(tool.callFault())
	}
	return s
}

// callFault says why no [Call] of the step could succeed, or returns nil.
func (s Step[In, Out]) callFault() error {
	problems := s.defined().callProblems()
	if err := codec.Storable(s.defined().out); err != nil {
		problems = append(problems, "has a result that would not survive storage: "+err.Error())
	}
	if problems == nil {
		return nil
	}
	return fmt.Errorf("its tool %q %s", s.defined().name, strings.Join(problems, ", and "))
}
