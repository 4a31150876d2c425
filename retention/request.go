package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
)

// Found is what an erasure on request takes.
type Found struct {
	Runs     []string `json:"runs"`
	Memories int      `json:"memories"`
	Threads  int      `json:"threads"`
}

// IsEmpty reports whether nothing was found.
func (f Found) IsEmpty() bool { return len(f.Runs)+f.Memories+f.Threads == 0 }

// String gives the counts, such as "3 runs, 2 memory items, 1 thread".
func (f Found) String() string {
	parts := []string{words.Plural(len(f.Runs), "run")}
	if f.Memories > 0 {
		parts = append(parts, words.Plural(f.Memories, "memory item"))
	}
	if f.Threads > 0 {
		parts = append(parts, words.Plural(f.Threads, "thread"))
	}
	return strings.Join(parts, ", ")
}

func (f *Found) add(row journal.Run) {
	switch {
	case isMemory(row):
		f.Memories++
	case isThread(row):
		f.Threads++
	default:
		f.Runs = append(f.Runs, row.ID)
	}
}

func count(erasures []journal.Erasure) Found {
	f := Found{Runs: []string{}}
	for _, e := range erasures {
		f.add(e.Run())
	}
	return f
}

func isMemory(row journal.Run) bool { return row.Flow == reins.ActFlow(memories.Kind) }
func isThread(row journal.Run) bool { return row.Flow == reins.ActFlow(sibling.ThreadKind) }

// isData reports whether a row is an act that holds people's data. Unlike the store's own, such acts are erased.
func isData(row journal.Run) bool { return isMemory(row) || isThread(row) }

// Erased is what an erasure of a person or a thread has done. The counts hold even with an error.
type Erased struct {
	Found
	Files int `json:"files"`
}

// ErrReadElsewhere says that a run which is no part of a person's or a thread's data has read a
// memory that is. It may be someone else's, so only a keeper from [Keeper.WithReaders] erases it.
var ErrReadElsewhere = errors.New("it is no part of what was asked for, and has read a memory that is")

// WithReaders returns a keeper whose erasures of people and threads also take the other runs
// that have read their memories, with those runs' own copies.
func (k *Keeper) WithReaders() *Keeper {
	wider := *k
	wider.readers = true
	return &wider
}

// ErasePerson erases the memories in the namespace that has a person's name, and in those that
// begin with that name and a slash, in the tenant of ctx. With them it erases the runs that have
// used those namespaces, their [Keeper.Copies], and the threads and memories of all those runs.
// That nothing is found is not an error.
//
// If one of the runs is on hold, has not ended or does not verify, it erases nothing. Nor does
// it after [ErrReadElsewhere]. The record of the erasure does not name the person.
func (k *Keeper) ErasePerson(ctx context.Context, person string, by reins.Decision) (Erased, error) {
	r, err := k.personRequest(ctx, person)
	if err != nil {
		return Erased{}, err
	}
	return r.carryOut(ctx, by)
}

// EraseThread is [Keeper.ErasePerson] for a thread: its own turns, their copies and memories, and
// its name, which can then be used afresh. The branches that contain its turns go with it, and
// the thread that it is a branch of stays. It fails with [journal.ErrNotFound] if no thread has the name.
func (k *Keeper) EraseThread(ctx context.Context, name string, by reins.Decision) (Erased, error) {
	r, err := k.threadRequest(ctx, name)
	if err != nil {
		return Erased{}, err
	}
	return r.carryOut(ctx, by)
}

// FindPerson returns what [Keeper.ErasePerson] would erase, or its refusal, and changes nothing.
func (k *Keeper) FindPerson(ctx context.Context, person string) (Found, error) {
	r, err := k.personRequest(ctx, person)
	if err != nil {
		return Found{}, err
	}
	erasures, err := r.find(ctx, nil)
	return count(erasures), err
}

// FindThread is [Keeper.FindPerson] for [Keeper.EraseThread].
func (k *Keeper) FindThread(ctx context.Context, name string) (Found, error) {
	r, err := k.threadRequest(ctx, name)
	if err != nil {
		return Found{}, err
	}
	erasures, err := r.find(ctx, nil)
	return count(erasures), err
}

// FindRun is [Keeper.FindPerson] for [Keeper.Erase]. The run comes first, unless it is erased already.
func (k *Keeper) FindRun(ctx context.Context, run string) (Found, error) {
	if err := k.notAnAct(ctx, run); err != nil {
		return Found{}, err
	}
	own, gone := k.journal.Erasable(ctx, run)
	if gone != nil && !errors.Is(gone, journal.ErrErased) {
		return Found{}, gone
	}
	erasures, err := k.erasableCopies(ctx, run)
	if gone == nil && err == nil {
		erasures = append([]journal.Erasure{own}, erasures...)
	}
	return count(erasures), err
}

// A request is the erasure of a person or a thread.
type request struct {
	*Keeper
	what  string // It is for the record, and so has no name in it.
	begin func(context.Context, *search) error
	known map[string]thread // It keeps what is needed of threads that have since been erased.
}

func (k *Keeper) personRequest(ctx context.Context, person string) (request, error) {
	group := memories.PersonGroup(ctx, k.journal, person)
	return request{k, "a person's data", func(ctx context.Context, s *search) error {
		s.wholeThreads = true
		return s.addGroup(ctx, group, s.addRun, func(v *memories.Version) bool { return v.IsOf(ctx, person) })
	}, map[string]thread{}}, memories.CheckNamespace(person)
}

func (k *Keeper) threadRequest(ctx context.Context, name string) (request, error) {
	id, err := k.threadNamed(ctx, name)
	return request{k, "thread " + id, func(ctx context.Context, s *search) error { return s.addThread(ctx, id) }, map[string]thread{}}, err
}

// find returns what is left to erase. It also looks for the copies of runs that were found before.
func (r request) find(ctx context.Context, before []string) ([]journal.Erasure, error) {
	s := r.newSearch(r.known)
	s.sparesReaders = !r.readers
	if err := r.begin(ctx, s); err != nil {
		return nil, err
	}
	for _, id := range before {
		s.addRun(id)
	}
	if err := s.spread(ctx); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(s.readers, func(id string) bool { return !s.seen[id] }); i >= 0 {
		return nil, &CopyError{Copy: s.readers[i], Err: fmt.Errorf("run %s: %w", s.readers[i], ErrReadElsewhere)}
	}
	return s.erasable(ctx)
}

// carryOut erases all that it finds in one write, so no crash leaves a part to which nothing
// leads. It then looks again, since a key may have changed or a copy been made meanwhile.
func (r request) carryOut(ctx context.Context, by reins.Decision) (Erased, error) {
	done, chosen := Erased{Found: count(nil)}, map[string]bool{}
	for {
		erasures, err := r.find(ctx, done.Runs)
		if err == nil && len(erasures) > 0 {
			summary := fmt.Sprintf("erased %s on request: %v", r.what, count(erasures))
			_, err = r.erase(ctx, reins.Act{Name: "erased", Summary: summary, By: by}, erasures)
		}
		if err != nil && len(chosen) == 0 {
			return done, err
		}
		if err != nil || len(erasures) == 0 {
			files, unfinished := r.finishChosen(ctx, chosen)
			done.Files = files
			return done, errors.Join(err, unfinished)
		}
		for _, e := range erasures {
			if !chosen[e.Run().ID] {
				chosen[e.Run().ID] = true
				done.add(e.Run())
			}
		}
	}
}
