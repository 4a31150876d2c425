package agent

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/traffic"
	"github.com/reins/reins/model"
)

const (
	defaultTimeout = 5 * time.Minute
	// defaultContext is the length in tokens at which a conversation is shortened,
	// if the model's window is not known.
	defaultContext = 100_000
)

// A delta is what the next request changes in the conversation.
type delta struct {
	// request is the whole of a first request. Later it holds only messages to add.
	request *model.Request
	prompt  promptRef // Only a first request has this.
	toolResults

	dropReply bool // The last reply is left out.
	toolsOff  bool // The model must answer now.
	cut       *cut
}

// toolResults answer the tool calls of a reply, in order.
type toolResults struct {
	refs  []resultRef // The journal holds these.
	texts []string    // The model is shown these.
}

// A conversation makes journaled calls to a model, each continuing the one before.
type conversation struct {
	transcript
	rotation

	chain   []model.Model  // The step's model comes first, and then its fallbacks.
	own     model.Settings // The step's own settings override each model's.
	headers func(context.Context) (map[string]string, error)
	retry   reins.Retry
	limits  limits
	voice   *voice
	past    *past    // The model is sent its messages before the transcript's.
	memo    sync.Map // The provider keeps here the messages that it has encoded.
	salt    string   // The salt is particular to the step and its run.
	mask    *maskSession
	// masksSystem says that the instructions may hold tokens too.
	masksSystem bool

	turn  traffic.Turn // The attempt in progress holds this turn at the model's gate.
	leave func()       // This is turn.Leave, bound once so that no attempt allocates it.

	// These fields describe the model in use, and change when a fallback takes over.
	model     model.Model
	position  int // The model has this index in the chain.
	settings  model.Settings
	maxTokens int
	price     model.Price
	priced    bool
	generate  reins.Step[modelCall, model.Response]
	gate      *traffic.Gate // It is nil until the model's first call.
	admission traffic.Call

	continues  string // It is the id of the run whose conversation this one goes on from, if any.
	key        string // The keys of all calls start with this.
	lastKey    string
	calls      int
	journaled  bool
	recovering bool // Every call so far has been taken from the journal.
	// abandoned holds the tool calls of the last recorded reply, if recovery had to discard the record.
	abandoned []model.ToolCall

	// The request is at most counted+uncounted tokens long: those that the server
	// has counted, and the size of what has been added since.
	counted, uncounted int64
}

// maxFallbacks bounds a chain of models, which could otherwise be a ring.
const maxFallbacks = 8

func newConversation(ctx context.Context, key string, m model.Model, own model.Settings, retry reins.Retry) *conversation {
	attempt := reins.Current(ctx)
	c := &conversation{
		own:        own,
		retry:      withAttempts(retry),
		limits:     limitsOf(ctx),
		key:        key,
		salt:       attempt.Key,
		journaled:  attempt.Journaled,
		recovering: attempt.Journaled,
	}
	for ; m != nil && len(c.chain) <= maxFallbacks; m = model.FallbackOf(m) {
		c.chain = append(c.chain, m)
	}
	c.rotation = rotation{patience: patienceOf(ctx, retry, c.chain[0]), ruledOut: make([]bool, len(c.chain))}
	c.leave = c.turn.Leave
	c.use(0)
	return c
}

// use switches to the model at a position in the chain.
func (c *conversation) use(position int) {
	c.position = position
	c.model = c.chain[position]
	c.settings = c.own.Or(model.SettingsOf(c.model))
	c.price, c.priced = model.PriceOf(c.model)
	c.maxTokens = cmp.Or(c.settings.MaxTokens, c.limits.defaultCap(c.price))
	c.gate = nil
	c.defineCall()
}

// defineCall makes the step that the next calls run, with the model's timeout and patience.
func (c *conversation) defineCall() {
	retry := c.retry
	timeout := cmp.Or(c.settings.Timeout, defaultTimeout)
	retry.Patience = c.callPatience()
	c.admission.Limits = model.LimitsOf(c.model)
	c.admission.Timeout = timeout
	c.admission.Patience = retry.Patience
	c.generate = reins.Func("model", c.attempt).Admit(c.enter).Retry(retry).Timeout(timeout).Metered(c.maxSpend, c.actualSpend)
}

// attempt sends the transcript as it stands. It ignores the call, which is only for the journal.
func (c *conversation) attempt(ctx context.Context, _ modelCall) (reply model.Response, err error) {
	req := c.request
	req.Messages, req.Stream, req.Memo = c.past.before(req.Messages), c.voice.listener(), &c.memo
	if c.headers != nil && c.position == 0 {
		req.Headers, err = c.headers(ctx)
		if err != nil {
			return reply, reins.NotApplied(err)
		}
	}
	reply, err = c.model.Generate(ctx, req)
	took := c.turn.End(ctx, reply.Usage, err)
	c.voice.endAttempt(ctx, err != nil)
	if err != nil {
		return model.Response{}, c.failed(ctx, err, took)
	}
	reply.Message.Role = model.Assistant
	return reply, nil
}

// maxLength returns the length in tokens at which the conversation is shortened.
func (c *conversation) maxLength() int64 {
	window := c.settings.Context
	if window == 0 {
		return defaultContext
	}
	return int64(window - min(c.maxTokens, window/4))
}

// roomForPast returns the size at which a thread's earlier turns are summarised. They get half
// of the window, and so little of a budget that several calls can each reserve them.
func (c *conversation) roomForPast() int64 {
	const budgetShare = 4
	room := c.maxLength() / 2 * bytesPerToken
	if tokens := c.limits.Tokens; tokens > 0 {
		room = min(room, tokens/budgetShare)
	}
	if each := c.price.Cost(model.Usage{Input: 1}); each > 0 && c.limits.Money > 0 {
		room = min(room, int64(c.limits.Money/budgetShare/each))
	}
	return room
}

// shrinkPast summarises earlier turns after the model has found its window full, unless
// the conversation's own turns are the larger part and can be cut.
func (c *conversation) shrinkPast(ctx context.Context) (shrunk bool, _ error) {
	if c.past == nil || c.nextCut() != nil && sizeOf(c.request.Messages) > c.past.bytes() {
		return false, nil
	}
	return c.past.shrink(ctx)
}

// raiseCap doubles the cap on replies after one was cut off. It reports false if a
// setting or the server forbids a higher cap.
func (c *conversation) raiseCap(cutOff model.Response) bool {
	if c.settings.MaxTokens > 0 || cutOff.MaxTokens > 0 {
		return false
	}
	c.maxTokens = 2 * max(c.maxTokens, c.request.MaxTokens)
	return true
}

// send gets the next reply. A temporary failure is waited out within its call. A
// conversation that has grown too long is shortened, and one whose model cannot
// or will not answer moves to the fallback.
func (c *conversation) send(ctx context.Context, next delta) (model.Response, error) {
	c.renewPatience()
	for {
		reply, err := c.call(ctx, next)
		next = delta{toolsOff: next.toolsOff}
		isFull := err == nil && reply.Stop == model.StopContext
		isRefusal := err == nil && reply.Stop == model.StopRefusal
		if err == nil && !isFull {
			c.addAndCount(reply)
		}
		if isFull {
			shrunk, err := c.shrinkPast(ctx)
			if err != nil {
				return reply, err
			}
			if shrunk {
				continue
			}
		}
		recorded, journalGoesOn := c.peekRecorded(ctx)
		switch {
		case ctx.Err() != nil && err != nil:
			return reply, err
		case journalGoesOn && (err != nil || isFull || isRefusal && recorded.Model != ""):
			c.moveOn(err, isRefusal) // This only keeps count. The journal says what was done about it.
		case journalGoesOn:
			return reply, nil
		case isFull:
			next.cut = c.nextCut()
			if next.cut == nil {
				return reply, permanent(ErrContextFull, "the prompt is too long for %s, and nothing more can be left out", c.model.Name())
			}
		case err == nil && !isRefusal:
			return reply, nil
		default:
			hasMoved := c.moveOn(err, isRefusal)
			if !hasMoved {
				return reply, err
			}
			next.dropReply = isRefusal
		}
	}
}

// call makes the next journaled call. For one that the journal has finished, the engine
// returns the recorded reply.
func (c *conversation) call(ctx context.Context, next delta) (model.Response, error) {
	call, isRecorded := c.replayCall(ctx, next)
	if !isRecorded {
		call = c.compose(next)
	}
	c.applyChanges(call)
	if call.startsAfresh() {
		c.recount()
	}
	c.lastKey = c.keyOf(c.calls)
	c.calls++
	return reins.Call(ctx, c.lastKey, c.generate, call)
}

// keyOf returns the key of a call, given the number of calls before it.
func (c *conversation) keyOf(earlier int) string {
	if earlier == 0 {
		return c.key
	}
	return c.key + "." + strconv.Itoa(earlier+1)
}

// compose applies a delta to the transcript, and returns the call that records the change.
func (c *conversation) compose(next delta) modelCall {
	call := modelCall{After: c.lastKey, Again: next.dropReply, New: next.request, Results: next.refs, Cut: next.cut}
	if name := c.model.Name(); name != c.transcript.model {
		call.Model = name
	}
	if ref := c.past.reference(); ref != c.earlier {
		call.Earlier = new(ref)
	}
	wanted := params{
		MaxTokens:   c.maxTokens,
		Effort:      c.settings.Effort,
		Temperature: c.settings.Temperature,
		Context:     c.settings.Context,
		ToolsOff:    next.toolsOff,
	}
	if call.After == "" {
		wanted.setIn(call.New)
		call.Continues = c.continues
		if next.prompt != (promptRef{}) {
			call.Prompt = new(next.prompt)
		}
	} else if !wanted.areIn(&c.request) {
		call.Params = new(wanted)
	}

	c.extend(call, next.texts)
	if call.Cut == nil && c.counted+c.uncounted/bytesPerToken > c.maxLength() {
		call.Cut = c.nextCut()
	}
	if c.journaled {
		c.extendDigest(call)
		call.Digest = c.digest
	}
	return call
}

// extend adds a call's messages, given the texts of its tool results, and counts their tokens.
func (c *conversation) extend(call modelCall, texts []string) {
	before := len(c.request.Messages)
	c.addMessages(call, func(i int) string { return texts[i] })
	if call.Again {
		c.recount()
	} else {
		c.uncounted += sizeOf(c.request.Messages[before:])
	}
}
