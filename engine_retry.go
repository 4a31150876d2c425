package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/journal"
)

// An Action is what a person decides about a parked run.
type Action string

// The actions, by what they mean for an effect in doubt or an undo that failed.
const (
	// ResolveDone says that it happened.
	ResolveDone Action = "done"
	// ResolveRetry says that it did not, and tries it again. It also accepts a
	// changed setup, and lets an effect start on a live value that is too old.
	ResolveRetry Action = "retry"
	// ResolveFail fails the step, or gives up on the undo. A run whose flow,
	// types or setup have changed ends as failed, with nothing undone.
	ResolveFail Action = "fail"
)

// A Resolution is a person's decision about a parked run.
type Resolution struct {
	Action Action
	// Output is the effect's result, for [ResolveDone]. It may be left out if the
	// effect returns an empty struct, or a struct of its input's type, in which
	// case the input passes through.
	Output json.RawMessage
	// Writes is what the effect wrote to its state keys, by name, for
	// [ResolveDone]. A step that declares Writes needs it, even if it is empty.
	Writes map[string]json.RawMessage
	// Code, if set, is what the person saw the run parked or delayed with. The
	// resolution is refused if the run has since moved on to something else.
	Code Code
	Decision
}

// Resolve records a decision about what a run is parked on, or about the effect
// that a crash left in doubt, and carries the run on as [Engine.Resume] does.
// A resolution that is refused changes nothing.
func (e *Engine) Resolve(ctx context.Context, run string, res Resolution) (*Info, error) {
	switch {
	case !slices.Contains([]Action{ResolveDone, ResolveRetry, ResolveFail}, res.Action):
		return nil, errorf(ErrInvalid, "the action %q is not done, retry or fail", res.Action)
	case res.Output != nil && !json.Valid(res.Output):
		return nil, errorf(ErrInvalid, "the output is not JSON")
	case res.Action != ResolveDone && (res.Output != nil || res.Writes != nil):
		return nil, errorf(ErrInvalid, "an output and writes go only with the action done")
	}
	h, err := e.fullHistory(ctx, run)
	if err != nil {
		return nil, err
	}
	return e.advance(ctx, h, &res)
}

// ErrNotRetryable is the code of a retry that is refused. Its message says why.
const ErrNotRetryable Code = "not_retryable"

// Retry continues a failed run from the step that failed, and carries it on as
// [Engine.Resume] does. It is the same run, with the same idempotency keys, and
// its journal records who retried it and why.
//
// Finished steps and effects are not repeated, and decisions stand. The failed step
// gets a fresh set of attempts, the steps that its failure stopped start again, and
// the requests that it withdrew are opened again with the approvals that they had.
// A once-only effect that a person gave up on while it was in doubt is in doubt again.
//
// Retry fails with [ErrNotRetryable] if the run has not failed, has had an effect
// undone, is a turn that later ones have followed, or would only fail again before
// any step could run, and with
// [ErrUniqueTaken] if another run has since taken on its work. A retry that is
// refused changes nothing.
func (e *Engine) Retry(ctx context.Context, run string, d Decision) (*Info, error) {
	h, err := e.fullHistory(ctx, run)
	if err != nil {
		return nil, err
	}
	plan, err := e.planRetry(ctx, h, &d)
	if err != nil {
		return nil, err
	}
	if err := plan.store(ctx, h); err != nil {
		return nil, err
	}
	e.acknowledge()
	return e.carryOn(ctx, h)
}

func (e *Engine) checkRetry(ctx context.Context, run string) error {
	h, err := e.fullHistory(ctx, run)
	if err != nil {
		return err
	}
	plan, err := e.planRetry(ctx, h, &Decision{})
	if err != nil || plan.name.Key == nil {
		return err
	}
	holders, err := e.journal.Store().Runs(ctx, journal.RunFilter{Key: string(plan.name.Key)})
	if err != nil || len(holders) == 0 || holders[0].ID == run {
		return err
	}
	if plan.name.Again && holders[0].Created.Before(h.info.Created) {
		return nil
	}
	return takenBy(run, holders[0].ID)
}

// A heldName is a run's unique name, as its journal keeps it for a retry to take back.
type heldName struct {
	Key   []byte `json:"key"`             // It is a keyed digest.
	Again bool   `json:"again,omitempty"` // The run was started beside any earlier holder.
}

// A retryPlan is a retry that has been checked against the run's history.
type retryPlan struct {
	run  *run // It has been replayed up to and including the retry.
	fact fact
	name heldName
}

func (e *Engine) planRetry(ctx context.Context, h *history, by *Decision) (*retryPlan, error) {
	id := h.info.Run
	if why := h.whyNoRetry(); why != "" {
		return nil, notRetryable(id, why)
	}
	why, err := e.whyOvertaken(ctx, h)
	if why != "" {
		return nil, notRetryable(id, why)
	}
	if err := cmp.Or(err, e.needFlowOf(&h.info)); err != nil {
		return nil, fmt.Errorf("run %s: %w", id, err)
	}
	plan := &retryPlan{
		run:  e.unclaimedRun(ctx, h),
		fact: fact{kind: RunRetried, time: now(), detail: &detail{Detail: Detail{Decision: by}}},
	}
	// A changed setup is no reason to refuse. The run parks on it, for a person to accept.
	setup, err := plan.run.setUp(&h.info, h.prompts, true)
	if err == nil && setup.Budget != nil && OverBudget(h.info.Err) {
		plan.fact.detail.Budget = setup.Budget
	}
	if err == nil {
		err = plan.run.recover(append(slices.Clip(h.facts), plan.fact))
	}
	if err != nil { // If a later version would take the retried run over, its next turn migrates it.
		retried := *h
		retried.facts, retried.info.Status = append(slices.Clip(h.facts), plan.fact), Running
		var takeover migrationPlan
		takeover, err = plan.run.planTakeover(&retried, err)
		if err == nil {
			plan.run = takeover.check.run
		}
	}
	if err != nil {
		return nil, fmt.Errorf("run %s cannot be retried: %w", id, err)
	}
	if cause := plan.run.machine.Err(); cause != nil {
		// The message may quote the run's data, which not everyone who can retry it may see.
		return nil, notRetryable(id, fmt.Sprintf("it would fail again with %s before any step could run", fromMachine(cause).Code))
	}
	plan.name, err = e.nameOf(ctx, h, plan.run.flow, setup)
	return plan, err
}

// store records the retry, which leaves the run running with no owner.
func (p *retryPlan) store(ctx context.Context, h *history) error {
	r, f := p.run, p.fact
	f.detail = r.traced(f)
	usage := r.tally.account.add(f)
	r.tally.events++
	r.tally.unobserved = []Event{f.event(r.tally.events)}
	_, err := r.publish(func() (bool, error) {
		return false, h.reader.Reopen(ctx, f.entry(), usage, p.name.Key, p.name.Again)
	})
	if rival, ok := errors.AsType[*journal.ExistsError](err); ok {
		return takenBy(r.id, rival.Run)
	}
	if errors.Is(err, journal.ErrFenced) {
		return notRetryable(r.id, "someone else has just retried or changed it")
	}
	if err != nil {
		return err
	}
	return h.catchUp(context.WithoutCancel(ctx))
}

// whyNoRetry returns what in a run's history rules a retry out, or "".
func (h *history) whyNoRetry() string {
	if h.info.Status != Failed {
		return fmt.Sprintf("it is %s, and only a failed run can be", h.info.Status)
	}
	var undone []string
	for _, f := range h.facts {
		switch {
		case f.kind == CancelRequested, slices.ContainsFunc(f.detail.Unheard, unheardSignal.isCancel):
			return "it was also cancelled"
		case f.kind == Resolved && f.name == string(ResolveFail) && isRestored(f.detail.Err):
			return "it was restored from a backup and given up on, so its journal may lack effects that it made"
		case f.kind == UndoStarted && !slices.Contains(undone, address.Step(f.address)):
			undone = append(undone, address.Step(f.address))
		}
	}
	if len(undone) == 0 {
		return ""
	}
	what := undone[0]
	if len(undone) > 1 {
		what += fmt.Sprintf(" and %d more", len(undone)-1)
	}
	return fmt.Sprintf("its failure set off the undoing of %s, which later steps would take to be in place; start a new run", what)
}

// nameOf returns a run's unique name. If the journal does not have it, it is worked out from the input.
func (e *Engine) nameOf(ctx context.Context, h *history, flow *flowDef, setup Setup) (heldName, error) {
	if name := h.facts[0].detail.Unique; name != nil {
		return *name, nil
	}
	unique := setup.Unique
	if unique == "" && flow.unique != nil && !h.info.Intercepted {
		var err error
		unique, err = flow.unique(h.facts[0].value)
		if err != nil {
			return heldName{}, err
		}
	}
	if unique == "" {
		return heldName{}, nil
	}
	return heldName{Key: e.uniqueKey(WithTenant(ctx, h.info.Tenant), flow.name, unique)}, nil
}

func notRetryable(run, why string) error {
	return errorf(ErrNotRetryable, "run %s cannot be retried: %s", run, why)
}

func takenBy(run, rival string) error {
	return errorf(ErrUniqueTaken, "run %s cannot be retried: run %s has since taken on the same work", run, rival)
}
