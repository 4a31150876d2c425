package flowfile_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/reinstest"
)

const (
	chargeStep = `{name: charge, http: {url: "https://example.com", json: 1}}`
	breakSteps = `{name: nap, sleep: 1s}, {name: break, set: "${1 / input}"}`
)

// constructs each run a once-only effect and, a second later, a step that fails on the input 0.
var constructs = map[string]string{
	"parallel": `parallel: [` + chargeStep + `, [` + breakSteps + `]], on: {`,
	"map": `map: {in: "[1, 2]", max_items: 2, output: 1, steps: [{name: which, switch: [{arm: a, if: item == 1, steps: [` + chargeStep + `]},
	  {arm: b, steps: [` + breakSteps + `]}]}]}, on: {`,
	"loop": `loop: {max_passes: 2, until: "true", steps: [{parallel: [` + chargeStep + `, [` + breakSteps + `]]}]}, on: {exhausted: rejoin, `,
	"race": `race: {a: [` + chargeStep + `, {name: never, fail: no}], b: [` + breakSteps + `]}, on: {`,
}

// forEachConstruct tests a flow for each construct, whose error route runs the step "mend".
func forEachConstruct(t *testing.T, test func(t *testing.T, flow *flowfile.Flow)) {
	for name, construct := range constructs {
		t.Run(name, func(t *testing.T) {
			test(t, load(t, `input: integer
steps:
  - {name: work, `+strings.ReplaceAll(construct, "\t", "    ")+`error: [{name: mend, http: "https://example.com"}, {end: mended}]}}
  - end: worked
outcomes: {worked: {output: 1}, mended: {output: "${error.step}"}}`))
		})
	}
}

func replaced(name string, fn func() error) reinstest.Swap {
	return reinstest.Replace(name, func(context.Context, json.RawMessage) (flowfile.Value, error) { return flowfile.JSON(`""`), fn() })
}

func TestAnErrorRouteWaitsForAnEffectBesideTheFailure(t *testing.T) {
	forEachConstruct(t, func(t *testing.T, flow *flowfile.Flow) {
		synctest.Test(t, func(t *testing.T) {
			var order []string
			charge := replaced("charge", func() error {
				<-time.After(10 * time.Second)
				order = append(order, "charge")
				return nil
			})
			mend := replaced("mend", func() error {
				order = append(order, "mend")
				return nil
			})
			r := reinstest.New(t, flow.Flow, reinstest.Options{Steps: []reinstest.Swap{charge, mend}}).Start(flowfile.JSON("0")).Finish()
			want(t, fmt.Sprint(journaled{r}, order, r.Took("work.failed")), `mended! "work" [charge mend] true`)
		})
	})
}

func TestAnEffectInDoubtTakesNoErrorRoute(t *testing.T) {
	forEachConstruct(t, func(t *testing.T, flow *flowfile.Flow) {
		synctest.Test(t, func(t *testing.T) {
			charge := replaced("charge", func() error {
				<-time.After(10 * time.Second)
				return errors.New("no answer")
			})
			r := reinstest.New(t, flow.Flow, reinstest.Options{Steps: []reinstest.Swap{charge, replaced("mend", func() error { return nil })}}).Start(flowfile.JSON("0"))
			want(t, fmt.Sprint(r.Status, " ", r.Ran("mend")), "parked 0")
			r.Resolve(reins.Resolution{Action: reins.ResolveDone, Output: json.RawMessage(`""`), Decision: ana}).Finish()
			want(t, fmt.Sprint(journaled{r}, r.Ran("charge")), `mended! "work" 1`)
		})
	})
}

func TestACancelTakesNoErrorRoute(t *testing.T) {
	for _, construct := range []string{
		`parallel: [%s], on: {`,
		`map: {in: "[1, 2]", max_items: 2, steps: [%s]}, on: {`,
		`loop: {max_passes: 2, until: "true", steps: [%s]}, on: {exhausted: rejoin, `,
		`race: {a: %s, b: {name: never, fail: no}}, on: {`,
	} {
		flow := load(t, `steps: [{name: work, `+fmt.Sprintf(construct, `{name: nap, sleep: 9h}`)+`error: [{name: mend, set: 1}, rejoin]}}, {name: last, set: 1}]`)
		synctest.Test(t, func(t *testing.T) {
			r := reinstest.New(t, flow.Flow, reinstest.Options{}).Start(flowfile.JSON(`""`)).Cancel()
			want(t, fmt.Sprint(r.Status, " ", r.Ran("mend")), "cancelled 0")
		})
	}
}

func TestErrorRoutesSurviveCrashes(t *testing.T) {
	forEachConstruct(t, func(t *testing.T, flow *flowfile.Flow) {
		o := reinstest.Options{Steps: []reinstest.Swap{reinstest.Stub("charge"), replaced("mend", func() error { return nil })}}
		for input, wanted := range map[string]string{"0": `mended! "work" true`, "1": "worked 1 false"} {
			crashes := reinstest.CrashEverywhere(t, flow.Flow, flowfile.JSON(input), o, func(r *reinstest.Run[flowfile.Value]) error {
				want(t, fmt.Sprint(journaled{r}, r.Took("work.failed")), wanted)
				return nil
			})
			if crashes.Points < 6 {
				t.Errorf("the crashes were %+v", crashes)
			}
		}
	})
}

func TestARaceSurvivesCrashes(t *testing.T) {
	flow := load(t, `steps:
  - name: first
    race:
      decided: {name: ok, approve: {deadline: 30d}, on: {refused: declined, expired: declined}}
      due: {name: timer, sleep: {until: "${input}"}}
    on: {due: overdue}
  - `+chargeStep+`
  - end: paid
outcomes: {paid: {output: 1}, declined: {output: 2}, overdue: {output: 3}}`)
	for verdict, route := range map[string]string{"yes": "first.decided", "no": "first.decided-declined", "": "first.due"} {
		o := reinstest.Options{Answer: verdictOf(verdict), Steps: []reinstest.Swap{reinstest.Stub("charge")}}
		reinstest.CrashEverywhere(t, flow.Flow, flowfile.JSON(`"2000-01-09T00:00:00Z"`), o, func(r *reinstest.Run[flowfile.Value]) error {
			if !r.Took(route) || (r.Ran("charge") > 0) != (verdict == "yes") {
				return fmt.Errorf("wanted the route %s, and got %v", route, r)
			}
			return nil
		})
	}
}

// A file of its own under a step "flow" has always had an error route, so it is the oracle.
func TestAnErrorRouteCatchesWhatASubflowsWould(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(0, flag.Set("rapid.seed", "1"))(t)
	}
	rapid.Check(t, func(rt *rapid.T) {
		names := 0
		var step func(depth int, catches bool) string
		step = func(depth int, catches bool) string {
			names++
			name, on := fmt.Sprint("s", names), ""
			if catches {
				on = fmt.Sprintf("error: [{name: %s-mend, as: code, set: '${error.code}'}, rejoin]", name)
			}
			if depth == 0 {
				// The naps differ, so that no two things happen at once.
				return fmt.Sprintf("{name: %s-nap, sleep: %ds}, {name: %[1]s, set: '${1 / %[3]d}'}", name, 1<<(names%30), rapid.IntRange(0, 2).Draw(rt, "divisor"))
			}
			inner := func() string {
				return step(rapid.IntRange(0, depth-1).Draw(rt, "depth"), rapid.Bool().Draw(rt, "catches"))
			}
			var text string
			switch rapid.SampledFrom([]string{"parallel", "map", "loop", "race"}).Draw(rt, "kind") {
			case "parallel":
				text = fmt.Sprintf("parallel: [[%s], {name: %s-beside, sleep: 1ms}]", inner(), name)
			case "map":
				text = fmt.Sprintf("map: {in: '[1, 2]', max_items: %d, output: 1, steps: [%s]}", rapid.IntRange(1, 3).Draw(rt, "bound"), inner())
			case "loop":
				text, on = fmt.Sprintf("loop: {max_passes: 2, until: 'false', steps: [%s]}", inner()), "exhausted: rejoin, "+on
			default:
				text = fmt.Sprintf("race: {a: [%s], b: [%s]}", inner(), inner())
			}
			return fmt.Sprintf("{name: %s, %s, on: {%s}}", name, text, on)
		}
		work := step(3, false)
		const route, ending = "error: broken", ", {end: fine}]\noutcomes: {fine: {output: 1}, broken: {output: '${error.code}'}}"
		inPlace := load(t, "steps: ["+strings.TrimSuffix(work, "}}")+route+"}}"+ending)
		apart := load(t, "steps: [{name: sub, flow: sub.yaml, on: {"+route+"}}"+ending+"\n== sub.yaml\nsteps: ["+work+", {name: last, set: 1}]")
		var got, wanted string
		synctest.Test(t, func(t *testing.T) {
			got = standing(inPlace.Run(t.Context(), nil, flowfile.JSON(`""`), nil))
			wanted = standing(apart.Run(t.Context(), nil, flowfile.JSON(`""`), nil))
		})
		if got != wanted {
			rt.Fatalf("%s\n got: %s\nwant: %s", work, got, wanted)
		}
	})
}
