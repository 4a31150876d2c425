package graph

import (
	"slices"

	"github.com/reins/reins/internal/address"
)

// Upstream returns a test of whether the step at an address leads to the activation of
// node n at another. It does if wires lead from it to there, or it is in an earlier pass
// of a loop around n. A parallel branch, or another item of a map, does not.
func Upstream(n *Node, at string) func(step string) bool {
	way := slices.Collect(address.Segments(at))
	nodes := make([]*Node, len(way))
	for i := len(way) - 1; i >= 0; i-- {
		nodes[i] = n
		n = n.Graph.Parent
	}
	ancestors := make([]map[string]bool, len(way)) // Most tests need only one level's.
	return func(step string) bool {
		level := 0
		for segment := range address.Segments(step) {
			switch here := way[level]; {
			case segment.Name != here.Name:
				if ancestors[level] == nil {
					ancestors[level] = nodes[level].ancestors()
				}
				return ancestors[level][segment.Name]
			case segment.Index != here.Index:
				return nodes[level].Kind == Loop && segment.Index < here.Index
			}
			level++
		}
		return false
	}
}

// ancestors returns the names of the nodes in n's scope from which wires lead to n.
func (n *Node) ancestors() map[string]bool {
	names := map[string]bool{}
	for next := []*Node{n}; len(next) > 0; next = next[1:] {
		for _, in := range next[0].In {
			if !names[in.Node.Name] {
				names[in.Node.Name] = true
				next = append(next, in.Node)
			}
		}
	}
	return names
}
