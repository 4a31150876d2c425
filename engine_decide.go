package reins

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/journal"
)

// A Decision says who answered, cancelled or resolved, and why. The engine
// takes the caller's word for it.
type Decision struct {
	By            string   `json:"by,omitempty"`
	Account       string   `json:"account,omitempty"` // It is the operating system's user, for example.
	Authenticated bool     `json:"authenticated"`     // By was proved, not merely claimed
	Roles         []string `json:"roles,omitempty"`   // They are those that the proof carries.
	Tenant        string   `json:"tenant,omitempty"`  // It is the one that the proof belongs to, if any.
	Reason        string   `json:"reason,omitempty"`
	// Saw is the [Pending.Digest] of the evidence that was decided on. If it is
	// given it must match, and otherwise the engine fills it in.
	Saw string `json:"saw,omitempty"`
}

// clause describes the decision after a verb, as in "cancelled by Ana: too late".
func (d *Decision) clause() string {
	var s string
	if d.By != "" {
		s = " by " + d.By
	} else if d.Account != "" {
		s = " by " + d.Account
	}
	if d.Reason != "" {
		s += ": " + d.Reason
	}
	return s
}

func (d *Decision) cancellation() *Error {
	return errorf(ErrCancelled, "the run was cancelled%s", d.clause())
}

func (d *Decision) gaveUp() *Error {
	return errorf(ErrGivenUp, "it was resolved as failed%s", d.clause())
}

// Approve says yes to an approval, and carries its run on as [Engine.Resume]
// does, if this engine has the flow. The first decision on a request wins; a
// later one fails with [journal.ErrDecided], [journal.ErrExpired] or
// [journal.ErrWithdrawn]. One that its [Need] does not allow fails with
// [ErrForbidden], and where several people are needed the request stays open
// until the last of them.
func (e *Engine) Approve(ctx context.Context, request string, d Decision) (*Info, error) {
	return e.decide(ctx, request, message{Arm: armApproved, By: &d})
}

// Reject is like [Engine.Approve], and says no.
func (e *Engine) Reject(ctx context.Context, request string, d Decision) (*Info, error) {
	return e.decide(ctx, request, message{Arm: armRefused, By: &d})
}

// Answer is like [Engine.Approve] for a [Request]. An answer that does not fit
// the request's type is refused with [ErrInvalid], and the request stays open.
func (e *Engine) Answer(ctx context.Context, request string, answer json.RawMessage, d Decision) (*Info, error) {
	return e.decide(ctx, request, message{Arm: armAnswered, Answer: answer, By: &d})
}

// decide checks a decision, stores it as a signal and carries its run on. The signal
// is what makes it durable, whoever owns the run and whatever happens next.
func (e *Engine) decide(ctx context.Context, request string, m message) (*Info, error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	row, err := e.journal.Store().Request(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("request %s: %w", request, err)
	}
	h, err := e.fullHistory(ctx, row.Run)
	if err != nil {
		return nil, err
	}
	p := h.request(request)
	err = closedAs(p, row)
	if err == nil {
		err = e.checkAnswer(&h.info, p, m)
	}
	var sent journal.Signal
	if err == nil {
		sent, err = e.sendDecision(ctx, h, p, m)
	}
	if err != nil {
		return nil, fmt.Errorf("request %s of run %s: %w", request, row.Run, err)
	}
	defer e.keepReceipt(ctx, h, sent, m.By)
	return e.carryOn(ctx, h)
}

// Request returns a pending request, or says what became of it as
// [Engine.Approve] does.
func (e *Engine) Request(ctx context.Context, id string) (Pending, error) {
	if err := e.needJournal(); err != nil {
		return Pending{}, err
	}
	row, err := e.journal.Store().Request(ctx, id)
	if err != nil {
		return Pending{}, fmt.Errorf("request %s: %w", id, err)
	}
	h, err := e.fullHistory(ctx, row.Run)
	if err != nil {
		return Pending{}, err
	}
	signals, err := h.reader.Signals(ctx)
	if err != nil {
		return Pending{}, err
	}
	var p Pending
	if open := stillOpen([]Pending{h.request(id)}, signals); len(open) > 0 {
		p = open[0]
	}
	if err := closedAs(p, row); err != nil {
		return Pending{}, fmt.Errorf("request %s of run %s: %w", id, row.Run, err)
	}
	return p, nil
}

// closedAs says why a request takes no decision. p is zero unless its run's
// journal has it as pending: that is authenticated, so it has the last word.
func closedAs(p Pending, row journal.Request) error {
	switch open := p.ID != ""; {
	case open && !time.Now().Before(p.Deadline) && row.State == journal.Pending, !open && row.State == journal.Expired:
		return journal.ErrExpired
	case !open && row.State == journal.Withdrawn:
		return journal.ErrWithdrawn
	case !open:
		return journal.ErrDecided
	}
	return nil
}

func (e *Engine) sendDecision(ctx context.Context, h *history, p Pending, m message) (journal.Signal, error) {
	signals, err := h.reader.Signals(ctx)
	if err != nil {
		return journal.Signal{}, err
	}
	p = withVotes(p, signals)
	var unknown error
	p.Needs, unknown = e.needs(p.Needs, h.info.Flow, p.Name, h.info.Bindings)
	if err := p.admit(m.By, h.info.Requester, m.Arm != armRefused); err != nil {
		return journal.Signal{}, err
	}
	m.By.Saw = p.Digest
	// An answer closes the request in the store. A vote leaves that to the run, which counts and judges it.
	kind := journal.Answer
	if m.Arm != armRefused && (p.People() > 1 || unknown != nil) {
		kind = journal.Vote
	}
	sent, err := h.send(ctx, m, kind, p.ID)
	if err == nil {
		e.acknowledge()
	}
	return sent, err
}

func (e *Engine) checkAnswer(info *Info, p Pending, m message) error {
	switch {
	case p.Schema == nil && m.Arm == armAnswered:
		return errorf(ErrInvalid, "it is an approval: approve or reject it")
	case p.Schema == nil:
		return nil
	case m.Arm != armAnswered:
		return errorf(ErrInvalid, "it is not an approval: it needs an answer that fits %s", p.Schema)
	case len(m.Answer) > codec.MaxSize:
		return errorf(ErrInvalid, "the answer is over the limit of %d MiB", codec.MaxSize>>20)
	}
	err := schema.Check(p.Schema, m.Answer)
	if flow, unknown := matchFlow(e.runnable, info); err == nil && unknown == nil {
		if n := flow.graph.At(p.Address); n != nil {
			_, err = conform(codeOf(n).ask.answer, m.Answer)
		}
	}
	if err != nil {
		return errorf(ErrInvalid, "the answer does not fit: %w", err)
	}
	return nil
}

// Cancel stops a run: steps are interrupted, started effects finish, and
// finished ones are undone. It then returns as [Engine.Resume] does, so the run
// may still be running under another owner, or be parked on an effect in doubt.
// A run that has ended gives [journal.ErrFinished].
func (e *Engine) Cancel(ctx context.Context, run string, d Decision) (*Info, error) {
	h, sent, err := e.sendCancel(ctx, run, &d)
	if err != nil {
		return nil, err
	}
	e.acknowledge()
	defer e.keepReceipt(ctx, h, sent, &d)
	if e.shared && e.needFlowOf(&h.info) != nil {
		if err := e.cancelWithoutFlow(ctx, h); err != nil {
			return nil, err
		}
	}
	info, err := e.carryOn(ctx, h)
	if err == nil && info.Status == Done { // The run finished before it saw the cancel.
		return nil, fmt.Errorf("run %s: %w", run, journal.ErrFinished)
	}
	return info, err
}

// sendCancel stores a cancel for the newest run of a series, and returns that run's history.
//
// A run that is renewing itself first stores its successor and then passes on its cancels.
// This first stores the cancel and then looks for a successor. So one of the two sees the other.
func (e *Engine) sendCancel(ctx context.Context, run string, by *Decision) (*history, journal.Signal, error) {
	h, err := e.latestHistory(ctx, run)
	for err == nil {
		sent, refusal := h.send(ctx, message{By: by}, journal.Cancel, "")
		if refusal != nil && !errors.Is(refusal, journal.ErrFinished) {
			return nil, sent, fmt.Errorf("run %s: %w", h.info.Run, refusal)
		}
		next := successorID(h.info.Run, h.info.Created)
		_, err = e.journal.Store().Run(ctx, next)
		switch {
		case err == nil:
			h, err = e.fullHistory(ctx, next)
		case isNotFound(err) && refusal != nil:
			return nil, sent, fmt.Errorf("run %s: %w", h.info.Run, refusal)
		case isNotFound(err):
			return h, sent, nil
		}
	}
	return nil, journal.Signal{}, err
}

// send stores a signal for the run.
func (h *history) send(ctx context.Context, m message, kind journal.SignalKind, request string) (journal.Signal, error) {
	s, err := m.signal(kind, request)
	if err != nil {
		return s, err
	}
	return s, h.reader.Send(ctx, s)
}

// carryOn advances a run that has been sent a signal, if this engine can.
func (e *Engine) carryOn(ctx context.Context, h *history) (info *Info, err error) {
	switch w := e.workerFor(ctx); {
	case w != nil && !e.queued && e.needFlowOf(&h.info) == nil:
		err = e.offerTurn(ctx, h)
		if err == nil {
			info, err = e.followWith(ctx, w, h)
		}
	case e.shared:
		info, err = e.follow(ctx, h)
	default:
		info, err = e.advanceOne(ctx, h, nil)
	}
	if errors.Is(err, ErrUnknownFlow) {
		return h.current(ctx)
	}
	if err != nil {
		return nil, err
	}
	return e.followFamily(ctx, h, info)
}

// cancelWithoutFlow carries out a cancel that needs no code, since there may be no
// worker left that has the run's version.
func (e *Engine) cancelWithoutFlow(ctx context.Context, h *history) error {
	if h.hasEffects {
		return nil
	}
	w, err := h.claim(ctx)
	if errors.Is(err, journal.ErrOwned) || errors.Is(err, journal.ErrFinished) {
		return nil
	} else if err != nil {
		return err
	}
	r := e.storedRun(ctx, h, w)
	if !r.endIfCancelled(h) {
		return r.letGo()
	}
	return r.storeErr
}

// ErrForbidden is the code of a decision that a request does not take from that person.
const ErrForbidden Code = "forbidden"

const (
	// DefaultRole is the role of those who may decide a request that names none.
	DefaultRole = "approver"
	// AdminRole stands in for any role, but not at a request that has a [Need].
	AdminRole = "admin"
)

// needs returns those of the code and of the engine's settings that ask for anything.
// With an error it still returns the code's.
func (e *Engine) needs(own []Need, flow, request string, bindings map[string]string) (needs []Need, err error) {
	var more Need
	if e.need != nil {
		more, err = e.need(flow, request, bindings)
	}
	for _, n := range append(slices.Clip(own), more) {
		if n.any() {
			needs = append(needs, n)
		}
	}
	return needs, err
}

// People returns how many must approve.
func (p Pending) People() int {
	people := 1
	for _, n := range p.Needs {
		people = max(people, n.People)
	}
	return people
}

// Allows reports whether some roles are enough for the request.
func (p Pending) Allows(roles []string) bool {
	return slices.Contains(roles, cmp.Or(p.Role, DefaultRole)) || len(p.Needs) == 0 && slices.Contains(roles, AdminRole)
}

func samePerson(a, b string) bool { return strings.EqualFold(a, b) }

func (p Pending) approvedBy(person string) bool {
	return slices.ContainsFunc(p.Approvals, func(d Decision) bool { return samePerson(d.By, person) })
}

// admit says why a decision does not count. A refusal has yes false.
func (p Pending) admit(d, requester *Decision, yes bool) error {
	role := cmp.Or(p.Role, DefaultRole)
	switch {
	case d.Saw != "" && d.Saw != p.Digest:
		return errorf(ErrInvalid, "its evidence has the digest %s, and the decision is about %s", p.Digest, d.Saw)
	case len(p.Needs) > 0 && (!d.Authenticated || d.By == ""):
		return errorf(ErrForbidden, "it needs a token or a sign-in with the role %q; a name alone does not count", role)
	case d.Authenticated && !p.Allows(d.Roles):
		return errorf(ErrForbidden, "it needs the role %q, which %s does not have", role, d.By)
	case yes && p.approvedBy(d.By):
		return errorf(ErrForbidden, "%s has approved it already, and it needs %d different people", d.By, p.People())
	}
	for _, n := range p.Needs {
		switch err := n.Check(p.Schema == nil); {
		case len(n.Approvers) > 0 && !slices.ContainsFunc(n.Approvers, func(name string) bool { return samePerson(name, d.By) }):
			return errorf(ErrForbidden, "%s is not among its approvers: %s", d.By, strings.Join(n.Approvers, ", "))
		case !yes:
		case err != nil:
			return errorf(ErrInvalid, "%w", err)
		case n.NotRequester && (requester == nil || !requester.Authenticated):
			return errorf(ErrForbidden, "it needs someone other than the requester, and who started the run was not proved; start it again with a token or a sign-in")
		case n.NotRequester && samePerson(requester.By, d.By):
			return errorf(ErrForbidden, "%s started the run, and it needs someone else", d.By)
		}
	}
	return nil
}

// evidenceDigest covers both forms in which a person is shown the evidence.
func evidenceDigest(summary string, evidence []byte) string {
	h := sha256.New()
	h.Write(evidence)
	h.Write([]byte("\n" + summary))
	return hex.EncodeToString(h.Sum(nil))
}

// withVotes adds the approvals that are queued and not yet journaled.
func withVotes(p Pending, signals []journal.Signal) Pending {
	for _, s := range signals {
		m, err := messageOf(s)
		if s.Kind == journal.Vote && s.Request == p.ID && err == nil && !p.approvedBy(m.By.By) {
			p.Approvals = append(slices.Clip(p.Approvals), *m.By)
		}
	}
	return p
}
