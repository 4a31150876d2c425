package journal

import (
	"cmp"
	"context"
)

type tenantKey struct{}

// WithTenant returns a context whose calls of a [Journal], and of its [Journal.Store],
// reach only one tenant's runs, requests and usage. Those of others are not found. The
// empty name stands for all that belongs to no tenant. What concerns the whole store, such
// as its queue or its master key, fails with [ErrStoreWide].
func WithTenant(ctx context.Context, name string) context.Context {
	return withBound(ctx, Bound{Tenant: name, Set: true})
}

// AllTenants returns a context that is not bounded, whatever ctx is. It is for work
// that serves the whole store, such as a worker's.
func AllTenants(ctx context.Context) context.Context { return withBound(ctx, Bound{}) }

// A Bound restricts a listing to one tenant. The zero value restricts nothing. In a call
// of [Journal.Store], the bound from [WithTenant] takes its place.
//
// In a database, a page of a named tenant's runs, whole or by Flow and Status, costs no
// more for other tenants' rows. The same goes for its requests and its usage.
type Bound struct {
	Tenant string // "" stands for all that belongs to no tenant
	Set    bool
}

// Admits reports whether a row of that tenant is within the bound.
func (b Bound) Admits(tenant string) bool { return !b.Set || b.Tenant == tenant }

// Named reports whether the bound is to a tenant that has a name.
func (b Bound) Named() bool { return b.Set && b.Tenant != "" }

// within returns the bound of ctx, or b if that has none.
func (b Bound) within(ctx context.Context) Bound { return cmp.Or(boundOf(ctx), b) }

func withBound(ctx context.Context, b Bound) context.Context {
	if boundOf(ctx) == b {
		return ctx
	}
	return context.WithValue(ctx, tenantKey{}, b)
}

func boundOf(ctx context.Context) Bound {
	b, _ := ctx.Value(tenantKey{}).(Bound)
	return b
}

// TenantOf returns the name from [WithTenant]. A context that is not bounded reaches
// every tenant's runs, and what it creates belongs to none.
func TenantOf(ctx context.Context) (name string, bounded bool) {
	b := boundOf(ctx)
	return b.Tenant, b.Set
}

// Name is [Journal.Digest] for a name that each tenant has for itself, such as a run's
// unique name or an event's key. With no tenant the two are the same.
func (j *Journal) Name(ctx context.Context, texts ...string) []byte {
	tenant, _ := TenantOf(ctx)
	if tenant == "" {
		return j.Digest(texts...)
	}
	return j.Digest(append([]string{"tenant", tenant}, texts...)...)
}
