package postgres

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// groupLocks is how many locks the groups share, since the server has room for only so many.
const groupLocks = 256

// Enlist implements [journal.Store].
func (s *Store) Enlist(ctx context.Context, e journal.Enlistment) ([][]journal.Member, error) {
	run, err := s.runKey(ctx, e.Run)
	if err != nil {
		return nil, err
	}
	return withRetry(ctx, s, func(ctx context.Context) ([][]journal.Member, error) {
		q := new(pgx.Batch) // A batch of statements is one transaction.
		lockGroups(q, e.Groups)
		earlier := make([][]journal.Member, len(e.Groups))
		for i, group := range e.Groups {
			q.Queue(`INSERT INTO reins_members SELECT coalesce(max(place), 0) + 1, $2, $3, $1 FROM reins_members WHERE name = $1
				ON CONFLICT (run, name) DO NOTHING`, group, run, e.Time.UnixMicro())
			var m journal.Member
			q.Queue(`SELECT (SELECT id FROM reins_holders WHERE key = run), joined FROM (SELECT * FROM reins_members
				WHERE name = $1 AND place < (SELECT place FROM reins_members WHERE run = $2 AND name = $1)
				ORDER BY place DESC LIMIT $3) newest ORDER BY place`, group, run, rowLimit(e.Limit),
			).Query(each(func() { earlier[i] = append(earlier[i], m) }, &m.Run, (*microseconds)(&m.Joined)))
		}
		return earlier, s.pool.SendBatch(ctx, q).Close()
	})
}

// lockGroups takes the groups' locks in order.
func lockGroups(q *pgx.Batch, names [][]byte) {
	locks := column(names, func(name []byte) uint32 { return crc32.ChecksumIEEE(name) % groupLocks })
	slices.Sort(locks)
	for _, lock := range slices.Compact(locks) {
		q.Queue(lockGroup, lock)
	}
}

// saveMembers puts the new runs in their groups.
func (c *changes) saveMembers(q *pgx.Batch) {
	var names [][]byte
	var runs, times []int64
	for _, state := range c.created {
		for _, name := range state.create.Groups {
			names, runs, times = append(names, name), append(runs, state.key), append(times, state.create.Created.UnixMicro())
		}
	}
	if names == nil {
		return
	}
	lockGroups(q, names)
	q.Queue(`INSERT INTO reins_members SELECT row_number() OVER (PARTITION BY name ORDER BY run) + coalesce((
			SELECT place FROM reins_members WHERE name BETWEEN u.name AND u.name ORDER BY name DESC, place DESC LIMIT 1), 0), run, joined, name
		FROM (SELECT DISTINCT * FROM unnest($1::bytea[], $2::bigint[], $3::bigint[]) listed (name, run, joined)) u`, names, runs, times)
}

// Followers implements [journal.Store].
func (s *Store) Followers(ctx context.Context, run string) ([]string, error) {
	return queryRows(ctx, s, oneColumn[string], `SELECT DISTINCT follower.id FROM reins_runs AS own
		JOIN reins_members AS mine ON mine.run = own.key
		JOIN reins_members AS later ON later.name = mine.name AND later.place > mine.place
		JOIN reins_runs AS follower ON follower.key = later.run
		WHERE own.id = $1 ORDER BY follower.id`, searchArg(run))
}
