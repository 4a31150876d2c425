package retention_test

import (
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/retention"
)

// subscribed starts a series, with the id "first", that starts a child in each of two
// journals and then waits in a third.
func subscribed(t *testing.T, s *site) *reins.Engine {
	t.Helper()
	letter := reins.Child(s.flow, reins.ChildOptions{})
	flow := must(reins.Build("series", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		route := reins.Switch(in, "route")
		end.Add("done", reins.Sleep(route.Case("last", func(in string) bool { return len(in) == 3 }), "pause", time.Hour))
		more := route.Default("more")
		reins.Renew(in, "next", reins.Keep(more, reins.Then(more, letter), func(in string, _ reins.Ended[string]) (string, error) { return in + "x", nil }))
	}))(t)
	engine := must(reins.NewEngine(reins.Config{Journal: s.journal, Flows: []reins.AnyFlow{flow}}))(t)
	wantErr(t, errOf(flow.Run(t.Context(), engine, "x", &reins.RunOptions{ID: "first"})), reins.ErrUnfinished)
	return engine
}

func readable(t *testing.T, s *site, flow string) (count int) {
	t.Helper()
	for row, err := range s.Runs(t.Context(), journal.RunFilter{Flow: flow}) {
		if !must(row, err)(t).Erased() {
			count++
		}
	}
	return count
}

func TestErasingARunErasesItsChildrenAndSuccessors(t *testing.T) {
	s := newSite(t, journal.NewMemory())
	engine := subscribed(t, s)
	wantErr(t, errOf(s.Erase(t.Context(), "first", ana)), journal.ErrNotEnded)
	must(engine.Cancel(t.Context(), "first", ana))(t)
	equal(t, must(s.Erase(t.Context(), "first", ana))(t), 2)
	equal(t, readable(t, s, "series")+readable(t, s, "letter"), 0)
}

func TestASeriesIsFoundByItsFirstIDAfterThatRunIsRemoved(t *testing.T) {
	s, _ := onDisk(t)
	engine := subscribed(t, s)
	wantErr(t, s.journal.Erase(t.Context(), "first"), nil)
	must(s.Remove(t.Context(), retention.PruneOptions{RemoveAfter: time.Nanosecond}))(t)
	wantErr(t, errOf(engine.Get(t.Context(), "first")), journal.ErrRemoved)
	equal(t, must(engine.State(t.Context(), "first"))(t).Status, reins.Waiting)
	equal(t, must(engine.Cancel(t.Context(), "first", ana))(t).Status, reins.Cancelled)
	must(s.Erase(t.Context(), "first", ana))(t)
	equal(t, readable(t, s, "series"), 0)
}
