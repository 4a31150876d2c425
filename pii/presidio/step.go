package presidio

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/pii"
)

// ErrUnavailable is what a run parks with while the server gives no usable answer.
// A run with no journal fails instead.
const ErrUnavailable reins.Code = "presidio_unavailable"

const (
	// attempts is how often the server is asked before the run is parked.
	attempts = 3
	// maxRepeats bounds how often one step may mark the same text.
	maxRepeats = 10_000
)

// Guards returns the guards that mark an agent's prompt and its tools' results, or
// none for the zero Analyzer. They go last among the agent's guards, and the agent
// needs a Mask that is a [pii.Masker]: marks hide nothing by themselves.
func (a Analyzer) Guards() []agent.Guard {
	if a.URL == "" && a.Check() == nil {
		return nil
	}
	mark := func(ctx context.Context, p agent.Passage) (string, error) { return a.Mark(ctx, p.Text) }
	return []agent.Guard{agent.At(mark, agent.Input, agent.ToolResult)}
}

// Mark returns text with what the server finds marked for a [pii.Masker]. It must be
// called within a step that is not Pure, and journals the answer as a call of that step.
func (a Analyzer) Mark(ctx context.Context, text string) (string, error) {
	if a.URL == "" || text == "" {
		return text, a.Check()
	}
	find := reins.Func("presidio", func(ctx context.Context, _ string) ([]pii.Span, error) {
		spans, err := a.Find(ctx, text)
		if err == nil {
			return spans, nil
		}
		err = reins.Errorf(ErrUnavailable, "%w", err)
		if reins.Current(ctx).Number >= attempts {
			err = reins.Park(err)
		}
		return nil, err
	}).Retry(reins.Retry{Attempts: attempts, Delay: 200 * time.Millisecond})

	// Tools finish in any order, so the key comes from the text. A key is not sealed,
	// and gets too little of the digest to give a short text away. Call refuses a key
	// that the step has used, as when two tools give the same result.
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	for n := 1; ; n++ {
		spans, err := reins.Call(ctx, fmt.Sprintf("presidio.%s.%d", digest[:3], n), find, digest)
		if errors.Is(err, reins.ErrInvalid) && n < maxRepeats {
			continue
		}
		if err != nil {
			return "", err
		}
		return pii.Mark(text, spans), nil
	}
}
