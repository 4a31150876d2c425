package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"math"
	"strconv"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/model"
)

// The steps of a pattern share a conversation, and their results have no place for a summary
// of it. So the step that needs a summary records it as an event of the run, and later steps
// find it there by a digest of the remarks that it stands for.

// Internal is how package pattern reaches this package's hooks. No other module can make
// the key, and the hooks may change in any release.
func Internal(sibling.Key) hooks { return hooks{} }

type hooks struct{}

// WithSummaries returns a step's budget with the turns that [hooks.Shorten] may take.
func (hooks) WithSummaries(b reins.Budget) reins.Budget { return ReadThread.withSummaries(b) }

// Shorten has the run's model summarise the oldest remarks, as it would those of a thread,
// if they fill half of its window. The newest always stays. With tooLong, the model has
// refused the remarks as that left them, and from then on the run's steps are given less.
func (hooks) Shorten(ctx context.Context, key string, remarks []sibling.Remark, tooLong *speech.Abstract) (a speech.Abstract, _ error) {
	m := reins.Model(ctx)
	if model.IsOffline(m) {
		return a, nil
	}
	conv, known := newConversation(ctx, key, m, model.Settings{}, reins.Retry{}), abstractsOf(ctx)
	if tooLong != nil {
		known.limit((int64(len(tooLong.Text)) + sizeOfRemarks(remarks[tooLong.Remarks:])) / 2)
	}
	older, room := remarks[:len(remarks)-1], min(conv.roomForPast(), known.room())
	findKey := key + ".earlier" + sibling.RoomMark
	if !conv.lacksRoom(ctx, findKey, sizeOfRemarks(older) > room) {
		return a, nil
	}
	find := reins.Func("summary", func(ctx context.Context, _ struct{}) (speech.Abstract, error) { return known.find(ctx, older) })
	a, err := reins.Call(ctx, findKey, find, struct{}{})
	if err != nil {
		return a, err
	}
	a.Remarks = min(a.Remarks, len(older)) // A replay gives the recorded result to a changed conversation too.
	p := conv.newPast(ctx, historyOf(a, older), narrator{redactor: redactor{credentials: &credentials{salt: conv.salt}}})
	p.summaries.keep = func(s *chat.Summary) error {
		count, _ := strconv.Atoi(s.Through) // historyOf has written it.
		a = speech.Abstract{Text: s.Text, Remarks: count}
		return known.record(ctx, a, older)
	}
	err = conv.fit(ctx, p, room)
	return a, err
}

func sizeOfRemarks(remarks []sibling.Remark) (size int64) {
	const frame = len(`{"speaker":"","text":""},`)
	for _, r := range remarks {
		size += int64(frame + len(r.Speaker) + len(r.Text))
	}
	return size
}

// historyOf returns a summary and the remarks after it as a thread. Each turn is named by how
// many remarks there are up to its own, and its speaker has a message apart, which no text can forge.
func historyOf(a speech.Abstract, remarks []sibling.Remark) (h chat.History) {
	if a.Remarks > 0 {
		h.Summary = &chat.Summary{Text: a.Text, Through: strconv.Itoa(a.Remarks)}
	}
	for i := a.Remarks; i < len(remarks); i++ {
		said := []chat.Message{
			{Role: model.User, Text: "The next message is from " + remarks[i].Speaker + "."},
			{Role: model.Assistant, Text: remarks[i].Text},
		}
		h.Turns = append(h.Turns, chat.Turn{Run: strconv.Itoa(i + 1), Status: reins.Done, Messages: said})
	}
	return h
}

// abstracts are the summaries that one run has made, while an engine is advancing it.
type abstracts struct {
	mu       sync.Mutex
	byDigest map[string]speech.Abstract
	counts   map[int]bool // Some summary stands for each of these numbers of remarks.
	loaded   bool         // It has those in the journal.
	most     int64        // It is the room that the model has been found to have.
}

type abstractsKey struct{}

func abstractsOf(ctx context.Context) *abstracts {
	fresh := &abstracts{byDigest: map[string]speech.Abstract{}, counts: map[int]bool{}, most: math.MaxInt64}
	known, _ := reins.Internal(sibling.Key{}).StepScratch(ctx).LoadOrStore(abstractsKey{}, fresh)
	return known.(*abstracts)
}

func (s *abstracts) limit(room int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.most = min(s.most, max(room, leastSummarised))
}

func (s *abstracts) room() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.most
}

// find returns the summary that stands for the most of some remarks, if there is any.
func (s *abstracts) find(ctx context.Context, remarks []sibling.Remark) (best speech.Abstract, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.loaded && reins.Current(ctx).Journaled {
		engine := reins.Internal(sibling.Key{}).EngineOf(ctx)
		if err := engine.Journal().WaitOut(ctx, func(ctx context.Context) error { return s.load(ctx, engine) }); err != nil {
			return best, err
		}
	}
	s.loaded = true
	digest := sha256.New()
	for i, r := range remarks {
		addRemark(digest, r)
		if !s.counts[i+1] {
			continue
		}
		if a, found := s.byDigest[hex.EncodeToString(digest.Sum(nil))]; found {
			best = a
		}
	}
	return best, nil
}

// load reads the summaries that the run made before it last paused.
func (s *abstracts) load(ctx context.Context, engine *reins.Engine) error {
	for e, err := range engine.Events(ctx, reins.Current(ctx).Run, reins.Watch{}) {
		if err != nil {
			return err
		}
		var line speech.Line
		if e.Kind == reins.Said && e.Name == speech.Shortened && json.Unmarshal(runview.Value(e), &line) == nil && line.Abstract != nil {
			s.add(*line.Abstract)
		}
	}
	return nil
}

func (s *abstracts) add(a speech.Abstract) { s.byDigest[a.Digest], s.counts[a.Remarks] = a, true }

// record keeps a new summary of the first of some remarks.
func (s *abstracts) record(ctx context.Context, a speech.Abstract, remarks []sibling.Remark) error {
	digest := sha256.New()
	for _, r := range remarks[:a.Remarks] {
		addRemark(digest, r)
	}
	a.Digest = hex.EncodeToString(digest.Sum(nil))
	s.mu.Lock()
	s.add(a)
	s.mu.Unlock()
	if !reins.Current(ctx).Journaled {
		return nil
	}
	return speech.Say(ctx, speech.Shortened, speech.Line{Abstract: &a})
}

func addRemark(digest hash.Hash, r sibling.Remark) {
	_, _ = fmt.Fprintf(digest, "%q %d ", r.Speaker, len(r.Text)) // Writing to a hash cannot fail.
	_, _ = io.WriteString(digest, r.Text)
}
