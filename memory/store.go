package memory

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/search"
)

// The limits. Input past one fails with [reins.ErrInvalid], or with [ErrFull].
const (
	MaxNamespace = memories.MaxNamespace // It is in bytes, with up to 8 parts between slashes.
	MaxKey       = memories.MaxKey       // It is in bytes.
	MaxText      = memories.MaxText      // It is in bytes.
	MaxItems     = memories.MaxItems     // It is for one namespace, which concurrent puts may take a little past it.
	MaxLimit     = search.MaxLimit       // It is the most items that a search returns.
	DefaultLimit = 10                    // It is for a search that sets no limit.
)

// ErrFull is the code of a put of a new key in a namespace that has [MaxItems].
const ErrFull = memories.ErrFull

// An Item is a text that is remembered under a key.
type Item struct {
	Key     string    `json:"key"`
	Text    string    `json:"text"`
	Updated time.Time `json:"updated,omitzero"`
}

// A Ref names an item.
type Ref struct {
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
}

// An Entry is a text to remember.
type Entry struct {
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
	Text      string `json:"text"`
}

// A Query asks for the items of a namespace whose keys and texts best match some words.
type Query struct {
	Namespace string `json:"namespace"`
	// Text is plain text, with no operators. If it is empty, the newest items are returned.
	Text string `json:"text"`
	// Limit is from 1 to [MaxLimit], and 0 means [DefaultLimit].
	Limit int `json:"limit,omitempty"`
}

// A Lookup is the result of a get. If the item was not found, it has only its key.
type Lookup struct {
	Found bool `json:"found"`
	Item
}

// Forgotten is the result of forgetting a key.
type Forgotten struct {
	Key   string `json:"key"`
	Found bool   `json:"found"` // It says that there was such an item.
}

// A Store reaches memory from outside a run, as a page that shows people what is known
// of them does. Each call acts for the tenant of its context; see [reins.WithTenant].
// It caches what it has read, so keep one. It is safe for concurrent use.
type Store struct {
	engine *reins.Engine
	cache  *memories.Cache
	once   string // It is the idempotency key of a step that writes.
}

// New returns the memory in an engine's journal.
func New(engine *reins.Engine) *Store { return &Store{engine: engine, cache: memories.NewCache()} }

// open returns the items as ctx sees them. A step that calls a Store holds copies of
// what it reads, so its run is tracked as those of this package's own steps are.
func (s *Store) open(ctx context.Context) (memories.Store, error) {
	hooks := reins.Internal(sibling.Key{})
	j, err := hooks.JournalOf(s.engine)
	if err != nil {
		return memories.Store{}, reins.Permanent(fmt.Errorf("memory: %w", err))
	}
	items := memories.Store{Engine: s.engine, Journal: j, Cache: s.cache}
	if at := reins.Current(ctx); at.Journaled {
		if own, _ := hooks.JournalOf(hooks.EngineOf(ctx)); own == j {
			items.Run = at.Run
		}
	}
	return items, nil
}

// Put remembers a text, and erases the one that its key had.
func (s *Store) Put(ctx context.Context, e Entry) error {
	items, err := s.open(ctx)
	if err != nil {
		return err
	}
	return items.Put(ctx, e.Namespace, e.Key, e.Text, s.once)
}

// Get looks up an item. That there is none is not an error.
func (s *Store) Get(ctx context.Context, r Ref) (Lookup, error) {
	items, err := s.open(ctx)
	if err != nil {
		return Lookup{}, err
	}
	v, err := items.Get(ctx, r.Namespace, r.Key)
	if v == nil {
		return Lookup{Item: Item{Key: r.Key}}, err
	}
	return Lookup{Found: true, Item: itemOf(v)}, nil
}

// Search returns the items that match a query, the best first, and of equals the newest.
func (s *Store) Search(ctx context.Context, q Query) ([]Item, error) {
	limit := cmp.Or(q.Limit, DefaultLimit)
	if limit < 1 || limit > MaxLimit {
		return nil, reins.Permanent(reins.Errorf(reins.ErrInvalid, "memory: the limit is %d; ask for 1 to %d items", limit, MaxLimit))
	}
	if strings.TrimSpace(q.Text) == "" {
		return s.list(ctx, q.Namespace, limit, nil)
	}
	return s.list(ctx, q.Namespace, 0, func(all []*memories.Version) (best []*memories.Version, _ error) {
		texts := make([]string, len(all))
		for i, v := range all {
			texts[i] = v.Key + "\n" + v.Text
		}
		positions, err := search.Rank(ctx, texts, q.Text, limit)
		for _, i := range positions {
			best = append(best, all[i])
		}
		return best, err
	})
}

// List returns all the items of a namespace, the newest first.
func (s *Store) List(ctx context.Context, namespace string) ([]Item, error) {
	return s.list(ctx, namespace, 0, nil)
}

func (s *Store) list(ctx context.Context, namespace string, limit int, choose func([]*memories.Version) ([]*memories.Version, error)) ([]Item, error) {
	items, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	versions, err := items.List(ctx, namespace, limit, choose)
	if err != nil {
		return nil, err
	}
	found := make([]Item, len(versions))
	for i, v := range versions {
		found[i] = itemOf(v)
	}
	return found, nil
}

func itemOf(v *memories.Version) Item { return Item{Key: v.Key, Text: v.Text, Updated: v.Time} }

// Forget erases an item. Its data key may linger in the store's files until the next prune.
func (s *Store) Forget(ctx context.Context, r Ref) (Forgotten, error) {
	items, err := s.open(ctx)
	if err != nil {
		return Forgotten{}, err
	}
	found, err := items.Forget(ctx, r.Namespace, r.Key, s.once)
	return Forgotten{Key: r.Key, Found: found}, err
}

// Erase erases all the items of one namespace, clears their data keys from the store's
// files, and counts them. The runs that wrote or read them keep their copies. To erase
// those too, use retention's Keeper.ErasePerson.
func (s *Store) Erase(ctx context.Context, namespace string) (erased int, _ error) {
	items, err := s.open(ctx)
	if err != nil {
		return 0, err
	}
	erased, err = items.Clear(ctx, namespace)
	if err != nil {
		return 0, err
	}
	return erased, items.Journal.Store().Scrub(ctx)
}
