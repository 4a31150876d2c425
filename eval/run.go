package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/traffic"
	"github.com/reins/reins/model"
)

// A Subject is a flow as it is to be evaluated.
type Subject struct {
	Flow   reins.AnyFlow
	Model  model.Model  // Nil means [model.Offline].
	Budget reins.Budget // It applies to each run.
	// Prompts has the digest of each prompt in force, by name, for the report.
	Prompts map[string]string
	// Context, if set, adds values, such as a prompt policy, to each run's context.
	Context func(context.Context) context.Context
	// Unreal names steps that must never run: a case that reaches one needs a stand-in.
	Unreal []string
	// PoorAnswers are the codes with which the flow's own checks refuse a model's
	// answer. They fail a run, but do not mean that the model was out of service.
	PoorAnswers []reins.Code
}

// Options configures an evaluation.
type Options struct {
	Repeats     int     // It is how often each case runs; 0 means 5.
	Concurrency int     // It is the most runs at once; 0 means 8.
	Threshold   float64 // It is the least pass rate, from 0 to 1.
	// Judge applies rubrics. With none, or [model.Offline], a case that has one fails.
	Judge model.Model
	// Confusion is the path of the field that the matrix is of; "" means the outcome.
	Confusion string
	// Purse, if set, limits the spend of all the evaluations that share it.
	Purse *Purse
}

// Check says why [Run] would refuse the cases or options. It calls no model.
func Check(s Subject, cases []Case, o Options) error {
	switch {
	case len(cases) == 0:
		return errors.New("there is no case")
	case o.Repeats < 0 || o.Concurrency < 0 || !(o.Threshold >= 0 && o.Threshold <= 1):
		return errors.New("repeats and concurrency must not be negative, and the threshold must be from 0 to 1")
	case o.Confusion != "" && !slices.ContainsFunc(cases, func(c Case) bool { return c.last().Fields[o.Confusion] != nil }):
		return fmt.Errorf("no case has %q among its expected fields, so there is no confusion matrix of it", o.Confusion)
	}
	return checkNames(s.Flow, cases)
}

// Run runs each case several times, each time on a journal of its own and with
// every effect stubbed. A case that fails is in the report; an error is a fault
// in the cases or options. If ctx ends or the purse runs out, the report has the
// runs that had finished, and does not pass.
func Run(ctx context.Context, s Subject, cases []Case, o Options) (*Report, error) {
	if err := Check(s, cases, o); err != nil {
		return nil, err
	}
	o.Repeats, o.Purse = cmp.Or(o.Repeats, 5), cmp.Or(o.Purse, &Purse{})
	trials := make([]*Trial, len(cases)*o.Repeats)
	// Each trial has an engine of its own, but they all load the same models.
	ctx = traffic.WithPatience(traffic.Share(ctx, new(traffic.Models)), maxPause)
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(o.Concurrency, 8))
	stopped := func() error { return cmp.Or(o.Purse.refusal(), running.Err()) }
	for i := 0; i < len(trials) && stopped() == nil; i++ {
		group.Go(func() error {
			c := cases[i%len(cases)] // Every case runs once before any runs twice, so that a faulty one is met early.
			trial, err := try(running, s, c, o)
			switch {
			case running.Err() != nil, errors.Is(err, errSpent):
			case err != nil:
				return c.blame(err)
			default:
				trials[i] = &trial
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r := &Report{Format: format, Made: time.Now().UTC().Truncate(time.Second), Setup: SetupOf(s), Repeats: o.Repeats, Threshold: o.Threshold}
	if slices.Contains(trials, nil) {
		r.Stopped = cmp.Or(o.Purse.refusal(), errors.New("it was interrupted")).Error()
	}
	digests := map[string]string{}
	for i, c := range cases {
		result := CaseResult{Name: c.Name, Digest: c.digest(), Expected: c.last().label(o.Confusion)}
		for at := i; at < len(trials); at += len(cases) {
			if trials[at] != nil {
				result.Trials = append(result.Trials, *trials[at])
			}
		}
		digests[c.Name] = result.Digest
		if result.Trials != nil {
			r.Cases = append(r.Cases, result)
		}
		if c.Judged() {
			r.Judge = cmp.Or(o.Judge, model.Offline).Name()
		}
	}
	r.CasesDigest = digestOf(digests)
	r.summarise(cmp.Or(o.Confusion, "outcome"))
	return r, nil
}
