// Package store finds and opens a process's store, which is a SQLite file in its home
// folder or a PostgreSQL database. It also looks after the store as a whole: its
// master key, its backups, and its move from SQLite to PostgreSQL.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/adrg/xdg"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/cluster"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
)

const databaseFile = "reins.db"

// A Locator knows where a process's store is.
type Locator struct {
	Home string // from --home
	URL  string // from --store

	Settings *settings.Source
	Program  string // the command's name, for hints
	Tell     func(format string, args ...any)
	Log      *slog.Logger
}

// A Store is one that is open.
type Store struct {
	journal.Store // It is the journal's, and so keeps to the tenant of a context.
	Journal       *journal.Journal
	Dir           string // the home folder, which has the outbox wherever the store is
	Name          string // where the store is, for messages

	Cluster  *cluster.Cluster // It is nil unless a database holds the store.
	database *Database
	backend  journal.Store // It is the store itself, for what only its own type can do. A stand-in has none.
}

// Close closes the store and any connection to its database.
func (s *Store) Close() error {
	if s.Cluster != nil {
		return s.Cluster.Close()
	}
	return s.Store.Close()
}

// MustExist fails if the store is only the empty stand-in for one that was never made.
func (s *Store) MustExist() error {
	if s.backend == nil {
		return fmt.Errorf("there is no store in %s; name the one that you mean with --home or --store", s.Name)
	}
	return nil
}

// Verify is [audit.Verify]. When it checks all runs, it also checks a SQLite file as
// a whole, since a damaged page explains why runs fail.
func (s *Store) Verify(ctx context.Context, o audit.Options) (audit.Result, error) {
	var checking sync.WaitGroup
	var fileErr error
	if file, ok := s.backend.(*sqlite.Store); ok && len(o.Runs) == 0 {
		checking.Go(func() { fileErr = file.Check(ctx) })
	}
	res, err := audit.Verify(ctx, s.Journal, o)
	checking.Wait()
	return res, cmp.Or(err, fileErr)
}

// Dir returns the home folder.
func (l Locator) Dir() (string, error) {
	return filepath.Abs(cmp.Or(l.Home, l.Settings.Getenv("REINS_HOME"), filepath.Join(xdg.DataHome, "reins")))
}

// Open opens the database that is named, or else the home's store. Only a command that
// starts runs should create a store. To the others, one that does not exist is empty.
func (l Locator) Open(ctx context.Context, create bool) (*Store, error) {
	d, err := l.Database()
	if err != nil {
		return nil, err
	}
	if d != nil {
		return l.openDatabase(ctx, d, create)
	}
	return l.OpenHome(ctx, create)
}

// OpenHome is [Locator.Open] for the home's own store, whatever database is named.
func (l Locator) OpenHome(ctx context.Context, create bool) (*Store, error) {
	dir, err := l.Dir()
	if err != nil {
		return nil, err
	}
	path, key := filepath.Join(dir, databaseFile), filepath.Join(dir, masterKeyName)
	// The key is made after the database, and so is looked for first.
	_, noKey := os.Stat(key)
	db, err := os.Stat(path)
	isAbsent := errors.Is(err, fs.ErrNotExist) || err == nil && db.Size() == 0
	if isAbsent && noKey == nil {
		return nil, fmt.Errorf("%s is missing or empty although its key is there, so what has been done is unknown; name the database if the store is in PostgreSQL, restore the file (with no token, which only the store can check), or, if no backup needs that key, delete %s to start afresh", path, key)
	}
	if isAbsent && !create {
		return standIn(dir, dir), nil
	}
	file, err := sqlite.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	j, err := l.unseal(ctx, dir, file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the store in %s: %w", dir, err), file.Close())
	}
	return &Store{Store: j.Store(), Journal: j, Dir: dir, Name: dir, backend: file}, nil
}

// standIn returns an empty store in place of one that was never made.
func standIn(dir, name string) *Store {
	j := journal.InMemory()
	return &Store{Store: j.Store(), Journal: j, Dir: dir, Name: name}
}

// record stores an act, with a value unless that is nil.
func record[T any](ctx context.Context, j *journal.Journal, act reins.Act, value *T) error {
	engine, err := reins.NewEngine(reins.Config{Journal: j})
	if err == nil && value != nil {
		act.Value, err = json.Marshal(value)
	}
	if err == nil {
		_, err = engine.Record(ctx, act)
	}
	return err
}
