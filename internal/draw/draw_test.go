package draw_test

import (
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/draw"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/journal"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

func TestGolden(t *testing.T) {
	release, nested := release(t), nested(t)
	for _, test := range []struct {
		name  string
		flow  *flow
		taken *runview.Route
	}{
		{"release", release, nil},
		{"release-waiting", release, run(t, release, 2, false)},
		{"release-deployed", release, run(t, release, 2, true)},
		{"nested", nested, nil},
		{"nested-held", nested, heldReview()},
		{"billing", billing(t), nil},
		{"billing-waiting", billing(t), run(t, billing(t), 0, false)},
		{"keywords", keywords(t), nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := shapeOf(t, test.flow)
			svg, err := draw.SVG(g, test.taken)
			if err != nil {
				t.Fatal(err)
			}
			for ext, got := range map[string]string{".mmd": draw.Mermaid(g, test.taken), ".dot": draw.DOT(g, test.taken), ".svg": svg} {
				path := filepath.Join("testdata", test.name+ext)
				if *update {
					if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				if want, err := os.ReadFile(path); err != nil || got != string(want) {
					t.Errorf("the drawing differs from %s (%v); run with -update and look at the change", path, err)
				}
			}
		})
	}
}

func note(route *runview.Route, at string, kind reins.EventKind) {
	route.Add(reins.Event{Kind: kind, Address: at})
}

func arm(route *runview.Route, at, name string) {
	route.Add(reins.Event{Kind: reins.ArmTaken, Address: at, Name: name})
}

// heldReview is a run of nested with two items, of which one needs two passes.
func heldReview() *runview.Route {
	var taken runview.Route
	for _, address := range []string{"split", "summarise", "publish/embargo", "hold"} {
		note(&taken, address, reins.StepFinished)
	}
	for pass, verdict := range map[string]string{"review[0]/improve[0]": "weak", "review[0]/improve[1]": "good", "review[1]/improve[0]": "good"} {
		note(&taken, pass+"/draft[0]/revise", reins.StepFinished)
		note(&taken, pass+"/draft[1]/cache", reins.Stopped)
		arm(&taken, pass+"/draft", "0")
		arm(&taken, pass+"/verdict", verdict)
	}
	arm(&taken, "size", "small")
	note(&taken, "publish/upload", reins.StepFailed)
	taken.Add(reins.Event{Kind: reins.RunDone, Name: "held"})
	return &taken
}

// wantLabels checks that a drawing has each text, or lacks it if it starts with "!".
func wantLabels(t *testing.T, drawing string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(drawing, text) == absent {
			t.Errorf("want %q to be there: %v, in\n%s", text, !absent, drawing)
		}
	}
}

func TestScopesFollowFromARealRun(t *testing.T) {
	f := nested(t)
	wantLabels(t, draw.Mermaid(shapeOf(t, f), run(t, f, 0, false)),
		"1 at a time · ✓", "3 passes · ✓ ×2", "2 contenders · ✓ ×3", "publish · subflow · failed",
		"held<br/>negative outcome<br/>reached", `"flag<br/>code"]:::dimmed`, `"join"]):::junction`)
}

func TestTheArmsOfARaceAndACaughtMap(t *testing.T) {
	f := build(t, "arms", func(in wire, end *ends) {
		var late, quick wire
		reins.RaceArms(in, "first",
			func(w wire, finish *reins.Finish) { late = reins.Win(finish, "late", reins.Sleep(w, "nap", time.Hour)) },
			func(w wire, finish *reins.Finish) { quick = reins.Win(finish, "quick", reins.Then(w, code("look"))) })
		items := reins.Derive(quick, func(n int) ([]int, error) { return make([]int, n), nil })
		results := reins.Map(items, "each", reins.Limits{Items: 1, Concurrency: 1}, func(w wire) wire { return reins.Then(w, code("use")) })
		end.Add("used", reduce(results, "sum"))
		end.AddNegative("unused", reins.Merge(reduce(late, "give-up"), reduce(reins.Catch(items, results), "mend")))
	})
	g := shapeOf(t, f)
	if _, err := draw.SVG(g, nil); err != nil {
		t.Error(err)
	}
	wantLabels(t, draw.Mermaid(g, nil), `"late"`, `"quick"`, `"failed"`, "!first success")
	wantLabels(t, draw.Mermaid(g, run(t, f, 1, false)), "1 at a time · ✓", `"mend<br/>code"]:::dimmed`, "!waiting")
	wantLabels(t, draw.Mermaid(g, run(t, f, 2, false)), "1 at a time · failed", `"collect"]):::dimmed`, "unused<br/>negative outcome<br/>reached")
}

func TestWaitsChildrenAndRenewalsFollowFromARealRun(t *testing.T) {
	f := billing(t)
	g := shapeOf(t, f)
	wantLabels(t, draw.Mermaid(g, run(t, f, 0, false)), "wait for payment · bank<br/>waiting", `"paid<br/>earlier effects stand"]:::dimmed`)
	wantLabels(t, draw.Mermaid(g, run(t, f, overdue, false)), "bank<br/>✓", "child run of collections<br/>waiting", `"next<br/>renewal"]):::dimmed`)

	engine, err := reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{f}})
	if err != nil {
		t.Fatal(err)
	}
	res, _ := f.Run(t.Context(), engine, 0, nil)
	if _, err := payments.Send(t.Context(), engine, "0", "", 5); err != nil {
		t.Fatal(err)
	}
	wantLabels(t, draw.Mermaid(g, routeOf(t, engine, res.Run)),
		"stand<br/>✓", "detached run of receipt<br/>✓", "renewal<br/>reached", `"collections<br/>child run of collections"]]:::dimmed`)
}

func TestWhatHasNoEvents(t *testing.T) {
	pass := func(taken *runview.Route, index int, verdict string) {
		arm(taken, fmt.Sprintf("review[0]/improve[%d]/draft", index), "0")
		arm(taken, fmt.Sprintf("review[0]/improve[%d]/verdict", index), verdict)
	}
	for _, test := range []struct {
		name string
		note func(*runview.Route)
		want []string
	}{
		{"a map of no items", func(*runview.Route) {}, []string{"1 at a time · ✓", `3 passes"`}},
		{"a map that refuses its items", func(k *runview.Route) { note(k, "review", reins.StepFailed) }, []string{"1 at a time · failed", `"collect"]):::dimmed`}},
		{"a loop between passes", func(k *runview.Route) { pass(k, 0, "weak") }, []string{"3 passes · running", "1 at a time · running"}},
		{"an exhausted loop", func(k *runview.Route) {
			for i := range 3 {
				pass(k, i, "weak")
			}
			note(k, "review[0]/flag", reins.StepFinished)
		}, []string{"3 passes · ✓", "1 at a time · ✓", `"done"]):::dimmed`}},
		{"a race with one contender left", func(k *runview.Route) {
			note(k, "review[0]/improve[0]/draft[0]/revise", reins.StepFailed)
			note(k, "review[0]/improve[0]/draft[1]/cache", reins.StepStarted)
		}, []string{"2 contenders · running", "1 at a time · running"}},
		{"a lost race", func(k *runview.Route) {
			note(k, "review[0]/improve[0]/draft[0]/revise", reins.StepFailed)
			note(k, "review[0]/improve[0]/draft[1]/cache", reins.StepFailed)
			note(k, "review[0]/improve[0]/draft[1]/note-miss", reins.StepFailed)
		}, []string{"2 contenders · failed", "3 passes · failed", "1 at a time · failed"}},
		{"a join that waits for an optional input", func(k *runview.Route) {
			arm(k, "size", "large")
			note(k, "budget", reins.RequestOpened)
		}, []string{`"join"]):::dimmed`, "finance<br/>waiting"}},
		{"addresses of no node", func(k *runview.Route) {
			for _, address := range []string{"", "split#call", "split!undo", "gone[1]/x", "review[", "review[x]/y"} {
				note(k, address, reins.StepFailed)
			}
		}, []string{"split<br/>code<br/>✓", "!<br/>failed"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var taken runview.Route
			note(&taken, "split", reins.StepFinished)
			test.note(&taken)
			wantLabels(t, draw.Mermaid(shapeOf(t, nested(t)), &taken), test.want...)
		})
	}
}

func TestOddNamesStayText(t *testing.T) {
	const name = `<script>"a"&\N`
	g := shapeOf(t, keywords(t))
	g.Nodes[1].Name = name
	wantLabels(t, draw.Mermaid(g, nil), `["#60;script#62;#34;a#34;#38;#92;N<br/>`)
	wantLabels(t, draw.DOT(g, nil), `label="<script>\"a\"&amp;\\N\ncode"`)
	svg, err := draw.SVG(g, nil)
	if err != nil {
		t.Fatal(err)
	}
	var image struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal([]byte(svg), &image); err != nil || !slices.Contains(image.Texts, name) {
		t.Errorf("got the texts %q (%v), want %q among them", image.Texts, err, name)
	}
}

// tangle wires constructs within each other at random.
func tangle(r *rand.Rand, w wire, depth int, name string) wire {
	if depth == 0 {
		return reins.Then(w, code(name))
	}
	part := func(suffix string) func(wire) wire {
		return func(w wire) wire { return tangle(r, w, r.IntN(depth), name+suffix) }
	}
	fork := func(w wire) (yes, no wire) {
		s := reins.Switch(w, name+"-if")
		return s.Case("yes", is(0)), s.Default("no")
	}
	switch r.IntN(5) {
	case 0:
		yes, no := fork(w)
		return reins.Merge(part("a")(yes), part("b")(no))
	case 1:
		return reduce(reins.JoinAll(part("a")(w), part("b")(w), part("c")(w)), name)
	case 2:
		return reins.Race(w, name, part("a"), part("b"), part("c"))
	case 3:
		return reins.Merge(reins.Loop(w, name, 2, func(w wire) (again, done wire) { return fork(part("a")(w)) }))
	}
	return part("b")(part("a")(w))
}

func TestSVGLaysOutAnyNesting(t *testing.T) {
	for seed := range uint64(40) {
		f := build(t, "tangle", func(in wire, end *ends) { end.Add("done", tangle(rand.New(rand.NewPCG(seed, 0)), in, 6, "s")) })
		if svg, err := draw.SVG(shapeOf(t, f), nil); err != nil || strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
			t.Errorf("seed %d: no layout: %v", seed, err)
		}
	}
}

func TestSVGRefusesWhatIsTooBig(t *testing.T) {
	for name, wiring := range map[string]func(wire, *ends){
		"many steps": func(w wire, end *ends) {
			for i := range 2000 {
				w = reins.Then(w, code(fmt.Sprint("s", i)))
			}
			end.Add("done", w)
		},
		"long wires": func(w wire, end *ends) {
			failed := make([]reins.Wire[reins.Failure[int]], 500)
			for i := range failed {
				w, failed[i] = reins.Try(w, code(fmt.Sprint("s", i)))
			}
			end.Add("done", w)
			end.Add("failed", reduce(reins.Merge(failed[0], failed[1:]...), "catch"))
		},
	} {
		if _, err := draw.SVG(shapeOf(t, build(t, "big", wiring)), nil); !errors.Is(err, draw.ErrTooBig) {
			t.Errorf("%s: got %v, want ErrTooBig", name, err)
		}
	}
}
