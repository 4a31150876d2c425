package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/internal/textfile"
)

// An inspector finds what an expression reads, and the faults in it that CEL's
// checker passes over or leaves unexplained.
type inspector struct {
	*Compiler
	src  source
	tree *ast.AST
	vars *Vars

	declarations []cel.EnvOption
	slots        []Slot
	locals       map[string]*data.Type // These are the macros' variables. An unknown type is nil.
}

func (i *inspector) fault(e ast.Expr, format string, args ...any) {
	at, _ := i.tree.SourceInfo().GetOffsetRange(e.ID())
	runes := []rune(i.src.text)
	i.Errorf(i.Within(i.src.node, i.src.offset+len(string(runes[:min(max(int(at.Start), 0), len(runes))]))), format, args...)
}

func (i *inspector) each(kind ast.ExprKind, visit func(ast.Expr)) {
	ast.PreOrderVisit(i.tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == kind {
			visit(e)
		}
	}))
}

// resolve declares the variables that are read, and reports whether all can be.
func (i *inspector) resolve() bool {
	before := i.Len()
	i.locals = map[string]*data.Type{}
	i.each(ast.ComprehensionKind, func(e ast.Expr) {
		loop := e.AsComprehension()
		_, again := i.locals[loop.IterVar()]
		i.locals[loop.AccuVar()], i.locals[loop.IterVar()] = nil, nil
		if list := i.typeOf(loop.IterRange()); list != nil && list.Kind == data.List && !again && i.vars.Find(loop.IterVar()) == nil {
			i.locals[loop.IterVar()] = list.Elem
		}
	})
	i.limitComputedKeys()
	builtIn := strings.Fields("int uint double bool string bytes list map type null_type optional_type optional math sets lists strings cel")
	i.each(ast.IdentKind, func(e ast.Expr) {
		name := e.AsIdent()
		_, local := i.locals[name]
		switch v := i.vars.Find(name); {
		case v != nil && v.Type != nil:
			if slot := i.Slot(name); !slices.Contains(i.slots, slot) {
				i.read[name] = true
				i.slots = append(i.slots, slot)
				i.declarations = append(i.declarations, cel.Variable(name, i.typeProvider.toCEL(v.Type)))
			}
		case local, slices.Contains(builtIn, name):
		case v != nil && v.barred != "":
			i.fault(e, "%s", v.barred)
		case v != nil:
			i.fault(e, "%s is not set on every route that leads here; set it on the others, with as", name)
		case name == "secrets":
			i.fault(e, "a secret stands alone, as in ${secrets.token}, and only in a URL, a header or a command's env")
		default:
			i.unknown(e)
		}
	})
	return i.Len() == before
}

// limitComputedKeys refuses an expression that would stall CEL's checker: a map whose key
// is worked out has the types of both key and value, so each can double a type.
func (i *inspector) limitComputedKeys() {
	const most = 8
	count := 0
	i.each(ast.MapKind, func(e ast.Expr) {
		if slices.ContainsFunc(e.AsMap().Entries(), func(entry ast.EntryExpr) bool { return entry.AsMapEntry().Key().Kind() != ast.LiteralKind }) {
			count++
			if count == most+1 {
				i.fault(e, "an expression can make at most %d maps whose keys are worked out", most)
			}
		}
	})
}

func (i *inspector) unknown(e ast.Expr) {
	names := i.vars.Since(nil)
	for _, name := range names {
		if dashed := strings.ReplaceAll(name, "_", "-"); dashed != name && strings.Contains(dashed, e.AsIdent()) && strings.Contains(i.src.text, dashed) {
			if strings.HasPrefix(dashed, e.AsIdent()) {
				i.fault(e, "write %s for the result of the step %s", name, dashed)
			}
			return
		}
	}
	i.fault(e, "unknown variable %q; %s", e.AsIdent(), textfile.Advise(e.AsIdent(), "variables", names))
}

// typeOf returns the declared type of a variable or a part of one, or else nil.
func (i *inspector) typeOf(e ast.Expr) *data.Type {
	switch e.Kind() {
	case ast.IdentKind:
		if t, local := i.locals[e.AsIdent()]; local {
			return t
		} else if v := i.vars.Find(e.AsIdent()); v != nil {
			return v.Type
		}
	case ast.SelectKind:
		if t := i.typeOf(e.AsSelect().Operand()); t != nil && !e.AsSelect().IsTestOnly() && t.Field(e.AsSelect().FieldName()) != nil {
			return t.Field(e.AsSelect().FieldName()).Type
		}
	case ast.CallKind:
		if call := e.AsCall(); call.FunctionName() == operators.Index {
			if t := i.typeOf(call.Args()[0]); t != nil {
				return t.Elem
			}
		}
	default:
	}
	return nil
}

// path returns what reads a variable, or a field that it always has, and otherwise
// nil. Most expressions are no more, and need no program.
func (i *inspector) path(e ast.Expr) func(*Scope) any {
	switch {
	case i.typeOf(e) == nil:
	case e.Kind() == ast.IdentKind:
		slot := i.Slot(e.AsIdent())
		return func(s *Scope) any { return s.Get(slot).Native() }
	case e.Kind() == ast.SelectKind:
		of := e.AsSelect().Operand()
		name := e.AsSelect().FieldName()
		if object := i.path(of); object != nil && !i.typeOf(of).Field(name).Optional {
			return func(s *Scope) any { return object(s).(map[string]any)[name] }
		}
	}
	return nil
}

// explainUnknownFields reports misspelt fields, if that is why the expression does not check.
func (i *inspector) explainUnknownFields() bool {
	before := i.Len()
	i.each(ast.SelectKind, func(e ast.Expr) {
		name := e.AsSelect().FieldName()
		if t := i.typeOf(e.AsSelect().Operand()); t != nil && t.Kind == data.Object && t.Field(name) == nil {
			i.fault(e, "unknown field %q; %s", name, t.Advise(name))
		}
	})
	return i.Len() > before
}

// inspect looks over an expression that checks, and returns its type.
func (i *inspector) inspect() (*data.Type, error) {
	i.each(ast.CallKind, func(e ast.Expr) {
		switch args := e.AsCall().Args(); e.AsCall().FunctionName() {
		case operators.Equals, operators.NotEquals:
			i.checkEnum(args[0], args[1])
			i.checkEnum(args[1], args[0])
		case operators.In:
			i.checkEnum(args[0], args[1].AsList().Elements()...)
		}
	})
	i.each(ast.ComprehensionKind, func(e ast.Expr) {
		if over := e.AsComprehension().IterRange(); i.tree.GetType(over.ID()).Kind() == types.MapKind && i.typeOf(over) == nil {
			i.fault(over, "a map that is made here has its keys in no fixed order; make it in a set step, and go through that")
		}
	})
	if t := i.typeOf(i.tree.Expr()); t != nil {
		return t, nil
	}
	return i.typeProvider.fromCEL(i.tree.GetType(i.tree.Expr().ID()))
}

// checkEnum reports a text that an enum is compared with and can never be.
func (i *inspector) checkEnum(value ast.Expr, texts ...ast.Expr) {
	t := i.typeOf(value)
	for _, e := range texts {
		if text, ok := e.AsLiteral().(types.String); ok && t != nil && t.Enum != nil && !slices.Contains(t.Enum, string(text)) {
			i.fault(e, "the value is never %q; %s", text, textfile.Advise(string(text), "values", t.Enum))
		}
	}
}
