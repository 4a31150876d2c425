package replay_test

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may override these.
	_ = flag.Set("rapid.checks", "25")
	m.Run()
}
