package host

import (
	"context"
	"iter"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/server/api"
)

// Threads yields threads, newest first by when they began.
func (l Local) Threads(ctx context.Context, after string) iter.Seq2[reins.Thread, error] {
	threads := func(home *Home) iter.Seq2[reins.Thread, error] { return home.Threads(ctx, after) }
	return list(ctx, l, threads, func(t reins.Thread) reins.Thread { return t })
}

// Thread returns a thread with a page of its turns.
func (l Local) Thread(ctx context.Context, name string, page chat.Page) (api.Conversation, error) {
	return read(ctx, l, func(home *Home) (c api.Conversation, err error) {
		c.Thread, err = home.Thread(ctx, name)
		if err != nil {
			return c, err
		}
		wanted := page.Limit
		if wanted > 0 {
			page.Limit++ // One more shows whether there are earlier turns.
		}
		turns, err := chat.Read(ctx, home.Engine, name, page)
		if wanted > 0 && len(turns) > wanted {
			turns = turns[1:]
			c.Earlier = turns[0].Run
		}
		for _, turn := range turns {
			c.Turns = append(c.Turns, api.ThreadTurn{Turn: turn})
		}
		return c, err
	})
}

// Branch begins a thread with the history of another.
func (l Local) Branch(ctx context.Context, b api.Branch) (reins.Thread, error) {
	return read(ctx, l, func(home *Home) (reins.Thread, error) { return home.Branch(ctx, b.Source, b.Turn, b.Name, l.By) })
}

// Parts yields what is said in a run.
func (l Local) Parts(ctx context.Context, run string, w chat.Watch) iter.Seq2[chat.Part, error] {
	parts := func(home *Home) iter.Seq2[chat.Part, error] { return chat.Stream(ctx, home.Engine, run, w) }
	return list(ctx, l, parts, func(p chat.Part) chat.Part { return p })
}
