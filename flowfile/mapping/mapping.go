// Package mapping offers the expressions of flow files to other YAML, such as a
// webhook's routes in the settings. They have the same syntax, functions and limits.
package mapping

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/diag"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/jsonscan"
)

// A Compiler compiles values that read the same variables, each of which may hold any
// JSON. It gathers their faults, so call [Compiler.Err] before working any value out.
// The functions that it returns are safe for concurrent use.
type Compiler struct {
	exprs *expr.Compiler
	vars  *expr.Vars
	slots map[string]expr.Slot
}

// NewCompiler returns a compiler for the nodes of a file, which its errors name.
func NewCompiler(file string, variables ...string) (*Compiler, error) {
	exprs, err := expr.NewCompiler(&diag.File{List: new(diag.List), Name: file, Short: filepath.Base(file)})
	if err != nil {
		return nil, err
	}
	c := &Compiler{exprs: exprs, slots: map[string]expr.Slot{}}
	for _, name := range variables {
		c.vars = c.vars.With(name, data.Of(data.Any))
		c.slots[name] = exprs.Slot(name)
	}
	return c, nil
}

// Err returns the faults of all that has been compiled, each with its place.
func (c *Compiler) Err() error { return c.exprs.Err() }

// A Scope holds the values of one compiler's variables.
type Scope struct{ values *expr.Scope }

// Scope parses the value of each variable.
func (c *Compiler) Scope(values map[string]json.RawMessage) (s Scope, _ error) {
	for name, slot := range c.slots {
		value, err := data.Raw(quoteHugeIntegers(values[name])).As(data.Of(data.Any), data.Exactly)
		if err != nil {
			return Scope{}, fmt.Errorf("%s: %w", name, err)
		}
		s.values = s.values.With(slot, value)
	}
	return s, nil
}

// quoteHugeIntegers makes text of each whole number that takes over 64 bits. Otherwise one
// in a field that nothing reads would make the whole value unreadable.
func quoteHugeIntegers(text []byte) []byte {
	const shortestHuge = len("9223372036854775808")
	var quoted []byte
	copied := 0
	for at, token := range jsonscan.Tokens(text) {
		if len(token) < shortestHuge || token[0] == '"' || strings.ContainsAny(string(token), ".eE") {
			continue
		}
		if _, err := strconv.ParseInt(string(token), 10, 64); errors.Is(err, strconv.ErrRange) {
			quoted = fmt.Appendf(quoted, `%s"%s"`, text[copied:at], token)
			copied = at + len(token)
		}
	}
	if quoted == nil {
		return text
	}
	return append(quoted, text[copied:]...)
}

// Condition compiles an expression that is true or false, with or without ${ and }.
func (c *Compiler) Condition(n *yaml.Node) func(Scope) (bool, error) {
	t := c.exprs.Bare(n, c.vars, data.Of(data.Boolean))
	return func(s Scope) (bool, error) {
		v, err := t.Eval(s.values)
		return v.Native() == true, err
	}
}

// Text compiles a text with expressions in it. A number or a truth value counts as its spelling.
func (c *Compiler) Text(n *yaml.Node) func(Scope) (string, error) {
	if n.Kind != yaml.ScalarNode {
		c.exprs.Errorf(n, "expected a text")
	}
	parts := c.exprs.Parts(n, c.vars, false)
	c.exprs.NeedText(n, parts)
	origin := c.exprs.Origin(n)
	return func(s Scope) (string, error) {
		var whole strings.Builder
		for _, part := range parts {
			whole.WriteString(part.Literal)
			if part.Value == nil {
				continue
			}
			v, err := part.Value.Eval(s.values)
			if err != nil {
				return "", err
			}
			text, err := expr.TextOf(v.Native())
			if err != nil {
				return "", fmt.Errorf("%s: %w", origin, err)
			}
			whole.WriteString(text)
		}
		return whole.String(), nil
	}
}

// Value compiles any value with expressions in it. If a JSON Schema is given, the value is
// checked against that as far as it can be now, and its result loses the fields that the
// schema has no place for. A schema that flow files could not write counts as none.
func (c *Compiler) Value(n *yaml.Node, schema json.RawMessage) func(Scope) (json.RawMessage, error) {
	t := c.exprs.Template(n, c.vars, typeOf(schema))
	return func(s Scope) (json.RawMessage, error) {
		v, err := t.Eval(s.values)
		if err != nil {
			return nil, err
		}
		return v.MarshalJSON()
	}
}

// Variable is [Compiler.Value] for the whole of one variable.
func (c *Compiler) Variable(name string, schema json.RawMessage) func(Scope) (json.RawMessage, error) {
	want := cmp.Or(typeOf(schema), data.Of(data.Any))
	return func(s Scope) (json.RawMessage, error) {
		v, err := s.values.Get(c.slots[name]).As(want, data.Dropping)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return v.MarshalJSON()
	}
}

// typeOf returns nil for a schema that is absent, or that flow files could not write.
func typeOf(schema json.RawMessage) *data.Type {
	t, err := data.FromSchema(schema)
	if err != nil {
		return nil
	}
	return t
}
