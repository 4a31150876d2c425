// Package replaytest replays fixtures in Go tests.
package replaytest

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/replay"
)

// Check replays the fixtures that match a pattern, such as "testdata/*.json",
// and fails the test for each that differs, or if there is none. A fixture may have one
// run, or the turns of a thread.
func Check(t testing.TB, pattern string, flows ...reins.AnyFlow) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Errorf("no fixture matches %s", pattern)
	}
	for _, path := range paths {
		turns, err := replay.LoadThread(path)
		if err != nil {
			t.Errorf("%v", err)
		}
		for i, recording := range turns {
			name := path
			if len(turns) > 1 {
				name = fmt.Sprintf("turn %d of %s", i+1, path)
			}
			report, err := recording.Replay(t.Context(), flows...)
			if err != nil {
				t.Errorf("%s: %v", name, err)
			} else if report.Difference != nil {
				t.Errorf("%s differs: %v", name, report.Difference)
			}
		}
	}
}
