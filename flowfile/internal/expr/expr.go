package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/diag"
	"github.com/reins/reins/internal/clip"
)

// The codes of an expression that cannot be worked out.
const (
	ErrFailed    reins.Code = "expression_failed"
	ErrTooCostly reins.Code = "expression_too_costly"
)

const (
	// costLimit bounds one evaluation, in CEL's units: about one for each operation or ten characters.
	costLimit = 5_000_000
	maxLength = 10_000
)

// A language is CEL with its extensions, and what its programs run under.
type language struct {
	env     *cel.Env
	options []cel.ProgramOption
	// declared has env's declarations without its cost models, which take longer to
	// copy, for each expression's variables, than the expression takes to check.
	declared *cel.Env
}

var standard = sync.OnceValues(func() (language, error) {
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxLength), cel.ParserRecursionLimit(100),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Bindings(),
		cel.Function("json", cel.Overload("json_dyn", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(toJSON))))
	if err != nil {
		return language{}, err
	}
	declared, err := cel.NewCustomEnv(cel.CustomTypeProvider(env.CELTypeProvider()), cel.CrossTypeNumericComparisons(true), cel.ASTValidators(env.Validators()...),
		cel.FunctionDecls(slices.Collect(maps.Values(env.Functions()))...), cel.VariableDecls(env.Variables()...))
	if err != nil {
		return language{}, err
	}
	t, err := newCostMeter(env)
	options := []cel.ProgramOption{cel.CostLimit(costLimit), cel.CostTracking(t), cel.CustomDecoratorV2(t.decorate), cel.EvalOptions(cel.OptOptimize)}
	return language{env: env, options: options, declared: declared}, err
})

func toJSON(v ref.Val) ref.Val {
	value, err := native(v, new(int))
	if err != nil {
		return types.WrapErr(err)
	}
	text, err := data.Native(value).MarshalJSON()
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

// A Compiler compiles the expressions of one file.
type Compiler struct {
	*diag.File
	typeProvider typeProvider
	language
	slots map[string]Slot
	read  map[string]bool
	// allowsTimes says that an expression may give one of CEL's timestamps or durations.
	allowsTimes bool
}

// NewCompiler returns a compiler that reports to a file.
func NewCompiler(f *diag.File) (*Compiler, error) {
	l, err := standard()
	if err != nil {
		return nil, err
	}
	c := &Compiler{File: f, language: l, typeProvider: typeProvider{Provider: l.env.CELTypeProvider(), objects: map[string]*data.Type{}}, slots: map[string]Slot{}, read: map[string]bool{}}
	own := []cel.EnvOption{cel.CustomTypeProvider(&c.typeProvider), cel.CustomTypeAdapter(adapter{})}
	c.env, err = l.env.Extend(own...)
	if err == nil {
		c.declared, err = l.declared.Extend(own...)
	}
	return c, err
}

// Slot returns the slot of the variables of a name.
func (c *Compiler) Slot(name string) Slot {
	if _, ok := c.slots[name]; !ok {
		c.slots[name] = Slot{name: name, index: len(c.slots) + 1}
	}
	return c.slots[name]
}

// IsRead reports whether anything reads a variable of the name.
func (c *Compiler) IsRead(name string) bool { return c.read[name] }

// Variable returns a template of one variable.
func (c *Compiler) Variable(v *Vars) Template {
	c.read[v.Name] = true
	slot := c.Slot(v.Name)
	return Template{Type: v.Type, eval: func(s *Scope) (any, error) { return s.Get(slot).Native(), nil }}
}

// A source is an expression within a scalar.
type source struct {
	text   string
	node   *yaml.Node
	offset int
}

func (c *Compiler) expression(src source, vars *Vars) Template {
	if c.Full() {
		return faulty()
	}
	parsed, issues := c.env.Parse(src.text)
	if issues.Err() != nil {
		c.report(src, issues.Errors()[:1])
		return faulty()
	}
	i := inspector{Compiler: c, src: src, tree: parsed.NativeRep(), vars: vars}
	if !i.resolve() {
		return faulty()
	}
	if read := i.path(i.tree.Expr()); read != nil {
		return Template{Type: i.typeOf(i.tree.Expr()), eval: func(s *Scope) (any, error) { return read(s), nil }}
	}
	env, err := c.declared.Extend(i.declarations...)
	if err != nil {
		c.Errorf(c.Within(src.node, src.offset), "%v; give the variable another name with as", err)
		return faulty()
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		if !i.explainUnknownFields() {
			c.report(src, issues.Errors())
		}
		return faulty()
	}
	i.tree = checked.NativeRep()
	t, err := i.inspect()
	isTime := c.allowsTimes && (checked.OutputType().IsExactType(cel.TimestampType) || checked.OutputType().IsExactType(cel.DurationType))
	if isTime {
		t, err = data.Of(data.String), nil
	}
	program, programErr := c.env.Program(checked, c.options...)
	err = errors.Join(err, programErr)
	if err != nil {
		c.Errorf(c.Within(src.node, src.offset), "%v", err)
		return faulty()
	}
	file := c.File // The place is worked out only on failure, since that means searching the line.
	return Template{Type: t, eval: evaluator(program, i.slots, isTime, func() string { return file.Origin(file.Within(src.node, src.offset)) }, src.text)}
}

func (c *Compiler) report(src source, errs []*cel.Error) {
	lines := strings.SplitAfter(src.text, "\n")
	for _, e := range errs {
		line := min(max(e.Location.Line(), 1), len(lines)) - 1
		runes := []rune(lines[line])
		offset := len(strings.Join(lines[:line], "")) + len(string(runes[:min(max(e.Location.Column(), 0), len(runes))]))
		c.Errorf(c.Within(src.node, src.offset+offset), "%s", rewordCELError(e.Message))
	}
}

// rewordCELError rewords those of CEL's messages that are in its own notation.
func rewordCELError(message string) string {
	switch {
	case strings.Contains(message, "input '<EOF>'"):
		return "the expression ends too soon"
	case strings.Contains(message, `'_[_]' applied to '({`), strings.Contains(message, `'@in' applied to '(string, {`):
		return `an object has only the fields that are written; to look keys up in it, declare it a map, such as with returns: {"*": TYPE}`
	case strings.Contains(message, "(int, double)"), strings.Contains(message, "(double, int)"):
		message += "; write 2.0 for 2, or convert with double() or int()"
	}
	return regexp.MustCompile(`found no matching overload for '[_@]?(.*?)_?' applied to '(.*)'`).ReplaceAllString(message, "there is no $1 for $2")
}

// IsReserved reports whether an expression could not read a variable of the name.
func IsReserved(name string) bool {
	return slices.Contains(strings.Fields("true false null in as break const continue else for function if import let loop package namespace return var void while"), name)
}

func evaluator(program cel.Program, slots []Slot, asText bool, origin func() string, text string) func(*Scope) (any, error) {
	return func(s *Scope) (v any, _ error) {
		result, _, err := program.Eval(activation{scope: s, slots: slots})
		if err == nil && asText {
			result = result.ConvertToType(types.StringType)
		}
		if err == nil {
			v, err = native(result, new(int))
		}
		if err == nil {
			return v, nil
		}
		code := ErrFailed
		if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly {
			code = ErrTooCostly
			err = fmt.Errorf("it takes over %d operations", costLimit)
		}
		return nil, reins.Permanent(reins.Errorf(code, "%s: %s: %s", origin(), clip.Line(text, 80), clip.Line(err.Error(), 200)))
	}
}

type activation struct {
	scope *Scope
	slots []Slot
}

func (activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	i := slices.IndexFunc(a.slots, func(s Slot) bool { return s.name == name })
	if i < 0 {
		return nil, false
	}
	return a.scope.Get(a.slots[i]).Native(), true
}
