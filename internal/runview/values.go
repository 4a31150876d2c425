package runview

import (
	"encoding/json"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
)

// Values returns what went into and came out of an address, the last time that it
// ran. The empty address is the run itself. Either value is nil if the events do
// not give it, as they do not for an input that only [reins.Derive] could work out.
//
// Values needs the run's latest shape and not its flow, so it works for any run.
// For that reason the parts of a join are always a list. In a run that has been
// migrated, the values have the form that they had when the address ran.
func Values(shape json.RawMessage, events []reins.Event, at string) (input, output json.RawMessage, _ error) {
	began := 0
	for i, e := range events {
		if e.Address != at {
			continue
		}
		switch e.Kind {
		case reins.RunStarted, reins.CallStarted, reins.RequestOpened:
			input, output = Value(e), nil
		case reins.StepStarted, reins.ArmTaken, reins.TimerSet, reins.RaceWon, reins.WaitOpened, reins.Finalized:
			began = i
			input, output = Value(e), nil
		case reins.StepFinished, reins.CallFinished, reins.RequestClosed, reins.EventReceived, reins.RunDone:
			output = Value(e)
		default:
		}
	}
	if input != nil || began == 0 {
		return input, output, nil
	}
	g, err := graph.Parse(shapeAt(shape, events, began))
	if err != nil {
		return nil, nil, err
	}
	return scheduledInput(g, events[:began+1], at), output, nil
}

// shapeAt returns the shape that a run had at one of its events.
func shapeAt(latest json.RawMessage, events []reins.Event, position int) json.RawMessage {
	for _, e := range events[position:] {
		if before := hidden(e).ShapeBefore; before != nil {
			return before
		}
	}
	return latest
}
