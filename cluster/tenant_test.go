package cluster_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

func TestANodeAdvancesEveryTenantsRuns(t *testing.T) {
	flow := gated(1, func(ctx context.Context, _ string) (string, error) { return reins.TenantOf(ctx), nil })
	m := join(t, database(t), flow)
	background(t, func(ctx context.Context) { _ = m.Work(reins.WithTenant(ctx, "acme"), reins.WorkOptions{}) })
	tenants := []string{"acme", "globex", ""}
	for _, tenant := range tenants {
		must(flow.Start(reins.WithTenant(t.Context(), tenant), m.Engine, "in", &reins.RunOptions{ID: "of-" + tenant}))
		m.reaches("of-"+tenant, reins.Waiting)
	}
	for _, tenant := range tenants {
		ctx := reins.WithTenant(t.Context(), tenant)
		for request, err := range m.Inbox(ctx, journal.RequestFilter{}) {
			same(t, "the run that asks", must(request, err).Run, "of-"+tenant)
			must(m.Approve(ctx, request.ID, reins.Decision{By: "ana"}))
		}
		same(t, "the output", string(m.reaches("of-"+tenant, reins.Done).Output), strconv.Quote(tenant))
	}
}
