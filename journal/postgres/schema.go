package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
)

// The migrations run in order of name, and reins_schema has a row for each that
// has run. A released file never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// The first half of each advisory lock's key spells "Rein" or follows it.
const (
	lockSchema = `SELECT pg_advisory_xact_lock(1382377838, 1)`
	// lockOrder is held by whatever adds runs or requests or changes data keys.
	// Keys therefore rise in order of commit, and paging skips nothing.
	lockOrder = `SELECT pg_advisory_xact_lock(1382377838, 2)`
	// lockSweep keeps two sweeps from deleting the same rows in different orders.
	lockSweep = `SELECT pg_advisory_xact_lock(1382377838, 9)`
	lockGroup = `SELECT pg_advisory_xact_lock(1382377839, $1)`
)

// migrate brings the schema up to date. Of several processes only the first
// finds anything to do.
func migrate(ctx context.Context, tx pgx.Tx) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var exists bool
	var version int
	b := new(pgx.Batch)
	b.Queue(lockSchema)
	b.Queue(`SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'reins_schema' AND schemaname = current_schema())`).QueryRow(into(&exists))
	if err := tx.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	if exists {
		err = tx.QueryRow(ctx, `SELECT count(*) FROM reins_schema`).Scan(&version)
	} else {
		_, err = tx.Exec(ctx, `CREATE TABLE reins_schema (version integer PRIMARY KEY)`)
	}
	if err != nil {
		return err
	}
	if version > len(names) {
		return fmt.Errorf("the database is from a newer release of Reins (schema %d, where this one knows %d); upgrade Reins", version, len(names))
	}
	for i, name := range names[version:] {
		script, err := migrations.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, fmt.Sprintf("%s; INSERT INTO reins_schema VALUES (%d)", script, version+i+1)); err != nil {
			return err
		}
	}
	return nil
}
