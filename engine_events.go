package reins

import (
	"bytes"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/watcher"
)

// Watch says which events [Engine.Events] yields. The zero value means all that
// the run has so far.
type Watch struct {
	// After skips events up to this index. [Info.Events] gives only new ones.
	After int
	// Follow waits for more, from any process, until the run ends.
	Follow bool
	// Until, once closed, ends a Follow as soon as it has caught up.
	Until <-chan struct{}
}

// Events yields a run's events from its journal. A watcher reads at its own
// pace, holds a page of records at most, and never slows the run. An error ends
// the stream; a step's failure is an event.
func (e *Engine) Events(ctx context.Context, run string, w Watch) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := e.stream(ctx, run, w, func(ev Event) bool { return yield(ev, nil) }); err != nil {
			yield(Event{}, err)
		}
	}
}

// streamLinger is how long an idle stream keeps a run's large values, which spare it
// from reading the run again when it next changes.
const streamLinger = 2 * time.Second

func (e *Engine) stream(ctx context.Context, run string, w Watch, yield func(Event) bool) error {
	if err := e.needJournal(); err != nil {
		return err
	}
	var changed chan struct{}
	if w.Follow {
		var stop func()
		changed, stop = e.watcher.Subscribe(run)
		defer stop()
	}
	for {
		seq, more, err := e.streamWhileBusy(ctx, run, &w, changed, yield)
		if !more || err != nil {
			return err
		}
		inflight.Of(ctx).Rest()
		if grown, err := e.awaitRecord(ctx, run, seq, changed, w.Until); !grown || err != nil {
			return err
		}
	}
}

// awaitRecord reports whether a run has got a record after seq before until was closed.
func (e *Engine) awaitRecord(ctx context.Context, run string, seq int64, changed, until <-chan struct{}) (bool, error) {
	for {
		last := isClosed(until)
		row, err := e.journal.Store().Run(ctx, run)
		if err != nil || row.Seq > seq || last {
			return row.Seq > seq, err
		}
		if err := watcher.Await(ctx, changed, until, time.Time{}); err != nil {
			return false, err
		}
	}
}

// streamWhileBusy reads a run from its start, yields the events after w.After, and
// moves that on. It follows the run until its reader holds large values and is idle
// or in others' way. It then reports that there is more, after the record seq.
func (e *Engine) streamWhileBusy(ctx context.Context, run string, w *Watch, changed <-chan struct{}, yield func(Event) bool) (seq int64, more bool, _ error) {
	last := !w.Follow || isClosed(w.Until)
	reader, err := e.journal.Read(ctx, run)
	if err != nil {
		return 0, false, err
	}
	hold := inflight.Of(ctx)
	var shape []byte
	for index := 0; ; last = isClosed(w.Until) {
		for entry, err := range reader.Entries(ctx) {
			if err != nil {
				return 0, false, err
			}
			if entry.Kind == string(shapeStored) {
				shape = bytes.Clone(entry.Value) // The copy lets go of the record, which may be large.
				continue
			}
			index++
			if index <= w.After {
				continue
			}
			w.After = index
			f, err := factOf(entry)
			if err != nil {
				return 0, false, err
			}
			event := f.event(index)
			if f.detail.Migration != nil {
				event.hidden.ShapeBefore = shape
			}
			if !yield(event) {
				return 0, false, nil
			}
		}
		if last || reader.Run().Status.Ended() {
			return 0, false, nil
		}
		var idle time.Time
		switch {
		case reader.Retained() <= inflight.Small/inflight.ReadCost:
			hold.Rest()
		case hold.Wanted():
			return reader.Run().Seq, true, nil
		default:
			idle = time.Now().Add(streamLinger)
		}
		if err := watcher.Await(ctx, changed, w.Until, idle); err != nil {
			return 0, false, err
		}
		if !idle.IsZero() && !time.Now().Before(idle) {
			return reader.Run().Seq, true, nil
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// An eventLog stands in for the journal of a watched run that has no store. Its
// watchers share one copy of the events.
type eventLog struct {
	mu     sync.Mutex
	events []Event
	grown  chan struct{} // The next event closes it. It is nil if nobody waits.
}

func (l *eventLog) add(f fact) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, f.event(len(l.events)+1))
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

func (l *eventLog) since(index int) ([]Event, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.events[index:], l.grown
}

func (l *eventLog) follow(ctx context.Context, done <-chan struct{}) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for index := 0; ; {
			last := isClosed(done)
			events, grown := l.since(index)
			for _, e := range events {
				index++
				if !yield(e, nil) {
					return
				}
			}
			if last {
				return
			}
			if err := watcher.Await(ctx, grown, done, time.Time{}); err != nil {
				yield(Event{}, err)
				return
			}
		}
	}
}

// Progress is what one commit has added to a run. Its receiver must not change it.
type Progress struct {
	Run, Flow string
	Bindings  map[string]string
	Events    []Event
	Latency   Latency // It is the run's so far.

	run *run
}

// History yields the run's events from its start to the last of Events. It reads
// the journal, so it is for an observer that meets a run part way through.
func (p Progress) History(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for e, err := range p.run.engine.Events(context.WithoutCancel(ctx), p.Run, Watch{}) {
			if !yield(e, err) || e.Index == p.Events[len(p.Events)-1].Index {
				return
			}
		}
	}
}
