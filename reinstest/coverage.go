package reinstest

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
)

// A Coverage gathers the routes of a flow that tests take, through
// Options.Coverage. It is safe for parallel tests. Routes are named:
//
//	route.safe          an arm of a switch, request, approval, wait or loop
//	assess.ok           the arms of a step or subflow under Try
//	assess.failed
//	fastest[1].won      a contender of a race
//	outcome:deployed    an outcome
//	review/route.safe   any of these within a subflow, map or loop
type Coverage struct {
	flow    string
	routes  []string
	excuses Excuses
	fault   error

	mu    sync.Mutex
	taken map[string]bool
}

// Excuses gives, for each route that cannot be taken, the reason.
type Excuses map[string]string

// Cover returns an empty coverage of a flow.
func Cover(flow reins.AnyFlow, excuses Excuses) *Coverage {
	c := &Coverage{flow: flow.Name(), excuses: maps.Clone(excuses), taken: map[string]bool{}}
	g, err := graph.Parse(flow.Shape())
	c.fault = err
	if err == nil {
		c.routes = routesOf(g, "")
	}
	return c
}

func (c *Coverage) add(taken map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.taken, taken)
}

// Err names the routes that are neither taken nor excused, and the excuses that
// are misspelt, have no reason, or are for a route that was taken.
func (c *Coverage) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	faults := []error{c.fault}
	missed := slices.DeleteFunc(slices.Clone(c.routes), func(route string) bool {
		_, excused := c.excuses[route]
		return excused || c.taken[route]
	})
	if len(missed) > 0 {
		faults = append(faults, fmt.Errorf("no test reached %s", strings.Join(missed, ", ")))
	}
	for _, route := range slices.Sorted(maps.Keys(c.excuses)) {
		switch err := checkRoute(c.routes, route); {
		case err != nil:
			faults = append(faults, fmt.Errorf("an excuse is misspelt: %w", err))
		case c.taken[route]:
			faults = append(faults, fmt.Errorf("a test reached %s, so drop its excuse (%s)", route, c.excuses[route]))
		case strings.TrimSpace(c.excuses[route]) == "":
			faults = append(faults, fmt.Errorf("the excuse for %s needs a reason", route))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("route coverage of flow %q: %w", c.flow, err)
	}
	return nil
}

// Main runs a package's tests from TestMain, and returns the exit code, which is
// not 0 if any coverage has an error. It checks none if a test failed, or if
// -run, -skip, -short, -list or -fuzz may have left some out.
func Main(m interface{ Run() int }, coverages ...*Coverage) int {
	code := m.Run()
	if code != 0 || someTestsOnly() {
		return code
	}
	for _, c := range coverages {
		if err := c.Err(); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			code = 1
		}
	}
	return code
}

func someTestsOnly() bool {
	return slices.ContainsFunc([]string{"run", "skip", "short", "list", "fuzz"}, func(name string) bool {
		f := flag.Lookup("test." + name)
		return f != nil && f.Value.String() != f.DefValue
	})
}
