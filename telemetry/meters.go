package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/reins/reins"
	"github.com/reins/reins/model"
)

// meters are the instruments. Their labels are names from code and settings, never
// a run's id or an index. A nil *meters records nothing.
type meters struct {
	tokens, turns                           metric.Int64Histogram
	runs, steps, models, tools, waits       metric.Float64Histogram
	starts, cached, unpriced, calls, alerts metric.Int64Counter
	failures, parks, retries                metric.Int64Counter
	cost                                    metric.Float64Counter
}

func newMeters(provider metric.MeterProvider) (*meters, error) {
	meter := provider.Meter(scope, metric.WithSchemaURL(schemaURL))
	var errs []error
	counter := func(name, unit, about string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(about))
		errs = append(errs, err)
		return c
	}
	amounts := func(name, unit, about string, bounds []float64) metric.Int64Histogram {
		h, err := meter.Int64Histogram(name, metric.WithUnit(unit), metric.WithDescription(about), metric.WithExplicitBucketBoundaries(bounds...))
		errs = append(errs, err)
		return h
	}
	seconds := func(name, about string, bounds []float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about), metric.WithExplicitBucketBoundaries(bounds...))
		errs = append(errs, err)
		return h
	}
	working := []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600}
	waiting := []float64{1, 10, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 72 * 3600, 168 * 3600}
	m := &meters{
		tokens:   amounts(metricTokens, "{token}", "Number of input and output tokens used.", series(1, 4, 14)),
		turns:    amounts(metricTurns, "{turn}", "Replies from a model in one agent's loop.", series(1, 2, 11)),
		models:   seconds(metricModelLatency, "GenAI operation duration.", series(.01, 2, 14)),
		runs:     seconds(metricRunLatency, "Runs from start to end, waits included.", append(working, waiting[6:]...)),
		steps:    seconds(metricStepLatency, "Attempts at steps.", working),
		tools:    seconds(metricToolLatency, "Attempts at agents' tools.", working),
		waits:    seconds(metricWait, "Requests from opening to decision or deadline.", waiting),
		starts:   counter(metricStarted, "{run}", "Runs that have started."),
		failures: counter(metricFailed, "{run}", "Times that runs have failed."),
		parks:    counter(metricParked, "{run}", "Times that runs have parked, and so need a person."),
		retries:  counter(metricRetried, "{run}", "Times that failed runs have been retried."),
		cached:   counter(metricCached, "{token}", "Input tokens read from a model's cache or written to it."),
		unpriced: counter(metricUnpriced, "{call}", "Calls to models whose price is unknown, which the cost leaves out."),
		calls:    counter(metricOutside, "{call}", "Requests to outside services."),
		alerts:   counter(metricAlerts, "{alert}", "Alerts raised."),
	}
	var err error
	m.cost, err = meter.Float64Counter(metricCost, metric.WithUnit("{USD}"), metric.WithDescription("What calls have cost, in US dollars."))
	return m, errors.Join(append(errs, err)...)
}

func series(first, factor float64, n int) (bounds []float64) {
	for ; len(bounds) < n; first *= factor {
		bounds = append(bounds, first)
	}
	return bounds
}

func (m *meters) started(t *timeline) {
	if m != nil {
		m.starts.Add(context.Background(), 1, metric.WithAttributes(keyWorkflow.String(t.flow)))
	}
}

// counted counts an event if it fails, parks or retries its run.
func (m *meters) counted(t *timeline, e reins.Event) {
	var counter metric.Int64Counter
	switch {
	case m == nil:
		return
	case e.Kind == reins.RunFailed:
		counter = m.failures
	case e.Kind == reins.RunParked:
		counter = m.parks
	case e.Kind == reins.RunRetried:
		counter = m.retries
	default:
		return
	}
	labels := attrs{keyWorkflow.String(t.flow)}
	if e.Err != nil {
		labels.text(keyError, string(e.Err.Code))
	}
	counter.Add(context.Background(), 1, metric.WithAttributes(labels...))
}

func (m *meters) calledOutside(t *timeline, s *span, service string) {
	if m != nil {
		m.calls.Add(context.Background(), 1, metric.WithAttributes(keyWorkflow.String(t.flow), keyStep.String(s.step()), keyService.String(service)))
	}
}

func (m *meters) looped(t *timeline, s *span, turns int) {
	if m != nil {
		m.turns.Record(context.Background(), int64(turns), metric.WithAttributes(keyWorkflow.String(t.flow), keyAgent.String(s.agent())))
	}
}

func (m *meters) ended(t *timeline, s *span) {
	if m == nil {
		return
	}
	labels := append(make(attrs, 0, 8), keyWorkflow.String(t.flow))
	labels.text(keyStep, s.step())
	var latency metric.Float64Histogram
	switch s.op {
	case opWorkflow:
		latency = m.runs
		labels = append(labels, keyStatus.String(string(t.status)))
		labels.text(keyOutcome, s.arm)
	case opStep:
		latency = m.steps
	case opTool:
		latency = m.tools
		labels = append(labels, keyTool.String(s.tool()))
	case opWait:
		latency = m.waits
		labels = append(labels, keyRequestName.String(s.name), keyArm.String(s.arm))
	case opEvent:
		latency = m.waits
		labels = append(labels, keyEvent.String(s.name), keyArm.String(s.arm))
	case opChat:
		provider, id := modelNames(s.model)
		latency = m.models
		labels = append(labels, keyOperation.String(opChat), provider, id)
	}
	m.spent(t, s, labels)
	if latency != nil && s.timed() {
		if s.err != nil {
			labels.text(keyError, string(s.err.Code))
		}
		latency.Record(context.Background(), s.seconds(), metric.WithAttributes(labels...))
	}
}

// spent counts a call's tokens and cost. A call that was cut off counts as its whole
// reservation, as it does in the engine.
func (m *meters) spent(t *timeline, s *span, labels attrs) {
	ctx, spend := context.Background(), s.spend
	if u := spend.Usage; u != (model.Usage{}) {
		m.tokens.Record(ctx, u.Input, metric.WithAttributes(append(labels, keyTokenType.String("input"))...))
		m.tokens.Record(ctx, u.Output, metric.WithAttributes(append(labels, keyTokenType.String("output"))...))
		m.cached.Add(ctx, u.CacheRead, metric.WithAttributes(append(labels, keyCache.String("read"))...))
		m.cached.Add(ctx, u.CacheWrite, metric.WithAttributes(append(labels, keyCache.String("write"))...))
	}
	if spend.Money > 0 {
		m.cost.Add(ctx, dollars(spend.Money), metric.WithAttributes(append(labels, keyCentre.String(t.centre), keyEstimated.Bool(spend.Estimated > 0))...))
	}
	if spend.Unpriced > 0 {
		m.unpriced.Add(ctx, int64(spend.Unpriced), metric.WithAttributes(labels...))
	}
}
