package retention

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// removals repeats in the backup each removal that only the replaced store has a proof
// of. Those runs left no tombstone there, so nothing else would keep them from coming back.
func (c *carrying) removals(ctx context.Context) error {
	theirs := c.from.journal.Ledger()
	if err := theirs.Update(ctx); err != nil {
		c.missed(err)
	}
	if theirs.Proofs() == 0 {
		return nil
	}
	have := map[[sha256.Size]byte]bool{}
	for p, err := range c.journal.Proofs(ctx, nil) {
		if err != nil {
			return fmt.Errorf("the replaced store's removals cannot be carried over: %w", err)
		}
		have[p.Summary()] = true
	}
	placeholders, err := c.holdPlaces(ctx, theirs)
	if err != nil {
		return err
	}
	byProof := map[int64][]string{}
	for row, err := range c.engine.Runs(ctx, journal.RunFilter{}) {
		if err != nil {
			return err
		}
		if t, found := theirs.Find(row.ID); found {
			byProof[t.Proof] = append(byProof[t.Proof], row.ID)
		}
	}
	for p, err := range c.from.journal.Proofs(ctx, nil) {
		if err != nil {
			break // It has been reported above.
		}
		if have[p.Summary()] {
			continue
		}
		if err := c.adopt(ctx, p, theirs, byProof[p.Seq]); err != nil {
			return err
		}
	}
	c.Removed -= placeholders
	c.Lost += placeholders
	return c.sweep(ctx, time.Now())
}

// holdPlaces stores an empty run for each kept stub whose run began after the backup, and
// counts them. Removing that run then leaves the stub that its proof calls for.
func (c *carrying) holdPlaces(ctx context.Context, theirs *journal.Ledger) (count int, _ error) {
	for after := ""; ; {
		stubs, err := c.from.journal.Store().Stubs(ctx, after, batchSize)
		if err != nil {
			c.missed(err)
		}
		if len(stubs) == 0 {
			return count, nil
		}
		var writes errgroup.Group // Writes that are made together share a sync.
		for _, stub := range stubs {
			after = stub.ID
			t, _ := theirs.Find(stub.ID)
			if _, err := c.journal.Store().Run(ctx, stub.ID); !t.Kept || !errors.Is(err, journal.ErrNotFound) {
				continue
			}
			if !reins.IsAct(stub) {
				count++
			}
			writes.Go(func() error {
				w := c.journal.Create(journal.Header{ID: stub.ID, Tenant: stub.Tenant, Flow: stub.Flow, Created: stub.Created})
				w.Add(journal.Entry{Kind: string(reins.RunStarted), Time: stub.Created}, journal.Index{})
				_, err := w.Release(ctx, endOf(stub), false, journal.ReleaseNow)
				return err
			})
		}
		if err := writes.Wait(); err != nil {
			return count, err
		}
	}
}

// endOf returns how a removed run ended, as far as its stub tells, if it has one.
func endOf(stub journal.Run) *journal.Summary {
	if !stub.Status.Ended() {
		return &journal.Summary{Status: journal.Cancelled, Updated: time.Now()}
	}
	return &journal.Summary{Status: stub.Status, Outcome: stub.Outcome, Code: stub.Code, Updated: time.Now()}
}

// adopt erases and removes the backup's runs that one proof lists.
func (c *carrying) adopt(ctx context.Context, p *journal.Proof, theirs *journal.Ledger, ids []string) error {
	var erasures []journal.Erasure
	refusals := map[string]error{}
	for _, id := range ids {
		e, err := c.erasuresFor(ctx, id)
		erasures, refusals[id] = append(erasures, e...), err
	}
	if _, err := c.journal.EraseAll(ctx, erasures); err != nil {
		return err
	}
	var runs []journal.Removable
	var spared []string
	for _, id := range ids {
		var run journal.Removable
		err := refusals[id]
		if err == nil {
			run, err = c.journal.Removable(ctx, id)
		}
		if errors.Is(err, journal.ErrDamaged) || errors.Is(err, errNamesake) {
			c.missed(fmt.Errorf("the removal of a run: %w", err))
			spared = append(spared, id)
			continue
		}
		if err != nil {
			return err
		}
		t, _ := theirs.Find(id)
		run.Keep = t.Kept
		runs = append(runs, run)
		if !reins.IsAct(run.Run()) {
			c.Removed++
		}
	}
	return c.journal.AdoptProof(ctx, p, runs, spared)
}

var errNamesake = errors.New("the replaced store removed another run with that id")

// erasuresFor returns the erasure that must come before a run's removal, if one must.
func (c *carrying) erasuresFor(ctx context.Context, id string) ([]journal.Erasure, error) {
	is, err := c.journal.Store().Run(ctx, id)
	if err != nil {
		return nil, err
	}
	stub, err := c.from.journal.Store().Run(ctx, id)
	switch {
	case err == nil && !stub.Created.Equal(is.Created): // An id can be chosen again after a restore.
		return nil, fmt.Errorf("run %s: %w", id, errNamesake)
	case is.Erased() || reins.IsAct(is) && !isData(is):
		return nil, nil
	}
	if _, err := c.journal.SetHold(ctx, id, false); err != nil {
		return nil, err
	}
	e, err := c.erasable(ctx, journal.Run{ID: id, Summary: *endOf(stub)})
	if err != nil {
		return nil, err
	}
	return []journal.Erasure{e}, nil
}
