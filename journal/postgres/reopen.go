package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// Reopen implements [journal.Store]. It has a transaction to itself, under the
// lock that a Create takes, so no run can take the unique key meanwhile.
func (s *Store) Reopen(ctx context.Context, o journal.Reopening) (string, error) {
	if !storable(o.Run) {
		return "", journal.ErrNotFound
	}
	var rival string
	err := s.writer.do(ctx, &write{needs: needs{ordered: true}, exclusive: func(ctx context.Context, tx pgx.Tx) (refusal, err error) {
		b, q := newBatch(s.owner, s.options.Lease), new(pgx.Batch)
		b.loadRuns(q, []string{o.Run})
		var dataKey []byte
		q.Queue(`SELECT data_key, coalesce((
				SELECT id FROM reins_holders other
				WHERE other.unique_key = coalesce(r.unique_key, $2) AND (other.key > r.key OR r.unique_key IS NULL AND NOT $3)
				ORDER BY other.unique_key DESC, other.key DESC LIMIT 1), '')
			FROM reins_runs r WHERE id = $1`, o.Run, blob(o.Key), o.Again,
		).Query(each(func() {}, &dataKey, &rival))
		if err := tx.SendBatch(ctx, q).Close(); err != nil {
			return nil, err
		}
		state := b.runs[o.Run]
		if state == nil {
			return journal.ErrNotFound, nil
		}
		refusal = o.Admit(state.status, state.Seq, dataKey)
		if refusal != nil || rival != "" {
			return refusal, nil
		}
		return nil, s.saveReopened(ctx, tx, b, state, &o)
	}})
	if err != nil {
		return "", err
	}
	return rival, nil
}

func (s *Store) saveReopened(ctx context.Context, tx pgx.Tx, b *batch, state *runState, o *journal.Reopening) error {
	state.Epoch++
	a := o.Append(state.Epoch)
	b.apply(state, a, a.Fingerprint())
	b.summarised = append(b.summarised, state)
	q := new(pgx.Batch)
	q.Queue(`UPDATE reins_runs SET data_key = $2, unique_key = coalesce(unique_key, $3) WHERE key = $1`, state.key, blob(o.DataKey), blob(o.Key))
	b.save(q)
	if err := tx.SendBatch(ctx, q).Close(); err != nil {
		return err
	}
	return s.options.wake(ctx, tx, b.wakeups)
}
