package agui

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/events"
	"github.com/ag-ui-protocol/ag-ui/sdks/community/go/pkg/core/types"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// A result is how a run that is done ended.
type result struct {
	Run      string          `json:"run"`
	Outcome  string          `json:"outcome"`
	Output   json.RawMessage `json:"output,omitempty"`
	Withheld bool            `json:"withheld,omitempty"`
}

// conclude ends the turn of a run that is at rest. Only success and an interrupt
// are a RUN_FINISHED, since a client takes an outcome that it does not know for success.
func (tr *translator) conclude(run api.Run, c server.Caller) {
	tr.closeAll()
	done := result{Run: run.Run, Outcome: run.Outcome, Output: run.Output, Withheld: run.Withheld}
	switch {
	case run.Succeeded():
		if run.Summary == "" && bytes.HasPrefix(run.Output, []byte(`"`)) {
			run.Summary = plain(run.Output)
		}
		isAnswered := run.Summary == "" && tr.conversed || run.Summary != "" && run.Summary == tr.lastReply
		if !isAnswered {
			tr.sendClosing(cmp.Or(run.Summary, run.Standing()))
		}
		tr.send(events.NewRunFinishedEventWithOptions(tr.thread, tr.turn, events.WithSuccessOutcome(), events.WithResult(done)))
	case run.Status == reins.Waiting:
		var interrupts []types.Interrupt
		for _, p := range run.Requests {
			interrupts = append(interrupts, interruptOf(p, c))
		}
		tr.sendClosing(run.Standing())
		tr.send(events.NewRunFinishedEventWithOptions(tr.thread, tr.turn, events.WithInterruptOutcome(interrupts)))
	case run.Erased:
		tr.fail("erased", run.Standing())
	case run.Status == reins.Done:
		tr.send(custom("result", done))
		code := "rehearsal"
		if run.Negative {
			code = "negative"
		}
		tr.fail(code, strings.TrimSpace(run.Standing()+"\n"+run.Summary))
	default:
		tr.fail(string(run.Status), run.Standing())
	}
}

// cutOff ends a turn that cannot follow its run any further.
func (tr *translator) cutOff(err error) {
	p := server.ProblemOf(err)
	tr.fail(p.Code, fmt.Sprintf("Run %s can no longer be followed here, and may still go on: %s", tr.run, p.Detail))
}

func (tr *translator) fail(code, message string) {
	tr.send(events.NewRunErrorEvent(message, events.WithErrorCode(code)))
}

func interruptOf(p reins.Pending, c server.Caller) types.Interrupt {
	i := types.Interrupt{
		ID: p.ID, Reason: "input_required", Message: cmp.Or(p.Summary, p.Name), ExpiresAt: p.Deadline.UTC().Format(time.RFC3339Nano),
		Metadata: map[string]any{"request": p, "mayDecide": c.MayDecide(p)},
	}
	if p.Schema == nil {
		i.Reason, p.Schema = "confirmation", json.RawMessage(verdictSchema)
	}
	i.ResponseSchema, _ = schema.Object(p.Schema) // A schema that is just "true" is as good as none.
	return i
}
