package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A textShape is as much of a schema as says where prose can go.
type textShape struct {
	Type       any
	Required   []string
	Properties map[string]struct{ Type any }
}

func textShapeOf(schema json.RawMessage) (s textShape) {
	_ = json.Unmarshal(schema, &s) // A schema that does not decode is not a string's.
	return s
}

// proseField returns the field that would hold prose, or "".
func (s textShape) proseField() string {
	// Prose is no version or id, so among several fields only the name can say that one is for it.
	prose := []string{"text", "message", "body", "content", "prompt", "question", "query", "request", "task", "input"}
	for name, property := range s.Properties {
		if property.Type == "string" && (len(s.Properties) == 1 || slices.Equal(s.Required, []string{name}) && slices.Contains(prose, name)) {
			return name
		}
	}
	return ""
}

// TakesText says where a value of a schema would hold prose: as the whole of it, in one field, or nowhere.
func TakesText(schema json.RawMessage) (whole bool, field string) {
	s := textShapeOf(schema)
	return s.Type == "string", s.proseField()
}

// A TextInput makes prose into a value of some schema.
type TextInput struct {
	field  string // It is "" if the prose is the whole value.
	others map[string]json.RawMessage
}

// NewTextInput finds where a schema has room for prose, once some other fields are given.
func NewTextInput(schema json.RawMessage, others map[string]json.RawMessage) (TextInput, error) {
	s := textShapeOf(schema)
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if _, known := s.Properties[name]; !known {
			return TextInput{}, fmt.Errorf("it has no field %.80q", name)
		}
		delete(s.Properties, name)
		s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
	}
	field := s.proseField()
	switch {
	case field != "" || s.Type == "string" || s.Type == nil && s.Properties == nil:
		return TextInput{field: field, others: others}, nil
	case len(s.Properties) > 1:
		return TextInput{}, fmt.Errorf("it still has the fields %s", strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", "))
	}
	return TextInput{}, errors.New("it is no text, and has no field left that is one")
}

// InField reports whether the prose goes in a field, and is not the whole value.
func (in TextInput) InField() bool { return in.field != "" }

// Holding returns the value that holds a text.
func (in TextInput) Holding(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // A text always encodes.
	if !in.InField() {
		return quoted
	}
	fields := map[string]json.RawMessage{in.field: quoted}
	maps.Copy(fields, in.others)
	object, _ := json.Marshal(fields) // Its values are JSON already.
	return object
}

// FieldValue returns a field's value as a person has typed it. It is a text if the field
// takes one, so that an id such as 10482 stays as it is, and otherwise any JSON that it spells.
func FieldValue(schema json.RawMessage, field, typed string) json.RawMessage {
	kind := textShapeOf(schema).Properties[field].Type
	kinds, _ := kind.([]any)
	if kind != "string" && !slices.Contains(kinds, any("string")) && json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	return TextInput{}.Holding(typed)
}
