// Package host is what the command line and the server share. A [Host] opens the
// store, builds each flow under the settings, starts runs, and gives a stored run the
// setup that it started with. It parses no flag and prints no result.
//
// A start goes from [Host.Connect] through [Host.Prepare] to [Launcher.Start].
package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host/models"
	"github.com/reins/reins/internal/host/store"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/sibling"
)

// hooks are the engine's for the packages of this module. They hold no state.
var hooks = reins.Internal(sibling.Key{})

// A Mode is the kind of process that a host is.
type Mode uint8

const (
	// Command does one thing for a person or a script, and exits.
	Command Mode = iota
	// Server advances runs for its callers, and logs where a command would print.
	Server
	// Node is a Server that, in a cluster, shares all runs with the other nodes.
	Node
)

// Options are what a process was given.
type Options struct {
	Program string // the command's name, for hints
	Getenv  func(string) string
	Stderr  io.Writer
	Tell    func(format string, args ...any) // It shows a person one line.

	Flows []reins.AnyFlow // the program's own, which hold their own connections
	Kits  []kit.Flow      // the program's own first; an earlier one hides a later of its name
	Steps []flowfile.Step

	// These are the flags of the same names. An environment variable stands in for an empty one.
	Home, Store, Config, Model string
	// Isolated keeps the working folder's settings and any telemetry collector out, for the demo.
	Isolated bool
}

// A Host is one process's view of its settings, flows and store. It opens nothing
// until it is needed, and must be closed.
type Host struct {
	// Mode must be set before the store is opened or a flow is connected.
	Mode Mode
	// AcceptChanges says that a person is accepting a parked run's changed setup.
	AcceptChanges bool

	Settings *settings.Source
	Stores   store.Locator
	Flows    *Catalog
	Log      *slog.Logger

	options   Options
	clients   models.Clients
	built     builtFlows
	resources resources
	home      *Home // It is nil until the store is opened.
}

// New returns a host that has read and opened nothing.
func New(o Options) *Host {
	h := &Host{options: o, Flows: newCatalog(o.Flows, o.Kits), Log: slog.New(slog.NewTextHandler(o.Stderr, nil))}
	h.Settings = settings.NewSource(settings.Options{Path: o.Config, Isolated: o.Isolated, Getenv: o.Getenv, Sections: h.Flows.sections})
	h.Stores = store.Locator{Home: o.Home, URL: o.Store, Settings: h.Settings, Program: o.Program, Tell: o.Tell, Log: h.Log}
	return h
}

// Close waits for notices, and then closes the flows' connections and the store.
func (h *Host) Close(ctx context.Context) error {
	if h.home == nil {
		return h.resources.close()
	}
	h.home.Notices.Finish(ctx)
	return errors.Join(h.resources.close(), h.home.Store.Close())
}

// NamedModel returns the model that is named for new runs, or "".
func (h *Host) NamedModel(s *settings.File) string {
	return strings.TrimSpace(cmp.Or(h.options.Model, h.options.Getenv("REINS_MODEL"), s.Model))
}

// resources are the connections that all of a process's runs share.
type resources struct {
	mu    sync.Mutex
	byKey map[string]io.Closer
}

// share returns the resource that has a key, which is opened the first time.
func share[T io.Closer](r *resources, key string, open func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey == nil {
		r.byKey = map[string]io.Closer{}
	}
	if r.byKey[key] == nil {
		r.byKey[key] = open()
	}
	return r.byKey[key].(T)
}

func (r *resources) close() (err error) {
	r.mu.Lock()
	all := r.byKey
	r.byKey = nil
	r.mu.Unlock()
	for _, resource := range all {
		err = errors.Join(err, resource.Close())
	}
	return err
}
