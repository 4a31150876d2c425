package server

import (
	"cmp"
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A Server serves one engine. It is safe for concurrent use.
type Server struct {
	config  Config
	engine  *reins.Engine
	journal *journal.Journal
	flows   []Flow
	public  *url.URL // The URL is empty on loopback.
	handler http.Handler

	tokens  access.Cache
	cookies cipher.AEAD

	requests    atomic.Int64 // It counts the requests in progress, whoever has made them.
	open        openRequests
	memory      *inflight.Budget
	credentials credentialChecker
	jobs        *jobPool
	worker      *reins.Worker       // The worker is nil if there is a Node.
	backlogs    map[string]*backlog // The key is the flow's name.

	healthCheck healthCheck
}

// New returns a server, or says what is wrong with the configuration.
func New(c Config) (_ *Server, err error) {
	if c.Engine == nil || c.Engine.Journal() == nil {
		return nil, errors.New("a server needs an engine with a journal")
	}
	c.Limits, err = c.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	if c.Engine.Queued() && c.Node == nil {
		return nil, errors.New("a server with a queued engine needs a Node")
	}
	c.Log = cmp.Or(c.Log, slog.Default())
	s := &Server{config: c, engine: c.Engine, journal: c.Engine.Journal(), flows: slices.Clone(c.Flows)}
	s.jobs = newJobPool(c.Node == nil || c.Engine.Queued(), c.Log)
	s.public, err = url.Parse(c.URL)
	if err != nil || c.URL != "" && (s.public.Host == "" || s.public.Scheme != "http" && s.public.Scheme != "https") {
		return nil, fmt.Errorf("the server's URL %q is not like https://reins.example.com", c.URL)
	}
	if c.Flows == nil {
		s.flows = newestVersions(c.Engine.Flows())
	}
	offered := make([]reins.AnyFlow, len(s.flows))
	for i, f := range s.flows {
		offered[i] = f.AnyFlow
	}
	s.engine = reins.Internal(sibling.Key{}).Expecting(c.Engine, offered)
	s.memory = inflight.New(c.Limits.Memory)
	s.tokens.Engine = c.Engine
	s.cookies, err = cookieCipher(s.journal)
	if err != nil {
		return nil, err
	}
	s.backlogs = map[string]*backlog{}
	for _, f := range s.flows {
		s.backlogs[f.Name()] = &backlog{}
	}
	s.handler = s.routes()
	if c.Node == nil {
		s.worker, err = c.Engine.NewWorker(reins.WorkOptions{Runs: c.Limits.Runs, Drain: c.Limits.Drain, Log: c.Log})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func newestVersions(all []reins.AnyFlow) (flows []Flow) {
	slices.SortFunc(all, func(a, b reins.AnyFlow) int { return cmp.Or(cmp.Compare(a.Name(), b.Name()), b.Version()-a.Version()) })
	for _, f := range slices.CompactFunc(all, func(a, b reins.AnyFlow) bool { return a.Name() == b.Name() }) {
		flows = append(flows, Flow{AnyFlow: f})
	}
	return flows
}

func (s *Server) routes() http.Handler {
	private := http.NewServeMux()
	s.addAPI(private)
	if s.config.Metrics != nil {
		private.Handle("GET /metrics", requiring(view, storeWide(s.config.Metrics)))
	}
	private.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		WriteError(w, problem(http.StatusNotFound, "not_found", "there is no operation %s %s; /api/v1/openapi.json lists them", r.Method, r.URL.Path))
	})
	for pattern, protocol := range s.config.Protocols {
		private.Handle(pattern, requiring(view, protocol))
	}
	if s.config.Console != nil {
		private.Handle("/", s.config.Console)
	}

	mux := http.NewServeMux()
	mux.Handle("/", s.authenticated(s.limited(private)))
	s.addSignIn(mux)
	for name, hook := range s.config.Hooks {
		mux.Handle("POST /hooks/"+name, s.limited(hook))
	}
	return s.guarded(mux)
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" {
		s.health(w, r)
	} else {
		s.handler.ServeHTTP(w, r)
	}
}

// Run resumes unfinished runs, fires timers and does the tasks, until ctx ends.
// It then refuses new work, ends the streams of events, and returns when no run
// is advancing. It can be called once.
func (s *Server) Run(ctx context.Context) {
	ctx = journal.AllTenants(ctx)
	var loops sync.WaitGroup
	keepRunning := func(what string, loop func()) {
		loops.Go(func() { panics.Restart(s.jobs.stopping, s.config.Log, what, loop) })
	}
	node := s.config.Node
	for _, t := range s.config.Tasks {
		if node == nil || t.Local {
			keepRunning(t.Name, func() { s.repeat(t) })
		} else {
			node.Repeat(t.Name, t.Next, t.Do)
		}
	}
	loops.Go(func() {
		defer s.jobs.workerStopped()
		if node == nil {
			s.worker.Run(s.memory.Offer(ctx))
			return
		}
		panics.Restart(s.jobs.stopping, s.config.Log, "the node", func() { node.Run(s.memory.Offer(s.jobs.stopping), s.config.Limits.Drain) })
	})
	<-ctx.Done()
	s.jobs.drain(s.config.Limits.Drain)
	loops.Wait()
}
