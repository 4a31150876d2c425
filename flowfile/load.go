package flowfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile/internal/data"
	"github.com/reins/reins/flowfile/internal/diag"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
	"github.com/reins/reins/pii/presidio"
	"github.com/reins/reins/prompt"
	"github.com/reins/reins/secret"
)

// MaxSteps is the most steps in a flow. The steps of a subflow count at each use.
const MaxSteps = 10_000

const (
	maxFileSize = 1 << 20
	maxFiles    = 200
	maxArms     = 1000
)

// A Value is any JSON value: a flow's input or output. encoding/json reads and writes it.
type Value = data.Value

// JSON returns the value that a text of JSON holds.
func JSON(text string) Value { return data.Raw([]byte(text)) }

// A Fault is a cause at a line and column of a file. A file's faults are joined into one error.
type Fault = diag.Fault

// Options are what a program offers to its files. The zero value works.
type Options struct {
	// Steps are those that a file may name with "go".
	Steps []Step
	// Secrets reads a file's references when a step needs them. Nil means the defaults.
	Secrets *secret.Resolver
	// Withhold names further variables of the environment that commands do not inherit.
	Withhold []string
	// Servers keeps the connections to MCP servers. With none, each call makes its own.
	Servers *Servers
	// Model returns the model that a step names. With none, that is a fault.
	Model func(name string) (model.Model, error)
	// Presidio, if it has a URL, finds more personal data for the steps that mask.
	Presidio presidio.Analyzer
	// Prompt, if set, may give another file for a prompt. That one is then part of the source.
	Prompt func(own *prompt.File) *prompt.File
}

// A Flow is one that a file defines.
type Flow struct {
	*reins.Flow[Value, Value]
	About string
	// Source is all that it was built from, for [Options.FromSource].
	Source json.RawMessage
	// Live says how it can change the real world, and is "" if it cannot.
	Live string
	// Secrets are those that it, its subflows and its children refer to.
	Secrets []secret.Ref

	input, output *data.Type
	outcomes      []string
	negative      []string // These outcomes are negative.
	renews        bool
	steps         int
	unique        func(Value) (string, error)
	uniqueFor     time.Duration
	checkLimit    func(Value) error
	programs      map[program]bool
}

// A source is the files of a flow, by their paths from Dir. It is stored.
type source struct {
	Format  int               `json:"format"`
	Dir     string            `json:"dir"`
	Main    string            `json:"main"`
	Files   map[string]string `json:"files"`
	Prompts map[string][]byte `json:"prompts,omitempty"` // They are kept byte for byte, as they are signed.
}

const sourceFormat = 1

// A loader loads one flow, with its subflows, children and prompts.
type loader struct {
	Options
	source
	faults   diag.List
	shown    string                               // This is Dir as the caller named it, for messages.
	onDisk   bool                                 // A file that the source lacks is read from the disk.
	built    map[string]*Flow                     // The entry is nil for a file that has faults.
	opening  []string                             // These files are being loaded, and each runs the next.
	refs     map[string][]string                  // It has the flow files and prompts that each file names.
	runFiles map[string]string                    // It has the main file and those of children, by their flows' names.
	children map[string]*reins.Flow[Value, Value] // It has the flows of children, by their files.
	live     string
	secrets  []secret.Ref
	programs map[program]bool
}

// Load builds the flow in a file. The error has every fault, each a [Fault].
func (o Options) Load(file string) (*Flow, error) {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return nil, err
	}
	l := &loader{Options: o, shown: filepath.Dir(file), onDisk: true}
	l.source = source{Format: sourceFormat, Dir: dir, Main: filepath.Base(file), Files: map[string]string{}, Prompts: map[string][]byte{}}
	return l.load()
}

// FromSource builds a flow again from its [Flow.Source], and reads no file.
func (o Options) FromSource(stored json.RawMessage) (*Flow, error) {
	l := &loader{Options: o}
	if err := json.Unmarshal(stored, &l.source); err != nil || l.Format != sourceFormat {
		return nil, errors.New("the flow's source is not one that this release reads")
	}
	l.shown = l.Dir
	if l.Prompts == nil {
		l.Prompts = map[string][]byte{}
	}
	return l.load()
}

// Restore is a [reins.Config.Restore] that gives a run the flow it started on.
// A run of a flow that is written in Go gets the engine's.
func (o Options) Restore(_ context.Context, run *reins.Info) (reins.Setup, error) {
	setup := reins.Setup{Bindings: run.Bindings}
	if run.Source == nil {
		return setup, nil
	}
	o.Prompt = nil
	flow, err := o.FromSource(run.Source)
	if err == nil {
		setup.Flows = []reins.AnyFlow{flow}
	}
	return setup, err
}

func (l *loader) load() (*Flow, error) {
	l.Secrets = cmp.Or(l.Secrets, new(secret.Resolver))
	l.built = map[string]*Flow{}
	l.refs, l.runFiles = map[string][]string{}, map[string]string{}
	l.children = map[string]*reins.Flow[Value, Value]{}
	l.programs = map[program]bool{}
	flow, err := l.flow(l.Main)
	err = cmp.Or(err, l.faults.Err())
	if err != nil {
		return nil, err
	}
	flow.Live, flow.Secrets, flow.programs = l.live, l.secrets, l.programs
	flow.Source = l.encode()
	flow.Flow = flow.runnable(flow.Source)
	return flow, nil
}

func (s source) encode() json.RawMessage {
	text, _ := json.Marshal(s) // It holds only texts, so it encodes.
	return text
}

// runnable returns the flow with what it needs to have runs of its own.
func (f *Flow) runnable(source json.RawMessage) *reins.Flow[Value, Value] {
	return f.Defined(reins.Definition[Value]{
		Source:       source,
		InputSchema:  f.input.Schema(),
		OutputSchema: f.output.Schema(),
		Admit:        f.admit,
		Unique:       f.unique,
	}).UniqueFor(f.uniqueFor)
}

// childFlow returns the flow that a file has as a child. Its source is that file and what
// it refers to, so a child's run says what it was built from as any other does.
func (l *loader) childFlow(name string) *reins.Flow[Value, Value] {
	if l.children[name] == nil {
		own := source{Format: sourceFormat, Dir: l.Dir, Main: name, Files: map[string]string{}, Prompts: map[string][]byte{}}
		l.gather(own, name)
		l.children[name] = l.built[name].runnable(own.encode())
	}
	return l.children[name]
}

// gather adds a file that has been loaded to a source, with all that it refers to.
func (l *loader) gather(into source, name string) {
	if text, ok := l.Prompts[name]; ok {
		into.Prompts[name] = text
	}
	text, isFlow := l.Files[name]
	if _, gathered := into.Files[name]; gathered || !isFlow {
		return
	}
	into.Files[name] = text
	for _, ref := range l.refs[name] {
		l.gather(into, ref)
	}
}

// noteRef notes that the file which is being loaded refers to another.
func (l *loader) noteRef(name string) {
	if len(l.opening) > 0 {
		from := l.opening[len(l.opening)-1]
		l.refs[from] = append(l.refs[from], name)
	}
}

// flow loads the flow in a file. It returns nil and no error for a file whose faults it
// has reported.
func (l *loader) flow(name string) (*Flow, error) {
	if slices.Contains(l.opening, name) {
		return nil, fmt.Errorf("a flow cannot run itself: %s runs %s; to go on with another input, use renew", strings.Join(l.opening, " runs "), name)
	}
	l.noteRef(name)
	if flow, ok := l.built[name]; ok {
		return flow, nil
	}
	if len(l.built)+len(l.opening) >= maxFiles {
		return nil, fmt.Errorf("a flow has at most %d files", maxFiles)
	}
	file := &diag.File{List: &l.faults, Name: pathOf(l.shown, name), Short: name}
	text, ok := l.Files[name]
	if !ok && !l.onDisk {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	if !ok {
		read, err := textfile.Read(file.Name, maxFileSize)
		if err != nil {
			return nil, err
		}
		text = string(read)
		l.Files[name] = text
	}
	file.Lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	l.opening = append(l.opening, name)
	flow, err := compile(l, file, []byte(text))
	l.opening = l.opening[:len(l.opening)-1]
	l.built[name] = flow
	return flow, err
}

// pathOf returns the path of a file whose name is absolute, or relative to dir.
func pathOf(dir, name string) string {
	name = filepath.FromSlash(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// relativeTo returns the name of a file that another refers to.
func relativeTo(file, ref string) string {
	ref = strings.ReplaceAll(ref, `\`, "/")
	if filepath.IsAbs(filepath.FromSlash(ref)) {
		return ref
	}
	return path.Join(path.Dir(file), ref)
}

// prompt loads a prompt file and adds it, or the program's replacement for it, to the
// source.
func (l *loader) prompt(name string) (*prompt.File, error) {
	l.noteRef(name)
	shown := pathOf(l.shown, name)
	text, ok := l.Prompts[name]
	if !ok && !l.onDisk {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	if !ok {
		var err error
		text, err = textfile.ReadBytes(shown, prompt.MaxFile)
		if err != nil {
			return nil, err
		}
	}
	file, err := prompt.Parse(shown, string(text))
	if err != nil {
		return nil, err
	}
	if l.Prompt != nil {
		file = cmp.Or(l.Prompt(file), file)
	}
	l.Prompts[name] = []byte(file.Source())
	return file, nil
}

// ReadInput returns the input in the text of a file. It is YAML or JSON, in which
// a bare 2.10 is text where the flow wants text. For a flow whose input is a
// text, any file but a .json or .jsonl one is that text.
func (f *Flow) ReadInput(name string, text []byte) (json.RawMessage, error) {
	isJSON := strings.HasPrefix(strings.ToLower(filepath.Ext(name)), ".json") || bytes.HasPrefix(text, []byte(`"`)) && json.Valid(text)
	var value data.Value
	switch {
	case f.input.Kind == data.String && !isJSON && len(bytes.TrimSpace(text)) > 0:
		value = data.Native(string(text))
	case json.Valid(text):
		if err := textfile.CheckJSON(name, text); err != nil {
			return nil, textfile.Named(name, err)
		}
		value = data.Raw(text)
	default:
		n, err := textfile.Parse(name, text)
		if err != nil {
			return nil, textfile.Named(name, err)
		}
		value = data.Read(n, f.input)
	}
	value, err := value.As(f.input, data.Exactly)
	if err != nil {
		return nil, textfile.Named(name, err)
	}
	return value.MarshalJSON()
}

// TakesFile reports whether the flow's input is a picture or a PDF.
func (f *Flow) TakesFile() bool { return f.input.IsFile() }

// TakesText reports whether the flow's input is a text.
func (f *Flow) TakesText() bool { return f.input.Kind == data.String }
