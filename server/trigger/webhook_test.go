package trigger_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"pgregory.net/rapid"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/trigger"
)

func secrets(all ...string) func() ([]string, error) {
	return func() ([]string, error) { return all, nil }
}

func echo(d trigger.Delivery) (trigger.Action, error) {
	return trigger.Action{Flow: "echo", Input: d.Body}, nil
}

func echoHook(scheme trigger.Scheme, all ...string) trigger.Webhook {
	return trigger.Webhook{Name: "h", Scheme: scheme, Secrets: secrets(all...), Route: echo}
}

// An answer is what a sender gets.
type answer struct {
	Status                      int
	Run, Event, Ignored, Detail string
	Existing                    bool
}

func request(body io.Reader, headers ...string) *http.Request {
	r := httptest.NewRequest("POST", "http://localhost/hooks/h", body)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func answerTo(s http.Handler, r *http.Request) (a answer) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	if err := json.Unmarshal(w.Body.Bytes(), &a); err != nil {
		a.Detail = w.Body.String()
	}
	a.Status = w.Code
	return a
}

func post(s http.Handler, body string, headers ...string) answer {
	return answerTo(s, request(strings.NewReader(body), headers...))
}

func (st store) input(run string) string {
	return string(must(st.engine().Get(context.Background(), run)).Input)
}

// These are from stripe-node 23.4.0's generateTestHeaderString, for the time at which synctest's clock starts.
const (
	stripeEvent = `{"id":"evt_1","type":"invoice.paid","note":"é"}`
	stripeTime  = "t=946684800"
	stripeSign  = "88de56a2c4e864df778182d2cf5752cca19322a550b7154dec2440e8e8ccc450" // with whsec_test_secret
	stripeOther = "c07e7eb67967271c4a62fa8030b37da0583bed8f3455be10c9bae8b09af30624" // with whsec_other
)

// This is the test vector of Standard Webhooks' libraries.
const (
	standardSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	standardID     = "msg_p5jXN8AQM9LWM0D4loKWxJek"
	standardTime   = 1614265330
	standardBody   = `{"test": 2432232314}`
	standardSign   = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
)

// These are the second test case of RFC 2202 and of RFC 4231.
const (
	rfcKey    = "Jefe"
	rfcBody   = "what do ya want for nothing?"
	rfcSHA1   = "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"
	rfcSHA256 = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	rfcBase64 = "W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM="
	rfcSHA512 = "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea2505549758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737"
)

func TestSignatures(t *testing.T) {
	stripe := echoHook(trigger.Stripe{}, "whsec_test_secret")
	stripeSays := func(parts ...string) []string { return []string{"Stripe-Signature", strings.Join(parts, ",")} }
	standard := echoHook(trigger.Standard{}, standardSecret)
	standardSays := func(prefix, id, signature string) []string {
		return []string{prefix + "id", id, prefix + "timestamp", fmt.Sprint(standardTime), prefix + "signature", signature}
	}
	signedAt := time.Unix(standardTime, 0).Sub(time.Unix(946684800, 0))
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := echoHook(trigger.Standard{}, "whpk_"+base64.StdEncoding.EncodeToString(private.Public().(ed25519.PublicKey)))
	asymmetric := "v1a," + base64.StdEncoding.EncodeToString(ed25519.Sign(private, fmt.Appendf(nil, "%s.%d.%s", standardID, standardTime, standardBody)))
	plain := func(prefix, algorithm string) trigger.Webhook {
		return echoHook(trigger.HMAC{Header: "X-Sig", Prefix: prefix, Algorithm: algorithm}, rfcKey)
	}
	bearer := echoHook(trigger.Bearer{}, "new", "old")

	for name, c := range map[string]struct {
		hook    trigger.Webhook
		after   time.Duration
		body    string
		headers []string
		refusal string
	}{
		"stripe":                  {stripe, 5 * time.Minute, stripeEvent, stripeSays(stripeTime, "v1="+stripeSign, "v0=00"), ""},
		"stripe rolls its secret": {stripe, 0, stripeEvent, stripeSays(stripeTime, "v1="+stripeOther, "v1="+stripeSign), ""},
		"stripe's former secret":  {echoHook(trigger.Stripe{}, "whsec_new", "whsec_other"), 0, stripeEvent, stripeSays(stripeTime, "v1="+stripeOther), ""},
		"stripe, other secret":    {stripe, 0, stripeEvent, stripeSays(stripeTime, "v1="+stripeOther), "Stripe-Signature"},
		"stripe, other body":      {stripe, 0, stripeEvent + "\n", stripeSays(stripeTime, "v1="+stripeSign), "Stripe-Signature"},
		"stripe, other time":      {stripe, 0, stripeEvent, stripeSays("t=946684801", "v1="+stripeSign), "Stripe-Signature"},
		"stripe, v0":              {stripe, 0, stripeEvent, stripeSays(stripeTime, "v0="+stripeSign), "Stripe-Signature"},
		"stripe, stale":           {stripe, 301 * time.Second, stripeEvent, stripeSays(stripeTime, "v1="+stripeSign), "over 5m0s"},
		"stripe, a second time":   {stripe, time.Hour, stripeEvent, stripeSays("t=946688400", stripeTime, "v1="+stripeSign), "Stripe-Signature"},
		"stripe, tolerant":        {echoHook(trigger.Stripe{Tolerance: time.Hour}, "whsec_test_secret"), time.Hour, stripeEvent, stripeSays(stripeTime, "v1="+stripeSign), ""},
		"stripe, unsigned":        {stripe, 0, stripeEvent, nil, "missing"},

		"standard":                 {standard, signedAt, standardBody, standardSays("webhook-", standardID, standardSign), ""},
		"svix":                     {standard, signedAt, standardBody, standardSays("svix-", standardID, standardSign), ""},
		"standard, several":        {standard, signedAt, standardBody, standardSays("webhook-", standardID, "v1,AAAA "+asymmetric+" "+standardSign), ""},
		"standard, too many":       {standard, signedAt, standardBody, standardSays("webhook-", standardID, strings.Repeat("v1,AAAA ", 8)+standardSign), "over 8"},
		"standard, other id":       {standard, signedAt, standardBody, standardSays("webhook-", "msg_2", standardSign), "webhook-signature"},
		"standard, dotted id":      {standard, signedAt, standardBody, standardSays("webhook-", "a.1", standardSign), "full stop"},
		"standard, other version":  {standard, signedAt, standardBody, standardSays("webhook-", standardID, "v2"+standardSign[2:]), "webhook-signature"},
		"standard, stale":          {standard, signedAt + 301*time.Second, standardBody, standardSays("webhook-", standardID, standardSign), "over 5m0s"},
		"standard, early":          {standard, signedAt - 301*time.Second, standardBody, standardSays("webhook-", standardID, standardSign), "over 5m0s"},
		"ed25519":                  {public, signedAt, standardBody, standardSays("webhook-", standardID, standardSign+" "+asymmetric), ""},
		"ed25519, other body":      {public, signedAt, "{}", standardSays("webhook-", standardID, asymmetric), "webhook-signature"},
		"ed25519, short signature": {public, signedAt, standardBody, standardSays("webhook-", standardID, "v1a,AAAA"), "webhook-signature"},

		"hex":                 {plain("", ""), 0, rfcBody, []string{"X-Sig", rfcSHA256}, ""},
		"capitals":            {plain("", ""), 0, rfcBody, []string{"X-Sig", strings.ToUpper(rfcSHA256)}, ""},
		"base64":              {plain("", ""), 0, rfcBody, []string{"X-Sig", rfcBase64}, ""},
		"sha1":                {plain("sha1=", "sha1"), 0, rfcBody, []string{"X-Sig", "sha1=" + rfcSHA1}, ""},
		"sha512":              {plain("", "sha512"), 0, rfcBody, []string{"X-Sig", rfcSHA512}, ""},
		"a list":              {plain("v1=", ""), 0, rfcBody, []string{"X-Sig", "v1=" + stripeSign + ", v1=" + rfcSHA256}, ""},
		"a prefix with space": {plain("HMAC ", ""), 0, rfcBody, []string{"X-Sig", "HMAC " + rfcBase64}, ""},
		"no prefix":           {plain("v1=", ""), 0, rfcBody, []string{"X-Sig", rfcSHA256}, "X-Sig"},
		"a weaker algorithm":  {plain("", ""), 0, rfcBody, []string{"X-Sig", rfcSHA1}, "X-Sig"},
		"half a signature":    {plain("", ""), 0, rfcBody, []string{"X-Sig", rfcSHA256[:32]}, "X-Sig"},

		"bearer":              {bearer, 0, "{}", []string{"Authorization", "Bearer new"}, ""},
		"bearer, former":      {bearer, 0, "{}", []string{"Authorization", "bearer  old"}, ""},
		"bearer, wrong":       {bearer, 0, "{}", []string{"Authorization", "Bearer ne"}, "token"},
		"bearer, empty":       {bearer, 0, "{}", []string{"Authorization", "Bearer"}, "token"},
		"bearer, basic":       {bearer, 0, "{}", []string{"Authorization", "Basic new"}, "missing"},
		"a token's header":    {echoHook(trigger.Bearer{Header: "X-Token"}, "new"), 0, "{}", []string{"X-Token", "new"}, ""},
		"the token elsewhere": {echoHook(trigger.Bearer{Header: "X-Token"}, "new"), 0, "{}", []string{"Authorization", "Bearer new"}, "X-Token"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(c.after)
				st := newStore()
				s, stop := st.serve(c.hook)
				defer stop()
				got := post(s, c.body, c.headers...)
				status, runs := 202, 1
				if c.refusal != "" {
					status, runs = 401, 0
				}
				if got.Status != status || !strings.Contains(got.Detail, c.refusal) || len(st.reasons()) != runs {
					t.Errorf("the answer is %+v with runs %q, want %d %q", got, st.reasons(), status, c.refusal)
				}
			})
		})
	}
}

// standardHeaders signs with the makers' library.
func standardHeaders(id, body string) []string {
	now := time.Now()
	signature := must(must(standardwebhooks.NewWebhook(standardSecret)).Sign(id, now, []byte(body)))
	return []string{"webhook-id", id, "webhook-timestamp", fmt.Sprint(now.Unix()), "webhook-signature", signature}
}

func TestBodiesBecomeJSON(t *testing.T) {
	st := newStore()
	s, stop := st.serve(echoHook(trigger.Standard{}, standardSecret))
	defer stop()
	const form = "application/x-www-form-urlencoded; charset=utf-8"
	for i, c := range []struct{ contentType, body, input, refusal string }{
		{"application/json", "\uFEFF{\"a\":1}\r\n", `{"a":1}`, ""},
		{form, `{"a":"b=c"}`, `{"a":"b=c"}`, ""},
		{form, "a=x+%C3%A9&b=1&b=2&c%5B%5D=3", `{"a":"x é","b":["1","2"],"c[]":["3"]}`, ""},
		{form, "payload=%7B%22a%22%3A1%7D", `{"a":1}`, ""},
		{form, "payload=1&more=2", `{"more":"2","payload":"1"}`, ""},
		{"text/plain", "[ALERT] disk", `"[ALERT] disk"`, ""},
		{form, `{"a":`, "", "not JSON"},
		{"application/cloudevents+json", "a=1", "", "not JSON"},
		{form, "a=%zz", "", "not a form"},
		{"text/plain", "caf\xe9", "", "UTF-8"},
	} {
		got := post(s, c.body, append(standardHeaders(fmt.Sprint(i), c.body), "Content-Type", c.contentType)...)
		switch {
		case c.refusal != "":
			if got.Status != 422 || !strings.Contains(got.Detail, c.refusal) {
				t.Errorf("%+v gave %+v", c, got)
			}
		case got.Status != 202:
			t.Errorf("%+v gave %+v", c, got)
		case st.input(got.Run) != c.input:
			t.Errorf("%+v gave the input %s", c, st.input(got.Run))
		}
	}
}

func TestADeliveryIsKnownByWhatIsSigned(t *testing.T) {
	signed := func(body string, more ...string) *http.Request {
		return request(strings.NewReader(body), append(more, "X-Hub-Signature-256", sign(body))...)
	}
	token := func(body string, more ...string) *http.Request {
		return request(strings.NewReader(body), append(more, "Authorization", "Bearer "+secret)...)
	}
	standard := func(id, body string) *http.Request {
		return request(strings.NewReader(body), standardHeaders(id, body)...)
	}
	stripe := func(body string) *http.Request {
		now := fmt.Sprint(time.Now().Unix())
		return request(strings.NewReader(body), "Stripe-Signature", "t="+now+",v1="+strings.TrimPrefix(sign(now+"."+body), "sha256="))
	}
	plain, bearer := echoHook(trigger.GitHubScheme(), secret), echoHook(trigger.Bearer{}, secret)
	withID := func(w trigger.Webhook) trigger.Webhook {
		w.ID = func(d trigger.Delivery) (string, error) { return d.Header.Get("X-Id") + string(d.Body[:2]), nil }
		return w
	}
	for name, c := range map[string]struct {
		hook          trigger.Webhook
		first, second *http.Request
		status        int
	}{
		"standard, same id":    {echoHook(trigger.Standard{}, standardSecret), standard("a", "1"), standard("a", "2"), 200},
		"standard, same body":  {echoHook(trigger.Standard{}, standardSecret), standard("a", "1"), standard("b", "1"), 202},
		"stripe, same event":   {echoHook(trigger.Stripe{}, secret), stripe(`{"id":"a","pending_webhooks":2}`), stripe(`{"id":"a","pending_webhooks":1}`), 200},
		"stripe, no id":        {echoHook(trigger.Stripe{}, secret), stripe(`{"n":1}`), stripe(`{"n":2}`), 202},
		"hmac, other headers":  {plain, signed("a=1"), signed("a=1", "Idempotency-Key", "k", "Content-Type", "application/x-www-form-urlencoded"), 200},
		"hmac, other body":     {plain, signed("1"), signed("2"), 202},
		"hmac, id in the body": {withID(plain), signed("101", "X-Id", "a"), signed("102", "X-Id", "b"), 200},
		"bearer, same body":    {bearer, token("1"), token("1"), 200},
		"bearer, same key":     {bearer, token("1", "Idempotency-Key", "a"), token("2", "Idempotency-Key", "a"), 200},
		"bearer, other key":    {bearer, token("1", "Idempotency-Key", "a"), token("1", "Idempotency-Key", "b"), 202},
		"bearer, own header":   {withID(bearer), token("10", "X-Id", "a"), token("10", "X-Id", "b"), 202},
		"bearer, nothing":      {bearer, token("", "Idempotency-Key", "a"), token(""), 422},
	} {
		t.Run(name, func(t *testing.T) {
			s, stop := newStore().serve(c.hook)
			defer stop()
			first, second := answerTo(s, c.first), answerTo(s, c.second)
			if first.Status != 202 || second.Status != c.status || (first.Run == second.Run) != (c.status == 200) {
				t.Errorf("the answers are %+v and %+v, want 202 and %d", first, second, c.status)
			}
		})
	}
}

func TestARouteSeesNoCredential(t *testing.T) {
	hook := echoHook(trigger.Bearer{Header: "X-Token"}, secret)
	hook.Route = func(d trigger.Delivery) (trigger.Action, error) {
		return trigger.Action{Reason: fmt.Sprint(d.Header)}, nil
	}
	s, stop := newStore().serve(hook)
	defer stop()
	got := post(s, "{}", "X-Token", secret, "Authorization", "Basic x", "Cookie", "a=b", "X-Topic", "paid")
	if got.Status != 200 || got.Ignored != "map[X-Topic:[paid]]" {
		t.Errorf("the answer is %+v", got)
	}
}

// A watchedBody notes whether it is read.
type watchedBody struct {
	io.Reader
	read bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.read = true
	return b.Reader.Read(p)
}

func TestAStrangersBodyLeavesNoTrace(t *testing.T) {
	st := newStore()
	var log bytes.Buffer
	config := server.Config{Engine: st.engine(), Limits: server.Limits{Body: 1000}, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	s := must(trigger.NewServer(config, echoHook(trigger.GitHubScheme(), secret)))
	long := strings.Repeat("1", 1001)
	for name, c := range map[string]struct {
		body, signature string
		length          int64
		status          int
		read            bool
	}{
		"unsigned":         {"{}", "", 2, 401, false},
		"wrongly signed":   {"{}", helloSign, 2, 401, true},
		"too long":         {long, sign(long), 1001, 413, false},
		"too long, untold": {long, sign(long), -1, 413, true},
	} {
		body := &watchedBody{Reader: strings.NewReader(c.body)}
		r := request(body, "X-Hub-Signature-256", c.signature)
		r.ContentLength = c.length
		if got := answerTo(s, r); got.Status != c.status || body.read != c.read {
			t.Errorf("%s: the answer is %+v, and whether the body was read is %t", name, got, body.read)
		}
	}
	if log.Len() > 0 || st.reasons() != nil {
		t.Errorf("the runs are %q, and the log is %q", st.reasons(), &log)
	}
}

func TestTheServersOwnFaultsAskForAResend(t *testing.T) {
	var unreadable atomic.Bool
	hook := echoHook(trigger.Bearer{})
	hook.Secrets = func() ([]string, error) {
		if unreadable.Load() {
			return nil, errors.New("/private/path is gone")
		}
		return []string{secret}, nil
	}
	hook.Route = func(trigger.Delivery) (trigger.Action, error) { return trigger.Action{Flow: "private"}, nil }
	s, stop := newStore().serve(hook)
	defer stop()
	for _, gone := range []bool{false, true} {
		unreadable.Store(gone)
		if got := post(s, "{}", "Authorization", "Bearer "+secret); got.Status != 503 || strings.Contains(got.Detail, "private") {
			t.Errorf("the answer is %+v", got)
		}
	}
}

// A flakyStore fails one chosen call among those that note and find deliveries, either before or after it takes effect.
type flakyStore struct {
	journal.Store
	callsLeft *atomic.Int64
	late      *atomic.Bool
}

func (f flakyStore) Constant(ctx context.Context, name string, initial []byte) ([]byte, error) {
	if f.callsLeft.Add(-1) != 0 {
		return f.Store.Constant(ctx, name, initial)
	}
	if f.late.Load() {
		_, _ = f.Store.Constant(ctx, name, initial) // The caller is not to know how it went.
	}
	return nil, journal.ErrUnavailable
}

func TestEachDeliveryHasOneRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		st := newStore()
		flaky := flakyStore{callsLeft: new(atomic.Int64), late: new(atomic.Bool)}
		start := func() (*server.Server, func()) {
			own := flaky
			own.Store = st.Connect()
			return serveEngine(st.engineOn(own), echoHook(trigger.Standard{}, standardSecret))
		}
		var servers [2]*server.Server
		var stops [2]func()
		for i := range servers {
			servers[i], stops[i] = start()
		}
		defer func() { stops[0](); stops[1]() }()

		runs := map[string]string{}
		deliver := func(id string, copies int) {
			answers := make([]answer, copies)
			var all sync.WaitGroup
			for i := range answers {
				all.Go(func() { answers[i] = post(servers[i%2], "{}", standardHeaders(id, "{}")...) })
			}
			all.Wait()
			flaky.callsLeft.Store(0)
			for _, a := range answers {
				if a.Status == 503 {
					a = post(servers[0], "{}", standardHeaders(id, "{}")...)
				}
				known, repeat := runs[id]
				if a.Status/100 != 2 || repeat && a.Run != known {
					t.Fatalf("%s got %+v, and its run is %q", id, a, known)
				}
				runs[id] = a.Run
			}
		}
		for range rapid.IntRange(1, 6).Draw(t, "rounds") {
			if rapid.Bool().Draw(t, "restart") {
				stops[0]()
				servers[0], stops[0] = start()
			}
			flaky.late.Store(rapid.Bool().Draw(t, "late"))
			flaky.callsLeft.Store(rapid.Int64Range(0, 4).Draw(t, "failing call"))
			deliver(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "id"), rapid.IntRange(1, 4).Draw(t, "copies"))
		}
		if got := st.reasons(); len(got) != len(runs) {
			t.Fatalf("the runs are %q, for the deliveries %q", got, runs)
		}
	})
}

func TestAStoresOutageAsksForAResend(t *testing.T) {
	st := newStore()
	flaky := flakyStore{Store: st.Connect(), callsLeft: new(atomic.Int64), late: new(atomic.Bool)}
	s, stop := serveEngine(st.engineOn(flaky), echoHook(trigger.Standard{}, standardSecret))
	defer stop()
	flaky.callsLeft.Store(1)
	for _, want := range []int{503, 202, 200} {
		if got := post(s, "{}", standardHeaders("a", "{}")...); got.Status != want {
			t.Errorf("the answer is %+v, want %d", got, want)
		}
	}
}

func TestWebhooksThatAreRefused(t *testing.T) {
	named := func(name string) trigger.Webhook {
		w := echoHook(trigger.Bearer{}, secret)
		w.Name = name
		return w
	}
	github := trigger.GitHub{Flow: "echo", Events: []string{"push"}, Secret: func() (string, error) { return secret, nil }}
	for _, c := range []struct {
		want string
		bad  trigger.Webhook
	}{
		{"no secret", echoHook(trigger.Bearer{})},
		{"no secret", echoHook(trigger.Bearer{}, secret, "")},
		{"no scheme", echoHook(nil, secret)},
		{"whsec_ and a key", echoHook(trigger.Standard{}, "whsec_")},
		{"whsec_ and a key", echoHook(trigger.Standard{}, secret)},
		{"whsec_ and a key", echoHook(trigger.Standard{}, "whpk_AAAA")},
		{"an API key", echoHook(trigger.Stripe{}, "sk_test_1")},
		{"negative", echoHook(trigger.Stripe{Tolerance: -1}, secret)},
		{"name the header", echoHook(trigger.HMAC{}, secret)},
		{"name of a header", echoHook(trigger.HMAC{Header: "X-Sig:"}, secret)},
		{"md5", echoHook(trigger.HMAC{Header: "X-Sig", Algorithm: "md5"}, secret)},
		{"part of its URL", named("{any}")},
		{"/hooks/github", named("github")},
	} {
		_, err := trigger.NewServer(server.Config{Engine: newStore().engine()}, github, c.bad)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v gave %v, want %q", c.bad, err, c.want)
		}
	}
}
