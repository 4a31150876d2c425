package cluster_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

const ticks reins.Mailbox[string] = "tick"

func TestChildrenSpreadOverNodesAndWakeTheirParent(t *testing.T) {
	url := database(t)
	var calls gauge
	parentOn := func(node string) *reins.Flow[[]string, []reins.Ended[string]] {
		child := single("child", 1, func(context.Context, string) (string, error) {
			defer calls.enter()()
			return node, nil
		})
		return must(reins.Build("parent", 1, func(in reins.Wire[[]string], end *reins.Ends[[]reins.Ended[string]]) {
			end.Add("done", reins.Map(in, "each", reins.Limits{Items: 300, Concurrency: 100}, func(item text) reins.Wire[reins.Ended[string]] {
				return reins.Then(item, reins.Child(child, reins.ChildOptions{}))
			}))
		}))
	}
	join(t, url, parentOn("a")).work()
	join(t, url, parentOn("b")).work()
	flow := parentOn("the caller")
	res := must(flow.Run(t.Context(), join(t, url, flow).Engine, make([]string, 300), nil))
	byNode := map[string]int{}
	for _, child := range res.Output {
		byNode[child.Output]++
	}
	_, all := calls.read()
	same(t, "children that ran on the nodes", byNode["a"]+byNode["b"], 300)
	same(t, "steps", all, 300)
}

func TestASeriesTakesEachEventOnceFromConcurrentSenders(t *testing.T) {
	url, ctx := database(t), t.Context()
	const senders, each = 4, 10
	flow := must(reins.Build("series", 1, func(in text, end *ends) {
		received, expired := reins.Wait(in, "tick", ticks, reins.Match[string]{Key: func(string) string { return "key" }})
		noted := reins.Then(received, reins.Func("note", func(ctx context.Context, r reins.Received[string, string]) (string, error) {
			reins.Publish(ctx, r.Input+r.Event)
			return r.Input + r.Event, nil
		}))
		more := reins.Switch(noted, "more")
		reins.Renew(in, "next", more.Case("yes", func(seen string) bool { return strings.Count(seen, ";") < senders*each }))
		end.Add("done", reins.Merge(more.Default("no"), expired))
	}))
	members := []*member{join(t, url, flow), join(t, url, flow)}
	for _, m := range members {
		m.work()
	}
	first := members[0].submit(flow, "")
	var sending sync.WaitGroup
	for sender := range 2 * senders { // Each event is sent twice.
		sending.Go(func() {
			for i := range each {
				id := fmt.Sprint("<", sender/2, "-", i, ";")
				_, err := ticks.Send(ctx, members[sender%2].Engine, "key", id, id)
				same(t, "sending", err, nil)
			}
		})
	}
	sending.Wait()
	var state reins.State
	eventually(t, "the series has ended", func() bool {
		state = must(members[0].State(ctx, first))
		return state.Outcome == "done"
	})
	for n := range senders * each {
		same(t, "uses of an event", strings.Count(string(state.Value), fmt.Sprint("<", n/each, "-", n%each, ";")), 1)
	}
	same(t, "journals", len(must(members[0].cluster.Store().Runs(ctx, journal.RunFilter{Flow: "series"}))), senders*each)
}

func TestMigratedRunsGoToTheNodesOfTheirNewVersion(t *testing.T) {
	url, ctx := database(t), t.Context()
	v1, v2 := gated(1, says("old")), gated(2, says("new"))
	old := join(t, url, v1)
	stopOld := old.work()
	byHand, _ := v1.Run(ctx, old.Engine, "x", nil)
	byItself, _ := v1.Run(ctx, old.Engine, "x", nil)
	stopOld()

	fresh := join(t, url, v2)
	stopFresh := fresh.work()
	same(t, "status after the migration", must(fresh.Migrate(ctx, byHand.Run, reins.Migration{To: v2})).Info.Status, reins.Waiting)
	same(t, "the stranded run", must(fresh.cluster.Stranded(ctx))[0].Example, byItself.Run)
	same(t, "stranded runs", must(fresh.cluster.Stranded(ctx))[0].Runs, 1)
	same(t, "output", string(must(fresh.Approve(ctx, byHand.Requests[0].ID, reins.Decision{})).Output), `"new"`)
	stopFresh()

	taking := join(t, url, v2.Migrates())
	taking.work()
	must(taking.Approve(ctx, byItself.Requests[0].ID, reins.Decision{}))
	same(t, "output of the run that was taken over", string(taking.reaches(byItself.Run, reins.Done).Output), `"new"`)
}
