package reins

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/reins/reins/journal"
)

// Enlist puts the run of a step in named groups of its flow, such as
// a mail thread or a customer. It returns up to limit of the runs that most
// recently enlisted in any of them before it, oldest first. Of two runs in a
// group, exactly one sees the other, and to enlist again gives the same runs.
//
// Names are stored as keyed digests. Membership is an index and is not sealed,
// so check what [Recall] gives of a run before trusting it to belong.
func Enlist(ctx context.Context, limit int, names ...string) ([]journal.Member, error) {
	return enlist(ctx, limit, groupSize, names)
}

// EnlistForGood is [Enlist] for groups that a run stays in when it is erased, such
// as the refunds of one order. [Recall] of such a member gives [journal.ErrErased].
// These groups are apart from those of Enlist, even if they have the same names.
func EnlistForGood(ctx context.Context, limit int, names ...string) ([]journal.Member, error) {
	return enlist(ctx, limit, journal.LastingGroupSize, names)
}

// groupSize is how many bytes of its name's digest stand for an ordinary group.
const groupSize = 16

// enlistedGroup has only the run itself, and only if that has enlisted. By it retention tells
// such a run from one whose groups are just its thread and its namespaces.
func enlistedGroup(j *journal.Journal, run string) []byte {
	return j.Digest("enlisted", run)[:groupSize]
}

func enlist(ctx context.Context, limit, size int, names []string) ([]journal.Member, error) {
	r := frameOf(ctx).work.run
	if err := r.engine.needJournal(); err != nil {
		return nil, Permanent(err)
	}
	if limit < 1 {
		return nil, Permanent(errorf(ErrInvalid, "Enlist needs a limit of at least 1"))
	}
	if isIsolated(ctx) {
		return nil, nil
	}
	j, e := r.engine.journal, journal.Enlistment{Run: r.id, Time: now(), Limit: limit}
	for _, name := range names {
		e.Groups = append(e.Groups, j.Name(r.ctx, "group", r.flow.name, name)[:size])
	}
	e.Groups = append(e.Groups, enlistedGroup(j, r.id))
	var groups [][]journal.Member
	err := j.WaitOut(r.ctx, func(ctx context.Context) (err error) {
		groups, err = j.Store().Enlist(ctx, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	all, seen := slices.Concat(groups...), map[string]bool{}
	slices.SortStableFunc(all, func(a, b journal.Member) int { return cmp.Compare(a.Joined.UnixMicro(), b.Joined.UnixMicro()) })
	all = slices.DeleteFunc(all, func(m journal.Member) bool {
		again := seen[m.Run]
		seen[m.Run] = true
		return again
	})
	return all[max(len(all)-limit, 0):], nil
}

// Recall is [Engine.Events] from inside a step, for a run of the same flow.
func Recall(ctx context.Context, run string) iter.Seq2[Event, error] {
	r := frameOf(ctx).work.run
	return func(yield func(Event, error) bool) {
		for e, err := range r.engine.Events(ctx, run, Watch{}) {
			if err == nil && e.Kind == RunStarted && e.Name != r.flow.name {
				e, err = Event{}, errorf(ErrInvalid, "run %s belongs to another flow", run)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Peers is [Engine.Runs] from inside a step, for the runs of the step's flow, its
// own among them. An empty status means any. A fork whose effects are stubbed has none.
func Peers(ctx context.Context, status Status) iter.Seq2[journal.Run, error] {
	if isIsolated(ctx) {
		return func(func(journal.Run, error) bool) {}
	}
	r := frameOf(ctx).work.run
	return r.engine.Runs(ctx, journal.RunFilter{Flow: r.flow.name, Status: status})
}

// CancelPeer cancels another run of the step's flow, as when this run has made
// its work obsolete. Its requests are withdrawn at once, and it ends when it is
// next advanced. A run that has ended gives [journal.ErrFinished]. In a fork whose
// effects are stubbed it does nothing.
func CancelPeer(ctx context.Context, run, reason string) error {
	if isIsolated(ctx) {
		return nil
	}
	r := frameOf(ctx).work.run
	// The other run must not inherit this one's step, stand-ins or callbacks.
	clean, cancel := context.WithCancel(WithTenant(context.Background(), TenantOf(r.ctx)))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	e := r.engine.plain()
	h, err := e.fullHistory(clean, run)
	if err != nil {
		return err
	}
	if h.info.Flow != r.flow.name || run == r.id {
		return Permanent(errorf(ErrInvalid, "run %s is not another run of flow %q", run, r.flow.name))
	}
	by := Decision{By: "run " + r.id, Reason: reason}
	h, sent, err := e.sendCancel(clean, run, &by)
	if err != nil {
		return err
	}
	defer e.keepReceipt(clean, h, sent, &by)
	// A worker will advance it. So must someone else if it has effects to undo,
	// since those would wait for the place that this step holds.
	if e.shared || len(h.info.Effects) > 0 {
		return nil
	}
	if e.workerFor(clean) != nil { // To follow the run could be to wait for that place too.
		return e.offerTurn(clean, h)
	}
	_, err = e.carryOn(clean, h)
	return err
}
