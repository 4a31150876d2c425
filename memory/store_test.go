package memory_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/memory"
	"github.com/reins/reins/retention"
)

func TestBehavesLikeAMapForEachTenantAndNamespace(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := newSite(t, journal.NewMemory())
		type place struct{ tenant, namespace string }
		want := map[place][]string{}
		for i := range rapid.IntRange(1, 25).Draw(r, "steps") {
			at := place{rapid.SampledFrom([]string{"", "acme"}).Draw(r, "tenant"), rapid.SampledFrom([]string{"ida", "ida/a"}).Draw(r, "namespace")}
			ctx := reins.WithTenant(t.Context(), at.tenant)
			ref := memory.Ref{Namespace: at.namespace, Key: rapid.SampledFrom([]string{"a", "b", "a/b"}).Draw(r, "key")}
			hasKey := func(pair string) bool { return strings.HasPrefix(pair, ref.Key+"=") }
			had := slices.ContainsFunc(want[at], hasKey)
			equal(r, must(s.Get(ctx, ref))(r).Found, had)
			switch rapid.IntRange(0, 9).Draw(r, "action") {
			case 0:
				equal(r, must(s.Erase(ctx, at.namespace))(r), len(want[at]))
				want[at] = nil
			case 1, 2:
				equal(r, must(s.Forget(ctx, ref))(r).Found, had)
				want[at] = slices.DeleteFunc(want[at], hasKey)
			default:
				s.put(ctx, at.namespace, ref.Key, fmt.Sprint(i))
				want[at] = slices.Insert(slices.DeleteFunc(want[at], hasKey), 0, fmt.Sprint(ref.Key, "=", i))
			}
		}
		total := 0
		for at, items := range want {
			equal(r, fmt.Sprint(s.list(reins.WithTenant(t.Context(), at.tenant), at.namespace)), fmt.Sprint(items))
			total += len(items)
		}
		equal(r, len(s.versions()), total)
	})
}

func TestTenantsAreApart(t *testing.T) {
	onEachStore(t, func(t *testing.T, store journal.Store) {
		put, find := only(t, memory.Put("put")), only(t, memory.Search("find"))
		s := newSite(t, store, put, find)
		acme, zeta := reins.WithTenant(t.Context(), "acme"), reins.WithTenant(t.Context(), "zeta")
		must(put.Run(acme, s.engine, memory.Entry{Namespace: "ida", Key: "city", Text: "Oslo"}, nil))(t)
		must(put.Run(zeta, s.engine, memory.Entry{Namespace: "ida", Key: "city", Text: "Lima"}, nil))(t)
		query := memory.Query{Namespace: "ida", Text: "city"}
		equal(t, pairs(must(find.Run(acme, s.engine, query, nil))(t).Output), []string{"city=Oslo"})
		equal(t, pairs(must(find.Run(zeta, s.engine, query, nil))(t).Output), []string{"city=Lima"})
		equal(t, pairs(must(find.Run(t.Context(), s.engine, query, nil))(t).Output), nil)
		equal(t, must(s.Erase(acme, "ida"))(t), 1)
		equal(t, s.list(zeta, "ida"), []string{"city=Lima"})
	})
}

func TestConcurrentPutsLeaveOneWinnerAndNoGap(t *testing.T) {
	onEachStore(t, func(t *testing.T, store journal.Store) {
		s, ctx := newSite(t, store), t.Context()
		s.put(ctx, "ida", "city", "first")
		var g errgroup.Group
		for i := range 24 {
			g.Go(func() error { return s.Put(ctx, memory.Entry{Namespace: "ida", Key: "city", Text: fmt.Sprint(i)}) })
			g.Go(func() error {
				items, err := s.List(ctx, "ida")
				if err == nil && len(items) != 1 {
					return fmt.Errorf("a reader saw %v", items)
				}
				return err
			})
		}
		wantErr(t, g.Wait(), nil)
		equal(t, len(s.versions()), 1)
	})
}

func TestSearch(t *testing.T) {
	s, ctx := newSite(t, journal.NewMemory()), t.Context()
	for _, fact := range [][2]string{
		{"home_city", "She lives in Zürich."}, {"diet", "Allergic to peanuts"}, {"zh", "她喜欢喝咖啡，养了一只猫"},
		{"ja", "東京のマンションに住んでいる"}, {"ko", "커피를 좋아한다"}, {"th", "เขาชอบกินข้าวผัด"},
		{"ar", "يحب القهوة"}, {"hi", "उसे किताब पसंद है"}, {"ru", "Живёт в Новосибирске"},
	} {
		s.put(ctx, "ida", fact[0], fact[1])
	}
	keys := func(text string, limit int) (keys []string) {
		for _, item := range must(s.Search(ctx, memory.Query{Namespace: "ida", Text: text, Limit: limit}))(t) {
			keys = append(keys, item.Key)
		}
		return keys
	}
	for query, want := range map[string]string{
		"which city?": "home_city", "ZURICH": "home_city", "a peanut allergy": "diet", `peanuts" OR * NEAR(`: "diet",
		"咖啡": "zh", "猫": "zh", "マンション": "ja", "ﾏﾝｼｮﾝ": "ja", "커피": "ko", "ข้าว": "th", "قهوة": "ar", "किताब": "hi", "новосибирск": "ru",
	} {
		if got := keys(query, 0); !slices.Equal(got, []string{want}) {
			t.Errorf("%q found %v, want %s", query, got, want)
		}
	}
	equal(t, keys("submarine", 0), nil)
	equal(t, keys(" ", 2), []string{"ru", "hi"})
}

func TestRefusesBadInput(t *testing.T) {
	s, long := newSite(t, journal.NewMemory()), strings.Repeat("x", memory.MaxText+1)
	for _, c := range [][4]string{
		{"", "k", "t", "namespace is empty"}, {" ", "k", "t", "namespace is empty"}, {"users/", "k", "t", "empty part"},
		{"a/b/c/d/e/f/g/h/i", "k", "t", "9 parts"}, {long, "k", "t", "limit is 256"}, {"ida", "", "t", "key is empty"},
		{"ida", "a\nb", "t", "line break"}, {"ida", "k", "", "text is empty"}, {"ida", "k", long, "limit is 4096"}, {"ida", "k", "\xff", "UTF-8"},
	} {
		err := s.Put(t.Context(), memory.Entry{Namespace: c[0], Key: c[1], Text: c[2]})
		wantErr(t, err, reins.ErrInvalid)
		if !strings.Contains(err.Error(), c[3]) {
			t.Errorf("got %v, want %q", err, c[3])
		}
	}
	wantErr(t, errOf(s.List(t.Context(), "")), reins.ErrInvalid)
	wantErr(t, errOf(s.Erase(t.Context(), "")), reins.ErrInvalid)
	wantErr(t, errOf(s.Search(t.Context(), memory.Query{Namespace: "ida", Limit: 51})), reins.ErrInvalid)
	wantErr(t, errOf(only(t, memory.Get("get")).Run(t.Context(), nil, memory.Ref{Namespace: "ida", Key: "k"}, nil)), reins.ErrStoreRequired)
}

func TestAFullNamespaceTakesNoNewKey(t *testing.T) {
	s, ctx := newSite(t, journal.NewMemory()), t.Context()
	for i := range memory.MaxItems {
		s.put(ctx, "ida", fmt.Sprint(i), "text")
	}
	extra := memory.Entry{Namespace: "ida", Key: "extra", Text: "text"}
	wantErr(t, s.Put(ctx, extra), memory.ErrFull)
	s.put(ctx, "ida", "7", "replaced")
	must(s.Forget(ctx, memory.Ref{Namespace: "ida", Key: "8"}))(t)
	wantErr(t, s.Put(ctx, extra), nil)
	extra.Key = "another"
	wantErr(t, s.Put(ctx, extra), memory.ErrFull)
}

// A crossedStore answers for every group with one row, as a store with a wrong index would.
type crossedStore struct {
	journal.Store
	row *journal.Run
}

func (s *crossedStore) Runs(ctx context.Context, f journal.RunFilter) ([]journal.Run, error) {
	if s.row != nil && f.Group != "" {
		return []journal.Run{*s.row}, nil
	}
	return s.Store.Runs(ctx, f)
}

func TestAWrongIndexShowsNobodyElsesItem(t *testing.T) {
	store := &crossedStore{Store: journal.NewMemory()}
	s, ctx := newSite(t, store), t.Context()
	s.put(ctx, "ida", "city", "Oslo")
	store.row = &s.versions()[0]
	wantErr(t, errOf(s.List(ctx, "bo")), journal.ErrDamaged)
	wantErr(t, errOf(s.Get(ctx, memory.Ref{Namespace: "ida", Key: "other"})), journal.ErrDamaged)
	wantErr(t, errOf(s.List(reins.WithTenant(ctx, "acme"), "ida")), journal.ErrDamaged)
	wantErr(t, errOf(s.Erase(ctx, "bo")), journal.ErrDamaged)
	equal(t, len(s.versions()), 1)
}

func TestTheFileHoldsNoPlaintextAndNoErasedKey(t *testing.T) {
	dir, put := t.TempDir(), only(t, memory.Put("put"))
	s := newSite(t, openSQLite(t, filepath.Join(dir, "reins.db")), put)
	holds := func(data []byte) bool {
		return slices.ContainsFunc([]string{"reins.db", "reins.db-wal"}, func(name string) bool {
			return bytes.Contains(must(os.ReadFile(filepath.Join(dir, name)))(t), data)
		})
	}
	must(put.Run(t.Context(), s.engine, memory.Entry{Namespace: "ida@example.com", Key: "diagnosis", Text: "hay fever"}, nil))(t)
	for _, text := range []string{"ida@example.com", "diagnosis", "hay fever"} {
		equal(t, holds([]byte(text)), false)
	}
	key := s.versions()[0].DataKey
	equal(t, holds(key), true)
	must(s.Erase(t.Context(), "ida@example.com"))(t)
	equal(t, holds(key), false)
}

func TestReplacedVersionsLeaveNoRows(t *testing.T) {
	onEachStore(t, func(t *testing.T, store journal.Store) {
		put := only(t, memory.Put("put"))
		s, ctx := newSite(t, store, put), t.Context()
		for i := range 5 {
			must(put.Run(ctx, s.engine, memory.Entry{Namespace: "ida", Key: "city", Text: fmt.Sprint(i)}, nil))(t)
			s.put(ctx, "ida", "city", "last")
		}
		for _, days := range []time.Duration{2, 4} {
			must(retention.New(s.journal, nil).Prune(ctx, retention.PruneOptions{RemoveAfter: time.Hour, Now: time.Now().Add(days * 24 * time.Hour)}))(t)
		}
		equal(t, len(must(store.Runs(ctx, journal.RunFilter{Flow: reins.ActFlow("memory")}))(t)), 1)
		equal(t, len(must(store.Stubs(ctx, "", 0))(t)), 0)
		equal(t, s.list(ctx, "ida"), []string{"city=last"})
	})
}
