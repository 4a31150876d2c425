package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/reins/reins/cluster"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/secret"
)

// A Database is a PostgreSQL store that has been named, and not yet opened.
type Database struct {
	url      string
	settings *settings.File
	// restored lets the command that readies a database open one that may have gone back in time.
	restored bool
}

// HasSharedKey reports whether the settings, and not the home, name the master key.
func (d *Database) HasSharedKey() bool { return d != nil && d.settings.MasterKey != "" }

// Database returns the one that holds the store, or nil if the home does.
func (l Locator) Database() (*Database, error) {
	s, err := l.Settings.Own()
	if err != nil {
		return nil, err
	}
	switch variable := l.Settings.Getenv("REINS_STORE"); {
	case l.URL != "":
		return l.databaseAt(s, "--store", l.URL)
	case variable != "":
		return l.databaseAt(s, "REINS_STORE", variable)
	case s.Store == "" && s.MasterKey != "":
		return nil, s.Errorf("master_key", "it goes with a PostgreSQL store, and none is named; give --store, REINS_STORE or store")
	case s.Store == "":
		return nil, nil
	}
	if _, password := forLibpq(s.Store); password != "" {
		return nil, s.Errorf("store", "a password does not belong in the settings; leave it to PGPASSWORD or ~/.pgpass, or say where the URL is, with env:NAME, file:PATH or vault:PATH#FIELD")
	}
	url, err := databaseURL(s, "store", s.Store)
	return &Database{url: url, settings: s}, err
}

// databaseAt takes a URL, or a reference to one, that is not from the settings.
func (l Locator) databaseAt(s *settings.File, source, given string) (*Database, error) {
	url, err := databaseURL(l.Settings.None(), source, given)
	return &Database{url: url, settings: s}, err
}

func databaseURL(s *settings.File, source, given string) (url string, err error) {
	url = strings.TrimSpace(given)
	if kit.IsReference(url) {
		url, err = s.Secret(source, url)
	}
	if err != nil {
		return "", err
	}
	if scheme, _, _ := strings.Cut(url, "://"); scheme != "postgres" && scheme != "postgresql" {
		return "", s.Errorf(source, "give a URL such as postgres://user@host/database; a SQLite store is named by its folder, with --home")
	}
	return url, nil
}

// Variables returns the environment variables that lead this process to its database,
// whatever a run's settings name.
func (l Locator) Variables() (names []string) {
	s, _ := l.Settings.First() // If they cannot be read, no store is opened.
	variable := l.Settings.Getenv("REINS_STORE")
	if s == nil || l.URL+variable+s.Store == "" {
		return nil
	}
	for _, value := range []string{l.URL, variable, s.Store, s.MasterKey} {
		if ref, _ := secret.Parse(strings.TrimSpace(value)); ref.Scheme == secret.Env {
			names = append(names, ref.Name)
		}
	}
	return append(names, "PGPASSWORD", "PGSSLPASSWORD")
}

// forLibpq takes the password out of a database's URL, and the parameters that only
// pgx knows. It does without net/url, which refuses some lists of hosts and passwords.
func forLibpq(address string) (rest, password string) {
	scheme, tail, _ := strings.Cut(strings.TrimSpace(address), "://")
	if i := strings.IndexAny(tail, "@/"); i >= 0 && tail[i] == '@' {
		var user string
		user, password, _ = strings.Cut(tail[:i], ":")
		tail = user + tail[i:]
	}
	tail, query, _ := strings.Cut(tail, "?")
	var kept []string
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); name == "password" {
			password = value
		} else if name != "search_path" && !strings.HasPrefix(name, "pool_") {
			kept = append(kept, parameter)
		}
	}
	if decoded, err := url.PathUnescape(password); err == nil {
		password = decoded
	}
	return strings.TrimSuffix(scheme+"://"+tail+"?"+strings.Join(kept, "&"), "?"), password
}

// sharedKey returns the master key that a database's settings name, or nil if they name none.
func (l Locator) sharedKey(d *Database) (journal.KeySource, error) {
	if !d.HasSharedKey() {
		return nil, nil
	}
	ref, err := d.settings.Reference("master_key", d.settings.MasterKey)
	return l.keyAt(ref), err
}

func (l Locator) connect(ctx context.Context, d *Database) (*cluster.Cluster, error) {
	lease, err := d.settings.Duration("cluster.lease", d.settings.Cluster.Lease)
	if err != nil {
		return nil, err
	}
	c, err := cluster.Open(ctx, d.url, cluster.Options{Lease: lease, Restored: d.restored, Log: l.Log})
	if errors.Is(err, postgres.ErrRestored) {
		err = fmt.Errorf("%w; stop every server and run \"%s restore --in-place\", which parks the unfinished runs, or add --nothing-lost if it has every write", err, l.Program)
	}
	return c, err
}

// openDatabase opens a database's store with the settings' key, or else the home's.
func (l Locator) openDatabase(ctx context.Context, d *Database, create bool) (*Store, error) {
	dir, dirErr := l.Dir()
	shared, keyErr := l.sharedKey(d)
	if err := cmp.Or(dirErr, keyErr); err != nil {
		return nil, err
	}
	c, err := l.connect(ctx, d)
	if err != nil {
		return nil, err
	}
	s := &Store{backend: c.Store(), Dir: dir, Name: c.Store().String(), Cluster: c, database: d}
	identity, err := s.backend.Constant(ctx, journal.IdentityName, nil)
	switch {
	case err != nil:
	case identity == nil && !create: // A mere look must not choose the key.
		return standIn(dir, s.Name), c.Close()
	case shared != nil:
		s.Journal, err = journal.Open(ctx, s.backend, shared)
	default:
		s.Journal, err = l.unseal(ctx, dir, s.backend)
		if errors.Is(err, journal.ErrKey) {
			err = fmt.Errorf("%w; all who use one database share its key, so name that with master_key in the settings", err)
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the store in %s: %w", s.Name, err), c.Close())
	}
	s.Store = s.Journal.Store()
	return s, nil
}

// runTool runs one of PostgreSQL's programs on the database, with no password in its arguments.
func (d *Database) runTool(ctx context.Context, program string, args ...string) error {
	url, password := forLibpq(d.url)
	cmd := exec.CommandContext(ctx, program, append([]string{"--no-password", "--dbname", url}, args...)...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+cmp.Or(password, os.Getenv("PGPASSWORD")))
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("this needs %s, of the server's version or later; install PostgreSQL's client programs", program)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(output))
	}
	return nil
}
