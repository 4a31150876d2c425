package sqlite

import (
	"context"
	"math"

	"github.com/reins/reins/journal"
)

// addUsage has no numbered parameters, since the driver searches all the arguments for each of those.
const addUsage = `INSERT OR FAIL INTO usage VALUES (?,?,?,?,?,?,?, ?,?,?,?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET
	model_calls = model_calls + excluded.model_calls, input = input + excluded.input, output = output + excluded.output,
	cache_read = cache_read + excluded.cache_read, cache_write = cache_write + excluded.cache_write,
	money = money + excluded.money, estimated = estimated + excluded.estimated, unpriced = unpriced + excluded.unpriced,
	tool_calls = tool_calls + excluded.tool_calls, outside_calls = outside_calls + excluded.outside_calls,
	runs = runs + excluded.runs, latency = latency + excluded.latency,
	agent_time = agent_time + excluded.agent_time, human_time = human_time + excluded.human_time`

// flushUsage writes what a whole batch has added under each key with one statement.
func (t *tx) flushUsage() {
	for key, sum := range t.usage {
		t.values = append(t.values[:0], key.Tenant, key.Day.UnixMicro(), key.Centre, key.Flow, key.Step, key.Model, int64(key.Band))
		for _, amount := range sum.Fields() {
			t.values = append(t.values, *amount)
		}
		t.exec(addUsage, t.values...)
	}
	clear(t.usage)
}

// Usage implements [journal.Store].
func (s *Store) Usage(ctx context.Context, f journal.UsageFilter) ([]journal.Usage, error) {
	last := int64(math.MaxInt64)
	if !f.To.IsZero() {
		last = f.To.UnixMicro()
	}
	const matches = ` AND day BETWEEN ?1 AND ?2 AND ?3 IN ('', centre)`
	rows := `SELECT * FROM usage WHERE tenant = ?4` + matches
	if !f.Bound.Set {
		rows = `SELECT * FROM usage WHERE tenant = ''` + matches + ` UNION ALL SELECT * FROM usage INDEXED BY usage_of_tenants WHERE tenant <> ''` + matches
	}
	return queryRows(ctx, s, scanUsage, rows+` ORDER BY day, tenant, centre, flow, step, model, band`, f.From.UnixMicro(), last, f.Centre, f.Bound.Tenant)
}

func scanUsage(r row) journal.Usage {
	u := journal.Usage{UsageKey: journal.UsageKey{
		Tenant: r.text(0), Day: r.time(1), Centre: r.text(2), Flow: r.text(3), Step: r.text(4), Model: r.text(5), Band: int(r.int(6)),
	}}
	for i, amount := range u.Fields() {
		*amount = r.int(7 + i)
	}
	return u
}
