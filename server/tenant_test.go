package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/a2a"
	"github.com/reins/reins/server/agui"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/servertest"
	"github.com/reins/reins/server/mcp"
)

// A sharedSite is a server on which the tenant acme has a run in each state. Each is
// named "acme-" and its kind, and has "marmalade" in its data.
type sharedSite struct {
	*servertest.Site
	t *testing.T
	// names turns {request:KIND} into the id of that run's request.
	names *strings.Replacer
	// All are admins called alice. The keeper belongs to no tenant.
	acme, globex, keeper, keeperForGlobex http.Header
}

func newSharedSite(t *testing.T, c server.Config) *sharedSite {
	c.Metrics = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "runs 6") })
	shop, basket := servertest.Shop(), servertest.Basket()
	s := &sharedSite{Site: servertest.Start(t, c, shop, basket, servertest.NewDesk().Flow), t: t}
	roles := []string{reins.AdminRole, "lead", server.AgentRole, reins.SenderRole}
	s.acme, s.globex, s.keeper = s.alice("acme", roles...), s.alice("globex", roles...), s.alice("", roles...)
	s.keeperForGlobex = forTenant(s.keeper, "globex")
	var names []string
	for _, kind := range []string{"plain", "gated", "asked", "broken", "doubt", "basket"} {
		flow := map[bool]string{true: "basket", false: "shop"}[kind == "basket"]
		var run api.Run
		body := s.want(http.StatusCreated, s.acme, "POST /api/v1/runs?wait=true",
			fmt.Sprintf(`{"flow": %q, "id": "acme-%s", "centre": "acme-centre", "input": {"kind": %[2]q, "note": "marmalade", "n": 7}}`, flow, kind))
		must(0, json.Unmarshal([]byte(body), &run))
		for _, p := range run.Requests {
			names = append(names, "{request:"+kind+"}", p.ID)
		}
	}
	s.want(http.StatusCreated, s.acme, "POST /api/v1/runs?wait=true", `{"flow": "desk", "id": "acme-turn", "thread": "talk", "input": "marmalade"}`)
	s.names = strings.NewReplacer(names...)
	alert := must(json.Marshal(cost.Alert{Tenant: "acme", Run: "acme-broken"}))
	must(s.Engine.Record(t.Context(), reins.Act{Kind: cost.ActKind, Name: "sla", Value: alert}))
	return s
}

func (s *sharedSite) alice(tenant string, roles ...string) http.Header {
	_, secret, err := access.Create(s.t.Context(), s.Engine, access.Token{Name: "alice", Tenant: tenant, Roles: roles}, reins.Decision{})
	return http.Header{"Authorization": {"Bearer " + must(secret, err)}}
}

func withHeader(h http.Header, name, value string) http.Header {
	h = h.Clone()
	h.Add(name, value)
	return h
}

func forTenant(h http.Header, tenant string) http.Header {
	return withHeader(h, api.TenantHeader, tenant)
}

func (s *sharedSite) call(who http.Header, request, body string) response {
	if s.names != nil {
		request, body = s.names.Replace(request), s.names.Replace(body)
	}
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body)))
	req.Header = withHeader(who, "Accept", "application/json, text/event-stream")
	if req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	must(0, err)
	defer func() { _ = resp.Body.Close() }()
	return response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (s *sharedSite) want(status int, who http.Header, request, body string) string {
	s.t.Helper()
	resp := s.call(who, request, body)
	if resp.status != status {
		s.t.Fatalf("%s gave %d, want %d: %s", request, resp.status, status, resp.body)
	}
	return resp.body
}

// acmeStands returns what changes if anything is done to one of acme's runs.
func (s *sharedSite) acmeStands() string {
	ctx := reins.WithTenant(s.t.Context(), "acme")
	var ids []string
	for run, err := range s.Engine.Runs(ctx, journal.RunFilter{}) {
		ids = append(ids, must(run, err).ID)
	}
	heads, _, err := s.Engine.Journal().Store().Heads(ctx, ids, "")
	return fmt.Sprint(must(heads, err))
}

// A probe is a request about acme's runs.
type probe struct {
	request, body string
	// own is in the reply that acme gets. It is in no other tenant's, unless it is empty.
	own string
	// other is in the reply that another tenant gets.
	other string
}

// check requires that another tenant learns and changes nothing, and that acme can do what the probe asks.
func (s *sharedSite) check(p probe) {
	s.t.Helper()
	before := s.acmeStands()
	for _, who := range []http.Header{s.globex, s.keeperForGlobex} {
		got := s.call(who, p.request, p.body).body
		if p.own != "" && strings.Contains(got, p.own) || strings.Contains(got, "marmalade") || !strings.Contains(got, p.other) {
			s.t.Errorf("another tenant got %s\nwant %q, and not %q", got, p.other, p.own)
		}
	}
	s.want(http.StatusForbidden, forTenant(s.globex, "acme"), p.request, p.body)
	same(s.t, "acme's runs", s.acmeStands(), before)
	if got := s.call(s.acme, p.request, p.body); got.status >= 300 || !strings.Contains(got.body, p.own) {
		s.t.Errorf("acme got %d: %s\nwant %q", got.status, got.body, p.own)
	}
}

// routeProbes has the probes of each operation of the API, by its id.
func routeProbes() map[string][]probe {
	const notFound, none, ofAcme = `"code":"not_found"`, `"results":[]`, `"tenant":"acme"`
	byID := func(request, body, own string) []probe { return []probe{{request, body, own, notFound}} }
	many := func(action, run, more string) []probe {
		return []probe{
			{"POST /runs/" + action, `{"flow": "shop"` + more + `}`, run, none},
			{"POST /runs/" + action, `{"runs": ["` + run + `"]` + more + `}`, `"refused":0`, notFound},
		}
	}
	return map[string][]probe{
		"start-run": {
			{"POST /runs", `{"flow": "shop", "id": "acme-plain", "input": {"kind": "plain", "note": "marmalade", "n": 7}}`, `"existing":true`, "id_taken"},
			{"POST /runs?wait=true", `{"flow": "shop", "input": {"kind": "plain"}}`, ofAcme, `"tenant":"globex"`},
			{"POST /runs?wait=true", `{"flow": "desk", "thread": "talk", "input": "hi"}`, "Heard: marmalade, hi", "Heard: hi"},
		},
		"list-threads":  {{"GET /threads", "", "talk", `"threads":[]`}},
		"read-thread":   byID("GET /threads/turns?thread=talk", "", "marmalade"),
		"branch-thread": byID("POST /threads/branches", `{"source": "talk", "name": "aside"}`, ofAcme),
		"follow-turn":   byID("GET /runs/acme-turn/parts", "", "marmalade"),
		"upload":        {{"POST /flows/shop/runs?wait=true", `{"kind": "plain"}`, ofAcme, `"tenant":"globex"`}},
		"list-runs": {
			{"GET /runs", "", "acme-plain", `"runs":[]`},
			{"GET /runs?flow=shop&status=waiting", "", "acme-gated", `"runs":[]`},
			{"GET /runs?q=acme-plain", "", "acme-plain", `"runs":[]`},
			{"GET /runs?q={request:gated}", "", "acme-gated", `"runs":[]`},
			{"GET /runs?after=acme-gated", "", "acme-plain", notFound},
			{"GET /runs?flow=reins.token", "", "", `"runs":[]`},
		},
		"get-run":        byID("GET /runs/acme-plain", "", "marmalade"),
		"cancel-run":     byID("POST /runs/acme-gated/cancel?wait=true", "", "cancelled"),
		"resolve-run":    byID("POST /runs/acme-doubt/resolve", `{"action": "fail"}`, ofAcme),
		"resume-run":     byID("POST /runs/acme-doubt/resume", "", ofAcme),
		"retry-run":      byID("POST /runs/acme-broken/retry", "", ofAcme),
		"get-state":      byID("GET /runs/acme-basket/state", "", `"value":7`),
		"follow-run":     byID("GET /runs/acme-plain/events", "", "marmalade"),
		"get-step":       byID("GET /runs/acme-plain/step", "", "marmalade"),
		"get-transcript": byID("GET /runs/acme-plain/transcript", "", "turns"),
		"draw-run":       byID("GET /runs/acme-plain/graph", "", "<svg"),
		"verify-run":     byID("GET /runs/acme-plain/verification", "", `"ok":true`),
		"read-run":       byID("GET /runs/acme-plain/account", "", "marmalade"),
		"export-run":     byID("GET /runs/acme-plain/export?readable=true", "", "data-key"),
		"retry-runs":     many("retry", "acme-broken", ""),
		"resolve-runs":   many("resolve", "acme-doubt", `, "action": "fail"`),
		"cancel-runs":    many("cancel", "acme-gated", ""),
		"resume-runs":    many("resume", "acme-doubt", ""),
		"migrate-runs":   many("migrate", "acme-gated", ""),
		"send-event": {
			{"POST /events?wait=true", `{"event": "item", "key": "marmalade", "payload": 0}`, "acme-basket", `"kept"`},
			{"POST /events", `{"event": "item", "key": "k", "payload": 0, "start": {"flow": "basket", "input": {"kind": "", "note": "k"}}}`, ofAcme, `"tenant":"globex"`},
		},
		"list-requests": {
			{"GET /requests", "", "acme-gated", `"requests":[]`},
			{"GET /requests?role=lead", "", "acme-gated", `"requests":[]`},
			{"GET /requests?after={request:gated}", "", "acme-asked", notFound},
		},
		"get-request": byID("GET /requests/{request:gated}", "", "acme-gated"),
		"approve":     byID("POST /requests/{request:gated}/approve", "", "acme-gated"),
		"reject":      byID("POST /requests/{request:gated}/reject", "", "acme-gated"),
		"answer":      byID("POST /requests/{request:asked}/answer", `{"answer": 1}`, "acme-asked"),
		"get-me":      {{"GET /me", "", ofAcme, `"tenant":"globex"`}},
		"get-usage":   {{"GET /usage?by=tenant,centre", "", "acme-centre", `"lines":[]`}, {"GET /usage?centre=acme-centre", "", `"runs":2`, `"lines":[]`}},
		"list-alerts": {{"GET /alerts", "", "acme-broken", `"alerts":[]`}},
		// All tenants share the flows.
		"list-flows": {{"GET /flows", "", "", "shop"}},
		"get-flow":   {{"GET /flows/shop", "", "", "shop"}},
		"draw-flow":  {{"GET /flows/shop/graph", "", "", "<svg"}},
	}
}

// A route that is added to the API fails this test until [routeProbes] has it.
func TestEveryRouteKeepsToItsCallersTenant(t *testing.T) {
	var description struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	s := newSharedSite(t, server.Config{})
	must(0, json.Unmarshal([]byte(s.want(http.StatusOK, s.acme, "GET /api/v1/openapi.json", "")), &description))
	probes := routeProbes()
	for path, methods := range description.Paths {
		for method, op := range methods {
			if len(probes[op.OperationID]) == 0 {
				t.Errorf("%s has no probe with two tenants", op.OperationID)
			}
			route := http.NewServeMux()
			route.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
			for _, p := range probes[op.OperationID] {
				p.request = strings.Replace(p.request, " ", " "+api.Prefix, 1)
				t.Run(op.OperationID, func(t *testing.T) {
					method, target, _ := strings.Cut(p.request, " ")
					if _, pattern := route.Handler(httptest.NewRequest(method, target, nil)); pattern == "" {
						t.Fatalf("%s is not a request of %s", p.request, path)
					}
					newSharedSite(t, server.Config{}).check(p)
				})
			}
			delete(probes, op.OperationID)
		}
	}
	same(t, "the probes of routes that are gone", len(probes), 0)
}

func TestEveryProtocolKeepsToItsCallersTenant(t *testing.T) {
	const notFound = "not_found"
	tool := func(name, arguments, own, other string) probe {
		return probe{"POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "` + name + `", "arguments": ` + arguments + `}}`, own, other}
	}
	rpc := func(method, params, own, other string) probe {
		return probe{"POST /a2a/shop", `{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": ` + params + `}`, own, other}
	}
	turn := func(fields, own, other string) probe {
		return probe{"POST /agui/shop", `{"threadId": "t", "runId": "r", ` + fields + `}`, own, other}
	}
	const answer = `{"message": {"messageId": "m", "role": "ROLE_USER", "taskId": "acme-asked", "parts": [{"text": "1"}]}}`
	site := func(t *testing.T) *sharedSite {
		protocols := a2a.Routes()
		protocols["/mcp"], protocols[agui.Pattern] = mcp.Handler(), agui.Handler()
		return newSharedSite(t, server.Config{Protocols: protocols})
	}
	for name, p := range map[string]probe{
		"MCP get":       tool("get_run", `{"run": "acme-plain"}`, "marmalade", notFound),
		"MCP cancel":    tool("cancel_run", `{"run": "acme-gated"}`, "cancelled", notFound),
		"MCP answer":    tool("answer_request", `{"request": "{request:asked}", "answer": 1}`, "acme-asked", notFound),
		"A2A get":       rpc("GetTask", `{"id": "acme-plain"}`, "marmalade", notFound),
		"A2A list":      rpc("ListTasks", `{}`, "acme-plain", `"totalSize":0`),
		"A2A cancel":    rpc("CancelTask", `{"id": "acme-gated"}`, "CANCELED", notFound),
		"A2A answer":    rpc("SendMessage", answer, "COMPLETED", notFound),
		"A2A stream":    rpc("SendStreamingMessage", answer, "COMPLETED", notFound),
		"A2A subscribe": rpc("SubscribeToTask", `{"id": "acme-plain"}`, "has ended", notFound),
		"A2A REST get":  {"GET /a2a/shop/tasks/acme-plain", "", "marmalade", notFound},
		"A2A REST list": {"GET /a2a/shop/tasks", "", "acme-plain", `"totalSize":0`},
		"AG-UI follow":  turn(`"forwardedProps": {"run": "acme-plain"}`, "marmalade", notFound),
		"AG-UI resume":  turn(`"resume": [{"interruptId": "{request:asked}", "status": "resolved", "payload": 1}]`, "RUN_FINISHED", notFound),
		// The two outsiders share a tenant, so one gets a thread of this name and the other a refusal.
		"MCP thread":   tool("desk", `{"input": "hi", "thread": "talk"}`, "Heard: marmalade, hi", ""),
		"A2A thread":   {"POST /a2a/desk/message:stream", `{"message": {"messageId": "m", "contextId": "talk", "role": "ROLE_USER", "parts": [{"text": "hi"}]}}`, "Heard: marmalade, hi", ""},
		"AG-UI thread": {"POST /agui/desk", `{"threadId": "talk", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]}`, "Heard: marmalade, hi", ""},
	} {
		t.Run(name, func(t *testing.T) { site(t).check(p) })
	}
	// Each of these names its run by a key, which is the same for every caller here.
	for name, p := range map[string]probe{
		"API":   {request: "POST /api/v1/runs", body: `{"flow": "shop", "input": {"kind": "plain"}}`},
		"MCP":   tool("shop", `{"key": "k", "input": {"kind": "plain"}}`, "", ""),
		"A2A":   rpc("SendMessage", `{"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"data": {"kind": "plain"}}]}}`, "", ""),
		"AG-UI": turn(`"forwardedProps": {"input": {"kind": "plain"}}`, "", ""),
	} {
		t.Run(name+" start", func(t *testing.T) {
			s := site(t)
			for range 2 {
				for _, who := range []http.Header{s.acme, s.globex, s.keeper, s.keeperForGlobex} {
					s.call(withHeader(who, "Idempotency-Key", "k"), p.request, p.body)
				}
			}
			started := map[string]int{}
			for run, err := range s.Engine.Runs(t.Context(), journal.RunFilter{Flow: "shop"}) {
				if !strings.HasPrefix(must(run, err).ID, "acme-") {
					started[run.Tenant]++
				}
			}
			same(t, "the runs of each tenant", fmt.Sprint(started), "map[:1 acme:1 globex:2]")
		})
	}
}

// A method that is added to Caller, and takes a context, fails this test until it is covered.
func TestACallerKeepsToItsTenantWhateverContextItIsGiven(t *testing.T) {
	callers := make(chan server.Caller, 1)
	capture := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { callers <- server.CallerOf(r.Context()) })
	s := newSharedSite(t, server.Config{Protocols: map[string]http.Handler{"/capture": capture}})
	s.want(http.StatusOK, s.globex, "GET /capture", "")
	c, request, before := <-callers, s.names.Replace("{request:gated}"), s.acmeStands()
	for _, ctx := range []context.Context{t.Context(), reins.WithTenant(t.Context(), "acme")} {
		errs := map[string]error{}
		_, errs["Get"] = c.Get(ctx, "acme-plain")
		_, errs["Latest"] = c.Latest(ctx, "acme-plain")
		_, errs["State"] = c.State(ctx, "acme-basket")
		_, errs["Wait"] = c.Wait(ctx, "acme-plain", time.Second, api.Run.AtRest)
		_, errs["Cancel"] = c.Cancel(ctx, "acme-gated", "", 0)
		_, errs["Decided"] = c.Decided(ctx, "acme-gated", "")
		_, errs["RunOf"] = c.RunOf(ctx, request)
		_, errs["Request"] = c.Request(ctx, request)
		_, errs["Approve"] = c.Approve(ctx, request, api.Verdict{}, 0)
		_, errs["Reject"] = c.Reject(ctx, request, api.Verdict{}, 0)
		_, errs["Answer"] = c.Answer(ctx, request, api.Answer{}, 0)
		for _, err := range c.Events(ctx, "acme-plain", 0, false) {
			errs["Events"] = err
		}
		errs["Parts"] = firstError(c.Parts(ctx, "acme-turn", chat.Watch{}))
		for name, err := range errs {
			if err == nil || server.ProblemOf(err).Status != http.StatusNotFound {
				t.Errorf("%s gave %v", name, err)
			}
		}
		errs["Start"], errs["Runs"], errs["KeepToOwnThread"], errs["RunID"] = nil, nil, nil, nil
		same(t, "the id for a key", c.RunID(ctx, "k"), c.RunID(reins.WithTenant(ctx, "globex"), "k"))
		same(t, "a thread with the name of acme's", c.KeepToOwnThread(ctx, "talk"), nil)
		run := must(c.Start(ctx, server.Submission{Flow: "shop", Input: []byte(`{"kind": "plain"}`)}, "", time.Minute))
		same(t, "a new run's tenant", run.Tenant, "globex")
		for row, err := range c.Runs(ctx, "shop", "") {
			same(t, "a listed run's tenant", must(row, err).Tenant, "globex")
		}
		for method := range reflect.TypeFor[server.Caller]().Methods() {
			_, covered := errs[method.Name]
			if !covered && method.Type.NumIn() > 1 && method.Type.In(1) == reflect.TypeFor[context.Context]() {
				t.Errorf("Caller.%s is not covered", method.Name)
			}
		}
	}
	same(t, "acme's runs", s.acmeStands(), before)
}

func TestOnlyTheKeeperReachesTheWholeStore(t *testing.T) {
	s := newSharedSite(t, server.Config{})
	for _, who := range []http.Header{s.acme, s.keeperForGlobex} {
		s.want(http.StatusForbidden, who, "GET /metrics", "")
	}
	s.want(http.StatusOK, s.keeper, "GET /metrics", "")
	for path, part := range map[string]string{"/runs": "acme-plain", "/requests": `"tenant":"acme"`, "/alerts": "acme-broken", "/usage?by=tenant": `"tenant":"acme"`} {
		same(t, path+" has acme's", strings.Contains(s.want(http.StatusOK, s.keeper, "GET /api/v1"+path, ""), part), true)
	}
	s.want(http.StatusOK, forTenant(s.keeper, "acme"), "GET /api/v1/runs/acme-plain", "")
	s.want(http.StatusOK, forTenant(s.acme, "acme"), "GET /api/v1/runs/acme-plain", "")
	s.want(http.StatusNotFound, forTenant(s.keeper, ""), "GET /api/v1/runs/acme-plain", "")
	s.want(http.StatusNotFound, forTenant(s.globex, ""), "GET /api/v1/runs/acme-plain", "")
	s.want(http.StatusUnprocessableEntity, forTenant(s.keeper, "a b"), "GET /api/v1/runs", "")
	s.want(http.StatusUnprocessableEntity, forTenant(s.keeperForGlobex, "acme"), "GET /api/v1/runs", "")
}

func TestANamesakeDoesNotOwnARun(t *testing.T) {
	s := newSharedSite(t, server.Config{})
	own, outsider := s.alice("acme", server.Operator), s.alice("", server.Operator)
	s.want(http.StatusCreated, forTenant(outsider, "acme"), "POST /api/v1/runs?wait=true", `{"flow": "shop", "id": "for-acme", "input": {"kind": "plain", "note": "marmalade"}}`)
	sees := func(who http.Header, run string) bool {
		return strings.Contains(s.want(http.StatusOK, who, "GET /api/v1/runs/"+run, ""), "marmalade")
	}
	same(t, "what acme's alice sees", [2]bool{sees(own, "acme-plain"), sees(own, "for-acme")}, [2]bool{true, false})
	same(t, "what the store's alice sees", [2]bool{sees(outsider, "acme-plain"), sees(outsider, "for-acme")}, [2]bool{false, true})
}

func TestASessionHasItsTokensTenant(t *testing.T) {
	s := newSharedSite(t, server.Config{})
	signIn := func(who http.Header) http.Header {
		form := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		resp := s.call(form, "POST /signin", "token="+strings.TrimPrefix(who.Get("Authorization"), "Bearer "))
		cookie, _, _ := strings.Cut(resp.header.Get("Set-Cookie"), ";")
		return http.Header{"Cookie": {cookie}}
	}
	acme, globex, keeper := signIn(s.acme), signIn(s.globex), signIn(s.keeper)
	s.want(http.StatusOK, acme, "GET /api/v1/runs/acme-plain", "")
	s.want(http.StatusNotFound, globex, "GET /api/v1/runs/acme-plain", "")
	s.want(http.StatusForbidden, forTenant(globex, "acme"), "GET /api/v1/runs/acme-plain", "")

	must(0, access.SignOut(reins.WithTenant(t.Context(), "globex"), s.Engine, "alice", reins.Decision{}))
	s.want(http.StatusUnauthorized, globex, "GET /api/v1/me", "")
	s.want(http.StatusOK, acme, "GET /api/v1/me", "")
	s.want(http.StatusOK, keeper, "GET /api/v1/me", "")
}

func TestANamesakeHasItsOwnShareOfRequests(t *testing.T) {
	s := newSharedSite(t, server.Config{Limits: server.Limits{Requests: 8}})
	for status := http.StatusOK; status == http.StatusOK; {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/api/v1/runs/acme-gated/events", nil))
		req.Header = s.acme
		resp, err := http.DefaultTransport.RoundTrip(req)
		must(0, err)
		defer func() { _ = resp.Body.Close() }()
		status = resp.StatusCode
	}
	s.want(http.StatusOK, s.globex, "GET /api/v1/me", "")
}
