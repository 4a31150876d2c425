package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
)

// tenantlessCommands concern the whole store, or no store. Any other keeps to the tenant of its context.
func tenantlessCommands() []string {
	return []string{"demo", "serve", "sandbox", "init", "schema", "check", "eval", "log", "prune", "backup", "restore", "copy-store", "secrets", "key", "prompt", "advise"}
}

// chooseTenant applies --tenant.
func (a *app) chooseTenant(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("tenant") {
		return nil
	}
	if err := checkNotEmpty(cmd.Flags(), "tenant"); err != nil { // An unset variable must not reach every tenant.
		return err
	}
	if err := a.actFor(cmd, a.tenant); err != nil {
		return usagef("--tenant: %v", err)
	}
	return nil
}

// actFor bounds a command's context to a tenant, which both a home and a server's client keep to.
func (a *app) actFor(cmd *cobra.Command, tenant string) error {
	if err := reins.CheckTenant(tenant); err != nil {
		return err
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" "), " ")
	if slices.Contains(tenantlessCommands(), name) {
		return fmt.Errorf("%q cannot be done for one tenant", name)
	}
	cmd.SetContext(reins.WithTenant(cmd.Context(), tenant))
	return nil
}

// keepToTenantOf holds a command in a home to the tenant of its token, as a server would.
func (a *app) keepToTenantOf(cmd *cobra.Command, holder reins.Decision) error {
	if holder.Tenant == "" {
		return nil
	}
	if a.tenant != "" && a.tenant != holder.Tenant {
		return fmt.Errorf("%s belongs to the tenant %s, and cannot act for %s", holder.By, holder.Tenant, a.tenant)
	}
	if err := a.actFor(cmd, holder.Tenant); err != nil {
		return fmt.Errorf("%s belongs to the tenant %s, and %w", holder.By, holder.Tenant, err)
	}
	return nil
}

// withoutUnusedTenants drops the last column of a table, which has the tenants, if no row has one.
func withoutUnusedTenants(rows [][]string) [][]string {
	last := len(rows[0]) - 1
	used := slices.ContainsFunc(rows[1:], func(row []string) bool { return row[last] != "" })
	for i, row := range rows {
		if !used {
			rows[i] = row[:last]
		} else if row[last] == "" {
			row[last] = "-"
		}
	}
	return rows
}

// ofTenant follows a name, as in "ana of the tenant acme".
func ofTenant(tenant string) string {
	if tenant == "" {
		return ""
	}
	return " of the tenant " + tenant
}
