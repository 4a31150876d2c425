package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/journal/storetest"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(child(role, os.Args[1]))
	}
	goleak.VerifyTestMain(m)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "reins.db") }

func open(tb testing.TB, path string) *sqlite.Store {
	tb.Helper()
	s, err := sqlite.Open(tb.Context(), path)
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	return s
}

// raw opens the file as another program would.
func raw(tb testing.TB, path string) *sql.DB {
	tb.Helper()
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path)))
	must(tb, err)
	db.SetMaxOpenConns(1)
	tb.Cleanup(func() { must(tb, db.Close()) })
	return db
}

func execute(tb testing.TB, db *sql.DB, script string) {
	tb.Helper()
	_, err := db.ExecContext(tb.Context(), script)
	must(tb, err)
}

func create(ctx context.Context, s journal.Store, id string) error {
	_, err := s.Create(ctx, journal.Create{Flow: "flow", First: journal.Append{
		Run: id, Epoch: 1, Seq: 1, Record: []byte(id), Summary: &journal.Summary{Status: journal.Running},
	}})
	return err
}

func wantMessage(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that has %q", err, part)
		}
	}
}

func wantClaim(t *testing.T, s journal.Store, run string, want error) {
	t.Helper()
	if _, err := s.Claim(t.Context(), run); !errors.Is(err, want) {
		t.Fatalf("Claim: got %v, want %v", err, want)
	}
}

func wantOwnerFiles(t *testing.T, path string, want int) {
	t.Helper()
	files, err := fs.Glob(os.DirFS(path+"-locks"), "*.owner")
	if err != nil || len(files) != want {
		t.Fatalf("the owner files are %v (%v), want %d", files, err, want)
	}
}

func TestKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() journal.Store {
		path := newPath(t)
		return func() journal.Store { return open(t, path) }
	})
}

func TestFilesArePrivateWhateverTheirName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes, and no ? in a name")
	}
	top := filepath.Join(t.TempDir(), "a b?c=d#e%41é")
	path := filepath.Join(top, "new", "x ?mode=ro#%2F.db")
	must(t, create(t.Context(), open(t, path), "r"))
	var names []string
	must(t, filepath.Walk(top, func(name string, info fs.FileInfo, err error) error {
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		names = append(names, name)
		return nil
	}))
	if len(names) != 9 || names[2] != path {
		t.Errorf("got %q, want two folders, the database with its WAL and index, and a folder of three locks", names)
	}
}

func TestRefusesAFileItCannotUse(t *testing.T) {
	for want, spoil := range map[string]func(t *testing.T, path string){
		"another program's": func(t *testing.T, path string) { execute(t, raw(t, path), "CREATE TABLE notes (text)") },
		"not a Reins database": func(t *testing.T, path string) {
			must(t, os.WriteFile(path, []byte("model: offline\n"), 0o600))
		},
		"newer release": func(t *testing.T, path string) {
			must(t, open(t, path).Close())
			db := raw(t, path)
			execute(t, db, "PRAGMA user_version = 1000")
			must(t, db.Close())
		},
		"the file is damaged": func(t *testing.T, path string) {
			must(t, open(t, path).Close())
			must(t, os.Truncate(path, 5000))
		},
	} {
		t.Run(want, func(t *testing.T) {
			path := newPath(t)
			spoil(t, path)
			before, err := os.ReadFile(path)
			must(t, err)
			_, err = sqlite.Open(t.Context(), path)
			wantMessage(t, err, path, want)
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("Open changed the file")
			}
		})
	}
}

func TestRefusesAPathItCannotUse(t *testing.T) {
	dir := t.TempDir()
	_, err := sqlite.Open(t.Context(), dir)
	wantMessage(t, err, dir, "is a folder")
	_, err = sqlite.Open(t.Context(), "")
	wantMessage(t, err, "empty")
}

func TestNamesAReadOnlyFolder(t *testing.T) {
	if os.Getuid() <= 0 {
		t.Skip("modes do not bind this user")
	}
	used := newPath(t)
	must(t, open(t, used).Close())
	dir := filepath.Dir(used)
	must(t, os.Chmod(dir, 0o500))
	t.Cleanup(func() { must(t, os.Chmod(dir, 0o700)) })
	for _, path := range []string{used, filepath.Join(dir, "new.db")} {
		_, err := sqlite.Open(t.Context(), path)
		wantMessage(t, err, path, "read-only")
	}
}

func TestStopsWritingOnceANewerReleaseMigrates(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	execute(t, raw(t, path), "PRAGMA user_version = 1000")
	wantMessage(t, create(t.Context(), s, "a"), "newer release")
	wantMessage(t, create(t.Context(), s, "b"), "newer release")
}

func TestAnOwnerFileLastsFromFirstClaimToClose(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	_, err := s.Runs(t.Context(), journal.RunFilter{})
	must(t, err)
	wantOwnerFiles(t, path, 0)
	must(t, create(t.Context(), s, "r"))
	wantOwnerFiles(t, path, 1)
	must(t, s.Close())
	wantOwnerFiles(t, path, 0)
}

func TestOwnersSeeEachOtherThroughASymlink(t *testing.T) {
	path, link := newPath(t), newPath(t)
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	first, second := open(t, link), open(t, path)
	must(t, create(t.Context(), first, "r"))
	wantClaim(t, second, "r", journal.ErrOwned)
	must(t, first.Close())
	wantClaim(t, second, "r", nil)
}

func TestAnOwnerThatLosesItsLockFileIsFenced(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not remove an open file")
	}
	path := newPath(t)
	first, second := open(t, path), open(t, path)
	must(t, create(t.Context(), first, "r"))
	must(t, os.RemoveAll(path+"-locks"))
	wantClaim(t, second, "r", nil)
	if _, err := first.Append(t.Context(), journal.Append{Run: "r", Epoch: 1, Seq: 2, Record: []byte("x")}); !errors.Is(err, journal.ErrFenced) {
		t.Fatalf("got %v, want ErrFenced", err)
	}
}

func TestACutTailShows(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	must(t, create(t.Context(), s, "r"))
	execute(t, raw(t, path), "DELETE FROM records")
	if run, err := s.Run(t.Context(), "r"); err != nil || run.Seq != 1 {
		t.Fatalf("got Seq %d (%v), want 1", run.Seq, err)
	}
}

func TestAQueuedWriteOutlastsItsContextAndBlocksNoRead(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	release := s.Stall()
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- create(ctx, s, "r") }()
	s.AwaitQueued(1)
	cancel()
	if _, err := s.Run(t.Context(), "r"); !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("before the commit: got %v, want ErrNotFound", err)
	}
	release()
	must(t, <-result)
	_, err := s.Run(t.Context(), "r")
	must(t, err)
}

func TestAFullDiskFailsOnlyTheWriteThatDoesNotFit(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	must(t, create(t.Context(), s, "large"))
	must(t, s.Exec("PRAGMA max_page_count = 100"))

	const others = 9
	release, results, large := s.Stall(), make(chan error), make(chan error)
	for i := range others {
		go func() { results <- create(t.Context(), s, fmt.Sprint(i)) }()
	}
	go func() {
		_, err := s.Append(t.Context(), journal.Append{Run: "large", Epoch: 1, Seq: 2, Record: make([]byte, 1<<20), Release: journal.ReleaseNow})
		large <- err
	}()
	s.AwaitQueued(others + 1)
	release()
	for range others {
		must(t, <-results)
	}
	wantMessage(t, <-large, filepath.Base(path), "disk is full")

	runs, err := s.Runs(t.Context(), journal.RunFilter{})
	if err != nil || len(runs) != others+1 || runs[others].Seq != 1 {
		t.Fatalf("got %+v (%v), want every run, with one record each", runs, err)
	}
	wantClaim(t, s, "large", nil) // the release failed, but counts for this Store
	wantClaim(t, s, "large", journal.ErrOwned)
}

func TestCommitsAreSynced(t *testing.T) {
	s := open(t, newPath(t))
	// A CHECK is the only way for SQL to fail on a condition.
	must(t, s.Exec(`CREATE TEMP TABLE settings (mode CHECK (mode = 'wal'), sync CHECK (sync = 2), erase CHECK (erase = 1));
		INSERT INTO settings SELECT * FROM pragma_journal_mode, pragma_synchronous, pragma_secure_delete`))
}

func TestListingsUseIndexes(t *testing.T) {
	path := newPath(t)
	open(t, path)
	db := raw(t, path)
	// A search by status alone is bounded only when the index answers it.
	unbounded := regexp.MustCompile(`^SCAN (runs|requests|places|members|waits|messages)|AUTOMATIC|USING INDEX runs_by_status`)
	for _, query := range sqlite.ListingQueries(time.Now()) {
		rows, err := db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+query, 2, 2, "x", "x", 2, "x", 2, "x", "x")
		must(t, err)
		for rows.Next() {
			var id, parent, unused int
			var step string
			must(t, rows.Scan(&id, &parent, &unused, &step))
			if unbounded.MatchString(step) {
				t.Errorf("%s\nin the plan of %s", step, query)
			}
		}
		must(t, errors.Join(rows.Err(), rows.Close()))
	}
}
