package server

import (
	"context"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/server/api"
)

// migrateWait is how long one run's migration may take, with the steps that follow it.
// The run goes on in the server's worker afterwards.
const migrateWait = 30 * time.Second

// A MigrateFunc moves one run to the present version of its flow.
type MigrateFunc func(ctx context.Context, run string) (reins.Migrated, error)

func (s *Server) addMigrate(r registry) {
	add(r, post("/runs/migrate", "migrate-runs", operate, "Move runs to the server's version of their flow, or to another model"),
		func(ctx context.Context, c Caller, in *struct{ Body api.Migration }) (*reply[api.Migrations], error) {
			return replying(c.migrate(ctx, in.Body))
		})
}

// orderOf returns the order that a caller's migration stands for, without its flow, model and conversions.
func orderOf(asked api.Migration, by reins.Decision) bulk.Order {
	return bulk.Order{
		Action: bulk.Migrate, Selector: bulk.Selector{Runs: asked.Runs, Flow: asked.Flow, Code: asked.Code, Since: asked.Since},
		Decision: by, Migration: reins.Migration{AcceptSetup: asked.AcceptSetup}, DryRun: asked.DryRun,
	}
}

// MigratedOf returns a result of [bulk.EachMigration] as the API gives it.
func MigratedOf(res bulk.Result) api.Migrated {
	if res.Err != nil {
		return api.Migrated{RunResult: api.RunResult{Run: res.Run, Problem: ProblemOf(res.Err)}}
	}
	return api.MigratedOf(*res.Migrated)
}

func (c Caller) migrate(ctx context.Context, asked api.Migration) (api.Migrations, error) {
	s := c.server
	// A conversion reads and rewrites the data of anyone's runs, and a model is sent that data.
	if !c.hasRole(reins.AdminRole) && (asked.Convert != "" || asked.Model != "") {
		return api.Migrations{}, reins.Errorf(reins.ErrForbidden, "a conversion or a change of model needs the role admin, which %s does not have", c.name)
	}
	order := orderOf(asked, c.decision(asked.Reason))
	migrator := s.config.Migrator
	if migrator == nil {
		migrator = s.defaultMigrator
	}
	migrate, err := migrator(order, asked.Model, asked.Convert)
	if err != nil {
		return api.Migrations{}, err
	}
	runs, err := bulk.Select(ctx, s.engine, order)
	if err != nil {
		return api.Migrations{}, err
	}
	all, positions := api.Migrations{Results: make([]api.Migrated, len(runs))}, positionsOf(runs)
	for res := range bulk.EachMigration(ctx, runs, c.asJob(migrate)) {
		all.Results[positions[res.Run]] = MigratedOf(res)
		if res.Err != nil {
			all.Refused++
		}
	}
	return all, nil
}

// asJob has each migration done as a job, which outlasts its request and delays a drain.
func (c Caller) asJob(migrate MigrateFunc) MigrateFunc {
	return func(ctx context.Context, run string) (migrated reins.Migrated, err error) {
		// The job acknowledges nothing, so this returns only once it is done.
		_, err = c.awaitJob(ctx, 0, func(ctx context.Context, _ *job) (_ *reins.Info, err error) {
			if c.server.jobs.hasWorker {
				limited, cancel := context.WithTimeout(ctx, migrateWait)
				defer cancel()
				ctx = limited
			}
			migrated, err = migrate(ctx, run)
			return nil, err
		})
		return migrated, err
	}
}

// defaultMigrator moves runs to the flows that the server can start.
func (s *Server) defaultMigrator(order bulk.Order, model, convert string) (MigrateFunc, error) {
	if model != "" || convert != "" {
		return nil, reins.Errorf(reins.ErrInvalid, "this server takes no model or conversions with a migration; its program can give them to Engine.Migrate")
	}
	return func(ctx context.Context, run string) (reins.Migrated, error) {
		info, err := s.latest(ctx, run)
		if err != nil {
			return reins.Migrated{}, err
		}
		flow, err := s.flow(reins.Internal(sibling.Key{}).AsRoot(info).Flow)
		if err != nil {
			return reins.Migrated{}, err
		}
		o := order
		o.Migration.To = flow.AnyFlow
		return o.Migrate(ctx, s.engine, info.Run)
	}, nil
}
