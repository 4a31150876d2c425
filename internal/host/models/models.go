// Package models gives runs the models that the settings name, and binds each to its
// server so that a stored run goes on with the models that it started with.
package models

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/provider"
)

// These bindings are stored.
const (
	bindServer   = "model_server"
	bindFallback = "fallback_model"
	// serverSuffix ends the binding that holds the server of any model but the run's own.
	serverSuffix = "." + bindServer
)

// IsBinding reports whether a binding is one that [Run.Main] makes.
func IsBinding(name string) bool {
	return name == bindServer || name == bindFallback || name == bindFallback+serverSuffix
}

// A Run makes the models of one run.
type Run struct {
	Clients  *Clients
	Settings *settings.File
	// Recorded are the bindings of a stored run, and nil for a new one.
	Recorded map[string]string
	// Bindings gets those of the models that are made.
	Bindings map[string]string
}

// Main returns the run's own model, with its fallback. It needs no key until the model is called.
func (r Run) Main(name string) (model.Model, error) { return r.withFallback(name, bindServer) }

// Choose is [Run.Main] for a run that is about to start. It refuses the run if any
// of the models that have been bound lacks a key.
func (r Run) Choose(name string) (model.Model, error) {
	m, err := r.Main(name)
	if err != nil {
		return nil, err
	}
	names := []string{name}
	for _, binding := range slices.Sorted(maps.Keys(r.Bindings)) {
		if owner, ok := strings.CutSuffix(binding, serverSuffix); ok {
			names = append(names, r.Bindings[owner])
		}
	}
	for _, name := range names {
		if err := checkKey(r.Settings, name); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Step returns a step's own model, or nil if it has none, and binds it. A stored run
// gets the model that it recorded, whatever name is. A missing key is no error here,
// since [Run.Choose] reports it before a run starts.
func (r Run) Step(binding, name string) (model.Model, error) {
	name = r.pin(binding, name)
	if name == "" {
		return nil, nil
	}
	return r.withFallback(name, binding+serverSuffix)
}

// Named is [Run.Step] for a model that a flow's own text names. A stored run that has not
// recorded it is moving to a new version of that text, and gets it as a new run would.
func (r Run) Named(binding, name string) (model.Model, error) {
	if r.Recorded != nil && r.Recorded[binding] == "" {
		server, err := provider.Server(name, environment(r.Settings))
		if err != nil && name != model.Offline.Name() {
			return nil, err
		}
		r.Recorded = maps.Clone(r.Recorded)
		r.Recorded[binding], r.Recorded[binding+serverSuffix] = name, server
	}
	return r.Step(binding, name)
}

// Judge returns a model with no fallback, so that one model gives every verdict.
func (r Run) Judge(name string) (model.Model, error) {
	if name == model.Offline.Name() {
		return model.Offline, nil
	}
	if err := cmp.Or(checkKey(r.Settings, name), r.Settings.CheckModels()); err != nil {
		return nil, err
	}
	return r.open(name, bindServer, nil)
}

// pin returns and binds what a stored run recorded, or else the present value.
func (r Run) pin(binding, present string) string {
	value := strings.TrimSpace(present)
	if r.Recorded != nil {
		value = r.Recorded[binding]
	}
	if value != "" {
		r.Bindings[binding] = value
	}
	return value
}

func (r Run) withFallback(name, serverBinding string) (model.Model, error) {
	if err := r.Settings.CheckModels(); err != nil {
		return nil, err
	}
	if name == model.Offline.Name() {
		return model.Offline, nil
	}
	second := r.pin(bindFallback, r.Settings.FallbackModel)
	if second == "" {
		return r.open(name, serverBinding, nil)
	}
	fallback, err := r.open(second, bindFallback+serverSuffix, nil)
	if err != nil {
		return nil, r.Settings.Errorf("fallback_model", "%v", err)
	}
	if second == name {
		fallback = nil
	}
	return r.open(name, serverBinding, fallback)
}

func (r Run) open(name, serverBinding string, fallback model.Model) (model.Model, error) {
	env := environment(r.Settings)
	present, err := provider.Server(name, env)
	if err != nil {
		return nil, err
	}
	server := r.pin(serverBinding, present)
	r.Bindings[serverBinding] = server // Even an empty one is bound, so that Choose finds it.
	if _, err := r.Clients.get(name, server, env); err != nil {
		return nil, err
	}
	options, err := r.Settings.ModelOptions(name)
	if err != nil {
		return nil, err
	}
	options.Fallback = fallback
	return model.Manage(keyedModel{clients: r.Clients, settings: r.Settings, name: name, server: server}, options), nil
}
