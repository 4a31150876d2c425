package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/internal/textfile"
)

// A Template is a value that a file writes, with expressions anywhere in it.
type Template struct {
	Type   *data.Type
	eval   func(*Scope) (any, error)
	origin string
}

// faulty stands for a template whose fault has been reported.
func faulty() Template {
	return Template{Type: data.Of(data.Any), eval: func(*Scope) (any, error) { return nil, errors.New("the flow has faults") }}
}

func constant(t *data.Type, v any) Template {
	return Template{Type: t, eval: func(*Scope) (any, error) { return v, nil }}
}

// Null returns the template of null.
func Null() Template { return constant(data.Of(data.Any), nil) }

// Eval works the value out. Its error is permanent.
func (t *Template) Eval(s *Scope) (data.Value, error) {
	v, err := t.eval(s)
	if err != nil {
		return data.Value{}, err
	}
	value, err := data.Native(v).As(t.Type, data.Dropping)
	if err != nil {
		return value, failed(fmt.Errorf("%s: %w", t.origin, err))
	}
	return value, nil
}

// Template compiles a node. If want is not nil, that is its type.
func (c *Compiler) Template(n *yaml.Node, vars *Vars, want *data.Type) Template {
	t := c.template(n, vars, cmp.Or(want, data.Of(data.Any)))
	if t.Type.TooLarge() {
		c.Errorf(n, "the value's type has more than %d parts", data.MaxParts)
		return faulty()
	}
	t.Type = cmp.Or(want, t.Type)
	t.origin = c.Origin(n)
	return t
}

// Time compiles a node whose value is a text, or a timestamp or duration that becomes one.
func (c *Compiler) Time(n *yaml.Node, vars *Vars) Template {
	c.allowsTimes = true
	defer func() { c.allowsTimes = false }()
	return c.Template(n, vars, data.Of(data.String))
}

// Expect returns a template as one of a type, and reports at a node why it cannot be.
func (c *Compiler) Expect(n *yaml.Node, t Template, want *data.Type) Template {
	t.origin = c.Origin(n)
	if want == nil {
		return t
	}
	if err := t.Type.Fits(want); err != nil {
		c.Errorf(n, "%v", err)
	}
	t.Type = want
	return t
}

// Bare compiles a scalar that is one expression, with or without ${ and }.
func (c *Compiler) Bare(n *yaml.Node, vars *Vars, want *data.Type) Template {
	if n.Kind != yaml.ScalarNode || strings.HasPrefix(strings.TrimSpace(n.Value), "${") {
		return c.Template(n, vars, want)
	}
	return c.Expect(n, c.expression(source{text: n.Value, node: n, offset: 0}, vars), want)
}

func (c *Compiler) template(n *yaml.Node, vars *Vars, want *data.Type) (t Template) {
	before := c.Len()
	switch {
	case c.Full():
		return faulty()
	case n.Kind == yaml.MappingNode:
		t = c.object(n, vars, want)
	case n.Kind == yaml.SequenceNode:
		t = c.list(n, vars, want)
	case strings.Contains(n.Value, "${"):
		t = c.text(n, vars)
	default:
		t = c.literal(n, want)
	}
	if c.Len() == before {
		c.Expect(n, t, want)
	}
	return t
}

func (c *Compiler) text(n *yaml.Node, vars *Vars) Template {
	parts := c.Parts(n, vars, false)
	if block := n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0; block && len(parts) == 2 && parts[1].Literal == "\n" {
		parts = parts[:1] // The line feed that ends a block is no part of the value.
	}
	if len(parts) == 1 && parts[0].Value != nil {
		return *parts[0].Value
	}
	c.NeedText(n, parts)
	return joined(parts)
}

func (c *Compiler) literal(n *yaml.Node, want *data.Type) Template {
	v, err := data.Read(n, want).As(want, data.Exactly)
	switch {
	case textfile.IsNull(n):
		return Null()
	case err != nil && want.Enum != nil:
		c.Errorf(n, "%q is not allowed here; %s", n.Value, textfile.Advise(n.Value, "values", want.Enum))
	case err != nil && want.Kind == data.Boolean:
		c.Errorf(n, "write true or false, not %q", n.Value)
	case err != nil:
		c.Errorf(n, "%v", err)
	case want.Kind != data.Any:
		return constant(want, v.Native())
	}
	kind := data.String
	switch v.Native().(type) {
	case int64:
		kind = data.Integer
	case bool:
		kind = data.Boolean
	case float64:
		kind = data.Number
		if strings.HasSuffix(n.Value, "0") && !strings.HasSuffix(n.Value, ".0") && !strings.ContainsAny(n.Value, "eE") {
			c.Errorf(n, "%s would lose its last zero; put it in quotes if it is text, or drop the zero if it is a number", n.Value)
		}
	}
	return constant(data.Of(kind), v.Native())
}

func (c *Compiler) list(n *yaml.Node, vars *Vars, want *data.Type) Template {
	var elem *data.Type
	items := make([]Template, len(n.Content))
	for i, item := range n.Content {
		items[i] = c.template(item, vars, cmp.Or(want.Elem, data.Of(data.Any)))
		elem = data.Unify(elem, items[i].Type)
	}
	return Template{Type: data.ListOf(cmp.Or(elem, data.Of(data.Any))), eval: func(s *Scope) (_ any, err error) {
		list := make([]any, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			list[i], err = items[i].eval(s)
		}
		return list, err
	}}
}

func (c *Compiler) object(n *yaml.Node, vars *Vars, want *data.Type) Template {
	var fields []data.Field
	var values []Template
	for key, value := range textfile.Pairs(n) {
		part := cmp.Or(want.Elem, data.Of(data.Any))
		if f := want.Field(key.Value); f != nil {
			part = f.Type
		} else if want.Rest != nil {
			part = want.Rest
		} else if want.Kind == data.Object {
			c.Errorf(key, "unknown field %q; %s", key.Value, want.Advise(key.Value))
		}
		if strings.Contains(key.Value, "${") {
			c.Errorf(key, "a key cannot hold an expression; build the whole map in one, or check the quotes")
		}
		t := c.template(value, vars, part)
		fields = append(fields, data.Field{Name: key.Value, Type: t.Type})
		values = append(values, t)
	}
	fields = slices.Clip(fields)
	return Template{Type: data.ObjectOf(fields...), eval: func(s *Scope) (_ any, err error) {
		object := make(map[string]any, len(fields))
		for i := 0; i < len(fields) && err == nil; i++ {
			object[fields[i].Name], err = values[i].eval(s)
		}
		return object, err
	}}
}
