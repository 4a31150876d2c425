package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/sibling"
)

// checkNames finds what cases name and the flow lacks. A mistyped stand-in would
// otherwise let its step reach a real service.
func checkNames(flow reins.AnyFlow, cases []Case) error {
	g, waits := reins.Internal(sibling.Key{}).Graph(flow), map[string]bool{}
	steps, tools, requests, outcomes := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{"sleeping": true}
	for _, n := range g.WithChildren {
		switch {
		case n.Kind.IsStep():
			steps[n.Name] = true
		case n.Kind == graph.End && n.Graph == g:
			outcomes[n.Name] = true
		case n.Kind == graph.Wait:
			waits[n.Name], outcomes[waiting+n.Name] = true, true
		case n.Kind == graph.Request || n.Kind == graph.Approval:
			requests[n.Name], outcomes[waiting+n.Name] = true, true
		}
		for _, tool := range n.Tools {
			steps[tool.Name], tools[tool.Name] = true, true
			if tool.Gated {
				requests[tool.Name], outcomes[waiting+tool.Name] = true, true
			}
		}
	}
	checkRun := func(c Case) error {
		known := func(kind string, all map[string]bool, names ...string) error {
			if i := slices.IndexFunc(names, func(name string) bool { return !all[name] }); i >= 0 {
				return fmt.Errorf("%s has no %s %q; it has %s", flow.Name(), kind, names[i], cmp.Or(strings.Join(sorted(all), ", "), "none"))
			}
			return nil
		}
		err := cmp.Or(known("step", steps, sorted(c.StandIns)...), known("request", requests, sorted(c.Answers)...), known("tool", tools, c.Expect.Tools...))
		err = cmp.Or(err, known("wait", waits, sorted(c.Events)...), known("wait", waits, c.Expire...))
		if o := c.Expect.Outcome; o != "" && !strings.HasPrefix(o, "failed:") && !strings.HasPrefix(o, "parked:") {
			err = cmp.Or(err, known("outcome", outcomes, o))
		}
		if c.input() == nil && c.File != "" {
			err = cmp.Or(err, errors.New("its file has not been read"))
		}
		return err
	}
	for _, c := range cases {
		if err := cmp.Or(c.check(), c.eachRun(checkRun)); err != nil {
			return c.blame(err)
		}
	}
	return nil
}

func (c Case) blame(err error) error { return fmt.Errorf("%s: %w", cmp.Or(c.Where, c.Name), err) }
