package reins

import (
	"reflect"

	"github.com/reins/reins/internal/graph"
)

// Finalize marks the point after which earlier effects stand. If the run later fails
// or is cancelled, it does not undo the effects that lead to this point: those upstream
// along the wires, and those in earlier passes of a loop around it. The effects of a
// parallel branch, or of a map's other items, are still undone. The value passes through.
func Finalize[T any](w Wire[T], name string) Wire[T] {
	n := w.feed(callSite(), &graph.Node{Name: name, Kind: graph.Finalize, Ports: []string{""}})
	return port[T](w.b, n, 0)
}

// Renew adds an outcome on which the run goes on in a fresh journal, with next as its
// input. A flow that renews itself can go on for ever at a constant cost. The wire in is
// the flow's own input, which fixes the type of next.
//
// The old run ends as done, with [Info.Next] naming the new one, and its effects stand.
// The new run keeps its setup, unique name, parent and published state, and has a fresh
// budget. State keys start empty. The id of any run in the series stands for the newest
// in [Engine.State], [Engine.Cancel], [Engine.Resume] and [Engine.Wait].
func Renew[In any](in Wire[In], name string, next Wire[In]) {
	site := callSite()
	b := in.builder(site)
	if b.depth > 1 || in.ref.Node != b.graph.Nodes[0] || reflect.TypeFor[In]() != b.input {
		b.fault(site, "the renewal %q needs the flow's own input wire, outside any body; return the next input from the body", name)
		return
	}
	b.checkName(site, "an outcome", name)
	next.feed(site, &graph.Node{Name: name, Kind: graph.End, Renews: true})
}
