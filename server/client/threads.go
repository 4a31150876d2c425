package client

import (
	"context"
	"errors"
	"iter"
	"strconv"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/server/api"
)

// Threads yields the threads whose data the caller may see, as [reins.Engine.Threads] does.
func (c *Client) Threads(ctx context.Context, after string) iter.Seq2[reins.Thread, error] {
	return func(yield func(reins.Thread, error) bool) {
		for after, more := after, true; more; more = after != "" {
			page, err := fetchJSON[api.Threads](ctx, c, get("/threads", params("after", after)))
			if err != nil {
				yield(reins.Thread{}, err)
			}
			for _, thread := range page.Threads {
				if !yield(thread, nil) {
					return
				}
			}
			after = page.Next
		}
	}
}

// turnsPerPage is how many turns one request asks for.
const turnsPerPage = 100

// Thread returns a thread with the turns that [chat.Read] would, however many pages they take.
func (c *Client) Thread(ctx context.Context, name string, page chat.Page) (api.Conversation, error) {
	all := api.Conversation{Earlier: page.Before}
	for {
		limit := turnsPerPage
		if page.Limit > 0 {
			limit = min(limit, page.Limit-len(all.Turns))
		}
		got, err := fetchJSON[api.Conversation](ctx, c, get("/threads/turns", params("thread", name, "before", all.Earlier, "limit", strconv.Itoa(limit))))
		if err != nil {
			return api.Conversation{}, err
		}
		got.Turns = append(got.Turns, all.Turns...)
		all = got
		if all.Earlier == "" || len(all.Turns) == page.Limit {
			return all, nil
		}
	}
}

// Branch is [reins.Engine.Branch] in the caller's name. It is never sent twice, since
// the second try would find the name taken.
func (c *Client) Branch(ctx context.Context, b api.Branch) (reins.Thread, error) {
	k, err := post("/threads/branches", nil, b)
	if err != nil {
		return reins.Thread{}, err
	}
	k.once = true
	thread, err := fetchJSON[reins.Thread](ctx, c, k)
	return thread, unsure(k, err)
}

// Parts yields what is said in a run as [chat.Stream] does, each part once and in
// order. A stream that is cut goes on from the last one. Closing w.Until ends it at once.
func (c *Client) Parts(ctx context.Context, run string, w chat.Watch) iter.Seq2[chat.Part, error] {
	return func(yield func(chat.Part, error) bool) {
		s := stream[chat.Part]{
			Client: c, path: pathOf("runs", run) + "/parts", last: w.After,
			place: func(p chat.Part) (int, bool) { return p.Index, false }, // Only the server can say that a part is the last.
			take:  func(p chat.Part) bool { return yield(p, nil) },
		}
		_, err := s.follow(ctx, params("to_end", strconv.FormatBool(w.ToEnd)), w.Until)
		if err != nil && !errors.Is(err, errEnough) {
			yield(chat.Part{}, err)
		}
	}
}
