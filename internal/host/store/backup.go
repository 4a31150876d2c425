package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reins/reins"
	"github.com/reins/reins/cluster"
	"github.com/reins/reins/internal/durable"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/retention"
)

// A Backup is a copy of the store. It is printed as JSON, and is the value of its act.
type Backup struct {
	File    string `json:"file"`
	Runs    int    `json:"runs"`
	Damaged int    `json:"damaged"`
	// Unverified marks the dump of a database, whose runs are not counted.
	Unverified bool `json:"unverified,omitempty"`

	Summary string `json:"-"` // what was copied to where
	Key     string `json:"-"` // where the key is that opens it
}

// DescribeRuns says how many runs a copy has, and how they verified.
func DescribeRuns(runs, damaged int) string {
	if damaged > 0 {
		return fmt.Sprintf("%s (%d damaged)", words.Plural(runs, "run"), damaged)
	}
	return words.Plural(runs, "run") + " (verified)"
}

// verifyCopy checks every run, tells of each that is damaged, and counts both.
func verifyCopy(ctx context.Context, j *journal.Journal, tell func(error)) (runs, damaged int, err error) {
	runs, err = retention.New(j, nil).Verify(ctx, func(err error) {
		damaged++
		tell(err)
	})
	return runs, damaged, err
}

// Backup copies an open store to a new file. The caller then calls [Store.RecordBackup].
func (l Locator) Backup(ctx context.Context, s *Store, file string, damaged func(error)) (b Backup, err error) {
	b.File, err = filepath.Abs(file)
	if err != nil {
		return b, err
	}
	what := s.Name
	b.Key = l.keyFile(s.Dir, masterKeyName).path
	switch db, isFile := s.backend.(*sqlite.Store); {
	case s.Cluster != nil:
		b.Unverified, b.Key = true, cmp.Or(s.database.settings.MasterKey, b.Key)
		err = s.database.dump(ctx, file)
	case isFile:
		err = db.Backup(ctx, file, func(made *sqlite.Store) error {
			j, err := s.Journal.OpenCopy(ctx, made)
			if err == nil {
				b.Runs, b.Damaged, err = verifyCopy(ctx, j, damaged)
			}
			return err
		})
		what = DescribeRuns(b.Runs, b.Damaged)
	default:
		return b, fmt.Errorf("there is no store in %s to back up", s.Name)
	}
	if errors.Is(err, fs.ErrExist) {
		return b, fmt.Errorf("%s exists already, and a backup overwrites nothing; name a new file", file)
	}
	b.Summary = what + " to " + b.File
	return b, err
}

// RecordBackup logs that a backup was made.
func (s *Store) RecordBackup(ctx context.Context, b Backup, by reins.Decision) error {
	return record(ctx, s.Journal, reins.Act{Kind: retention.BackupKind, Name: "made", Summary: "backed up " + b.Summary, By: by}, &b)
}

// dump writes the whole database, as it stands at one moment, to a new file.
func (d *Database) dump(ctx context.Context, file string) error {
	return durable.Backup(file, func(dir string) (string, error) {
		part := filepath.Join(dir, "dump")
		if err := d.runTool(ctx, "pg_dump", "--format=custom", "--file", part); err != nil {
			return "", err
		}
		return part, os.Chmod(part, 0o600)
	})
}

// A Copy is a home's store that has been moved into a database.
type Copy struct {
	Store   string `json:"store"`
	Runs    int    `json:"runs"`
	Damaged int    `json:"damaged"`
	Key     string `json:"-"` // where the key is that opens it
}

// Copy moves a home's store, which has an engine, into a database, and verifies it there.
func (l Locator) Copy(ctx context.Context, from *Store, engine *reins.Engine, to *Database, damaged func(error)) (c Copy, _ error) {
	c.Key = l.keyFile(from.Dir, masterKeyName).place()
	shared, err := l.sharedKey(to)
	if err != nil {
		return c, err
	}
	if shared != nil {
		if _, err := journal.Open(ctx, from.Store, shared); err != nil {
			return c, to.settings.Errorf("master_key", "it must be the key of the store that is copied, which is in %s: %v", c.Key, err)
		}
	}
	options, err := cluster.CopyOptions(engine)
	if err != nil {
		return c, err
	}
	if _, err := postgres.Copy(ctx, from.backend.(*sqlite.Store), to.url, options); err != nil {
		return c, err
	}
	copied, err := l.openDatabase(ctx, to, true)
	if err != nil {
		return c, err
	}
	c.Store = copied.Name
	c.Runs, c.Damaged, err = verifyCopy(ctx, copied.Journal, damaged)
	if err := errors.Join(err, copied.Close()); err != nil {
		return c, fmt.Errorf("the store is copied, and is not verified: %w", err)
	}
	return c, nil
}
