package audit

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/journal"
)

// notice is a bundle's fourth line, for whoever opens it in an editor.
func notice(c Contents) string {
	switch c {
	case Readable:
		return "readable: this file carries the run's data key, so whoever has it can read the run"
	case Sealed:
		return "sealed: this file carries no key that can read the run"
	default:
		return "erased: the run's data key has been destroyed"
	}
}

// A runLine is a run's index row. Its JSON is a stored format.
type runLine struct {
	ID        string         `json:"id"`
	Tenant    string         `json:"tenant,omitempty"`
	Flow      string         `json:"flow"`
	Version   int            `json:"version"`
	Created   time.Time      `json:"created"`
	Records   int64          `json:"records"`
	Status    journal.Status `json:"status"`
	Outcome   string         `json:"outcome,omitempty"`
	Code      string         `json:"code,omitempty"`
	Updated   time.Time      `json:"updated"`
	Wake      time.Time      `json:"wake,omitzero"`
	Signature []byte         `json:"signature,omitempty"`
	Tombstone []byte         `json:"tombstone,omitempty"`
	Held      bool           `json:"held,omitempty"`
}

// A signalLine is a queued signal. Its JSON is a stored format.
type signalLine struct {
	ID      int64              `json:"id"`
	Run     string             `json:"run"`
	Kind    journal.SignalKind `json:"kind"`
	Request string             `json:"request,omitempty"`
	Time    time.Time          `json:"time"`
	Data    []byte             `json:"data"`
}

// encodeBundle returns the lines between a bundle's heading and its signature.
func encodeBundle(x *journal.Extract) ([]byte, error) {
	r := x.Run
	row, err := json.Marshal(runLine{
		ID: r.ID, Tenant: r.Tenant, Flow: r.Flow, Version: r.Version, Created: r.Created.UTC(), Records: r.Seq, Status: r.Status, Outcome: r.Outcome,
		Code: r.Code, Updated: r.Updated.UTC(), Wake: r.Wake.UTC(), Signature: r.Signature, Tombstone: r.DataKey, Held: x.Held,
	})
	if err != nil {
		return nil, err
	}
	b := fmt.Appendf(nil, "contents %s\nrun %s\n", notice(contentsOf(x)), row)
	if x.Key != nil {
		b = fmt.Appendf(b, "data-key %x\n", x.Key[:])
	}
	for _, record := range x.Records {
		b = fmt.Appendf(b, "record %d ", record.Seq)
		b = base64.StdEncoding.AppendEncode(b, record.Data)
		b = append(b, '\n')
	}
	for _, s := range x.Signals {
		line, err := json.Marshal(signalLine{ID: s.ID, Run: s.Run, Kind: s.Kind, Request: s.Request, Time: s.Time.UTC(), Data: s.Data})
		if err != nil {
			return nil, err
		}
		b = fmt.Appendf(b, "signal %s\n", line)
	}
	return b, nil
}

func decodeBundle(body string) (*journal.Extract, error) {
	x, number, contents := new(journal.Extract), headingLines, ""
	for line := range strings.Lines(body) {
		number++
		word, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if number == headingLines+1 && word == "contents" {
			contents = value
		} else if err := decodeLine(x, word, value); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch {
	case x.Run.ID == "":
		return nil, errors.New("the line that names its run is missing")
	case contents != notice(contentsOf(x)) || x.Run.Erased() && x.Key != nil:
		return nil, fmt.Errorf("line %d does not say what it holds: that line was changed, or a data key was added or taken out", headingLines+1)
	}
	return x, nil
}

func decodeLine(x *journal.Extract, word, value string) error {
	switch word {
	case "run":
		var r runLine
		if x.Run.ID != "" || json.Unmarshal([]byte(value), &r) != nil {
			return errors.New("the run's row cannot be read, or is repeated")
		}
		x.Held = r.Held
		x.Run = journal.Run{ID: r.ID, Tenant: r.Tenant, Flow: r.Flow, Version: r.Version, Created: r.Created, DataKey: r.Tombstone, Seq: r.Records, Summary: journal.Summary{
			Status: r.Status, Outcome: r.Outcome, Code: r.Code, Updated: r.Updated, Wake: r.Wake, Signature: r.Signature,
		}}
	case "data-key":
		raw, err := hex.DecodeString(value)
		if err != nil || len(raw) != len(journal.Key{}) {
			return errors.New("the data key is not 64 hex digits")
		}
		x.Key = (*journal.Key)(raw)
	case "record":
		number, text, _ := strings.Cut(value, " ")
		seq, badNumber := strconv.ParseInt(number, 10, 64)
		data, badText := base64.StdEncoding.Strict().DecodeString(text)
		if badNumber != nil || badText != nil {
			return fmt.Errorf("record %d is not a number and base64", len(x.Records)+1)
		}
		x.Records = append(x.Records, journal.Record{Seq: seq, Data: data})
	case "signal":
		var s signalLine
		if json.Unmarshal([]byte(value), &s) != nil || s.Run != x.Run.ID || len(s.Data) == 0 {
			return errors.New("a queued signal cannot be read, or is another run's")
		}
		x.Signals = append(x.Signals, journal.Signal(s))
	default:
		return errors.New("no line of a bundle begins like this one")
	}
	return nil
}
