package reins

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/lazyctx"
	"github.com/reins/reins/internal/machine"
	"github.com/reins/reins/internal/traffic"
)

// A frame is the context of one attempt. Through it the attempt's function makes
// calls, writes keys and emits events, from any goroutine.
type frame struct {
	context.Context
	work *work

	mu        sync.Mutex
	ended     bool
	suspended bool  // A call awaits its approval, or is delayed.
	unseen    bool  // The attempt has ended, and its [inlineContext] never gave the frame out.
	number    int32 // It counts the failed attempts before this one.
	writes    []machine.Write
	delay     *delay   // It is that of the call which is delayed for the least time.
	halt      *verdict // A call sets it, to override whatever the function returns.
	calls     sync.WaitGroup
}

type frameKey struct{}

func (f *frame) Value(key any) any {
	switch key.(type) {
	case frameKey:
		return f
	case traffic.RunKey:
		return f.work.run.traffic()
	}
	return f.Context.Value(key)
}

// findFrame returns the frame of the attempt that ctx belongs to, or nil.
func findFrame(ctx context.Context) *frame {
	f, _ := ctx.Value(frameKey{}).(*frame)
	return f
}

// frameOf is [findFrame] for the functions that only a step may call.
func frameOf(ctx context.Context) *frame {
	f := findFrame(ctx)
	if f == nil {
		panic("reins: this context does not come from a step")
	}
	return f
}

// traffic returns what the run's calls to models need in order to take their turn.
func (r *run) traffic() traffic.Run {
	if r.engine == nil {
		return traffic.Run{ID: r.id, Started: r.created}
	}
	return traffic.Run{Models: r.engine.models, ID: r.id, Started: r.created}
}

// digest returns an id that is particular to this run, even among runs of the
// same name in other stores.
func (r *run) digest(size int, purpose, name string) string {
	return runDigest(r.id, r.created, size, purpose, name)
}

// perform makes one attempt, or settles one whose result is unknown. Unless it is an
// effect, the attempt may take no more than the time that a budget has left, if that
// is above zero.
func (w *work) perform(ctx context.Context, left time.Duration) verdict {
	limit := w.def.timeout
	if w.kind.IsEffect() { // To interrupt an effect would only leave it in doubt.
		ctx = context.WithoutCancel(ctx)
	} else if left > 0 && (limit == 0 || left < limit) {
		limit = left
	}
	limited := ctx
	if limit > 0 {
		timed := lazyctx.WithTimeout(ctx, limit)
		defer timed.Cancel()
		limited = timed
	}
	f := &w.first
	if f.work != nil { // A goroutine of an earlier attempt may still hold that frame.
		f = new(frame)
	}
	f.Context, f.work, f.number = limited, w, w.failures
	if w.isUnsettled() {
		return w.settle(f)
	}
	var out any
	var err error
	if f == &w.first && w.suitsInlineContext() {
		out, err = (&inlineContext{run: w.run, task: w.task, frame: f}).invoke()
	} else {
		out, err = f.invoke()
	}
	var v verdict
	switch {
	case f.halt != nil && f.halt.kind == blocked:
		return *f.halt
	case f.halt != nil:
		v = *f.halt
	case f.suspended:
		v = suspension(f.delay)
	case err == nil:
		v = verdict{kind: succeeded, out: out, writes: f.writes}
	case ctx.Err() != nil:
		v = verdict{kind: interrupted}
	case limited.Err() != nil && limit != w.def.timeout:
		v = w.failure(errorf(ErrTimeLimit, "the budget's time ran out during the call"))
	case limited.Err() != nil:
		v = w.judge(w.timedOut(err))
	default:
		v = w.judge(err)
	}
	// A delayed step runs again, and may be waiting to reconcile the very call that is in doubt.
	delayed := v.kind == suspended && v.err != nil
	if w.calls != nil && !delayed {
		return w.unlessInDoubt(v)
	}
	return v
}

// timedOut codes an error that came after the timeout. A once-only effect is
// then in doubt, whatever its function makes of it.
func (w *work) timedOut(err error) error {
	err = errorf(ErrTimeout, "no result within %s: %w", w.def.timeout, err)
	if w.kind == graph.Once {
		return withMark(err, unmarked)
	}
	return err
}

// invoke calls the attempt's function, or what an interceptor puts in its place.
func (f *frame) invoke() (out any, err error) {
	defer f.end()
	defer recovered(&err)
	w := f.work
	if w.run.interceptor != nil {
		out, err = f.intercepted()
	} else {
		out, err = w.def.run(f, w.run.medium(), w.in)
	}
	return out, probe(err)
}

// end refuses new calls, writes and events, and waits for calls in progress.
func (f *frame) end() {
	f.mu.Lock()
	f.ended = true
	f.mu.Unlock()
	f.calls.Wait()
}

// emit adds a fact that nothing waits for, unless the attempt is over.
func (f *frame) emit(news fact) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ended {
		f.work.recordInside(news)
		f.work.run.flushSoon()
	}
}

// An inlineContext stands in for the frame of a plain step that runs on the driver's
// goroutine in a run that records nothing. A step may keep its context for ever, and a
// frame is part of its work. But most such steps never ask for their frame, and this
// context can tell, so their work can be recycled. That saves 5 to 7% of the instructions
// of the benchmarks chain10, route and loop1000, and about half of their memory.
type inlineContext struct {
	run   *run
	task  *machine.Task
	frame *frame
	state atomic.Int32
}

// These are the states of an [inlineContext]. It leaves the first once, and for good.
const (
	frameUnseen    int32 = iota
	frameGivenOut        // The step has asked for its frame.
	frameWithdrawn       // The step has ended without asking.
)

// suitsInlineContext reports whether the first attempt at the work can have an [inlineContext].
func (w *work) suitsInlineContext() bool {
	r := w.run
	if w.role != stepRole || !r.launcher.inline || r.isRecording() || r.flow.live {
		return false
	}
	return w.def.reads == nil && w.def.timeout == 0 && !w.kind.IsEffect()
}

func (c *inlineContext) Deadline() (time.Time, bool) { return c.run.ctx.Deadline() }
func (c *inlineContext) Done() <-chan struct{}       { return c.run.ctx.Done() }
func (c *inlineContext) Err() error                  { return c.run.ctx.Err() }

func (c *inlineContext) Value(key any) any {
	if _, ok := key.(traffic.RunKey); ok {
		return c.run.traffic()
	}
	if _, ok := key.(frameKey); !ok {
		return c.run.ctx.Value(key)
	}
	c.state.CompareAndSwap(frameUnseen, frameGivenOut)
	if c.state.Load() == frameGivenOut {
		return c.frame
	}
	// A goroutine has outlived its step, and gets a frame that has ended.
	n := c.task.Node
	return &frame{Context: c.run.ctx, ended: true, work: &work{run: c.run, task: c.task, kind: n.Kind, def: codeOf(n).step}}
}

// invoke is [frame.invoke] under this context.
func (c *inlineContext) invoke() (out any, err error) {
	f := c.frame
	defer func() {
		f.unseen = c.state.CompareAndSwap(frameUnseen, frameWithdrawn)
		if !f.unseen {
			f.end()
		}
	}()
	defer recovered(&err)
	out, err = f.work.def.run(c, direct, f.work.in)
	return out, probe(err)
}
