package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/journal"
)

// LongestWait is the most that any wait lasts. A longer request would outlast the
// timeouts of proxies, and keep a client on a server that is draining.
const LongestWait = 10 * time.Minute

const (
	longestKey    = 255
	longestReason = 4000
)

// A Caller is someone's use of a server. The HTTP API and each of
// [Config.Protocols] act through one, so all have the same rights and limits, and
// withhold the same data. Its methods keep to its tenant, whatever context they are
// given. [ProblemOf] classifies its errors. The zero Caller has no rights.
type Caller struct {
	server *Server
	name   string
	roles  []string
	agent  bool

	// memberOf is the tenant of the credential, or "" for one of the store's own people.
	memberOf string
	// bound is what the caller reaches. It is not set if that is every tenant.
	bound journal.Bound

	// request carries the credential, which is checked again during a long wait.
	request *http.Request
	// local is set in its place for a [Server.LocalAgent].
	local *reins.Decision
}

type callerKey struct{}

// CallerOf returns who made the request that ctx belongs to.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// LocalAgent returns the caller for an agent that the server's own user has
// started, with no credential. It has an operator's rights and [AgentRole], and
// is recorded, as unauthenticated, with by's name and account. It keeps to by's tenant, if that has one.
func (s *Server) LocalAgent(by reins.Decision) Caller {
	return Caller{server: s, name: cmp.Or(by.By, by.Account), roles: []string{Operator, AgentRole}, agent: true, local: &by}.of(by.Tenant)
}

// AsAgent returns the caller as another program's agent, which cannot pass a gate
// that is meant for a person, whatever roles its token has. It decides no approval.
// It answers a typed request only if that names [AgentRole] and has no [reins.Need],
// and the token has that very role.
func (c Caller) AsAgent() Caller {
	c.agent = true
	return c
}

// Name returns the name of the token or the person.
func (c Caller) Name() string { return c.name }

// URL returns where the caller reaches the server, with no final slash. A local agent has none.
func (c Caller) URL() string {
	switch {
	case c.request == nil:
		return ""
	case c.server.config.URL != "":
		return strings.TrimSuffix(c.server.config.URL, "/")
	case c.request.TLS != nil:
		return "https://" + c.request.Host
	}
	return "http://" + c.request.Host
}

// Limits returns the server's limits, with their defaults filled in.
func (s *Server) Limits() Limits { return s.config.Limits }

// checkSizes applies the limits to a value and a reason, whichever protocol brought them.
func (c Caller) checkSizes(value []byte, reason string) error {
	switch {
	case c.server != nil && int64(len(value)) > c.server.config.Limits.Body:
		return &http.MaxBytesError{Limit: c.server.config.Limits.Body}
	case utf8.RuneCountInString(reason) > longestReason:
		return reins.Errorf(reins.ErrInvalid, "the reason is over %d characters", longestReason)
	}
	return nil
}

// Contain returns the error of fn. If fn panics, the server logs that and Contain
// returns an error that is fit to show the caller. A protocol needs it for work
// outside its handler's own goroutine, where a panic would end the process.
func (c Caller) Contain(what string, fn func() error) error {
	if c.server == nil {
		return panics.Catch(slog.Default(), what, fn)
	}
	return panics.Catch(c.server.config.Log, what, fn)
}
