package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/memories"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

// batchSize is how many runs are shared out among the processors at a time.
const batchSize = 256

// Options says what [Verify] does. The zero value checks every run.
type Options struct {
	// Runs, if any, are the only ones to check. They do not go with anchors.
	Runs []journal.Run
	// Against is an anchor that the store must have grown from.
	Against *Anchor
	// NewAnchor asks for [Result.Anchor].
	NewAnchor bool
	// Each, if set, is given the verdicts in order: newest first, and then those
	// on runs that only the anchor has.
	Each func(Verdict)
}

// A Verdict is what was found of one run.
type Verdict struct {
	Run     string `json:"run"`
	OK      bool   `json:"ok"`
	Records int64  `json:"records"`
	Erased  bool   `json:"erased,omitempty"`
	Removed bool   `json:"removed,omitempty"` // Only its stub is left, and a proof of removal lists it.
	Problem string `json:"problem,omitempty"` // It names the run, and says what is wrong and where.

	head     head
	act      bool
	tenant   string
	flow     string
	usage    []journal.Usage
	recorded reins.Act // It is set if the run is an act.
}

// A Result sums up the verdicts.
type Result struct {
	Runs, Records, Erased, Failed int
	// Acts is how many of the Runs are entries of the store's log: see [reins.Act].
	Acts int
	// Data is how many of the Acts are versions of memories, or threads. Erased leaves them out.
	Data int
	// Removed is how many runs and acts retention has removed, as signed proofs show. They are
	// among the Runs only if they were asked for by name.
	Removed int
	// RemovedSince is how many of those the anchor lists.
	RemovedSince int
	// Anchor is the signed list of all heads, if it was asked for and no run failed.
	Anchor []byte
}

// Verify checks runs as [reins.Engine.Verify] does, on all processors. Runs may
// advance meanwhile. A damaged run or counter is a verdict. If all runs are checked,
// it checks the proofs of removal. If they all pass, it also compares
// the sums of usage and the index of acts with them.
// It fails with [journal.ErrDamaged] if any of those were altered. Any other error means that the check
// could not be finished.
func Verify(ctx context.Context, j *journal.Journal, o Options) (Result, error) {
	v := &verifier{Options: o, journal: j, engine: engineOn(j)}
	_, bounded := journal.TenantOf(ctx)
	switch {
	case len(o.Runs) == 0 && bounded:
		return Result{}, journal.ErrStoreWide
	case len(o.Runs) == 0:
		err := v.verifyStore(ctx)
		if err == nil && o.NewAnchor && v.result.Failed == 0 {
			v.result.Anchor, err = sign(j, "anchor", v.removals.appendLine(v.lines))
		}
		if len(v.result.Anchor) > MaxAnchor {
			v.result.Anchor, err = nil, fmt.Errorf("the anchor would be larger than the limit of %d MiB", MaxAnchor>>20)
		}
		return v.result, err
	case o.Against != nil || o.NewAnchor:
		return Result{}, errors.New("an anchor covers all runs, so none can be chosen")
	}
	err := v.verifyBatch(ctx, o.Runs)
	return v.result, err
}

type verifier struct {
	Options
	journal  *journal.Journal
	engine   *reins.Engine
	lines    []byte          // These are the lines of the new anchor.
	sums     *sums           // It is nil unless all runs are checked.
	subjects subjects        // It is nil unless all runs are checked.
	removals *removals       // It is nil unless all runs are checked.
	seen     map[string]bool // It has the runs that have been listed, and are still there.
	result   Result
}

// verifyStore checks all runs, and then the indexes that follow from them.
func (v *verifier) verifyStore(ctx context.Context) error {
	before, err := readIndex(ctx, v.journal)
	if err != nil {
		return err
	}
	v.sums = &sums{before: before, recorded: journal.Tally{}, erased: map[string]bool{}}
	v.subjects = subjects{}
	v.removals, err = readRemovals(ctx, v.journal)
	if err == nil {
		err = v.verifyAll(ctx)
	}
	if err == nil {
		err = v.removals.check(ctx, v.Against.lastProof())
	}
	if err != nil || v.result.Failed > 0 {
		return err
	}
	v.result.Removed = v.removals.Removed()
	for _, flow := range v.removals.Flows() {
		v.sums.erased[flow] = true
	}
	return errors.Join(v.sums.check(ctx, v.journal), v.subjects.check(ctx, v.engine, v.removals))
}

func (v *verifier) verifyAll(ctx context.Context) error {
	var batch []journal.Run
	v.seen = map[string]bool{}
	for run, err := range v.engine.Runs(ctx, journal.RunFilter{}) {
		if v.seen[run.ID] && err == nil { // A damaged index could list without end.
			err = damaged(run.ID, "the index lists it twice")
		}
		if err != nil {
			return errors.Join(v.verifyBatch(ctx, batch), fmt.Errorf("the runs cannot all be listed: %w", err))
		}
		v.seen[run.ID] = true
		batch = append(batch, run)
		if len(batch) == batchSize {
			if err := v.verifyBatch(ctx, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	if err := v.verifyBatch(ctx, batch); err != nil || v.Against == nil {
		return err
	}
	if err := v.removals.refresh(ctx); err != nil {
		return err
	}
	for _, h := range v.Against.heads {
		if v.seen[h.run] {
			continue
		}
		if err := v.removals.checkAbsent(h); err != nil {
			v.addVerdict(Verdict{Run: h.run, Problem: err.Error()})
		} else {
			v.result.RemovedSince++
		}
	}
	return nil
}

func (v *verifier) verifyBatch(ctx context.Context, runs []journal.Run) error {
	verdicts := make([]Verdict, len(runs))
	var wg sync.WaitGroup
	var next atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(runs); i = int(next.Add(1)) - 1 {
				run := runs[i]
				if panics.Caught(slog.Default(), "verifying run "+run.ID, func() { verdicts[i] = v.verifyRun(ctx, run) }) {
					verdicts[i] = Verdict{Run: run.ID, Problem: fmt.Sprintf("run %s: %v", run.ID, panics.ErrPanicked)}
				}
			}
		})
	}
	wg.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if v.removals != nil {
		if err := v.removals.refresh(ctx); err != nil {
			return err
		}
	}
	for _, verdict := range verdicts {
		if v.removals != nil && v.removals.during(verdict.Run) { // Its rows may have gone while they were read.
			delete(v.seen, verdict.Run)
			continue
		}
		v.addVerdict(verdict)
	}
	return nil
}

func (v *verifier) verifyRun(ctx context.Context, run journal.Run) Verdict {
	usage, err := v.engine.Usage(ctx, run.ID) // Reading the usage also verifies the run.
	verdict := Verdict{Run: run.ID, Records: run.Seq, Erased: errors.Is(err, journal.ErrErased), act: reins.IsAct(run), flow: run.Flow}
	verdict.Removed = errors.Is(err, journal.ErrRemoved)
	if !verdict.act {
		verdict.usage = usage
	} else if err == nil {
		verdict.tenant = run.Tenant
		verdict.recorded, err = v.readAct(ctx, run.ID)
	}
	if verdict.Erased {
		err = nil
	}
	if err == nil && v.removals != nil {
		err = v.removals.checkPresent(run.ID)
	}
	if err == nil && run.Status == journal.Running && (run.Outcome != "" || run.Code != "" || len(run.Signature) > 0) {
		err = damaged(run.ID, "its index says that it is running, and gives it an outcome, a code or a signature")
	}
	if err == nil {
		err = v.checkHold(ctx, verdict.recorded)
	}
	if err == nil {
		err = v.checkCounter(ctx, verdict.recorded)
	}
	if was := v.Against.head(run.ID); err == nil && (v.NewAnchor || was.seq > 0) {
		verdict.head, err = follow(ctx, v.journal, run, verdict.Erased, was)
	}
	verdict.OK = err == nil
	if !verdict.OK {
		verdict.Problem = err.Error()
	}
	return verdict
}

func (v *verifier) addVerdict(verdict Verdict) {
	r := &v.result
	r.Runs++
	r.Records += int(verdict.Records)
	if verdict.act {
		r.Acts++
	}
	isData := verdict.flow == reins.ActFlow(memories.Kind) || verdict.flow == reins.ActFlow(sibling.ThreadKind)
	if isData {
		r.Data++
	}
	if verdict.Removed {
		r.Removed++
	} else if verdict.Erased && !isData {
		r.Erased++
	}
	if !verdict.OK {
		r.Failed++
	} else if v.NewAnchor {
		v.lines = verdict.head.appendLine(v.lines)
	}
	if v.sums != nil {
		v.sums.add(verdict)
		v.subjects.add(verdict.tenant, verdict.recorded)
	}
	if v.Each != nil {
		v.Each(verdict)
	}
}
