package chat

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A Page selects turns of a thread. The zero value means all.
type Page struct {
	// Before is the id of the oldest turn that the caller already has.
	Before string
	// Limit keeps only the newest turns; 0 means no limit.
	Limit int
}

// Read returns the turns of the thread that has a name, oldest first. It has those that failed
// or were cancelled, and for a branch those that it shares with its source. It leaves
// out erased turns, and fails with [journal.ErrNotFound] if there is no such thread.
func Read(ctx context.Context, engine *reins.Engine, thread string, page Page) ([]Turn, error) {
	t, err := engine.Thread(ctx, thread)
	if err != nil {
		return nil, err
	}
	turns, reached := []Turn{}, page.Before == ""
	for row, err := range rowsOf(ctx, engine, t.ID, "") {
		if err != nil {
			return nil, err
		}
		if !reached || row.LeftBehind {
			reached = reached || row.ID == page.Before
			continue
		}
		turn, err := readTurn(ctx, engine, row, 0)
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
		if len(turns) == page.Limit {
			break
		}
	}
	if !reached {
		return nil, fmt.Errorf("turn %.130s: %w", page.Before, journal.ErrNotFound)
	}
	slices.Reverse(turns)
	return turns, nil
}

func rowsOf(ctx context.Context, engine *reins.Engine, thread, after string) iter.Seq2[sibling.TurnRow, error] {
	return reins.Internal(sibling.Key{}).Turns(ctx, engine, thread, after)
}

// isGone reports whether a turn has been erased since it was listed.
func isGone(err error) bool {
	return errors.Is(err, journal.ErrErased) || errors.Is(err, journal.ErrNotFound)
}

// readTurn returns a turn as it stood after some events or, with 0, as it stands.
func readTurn(ctx context.Context, engine *reins.Engine, row sibling.TurnRow, events int) (Turn, error) {
	reader := NewReader(row.ID)
	for e, err := range engine.Events(ctx, row.ID, reins.Watch{}) {
		if err == nil {
			_, err = reader.Add(e)
		}
		if err != nil {
			return Turn{}, err
		}
		if e.Index == events {
			break
		}
	}
	turn := reader.Turn()
	return turn, checkBelongs(&turn, row)
}

func checkBelongs(turn *Turn, row sibling.TurnRow) error {
	if !slices.Contains(row.Threads, turn.thread) {
		return fmt.Errorf("run %s: %w: it is indexed as a turn of a thread that it is not in", row.ID, journal.ErrDamaged)
	}
	return nil
}
