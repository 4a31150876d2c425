package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

// Tenant returns the tenant that the caller acts for: their credential's, or else the one
// in the header [api.TenantHeader]. It is "" if there is neither.
func (c Caller) Tenant() string { return c.bound.Tenant }

// of returns the caller as one of a tenant's people, or with "" as one of the store's own.
func (c Caller) of(tenant string) Caller {
	c.memberOf, c.bound = tenant, journal.Bound{Tenant: tenant, Set: tenant != ""}
	return c
}

// actingAs returns the caller as acting for the tenant that a request's headers name, if they name one.
func (c Caller) actingAs(h http.Header) (Caller, error) {
	values := h.Values(api.TenantHeader)
	named := strings.Join(values, ",") // No name has a comma, so a repeated header is refused.
	if err := reins.CheckTenant(named); err != nil {
		return Caller{}, err
	}
	switch {
	case c.memberOf != "" && named != "" && named != c.memberOf:
		return Caller{}, problem(http.StatusForbidden, "forbidden", "%s belongs to the tenant %s, and cannot act for %s", c.name, c.memberOf, named)
	case c.memberOf == "" && values != nil:
		c.bound = journal.Bound{Tenant: named, Set: true}
	}
	return c, nil
}

// within returns ctx bounded to the caller's tenant. A request's context already is, but a
// protocol may call with any other, so each exported method that takes one begins with this.
func (c Caller) within(ctx context.Context) context.Context {
	if !c.bound.Set {
		return ctx
	}
	return reins.WithTenant(ctx, c.bound.Tenant)
}

// person tells the caller from all others, those of the same name in other tenants included.
// A name has no slash.
func (c Caller) person() string {
	if c.memberOf == "" {
		return strings.ToLower(c.name)
	}
	return c.memberOf + "/" + strings.ToLower(c.name)
}

// made reports whether a decision bears the caller's name and tenant.
func (c Caller) made(d *reins.Decision) bool {
	return d != nil && strings.EqualFold(d.By, c.decision("").By) && d.Tenant == c.memberOf
}

// storeWide keeps those who act for a tenant from what covers all tenants.
func storeWide(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if CallerOf(r.Context()).bound.Set {
			WriteError(w, journal.ErrStoreWide)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
