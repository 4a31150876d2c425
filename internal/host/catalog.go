package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/sibling"
)

// A Flow is one that a program offers. A flow that is no kit has only its Name set there.
type Flow struct {
	kit.Flow
	File string // the file that defines it, if one does

	connect func(*environment) (Connection, error)
}

// A Catalog is the flows of a process: those that are written in Go, and those in
// the files that its settings and arguments name.
type Catalog struct {
	offered   []Flow
	compiled  []Flow // those in Go, whether or not a file has replaced them
	kits      []kit.Flow
	sections  []settings.Section
	variables []string // those that hold the kits' secrets
}

func newCatalog(own []reins.AnyFlow, kits []kit.Flow) *Catalog {
	c := &Catalog{kits: kits}
	for _, flow := range own {
		c.compile(plainFlow(flow.Name(), own))
	}
	for _, flow := range kits {
		c.compile(kitFlow(flow))
		c.variables = append(c.variables, flow.Variables...)
		// The first kit of a section says what it may hold, even if a plain flow hides that kit.
		if !slices.ContainsFunc(c.sections, func(s settings.Section) bool { return s.Name == sectionOf(flow) }) {
			c.sections = append(c.sections, settings.Section{Name: sectionOf(flow), Type: flow.Connect.SettingsType()})
		}
	}
	c.offered = c.compiled
	return c
}

func (c *Catalog) compile(flow Flow) {
	if !slices.ContainsFunc(c.compiled, named(flow.Name)) {
		c.compiled = append(c.compiled, flow)
	}
}

func sectionOf(flow kit.Flow) string { return cmp.Or(flow.Section, flow.Name) }

func named(name string) func(Flow) bool { return func(f Flow) bool { return f.Name == name } }

// All returns the flows that are offered.
func (c *Catalog) All() []Flow { return c.offered }

// Names returns theirs.
func (c *Catalog) Names() (names []string) {
	for _, flow := range c.offered {
		names = append(names, flow.Name)
	}
	return names
}

// An UnknownFlowError says that there is no flow of some name.
type UnknownFlowError struct {
	Name  string
	Owner string // such as "this program"
	Known []string
}

func (e *UnknownFlowError) Error() string {
	return fmt.Sprintf("unknown flow %q; %s has %s", e.Name, e.Owner, strings.Join(e.Known, ", "))
}

func (c *Catalog) unknown(name string) error {
	return &UnknownFlowError{Name: name, Owner: "this program", Known: c.Names()}
}

// Get returns a flow that is offered.
func (c *Catalog) Get(name string) (Flow, error) { return c.among(c.offered, name) }

func (c *Catalog) among(flows []Flow, name string) (Flow, error) {
	i := slices.IndexFunc(flows, named(name))
	if i < 0 {
		return Flow{}, c.unknown(name)
	}
	return flows[i], nil
}

// Need fails unless each of some flows is offered.
func (c *Catalog) Need(names ...string) error {
	for _, name := range names {
		if _, err := c.Get(name); err != nil {
			return err
		}
	}
	return nil
}

// CanContinue reports whether the program has a stored run's flow.
func (c *Catalog) CanContinue(run *reins.Info) bool {
	root := hooks.AsRoot(run)
	return root.Source != nil || slices.ContainsFunc(c.compiled, named(root.Flow))
}

// RootFlow returns the name of a run's flow or, for a child, of the flow at the root of its family.
func RootFlow(run *reins.Info) string { return hooks.AsRoot(run).Flow }

// InputsOf returns how people write the inputs of a server's flow, as far as a kit of its name knows.
func (c *Catalog) InputsOf(name string) kit.Inputs {
	for _, flow := range c.kits {
		if flow.Name == name {
			return flow.Inputs
		}
	}
	return kit.Inputs{}
}

// offer adds flows in place of any that have their names.
func (c *Catalog) offer(flows ...Flow) {
	isReplaced := func(f Flow) bool { return slices.ContainsFunc(flows, named(f.Name)) }
	c.offered = append(slices.DeleteFunc(slices.Clone(c.offered), isReplaced), flows...)
}

// OfferListed offers the flows in the files that the settings list.
func (c *Catalog) OfferListed(s *settings.File) error {
	flows, err := listedFlows(s)
	c.offer(flows...)
	return err
}

// OfferFiles offers the flows in some files and folders, and returns their names.
func (c *Catalog) OfferFiles(paths ...string) (names []string, _ error) {
	flows, err := findFlowFiles(paths)
	c.offer(flows...)
	for _, flow := range flows {
		names = append(names, flow.Name)
	}
	return names, err
}

// offerFlowOf offers a run's flow as it is today: in Go if the run's was, and otherwise
// in the settings' file of that name or in the file that the run started from.
func (c *Catalog) offerFlowOf(run *reins.Info) error {
	if run.Source == nil {
		if flow, err := c.among(c.compiled, run.Flow); err == nil {
			c.offer(flow)
		}
		return nil
	}
	if flow, _ := c.Get(run.Flow); flow.File != "" {
		return nil
	}
	_, err := c.OfferFiles(flowfile.PathOf(run.Source))
	return err
}

// KnownFlow checks that a setting names a flow which any process with those settings has.
// That may be a flow which is only ever started as a child.
func (h *Host) KnownFlow(s *settings.File, setting, name string) error {
	_, err := h.flowOfSetting(s, setting, name)
	if err != nil && len(h.childFlowsNamed(s, name)) > 0 {
		return nil
	}
	return err
}

// childFlowsNamed returns the flows of a name that the settings' files and the program's
// flows start as children. A flow that cannot be built starts none.
func (h *Host) childFlowsNamed(s *settings.File, name string) (found []sibling.Member) {
	listed, _ := listedFlows(s)
	for _, flow := range slices.Concat(listed, h.Flows.compiled) {
		conn, err := h.connectBare(flow)
		if err != nil {
			continue
		}
		for _, version := range conn.Versions() {
			children := hooks.Family(version)[1:]
			found = append(found, slices.DeleteFunc(children, func(m sibling.Member) bool { return m.Name != name })...)
		}
	}
	return found
}

func (h *Host) flowOfSetting(s *settings.File, setting, name string) (Flow, error) {
	c := h.Flows
	listed, err := listedFlows(s)
	if err != nil {
		return Flow{}, err
	}
	if flow, err := c.among(slices.Concat(listed, c.compiled), name); err == nil {
		return flow, nil
	}
	if flow, err := c.Get(name); err == nil {
		return Flow{}, s.Errorf(setting, "to have settings, the flow %q must be listed in them; add %s to flow_files", name, flow.File)
	}
	for _, flow := range listed {
		if flow.Name == flow.File { // Its name cannot be read, and may be this one.
			_, err := h.connect(flow, Request{Settings: s})
			return Flow{}, cmp.Or(err, c.unknown(name))
		}
	}
	return Flow{}, s.Errorf(setting, "%v", c.unknown(name))
}
