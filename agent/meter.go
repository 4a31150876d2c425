package agent

import (
	"github.com/reins/reins"
	"github.com/reins/reins/model"
)

const (
	// preambleSize is the most tokens that a vendor adds to a request by itself.
	preambleSize = 1000
	// bytesPerToken turns a size into a likely count, where a bound is not needed.
	bytesPerToken = 3
)

// maxSpend returns what the next call could spend: all its input at the highest rate,
// and the longest reply.
func (c *conversation) maxSpend() reins.Spend {
	u := model.Usage{Input: c.counted + c.uncounted, Output: int64(c.request.MaxTokens)}
	if rates := c.price.At(u.Input); rates.CacheWrite > rates.Input {
		u.CacheWrite = u.Input
	}
	return c.estimate(u)
}

// actualSpend returns what a reply cost, by the server's count if there is one.
func (c *conversation) actualSpend(reply model.Response) reins.Spend {
	// With no usage, either the prompt was turned away, or the server does not count.
	if reply.Usage == (model.Usage{}) && reply.Stop != model.StopContext {
		return c.estimate(model.Usage{Input: c.counted + c.uncounted, Output: sizeOf([]model.Message{reply.Message})})
	}
	s := c.estimate(reply.Usage)
	s.Usage, s.Estimated = reply.Usage, 0
	return s
}

// estimate prices some usage, and marks all of its money as estimated.
func (c *conversation) estimate(u model.Usage) reins.Spend {
	money := c.price.Cost(u)
	s := reins.Spend{Turns: 1, Tokens: u.Input + u.Output, Money: money, Estimated: money, Model: c.model.Name()}
	if !c.priced {
		s.Unpriced = 1
	}
	return s
}

// addAndCount adds a reply to the transcript and to its length.
func (c *conversation) addAndCount(reply model.Response) {
	before := len(c.request.Messages)
	c.addReply(reply)
	if u := reply.Usage; u.Input > 0 {
		c.counted, c.uncounted = u.Input+u.Output, messageSize
	} else {
		c.uncounted += sizeOf(c.request.Messages[before:])
	}
}

// recount discards the server's count, after the messages or the model have changed.
func (c *conversation) recount() {
	c.counted = 0
	c.uncounted = requestSize(c.request) + c.past.bytes()
}

func requestSize(req model.Request) int64 {
	n := preambleSize + len(req.System)
	if req.Output != nil {
		n += len(req.Output.Schema)
	}
	for _, t := range req.Tools {
		n += messageSize + len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return int64(n) + sizeOf(req.Messages)
}

// These are the most tokens that a message's frame, an image and a PDF are taken to cost.
// A PDF is read as text and as a picture of each page, and may be compressed.
const (
	messageSize     = 16
	imageSize       = 8000
	documentPerByte = 4
	largestDocument = 150_000
)

// sizeOf returns the most tokens that messages could be: each token takes at least one byte.
func sizeOf(messages []model.Message) (size int64) {
	for _, m := range messages {
		n := messageSize + len(m.Text) + imageSize*len(m.Images)
		for _, d := range m.Documents {
			n += min(imageSize+documentPerByte*len(d.Data), largestDocument)
		}
		for _, c := range m.Calls {
			n += messageSize + len(c.ID) + len(c.Name) + len(c.Arguments)
		}
		for _, r := range m.Results {
			n += messageSize + len(r.CallID) + len(r.Text)
		}
		if m.Native != nil {
			n = max(n, len(m.Native.Data))
		}
		size += int64(n)
	}
	return size
}
