package memories

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runid"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// Put gives a key a text. If once is set, it is the idempotency key of a step of the store's
// run, and a repeat changes nothing, whatever has become of the key since.
func (s Store) Put(ctx context.Context, namespace, key, text, once string) error {
	if err := errors.Join(CheckNamespace(namespace), checkKey(key), checkText("text", text, MaxText)); err != nil {
		return err
	}
	_, err := s.write(ctx, Version{Namespace: namespace, Key: key, Text: text}, once)
	return err
}

// Forget erases a key's item, and reports whether there was one. It files a version with no
// text, and erases that with the others, so that a repeat finds its id taken as that of a put does.
func (s Store) Forget(ctx context.Context, namespace, key, once string) (found bool, _ error) {
	if err := errors.Join(CheckNamespace(namespace), checkKey(key)); err != nil {
		return false, err
	}
	return s.write(ctx, Version{Namespace: namespace, Key: key}, once)
}

// write reports whether the version has been filed, now or earlier.
func (s Store) write(ctx context.Context, v Version, once string) (filed bool, _ error) {
	if err := s.enlist(ctx, v.Namespace, nil); err != nil {
		return false, err
	}
	if reins.Internal(sibling.Key{}).IsIsolated(ctx) {
		return false, nil
	}
	v.Tenant, v.Time, v.Run = reins.TenantOf(ctx), time.Now().UTC().Truncate(time.Microsecond), s.Run
	filing, repeat, err := s.identify(ctx, v, once)
	if err != nil {
		return false, err
	}
	if !repeat {
		needed, err := s.admit(ctx, v)
		if !needed || err != nil {
			return false, err
		}
		if err := s.file(ctx, v, filing); err != nil {
			return false, err
		}
	}
	return true, s.settle(ctx, v)
}

// stubLife is the least time for which the store refuses the id of a run that it has removed.
const stubLife = 24 * time.Hour

// identify gives a step's write the id that each of its attempts will have, and reports whether
// that id has been used. The id has the time of the run's start, which no attempt changes.
func (s Store) identify(ctx context.Context, v Version, once string) (_ sibling.Filing, repeat bool, _ error) {
	if once == "" {
		return sibling.Filing{}, false, nil
	}
	run, err := s.Journal.Store().Run(ctx, s.Run)
	if err != nil {
		return sibling.Filing{}, false, err
	}
	f := sibling.Filing{Created: run.Created}
	f.ID = runid.Derived(run.Created, s.Journal.Digest(Kind, "write", s.Run, once, v.Namespace, v.Key, v.Text))
	_, err = s.Journal.Store().Run(ctx, f.ID)
	if !errors.Is(err, journal.ErrNotFound) {
		return f, err == nil, err
	}
	if v.Time.Sub(run.Created) < stubLife {
		return f, false, nil
	}
	err = s.Journal.CheckUnspent(ctx, f.ID, v.Time)
	if errors.Is(err, journal.ErrRemoved) {
		return f, true, nil
	}
	return f, false, err
}

// admit reports whether a version would change anything, and fails if its namespace has no room for it.
func (s Store) admit(ctx context.Context, v Version) (needed bool, _ error) {
	earlier, err := s.members(ctx, keyGroup(ctx, s.Journal, v.Namespace, v.Key), 1)
	if err != nil || len(earlier) > 0 || v.Text == "" {
		return len(earlier) > 0, err
	}
	full, err := s.isFull(ctx, namespaceGroup(ctx, s.Journal, v.Namespace))
	if full {
		err = reins.Permanent(reins.Errorf(ErrFull, "memory: the namespace has its limit of %d items; forget or replace one", MaxItems))
	}
	return err == nil, err
}

// A count remembers how many members a group had at most, when a certain one was its newest.
type count struct{ last atomic.Pointer[tally] }

type tally struct {
	newest string
	most   int
}

// isFull reports whether a namespace has [MaxItems]. So that filling one takes linear
// time, it lists only the members since the last count while that leaves room.
func (s Store) isFull(ctx context.Context, group []byte) (bool, error) {
	c, cached := s.Cache.counts.Get(string(group))
	if !cached {
		c = &count{}
		c.last.Store(&tally{})
	}
	s.Cache.counts.Keep(string(group), c, 1)
	last := c.last.Load()
	for limit := 8; ; limit *= 8 {
		rows, err := s.members(ctx, group, min(limit, MaxItems))
		if err != nil || len(rows) == 0 || len(rows) == MaxItems {
			return len(rows) == MaxItems, err
		}
		since := slices.IndexFunc(rows, func(row journal.Run) bool { return row.ID == last.newest })
		switch {
		case len(rows) < limit:
			c.last.Store(&tally{rows[0].ID, len(rows)})
			return false, nil
		case since >= 0 && last.most+since < MaxItems:
			c.last.Store(&tally{rows[0].ID, last.most + since})
			return false, nil
		}
	}
}

// file stores a version in its groups. To find its id taken is no error.
func (s Store) file(ctx context.Context, v Version, f sibling.Filing) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	f.Groups = append(personGroups(ctx, s.Journal, v.Namespace), namespaceGroup(ctx, s.Journal, v.Namespace), keyGroup(ctx, s.Journal, v.Namespace, v.Key))
	if v.Run != "" {
		f.Groups = append(f.Groups, CopiesGroup(s.Journal, v.Run))
	}
	_, err = reins.Internal(sibling.Key{}).File(ctx, s.Engine, reins.Act{Kind: Kind, Name: "written", Summary: "wrote a memory", Value: value}, f)
	if errors.As(err, new(*journal.ExistsError)) {
		return nil
	}
	return err
}

// settle erases every version of a key but the newest, and that too if it forgets the key.
// They go in one write, so an older version never shows through.
func (s Store) settle(ctx context.Context, of Version) error {
	return s.eraseFrom(ctx, keyGroup(ctx, s.Journal, of.Namespace, of.Key), of.Namespace, func(versions []*Version) ([]*Version, error) {
		if i := slices.IndexFunc(versions, func(v *Version) bool { return v.Key != of.Key }); i >= 0 {
			return nil, Misplaced(versions[i].ID)
		}
		if len(versions) > 0 && versions[0].Text != "" {
			return versions[1:], nil
		}
		return versions, nil
	})
}

// Clear erases all the items of a namespace, and counts them.
func (s Store) Clear(ctx context.Context, namespace string) (int, error) {
	if err := CheckNamespace(namespace); err != nil || reins.Internal(sibling.Key{}).IsIsolated(ctx) {
		return 0, err
	}
	keys := map[string]bool{}
	err := s.eraseFrom(ctx, namespaceGroup(ctx, s.Journal, namespace), namespace, func(versions []*Version) ([]*Version, error) {
		for _, v := range versions {
			keys[v.Key] = true
		}
		return versions, nil
	})
	if err != nil {
		return 0, err
	}
	return len(keys), nil
}

// eraseFrom erases the versions that choose selects from a group's, which it is given newest first.
func (s Store) eraseFrom(ctx context.Context, group []byte, namespace string, choose func([]*Version) ([]*Version, error)) error {
	for range maxPasses {
		rows, err := s.members(ctx, group, 0)
		if err != nil {
			return err
		}
		doomed, err := s.open(ctx, rows, namespace)
		if errors.Is(err, journal.ErrErased) {
			continue
		}
		if err == nil {
			doomed, err = choose(doomed)
		}
		if err != nil {
			return err
		}
		done, err := s.erase(ctx, doomed)
		if done || err != nil {
			return err
		}
	}
	return errBusy
}

// erase destroys the keys of some versions. It reports false if the store passed over
// one, as it does when another writer or a rotation of the master key comes between.
func (s Store) erase(ctx context.Context, versions []*Version) (done bool, _ error) {
	var erasures []journal.Erasure
	for _, v := range versions {
		s.Cache.versions.Remove(v.ID, v)
		e, err := s.Journal.Erasable(uncounted(ctx), v.ID)
		if errors.Is(err, journal.ErrErased) {
			continue
		}
		if err != nil {
			return false, err
		}
		erasures = append(erasures, e)
	}
	if len(erasures) == 0 {
		return true, nil
	}
	erased, err := s.Journal.EraseAll(ctx, erasures)
	return !slices.Contains(erased, false), err
}

// Adopt copies a version into a restored backup from the store that the backup replaces.
// It keeps its id, so a run that repeats the write changes nothing.
func (s Store) Adopt(ctx context.Context, v *Version, row journal.Run) error {
	return s.file(reins.WithTenant(ctx, v.Tenant), *v, sibling.Filing{ID: row.ID, Created: row.Created})
}
