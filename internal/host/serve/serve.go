// Package serve assembles a server from a host and its settings: the listener, the
// flows that callers can start, the triggers, the protocols and the periodic work.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/cluster"
	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/a2a"
	"github.com/reins/reins/server/agui"
	"github.com/reins/reins/server/console"
	"github.com/reins/reins/server/mcp"
	"github.com/reins/reins/server/trigger"
)

// A service is a server at work.
type service struct {
	host   *host.Host
	home   *host.Home
	path   string // of its settings, or "" if it has none
	server *server.Server
	offers map[string]*offer // by flow
	// folders are what the paths in schedules' inputs are relative to, by trigger.
	folders map[string]string

	unreadable atomic.Value // why the settings were last found to be so
}

// newService checks the settings, and returns the part of the configuration that every
// server has. It does not open the store.
func newService(h *host.Host, mode host.Mode) (sv *service, s *settings.File, c server.Config, err error) {
	h.Mode = mode
	s, err = h.Settings.Own()
	if err != nil {
		return nil, nil, c, err
	}
	h.Settings.Remember(s)
	sv = &service{host: h, path: s.Path(), offers: map[string]*offer{}, folders: map[string]string{}}
	c.Log, c.Migrator = h.Log, sv.migrator
	c.Limits, err = limits(s)
	_, remindErr := s.RemindBefore()
	_, budgetErr := s.RunBudget()
	_, retentionErr := h.Retention(s)
	err = errors.Join(err, remindErr, budgetErr, checkInputs(s), h.CheckControls(s), retentionErr, checkCluster(h, s))
	if err == nil {
		c.Flows, err = sv.offerFlows(s)
	}
	return sv, s, c, err
}

// current returns the server's settings as they now are or, with an error, as they
// were last read. The error's cause may quote them, so it goes to the log and not to a caller.
func (sv *service) current() (*settings.File, error) {
	s, err := sv.host.Settings.Latest(sv.path)
	if err == nil {
		return s, nil
	}
	before := sv.unreadable.Swap(err.Error())
	if before != err.Error() {
		sv.host.Log.Error("the settings cannot be read, so no run starts until they are mended", "error", err)
	}
	return s, reins.Errorf(host.ErrSettings, "the server's settings cannot be read; its log says why")
}

// migrator is the server's [server.Config.Migrator].
func (sv *service) migrator(order bulk.Order, model, convert string) (_ server.MigrateFunc, err error) {
	m := &host.Migrator{Host: sv.host, Order: order, Model: model}
	if convert == "" {
		return m.Migrate, nil
	}
	m.Conversions, err = host.ParseConversions("convert", []byte(convert))
	if err != nil {
		return nil, reins.Errorf(reins.ErrInvalid, "%v", err)
	}
	return m.Migrate, nil
}

// A Greeting says where a server is listening.
type Greeting struct {
	URL    string `json:"url"`
	Listen string `json:"listen"`
	// SignIn is a link that signs one browser in. There is one until somebody has a token.
	SignIn string `json:"signin_url,omitempty"`
}

// HTTP serves the API, the console and the protocols. It calls ready once it is
// listening, and returns when ctx has ended and the server has drained.
func HTTP(ctx context.Context, h *host.Host, listen string, ready func(Greeting)) error {
	sv, s, config, err := newService(h, host.Node)
	if err != nil {
		return err
	}
	end, err := newEndpoint(s, listen)
	if err == nil {
		err = end.loadCertificate(s)
	}
	if err != nil {
		return err
	}
	triggers, err := sv.configure(ctx, s, &config)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", end.address)
	if err != nil {
		return fmt.Errorf("%w; name another address with --listen", err)
	}
	defer func() { _ = listener.Close() }() // The HTTP server has closed it, if that began.
	g := Greeting{URL: end.url(listener.Addr().(*net.TCPAddr)), Listen: listener.Addr().String()}
	config.URL, config.Hosts = g.URL, end.hosts
	config.SSO, err = signOn(s, g.URL, true)
	if err != nil {
		return err
	}
	sv.server, err = trigger.NewServer(config, triggers...)
	if err != nil {
		return err
	}
	tokens, err := access.List(ctx, config.Engine)
	if err != nil {
		return err
	}
	if config.SSO == nil && !slices.ContainsFunc(tokens, func(t access.Token) bool { return t.Valid() == nil }) {
		g.SignIn = g.URL + sv.server.SignInLink("admin", reins.AdminRole)
	}
	ready(g)
	return sv.listen(ctx, listener, end.tls)
}

// configure adds what a server on HTTP has. It opens the store only once the settings have passed.
func (sv *service) configure(ctx context.Context, s *settings.File, c *server.Config) ([]trigger.Trigger, error) {
	triggers, polls, err := sv.triggers(s)
	if err != nil {
		return nil, err
	}
	c.Metrics = sv.host.Telemetry().Metrics
	if c.Metrics == nil {
		return nil, errors.New("/metrics could not be set up")
	}
	c.Prepare = func(ctx context.Context, h http.Header) context.Context {
		return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(h))
	}
	c.Console = console.Handler()
	c.Protocols = map[string]http.Handler{"/mcp": mcp.Handler(), agui.Pattern: agui.Handler()}
	maps.Copy(c.Protocols, a2a.Routes())

	sv.home, err = sv.host.Open(ctx, true)
	if err != nil {
		return nil, err
	}
	c.Engine = sv.home.Engine
	c.Tasks = append(sv.chores(), polls...)
	if shared := sv.home.Store.Cluster; shared != nil {
		c.Tasks = append(c.Tasks, server.Task{Name: "clearing erased runs from the outbox", Local: true, Next: server.Every(time.Hour), Do: sv.clearOutbox})
		c.Node, err = shared.NewNode(c.Engine, cluster.Limits{Runs: cmp.Or(s.Cluster.Runs, min(c.Limits.Runs, dispatch.MostRuns)), Flows: s.Cluster.Flows})
	}
	return triggers, err
}

// listen keeps the listener open during the drain, so that callers get their runs.
func (sv *service) listen(ctx context.Context, listener net.Listener, secure *tls.Config) error {
	// ReadTimeout ends with the body. A WriteTimeout would cut off streams and waits.
	web := &http.Server{
		Handler: sv.server, TLSConfig: secure, ErrorLog: slog.NewLogLogger(sv.host.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		// Bodies that wait for memory are left unread. They must not use up the window
		// that their connection's other streams need.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReceiveBufferPerStream: 256 << 10, MaxReceiveBufferPerConnection: 100 * 256 << 10},
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		defer stop()
		if secure != nil {
			served <- web.ServeTLS(listener, "", "")
		} else {
			served <- web.Serve(listener)
		}
	}()
	sv.server.Run(ctx)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if web.Shutdown(last) != nil {
		_ = web.Close() // Only clients that have stalled are left.
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// MCP offers the flows as tools to the one client at the other end of in and out. It
// listens on no port and fires no trigger, and returns when the input has ended.
func MCP(ctx context.Context, h *host.Host, client reins.Decision, in io.Reader, out io.Writer) error {
	sv, _, config, err := newService(h, host.Server)
	if err != nil {
		return err
	}
	sv.home, err = h.Open(ctx, true)
	if err != nil {
		return err
	}
	config.Engine = sv.home.Engine
	if sv.home.Store.Cluster != nil {
		config.Node = idleNode{}
	}
	sv.server, err = server.New(config)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { sv.server.Run(ctx) })
	// A line that is too long ends the session, so an input somewhat over the limit still gets its refusal.
	return mcp.Serve(ctx, sv.server.LocalAgent(client), in, out, 2*sv.server.Limits().Body)
}

// An idleNode leaves a cluster's other runs and periodic work to its servers.
type idleNode struct{}

func (idleNode) Repeat(string, func(time.Time) time.Time, func(context.Context, time.Time) error) {}
func (idleNode) Run(ctx context.Context, _ time.Duration)                                         { <-ctx.Done() }
