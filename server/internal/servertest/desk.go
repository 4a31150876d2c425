package servertest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reins/reins" //nolint:depguard // this is the server's internal, which is above the engine
	"github.com/reins/reins/agent"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

// A Desk is a flow named desk, whose agent is on the thread. Its model acts on the user's words:
//
//   - "refund ORDER" calls a tool that "lead" must approve, and then tells of the result, or
//     fails if the words end in "!".
//   - "slow" says "One, " and, after [Desk.Release], "two.".
//   - "stumble" says "Wrong", fails after [Desk.Release], and says "Right." when it is tried again.
//   - "long" says [LongReply], a few bytes at a time.
//   - Anything else is answered with "Heard: " and all that the user has said in the thread.
type Desk struct {
	Flow    *reins.Flow[string, string]
	Release func()
	Refunds atomic.Int32

	released chan struct{}
	stumbled atomic.Bool
}

// LongReply has many more pieces than any buffer would keep for a slow reader.
var LongReply = strings.Repeat("né ", 20_000)

type refund struct {
	Order string `json:"order"`
}

// NewDesk returns a desk that has not been released.
func NewDesk() *Desk {
	d := &Desk{released: make(chan struct{})}
	d.Release = sync.OnceFunc(func() { close(d.released) })
	pay := reins.Once("refund", func(_ context.Context, r refund) (string, error) {
		d.Refunds.Add(1)
		return "paid " + r.Order, nil
	})
	clerk := agent.Agent[string, string]{
		History: agent.Thread, Prompt: func(in string) string { return in }, Model: reinstest.Always(d.reply),
		Tools: []agent.Tool{agent.NewTool(pay.NeedsApproval(reins.Approval{Role: "lead"}), "Refunds an order.")},
	}
	d.Flow = Must(reins.Build("desk", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("answered", reins.Then(in, clerk.Step("clerk")))
	}))
	return d
}

func (d *Desk) reply(ctx context.Context, req model.Request) (model.Response, error) {
	var said []string
	for _, m := range req.Messages {
		if paragraphs := strings.Split(m.Text, "\n\n"); m.Role == model.User && m.Text != "" {
			said = append(said, paragraphs[len(paragraphs)-1]) // A note on an earlier turn may come first.
		}
	}
	stream := func(text string) {
		if req.Stream != nil {
			req.Stream(text)
		}
	}
	words, results := said[len(said)-1], req.Messages[len(req.Messages)-1].Results
	order, wantsRefund := strings.CutPrefix(strings.TrimSuffix(words, "!"), "refund ")
	switch {
	case wantsRefund && results == nil:
		return reinstest.ToolCalls(reinstest.Call("refund", refund{Order: order}))(ctx, req)
	case strings.HasSuffix(words, "!"):
		return model.Response{}, &model.Error{Code: model.CodeBadRequest, Message: "the model is broken"}
	case wantsRefund:
		return reinstest.Text("It says: "+results[0].Text)(ctx, req)
	case words == "slow":
		stream("One, ")
		if err := d.await(ctx); err != nil {
			return model.Response{}, err
		}
		stream("two.")
		return reinstest.Text("One, two.")(ctx, req)
	case words == "stumble" && d.stumbled.Load():
		return reinstest.Text("Right.")(ctx, req)
	case words == "stumble":
		d.stumbled.Store(true)
		stream("Wrong")
		if err := d.await(ctx); err != nil {
			return model.Response{}, err
		}
		return model.Response{}, &model.Error{Code: "cut_off", Message: "the reply was cut off", Retryable: true}
	case words == "long":
		for piece := range slices.Chunk([]rune(LongReply), 2) {
			stream(string(piece))
		}
		return model.Response{Message: model.Message{Role: model.Assistant, Text: LongReply}, Stop: model.StopEnd}, nil
	}
	return reinstest.Text("Heard: "+strings.Join(said, ", "))(ctx, req)
}

func (d *Desk) await(ctx context.Context) error {
	select {
	case <-d.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
