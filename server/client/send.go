package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/reins/reins/server/api"
)

// Send sends an event, once however many tries it takes. If that reaches or starts a run,
// Send stays until the run pauses or ends. After a lost reply the result is that of a resend.
func (c *Client) Send(ctx context.Context, s api.Send) (api.Sent, error) {
	s.ID = cmp.Or(s.ID, rand.Text())
	k, err := post("/events", params("wait", replyWait), s)
	if err != nil {
		return api.Sent{}, err
	}
	sent, err := fetchJSON[api.Sent](ctx, c, k)
	if err != nil || sent.Run == nil {
		return sent, unsure(k, err)
	}
	*sent.Run, err = c.Settle(ctx, *sent.Run)
	if err != nil {
		return sent, fmt.Errorf("the event is stored, but run %s could not be followed: %w", sent.Run.Run, err)
	}
	return sent, nil
}
