package flowfile

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/memory"
)

type memorySpec struct {
	Namespace scalar `yaml:"namespace" need:"" doc:"Whose memory it is, such as ${input.user}; a tool's cannot read args"`
	Put       scalar `yaml:"put" doc:"The key to remember a text under"`
	Text      scalar `yaml:"text" doc:"What put remembers"`
	Get       scalar `yaml:"get" doc:"The key to look up"`
	Search    scalar `yaml:"search" doc:"Words to look for, or an empty text for the newest items"`
	Limit     count  `yaml:"limit" doc:"The most items that search gives; 10 by default"`
	Forget    scalar `yaml:"forget" doc:"The key to erase"`
}

type agentMemorySpec struct {
	Self      yaml.Node     `yaml:"-,self"`
	Namespace scalar        `yaml:"namespace,shorthand" need:"" doc:"Whose memory it is, such as ${input.user}"`
	Tools     textfile.List `yaml:"tools" doc:"Some of search, get, put and forget; all by default"`
}

// A memoryCall is what a memory step asks for. Its JSON is what replays and tests see.
type memoryCall struct {
	Action    string `json:"action"`
	Namespace string `json:"namespace"`
	Subject   string `json:"subject"` // It is the key, or the words to search for.
	Text      string `json:"text,omitempty"`
	Limit     int    `json:"limit,omitempty"`
}

// memory compiles a "memory" action, and returns its kind.
func (c *compiler) memory(a *action, n *yaml.Node, s *memorySpec, vars *expr.Vars) (kind string) {
	name, subjectSpec := c.memoryAction(n, s)
	namespace := c.namespace(n, &s.Namespace, vars)
	subject, text := c.text(subjectSpec, vars, false), c.text(&s.Text, vars, false)
	prepare := func(scope *expr.Scope) (memoryCall, error) {
		f := &renderer{Scope: scope}
		call := memoryCall{Action: name, Namespace: namespace.asNamespace(f), Subject: subject.plain(f), Text: text.plain(f), Limit: int(s.Limit)}
		return call, f.err
	}
	a.show = func(scope *expr.Scope) (any, error) { return prepare(scope) }
	a.do = memory.InStep(func(ctx context.Context, store *memory.Store, scope *expr.Scope) (Value, error) {
		call, err := prepare(scope)
		if err != nil {
			return Value{}, err
		}
		result, err := call.make(ctx, store)
		return data.Native(result), err
	})
	result := memoryResult(name)
	if a.result != nil {
		c.Expect(n, expr.Template{Type: result}, a.result)
	}
	a.result = result
	if name == "put" || name == "forget" {
		return idempotent
	}
	return read
}

// memoryAction returns which of the four things a step does, and the key or query for that.
func (c *compiler) memoryAction(n *yaml.Node, s *memorySpec) (name string, subject *scalar) {
	subject, given := &s.Get, 0
	for key, value := range map[string]*scalar{"put": &s.Put, "get": &s.Get, "search": &s.Search, "forget": &s.Forget} {
		if textfile.Get(n, key) != nil {
			name, subject = key, value
			given++
		}
	}
	switch {
	case given != 1:
		c.reportMissing(n, "memory takes exactly one of put, get, search and forget")
		return "", &scalar{}
	case name == "put":
		c.require(n, "put", "text")
	case isSet(&s.Text.Node):
		c.Errorf(&s.Text.Node, "text goes only with put")
	case name != "search":
		c.require(n, name)
	}
	if s.Limit > memory.MaxLimit || s.Limit > 0 && name != "search" {
		c.Errorf(textfile.Get(n, "limit"), "limit goes only with search, and is at most %d", memory.MaxLimit)
	}
	return name, subject
}

func memoryResult(action string) *data.Type {
	text := func(name string) data.Field { return data.Field{Name: name, Type: data.Of(data.String)} }
	found := data.Field{Name: "found", Type: data.Of(data.Boolean)}
	switch action {
	case "put":
		return data.ObjectOf(text("key"), text("text"))
	case "get":
		return data.ObjectOf(found, text("key"), text("text"), text("updated"))
	case "search":
		return data.ListOf(data.ObjectOf(text("key"), text("text"), text("updated")))
	case "forget":
		return data.ObjectOf(found, text("key"))
	}
	return data.Of(data.Any)
}

// make makes the call, and returns a value of the type that [memoryResult] gives.
func (call memoryCall) make(ctx context.Context, store *memory.Store) (any, error) {
	ref := memory.Ref{Namespace: call.Namespace, Key: call.Subject}
	switch call.Action {
	case "put":
		err := store.Put(ctx, memory.Entry{Namespace: ref.Namespace, Key: ref.Key, Text: call.Text})
		return map[string]any{"key": ref.Key, "text": call.Text}, err
	case "get":
		lookup, err := store.Get(ctx, ref)
		fields := itemFields(lookup.Item)
		fields["found"] = lookup.Found
		return fields, err
	case "forget":
		forgotten, err := store.Forget(ctx, ref)
		return map[string]any{"found": forgotten.Found, "key": ref.Key}, err
	}
	items, err := store.Search(ctx, memory.Query{Namespace: call.Namespace, Text: call.Subject, Limit: call.Limit})
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = itemFields(item)
	}
	return list, err
}

func itemFields(item memory.Item) map[string]any {
	fields := map[string]any{"key": item.Key, "text": item.Text, "updated": ""}
	if !item.Updated.IsZero() {
		fields["updated"] = item.Updated.Format(time.RFC3339)
	}
	return fields
}

// namespace compiles a namespace, which cannot read the arguments that a model gives a tool.
func (c *compiler) namespace(owner *yaml.Node, n *scalar, vars *expr.Vars) text {
	if !isSet(&n.Node) || textfile.IsNull(&n.Node) {
		c.reportMissing(owner, `"namespace" is missing or empty`)
		return text{}
	}
	if err := memories.CheckNamespace(n.Value); err != nil && isFixed(n) {
		c.Errorf(&n.Node, "%v", err)
	}
	if strings.HasPrefix(n.Value, "input.") && isFixed(n) {
		c.Errorf(&n.Node, "%q is a fixed name, which all users would share; write \"${%s}\" for its value", n.Value, n.Value)
	}
	if vars.Find("args") != nil {
		vars = vars.Barring("args", "a namespace cannot depend on args, which a model writes")
	}
	return c.text(n, vars, false)
}

// isFixed reports whether a text holds no expression.
func isFixed(n *scalar) bool { return !strings.Contains(n.Value, "${") }

// asNamespace writes the text as a namespace. With an empty value in it, "user-${input.id}"
// would be shared by all who have no id.
func (t text) asNamespace(f *renderer) string {
	return t.render(f, func(_, value string) string {
		if strings.TrimSpace(value) == "" {
			f.fail(reins.Permanent(reins.Errorf(reins.ErrInvalid, "%s: a value in the namespace is empty", t.origin)))
		}
		return value
	})
}

// An agentMemory is the compiled "memory" of an agent.
type agentMemory struct {
	namespace text
	tools     []memory.Tool
}

func (c *compiler) agentMemory(s *agentMemorySpec, vars *expr.Vars) *agentMemory {
	if s == nil {
		return nil
	}
	m := &agentMemory{namespace: c.namespace(&s.Self, &s.Namespace, vars)}
	// A guess such as "memory: true" would otherwise show every user what the others have said.
	if s.Self.Kind == yaml.ScalarNode && isFixed(&s.Namespace) {
		c.Errorf(&s.Self, "all users would share the memory %q; say whose it is, as in \"memory: ${input.user}\", or write {namespace: NAME} to share it", s.Namespace.Value)
	}
	known := []string{"search", "get", "put", "forget"}
	listed := textfile.Get(&s.Self, "tools")
	if listed != nil {
		c.require(&s.Self, "tools")
	}
	for _, name := range s.Tools {
		if !slices.Contains(known, name) {
			c.reportUnsound(cmp.Or(listed, &s.Self), "memory has no tool %q; %s", name, textfile.Advise(name, "tools", known))
		}
		m.tools = append(m.tools, memory.Tool("memory_"+name))
	}
	return m
}

// withMemory gives an agent the tools of its memory, if it has one.
func withMemory[In any](spec agent.Agent[In, Value], m *agentMemory, scopeOf func(In) *expr.Scope) agent.Agent[In, Value] {
	if m == nil {
		return spec
	}
	prepare := spec.Prepare
	spec.Prepare = nil
	spec = memory.With(spec, func(in In) string { return m.namespace.asNamespace(&renderer{Scope: scopeOf(in)}) }, m.tools...)
	enter := spec.Prepare
	// The agent's own checks come first, and then that of the expression, whose error says where it is.
	spec.Prepare = func(ctx context.Context, in In) (context.Context, error) {
		ctx, err := prepare(ctx, in)
		if err != nil {
			return nil, err
		}
		f := &renderer{Scope: scopeOf(in)}
		m.namespace.asNamespace(f)
		if f.err != nil {
			return nil, f.err
		}
		return enter(ctx, in)
	}
	return spec
}
