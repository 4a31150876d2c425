package chat_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/postgres"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/model"
)

// Two engines, each with its own connection to one store, are sent all the turns of a few threads at once.
func TestManyTurnsAtOnceThroughTwoEngines(t *testing.T) {
	for name, newDatabase := range map[string]func(*testing.T) opener{"SQLite": newSQLite, "PostgreSQL": newPostgres} {
		t.Run(name, func(t *testing.T) {
			open, key := newDatabase(t), journal.NewKey()
			var journals [2]*journal.Journal
			for i := range journals {
				store, err := open()
				check(t, err)
				t.Cleanup(func() { check(t, store.Close()) })
				journals[i], err = journal.Open(t.Context(), store, key)
				check(t, err)
			}
			for _, overlap := range []reins.Overlap{reins.Queue, reins.Refuse, reins.Interrupt} {
				t.Run(string(overlap)+" in calls", func(t *testing.T) { takeManyTurns(t, journals, overlap, false) })
				t.Run(string(overlap)+" in workers", func(t *testing.T) { takeManyTurns(t, journals, overlap, true) })
			}
		})
	}
}

// An opener connects to a database as another process would.
type opener func() (journal.Store, error)

func newSQLite(t *testing.T) opener {
	path := filepath.Join(t.TempDir(), "reins.db")
	return func() (journal.Store, error) { return sqlite.Open(t.Context(), path) }
}

func newPostgres(t *testing.T) opener {
	url := testtool.Postgres(t)
	return func() (journal.Store, error) { return postgres.Open(t.Context(), url, postgres.Options{}) }
}

func takeManyTurns(t *testing.T, journals [2]*journal.Journal, overlap reins.Overlap, hasWorkers bool) {
	const threads, turns = 3, 8
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()

	echo := &server{t: t, reply: func(ctx context.Context, req model.Request) (model.Response, error) {
		return streaming("re "+asked(req), 3, 2*time.Millisecond)(ctx, req)
	}}
	flow := flowOf(assistant().Step("agent")).WhenBusy(overlap)
	var desks [2]*desk
	for i, j := range journals {
		engine, err := reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{flow}, Model: echo, Log: slog.New(slog.DiscardHandler)})
		check(t, err)
		desks[i] = &desk{t: t, ctx: ctx, flow: flow, engine: engine}
		if hasWorkers {
			workers.Go(func() { _ = engine.Work(ctx, reins.WorkOptions{}) })
		}
	}

	threadName := func(i int) string { return fmt.Sprint(t.Name(), i%threads) }
	var senders sync.WaitGroup
	for i := range threads * turns {
		senders.Go(func() {
			_, err := desks[i%2].sayIn(threadName(i), fmt.Sprintf("(%d)", i))
			isExpected := overlap == reins.Refuse && errors.Is(err, reins.ErrThreadBusy) || overlap == reins.Interrupt && errors.Is(err, reins.ErrCancelled)
			if err != nil && !isExpected {
				t.Errorf("message %d: %v", i, err)
			}
		})
	}
	senders.Wait()

	for i := range threads {
		d := desks[i%2]
		all := d.read(threadName(i))
		if overlap == reins.Refuse {
			all = slices.DeleteFunc(all, func(turn chat.Turn) bool { return turn.Err != nil && turn.Err.Code == reins.ErrThreadBusy })
		} else {
			equal(t, "the turns", len(all), turns)
		}
		if len(all) == 0 || all[len(all)-1].Status != reins.Done {
			t.Fatalf("the last turn has no answer: %q", d.transcript(threadName(i)))
		}
		checkTakenInOrder(d, all, echo.requests())
	}
}

// checkTakenInOrder checks that each turn was heard, and that each that was answered had seen all the
// messages and answers before it, and nothing else.
func checkTakenInOrder(d *desk, turns []chat.Turn, sent []model.Request) {
	var heard, answers []string
	for _, turn := range turns {
		if len(turn.Messages) == 0 {
			d.t.Fatalf("the message %s is lost", turn.Input)
		}
		message := turn.Messages[0].Text
		heard = append(heard, message)
		if turn.Status != reins.Done {
			continue
		}
		requests := slices.DeleteFunc(slices.Clone(sent), func(req model.Request) bool { return asked(req) != message })
		equal(d.t, "the calls for "+message, len(requests), 1)
		equal(d.t, "the messages before "+message, marksIn(outline(requests[0])), heard)
		contains(d.t, "the request for "+message, outline(requests[0]), answers...)
		equal(d.t, "the stream", shown(d.parts(turn.Run, chat.Watch{})), "re "+message)
		answers = append(answers, "a: re "+message)
	}
}
