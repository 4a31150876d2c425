package host

import (
	"context"

	"github.com/reins/reins"
)

// Post stores an event, and returns the id of the run that was waiting for it, if one
// was. It creates the store, since an event may come before any run. An event that no run
// waits for is checked against the flows that are offered, those in files among them.
func (h *Host) Post(ctx context.Context, m reins.Message) (_ reins.Sent, run string, _ error) {
	home, err := h.Open(ctx, true)
	if err != nil {
		return reins.Sent{}, "", err
	}
	var files []reins.AnyFlow
	for _, flow := range h.Flows.All() {
		if flow.File == "" {
			continue
		}
		// A file that is being edited must not lose an event. The run that takes the event checks it.
		if conn, err := h.connectBare(flow); err == nil {
			files = append(files, conn.Flow)
		}
	}
	return hooks.Post(ctx, hooks.Expecting(home.Engine, files), m)
}

// Deliver carries on the run that [Host.Post] has returned.
func (h *Host) Deliver(ctx context.Context, run string) (*reins.Info, error) {
	return hooks.Deliver(ctx, h.home.Engine, run)
}
