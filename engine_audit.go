package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// actPrefix begins the flow name of an act. No flow's own name has a dot.
const actPrefix = journal.ActPrefix

// An Act is something done to the store rather than in a run, such as making a
// token or erasing a run. It is kept as a run of the flow "reins.KIND" that has
// one record, so it is sealed, signed, verified and exported like any other.
type Act struct {
	ID   string    `json:"id"`   // Record sets it.
	Time time.Time `json:"time"` // Record sets it.
	// Kind and Name, such as "token" and "revoked", are stored in the clear.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Subject, if set, is what [Engine.Acts] can find it by.
	Subject string          `json:"subject,omitempty"`
	Summary string          `json:"summary"` // It is one line for people.
	By      Decision        `json:"by,omitzero"`
	Value   json.RawMessage `json:"value,omitempty"`
}

// ActFlow returns the flow name that the acts of a kind are listed under.
func ActFlow(kind string) string { return actPrefix + kind }

// IsAct reports whether a row of [Engine.Runs] is an [Act].
func IsAct(run journal.Run) bool { return strings.HasPrefix(run.Flow, actPrefix) }

// Record stores an act, and returns it with its id and time. The act is the
// store's own, and belongs to no tenant.
func (e *Engine) Record(ctx context.Context, a Act) (Act, error) {
	return e.recordAct(WithTenant(ctx, ""), a, sibling.Filing{Again: true})
}

// recordAct stores an act that belongs to the tenant of ctx.
func (e *Engine) recordAct(ctx context.Context, a Act, filing sibling.Filing) (Act, error) {
	tenant := TenantOf(ctx)
	if err := cmp.Or(e.needJournal(), CheckTenant(tenant)); err != nil {
		return a, err
	}
	if !validName(a.Kind) || !validName(a.Name) {
		return a, errorf(ErrInvalid, "an act's kind and name must %s", nameRule)
	}
	a.Time = cmp.Or(filing.Created, now())
	a.ID = cmp.Or(filing.ID, newRunID(a.Time))
	value, err := encode(a)
	if err != nil {
		return a, err
	}
	header := journal.Header{
		ID: a.ID, Tenant: tenant, Flow: ActFlow(a.Kind), Version: 1, Created: a.Time,
		Again: filing.Again, Beside: filing.Beside, Groups: filing.Groups,
	}
	if a.Subject != "" {
		header.Key = e.uniqueKey(ctx, header.Flow, a.Subject)
	}
	w := e.journal.Create(header)
	w.Add(fact{kind: RunStarted, time: a.Time, name: header.Flow, detail: &detail{Detail: Detail{Tenant: tenant, Decision: &a.By}}}.entry(), journal.Index{})
	w.Add(fact{kind: RunDone, time: a.Time, name: a.Name, value: value, detail: &detail{Detail: Detail{Summary: a.Summary}}}.entry(), journal.Index{})
	_, err = w.Release(ctx, &journal.Summary{Status: Done, Outcome: a.Name, Updated: a.Time}, false, journal.ReleaseNow)
	return a, err
}

// Acts yields the store's own acts of a kind, newest first: those with a subject or, if that
// is empty, all. It ends at the first that cannot be read.
func (e *Engine) Acts(ctx context.Context, kind, subject string) iter.Seq2[Act, error] {
	ctx = WithTenant(ctx, "")
	return func(yield func(Act, error) bool) {
		f := journal.RunFilter{Flow: ActFlow(kind)}
		if subject != "" && e.needJournal() == nil {
			f.Key = string(e.uniqueKey(ctx, f.Flow, subject))
		}
		for row, err := range e.Runs(ctx, f) {
			var a Act
			if err == nil {
				a, err = e.readAct(ctx, row.ID)
			}
			if err != nil && row.ID != "" && errors.Is(e.journal.OrRemoved(ctx, row.ID, err), journal.ErrRemoved) {
				continue // Retention has removed it since it was listed.
			}
			if err == nil && subject != "" && a.Subject != subject {
				a, err = Act{}, fmt.Errorf("run %s: %w: it is indexed under another subject", row.ID, journal.ErrDamaged)
			}
			if !yield(a, err) || err != nil {
				return
			}
		}
	}
}

// filedAct returns the row of the newest act of a kind that has a subject within the tenant
// of ctx. The row has no ID if there is none, and may be that of an erased act.
func (e *Engine) filedAct(ctx context.Context, kind, subject string) (journal.Run, error) {
	if err := e.needJournal(); err != nil {
		return journal.Run{}, err
	}
	rows, err := e.journal.Store().Runs(ctx, journal.RunFilter{Key: string(e.uniqueKey(ctx, ActFlow(kind), subject)), Limit: 1})
	if len(rows) == 0 {
		return journal.Run{}, err
	}
	return rows[0], nil
}

func (e *Engine) readAct(ctx context.Context, id string) (Act, error) {
	info, err := e.Get(ctx, id)
	if err != nil {
		return Act{}, err
	}
	return decode[Act](encoded(info.Output))
}

// ErrRestored is the code of a run that was unfinished in a backup, and may
// have gone further since. [ResolveRetry] releases it and [ResolveFail] ends it.
const ErrRestored Code = "restored"

func (e *Engine) parkRestored(ctx context.Context, run, since string) error {
	h, err := e.fullHistory(ctx, run)
	if err != nil || since == "" && isRestored(h.info.Err) {
		return err
	}
	if h.info.Status == Failed && since != "" {
		err := e.reopenRestored(ctx, h)
		if err != nil || h.info.Status == Failed {
			return err
		}
	}
	w, err := h.claim(ctx)
	if err != nil {
		return err
	}
	since = cmp.Or(since, "this run may have gone further since, so find out what it did")
	return e.storedRun(ctx, h, w).parkRun(errorf(ErrRestored, "the store was restored from a backup, and %s; "+
		"release it by resolving it as retry, which may repeat what it did, or end it as fail", since))
}

// reopenRestored takes back a failure that was retried after the backup, so that the
// run can be parked. Left as failed, it could be retried again and repeat its effects.
func (e *Engine) reopenRestored(ctx context.Context, h *history) error {
	plan := retryPlan{
		run:  e.unclaimedRun(ctx, h),
		fact: fact{kind: RunRetried, time: now(), detail: &detail{Detail: Detail{Decision: &Decision{Reason: "it was retried after the backup was taken"}}}},
		name: *cmp.Or(h.facts[0].detail.Unique, &heldName{}),
	}
	err := plan.store(ctx, h)
	if errors.Is(err, ErrUniqueTaken) { // A retry gets the same refusal.
		return nil
	}
	return err
}

func isRestored(park *Error) bool { return park != nil && park.Code == ErrRestored }

func (e *Engine) adoptAct(ctx context.Context, from *Engine, id string) error {
	if err := e.needJournal(); err != nil {
		return err
	}
	a, err := from.readAct(ctx, id)
	if err != nil {
		return err
	}
	var unique []byte
	if a.Subject != "" {
		unique = e.uniqueKey(WithTenant(ctx, ""), actPrefix+a.Kind, a.Subject)
	}
	return e.journal.Adopt(ctx, from.journal, id, unique)
}

// Verify checks every record of a run, its signature, its queued signals, that
// none of those has been removed, its published state and its pending requests' index rows. An erased
// run whose chain and signature hold gives [journal.ErrErased].
func (e *Engine) Verify(ctx context.Context, run string) error {
	h, err := e.history(ctx, run)
	if err != nil {
		return err
	}
	return e.verify(ctx, h)
}

func (e *Engine) verify(ctx context.Context, h *history) error {
	run := h.info.Run
	if _, err := h.current(ctx); err != nil {
		return err
	}
	if indexed := h.reader.Run().Migrated; indexed != 0 && indexed != h.info.Version {
		return fmt.Errorf("run %s: %w: its index says that it was migrated to version %d, and its journal does not", run, journal.ErrDamaged, indexed)
	}
	if err := e.checkReceipts(ctx, run); err != nil {
		return err
	}
	if err := e.checkState(ctx, h); err != nil {
		return err
	}
	closed := map[string]bool{}
	for _, p := range h.fold.unanswered(nil) {
		id := p.ID
		row, err := e.journal.Store().Request(ctx, id)
		if err != nil && !isNotFound(err) {
			return err
		}
		if row.Run != run || row.Tenant != h.info.Tenant || row.Name != p.Name || row.Role != p.Role || !row.Deadline.Equal(p.Deadline) {
			return fmt.Errorf("run %s: %w: the index row of request %s is missing or was altered", run, journal.ErrDamaged, id)
		}
		if row.State != journal.Pending {
			closed[id] = true
		}
	}
	if len(closed) == 0 {
		return nil
	}
	// What closed a row is still queued or else journaled, if it is read in that order.
	signals, err := h.reader.Signals(ctx)
	if err == nil {
		err = h.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	for _, p := range h.fold.unanswered(signals) {
		if closed[p.ID] {
			return fmt.Errorf("run %s: %w: the index row of request %s is closed, and nothing has closed it", run, journal.ErrDamaged, p.ID)
		}
	}
	return nil
}

// Usage works out from a run's journal what it has added to [journal.Store.Usage].
// It checks the run as [Engine.Verify] does.
func (e *Engine) Usage(ctx context.Context, run string) ([]journal.Usage, error) {
	h, err := e.history(ctx, run)
	if err != nil {
		return nil, err
	}
	h.fold.usage = journal.Tally{}
	err = e.verify(ctx, h)
	return h.fold.usage.Rows(journal.UsageFilter{}), err
}

// A receipt identifies a signal. It outlasts the erasure of its run, so it names no person.
type receipt struct {
	Kind    journal.SignalKind `json:"kind"`
	Request string             `json:"request,omitempty"`
	Time    time.Time          `json:"time"`
	Sender  []byte             `json:"sender"` // It is a digest under the store's key.
}

func (e *Engine) senderDigest(run string, d *Decision) []byte {
	return e.journal.Digest("sender", run, d.By)
}

func (r receipt) isOf(s journal.Signal) bool {
	return s.Kind == r.Kind && s.Request == r.Request && s.Time.Equal(r.Time)
}

// keepReceipt records a decision that no process has journaled yet. The decision
// counts with or without its receipt, so a failure here is not its sender's error.
func (e *Engine) keepReceipt(ctx context.Context, h *history, sent journal.Signal, by *Decision) {
	ctx = context.WithoutCancel(ctx)
	r := receipt{Kind: sent.Kind, Request: sent.Request, Time: sent.Time, Sender: e.senderDigest(h.info.Run, by)}
	queued, err := h.reader.Signals(ctx)
	if err == nil && !slices.ContainsFunc(queued, r.isOf) {
		return
	}
	value, _ := json.Marshal(r) // It holds only texts and a time near now.
	_, _ = e.Record(ctx, Act{
		Kind: sibling.ReceiptKind, Name: "queued", Subject: h.info.Run, Value: value,
		Summary: fmt.Sprintf("A decision (%s) was queued for run %s", sent.Kind, h.info.Run),
	})
}

// checkReceipts fails if a decision that has a receipt is neither queued nor journaled.
func (e *Engine) checkReceipts(ctx context.Context, run string) error {
	var acts []Act
	for act, err := range e.Acts(ctx, sibling.ReceiptKind, run) {
		if err != nil {
			return fmt.Errorf("run %s: the receipts of its decisions cannot be read: %w", run, err)
		}
		acts = append(acts, act)
	}
	if len(acts) == 0 {
		return nil
	}
	// A signal that is journaled meanwhile is found only if the queue is read first.
	h, err := e.history(ctx, run)
	if err != nil {
		return err
	}
	queued, err := h.reader.Signals(ctx)
	if err != nil {
		return err
	}
	h.fold.keepsFacts = true
	if err := h.catchUp(ctx); err != nil {
		return err
	}
	for _, act := range acts {
		var r receipt
		if err := json.Unmarshal(act.Value, &r); err != nil {
			return fmt.Errorf("act %s: %w", act.ID, err)
		}
		if !slices.ContainsFunc(queued, r.isOf) && !e.accountsFor(h, r) {
			return fmt.Errorf("run %s: %w: the %s that was queued at %s has been removed; act %s is its receipt",
				run, journal.ErrDamaged, r.Kind, r.Time.Format(time.RFC3339), act.ID)
		}
	}
	return nil
}

// accountsFor reports whether a history shows why a signal is no longer queued:
// it was journaled, or what it was about had gone before its turn came.
func (e *Engine) accountsFor(h *history, r receipt) bool {
	closedWithout := false
	for _, f := range h.facts {
		d := f.detail
		switch {
		case r.Kind == journal.Cancel && f.kind == CancelRequested:
			return true
		case f.kind == RunRetried && f.time.After(r.Time) && !closedWithout: // The run's end dropped it.
			return true
		case r.Kind == journal.Cancel || d.Request != r.Request:
		case f.kind == RequestDropped:
			return true
		case d.Decision != nil && slices.Equal(e.senderDigest(h.info.Run, d.Decision), r.Sender):
			return true
		case f.kind == RequestClosed:
			closedWithout = true
		}
	}
	return h.info.Status.Ended() && !closedWithout
}
