package chat

import (
	"context"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/speech"
)

// Say adds an exchange to the thread from a step that has no agent, as when code gives a
// fixed answer. Readers and later turns' agents then see it. Either text may be empty. If the
// step runs again, or calls Say again, the new texts replace the old. With no journal it does nothing.
func Say(ctx context.Context, message, reply string) error {
	if !reins.Current(ctx).Journaled {
		return nil
	}
	if message != "" {
		if err := speech.Say(ctx, speech.Heard, speech.Line{Text: strings.ToValidUTF8(message, "\uFFFD")}); err != nil {
			return err
		}
	}
	return speech.Say(ctx, speech.Reply, speech.Line{Message: 1, Text: strings.ToValidUTF8(reply, "\uFFFD")})
}
