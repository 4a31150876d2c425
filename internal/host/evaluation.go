package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins/reins/eval"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
)

// An Evaluation connects a flow under the user's settings, less their destinations, in
// a home that is thrown away. It must be closed.
type Evaluation struct {
	Settings *settings.File

	host    *Host
	flow    Flow
	purpose kit.Purpose
	scratch string
}

// Evaluate begins an evaluation of a flow, on the user's cases or on the flow's own.
func (h *Host) Evaluate(flow Flow, ownCases bool) (e *Evaluation, err error) {
	e = &Evaluation{host: h, flow: flow, purpose: kit.Evaluate}
	e.Settings, err = h.Settings.Own()
	if err == nil {
		e.scratch, err = os.MkdirTemp("", "reins-eval-")
	}
	if err != nil {
		return nil, err
	}
	if ownCases {
		e.purpose = kit.EvaluateOwnCases
	}
	if ownCases && flow.Samples != nil {
		if err := os.CopyFS(filepath.Join(e.scratch, "samples"), flow.Samples); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

// Close removes the home, once any search index in it is closed.
func (e *Evaluation) Close() error {
	return errors.Join(e.host.resources.close(), os.RemoveAll(e.scratch))
}

// Subject returns the flow on a model, with the prompts of a folder. An empty model
// means offline, and an empty folder means the settings' own.
func (e *Evaluation) Subject(modelName, prompts string) (_ eval.Subject, _ Connection, err error) {
	s := e.Settings
	if prompts != "" {
		own := s.Prompts.Dir
		defer func() { s.Prompts.Dir = own }()
		s.Prompts.Dir, err = filepath.Abs(prompts)
	}
	if err != nil {
		return eval.Subject{}, Connection{}, err
	}
	conn, err := e.host.connect(e.flow, Request{Purpose: e.purpose, Settings: s, Model: cmp.Or(modelName, model.Offline.Name()), home: e.scratch})
	if err != nil {
		return eval.Subject{}, conn, err
	}
	l := &Launcher{Connection: conn, host: e.host}
	err = l.equip(false)
	budget, budgetErr := s.RunBudget()
	digests, _, digestErr := PromptDigests(s, conn.Flow)
	return eval.Subject{
		Flow: conn.Flow, Model: l.options.Model, Budget: budget, Context: l.prompts.Context, Prompts: digests,
		Unreal: e.flow.Evaluation.Unreal, PoorAnswers: e.flow.Evaluation.PoorAnswers,
	}, conn, cmp.Or(err, l.Warning, budgetErr, digestErr)
}

// Judge returns the model that applies rubrics. An empty name means offline.
func (e *Evaluation) Judge(name string) (model.Model, error) {
	return e.host.newModels(e.Settings, map[string]string{}).Judge(cmp.Or(name, model.Offline.Name()))
}

// ReadCases reads each case's input as "run" would. Its paths are relative to the file of cases.
func (c Connection) ReadCases(cases []eval.Case, path string) error {
	const mostFaults = 20
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	var faults []error
	read := func(where string, input []byte, file string) (json.RawMessage, []byte) {
		var in kit.Input
		source, err := c.sourceOf(input, file, folder)
		if err == nil {
			in, err = c.Read(source)
		}
		if err != nil && len(faults) < mostFaults {
			faults = append(faults, fmt.Errorf("%s: %w", where, err))
		}
		return in.Value, source.Data
	}
	for i, one := range cases {
		if one.Turns == nil {
			cases[i].Resolve(read(one.Where, one.Input, one.File))
		}
		for j, turn := range one.Turns {
			if turn.Input != nil || turn.File != "" {
				one.Turns[j].Resolve(read(fmt.Sprintf("%s: turn %d", one.Where, j+1), turn.Input, turn.File))
			}
		}
	}
	return errors.Join(faults...)
}

func (c Connection) sourceOf(input []byte, file, folder string) (source kit.Source, err error) {
	if file == "" {
		return kit.Source{Name: "input", Data: input, Folder: folder}, nil
	}
	source.Name = kit.Env{Dir: folder}.Path(filepath.FromSlash(file))
	source.Folder = filepath.Dir(source.Name)
	if c.Inputs.Mail {
		source.Data, err = inputs.ReadMail(source.Name)
	} else {
		source.Data, err = textfile.Read(source.Name, inputs.MaxSize)
	}
	return source, err
}
