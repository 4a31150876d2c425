package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
)

const (
	// briefSnooze is short enough for River to need no leader to end it.
	briefSnooze = 4 * time.Second
	// damagedSnooze is between looks at a run that must be mended first.
	damagedSnooze = 10 * time.Minute
)

// workRun completes a job only when the run needs it no more. fetching ends as the
// drain begins, and ctx when its time is up.
func (n *Node) workRun(ctx, fetching context.Context, job *river.Job[runJob]) error {
	ctx, done := n.jobs.take(ctx, job.ID, false)
	defer done()
	j := job.Args
	var err error
	wanted := j.At.IsZero()
	if !wanted {
		if early := time.Until(j.At); early > 0 && early <= briefSnooze { // This clock is behind the database's.
			return river.JobSnooze(early)
		}
		wanted, err = n.timerDue(ctx, j)
	}
	if wanted {
		err = n.advance(ctx, fetching, j)
	}
	switch {
	case ctx.Err() != nil, errors.Is(err, errDraining):
		return river.JobSnooze(0)
	case err == nil, errors.Is(err, journal.ErrErased), errors.Is(err, journal.ErrNotFound):
		return nil
	case errors.Is(err, journal.ErrOwned):
		return river.JobSnooze(backoff(job.Metadata))
	}
	n.report(ctx, "cannot advance run "+j.Run, err)
	if errors.Is(err, journal.ErrDamaged) {
		return river.JobSnooze(damagedSnooze)
	}
	return river.JobSnooze(backoff(job.Metadata))
}

// timerDue reports whether the run still waits for a timer whose time has come. If
// that is still to come, it leaves a job for then.
func (n *Node) timerDue(ctx context.Context, j runJob) (bool, error) {
	row, err := n.cluster.store.Run(ctx, j.Run)
	if err != nil || row.Status != reins.Waiting || row.Wake.IsZero() || row.Wake.After(j.At) {
		return false, err // A run that waits again gets another job.
	}
	if time.Until(j.At) > 0 {
		return false, n.cluster.enqueue(ctx, j)
	}
	return true, nil
}

var errDraining = errors.New("the node is draining")

// advance waits for a place, which a job of another version of the flow, or a call
// in this process, may have taken.
func (n *Node) advance(ctx, fetching context.Context, j runJob) error {
	if !n.places.Take(fetching, j.Flow) {
		return errDraining
	}
	defer n.places.Free(j.Flow)
	defer n.tell(j.Run)
	// River would count a panic as a failed attempt, and in the end discard the run's job.
	return panics.Catch(n.cluster.log, "run "+j.Run, func() error { return reins.Internal(sibling.Key{}).Advance(ctx, n.engine, dispatch.Turn{Run: j.Run}) })
}

// attendFullFlows fires the timers and takes in the signals of flows that are short of
// places here, since their jobs wait behind the backlog. It does so until ctx ends.
func (n *Node) attendFullFlows(ctx context.Context) {
	dispatch.NewPoller(dispatch.Config{
		Store: n.cluster.store, Places: n.places, Log: n.cluster.log, Overflow: true,
		Wants: func(journal.Run) bool { return true },
		Advance: func(ctx context.Context, turn dispatch.Turn) error {
			defer n.tell(turn.Run)
			err := reins.Internal(sibling.Key{}).Advance(ctx, n.engine, turn)
			if errors.Is(err, reins.ErrUnknownFlow) {
				return dispatch.ErrForeign
			}
			return err
		},
	}).Run(ctx, ctx)
}

// backoff doubles from 50 ms to a brief snooze, and after about a minute is a minute.
func backoff(metadata []byte) time.Duration {
	var job struct{ Snoozes int }
	_ = json.Unmarshal(metadata, &job) // River counts them there
	if job.Snoozes > 20 {
		return time.Minute
	}
	return min(50*time.Millisecond<<max(job.Snoozes, 0), briefSnooze)
}
