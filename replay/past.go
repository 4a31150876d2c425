package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
)

// A Past has what some recordings saw of their thread. A journal holds only a digest of
// that. Each turn and summary is here once, however many later turns saw it.
type Past struct {
	Turns     []PastTurn     `json:"turns,omitempty"`
	Summaries []chat.Summary `json:"summaries,omitempty"`
}

// A PastTurn is a turn as it stood when a later one read it. It stores the fields that the
// JSON of a [chat.Turn] leaves out.
type PastTurn struct {
	chat.Turn
	LeftBehind bool              `json:"left_behind,omitempty"`
	Masked     map[string]string `json:"masked,omitempty"`
}

// A View is the part of a [Past] that one step saw.
type View struct {
	// Summary is the index of the summary, if there was one.
	Summary *int `json:"summary,omitempty"`
	// Turns has ranges of indexes, each with its first and its last.
	Turns [][2]int `json:"turns,omitempty"`
	// Erased says that the step saw turns which have been erased since.
	Erased bool `json:"erased,omitempty"`
}

// history returns what a view stands for, which [Recording.checkViews] has checked.
func (p *Past) history(v *View) (h chat.History) {
	if v == nil {
		return h
	}
	if v.Summary != nil {
		h.Summary = &p.Summaries[*v.Summary]
	}
	for _, span := range v.Turns {
		for _, stored := range p.Turns[span[0] : span[1]+1] {
			turn := stored.Turn
			turn.LeftBehind, turn.Masked = stored.LeftBehind, stored.Masked
			h.Turns = append(h.Turns, turn)
		}
	}
	return h
}

// checkViews refuses a fixture whose views lead outside its past.
func (r *Recording) checkViews() error {
	for _, e := range r.Entries {
		if e.Saw != nil && !r.Past.has(e.Saw) {
			return errors.New("the recording is damaged: " + e.Address + " saw a turn or a summary that its past lacks")
		}
	}
	return nil
}

func (p *Past) has(v *View) bool {
	if p == nil || v.Summary != nil && (*v.Summary < 0 || *v.Summary >= len(p.Summaries)) {
		return false
	}
	return !slices.ContainsFunc(v.Turns, func(span [2]int) bool { return span[0] < 0 || span[0] > span[1] || span[1] >= len(p.Turns) })
}

// A pastReader gathers one past for any number of recordings.
type pastReader struct {
	engine    *reins.Engine
	past      *Past
	turns     map[turnState]int
	summaries map[string]int // They are keyed by their JSON.
}

// A turnState names a turn as it stood at some time.
type turnState struct {
	run        string
	events     int
	leftBehind bool
}

func newPastReader(e *reins.Engine) *pastReader {
	return &pastReader{engine: e, past: new(Past), turns: map[turnState]int{}, summaries: map[string]int{}}
}

// read gives each of a recording's readings of its thread the view that it had.
func (p *pastReader) read(ctx context.Context, r *Recording) error {
	start := r.start()
	ctx = reins.WithTenant(ctx, start.Tenant)
	for _, i := range r.readings() {
		history, erased, err := chat.Internal(sibling.Key{}).Reread(ctx, p.engine, start.Talk.Position(r.Run), r.Entries[i].Value)
		if err != nil {
			return fmt.Errorf("reading the turns before run %s: %w", r.Run, err)
		}
		r.Past, r.Entries[i].Saw = p.past, p.add(history, erased)
	}
	return nil
}

// readings returns the indexes of the entries that have the result of reading the thread.
func (r *Recording) readings() (entries []int) {
	isReading := map[string]bool{}
	for i, e := range r.Entries {
		if e.Kind == reins.CallStarted {
			isReading[e.Address] = chat.Internal(sibling.Key{}).IsReading(e.Value)
		}
		if e.Kind == reins.CallFinished && isReading[e.Address] {
			entries = append(entries, i)
		}
	}
	return entries
}

func (p *pastReader) add(h chat.History, erased bool) *View {
	v := &View{Erased: erased}
	if h.Summary != nil {
		v.Summary = new(indexIn(&p.past.Summaries, p.summaries, string(encode(h.Summary)), *h.Summary))
	}
	for _, turn := range h.Turns {
		state := turnState{run: turn.Run, events: chat.Internal(sibling.Key{}).Events(turn), leftBehind: turn.LeftBehind}
		i := indexIn(&p.past.Turns, p.turns, state, PastTurn{Turn: turn, LeftBehind: turn.LeftBehind, Masked: turn.Masked})
		if last := len(v.Turns) - 1; last >= 0 && v.Turns[last][1] == i-1 {
			v.Turns[last][1] = i
		} else {
			v.Turns = append(v.Turns, [2]int{i, i})
		}
	}
	return v
}

// indexIn returns the index of the item that has a key, and adds it to the list if it is new.
func indexIn[K comparable, T any](list *[]T, indexes map[K]int, key K, item T) int {
	i, known := indexes[key]
	if !known {
		i = len(*list)
		indexes[key] = i
		*list = append(*list, item)
	}
	return i
}

// masked returns a copy of a past in disguise. That of a nil past is nil.
func (p *Past) masked(d *disguise) (masked *Past, _ error) {
	if err := json.Unmarshal(d.json(encode(p)), &masked); err != nil {
		return nil, fmt.Errorf("the earlier turns cannot be masked: %w", err)
	}
	return masked, nil
}
