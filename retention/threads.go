package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A turn's text may be in the summaries and replies of every later turn of its thread, and in
// those of the branches that were made after it. So all of those count as its copies.

// A thread is what an erasure needs of a thread's act.
type thread struct {
	id      string
	created time.Time
	// A branch has a source, and shares its group with the turn that was then the source's newest.
	source, newest string
}

// A threadIndex is what a search knows of threads. With it, each thread is listed once.
type threadIndex struct {
	known    map[string]thread
	lines    map[string]*line
	branches map[string][]thread // They are by source, and nil until they are needed.
	listedIn map[string]string   // It gives the thread under which the index has a run.
}

func newThreadIndex(known map[string]thread) threadIndex {
	return threadIndex{known: known, lines: map[string]*line{}, listedIn: map[string]string{}}
}

// A line is a thread's own turns, newest first.
type line struct {
	turns    []journal.Run
	position map[string]int
	taken    int  // So many of the newest are in the search.
	copied   bool // It is a branch that contains a turn which is in the search.
}

// threadOf returns the id of the thread that a run's first event names, if any.
func threadOf(started reins.Event) string {
	return reins.Internal(sibling.Key{}).Hidden(started).Talk.Thread
}

func (k *Keeper) threadNamed(ctx context.Context, name string) (id string, _ error) {
	t, err := k.engine.Thread(ctx, name)
	return t.ID, err
}

// readThread returns only the id of a thread that is erased.
func (s *search) readThread(ctx context.Context, id string) (thread, error) {
	if t, known := s.known[id]; known {
		return t, nil
	}
	read, source, newest, err := reins.Internal(sibling.Key{}).ReadThread(ctx, s.engine, id)
	if err != nil && !errors.Is(err, journal.ErrErased) {
		return thread{}, err
	}
	s.known[id] = thread{id: id, created: read.Created, source: source, newest: newest}
	return s.known[id], nil
}

func (s *search) lineOf(ctx context.Context, id string) (*line, error) {
	if l := s.lines[id]; l != nil {
		return l, nil
	}
	t, err := s.readThread(ctx, id)
	if err != nil {
		return nil, err
	}
	rows, err := s.journal.Store().Runs(ctx, journal.RunFilter{Group: string(reins.Internal(sibling.Key{}).ThreadGroup(s.engine, id))})
	if err != nil {
		return nil, err
	}
	l := &line{position: map[string]int{}}
	l.turns = slices.DeleteFunc(rows, func(row journal.Run) bool { return row.ID == t.newest })
	for i, row := range l.turns {
		l.position[row.ID] = i
	}
	s.lines[id] = l
	return l, nil
}

// takeTurns adds a thread's newest turns, up to a count.
func (s *search) takeTurns(id string, l *line, count int) {
	for i := count - 1; i >= l.taken; i-- {
		s.listedIn[l.turns[i].ID] = id
		s.addRun(l.turns[i].ID)
	}
	l.taken = max(l.taken, count)
}

// addThread adds a thread's act, all its own turns, and the branches that were made after its
// first. Those are found even if the turns that they contain have been erased for their age.
func (s *search) addThread(ctx context.Context, id string) error {
	if s.seen[id] {
		return nil
	}
	l, err := s.lineOf(ctx, id)
	if err != nil {
		return err
	}
	s.add(&s.threads, id)
	s.takeTurns(id, l, len(l.turns))
	return s.addBranches(ctx, id, func(branch thread) bool { return branch.newest != s.known[id].newest })
}

// visitTurn adds the turns that may hold a run's text, if the run is a turn.
func (s *search) visitTurn(ctx context.Context, run string, of links) error {
	if listed := s.listedIn[run]; listed != "" && listed != of.thread && !of.erased {
		return fmt.Errorf("run %s: %w: it is indexed under a thread that it is no turn of", run, journal.ErrDamaged)
	}
	if of.thread == "" {
		return nil
	}
	l, err := s.lineOf(ctx, of.thread)
	if err == nil && s.wholeThreads {
		err = s.addThread(ctx, of.thread)
	}
	if err != nil {
		return err
	}
	at, listed := l.position[run]
	if !listed { // It has been erased since it was read.
		return nil
	}
	s.takeTurns(of.thread, l, at+1)
	return s.addBranches(ctx, of.thread, func(branch thread) bool {
		if newest, listed := l.position[branch.newest]; listed {
			return newest <= at
		}
		return !branch.created.Before(l.turns[at].Created)
	})
}

// addBranches adds the turns of those of a thread's branches that contain a turn, and of the
// branches of those. A branch whose source is erased has no history left, and is erased too.
func (s *search) addBranches(ctx context.Context, source string, contains func(thread) bool) error {
	if err := s.listBranches(ctx); err != nil {
		return err
	}
	for _, branch := range s.branches[source] {
		if !contains(branch) {
			continue
		}
		l, err := s.lineOf(ctx, branch.id)
		if err != nil {
			return err
		}
		if l.copied {
			continue
		}
		l.copied = true
		s.takeTurns(branch.id, l, len(l.turns))
		if s.seen[source] {
			s.add(&s.threads, branch.id)
		}
		if err := s.addBranches(ctx, branch.id, func(thread) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

// listBranches reads the act of every branch, which the index tells from other threads.
func (s *search) listBranches(ctx context.Context) error {
	if s.branches != nil {
		return nil
	}
	s.branches = map[string][]thread{}
	for row, err := range s.engine.Runs(ctx, journal.RunFilter{Flow: reins.ActFlow(sibling.ThreadKind)}) {
		if err != nil {
			return err
		}
		if row.Outcome != sibling.Branched || row.Erased() {
			continue
		}
		t, err := s.readThread(ctx, row.ID)
		if err != nil {
			return err
		}
		s.branches[t.source] = append(s.branches[t.source], t)
	}
	return nil
}

// threadGrace is how long a new thread is kept without a turn. Its act is stored before its first turn is.
const threadGrace = time.Hour

// emptyThreads erases the threads that have no turns left, of their own or of their sources.
func (p *pruning) emptyThreads(ctx context.Context) error {
	f := journal.RunFilter{Flow: reins.ActFlow(sibling.ThreadKind), EndedBy: p.now.Add(-threadGrace), Limit: batchSize}
	for {
		rows, err := p.journal.Store().Runs(ctx, f)
		if err != nil || len(rows) == 0 {
			return err
		}
		f.After = rows[len(rows)-1].ID
		var due []journal.Erasure
		for _, row := range rows {
			e, err := p.ifEmpty(ctx, row.ID, f)
			if errors.Is(err, journal.ErrDamaged) {
				p.keepDamaged(err)
			} else if err != nil && !errors.Is(err, journal.ErrErased) {
				return err
			}
			due = append(due, e...)
		}
		erased := len(due)
		if erased > 0 && !p.opts.DryRun {
			summary := fmt.Sprintf("pruned %d of the threads that had no turns left", len(due))
			erased, err = p.erase(ctx, reins.Act{Name: actPruned, Summary: summary, By: p.opts.By}, due)
		}
		p.Threads += erased
		if err != nil {
			return err
		}
	}
}

// ifEmpty checks a thread, and returns it if it has no turns and the index is right to say that f selects it.
func (p *pruning) ifEmpty(ctx context.Context, id string, f journal.RunFilter) ([]journal.Erasure, error) {
	hooks := reins.Internal(sibling.Key{})
	// Most threads have a turn of their own, which the index shows without their acts being read.
	own, err := p.journal.Store().Runs(ctx, journal.RunFilter{Group: string(hooks.ThreadGroup(p.engine, id)), Limit: 1})
	if err != nil || len(own) > 0 && !p.doomed[own[0].ID] {
		return nil, err
	}
	for turn, err := range hooks.Turns(ctx, p.engine, id, "") {
		if err != nil || !p.doomed[turn.ID] {
			return nil, err
		}
	}
	e, err := p.journal.Erasable(ctx, id)
	if err != nil || e.Run().Flow != f.Flow || e.Run().Updated.After(f.EndedBy) {
		return nil, err
	}
	return []journal.Erasure{e}, nil
}
