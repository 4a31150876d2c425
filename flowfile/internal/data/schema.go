package data

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the type as JSON Schema.
func (t *Type) Schema() json.RawMessage { return t.SchemaFor(Exactly) }

// SchemaFor returns the JSON Schema of what [Value.As] takes. Unless extra is [Exactly], an
// object may have further fields, and null in place of one that may be absent.
func (t *Type) SchemaFor(extra Extra) json.RawMessage {
	text, _ := json.Marshal(t.schema(extra)) // It holds only what was read as JSON, so it encodes.
	return text
}

func (t *Type) schema(extra Extra) *jsonschema.Schema {
	s := new(jsonschema.Schema)
	if t.limits != nil {
		*s = *t.limits.Schema()
	}
	s.Type, s.Description = string(t.Kind), t.description
	for _, v := range t.Enum {
		s.Enum = append(s.Enum, v)
	}
	switch t.Kind {
	case Any:
		s.Type = ""
	case List:
		s.Items = t.Elem.schema(extra)
	case Map:
		s.Type = string(Object)
		s.AdditionalProperties = t.Elem.schema(extra)
	case Object:
		s.Properties, s.AdditionalProperties = map[string]*jsonschema.Schema{}, &jsonschema.Schema{Not: &jsonschema.Schema{}}
		if t.Rest != nil {
			s.AdditionalProperties = t.Rest.schema(extra)
		} else if extra != Exactly {
			s.AdditionalProperties = nil
		}
		for _, f := range t.Fields {
			p := f.Type.schema(extra)
			if extra != Exactly && !f.required() {
				allowNull(p)
			}
			s.Properties[f.Name] = p
			s.PropertyOrder = append(s.PropertyOrder, f.Name)
			if f.required() {
				s.Required = append(s.Required, f.Name)
			} else if f.defaultValue != nil {
				p.Default, _ = json.Marshal(f.defaultValue) // It was read as JSON, so it encodes.
			}
		}
	default:
	}
	return s
}

func allowNull(s *jsonschema.Schema) {
	if s.Type != "" {
		s.Type, s.Types = "", []string{s.Type, "null"}
	}
	if s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
}
