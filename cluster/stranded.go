package cluster

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/journal"
)

// Stranded counts the runs of a flow's version that no live node can advance.
type Stranded struct {
	Flow    string `json:"flow"`
	Version int    `json:"version"`
	Runs    int    `json:"runs"`
	Example string `json:"example"` // It is the id of one such run.
}

// unserved lists the runs that have a job in a queue which no live node works.
const unserved = `WITH served AS (SELECT unnest(queues) AS queue FROM reins_nodes WHERE until > now())
SELECT args->>'run', (args->'version')::int FROM river_job
WHERE state IN ('available', 'scheduled', 'retryable') AND kind = $1
	AND queue NOT IN (SELECT queue FROM served) AND split_part(queue, '_', 1) NOT IN (SELECT queue FROM served)
GROUP BY args->>'flow', 2, 1 ORDER BY args->>'flow', 2, 1`

// A strandedJob is a row of [unserved].
type strandedJob struct {
	Run     string
	Version int
}

// Stranded lists, by flow and version, the runs that have work now or later and
// no live node to do it. They go on when one starts. Nodes also log a warning of
// each version, within a minute. A parked run counts only once it has a signal.
// It also clears those queues of the jobs of runs that have ended or been migrated.
func (c *Cluster) Stranded(ctx context.Context) ([]Stranded, error) {
	rows, _ := c.store.Pool().Query(ctx, unserved, runJob{}.Kind())
	jobs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[strandedJob])
	if err != nil {
		return nil, err
	}
	var all []Stranded
	var runs []string // These runs have obsolete jobs, of these versions.
	var versions []int
	for _, job := range jobs {
		run, err := c.store.Run(ctx, job.Run)
		switch last := len(all) - 1; {
		case errors.Is(err, journal.ErrNotFound), err == nil && (run.Status.Ended() || run.CurrentVersion() != job.Version):
			runs, versions = append(runs, job.Run), append(versions, job.Version)
		case err != nil:
			return nil, err
		case last >= 0 && all[last].Flow == run.Flow && all[last].Version == run.CurrentVersion():
			all[last].Runs++
		default:
			all = append(all, Stranded{Flow: run.Flow, Version: run.CurrentVersion(), Runs: 1, Example: job.Run})
		}
	}
	if len(runs) > 0 { // No worker will ever clear away the deadlines that these have left.
		_, err = c.store.Pool().Exec(ctx, `DELETE FROM river_job WHERE kind = $1 AND state <> 'running' 
			AND (args->>'run', (args->'version')::int) IN (SELECT unnest($2::text[]), unnest($3::int[]))`, runJob{}.Kind(), runs, versions)
	}
	return all, err
}
