package reins_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// A countingStore counts the records that are read from it.
type countingStore struct {
	journal.Store
	read *atomic.Int64
}

func (s countingStore) Records(ctx context.Context, run string, after int64, limit int) ([]journal.Record, error) {
	records, err := s.Store.Records(ctx, run, after, limit)
	s.read.Add(int64(len(records)))
	return records, err
}

// wide asks for an approval of each word, and counts how often a replay derives its input.
func wide(t testing.TB, h *host, replays *atomic.Int64) *textFlow {
	t.Helper()
	return build(t, func(in text, end *ends) {
		counted := reins.Derive(in, func(s string) (string, error) {
			replays.Add(1)
			return s, nil
		})
		end.Add("done", each(counted, 4, func(item text) text { return through(gate(item, "ok"), h.once("act")) }))
	})
}

func TestAnAnswerToALongRunNeitherReadsNorReplaysItsHistory(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		var read, replays atomic.Int64
		connect := h.connect
		h.connect = func() journal.Store { return countingStore{Store: connect(), read: &read} }
		flow := wide(t, h, &replays)
		p, other := h.boot(flow), h.boot(flow)
		requests := launch(p, flow, strings.Repeat("x ", 100)).Requests
		for i, q := range requests[:20] {
			[]*process{p, other}[i%2].approve(q.ID)
		}
		read.Store(0)
		replays.Store(0)
		for i, q := range requests[20:] { // Each process catches up with what the other has done.
			info := []*process{p, other}[i%2].approve(q.ID)
			equal(t, "open requests", len(info.Requests), 79-i)
		}
		equal(t, "replays", replays.Load(), 0)
		if perAnswer := read.Load() / 80; perAnswer > 6 {
			t.Errorf("each answer read %d records", perAnswer)
		}
		wantDone(t, p.get(), "done", strings.Repeat("|x>act", 100)[1:])
		equal(t, "effects", len(h.logged()), 100)
	})
}

func TestConcurrentAnswersToALongRunEachActOnce(t *testing.T) {
	withAndWithoutWorker(t, func(t *testing.T, h *host, boot func(...reins.AnyFlow) *process) {
		flow := wide(t, h, new(atomic.Int64))
		processes := []*process{boot(flow), boot(flow)}
		var answering sync.WaitGroup
		requests := launch(processes[0], flow, strings.Repeat("x ", 120)).Requests
		for lane := range 6 {
			answering.Go(func() {
				for _, q := range requests[20*lane:][:20] {
					if _, err := processes[lane%2].Approve(t.Context(), q.ID, ana); err != nil {
						t.Error(err)
					}
				}
			})
		}
		answering.Wait()
		settle()
		wantDone(t, processes[0].get(), "done", strings.Repeat("|x>act", 120)[1:])
		equal(t, "effects", len(h.logged()), 120)
	})
}

func TestALongRunThatIsErasedElsewhereIsNotReadFromMemory(t *testing.T) {
	bubble(t, func(t *testing.T, h *host) {
		flow := wide(t, h, new(atomic.Int64))
		p, other := h.boot(flow), h.boot(flow)
		p.approve(launch(p, flow, strings.Repeat("x ", 100)).Requests[0].ID)
		other.cancel()
		equal(t, "erase", other.Journal().Erase(t.Context(), runID), nil)
		wantErr(t, errOf(p.Resume(t.Context(), runID)), journal.ErrErased)
	})
}
