package agent

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reins/reins"
)

// A Chunk is a piece of a model's reply, as it arrives.
type Chunk struct {
	Run     string
	Address string // The agent or question has this address.
	Text    string
	// Replaces says that the reply so far has failed or could not be used, and that Text begins another.
	Replaces bool
}

// StreamTo returns a context under which the runs that this process advances stream
// their models' text to chunks, with real values in place of tokens. It needs no journal. For
// readers that reconnect, or are in another process, see package chat.
//
// Text for which the channel has no room joins the next chunk. At the end of a reply the run waits
// for the reader, and stops streaming if that takes five seconds. An agent streams nothing
// if a guard may check its [Output], nor do the agents that it uses as tools.
func StreamTo(ctx context.Context, chunks chan<- Chunk) context.Context {
	a := audienceOf(ctx)
	a.channel = &chunkChannel{chunks: chunks}
	return a.in(ctx)
}

// readerPatience is how long the end of a reply waits for room in a channel.
const readerPatience = 5 * time.Second

// A chunkChannel is the channel from [StreamTo], which many agents may share.
type chunkChannel struct {
	chunks    chan<- Chunk
	abandoned atomic.Bool // Its reader has stopped reading.
}

// A chunker sends the replies of one conversation to a channel. A nil one sends nothing.
type chunker struct {
	channel *chunkChannel
	next    Chunk // It has the text that the channel has had no room for.
	begun   bool  // The reader has some of the present reply.
}

func newChunker(channel *chunkChannel, at reins.Attempt) *chunker {
	if channel == nil {
		return nil
	}
	return &chunker{channel: channel, next: Chunk{Run: at.Run, Address: at.Address}}
}

func (c *chunker) add(text string) {
	if c == nil || c.channel.abandoned.Load() {
		return
	}
	c.next.Text += text
	select {
	case c.channel.chunks <- c.next:
		c.sent()
	default:
	}
}

func (c *chunker) sent() { c.next.Text, c.next.Replaces, c.begun = "", false, true }

// flush waits until the reader has all the text so far.
func (c *chunker) flush(ctx context.Context) {
	if c == nil || c.next.Text == "" || c.channel.abandoned.Load() {
		return
	}
	select {
	case c.channel.chunks <- c.next:
		c.sent()
	case <-ctx.Done():
	case <-time.After(readerPatience):
		c.channel.abandoned.Store(true)
	}
}

// restart has the next chunk replace the present reply.
func (c *chunker) restart() {
	if c != nil {
		c.next.Text, c.next.Replaces, c.begun = "", c.next.Replaces || c.begun, false
	}
}

// endReply lets the present reply stand.
func (c *chunker) endReply() {
	if c != nil {
		c.begun = false
	}
}
