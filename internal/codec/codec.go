// Package codec turns users' values into stored JSON and back, and refuses
// whatever would come back changed.
package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/reins/reins/internal/plainjson"
)

// MaxSize is the most bytes that one value may take.
const MaxSize = 64 << 20

// Encode returns the JSON of the value that ptr points to.
func Encode(ptr any) ([]byte, error) {
	data, err := marshal(ptr)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it takes %d MiB and the limit is %d; pass a reference to it instead", len(data)>>20, MaxSize>>20)
	}
	// encoding/json writes this escape in place of a byte that is not UTF-8.
	if bytes.Contains(data, []byte(`\ufffd`)) {
		if path, found := invalidText(reflect.ValueOf(ptr)); found {
			return nil, fmt.Errorf("the string at $%s is not valid UTF-8; use []byte, or strings.ToValidUTF8", path)
		}
	}
	return data, nil
}

// A Text is a value that is JSON at heart. It is stored and read without the buffers
// of encoding/json, each of which would be one more copy of it.
type Text interface {
	json.Unmarshaler
	// StoredJSON returns the value as compact JSON, which nobody may change.
	StoredJSON() ([]byte, error)
}

func marshal(ptr any) ([]byte, error) {
	if text, ok := ptr.(Text); ok {
		return text.StoredJSON()
	}
	return plainjson.Marshal(ptr)
}

// unmarshalStrictly refuses unknown fields, and anything after the value.
func unmarshalStrictly(data []byte, ptr any) error {
	if text, ok := ptr.(Text); ok && json.Valid(data) {
		return text.UnmarshalJSON(bytes.TrimSpace(data))
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(ptr); err != nil {
		return err
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the JSON value")
	}
	return nil
}

func invalidText(v reflect.Value) (path string, found bool) {
	if encodesItself(reflect.PointerTo(v.Type())) {
		return "", false
	}
	switch v.Kind() {
	case reflect.String:
		return "", !utf8.ValidString(v.String())
	case reflect.Pointer:
		if !v.IsNil() {
			return invalidText(v.Elem())
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if path, found := invalidText(value); found {
				return "." + field.Name + path, true
			}
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, value := range v.Seq2() {
			if path, found := invalidText(value); found || key.Kind() == reflect.String && !utf8.ValidString(key.String()) {
				return fmt.Sprintf("[%#v]%s", key, path), true
			}
		}
	default:
	}
	return "", false
}

// Conform reads JSON from outside as a value of type t, refusing unknown fields
// and a null that would read as a zero value, and returns it as Encode would.
func Conform(t reflect.Type, data []byte) ([]byte, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("it is not valid UTF-8")
	}
	ptr := reflect.New(t).Interface()
	if err := unmarshalStrictly(data, ptr); err != nil {
		return nil, err
	}
	out, err := Encode(ptr)
	if err == nil && string(bytes.TrimSpace(data)) == "null" && string(out) != "null" {
		return nil, errors.New("it is null")
	}
	return out, err
}

// Fit checks that stored JSON still means the same as a value of type t: it
// decodes, and encodes again to the same content. That catches a field that was
// renamed, retyped, removed or added, unless an added one is omitted when zero.
func Fit(t reflect.Type, stored []byte) error {
	ptr := reflect.New(t).Interface()
	if err := json.Unmarshal(stored, ptr); err != nil {
		return err
	}
	again, err := Encode(ptr)
	if err != nil || bytes.Equal(stored, again) {
		return err
	}
	strict := json.NewDecoder(bytes.NewReader(stored))
	strict.DisallowUnknownFields()
	return difference("$", tree(stored), tree(again), strict.Decode(reflect.New(t).Interface()) == nil)
}

// blank reports whether a tree holds only what zero values are written as.
func blank(v any) bool {
	filled := func(v any) bool { return !blank(v) }
	switch v := v.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(v)), filled)
	case []any:
		return !slices.ContainsFunc(v, filled)
	}
	return slices.Contains([]any{nil, false, "", json.Number("0"), "0001-01-01T00:00:00Z"}, v)
}

func sortedItems(list []any) []string {
	items := make([]string, len(list))
	for i, item := range list {
		data, _ := json.Marshal(item) // It was parsed from JSON, so it encodes.
		items[i] = string(data)
	}
	slices.Sort(items)
	return items
}

// tree parses JSON that is known to be valid, keeping numbers as written.
func tree(data []byte) (v any) {
	v, _ = plainjson.Tree(data)
	return v
}

// difference names the first place where two trees differ, but no value. If the
// type has a place for every stored field, a blank one may be omitted now: an
// empty list, say, is read back as nil, which can leave its struct zero.
func difference(path string, stored, now any, placed bool) error {
	if reflect.DeepEqual(stored, now) {
		return nil
	}
	switch was := stored.(type) {
	case map[string]any:
		is, ok := now.(map[string]any)
		if !ok {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(was)) {
			value, ok := is[name]
			if !ok && placed && blank(was[name]) {
				continue
			}
			if !ok {
				return fmt.Errorf("the type has no place for the stored %s.%s", path, name)
			}
			if err := difference(path+"."+name, was[name], value, placed); err != nil {
				return err
			}
			delete(is, name)
		}
		if len(is) == 0 {
			return nil
		}
		return fmt.Errorf("nothing is stored for %s.%s; tag a new field omitzero if its zero value is right for older runs",
			path, slices.Min(slices.Collect(maps.Keys(is))))
	case []any:
		if is, ok := now.([]any); ok && len(is) == len(was) {
			if slices.Equal(sortedItems(was), sortedItems(is)) {
				return nil // This is a set that encodes itself in no fixed order.
			}
			for i := range was {
				if err := difference(fmt.Sprintf("%s[%d]", path, i), was[i], is[i], placed); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return fmt.Errorf("the stored %s would be read as another value", path)
}

// SameContent reports whether two JSON values hold the same texts, numbers and truth values,
// whatever their fields are named and however they are nested. Zero values do not count.
// A field that both have must keep its value, so two fields cannot trade theirs.
func SameContent(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	was, is := tree(a), tree(b)
	return slices.Equal(sortedItems(leaves(nil, was)), sortedItems(leaves(nil, is))) && keepsPlaces(was, is)
}

// keepsPlaces reports whether two trees agree wherever both have a single value.
func keepsPlaces(was, is any) bool {
	switch was := was.(type) {
	case map[string]any:
		is, _ := is.(map[string]any)
		for name, value := range is {
			if old, ok := was[name]; ok && !keepsPlaces(old, value) {
				return false
			}
		}
		return true
	case []any:
		is, _ := is.([]any)
		if slices.Equal(sortedItems(was), sortedItems(is)) {
			return true // This is a set that encodes itself in no fixed order.
		}
		for i := range min(len(was), len(is)) {
			if !keepsPlaces(was[i], is[i]) {
				return false
			}
		}
		return true
	}
	switch is.(type) {
	case map[string]any, []any:
		return true
	}
	return was == is || blank(was) && blank(is)
}

func leaves(found []any, v any) []any {
	switch v := v.(type) {
	case map[string]any:
		for _, field := range v {
			found = leaves(found, field)
		}
	case []any:
		for _, item := range v {
			found = leaves(found, item)
		}
	default:
		if !blank(v) {
			found = append(found, v)
		}
	}
	return found
}

// CheckKept names a field of a stored value that a later form of it lacks, if there is one.
// A field that held a zero value does not count.
func CheckKept(stored, later []byte) error {
	if bytes.Equal(stored, later) {
		return nil
	}
	return dropped("$", tree(stored), tree(later))
}

func dropped(path string, stored, later any) (err error) {
	switch was := stored.(type) {
	case map[string]any:
		is, _ := later.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(was)) {
			if _, kept := is[name]; !kept && !blank(was[name]) {
				return fmt.Errorf("the type has no place for the stored %s.%s", path, name)
			}
			err = cmp.Or(err, dropped(path+"."+name, was[name], is[name]))
		}
	case []any:
		is, _ := later.([]any)
		for i := range min(len(was), len(is)) {
			err = cmp.Or(err, dropped(fmt.Sprintf("%s[%d]", path, i), was[i], is[i]))
		}
	}
	return err
}
