package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// RuleKind says what a rule demands.
type RuleKind uint8

// The kinds of rule.
const (
	OnlyAfter RuleKind = iota // Step runs only after one of Others
	NeverBoth                 // Step and Others[0] do not both run
	NoPath                    // nothing leads from Others[0] to Step
)

// A Rule is a promise about every route through a flow.
type Rule struct {
	Kind   RuleKind
	Step   string
	Others []string
	Site   string

	// Link sets these fields.
	callers [2]*Node // If Step or Others[0] names a tool or a child's step, this is the node that calls or starts it.
	extra   bool     // Link added this copy of the rule for a further caller.
	Owner   *Graph   // This flow or subflow declared the rule.
	Subject *Node    // Step names this node. It is nil if any name is unknown.
	Refs    []Ref    // Others name these. A whole node has the port -1.
}

// Declared returns a linked graph's rules as they were declared, without the
// cases that Link adds for tools.
func (g *Graph) Declared() []*Rule {
	return slices.DeleteFunc(slices.Clone(g.Rules), func(r *Rule) bool { return r.extra })
}

// cases returns the rule once for each step or tool that its names cover.
func (r *Rule) cases(ns nameIndex) []*Rule {
	covered := func(name string) []*Node {
		nodes := ns.callers[name]
		if nodes == nil || ns.byPath[name] != nil || ns.byName[name] != nil {
			nodes = append([]*Node{nil}, nodes...) // Nil stands for a node of that name, and not a tool.
		}
		return nodes
	}
	others := []*Node{nil}
	if r.Kind != OnlyAfter {
		others = covered(r.Others[0])
	}
	var cases []*Rule
	for _, subject := range covered(r.Step) {
		for _, other := range others {
			c := *r
			c.callers = [2]*Node{subject, other}
			c.extra = cases != nil
			cases = append(cases, &c)
		}
	}
	return cases
}

func (r *Rule) String() string {
	others := strings.Join(r.Others, " or ")
	switch r.Kind {
	case NeverBoth:
		return fmt.Sprintf("%s and %s never both run", r.Step, others)
	case NoPath:
		return fmt.Sprintf("nothing leads from %s to %s", others, r.Step)
	default:
		return fmt.Sprintf("%s runs only after %s", r.Step, others)
	}
}

// nameIndex finds nodes by their path within a flow, or by their last name alone.
// A tool's name, alone or after its step's path, finds the steps that may call it.
// The name of a step in a child flow finds the steps that start such a child.
type nameIndex struct{ byPath, byName, callers map[string][]*Node }

func indexNames(g *Graph) nameIndex {
	ns := nameIndex{byPath: map[string][]*Node{}, byName: map[string][]*Node{}, callers: map[string][]*Node{}}
	var walk func(g *Graph, prefix string)
	walk = func(g *Graph, prefix string) {
		for _, n := range g.Nodes {
			if !n.Kind.Named() {
				continue
			}
			ns.byPath[prefix+n.Name] = append(ns.byPath[prefix+n.Name], n)
			ns.byName[n.Name] = append(ns.byName[n.Name], n)
			ns.addTools(n, n, prefix+n.Name)
			ns.addChild(n, prefix+n.Name)
			for _, body := range n.Bodies {
				walk(body, prefix+n.Name+"/")
			}
		}
	}
	walk(g, "")
	return ns
}

// addCaller lets a name, alone or after a path, find a step that may bring it about.
func (ns nameIndex) addCaller(caller *Node, name, path string) {
	for _, name := range []string{name, path} {
		if !slices.Contains(ns.callers[name], caller) {
			ns.callers[name] = append(ns.callers[name], caller)
		}
	}
}

func (ns nameIndex) addTools(caller, n *Node, path string) {
	for _, tool := range n.Tools {
		ns.addCaller(caller, tool.Name, path+"/"+tool.Name)
	}
}

// addChild counts the steps of a child run as those of the step that starts it. Otherwise
// moving an effect into a child would take it out from under a rule that names it.
func (ns nameIndex) addChild(starter *Node, path string) {
	if starter.Child == nil || starter.Child.Graph == nil {
		return
	}
	for inner, n := range starter.Child.Graph.WithChildren {
		if n.Kind.IsStep() {
			ns.addCaller(starter, n.Name, path+"/"+inner)
			ns.addTools(starter, n, path+"/"+inner)
		}
	}
}

type unknownNameError struct {
	name  string
	known []string
}

func (e unknownNameError) Error() string {
	return fmt.Sprintf("nothing is named %q; the flow has %s", e.name, strings.Join(e.known, ", "))
}

// nameFault returns the fault for a name that the rule cannot use.
func (r *Rule) nameFault(err error) Fault {
	fault := Faultf(OtherFault, r.Site, "rule %q: %v", r, err)
	if unknown, ok := errors.AsType[unknownNameError](err); ok {
		fault.Kind, fault.Rule = UnknownName, r
		fault.Name, fault.Known = unknown.name, unknown.known
	}
	return fault
}

func (ns nameIndex) find(name string) (Ref, error) {
	path, arm, hasArm := strings.Cut(name, ".")
	found := ns.byPath[path]
	if found == nil {
		found = ns.byName[path]
	}
	switch {
	case len(found) == 0 && ns.callers[path] != nil && ns.callers[path][0].Child != nil:
		return Ref{}, fmt.Errorf("%q is in a child run, and may never be reached there, so nothing can be known to come after it; switch on the child's outcome", path)
	case len(found) == 0 && ns.callers[path] != nil:
		return Ref{}, fmt.Errorf("%q is a tool, which has no arms and may never be called, so nothing can be known to come after it", path)
	case len(found) == 0:
		known := slices.Sorted(maps.Keys(ns.byPath))
		// In a large flow, the name that was meant is likely to sort near this one.
		if len(known) > 20 {
			at, _ := slices.BinarySearch(known, path)
			known = known[min(max(at-10, 0), len(known)-20):]
			known = append(known[:20], "…")
		}
		return Ref{}, unknownNameError{name: path, known: known}
	case len(found) > 1:
		return Ref{}, fmt.Errorf("%q is ambiguous: it names %q at %s and %q at %s", path, found[0].Path(), found[0].Site, found[1].Path(), found[1].Site)
	case !hasArm:
		return Ref{Node: found[0], Port: -1}, nil
	}
	port := slices.Index(found[0].Ports, arm)
	if port < 0 || arm == "" {
		return Ref{}, fmt.Errorf("%s has no arm %q%s", found[0], arm, arms(found[0]))
	}
	return Ref{Node: found[0], Port: port}, nil
}

func arms(n *Node) string {
	named := slices.DeleteFunc(slices.Clone(n.Ports), func(p string) bool { return p == "" })
	if len(named) == 0 {
		return ""
	}
	return "; its arms are " + strings.Join(named, ", ")
}

// attach resolves the rule's names and tells the nodes about it.
func (r *Rule) attach(ns nameIndex) []Fault {
	var faults []Fault
	resolve := func(name string, caller *Node, mayBeArm bool) Ref {
		if caller != nil {
			return Ref{Node: caller, Port: -1}
		}
		ref, err := ns.find(name)
		switch {
		case err != nil:
		case ref.Port >= 0 && !mayBeArm:
			err = fmt.Errorf("%q is an arm, and a step is needed there", name)
		case ref.Port < 0 && mayBeArm && r.Kind == OnlyAfter:
			// A bare name means success, which a choice does not have.
			ref.Port = 0
			if ref.Node.Ports[0] != "" {
				err = fmt.Errorf("name an arm of %s, as in %q%s", ref.Node, ref.Path(), arms(ref.Node))
			} else if ref.Node.MayEndNegative() {
				err = fmt.Errorf("%s can end on a negative outcome, which would pass for success here; switch on its outcome and name that arm", ref.Node)
			}
		}
		if err != nil {
			faults = append(faults, r.nameFault(err))
		}
		return ref
	}
	subject := resolve(r.Step, r.callers[0], false).Node
	for _, name := range r.Others {
		r.Refs = append(r.Refs, resolve(name, r.callers[1], r.Kind != NeverBoth))
	}
	if len(r.Others) == 0 {
		faults = append(faults, Faultf(OtherFault, r.Site, "the rule for %q names nothing that it must come after", r.Step))
	}
	switch {
	case faults != nil || r.Kind == OnlyAfter || subject != r.Refs[0].Node:
	case r.callers != [2]*Node{} && subject.Child != nil:
		faults = append(faults, Faultf(OtherFault, r.Site, "rule %q is about two steps within the child of %s; declare it on the child's flow", r, subject))
	case r.callers != [2]*Node{}:
		faults = append(faults, Faultf(OtherFault, r.Site, "rule %q is broken within %s, which may call its tools in any order", r, subject))
	case r.Kind == NeverBoth:
		faults = append(faults, Faultf(OtherFault, r.Site, "rule %q names one step twice", r))
	}
	if faults != nil {
		return faults
	}

	r.Subject = subject
	subject.Guards = append(subject.Guards, r)
	for _, ref := range r.Refs {
		n := ref.Node
		if r.Kind == NeverBoth {
			n.Guards = append(n.Guards, r)
			continue
		}
		if n.Marks == nil {
			n.Marks = make([][]*Rule, len(n.Ports))
		}
		for port := range n.Ports {
			if ref.Port < 0 || ref.Port == port {
				n.Marks[port] = append(n.Marks[port], r)
			}
		}
	}
	return nil
}
