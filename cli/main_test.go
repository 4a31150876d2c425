package cli_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reins/reins"
	"github.com/reins/reins/cli"
	"github.com/reins/reins/cli/internal/starter"
	"github.com/reins/reins/examples/invoice"
	"github.com/reins/reins/flows/release/incidents"
	"github.com/reins/reins/internal/clitest"
	"github.com/reins/reins/internal/testtool"
)

// The tests run this binary under these names, as real processes.
func TestMain(m *testing.M) {
	clitest.Main(m, map[string]func(){
		"reins":    func() { cli.Main() },
		"shop":     func() { cli.Main(shopFlows()...) },
		"invoice":  func() { cli.Main(invoice.Flow) },
		"expenses": func() { cli.Main(reins.Must(starter.Expenses())) },
		"tracker":  func() { _ = incidents.NewServer(os.Args[1]).Run(context.Background(), &mcp.StdioTransport{}) },
	})
}

type order struct {
	Item  string `json:"item"`
	Count int64  `json:"count"`
}

type quote struct {
	Cents int64 `json:"cents"`
}

// shopFlows are a user's own. SHOP_VERSIONS says which versions the build has.
func shopFlows() (flows []reins.AnyFlow) {
	for _, digit := range os.Getenv("SHOP_VERSIONS") {
		version := int(digit - '0')
		flow, err := reins.Build("quote", version, func(in reins.Wire[order], end *reins.Ends[string]) {
			answered, expired := reins.Request[quote](in, "price", reins.Ask{Role: "sales"})
			text := reins.Then(answered, reins.Pure("write", func(_ context.Context, a reins.Answered[order, quote]) (string, error) {
				return fmt.Sprintf("%d %s for %d", a.Input.Count, a.Input.Item, a.Answer.Cents), nil
			}))
			if version == 2 {
				text = reins.Sleep(text, "cool-off", time.Hour)
			}
			end.Add("quoted", text)
			end.AddNegative("lapsed", reins.Then(expired, reins.Pure("lapse", func(context.Context, order) (string, error) { return "", nil })))
		})
		if err != nil {
			log.Fatal(err)
		}
		flows = append(flows, flow)
	}
	return flows
}

var exitCode = clitest.ExitCode

// testKey holds a script's test.
type testKey struct{}

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("REINS_HOME", env.WorkDir+"/home")
			env.Values[testKey{}] = env.T()
			env.Setenv("EXAMPLES", examples)
			env.Setenv("GORACE", os.Getenv("GORACE"))
			return writeSamples(env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE PROGRAM ARGS... runs a program and checks its exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := strconv.Itoa(exitCode(ts.Exec(args[1], args[2:]...))); got != args[0] {
					ts.Fatalf("exit code %s, want %s", got, args[0])
				}
			},
			// database NAME sets $NAME to the URL of a new PostgreSQL database.
			"database": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], testtool.Postgres(ts.Value(testKey{}).(testing.TB)))
			},
			// helpdesk writes a chat flow, and settings that name a stand-in for its model.
			"helpdesk": func(ts *testscript.TestScript, _ bool, _ []string) {
				settings := newChatModel(ts.Value(testKey{}).(testing.TB)) + "flow_files: [helpdesk.flow.yaml]\n"
				ts.Check(os.WriteFile(ts.MkAbs("reins.yaml"), []byte(settings), 0o600))
				ts.Check(os.WriteFile(ts.MkAbs("helpdesk.flow.yaml"), []byte(helpdesk), 0o600))
			},
			// ids sets $RUN and $REQ from the JSON on standard output.
			"ids": func(ts *testscript.TestScript, _ bool, _ []string) {
				for name, pattern := range map[string]string{"RUN": `"run":"([^"]+)"`, "REQ": `"id":"(req_\w+)"`} {
					if m := regexp.MustCompile(pattern).FindStringSubmatch(ts.ReadFile("stdout")); m != nil {
						ts.Setenv(name, m[1])
					}
				}
			},
		},
	})
}

// writeSamples gives every test a release that may go out and one that must wait.
func writeSamples(dir string) error {
	for name, text := range map[string]string{
		"pass.xml":   `<testsuite><testcase name="works"/></testsuite>`,
		"fail.xml":   `<testsuite><testcase name="works"/><testcase name="marmalade-test"><failure/></testcase></testsuite>`,
		"open.json":  `[{"id": "I-1", "severity": "low", "service": "quince-service", "title": "Gooseberry page is slow"}]`,
		"good.yaml":  "version: 2.10\ntests: pass.xml\nincidents: open.json\nnotes: Damson search is faster.\n",
		"risky.yaml": "version: 3.0-tamarind\ntests: [fail.xml]\nincidents: open.json\nnotes: Damson search is faster.\n",
	} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
