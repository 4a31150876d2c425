package host

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/flows/outbox"
	"github.com/reins/reins/flows/stock"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
	"github.com/reins/reins/prompt"
)

// listedFlows returns the flows in the files and folders that the settings list.
func listedFlows(s *settings.File) ([]Flow, error) {
	return settings.Memo(s, "flow files", func() ([]Flow, error) {
		var paths []string
		for _, path := range s.FlowFiles {
			paths = append(paths, s.Resolve(path))
		}
		flows, err := findFlowFiles(paths)
		if err != nil {
			return nil, s.Errorf("flow_files", "%v", err)
		}
		return flows, nil
	})
}

// findFlowFiles reads no more of a file than its flow's name, until the flow is needed.
func findFlowFiles(paths []string) (found []Flow, _ error) {
	for _, path := range paths {
		files, err := flowFilesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			flow := fileFlow(file)
			if i := slices.IndexFunc(found, named(flow.Name)); i < 0 {
				found = append(found, flow)
			} else if !sameFile(found[i].File, file) {
				return nil, fmt.Errorf("%s and %s both have the flow %q; rename one", found[i].File, file, flow.Name)
			}
		}
	}
	return found, nil
}

// flowFilesAt returns a file, or the flow files in a folder. It leaves out the subflows
// and children of others, since to start one would skip what comes before it.
func flowFilesAt(path string) (files []string, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		_, err = textfile.Read(path, 0) // Its error is worded for people.
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	var subflows []string
	for _, entry := range entries {
		if file := filepath.Join(path, entry.Name()); inputs.IsFlowFile(entry.Name()) {
			_, used := flowfile.Peek(file)
			files = append(files, file)
			subflows = append(subflows, used...)
		}
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		return slices.ContainsFunc(subflows, func(subflow string) bool { return sameFile(subflow, file) })
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder has no file named like NAME.flow.yaml, other than subflows", path)
	}
	return files, err
}

func sameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

// fileFlow offers the flow in a file, as the file is when the flow is first needed.
func fileFlow(path string) Flow {
	var mu sync.Mutex
	var source json.RawMessage
	name, _ := flowfile.Peek(path)
	return Flow{Flow: kit.Flow{Name: name}, File: path, connect: func(env *environment) (Connection, error) {
		mu.Lock()
		defer mu.Unlock()
		if source == nil {
			plain := *env
			plain.settings, plain.Bindings = env.host.Settings.None(), map[string]string{} // No folder then replaces a prompt.
			flow, err := plain.buildFile(name, nil, path)
			if err != nil {
				return Connection{}, err
			}
			source = flow.Source
		}
		return env.connectFile(name, source, path)
	}}
}

// storedFlow is the flow whose source a run's journal holds.
func storedFlow(run *reins.Info) Flow {
	return Flow{Flow: kit.Flow{Name: run.Flow}, connect: func(env *environment) (Connection, error) {
		return env.connectFile(run.Flow, run.Source, "")
	}}
}

func (e *environment) connectFile(name string, source json.RawMessage, path string) (Connection, error) {
	flow, err := e.buildFile(name, source, path)
	if err != nil {
		return Connection{}, err
	}
	conn := Connection{Setup: kit.Setup{
		Flow:  flow,
		Live:  func() string { return flow.Live },
		Ready: func() error { return e.checkFile(flow) },
		Read: func(file kit.Source) (kit.Input, error) {
			value, err := flow.ReadInput(file.Name, file.Data)
			return kit.Input{Value: value}, err
		},
	}}
	if flow.TakesText() {
		conn.Extensions = []string{".txt", ".md", ".eml", ".json", ".jsonl"}
	} else if flow.TakesFile() {
		conn.Extensions = append(inputs.MediaExtensions(), ".json", ".jsonl")
	}
	return conn, nil
}

// checkFile keeps a run that lacks a secret or a program from starting or going on,
// so that it does not fail part of the way through. Stubbed effects need neither.
func (e *environment) checkFile(flow *flowfile.Flow) error {
	switch {
	case e.Purpose == kit.Fork, e.Purpose.Evaluates(), e.Recorded[bindForkEffects] == effectsStubbed:
		return nil
	case e.Purpose == kit.Inspect:
		return flow.Ready()
	}
	err := flow.Ready()
	for _, ref := range flow.Secrets {
		_, unread := e.host.Settings.Resolver().Resolve(context.Background(), ref)
		err = errors.Join(err, unread)
	}
	return err
}

// bindStepModel begins the binding of each model that a file's steps name. It is stored.
const bindStepModel = "step_model."

// buildFile builds a flow from its source or, with none, from the file at path. With
// no path the source is a stored run's, whose prompts stay as they are.
func (e *environment) buildFile(name string, source json.RawMessage, path string) (flow *flowfile.Flow, err error) {
	h := e.host
	cacheable := true // The flow depends on no more of the settings than the cache's key has.
	o := flowfile.Options{
		Steps:   slices.Concat(stock.Steps(outbox.Box{Home: e.Home, Flow: name}), h.options.Steps),
		Secrets: h.Settings.Resolver(), Withhold: e.Withheld(), Presidio: e.Analyzer(),
		Servers: share(&h.resources, "mcp servers", func() *flowfile.Servers { return new(flowfile.Servers) }),
		Model: func(name string) (model.Model, error) {
			cacheable = false
			return e.models(e.Bindings).Named(bindStepModel+name, name)
		},
	}
	if e.fault != nil {
		return nil, e.fault
	}
	if prompts, _ := e.settings.PromptFolder(); prompts != nil && path != "" { // Host.Prompts reports its faults.
		cacheable = false
		o.Prompt = func(own *prompt.File) *prompt.File { return prompts.Inspect(own).File }
	}
	key := func(source json.RawMessage) [sha256.Size]byte {
		return sha256.Sum256(fmt.Append(nil, e.Home, o.Withhold, o.Presidio, string(source)))
	}
	if flow := h.built.get(key(source)); flow != nil && cacheable {
		return flow, nil
	}
	if source == nil {
		flow, err = o.Load(path)
	} else {
		flow, err = o.FromSource(source)
	}
	if err == nil && cacheable {
		h.built.put(key(flow.Source), flow)
	}
	return flow, err
}

// builtFlows keeps the flows that were last built from files.
type builtFlows struct {
	mu    sync.Mutex
	flows map[[sha256.Size]byte]*flowfile.Flow
}

func (b *builtFlows) get(key [sha256.Size]byte) *flowfile.Flow {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.flows[key]
}

func (b *builtFlows) put(key [sha256.Size]byte, flow *flowfile.Flow) {
	const most = 64
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.flows == nil || len(b.flows) == most {
		b.flows = map[[sha256.Size]byte]*flowfile.Flow{}
	}
	b.flows[key] = flow
}
