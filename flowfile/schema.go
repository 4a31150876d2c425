package flowfile

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/internal/textfile"
)

// Schema returns the JSON Schema of a flow file, for editors. It knows the keys
// and their forms; only loading a file checks its expressions, routes and rules.
func Schema() json.RawMessage {
	defs := definitions{}
	root := defs.object(reflect.TypeFor[fileSpec]())
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "A Reins flow", defs
	text, _ := json.MarshalIndent(root, "", "  ") // It holds only texts, so it encodes.
	return append(text, '\n')
}

type definitions map[string]*jsonschema.Schema

func (d definitions) of(t reflect.Type, tag reflect.StructTag) *jsonschema.Schema {
	text := func() *jsonschema.Schema { return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}} }
	switch t {
	case reflect.TypeFor[yaml.Node]():
		if tag.Get("is") == "type" {
			return &jsonschema.Schema{Types: []string{"string", "array", "object"}, Examples: []any{"string", "integer", "number", "boolean", "any"}}
		}
		return &jsonschema.Schema{}
	case reflect.TypeFor[scalar](), reflect.TypeFor[string](), reflect.TypeFor[dollars]():
		s := text()
		for value := range strings.FieldsSeq(tag.Get("enum")) {
			s.Enum = append(s.Enum, value)
		}
		return s
	case reflect.TypeFor[duration]():
		return &jsonschema.Schema{Type: "string", Pattern: `^(\d+d|([\d.]+(ns|us|ms|s|m|h))+)$`}
	case reflect.TypeFor[delay]():
		return anyOf(d.of(reflect.TypeFor[duration](), tag), &jsonschema.Schema{Type: "string", Pattern: `\$\{|^\d{4}-\d\d-\d\dT`})
	case reflect.TypeFor[rate]():
		return &jsonschema.Schema{Type: "string", Pattern: ratePattern}
	case reflect.TypeFor[count]():
		return &jsonschema.Schema{Type: "integer", Minimum: new(1.0)}
	case reflect.TypeFor[guarding]():
		return &jsonschema.Schema{Enum: []any{true, false, "input"}}
	case reflect.TypeFor[bool]():
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.TypeFor[textfile.List]():
		return anyOf(text(), &jsonschema.Schema{Type: "array", Items: text()})
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return d.of(t.Elem(), tag)
	case t.Kind() == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: d.of(t.Elem(), tag)}
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: anyOf(d.of(t.Elem(), tag), &jsonschema.Schema{Type: "null"})}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[textfile.Shaped]()):
		return anyOf(d.of(t.Field(0).Type, ""), d.of(t.Field(1).Type, ""))
	case t.Name() == "":
		return d.object(t)
	}
	name := strings.TrimSuffix(t.Name(), "Spec")
	if _, begun := d[name]; !begun {
		d[name] = nil // The entry stops the recursion of a type that holds itself.
		d[name] = d.object(t)
	}
	return &jsonschema.Schema{Ref: "#/definitions/" + name}
}

func anyOf(choices ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: choices}
}

func (d definitions) object(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	whole := s
	for _, f := range reflect.VisibleFields(t) {
		name, option, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if option == "shorthand" {
			whole = anyOf(s, d.of(f.Type, f.Tag))
		}
		if name == "" || name == "-" {
			continue
		}
		p := d.of(f.Type, f.Tag)
		if f.Type == reflect.TypeFor[*requestSpec]() && name != "approve" && name != "request" {
			p = anyOf(p, &jsonschema.Schema{Type: "null"}) // Null asks for the defaults.
		} else if p.Ref != "" {
			p = anyOf(p) // This draft ignores what stands beside a reference.
		}
		p.Description = f.Tag.Get("doc")
		s.Properties[name] = p
		s.PropertyOrder = append(s.PropertyOrder, name)
		if _, needed := f.Tag.Lookup("need"); needed {
			s.Required = append(s.Required, name)
		}
	}
	return whole
}
