package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/plainjson"
)

// A Kind says what differs.
type Kind string

// The kinds of difference.
const (
	Arm     Kind = "arm"     // A switch takes another arm.
	Prompt  Kind = "prompt"  // A model would be asked something else.
	History Kind = "history" // A model would be sent other earlier turns, or another summary of them.
	Call    Kind = "call"    // A tool or other call is new, missing or has other arguments.
	Request Kind = "request" // A person would be shown other evidence.
	Wait    Kind = "wait"    // A wait would be for an event with another key.
	Effect  Kind = "effect"  // An effect would be given something else.
	Input   Kind = "input"   // A step that does not run again would be given something else.
	Result  Kind = "result"  // A step ends in another way.
	Output  Kind = "output"  // The run has another output.
	Route   Kind = "route"   // The run cannot follow its recording.
	Shape   Kind = "shape"   // The flow's graph differs.
	Type    Kind = "type"    // A recorded value does not fit.
)

// A Difference is where today's code first departs from a recording.
type Difference struct {
	Kind    Kind   `json:"kind"`
	Address string `json:"address,omitempty"`
	Message string `json:"message"`
	// Path leads to the part of the value that differs, such as "policy.reasons[0]".
	Path string `json:"path,omitempty"`
	// Recorded and Today are that part. One is nil if it is absent.
	Recorded json.RawMessage `json:"recorded,omitempty"`
	Today    json.RawMessage `json:"today,omitempty"`
	// Origin is the first result of a step that differed on the way here, if any did.
	Origin *Difference `json:"origin,omitempty"`
}

func (d *Difference) Error() string {
	text := d.Message
	if d.Address != "" {
		text = d.Address + ": " + text
	}
	if d.Path != "" {
		text += "\n  at        " + clip.Line(d.Path, 200)
	}
	if d.Recorded != nil || d.Today != nil {
		was, is := excerpts(string(d.Recorded), string(d.Today))
		text += "\n  recorded  " + was + "\n  today     " + is
	}
	if d.Origin != nil {
		text += "\nIt begins at " + d.Origin.Error()
	}
	return text
}

// excerpts shows two texts from a little before where they part.
func excerpts(a, b string) (string, string) {
	x, y, same := []rune(a), []rune(b), 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	show := func(text []rune) string {
		switch {
		case len(text) == 0:
			return "(nothing)"
		case same > 80:
			return "…" + clip.Line(string(text[same-60:]), 240)
		}
		return clip.Line(string(text), 240)
	}
	return show(x), show(y)
}

// compare returns the first place at which two values differ, or nil.
func compare(kind Kind, address, message string, recorded, today json.RawMessage) *Difference {
	if bytes.Equal(recorded, today) {
		return nil
	}
	d := firstChange(decode(recorded), decode(today))
	if d != nil {
		d.Kind, d.Address, d.Message = kind, address, message
		d.Path = strings.TrimPrefix(d.Path, ".")
	}
	return d
}

// absent stands for a field or item that a value lacks.
type absent struct{}

// firstChange returns the path to the first part in which two decoded values differ, and that part of each.
func firstChange(a, b any) *Difference {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		if !ok {
			break
		}
		both := maps.Clone(x)
		maps.Copy(both, y)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			if d := firstChange(field(x, key), field(y, key)); d != nil {
				d.Path = "." + key + d.Path
				return d
			}
		}
		return nil
	case []any:
		y, ok := b.([]any)
		if !ok {
			break
		}
		for i := range max(len(x), len(y)) {
			if d := firstChange(item(x, i), item(y, i)); d != nil {
				d.Path = fmt.Sprintf("[%d]%s", i, d.Path)
				return d
			}
		}
		return nil
	default:
		if a == b {
			return nil
		}
	}
	return &Difference{Recorded: encode(a), Today: encode(b)}
}

func field(object map[string]any, key string) any {
	if v, ok := object[key]; ok {
		return v
	}
	return absent{}
}

func item(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return absent{}
}

func decode(data json.RawMessage) any {
	v, err := plainjson.Tree(data)
	if err != nil {
		return absent{}
	}
	return v
}

func encode(v any) json.RawMessage {
	if _, none := v.(absent); none {
		return nil
	}
	text, _ := plainjson.Marshal(v) // It is made of what was decoded.
	return text
}
