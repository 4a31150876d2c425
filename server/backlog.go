package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/reins/reins/journal"
)

// A backlog keeps one flow's queue within [Limits.Backlog]. Measuring a long queue
// takes time, so one measurement answers for many starts.
type backlog struct {
	mu      sync.Mutex
	full    bool
	allowed int // The last measurement has room for this many more starts.
	expires time.Time
}

// checkBacklog fails with [ErrOverloaded] if a flow's queue has no room for another run.
func (s *Server) checkBacklog(ctx context.Context, flow string) error {
	b, limit := s.backlogs[flow], s.config.Limits.Backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if began := time.Now(); !began.Before(b.expires) || !b.full && b.allowed == 0 {
		margin := max(limit/100, 1)
		beyond, err := s.journal.Store().Queue(journal.AllTenants(ctx), journal.QueueFilter{Flow: flow, Skip: limit - margin, Limit: 1})
		if err != nil {
			return err
		}
		b.full = len(beyond) > 0
		b.allowed = margin
		b.expires = time.Now().Add(10 * time.Second)
		if b.full { // Measuring again then takes a tenth of the time at most.
			b.expires = time.Now().Add(10 * time.Since(began))
		}
	}
	if b.full {
		return fmt.Errorf("flow %q has a backlog of about %d runs: %w", flow, limit, ErrOverloaded)
	}
	b.allowed--
	return nil
}
