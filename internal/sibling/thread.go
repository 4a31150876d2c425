package sibling

import "github.com/reins/reins/journal"

// ThreadKind is that of the acts that stand for threads.
const ThreadKind = "thread"

// Branched is the name of the act of a thread that is a branch. It is in the act's index row.
const Branched = "branched"

// Talk is how a run takes part in a conversation. Its JSON is a stored format.
type Talk struct {
	// Thread is the id of the thread that the run is a turn of.
	Thread string `json:"thread,omitempty"`
	// Listens says that its flow has an agent that adds the user's message to the thread.
	Listens bool `json:"listens,omitempty"`
	// Stream says that all its agents record their text as it arrives.
	Stream bool `json:"stream,omitempty"`
	// Sees is set for a fork of a turn, which reads that turn's history and is in no thread.
	Sees Position `json:"sees,omitzero"`
}

// A Position is that of a turn: the ids of its thread and of its run.
type Position struct {
	Thread string `json:"thread"`
	Run    string `json:"run"`
}

// Position returns the place before which a run's history lies. It has no Thread if there is none.
func (t Talk) Position(run string) Position {
	if t.Thread == "" {
		return t.Sees
	}
	return Position{Thread: t.Thread, Run: run}
}

// These are in the keys of the calls that shorten a conversation, by which a replay knows them.
const (
	RoomMark    = ".room"     // It ends the key of the call that says how much room the turns have.
	SummaryMark = ".summary-" // It is in the key of a model call, before a digest of the input.
)

// A TurnRow is the index row of a turn in a thread's history.
type TurnRow struct {
	journal.Run
	// LeftBehind says that the turn is of a branch's source, and came after the branch point.
	LeftBehind bool
	// Threads has the ids of the thread and its sources. The index is not sealed, so
	// a reader must check that the turn's own journal names one of them.
	Threads []string
}

// Heard is the name of the event that adds a user's message to a thread.
const Heard = "heard"
