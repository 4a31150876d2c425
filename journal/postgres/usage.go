package postgres

import (
	"context"
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reins/reins/journal"
)

// saveUsage adds rows, which are in the order of their keys, to the sums.
func saveUsage(q *pgx.Batch, rows []journal.Usage) {
	type usage = journal.Usage
	var amounts []int64
	for i := range rows {
		for _, amount := range rows[i].Fields() {
			amounts = append(amounts, *amount)
		}
	}
	q.Queue(`INSERT INTO reins_usage AS sums SELECT day, centre, flow, step, model, band, ($7::bigint[])[(n - 1) * $8 + 1 : n * $8], tenant
		FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $9::text[])
			WITH ORDINALITY u (day, centre, flow, step, model, band, tenant, n)
		ON CONFLICT (tenant, day, centre, flow, step, model, band)
		DO UPDATE SET amounts = ARRAY(SELECT unnest(sums.amounts) + unnest(excluded.amounts))`,
		column(rows, func(u usage) int64 { return u.Day.UnixMicro() }),
		column(rows, func(u usage) string { return u.Centre }),
		column(rows, func(u usage) string { return u.Flow }),
		column(rows, func(u usage) string { return u.Step }),
		column(rows, func(u usage) string { return u.Model }),
		column(rows, func(u usage) int64 { return int64(u.Band) }),
		amounts, len(amounts)/len(rows),
		column(rows, func(u usage) string { return u.Tenant }))
}

// Usage implements [journal.Store].
func (s *Store) Usage(ctx context.Context, f journal.UsageFilter) ([]journal.Usage, error) {
	last := int64(math.MaxInt64)
	if !f.To.IsZero() {
		last = f.To.UnixMicro()
	}
	const matches = ` AND day BETWEEN @from AND @to AND @centre IN ('', centre)`
	rows := `SELECT * FROM reins_usage WHERE tenant = @tenant` + matches
	if !f.Bound.Set {
		rows = `SELECT * FROM reins_usage WHERE tenant = ''` + matches + ` UNION ALL SELECT * FROM reins_usage WHERE tenant <> ''` + matches
	}
	return queryRows(ctx, s, func(u *journal.Usage) []any {
		return []any{(*microseconds)(&u.Day), &u.Centre, &u.Flow, &u.Step, &u.Model, &u.Band, (*amounts)(&u.Amounts), &u.Tenant}
	}, rows+` ORDER BY day, tenant, centre, flow, step, model, band`, pgx.NamedArgs{
		"from": f.From.UnixMicro(), "to": last, "centre": searchArg(f.Centre), "tenant": searchArg(f.Bound.Tenant),
	})
}

// amounts scans an array into the fields of [journal.Amounts].
type amounts journal.Amounts

func (a *amounts) SetDimensions([]pgtype.ArrayDimension) error { return nil }
func (a *amounts) ScanIndex(i int) any                         { return (*journal.Amounts)(a).Fields()[i] }
func (a *amounts) ScanIndexType() any                          { return new(int64) }
