// Package settings reads reins.yaml. A [Source] finds and caches the files of one
// process, and a [File] gives each setting as the type that its user needs.
//
// Reading a file checks only its form. A value is checked when it is asked for, so a
// mistake in one part does not stop a command that needs another.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/design"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
)

// A File is the content of a settings file. [Source.None] stands for no file.
type File struct {
	source *Source
	path   string      // absolute
	stat   fs.FileInfo // as it was just before it was read
	memos  sync.Map

	FallbackModel     string                        `yaml:"fallback_model"`
	Models            map[string]Model              `yaml:"models"`
	Retention         map[string]string             `yaml:"retention"` // by flow
	RemoveErasedAfter string                        `yaml:"remove_erased_after"`
	APIKeys           kit.References                `yaml:"api_keys"` // by provider
	Prompts           Prompts                       `yaml:"prompts"`
	Approvals         Approvals                     `yaml:"approvals"`
	CostCentres       map[string]CostCentre         `yaml:"cost_centres"`
	Alerts            Alerts                        `yaml:"alerts"`
	Evaluations       map[string]EvaluationPin      `yaml:"evaluations"` // by flow
	FineTuned         map[string]FineTuned          `yaml:"fine_tuned"`  // by model
	Design            map[string]design.Declaration `yaml:"design"`      // by flow
	Contracts         map[string]Contract           `yaml:"contracts"`
	FlowFiles         textfile.List                 `yaml:"flow_files"`

	// These three are always the process's own, and never a run's.
	Store     string  `yaml:"store"`
	MasterKey string  `yaml:"master_key"`
	Cluster   Cluster `yaml:"cluster"`

	Model    string   `yaml:"model"`
	BaseURL  string   `yaml:"base_url"`
	Budget   Budget   `yaml:"budget"`
	Server   Server   `yaml:"server"`
	Presidio Presidio `yaml:"presidio"`
	Flows    Sections `yaml:"flows"`
}

// Presidio is the server that helps to mask personal data.
type Presidio struct {
	URL      string   `yaml:"url"`
	Language string   `yaml:"language"`
	MinScore float64  `yaml:"min_score"`
	Entities []string `yaml:"entities"`
}

// Path returns the file's absolute path, or "" if there is no file.
func (f *File) Path() string { return f.path }

// Dir returns the folder that commands run in and that paths are relative to.
func (f *File) Dir() string {
	if f.path == "" {
		return ""
	}
	return filepath.Dir(f.path)
}

// Resolve returns the path that a setting holds.
func (f *File) Resolve(path string) string { return kit.Env{Dir: f.Dir()}.Path(path) }

// SameReading reports whether two values come from one reading of a file.
func (f *File) SameReading(other *File) bool { return f.stat == other.stat }

// isPipe reports whether the file can be read only once.
func (f *File) isPipe() bool { return f.stat != nil && !f.stat.Mode().IsRegular() }

// edited reports whether the file is no longer as it was read.
func (f *File) edited() bool {
	if f.path == "" || f.isPipe() {
		return false
	}
	now, err := os.Stat(f.path)
	return err != nil || !os.SameFile(now, f.stat) || now.Size() != f.stat.Size() || !now.ModTime().Equal(f.stat.ModTime())
}

// Errorf returns an error that names the file and a setting in it.
func (f *File) Errorf(setting, format string, args ...any) error {
	return errors.New(strings.TrimPrefix(fmt.Sprintf("%s: %s: %s", f.path, setting, fmt.Sprintf(format, args...)), ": "))
}

// Duration parses an optional setting, which must be above zero if it is set.
func (f *File) Duration(setting, text string) (time.Duration, error) {
	d, err := textfile.ParseDuration(text)
	if text != "" && err != nil {
		return 0, f.Errorf(setting, "%v", err)
	}
	return d, nil
}

// dollars parses an optional setting, which must be above zero if it is set.
func (f *File) dollars(setting, text string) (model.Money, error) {
	amount, err := model.ParseMoney(text)
	if text != "" && (err != nil || amount <= 0) {
		return 0, f.Errorf(setting, "%q is not an amount above zero, such as 0.50", text)
	}
	return amount, nil
}

// Memo returns what compute gives, which is called once for each reading of a file and each key.
func Memo[T any](f *File, key string, compute func() (T, error)) (T, error) {
	once, found := f.memos.Load(key)
	if !found {
		once, _ = f.memos.LoadOrStore(key, sync.OnceValues(compute))
	}
	return once.(func() (T, error))()
}

// InlineJSON is a value that the settings give in YAML and that is used as JSON.
type InlineJSON json.RawMessage

// UnmarshalYAML implements [yaml.Unmarshaler].
func (j *InlineJSON) UnmarshalYAML(n *yaml.Node) error { return j.convert("the input", n) }

func (j *InlineJSON) convert(name string, n *yaml.Node) error {
	text, err := yaml.Marshal(n)
	if err == nil {
		text, err = textfile.ToJSON(name, text)
	}
	*j = text
	return err
}
