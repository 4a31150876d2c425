package flowfile

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/diag"
	"github.com/reins/reins/flowfile/internal/expr"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/secret"
)

// A compiler wires one file. It goes on past a fault, so that all are seen at once.
type compiler struct {
	*expr.Compiler
	loader *loader
	spec   *fileSpec
	types  data.Declarer
	dir    string // The file is in this folder.
	kinds  []kind
	flow   Flow

	secrets map[string]secret.Ref
	servers map[string]*server
	// arrivals holds the routes that end on each outcome. An outcome has no entry once it is wired.
	arrivals map[string][]cursor
	// failing holds the wires of the fail steps in the body or branch being wired.
	failing []wire
	// renewing holds the wires of the renew steps, whose scratch variable has the next input.
	renewing []wire
	// within names the construct that is being wired, such as "map". No run can end from there.
	within string
	// defaulted maps a variable to the last step that read it by default, as the latest result.
	defaulted map[*expr.Vars]*yaml.Node

	// unsound says that the graph is not the one that the file means, so that what
	// Build finds in it would mislead.
	unsound bool
}

// compile builds the flow in one file. It returns nil and no error if it has reported faults.
func compile(l *loader, file *diag.File, text []byte) (*Flow, error) {
	before := file.Len()
	root, err := textfile.Parse(file.Name, text)
	if f, ok := errors.AsType[*textfile.Fault](err); ok {
		file.Add(Fault{File: file.Name, Line: f.Line, Column: f.Column, Cause: f.Cause + quotingHint(file.Lines, f.Line)})
		return nil, nil
	}
	if err != nil {
		return nil, textfile.Named(file.Name, err)
	}
	expressions, err := expr.NewCompiler(file)
	if err != nil {
		return nil, err
	}
	c := &compiler{
		Compiler:  expressions,
		loader:    l,
		spec:      new(fileSpec),
		types:     data.Declarer{File: file, Named: map[string]*data.Type{}},
		dir:       pathOf(l.Dir, path.Dir(file.Short)),
		kinds:     stepKinds(),
		defaulted: map[*expr.Vars]*yaml.Node{},
	}
	for _, f := range textfile.Store(root, c.spec) {
		file.Add(Fault{File: file.Name, Line: f.Line, Column: f.Column, Cause: f.Cause})
		c.unsound = true
	}
	if root.Kind != yaml.MappingNode {
		return nil, nil
	}
	c.findLostExpressions(root)
	c.declare()
	c.build()
	c.limitFlow()
	c.whenBusy()
	if file.Len() > before {
		return nil, nil
	}
	return &c.flow, nil
}

// quotingHint returns advice for a syntax error that missing quotes may have caused.
// YAML may report such an error a line early, so the next line counts too.
func quotingHint(lines []string, line int) string {
	from := min(max(line-1, 0), len(lines))
	to := min(line+1, len(lines))
	switch near := strings.Join(lines[from:to], ""); {
	case strings.Contains(near, "${"):
		return `; an expression needs quotes within { } or [ ], or if it holds ": " or " #"`
	case strings.Contains(near, "?"):
		return "; within { } or [ ], a name or text that has a ? needs quotes"
	}
	return ""
}

// keys returns the keys of one of a node's mappings, in order.
func keys(n *yaml.Node, mapping string) (names []*yaml.Node) {
	if m := textfile.Get(n, mapping); m != nil && m.Kind == yaml.MappingNode {
		for key := range textfile.Pairs(m) {
			names = append(names, key)
		}
	}
	return names
}

// require reports the keys that a mapping lacks, and returns whether it has them all.
func (c *compiler) require(n *yaml.Node, names ...string) bool {
	mayBeEmpty := []string{"in", "set", "publish", "renew"}
	missing := slices.DeleteFunc(names, func(name string) bool {
		v := textfile.Get(n, name)
		return v != nil && !textfile.IsNull(v) && (v.Kind != yaml.SequenceNode || len(v.Content) > 0 || slices.Contains(mayBeEmpty, name))
	})
	if len(missing) > 0 {
		c.reportMissing(n, "\"%s\" is missing or empty", strings.Join(missing, `" and "`))
	}
	return len(missing) == 0
}

// reportMissing reports what a mapping lacks, unless a fault that is known explains that.
func (c *compiler) reportMissing(n *yaml.Node, format string, args ...any) {
	c.unsound = true
	if !c.Misread(n) && (n.Kind == yaml.MappingNode || !c.Has(n)) {
		c.Errorf(n, format, args...)
	}
}

// reportUnsound reports a fault that leaves the graph unsound.
func (c *compiler) reportUnsound(n *yaml.Node, format string, args ...any) {
	c.unsound = true
	c.Errorf(n, format, args...)
}

// declare reads what a file declares before its steps: types, the input, secrets and
// servers.
func (c *compiler) declare() {
	f := c.spec
	c.require(&f.Self, "name", "input", "steps")
	for _, name := range keys(&f.Self, "types") {
		c.types.Name(name, new(f.Types[name.Value]))
	}
	if c.Short == c.loader.Main {
		c.loader.runFiles[f.Name.Value] = c.Short
	}
	c.flow.About = strings.TrimSpace(f.About)
	c.flow.input = cmp.Or(c.declared(&f.Input), data.Of(data.Any))
	c.secrets = map[string]secret.Ref{}
	for _, name := range keys(&f.Self, "secrets") {
		ref, err := secret.Parse(f.Secrets[name.Value].Value)
		if err != nil {
			c.Errorf(name, "a secret does not belong in the file: %v", err)
		}
		c.secrets[name.Value] = ref.In(c.dir)
		c.loader.secrets = append(c.loader.secrets, ref.In(c.dir))
	}
	c.servers = map[string]*server{}
	for _, name := range keys(&f.Self, "servers") {
		c.servers[name.Value] = c.server(name, f.Servers[name.Value])
	}
}

// declared reads a type, and returns nil if the file gives none.
func (c *compiler) declared(n *yaml.Node) *data.Type {
	if !isSet(n) {
		return nil
	}
	return c.types.Type(n)
}

func (c *compiler) build() {
	f := c.spec
	flow, err := reins.Build(cmp.Or(f.Name.Value, "unnamed"), int(cmp.Or(f.Version, 1)), c.wire, c.rules()...)
	c.flow.Flow = flow
	c.reportBuildFaults(err)
}

func (c *compiler) rules() (rules []reins.Rule) {
	for _, r := range c.spec.Rules {
		if !c.require(&r.Self, "step") {
			continue
		}
		before := len(rules)
		if r.OnlyAfter != nil {
			rules = append(rules, reins.OnlyAfter(r.Step.Value, r.OnlyAfter...).At(c.Site(&r.Self)))
		}
		if isSet(&r.NeverWith.Node) {
			rules = append(rules, reins.NeverBoth(r.Step.Value, r.NeverWith.Value).At(c.Site(&r.Self)))
		}
		if isSet(&r.NeverFrom.Node) {
			rules = append(rules, reins.NoPath(r.NeverFrom.Value, r.Step.Value).At(c.Site(&r.Self)))
		}
		if len(rules) == before {
			c.reportMissing(&r.Self, "a rule needs only_after, never_with or never_after")
		}
	}
	return rules
}

const (
	onlyOutcome = "done"
	// failureOutcome is where fail steps lead, since every wire must lead somewhere. No run reaches it.
	failureOutcome = "failure"
)

// wire is the file's wiring function for [reins.Build].
func (c *compiler) wire(in reins.Wire[Value], end *reins.Ends[Value]) {
	f := c.spec
	outcomes := keys(&f.Self, "outcomes")
	if outcomes == nil {
		last := &f.Self
		if len(f.Steps) > 0 {
			last = &f.Steps[len(f.Steps)-1].Self
		}
		outcomes = []*yaml.Node{{Value: onlyOutcome, Line: last.Line, Column: last.Column}}
		f.Outcomes = nil
	}
	c.arrivals = map[string][]cursor{}
	for _, name := range outcomes {
		c.arrivals[name.Value] = nil
	}
	start, toScope := onlyVariable[Value](c, "input", c.flow.input, data.Exactly)
	if f.Unique != nil {
		c.flow.unique = c.unique(f.Unique, start.vars, toScope)
		c.flow.uniqueFor = f.Unique.For.Duration
	}
	start.wire = reins.Derive(in.At(c.Site(&f.Self)), toScope)
	at := c.steps(start, f.Steps)
	switch {
	case at.ended:
	case f.Outcomes == nil:
		c.arrivals[onlyOutcome] = append(c.arrivals[onlyOutcome], at)
	case len(f.Steps) > 0 && !c.unsound:
		c.reportUnsound(&f.Steps[len(f.Steps)-1].Self, "a run can go on past this step, and reach no outcome; add \"- end: NAME\"")
	}
	for _, name := range outcomes {
		c.outcome(name, f.Outcomes[name.Value], end)
	}
	if c.failing != nil {
		end.AddNegative(c.unusedOutcome(failureOutcome), reins.Derive(merge(c.failing), func(*expr.Scope) (Value, error) { return Value{}, nil }))
	}
	c.wireRenewal(in)
	c.flow.output = cmp.Or(c.flow.output, data.Of(data.Any))
}

// unusedOutcome returns a name like the given one that none of the file's outcomes has.
func (c *compiler) unusedOutcome(name string) string {
	for slices.Contains(c.flow.outcomes, name) {
		name += "-step"
	}
	return name
}

// unique compiles the name of an input's work.
func (c *compiler) unique(s *uniqueSpec, vars *expr.Vars, toScope func(Value) (*expr.Scope, error)) func(Value) (string, error) {
	n := &s.Name
	if !isSet(n) {
		n = &s.Self
	}
	if n.Kind != yaml.ScalarNode || !strings.Contains(n.Value, "${") {
		c.Errorf(n, "unique must be a text that depends on the input, such as ${input.id}")
		return nil
	}
	name := c.Template(n, vars, nil)
	c.NeedText(n, []expr.Part{{Value: &name}})
	return func(in Value) (string, error) {
		scope, err := toScope(in)
		if err != nil {
			return "", err
		}
		return name.Text(scope)
	}
}

// outcome rejoins the routes that end on an outcome, and wires its steps and its output.
func (c *compiler) outcome(name *yaml.Node, o outcomeSpec, end *reins.Ends[Value]) {
	arrivals := c.arrivals[name.Value]
	delete(c.arrivals, name.Value)
	if arrivals == nil {
		if !c.unsound && c.spec.Outcomes != nil {
			c.Errorf(name, "no route ends on the outcome %q", name.Value)
		}
		return
	}
	at := c.steps(mergeRoutes(arrivals...), o.Steps)
	if at.ended {
		c.reportUnsound(name, "no route gets through the steps of the outcome %q", name.Value)
		return
	}
	output := c.valueOrLatest(name, &o.Output, at, nil)
	c.flow.output = data.Unify(c.flow.output, output.Type)
	c.flow.outcomes = append(c.flow.outcomes, name.Value)
	w := reins.Derive(at.wire.At(c.Site(name)), output.Eval)
	if c.isNegative(name, o, arrivals) {
		c.flow.negative = append(c.flow.negative, name.Value)
		end.AddNegative(name.Value, w)
	} else {
		end.Add(name.Value, w)
	}
}

// isNegative keeps a refusal, an expiry or a failure from reading as success by default.
func (c *compiler) isNegative(name *yaml.Node, o outcomeSpec, arrivals []cursor) bool {
	some := func(onSideRoute bool) bool {
		return slices.ContainsFunc(arrivals, func(at cursor) bool { return at.onSideRoute == onSideRoute })
	}
	switch {
	case o.Negative != nil:
		return *o.Negative
	case slices.Contains(strings.Fields("rejected blocked declined aborted refused denied expired failed"), name.Value):
		return true
	case some(true) && some(false) && !c.unsound:
		c.Errorf(name, "both a main route and one under \"on\" end on %q; say whether it is a success, with negative: true or false", name.Value)
	}
	return some(true)
}

// findLostExpressions reports where YAML has taken the rest of a text for a comment.
func (c *compiler) findLostExpressions(n *yaml.Node) {
	if strings.HasPrefix(n.LineComment, "#${") {
		c.Errorf(n, `" #" starts a comment, which drops the expression after it; put the text in quotes`)
	}
	for _, part := range n.Content {
		c.findLostExpressions(part)
	}
}

// end takes a route to an outcome.
func (c *compiler) end(at cursor, name *scalar) cursor {
	_, open := c.arrivals[name.Value]
	_, declared := c.spec.Outcomes[name.Value]
	switch {
	case c.within != "":
		c.reportUnsound(&name.Node, "a run cannot end within a %s; set a result and end after it, or use fail", c.within)
	case open:
		c.arrivals[name.Value] = append(c.arrivals[name.Value], at)
	case declared:
		c.reportUnsound(&name.Node, "the steps of an outcome can end only on one that is declared after it")
	default:
		c.reportUnsound(&name.Node, "unknown outcome %q; %s", name.Value, textfile.Advise(name.Value, "outcomes", slices.Sorted(maps.Keys(c.arrivals))))
	}
	at.ended = true
	return at
}
