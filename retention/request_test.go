package retention_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/flows/outbox"
	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/memory"
	"github.com/reins/reins/retention"
)

// A desk is a site whose flow "chat" does what its input says, such as "put ida city" or
// "get ida city". With "ask" in its input it then waits for an approval.
type desk struct {
	*site
	ctx      context.Context
	chat     *reins.Flow[string, string]
	memories *memory.Store
}

func newDesk(s *site) *desk {
	obey := memory.InStep(func(ctx context.Context, m *memory.Store, in string) (_ string, err error) {
		for order := range strings.SplitSeq(in, ",") {
			switch w := append(strings.Fields(order), "", "", ""); w[0] {
			case "put":
				err = m.Put(ctx, memory.Entry{Namespace: w[1], Key: w[2], Text: "from " + reins.Current(ctx).Run})
			case "get":
				_, err = m.Get(ctx, memory.Ref{Namespace: w[1], Key: w[2]})
			case "enlist":
				for _, earlier := range must(reins.Enlist(ctx, 1, w[1]))(s.t) {
					retention.CopiedFrom.Emit(ctx, retention.RunIDs{earlier.Run})
				}
			case "file":
				_, err = outbox.Box{Home: s.home, Flow: "chat"}.Write(ctx, "note", "txt", []byte(in))
			}
			if err != nil {
				return "", err
			}
		}
		return in, nil
	})
	d := &desk{site: s, ctx: s.t.Context()}
	d.chat = must(reins.Build("chat", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		route := reins.Switch(reins.Then(in, reins.Idempotent("obey", obey)), "route")
		yes, no, late := reins.Approve(route.Case("ask", func(in string) bool { return strings.Contains(in, "ask") }), "approval", reins.Approval{})
		end.Add("done", reins.Merge(yes, no, late, route.Default("now")))
	}))(s.t)
	s.Engine = must(reins.NewEngine(reins.Config{Journal: s.journal, Flows: []reins.AnyFlow{d.chat}}))(s.t)
	d.memories = memory.New(s.Engine)
	return d
}

func onEachDesk(t *testing.T, test func(*testing.T, *desk)) {
	t.Run("sqlite", func(t *testing.T) {
		s, _ := onDisk(t)
		test(t, newDesk(s))
	})
	t.Run("postgres", func(t *testing.T) {
		store := must(postgres.Open(t.Context(), testtool.Postgres(t), postgres.Options{}))(t)
		t.Cleanup(func() { wantErr(t, store.Close(), nil) })
		test(t, newDesk(newSite(t, store)))
	})
}

// acme returns the desk of the tenant of that name.
func (d *desk) acme() *desk {
	other := *d
	other.ctx = reins.WithTenant(d.ctx, "acme")
	return &other
}

// say runs the flow, as a turn of a thread unless that is "".
func (d *desk) say(id, thread, orders string) {
	d.t.Helper()
	res, err := d.chat.Run(d.ctx, d.Engine, orders, &reins.RunOptions{ID: id, Thread: thread})
	if res.Status != reins.Waiting {
		wantErr(d.t, err, nil)
	}
}

func (d *desk) branch(source, turn, name string) {
	d.t.Helper()
	must(d.Branch(d.ctx, source, turn, name, ana))(d.t)
}

// wantLeft checks which runs and threads of any tenant are not erased, and that the store verifies.
func (d *desk) wantLeft(runs, threads string) {
	d.t.Helper()
	var ids, names []string
	for row, err := range d.Runs(d.t.Context(), journal.RunFilter{Flow: "chat"}) {
		wantErr(d.t, err, nil)
		if !row.Erased() {
			ids = append(ids, row.ID)
		}
	}
	for thread, err := range d.Threads(d.t.Context(), "") {
		wantErr(d.t, err, nil)
		names = append(names, thread.Name)
	}
	slices.Sort(ids)
	slices.Sort(names)
	equal(d.t, strings.Join(ids, " "), runs)
	equal(d.t, strings.Join(names, " "), threads)
	equal(d.t, must(audit.Verify(d.t.Context(), d.journal, audit.Options{}))(d.t).Failed, 0)
}

func (d *desk) wantItems(namespace, want string) {
	d.t.Helper()
	var items []string
	for _, item := range must(d.memories.List(d.ctx, namespace))(d.t) {
		items = append(items, item.Key+" "+item.Text)
	}
	equal(d.t, strings.Join(items, ", "), want)
}

func TestErasingAPersonTakesTheirMemoriesRunsAndThreads(t *testing.T) {
	onEachDesk(t, func(t *testing.T, d *desk) {
		acme := d.acme()
		d.say("hello", "talk", "")
		d.say("wrote", "talk", "put ida city, file")
		d.say("read", "", "get ida city")
		d.say("under", "", "put ida/notes pet")
		d.say("similar", "other", "put idaho city, file")
		acme.say("namesake", "talk", "put ida city")
		wantErr(t, d.memories.Put(d.ctx, memory.Entry{Namespace: "ida", Key: "diet", Text: "vegan"}), nil)

		want := retention.Found{Runs: []string{"wrote", "read", "under", "hello"}, Memories: 3, Threads: 1}
		equal(t, must(d.FindPerson(d.ctx, "ida"))(t), want)
		equal(t, must(d.ErasePerson(d.ctx, "ida", ana))(t), retention.Erased{Found: want, Files: 1})
		d.wantLeft("namesake similar", "other talk")
		d.wantItems("ida", "")
		d.wantItems("ida/notes", "")
		d.wantItems("idaho", "city from similar")
		acme.wantItems("ida", "city from namesake")
		d.wantFiles("similar")
		equal(t, must(d.ErasePerson(d.ctx, "ida", ana))(t).IsEmpty(), true)
		wantErr(t, errOf(d.ErasePerson(d.ctx, "", ana)), reins.ErrInvalid)

		equal(t, must(d.ErasePerson(acme.ctx, "ida", ana))(t).String(), "1 run, 1 memory item, 1 thread")
		d.wantLeft("similar", "other")
		equal(t, d.acts(retention.Kind, ""), []string{"erased", "erased"})
		for act := range d.Acts(d.ctx, retention.Kind, "") {
			equal(t, strings.Contains(act.Summary+act.Subject, "ida"), false)
		}
	})
}

func TestAHeldOrOpenRunStopsTheWholeErasure(t *testing.T) {
	d := newDesk(newSite(t, journal.NewMemory()))
	d.say("wrote", "talk", "put ida city")
	d.say("open", "talk", "get ida city, ask")
	wantErr(t, errOf(d.ErasePerson(d.ctx, "ida", ana)), journal.ErrNotEnded)
	wantErr(t, errOf(d.EraseThread(d.ctx, "talk", ana)), journal.ErrNotEnded)
	must(d.Cancel(d.ctx, "open", ana))(t)
	wantErr(t, d.Hold(d.ctx, "wrote", ana), nil)
	wantErr(t, errOf(d.ErasePerson(d.ctx, "ida", ana)), journal.ErrHeld)
	wantErr(t, errOf(d.EraseThread(d.ctx, "talk", ana)), journal.ErrHeld)
	d.wantLeft("open wrote", "talk")
	d.wantItems("ida", "city from wrote")
}

func TestErasingARunTakesWhatItWroteAndWhoReadThat(t *testing.T) {
	onEachDesk(t, func(t *testing.T, d *desk) {
		d = d.acme()
		d.say("a", "", "put team city, put team pet, enlist order")
		d.say("b", "", "get team city, put team summary")
		d.say("c", "", "put team city")
		d.say("d", "", "get team city, ask")
		d.say("e", "", "enlist order")
		must(d.Erase(t.Context(), "a", ana))(t)
		d.wantLeft("c d", "")
		d.wantItems("team", "city from c")
	})
}

func TestAMemoryOutlastsThePruningOfItsRun(t *testing.T) {
	d := newDesk(newSite(t, journal.NewMemory()))
	d.say("wrote", "", "put ida city")
	d.prune(pruneChat(100*day), retention.Pruned{Runs: 1})
	d.wantItems("ida", "city from wrote")
	must(d.Erase(d.ctx, "wrote", ana))(t)
	d.wantItems("ida", "")
}

func pruneChat(after time.Duration) retention.PruneOptions {
	return retention.PruneOptions{Windows: map[string]time.Duration{"chat": 90 * day}, Now: time.Now().Add(after), By: ana}
}

// tree makes the thread "main" of three turns, a branch of it before the second and another
// after, and a branch of that one which was made before it had a turn.
func (d *desk) tree() {
	d.say("m1", "main", "")
	d.branch("main", "", "early")
	d.say("e1", "early", "")
	d.say("m2", "main", "put ida city")
	d.branch("main", "", "late")
	d.branch("late", "", "twig")
	d.say("l1", "late", "")
	d.say("t1", "twig", "")
	d.say("m3", "main", "")
}

func TestErasingATurnTakesTheTurnsThatSawIt(t *testing.T) {
	onEachDesk(t, func(t *testing.T, d *desk) {
		d.tree()
		must(d.Erase(d.ctx, "m2", ana))(t)
		d.wantLeft("e1 m1", "early late main twig")
		d.wantItems("ida", "")
		d.say("m4", "main", "")
		d.say("l2", "late", "")
		equal(t, must(d.Copies(d.ctx, "m4"))(t), []string{})
		equal(t, slices.Sorted(slices.Values(must(d.Copies(d.ctx, "m1"))(t))), []string{"e1", "l2", "m4"})
	})
}

func TestABranchIsACopyOfTheTurnsThatItLeftBehind(t *testing.T) {
	d := newDesk(newSite(t, journal.NewMemory()))
	d.say("m1", "main", "")
	d.say("m2", "main", "")
	d.branch("main", "m1", "again")
	d.say("a1", "again", "")
	d.say("m3", "main", "")
	equal(t, must(d.Copies(d.ctx, "m3"))(t), []string{})
	equal(t, must(d.Copies(d.ctx, "m2"))(t), []string{"m3", "a1"}) // Its agents are told of that turn's effects.
}

func TestErasingAThreadLeavesItsSourceAndFreesItsName(t *testing.T) {
	onEachDesk(t, func(t *testing.T, d *desk) {
		d.tree()
		d.acme().say("other", "main", "")
		equal(t, must(d.EraseThread(d.ctx, "early", ana))(t).Found, retention.Found{Runs: []string{"e1"}, Threads: 1})
		d.wantLeft("l1 m1 m2 m3 other t1", "late main main twig")
		equal(t, must(d.EraseThread(d.ctx, "main", ana))(t).String(), "5 runs, 1 memory item, 3 threads")
		d.wantLeft("other", "main")
		wantErr(t, errOf(d.EraseThread(d.ctx, "main", ana)), journal.ErrNotFound)
		d.say("fresh", "main", "")
		equal(t, must(d.FindThread(d.ctx, "main"))(t).Runs, []string{"fresh"})
		d.wantLeft("fresh other", "main main")
	})
}

// A countingStore counts the rows and ids that listings return.
type countingStore struct {
	journal.Store
	rows int
}

func (s *countingStore) Runs(ctx context.Context, f journal.RunFilter) ([]journal.Run, error) {
	rows, err := s.Store.Runs(ctx, f)
	if f.Group != "" {
		s.rows += len(rows)
	}
	return rows, err
}

func (s *countingStore) Followers(ctx context.Context, run string) ([]string, error) {
	ids, err := s.Store.Followers(ctx, run)
	s.rows += len(ids)
	return ids, err
}

func TestALongThreadIsListedOnce(t *testing.T) {
	const turns = 1000
	store := &countingStore{Store: journal.NewMemory()}
	d := newDesk(newSite(t, store))
	for i := range turns {
		d.say(fmt.Sprint("turn", i), "long", "get ida city")
	}
	store.rows = 0
	equal(t, len(must(d.Copies(d.ctx, "turn0"))(t)), turns-1)
	equal(t, store.rows, turns)
}

func TestAPruneErasesTheThreadsThatHaveNoTurnsLeft(t *testing.T) {
	d := newDesk(newSite(t, journal.NewMemory()))
	d.say("old", "old", "")
	d.say("held", "kept", "")
	d.say("after", "kept", "")
	d.branch("kept", "", "branch")
	wantErr(t, d.Hold(d.ctx, "held", ana), nil)
	d.say("just", "new", "")
	must(d.Erase(d.ctx, "just", ana))(t)
	d.prune(retention.PruneOptions{}, retention.Pruned{})

	opts, want := pruneChat(100*day), retention.Pruned{Runs: 2, Held: 1, Threads: 2}
	opts.DryRun = true
	d.prune(opts, want)
	d.wantLeft("after held old", "branch kept new old")
	d.prune(pruneChat(100*day), want)
	d.wantLeft("held", "branch kept")
}

func TestARestoreKeepsErasuresAndLaterMemories(t *testing.T) {
	for _, removes := range []bool{false, true} {
		path, copied := filepath.Join(t.TempDir(), "reins.db"), filepath.Join(t.TempDir(), "backup.db")
		store := openStore(t, path)
		d := newDesk(newSite(t, store)).acme()
		d.say("ida", "talk", "put ida city")
		d.say("bo1", "chat", "put bo city, put bo pet")
		wantErr(t, store.Backup(t.Context(), copied, func(*sqlite.Store) error { return nil }), nil)

		must(d.ErasePerson(d.ctx, "ida", ana))(t)
		d.say("bo2", "later", "put bo city")
		d.say("bo3", "gone", "")
		d.say("bo4", "", "put bo city")
		must(d.EraseThread(d.ctx, "gone", ana))(t)
		must(d.memories.Forget(d.ctx, memory.Ref{Namespace: "bo", Key: "pet"}))(t)
		if removes {
			must(d.Remove(t.Context(), retention.PruneOptions{RemoveAfter: time.Hour, Now: time.Now().Add(day)}))(t)
		}

		backup := newDesk(openSite(t, openStore(t, copied), d.home, d.key)).acme()
		carried := must(backup.CarryOver(t.Context(), d.journal, func(err error) { t.Error(err) }))(t)
		equal(t, []int{carried.Erased + carried.Removed, carried.Memories, carried.Lost}, []int{1, 1, 3})
		backup.wantLeft("bo1", "chat")
		backup.wantItems("ida", "")
		backup.wantItems("bo", "city from bo4")
		equal(t, must(backup.FindPerson(backup.ctx, "bo"))(t).Memories, 1)
	}
}

func TestOtherRunsThatReadAMemoryAreErasedOnlyIfAskedFor(t *testing.T) {
	d := newDesk(newSite(t, journal.NewMemory()))
	d.say("wrote", "ida", "put ida city, put team news")
	d.say("before", "omar", "")
	d.say("read", "omar", "get team news")
	wantErr(t, errOf(d.ErasePerson(d.ctx, "ida", ana)), retention.ErrReadElsewhere)
	wantErr(t, errOf(d.EraseThread(d.ctx, "ida", ana)), retention.ErrReadElsewhere)
	d.wantLeft("before read wrote", "ida omar")
	must(d.WithReaders().EraseThread(d.ctx, "ida", ana))(t)
	d.wantLeft("before", "omar")
}
