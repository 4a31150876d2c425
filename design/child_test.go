package design_test

import (
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/design"
	"github.com/reins/reins/journal"
)

func child(in wire, flow *reins.Flow[int, int]) wire {
	return reins.Derive(reins.Then(in, reins.Child(flow, reins.ChildOptions{})), func(e reins.Ended[int]) (int, error) { return e.Output, nil })
}

func TestTheWorstCaseCountsChildren(t *testing.T) {
	ask := func(name string, turns int) func(wire) wire {
		return func(in wire) wire { return reins.Then(in, glutton(name, nil, reins.Budget{Turns: turns})) }
	}
	inner := build(t, "inner", ask("deep", 2))
	middle := build(t, "middle", func(in wire) wire { return ask("own", 1)(child(in, inner)) })
	flow := build(t, "flow", func(in wire) wire {
		return ask("last", 4)(loop("again", 3, in, func(in wire) wire { return child(in, middle) }))
	})
	var spent till
	m := spent.model(1)
	worst, err := design.WorstCase(flow, m, reins.Budget{})
	if err != nil {
		t.Fatal(err)
	}
	engine, err := reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{flow}, Model: m})
	if err == nil {
		_, err = flow.Run(t.Context(), engine, 0, nil)
	}
	if err != nil || worst.Calls != 13 || spent.calls != 13 || worst.Steps[0].Path != "again/middle/inner/deep" {
		t.Errorf("the run made %d calls (%v), and the worst case is %+v", spent.calls, err, worst)
	}

	forever := reins.Must(reins.Build("forever", 1, func(in wire, _ *reins.Ends[int]) { reins.Renew(in, "next", ask("each", 2)(in)) }))
	if w, err := design.WorstCase(forever, m, reins.Budget{Turns: 50}); err != nil || w.Calls != 2 || !w.Renews {
		t.Errorf("a flow that renews has the worst case %+v (%v)", w, err)
	}
	parent := build(t, "parent", func(in wire) wire { return child(in, forever) })
	if w, err := design.WorstCase(parent, m, reins.Budget{Turns: 50}); err != nil || w.Calls != 50 || w.Renews {
		t.Errorf("its parent has the worst case %+v (%v)", w, err)
	}
}

func TestADeclarationCoversChildren(t *testing.T) {
	inner := build(t, "inner", func(in wire) wire { return reins.Then(in, looper("search")) })
	found, err := design.Declaration{Strategy: design.Workflow}.Check(build(t, "flow", func(in wire) wire { return child(in, inner) }))
	if err != nil || len(found) != 1 || found[0].Step != "inner/search" {
		t.Errorf("got %+v (%v)", found, err)
	}
}

func TestARuleCoversTheEffectsOfAChild(t *testing.T) {
	pay := reins.Once("pay", same)
	inner := build(t, "inner", func(in wire) wire { return reins.Then(reins.Then(in, reins.Func("look", same)), pay) })
	for _, c := range []struct {
		gated bool
		rule  reins.Rule
		fault string
	}{
		{true, reins.OnlyAfter("pay", "review.approved"), ""},
		{true, reins.OnlyAfter("inner/pay", "review.approved"), ""},
		{false, reins.OnlyAfter("pay", "review.approved"), "where pay is a step in the child of inner"},
		{true, reins.OnlyAfter("pay", "look"), "is in a child run"},
		{true, reins.NeverBoth("inner/pay", "look"), "declare it on the child's flow"},
	} {
		_, err := reins.Build("flow", 1, func(in wire, end *reins.Ends[int]) {
			approved, refused, expired := reins.Approve(in, "review", reins.Approval{})
			paid, unpaid := reins.Then(approved, pay), reins.Merge(refused, expired)
			if c.gated {
				paid = child(paid, inner)
			} else {
				unpaid = child(unpaid, inner)
			}
			end.Add("over", reins.Merge(paid, unpaid))
		}, c.rule)
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("got %v, want the fault %q", err, c.fault)
		}
	}
}
