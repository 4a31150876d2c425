package main

import (
	"log"
	"strings"
	"testing"
	"time"
)

// The program uses sockets and so the real clock. The test holds it only to what is true
// unless the machine stalls for seconds; flow_test.go has the exact order.
func TestTheDemonstrationRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several seconds")
	}
	var out strings.Builder
	if err := demonstrate(t.Context(), log.New(&out, "", 0), 100*time.Millisecond); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for _, want := range []string{"ida-1   extended", "ida-2   mailed a receipt", "omar-2  mailed a demand", "done: lapsed"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}
