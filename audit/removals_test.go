package audit_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/audit"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/retention"
)

// remove erases some runs, and then removes all that are erased under one proof.
func (s *shop) remove(t testing.TB, ids ...string) {
	t.Helper()
	for _, id := range ids {
		check(s.journal.Erase(t.Context(), id))
	}
	must(retention.New(s.journal, nil).Prune(t.Context(), retention.PruneOptions{RemoveAfter: time.Hour, Now: time.Now().Add(2 * time.Hour)}))
}

func (s *shop) finish(t testing.TB, ids ...string) {
	for _, id := range ids {
		s.start(t.Context(), id)
		s.approve(t.Context(), s.Engine, id, "ana", "bob")
	}
}

func TestAnAnchorTellsRemovalFromDeletion(t *testing.T) {
	s, _ := stocked(t)
	s.finish(t, "second", "lingering")
	old, before := s.image(t), s.anchor(t)
	s.remove(t)
	between := s.anchor(t)
	s.remove(t, "second")
	check(s.journal.Erase(t.Context(), "lingering"))
	image, after := s.image(t), s.anchor(t)
	anchors := map[string][]byte{"before": before, "between": between, "after": after}
	for when, anchor := range anchors {
		if found := s.problems(t, anchor); found != "" {
			t.Fatalf("against the anchor from %s: %s", when, found)
		}
	}

	// A fork has the same key, and has removed a run that is alive here.
	fork, former := must(s.from(t, old)), must(s.from(t, old))
	fork.remove(t, "done")
	const lastProofs = `DELETE FROM proofs WHERE seq > 1; DELETE FROM stubs WHERE proof > 1;`
	for name, c := range map[string]struct{ sql, want string }{
		"a live run deleted":    {`DELETE FROM runs WHERE id = 'done'`, "run done: the journal is damaged: it is in the anchor"},
		"an erased run deleted": {`DELETE FROM runs WHERE id = 'lingering'`, "run lingering: the journal is damaged: it is in the anchor"},
		"a run passed off as removed": {`INSERT INTO stubs SELECT key, id, flow, created, status, outcome, code, unique_key, 1, NULL, tenant FROM runs WHERE id = 'done';
			DELETE FROM runs WHERE id = 'done'`, "run done: the journal is damaged: it is marked as removed, and no proof"},
		"the first proof deleted": {`DELETE FROM proofs WHERE seq = 1`, "proof of removal 1: the journal is damaged: it is missing"},
		"the last proofs deleted": {lastProofs, "deleted"},
		"a proof edited":          {`UPDATE proofs SET data = unhex(substr(hex(data), 1, 100) || '0123456789AB' || substr(hex(data), 113)) WHERE seq = 1`, "did not sign it"},
		"a proof cut short":       {`UPDATE proofs SET data = x'01' WHERE seq = 1`, "did not sign it"},
		"a proof replayed":        {`INSERT INTO proofs SELECT (SELECT max(seq) + 1 FROM proofs), data FROM proofs WHERE seq = 1`, "did not sign it under that number"},
		"a proof from a fork": {`ATTACH '` + fork.path + `' AS fork; REPLACE INTO proofs SELECT * FROM fork.proofs WHERE seq = 1;
			DELETE FROM runs WHERE id = 'done'`, "does not follow from the one before"},
		"a kept stub deleted": {`DELETE FROM stubs WHERE id = 'erased'`, "1 were deleted"},
		"a removed run put back": {`ATTACH '` + former.path + `' AS old; DELETE FROM stubs WHERE id = 'second';
			INSERT INTO runs SELECT * FROM old.runs WHERE id = 'second';
			INSERT INTO places SELECT place, -record, fingerprint FROM old.places WHERE place >> 32 = (SELECT key FROM old.runs WHERE id = 'second');
			INSERT INTO records SELECT -key, data FROM old.records`, "run second: the journal is damaged: proof"},
	} {
		t.Run(name, func(t *testing.T) {
			changed := must(s.from(t, image))
			changed.exec(t, c.sql)
			for _, anchor := range anchors {
				wantText(t, changed.problems(t, anchor), c.want)
			}
		})
	}
}

func TestRemovalDoesNotCoverUpARollback(t *testing.T) {
	s, _ := stocked(t)
	old := s.image(t)
	s.approve(t.Context(), s.Engine, "waiting", "ana", "bob")
	anchor := s.anchor(t)
	s = must(s.from(t, old))
	s.approve(t.Context(), s.Engine, "waiting", "eve", "mal")
	s.remove(t, "waiting")
	wantText(t, s.problems(t, anchor), "run waiting: the journal is damaged: the records that were removed are not those in the anchor")
}

func TestADamagedRunIsNotRemoved(t *testing.T) {
	s, _ := stocked(t)
	s.exec(t, `UPDATE runs SET data_key = zeroblob(72) WHERE id = 'done'`)
	s.remove(t)
	wantText(t, s.problems(t, nil), "run done: ", "did not sign its tombstone")
}

func TestABundleOutlastsItsRunAndAForgedStubDoesNotPass(t *testing.T) {
	s, _ := stocked(t)
	bundle, key := s.export(t, "done", true), audit.KeyOf(s.journal)
	s.remove(t, "done")
	must(audit.OpenBundle(t.Context(), bundle, &key))
	_, _, err := audit.Export(t.Context(), s.journal, "done", false)
	wantErr(t, err, "its rows have been removed")
	s.exec(t, `UPDATE stubs SET id = 'other' WHERE id = 'done'`)
	if err := s.Verify(t.Context(), "other"); !errors.Is(err, journal.ErrDamaged) {
		t.Errorf("a forged stub gives %v", err)
	}
}

// The first release wrote both the store and the anchor.
func TestAnAnchorOfTheFirstReleaseOutlastsARemoval(t *testing.T) {
	s := &shop{master: must(journal.KeyFile("testdata/first-release/master.key").MasterKey(false))}
	s = must(s.from(t, must(os.ReadFile("testdata/first-release/reins.db"))))
	anchor := must(os.ReadFile("testdata/first-release/anchor"))
	s.remove(t, "alive")
	res := must(audit.Verify(t.Context(), s.journal, audit.Options{Against: must(audit.OpenAnchor(anchor, audit.KeyOf(s.journal)))}))
	if res.Failed != 0 || res.RemovedSince != 2 {
		t.Errorf("got %+v", res)
	}
	s.exec(t, `DELETE FROM runs WHERE id = 'stays'`)
	if found := s.problems(t, anchor); !strings.HasPrefix(found, "run stays: ") || strings.Count(found, "\n") != 1 {
		t.Error(found)
	}
}
