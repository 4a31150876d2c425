package telemetry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
)

// formatOrigin returns a run's origin, which is what it records of a caller: the trace, the
// caller's span, and whether the run is sampled. With no caller it is a new trace and no span.
// This is a stored format: a traceparent, and after a space any tracestate.
func formatOrigin(o trace.SpanContext) string {
	return strings.TrimSpace(fmt.Sprintf("00-%s-%s-%s %s", o.TraceID(), o.SpanID(), o.TraceFlags(), o.TraceState()))
}

// parseOrigin returns the zero value, which is not sampled, for any other text.
func parseOrigin(text string) trace.SpanContext {
	parent, state, _ := strings.Cut(text, " ")
	o := trace.SpanContextConfig{Remote: true}
	raw, err := hex.DecodeString(strings.ReplaceAll(parent, "-", ""))
	if err != nil || len(raw) != 1+len(o.TraceID)+len(o.SpanID)+1 {
		return trace.SpanContext{}
	}
	o.TraceID = trace.TraceID(raw[1:])
	o.SpanID = trace.SpanID(raw[1+len(o.TraceID):])
	o.TraceFlags = trace.TraceFlags(raw[len(raw)-1])
	o.TraceState, _ = trace.ParseTraceState(state) // The trace holds together without its state.
	return trace.NewSpanContext(o)
}

// idsOf returns the trace and span ids of one of a run's spans, which are the same in every process.
func (t *timeline) idsOf(run string, s *span) trace.SpanContext {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %s", run, t.root.start.UnixMicro(), s.index, s.address))
	return t.origin.WithSpanID(trace.SpanID(sum[:])).WithRemote(false)
}

// starter returns the span of the run that started this one: the one before it in its
// series, or else its parent. It is not valid if that run has no trace, or has been erased.
func (t *timeline) starter(ctx context.Context, p reins.Progress) trace.SpanContext {
	run := cmp.Or(t.previous, t.parent)
	if run == "" {
		return trace.SpanContext{}
	}
	start, err := reins.Internal(sibling.Key{}).StartOf(ctx, p, run)
	if err != nil {
		return trace.SpanContext{}
	}
	other := newTimeline("", true)
	other.add(start)
	return other.idsOf(run, other.root)
}

// givenIDs has the SDK use the ids that a context holds.
type givenIDs struct{}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	o := ctx.Value(givenIDs{}).(trace.SpanContext)
	return o.TraceID(), o.SpanID()
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
