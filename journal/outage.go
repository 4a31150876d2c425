package journal

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// ErrUnavailable marks a [Store]'s failure that may pass, such as a full disk or
// a server that is out of reach. The call may or may not have taken effect.
var ErrUnavailable = errors.New("the store is unavailable")

// Unavailable returns err, with its message unchanged, as an [ErrUnavailable].
func Unavailable(err error) error { return unavailableError{error: err} }

type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{e.error, ErrUnavailable} }

// stopGrace is how long WaitOut goes on trying after its context has ended.
const stopGrace = 5 * time.Second

// WaitOut calls try, which must be safe to repeat, until it no longer fails with
// [ErrUnavailable]. It gives up five seconds after ctx has ended, so the context
// that it gives to try does not end. It logs the start and the end of an outage
// to the default logger, once for all its callers.
func (j *Journal) WaitOut(ctx context.Context, try func(context.Context) error) error {
	unstoppable := context.WithoutCancel(ctx)
	err := try(unstoppable)
	if !errors.Is(err, ErrUnavailable) {
		return err
	}
	j.outage.join(err)
	defer func() { j.outage.leave(err) }()

	var stopped time.Time
	pauses := backoff.ExponentialBackOff{InitialInterval: 15 * time.Millisecond, MaxInterval: 750 * time.Millisecond, Multiplier: 2, RandomizationFactor: 1.0 / 3}
	for errors.Is(err, ErrUnavailable) {
		if ctx.Err() != nil && stopped.IsZero() {
			stopped = time.Now()
		}
		if !stopped.IsZero() && time.Since(stopped) >= stopGrace {
			break
		}
		time.Sleep(pauses.NextBackOff())
		err = try(unstoppable)
	}
	return err
}

// An outage counts the calls that are waiting for the store, so that only the first and the last log.
type outage struct {
	mu      sync.Mutex
	waiting int
	since   time.Time
	cause   error // nil while no call waits
}

func (o *outage) join(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting++
	if o.waiting == 1 {
		o.since, o.cause = time.Now(), cause
		slog.Warn("the store is unavailable, and runs are waiting for it", "error", cause)
	}
}

// leave ends a call's wait, which has had the given result.
func (o *outage) leave(result error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting--
	if o.waiting > 0 {
		return
	}
	o.cause = nil
	if !errors.Is(result, ErrUnavailable) && !errors.Is(result, ErrClosed) {
		slog.Info("the store is available again", "waited", time.Since(o.since).Round(time.Millisecond))
	}
}

func (o *outage) err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cause
}

// ProbeCounter is the counter that [Journal.Probe] writes to.
const ProbeCounter = "probes"

// Probe fails unless the store can be read and written now. It makes one small
// write. As that may fit where a run's does not, it also fails while any call of
// [Journal.WaitOut] is waiting.
func (j *Journal) Probe(ctx context.Context) error {
	if err := j.outage.err(); err != nil {
		return err
	}
	if _, err := j.store.Runs(AllTenants(ctx), RunFilter{Limit: 1}); err != nil {
		return err
	}
	_, err := j.store.Add(ctx, ProbeCounter, 1, math.MaxInt64)
	return err
}
