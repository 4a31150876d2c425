package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// A tracer hands a timeline's spans to the SDK.
type tracer struct {
	sampling trace.Tracer // This tracer has no processor, and only decides on sampling.
	spans    trace.Tracer
	content  bool
}

func newTracer(c Config) *tracer {
	options := []sdktrace.TracerProviderOption{
		sdktrace.WithSpanProcessor(c.Spans), sdktrace.WithIDGenerator(givenIDs{}), sdktrace.WithSampler(sdktrace.AlwaysSample()),
	}
	if c.Resource != nil {
		options = append(options, sdktrace.WithResource(c.Resource))
	}
	return &tracer{
		sampling: sdktrace.NewTracerProvider(sdktrace.WithSampler(c.Sampler)).Tracer(scope),
		spans:    sdktrace.NewTracerProvider(options...).Tracer(scope, trace.WithSchemaURL(schemaURL)),
		content:  c.Content,
	}
}

// origin returns what a run records of the caller that ctx belongs to.
func (tr *tracer) origin(ctx context.Context, flow string) string {
	caller := trace.SpanContextFromContext(ctx)
	_, probe := tr.sampling.Start(trace.ContextWithSpanContext(context.Background(), caller), opWorkflow+" "+flow,
		trace.WithAttributes(keyOperation.String(opWorkflow), keyWorkflow.String(flow)))
	defer probe.End()
	return formatOrigin(probe.SpanContext().WithSpanID(caller.SpanID()))
}

// export hands over the spans that have ended. If their content cannot be read
// they go without it.
func (tr *tracer) export(ctx context.Context, p reins.Progress, t *timeline) (err error) {
	var contents *content
	if tr.content && t.hasCalls {
		contents, err = readContent(ctx, p)
	}
	for _, s := range t.ended {
		name, attrs := describe(p, t, s)
		parent, kind := t.origin, trace.SpanKindInternal
		if s.parent != nil {
			parent = t.idsOf(p.Run, s.parent)
		} else if !parent.IsValid() {
			parent = trace.SpanContext{}
		}
		if s.op == opChat {
			kind = trace.SpanKindClient
		}
		placed := context.WithValue(trace.ContextWithSpanContext(context.Background(), parent), givenIDs{}, t.idsOf(p.Run, s))
		_, out := tr.spans.Start(placed, name, trace.WithTimestamp(s.start), trace.WithSpanKind(kind), trace.WithAttributes(append(attrs, contents.of(s)...)...))
		for _, link := range s.links {
			if decider := parseOrigin(link); decider.IsValid() {
				out.AddLink(trace.Link{SpanContext: decider})
			}
		}
		if s.op == opWorkflow {
			out.AddLink(trace.Link{SpanContext: t.starter(ctx, p)}) // The SDK drops a link that is not valid.
		}
		if s.err != nil {
			setError(out, s)
		}
		out.End(trace.WithTimestamp(s.end))
	}
	return err
}

// setError marks a span as failed. It leaves out the error's message, which may quote a payload.
func setError(out trace.Span, s *span) {
	code := string(s.err.Code)
	out.SetStatus(codes.Error, code)
	out.SetAttributes(keyError.String(code))
	attrs := []attribute.KeyValue{keyException.String(code)}
	if s.err.Stack != "" {
		attrs = append(attrs, keyStack.String(frames(s.err.Stack)))
	}
	out.AddEvent(eventException, trace.WithTimestamp(s.end), trace.WithAttributes(attrs...))
}

// frames returns the functions and lines of a goroutine's stack, without the
// values of their arguments.
func frames(stack string) string {
	const limit = 4 << 10 // The limit lets a batch of stacks fit a gRPC message.
	var b strings.Builder
	var function string
	for line := range strings.Lines(stack) {
		if !strings.HasPrefix(line, "\t") {
			function = strings.TrimSpace(line)
			if i := strings.LastIndexByte(function, '('); i > 0 && strings.HasSuffix(function, ")") {
				function = function[:i] + "(...)"
			}
			continue
		}
		if b.Len()+len(function)+len(line) > limit {
			break
		}
		b.WriteString(function + "\n" + line)
	}
	return b.String()
}

// attrs is a list that leaves out zero values.
type attrs []attribute.KeyValue

func (a *attrs) text(key attribute.Key, v string) {
	if v != "" {
		*a = append(*a, key.String(v))
	}
}

func (a *attrs) list(key attribute.Key, v []string) {
	if len(v) > 0 {
		*a = append(*a, key.StringSlice(v))
	}
}

func (a *attrs) count(key attribute.Key, v int64) {
	if v != 0 {
		*a = append(*a, key.Int64(v))
	}
}

func (a *attrs) flag(key attribute.Key, v bool) {
	if v {
		*a = append(*a, key.Bool(v))
	}
}

// describe returns a span's name and attributes: names from code, ids and counts.
func describe(p reins.Progress, t *timeline, s *span) (string, attrs) {
	a := append(make(attrs, 0, 16), keyRun.String(p.Run), keyWorkflow.String(t.flow))
	op, subject := s.op, s.step()
	a.text(keyAddress, address.Step(s.address)) // The keys of calls may be derived from a payload.
	a.text(keyConversation, t.thread)
	a.count(keyRetries, int64(s.retries))
	a.count(keyOutside, int64(s.outside))
	a.flag(keyInterrupted, s.interrupted)
	a.flag(keyStopped, s.stopped)
	switch op {
	case opWorkflow:
		subject = t.flow
		a = append(a, keyOperation.String(op), keyStatus.String(string(t.status)), keyCentre.String(t.centre))
		a.text(keyOutcome, s.arm)
		a.flag(keyNegative, t.negative)
		a.text(keyParent, t.parent)
		a.text(keyPrevious, t.previous)
		a.text(keyNext, t.next)
	case opStep:
		reads, usesModel := reins.Internal(sibling.Key{}).Declared(p, s.address)
		a.text(keyKind, s.name)
		a.list(keyReads, reads)
		a.list(keyWrites, s.writes)
		a.text(keyChild, s.child)
		if usesModel || s.reply != nil {
			op = opAgent
			a = append(a, keyOperation.String(op), keyAgent.String(s.agent()))
			a.flag(keyOffline, s.reply == nil && s.model == model.Offline.Name())
		}
	case opChat:
		subject = a.chat(s)
	case opTool:
		subject = s.tool()
		a = append(a, keyOperation.String(op), keyTool.String(subject))
		a.text(keyKind, s.name)
		if s.asked != nil {
			a.text(keyToolCall, clipped(s.asked.ID, longestID))
		}
	case opCall, opUndo:
		a.text(keyKind, s.name)
	case opWait:
		subject = s.name
		a = append(a, keyRequest.String(s.request), keyAuthenticated.Bool(s.authenticated))
		a.text(keyRole, s.role)
		a.text(keyArm, s.arm)
	case opEvent: // The event's key and id come from payloads, so they are left out.
		a.text(keyEvent, s.name)
		a.text(keyArm, s.arm)
		a.count(keyRefused, int64(s.refused))
	case opMigrate:
		a.count(keyVersion, int64(s.version))
	default:
		a.text(keyArm, s.arm)
	}
	return strings.TrimSpace(op + " " + subject), a
}

// longestID bounds the ids and names that a model's server chooses.
const longestID = 128

// chat adds the attributes of a model's call, and returns the model's id.
func (a *attrs) chat(s *span) string {
	provider, id := modelNames(s.model)
	*a = append(*a, keyOperation.String(opChat), provider, id)
	if s.reply != nil {
		a.text(keyResponseModel, clipped(s.reply.Model, longestID))
		a.list(keyFinish, []string{finishReason(s.reply.Stop)})
	}
	if u := s.spend.Usage; u != (model.Usage{}) {
		*a = append(*a, keyInput.Int64(u.Input), keyOutput.Int64(u.Output))
		a.count(keyCacheRead, u.CacheRead)
		a.count(keyCacheWrite, u.CacheWrite)
		a.count(keyReasoning, u.Reasoning)
	}
	if s.spend.Money > 0 {
		*a = append(*a, keyCost.Float64(dollars(s.spend.Money)))
		a.flag(keyEstimated, s.spend.Estimated > 0)
	}
	return id.Value.AsString()
}
