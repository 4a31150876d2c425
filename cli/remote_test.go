//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reins/reins"
)

// away returns another machine's desk, whose settings cannot be read and whose home must stay absent.
func (s *served) away(token string) *desk {
	d := newDesk(s.T, "not: [settings")
	d.env = append(d.env, "REINS_SERVER="+s.URL, "REINS_TOKEN="+token)
	d.Cleanup(func() {
		if _, err := os.Stat(d.path("home")); err == nil {
			d.Error("a remote command made a home")
		}
	})
	return d
}

// plainly prepares a command without --json.
func (d *desk) plainly(command string) *exec.Cmd {
	return d.shared().Command("reins", strings.Fields(command)...)
}

// transcript returns all that a command prints, and its exit code.
func (d *desk) transcript(command string, parts ...string) string {
	d.Helper()
	return d.shared().Transcript(command, parts...)
}

func TestRemoteCommandsPrintWhatLocalOnesDo(t *testing.T) {
	t.Parallel()
	llm := newGate(t, "high")
	llm.open()
	here := newDesk(t, "model: compat/test\nbase_url: "+llm.url+"\nflow_files: [echo.flow.yaml]\n")
	here.write("echo.flow.yaml", "name: echo\ninput: string\nsteps: [{name: answer, say: {message: '${input}', reply: Noted.}}]")
	s := here.serveAdmin()
	there := s.away(s.token)
	there.write("yes.txt", "yes")
	there.transcript("run echo yes.txt --thread ida --id t1", "exit 0")
	there.transcript("run echo yes.txt --thread ida --id t2", "exit 0")
	there.transcript("thread ida --branch other --at t1", "through run t1", "exit 0")
	s.away(here.newToken("bo", "operator")).transcript("run echo "+there.path("yes.txt")+" --thread ida", "is someone else's", "exit 1")
	there.write("risky.yaml", "version: 3\ntests: ['*.xml', fail.xml]\nincidents: open.json\nnotes: \"<b> \\e[2J\"\n")
	if text := there.transcript("run release risky.yaml --id r1", "route              → risky", "2 passed, 1 failed", "Gooseberry", "exit 3"); strings.Contains(text, "\x1b") {
		t.Errorf("the terminal got an escape: %q", text)
	}
	request := there.exits(3, "run", "release", "good.yaml", "--id", "r2").Requests[0].ID
	there.transcript("reject "+request+" --as ADA --reason no", "→ refused by ada: no", "exit 4")
	for _, command := range []string{
		"runs", "runs --json --limit 1", "runs --status waiting --after r2", "inbox", "inbox --json", "show r1", "show r2 --json", "show r2 --full", "show r2 --full --json",
		"graph release", "graph r2 --format dot", "cost --by step,model --since 2d", "verify r1 r2 --json",
		"resume r1 --json", "approve " + request, "approve r1", "show " + request, "cancel r2",
		"threads", "threads --json --limit 1", "thread ida", "thread ida --limit 1 --json", "thread other", "thread ida --branch other", "show t2 --full",
		"chat echo --thread ida",
	} {
		if got, want := there.transcript(command), here.transcript(command); got != want {
			t.Errorf("%s printed\n%s\nand locally\n%s", command, got, want)
		}
	}
	there.transcript("export r2 -o r2.bundle --readable", "Wrote r2.bundle", "exit 0")
	there.transcript("verify r2.bundle", "Verified r2.bundle", "exit 0")

	viewer := s.away(here.newToken("vi", "viewer"))
	for command, mark := range map[string]string{"show r2": "data is withheld", "show r1 --json": `"withheld":true`, "inbox": "evidence is withheld", "inbox --json": `"withheld":true`} {
		viewer.transcript(command, mark, "exit 0")
	}
	viewer.transcript("show r1 --full", "needs the role auditor", "exit 1")
	there.transcript("cancel r1 --reason late", "cancelled by ada: late", "exit 1")
}

func TestWhatCannotBeRemoteIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := newDesk(t, "").serveAdmin()
	d := s.away(s.token)
	d.must(os.Mkdir(d.path("mail"), 0o700))
	d.write("mail/a.txt", "Where is my order?")
	for command, name := range map[string]string{
		"token create eve": `"token create"`, "prune": `"prune"`, "resume": "needs a RUN", "verify": "needs a RUN", "cost --check": "--check",
		"runs --home x": "--home", "run release good.yaml --model offline": "--model", "run release good.yaml --send": "--send",
		"run support mail": "add --send", "run support imap": "imap", "runs --server=": "--server is empty",
	} {
		d.transcript(command, name, "exit 2")
	}
	s.transcript("runs --token x", "--token goes with --server", "exit 2")
	d.transcript("run release good.yaml --as eve", "the token is ada's", "exit 1")
	d.transcript("run release good.yaml risky.yaml --id one", "more than one input", "exit 2")
	d.must(os.Remove(d.path("pass.xml")))
	d.transcript("run release good.yaml", "pass.xml: it matches no file", "exit 1")
	d.transcript("runs", "No runs to list")
	d.transcript("help run", "exit 0")
}

func TestARemoteRunTakesEveryKindOfInput(t *testing.T) {
	t.Parallel()
	here := newDesk(t, "")
	here.env = append(here.env, "SHOP_VERSIONS=1")
	s := here.serveAs(here.newToken("ada", "admin"), "shop", "serve", "--listen", ":0")
	d := s.away(s.token)
	if stdout, stderr := d.output(3, "run", "release", "."); strings.Count(stdout, "\n") != 2 {
		t.Errorf("a folder with two releases and their incidents gave\n%s%s", stdout, stderr)
	}
	d.write("orders.jsonl", "{\"item\":\"fig\",\"count\":9007199254740993}\n\n{\"colour\":1}\n")
	d.transcript("run quote orders.jsonl --server "+s.URL, "Next: reins --server "+s.URL+" answer req_", "orders.jsonl line 3: ", "exit 1")

	piped := d.plainly("run quote - --wait 1h")
	piped.Stdin = strings.NewReader("{item: yam, count: 9007199254740993}")
	stdout, lines := d.following(piped)
	_, request, _ := strings.Cut(lines("asks req_"), "asks ")
	d.write("price.yaml", "cents: 5")
	d.transcript("answer "+request+" price.yaml", "exit 0")
	if lines("→ answered by ada"); piped.Wait() != nil || !strings.Contains(stdout.String(), "9007199254740993 yam for 5") {
		t.Errorf("--wait printed %s", stdout)
	}
	d.write("order.yaml", "{item: yam, count: 1}")
	d.transcript("run quote order.yaml --wait 1ms", ": waiting", "exit 3")

	message := "From ana@example.com Mon Mar  2 09:00:00 2026\nFrom: ana@example.com\nMessage-ID: <%d@example.com>\nSubject: Hello\n\nWhere is my order?\n\n"
	d.write("old.mbox", fmt.Sprintf(message+message+message, 1, 2, 1))
	if d.transcript("run support old.mbox --send", "3 inputs"); len(s.runs("flow=support")) != 2 {
		t.Errorf("two messages and a copy made the runs %v", s.runs("flow=support"))
	}
}

// following starts a command, and returns a function that reads its progress up to a line with some text.
func (d *desk) following(cmd *exec.Cmd) (*strings.Builder, func(part string) string) {
	stdout := &strings.Builder{}
	stderr, err := cmd.StderrPipe()
	d.must(err)
	cmd.Stdout = stdout
	d.must(cmd.Start())
	lines := bufio.NewScanner(stderr)
	return stdout, func(part string) string {
		d.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), part) {
				return lines.Text()
			}
		}
		d.Fatalf("%v never said %q", cmd.Args, part)
		return ""
	}
}

func TestARemoteRunOutlastsAKillOfTheServerDuringItsDeploy(t *testing.T) {
	t.Parallel()
	shipping := newGate(t, "")
	here := newDesk(t, shipSettings)
	here.env = append(here.env, "SHIP_GATE="+shipping.url)
	s := here.serveAdmin()
	d := s.away(s.token)
	cmd := d.plainly("run release good.yaml --id r1")
	stdout, lines := d.following(cmd)
	lines("deploy             started")
	shipping.await(t)
	d.must(s.cmd.Process.Kill())
	lines("trying again")
	_, _ = s.cmd.Process.Wait() // which frees its port
	shipping.open()
	here.serveAs(s.token, "reins", "serve", "--listen", strings.TrimPrefix(s.URL, "http://"))
	if code := exitCode(cmd.Wait()); code != 3 || !strings.Contains(stdout.String(), "parked: in_doubt") {
		t.Fatalf("it exited with %d and printed %s", code, stdout)
	}
	if info := d.exits(0, "resolve", "r1", "--done"); info.Status != reins.Done {
		t.Errorf("the run is %s", info.Status)
	}
	here.expectDeploys(1)
}
