package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reins/reins/internal/loopback"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

const (
	// maxSilence is how long a server may send nothing. A stream has a heartbeat every 15 seconds.
	maxSilence = time.Minute
	// maxReply is the size of the largest reply or event.
	maxReply = 1 << 30
)

// A Client calls one server as one caller. Once its fields are set, it is safe for concurrent use.
// A call under reins.WithTenant acts for that tenant.
type Client struct {
	// Patience is how long a call goes on trying after its first failure. Zero means two minutes.
	// A server that has never answered, and takes no connection, gets one try.
	Patience time.Duration
	// Retrying, if set, is told of each call's first failure that it will try again after.
	Retrying func(cause error)

	base     string
	token    string
	http     *http.Client
	answered atomic.Bool
}

// New returns a client of the server at an address, which must be https unless it
// is on loopback. Its error repeats neither the token nor a password in the address.
func New(address, token string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	token = strings.TrimSpace(token)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the server's URL must be like https://reins.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the server's URL must have no user, password, query or fragment")
	case loopback.Exposed(u):
		return nil, fmt.Errorf("%s is not loopback, so http would send the token in the clear; use https", u.Hostname())
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("the token must be one word of ASCII")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: maxSilence}
	return &Client{
		base: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), api.Prefix), token: token,
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// String returns the server's URL.
func (c *Client) String() string { return c.base }

// Close closes the connections that are not in use.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// A call is one operation, which may take several requests.
type call struct {
	method, path string
	query        url.Values
	header       http.Header
	body         []byte
	once         bool // it must not be sent again if it may have arrived
	slow         bool // the server answers only when its run pauses

	unsure bool // a request may have arrived, and no reply came
}

func get(path string, query url.Values) *call {
	return &call{method: http.MethodGet, path: path, query: query}
}

func post(path string, query url.Values, body any) (*call, error) {
	text, err := plainjson.Line(body) // An answer is stored as it was written.
	return &call{method: http.MethodPost, path: path, query: query, header: http.Header{"Content-Type": {"application/json"}}, body: text}, err
}

// pathOf returns the path of a run, request or flow. No name can lead out of it.
func pathOf(kind, name string) string {
	if name == "" || name == "." || name == ".." {
		name = `"` + name + `"` // The quoted name names nothing.
	}
	return "/" + kind + "/" + url.PathEscape(name)
}

// params takes names and values in turn, and leaves out those that are empty.
func params(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// send makes one request, and has read take the body of a success.
func (c *Client) send(ctx context.Context, k *call, read func(status int, body io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("it has been silent for %s", maxSilence)) })
	defer watchdog.Stop()
	target := strings.TrimSuffix(c.base+api.Prefix+k.path+"?"+k.query.Encode(), "?")
	req, err := http.NewRequestWithContext(ctx, k.method, target, nil)
	if err != nil {
		return err
	}
	var body io.Reader = bytes.NewReader(k.body)
	if k.slow {
		watchdog.Stop()
	} else {
		body = watched{Reader: body, watchdog: watchdog}
	}
	if len(k.body) > 0 { // With no GetBody, the transport cannot send the request again unseen.
		req.Body, req.ContentLength = io.NopCloser(body), int64(len(k.body))
	}
	if k.header != nil {
		req.Header = k.header.Clone()
	}
	if tenant, bounded := journal.TenantOf(ctx); bounded {
		req.Header.Set(api.TenantHeader, tenant)
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	if err != nil {
		return c.noResponse(err)
	}
	defer func() { _ = resp.Body.Close() }() // The body has only been read.
	c.answered.Store(true)
	if resp.StatusCode >= 300 {
		return c.refusal(resp)
	}
	return read(resp.StatusCode, watched{Reader: resp.Body, watchdog: watchdog})
}

// A watched reader postpones its watchdog for as long as bytes move.
type watched struct {
	io.Reader
	watchdog *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(maxSilence)
	return w.Reader.Read(p)
}

// fetch returns the body of a call's reply.
func (c *Client) fetch(ctx context.Context, k *call) (data []byte, _ error) {
	retries := c.newRetries()
	for {
		err := c.send(ctx, k, func(_ int, body io.Reader) (err error) {
			data, err = io.ReadAll(io.LimitReader(body, maxReply+1))
			if err != nil {
				return c.connectionLost(err)
			}
			if len(data) > maxReply {
				return fmt.Errorf("the reply from %s is over the limit of %d MiB", c, maxReply>>20)
			}
			return nil
		})
		if t, ok := errors.AsType[*transient](err); ok && t.arrived {
			k.unsure = true
			if k.once {
				return nil, err
			}
		}
		if err == nil {
			return data, nil
		}
		if err := retries.pause(ctx, err); err != nil {
			return nil, err
		}
	}
}

func fetchJSON[T any](ctx context.Context, c *Client, k *call) (value T, _ error) {
	data, err := c.fetch(ctx, k)
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = c.notReinsError()
	}
	return value, err
}

func (c *Client) patience() time.Duration { return cmp.Or(c.Patience, 2*time.Minute) }

func (c *Client) notReinsError() error {
	return fmt.Errorf("the reply from %s is not that of a Reins server", c)
}
