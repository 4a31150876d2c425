package kit

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/journal"
)

// A Setup is a flow with the connections that one settings file gives it. Only Flow
// is required.
type Setup struct {
	// Flow is the present version. With [reins.Flow.Migrates] it takes over the runs of earlier ones.
	Flow reins.AnyFlow

	// Read turns a file into an input. Nil takes YAML or JSON as it is.
	Read func(file Source) (Input, error)
	// Workers is how many inputs of mail run at once. Zero takes them in turn.
	Workers int
	// Mailbox checks the settings of the flow's mailbox, and returns how to poll it.
	Mailbox func() (Poll, error)
	// Duplicates tells when two inputs are the same work.
	Duplicates Duplicates

	// Live says how a run can change the real world, such as "a mail server", or
	// returns "" if it cannot. A live run does not default to the offline model. With
	// nil, any effect makes the flow live.
	Live func() string
	// Ready says why a run cannot start or, under [Continue], go on. It is not
	// called when the flow is only drawn, replayed or used to read an input.
	Ready func() error
	// Caution says what the flow's model steps will lack. It stops no run, and is for
	// a flow that can do without them.
	Caution func() error
	// Lacks tells the console why the flow is of no use under these settings.
	Lacks string
}

// Duplicates tells when two inputs are the same work, where that depends on the
// settings. The zero value leaves it to [reins.Flow.UniqueBy].
type Duplicates struct {
	// Name returns the unique name of an input's work, or "" if it may be repeated.
	Name func(input json.RawMessage) string
	// FormerName returns the name under which stored runs may still hold that work.
	FormerName func(input json.RawMessage) string
	// Same reports whether a run that holds the name does this very work, and not,
	// say, the same for another destination. An error says why a person must tell.
	// Nil means that every holder does.
	Same func(holder *reins.Info, input json.RawMessage) (bool, error)
}

// A Source is the content of one input as a person or a program gave it.
type Source struct {
	Name string // for messages
	// Data is UTF-8 text, except that mail keeps its own encoding.
	Data []byte
	// Folder is what paths in the input are relative to.
	Folder string
	// Confined says that the input comes from a server's caller, who may name only
	// files within Folder, and none if that is empty. [Source.ReadFile] sees to that.
	Confined bool
	// OneMessage says that Data is known to be one email, and not JSON or an mbox.
	OneMessage bool
}

// ReadFile returns the text of a file that the input names, of at most limit bytes.
// If the source is confined, the file must be inside its folder.
func (s Source) ReadFile(path string, limit int64) ([]byte, error) {
	switch {
	case !s.Confined:
		return ReadFile("", Env{Dir: s.Folder}.Path(path), limit)
	case s.Folder == "":
		return nil, fmt.Errorf("%s: an input that is sent to this server cannot name a file; set server.inputs in the settings", s.Name)
	}
	return ReadFile(s.Folder, path, limit)
}

// An Input is what one run starts from.
type Input struct {
	Name  string // for messages; by default the source's
	Value json.RawMessage
	// Unique is the result of [Duplicates.Name], if the reader has it at hand.
	Unique string
	// Uses is the path of a file that the input refers to. In a folder of inputs, that
	// file is then no input itself.
	Uses string
	// ModelFree says that the input can reach no model step, and so needs no key.
	ModelFree bool
	// Lanes orders a batch: an input waits for the earlier ones that share a lane.
	Lanes []string
	// Done, if set, is told where the input's run stands, and whether it existed before.
	Done func(run *reins.Info, existing bool)
}

// NewInput returns the input that has a value.
func NewInput[T any](value *T) (Input, error) {
	encoded, err := codec.Encode(value)
	return Input{Value: encoded}, err
}

// A Feed is inputs that are read only as they are needed.
type Feed struct {
	Count  int // -1 if it is not known
	Inputs iter.Seq2[Input, error]
	Close  func() error // It may be nil.
}

// A Poll returns what is new in a mailbox, or what has come since a time unless that
// is zero. It keeps its place in the journal.
type Poll func(ctx context.Context, j *journal.Journal, since time.Time) (Feed, error)

// State returns a run's status with its outcome or error code, for a message.
func State(run *reins.Info) string {
	switch {
	case run.Next != "": // It is done only because it goes on as another run.
		return "renewed"
	case run.Outcome != "":
		return fmt.Sprintf("%s: %s", run.Status, run.Outcome)
	case run.Err != nil && run.Status != reins.Cancelled:
		return fmt.Sprintf("%s: %s", run.Status, string(run.Err.Code))
	case run.Delay != nil:
		return fmt.Sprintf("%s: %s", run.Status, string(run.Delay.Code))
	}
	return string(run.Status)
}
