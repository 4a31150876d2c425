package chat

import (
	"context"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/recent"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/journal"
)

// A History is what a turn knows of the turns before it. Other runs share its lists, so
// they must not be changed.
type History struct {
	// Summary stands for the oldest turns of a long thread, and is otherwise nil.
	Summary *Summary
	// Turns are the rest, oldest first.
	Turns []Turn
}

// A Summary is what an agent has made of the oldest turns of its thread.
type Summary = speech.Summary

// A reading is the journaled result of [Earlier]. It holds no text, so that the storage of
// a thread grows only in line with its turns. Its JSON is a stored format.
type reading struct {
	Turns int `json:"turns"`
	// Open has how many events had been read of each turn that had not ended.
	Open map[string]int `json:"open,omitempty"`
}

// readingInput is the input of the call that [Earlier] makes, by which a replay knows that call.
const readingInput = "the earlier turns of the thread"

// Earlier returns the turns before that of the step that ctx belongs to. It makes a
// [reins.Call] under key, so after an approval or a restart the step sees them as it did
// before, less any that have been erased. A run that is in no thread has none, unless
// it is the fork of a turn.
func Earlier(ctx context.Context, key string) (History, error) {
	hooks := reins.Internal(sibling.Key{})
	at := hooks.TalkOf(ctx).Position(reins.Current(ctx).Run)
	if at.Thread == "" {
		return History{}, nil
	}
	l := loader{engine: hooks.EngineOf(ctx), thread: at.Thread, run: at.Run}
	var fresh *History
	read := reins.Func("thread", func(ctx context.Context, _ string) (reading, error) {
		h, err := l.load(ctx)
		if err != nil {
			return reading{}, err
		}
		fresh = &h
		return readingOf(h), nil
	})
	recorded, err := reins.Call(ctx, key, read, readingInput)
	if err != nil {
		return History{}, err
	}
	if fresh != nil {
		return *fresh, nil
	}
	if standIn, isReplay := ctx.Value(standInKey{}).(func(string) History); isReplay {
		return standIn(address.OfCall(reins.Current(ctx).Address, key)), nil
	}
	l.open = recorded.Open
	return l.load(ctx)
}

// Later returns the turns that have followed that of the step that ctx belongs to, as they
// stand now and oldest first. It is not journaled, so call it within a [reins.Call].
func Later(ctx context.Context) (turns []Turn, err error) {
	hooks := reins.Internal(sibling.Key{})
	thread := hooks.TalkOf(ctx).Thread
	if thread == "" {
		return nil, nil
	}
	l := loader{engine: hooks.EngineOf(ctx), thread: thread, run: reins.Current(ctx).Run}
	err = l.engine.Journal().WaitOut(ctx, func(ctx context.Context) (err error) {
		turns, err = l.later(ctx)
		return err
	})
	return turns, err
}

func (l loader) later(ctx context.Context) (turns []Turn, _ error) {
	for row, err := range rowsOf(ctx, l.engine, l.thread, "") {
		if err != nil {
			return nil, err
		}
		if row.ID == l.run {
			break
		}
		turn, err := l.turn(ctx, row)
		if err == nil {
			turns = append(turns, turn)
		} else if !isGone(err) {
			return nil, err
		}
	}
	slices.Reverse(turns)
	return turns, nil
}

func readingOf(h History) reading {
	r := reading{Turns: len(h.Turns), Open: map[string]int{}}
	for _, turn := range h.Turns {
		if !turn.Status.Ended() {
			r.Open[turn.Run] = turn.events
		}
	}
	return r
}

// A loader reads the history of one turn.
type loader struct {
	engine      *reins.Engine
	thread, run string
	open        map[string]int // It is as in [reading], and is nil for a first reading.
}

// load waits for a store that is unavailable, since that says nothing about the turn.
func (l loader) load(ctx context.Context) (h History, err error) {
	err = l.engine.Journal().WaitOut(ctx, func(ctx context.Context) (err error) {
		h, err = l.walk(ctx)
		return err
	})
	return h, err
}

// walk reads back to the turns that the newest summary stands for.
func (l loader) walk(ctx context.Context) (h History, _ error) {
	var threads []string
	add := func(row sibling.TurnRow) error {
		turn, err := l.turn(ctx, row)
		if isGone(err) {
			return nil
		}
		h.Turns = append(h.Turns, turn)
		if h.Summary == nil && !row.LeftBehind {
			h.Summary = turn.summary
		}
		return err
	}
	for row, err := range rowsOf(ctx, l.engine, l.thread, l.run) {
		threads = row.Threads
		if err == nil && h.Summary != nil && row.ID == h.Summary.Through {
			break
		}
		if err == nil {
			err = add(row)
		}
		if err != nil {
			return History{}, err
		}
	}
	if h.Summary != nil {
		for _, kept := range slices.Backward(h.Summary.Kept) {
			if slices.ContainsFunc(h.Turns, func(t Turn) bool { return t.Run == kept.Run }) {
				continue
			}
			row, err := l.engine.Journal().Store().Run(ctx, kept.Run)
			if err == nil {
				err = add(sibling.TurnRow{Run: row, LeftBehind: kept.LeftBehind, Threads: threads})
			}
			if err != nil && !isGone(err) {
				return History{}, err
			}
		}
	}
	slices.Reverse(h.Turns)
	return h, nil
}

// Each turn reads all those since the last summary, so an engine keeps the ones that have ended.
const cacheSize = 32 << 20

type cacheKey struct{}

// A cachedTurn is a turn as it stood with some number of records.
type cachedTurn struct {
	turn    Turn
	records int64
}

func (l loader) cache() *recent.Cache[*cachedTurn] {
	caches := reins.Internal(sibling.Key{}).Caches(l.engine)
	cache, found := caches.Load(cacheKey{})
	if !found {
		cache, _ = caches.LoadOrStore(cacheKey{}, recent.New[*cachedTurn](cacheSize))
	}
	return cache.(*recent.Cache[*cachedTurn])
}

func (l loader) turn(ctx context.Context, row sibling.TurnRow) (turn Turn, err error) {
	switch events, wasOpen := l.open[row.ID]; {
	case row.Erased():
		return Turn{}, journal.ErrErased
	case wasOpen || !row.Status.Ended():
		turn, err = readTurn(ctx, l.engine, row, events)
	default:
		turn, err = l.endedTurn(ctx, row)
	}
	turn.LeftBehind = row.LeftBehind
	return turn, err
}

func (l loader) endedTurn(ctx context.Context, row sibling.TurnRow) (Turn, error) {
	cache := l.cache()
	cached, found := cache.Get(row.ID)
	if found && (cached.records != row.Seq || !cached.turn.Created.Equal(row.Created)) {
		cache.Remove(row.ID, cached)
		found = false
	}
	if !found {
		turn, err := readTurn(ctx, l.engine, row, 0)
		if err != nil {
			return Turn{}, err
		}
		cached = &cachedTurn{turn: turn, records: row.Seq}
	}
	cache.Keep(row.ID, cached, cached.turn.size())
	return cached.turn, checkBelongs(&cached.turn, row)
}

// size estimates the bytes that a turn keeps in memory. Its values hold on to their whole records.
func (t *Turn) size() int64 {
	const overhead = 512
	size := 4*overhead + 3*(len(t.Input)+len(t.Output))
	for _, m := range t.Messages {
		size += overhead + len(m.Text)
		for _, file := range slices.Concat(m.Images, m.Documents) {
			size += len(file.Data)
		}
		for _, call := range m.Calls {
			size += overhead + 2*len(call.Arguments) + len(call.Result)
		}
	}
	if t.summary != nil {
		size += len(t.summary.Text)
	}
	return int64(size)
}
