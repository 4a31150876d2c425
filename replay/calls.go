package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/schema"
)

// A call is the last recorded attempt at one, or the request to approve it.
type call struct {
	entry   int  // It is the entry at which the call began.
	started bool // The entry has the call's input. A budget refuses a call before it starts.
	earlier bool // It belongs to an attempt of its caller that failed.
	ended   int  // It is the entry of its result.
	output  json.RawMessage
	err     *reins.Error
}

// calls are those within one step, by address.
type calls map[string]*call

const approvalKey = "#approval."

func (cs calls) note(entry int, e reins.Event) {
	switch c := cs[e.Address]; e.Kind {
	case reins.CallStarted:
		cs[e.Address] = &call{entry: entry, started: true}
	case reins.RequestOpened: // Its key is a digest of the input, which masking changes.
		if i := strings.LastIndex(e.Address, approvalKey); i >= 0 {
			cs[e.Address[:i]+approvalKey] = &call{entry: entry, started: true}
		}
	case reins.CallFinished, reins.CallFailed:
		if c == nil {
			c = &call{entry: entry}
			cs[e.Address] = c
		}
		c.ended, c.output, c.err, c.earlier = entry, runview.Value(e), e.Err, false
	case reins.Retrying:
		cs.supersede(e.Address)
	default:
	}
}

// supersede notes that a caller's next attempt need not make its calls so far.
func (cs calls) supersede(caller string) {
	for at, c := range cs {
		c.earlier = c.earlier || address.Within(at, caller)
	}
}

// An attempt is one run of a step's code against its recorded calls.
type attempt struct {
	*player
	recorded calls

	mu      sync.Mutex
	seen    map[string]bool // It says, by address, whether the call's own code ran.
	first   *Difference
	firstAt int
	// summaries has the recorded address that each of today's summaries stands for.
	summaries map[string]string
	sawErased bool // A reading of the thread lacks turns that have been erased.
}

// unrecorded is where a call that the recording lacks comes in the order of differences.
const unrecorded = math.MaxInt

func (a *attempt) intercept(_ context.Context, in reins.Invocation) (*reins.StandIn, error) {
	if !in.Call {
		return nil, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	key, kind, message := a.recordedAddress(in.Address), Call, "the call would have other arguments"
	if in.Approval {
		key, kind, message = key+approvalKey, Request, "the approval would have other evidence"
	}
	c := a.recorded[key]
	if c == nil {
		d := &Difference{Kind: kind, Address: in.Address, Message: "the recording has no such " + string(kind), Today: in.Input}
		a.found(unrecorded, asHistory(d))
		return nil, reins.Permanent(errors.New(d.Message))
	}
	// A call that differs still gets its recorded result, so that what its
	// siblings do, and so which difference is first, does not depend on timing.
	if c.started && in.ModelCall {
		a.found(c.entry, a.comparePrompt(c.entry, in))
	} else if c.started {
		a.found(c.entry, asHistory(a.differs(c.entry, kind, in.Address, message, in.Input)))
	}
	// An agent within the step runs again, unless it failed: its retries would pause.
	a.seen[key] = c.started && in.UsesModel && !in.Effect && c.err == nil
	switch {
	case a.seen[key], in.Approval:
		return nil, nil
	case c.err != nil:
		return nil, reins.Permanent(c.err)
	case c.output == nil: // It was cut off, as the loser of a step's own race is.
		return nil, reins.Permanent(context.Canceled)
	}
	return &reins.StandIn{Output: c.output}, nil
}

// comparePrompt leaves out the digests, which only repeat the rest, and the
// model's settings, which a replay does not read.
func (a *attempt) comparePrompt(entry int, in reins.Invocation) *Difference {
	message := "the prompt has changed"
	var recorded struct{ Continues string } // The first release did not record that run.
	_ = json.Unmarshal(a.Entries[entry].Value, &recorded)
	bare := func(data json.RawMessage) json.RawMessage {
		request, _ := decode(data).(map[string]any)
		if recorded.Continues == "" {
			delete(request, "continues")
		}
		if file, _ := request["prompt"].(map[string]any); file["name"] != nil {
			message = fmt.Sprintf("the prompt has changed (%s)", file["name"])
		}
		delete(request, "digest")
		delete(request, "prompt")
		delete(request, "params")
		if a.migratedAt > 0 { // The run may have changed its model, and a replay has only the last.
			delete(request, "model")
		}
		if request["after"] != nil { // What it adds is a repair, in words that are not the flow's.
			delete(request, "again")
			delete(request, "new")
		}
		first, _ := request["new"].(map[string]any)
		if system, ok := first["system"].(string); ok { // Its end only repeats the schema, in the engine's words.
			first["system"], _, _ = strings.Cut(system, schema.RequestOpening)
		}
		for _, setting := range []string{"max_tokens", "effort", "temperature", "context"} {
			delete(first, setting)
		}
		return encode(request)
	}
	was, is := bare(a.Entries[entry].Value), bare(in.Input)
	if a.settling {
		a.Entries[entry].Value = is
		return nil
	}
	d := compare(Prompt, in.Address, message, was, is)
	if d != nil && (strings.HasPrefix(d.Path, "earlier") || d.Path == "continues") {
		d.Kind, d.Message = History, "the model would be sent other earlier turns, or another summary of them"
		if a.sawErased {
			d.Message = "the model would be sent other earlier turns, since some have been erased"
		}
	}
	return d
}

func (a *attempt) found(entry int, d *Difference) {
	if d != nil && (a.first == nil || cmp.Or(cmp.Compare(entry, a.firstAt), cmp.Compare(d.Address, a.first.Address)) < 0) {
		a.first, a.firstAt = d, entry
	}
}

// difference returns the first, once the step has returned.
func (a *attempt) difference() *Difference {
	if a.first != nil {
		return a.first
	}
	for _, at := range slices.Sorted(maps.Keys(a.recorded)) {
		c, caller := a.recorded[at], address.Caller(at)
		_, made := a.seen[at]
		expected := c.output != nil && !c.earlier && (caller == address.Step(at) || a.seen[caller])
		if expected && !made {
			a.found(c.entry, asHistory(&Difference{Kind: Call, Address: at, Message: "the call is no longer made", Recorded: a.Entries[c.entry].Value}))
		}
	}
	return a.first
}
