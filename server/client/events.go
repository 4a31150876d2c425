package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tmaxmax/go-sse"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/server/api"
)

// Events yields a run's events as [reins.Engine.Events] does, each once and in
// order. A stream that is cut goes on from the last one.
func (c *Client) Events(ctx context.Context, run string, w reins.Watch) iter.Seq2[api.Event, error] {
	return c.events(ctx, run, w, true)
}

// errEnough ends a stream whose reader wants no more.
var errEnough = errors.New("no more events are wanted")

func (c *Client) events(ctx context.Context, run string, w reins.Watch, values bool) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		s := stream[api.Event]{
			Client: c, path: pathOf("runs", run) + "/events", last: w.After,
			place: func(e api.Event) (int, bool) { return e.Index, runview.Ends(e.Kind) },
			take:  func(e api.Event) bool { return yield(e, nil) },
		}
		query := func(follow bool) url.Values {
			return params("follow", strconv.FormatBool(follow), "values", strconv.FormatBool(values))
		}
		var stopped bool
		var err error
		if w.Follow {
			stopped, err = s.follow(ctx, query(true), w.Until)
		}
		if !w.Follow || stopped {
			err = s.read(ctx, query(false), false) // This reads the events that are already stored.
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(api.Event{}, err)
		}
	}
}

// A stream is a reader's place in a run's events or parts.
type stream[T any] struct {
	*Client
	path string
	last int
	// place returns an item's index, and whether it ends the run.
	place func(T) (index int, ends bool)
	take  func(T) bool
}

// follow takes items until the server says that they have ended, or reports that until has stopped it.
func (s *stream[T]) follow(ctx context.Context, query url.Values, until <-chan struct{}) (stopped bool, _ error) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-until:
			stop()
		case <-following.Done():
		}
	}()
	err := s.read(following, query, true)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return true, nil
	}
	return false, err
}

// read takes items until the run has no more or, if it follows, until they have ended.
func (s *stream[T]) read(ctx context.Context, query url.Values, follow bool) error {
	retries := s.newRetries()
	for {
		k := get(s.path, query)
		k.header = http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {strconv.Itoa(s.last)}}
		err := s.send(ctx, k, func(status int, body io.Reader) error {
			if status == http.StatusNoContent {
				return nil
			}
			ended, err := s.scan(body, retries.reset)
			if err == nil && follow && !ended { // The server has stopped, and the run has not.
				return s.connectionLost(io.EOF)
			}
			return err
		})
		if err == nil || errors.Is(err, errEnough) {
			return err
		}
		if err := retries.pause(ctx, err); err != nil {
			return err
		}
	}
}

// scan reads server-sent events, and calls alive for each event or heartbeat. An event
// that is cut short is dropped, and comes again on the next connection.
func (s *stream[T]) scan(body io.Reader, alive func()) (ended bool, _ error) {
	for message, err := range sse.Read(heartbeats{Reader: body, alive: alive}, &sse.ReadConfig{MaxEventSize: maxReply}) {
		if err != nil && !ended {
			return false, s.connectionLost(err)
		}
		if message.Type == "end" {
			return true, nil
		}
		if message.Data == "" {
			continue
		}
		e, err := s.decode(message.Type, []byte(message.Data))
		if err != nil {
			return false, err
		}
		alive()
		s.last, ended = s.place(e)
		if !s.take(e) {
			return ended, errEnough
		}
	}
	return ended, nil
}

// heartbeats calls alive when a comment arrives, since the parser passes over comments.
type heartbeats struct {
	io.Reader
	alive func()
}

func (h heartbeats) Read(p []byte) (int, error) {
	n, err := h.Reader.Read(p)
	if bytes.HasPrefix(p[:n], []byte(": ")) || bytes.Contains(p[:n], []byte("\n:")) {
		h.alive()
	}
	return n, err
}

func (s *stream[T]) decode(kind string, data []byte) (e T, _ error) {
	var p api.Problem
	if kind == "problem" && json.Unmarshal(data, &p) == nil {
		return e, refused{Problem: &p}
	}
	if json.Unmarshal(data, &e) != nil {
		return e, s.notReinsError()
	}
	return e, nil
}
