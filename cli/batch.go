package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/words"
)

// An attempt is what became of one input.
type attempt struct {
	host.Result
	err   error
	began time.Time
}

// A counter counts a batch's outcomes, under a progress bar if a person is watching.
type counter struct {
	bar    *progressbar.ProgressBar
	began  time.Time
	noun   string // what it counts
	total  int
	counts map[string]int
}

func (out *printer) newCounter(count int) *counter {
	t := &counter{noun: "input", began: time.Now(), counts: map[string]int{}}
	if isTerminal(out.stderr) && !out.json && count != 0 {
		t.bar = progressbar.NewOptions(count, progressbar.OptionSetWriter(out.stderr), progressbar.OptionShowCount(),
			progressbar.OptionShowIts(), progressbar.OptionSetItsString("runs"), progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(50*time.Millisecond))
	}
	return t
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// clear makes way for a line of text. Drawing the bar is only for show, so its errors are dropped.
func (t *counter) clear() {
	if t.bar != nil {
		_ = t.bar.Clear()
	}
}

func (t *counter) add(at attempt) { t.count(at.kind()) }

func (t *counter) count(kind string) {
	t.total++
	t.counts[kind]++
	if t.bar != nil {
		_ = t.bar.Add(1)
	}
}

func (at attempt) kind() string {
	switch {
	case at.err != nil:
		return "not run"
	case at.Existing && at.Updated.Before(at.began) && at.Status == reins.Done:
		return "already handled"
	case at.Outcome != "" && at.Next == "":
		return at.Outcome
	case len(at.Requests) > 0:
		return "waiting at " + at.Requests[0].Name
	case len(at.Waits) > 0:
		return "waiting for " + at.Waits[0].Event
	}
	return kit.State(at.Info)
}

func (t *counter) String() string {
	lines := []string{fmt.Sprintf("%s in %s", words.Plural(t.total, t.noun), time.Since(t.began).Round(time.Millisecond))}
	for _, kind := range slices.Sorted(maps.Keys(t.counts)) {
		lines = append(lines, fmt.Sprintf("%7d %s", t.counts[kind], kind))
	}
	return strings.Join(lines, "\n")
}
