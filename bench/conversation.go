package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/bench/flows"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// The probes in this file are of threads and their streams. Their models are in the process.

type talker func(context.Context, model.Request) (string, error)

func (talker) Name() string { return "talker" }

func (t talker) Generate(ctx context.Context, req model.Request) (model.Response, error) {
	text, err := t(ctx, req)
	return model.Response{Message: model.Message{Text: text}, Stop: model.StopEnd}, err
}

func chatFlow(m talker) *reins.Flow[string, string] {
	a := agent.Agent[string, string]{History: agent.Thread, Prompt: func(in string) string { return in }, Model: m}
	return reins.Must(reins.Build("bench", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("done", reins.Then(in, a.Step("agent")))
	}))
}

// thread shows how a conversation's storage, and the cost of a turn, grow with its length.
// A turn is a message and a reply of half a page of prose each, and so 1 KiB.
func thread(ctx context.Context, l *lab) error {
	pages := 0
	half := func() string {
		pages++
		return strings.TrimSpace(flows.ProsePage(pages)[:flows.PageSize/2])
	}
	flow := chatFlow(func(context.Context, model.Request) (string, error) { return half(), nil })
	dir, err := os.MkdirTemp(l.folder, "home-")
	if err != nil {
		return err
	}
	var sizes, costs []float64
	turns := 0
	for _, upTo := range []int{0, 25, 100, 1000, 2000} {
		engine, closeStore, err := home{dir: dir}.open(ctx, flow)
		if err != nil {
			return err
		}
		more := min(upTo, l.sized(upTo-turns))
		c, err := costOf(func() error {
			return together(more, 1, func(int) error {
				_, err := flow.Run(ctx, engine, half(), &reins.RunOptions{Thread: "bench"})
				return err
			})
		})
		if err := errors.Join(err, closeStore()); err != nil {
			return err
		}
		size, err := storeSize(dir)
		if err != nil {
			return err
		}
		turns, sizes, costs = upTo, append(sizes, size), append(costs, c.cpu.Seconds()*1e3/float64(max(more, 1)))
	}
	l.note(reading{Name: "100 turns", Unit: "KiB", Value: sizes[2] - sizes[0], Base: sizes[1] - sizes[0], MostRatio: 4.4, Note: "against 25 turns"})
	l.note(reading{Name: "1,000 turns", Unit: "KiB", Value: sizes[3] - sizes[0], Base: sizes[2] - sizes[0], MostRatio: 11})
	l.note(reading{Name: "one of the first 25 turns", Unit: "ms of CPU", Value: costs[1]})
	l.note(reading{Name: "one of the second 1,000 turns", Unit: "ms of CPU", Value: costs[4], Base: costs[3], MostRatio: 1.5, Note: "against one of the 900 before"})
	return nil
}

// A stream's model writes wordsInReply words, one in each wordInterval. Each is the time at which
// it was written, so a reader can tell how late it is.
const (
	wordsInReply = 250
	wordInterval = 20 * time.Millisecond
)

func (l *lab) stampedReply(ctx context.Context, req model.Request) (string, error) {
	var reply strings.Builder
	ticker := time.NewTicker(wordInterval)
	defer ticker.Stop()
	for range l.sized(wordsInReply) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return "", ctx.Err()
		}
		word := " " + strconv.FormatInt(time.Now().UnixMilli(), 36)
		reply.WriteString(word)
		req.Stream(word)
	}
	return reply.String(), nil
}

// streams has 1,000 conversations each stream a reply at once, to readers over HTTP.
func streams(ctx context.Context, l *lab) error {
	for _, nodes := range []int{1, 2} {
		dir, err := os.MkdirTemp(l.folder, "home-")
		if err == nil {
			err = l.streamsOn(ctx, workload{}, dir, nodes)
		}
		if err == nil && l.postgres != "" {
			err = l.withDatabase(ctx, func(url string) error { return l.streamsOn(ctx, workload{postgres: true}, url, nodes) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// streamsOn advances the turns in one engine. With two nodes, the readers use another,
// which shares only the database with it.
func (l *lab) streamsOn(ctx context.Context, w workload, place string, nodes int) (err error) {
	n := l.sized(1000)
	// The engine raises its calls to a model by degrees, so the replies wait until all have begun.
	var begun atomic.Int64
	allBegun := make(chan struct{})
	flow := chatFlow(func(ctx context.Context, req model.Request) (string, error) {
		if begun.Add(1) == int64(n) {
			close(allBegun)
		}
		select {
		case <-allBegun:
		case <-ctx.Done():
		}
		return l.stampedReply(ctx, req)
	})
	key := journal.NewKey()
	var engines []*reins.Engine
	for range nodes {
		store, openErr := w.openStore(ctx, place)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		j, err := journal.Open(ctx, store, key)
		if err != nil {
			return err
		}
		engine, err := reins.NewEngine(reins.Config{Journal: j, Flows: []reins.AnyFlow{flow}})
		if err != nil {
			return err
		}
		engines = append(engines, engine)
	}
	server := httptest.NewServer(partsOf(engines[nodes-1]))
	defer server.Close()

	var delays delays
	forgetPeak()
	c, err := costOf(func() error {
		return together(n, n, func(i int) error {
			started, err := flow.Start(ctx, engines[0], "Tell me a story.", &reins.RunOptions{Thread: strconv.Itoa(i)})
			if err != nil {
				return err
			}
			text, err := delays.read(ctx, server.URL+"/"+started.ID)
			result, runErr := started.Wait()
			if err == nil && text != result.Output {
				err = fmt.Errorf("a reader got %d bytes of a reply of %d", len(text), len(result.Output))
			}
			return errors.Join(runErr, err)
		})
	})
	if err != nil {
		return err
	}
	name := fmt.Sprintf("1,000 streams, %s, %s", map[bool]string{false: "SQLite", true: "PostgreSQL"}[w.postgres], []string{"one node", "two nodes"}[nodes-1])
	slices.Sort(delays.all)
	l.note(reading{Name: name, Unit: "s of CPU", Value: c.cpu.Seconds(), Note: fmt.Sprintf("%.1f s on the clock, %.0f MB", c.wall.Seconds(), c.peak)})
	l.note(reading{Name: name, Unit: "ms late", Value: median(delays.all), Note: fmt.Sprintf("the median word; 99%% within %.0f ms", delays.all[len(delays.all)*99/100])})
	return nil
}

// partsOf serves the parts of the run that a path names, as lines of JSON.
func partsOf(engine *reins.Engine) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// A failure here leaves the reader short of text, which fails the probe.
		for part, err := range chat.Stream(r.Context(), engine, r.URL.Path[1:], chat.Watch{}) {
			if err != nil || json.NewEncoder(w).Encode(part) != nil {
				return
			}
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// delays has how many milliseconds each word took from its model to its reader.
type delays struct {
	mu  sync.Mutex
	all []float64
}

// read returns the text of a stream.
func (d *delays) read(ctx context.Context, url string) (_ string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	var text strings.Builder
	var own []float64
	for parts := json.NewDecoder(response.Body); parts.More(); {
		var part chat.Part
		if err := parts.Decode(&part); err != nil {
			return "", err
		}
		if part.Kind != chat.Text {
			continue
		}
		text.WriteString(part.Text)
		for word := range strings.FieldsSeq(part.Text) {
			written, err := strconv.ParseInt(word, 36, 64)
			if err != nil {
				return "", err
			}
			own = append(own, float64(time.Now().UnixMilli()-written))
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.all = append(d.all, own...)
	return text.String(), nil
}
