package reins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/journal"
)

// A Flow is a checked graph from [Build]. It never changes, and serves any
// number of runs at once.
type Flow[In, Out any] struct{ flowDef }

type flowDef struct {
	name        string
	version     int
	graph       *graph.Graph
	shape       []byte
	keys        map[string]*keyDef
	in, out     reflect.Type
	checker     func() (func(json.RawMessage) error, error) // It checks input against its type's schema.
	describe    func(output any) string
	live        bool
	usesModel   bool
	converses   bool // A step adds the user's message to the thread.
	overlap     Overlap
	hasRace     bool
	derivations derivations
	needsStore  *graph.Node
	asks        []namedNeed
	children    []*flowDef // They are the flows that its runs can start, at any depth.
	takeover    *takeover  // It is nil unless the flow has [Flow.Migrates].
	unique      func(input any) (string, error)
	uniqueFor   time.Duration                           // 0 means for good
	checkRepeat func(holder *Info, input encoded) error // Nil means that the inputs must be equal.
	limit       *limitDef
	limitsSteps bool
	definition
}

// AnyFlow is a [Flow] of any types.
type AnyFlow interface {
	Name() string
	Version() int
	// Shape returns the graph as each run's journal stores it.
	Shape() json.RawMessage
	// InputSchema returns the JSON Schema of a run's input.
	InputSchema() (json.RawMessage, error)
	// OutputSchema returns that of its output.
	OutputSchema() (json.RawMessage, error)
	// Rules returns the flow's rules and those of its subflows, in words.
	Rules() []string
	// UsesModel reports whether a run can reach a step that calls a model.
	UsesModel() bool
	// ModelSteps describes those steps.
	ModelSteps() []ModelStep
	// UniqueOf returns the name that [Flow.UniqueBy] gives an input, or "" for a flow without one.
	UniqueOf(input json.RawMessage) (string, error)
	// NameExpired reports whether a run's hold on its unique name has expired. See [Flow.UniqueFor].
	NameExpired(holder *Info) bool
	// Repeats returns nil if a run that holds an input's unique name answers for
	// that input, and otherwise [ErrUniqueTaken]. See [Flow.CheckRepeats].
	Repeats(holder *Info, input json.RawMessage) error

	def() *flowDef
}

func (f *Flow[In, Out]) def() *flowDef {
	if f == nil {
		return nil
	}
	return &f.flowDef
}

// Name returns the flow's name.
func (f *Flow[In, Out]) Name() string { return f.name }

// Version returns the flow's version.
func (f *Flow[In, Out]) Version() int { return f.version }

// Shape implements [AnyFlow].
func (f *Flow[In, Out]) Shape() json.RawMessage { return bytes.Clone(f.shape) }

// InputSchema implements [AnyFlow].
func (f *Flow[In, Out]) InputSchema() (json.RawMessage, error) { return schemaOf(f.in, f.inSchema) }

// OutputSchema implements [AnyFlow].
func (f *Flow[In, Out]) OutputSchema() (json.RawMessage, error) { return schemaOf(f.out, f.outSchema) }

func schemaOf(t reflect.Type, defined json.RawMessage) (json.RawMessage, error) {
	if defined != nil {
		return bytes.Clone(defined), nil
	}
	return schema.For(t)
}

func checkerOf(t reflect.Type) func() (func(json.RawMessage) error, error) {
	return sync.OnceValues(func() (func(json.RawMessage) error, error) {
		of, err := schema.For(t)
		if err != nil {
			return nil, err
		}
		return schema.Checker(of)
	})
}

// UsesModel implements [AnyFlow].
func (f *Flow[In, Out]) UsesModel() bool { return f.usesModel }

// Rules implements [AnyFlow].
func (f *Flow[In, Out]) Rules() []string {
	var rules []string
	for n := range f.graph.All {
		if n.Kind != graph.Input {
			continue
		}
		for _, r := range n.Graph.Declared() {
			if parent := n.Graph.Parent; parent != nil {
				rules = append(rules, "in "+parent.Path()+", "+r.String())
			} else {
				rules = append(rules, r.String())
			}
		}
	}
	return rules
}

// UniqueBy returns the flow with a function that names an input's work, such as
// an invoice's vendor and number. That name is the [RunOptions.Unique] of each
// run that is given none, however it is started, so the flow needs a journal. An
// input whose name is empty is refused.
//
// It has no bearing on a use as a subflow, nor on a run that has an [Interceptor],
// as in a test, an evaluation or a replay, whose work may not be real.
func (f *Flow[In, Out]) UniqueBy(name func(In) string) *Flow[In, Out] {
	named := *f
	named.unique = namer(f.name, func(in In) (string, error) { return name(in), nil })
	return &named
}

// UniqueFor returns the flow with unique names that expire. Once d has passed since
// a run started, and the run has ended, the same work can start again. A run that
// has not ended keeps its name however old it is.
//
// The flow that starts the new run decides, so this applies to earlier runs too, and
// to names from [RunOptions.Unique]. With zero or less, names do not expire.
func (f *Flow[In, Out]) UniqueFor(d time.Duration) *Flow[In, Out] {
	expiring := *f
	expiring.uniqueFor = d
	return &expiring
}

// expiredBy returns the latest start of a run whose name can have expired at a
// time, or the zero time if names do not expire.
func (f *flowDef) expiredBy(at time.Time) time.Time {
	if f.uniqueFor <= 0 {
		return time.Time{}
	}
	return at.Add(-f.uniqueFor)
}

// NameExpired implements [AnyFlow].
func (f *Flow[In, Out]) NameExpired(holder *Info) bool {
	row := journal.Run{Created: holder.Created, Summary: journal.Summary{Status: holder.Status}}
	return row.KeyExpired(f.expiredBy(now()))
}

func namer[In any](flow string, name func(In) (string, error)) func(input any) (string, error) {
	return func(input any) (unique string, err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("naming its work panicked: %v", p)
			}
			if err != nil {
				err = unfitInput(flow, err)
			}
		}()
		in, err := load[In](input)
		if err != nil {
			return "", err
		}
		unique, err = name(in)
		if err == nil && unique == "" {
			err = errors.New("the unique name of its work is empty")
		}
		return unique, err
	}
}

// UniqueOf implements [AnyFlow].
func (f *Flow[In, Out]) UniqueOf(input json.RawMessage) (string, error) {
	if f.unique == nil {
		return "", nil
	}
	in, err := f.admitted(input)
	if err != nil {
		return "", err
	}
	return f.unique(in)
}

// admitted returns an input as a run would store it.
func (f *Flow[In, Out]) admitted(input json.RawMessage) (any, error) {
	in, err := f.conformed(input)
	if err != nil || f.admit == nil {
		return in, err
	}
	return f.admit(medium(true), in)
}

// CheckRepeats returns the flow with its own test of whether an input repeats the
// work of the run that holds its unique name. Without one, the two inputs must be
// equal. It is for inputs with parts that change on each delivery, such as a time.
//
// The function returns nil for a repeat, and the start then returns the holder.
// Otherwise its error says what differs, such as "the commit differs", and the
// start fails with [ErrUniqueTaken]. An erased holder has no Input.
func (f *Flow[In, Out]) CheckRepeats(check func(holder *Info, in In) error) *Flow[In, Out] {
	checked := *f
	checked.checkRepeat = func(holder *Info, input encoded) (err error) {
		defer recovered(&err)
		in, err := load[In](input)
		if err != nil {
			return err
		}
		return check(holder, in)
	}
	return &checked
}

// Repeats implements [AnyFlow].
func (f *Flow[In, Out]) Repeats(holder *Info, input json.RawMessage) error {
	in, err := f.admitted(input)
	if err != nil {
		return err
	}
	return f.repeats(holder, in.(encoded))
}

// repeats keeps a holder's result from being taken for that of other content.
func (f *flowDef) repeats(holder *Info, input encoded) error {
	var difference error
	switch {
	case f.checkRepeat != nil:
		difference = f.checkRepeat(holder, input)
	case !same(f.in, holder.Input, input):
		difference = errors.New("the input differs")
	}
	switch {
	case difference == nil:
		return nil
	case holder.Erased:
		difference = errors.New("it has since been erased, so its input cannot be compared")
	}
	return errorf(ErrUniqueTaken, "run %s (%s) has already taken on work of this name, and %w; nothing was started",
		holder.Run, cmp.Or(holder.Outcome, string(holder.Status)), difference)
}
