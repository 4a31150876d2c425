package memory

import (
	"context"
	"errors"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/journal"
)

// A Tool is the name of a ready-made tool.
type Tool string

// The tools. None has an argument for the namespace.
const (
	PutTool    Tool = "memory_put"
	GetTool    Tool = "memory_get"
	SearchTool Tool = "memory_search"
	ForgetTool Tool = "memory_forget"
)

type namespaceKey struct{}

// With returns an agent that also has the given tools or, if none is given, all four. They work
// in the namespace that a function derives from the agent's input. If that namespace is empty,
// the step fails before the model is called. Any Prepare that the agent has still runs. Every
// run of the agent is erased with the namespace's person, whether or not it calls the tools.
//
// The input of an agent that is another's tool is written by a model, so such an agent
// must not derive its namespace from it.
func With[In, Out any](a agent.Agent[In, Out], namespace func(In) string, tools ...Tool) agent.Agent[In, Out] {
	if len(tools) == 0 {
		tools = []Tool{SearchTool, GetTool, PutTool, ForgetTool}
	}
	a.Tools = slices.Clip(a.Tools)
	for _, tool := range tools {
		a.Tools = append(a.Tools, tool.In(func(ctx context.Context) (string, error) {
			chosen, _ := ctx.Value(namespaceKey{}).(string)
			return chosen, nil
		}))
	}
	prepare, enter := a.Prepare, InStep(enter)
	a.Prepare = func(ctx context.Context, in In) (context.Context, error) {
		chosen := namespace(in)
		if _, err := enter(ctx, chosen); err != nil {
			return nil, err
		}
		ctx = context.WithValue(ctx, namespaceKey{}, chosen)
		if prepare == nil {
			return ctx, nil
		}
		return prepare(ctx, in)
	}
	return a
}

// enter checks a namespace and ties the run to its person. The run holds what that person
// said, even if the model never calls a tool.
func enter(ctx context.Context, s *Store, namespace string) (none struct{}, _ error) {
	if err := memories.CheckNamespace(namespace); err != nil {
		return none, err
	}
	items, err := s.open(ctx)
	if err == nil {
		err = items.Enter(ctx, namespace)
	}
	if errors.Is(err, journal.ErrNotFound) { // A replay runs the step in a run that is not stored.
		return none, nil
	}
	return none, err
}

type (
	keyArgs struct {
		Key string `json:"key" jsonschema:"The key of the memory, exactly as it was saved"`
	}
	putArgs struct {
		Key  string `json:"key" jsonschema:"A short name for the fact, such as home_city"`
		Text string `json:"text" jsonschema:"The fact, in a sentence that makes sense alone"`
	}
	searchArgs struct {
		Query string `json:"query" jsonschema:"Words to look for, or an empty text for the newest memories"`
	}
)

// In returns the tool for a namespace that a function finds in the tool's context, which
// comes from [agent.Agent.Prepare]. [With] is simpler where one namespace is enough.
func (t Tool) In(namespace func(context.Context) (string, error)) agent.Tool {
	switch t {
	case PutTool:
		return newTool(t, reins.Idempotent, namespace, "Saves a fact for later conversations. It replaces what the key held before.",
			func(ctx context.Context, s *Store, namespace string, a putArgs) (string, error) {
				return "Saved.", s.Put(ctx, Entry{namespace, a.Key, a.Text})
			})
	case GetTool:
		return newTool(t, reins.Func, namespace, "Returns the fact that was saved under a key.",
			func(ctx context.Context, s *Store, namespace string, a keyArgs) (Lookup, error) {
				return s.Get(ctx, Ref{namespace, a.Key})
			})
	case SearchTool:
		return newTool(t, reins.Func, namespace, "Finds facts that were saved in earlier conversations. It matches words and not meanings, so if it finds nothing, try an empty query.",
			func(ctx context.Context, s *Store, namespace string, a searchArgs) ([]Item, error) {
				return s.Search(ctx, Query{Namespace: namespace, Text: a.Query})
			})
	case ForgetTool:
		return newTool(t, reins.Idempotent, namespace, "Erases the fact that was saved under a key.",
			func(ctx context.Context, s *Store, namespace string, a keyArgs) (Forgotten, error) {
				return s.Forget(ctx, Ref{namespace, a.Key})
			})
	}
	unknown := reins.Errorf(reins.ErrInvalid, "package memory has no such tool")
	return agent.NewTool(Get(string(t)).Faulty(unknown), "")
}

func newTool[Args, Out any](
	name Tool,
	newStep func(string, func(context.Context, Args) (Out, error)) reins.Step[Args, Out],
	namespace func(context.Context) (string, error),
	description string,
	use func(ctx context.Context, s *Store, namespace string, args Args) (Out, error),
) agent.Tool {
	return agent.NewTool(newStep(string(name), InStep(func(ctx context.Context, s *Store, args Args) (out Out, _ error) {
		chosen, err := namespace(ctx)
		if err != nil {
			return out, err
		}
		return use(ctx, s, chosen, args)
	})), description)
}
