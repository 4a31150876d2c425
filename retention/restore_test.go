package retention_test

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/retention"
)

func TestNothingMovesARestoredRunUntilItIsResolved(t *testing.T) {
	for name, c := range map[string]struct {
		input string
		nudge func(s *site, request string) (*reins.Info, error)
		after reins.Status
	}{
		"resume":   {"ask", func(s *site, _ string) (*reins.Info, error) { return s.Resume(s.t.Context(), "r") }, reins.Waiting},
		"approval": {"ask", func(s *site, request string) (*reins.Info, error) { return s.Approve(s.t.Context(), request, ana) }, reins.Done},
		"cancel":   {"ask", func(s *site, _ string) (*reins.Info, error) { return s.Cancel(s.t.Context(), "r", ana) }, reins.Cancelled},
		"timer": {"sleep", func(s *site, _ string) (*reins.Info, error) {
			time.Sleep(2 * time.Hour)
			return s.Resume(s.t.Context(), "r")
		}, reins.Done},
		"deadline": {"ask", func(s *site, _ string) (*reins.Info, error) {
			time.Sleep(400 * day)
			return s.Resume(s.t.Context(), "r")
		}, reins.Done},
	} {
		for _, retry := range []bool{true, false} {
			res, want := reins.Resolution{Action: reins.ResolveRetry, Decision: ana}, c.after
			if !retry {
				res.Action, want = reins.ResolveFail, reins.Failed
			}
			t.Run(name+"/"+string(res.Action), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newSite(t, journal.NewMemory())
					request := s.run("r", c.input)
					equal(t, must(s.ParkUnfinished(t.Context()))(t), 1)
					info := must(c.nudge(s, request))(t)
					equal(t, []any{info.Status, info.Err.Code}, []any{reins.Parked, reins.ErrRestored})
					s.wantFiles()
					s.verifies("r", nil)
					equal(t, must(s.Resolve(t.Context(), "r", res))(t).Status, want)
					s.verifies("r", nil)
				})
			})
		}
	}
}

func TestWhatWasDoneSinceTheBackupIsCarriedOver(t *testing.T) {
	ctx, file := t.Context(), filepath.Join(t.TempDir(), "backup.db")
	live, _ := onDisk(t)
	token := func(name string) { must(live.Record(ctx, reins.Act{Kind: "token", Name: name, Subject: "t"}))(t) }
	for _, id := range []string{"erased", "held", "released", "untouched"} {
		live.run(id, "now")
	}
	request := live.run("ended-and-erased", "ask")
	live.run("waiting", "ask")
	wantErr(t, live.Hold(ctx, "released", ana), nil)
	wantErr(t, live.Hold(ctx, "erased", ana), nil)
	token("made")
	wantErr(t, live.db.(*sqlite.Store).Backup(ctx, file, func(*sqlite.Store) error { return nil }), nil)

	must(live.Approve(ctx, request, ana))(t)
	wantErr(t, live.Release(ctx, "released", ana), nil)
	wantErr(t, live.Release(ctx, "erased", ana), nil)
	must(live.Erase(ctx, "erased", ana))(t)
	must(live.Erase(ctx, "ended-and-erased", ana))(t)
	wantErr(t, live.Hold(ctx, "held", ana), nil)
	token("used")
	token("revoked")
	live.run("lost", "now")

	s := openSite(t, openStore(t, file), live.home, live.key)
	fail := func(err error) { t.Error(err) }
	equal(t, must(s.CarryOver(ctx, live.journal, fail))(t), retention.Carried{Erased: 2, Holds: 2, Acts: 7, Lost: 1})
	equal(t, must(s.ParkUnfinished(ctx))(t), 1)
	equal(t, must(s.Keeper.Verify(ctx, fail))(t), 6)
	s.verifies("erased", journal.ErrErased)
	s.verifies("ended-and-erased", journal.ErrErased)
	equal(t, s.acts("token", "t"), []string{"revoked", "used", "made"})
	equal(t, s.acts(retention.Kind, ""), live.acts(retention.Kind, ""))
	s.prune(later(91*day), retention.Pruned{Runs: 2, Files: 2, Held: 1})
	s.wantFiles("held", "lost")

	var missed error
	equal(t, must(s.CarryOver(ctx, journal.InMemory(), func(err error) { missed = err }))(t), retention.Carried{})
	equal(t, missed.Error(), "the backup is of another store")
}

func TestARestoreSaysWhatItForgets(t *testing.T) {
	ctx, file := t.Context(), filepath.Join(t.TempDir(), "backup.db")
	live, _ := onDisk(t)
	request := live.run("decided", "ask")
	wantErr(t, live.db.(*sqlite.Store).Backup(ctx, file, func(*sqlite.Store) error { return nil }), nil)
	outcome := must(live.Reject(ctx, request, ana))(t).Outcome
	live.run("held", "now")
	wantErr(t, live.Hold(ctx, "held", ana), nil)

	s, missed := openSite(t, openStore(t, file), live.home, live.key), ""
	equal(t, must(s.CarryOver(ctx, live.journal, func(err error) { missed += err.Error() }))(t).LostHeld, 1)
	equal(t, missed, "run held is on legal hold, and only the replaced store has it")
	equal(t, must(s.ParkUnfinished(ctx))(t), 1)
	if park := must(s.Get(ctx, "decided"))(t).Err; !strings.Contains(park.Message, "went on to be done "+outcome) {
		t.Errorf("it is parked on %v", park)
	}
}
