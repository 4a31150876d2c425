package flowfile_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/model"
	"github.com/reins/reins/reinstest"
)

// migrating has a stored value of each kind by the time that it comes to its last wait.
const migrating = `input: {id: string, plan: string}
steps:
  - {name: fee, set: {cents: 5}}
  - {name: sort, ask: {instructions: Sort it., offline: {why: old, tier: gold}}, returns: {tier: string, "why?": string}}
  - {name: form, request: {deadline: "${'2d'}"}, with: "${input.id}", returns: {iban: string}, on: {expired: done}}
  - {name: deposit, wait: {event: payment, key: early}, returns: {sum: integer, "memo?": string}, on: {expired: done}}
  - {name: check, child: sub.yaml, with: 1}
  # before
  - {name: paid, wait: {event: payment, key: "${input.id}"}, returns: integer, on: {expired: done}}
  # after
  - end: ended
outcomes:
  done: {output: 0}
  ended: {output: "${[input.plan, fee.cents, sort.tier, form.iban, deposit.sum, check.output.score, paid]}"}
== sub.yaml
name: check
input: integer
steps: [{name: rate, set: {score: 9}}]`

func TestMigration(t *testing.T) {
	const finished = `ended ["pro",5,"gold","DE1",3,9,7]`
	for name, c := range map[string]struct {
		from, to string
		renames  bool // The edit is refused until a conversion renames the stored field too.
		want     string
	}{
		"a step after the wait":         {from: "# after", to: `- {name: more, as: paid, set: "${paid + 1}"}`, want: `ended [...,9,8]`},
		"another prompt":                {from: "Sort it.", to: "Sort it well.", want: finished},
		"an expression that has run":    {from: "cents: 5", to: `cents: "${2 * 3}"`, want: finished},
		"an expression still to come":   {from: "score, paid]", to: "score, -paid]", want: `ended [...,9,-7]`},
		"another deadline":              {from: "'2d'", to: "'3d'", want: finished},
		"a field of the input":          {from: "plan", to: "tariff", renames: true, want: finished},
		"a field of a set":              {from: "cents", to: "amount", renames: true, want: finished},
		"a field of a model's answer":   {from: "tier", to: "level", renames: true, want: finished},
		"a field of an answer":          {from: "iban", to: "account", renames: true, want: finished},
		"a field of an event":           {from: "sum", to: "total", renames: true, want: finished},
		"a field of a child's output":   {from: "score", to: "points", renames: true, want: finished},
		"an optional field of an event": {from: "memo", to: "note", renames: true, want: finished},
		"an optional field of a result": {from: "why", to: "reason", renames: true, want: finished},
		"a narrower result":             {from: "gold}}, returns: {tier: string", to: "a}}, returns: {tier: a | b", want: "...does not fit the new flow...tier must be one of..."},
		"other evidence":                {from: `with: "${input.id}"`, to: `with: "${input.plan}"`, want: "...would have shown them other content..."},
		"an approval before the wait": {
			from: "# before", to: "- {name: gate, approve: lead, on: {refused: done, expired: done}}", want: `...would first have needed the approval "gate"...`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := must(reins.NewEngine(reins.Config{Journal: newJournal(t), Restore: options().Restore, Model: model.Offline}))(t)
			must(pay(t, e, "early", `{"sum": 3, "memo": "rent"}`))(t)
			run := start(t, e, load(t, migrating), `{"id": "k", "plan": "pro"}`)
			must(e.Answer(t.Context(), run.Requests[0].ID, json.RawMessage(`{"iban": "DE1"}`), ana))(t)

			m := reins.Migration{To: load(t, strings.ReplaceAll(migrating, c.from, c.to)), By: ana}
			if c.renames {
				_, err := e.Migrate(t.Context(), run.Run, m)
				want(t, told(&reins.Info{}, err), "...does not fit the new flow, and no conversion applies to it...")
				m.Convert = []reins.Conversion{renaming(c.from, c.to)}
			}
			if _, err := e.Migrate(t.Context(), run.Run, m); err != nil {
				want(t, err.Error(), c.want)
				want(t, told(pay(t, e, "k", "7")), finished)
				return
			}
			want(t, told(pay(t, e, "k", "7")), c.want)
		})
	}
}

// renaming returns the conversion that renames a field in each value that no longer fits.
func renaming(from, to string) reins.Conversion {
	return func(v reins.StoredValue) (json.RawMessage, error) {
		if v.Fits {
			return nil, nil
		}
		return bytes.ReplaceAll(v.JSON, []byte(`"`+from+`"`), []byte(`"`+to+`"`)), nil
	}
}

func TestAWaitingChildMigratesWithItsParent(t *testing.T) {
	const payments reins.Mailbox[int] = "payment"
	const text = `steps: [{name: notify, http: {url: "https://example.com", json: 1}}, {name: collect, child: sub.yaml, with: "${input}"}]` + collections
	next := load(t, "version: 2\n"+strings.Replace(text, "got ", "received ", 1))
	h := reinstest.New(t, load(t, text).Flow, reinstest.Options{Steps: []reinstest.Swap{reinstest.Stub("notify")}})
	run := h.Start(flowfile.JSON(`"k"`)).Do(reinstest.Migrate(next)).Do(reinstest.Send(payments, "k", 5))
	want(t, journaled{run}.String(), `done {"outcome":"done","output":"received 5"}`)
}

// Each case of the patterns runs as a subflow before a wait, so that all its results are stored.
func TestThePatternsResultsFitTheirOwnFile(t *testing.T) {
	for _, c := range cases(t, "patterns") {
		t.Run(c.Name, func(t *testing.T) {
			text := `input: any
steps:
  - {name: sub, flow: sub.yaml, on: {negative: rejoin, error: rejoin}}
  - {name: paid, wait: {event: payment, key: k}, on: {expired: rejoin}}
  - {name: say, set: over}
== sub.yaml
` + string(c.Data)
			if _, err := options().Load(save(t, text)); err != nil { // The subflow has no negative outcome.
				text = strings.Replace(text, "negative: rejoin, ", "", 1)
			}
			old, next := load(t, text), load(t, "version: 2\n"+text)
			for _, line := range strings.Split(string(c.Data), "\n#> ")[1:] {
				given, _, _ := strings.Cut(line, " => ")
				input, _, _ := strings.Cut(given, " & ")
				run := reinstest.New(t, old.Flow, reinstest.Options{}).Start(flowfile.JSON(input))
				if err := run.TryDo(reinstest.Migrate(next)); err != nil {
					t.Errorf("with %s: %v", input, err)
				}
			}
		})
	}
}
