package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/pause"
	"github.com/reins/reins/journal"
)

// A housekeeper does a node's chores, on one goroutine.
type housekeeper struct {
	*Node
	client *riverClient
	queues map[string]river.QueueConfig // The node works these.
	warned map[Stranded]bool            // Its keys have only a flow and a version.
}

// run does them until ctx ends. One that fails is tried again at its next time.
func (t *housekeeper) run(ctx context.Context) {
	var woken bool
	var announced time.Time
	checked := time.Now().Add(t.cluster.lease - time.Minute) // Nodes that start together get a lease to appear in.
	for ok := true; ok; ok = pause.For(ctx, fetchPoll) {
		var err error
		if t.restores() {
			err = t.adoptQueues(ctx)
		}
		if err == nil && time.Since(announced) > t.cluster.lease/4 {
			announced = time.Now()
			err = errors.Join(t.announce(ctx), t.freeUnleased(ctx))
		}
		if err == nil && !woken {
			err = t.wakeParked(ctx)
			woken = err == nil
		}
		if err == nil && time.Since(checked) > time.Minute {
			checked = time.Now()
			err = t.warnOfStranded(ctx)
		}
		if err != nil {
			if ctx.Err() == nil {
				t.cluster.riverLog().Error("the node cannot look after its queues", "error", err)
			}
			pause.For(ctx, time.Second)
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = t.cluster.store.Pool().Exec(leaving, `DELETE FROM reins_nodes WHERE id = $1 OR until < now()`, t.client.ID()) // If this fails, the row runs out by itself.
}

func (t *housekeeper) announce(ctx context.Context) error {
	queues := slices.Collect(maps.Keys(t.queues))
	if t.restores() {
		queues = append(queues, ofSource)
	}
	_, err := t.cluster.store.Pool().Exec(ctx, `INSERT INTO reins_nodes VALUES ($1, $2, now() + $3::interval)
		ON CONFLICT (id) DO UPDATE SET queues = excluded.queues, until = excluded.until`, t.client.ID(), queues, t.cluster.lease)
	return err
}

// freeUnleased gives out again what a node fetched after it had lost its lease, if
// it has taken no other since. There is then no lease to run out.
func (t *housekeeper) freeUnleased(ctx context.Context) error {
	_, err := t.cluster.store.Pool().Exec(ctx, giveOutAgain+`NOT IN (SELECT id FROM reins_owners) AND attempted_at < now() - $1::interval`, t.cluster.lease)
	return err
}

// queuesWith steps through River's index from each queue that has a job in state $1 to the next.
const queuesWith = `WITH RECURSIVE found(queue) AS (
	SELECT min(queue) FROM river_job WHERE state = $1
	UNION ALL
	SELECT (SELECT min(queue) FROM river_job WHERE state = $1 AND queue > found.queue) FROM found WHERE queue IS NOT NULL
) `

// adoptQueues starts to work the queue of each flow that comes with its source. Each
// has its own, so that one at its limit holds no other up.
func (t *housekeeper) adoptQueues(ctx context.Context) error {
	rows, _ := t.cluster.store.Pool().Query(ctx, queuesWith+`SELECT flow FROM found,
		LATERAL (SELECT args->>'flow' AS flow FROM river_job WHERE state = $1 AND queue = found.queue LIMIT 1) job
		WHERE starts_with(queue, $2) AND queue <> ALL($3)`, "available", ofSource, slices.Collect(maps.Keys(t.queues)))
	flows, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, flow := range flows {
		name, config := queueName(ofSource, flow), river.QueueConfig{MaxWorkers: t.places.Limit(flow)}
		if err := t.client.Queues().Add(name, config); err != nil {
			return errors.Join(err, t.client.Queues().Remove(ctx, name)) // River keeps one that did not start
		}
		t.queues[name] = config
	}
	return err
}

// wakeParked gives parked runs another look, since what they lacked may have come with this node.
func (t *housekeeper) wakeParked(ctx context.Context) error {
	var jobs []runJob
	for row, err := range t.engine.Runs(ctx, journal.RunFilter{Status: reins.Parked}) {
		if err != nil {
			return err
		}
		j := runJob{Run: row.ID, Flow: row.Flow, Version: row.CurrentVersion(), Priority: row.Priority}
		if _, listed := t.queues[j.queue()]; !listed {
			info, err := t.engine.Get(ctx, row.ID)
			t.report(ctx, "cannot look at the parked run "+row.ID, err)
			if err != nil || info.Source == nil || !t.restores() {
				continue
			}
			j.Portable = true
		}
		jobs = append(jobs, j)
	}
	return t.cluster.enqueue(ctx, jobs...)
}

func (t *housekeeper) warnOfStranded(ctx context.Context) error {
	all, err := t.cluster.Stranded(ctx)
	if err != nil {
		return err
	}
	warned := map[Stranded]bool{}
	for _, s := range all {
		key := Stranded{Flow: s.Flow, Version: s.Version}
		warned[key] = true
		if !t.warned[key] {
			t.cluster.log.Warn("no live node can advance some runs; start one that has their flow's version", "flow", s.Flow, "version", s.Version, "runs", s.Runs, "example", s.Example)
		}
	}
	t.warned = warned
	return nil
}
