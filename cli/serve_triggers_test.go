package cli_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/internal/mailserver"
	"github.com/reins/reins/server/api"
)

const hookSecret = "bullace"

func openedIssue(number int) string {
	return fmt.Sprintf(`{"action": "opened", "issue": {"number": %d, "title": "Export crashes", "body": "It crashes with an error."}, "repository": {"full_name": "example/shop"}}`, number)
}

// deliver sends a signed delivery, and returns its run.
func (s *served) deliver(want int, id, payload string) string {
	s.Helper()
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(payload))
	status, reply, err := s.try("/hooks/github", payload, "Authorization", "", "X-GitHub-Event", "issues", "X-GitHub-Delivery", id, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	var receipt struct{ Run string }
	if s.must(err); status != want || json.Unmarshal(reply, &receipt) != nil {
		s.Fatalf("the delivery got %d, want %d: %s", status, want, reply)
	}
	return receipt.Run
}

func (s *served) expectRequester(run, want string) {
	s.Helper()
	if got := askFor[api.Run](s, 200, "/runs/"+run, "").Requester; got.By != want || !got.Authenticated {
		s.Errorf("the requester is %+v, want %s", got, want)
	}
}

func TestADeliveryOutlastsAKill(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "server: {triggers: {github: {secret: 'file:hook'}}}")
	d.write("hook", hookSecret+"\n")
	s := d.serveAdmin()
	run := s.deliver(202, "a", openedIssue(1))
	d.must(s.cmd.Process.Kill())

	s = d.serveWith(s.token)
	s.until("its run", func() bool { return len(s.runs("outcome=commented")) == 1 })
	if again := s.deliver(200, "b", openedIssue(1)); again != run || len(s.runs("")) != 1 {
		t.Errorf("the replay has run %s, and the first %s", again, run)
	}
	s.expectRequester(run, "trigger:github")

	d.write("reins.yaml", "")
	d.serveWith(s.token).deliver(401, "c", openedIssue(2))
}

func TestSchedulesFireOnceAmongServers(t *testing.T) {
	t.Parallel()
	d := newDesk(t, `server:
  triggers:
    cron:
      filed: {schedule: "@every 87600h", catch_up: 4000d, flow: release, file: good.yaml}
      missed: {schedule: "@every 87600h", flow: release, file: risky.yaml}
      inline:
        schedule: "@every 87600h"
        catch_up: 4000d
        flow: release
        input: {version: 4.10, tests: pass.xml, open_incidents: []}
`)
	s := d.serveAdmin()
	other := d.serveWith(s.token)
	s.until("two runs", func() bool { return len(s.runs("outcome=deployed")) == 2 })
	other.terminate()
	d.serveWith(s.token).terminate()
	runs := s.runs("")
	for _, row := range runs {
		run := askFor[api.Run](s, 200, "/runs/"+row.Run, "")
		s.expectRequester(row.Run, "trigger:cron:"+map[bool]string{true: "inline", false: "filed"}[strings.Contains(string(run.Input), `"4.10"`)])
	}
	if len(runs) != 2 || strings.Contains(s.log()+other.log(), "ERROR") {
		t.Errorf("the runs are %+v\n%s%s", runs, s.log(), other.log())
	}
}

func TestAServerPollsItsMailbox(t *testing.T) {
	t.Parallel()
	box := mailserver.IMAP(t)
	d, smtp := newMailDesk(t, fmt.Sprintf("    auto_send: true\n    imap: {url: %q, user: %q}\nserver: {triggers: {imap: 50ms}}", box.URL, box.User))
	d.env = append(d.env, "REINS_IMAP_PASSWORD="+box.Password)
	s := d.serveAdmin()
	s.until("the first poll", func() bool { return strings.Contains(s.log(), "first poll") })
	for range 2 {
		uid := box.Append([]byte(letter(1, "Where is my parcel?")), time.Now())
		s.until("the message to be read", func() bool { return box.Seen(uid) })
		d.expectSent(smtp, 1)
	}
	s.expectRequester(s.runs("")[0].Run, "trigger:imap")
	s.terminate()
}

func TestAServerDoesItsPeriodicWork(t *testing.T) {
	t.Parallel()
	approvals, alerts := newListener(t), newListener(t)
	d := newDesk(t, fmt.Sprintf(`approvals: {webhook: %q}
alerts: {webhook: %q, sla: {release: {total: 1s}}}
retention: {issues: 1ms}
flows: {release: {approval_deadline: 8s}, support: {search: docs}}
server: {remind_before: 1h}
`, approvals.url, alerts.url))
	d.must(os.Mkdir(d.path("docs"), 0o700))
	d.write("docs/a.md", "# Parcels\n\nThey take three days.\n")
	d.write("bug.yaml", "title: Export crashes\nbody: It crashes.\n")
	old := d.exits(0, "run", "issues", "bug.yaml")
	s := d.serveAdmin()
	other := d.serveWith(s.token)
	s.run(201, "release", inlineRelease("tamarind", false))

	s.until("the erasure", func() bool {
		_, reply, _ := s.try("/api/v1/runs/"+old.Run, "")
		return strings.Contains(string(reply), "erased")
	})
	s.until("the index", func() bool { found, _ := filepath.Glob(d.path("home/search/*.db")); return len(found) == 1 })
	s.until("the reminder", func() bool { return strings.Contains(s.log()+other.log(), "reminder: ") })
	s.terminate()
	other.terminate()
	approvals.expect(t, "request_opened", "request_reminder")
	alerts.expect(t, "alert")
	if logs := s.log() + other.log(); strings.Count(logs, "reminder: ") != 1 || strings.Count(logs, "alert: ") != 1 {
		t.Errorf("the logs are:\n%s", logs)
	}
}

func TestAServerRemovesErasedRunsWithNoOtherRetention(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "remove_erased_after: 1ms\n")
	d.write("bug.yaml", "title: Export crashes\nbody: It crashes.\n")
	old := d.exits(0, "run", "issues", "bug.yaml")
	d.says(0, "erase "+old.Run+" --reason asked", "")
	s := d.serveAdmin()
	s.until("the removal", func() bool { return strings.Contains(s.log(), "removed the rows of erased runs") })
	if runs := s.runs(""); len(runs) != 0 {
		t.Errorf("it still lists %+v", runs)
	}
	s.terminate()
}
