package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// onPostgres compares the sides of a workload in a database of their own.
func (o options) onPostgres(ctx context.Context, w workload) (r result, err error) {
	err = o.withDatabase(ctx, func(url string) (err error) {
		r, err = o.compareAt(ctx, w, url)
		return err
	})
	return r, err
}

// withDatabase calls use with the URL of a new PostgreSQL database, and then drops that.
func (o options) withDatabase(ctx context.Context, use func(url string) error) (err error) {
	u, err := url.Parse(o.postgres)
	if err != nil || u.Scheme == "" {
		return errors.New("-postgres is not a URL")
	}
	server, err := pgx.Connect(ctx, o.postgres)
	if err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, server.Close(lasting)) }()
	name := "reins_bench_" + strings.ToLower(rand.Text())
	if _, err := server.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		return err
	}
	u.Path = "/" + name
	err = use(u.String())
	_, dropping := server.Exec(lasting, "DROP DATABASE "+name+" WITH (FORCE)")
	return errors.Join(err, dropping)
}

func buildDBOSOnPostgres(ctx context.Context, w workload, url string) ([]runner, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 8
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return launchDBOS(ctx, w, "postgres, pool of 8", dbos.Config{SystemDBPool: pool}, func() error { pool.Close(); return nil })
}
