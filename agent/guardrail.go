package agent

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/reins/reins/agent/guard"
)

// A Stage is where text passes between an agent and the world.
type Stage string

// The stages.
const (
	Input      Stage = "input"       // The prompt, before a model sees it.
	Arguments  Stage = "arguments"   // A tool's arguments as JSON, before any approval or call.
	ToolResult Stage = "tool result" // A tool's result or error, before the model sees it.
	Output     Stage = "output"      // The answer, as JSON.
)

// A Passage is text at a stage.
type Passage struct {
	Stage Stage
	Tool  string // It names the tool at the stages Arguments and ToolResult.
	Text  string
}

// A Guard returns a passage's text, changed or not, or an error, which fails the
// step with [ErrGuardrail]. Guards run in order, and again on recovery, so one
// must give the same result for the same text. Those for the results of parallel
// tools run concurrently.
type Guard func(ctx context.Context, p Passage) (string, error)

// At returns a guard that checks only at some stages. An agent's text is streamed as it
// arrives only if all its guards are from At or [Screen], and none of them checks the [Output].
func At(g Guard, stages ...Stage) Guard {
	return (&stagedGuard{guard: g, stages: slices.Clone(stages)}).check
}

type stagedGuard struct {
	guard  Guard
	stages []Stage
}

// askingOutput is no stage. It asks a [stagedGuard] to fail if it checks the output.
const askingOutput Stage = "asking about the output"

var errChecksOutput = errors.New("the guard checks the output")

func (g *stagedGuard) check(ctx context.Context, p Passage) (string, error) {
	switch {
	case p.Stage == askingOutput && slices.Contains(g.stages, Output):
		return "", errChecksOutput
	case slices.Contains(g.stages, p.Stage):
		return g.guard(ctx, p)
	}
	return p.Text, nil
}

// guardsOutput reports whether any of the guards may check an answer. A guard is only a
// function, so one from [At] is known by its code. No other is ever asked.
func guardsOutput(guards []Guard) bool {
	staged := reflect.ValueOf(new(stagedGuard).check).Pointer()
	return slices.ContainsFunc(guards, func(g Guard) bool {
		if reflect.ValueOf(g).Pointer() != staged {
			return true
		}
		_, err := g(context.Background(), Passage{Stage: askingOutput})
		return err != nil
	})
}

// Screen returns a guard that stops instructions aimed at the model, and
// credentials, as [guard.Screen] finds them, at the given stages, or at all.
func Screen(stages ...Stage) Guard {
	if len(stages) == 0 {
		return screen
	}
	return At(screen, stages...)
}

func screen(_ context.Context, p Passage) (string, error) {
	// JSON is also read string by string, without its escapes.
	var tree any
	_ = json.Unmarshal([]byte(p.Text), &tree)
	text := strings.Join(appendStrings([]string{p.Text}, tree), "\n")
	if hits := guard.Screen(guard.Field{Name: "it", Text: text}); hits != nil {
		return "", errors.New(hits[0].String())
	}
	return p.Text, nil
}

func appendStrings(all []string, tree any) []string {
	switch v := tree.(type) {
	case string:
		return append(all, v)
	case []any:
		for _, item := range v {
			all = appendStrings(all, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = appendStrings(all, v[key])
		}
	}
	return all
}

// runGuards passes a text through each guard in turn, and returns what the last one made of it.
func runGuards(ctx context.Context, guards []Guard, p Passage) (text string, err error) {
	for _, g := range guards {
		p.Text, err = g(ctx, p)
		if err != nil {
			what := string(p.Stage)
			if p.Tool != "" {
				what += " of " + p.Tool
			}
			return "", permanent(ErrGuardrail, "a guard stopped the %s: %w", what, err)
		}
	}
	return p.Text, nil
}
