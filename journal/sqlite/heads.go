package sqlite

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/reins/reins/journal"
)

// Heads implements [journal.Store]. Records and signals get rising keys, except that a
// record's key can be used again once a Sweep has deleted it. So these numbers tell
// whether any head can have moved.
func (s *Store) Heads(ctx context.Context, runs []string, since string) (heads map[string]journal.Head, revision string, err error) {
	heads, err = read(ctx, s, func(c *conn) (map[string]journal.Head, error) {
		last := c.one(`SELECT (SELECT max(key) FROM records), (SELECT max(id) FROM signals), (SELECT count(*) FROM signals),
			(SELECT max(seq) FROM proofs), (SELECT total FROM counters WHERE name = ?)`, sweepCounter)
		revision = fmt.Sprint(last.int(0), last.int(1), last.int(2), last.int(3), last.int(4))
		if revision == since {
			return nil, nil
		}
		ids, err := json.Marshal(runs)
		if err != nil {
			return nil, err
		}
		found := make(map[string]journal.Head, len(runs))
		for r := range c.query(`SELECT runs.id, `+headPlace+`, (SELECT max(id) FROM signals WHERE run = runs.id)
			FROM json_each(?) AS wanted CROSS JOIN runs ON runs.id = wanted.value`, string(ids)) {
			found[r.text(0)] = journal.Head{Seq: r.int(1) & maxSeq, Signal: r.int(2)}
		}
		return found, nil
	})
	return heads, revision, err
}

// Size implements [journal.Store]. SQLite takes a blob's length from its row's header.
func (s *Store) Size(ctx context.Context, run string, after int64, limit int) (int64, error) {
	r, err := s.queryRow(ctx, `SELECT sum(size) FROM (SELECT length(data) AS size FROM runs CROSS JOIN places CROSS JOIN records ON records.key = record
		WHERE id = ? AND place > (runs.key << 32) + ? AND place < (runs.key + 1) << 32 ORDER BY place LIMIT +?)`,
		run, min(max(after, 0), maxSeq), rowLimit(limit))
	return r.int(0), err
}
