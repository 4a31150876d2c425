package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reins/reins/internal/manual"
	"github.com/reins/reins/server/api"
)

// A hookAnswer is what a webhook's sender gets.
type hookAnswer struct {
	Run, Event, Ignored, Detail string
	Existing                    bool
}

// post sends a delivery under a bearer token, and requires a status.
func (s *served) post(want int, hook, token, body string, headers ...string) (a hookAnswer) {
	s.Helper()
	status, reply, err := s.try("/hooks/"+hook, body, append(headers, "Authorization", "Bearer "+token)...)
	s.must(err)
	if status != want {
		s.Fatalf("%s got %d, want %d: %s\n%s", body, status, want, reply, s.log())
	}
	s.must(json.Unmarshal(reply, &a))
	return a
}

func (s *served) expectInput(run, want string) {
	s.Helper()
	if got := askFor[api.Run](s, 200, "/runs/"+run, "").Input; string(got) != want {
		s.Errorf("the input is %s, want %s", got, want)
	}
}

func TestTheManualsWebhookOutlastsAKill(t *testing.T) {
	t.Parallel()
	var blocks []string
	for _, page := range manual.Pages(t, "..") {
		if page.Name == "webhooks.md" {
			blocks = page.Blocks("yaml")
		}
	}
	d := newDesk(t, blocks[1])
	d.write("welcome.flow.yaml", blocks[0])
	d.transcript("check welcome", "/hooks/signups", "a bearer webhook that starts welcome")
	d.env = append(d.env, "SIGNUPS_TOKEN="+hookSecret)
	const created = `{"type": "user.created", "user": {"email": "ida@example.com", "plan": "pro"}}`
	s := d.serveAdmin()
	s.post(401, "signups", s.token, created)
	first := s.post(202, "signups", hookSecret, created)
	d.must(s.cmd.Process.Kill())

	s = d.serveWith(s.token)
	s.until("its run", func() bool { return len(s.runs("outcome=done")) == 1 })
	if again := s.post(200, "signups", hookSecret, created); again.Run != first.Run || !again.Existing {
		t.Errorf("the resend got %+v, and the first %+v", again, first)
	}
	s.expectInput(first.Run, `{"email":"ida@example.com"}`)
	s.expectRequester(first.Run, "trigger:webhook:signups")
}

const orderFlow = `name: order
input: {id: string, cents: integer, "note?": string}
unique: ${input.id}
steps: [{name: total, set: "${input.cents}"}]
`

func TestAWebhooksRoutes(t *testing.T) {
	t.Parallel()
	d := newDesk(t, `flow_files: [order.flow.yaml]
server:
  triggers:
    webhooks:
      shop:
        scheme: bearer
        secret: file:new
        previous_secret: file:old
        id: ${headers["x-shop"]}/${body.n}
        routes:
          - if: has(body.cents)
            flow: order
          - if: body.type == "nested"
            flow: order
            input: ${body.order}
          - if: body.type in ["form", "mapped"]
            flow: order
            input: {id: "F-${body.n}", cents: "${int(body.amount)}", note: "env:NOT_A_SECRET"}
`)
	d.write("order.flow.yaml", orderFlow)
	d.write("new", "damson\n")
	d.write("old", "sloe\n")
	d.says(0, "secrets", "shop.secret", "shop.previous_secret")
	s := d.serveAdmin()
	post := func(want int, body string) hookAnswer { return s.post(want, "shop", "damson", body, "X-Shop", "a") }

	s.expectInput(post(202, `{"n": 1, "id": "A", "cents": 9007199254740993, "more": [18446744073709551615]}`).Run, `{"id":"A","cents":9007199254740993}`)
	s.expectInput(post(202, `{"n": 2, "type": "nested", "order": {"id": "B", "cents": 2, "more": 1}}`).Run, `{"id":"B","cents":2}`)
	form := s.post(202, "shop", "sloe", "n=3&type=form&amount=3", "X-Shop", "a", "Content-Type", "application/x-www-form-urlencoded")
	s.expectInput(form.Run, `{"id":"F-3","cents":3,"note":"env:NOT_A_SECRET"}`)
	if again := post(200, `{"n": 3, "id": "C", "cents": 3}`); again.Run != form.Run {
		t.Errorf("the same id has run %s, and had %s", again.Run, form.Run)
	}
	if ignored := post(200, `{"type": "other"}`); ignored.Ignored == "" {
		t.Errorf("another kind of event got %+v", ignored)
	}
	for body, cause := range map[string]string{
		`{"n": 4, "id": "D", "cents": "4"}`:  "cents must be of type integer",
		`{"n": 4, "kind": "nested"}`:         "no such key: type",
		`{"n": 4, "type": "mapped"}`:         "no such key: amount",
		`{"id": "D", "cents": 4}`:            "no such key: n",
		`{"n": null, "id": "D", "cents": 4}`: "null",
	} {
		if got := post(422, body); !strings.Contains(got.Detail, cause) {
			t.Errorf("%s got %q, want %q", body, got.Detail, cause)
		}
	}
	post(409, `{"n": 5, "id": "A", "cents": 5}`)
	post(202, `{"n": 4, "id": "D", "cents": 4}`) // A refusal does not use the id up.
	if runs := s.runs(""); len(runs) != 4 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestWebhooksAreChecked(t *testing.T) {
	t.Parallel()
	const (
		signed = "scheme: github, secret: 'env:HOOK', "
		routes = "routes: [{flow: order}]"
	)
	faults := [][2]string{
		{"secret: 'env:HOOK', " + routes, "h0.scheme: say how the sender signs"},
		{"scheme: strip, secret: 'env:HOOK', " + routes, `did you mean "stripe"`},
		{"scheme: stripe, " + routes, "h2: it has no secret"},
		{"scheme: stripe, secret: 'https://example.com', " + routes, "h3.secret: a secret does not belong"},
		{"scheme: hmac, secret: 'env:HOOK', " + routes, "h4: name the header"},
		{signed + "tolerance: 1m, " + routes, "h5.tolerance: the scheme github has no such setting"},
		{signed + `id: "${headers.x}", ` + routes, `unknown variable "headers"`},
		{signed + "id: body.id, " + routes, "every delivery would be a repeat"},
		{signed + "routes: []", "h8: it has no routes"},
		{signed + "routes: [{if: 'true'}]", `h9.routes[0]: name a "flow"`},
		{signed + "routes: [{flow: ordre}]", `unknown flow "ordre"`},
		{signed + "routes: [{event: paid}]", `needs a "key"`},
		{signed + "routes: [{event: paid, key: k, input: 1}]", `"input" goes with a flow`},
		{signed + "routes: [{flow: order, keep: 1h}]", "go with an event"},
		{signed + "routes: [{event: paid, key: k, keep: soon}]", "h14.routes[0].keep"},
		{signed + "routes: [{flow: order}, {flow: order}]", "the routes after it get none"},
		{signed + "routes: [{if: bdy.a, flow: order}]", `unknown variable "bdy"`},
		{signed + "routes: [{if: 1 + 1, flow: order}]", "expected boolean"},
		{signed + "routes: [{flow: order, input: {id: a}}]", `the field "cents" is missing`},
		{signed + "routes: [{flow: order, input: {id: a, cent: 1}}]", `did you mean "cents"`},
	}
	const start = "flow_files: [order.flow.yaml]\nserver:\n  triggers:\n    webhooks:\n"
	settings := start
	var causes []string
	for i, fault := range faults {
		settings += fmt.Sprintf("      h%d: {%s}\n", i, fault[0])
		causes = append(causes, fault[1])
	}
	d := newDesk(t, settings)
	d.write("order.flow.yaml", orderFlow)
	d.complains("check order", causes...)

	// Only a server reads the secret.
	d.write("reins.yaml", start+"      h: {scheme: standard, secret: 'file:hook', "+routes+"}")
	d.says(0, "check order")
	d.complains("serve --listen :0", "h.secret")
	d.write("hook", "whsec_?")
	d.complains("serve --listen :0", "whsec_ and a key")
	if _, err := os.Stat(d.path("home")); err == nil {
		t.Error("a server that was refused made a home")
	}
}

func TestAWebhookSendsOrStarts(t *testing.T) {
	t.Parallel()
	d := newDesk(t, `flow_files: [order.flow.yaml, visit.flow.yaml]
server:
  triggers:
    webhooks:
      shop:
        scheme: bearer
        secret: env:HOOK
        routes:
          - {if: has(body.id), flow: order, event: changed, key: "${body.n}"}
          - {if: has(body.page), flow: visit, event: seen, key: "${body.n}", payload: "${body.page}", keep: 1h}
          - {event: other, key: "${body.n}"}
`)
	d.write("order.flow.yaml", orderFlow)
	d.write("visit.flow.yaml", "name: visit\ninput: {page: string}\nsteps: [{name: page, set: '${input.page}'}]\n")
	d.transcript("check order", "sends changed and starts order if need be", "or sends other")
	d.env = append(d.env, "HOOK="+hookSecret)
	s := d.serveAdmin()
	runOf := func(body string) string { return s.post(202, "shop", hookSecret, body).Run }

	// The flow's unique name says which run, whatever the key and the input.
	if a, b := runOf(`{"n": 1, "id": "A", "cents": 1}`), runOf(`{"n": 2, "id": "A", "cents": 2}`); a != b {
		t.Errorf("one order has the runs %s and %s", a, b)
	}
	// With no such name, the key does.
	if a, b, c := runOf(`{"n": 1, "page": "a"}`), runOf(`{"n": 1, "page": "b"}`), runOf(`{"n": 2, "page": "a"}`); a != b || a == c {
		t.Errorf("two keys have the runs %s, %s and %s", a, b, c)
	}
	if got := s.post(202, "shop", hookSecret, `{"n": 1}`); got.Event != "other" || len(s.runs("")) != 3 {
		t.Errorf("the answer is %+v, and the runs are %+v", got, s.runs(""))
	}
}
