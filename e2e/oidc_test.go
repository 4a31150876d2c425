package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/clitest"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/oidc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type claims = map[string]any

// A person is Ana, a verified lead, but for the claims that are given. A nil one is left out.
type person struct{ token, info claims }

func (person) ID() string { return "u1" }

func (p person) Userinfo([]string) ([]byte, error) {
	info := claims{"sub": "u1"}
	maps.Copy(info, p.info)
	return json.Marshal(info)
}

func (p person) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	all := jwt.MapClaims{"email": "ana@example.com", "email_verified": true, "groups": []string{"staff", "leads"}}
	err := json.Unmarshal(must(json.Marshal(base)), &all)
	maps.Copy(all, p.token)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return all, err
}

// A site is a server, its provider and a browser.
type site struct {
	*testing.T
	provider *mockoidc.MockOIDC
	down     atomic.Bool
	engine   *reins.Engine
	flow     *reins.Flow[string, string]
	url      string
	browser  *http.Client
	log      bytes.Buffer
}

func newSite(t *testing.T, change func(*oidc.Config)) *site {
	s := &site{T: t, provider: must(mockoidc.NewServer(nil)), browser: &http.Client{Jar: must(cookiejar.New(nil))}}
	outage := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.down.Load() {
				http.Error(w, "inner detail", http.StatusBadGateway)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
	must(0, errors.Join(s.provider.AddMiddleware(outage), s.provider.Start(must(net.Listen("tcp", "127.0.0.1:0")), nil)))
	t.Cleanup(func() { _ = s.provider.Server.Close() })
	s.flow = must(reins.Build("gate", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		yes, no, late := reins.Approve(in, "approval", reins.Approval{Role: "lead", Need: reins.Need{Approvers: []string{"Ana@example.com"}}})
		end.Add("yes", yes)
		end.AddNegative("no", reins.Merge(no, late))
	}))
	s.engine = must(reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{s.flow}}))
	web := httptest.NewUnstartedServer(nil)
	s.url = "http://" + web.Listener.Addr().String()
	c := oidc.Config{
		Issuer: s.provider.Issuer(), ClientID: s.provider.ClientID, ClientSecret: func() (string, error) { return s.provider.ClientSecret, nil }, URL: s.url,
		Groups: map[string][]string{"leads": {"lead", "viewer"}}, People: map[string][]string{"BEN@example.com": {"auditor"}},
		Log: slog.New(slog.NewTextHandler(&s.log, nil)),
	}
	if change != nil {
		change(&c)
	}
	web.Config.Handler = must(server.New(server.Config{Engine: s.engine, URL: s.url, SSO: must(oidc.New(c))}))
	web.Start()
	t.Cleanup(web.Close)
	return s
}

func (s *site) send(method, address string) (page string) {
	resp, err := s.browser.Do(must(http.NewRequestWithContext(s.Context(), method, address, nil)))
	if err != nil {
		s.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	return string(must(io.ReadAll(resp.Body)))
}

// begin goes as far as the provider's answer, and returns the addresses of the question and the answer.
func (s *site) begin(who person) (asked, callback *url.URL) {
	s.provider.QueueUser(who)
	s.browser.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path != "/signin/callback" {
			asked = r.URL
			return nil
		}
		callback = r.URL
		return http.ErrUseLastResponse
	}
	page := s.send("GET", s.url+"/signin/sso")
	if s.browser.CheckRedirect = nil; callback == nil {
		s.Fatalf("the browser did not come back: %s", page)
	}
	return asked, callback
}

// me returns the browser's name, roles and tenant, or "".
func (s *site) me() string {
	var me api.Me
	must(0, json.Unmarshal([]byte(s.send("GET", s.url+"/api/v1/me")), &me))
	return strings.TrimSpace(me.Name + " " + strings.Join(me.Roles, " ") + " " + me.Tenant)
}

func (s *site) expectRefusal(page, why string) {
	s.Helper()
	if me := s.me(); me != "" || !strings.Contains(html.UnescapeString(page)+s.log.String(), why) {
		s.Errorf("signed in as %q; want a refusal with %q, and got:\n%s\n%s", me, why, page, &s.log)
	}
}

func TestWhoeverSignsInIsTheRecordedApprover(t *testing.T) {
	s := newSite(t, nil)
	asked, callback := s.begin(person{})
	if q := asked.Query(); q.Get("code_challenge_method") != "S256" || q.Get("code_challenge") == "" || q.Get("scope") != "openid email profile groups" {
		t.Errorf("the provider was asked %v", q)
	}
	s.send("GET", callback.String())
	res, _ := s.flow.Run(t.Context(), s.engine, "x", nil)
	reply := s.send("POST", s.url+"/api/v1/requests/"+res.Requests[0].ID+"/approve?wait=true")
	for e, err := range s.engine.Events(t.Context(), res.Run, reins.Watch{}) {
		if d := must(e, err).Decision; e.Kind == reins.RequestClosed && d.By == "ana@example.com" && d.Authenticated && slices.Equal(d.Roles, []string{"lead", "viewer"}) {
			return
		}
	}
	t.Errorf("Ana's approval is not recorded: %s", reply)
}

func TestClaims(t *testing.T) {
	const ana = "ana@example.com lead viewer"
	trusting := func(c *oidc.Config) { c.TrustEmail = true }
	byTenant := func(c *oidc.Config) { c.TenantClaim = "org.id" }
	for name, c := range map[string]struct {
		token, info claims
		change      func(*oidc.Config)
		is, refusal string
	}{
		"by person, in any case": {token: claims{"email": "ben@example.com"}, is: "ben@example.com auditor lead viewer"},
		"one group, as text":     {token: claims{"groups": "leads", "email_verified": "true"}, is: ana},
		"nested groups": {token: claims{"realm": claims{"roles": []string{"leads"}}, "groups": nil},
			change: func(c *oidc.Config) { c.GroupsClaim = "realm.roles" }, is: ana},
		"another name": {token: claims{"upn": "a.r", "email_verified": false}, change: func(c *oidc.Config) { c.NameClaim = "upn" }, is: "a.r lead viewer"},
		"a thin token": {token: claims{"email_verified": nil, "groups": nil},
			info: claims{"email": "ana@example.com", "email_verified": true, "groups": []string{"leads"}}, is: ana},
		"unsaid and trusted":   {token: claims{"email_verified": nil}, change: trusting, is: ana},
		"a tenant":             {token: claims{"org": claims{"id": "acme"}}, change: byTenant, is: ana + " acme"},
		"a tenant in UserInfo": {info: claims{"org": claims{"id": "acme"}}, change: byTenant, is: ana + " acme"},

		"no tenant":       {change: byTenant, refusal: `no "org.id" claim`},
		"several tenants": {token: claims{"org": claims{"id": []string{"acme", "globex"}}}, change: byTenant, refusal: `no "org.id" claim`},
		"an unfit tenant": {token: claims{"org": claims{"id": "a/b"}}, change: byTenant, refusal: "must be up to 64"},

		"unverified":             {token: claims{"email_verified": false}, refusal: "has not verified ana@example.com"},
		"unverified and trusted": {token: claims{"email_verified": "false"}, change: trusting, refusal: "has not verified"},
		"unsaid":                 {token: claims{"email_verified": nil}, refusal: "does not say whether"},
		"said of another address": {token: claims{"email_verified": nil}, info: claims{"email": "eve@example.com", "email_verified": true},
			refusal: "does not say whether"},
		"said of no address":   {token: claims{"email": nil}, info: claims{"email": "ana@example.com"}, refusal: "does not say whether"},
		"said of someone else": {token: claims{"groups": nil}, info: claims{"sub": "u2", "groups": "leads"}, refusal: "about someone else"},
		"no name":              {token: claims{"email": nil}, refusal: `no "email" claim`},
		"a look-alike":         {token: claims{"email": "аna@example.com"}, refusal: "ASCII"},
		"no role":              {token: claims{"groups": []any{"admin", "Leads", claims{}}, "roles": "admin"}, refusal: "ana@example.com has no role on this server;"},
		"no groups":            {token: claims{"groups": nil}, refusal: `gave no "groups" claim`},
		"wrong nonce":          {token: claims{"nonce": "other"}, refusal: "nonce"},
		"no nonce":             {token: claims{"nonce": nil}, refusal: "nonce"},
		"wrong audience":       {token: claims{"aud": "other"}, refusal: "expected audience"},
		"wrong issuer":         {token: claims{"iss": "https://other.example.com"}, refusal: "different provider"},
		"expired":              {token: claims{"exp": time.Now().Add(-time.Minute).Unix()}, refusal: "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.change)
			_, callback := s.begin(person{c.token, c.info})
			if page := s.send("GET", callback.String()); c.refusal != "" {
				s.expectRefusal(page, c.refusal)
			} else if me := s.me(); me != c.is {
				t.Errorf("signed in as %q, want %q: %s%s", me, c.is, page, &s.log)
			}
		})
	}
}

func TestATokenThatWasIssuedToAnotherClientIsRefused(t *testing.T) {
	s := newSite(t, nil)
	_, callback := s.begin(person{token: claims{"aud": []string{"other", s.provider.ClientID}, "azp": "other"}})
	s.expectRefusal(s.send("GET", callback.String()), "several audiences")
}

func with(u *url.URL, pairs ...string) string {
	changed, query := *u, u.Query()
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	changed.RawQuery = query.Encode()
	return changed.String()
}

func TestACallbackCountsOnceAndOnlyInItsOwnBrowser(t *testing.T) {
	const stray = "was not begun in this browser"
	s := newSite(t, nil)
	_, callback := s.begin(person{})
	_, otherTab := s.begin(person{})
	for _, state := range []string{"", "wrong", callback.Query().Get("state") + "x"} {
		s.expectRefusal(s.send("GET", with(callback, "state", state)), stray)
	}
	own, held := s.browser.Jar, s.browser.Jar.Cookies(callback)
	s.browser.Jar = must(cookiejar.New(nil))
	s.expectRefusal(s.send("GET", callback.String()), stray)

	s.browser.Jar = own
	if s.send("GET", callback.String()); s.me() == "" {
		t.Fatal("its own browser is refused")
	}
	s.send("POST", s.url+"/signout")
	s.expectRefusal(s.send("GET", callback.String()), stray)
	own.SetCookies(callback, held)
	s.expectRefusal(s.send("GET", callback.String()), "invalid_grant")

	_, third := s.begin(person{})
	s.expectRefusal(s.send("GET", with(third, "code", otherTab.Query().Get("code"))), "code verifier")
}

func TestTheProvidersWordsStayText(t *testing.T) {
	s := newSite(t, nil)
	_, callback := s.begin(person{})
	if page := s.send("GET", with(callback, "state", "x", "error", "call-this-number")); strings.Contains(page, "call-this-number") {
		t.Errorf("a link can put words on the page: %s", page)
	}
	page := s.send("GET", with(callback, "error", "access_denied", "error_description", "<script>alert(1)</script>"))
	if s.expectRefusal(page, "access_denied <script>alert(1)</script>"); strings.Contains(page, "<script>alert") {
		t.Errorf("the page has the provider's markup: %s", page)
	}
}

func TestASecretThatTheProviderRepeatsIsNotShownOrLogged(t *testing.T) {
	s := newSite(t, func(c *oidc.Config) { c.ClientSecret = func() (string, error) { return "canary-secret", nil } })
	_, callback := s.begin(person{})
	page := s.send("GET", callback.String())
	if s.expectRefusal(page, "invalid_client"); strings.Contains(page+s.log.String(), "canary") || !strings.Contains(s.log.String(), "***") {
		t.Errorf("the page and the log are:\n%s\n%s", page, &s.log)
	}
}

func TestSignInWorksOnceTheProviderIsBack(t *testing.T) {
	s := newSite(t, nil)
	s.down.Store(true)
	page := s.send("GET", s.url+"/signin/sso")
	if s.expectRefusal(page, "cannot be reached"); strings.Contains(page, "inner detail") {
		t.Errorf("the page has the cause: %s", page)
	}
	s.down.Store(false)
	s.provider.QueueUser(person{})
	if page := s.send("GET", strings.Replace(s.url, "127.0.0.1", "localhost", 1)+"/signin/sso"); s.me() == "" {
		t.Errorf("a sign-in begun under another name failed: %s", page)
	}
}

func TestAnEndpointInTheClearIsRefused(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		own := "http://" + r.Host
		_ = json.NewEncoder(w).Encode(claims{"issuer": own, "authorization_endpoint": own, "jwks_uri": own, "token_endpoint": "http://id.example.com/token"})
	}))
	defer issuer.Close()
	s := newSite(t, func(c *oidc.Config) { c.Issuer = issuer.URL })
	s.expectRefusal(s.send("GET", s.url+"/signin/sso"), "token_endpoint must use https")
}

func TestBadConfigurations(t *testing.T) {
	roles := map[string][]string{"ana": {"viewer"}}
	for want, c := range map[string]oidc.Config{
		"the issuer must use https":       {Issuer: "http://id.example.com", People: roles},
		"the issuer must be like":         {Issuer: "id.example.com", People: roles},
		"the server's URL must use https": {URL: "http://reins.example.com", People: roles},
		"nobody could sign in":            {},
		`the role "release manager"`:      {Groups: map[string][]string{"Leads (EU)": {"release manager"}}},
		`the person "*@example.com"`:      {People: map[string][]string{"*@example.com": {"viewer"}}},
		`"leads" is given no role`:        {Groups: map[string][]string{"leads": nil}},
	} {
		c.Issuer, c.URL, c.ClientID = cmp.Or(c.Issuer, "https://id.example.com"), cmp.Or(c.URL, "https://reins.example.com"), "reins"
		if _, err := oidc.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestTheSettingsGiveAServerSingleSignOn(t *testing.T) {
	t.Parallel()
	d := clitest.NewDesk(t, "")
	provider, err := mockoidc.Run()
	d.Must(err)
	defer func() { _ = provider.Server.Close() }()
	settings := fmt.Sprintf("server:\n  oidc:\n    issuer: %s\n    client_id: %q\n    groups: {design: viewer}\n    people: {jane.doe@example.com: [operator]}\n    client_secret: ",
		provider.Issuer(), provider.ClientID)
	d.Write("reins.yaml", settings+"canary")
	if text := d.Transcript("serve --listen :0", "server.oidc.client_secret: a secret does not belong", "exit 1"); strings.Contains(text, "canary") {
		t.Errorf("the secret was printed: %s", text)
	}
	d.Write("secret", provider.ClientSecret)
	d.Write("reins.yaml", settings+"file:secret")
	s := serve(d)
	jar, err := cookiejar.New(nil)
	d.Must(err)
	var page []byte
	for _, path := range []string{"/signin/sso", "/api/v1/me"} {
		resp, err := (&http.Client{Jar: jar}).Get(s.URL + path)
		d.Must(err)
		page, _ = io.ReadAll(resp.Body)
		d.Must(resp.Body.Close())
	}
	var me api.Me
	if d.Must(json.Unmarshal(page, &me)); fmt.Sprint(me.Name, me.Roles) != "jane.doe@example.com[operator viewer]" {
		t.Errorf("signed in as %s\n%s", page, clitest.ReadLog(s.LogPath))
	}
}
