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
SELECT args->>'run' FROM river_job
WHERE state IN ('available', 'scheduled', 'retryable') AND kind = $1
	AND queue NOT IN (SELECT queue FROM served) AND split_part(queue, '_', 1) NOT IN (SELECT queue FROM served)
GROUP BY args->>'flow', (args->'version')::int, 1 ORDER BY args->>'flow', (args->'version')::int, 1`

// Stranded lists, by flow and version, the runs that have work now or later and
// no live node to do it. They go on when one starts. Nodes also log a warning of
// each version, within a minute. A parked run counts only once it has a signal.
// It also clears those queues of the jobs of runs that have ended.
func (c *Cluster) Stranded(ctx context.Context) ([]Stranded, error) {
	rows, _ := c.store.Pool().Query(ctx, unserved, runJob{}.Kind())
	runs, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	var all []Stranded
	var ended []string
	for _, id := range runs {
		run, err := c.store.Run(ctx, id)
		switch last := len(all) - 1; {
		case errors.Is(err, journal.ErrNotFound), err == nil && run.Status.Ended():
			ended = append(ended, id)
		case err != nil:
			return nil, err
		case last >= 0 && all[last].Flow == run.Flow && all[last].Version == run.CurrentVersion():
			all[last].Runs++
		default:
			all = append(all, Stranded{Flow: run.Flow, Version: run.CurrentVersion(), Runs: 1, Example: id})
		}
	}
	if len(ended) > 0 { // No worker will ever clear away the deadlines that these have left.
		_, err = c.store.Pool().Exec(ctx, `DELETE FROM river_job WHERE kind = $1 AND state <> 'running' AND args->>'run' = ANY($2)`, runJob{}.Kind(), ended)
	}
	return all, err
}
