package formats_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
)

var createFamily = flag.String("create-family", "", "store a series, its child and a kept event in this new file")

// storedFamily has the series "first", which has renewed itself once and been migrated to
// version 2. It waits for a child, which waits for an event. An event for its next child is kept.
const storedFamily = "testdata/family/family.db"

const notes reins.Mailbox[string] = "note"

// seriesFlow has a child take a note in each journal, and ends with three of them.
func seriesFlow(version int) *reins.Flow[string, string] {
	listen := reins.Must(reins.Build("listen", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		key := func(heard string) string { return "after " + heard }
		received, expired := reins.Wait(in, "note", notes, reins.Match[string]{Key: key, Deadline: century})
		heard := reins.Derive(received, func(r reins.Received[string, string]) (string, error) { return r.Input + r.Event, nil })
		end.Add("done", reins.Merge(heard, expired))
	}))
	publish := reins.Func("publish", func(ctx context.Context, child reins.Ended[string]) (string, error) {
		reins.Publish(ctx, child.Output)
		return child.Output, nil
	})
	return reins.Must(reins.Build("series", version, func(in reins.Wire[string], end *reins.Ends[string]) {
		heard := reins.Then(reins.Then(in, reins.Child(listen, reins.ChildOptions{})), publish)
		if version > 1 {
			heard = reins.Finalize(heard, "final")
		}
		more := reins.Switch(heard, "more")
		reins.Renew(in, "next", more.Case("yes", func(heard string) bool { return len(heard) < 3 }))
		end.Add("done", more.Default("no"))
	}))
}

func TestAStoredSeriesGoesOnWithItsChildAndItsKeptEvent(t *testing.T) {
	s, path, ctx := &store{T: t}, *createFamily, t.Context()
	if path == "" {
		path = filepath.Join(t.TempDir(), "copy.db")
		data, err := os.ReadFile(storedFamily)
		s.must(err)
		s.must(os.WriteFile(path, data, 0o600))
	}
	db, err := sqlite.Open(ctx, path)
	s.must(err)
	defer func() { s.must(db.Close()) }()
	j, err := journal.Open(ctx, db, journal.Key{1})
	s.must(err)
	boot := func(flow reins.AnyFlow) {
		s.Engine, err = reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{flow}})
		s.must(err)
	}
	send := func(key, note string) reins.Sent {
		sent, err := s.Send(ctx, reins.Message{Event: "note", Key: key, ID: note, Payload: []byte(`"` + note + `"`), Keep: century})
		s.must(err)
		return sent
	}
	if *createFamily != "" {
		boot(seriesFlow(1))
		_, _ = seriesFlow(1).Run(ctx, s.Engine, "", &reins.RunOptions{ID: "first"}) // It waits.
		send("after ", "a")
		send("after ab", "c")
		boot(seriesFlow(2))
		_, err = s.Migrate(ctx, "first", reins.Migration{To: seriesFlow(2)})
		s.must(err)
		return
	}

	boot(seriesFlow(2))
	before, err := s.State(ctx, "first")
	s.must(err)
	repeat := send("after ", "a").Repeat
	send("after a", "b")
	after, err := s.State(ctx, "first")
	s.must(err)
	if string(before.Value) != `"a"` || !repeat || string(after.Value) != `"abc"` || after.Outcome != "done" {
		t.Errorf("the state went from %+v to %+v, and the resend was a repeat: %t", before, after, repeat)
	}
	for run, err := range s.Runs(ctx, journal.RunFilter{}) {
		s.must(err)
		s.must(s.Verify(ctx, run.ID))
	}
}
