package eval

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/textfile"
)

// A Case is an input and what a run on it should give, or else a conversation.
type Case struct {
	Name string `json:"name"`
	Note string `json:"note,omitempty"` // It is only for people to read.
	// A case has an Input or names a File, which its reader gives to [Case.Resolve].
	Input json.RawMessage `json:"input,omitempty"`
	File  string          `json:"file,omitempty"`

	StandIns map[string]StandIn `json:"stand_ins,omitempty"` // They are keyed by the name of a step or tool.
	// Answers are by the request's name: true or false for an approval.
	Answers map[string]json.RawMessage `json:"answers,omitempty"`
	// Events are by the wait's name. Each is the payload that the wait gets, whatever its key.
	Events map[string]json.RawMessage `json:"events,omitempty"`
	// Expire names the waits that expire at once.
	Expire []string `json:"expire,omitempty"`
	Expect Expect   `json:"expect"`

	// Turns, in place of an input, makes the case a conversation in a fresh thread. The case's
	// stand-ins, answers and events then apply to every turn, and its Expect to the last.
	Turns []Turn `json:"turns,omitempty"`

	Where string `json:"-"` // It is the case's file and line.

	value  json.RawMessage
	source []byte
}

// A StandIn takes the place of a step. It has one of its fields.
type StandIn struct {
	Output json.RawMessage            `json:"output,omitempty"`
	Set    map[string]json.RawMessage `json:"set,omitempty"` // The output is the step's input, with these fields.
	Error  string                     `json:"error,omitempty"`
}

// Expect is what must all hold for a run to pass. A path, such as "risk.level" or
// "files[0]", leads into the output, or into the evidence of a run that waits.
type Expect struct {
	// Outcome is one of the flow's, "waiting:REQUEST", "waiting:WAIT", "sleeping", "failed:CODE" or "parked:CODE".
	Outcome  string                       `json:"outcome,omitempty"`
	Fields   map[string]json.RawMessage   `json:"fields,omitempty"` // Null stands for absent too.
	OneOf    map[string][]json.RawMessage `json:"one_of,omitempty"`
	Contains map[string]string            `json:"contains,omitempty"` // Upper and lower case count as the same.
	// Tools, unless nil, is the set of tools that the model chooses.
	Tools []string `json:"tools,omitzero"`
	// Judge is a rubric for a model.
	Judge string `json:"judge,omitempty"`
	// Failure is the code with which a model step fails. Any other failure of one fails the run.
	Failure reins.Code `json:"failure,omitempty"`
}

// Resolve gives a case the flow's input, as it was made from source: the case's
// own Input, or the content of its File.
func (c *Case) Resolve(input json.RawMessage, source []byte) { c.value, c.source = input, source }

func (c Case) input() json.RawMessage {
	if c.value != nil {
		return c.value
	}
	return c.Input
}

// digest covers the case as it is written, so it is the same on any machine.
func (c Case) digest() string {
	c.Note = ""
	if c.File == "" {
		c.source = nil
	}
	sources := [][]byte{c.source}
	c.Turns = slices.Clone(c.Turns)
	for i, turn := range c.Turns {
		c.Turns[i].Note = ""
		if turn.File != "" {
			sources = append(sources, turn.source)
		}
	}
	written, _ := json.Marshal(c) // Parsing it again puts the keys of its values in order.
	covered := []any{parse(written)}
	for _, source := range sources {
		covered = append(covered, bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")))
	}
	return digestOf(covered)
}

func digestOf(v any) string {
	data, _ := json.Marshal(v) // It is plain data, and any JSON in it has been parsed.
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// ParseCases reads the text of the named file, which has a case on each line. The
// error has each line that is at fault, up to twenty.
func ParseCases(name string, text []byte) ([]Case, error) {
	var cases []Case
	var faults []error
	number, lines := 0, map[string]int{}
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		c := Case{Where: fmt.Sprintf("%s line %d", name, number)}
		err := c.parse(line)
		if first := lines[c.Name]; err == nil && first != 0 {
			err = fmt.Errorf("%s: line %d has the name %q too", c.Where, first, c.Name)
		}
		if err == nil {
			cases = append(cases, c)
			lines[c.Name] = number
			continue
		}
		faults = append(faults, err)
		if len(faults) == 20 {
			break
		}
	}
	if cases == nil && faults == nil {
		return nil, fmt.Errorf("%s: the file has no case", name)
	}
	return cases, errors.Join(faults...)
}

func (c *Case) parse(line []byte) error {
	if err := json.Unmarshal(line, new(json.RawMessage)); err != nil {
		return fmt.Errorf("%s: %w; each line must be one whole JSON object", c.Where, err)
	}
	if err := decodeStrictly(c.Where, line, c); err != nil {
		return err
	}
	c.Name = strings.TrimSpace(c.Name)
	if err := c.check(); err != nil {
		return fmt.Errorf("%s: %w", c.Where, err)
	}
	return nil
}

func decodeStrictly(name string, text []byte, out any) error {
	text, err := textfile.ToJSON(name, text) // This refuses a repeated key, and deep nesting.
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	err = dec.Decode(out)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "" {
		return fmt.Errorf("%s: it must be an object", name)
	} else if ok {
		return fmt.Errorf("%s: the field %q cannot be a JSON %s", name, wrong.Field, wrong.Value)
	} else if err != nil {
		return fmt.Errorf("%s: %s", name, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func (e Expect) isEmpty() bool {
	return e.Outcome == "" && len(e.Fields)+len(e.OneOf)+len(e.Contains) == 0 && e.Tools == nil && strings.TrimSpace(e.Judge) == "" && e.Failure == ""
}

func (c Case) check() error {
	switch {
	case c.Name == "":
		return errors.New(`the field "name" is missing or empty`)
	case c.Turns == nil && (c.Input == nil) == (c.File == ""):
		return errors.New(`give one of the fields "input" and "file", or "turns" for a conversation`)
	}
	if err := c.checkTurns(); err != nil {
		return err
	}
	if !slices.ContainsFunc(c.runs(), func(run Case) bool { return !run.Expect.isEmpty() }) {
		return errors.New(`the case expects nothing; give "expect" an outcome, fields, one_of, contains, tools, judge or failure`)
	}
	return c.eachRun(Case.checkRun)
}

// checkRun checks a case that is no conversation, or one turn of one that is.
func (c Case) checkRun() error {
	e := c.Expect
	for _, path := range sorted(e.Contains) {
		if e.Contains[path] == "" {
			return fmt.Errorf("contains: the text for %q is empty, and so expects nothing", path)
		}
	}
	for _, name := range c.Expire {
		if c.Events[name] != nil {
			return fmt.Errorf(`the wait %q is in both "events" and "expire"; keep one`, name)
		}
	}
	for _, name := range sorted(c.StandIns) {
		s := c.StandIns[name]
		if given := []bool{s.Output != nil, s.Set != nil, s.Error != ""}; len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
			return fmt.Errorf(`the stand-in for %q must have one of "output", "set" and "error"`, name)
		}
	}
	return nil
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
