package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// CopiedFrom is the topic on which a step names the runs whose content it keeps,
// having found them with [reins.Enlist]. To erase one of those on request is then
// to erase the step's run too.
const CopiedFrom reins.Topic[RunIDs] = "copied_from"

// RunIDs are the ids of some runs.
type RunIDs []string

// Sources returns the runs that, as an event shows, the event's run has copied from.
type Sources func(reins.Event) []string

func declaredSources(e reins.Event) []string {
	runs, _ := CopiedFrom.From(e)
	return runs
}

// WithSources returns a keeper that also finds the copies in runs that were
// stored without [CopiedFrom].
func (k *Keeper) WithSources(sources Sources) *Keeper {
	wider := *k
	wider.sources = append(slices.Clip(k.sources), sources)
	return &wider
}

// A CopyError says that an erasure was refused because of a run that holds, or may hold,
// a copy of what was to be erased.
type CopyError struct {
	Run  string // It is empty in the erasure of a person or a thread.
	Copy string
	Err  error // It says why the copy cannot be erased.
}

func (e *CopyError) Error() string {
	if e.Run == "" {
		return fmt.Sprintf("the erasure is refused, since a run that may hold the text cannot be erased: %v", e.Err)
	}
	return fmt.Sprintf("run %s is not erased, since a later run that may hold its text cannot be: %v", e.Run, e.Err)
}

func (e *CopyError) Unwrap() error { return e.Err }

// Copies returns the later runs that hold content of a run, directly or by way
// of each other, and that [Keeper.Erase] therefore erases with it. Its children and
// successors are among them, since it gave them their input. So are the later turns of
// its thread, and the runs that read a memory that it wrote.
func (k *Keeper) Copies(ctx context.Context, run string) ([]string, error) {
	s, err := k.searchFrom(ctx, run)
	if err != nil {
		return nil, err
	}
	return s.runs[1:], nil
}

func (k *Keeper) searchFrom(ctx context.Context, run string) (*search, error) {
	s := k.newSearch(map[string]thread{})
	s.origin = run
	s.addRun(run)
	return s, s.spread(ctx)
}

// A search gathers all that an erasure on request takes. Each run in it is read once.
type search struct {
	*Keeper
	origin       string // It is the run that was asked for, if one was.
	wholeThreads bool   // A turn brings the whole of its thread, and not only the later turns.
	// sparesReaders has the runs that read a found run's memories listed in readers, and not followed.
	sparesReaders bool
	readers       []string

	runs, memories, threads []string // These are ids, in the order in which they were found.
	seen                    map[string]bool
	sourcesOf               map[string][]string
	threadIndex
}

func (k *Keeper) newSearch(known map[string]thread) *search {
	return &search{Keeper: k, seen: map[string]bool{}, sourcesOf: map[string][]string{}, threadIndex: newThreadIndex(known)}
}

func (s *search) add(list *[]string, id string) {
	if !s.seen[id] {
		s.seen[id] = true
		*list = append(*list, id)
	}
}

func (s *search) addRun(id string) { s.add(&s.runs, id) }

func (s *search) addReader(id string) {
	if s.sparesReaders {
		s.readers = append(s.readers, id)
	} else {
		s.addRun(id)
	}
}

// spread adds the copies of the runs that have been found, and the copies of those.
func (s *search) spread(ctx context.Context) error {
	for i := 0; i < len(s.runs); i++ {
		if err := s.visit(ctx, s.runs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) visit(ctx context.Context, run string) error {
	l, err := s.linksOf(ctx, run)
	if err != nil {
		return err
	}
	for _, id := range l.offspring {
		s.addRun(id)
	}
	if err := s.visitTurn(ctx, run, l); err != nil {
		return err
	}
	err = s.addGroup(ctx, memories.CopiesGroup(s.journal, run), s.addReader, func(v *memories.Version) bool { return v.Run == run })
	if err != nil {
		return err
	}
	// A thread and a namespace are groups too, so all their later runs follow this one. To
	// look among those would take quadratic time, and any of them that is at work would
	// stop the erasure. Only a run that has enlisted can have been recalled.
	if l.thread != "" || l.usesMemory {
		enlisted, err := reins.Internal(sibling.Key{}).HasEnlisted(ctx, s.engine, run)
		if !enlisted || err != nil {
			return err
		}
	}
	return s.addFollowers(ctx, run)
}

// links are what a run's own journal says of where its content may have gone.
type links struct {
	offspring  []string // These are the runs that it has started or renewed itself as.
	thread     string
	usesMemory bool
	erased     bool
}

// linksOf reads a run. The index of a series leads to its later runs even when the first
// has been erased for its age.
func (k *Keeper) linksOf(ctx context.Context, run string) (l links, _ error) {
	for row, err := range k.engine.Successors(ctx, run) {
		if err != nil {
			return l, err
		}
		l.offspring = append(l.offspring, row.ID)
	}
	for e, err := range k.engine.Events(ctx, run, reins.Watch{}) {
		switch {
		case errors.Is(err, journal.ErrErased):
			l.erased = true
			return l, nil
		case err != nil:
			return l, err
		case e.Kind == reins.RunStarted:
			l.thread = threadOf(e)
		case e.Kind == reins.ChildStarted || e.Kind == reins.RunRenewing:
			l.offspring = append(l.offspring, cmp.Or(e.Child, e.Next))
		case e.Kind == reins.Emitted && e.Name == string(memories.Used):
			l.usesMemory = true
		}
	}
	return l, nil
}

// addGroup adds the runs and the memories in one of memory's groups. The group is not
// sealed, so belongs checks what each memory says of itself.
func (s *search) addGroup(ctx context.Context, group []byte, addRun func(id string), belongs func(*memories.Version) bool) error {
	rows, err := s.journal.Store().Runs(ctx, journal.RunFilter{Group: string(group)})
	if err != nil {
		return err
	}
	for _, row := range slices.Backward(rows) {
		if !reins.IsAct(row) {
			addRun(row.ID)
			continue
		}
		if s.seen[row.ID] {
			continue
		}
		v, err := memories.Read(ctx, s.engine, row)
		switch {
		case errors.Is(err, journal.ErrErased):
		case err != nil:
			return err
		case !belongs(v):
			return memories.Misplaced(row.ID)
		default:
			s.add(&s.memories, row.ID)
		}
	}
	return nil
}

// addFollowers adds the runs that enlisted after a run, and say that they copied from it.
func (s *search) addFollowers(ctx context.Context, run string) error {
	followers, err := s.journal.Store().Followers(ctx, run)
	if err != nil {
		return err
	}
	for _, id := range followers {
		sources, read := s.sourcesOf[id]
		if !read {
			sources, err = s.readSources(ctx, id)
			if err != nil {
				return &CopyError{s.origin, id, err}
			}
			s.sourcesOf[id] = sources
		}
		if slices.Contains(sources, run) {
			s.addRun(id)
		}
	}
	return nil
}

// readSources returns the runs that a run has copied from. It fails for a run that
// is at work, since that may have made a copy and not yet recorded it.
func (k *Keeper) readSources(ctx context.Context, run string) (runs []string, _ error) {
	row, err := k.journal.Store().Run(ctx, run)
	if err != nil {
		return nil, err
	}
	if reins.IsAct(row) {
		return nil, nil
	}
	if row.Status == journal.Running {
		return nil, fmt.Errorf("run %s: %w", run, journal.ErrNotEnded)
	}
	for e, err := range k.engine.Events(ctx, run, reins.Watch{}) {
		if errors.Is(err, journal.ErrErased) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, sources := range k.sources {
			runs = append(runs, sources(e)...)
		}
	}
	return runs, nil
}

// erasable checks all that has been found but the origin, and returns what is not erased yet.
func (s *search) erasable(ctx context.Context) (all []journal.Erasure, _ error) {
	for _, id := range slices.Concat(s.runs, s.memories, s.threads) {
		if id == s.origin {
			continue
		}
		e, err := s.journal.Erasable(ctx, id)
		if errors.Is(err, journal.ErrErased) {
			continue
		}
		if err != nil {
			return nil, &CopyError{s.origin, id, err}
		}
		all = append(all, e)
	}
	return all, nil
}

func (k *Keeper) erasableCopies(ctx context.Context, run string) ([]journal.Erasure, error) {
	s, err := k.searchFrom(ctx, run)
	if err != nil {
		return nil, err
	}
	return s.erasable(ctx)
}
