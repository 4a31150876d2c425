package postgres

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	takeLease = `INSERT INTO reins_owners VALUES ($1, clock_timestamp(), $2) ON CONFLICT (id) DO UPDATE SET renewed = excluded.renewed`
	// renewLease also says whether its commit waits for a standby.
	renewLease = `INSERT INTO reins_owners AS o VALUES ($1, clock_timestamp(), $2, $3)
		ON CONFLICT (id) DO UPDATE SET renewed = excluded.renewed, renewals = greatest(o.renewals, excluded.renewals)
		RETURNING current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') <> 'local'`
	// leaseExpired does not count the time before the server was last up.
	leaseExpired = `greatest(renewed, pg_postmaster_start_time(), coalesce((SELECT since FROM reins_uptime), now())) + lease < now()`
)

// keepLease renews the lease and reaps expired ones until ctx ends. A renewal
// never waits for a reaping.
func (s *Store) keepLease(ctx context.Context) {
	toReap := make(chan []string)
	s.leasing.Go(func() {
		for expired := range toReap {
			s.reap(ctx, expired)
		}
	})
	s.leasing.Go(func() {
		defer close(toReap)
		s.renewLoop(ctx, toReap)
	})
}

func (s *Store) renewLoop(ctx context.Context, toReap chan<- []string) {
	lease := s.options.Lease
	lastRenewed := time.Now()
	var reapAfter time.Time
	ticks := time.Tick(lease / 5)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		attempt, cancel := context.WithTimeout(ctx, max(lease/3, time.Second))
		expired, err := s.renew(attempt)
		cancel()
		if ctx.Err() != nil {
			return
		}
		s.noteContact(err)
		if err != nil {
			continue
		}
		// What kept this Store from the server may have kept the others too, so they get time to renew.
		if time.Since(lastRenewed) > lease*7/10 {
			reapAfter = time.Now().Add(lease / 2)
		}
		lastRenewed = time.Now()
		if len(expired) > 0 && lastRenewed.After(reapAfter) {
			select {
			case toReap <- expired:
			default: // The reaper is busy, and the next renewal finds these owners again.
			}
		}
		s.writer.releaseAbandoned()
	}
}

// noteContact keeps track of outages by the results of renewals, and logs when one begins and ends.
func (s *Store) noteContact(err error) {
	switch since := s.downSince.Load(); {
	case err != nil && since == nil:
		s.downSince.Store(new(time.Now()))
		slog.Warn("the lease on the store cannot be renewed, so other processes may take over this one's runs", "error", s.explain(err))
	case err == nil && since != nil:
		s.downSince.Store(nil)
		slog.Info("the lease on the store is renewed again", "after", time.Since(*since).Round(time.Millisecond))
	}
}

// renew extends the lease, or takes a new one, and returns the owners whose own have run out.
func (s *Store) renew(ctx context.Context) (expired []string, err error) {
	s.renewals++
	b, this := new(pgx.Batch), renewal{number: s.renewals}
	b.Queue(renewLease, s.owner, s.options.Lease, this.number).QueryRow(into(&this.synchronous))
	b.Queue(`INSERT INTO reins_uptime (since) VALUES (now()) ON CONFLICT DO NOTHING`)
	b.Queue(`SELECT array_agg(id) FROM reins_owners WHERE ` + leaseExpired).QueryRow(into(&expired))
	err = s.writePool.SendBatch(ctx, b).Close()
	if err == nil {
		s.renewed.Store(&this)
	}
	return expired, err
}

// reap frees the runs of owners whose leases have run out. What fails here is
// found again at the next renewal.
func (s *Store) reap(ctx context.Context, owners []string) {
	ctx, cancel := context.WithTimeout(ctx, maxRetryTime)
	defer cancel()
	for _, owner := range owners {
		// The idle timeout misses a process that froze halfway through sending a statement.
		_, _ = s.writePool.Exec(ctx, endSessions+`AND EXISTS (SELECT FROM reins_owners WHERE id = $2 AND `+leaseExpired+`)`, sessionPrefix+owner, owner)
		_ = pgx.BeginFunc(ctx, s.writePool, func(tx pgx.Tx) error {
			deleted, err := tx.Exec(ctx, `DELETE FROM reins_owners WHERE id = $1 AND `+leaseExpired, owner)
			if err != nil || deleted.RowsAffected() == 0 {
				return err
			}
			// An owner that comes back needs its receipt, for as long as it goes on trying.
			if _, err := tx.Exec(ctx, `DELETE FROM reins_receipts WHERE owner IN (SELECT owner FROM reins_receipts
				WHERE written < now() - interval '1 day' AND owner NOT IN (SELECT id FROM reins_owners) FOR UPDATE SKIP LOCKED)`); err != nil {
				return err
			}
			return s.freeRunsOf(ctx, tx, owner)
		})
	}
}

// endLease ends this Store's lease.
func (s *Store) endLease(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.writePool, func(tx pgx.Tx) error {
		b := new(pgx.Batch)
		b.Queue(`DELETE FROM reins_receipts WHERE owner = $1`, s.owner)
		b.Queue(`DELETE FROM reins_owners WHERE id = $1`, s.owner)
		if err := tx.SendBatch(ctx, b).Close(); err != nil {
			return err
		}
		return s.freeRunsOf(ctx, tx, s.owner)
	})
}

// freeRunsOf releases the runs of an owner whose row tx has deleted, and counts
// its loss against them.
func (s *Store) freeRunsOf(ctx context.Context, tx pgx.Tx, owner string) error {
	var suspects []*suspect
	rows, _ := tx.Query(ctx, `UPDATE reins_runs SET owner = NULL
		WHERE key = ANY (ARRAY(SELECT key FROM reins_runs WHERE owner = $1 ORDER BY id FOR UPDATE))
		RETURNING `+wakeupColumns+`, key, crashes, blamed`, owner)
	wakeups, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (w Wakeup, err error) {
		held := new(suspect)
		suspects = append(suspects, held)
		err = row.Scan(append(w.fields(), &held.key, &held.Crashes, &held.Blamed)...)
		return w, err
	})
	if err != nil {
		return err
	}
	if err := countCrash(ctx, tx, suspects); err != nil {
		return err
	}
	if err := s.options.wake(ctx, tx, wakeups); err != nil || s.options.Lost == nil {
		return err
	}
	return s.options.Lost(ctx, tx, owner)
}
