package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/cli"

	"github.com/reins/reins/bench/flows"
	"github.com/reins/reins/bench/standin"

	"github.com/reins/reins/internal/testtool"
)

// TestMain lets the test's binary stand in for the programs that the command starts, so that none is built.
func TestMain(m *testing.M) {
	standin.ServeIfAsked()
	switch {
	case os.Getenv(flows.SizeVariable) != "":
		cli.Main(flows.FromEnvironment()...)
	case slices.Contains(os.Args, noSyncs):
		main()
	}
	m.Run()
}

// once runs the command with one run for each side.
func once(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	code = command(t.Context(), append([]string{"-rounds=1", "-turn=0", "-shrink=10000", noSyncs, "-binary", os.Args[0], "-dir", t.TempDir()}, args...), &out, &errs)
	return code, out.String(), errs.String()
}

func measured(t *testing.T, args ...string) (r result) {
	t.Helper()
	code, stdout, stderr := once(t, append([]string{"-json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &r); code != 0 || err != nil || r.Workload != args[len(args)-1] {
		t.Fatalf("exit %d with\n%s%s", code, stdout, stderr)
	}
	return r
}

func TestEveryWorkloadGivesItsResult(t *testing.T) {
	for _, w := range workloads() {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			args := []string{w.name}
			if w.postgres {
				args = []string{"-postgres", testtool.Postgres(t), w.name}
			}
			if r := measured(t, args...); r.Peer == "" || r.Ours.Value == 0 || r.Theirs.Value == 0 {
				t.Errorf("want both sides, got %+v", r)
			}
		})
	}
}

// A probe checks its own results. Those that are left out use the same ways on other inputs, and each way starts a process.
func TestProbesGiveTheirFigures(t *testing.T) {
	for _, name := range []string{"scale", "start", "support-batch", "waiting", "build", "resume", "answer", "events", "children", "renewals", "verify", "large-payload"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if r := measured(t, name); len(r.Readings) == 0 || r.Readings[len(r.Readings)-1].Value == 0 || r.Met != nil {
				t.Errorf("want figures and, as they are shrunk, no verdict; got %+v", r)
			}
		})
	}
}

func TestVerdicts(t *testing.T) {
	good := reading{Value: 5, Least: 5, Most: 5, Base: 1, MostRatio: 5}.judged()
	for i, r := range []reading{good, {Value: 4, Least: 5}, {Value: 6, Most: 5}, {Value: 6, Most: 9, Base: 1, MostRatio: 5}} {
		if met := resultOfReadings("", []reading{good, r.judged(), good}, 1).Met; *met != (i == 0) {
			t.Errorf("%+v: met is %t", r, *met)
		}
	}
}

func TestSyncsAreCounted(t *testing.T) {
	if _, err := exec.LookPath("strace"); err == nil {
		if r := measured(t, "-syncs", "-side=reins", "sqlite-latency"); r.Uncounted != "" {
			t.Log(r.Uncounted) // a container may forbid tracing
		} else if r.Ours.Syncs < 10 || r.Ours.Syncs > 13 {
			t.Errorf("ten steps took %v syncs", r.Ours.Syncs)
		}
	}
	t.Setenv("PATH", "")
	if _, stdout, _ := once(t, "-syncs", "-side=reins", "sqlite-latency"); !strings.Contains(stdout, "syncs not counted: strace is not installed") {
		t.Errorf("got %s", stdout)
	}
}

func TestPostgresIsSkippedWithNoServer(t *testing.T) {
	t.Setenv("REINS_TEST_POSTGRES", "")
	if code, stdout, stderr := once(t, "postgres-throughput"); code != 0 || stdout != "" || !strings.Contains(stderr, "skipped postgres-throughput") {
		t.Errorf("exit %d with\n%s%s", code, stdout, stderr)
	}
}

func TestStorageIsSmallAndLinear(t *testing.T) {
	_, stdout, stderr := once(t, "-json", "-side=reins", "storage")
	var r result
	if err := json.Unmarshal([]byte(stdout), &r); err != nil || len(r.Storage) != 2 {
		t.Fatalf("%v with\n%s%s", err, stdout, stderr)
	}
	short, long := r.Storage[0], r.Storage[1]
	if growth := long.Ours / short.Ours; max(short.Payloads, long.Payloads) >= short.Limit || growth < 1.8 || growth > 2.2 {
		t.Errorf("got %s", stdout)
	}
}

func TestEveryArmIsChecked(t *testing.T) {
	if code, stdout, stderr := once(t, "-rounds=3", "route"); code != 0 || !strings.Contains(stdout, "\n| route ") {
		t.Errorf("exit %d with\n%s%s", code, stdout, stderr)
	}
}

func TestAWrongResultFails(t *testing.T) {
	for _, pace := range []pace{inProcess, latency, throughput, overHTTP} {
		s := &side{runner: runner{run: flows.AddOne}, workload: workload{task: chain(2), pace: pace}, batch: 1}
		if _, err := s.turn(context.Background()); err == nil || !strings.Contains(err.Error(), "the result is") {
			t.Errorf("pace %d: got %v, want a wrong result", pace, err)
		}
	}
}

func TestProfileLeavesThePeerOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cpu.prof")
	code, stdout, stderr := once(t, "-json", "-cpuprofile", path, "chain10")
	if info, err := os.Stat(path); code != 0 || err != nil || info.Size() == 0 || strings.Contains(stdout, "theirs") {
		t.Errorf("exit %d and %v with\n%s%s", code, err, stdout, stderr)
	}
}

func TestUsage(t *testing.T) {
	for args, want := range map[string]string{
		"chain10 chain11":           `there is no workload "chain11"`,
		"-side=left":                `there is no side "left"`,
		"-rounds=0":                 "at least 1",
		"-side=peer -cpuprofile=no": "cannot go with",
	} {
		if code, stdout, stderr := once(t, strings.Fields(args)...); code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d with\n%s%s", args, code, stdout, stderr)
		}
	}
}
