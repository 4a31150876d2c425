package flowfile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
	"github.com/reins/reins/pii"
	"github.com/reins/reins/pii/presidio"
	"github.com/reins/reins/prompt"
	"github.com/reins/reins/secret"
)

// A modelAction is the compiled form of "ask" or "agent".
type modelAction struct {
	*askSpec
	fixed      string // These are the inline instructions that hold no value,
	varying    *text  // and these are any that follow.
	template   *prompt.Template
	history    agent.History
	earlier    *expr.Template
	model      model.Model
	settings   model.Settings
	headers    texts
	secrets    *secret.Resolver
	presidio   presidio.Analyzer
	message    expr.Template
	files      *expr.Template
	checks     []check
	answerSlot expr.Slot
	offline    *expr.Template
	tools      []agent.Tool
	memory     *agentMemory
	budget     reins.Budget
}

// callerKey carries the variables of an agent's step to the agent's tools. It cannot be
// an argument, since a tool's only input is what the model wrote.
type callerKey struct{}

func (c *compiler) ask(a *action, n *yaml.Node, s *actionSpec, at cursor) {
	a.result = cmp.Or(a.result, data.Of(data.String))
	t := &modelAction{askSpec: s.Ask, presidio: c.loader.Presidio}
	a.model = t
	if s.Agent != nil {
		limits := &s.Agent.Limits
		t.askSpec = &s.Agent.askSpec
		t.budget = reins.Budget{
			Turns:     int(limits.Turns),
			ToolCalls: int(limits.ToolCalls),
			Tokens:    int64(limits.Tokens),
			Time:      limits.Time.Duration,
			Money:     limits.Money.Money,
		}
		t.memory = c.agentMemory(s.Agent.Memory, at.vars)
		for i := range s.Agent.Tools {
			t.tools = append(t.tools, c.tool(&s.Agent.Tools[i], at)...)
		}
	}
	c.modelInput(n, t, &s.With, at)
	c.instructions(n, t, at.vars)
	c.conversation(t, at.vars)
	c.modelSettings(t, at)
	c.validation(t, a.result, at)
	t.offline = c.optional(&t.Offline, at.vars, a.result)
	if name := &t.Model; isSet(&name.Node) && c.loader.Model == nil {
		c.Errorf(&name.Node, "this program lets no step choose its model")
	} else if isSet(&name.Node) {
		var err error
		t.model, err = c.loader.Model(name.Value)
		if err != nil {
			c.Errorf(&name.Node, "%v", err)
		}
	}
}

// instructions compiles a model's inline instructions, or its prompt file and data.
func (c *compiler) instructions(n *yaml.Node, t *modelAction, vars *expr.Vars) {
	switch inline := isSet(&t.Instructions.Node); {
	case inline == isSet(&t.Prompt.Node), inline && t.Data != nil:
		c.reportMissing(cmp.Or(textfile.Get(n, "ask"), textfile.Get(n, "agent")), "a model needs either instructions, or a prompt file and any data for it")
	case inline:
		c.splitInstructions(t, vars)
	default:
		file, err := c.loader.prompt(relativeTo(c.Short, t.Prompt.Value))
		if err != nil {
			c.Errorf(&t.Prompt.Node, "%v", err)
			return
		}
		t.template = prompt.New(file.Source())
		for _, name := range slices.Sorted(maps.Keys(t.Data)) {
			var list textfile.List
			value := t.Data[name]
			switch {
			case textfile.Store(&value, &list) != nil || strings.Contains(strings.Join(list, ""), "${"):
				c.Errorf(cmp.Or(textfile.Get(n, "ask"), n), "the data %s must be a text or a list of them, with no expression; give values under \"with\"", name)
			case value.Kind == yaml.SequenceNode:
				t.template = t.template.WithList(name, list)
			default:
				t.template = t.template.With(name, value.Value)
			}
		}
	}
}

// tool compiles a tool. It returns an empty list for a tool that has a fault.
func (c *compiler) tool(s *toolSpec, at cursor) []agent.Tool {
	if !c.require(&s.Self, "name", "description") {
		return nil
	}
	var approval *reins.Approval
	if textfile.Get(&s.Self, "approval") != nil { // An empty approval asks for the defaults.
		approval = new(c.fixedAsk(s.Approval))
	}
	if isSet(&s.Go.Node) {
		return c.goTool(s, approval)
	}
	args := cmp.Or(c.declared(&s.Args), data.ObjectOf())
	slot := c.Slot("args")
	if s.Ask != nil || s.Agent != nil {
		at.vars = nil // A model is shown only what its caller's model gives it.
	}
	a := c.part(&s.Self, &s.actionSpec, cursor{vars: at.vars.With("args", args), last: "args"}, nil)
	if a.kind == pure {
		a.kind = read // Every call is recorded, so none is pure.
	}
	step := stepOf[Value, Value](a, s.Name.Value, func(ctx context.Context, v Value) (*expr.Scope, error) {
		caller, _ := ctx.Value(callerKey{}).(*expr.Scope)
		v, err := v.As(args, data.Exactly)
		return caller.With(slot, v), err
	}).Accepts(a.accepts)
	if approval != nil {
		step = step.NeedsApproval(*approval)
	}
	return []agent.Tool{agent.NewToolOf(step, s.Description.Value, args.Schema())}
}

// agentStep returns a model's action as a step.
func agentStep[In, Out any](a *action, name string, toScope func(context.Context, In) (*expr.Scope, error)) reins.Step[In, Out] {
	t := a.model
	render := func(in In) (*expr.Scope, string, error) {
		s, err := toScope(context.Background(), in)
		if err != nil {
			return nil, "", reins.Permanent(err)
		}
		message, err := t.messageOf(s)
		return s, message, err
	}
	spec := agent.Agent[In, Value]{
		Instructions:    t.fixed,
		History:         t.history,
		Guards:          t.Guard.guards(),
		Template:        t.template,
		Schema:          a.result.Schema(),
		Tools:           t.tools,
		Budget:          t.budget,
		ShowCredentials: t.ShowCredentials,
		Model:           t.model,
		Timeout:         a.timeout,
		Retry:           a.retry,
		MaxTokens:       t.settings.MaxTokens,
		Effort:          t.settings.Effort,
		Temperature:     t.settings.Temperature,
		Context:         t.settings.Context,
		Prepare: func(ctx context.Context, in In) (context.Context, error) {
			s, _, err := render(in)
			if err == nil && t.files != nil {
				_, err = t.filesOf(s)
			}
			if err == nil && t.varying != nil {
				_, err = t.varyingOf(s)
			}
			if err == nil && t.earlier != nil {
				_, err = t.earlierOf(s)
			}
			return context.WithValue(ctx, callerKey{}, s), err
		},
		Prompt: func(in In) string {
			_, message, _ := render(in) // Prepare has checked this.
			return message
		},
	}
	scopeOf := func(in In) *expr.Scope {
		s, _ := toScope(context.Background(), in) // Prepare has checked this.
		return s
	}
	if t.offline != nil {
		spec.Baseline = func(in In) (Value, error) { return t.offline.Eval(scopeOf(in)) }
	}
	if t.files != nil {
		spec.Documents = func(in In) []model.File {
			files, _ := t.filesOf(scopeOf(in)) // Prepare has checked this.
			return files
		}
	}
	if t.varying != nil {
		spec.InstructionsFor = func(in In) string {
			text, _ := t.varyingOf(scopeOf(in)) // Prepare has checked this.
			return text
		}
	}
	if t.earlier != nil {
		spec.Earlier = func(in In) []model.Message {
			messages, _ := t.earlierOf(scopeOf(in)) // Prepare has checked this.
			return messages
		}
	}
	if t.checks != nil {
		spec.Validate = func(in In, answer Value) error { return t.validate(scopeOf(in), answer, a.result) }
	}
	if len(t.headers) > 0 {
		spec.Headers = func(ctx context.Context, in In) (map[string]string, error) { return t.headersOf(ctx, scopeOf(in)) }
	}
	if t.Mask {
		spec.Mask = func(In) agent.Masker { return pii.Detector{}.Masker(nil) }
		spec.Guards = append(spec.Guards, t.presidio.Guards()...)
	}
	spec = withMemory(spec, t.memory, scopeOf)
	if spec.Tools == nil {
		spec.Budget = spec.BudgetFor(256 << 10)
		spec.Budget.Tokens = cmp.Or(t.budget.Tokens, spec.Budget.Tokens)
	}
	return agent.StepWith(name, spec, func(_ context.Context, _ In, answer Value, _ agent.Record) (none Out, _ error) {
		answer, err := answer.As(a.result, data.Exactly)
		if err != nil {
			return none, reins.Permanent(reins.Errorf(agent.ErrInvalidAnswer, "%w", err))
		}
		return data.To[Out](answer)
	})
}
