//go:build unix

package cli_test

import (
	"fmt"
	"strings"
	"testing"
)

func (d *desk) newTenantToken(tenant string) string {
	d.Helper()
	stdout, _ := d.output(0, "token", "create", "alice", "--role", "admin,release-manager", "--tenant", tenant)
	_, secret, _ := strings.Cut(stdout, `"token":"`)
	secret, _, _ = strings.Cut(secret, `"`)
	return secret
}

func TestATenantOnAServerIsAsInAHome(t *testing.T) {
	t.Parallel()
	here := newDesk(t, "")
	s := here.serveAdmin()
	keeper, globex := s.away(s.token), s.away(here.newTenantToken("globex"))
	request := keeper.exits(3, "run", "release", "risky.yaml", "--id", "a", "--tenant", "acme").Requests[0].ID
	if run := globex.exits(3, "run", "release", "risky.yaml"); run.Tenant != "globex" {
		t.Errorf("the same release, for another tenant, got the run %s of %q", run.Run, run.Tenant)
	}
	for _, command := range []string{"runs", "inbox", "inbox --json", "runs --tenant acme", "inbox --tenant acme", "show a --tenant acme", "cost", "cost --tenant globex"} {
		if got, want := keeper.transcript(command), here.transcript(command); got != want {
			t.Errorf("%s printed\n%s\nand locally\n%s", command, got, want)
		}
	}
	keeper.transcript("show a --tenant globex", "unknown run", "exit 1")
	globex.transcript("approve "+request, "unknown request", "exit 1")
	globex.transcript("approve "+request+" --tenant acme", "belongs to the tenant globex", "exit 1")
	if listed := globex.transcript("runs"); strings.Contains(listed, "acme") {
		t.Errorf("another tenant's runs are listed:\n%s", listed)
	}
}

func TestTriggersNameTheirTenant(t *testing.T) {
	t.Parallel()
	const settings = `server:
  triggers:
    github: {secret: "file:hook", tenant: %s}
    cron:
      nightly: {schedule: "@every 87600h", catch_up: 4000d, flow: release, file: good.yaml, tenant: by-cron}
    webhooks:
      orders: {scheme: bearer, secret: "file:hook", tenant: by-hook, routes: [{flow: order}]}
flow_files: [order.flow.yaml]
`
	d := newDesk(t, fmt.Sprintf(settings, `"no spaces"`))
	d.write("hook", hookSecret)
	d.write("order.flow.yaml", orderFlow)
	d.transcript("check", "server.triggers.github.tenant", "exit 1")
	d.write("reins.yaml", fmt.Sprintf(settings, "by-github"))
	s := d.serveAdmin()
	s.deliver(202, "a", openedIssue(1))
	s.post(202, "orders", hookSecret, `{"id": "1", "cents": 5}`)
	s.until("three runs", func() bool { return len(s.runs("")) == 3 })
	tenants := map[string]string{}
	for _, run := range s.runs("") {
		tenants[run.Flow] = run.Tenant
	}
	if got := fmt.Sprint(tenants); got != "map[issues:by-github order:by-hook release:by-cron]" {
		t.Errorf("the flows' runs have the tenants %s", got)
	}
}

func TestNoticesCarryTheirTenant(t *testing.T) {
	t.Parallel()
	requests, alerts := newListener(t), newListener(t)
	d := newDesk(t, fmt.Sprintf("approvals: {webhook: %s}\nalerts: {webhook: %s}\n", requests.url, alerts.url))
	d.write("fail.flow.yaml", "name: fail\ninput: {n: integer}\nsteps: [{name: divide, set: \"${1 / input.n}\"}]\n")
	d.write("zero.yaml", "n: 0")
	for _, tenant := range []string{"acme", "globex", "acme"} {
		d.exits(3, "run", "release", "risky.yaml", "--tenant", tenant)
		d.exits(1, "run", "fail.flow.yaml", "zero.yaml", "--tenant", tenant)
	}
	requests.expect(t, `"tenant":"acme"`, `"tenant":"globex"`)
	alerts.expect(t, `"tenant":"acme"`, `"tenant":"globex"`)
}
