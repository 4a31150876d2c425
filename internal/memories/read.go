package memories

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/recent"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A Version is what one act seals.
type Version struct {
	ID        string    `json:"-"` // It is the act's.
	Tenant    string    `json:"tenant,omitempty"`
	Namespace string    `json:"namespace"`
	Key       string    `json:"key"`
	Text      string    `json:"text,omitempty"` // It is empty in a version that forgets the key.
	Time      time.Time `json:"time"`
	Run       string    `json:"run,omitempty"` // It is the writer, if that was a run.
}

// A Cache saves work between calls. Each call still asks the store which versions exist, so
// a cache never gives one that was erased. It can serve several stores and tenants at once.
type Cache struct {
	versions *recent.Cache[*Version] // They are by id, and never change.
	counts   *recent.Cache[*count]   // They are by the namespace's group.
}

// NewCache returns a cache with room for a namespace that is at every limit.
func NewCache() *Cache {
	return &Cache{versions: recent.New[*Version](64 << 20), counts: recent.New[*count](4096)}
}

// A Store reads and writes the items in an engine's journal, for the tenant of each call's context.
type Store struct {
	Engine  *reins.Engine
	Journal *journal.Journal
	Cache   *Cache
	// Run is the run on whose behalf it acts, if any.
	Run string
}

// Get returns the item that has a key, or nil.
func (s Store) Get(ctx context.Context, namespace, key string) (*Version, error) {
	if err := errors.Join(CheckNamespace(namespace), checkKey(key)); err != nil {
		return nil, err
	}
	found, err := s.tracked(ctx, namespace, func() ([]*Version, error) {
		return s.newest(ctx, keyGroup(ctx, s.Journal, namespace, key), namespace, 1)
	})
	if len(found) == 0 {
		return nil, err
	}
	if found[0].Key != key {
		return nil, Misplaced(found[0].ID)
	}
	return found[0], nil
}

// List returns the newest items of a namespace, up to a limit or, if that is 0, all. If
// choose is set, List returns what that selects from them, and the run counts as having read only those.
func (s Store) List(ctx context.Context, namespace string, limit int, choose func([]*Version) ([]*Version, error)) ([]*Version, error) {
	if err := CheckNamespace(namespace); err != nil {
		return nil, err
	}
	return s.tracked(ctx, namespace, func() ([]*Version, error) {
		items, err := s.newest(ctx, namespaceGroup(ctx, s.Journal, namespace), namespace, limit)
		if err != nil || choose == nil {
			return items, err
		}
		return choose(items)
	})
}

// maxPasses bounds how often a read begins again because writers have come between.
const maxPasses = 100

var errBusy = errors.New("memory: the items changed each time that they were read")

// tracked makes a read, and puts the run in the groups by which an erasure finds it. An erasure
// that looked there too early has erased the items by then, so they are checked again afterwards.
func (s Store) tracked(ctx context.Context, namespace string, read func() ([]*Version, error)) ([]*Version, error) {
	if s.Run == "" {
		return read()
	}
	for range maxPasses {
		items, err := read()
		if err != nil {
			return nil, err
		}
		if err := s.enlist(ctx, namespace, items); err != nil {
			return nil, err
		}
		intact, err := s.areIntact(ctx, items)
		if err != nil {
			return nil, err
		}
		if intact {
			return items, nil
		}
	}
	return nil, errBusy
}

// Enter ties the run to the person of a namespace.
func (s Store) Enter(ctx context.Context, namespace string) error {
	return s.enlist(ctx, namespace, nil)
}

// enlist notes that the run has used a namespace, and has read some items.
func (s Store) enlist(ctx context.Context, namespace string, read []*Version) error {
	if s.Run == "" {
		return nil
	}
	Used.Emit(ctx, namespace)
	e := journal.Enlistment{Run: s.Run, Groups: personGroups(ctx, s.Journal, namespace), Time: time.Now(), Limit: 1}
	seen := map[string]bool{"": true, s.Run: true}
	for _, v := range read {
		if !seen[v.Run] {
			seen[v.Run] = true
			e.Groups = append(e.Groups, CopiesGroup(s.Journal, v.Run))
		}
	}
	_, err := s.Journal.Store().Enlist(ctx, e)
	return err
}

func (s Store) areIntact(ctx context.Context, items []*Version) (bool, error) {
	for _, v := range items {
		row, err := s.Journal.Store().Run(ctx, v.ID)
		if err != nil || row.Erased() {
			return false, err
		}
	}
	return true, nil
}

// members returns a group's newest members, up to a limit or, if that is 0, all. One query
// gives them as they were at one moment.
func (s Store) members(ctx context.Context, group []byte, limit int) ([]journal.Run, error) {
	return s.Journal.Store().Runs(ctx, journal.RunFilter{Group: string(group), Limit: limit})
}

// newest returns the newest version of each key in a group, unless that forgets the key.
func (s Store) newest(ctx context.Context, group []byte, namespace string, limit int) ([]*Version, error) {
	fetch := limit
	for range maxPasses {
		rows, err := s.members(ctx, group, fetch)
		if err != nil {
			return nil, err
		}
		versions, err := s.open(ctx, rows, namespace)
		if errors.Is(err, journal.ErrErased) {
			continue // What has replaced it is in the next listing.
		}
		if err != nil {
			return nil, err
		}
		seen := make(map[string]bool, len(versions))
		items := slices.DeleteFunc(versions, func(v *Version) bool {
			replaced := seen[v.Key]
			seen[v.Key] = true
			return replaced || v.Text == ""
		})
		switch {
		case limit > 0 && len(items) >= limit:
			return items[:limit], nil
		case limit == 0 || len(rows) < fetch:
			return items, nil
		}
		fetch *= 2
	}
	return nil, errBusy
}

// open returns the versions in some rows. It reads on all processors those that are not
// cached, and caches what it can even if it fails, so that another pass is short.
func (s Store) open(ctx context.Context, rows []journal.Run, namespace string) ([]*Version, error) {
	versions := make([]*Version, len(rows))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, row := range rows {
		versions[i], _ = s.Cache.versions.Get(row.ID)
		if versions[i] == nil {
			g.Go(func() (err error) {
				versions[i], err = Read(ctx, s.Engine, row)
				return err
			})
		}
	}
	err := g.Wait()
	for _, v := range versions {
		if v == nil {
			continue
		}
		if v.Namespace != namespace || v.Tenant != reins.TenantOf(ctx) {
			return nil, Misplaced(v.ID)
		}
		const overhead = 400
		s.Cache.versions.Keep(v.ID, v, int64(overhead+len(v.Namespace)+len(v.Key)+len(v.Text)))
	}
	return versions, err
}

// Read opens the version in a row.
func Read(ctx context.Context, e *reins.Engine, row journal.Run) (*Version, error) {
	if row.Flow != reins.ActFlow(Kind) {
		return nil, Misplaced(row.ID)
	}
	act, err := reins.Internal(sibling.Key{}).ReadAct(uncounted(ctx), e, row.ID)
	if err != nil {
		return nil, err
	}
	v := &Version{ID: row.ID}
	if err := json.Unmarshal(act.Value, v); err != nil {
		return nil, fmt.Errorf("memory %s: %w", row.ID, err)
	}
	return v, nil
}

// uncounted returns a context whose reads are not charged to the run's hold on the memory
// budget, which would keep the cost of every version until the run pauses.
func uncounted(ctx context.Context) context.Context { return inflight.With(ctx, nil) }

// Misplaced returns the error for a version that the index has in the wrong group.
func Misplaced(id string) error {
	return reins.Permanent(fmt.Errorf("memory %s: %w: it is indexed where it does not belong", id, journal.ErrDamaged))
}
