package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// A Wakeup asks for a run to be advanced.
type Wakeup struct {
	Run, Flow string
	Version   int  // see [journal.Run.CurrentVersion]
	Portable  bool // see [journal.Create]
	Priority  int
	Created   time.Time // of the run; zero if it is new or not known
	At        time.Time // zero for now
}

const (
	// currentVersion is [journal.Run.CurrentVersion] for a row of reins_runs.
	currentVersion = `coalesce(nullif(migrated, 0), version)`
	// wakeupColumns are what [Wakeup.fields] scans.
	wakeupColumns = `id, flow, ` + currentVersion + `, portable, priority, created`
)

func (w *Wakeup) fields() []any {
	return []any{&w.Run, &w.Flow, &w.Version, &w.Portable, &w.Priority, (*microseconds)(&w.Created)}
}

func (w Wakeup) atOnce() Wakeup {
	w.At = time.Time{}
	return w
}

func (o *Options) wake(ctx context.Context, tx pgx.Tx, wakeups []Wakeup) error {
	if o.Wake == nil || len(wakeups) == 0 {
		return nil
	}
	return o.Wake(ctx, tx, wakeups)
}

// wakeMigrated returns wake-ups for the runs that the batch has both migrated and released,
// if they have a signal that the batch did not read. A grant or a delivery does not wait for
// a run's row, so its own wake-up may name the former version, which no worker need serve.
// The batch holds the locks of those runs' permits and boxes, so any later one sees the new version.
func (b *batch) wakeMigrated(ctx context.Context, tx pgx.Tx) (wakeups []Wakeup, _ error) {
	q := new(pgx.Batch)
	for _, state := range b.migrated {
		if state.owner != "" || !state.hasWaits && !state.hasPermits {
			continue
		}
		q.Queue(`SELECT FROM reins_signals WHERE run = $1 AND id <> ALL ($2) LIMIT 1`,
			state.Run, column(state.signals, func(s queuedSignal) int64 { return s.id }),
		).Query(each(func() { wakeups = append(wakeups, state.atOnce()) }))
	}
	if q.Len() == 0 {
		return nil, nil
	}
	err := tx.SendBatch(ctx, q).Close()
	return wakeups, err
}
