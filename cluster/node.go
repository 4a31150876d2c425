package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/panics"
	"github.com/reins/reins/internal/pause"
	"github.com/reins/reins/internal/sibling"
)

const (
	// fetchCooldown is the least time between a queue's fetches.
	fetchCooldown = 10 * time.Millisecond
	// fetchPoll is how late a timer, or a job whose notification was lost, may be.
	fetchPoll = 250 * time.Millisecond
	// retention is how long a finished job is kept. The journal has the history.
	retention = time.Minute
)

// Limits bound the runs that ONE NODE advances at once, so a cluster's limit is
// the sum of its nodes'. Each covers all versions of a flow. A run that waits for
// an answer or a distant timer does not count.
type Limits struct {
	// Runs is the limit of each flow that is not in Flows; 0 means 256.
	Runs int
	// Flows has limits by flow name, from 1 to 10,000.
	Flows map[string]int
}

// A Node advances the runs of the flow versions that its engine lists and, if that
// has a [reins.Config.Restore], those whose journal has their flow's source. It
// can be a server's Node.
type Node struct {
	cluster *Cluster
	engine  *reins.Engine
	places  *dispatch.Places
	tasks   map[string]task
	news    chan string
	jobs    jobsInProgress
}

// NewNode returns a node for an engine from [Cluster.NewEngine], for a server or for
// periodic work. [reins.Engine.Work] runs one by itself. A Cluster runs one at a time.
func (c *Cluster) NewNode(e *reins.Engine, l Limits) (*Node, error) {
	if e == nil || e.Journal() == nil {
		return nil, errors.New("a node needs an engine with a journal")
	}
	places, err := dispatch.NewPlaces(l.Runs, l.Flows)
	if err != nil {
		return nil, err
	}
	return c.newNode(e, places), nil
}

// restores reports whether the node takes on runs whose journal has their flow's source.
func (n *Node) restores() bool { return reins.Internal(sibling.Key{}).Restores(n.engine) }

func (c *Cluster) newNode(e *reins.Engine, places *dispatch.Places) *Node {
	return &Node{cluster: c, engine: e, places: places, tasks: map[string]task{}, news: make(chan string, 1024)}
}

// Run works until ctx ends, and rides out a database that is down. It then takes no
// more jobs, and gives its runs up to drain to pause or end. After that they are
// left to other nodes, though a started effect finishes. It can be called once.
func (n *Node) Run(ctx context.Context, drain time.Duration) {
	for ok := true; ok && ctx.Err() == nil; ok = pause.For(ctx, time.Second) {
		n.report(ctx, "the node cannot start", n.work(ctx, drain))
	}
}

func (n *Node) work(ctx context.Context, drain time.Duration) error {
	queues := n.queues()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(jobCtx context.Context, j *river.Job[runJob]) error { return n.workRun(jobCtx, ctx, j) }))
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, j *river.Job[taskJob]) error { return n.workTask(ctx, j) }))
	client, err := river.NewClient(riverpgxv5.New(n.cluster.store.Pool()), &river.Config{
		ID: n.cluster.store.Owner(), Logger: n.cluster.riverLog(), Workers: workers, Queues: maps.Clone(queues),
		FetchCooldown: fetchCooldown, FetchPollInterval: fetchPoll, MaxAttempts: mostAttempts,
		// A step may take any time. River then rescues nothing, and the lease does.
		JobTimeout:                  -1,
		SoftStopTimeout:             max(drain, time.Nanosecond),
		CompletedJobRetentionPeriod: retention,
	})
	if err == nil {
		err = n.addTaskJobs(ctx, client)
	}
	if err == nil {
		err = client.Start(ctx)
	}
	if err != nil {
		return err
	}

	t := &housekeeper{Node: n, client: client, queues: queues}
	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	var chores sync.WaitGroup
	keepRunning := func(what string, chore func()) {
		chores.Go(func() { panics.Restart(draining, n.cluster.log, what, chore) })
	}
	keepRunning("sending news", func() { n.broadcast(draining) })
	keepRunning("comparing jobs", func() { n.reconcile(draining, client.ID()) })
	keepRunning("attending to full flows", func() { n.attendFullFlows(ctx) })
	keepRunning("looking after the queues", func() { t.run(ctx) })
	<-client.Stopped()
	drained()
	chores.Wait()
	return nil
}

// queues returns those that the node has from its start.
func (n *Node) queues() map[string]river.QueueConfig {
	// River starts only with a queue, and a node may have none until it finds one.
	queues := map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1, FetchPollInterval: time.Hour}}
	for flow, version := range reins.Internal(sibling.Key{}).Versions(n.engine) {
		queues[runJob{Flow: flow, Version: version}.queue()] = river.QueueConfig{MaxWorkers: n.places.Limit(flow)}
	}
	for name := range n.tasks {
		queues[queueName(ofTask, name)] = river.QueueConfig{MaxWorkers: 1, FetchPollInterval: 2 * fetchPoll}
	}
	return queues
}

// report logs an error, if there is one and ctx has not ended.
func (n *Node) report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		n.cluster.log.Error(what, "error", err)
	}
}

type riverClient = river.Client[pgx.Tx]
