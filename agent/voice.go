package agent

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/internal/speech"
	"github.com/reins/reins/model"
)

// pieceInterval is how long a reply's text gathers before it is recorded. Each piece is a
// write to the store, so a shorter time would cost more than a reader gains.
const pieceInterval = 100 * time.Millisecond

// An audience says who may hear the agents under a context. It cannot be an argument,
// since the engine lies between an agent and its caller.
type audience struct {
	channel *chunkChannel
	muted   bool // A calling agent's guards have yet to see what comes of the text.
	nested  bool // A calling agent speaks for the turn.
}

type audienceKey struct{}

func audienceOf(ctx context.Context) audience {
	a, _ := ctx.Value(audienceKey{}).(audience)
	return a
}

func (a audience) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, audienceKey{}, a)
}

// A voice passes on what one conversation says: to the journal, for package chat and for
// later turns, and to the channel from [StreamTo]. A nil voice says nothing.
type voice struct {
	step    context.Context // Lines are recorded at this step's address, and not at its calls'.
	place   speech.Line     // It has the speaker, and the number of the message in hand.
	records bool
	guarded bool // A guard checks the answer, so no other text of the model's may be shown.
	prose   bool // The answer is no JSON, so its pieces can be read.
	chunker *chunker
	redactor
	// isRepeat reports whether the journal goes on past this point, and so has what would be said.
	isRepeat func() bool
	tokens   map[string]bool // These have been recorded with their values.

	// mu guards the reply in progress, which a timer also writes out.
	mu       sync.Mutex
	held     string          // It may yet turn out to be part of a token, or trailing space.
	stuck    bool            // The reply has a token that stands for nothing, so it will be repaired.
	shown    strings.Builder // It is the text so far, with real values.
	recorded int             // The journal has this many bytes of it.
	timer    *time.Timer     // It is nil unless a piece was recorded within the last interval.
}

// newVoice returns the voice of an agent, or nil if nobody could hear it. It also returns
// the context for the agent's tools.
func newVoice(ctx context.Context, key string, history History, guards []Guard) (*voice, context.Context) {
	around, talk := audienceOf(ctx), reins.Internal(sibling.Key{}).TalkOf(ctx)
	if around.muted || around.channel == nil && history != Thread && talk == (sibling.Talk{}) {
		return nil, ctx
	}
	at := reins.Current(ctx)
	speaks := history == Thread && at.Journaled && !around.nested
	v := &voice{step: ctx, place: speech.Line{Speaker: key, Aside: !speaks}, records: speaks || talk.Stream, guarded: guardsOutput(guards)}
	if !v.guarded {
		v.chunker = newChunker(around.channel, at)
	}
	ctx = audience{channel: around.channel, muted: v.guarded, nested: around.nested || speaks}.in(ctx)
	if !v.records && v.chunker == nil {
		return nil, ctx
	}
	v.isRepeat = func() bool { return false }
	return v, ctx
}

func (v *voice) say(name string, line speech.Line) {
	if v.records && !v.isRepeat() {
		line.Speaker, line.Message, line.Aside = v.place.Speaker, v.place.Message, v.place.Aside
		_ = speech.Say(v.step, name, line) // Only a user's message can fail.
	}
}

// hear adds the user's message to the thread, unless the journal has the call that it led to.
// It fails if a newer turn interrupts this one.
func (v *voice) hear(m model.Message) error {
	if v == nil || v.place.Aside {
		return nil
	}
	v.place.Message = 1
	if _, isRecorded := reins.Recorded(v.step, v.place.Speaker); isRecorded {
		return nil
	}
	return speech.Say(v.step, speech.Heard, speech.Line{Speaker: v.place.Speaker, Text: m.Text, Images: m.Images, Documents: m.Documents})
}

// noteTokens records the values of the tokens and placeholders in a masked text. A later turn
// may not see the label that gave such a value away.
func (v *voice) noteTokens(masked string) {
	if v == nil || v.place.Aside {
		return
	}
	values := v.valuesIn(masked)
	if v.tokens == nil && len(values) > 0 {
		v.tokens = map[string]bool{}
	}
	for token := range values {
		if v.tokens[token] {
			delete(values, token)
		}
		v.tokens[token] = true
	}
	if len(values) > 0 {
		v.say(speech.Masked, speech.Line{Tokens: values})
	}
}

// listener returns the function that takes the text of an attempt at a reply, or nil if
// none of that is wanted. Whatever an earlier attempt has shown is taken back.
func (v *voice) listener() func(string) {
	if v == nil || v.guarded || v.chunker == nil && !v.prose {
		return nil
	}
	v.takeBack()
	return v.add
}

func (v *voice) takeBack() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.chunker.restart()
	if v.recorded > 0 {
		v.say(speech.Piece, speech.Line{})
	}
	v.forgetReply()
}

func (v *voice) forgetReply() {
	v.held, v.stuck, v.recorded = "", false, 0
	v.shown.Reset()
}

func (v *voice) add(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held += text
	v.show(v.settled(v.held))
}

// show passes on the first bytes of the text that is held. An answer has no space around
// it, so that is left out. The caller holds the lock.
func (v *voice) show(n int) {
	ready := strings.TrimRightFunc(v.held[:n], unicode.IsSpace)
	v.held = v.held[len(ready):]
	if v.shown.Len() == 0 {
		ready = strings.TrimLeftFunc(ready, unicode.IsSpace)
	}
	if ready == "" || v.stuck {
		return
	}
	text, err := v.restoreProse(ready)
	if err != nil {
		v.stuck = true
		return
	}
	v.shown.WriteString(text)
	v.chunker.add(text)
	if v.timer == nil {
		v.recordAndPause()
	}
}

// recordAndPause records the new text, if there is any, and then lets more gather. The caller holds the lock.
func (v *voice) recordAndPause() {
	v.timer = nil
	if !v.recordPiece() {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(pieceInterval, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.timer == timer {
			v.recordAndPause()
		}
	})
	v.timer = timer
}

func (v *voice) recordPiece() (wasNew bool) {
	if !v.records || !v.prose || v.recorded == v.shown.Len() {
		return false
	}
	v.say(speech.Piece, speech.Line{Keep: v.recorded, Text: v.shown.String()[v.recorded:]})
	v.recorded = v.shown.Len()
	return true
}

// endAttempt is called when the model has returned. The text of an attempt that has failed is
// taken back. That of one which was stopped stays, since it is all that its reader will get.
func (v *voice) endAttempt(ctx context.Context, failed bool) {
	if v == nil {
		return
	}
	v.mu.Lock()
	if !failed {
		v.show(len(v.held))
	}
	if v.timer != nil {
		v.timer.Stop()
		v.timer = nil
	}
	v.mu.Unlock()
	switch {
	case !failed:
		v.chunker.flush(ctx)
	case v.step.Err() == nil:
		v.takeBack()
	}
}

// endReply records the whole of a reply, of which the journal may have the beginning.
func (v *voice) endReply(text string, calls []model.ToolCall) {
	line := speech.Line{Text: text, Calls: calls}
	if strings.HasPrefix(text, v.shown.String()[:v.recorded]) {
		line.Keep, line.Text = v.recorded, text[v.recorded:]
	}
	v.say(speech.Reply, line)
	v.chunker.endReply()
	v.forgetReply()
}

// sayCalls records a reply that asks for tools, given its calls with real values.
func (v *voice) sayCalls(reply model.Message, calls []model.ToolCall) {
	v.noteTokens(reply.Text)
	for _, call := range reply.Calls {
		v.noteTokens(call.Arguments)
	}
	text, err := v.restoreProse(strings.TrimSpace(reply.Text))
	if err != nil || v.guarded {
		text = ""
	}
	v.endReply(text, calls)
}

// sayResult records what a call of the last reply came to. Calls may do so concurrently.
func (v *voice) sayResult(call int, text string, failed bool) {
	if v != nil {
		v.say(speech.Result, speech.Line{Call: call, Text: text, Failed: failed})
	}
}

// nextMessage moves on from a reply whose calls all have their results.
func (v *voice) nextMessage() {
	if v != nil {
		v.place.Message++
	}
}

// sayAnswer records an answer that has passed its guards.
func sayAnswer[Out any](v *voice, out Out) error {
	if v == nil {
		return nil
	}
	text, err := answerText(out)
	if err != nil {
		return permanent(ErrInvalidAnswer, "the answer cannot be recorded: %w", err)
	}
	v.endReply(text, nil)
	return nil
}
