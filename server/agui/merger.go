package agui

import (
	"context"
	"sync"
	"time"

	"github.com/reins/reins/agent"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

const (
	// backlog is how many chunks may wait to be gathered. Past it they are dropped.
	backlog = 4096
	// textDelay is how long text waits for any events that came before it.
	textDelay = 20 * time.Millisecond
)

// A merger merges models' text with a run's events, which reach the stream by separate paths.
type merger struct {
	chunks  chan agent.Chunk
	collect chan chan []agent.Chunk // A send asks for all the chunks so far.
	hasText chan struct{}           // It holds a token when there may be new text.
	done    chan struct{}
	close   func()
	workers sync.WaitGroup

	mu         sync.Mutex
	translator *translator
	withText   bool
	events     int // This many events have been passed on.
}

func newMerger() *merger {
	m := &merger{chunks: make(chan agent.Chunk, backlog), collect: make(chan chan []agent.Chunk), hasText: make(chan struct{}, 1), done: make(chan struct{})}
	m.close = sync.OnceFunc(func() {
		close(m.done)
		m.workers.Wait()
	})
	return m
}

// into returns a context under which runs stream their text here.
func (m *merger) into(ctx context.Context) context.Context { return agent.StreamTo(ctx, m.chunks) }

// attach passes events to the translator until close, and text too if the caller may see it.
func (m *merger) attach(c server.Caller, tr *translator, text bool) {
	m.translator, m.withText = tr, text
	if !text {
		return
	}
	m.workers.Go(m.gather)
	m.workers.Go(func() {
		// Without the relay, text is still sent with the next event.
		_ = c.Contain("relaying a model's text", func() error {
			m.relay()
			return nil
		})
	})
}

// gather buffers the chunks. It never waits for the client, so a slow client loses no text.
func (m *merger) gather() {
	var chunks []agent.Chunk
	for {
		select {
		case c := <-m.chunks:
			chunks = append(chunks, c)
			m.notify()
		case reply := <-m.collect:
			for range len(m.chunks) {
				chunks = append(chunks, <-m.chunks)
				m.notify()
			}
			reply <- chunks
			chunks = nil
		case <-m.done:
			return
		}
	}
}

func (m *merger) notify() {
	select {
	case m.hasText <- struct{}{}:
	default:
	}
}

// relay sends text while its call is in progress. A chunk does not name its
// call, so that is safe only when the events have caught up.
func (m *merger) relay() {
	for {
		select {
		case <-m.hasText:
		case <-m.done:
			return
		}
		events := m.catchUp()
		select {
		case <-time.After(textDelay):
		case <-m.done:
			return
		}
		m.flushIfQuiet(events)
	}
}

// catchUp passes on the buffered text, and returns how many events have been passed on.
func (m *merger) catchUp() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.passText()
	return m.events
}

// flushIfQuiet sends the pending text, unless more events have come meanwhile.
func (m *merger) flushIfQuiet(events int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.events == events {
		m.translator.flushText()
	} else {
		m.notify()
	}
}

// moveTo has the translator go on with the run that its own has renewed itself as.
func (m *merger) moveTo(run string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.translator.closeAll()
	m.translator.run = run
	m.translator.send(custom("renewed", map[string]any{"run": run}))
}

// add passes on an event, after all the text that may have come before it.
func (m *merger) add(e api.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events++
	if m.withText {
		m.passText()
	}
	m.translator.add(e)
}

func (m *merger) passText() {
	reply := make(chan []agent.Chunk, 1)
	select {
	case m.collect <- reply:
		m.translator.addText(<-reply)
	case <-m.done:
	}
}
