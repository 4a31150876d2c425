package flowfile_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/reinstest"
)

const collections = `
== sub.yaml
name: collections
secrets: {token: "env:COLLECTIONS_TOKEN"}
steps:
  - {name: paid, wait: {event: payment, key: "${input}"}, returns: integer, on: {expired: [{name: unpaid, fail: unpaid}]}}
  - {name: receipt, flow: receipt.yaml}
  - {name: text, set: "${receipt.output}"}
== receipt.yaml
input: integer
steps: [{name: write, set: "got ${input}"}]`

func TestAChildGoesOnWithoutItsFiles(t *testing.T) {
	file := save(t, "steps: [{name: collect, child: sub.yaml}]"+collections)
	flow := must(options().Load(file))(t)
	_, others := flowfile.Peek(file)
	want(t, fmt.Sprint(flow.Secrets, others), "[env:COLLECTIONS_TOKEN] [...sub.yaml]")
	must(0, os.RemoveAll(filepath.Dir(file)))(t)

	j := newJournal(t)
	boot := func() *reins.Engine {
		return must(reins.NewEngine(reins.Config{Journal: j, Restore: options().Restore}))(t)
	}
	parent := start(t, boot(), flow, `"k"`)
	child := must(boot().Get(t.Context(), parent.Children[0]))(t)
	want(t, must(options().FromSource(child.Source))(t).Name(), "collections")
	want(t, told(pay(t, boot(), "k", "5")), `done "got 5"`)
	want(t, told(boot().Resume(t.Context(), parent.Run)), `done {"outcome":"done","output":"got 5"}`)
}

func TestAChildsProgramsAndEffectsCountForItsParent(t *testing.T) {
	flow := load(t, "steps: [{name: a, child: {flow: sub.yaml, detach: true}}]\n== sub.yaml\nname: sub\nsteps: [{name: b, command: [./absent.sh]}]")
	want(t, fmt.Sprint(flow.Ready()), "...absent.sh...")
	want(t, flow.Live, "the effect at sub.yaml:2:9")
}

func TestWhetherACancelReachesAChild(t *testing.T) {
	for settings, status := range map[string]reins.Status{
		"":                                reins.Cancelled,
		"on_cancel: keep":                 reins.Waiting,
		"detach: true":                    reins.Waiting,
		"detach: true, on_cancel: cancel": reins.Cancelled,
	} {
		flow := load(t, "steps: [{name: collect, child: {flow: sub.yaml, "+settings+"}}, {name: nap, sleep: 1h}]"+collections)
		synctest.Test(t, func(t *testing.T) {
			run := reinstest.New(t, flow.Flow, reinstest.Options{}).Start(flowfile.JSON(`"k"`)).Cancel()
			if got := run.Child("collect").Status; run.Status != reins.Cancelled || got != status {
				t.Errorf("with {%s} the parent is %s and the child is %s, want %s", settings, run.Status, got, status)
			}
		})
	}
}

func TestAChildCanBeStubbed(t *testing.T) {
	flow := load(t, "steps: [{name: collect, child: sub.yaml}]"+collections)
	h := reinstest.New(t, flow.Flow, reinstest.Options{Steps: []reinstest.Swap{reinstest.Stub("collect")}})
	want(t, journaled{h.Start(flowfile.JSON(`"k"`))}.String(), `done {"outcome":"done","output":""}`)
}

func TestAMapOfChildren(t *testing.T) {
	const children = 50
	flow := load(t, `input: [integer]
steps:
  - {name: all, map: {in: input, max_items: 5000, steps: [{name: one, child: sub.yaml}], output: "${one.output}"}}
  - {name: last, set: "${all[size(all) - 1]}"}
== sub.yaml
name: double
input: integer
steps: [{name: twice, set: "${input * 2}"}]`)
	items := make([]int, children)
	items[children-1] = 21
	e := restoring(t)
	run := start(t, e, flow, string(must(json.Marshal(items))(t)))
	want(t, told(e.Get(t.Context(), run.Run)), "done 42")
}

const subscription = `input: {id: string, month: integer, grace: string}
steps:
  - {name: charge, http: {url: "https://example.com/charges", json: "${input.month}"}}
  - {name: state, publish: {month: "${input.month}"}}
  - name: first
    race:
      paid: {name: payment, wait: {event: payment, key: "${input.id}-${input.month}", deadline: 90d}, returns: integer, on: {expired: lapsed}}
      due: {name: due-date, sleep: "${input.grace}"}
    on:
      due:
        - {name: chase, approve: {deadline: "${input.grace}"}, with: "${input.id}", on: {refused: lapsed, expired: lapsed}}
        - {name: collect, child: sub.yaml, with: "${input.id}"}
        - rejoin
  - {name: settled, finalize: true}
  - {name: more, switch: [{arm: last, if: input.month == 2, end: ended}, {arm: again}]}
  - renew: {id: "${input.id}", month: "${input.month + 1}", grace: "${input.grace}"}
outcomes:
  ended: {output: "${input.month}"}
  lapsed: {output: "${input.month}"}` + collections

func TestASubscriptionSurvivesEveryCrash(t *testing.T) {
	const payments reins.Mailbox[int] = "payment"
	o := reinstest.Options{
		Answer: verdictOf("yes"), Steps: []reinstest.Swap{reinstest.Stub("charge")},
		Actions: []reinstest.Action{reinstest.Send(payments, "ana-1", 5), reinstest.Send(payments, "ana", 7)},
	}
	input := flowfile.JSON(`{"id": "ana", "month": 1, "grace": "3d"}`)
	crashes := reinstest.CrashEverywhere(t, load(t, subscription).Flow, input, o, func(r *reinstest.Run[flowfile.Value]) error {
		want(t, fmt.Sprint(journaled{r}, r.Renewals, reinstest.Published[map[string]int](r)), "ended 2 1 map[month:2]")
		want(t, string(r.Child("collect").Output), `"got 7"`)
		return nil
	})
	if crashes.Points < 10 {
		t.Errorf("the crashes were %+v", crashes)
	}
}

func TestEffectsBeforeAFinalizeStand(t *testing.T) {
	var undone []string
	charge := reins.Idempotent("charge", func(_ context.Context, s string) (string, error) { return s, nil }).
		Undo(func(_ context.Context, s, _ string) error {
			undone = append(undone, s)
			return nil
		})
	files := flowfile.Options{Steps: []flowfile.Step{flowfile.Register(charge)}}
	flow := must(files.Load(save(t, `steps:
  - {name: first, go: charge, with: january}
  - {name: more, map: {in: "['february']", max_items: 1, steps: [{name: second, go: charge}]}}
  - {name: settled, finalize: true}
  - {name: third, go: charge, with: march}
  - {name: stop, fail: no funds}`)))(t)
	want(t, standing(flow.Run(t.Context(), newEngine(t, newJournal(t), flow), flowfile.JSON(`""`), nil)), "failed step_failed: no funds")
	want(t, fmt.Sprint(undone), "[march]")
}
