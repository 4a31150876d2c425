package replay

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/pii"
)

// A disguise replaces personal data with invented values of the same kind.
// Tokens would not do: code checks that an address is one, and a flow that masks
// its own input must find in a fixture what it found in the run.
type disguise struct {
	masker      *pii.Masker
	inventor    inventor
	credentials fakeCredentials
	replacer    *strings.Replacer // It replaces the credentials.
	invented    map[string]string // They are keyed by token.
	exact       map[string]string // It replaces whole texts, which are paths and account names.
	services    []string          // They are the addresses in the run's bindings.

	literal, token, path *regexp.Regexp
}

// newDisguise returns a disguise that knows the values in some runs, and in the turns that they saw.
func newDisguise(runs []*Recording, past *Past) *disguise {
	d := &disguise{
		credentials: fakeCredentials{}, inventor: inventor{words: map[string]string{}},
		masker: pii.Detector{}.Masker(nil), invented: map[string]string{}, exact: map[string]string{},
		literal: regexp.MustCompile(`"(?:[^"\\]|\\.)*"(\s*:)?`),
		token:   regexp.MustCompile(`\[[A-Z_]+_\d+\]`),
		path:    regexp.MustCompile(`(^|[\s"'(=])((?:/[^\s/"':,)]+){2,}|[A-Za-z]:\\[^\s"',)]+)`),
	}
	d.learn("", decode(encode(past)))
	for _, r := range runs {
		for _, e := range r.Entries {
			isPiece := e.Kind == reins.Said && e.Name == speech.Piece // It may end within a value.
			if e.Kind != shapeKind && !isPiece {
				d.learn("", decode(e.Detail))
				d.learn("", decode(e.Value))
			}
		}
	}
	d.replacer = d.credentials.replacer()
	return d
}

func nested(text string) bool {
	return strings.IndexAny(text, `{["`) == 0 && json.Valid([]byte(text))
}

// learn finds the values in a decoded value, by their form and by their fields.
func (d *disguise) learn(key string, v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			d.learn(key, item)
		}
	case map[string]any:
		d.learnRecord(key, v)
		for _, key := range slices.Sorted(maps.Keys(v)) {
			d.learn(key, v[key])
		}
	case string:
		if nested(v) {
			d.learn(key, decode([]byte(v)))
			return
		}
		d.credentials.learn(key, v)
		switch kind, known := pii.TypeOfField(key); {
		case v == "" || isTime(v) || d.exact[v] == v:
		case key == "original" && isBase64(v): // A whole email with its files cannot be masked.
			d.exact[v] = base64.StdEncoding.EncodeToString([]byte("left out"))
		case known && !d.token.MatchString(v):
			d.masker.Know(kind, v)
		default:
			d.masker.Mask(v)
		}
	}
}

func (d *disguise) learnRecord(key string, record map[string]any) {
	text := func(key string) string {
		s, _ := record[key].(string)
		return s
	}
	name := text("name")
	if email := text("email") + text("Email"); email != "" || isFullName(name) {
		d.masker.Know(pii.Name, name, text("Name"))
		d.masker.Know(pii.Email, email)
	}
	if kind := pii.Type(text("type")); d.token.MatchString(text("token")) && kind != pii.Literal { // The record is a pii.Entry.
		d.masker.Know(kind, text("value"))
	}
	for _, token := range slices.Sorted(maps.Keys(record)) {
		if text(token) != "" && d.token.FindString(token) == token { // The record has what a turn's mask has hidden.
			d.masker.Recall(token, text(token))
		}
	}
	if _, isFile := record["media_type"]; isFile && isBase64(text("data")) { // Parts of it would be taken for paths.
		d.exact[text("data")] = text("data")
	}
	accounts := []string{text("author")}
	if _, decision := record["authenticated"]; decision {
		accounts = append(accounts, text("by"), text("account"))
		d.masker.Know(pii.Name, text("by"))
	}
	for _, account := range accounts {
		if account != "" && d.exact[account] == "" {
			d.exact[account] = fmt.Sprintf("user%d", len(d.exact)+1)
		}
	}
	if key == "bindings" {
		for _, name := range slices.Sorted(maps.Keys(record)) {
			if strings.Contains(text(name), "://") {
				d.services = append(d.services, text(name))
			}
		}
	}
}

func isFullName(name string) bool {
	words := strings.Fields(name)
	return len(words) > 1 && len(words) < 5 && !slices.ContainsFunc(words, func(w string) bool { return w == strings.ToLower(w) })
}

// isBase64 passes over a short word, which may be valid base64 by chance.
func isBase64(text string) bool {
	_, err := base64.StdEncoding.DecodeString(text)
	return err == nil && len(text) >= 24
}

func isTime(text string) bool {
	_, err := time.Parse(time.RFC3339Nano, text)
	return err == nil
}

// json masks the texts of a value, and leaves the rest of it byte for byte.
func (d *disguise) json(data json.RawMessage) json.RawMessage {
	return d.literal.ReplaceAllFunc(data, func(match []byte) []byte {
		end := strings.LastIndexByte(string(match), '"') + 1
		text, _ := decode(match[:end]).(string)
		if isKey := end < len(match); isKey && !strings.ContainsAny(text, "@ /") {
			return match
		}
		if masked := d.text(text); masked != text {
			return append(encode(masked), match[end:]...)
		}
		return match
	})
}

func (d *disguise) text(text string) string {
	switch {
	case d.exact[text] != "":
		return d.exact[text]
	case isTime(text):
		return text
	case nested(text):
		return string(d.json([]byte(text)))
	case strings.HasPrefix(text, "/") && strings.Count(text, "/") > 1 && !strings.ContainsAny(text, "\n:") && text[1] != '/':
		return d.place(text)
	}
	text = d.replacer.Replace(text)
	for _, service := range d.services {
		text = strings.ReplaceAll(text, service, "https://service.example.com")
	}
	text = d.path.ReplaceAllStringFunc(text, func(match string) string {
		parts := d.path.FindStringSubmatch(match)
		return parts[1] + d.place(parts[2])
	})
	return d.token.ReplaceAllStringFunc(d.masker.Mask(text), func(token string) string {
		if _, known := d.invented[token]; !known {
			for _, e := range d.masker.Table()[len(d.invented):] {
				d.invented[e.Token] = d.inventor.standIn(e)
			}
		}
		return d.invented[token]
	})
}

func (d *disguise) place(path string) string {
	if d.exact[path] == "" {
		d.exact[path] = fmt.Sprintf("/masked/path%d", len(d.exact)+1)
	}
	return d.exact[path]
}
