package host

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/mapping"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/textfile"
)

// inputKey stands for a run's input in a file of conversions.
const inputKey = "input"

// Conversions are the expressions that give the new form of runs' stored values. A nil
// one has none.
type Conversions struct {
	file     string
	compiler *mapping.Compiler
	entries  []conversion
}

// A conversion is one entry of the file.
type conversion struct {
	line  int
	flow  string // It is "" for the flow at the root of a family.
	step  string // It is a path, or inputKey.
	value func(mapping.Scope) (json.RawMessage, error)
}

// ParseConversions reads a file that maps "input" or a step's path to a value, whose
// expressions can read old and version. A key that begins "FLOW:" is about a child's flow.
func ParseConversions(file string, text []byte) (*Conversions, error) {
	root, err := textfile.Parse(file, text)
	if err != nil {
		return nil, textfile.Named(file, err)
	}
	if root.Kind != yaml.MappingNode || len(root.Content) == 0 {
		return nil, fmt.Errorf("%s: it must map \"input\" or a step's path to the new value, such as input: {total: \"${old.amount}\"}", file)
	}
	compiler, err := mapping.NewCompiler(file, "old", "version")
	if err != nil {
		return nil, err
	}
	c := &Conversions{file: file, compiler: compiler}
	for pair := range slices.Chunk(root.Content, 2) {
		entry := conversion{line: pair[0].Line, step: pair[0].Value, value: compiler.Value(pair[1], nil)}
		if flow, step, ofChild := strings.Cut(entry.step, ":"); ofChild {
			entry.flow, entry.step = flow, step
		}
		c.entries = append(c.entries, entry)
	}
	return c, compiler.Err()
}

func (c conversion) isAbout(member sibling.Member, root string) bool {
	return c.flow == member.Name || c.flow == "" && member.Name == root
}

// check refuses an entry that is misspelt, and so would convert nothing.
func (c *Conversions) check(family []sibling.Member) error {
	root := family[0].Name
	for _, entry := range c.entries {
		i := slices.IndexFunc(family, func(m sibling.Member) bool { return entry.isAbout(m, root) })
		if i < 0 {
			return reins.Errorf(reins.ErrInvalid, "%s:%d: the flow %q starts no child of a flow %q", c.file, entry.line, root, entry.flow)
		}
		g, err := graph.Parse(family[i].Shape)
		if err != nil {
			return err
		}
		if entry.step != inputKey && g.Find(func(n *graph.Node) bool { return n.Path() == entry.step }) == nil {
			return reins.Errorf(reins.ErrInvalid, "%s:%d: the flow %q has no step %q; write input, or a path such as review/lint", c.file, entry.line, family[i].Name, entry.step)
		}
	}
	return nil
}

// forRunsOf returns the conversions for the runs that move to one flow of a family.
//
// A value that fits the new flow is converted only as its run moves to another version.
// So the same command can be given again without converting any value twice.
func (c *Conversions) forRunsOf(member sibling.Member, family []sibling.Member) ([]reins.Conversion, error) {
	if c == nil {
		return nil, nil
	}
	convert := func(v reins.StoredValue) (json.RawMessage, error) {
		i := slices.IndexFunc(c.entries, func(entry conversion) bool {
			return entry.isAbout(member, family[0].Name) && (entry.step == v.Step || entry.step == inputKey && v.Step == "")
		})
		if i < 0 || v.Key != "" || v.Fits && v.Version == member.Version {
			return nil, nil
		}
		scope, err := c.compiler.Scope(map[string]json.RawMessage{"old": v.JSON, "version": []byte(strconv.Itoa(v.Version))})
		if err != nil {
			return nil, err
		}
		return c.entries[i].value(scope)
	}
	return []reins.Conversion{convert}, c.check(family)
}
