package bulk_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/journal"
)

// family returns a version of a flow and of its child. The child works for as long as its
// input says, and then sleeps.
func family(version int) (parent, child *reins.Flow[time.Duration, time.Duration]) {
	type ended = reins.Ended[time.Duration]
	child = reins.Must(reins.Build("pack", version, func(in reins.Wire[time.Duration], end *reins.Ends[time.Duration]) {
		worked := reins.Then(in, reins.Func("work", func(_ context.Context, d time.Duration) (time.Duration, error) {
			<-time.After(d)
			return d, nil
		}))
		end.Add("done", reins.Sleep(worked, "rest", 24*time.Hour))
	}))
	parent = reins.Must(reins.Build("order", version, func(in reins.Wire[time.Duration], end *reins.Ends[time.Duration]) {
		packed := reins.Then(in, reins.Child(child, reins.ChildOptions{}))
		end.Add("done", reins.Derive(packed, func(e ended) (time.Duration, error) { return e.Output, nil }))
	}))
	return parent, child
}

func TestMigrateTakesAFlowsChildrenAndWaitsBrieflyForAnOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		oldParent, oldChild := family(1)
		parent, _ := family(2)
		e := must(reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{oldParent, parent}}))
		want := map[string]string{}
		for id, c := range map[string]struct {
			flow *reins.Flow[time.Duration, time.Duration]
			work time.Duration
		}{"idle": {oldParent, 0}, "brief": {oldParent, time.Second}, "busy": {oldParent, time.Minute}, "alone": {oldChild, 0}} {
			started := must(c.flow.Start(t.Context(), e, c.work, &reins.RunOptions{ID: id}))
			defer func() { _, _ = started.Wait() }() // The run is left waiting.
			synctest.Wait()
			for _, child := range must(e.Get(t.Context(), id)).Children {
				want[id], want[child] = "migrated", "migrated"
				if id == "busy" {
					want[child] = "owned"
				}
			}
		}
		order := bulk.Order{Action: bulk.Migrate, Selector: bulk.Selector{Flow: "order"}, Migration: reins.Migration{To: parent}}
		got := map[string]string{}
		for res := range must(bulk.Do(t.Context(), e, order)) {
			switch {
			case errors.Is(res.Err, journal.ErrOwned):
				got[res.Run] = "owned"
			case res.Err == nil && res.Migrated.To == 2 && res.Info.Version == 2:
				got[res.Run] = "migrated"
			default:
				t.Errorf("run %s gave %+v", res.Run, res)
			}
		}
		if len(want) != 6 || !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
