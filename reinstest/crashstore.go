package reinstest

import (
	"context"
	"fmt"
	"sync"

	"github.com/reins/reins/journal"
)

// A crashPoint is a moment in a process's writes. The zero one never comes.
type crashPoint struct {
	write int // It counts from 1.
	after bool
}

func (p crashPoint) String() string {
	if p.after {
		return fmt.Sprintf("after write %d", p.write)
	}
	return fmt.Sprintf("before write %d", p.write)
}

// A crashingStore is the connection of a process that may die at a write.
type crashingStore struct {
	journal.Store
	dieAt crashPoint

	mu     sync.Mutex
	writes int
	dead   bool
}

func (s *crashingStore) died() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dead
}

func write[R any](s *crashingStore, do func() (R, error)) (none R, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	if s.writes != s.dieAt.write {
		return do()
	}
	if s.dieAt.after {
		_, _ = do() // The process does not live to hear how it went.
	}
	s.dead = true
	_ = s.Close()
	return none, journal.ErrClosed
}

func (s *crashingStore) Create(ctx context.Context, c journal.Create) (string, error) {
	return write(s, func() (string, error) { return s.Store.Create(ctx, c) })
}

func (s *crashingStore) Append(ctx context.Context, a journal.Append) (bool, error) {
	return write(s, func() (bool, error) { return s.Store.Append(ctx, a) })
}

func (s *crashingStore) Claim(ctx context.Context, run string) (int64, error) {
	return write(s, func() (int64, error) { return s.Store.Claim(ctx, run) })
}

func (s *crashingStore) Reopen(ctx context.Context, o journal.Reopening) (string, error) {
	return write(s, func() (string, error) { return s.Store.Reopen(ctx, o) })
}

func (s *crashingStore) Add(ctx context.Context, counter string, delta, limit int64) (int64, error) {
	return write(s, func() (int64, error) { return s.Store.Add(ctx, counter, delta, limit) })
}

func (s *crashingStore) Enlist(ctx context.Context, e journal.Enlistment) ([][]journal.Member, error) {
	return write(s, func() ([][]journal.Member, error) { return s.Store.Enlist(ctx, e) })
}

func (s *crashingStore) Send(ctx context.Context, signal journal.Signal) error {
	_, err := write(s, func() (struct{}, error) { return struct{}{}, s.Store.Send(ctx, signal) })
	return err
}

func (s *crashingStore) Post(ctx context.Context, m journal.Message) (journal.Posted, error) {
	return write(s, func() (journal.Posted, error) { return s.Store.Post(ctx, m) })
}
