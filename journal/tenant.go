package journal

import "context"

type tenantKey struct{}

// WithTenant returns a context whose calls of a [Journal], and of its [Journal.Store],
// reach only one tenant's runs, requests and usage. Those of others are not found. The
// empty name stands for all that belongs to no tenant.
func WithTenant(ctx context.Context, name string) context.Context {
	if now, bounded := TenantOf(ctx); bounded && now == name {
		return ctx
	}
	return context.WithValue(ctx, tenantKey{}, name)
}

// TenantOf returns the name from [WithTenant]. A context that is not bounded reaches
// every tenant's runs, and what it creates belongs to none.
func TenantOf(ctx context.Context) (name string, bounded bool) {
	name, bounded = ctx.Value(tenantKey{}).(string)
	return name, bounded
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
