package postgres

import (
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// keyExpired is [journal.Run.KeyExpired] for the time expired_by.
const keyExpired = `(status IN ('done', 'failed', 'cancelled') AND created <= expired_by)`

// loadHolders reads the newest holder of each key that has not expired. Of several
// Creates with one key, the earliest time counts, so that none frees it too soon.
func (b *batch) loadHolders(q *pgx.Batch, creates []*journal.Create) {
	for _, c := range creates {
		if len(c.Key) == 0 {
			continue
		}
		by := int64(math.MinInt64)
		if !c.ExpiredBy.IsZero() {
			by = c.ExpiredBy.UnixMicro()
		}
		if b.expiries == nil {
			b.expiries = map[string]int64{}
		}
		if earlier, ok := b.expiries[string(c.Key)]; !ok || by < earlier {
			b.expiries[string(c.Key)] = by
		}
	}
	if b.expiries == nil {
		return
	}
	keys := column(slices.Collect(maps.Keys(b.expiries)), func(key string) []byte { return []byte(key) })
	var key []byte
	var run string
	q.Queue(`SELECT k, id FROM unnest($1::bytea[], $2::bigint[]) u (k, expired_by),
		LATERAL (SELECT id FROM reins_holders WHERE unique_key BETWEEN k AND k AND NOT `+keyExpired+`
			ORDER BY unique_key DESC, key DESC LIMIT 1) newest`, keys, column(keys, b.expiryOf),
	).Query(each(func() { b.holders[string(key)] = run }, &key, &run))
}

func (b *batch) expiryOf(key []byte) int64 { return b.expiries[string(key)] }

// freeExpired takes the keys of new runs from their expired holders.
func (b *batch) freeExpired(q *pgx.Batch) {
	if b.retakenKeys == nil {
		return
	}
	for _, table := range []string{"reins_runs", "reins_stubs"} {
		q.Queue(`UPDATE `+table+` SET unique_key = NULL FROM unnest($1::bytea[], $2::bigint[]) u (k, expired_by)
			WHERE unique_key = k AND `+keyExpired, b.retakenKeys, column(b.retakenKeys, b.expiryOf))
	}
}
