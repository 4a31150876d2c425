package server_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

var plain = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("page")) })

func TestEveryRouteWithNoCredentialAndEachRole(t *testing.T) {
	const anyRole = "viewer operator lead auditor admin"
	// Each route has the kind of run that it is tried on, its body, and who may use it.
	routes := map[string]struct{ kind, body, allowed string }{
		"POST /runs":                       {"", starting("plain"), "operator admin"},
		"POST /flows/{flow}/runs":          {"", "kind: plain", "operator admin"},
		"POST /runs/{run}/cancel":          {"gated", "", "operator admin"},
		"POST /runs/{run}/resolve":         {"doubt", `{"action":"done"}`, "operator admin"},
		"POST /runs/{run}/resume":          {"doubt", "", "operator admin"},
		"POST /runs/{run}/retry":           {"broken", "", "operator admin"},
		"POST /runs/retry":                 {"broken", `{"flow":"shop","dry_run":true}`, "operator admin"},
		"POST /runs/resolve":               {"doubt", `{"flow":"shop","action":"fail"}`, "operator admin"},
		"POST /runs/resume":                {"doubt", `{"code":"in_doubt"}`, "operator admin"},
		"POST /runs/cancel":                {"gated", `{"flow":"shop"}`, "operator admin"},
		"POST /runs/migrate":               {"gated", `{"flow":"shop"}`, "operator admin"},
		"POST /events":                     {"", `{"event":"paid","key":"k","payload":1}`, "admin"},
		"GET /runs/{run}/state":            {"gated", "", "operator auditor admin"},
		"POST /requests/{request}/approve": {"gated", "", "lead admin"},
		"POST /requests/{request}/reject":  {"gated", `{"reason":"no"}`, "lead admin"},
		"POST /requests/{request}/answer":  {"asked", `{"answer":3}`, "lead admin"},
		"GET /runs":                        {"", "", anyRole},
		"GET /runs/{run}":                  {"gated", "", anyRole},
		"GET /runs/{run}/events":           {"plain", "", anyRole},
		"GET /runs/{run}/graph":            {"gated", "", anyRole},
		"GET /runs/{run}/verification":     {"gated", "", anyRole},
		"GET /runs/{run}/account":          {"gated", "", "operator auditor admin"},
		"GET /runs/{run}/step":             {"gated", "", "operator auditor admin"},
		"GET /runs/{run}/transcript":       {"gated", "", "operator auditor admin"},
		"GET /runs/{run}/export":           {"gated", "", "auditor admin"},
		"GET /runs/{run}/parts":            {"gated", "", "operator auditor admin"},
		"GET /threads":                     {"", "", "operator auditor admin"},
		"GET /threads/turns":               {"", "", "operator auditor admin"},
		"POST /threads/branches":           {"", `{"source":"marmalade","name":"{role}"}`, "operator admin"},
		"GET /requests":                    {"gated", "", anyRole},
		"GET /requests/{request}":          {"gated", "", anyRole},
		"GET /flows":                       {"", "", anyRole},
		"GET /flows/{flow}":                {"", "", anyRole},
		"GET /flows/{flow}/graph":          {"", "", anyRole},
		"GET /usage":                       {"", "", anyRole},
		"GET /alerts":                      {"", "", anyRole},
		"GET //metrics":                    {"", "", anyRole},
		"GET /me":                          {"", "", anyRole + " nobody"},
		"GET /openapi.json":                {"", "", anyRole + " nobody"},
		"GET //":                           {"", "", anyRole + " nobody"},
		"GET //app.js":                     {"", "", anyRole + " nobody"},
		"GET //healthz":                    {"", "", anyRole + " nobody none forged"},
	}
	s := newSite(t, server.Config{Console: plain, Metrics: plain})
	s.tokens["forged"] = "reins_forged"
	for path, methods := range expect[struct {
		Paths map[string]map[string]json.RawMessage
	}](s, http.StatusOK, "viewer", "GET /openapi.json", "").Paths {
		for method := range methods {
			if route := strings.ToUpper(method) + " " + strings.TrimPrefix(path, api.Prefix); routes[route].allowed == "" {
				t.Errorf("%s is not in the table", route)
			}
		}
	}
	s.send("operator", "POST /runs", `{"flow":"shop","thread":"marmalade","input":{"kind":"plain"}}`)
	for route, c := range routes {
		for _, role := range strings.Fields(anyRole + " nobody none forged") {
			fill := []string{"{flow}", "shop", "/turns", "/turns?thread=marmalade"}
			if c.kind != "" {
				run := s.start(c.kind)
				if fill = append(fill, "{run}", run.Run); len(run.Requests) > 0 {
					fill = append(fill, "{request}", run.Requests[0].ID)
				}
			}
			got := s.send(role, strings.NewReplacer(fill...).Replace(route), strings.ReplaceAll(c.body, "{role}", role))
			want := []int{http.StatusForbidden}
			if slices.Contains(strings.Fields(c.allowed), role) {
				want = []int{http.StatusOK, http.StatusCreated}
			} else if role == "none" || role == "forged" {
				want = []int{http.StatusUnauthorized}
			}
			if !slices.Contains(want, got.status) {
				t.Errorf("%s as %s gave %d, want %v: %s", route, role, got.status, want, got.body)
			}
			if role == "viewer" && strings.Contains(got.body, "marmalade") {
				t.Errorf("%s shows a viewer data: %s", route, got.body)
			}
		}
	}
}

func TestWhoSeesData(t *testing.T) {
	s := newSite(t, server.Config{})
	s.tokens["colleague"], s.tokens["finance"] = s.token("colleague", "operator"), s.token("finance", "finance")
	done, gated, parked := "GET /runs/"+s.start("plain").Run, "GET /runs/"+s.start("gated").Run, "GET /runs/"+s.start("doubt").Run
	for request, seers := range map[string]string{
		done: "operator", done + "/events": "operator", done + "/account": "operator",
		gated: "operator lead", gated + "/events?follow=false": "operator lead", "GET /requests": "lead",
		parked: "operator colleague", parked + "/events?follow=false": "operator",
	} {
		for role := range s.tokens {
			same(t, request+" shows data to "+role, strings.Contains(s.send(role, request, "").body, "marmalade"), strings.Contains(seers+" auditor admin", role))
		}
	}
}

func TestTheAuthenticatedPeopleAreRecorded(t *testing.T) {
	s := newSite(t, server.Config{})
	run := s.start("gated")
	approve := "POST /requests/" + run.Requests[0].ID + "/approve?wait=true"
	expect[api.Problem](s, http.StatusUnprocessableEntity, "lead", approve, `{"by":"someone else"}`)
	expect[api.Problem](s, http.StatusUnprocessableEntity, "lead", approve, `{"saw":"other evidence"}`)
	same(t, "the outcome", expect[api.Run](s, http.StatusOK, "lead", approve, `{"reason":"fine"}`).Outcome, "done")
	same(t, "a second decision", expect[api.Problem](s, http.StatusConflict, "admin", approve, "").Code, "decided")
	events := expect[string](s, http.StatusOK, "auditor", "GET /runs/"+run.Run+"/events", "")
	for _, want := range []string{`{"by":"operator","authenticated":true`, `{"by":"lead","authenticated":true,"roles":["lead"],"reason":"fine","saw":"` + run.Requests[0].Digest} {
		same(t, want, strings.Contains(events, want), true)
	}
}

func TestOtherSitesAndNamesAreRefused(t *testing.T) {
	s := newSite(t, server.Config{URL: "https://reins.example.com", Hosts: []string{"inner.example.com:8080"}, Console: plain})
	for _, c := range []struct {
		status  int
		request string
		headers []string
	}{
		{403, "GET /runs", []string{"Host", "other.example.com"}},
		{403, "GET /runs", []string{"Host", "localhost.example.com"}},
		{403, "GET //signin", []string{"Host", "other.example.com"}},
		{200, "GET //healthz", []string{"Host", "other.example.com"}},
		{200, "GET /runs", []string{"Host", "Reins.example.com"}},
		{200, "GET /runs", []string{"Host", "inner.example.com"}},
		{200, "GET /runs", []string{"Host", "[::1]:80"}},
		{403, "POST /runs", []string{"Origin", "https://other.example.com"}},
		{403, "POST /runs", []string{"Origin", "null"}},
		{403, "POST /runs", []string{"Origin", "http://127.0.0.1:1"}},
		{403, "POST /runs", []string{"Sec-Fetch-Site", "same-site"}},
		{403, "POST //signin", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}},
		{403, "GET /runs", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}},
		{200, "GET //", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}},
		{201, "POST /runs", []string{"Origin", s.url, "Sec-Fetch-Site", "same-origin"}},
		{201, "POST /runs", []string{"Origin", "https://reins.example.com"}},
	} {
		same(t, c.request+" "+strings.Join(c.headers, " "), s.send("admin", c.request, starting("plain"), c.headers...).status, c.status)
	}
}

func TestSessions(t *testing.T) {
	s := newSite(t, server.Config{})
	link := "GET /" + s.SignInLink("first", "admin")
	byLink, byToken := s.signIn(link, ""), s.signIn("POST //signin", "token="+s.tokens["lead"])
	same(t, "a link used again", s.signIn(link, ""), "")
	same(t, "a wrong token", s.signIn("POST //signin", "token=reins_wrong"), "")

	s.stop()
	s.boot(server.Config{})
	same(t, "by link", expect[api.Me](s, http.StatusOK, "", "GET /me", "", "Cookie", byLink).Name, "first")
	same(t, "by token", expect[api.Me](s, http.StatusOK, "", "GET /me", "", "Cookie", byToken).Name, "lead")
	expect[api.Problem](s, http.StatusUnauthorized, "", "GET /me", "", "Cookie", byLink[:len(byLink)-4]+"AAAA")

	if err := access.SignOut(t.Context(), s.engine, "First", reins.Decision{}); err != nil {
		t.Fatal(err)
	}
	expect[api.Problem](s, http.StatusUnauthorized, "", "GET /me", "", "Cookie", byLink)
	expect[api.Me](s, http.StatusOK, "", "GET /me", "", "Cookie", s.signIn("GET /"+s.SignInLink("first"), ""))
	must(access.Revoke(t.Context(), s.engine, "lead", reins.Decision{}))
	expect[api.Problem](s, http.StatusUnauthorized, "", "GET /me", "", "Cookie", byToken)
	expect[api.Problem](s, http.StatusUnauthorized, "lead", "GET /me", "")
}

func TestAFailingStoreIsNotDescribedToStrangers(t *testing.T) {
	s := newSite(t, server.Config{})
	s.tokens["forged"] = "reins_forged"
	same(t, "closing", s.engine.Journal().Store().Close(), nil)
	for _, request := range []string{"GET /runs", "GET //healthz"} {
		if got := s.send("forged", request, ""); got.status != http.StatusServiceUnavailable || strings.Contains(got.body, "closed") {
			t.Errorf("%s gave %+v", request, got)
		}
	}
}

// signIn returns the cookie that a request sets.
func (s *site) signIn(request, body string) string {
	resp := s.send("", request, body, "Content-Type", "application/x-www-form-urlencoded")
	cookie, attributes, _ := strings.Cut(resp.header.Get("Set-Cookie"), ";")
	if cookie != "" && (resp.status != http.StatusSeeOther || !strings.Contains(attributes, "HttpOnly") || strings.Contains(cookie, s.tokens["lead"])) {
		s.t.Errorf("signing in gave %+v", resp)
	}
	return cookie
}

func TestSigningOutEndsThatSessionOnEveryServer(t *testing.T) {
	s := newSite(t, server.Config{})
	form := "token=" + s.tokens["lead"]
	otherBrowser := s.signIn("POST //signin", form)
	cookies := []string{s.signIn("POST //signin", form), s.signIn("GET /"+s.SignInLink("first", "admin"), "")}
	first := s.url
	s.boot(server.Config{})
	for _, cookie := range cookies {
		expect[api.Me](s, http.StatusOK, "", "GET /me", "", "Cookie", cookie)
		expect[string](s, http.StatusSeeOther, "", "POST //signout", "", "Cookie", cookie)
	}
	second := s.url
	s.boot(server.Config{})
	for _, url := range []string{first, second, s.url} {
		s.url = url
		for _, cookie := range cookies {
			expect[api.Problem](s, http.StatusUnauthorized, "", "GET /me", "", "Cookie", cookie)
			expect[api.Problem](s, http.StatusUnauthorized, "", "GET /me", "", "Cookie", cookie+"=")
		}
		expect[api.Me](s, http.StatusOK, "", "GET /me", "", "Cookie", otherBrowser)
	}
}

// A revisedSSO signs everyone in as ana, under the settings that it names.
type revisedSSO string

func (revisedSSO) Begin(http.ResponseWriter, *http.Request) error { return nil }
func (s revisedSSO) Revision() string                             { return string(s) }
func (revisedSSO) Finish(http.ResponseWriter, *http.Request) (string, []string, error) {
	return "ana", []string{"admin"}, nil
}

func TestASessionEndsWithTheSettingsThatGaveItsRoles(t *testing.T) {
	s := newSite(t, server.Config{SSO: revisedSSO("one")})
	cookie := s.signIn("GET //signin/callback", "")
	s.boot(server.Config{SSO: revisedSSO("one")})
	expect[api.Me](s, http.StatusOK, "", "GET /me", "", "Cookie", cookie)
	for _, changed := range []server.SSO{revisedSSO("two"), nil} {
		s.boot(server.Config{SSO: changed})
		expect[api.Problem](s, http.StatusUnauthorized, "", "GET /me", "", "Cookie", cookie)
	}
}
