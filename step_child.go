package reins

import (
	"context"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/graph"
)

// A CancelPolicy says what becomes of a child run when its parent is cancelled.
type CancelPolicy uint8

const (
	// CancelChild cancels the child too. It is the default of [Child].
	CancelChild CancelPolicy = iota + 1
	// KeepChild lets the child go on. It is the default of [Detach].
	KeepChild
)

// ChildOptions configures [Child] and [Detach]. The zero value works.
type ChildOptions struct {
	OnCancel CancelPolicy
}

// ErrChildCancelled is the code of a [Child] step whose run was cancelled on its own.
const ErrChildCancelled Code = "child_cancelled"

type childDef struct {
	flow     *flowDef
	detached bool
	cancels  bool
	// result gives the step's result for a child that is done or, if detached, has started.
	result func(child *Info) (any, error)
}

// Child returns a step that starts a run of a flow, with a journal of its own, and waits
// for it to end. The step is an effect, named as the flow is. It starts its child exactly
// once, holds no goroutine while it waits, and keeps its place in a [Map], so the map's
// concurrency bounds the children in progress. If the child fails, the step fails with
// the same code, and [Engine.Retry] of the parent retries the child.
//
// The child has its parent's model, bindings, requester and cost centre, and they spend
// from one [Budget]. An engine that lists a flow can advance that flow's children.
//
// When the step's result is no longer wanted, because the parent is cancelled, fails or
// has a race won elsewhere, the step cancels the child and waits for that to end.
func Child[In, Out any](flow *Flow[In, Out], o ChildOptions) Step[In, Ended[Out]] {
	def := &childDef{flow: flow.def(), cancels: o.OnCancel != KeepChild}
	def.result = func(child *Info) (any, error) {
		if err := fit(reflect.TypeFor[Out](), child.Output, ""); err != nil {
			return nil, err
		}
		out, err := decode[Out](encoded(child.Output))
		if err != nil {
			return nil, err
		}
		return encode(Ended[Out]{Outcome: child.Outcome, Negative: child.Negative, Output: out})
	}
	return childStep[In, Ended[Out]](def)
}

// Detached is the result of [Detach].
type Detached struct {
	Run string `json:"run"`
}

// Detach is like [Child], but the step ends as soon as the child exists, and the child
// may outlive its parent. With [CancelChild], cancelling the child is the step's undo: it
// happens if the parent is cancelled or fails before it renews or passes a [Finalize].
func Detach[In, Out any](flow *Flow[In, Out], o ChildOptions) Step[In, Detached] {
	def := &childDef{flow: flow.def(), detached: true, cancels: o.OnCancel == CancelChild}
	def.result = func(child *Info) (any, error) { return encode(Detached{Run: child.Run}) }
	return childStep[In, Detached](def)
}

// withCancel returns a step's undo, which may be nil. If the step leaves a child that
// is to be cancelled with its parent, the undo does that first.
func (c *childDef) withCancel(undo undoFunc) undoFunc {
	if c == nil || !c.detached || !c.cancels {
		return undo
	}
	return func(ctx context.Context, in, out any) error {
		child, err := load[Detached](out)
		if err == nil {
			err = frameOf(ctx).work.run.cancelOther(child.Run, unwantedChild)
		}
		if err != nil || undo == nil {
			return err
		}
		return undo(ctx, in, out)
	}
}

func childStep[In, Out any](child *childDef) Step[In, Out] {
	def := &stepDef{kind: graph.Idempotent, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), child: child}
	def.run = func(ctx context.Context, _ medium, in any) (any, error) { return frameOf(ctx).runChild(in.(encoded)) }
	if child.flow != nil {
		def.name, def.model = child.flow.name, child.flow.usesModel
	}
	return Step[In, Out]{def: def}
}

// node returns what the graph says of a step's child. c may be nil.
func (c *childDef) node() *graph.Child {
	if c == nil || c.flow == nil {
		return nil
	}
	return &graph.Child{Flow: c.flow.name, Detached: c.detached, Negative: c.flow.graph.HasNegativeEnd(), Graph: c.flow.graph}
}

// childrenOf returns the flows that a graph's steps start, and those that they start.
func childrenOf(g *graph.Graph) (flows []*flowDef) {
	for n := range g.All {
		if n.Child != nil {
			flows = withDescendants(flows, codeOf(n).step.child.flow)
		}
	}
	return flows
}

// withDescendants adds a flow and its children to a list that lacks them.
func withDescendants(flows []*flowDef, flow *flowDef) []*flowDef {
	for _, f := range slices.Concat([]*flowDef{flow}, flow.children) {
		if !slices.Contains(flows, f) {
			flows = append(flows, f)
		}
	}
	return flows
}

// runnable returns the flows that an engine with a list of flows can advance.
func runnable(listed []AnyFlow) (flows []*flowDef) {
	for _, f := range listed {
		flows = withDescendants(flows, f.def())
	}
	return flows
}
