package reins

import (
	"cmp"
	"slices"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/openset"
	"github.com/reins/reins/internal/promptcheck"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// A standing is where a run stands after some of its facts. A copy stays valid as more
// are folded in, since its lists are only appended to or replaced.
type standing struct {
	info    Info
	facts   []fact
	prompts promptcheck.Level
	account account
	lineage lineage
	talk    sibling.Talk
	name    *heldName // It is the run's unique name, if its journal has one.
	state   []byte    // It is the latest that the run has published.

	valueBytes int64 // It is the size of all the facts' values.

	hasEffects     bool // An effect has started.
	hasUsedMailbox bool
	hasSpoken      bool // Its thread has its message.
	renewing       bool // The run has committed itself to a successor.
}

// folded is all that a [fold] has worked out.
type folded struct {
	standing
	last     EventKind
	effects  map[string]bool      // It has the addresses of the effects that have started.
	pending  openset.Set[Pending] // They are keyed by id.
	waits    openset.Set[Awaited] // They are keyed by address.
	children openset.Set[string]  // They are keyed by their steps' addresses.
	resting  *run                 // It is the run as this engine last paused it, or nil.
}

func newFolded(run string) folded {
	return folded{standing: standing{info: Info{Run: run, Steps: []string{}}}, effects: map[string]bool{}}
}

// factSize is about what a fact, and the work that it is about, take beside their values.
const factSize = 1500

// size estimates the bytes that the fold and its resting run take.
func (h *folded) size() int64 { return factSize*int64(h.info.Events) + 2*h.valueBytes }

func (h *fold) add(f fact) {
	in, d := &h.info, f.detail
	h.valueBytes += int64(len(f.data()))
	if f.kind == shapeStored {
		in.Shape, in.Source = f.data(), d.Source
		return
	}
	if h.keepsFacts {
		if len(h.facts) == cap(h.facts) { // The smaller steps of append would copy a long history five times.
			h.facts = slices.Grow(h.facts, len(h.facts))
		}
		h.facts = append(h.facts, f)
	}
	in.Events++
	h.last, in.Updated, in.Err, in.Delay = f.kind, f.time, nil, nil
	if u := h.account.add(f); u != nil && h.usage != nil {
		h.usage.Add(*u)
	}
	in.Latency = h.account.Latency
	if d.Spend != nil {
		in.Spend.add(*d.Spend, 1)
	}
	h.addToRun(f)
	h.addToSteps(f)
	h.addToOpen(f)
}

// addToRun takes in a fact about the whole run.
func (h *folded) addToRun(f fact) {
	in, d := &h.info, f.detail
	switch f.kind {
	case RunStarted:
		in.Input, in.Model, in.Bindings = f.data(), d.Model, d.Bindings
		in.Centre, in.Requester, in.Intercepted = h.account.centre, d.Decision, d.Intercepted
		in.Tenant, in.Thread = d.Tenant, d.Thread
		h.prompts, h.name, h.talk = d.Prompts, d.Unique, d.Talk
		if d.Lineage != nil {
			h.lineage = *d.Lineage
			in.Parent, in.Previous, in.First, in.root = d.Parent, d.Previous, h.lineage.First, h.lineage.Root
		}
	case Resolved:
		if d.Err != nil && d.Err.Code == ErrSetupChanged && f.name == string(ResolveRetry) {
			in.Model, in.Bindings, h.prompts = d.Model, d.Bindings, d.Prompts
		}
	case RunMigrated:
		in.Version, in.Model, in.Bindings, h.prompts = d.Version, d.Model, d.Bindings, d.Prompts
		in.root, h.lineage.Root = d.Migration.Root, d.Migration.Root
		h.applyMigration(d.Migration)
	case Published:
		h.state = f.data()
	case Said:
		h.hasSpoken = h.hasSpoken || f.name == sibling.Heard
	case RunRenewing:
		h.renewing = true
	case RunDelayed:
		in.Delay = d.Err
	case RunParked, RunFailed, RunCancelled:
		in.Err = d.Err
	case RunRetried:
		in.Retries++
	case RunDone:
		in.Outcome, in.Negative, in.Summary, in.Output, in.Next = f.name, d.Negative, d.Summary, f.data(), d.Next
	default:
	}
}

// addToSteps takes in a fact about the steps and effects that the run has made.
func (h *folded) addToSteps(f fact) {
	in := &h.info
	switch f.kind {
	case StepStarted, CallStarted:
		kind, _ := graph.ParseKind(f.name)
		if kind.IsEffect() {
			h.effects[f.address], h.hasEffects = true, true
		}
	case StepFinished, StepFailed, CallFinished:
		if f.kind != CallFinished {
			in.Steps = append(in.Steps, f.address)
		}
		if f.kind != StepFailed && h.effects[f.address] {
			in.Effects = append(in.Effects, f.address)
		}
	case UndoFinished:
		for i, effect := range slices.Backward(in.Effects) { // Undos run newest first.
			if effect == address.Step(f.address) {
				in.Effects = append(in.Effects[:i:i], in.Effects[i+1:]...)
				break
			}
		}
	default:
	}
}

// addToOpen takes in a fact about the requests, events and children that the run waits for.
func (h *folded) addToOpen(f fact) {
	d := f.detail
	switch f.kind {
	case RequestOpened:
		h.pending.Open(d.Request, pendingOf(h.info.Run, f))
	case RequestVoted:
		if p := h.pending.Get(d.Request); p != nil && d.Err == nil && d.Decision != nil {
			p.Approvals = append(slices.Clip(p.Approvals), *d.Decision)
		}
	case RequestClosed, RequestDropped:
		h.pending.Close(d.Request)
	case WaitOpened:
		h.hasUsedMailbox = true
		h.waits.Open(f.address, Awaited{Event: f.name, Key: d.Key, Address: f.address, Role: d.Role, Opened: f.time, Deadline: d.Until, Schema: d.Schema})
	case EventReceived, WaitExpired, WaitDropped:
		h.waits.Close(f.address)
	case Suspended:
		if d.Child != "" {
			h.children.Open(f.address, d.Child)
		}
	case StepStarted, StepFinished, StepFailed, Stopped:
		h.children.Close(f.address)
	case RunMigrated:
		for _, reopened := range d.Migration.Reopened {
			h.pending.Close(reopened.Request)
			h.waits.Close(reopened.Address)
		}
	case RunFailed, RunCancelled:
		h.pending, h.waits, h.children = openset.Set[Pending]{}, openset.Set[Awaited]{}, openset.Set[string]{}
	default:
	}
}

// applyMigration gives the earlier facts their migrated values.
func (h *folded) applyMigration(m *storedMigration) {
	if len(m.Patches) > 0 {
		h.facts = slices.Clone(h.facts) // Earlier copies of the standing keep theirs.
	}
	for _, p := range m.Patches {
		if p.Index == 1 {
			h.info.Input = []byte(p.Value)
		}
		if p.Index <= len(h.facts) {
			p.apply(&h.facts[p.Index-1])
		}
	}
}

// describe returns the run's info, for a caller to keep.
func (h *folded) describe() *Info {
	info := h.info
	info.Steps, info.Effects = slices.Clone(info.Steps), slices.Clone(info.Effects)
	info.Requests = h.unanswered(nil)
	info.Waits = h.waits.List((*Awaited).compare)
	info.Children = h.awaitedChildren()
	return &info
}

func (h *folded) awaitedChildren() []string {
	return h.children.List(func(a, b *string) int { return cmp.Compare(*a, *b) })
}

// unanswered returns the pending requests that none of the signals decides.
func (h *folded) unanswered(signals []journal.Signal) []Pending {
	if h.pending.Len() == 0 {
		return []Pending{}
	}
	return stillOpen(h.pending.List((*Pending).compare), signals)
}
