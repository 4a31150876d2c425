package flowfile_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
)

// restoring returns an engine that knows flows only from the sources of their runs.
func restoring(t testing.TB) *reins.Engine {
	t.Helper()
	return must(reins.NewEngine(reins.Config{Journal: newJournal(t), Restore: options().Restore}))(t)
}

// start runs a flow until it ends or waits.
func start(t testing.TB, e *reins.Engine, flow *flowfile.Flow, input string) *reins.Info {
	t.Helper()
	started := must(e.Start(t.Context(), flow, json.RawMessage(input), nil))(t)
	return must(started.Info(t.Context()))(t)
}

func pay(t testing.TB, e *reins.Engine, key, payload string) (*reins.Info, error) {
	sent, err := e.Send(t.Context(), reins.Message{Event: "payment", Key: key, Payload: json.RawMessage(payload)})
	return sent.Run, err
}

const awaitsPayment = `input: {id: integer}
steps:
  - name: paid
    wait: {event: payment, key: "${input.id}", deadline: 1h}
    returns: {cents: integer, "note?": string, currency: {type: string, default: EUR}}
    on: {expired: overdue}
  - end: done
outcomes: {done: , overdue: }`

func TestAWaitKeepsOnlyTheDeclaredFieldsOfAPayloadThatFits(t *testing.T) {
	e := restoring(t)
	run := start(t, e, load(t, awaitsPayment), `{"id": 9007199254740993}`)
	want(t, told(pay(t, e, "9007199254740993", `{"cents": "5"}`)), "...does not fit...cents...")
	want(t, told(pay(t, e, "9007199254740993", `{"cents": 5, "note": null, "card": "4242"}`)), `done {"cents":5,"currency":"EUR"}`)
	var stored string
	for event, err := range e.Events(t.Context(), run.Run, reins.Watch{}) {
		if must(event, err)(t).Kind == reins.EventReceived {
			stored = string(must(event.JSON())(t))
		}
	}
	want(t, stored, `{"cents":5,"currency":"EUR"}`)
}

func TestAnEarlyPayloadThatDoesNotFitLeavesTheWaitOpen(t *testing.T) {
	e := restoring(t)
	must(pay(t, e, "1", `{"cents": 100000000000000000000}`))(t)
	must(pay(t, e, "1", `{"cents": 7}`))(t)
	run := start(t, e, load(t, awaitsPayment), `{"id": 1}`)
	want(t, told(e.Resume(t.Context(), run.Run)), `done {"cents":7,"currency":"EUR"}`)
}

func TestWaitsWithinOtherSteps(t *testing.T) {
	const wait = `{name: paid, wait: {event: payment, key: "%s"}, returns: integer, on: {expired: [{name: late, fail: late}]}}`
	for name, c := range map[string]struct{ steps, want string }{
		"map":      {`{name: all, map: {in: "[1, 2]", max_items: 2, steps: [` + fmt.Sprintf(wait, "k${item}") + `]}}`, "[10,20]"},
		"loop":     {`{name: all, loop: {max_passes: 2, until: paid == 30, steps: [` + fmt.Sprintf(wait, "k2") + `]}, on: {exhausted: rejoin}}`, "30"},
		"parallel": {`{parallel: [{name: one, set: 1}, ` + fmt.Sprintf(wait, "k1") + `]}, {name: sum, set: "${one + paid}"}`, "11"},
		"race":     {`{name: first, race: {due: {name: nap, sleep: 1d}, paid: ` + fmt.Sprintf(wait, "k1") + `}}`, `{"winner":"paid","value":10}`},
	} {
		t.Run(name, func(t *testing.T) {
			e := restoring(t)
			run := start(t, e, load(t, "steps: ["+c.steps+"]"), `""`)
			must(pay(t, e, "k2", "20"))(t)
			must(pay(t, e, "k2", "30"))(t)
			must(pay(t, e, "k1", "10"))(t)
			want(t, told(e.Resume(t.Context(), run.Run)), "done "+c.want)
		})
	}
}

func TestDeadlinesFromData(t *testing.T) {
	const day = 24 * time.Hour
	for deadline, wanted := range map[string]time.Duration{
		`until: "${input.due}"`:                                 2 * day,
		`deadline: "${input.due}"`:                              2 * day,
		`deadline: 2000-01-02T00:00:00Z`:                        day,
		`deadline: "${input.days}d"`:                            5 * day,
		`deadline: "${duration('90m')}"`:                        90 * time.Minute,
		`deadline: "${timestamp(input.due) + duration('24h')}"`: 3 * day,
	} {
		t.Run(deadline, func(t *testing.T) {
			flow := load(t, `input: {due: string, days: integer}
steps: [{name: ok, approve: {`+deadline+`}, with: {pay: 5}, on: {refused: rejoin, expired: rejoin}}, {name: say, set: decided}]`)
			synctest.Test(t, func(t *testing.T) {
				e := restoring(t)
				request := start(t, e, flow, `{"due": "2000-01-03T00:00:00Z", "days": 5}`).Requests[0]
				if got := time.Until(request.Deadline); got != wanted {
					t.Errorf("the deadline is in %s, want %s", got, wanted)
				}
				want(t, string(request.Evidence), `{"pay":5}`)
				want(t, told(e.Approve(t.Context(), request.ID, ana)), `done "decided"`)
			})
		})
	}
}
