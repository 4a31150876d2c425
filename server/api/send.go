package api

import "encoding/json"

// A Send is an event from outside, for the run that waits for its name and key.
type Send struct {
	Event   string          `json:"event"`
	Key     string          `json:"key"`
	Payload json.RawMessage `json:"payload" doc:"A value that fits the wait's schema"`
	ID      string          `json:"id,omitempty" doc:"Of the events with one name, key and id, only the first counts. It takes the place of Idempotency-Key."`
	Keep    string          `json:"keep,omitempty" doc:"How long the event stays if no run takes it, such as 36h or 7d; 90d by default"`
	Reason  string          `json:"reason,omitempty" maxLength:"4000"`
	Start   *StartWith      `json:"start,omitempty" doc:"In the same write, start a run unless one has this work already. It needs the role operator too."`
}

// A StartWith is the run that a [Send] starts if there is none.
type StartWith struct {
	Flow   string          `json:"flow"`
	Input  json.RawMessage `json:"input,omitempty" doc:"A value that fits the flow's input schema"`
	File   []byte          `json:"file,omitempty" doc:"In place of input, a file that is read as the command line would read it"`
	Name   string          `json:"name,omitempty" maxLength:"200" doc:"The file's name, for errors"`
	Centre string          `json:"centre,omitempty" doc:"A cost centre in place of the flow's own"`
}

// A SendResult says what became of an event.
type SendResult string

// The results of a [Send]. Only one that has a Start gives the last two.
const (
	Kept      SendResult = "kept"      // No run waits for it yet.
	Repeat    SendResult = "repeat"    // Its id was known, so nothing was stored.
	Delivered SendResult = "delivered" // A run was waiting for it.
	Started   SendResult = "started"   // It is stored, and so is a new run.
	Existing  SendResult = "existing"  // It is stored, unless it is a repeat, and a run had the work already.
)

// Sent is the reply to a [Send].
type Sent struct {
	ID     string     `json:"id"`
	Result SendResult `json:"result" enum:"kept,repeat,delivered,started,existing"`
	Run    *Run       `json:"run,omitempty" doc:"Unless the event was kept or a repeat"`
}
