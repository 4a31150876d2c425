package server

import (
	"net/http"
	"strings"
	"sync"

	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/metered"
)

// anonymous stands for all who have given no credential: webhooks, and people who are signing in.
const anonymous = ""

// openRequests counts each caller's requests in progress. The zero value is ready.
type openRequests struct {
	mu       sync.Mutex
	total    int
	byCaller map[string]int
}

// enter counts a request, unless its caller already has as many as are left free.
// So one caller gets half of the limit at most, and a second half of the rest.
func (o *openRequests) enter(caller string, limit int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byCaller[caller] >= limit-o.total {
		return false
	}
	if o.byCaller == nil {
		o.byCaller = map[string]int{}
	}
	o.total++
	o.byCaller[caller]++
	return true
}

func (o *openRequests) leave(caller string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total--
	o.byCaller[caller]--
	if o.byCaller[caller] == 0 {
		delete(o.byCaller, caller)
	}
}

// limited keeps each caller within their share of the open requests, and charges what
// their requests take to the memory budget.
func (s *Server) limited(next http.Handler) http.Handler {
	limits := s.config.Limits
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := CallerOf(r.Context()).person()
		share := caller
		if caller != anonymous && isDecision(r) {
			share = "decisions of " + caller // A separate share means that a caller's streams cannot keep them from deciding.
		}
		if !s.open.enter(share, limits.Requests) {
			WriteError(w, problem(http.StatusTooManyRequests, "overloaded",
				"this caller has its share of the %d requests that the server keeps open, streams included; close some, or try again shortly", limits.Requests))
			return
		}
		defer s.open.leave(share)
		metered.Serve(s.memory, caller, limits.Body, next, w, r)
	})
}

// isDecision reports whether a request answers or cancels through the API.
func isDecision(r *http.Request) bool {
	path, ofAPI := strings.CutPrefix(r.URL.Path, api.Prefix)
	return ofAPI && r.Method == http.MethodPost && (strings.HasPrefix(path, "/requests/") || strings.HasSuffix(path, "/cancel"))
}
