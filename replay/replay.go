package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/model"
)

// A Report is how a replay went.
type Report struct {
	// Difference is the first in the order of the run's journal, or nil.
	Difference *Difference `json:"difference,omitempty"`
	// Checked counts the steps and switches that ran again.
	Checked int `json:"checked"`
	// Unchecked lists the model steps that gave their recorded result, because they
	// rest on a call that the recording does not hold.
	Unchecked []string `json:"unchecked,omitempty"`
}

// Replay takes the recording through the one of flows that has its name and
// shape. Switches, pure steps and the code of model steps run again; all else
// gives what was recorded. The error is about the recording, not a difference.
func (r *Recording) Replay(ctx context.Context, flows ...reins.AnyFlow) (Report, error) {
	return (&player{Recording: r}).play(ctx, flows)
}

// A player is one replay.
type player struct {
	*Recording
	// settling has values that differ replace the recorded ones.
	settling bool

	report     Report
	given      *givens
	lastWord   map[string]int   // It has, by step, the entry of its last suspension or end.
	retriedAt  int              // It is the entry of the run's last retry, or 0.
	migratedAt int              // It is the entry of the run's last migration, or 0.
	calls      map[string]calls // They are keyed by step.
	origin     *Difference
	attempt    *attempt    // It is that of the step which is running again.
	untracked  atomic.Bool // A step has called its model with no journaled call.
}

func (p *player) play(ctx context.Context, flows []reins.AnyFlow) (Report, error) {
	p.given, p.lastWord, p.calls = newGivens(func(visit func(*moment) error) error { return p.retrace(ctx, flows, nil, visit) }), map[string]int{}, map[string]calls{}
	if err := p.checkViews(); err != nil {
		return Report{}, err
	}
	ctx = sibling.WithTrial(ctx, sibling.Trial{Recorded: func(at string) []json.RawMessage { return p.attempt.inputsUnder(at) }})
	ctx = chat.Internal(sibling.Key{}).WithStandIn(ctx, func(at string) chat.History { return p.attempt.historyAt(at) })
	// A journal has no step's input, so a pass that runs nothing works them out.
	err := p.retrace(ctx, flows, nil, func(m *moment) error {
		switch m.Event.Kind {
		case reins.StepStarted:
			p.given.add(m)
		case reins.Suspended, reins.StepFinished, reins.StepFailed:
			p.lastWord[m.Event.Address] = m.Entry
		case reins.RunRetried:
			p.retriedAt = m.Entry
		case reins.RunMigrated:
			p.migratedAt = m.Entry
		default:
		}
		return nil
	})
	if err == nil {
		err = p.retrace(ctx, flows, p.model(), p.visit)
	}
	if ctx.Err() != nil {
		return p.report, context.Cause(ctx)
	}
	d, differs := errors.AsType[*Difference](err)
	switch cause, _ := errors.AsType[*reins.Error](err); {
	case differs:
		d.Origin = p.origin
	case err == nil && p.Status != reins.Done:
		d = p.origin // The run has yet to act on it.
	case err == nil:
	case errors.Is(err, reins.ErrTypeChanged):
		d = &Difference{Kind: Type, Address: cause.Address, Message: withoutAdvice(cause.Message)}
	case errors.Is(err, reins.ErrFlowChanged) && len(p.given.byEntry) == 0:
		d = &Difference{Kind: Shape, Address: cause.Address, Message: withoutAdvice(cause.Message)}
	case errors.Is(err, reins.ErrFlowChanged):
		d = &Difference{Kind: Route, Address: cause.Address, Message: withoutAdvice(cause.Message), Origin: p.origin}
	case errors.Is(err, reins.ErrPanic):
		return p.report, errors.New("the recording is damaged: its entries are not those of a run")
	default:
		return p.report, err
	}
	p.report.Difference = d
	return p.report, nil
}

// withoutAdvice drops the last clause of an engine's error, which is on resuming.
func withoutAdvice(message string) string {
	if i := strings.LastIndex(message, "; "); i >= 0 {
		return message[:i]
	}
	return message
}

func (p *player) visit(m *moment) error {
	e, in := m.Event, m.Given
	if step := address.Step(e.Address); address.IsCall(e.Address) || e.Kind == reins.Retrying {
		if p.calls[step] == nil {
			p.calls[step] = calls{}
		}
		p.calls[step].note(m.Entry, e)
		return nil
	}
	var d *Difference
	switch e.Kind {
	case reins.StepStarted:
		const other = "the effect would be given something else"
		if was := p.given.before(m); p.Entries[m.Entry].Value != nil { // Only the code of the time could work it out.
			d = cmp.Or(p.differs(m.Entry, Effect, e.Address, other, in.Input), compareGiven(Effect, other, was, in))
		} else if in.Effect {
			d = compareGiven(Effect, other, was, in)
		} else if !runsAgain(in) {
			d = compareGiven(Input, "the step would be given something else", was, in)
		}
	case reins.RequestOpened:
		d = p.differs(m.Entry, Request, e.Address, "the request would have other evidence", in.Input)
	case reins.WaitOpened:
		d = p.compareKey(m)
	case reins.RunDone:
		d = p.differs(m.Entry, Output, "", "the run would have another output", in.Input)
	case reins.Refreshed, reins.RunRetried: // A step in progress may start afresh, and its calls then lead nowhere.
		for step, recorded := range p.calls {
			recorded.supersede(step)
		}
	case reins.ArmTaken:
		p.report.Checked++
		d = compare(Arm, e.Address, "the switch takes another arm", ending(e), ending(m.Redo(nil)))
	case reins.StepFinished, reins.StepFailed, reins.Suspended:
		d = p.redo(m)
	case reins.Stopped:
		d = p.redoStopped(m)
	default:
	}
	if d != nil {
		return d
	}
	return nil
}

// compareKey works out the key of a wait again. A migration has checked the earlier waits,
// and has opened any again whose key it changed.
func (p *player) compareKey(m *moment) *Difference {
	if m.Entry < p.migratedAt {
		return nil
	}
	was, today := m.Event, m.Redo(nil)
	if today.Err != nil {
		return compare(Wait, was.Address, "the wait would fail", encode(was.Key), ending(today))
	}
	if p.settling {
		p.Entries[m.Entry].Detail = withField(p.Entries[m.Entry].Detail, "key", encode(today.Key))
		return nil
	}
	return compare(Wait, was.Address, "the wait would be for another key", encode(was.Key), encode(today.Key))
}

func runsAgain(in reins.Invocation) bool { return in.Pure || in.UsesModel && !in.Effect }

func compareGiven(kind Kind, message string, was, is reins.Invocation) *Difference {
	return cmp.Or(compare(kind, is.Address, message, was.Input, is.Input),
		compare(kind, is.Address, message+" in its state", encode(was.State), encode(is.State)))
}

// differs compares an entry's value with today's.
func (p *player) differs(entry int, kind Kind, address, message string, today json.RawMessage) *Difference {
	if p.settling {
		p.Entries[entry].Value = today
	}
	return compare(kind, address, message, p.Entries[entry].Value, today)
}

func (p *player) redo(m *moment) *Difference {
	e := m.Event
	recorded := p.calls[e.Address]
	if e.Kind == reins.StepFailed && m.Entry < p.retriedAt && p.lastWord[e.Address] != m.Entry {
		return nil // A retry took this failure back, and the step is checked where it next ends.
	}
	if e.Kind != reins.Suspended {
		delete(p.calls, e.Address) // A refresh may bring the step round again.
	}
	switch isStep := m.Given.Name != ""; {
	case isStep && !runsAgain(m.Given), e.Kind == reins.Suspended && p.lastWord[e.Address] != m.Entry:
		return nil
	case e.Err != nil && (e.Err.Code == reins.ErrGivenUp || e.Err.Code == reins.ErrTimeout && e.Err.Address == e.Address):
		return nil // A person or the clock ended it, and not its code.
	}
	if m.Given.UsesModel && len(recorded) == 0 && p.stoodIn(e) {
		p.report.Unchecked = append(p.report.Unchecked, e.Address)
		return nil
	}
	today, checked := p.runAgain(m, recorded)
	if !checked {
		return nil
	}
	if lacksConversation(e) && lacksConversation(today) { // The reason was another run's state, which is not recorded.
		today = e
	}
	d := cmp.Or(p.attempt.difference(), compare(Result, e.Address, "the step ends in another way", ending(e), ending(today)))
	if d != nil || e.Kind != reins.StepFinished {
		return d
	}
	// Another result is no decision yet. The run goes on with it, to see what it changes.
	m.Use(today)
	if sibling.IsAbridged(runview.Value(today)) != sibling.IsAbridged(runview.Value(e)) && !p.settling {
		return nil // The first release recorded the whole. Whatever is given the value still compares it.
	}
	if p.settling {
		p.Entries[m.Entry].Detail = writesOf(today)
		e = today
	}
	p.origin = cmp.Or(p.origin, p.differs(m.Entry, Result, e.Address, "the step has another result", runview.Value(today)),
		compare(Result, e.Address, "the step writes something else", encode(e.Written()), encode(today.Written())))
	return nil
}

// runAgain runs a step's code against its recorded calls, and reports whether that has checked it.
func (p *player) runAgain(m *moment, recorded calls) (_ reins.Event, checked bool) {
	p.untracked.Store(false)
	p.attempt = &attempt{player: p, recorded: recorded, seen: map[string]bool{}, summaries: map[string]string{}}
	today := m.Redo(p.attempt.intercept)
	if p.untracked.Load() {
		p.report.Unchecked = append(p.report.Unchecked, m.Event.Address)
		return today, false
	}
	p.report.Checked++
	return today, true
}

// redoStopped checks the calls that a model step of a turn had begun when it was stopped, as by
// a newer message. What it does after those is no difference.
func (p *player) redoStopped(m *moment) *Difference {
	recorded := p.calls[m.Event.Address]
	delete(p.calls, m.Event.Address)
	if len(recorded) == 0 || !runsAgain(m.Given) || p.start().Talk.Thread == "" {
		return nil
	}
	_, checked := p.runAgain(m, recorded)
	if !checked || p.attempt.firstAt == unrecorded {
		return nil
	}
	return p.attempt.first
}

func lacksConversation(e reins.Event) bool {
	return e.Err != nil && e.Err.Code == agent.ErrNoConversation
}

// stoodIn reports whether a model step with no recorded call was stood in
// for, as the earlier steps of a fork are.
func (p *player) stoodIn(e reins.Event) bool {
	return e.Kind == reins.StepFinished && p.model() != model.Offline && p.start().Intercepted
}

// ending says in a few words how a switch or step ended.
func ending(e reins.Event) json.RawMessage {
	switch {
	case e.Kind == reins.ArmTaken:
		return encode(e.Name)
	case e.Err != nil:
		return encode("failed: " + string(e.Err.Code) + ": " + e.Err.Message)
	}
	return encode(strings.TrimPrefix(string(e.Kind), "step_"))
}

// model returns what has the names of the run's model and its fallback, costs
// nothing and reaches no server.
func (p *player) model() model.Model {
	if p.Model == "" || p.Model == model.Offline.Name() {
		return model.Offline
	}
	options := model.Options{Price: &model.Price{}}
	for _, e := range p.Entries {
		var call struct{ After, Model string }
		if e.Kind == reins.CallStarted && json.Unmarshal(e.Value, &call) == nil && call.After != "" && call.Model != "" {
			options.Fallback = model.Manage(absentModel{call.Model, p}, model.Options{Price: options.Price})
		}
	}
	return model.Manage(absentModel{p.Model, p}, options)
}

type absentModel struct {
	name   string
	player *player
}

func (m absentModel) Name() string { return m.name }

func (m absentModel) Generate(context.Context, model.Request) (model.Response, error) {
	m.player.untracked.Store(true)
	return model.Response{}, reins.Permanent(errors.New("a replay calls no model"))
}
