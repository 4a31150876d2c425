package cli

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// firstReleaseDesk returns a desk whose home the first release has left with a run of the
// release gate and one of support triage, each waiting for approval.
func firstReleaseDesk(t *testing.T) desk {
	const fixtureKey = "73702842209db66040d0cb93eacd99fca33357fa496bca462ae5379c7371d22e"
	stored, err := os.ReadFile("../internal/formats/testdata/flows/waiting-runs.db")
	if err != nil {
		t.Fatal(err)
	}
	d := newDesk(t)
	d.env["REINS_HOME"] = "."
	d.write("reins.db", string(stored))
	d.write("master.key", fixtureKey)
	return d
}

// A change to a step's type or to a binding would strand those runs.
func TestTheBuiltInFlowsContinueTheRunsOfTheFirstRelease(t *testing.T) {
	firstReleaseDesk(t).expect(exitDone, "this build can resume 2 of the 2 open runs", "check release support --routes 0")
}

// buildLaterRelease builds the binary from the flows' own code, edited as a later release
// might edit it: each has a higher version, and a new node before its last outcome.
func buildLaterRelease(t *testing.T, flows ...string) (binary string) {
	dir, replace := t.TempDir(), map[string]string{}
	version, lastOutcome := regexp.MustCompile(`Build\(Name, (\d+),`), regexp.MustCompile(`(?s)^(.*\tend\.Add\(\w+, )([^\n]*)\)\n`)
	for _, flow := range flows {
		source, edited := filepath.Join("..", "flows", flow, "flow.go"), filepath.Join(dir, flow+".go")
		text, err := os.ReadFile(source)
		text = version.ReplaceAll(text, []byte("Build(Name, 100+$1,"))
		text = lastOutcome.ReplaceAll(text, []byte("${1}reins.Finalize($2, \"later\"))\n"))
		if err := errors.Join(err, os.WriteFile(edited, text, 0o600)); err != nil {
			t.Fatal(err)
		}
		replace[source] = edited
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "reins.exe")
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err := errors.Join(err, os.WriteFile(overlay, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, "../cmd/reins").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return binary
}

func TestLaterBuiltInFlowsTakeOverTheRunsOfTheFirstRelease(t *testing.T) {
	binary := buildLaterRelease(t, "release", "support")
	d := firstReleaseDesk(t)
	later := func(line string, parts ...string) {
		t.Helper()
		out, _ := exec.CommandContext(t.Context(), binary, strings.Fields(line+" --home .")...).CombinedOutput() // The parts say how it went.
		for _, part := range parts {
			if !strings.Contains(string(out), part) {
				t.Errorf("%s did not say %q:\n%s", line, part, out)
			}
		}
	}
	later("check release support --routes 0", "can resume 2 of the 2 open runs", "would move 2 of the 2 open runs")
	waiting := regexp.MustCompile(`(req_\w+), of run (\S+)`).FindAllStringSubmatch(d.expect(exitDone, "", "inbox"), -1)
	if len(waiting) != 2 {
		t.Fatalf("the requests are %v", waiting)
	}
	for _, ids := range waiting {
		later("reject "+ids[1], ids[2]+": done")
		later("show "+ids[2], "run migrated to version 101", `"later" was added`, "takes over the runs of earlier versions")
	}
}
