package flowfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
)

// The kinds of step, as a file spells them.
const (
	pure       = "pure"
	read       = "read"
	idempotent = "idempotent"
	once       = "once"
)

// An action is a compiled [actionSpec].
type action struct {
	result  *data.Type
	kind    string
	retry   reins.Retry
	timeout time.Duration

	// An action has either do or model.
	do    func(context.Context, *expr.Scope) (Value, error)
	model *modelAction
	// lookup, if set, settles an attempt that is in doubt.
	lookup *lookup
	// resultUnused, if set, reports whether nothing reads the action's result. That is known
	// only once the whole file is compiled.
	resultUnused func() bool
	// show, if set, returns what the action would send, without secrets.
	show func(*expr.Scope) (any, error)
}

func (a *action) isEffect() bool { return a.kind == idempotent || a.kind == once }

func (r *retrySpec) policy() reins.Retry {
	if r == nil {
		return reins.Retry{}
	}
	return reins.Retry{Attempts: int(r.Attempts), Delay: r.Delay.Duration, MaxDelay: r.MaxDelay.Duration, Patience: r.Patience.Duration}
}

// action compiles the work in a mapping. If want is not nil, it is the type of the result by default.
func (c *compiler) action(n *yaml.Node, s *actionSpec, at cursor, want *data.Type) *action {
	a := &action{result: cmp.Or(c.declared(&s.Returns), want), kind: s.Kind.Value, retry: s.Retry.policy(), timeout: s.Timeout.Duration}
	if want != nil {
		if err := a.result.Fits(want); err != nil {
			c.Errorf(&s.Returns, "%v", err)
		}
	}
	kinds := []string{once, idempotent, read}
	switch {
	case s.HTTP != nil:
		kinds = c.http(a, textfile.Get(n, "http"), s.HTTP, at.vars)
	case s.Command != nil:
		c.command(a, textfile.Get(n, "command"), s.Command, at.vars)
	case s.MCP != nil:
		c.mcp(a, n, s, at)
	case s.A2A != nil:
		c.a2a(a, n, s, at)
	case s.Memory != nil:
		kinds = []string{c.memory(a, textfile.Get(n, "memory"), s.Memory, at.vars)}
	case s.Ask != nil, s.Agent != nil:
		kinds = []string{read}
		c.ask(a, n, s, at)
	default:
		kinds = []string{pure, read}
		value := c.Template(cmp.Or(textfile.Get(n, "set"), &yaml.Node{Kind: yaml.ScalarNode}), at.vars, a.result)
		a.result = value.Type
		a.do = func(_ context.Context, s *expr.Scope) (Value, error) { return value.Eval(s) }
	}
	a.kind = cmp.Or(a.kind, kinds[0])
	if !slices.Contains(kinds, a.kind) {
		c.Errorf(&s.Kind.Node, "it cannot be of the kind %q; %s", a.kind, textfile.Advise(a.kind, "kinds", kinds))
		a.kind = kinds[0]
	}
	if s.Command != nil && a.kind == once && a.retry.Attempts > 1 {
		c.Errorf(textfile.Get(n, "retry"), "a command runs only once by default; if it is safe to run again, say so with kind: idempotent or read")
	}
	if s.HTTP != nil && s.Reconcile != nil {
		a.lookup = c.reconcile(a, s.Reconcile, at.vars)
	}
	if a.isEffect() && s.Memory == nil && c.loader.live == "" { // A memory stays in the store.
		c.loader.live = "the effect at " + c.Origin(n)
	}
	return a
}

// part compiles the action of a tool, an undo or a part of a pattern, which have
// neither variables nor routes of their own.
func (c *compiler) part(n *yaml.Node, s *actionSpec, at cursor, want *data.Type) *action {
	_, ok := c.kindOf(n, actionKinds())
	if ok && isSet(&s.Go.Node) {
		c.Errorf(&s.Go.Node, "a Go step can be a step or a tool, and nothing else")
	} else if ok {
		c.count(n, 1)
		return c.action(n, s, at, want)
	}
	// The fault is reported. This stand-in lets the wiring go on, and never runs.
	unsupported := func(context.Context, *expr.Scope) (Value, error) { return Value{}, errors.ErrUnsupported }
	return &action{result: cmp.Or(want, data.Of(data.Any)), kind: read, do: unsupported}
}

// stepOf returns an action as a step. toScope turns the step's input into the action's
// variables. For a model's action, its context has no caller's variables.
func stepOf[In, Out any](a *action, name string, toScope func(context.Context, In) (*expr.Scope, error)) reins.Step[In, Out] {
	if a.model != nil {
		return agentStep[In, Out](a, name, toScope)
	}
	newStep := map[string]func(string, func(context.Context, In) (Out, error)) reins.Step[In, Out]{
		pure: reins.Pure[In, Out], read: reins.Func[In, Out], idempotent: reins.Idempotent[In, Out], once: reins.Once[In, Out],
	}[a.kind]
	step := newStep(name, func(ctx context.Context, in In) (none Out, _ error) {
		s, err := toScope(ctx, in)
		if err != nil {
			return none, reins.Permanent(err)
		}
		v, err := a.do(ctx, s)
		if err != nil {
			return none, err
		}
		return data.To[Out](v)
	}).Retry(a.retry).Timeout(a.timeout)
	return reconciled(step, a.lookup, toScope)
}

// An outboundInput is the input of a step that calls the outside world. Its JSON, which replays
// and tests see, is what the step would send.
type outboundInput struct {
	scope  *expr.Scope
	action *action
}

func (outboundInput) Shared() {}

func (in outboundInput) MarshalJSON() ([]byte, error) {
	sent, err := in.action.show(in.scope)
	if err != nil {
		sent = map[string]string{"error": err.Error()}
	}
	return json.Marshal(sent)
}

// actionStep wires a step that has an action.
func (c *compiler) actionStep(at cursor, s *stepSpec) cursor {
	a := c.action(&s.Self, &s.actionSpec, at, nil)
	name := c.variable(s)
	a.resultUnused = func() bool { return !c.IsRead(name) }
	if a.show == nil {
		step := stepOf[*expr.Scope, Value](a, s.Name.Value, func(_ context.Context, s *expr.Scope) (*expr.Scope, error) { return s, nil })
		result, exits := attachLimited(c, at, s, at.wire, withMaxAge(c, s, step).Accepts(a.accepts), at.vars, func(s *expr.Scope) (*expr.Scope, error) { return s, nil })
		return c.routes(s, bind(c, at, result, name, a.result, a.zeroIfNull), exits...)
	}
	step := stepOf[outboundInput, Value](a, s.Name.Value, func(_ context.Context, in outboundInput) (*expr.Scope, error) { return in.scope, nil })
	step = withMaxAge(c, s, step).Accepts(func(v *Value) error {
		if (v == nil || v.IsNull()) && a.resultUnused() {
			return nil
		}
		return a.accepts(v)
	})
	if s.Undo != nil {
		step = step.Undo(c.undo(a, s, at))
	}
	inputs := reins.Derive(at.wire, func(s *expr.Scope) (outboundInput, error) { return outboundInput{scope: s, action: a}, nil })
	result, exits := attachLimited(c, at, s, inputs, step, at.vars, func(in outboundInput) (*expr.Scope, error) { return in.scope, nil })
	return c.routes(s, bind(c, at, result, name, a.result, a.zeroIfNull), exits...)
}

// accepts checks a result that the action did not just give: that of a person who resolves
// it as done, or a stored one that a migration brings to this file.
func (a *action) accepts(v *Value) error {
	if v == nil {
		return fmt.Errorf("its result is used, so give that as the output: %s", a.result)
	}
	declared, err := v.As(a.result, data.Dropping)
	if err != nil {
		return fmt.Errorf("the output must be %s: %w", a.result, err)
	}
	*v = declared // This shows a migration which fields would be lost.
	return nil
}

// zeroIfNull replaces an effect's null result with the zero value of its type. A stub gives
// null, and so does an effect that a person resolved with no output since nothing reads
// it.
func (a *action) zeroIfNull(v Value) (Value, error) {
	if a.isEffect() && v.IsNull() {
		return a.result.Zero(), nil
	}
	return v, nil
}

// withMaxAge applies max_age to a step, if the file gives it.
func withMaxAge[In, Out any](c *compiler, s *stepSpec, step reins.Step[In, Out]) reins.Step[In, Out] {
	if s.MaxAge.Duration == 0 || isSet(&s.Set) {
		return step
	}
	if step.IsEffect() {
		c.Errorf(textfile.Get(&s.Self, "max_age"), "only a step that changes nothing can have max_age, since it may be run again")
		return step
	}
	return step.Live(s.MaxAge.Duration)
}

// undo compiles a step's undo, which can read the step's result as well as the variables
// before it.
func (c *compiler) undo(a *action, s *stepSpec, at cursor) func(context.Context, outboundInput, Value) error {
	name := c.variable(s)
	at.vars = at.vars.With(name, a.result)
	at.last = name
	undo := c.part(&s.Undo.Self, &s.Undo.actionSpec, at, nil)
	slot := c.Slot(name)
	undo.resultUnused = func() bool { return true }
	if undo.model != nil {
		c.Errorf(&s.Undo.Self, "a model cannot be an undo")
	}
	if a.kind == once && s.Undo.HTTP != nil {
		undo.kind = once // Whatever its method, the engine will not repeat it, so the transport must not.
	}
	for key := range textfile.Pairs(&s.Undo.Self) {
		if slices.Contains(strings.Fields("kind retry timeout"), key.Value) {
			c.Errorf(key, "an undo has the %s of its step", key.Value)
		}
		if key.Value == "reconcile" {
			c.Errorf(key, "an undo cannot be reconciled; one that is in doubt parks its run")
		}
	}
	return func(ctx context.Context, in outboundInput, v Value) error {
		v, _ = a.zeroIfNull(v)
		v, err := v.As(a.result, data.Dropping)
		if err == nil {
			_, err = undo.do(ctx, in.scope.With(slot, v))
		}
		return err
	}
}
