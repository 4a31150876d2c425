package audit_test

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/internal/counter"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/retention"
)

var trials = flag.Int("trials", 60, "how many random changes to make to a store")

// record selects a run's nth record in SQL, by the run's key.
func record(run, n int) string {
	return fmt.Sprintf("(SELECT record FROM places WHERE place = (%d<<32) + %d)", run, n)
}

func TestEachTamperingWithEachRunIsNamed(t *testing.T) {
	s, ids := stocked(t)
	image := s.image(t)
	for name, statement := range map[string]func(run int) string{
		"edited": func(run int) string {
			return `UPDATE records SET data = unhex(substr(hex(data), 1, 60) || '0123456789AB' || substr(hex(data), 73)) WHERE key = ` + record(run, 2)
		},
		"reordered": func(run int) string {
			return fmt.Sprintf(`CREATE TEMP TABLE sum AS SELECT %s + %s AS n;
				UPDATE places SET record = (SELECT n FROM sum) - record WHERE place - (%d<<32) IN (2, 3)`, record(run, 2), record(run, 3), run)
		},
		"dropped": func(run int) string { return fmt.Sprintf(`DELETE FROM places WHERE place = (%d<<32) + 2`, run) },
		"plain text": func(run int) string {
			return `UPDATE records SET data = CAST('{"kind":"request_closed","name":"approved"}' AS BLOB) WHERE key = ` + record(run, 2)
		},
		"from another run": func(run int) string {
			return fmt.Sprintf(`UPDATE places SET record = %s WHERE place = (%d<<32) + 2`, record(run%6+1, 2), run)
		},
	} {
		for i, id := range ids[:6] {
			t.Run(name+"/"+id, func(t *testing.T) {
				t.Parallel()
				c := must(s.from(t, image))
				c.exec(t, statement(i+1))
				found, where := c.problems(t, nil), "record 2"
				if id == "erased" && name == "edited" {
					where = "record 3 does not follow" // with no key, the next link shows it
				}
				if wantText(t, found, "run "+id+": ", where); strings.Count(found, "\n") != 1 {
					t.Errorf("other runs are blamed: %s", found)
				}
				if res := must(audit.Verify(t.Context(), c.journal, audit.Options{NewAnchor: true})); res.Anchor != nil {
					t.Error("a damaged store has an anchor")
				}
				_, _, err := audit.Export(t.Context(), c.journal, id, false)
				wantErr(t, err, where)
			})
		}
	}
}

// Each column of each table that holds part of a run is changed in turn. Those
// that verify passes over are listed here and in docs/audit.md.
func TestEachColumnIsCheckedOrKnownNotToBe(t *testing.T) {
	s, _ := stocked(t)
	image, anchor := s.image(t), s.anchor(t)
	bookkeeping := []string{"unique_key", "epoch", "owner", "priority", "crashes", "blamed"}
	for _, c := range []struct {
		table, where, run string
		unchecked         []string
	}{
		{"runs", "id = 'done'", "done", bookkeeping},
		{"runs", "id = 'waiting'", "waiting", bookkeeping},
		{"runs", "id = 'erased'", "erased", append([]string{"migrated"}, bookkeeping...)},
		{"runs", "id = 'held'", "held", bookkeeping},
		{"runs", "id = 'running'", "running", append([]string{"updated", "wake"}, bookkeeping...)},
		{"places", "place = (1<<32) + 2", "done", []string{"fingerprint"}},
		{"records", "key = " + record(1, 2), "done", nil},
		{"signals", "run = 'queued'", "queued", []string{"id"}},
		{"requests", "run = 'waiting'", "waiting", []string{"key", "opened"}},
	} {
		db := must(sql.Open("sqlite", s.path))
		rows := must(db.QueryContext(t.Context(), "SELECT name, type FROM pragma_table_info(?)", c.table))
		for rows.Next() {
			var column, kind string
			check(rows.Scan(&column, &kind))
			t.Run(c.table+"/"+c.run+"/"+column, func(t *testing.T) {
				t.Parallel()
				change := map[string]string{"INTEGER": "coalesce(%s, 0) + 1000", "TEXT": "%s || 'x'", "BLOB": "unhex(hex(%s) || '00')"}[kind]
				changed := must(s.from(t, image))
				changed.exec(t, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", c.table, column, fmt.Sprintf(change, column), c.where))
				if found := changed.problems(t, anchor); !slices.Contains(c.unchecked, column) {
					wantText(t, found, "run "+c.run)
				} else if found != "" {
					t.Errorf("it is checked after all: %s", found)
				}
			})
		}
		check(rows.Err())
		check(db.Close())
	}
}

func TestADeletedDataKeyIsNoErasure(t *testing.T) {
	s, _ := stocked(t)
	s.exec(t, `UPDATE runs SET data_key = NULL WHERE id = 'done'`)
	s.exec(t, `UPDATE runs SET data_key = (SELECT data_key FROM runs WHERE id = 'erased') WHERE id = 'held'`)
	wantText(t, s.problems(t, nil), "run done: the journal is damaged: its data key is gone", "run held: the journal is damaged: its data key is gone")
}

func TestAHoldThatIsLiftedWithoutARecordIsNamed(t *testing.T) {
	s, _ := stocked(t)
	ctx, keeper := t.Context(), retention.New(s.journal, nil)
	before := must(s.journal.Store().Run(ctx, "done")).DataKey
	check(keeper.Hold(ctx, "done", lead("ana")))
	check(keeper.Release(ctx, "done", lead("ana")))
	if found := s.problems(t, nil); found != "" {
		t.Fatal(found)
	}
	check(keeper.Hold(ctx, "done", lead("ben")))
	s.exec(t, fmt.Sprintf(`UPDATE runs SET data_key = x'%x' WHERE id = 'done'`, before))
	wantText(t, s.problems(t, nil), "run done: ", "gone with no release")
	check(keeper.Hold(ctx, "done", lead("ben")))
	if found := s.problems(t, nil); found != "" {
		t.Fatal(found)
	}
}

func TestARemovedDecisionIsNamed(t *testing.T) {
	for name, decide := range map[string]func(e *reins.Engine, request string) (*reins.Info, error){
		"vote": func(e *reins.Engine, request string) (*reins.Info, error) {
			return e.Approve(t.Context(), request, lead("ana"))
		},
		"answer": func(e *reins.Engine, request string) (*reins.Info, error) {
			return e.Reject(t.Context(), request, lead("ana"))
		},
		"cancel": func(e *reins.Engine, _ string) (*reins.Info, error) {
			return e.Cancel(t.Context(), "removed", lead("ana"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := newShop(t), t.Context()
			flowless := must(reins.NewEngine(reins.Config{Journal: s.journal}))
			s.start(ctx, "removed")
			must(decide(flowless, must(s.Get(ctx, "removed")).Requests[0].ID))
			honest := must(s.from(t, s.image(t)))
			queued := honest.problems(t, nil)
			must(honest.Resume(ctx, "removed"))
			if found := queued + honest.problems(t, nil); found != "" {
				t.Fatal(found)
			}
			s.exec(t, `DELETE FROM signals; UPDATE requests SET state = 'pending'`)
			wantText(t, s.problems(t, nil), "run removed: ", "the "+name+" that was queued", "has been removed")
		})
	}
}

func TestEditedCountersAndIndexesAreNamed(t *testing.T) {
	s, _ := stocked(t)
	must(counter.Counter{Journal: s.journal, Name: "mail"}.Raise(t.Context(), 41))
	if found := s.problems(t, nil); found != "" {
		t.Fatal(found)
	}
	image := s.image(t)
	for statement, want := range map[string]string{
		`UPDATE counters SET total = total + (1 << 21)`: `the counter "sealed mail" was altered`,
		`UPDATE counters SET total = 99`:                `the counter "sealed mail" was altered`,
		`DELETE FROM counters`:                          `the counter "sealed mail" was deleted`,
		`UPDATE usage SET model_calls = 0`:              `step "clerk" were altered`,
		`DELETE FROM usage`:                             `step "clerk" were altered`,
		`DELETE FROM signals; UPDATE runs SET unique_key = NULL WHERE flow = 'reins.decision'`: "its subject's index does not give",
	} {
		changed := must(s.from(t, image))
		changed.exec(t, statement)
		wantText(t, changed.problems(t, nil), want)
	}
}

// A change to the file is caught, or else leaves every run's account as it was.
func TestRandomChangesToTheFile(t *testing.T) {
	s, ids := stocked(t)
	image, anchor := s.image(t), s.anchor(t)
	accounts := map[string]string{}
	for _, id := range ids {
		accounts[id] = asJSON(must(audit.Read(t.Context(), s.journal, id)))
	}
	random, caught := rand.New(rand.NewPCG(1, 6)), 0
	for range *trials {
		changed, at := slices.Clone(image), random.IntN(len(image))
		for image[at] == 0 && random.IntN(100) > 0 { // most of the file is free space
			at = random.IntN(len(image))
		}
		changed[at] ^= byte(1 + random.IntN(255))
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			c, err := s.from(t, changed)
			if err != nil || c.problems(t, anchor) != "" {
				caught++
				return
			}
			for _, id := range ids {
				r := must(audit.Read(t.Context(), c.journal, id))
				if got := asJSON(r); got != accounts[id] {
					t.Errorf("run %s has changed unnoticed:\n got %s\nwant %s", id, got, accounts[id])
				}
			}
		})
	}
	if t.Logf("%d of %d were caught", caught, *trials); caught < *trials/4 {
		t.Error("too few of the changes reached what is recorded")
	}
}

func TestAnActThatIsFiledUnderATenantVerifies(t *testing.T) {
	s := newShop(t)
	engine := must(reins.NewEngine(reins.Config{Journal: s.journal}))
	for _, tenant := range []string{"acme", "globex", ""} {
		act := reins.Act{Kind: "note", Name: "made", Subject: "the same"}
		must(reins.Internal(sibling.Key{}).File(reins.WithTenant(t.Context(), tenant), engine, act, sibling.Filing{}))
	}
	if problems := s.problems(t, s.anchor(t)); problems != "" {
		t.Error(problems)
	}
}
