package reins

import (
	"context"

	"github.com/reins/reins/journal"
)

// WithTenant returns a context that acts for one tenant. The runs, threads, events and
// memories that are made under it belong to that tenant, as do the runs' children. Under
// it, those of other tenants are not found and not listed. Each tenant has its own unique
// names, event keys, keys of limits and daily budgets. Run ids are shared by all.
//
// A context without it reaches every tenant's runs by their ids, and what it makes belongs
// to no tenant. The empty name reaches only what belongs to no tenant. A step's context is
// always bounded to the tenant of its run.
func WithTenant(ctx context.Context, name string) context.Context {
	return journal.WithTenant(ctx, name)
}

// TenantOf returns the tenant that a context acts for, or "" if it has none.
func TenantOf(ctx context.Context) string {
	name, _ := journal.TenantOf(ctx)
	return name
}

// CheckTenant fails with [ErrInvalid] unless a name is empty or fit for a tenant.
// The name is stored in the clear.
func CheckTenant(name string) error {
	if name == "" || spelledWith(name, 64, "-_.") {
		return nil
	}
	return errorf(ErrInvalid, "the tenant %.80q must be up to 64 letters, digits, dots, dashes and underscores", name)
}

// ownTenant returns a context that reaches only what a call under ctx would make. Names
// are looked up under it, since a name means nothing across tenants.
func ownTenant(ctx context.Context) context.Context { return WithTenant(ctx, TenantOf(ctx)) }
