package host

import (
	"context"
	"errors"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/flows/outbox"
	"github.com/reins/reins/internal/host/notice"
	"github.com/reins/reins/internal/host/store"
	"github.com/reins/reins/retention"
)

// A Home is a process's open store, with the engine and the notices on it.
type Home struct {
	*reins.Engine
	Store   *store.Store
	Notices *notice.Notifier
}

// Open returns the process's home. Only a command that starts runs should create a
// store. To the others, a store that does not exist is empty.
func (h *Host) Open(ctx context.Context, create bool) (*Home, error) {
	return h.openWith(func() (*store.Store, error) { return h.Stores.Open(ctx, create) })
}

// OpenExisting is [Host.Open] for a command that needs the store's own key.
func (h *Host) OpenExisting(ctx context.Context) (*Home, error) {
	home, err := h.Open(ctx, false)
	if err != nil {
		return nil, err
	}
	return home, home.Store.MustExist()
}

// Opened returns the home if it has been opened, and otherwise nil.
func (h *Host) Opened() *Home { return h.home }

func (h *Host) openWith(open func() (*store.Store, error)) (*Home, error) {
	if h.home != nil {
		return h.home, nil
	}
	config := reins.Config{Log: h.Log, Restore: h.restore, Observe: h.observe, Need: h.need}
	for _, flow := range h.Flows.compiled {
		conn, err := h.connectBare(flow)
		if err != nil {
			return nil, err
		}
		config.Flows = append(config.Flows, conn.Versions()...)
	}
	s, err := open()
	if err != nil {
		return nil, err
	}
	config.Journal = s.Journal
	newEngine := reins.NewEngine
	if s.Cluster != nil {
		newEngine, config.Queued = s.Cluster.NewEngine, h.Mode == Node
	}
	engine, err := newEngine(config)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	notices := notice.Config{Engine: engine, Store: s.Store, Settings: h.Settings, Program: h.options.Program, Tell: h.options.Tell, Alerted: h.countAlert}
	if h.Mode != Command {
		notices.Log = h.Log
	}
	h.home = &Home{Engine: engine, Store: s, Notices: notice.New(notices)}
	return h.home, nil
}

func (h *Host) observe(ctx context.Context, p reins.Progress) {
	h.home.Notices.Observe(ctx, p)
	if exporter := h.Telemetry(); exporter != nil {
		exporter.Observe(ctx, p)
	}
}

// Authenticate returns the token that has a secret. It leaves the store closed, since
// the command may need the store to itself.
func (h *Host) Authenticate(ctx context.Context, secret string) (access.Token, error) {
	home, err := h.Open(ctx, false)
	if err != nil {
		return access.Token{}, err
	}
	token, err := access.Authenticate(ctx, home.Engine, secret)
	h.home = nil
	return token, errors.Join(err, home.Store.Close())
}

// CopyStore moves the home's own store into a database.
func (h *Host) CopyStore(ctx context.Context, to *store.Database, damaged func(error)) (store.Copy, error) {
	from, err := h.openWith(func() (*store.Store, error) { return h.Stores.OpenHome(ctx, false) })
	if err == nil {
		err = from.Store.MustExist()
	}
	if err != nil {
		return store.Copy{}, err
	}
	return h.Stores.Copy(ctx, from.Store, from.Engine, to, damaged)
}

// Keeper returns what erases and holds the open home's runs, with their outbox files.
func (h *Host) Keeper() *retention.Keeper {
	s := h.home.Store
	files := func(visit func(path, run string) error) error { return outbox.Walk(s.Dir, visit) }
	return retention.New(s.Journal, files).WithSpent(notice.NoticeAct, h.home.Notices.IsSpent).WithSources(func(e reins.Event) (runs []string) {
		for _, flow := range h.options.Kits { // A hidden one counts too, since its runs may be in the store.
			if flow.Copies != nil {
				runs = append(runs, flow.Copies(e)...)
			}
		}
		return runs
	})
}
