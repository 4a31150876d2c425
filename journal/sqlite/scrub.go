package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/reins/reins/journal"
)

// scrubTimeout is how long Scrub waits for reads in progress to leave the log.
const scrubTimeout = 3 * time.Second

// Scrub implements [journal.Store].
//
// With secure_delete SQLite zeroes the rows and pages that it frees. That leaves
// two places: the log, and the unused middle of a page that it has rebuilt while
// balancing a tree, which keeps copies of the rows that were there before.
func (s *Store) Scrub(ctx context.Context) error {
	due, err := s.queryRow(ctx, `SELECT due FROM scrubs WHERE due > done`)
	if due == nil {
		return err
	}
	err = s.writer.do(ctx, func(t *tx) error {
		t.zeroGaps("runs")
		t.zeroGaps("constants")
		// The messages that an erased run took were sealed under a key that stays.
		t.zeroGaps("messages")
		t.zeroGaps("signals")
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.emptyLog(ctx); err != nil {
		return err
	}
	return s.writer.do(ctx, func(t *tx) error {
		t.exec(`UPDATE scrubs SET done = max(done, ?)`, due.int(0))
		return nil
	})
}

// zeroGaps clears the space between the cell pointers and the cells on each of a
// table's pages. The layout is that of https://sqlite.org/fileformat2.html#b_tree_pages.
// Unlike VACUUM it does not copy the records, which are most of the file.
func (t *tx) zeroGaps(table string) {
	headers := map[int64]int{} // by page
	for r := range t.query(`SELECT pageno, iif(pagetype = 'leaf', 8, 12) FROM dbstat
		WHERE name = ? AND pagetype IN ('leaf', 'internal')`, table) {
		headers[r.int(0)] = int(r.int(1))
	}
	for number, header := range headers {
		page := t.one(`SELECT data FROM sqlite_dbpage WHERE pgno = ?`, number).bytes(0)
		if t.err != nil {
			return
		}
		from := header + 2*int(binary.BigEndian.Uint16(page[3:]))
		to := cmp.Or(int(binary.BigEndian.Uint16(page[5:])), 1<<16)
		if from > to || to > len(page) {
			t.fail(fmt.Errorf("page %d is damaged; restore the file from a backup", number))
			return
		}
		if gap := page[from:to]; bytes.Count(gap, []byte{0}) < len(gap) {
			clear(gap)
			t.exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, page, number)
		}
	}
}

// emptyLog moves the log into the file and cuts it to nothing.
func (s *Store) emptyLog(ctx context.Context) (err error) {
	// Writers wait while a checkpoint does, so each attempt is short.
	c, err := connect(s.path, "busy_timeout=100", "synchronous=FULL")
	if err != nil {
		return explain(s.path, err)
	}
	defer func() { err = errors.Join(err, c.close()) }()
	queue := locks{dir: s.writer.tx.locks.dir}
	for start := time.Now(); ; time.Sleep(turnLength) {
		blocked := false
		err := queue.inTurn(func() error {
			blocked = c.one(`PRAGMA wal_checkpoint(TRUNCATE)`).int(0) != 0
			return c.takeErr()
		})
		if err != nil || !blocked {
			return explain(s.path, err)
		}
		if ctx.Err() != nil || time.Since(start) > scrubTimeout {
			return fmt.Errorf("%w: a long read, such as a backup, is using %s-wal", journal.ErrLingering, s.path)
		}
	}
}
