package replay

import (
	"context"
	"errors"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
)

// A Thread is the recordings of a conversation's turns, oldest first. They share one
// [Past], so their size grows in line with their number. Each is replayed by itself.
type Thread []*Recording

// ReadThread returns the turns of the thread that has a name in the tenant of ctx, as
// [chat.Read] lists them. They hold their data in the clear.
func ReadThread(ctx context.Context, e *reins.Engine, name string) (Thread, error) {
	turns, err := chat.Read(ctx, e, name, chat.Page{})
	if err != nil {
		return nil, err
	}
	var thread Thread
	pasts := newPastReader(e)
	for _, turn := range turns {
		r, err := readRun(ctx, e, turn.Run)
		if errors.Is(err, journal.ErrErased) { // It has been erased since it was listed.
			continue
		}
		if err == nil {
			err = pasts.read(ctx, r)
		}
		if err != nil {
			return nil, err
		}
		thread = append(thread, r)
	}
	if thread == nil {
		return nil, errors.New("the thread has no turn")
	}
	return thread, nil
}

// past returns the past that the turns share, or nil if none has read its thread.
func (t Thread) past() (shared *Past, _ error) {
	for _, r := range t {
		if r.Past == nil {
			continue
		}
		if shared != nil && r.Past != shared {
			return nil, errors.New("the recordings were not read together; get them from ReadThread or LoadThread")
		}
		shared = r.Past
	}
	return shared, nil
}

// Fixture returns the thread as the text of a file. Mask it first. That of a single turn is
// the fixture of a run.
func (t Thread) Fixture() ([]byte, error) {
	if len(t) == 1 {
		return t[0].Fixture()
	}
	past, err := t.past()
	if err != nil {
		return nil, err
	}
	turns := make([]Recording, len(t))
	for i, r := range t {
		turns[i] = *r
		turns[i].Past = nil
	}
	return fixtureText(struct {
		Format string      `json:"format"`
		Turns  []Recording `json:"turns"`
		Past   *Past       `json:"past,omitempty"`
	}{threadFormat, turns, past})
}
