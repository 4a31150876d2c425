package journal

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Errors of a context from [WithTenant]. Match them with [errors.Is].
var (
	ErrStoreWide   = errors.New("this concerns the whole store, so it cannot be done for one tenant")
	ErrOtherTenant = errors.New("the new run would belong to another tenant than its context")
)

// A boundedStore holds each call to the bound of its context. It is the only place that
// does: to it, another tenant's run is an unknown one.
//
// It passes on the calls that name no run. Those take names from [Journal.Name], which
// already differ between tenants, or names of things that all tenants share.
type boundedStore struct{ Store }

// of returns the store for calls about a run whose row the caller has. It spares
// them from reading the row again, so a run's commits and replays cost nothing more.
func (s boundedStore) of(ctx context.Context, run *Run) Store {
	if boundOf(ctx).Admits(run.Tenant) {
		return s.Store
	}
	return s
}

// check fails with [ErrNotFound] unless ctx is not bounded, or the run is its tenant's.
func (s boundedStore) check(ctx context.Context, run string) error {
	if !boundOf(ctx).Set {
		return nil
	}
	_, err := s.Run(ctx, run)
	return err
}

// hides is check for the calls to which an unknown run is no error.
func (s boundedStore) hides(ctx context.Context, run string) (bool, error) {
	err := s.check(ctx, run)
	if errors.Is(err, ErrNotFound) {
		return true, nil
	}
	return err != nil, err
}

// visible returns those of the rows whose runs ctx may reach.
func visible[T any](ctx context.Context, s boundedStore, rows []T, runOf func(T) string) (kept []T, _ error) {
	if !boundOf(ctx).Set {
		return rows, nil
	}
	for _, row := range rows {
		hidden, err := s.hides(ctx, runOf(row))
		if err != nil {
			return nil, err
		}
		if !hidden {
			kept = append(kept, row)
		}
	}
	return kept, nil
}

func itself(run string) string { return run }

func checkStoreWide(ctx context.Context) error {
	if boundOf(ctx).Set {
		return ErrStoreWide
	}
	return nil
}

func (s boundedStore) Create(ctx context.Context, c Create) (string, error) {
	if !boundOf(ctx).Admits(c.Tenant) {
		return "", ErrOtherTenant
	}
	return s.Store.Create(ctx, c)
}

func (s boundedStore) Claim(ctx context.Context, run string) (int64, error) {
	if err := s.check(ctx, run); err != nil {
		return 0, err
	}
	return s.Store.Claim(ctx, run)
}

func (s boundedStore) Append(ctx context.Context, a Append) (bool, error) {
	hidden, err := s.hides(ctx, a.Run)
	if err != nil {
		return false, err
	}
	if hidden {
		return false, ErrFenced
	}
	return s.Store.Append(ctx, a)
}

func (s boundedStore) Reopen(ctx context.Context, o Reopening) (string, error) {
	if err := s.check(ctx, o.Run); err != nil {
		return "", err
	}
	return s.Store.Reopen(ctx, o)
}

func (s boundedStore) Run(ctx context.Context, id string) (Run, error) {
	run, err := s.Store.Run(ctx, id)
	if err == nil && !boundOf(ctx).Admits(run.Tenant) {
		return Run{}, ErrNotFound
	}
	return run, err
}

func (s boundedStore) Runs(ctx context.Context, f RunFilter) ([]Run, error) {
	if f.After != "" {
		if err := s.check(ctx, f.After); err != nil {
			return nil, err
		}
	}
	f.Bound = f.Bound.within(ctx)
	return s.Store.Runs(ctx, f)
}

func (s boundedStore) Queue(ctx context.Context, f QueueFilter) ([]Run, error) {
	if err := checkStoreWide(ctx); err != nil {
		return nil, err
	}
	return s.Store.Queue(ctx, f)
}

func (s boundedStore) Records(ctx context.Context, run string, after int64, limit int) ([]Record, error) {
	if err := s.check(ctx, run); err != nil {
		return nil, err
	}
	return s.Store.Records(ctx, run, after, limit)
}

func (s boundedStore) Size(ctx context.Context, run string, after int64, limit int) (int64, error) {
	if hidden, err := s.hides(ctx, run); hidden {
		return 0, err
	}
	return s.Store.Size(ctx, run, after, limit)
}

func (s boundedStore) Heads(ctx context.Context, runs []string, since string) (map[string]Head, string, error) {
	if !boundOf(ctx).Set {
		return s.Store.Heads(ctx, runs, since)
	}
	runs, err := visible(ctx, s, runs, itself)
	if err != nil {
		return nil, "", err
	}
	heads, _, err := s.Store.Heads(ctx, runs, "")
	return heads, "", err // A revision counts the writes of all tenants.
}

func (s boundedStore) Request(ctx context.Context, id string) (Request, error) {
	request, err := s.Store.Request(ctx, id)
	if err == nil && !boundOf(ctx).Admits(request.Tenant) {
		return Request{}, ErrNotFound
	}
	return request, err
}

func (s boundedStore) Requests(ctx context.Context, f RequestFilter) ([]Request, error) {
	if f.After != "" && boundOf(ctx).Set {
		if _, err := s.Request(ctx, f.After); err != nil {
			return nil, err
		}
	}
	f.Bound = f.Bound.within(ctx)
	return s.Store.Requests(ctx, f)
}

func (s boundedStore) Send(ctx context.Context, signal Signal) error {
	if err := s.check(ctx, signal.Run); err != nil {
		return err
	}
	return s.Store.Send(ctx, signal)
}

func (s boundedStore) Signals(ctx context.Context, run string) ([]Signal, error) {
	signals, err := s.Store.Signals(ctx, run)
	if err != nil {
		return nil, err
	}
	return visible(ctx, s, signals, func(s Signal) string { return s.Run })
}

func (s boundedStore) State(ctx context.Context, run string) ([]byte, error) {
	if hidden, err := s.hides(ctx, run); hidden {
		return nil, err
	}
	return s.Store.State(ctx, run)
}

func (s boundedStore) Permits(ctx context.Context, run string) ([]Permit, error) {
	if hidden, err := s.hides(ctx, run); hidden {
		return nil, err
	}
	return s.Store.Permits(ctx, run)
}

func (s boundedStore) Enlist(ctx context.Context, e Enlistment) ([][]Member, error) {
	if err := s.check(ctx, e.Run); err != nil {
		return nil, err
	}
	return s.Store.Enlist(ctx, e)
}

func (s boundedStore) Followers(ctx context.Context, run string) ([]string, error) {
	if hidden, err := s.hides(ctx, run); hidden {
		return nil, err
	}
	followers, err := s.Store.Followers(ctx, run)
	if err != nil {
		return nil, err
	}
	return visible(ctx, s, followers, itself)
}

func (s boundedStore) Usage(ctx context.Context, f UsageFilter) ([]Usage, error) {
	f.Bound = f.Bound.within(ctx)
	return s.Store.Usage(ctx, f)
}

func (s boundedStore) SwapKeys(ctx context.Context, swaps []KeySwap) ([]bool, error) {
	for _, swap := range swaps {
		if err := s.check(ctx, swap.Run); err != nil {
			return nil, fmt.Errorf("run %s: %w", swap.Run, err)
		}
	}
	return s.Store.SwapKeys(ctx, swaps)
}

func (s boundedStore) Rekey(ctx context.Context, old, next []byte, rewrap func(string, []byte) []byte) error {
	if err := checkStoreWide(ctx); err != nil {
		return err
	}
	return s.Store.Rekey(ctx, old, next, rewrap)
}

func (s boundedStore) Erased(ctx context.Context, by time.Time, after ErasedRun, limit int) ([]ErasedRun, error) {
	if err := checkStoreWide(ctx); err != nil {
		return nil, err
	}
	return s.Store.Erased(ctx, by, after, limit)
}

func (s boundedStore) Remove(ctx context.Context, r Removal) error {
	if err := checkStoreWide(ctx); err != nil {
		return err
	}
	return s.Store.Remove(ctx, r)
}

func (s boundedStore) Stubs(ctx context.Context, after string, limit int) ([]Run, error) {
	if err := checkStoreWide(ctx); err != nil {
		return nil, err
	}
	return s.Store.Stubs(ctx, after, limit)
}
