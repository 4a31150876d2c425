package sqlite

import (
	"context"
	"slices"
	"time"

	"github.com/reins/reins/journal"
)

// Enlist implements [journal.Store].
func (s *Store) Enlist(ctx context.Context, e journal.Enlistment) ([][]journal.Member, error) {
	return commitValue(ctx, s.writer, func(t *tx) ([][]journal.Member, error) {
		state := t.runState(e.Run)
		if state == nil {
			return nil, journal.ErrNotFound
		}
		earlier := make([][]journal.Member, len(e.Groups))
		for i, group := range e.Groups {
			earlier[i] = t.enlist(state.key, group, &e)
		}
		return earlier, nil
	})
}

// join puts a run in a group that it is not yet in, and returns its place there.
func (t *tx) join(run int64, group []byte, at time.Time) (place int64) {
	place = t.one(`SELECT place FROM members WHERE run = ? AND name = ?`, run, group).int(0)
	if place == 0 {
		place = t.one(`SELECT max(place) FROM members WHERE name = ?`, group).int(0) + 1
		t.exec(`INSERT OR FAIL INTO members VALUES (?,?,?,?)`, group, place, run, micros(at))
	}
	return place
}

func (t *tx) enlist(run int64, group []byte, e *journal.Enlistment) (earlier []journal.Member) {
	place := t.join(run, group, e.Time)
	if place == 1 {
		return nil
	}
	for r := range t.query(`SELECT coalesce((SELECT id FROM runs WHERE key = run), (SELECT id FROM stubs WHERE key = run)) AS member, joined FROM members
		WHERE name = ? AND place < ? AND member NOT NULL ORDER BY place DESC LIMIT +?`, group, place, rowLimit(e.Limit)) {
		earlier = append(earlier, journal.Member{Run: r.text(0), Joined: r.time(1)})
	}
	slices.Reverse(earlier)
	return earlier
}

// Followers implements [journal.Store].
func (s *Store) Followers(ctx context.Context, run string) ([]string, error) {
	const followers = `SELECT DISTINCT follower.id FROM runs AS own
		CROSS JOIN members AS mine ON mine.run = own.key
		CROSS JOIN members AS later ON later.name = mine.name AND later.place > mine.place
		CROSS JOIN runs AS follower ON follower.key = later.run
		WHERE own.id = ? ORDER BY follower.id`
	return queryRows(ctx, s, func(r row) string { return r.text(0) }, followers, run)
}
