package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxTurns bounds a conversation, all of which a trial keeps in memory.
const maxTurns = 1000

// A Turn is one step of a conversation. Its fields mean what they do in a [Case], and
// take the place of the case's entries that have the same names.
//
// A turn with Answers and no input starts no run. It decides a request that an earlier turn
// has left waiting, and its Expect is of that turn's run.
type Turn struct {
	Note     string                     `json:"note,omitempty"`
	Input    json.RawMessage            `json:"input,omitempty"`
	File     string                     `json:"file,omitempty"`
	StandIns map[string]StandIn         `json:"stand_ins,omitempty"`
	Answers  map[string]json.RawMessage `json:"answers,omitempty"`
	Events   map[string]json.RawMessage `json:"events,omitempty"`
	Expire   []string                   `json:"expire,omitempty"`
	Expect   Expect                     `json:"expect,omitzero"`

	value  json.RawMessage
	source []byte
}

// Resolve is [Case.Resolve] for a turn.
func (t *Turn) Resolve(input json.RawMessage, source []byte) { t.value, t.source = input, source }

// Judged reports whether the case, or any of its turns, has a rubric.
func (c Case) Judged() bool {
	return slices.ContainsFunc(c.runs(), func(run Case) bool { return run.Expect.Judge != "" })
}

// runs returns each turn of a conversation as a case, and any other case as it is.
func (c Case) runs() []Case {
	if len(c.Turns) == 0 {
		return []Case{c}
	}
	runs := make([]Case, len(c.Turns))
	for i, turn := range c.Turns {
		runs[i] = c.with(turn)
	}
	if !c.Expect.isEmpty() {
		runs[len(runs)-1].Expect = c.Expect
	}
	return runs
}

// with returns a turn as a case, with those of c's entries that it does not replace.
func (c Case) with(t Turn) Case {
	run := Case{Name: c.Name, Where: c.Where, Input: t.Input, File: t.File, Expect: t.Expect, value: t.value}
	run.StandIns, run.Answers, run.Events = merged(c.StandIns, t.StandIns), merged(c.Answers, t.Answers), merged(c.Events, t.Events)
	maps.DeleteFunc(run.Events, func(wait string, _ json.RawMessage) bool {
		return t.Events[wait] == nil && slices.Contains(t.Expire, wait)
	})
	inherited := slices.DeleteFunc(slices.Clone(c.Expire), func(wait string) bool { return t.Events[wait] != nil })
	run.Expire = slices.Concat(inherited, t.Expire)
	return run
}

func merged[V any](base, over map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// onlyDecides reports whether a turn, as a case, has no input.
func (c Case) onlyDecides() bool { return c.Input == nil && c.File == "" }

// last returns what the case expects at its end, which gives its row in the confusion matrix.
func (c Case) last() Expect {
	runs := c.runs()
	return runs[len(runs)-1].Expect
}

// eachRun returns the first fault that check finds in a case's runs, with the turn that has it.
func (c Case) eachRun(check func(Case) error) error {
	for i, run := range c.runs() {
		if err := check(run); err != nil {
			return c.inTurn(i, err)
		}
	}
	return nil
}

func (c Case) inTurn(index int, err error) error {
	if len(c.Turns) == 0 {
		return err
	}
	return fmt.Errorf("turn %d: %w", index+1, err)
}

func (c Case) checkTurns() error {
	switch {
	case c.Turns == nil:
		return nil
	case c.Input != nil || c.File != "":
		return errors.New(`a case with "turns" has no "input" or "file" of its own; make that its first turn`)
	case len(c.Turns) == 0 || len(c.Turns) > maxTurns:
		return fmt.Errorf(`"turns" must have from 1 to %d turns`, maxTurns)
	case !c.Expect.isEmpty() && !c.Turns[len(c.Turns)-1].Expect.isEmpty():
		return errors.New(`the case's "expect" is that of its last turn, which has one too; keep one`)
	}
	for i, turn := range c.Turns {
		decides := i > 0 && len(turn.Answers) > 0
		if turn.Input != nil && turn.File != "" || turn.Input == nil && turn.File == "" && !decides {
			return c.inTurn(i, errors.New(`give one of the fields "input" and "file", or only "answers" for an earlier turn's request`))
		}
	}
	return nil
}
