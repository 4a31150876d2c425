package draw

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
)

// A label is the words on a box or group. They tell kinds and states apart
// wherever shape and colour are lost.
type label struct {
	name, caption string
	path          string // It is set only for a node whose name appears in addresses.
	mark          mark
	tone          tone
	outcome       bool // An outcome gets no tick, which would read as success.
}

// status says what the run did, or nothing.
func (l label) status() string {
	word := [...]string{runview.Stopped: "stopped", runview.Finished: "✓", runview.Running: "running", runview.Waiting: "waiting", runview.Failed: "failed"}[l.mark.state]
	if l.outcome {
		word = "reached"
	}
	switch {
	case l.mark.times < 2:
		return word
	case l.mark.state == runview.Finished:
		return fmt.Sprintf("%s ×%d", word, l.mark.times)
	}
	return fmt.Sprintf("×%d, %s", l.mark.times, word)
}

// lines returns the label as a text format shows it.
func (l label) lines() []string {
	return slices.DeleteFunc([]string{l.name, l.caption, l.status()}, func(s string) bool { return s == "" })
}

// heading is lines for a group, which has room for one.
func (l label) heading() string { return strings.Join(l.lines(), " · ") }

func title(n *graph.Node) string {
	switch n.Kind {
	case graph.Merge:
		return ""
	case graph.Join:
		return "join"
	default:
		return n.Name
	}
}

// caption says what kind of thing a node is.
func caption(n *graph.Node) string {
	switch n.Kind {
	case graph.Merge, graph.Join:
		return ""
	case graph.End:
		return endCaption(n)
	case graph.Wait:
		return strings.TrimSuffix("wait for "+n.Event+" · "+n.Role, " · ")
	case graph.Finalize:
		return "earlier effects stand"
	case graph.Request, graph.Approval:
		if n.Role != "" {
			return n.Kind.String() + " · " + n.Role
		}
	case graph.Map:
		return fmt.Sprintf("map · up to %s, %d at a time", count(n.Bound, "item", "items"), n.Concurrency)
	case graph.Loop:
		return "loop · up to " + count(n.Bound, "pass", "passes")
	case graph.Race:
		return fmt.Sprintf("race · %d contenders", len(n.Bodies))
	case graph.Pure, graph.Func, graph.Idempotent, graph.Once:
		return stepCaption(n)
	default:
	}
	return n.Kind.String()
}

func endCaption(n *graph.Node) string {
	switch {
	case n.Renews:
		return "renewal"
	case n.Negative:
		return "negative outcome"
	}
	return "outcome"
}

func stepCaption(n *graph.Node) string {
	var words []string
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	if n.Child != nil {
		add(n.Child.Detached, "detached run of "+n.Child.Flow)
		add(!n.Child.Detached, "child run of "+n.Child.Flow)
	}
	add(isAgent(n), "agent")
	add(n.Model && !isAgent(n), "model")
	add(n.Kind == graph.Idempotent && n.Child == nil, "effect")
	add(n.Kind == graph.Once, "once-only effect")
	add(len(words) == 0, "code")
	add(n.Undo, "has an undo")
	add(n.MaxAge > 0, "live for "+brief(n.MaxAge))
	return strings.Join(words, " · ")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

// brief writes "5m" for "5m0s".
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
