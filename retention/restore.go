package retention

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/counter"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// Verify checks every run and the proofs of removal, tells damaged of each failure, and
// counts the runs other than acts.
func (k *Keeper) Verify(ctx context.Context, damaged func(error)) (runs int, _ error) {
	for row, err := range k.engine.Runs(ctx, journal.RunFilter{}) {
		if err == nil {
			err = k.engine.Verify(ctx, row.ID)
		}
		if errors.Is(err, journal.ErrDamaged) {
			damaged(err)
		} else if err != nil && !errors.Is(err, journal.ErrErased) {
			return runs, err
		}
		if !reins.IsAct(row) {
			runs++
		}
	}
	ledger := k.journal.Ledger()
	err := ledger.Update(ctx)
	if err == nil {
		err = ledger.CheckStubs(ctx)
	}
	if errors.Is(err, journal.ErrDamaged) {
		damaged(err)
		return runs, nil
	}
	return runs, err
}

// Carried counts what the store that a backup replaces knew and the backup did not.
type Carried struct {
	Erased   int `json:"erased"`              // It counts the runs that are erased again.
	Removed  int `json:"removed,omitempty"`   // It counts the runs that are removed again.
	Holds    int `json:"holds"`               // It counts the holds that are placed or released again.
	Acts     int `json:"acts"`                // It counts the acts that are copied over.
	Memories int `json:"memories,omitempty"`  // It counts the memories that are copied over.
	Lost     int `json:"lost"`                // It counts the runs begun since, which are not copied.
	LostHeld int `json:"lost_held,omitempty"` // It counts those of them that are on legal hold.
}

// CarryOver applies to a backup, which is not yet live, the erasures, removals, holds and
// acts that the store it replaces has gained since. It tells missed of each thing
// that either store is too damaged to give or take, and goes on.
func (k *Keeper) CarryOver(ctx context.Context, replaced *journal.Journal, missed func(error)) (Carried, error) {
	if !k.journal.PublicKey().Equal(replaced.PublicKey()) {
		missed(errors.New("the backup is of another store"))
		return Carried{}, nil
	}
	c := &carrying{Keeper: k, from: New(replaced, nil), missed: missed, removed: k.journal.Ledger()}
	if err := c.removals(ctx); err != nil {
		return c.Carried, err
	}
	if err := c.removed.Update(ctx); err != nil && !errors.Is(err, journal.ErrDamaged) { // Verify reports the backup's damage.
		return c.Carried, err
	}
	for was, err := range c.from.engine.Runs(ctx, journal.RunFilter{}) {
		if err != nil {
			missed(err)
		} else if err := c.run(ctx, was); err != nil {
			return c.Carried, err
		}
	}
	if err := errors.Join(ctx.Err(), c.flush(ctx)); err != nil {
		return c.Carried, err
	}
	for _, row := range slices.Backward(c.acts) { // Their order says which came last.
		adopt := c.adoptAct
		if isMemory(row) {
			adopt = c.adoptMemory
		}
		if err := adopt(ctx, row); err != nil {
			return c.Carried, err
		}
	}
	return c.Carried, k.journal.Store().Scrub(ctx)
}

func (c *carrying) adoptAct(ctx context.Context, row journal.Run) error {
	if _, err := c.from.engine.Get(ctx, row.ID); err != nil {
		c.missed(err)
		return nil
	}
	c.Acts++
	return reins.Internal(sibling.Key{}).AdoptAct(ctx, c.engine, c.from.engine, row.ID)
}

// adoptMemory copies a memory that was written after the backup. What it replaced has
// been erased again, so without it the key would have no text at all.
func (c *carrying) adoptMemory(ctx context.Context, row journal.Run) error {
	v, err := memories.Read(ctx, c.from.engine, row)
	if err != nil {
		c.missed(err)
		return nil
	}
	c.Memories++
	return memories.Store{Engine: c.engine, Journal: c.journal}.Adopt(ctx, v, row)
}

// A carrying is one CarryOver in progress.
type carrying struct {
	*Keeper
	Carried
	from    *Keeper
	missed  func(error)
	removed *journal.Ledger // It is the backup's own.
	acts    []journal.Run   // The newest is first.
	doomed  []journal.Erasure
}

// run brings one run into line with its row in the replaced store.
func (c *carrying) run(ctx context.Context, was journal.Run) error {
	if _, gone := c.removed.Find(was.ID); gone {
		return nil // The backup is the newer of the two.
	}
	is, err := c.journal.Store().Run(ctx, was.ID)
	switch absent := errors.Is(err, journal.ErrNotFound); {
	case absent && slices.Contains([]string{reins.ActFlow(sibling.ReceiptKind), reins.ActFlow(counter.Kind)}, was.Flow):
		return nil // These vouch for a queued decision or a counter, which the backup does not have.
	case absent && (isThread(was) || was.Erased() && isMemory(was)):
		return nil // A thread that began after the backup is lost with its turns.
	case absent && reins.IsAct(was):
		c.acts = append(c.acts, was)
		return nil
	case absent, err == nil && !is.Created.Equal(was.Created): // An id can be chosen again after a restore.
		c.Lost++
		if was.Held() {
			c.LostHeld++
			c.missed(fmt.Errorf("run %s is on legal hold, and only the replaced store has it", was.ID))
		}
		return nil
	case err == nil && (!is.Status.Ended() || is.Status == reins.Failed && !is.Erased()) && was.Seq > is.Seq && !was.Erased():
		if err := c.parkBehind(ctx, was); err != nil {
			return err
		}
	}
	if err != nil || is.Erased() || !was.Erased() && was.Held() == is.Held() {
		return err
	}
	// A true tombstone is honoured even if the records under it are damaged.
	if _, err := c.from.journal.Erasable(ctx, was.ID); !isVerdict(err) && (!c.from.entombed(was) || !was.Status.Ended()) {
		c.missed(err)
		return nil
	}
	_, err = c.journal.SetHold(ctx, was.ID, was.Held())
	if err == nil && was.Erased() {
		err = c.doom(ctx, was)
	} else if err == nil {
		c.Carried.Holds++
	}
	if errors.Is(err, journal.ErrDamaged) {
		c.missed(err)
		return nil
	}
	return err
}

// parkBehind parks a run that went further after the backup, and says how far.
func (c *carrying) parkBehind(ctx context.Context, was journal.Run) error {
	later, err := c.from.engine.Get(ctx, was.ID)
	if err != nil {
		c.missed(err)
		return nil
	}
	since := strings.TrimSpace(fmt.Sprintf("after that this run went on to be %s %s", later.Status, later.Outcome))
	if len(later.Effects) > 0 {
		since += ", having carried out " + strings.Join(later.Effects, ", ")
	}
	if err := reins.Internal(sibling.Key{}).ParkRestored(ctx, c.engine, was.ID, since); !errors.Is(err, journal.ErrDamaged) {
		return err
	}
	return nil
}

// isVerdict reports whether Erasable has found a run to be as it was written.
func isVerdict(err error) bool {
	return err == nil || errors.Is(err, journal.ErrErased) || errors.Is(err, journal.ErrHeld) || errors.Is(err, journal.ErrNotEnded)
}

// erasable checks a run for erasure. One that the backup has unfinished first gets
// the end that it went on to have.
func (c *carrying) erasable(ctx context.Context, was journal.Run) (journal.Erasure, error) {
	e, err := c.journal.Erasable(ctx, was.ID)
	if errors.Is(err, journal.ErrNotEnded) {
		err = c.end(ctx, was)
		if err == nil {
			e, err = c.journal.Erasable(ctx, was.ID)
		}
	}
	return e, err
}

// doom queues a run for erasure.
func (c *carrying) doom(ctx context.Context, was journal.Run) error {
	e, err := c.erasable(ctx, was)
	if err != nil {
		return err
	}
	c.doomed = append(c.doomed, e)
	if len(c.doomed) < batchSize {
		return nil
	}
	return c.flush(ctx)
}

func (c *carrying) end(ctx context.Context, was journal.Run) error {
	r, err := c.journal.Read(ctx, was.ID)
	if err != nil {
		return err
	}
	w, err := r.Claim(ctx, func(entries iter.Seq2[journal.Entry, error]) error {
		for _, err := range entries {
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		_, err = w.Release(ctx, &was.Summary, false, journal.ReleaseNow)
	}
	return err
}

func (c *carrying) flush(ctx context.Context) error {
	_, err := c.journal.EraseAll(ctx, c.doomed) // Nothing else writes to the copy.
	c.Erased += len(count(c.doomed).Runs)
	c.doomed = c.doomed[:0]
	return err
}

// ParkUnfinished parks, as [reins.ErrRestored], every run of a backup that has
// not ended, and counts them. It passes over a damaged one, which nothing opens.
func (k *Keeper) ParkUnfinished(ctx context.Context) (parked int, _ error) {
	// The parked come first, so that each run is met once.
	for _, status := range []reins.Status{reins.Parked, reins.Waiting, reins.Running} {
		for row, err := range k.engine.Runs(ctx, journal.RunFilter{Status: status}) {
			if err != nil {
				return parked, err
			}
			if err := reins.Internal(sibling.Key{}).ParkRestored(ctx, k.engine, row.ID, ""); err == nil {
				parked++
			} else if !errors.Is(err, journal.ErrDamaged) {
				return parked, fmt.Errorf("cannot park run %s: %w", row.ID, err)
			}
		}
	}
	return parked, nil
}
