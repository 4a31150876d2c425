package sqlite

import (
	"context"
	"runtime"
	"time"

	"github.com/reins/reins/journal"
)

// Exec runs SQL on the writer's connection.
func (s *Store) Exec(sql string) error {
	return s.writer.do(context.Background(), func(t *tx) error { t.exec(sql); return nil })
}

// Stall holds the writer inside a transaction until release is called.
func (s *Store) Stall() (release func()) {
	stalled, released := make(chan struct{}), make(chan struct{})
	go func() {
		_ = s.writer.do(context.Background(), func(*tx) error { close(stalled); <-released; return nil })
	}()
	<-stalled
	return func() { close(released) }
}

// AwaitQueued returns once n writes are waiting for a stalled writer.
func (s *Store) AwaitQueued(n int) {
	for queued := false; !queued; runtime.Gosched() {
		s.writer.mu.Lock()
		queued = s.writer.next != nil && len(s.writer.next.writes) == n
		s.writer.mu.Unlock()
	}
}

// ListingQueries returns the SQL for every combination of filters.
func ListingQueries(now time.Time) []string {
	queries := []string{requestsQuery(journal.RequestFilter{}), requestsQuery(journal.RequestFilter{Role: "role"})}
	queries = append(queries, runsQuery(journal.RunFilter{Held: true}), runsQuery(journal.RunFilter{Flow: "flow", EndedBy: now}))
	queries = append(queries, runsQuery(journal.RunFilter{Group: "group"}), firstWait, passWaits, firstMessage, passMessages)
	for _, flow := range []string{"", "flow"} {
		queries = append(queries, queueQuery(journal.QueueFilter{Flow: flow}), queueQuery(journal.QueueFilter{Queue: journal.Timed, Flow: flow}))
		for _, status := range []journal.Status{"", journal.Waiting} {
			for _, due := range []time.Time{{}, now} {
				queries = append(queries, runsQuery(journal.RunFilter{Flow: flow, Status: status, Due: due}))
			}
		}
	}
	b := journal.Bound{Set: true, Tenant: "acme"}
	queries = append(queries, requestsQuery(journal.RequestFilter{Bound: b}), requestsQuery(journal.RequestFilter{Bound: b, Role: "role"}))
	for _, f := range []journal.RunFilter{{}, {Flow: "flow"}, {Status: journal.Waiting}, {Due: now}, {Group: "group"}, {Held: true}} {
		f.Bound = b
		queries = append(queries, runsQuery(f))
	}
	return queries
}
