package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/server/api"
)

// These are the server's own roles. [reins.AdminRole] includes them all. Any other
// role is one that requests or waits name, such as [reins.SenderRole]. It lets its holder
// view, and decide those requests or send those events.
const (
	Viewer   = "viewer"   // A viewer sees how runs go, and none of their data.
	Operator = "operator" // An operator starts, cancels and resolves runs, and sees the data of their own runs.
	Auditor  = "auditor"  // An auditor sees and exports all data, and changes nothing.
	// AgentRole marks the only requests that another program's agent may answer; see [Caller.AsAgent].
	AgentRole = "agent"
)

// A right is something that some roles may do.
type right string

const (
	signedIn right = ""
	view     right = "view"
	operate  right = "operate"
	inspect  right = "audit"
)

func (c Caller) hasRole(role string) bool {
	return slices.Contains(c.roles, role) || slices.Contains(c.roles, reins.AdminRole)
}

func (c Caller) may(r right) bool {
	switch r {
	case view:
		return len(c.roles) > 0
	case operate:
		return c.hasRole(Operator)
	case inspect:
		return c.hasRole(Auditor)
	default:
		return r == signedIn
	}
}

func (r right) needs() string {
	return map[right]string{signedIn: "a credential", view: "a role", operate: "the role operator or admin", inspect: "the role auditor or admin"}[r]
}

func (c Caller) check(r right) error {
	if c.may(r) {
		return nil
	}
	return problem(http.StatusForbidden, "forbidden", "this needs %s, and %s has [%s]", r.needs(), c.name, strings.Join(c.roles, " "))
}

func (c Caller) decision(reason string) reins.Decision {
	if c.local != nil {
		return reins.Decision{By: c.local.By, Account: c.local.Account, Tenant: c.memberOf, Reason: reason}
	}
	return reins.Decision{By: c.name, Authenticated: true, Roles: c.roles, Tenant: c.memberOf, Reason: reason}
}

func (c Caller) describe() api.Me {
	me := api.Me{Name: c.name, Tenant: c.Tenant(), Roles: append([]string{}, c.roles...), May: []string{}}
	for _, r := range []right{view, operate, inspect} {
		if c.may(r) {
			me.May = append(me.May, string(r))
		}
	}
	return me
}

func requiring(r right, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if err := CallerOf(req.Context()).check(r); err != nil {
			WriteError(w, err)
		} else {
			next.ServeHTTP(w, req)
		}
	})
}

// authenticated lets through only those with a token or a session. A browser
// that has neither gets the page to sign in on.
func (s *Server) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := s.identify(r)
		if err == nil {
			c, err = c.actingAs(r.Header)
		}
		switch ctx := r.Context(); {
		case err == nil:
			if s.config.Prepare != nil {
				ctx = s.config.Prepare(ctx, r.Header)
			}
			c.server, c.request = s, r
			next.ServeHTTP(w, r.WithContext(context.WithValue(c.within(ctx), callerKey{}, c)))
		case r.URL.Path == "/" && r.Method == http.MethodGet && ProblemOf(err).Status == http.StatusUnauthorized:
			s.signInPage(w, "", "")
		case ProblemOf(err).Code == "failed": // The cause names the database, and the caller may be anyone.
			if ctx.Err() == nil { // Otherwise the caller has just gone away.
				s.config.Log.Error("cannot check a caller's credential", "error", err)
			}
			WriteError(w, problem(http.StatusServiceUnavailable, "unavailable", "the store cannot be read; the server's log says why"))
		default:
			WriteError(w, err)
		}
	})
}

func (s *Server) identify(r *http.Request) (Caller, error) {
	header := r.Header.Get("Authorization")
	if scheme, secret, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return s.tokenHolder(r.Context(), secret)
	}
	session, ok := s.sessionOf(r)
	if !ok || header != "" {
		return Caller{}, fmt.Errorf("%w: send one as \"Authorization: Bearer TOKEN\", or sign in", access.ErrRefused)
	}
	c := Caller{name: session.Name, roles: session.Roles}.of(session.Tenant)
	if session.Token != "" {
		var err error
		c, err = s.tokenHolder(r.Context(), session.Token)
		if err != nil {
			return Caller{}, err
		}
	}
	if err := s.checkSession(reins.WithTenant(r.Context(), c.memberOf), session, c.name); err != nil {
		return Caller{}, err
	}
	return c, nil
}

func (s *Server) tokenHolder(ctx context.Context, secret string) (Caller, error) {
	t, err := s.tokens.Authenticate(ctx, secret)
	if err != nil {
		return Caller{}, err
	}
	return Caller{name: t.Name, roles: t.Roles}.of(t.Tenant), nil
}
