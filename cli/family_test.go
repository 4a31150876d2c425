//go:build unix

package cli_test

import (
	"fmt"
	"strings"
	"testing"
)

// The parent has a model step that no run reaches, and its child has none.
const (
	parentFlow = `name: order
input: {id: string}
steps:
  - {name: tell, publish: {stage: quince}}
  - {name: pack, child: {flow: pack.flow.yaml}, with: box, on: {negative: dropped}}
  - {name: paid, wait: {event: payment, key: "${input.id}", role: bank}, returns: {cents: integer}, on: {expired: late}}
  - end: done
outcomes:
  done:
  dropped: {negative: true}
  late:
    steps: [{name: note, ask: {instructions: Write a reminder.}, with: "${input.id}"}]
`
	packFlow = `name: pack
input: any
steps:
  - {name: check, approve: {role: lead}, on: {refused: refused, expired: refused}}
  - end: packed
outcomes: {packed: , refused: {negative: true}}
`
)

func newOrderDesk(t *testing.T, settings string) *desk {
	d := newDesk(t, "flow_files: [order.flow.yaml]\nmodel: compat/unused\nbase_url: http://127.0.0.1:1/v1\n"+settings)
	d.write("order.flow.yaml", parentFlow)
	d.write("pack.flow.yaml", packFlow)
	d.write("order.yaml", "id: tamarind")
	return d
}

func TestAChildHasItsParentsSettingsControlsAndNotices(t *testing.T) {
	t.Parallel()
	hook := newListener(t)
	d := newOrderDesk(t, fmt.Sprintf("approvals: {webhook: %s, requests: {pack/check: {approvers: [ana]}}}\n", hook.url))
	parent := d.exits(3, "run", "order", "order.yaml")
	child := d.exits(0, "show", parent.Children[0])
	request := child.Requests[0].ID
	hook.expect(t, request)
	d.transcript("show "+parent.Run, "It waits for its child, pack run "+child.Run+": waiting", "Next: reins approve "+request, "among ana", "exit 0")
	d.transcript("approve "+request+" --as ana", "a name alone does not count", "exit 1")

	d.write("pack.flow.yaml", strings.Replace(packFlow, "  - end: packed", "  - {name: label, set: boxed}\n  - end: packed", 1))
	d.transcript("check order --routes 0", "pack run "+child.Run+" can be resumed", "would move 2 of the 2 open runs", "exit 0")
	d.transcript("migrate order", parent.Run+"  migrated", child.Run+"  migrated", "exit 0")

	d.write("none.yaml", "")
	d.transcript("approve "+request+" --config none.yaml --token "+d.newToken("ana", "lead"), "label ", "done: packed", "It is a child of run "+parent.Run, "exit 0")
	d.transcript("show "+parent.Run, "Next: reins send payment tamarind FILE", "exit 0")
}

func TestEventsStateAndMigrationsOnAServer(t *testing.T) {
	t.Parallel()
	here := newOrderDesk(t, "")
	old := here.exits(3, "run", "order", "order.yaml", "--id", "old")
	here.write("order.flow.yaml", "version: 2\n"+strings.Replace(parentFlow, "{id: string}", "{id: string, rush: boolean}", 1))
	s := here.serveAdmin()
	admin, operator, bank := s.away(s.token), s.away(here.newToken("oz", "operator")), s.away(here.newToken("bank", "bank"))
	for _, d := range []*desk{here, admin, operator, bank} {
		d.write("convert.yaml", `input: {id: "${old.id}", rush: false}`)
		d.write("paid.yaml", "\ufeffcents: 5\r\n")
		d.write("wrong.yaml", "cents: five")
		d.write("new.yaml", "{id: fig, rush: true}")
	}
	for _, command := range []string{"show old", "state old", "state old --json", "migrate old --dry-run --json", "send payment k wrong.yaml"} {
		got, want := admin.transcript(command), here.transcript(command)
		if strings.Contains(command, "migrate") { // The summary has the time that it took.
			got, want = strings.SplitAfter(got, "}}")[0], strings.SplitAfter(want, "}}")[0]
		}
		if got != want {
			t.Errorf("%s printed\n%s\nand locally\n%s", command, got, want)
		}
	}
	operator.transcript("migrate order --convert convert.yaml", "needs the role admin", "exit 1")
	admin.transcript("migrate order --convert convert.yaml", "old  migrated: version 1 becomes version 2", old.Children[0]+"  migrated", "exit 0")
	operator.transcript("migrate old", "up to date", "exit 0")

	// The server knows the wait's role and type before any run waits.
	operator.transcript("send payment fig paid.yaml", `needs the role "bank"`, "exit 1")
	bank.transcript("send payment fig wrong.yaml", "does not fit", "exit 1")
	bank.transcript("send payment fig paid.yaml --start order --input new.yaml", "needs the role operator", "exit 1")
	admin.transcript("send payment fig paid.yaml --start order --input new.yaml", "a run was started", "Next: reins approve req_", "exit 3")

	request := admin.exits(0, "show", old.Children[0]).Requests[0].ID
	here.transcript("approve "+request, "exit 0")
	admin.transcript("resume old", "Next: reins send payment tamarind FILE", "exit 3")
	bank.transcript("state old", "needs the role auditor", "exit 1")
	seen := bank.transcript("show old", "a key that is withheld") + bank.transcript("send payment tamarind paid.yaml", "reached a run", "done", "withheld", "exit 0")
	if strings.Count(seen, "tamarind") != 1 || strings.Contains(seen, "quince") {
		t.Errorf("a sender was shown the run's data:\n%s", seen)
	}
}
