package retention_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/retention"
)

// removing gives the options of a prune that removes after 30 days, some time from now.
func removing(d time.Duration) retention.PruneOptions {
	return retention.PruneOptions{RemoveAfter: 30 * day, Now: time.Now().Add(d), By: ana}
}

// start starts a run, and returns its id.
func (s *site) start(input string, o reins.RunOptions) string {
	s.t.Helper()
	res, err := s.flow.Run(s.t.Context(), s.Engine, input, &o)
	if res.Status != reins.Waiting {
		wantErr(s.t, err, nil)
	}
	return res.Run
}

func (s *site) erase(runs ...string) {
	s.t.Helper()
	for _, run := range runs {
		must(s.Erase(s.t.Context(), run, ana))(s.t)
	}
}

// forget removes what has been erased, and lets the day pass for which every run has a stub.
func (s *site) forget(want int) {
	s.t.Helper()
	s.prune(removing(31*day), retention.Pruned{Removed: want})
	s.prune(removing(33*day), retention.Pruned{})
}

// audited checks the store against an anchor, which may be nil, and returns a new one.
func (s *site) audited(against *audit.Anchor) *audit.Anchor {
	s.t.Helper()
	res := must(audit.Verify(s.t.Context(), s.journal, audit.Options{Against: against, NewAnchor: true, Each: func(v audit.Verdict) {
		if !v.OK {
			s.t.Error(v.Problem)
		}
	}}))(s.t)
	return must(audit.OpenAnchor(res.Anchor, audit.KeyOf(s.journal)))(s.t)
}

func (s *site) rows() (count int) {
	s.t.Helper()
	return len(must(s.journal.Store().Runs(s.t.Context(), journal.RunFilter{}))(s.t))
}

func TestOnlyRunsThatWereErasedLongEnoughAgoAreRemoved(t *testing.T) {
	s, _ := onDisk(t)
	erased, ended, held, waiting := s.start("now", reins.RunOptions{}), s.start("now", reins.RunOptions{}), s.start("now", reins.RunOptions{}), s.start("ask", reins.RunOptions{})
	wantErr(t, s.Hold(t.Context(), held, ana), nil)
	s.erase(erased)
	before := s.audited(nil)

	s.prune(retention.PruneOptions{Now: time.Now().Add(999 * day)}, retention.Pruned{})
	s.prune(removing(29*day), retention.Pruned{})
	dry, rows := removing(31*day), s.rows()
	var listed []string
	dry.DryRun, dry.Removal = true, func(run journal.Run) { listed = append(listed, run.ID) }
	s.prune(dry, retention.Pruned{Removed: 1})
	equal(t, listed, []string{erased})
	equal(t, s.rows(), rows)
	s.verifies(erased, journal.ErrErased)

	s.prune(removing(31*day), retention.Pruned{Removed: 1})
	s.verifies(erased, journal.ErrRemoved)
	s.prune(removing(33*day), retention.Pruned{})
	s.verifies(erased, journal.ErrNotFound)
	for run, refusal := range map[string]error{ended: journal.ErrNotErased, held: journal.ErrHeld, waiting: journal.ErrNotErased} {
		s.verifies(run, nil)
		wantErr(t, errOf(s.journal.Removable(t.Context(), run)), refusal)
	}
	equal(t, s.acts(retention.Kind, erased), []string{"erased"})
	s.audited(before)
	wantErr(t, errOf(s.Prune(t.Context(), retention.PruneOptions{RemoveAfter: -day})), reins.ErrInvalid)
}

func TestRemovalRepeatsNoWork(t *testing.T) {
	s, _ := onDisk(t)
	named, chosen, plain := s.start("now", reins.RunOptions{Unique: "v1"}), s.start("now", reins.RunOptions{ID: "order-7"}), s.start("now", reins.RunOptions{})
	s.erase(named, chosen, plain)
	s.forget(3)
	for _, o := range []reins.RunOptions{{Unique: "v1"}, {ID: named}, {ID: chosen}, {ID: plain}} {
		wantErr(t, errOf(s.flow.Run(t.Context(), s.Engine, "now", &o)), journal.ErrErased)
	}
	s.wantFiles()
	holders := must(s.Holders(t.Context(), "letter", "v1"))(t)
	equal(t, []any{len(holders), holders[0].Run, holders[0].Outcome, holders[0].Erased}, []any{1, named, "sent", true})
	s.wantFiles(s.start("now", reins.RunOptions{Unique: "v1", Again: true}))
	s.audited(nil)
}

func TestARemovedRunStaysInItsLastingGroups(t *testing.T) {
	s := newSite(t, journal.NewMemory())
	refund := must(reins.Build("refund", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("done", reins.Then(in, reins.Func("look", func(ctx context.Context, order string) (string, error) {
			members, err := reins.EnlistForGood(ctx, 1, order)
			for _, m := range members {
				for _, err := range reins.Recall(ctx, m.Run) {
					return fmt.Sprint(m.Run, " ", errors.Is(err, journal.ErrErased)), nil
				}
			}
			return "first", err
		})))
	}))(t)
	e := must(reins.NewEngine(reins.Config{Journal: s.journal, Flows: []reins.AnyFlow{refund}}))(t)
	first := must(refund.Run(t.Context(), e, "order 7", nil))(t).Run
	s.erase(first)
	s.forget(1)
	equal(t, must(refund.Run(t.Context(), e, "order 7", nil))(t).Output, first+" true")
}

func TestTheActsThatServedARunGoWithIt(t *testing.T) {
	s, _ := onDisk(t)
	request := s.run("asked", "ask")
	elsewhere := must(reins.NewEngine(reins.Config{Journal: s.journal}))(t) // It lacks the flow, so it leaves a receipt.
	_, _ = elsewhere.Approve(t.Context(), request, ana)
	equal(t, s.acts("decision", "asked"), []string{"queued"})
	must(s.Resume(t.Context(), "asked"))(t)
	for _, subject := range []string{"spent", "needed"} {
		must(s.Record(t.Context(), reins.Act{Kind: "note", Name: "made", Subject: subject}))(t)
	}
	s.Keeper = s.WithSpent("note", func(_ context.Context, act reins.Act) (bool, error) { return act.Subject == "spent", nil })
	s.prune(later(91*day), retention.Pruned{Runs: 1, Files: 1})
	before := s.audited(nil)
	s.forget(1)
	equal(t, s.acts("note", "needed"), []string{"made"})
	equal(t, s.rows(), 1)
	s.audited(before)
}

func TestAMachineThatWasAwayDeletesTheFilesOfARemovedRun(t *testing.T) {
	here := newSite(t, journal.NewMemory())
	away := openSite(t, here.journal.Store(), t.TempDir(), here.key)
	here.erase(away.start("now", reins.RunOptions{}))
	here.forget(1)
	equal(t, must(away.Finish(t.Context()))(t), 1)
	away.wantFiles()
}

func TestAListingOutlastsTheRemovalOfItsPlace(t *testing.T) {
	s := newSite(t, journal.NewMemory())
	oldest := s.start("now", reins.RunOptions{})
	s.steady(300)
	listed := 0
	for run, err := range s.Runs(t.Context(), journal.RunFilter{Flow: "bulk"}) {
		wantErr(t, err, nil)
		listed++
		if listed == 1 {
			s.prune(expiring(), retention.Pruned{Runs: 300, Removed: 300})
			equal(t, must(s.journal.Store().Runs(t.Context(), journal.RunFilter{After: run.ID}))(t)[0].ID, oldest)
		}
	}
}

// A failingStore fails one of the writes of a removal, before or after it takes effect.
type failingStore struct {
	journal.Store
	left int
}

var errCrash = errors.New("crash")

func (s *failingStore) write(do func() error) error {
	s.left -= 2
	if s.left == -2 {
		return errCrash
	}
	err := do()
	if s.left == -1 {
		return errCrash
	}
	return err
}

func (s *failingStore) Remove(ctx context.Context, r journal.Removal) error {
	return s.write(func() error { return s.Store.Remove(ctx, r) })
}

func (s *failingStore) Sweep(ctx context.Context, now time.Time) (swept bool, _ error) {
	err := s.write(func() (err error) {
		swept, err = s.Store.Sweep(ctx, now)
		return err
	})
	return swept, err
}

func TestARemovalThatIsCutOffAnywhereVerifiesAndIsFinished(t *testing.T) {
	for point, crashed := 0, true; crashed; point++ {
		store := &failingStore{Store: openStore(t, filepath.Join(t.TempDir(), "reins.db")), left: point}
		s := newSite(t, store)
		s.steady(260)
		before := s.audited(nil)
		_, err := s.Prune(t.Context(), expiring())
		crashed, store.left = errors.Is(err, errCrash), -9
		between := s.audited(before)
		must(s.Prune(t.Context(), expiring()))(t)
		s.audited(before)
		s.audited(between)
		equal(t, must(store.Runs(t.Context(), journal.RunFilter{Flow: "bulk"}))(t), nil)
		equal(t, must(store.Sweep(t.Context(), time.Now()))(t), false)
	}
}

func TestPrunesAndChecksMayRunTogether(t *testing.T) {
	s, _ := onDisk(t)
	s.steady(800)
	before := s.audited(nil)
	s.prune(retention.PruneOptions{Windows: expiring().Windows, Now: expiring().Now}, retention.Pruned{Runs: 800})
	var g errgroup.Group
	var removed [2]retention.Pruned
	for i := range removed {
		g.Go(func() (err error) {
			removed[i], err = s.Prune(t.Context(), expiring())
			return err
		})
	}
	during := s.audited(before)
	wantErr(t, g.Wait(), nil)
	equal(t, []int{removed[0].Removed + removed[1].Removed, removed[0].Damaged + removed[1].Damaged}, []int{800, 0})
	s.audited(during)
}

func TestARemovedRunDoesNotComeBackFromABackup(t *testing.T) {
	s, _ := onDisk(t)
	plain, named, held, stays := s.start("now", reins.RunOptions{}), s.start("now", reins.RunOptions{Unique: "v1"}), s.start("now", reins.RunOptions{}), s.start("now", reins.RunOptions{})
	waiting := s.start("ask", reins.RunOptions{})
	wantErr(t, s.Hold(t.Context(), held, ana), nil)
	before := s.audited(nil)
	file := filepath.Join(t.TempDir(), "backup.db")
	wantErr(t, s.db.(*sqlite.Store).Backup(t.Context(), file, func(*sqlite.Store) error { return nil }), nil)

	must(s.Approve(t.Context(), must(s.Get(t.Context(), waiting))(t).Requests[0].ID, ana))(t)
	wantErr(t, s.Release(t.Context(), held, ana), nil)
	s.erase(plain, named, held, waiting, s.start("now", reins.RunOptions{ID: "since"}), s.start("now", reins.RunOptions{}))
	s.forget(6)
	after := s.audited(before)

	backup := openSite(t, openStore(t, file), t.TempDir(), s.key)
	carried := must(backup.CarryOver(t.Context(), s.journal, func(err error) { t.Error(err) }))(t)
	equal(t, []int{carried.Removed, carried.Lost}, []int{4, 1})
	for _, run := range []string{plain, named, held, waiting, "since"} {
		backup.verifies(run, journal.ErrRemoved)
	}
	backup.verifies(stays, nil)
	wantErr(t, errOf(backup.flow.Run(t.Context(), backup.Engine, "now", &reins.RunOptions{Unique: "v1"})), journal.ErrErased)
	backup.audited(before)
	backup.audited(after)
	equal(t, must(backup.CarryOver(t.Context(), s.journal, func(err error) { t.Error(err) }))(t), retention.Carried{})
}

func TestEveryEarlierAnchorHoldsWhateverRetentionDoes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := newSite(t, journal.NewMemory())
		s.Keeper = retention.New(s.journal, nil)
		var anchors []*audit.Anchor
		started := map[string]bool{}
		now := time.Now()
		for range rapid.IntRange(1, 12).Draw(r, "steps") {
			switch rapid.IntRange(0, 3).Draw(r, "step") {
			case 0:
				anchors = append(anchors, s.audited(nil))
			case 1:
				now = now.Add(day)
				must(s.Prune(t.Context(), retention.PruneOptions{
					Windows: map[string]time.Duration{"letter": time.Hour}, RemoveAfter: rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(r, "window"), Now: now,
				}))(t)
			default:
				o := rapid.SampledFrom([]reins.RunOptions{{}, {ID: "a"}, {ID: "b"}, {Unique: "x"}, {Unique: "y"}}).Draw(r, "start")
				res, err := s.flow.Run(t.Context(), s.Engine, "now", &o)
				name := o.ID + o.Unique
				equal(t, err == nil && !res.Existing, name == "" || !started[name])
				started[name] = true
			}
		}
		for _, anchor := range anchors {
			s.audited(anchor)
		}
	})
}

func TestAStoreUnderSteadyLoadStopsGrowing(t *testing.T) {
	s, path := onDisk(t)
	const perDay, days = 300, 10
	var sizes []int64
	for today := range days {
		s.steady(perDay)
		opts := expiring()
		opts.Now = opts.Now.Add(time.Duration(today) * day)
		s.prune(opts, retention.Pruned{Runs: perDay, Removed: perDay})
		sizes = append(sizes, must(os.Stat(path))(t).Size())
	}
	if each := (sizes[days-1] - sizes[3]) / (perDay * (days - 4)); each > 50 {
		t.Errorf("the file grows by %d bytes for each run: %v", each, sizes)
	}
}
