package design

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/model"
)

// Worst is the most that one run can spend on models. Each figure is that of
// its own worst route, and no more than the run's budget allows.
type Worst struct {
	// Calls counts answered calls, as [reins.Budget.Turns] does. What a failed
	// attempt may have been billed is within Tokens and Cost.
	Calls  int64 `json:"calls"`
	Tokens int64 `json:"tokens"`
	// Cost has every token at the dearest rate. It is nil if a price is unknown.
	Cost *model.Money `json:"cost_nanodollars"`
	// Capped reports that the run's budget, and not the steps', sets a figure.
	Capped bool `json:"capped"`
	// Offline reports that there are model steps, and all run their baselines.
	// Calls and Tokens are then what a model would be allowed.
	Offline bool `json:"offline"`
	// Renews reports that the flow can renew itself. Each figure is then for one run of
	// the series, since each has a fresh budget.
	Renews bool `json:"renews,omitempty"`

	Steps     []StepWorst `json:"steps"`
	Unbounded []Unbounded `json:"unbounded"`
	Unpriced  []string    `json:"unpriced"` // These models have no known price.
}

// StepWorst is the most that one activation of a model step can spend.
type StepWorst struct {
	Path   string       `json:"step"`
	Calls  int64        `json:"calls"`
	Tokens int64        `json:"tokens"`
	Cost   *model.Money `json:"cost_nanodollars"` // The cost is nil if a price is unknown.
	Models []string     `json:"models"`           // The list includes fallbacks, and is empty when offline.
}

// Unbounded names a step that only the run's budget holds back.
type Unbounded struct {
	Step  string `json:"step"`
	Calls bool   `json:"calls"` // The step has no limit on turns.
	Cost  bool   `json:"cost"`  // The step has no limit on tokens or money.
}

// WorstCase bounds a run of a flow that has the given model, nil being offline,
// and budget. Maps and loops count at their bounds, a race as all its contenders,
// and a step that depends on a live value as often as that can be fetched again.
// A child, detached or not, counts where it starts, since it shares the run's budget.
//
// It covers the calls that budgets meter, made within steps that declare
// [reins.Step.UsesModel], and calls no model.
func WorstCase(flow reins.AnyFlow, m model.Model, run reins.Budget) (Worst, error) {
	g := graphOf(flow)
	if run.Turns < 0 || run.Tokens < 0 || run.Money < 0 {
		return Worst{}, fmt.Errorf("the budget of a run of %s is negative", flow.Name())
	}
	run = run.ForRun()
	steps := flow.ModelSteps()
	w := Worst{Offline: len(steps) > 0, Renews: renews(g), Steps: []StepWorst{}, Unbounded: []Unbounded{}, Unpriced: []string{}}
	calls, tokens, cost := weights{}, weights{}, weights{}
	var dearest model.Money
	for _, n := range g.WithChildren {
		if !n.Model || !n.Kind.IsStep() || n.Child != nil {
			continue
		}
		step := steps[len(w.Steps)] // Steps are matched by order, because a race's contenders may share a path.
		own := step.Budget
		one := StepWorst{Path: step.Path, Calls: int64(tighter(own.Turns, run.Turns)), Tokens: tighter(own.Tokens, run.Tokens)}
		rates := ratesOf(modelsOf(step, n, m), one.Tokens)
		one.Models = rates.names
		most := tighter(own.Money, tighter(run.Money, priceOf(one.Tokens, rates.dearest)))
		if rates.unpriced == nil {
			one.Cost = &most
		}
		open := Unbounded{Step: step.Path, Calls: own.Turns == 0, Cost: own.Tokens == 0 && own.Money == 0}
		if open.Calls || open.Cost {
			w.Unbounded = append(w.Unbounded, open)
			w.Capped = true
		}
		calls[n], tokens[n], cost[n] = big.NewInt(one.Calls), big.NewInt(one.Tokens), big.NewInt(int64(most))
		w.Steps = append(w.Steps, one)
		w.Unpriced = append(w.Unpriced, rates.unpriced...)
		w.Offline = w.Offline && len(rates.names) == 0
		dearest = max(dearest, rates.dearest)
		w.Capped = w.Capped || own.Turns > run.Turns || own.Tokens > run.Tokens || run.Money > 0 && most == run.Money
	}
	slices.Sort(w.Unpriced)
	w.Unpriced = slices.Compact(w.Unpriced)

	total := func(each weights, limit int64) int64 {
		sum := each.heaviest(g, limit)
		if sum.Cmp(big.NewInt(limit)) > 0 {
			w.Capped = true
			return limit
		}
		return sum.Int64()
	}
	w.Calls = total(calls, int64(run.Turns))
	w.Tokens = total(tokens, run.Tokens)
	if len(w.Unpriced) == 0 {
		w.Cost = new(model.Money(total(cost, int64(tighter(run.Money, priceOf(run.Tokens, dearest))))))
	}
	return w, nil
}

// tighter applies a limit, of which zero is none.
func tighter[N int | int64 | model.Money](limit, n N) N { return min(cmp.Or(limit, n), n) }

// weights are what one activation of each model step can spend.
type weights map[*graph.Node]*big.Int

func renews(g *graph.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Renews })
}

// weighChildren gives each step that starts a child the weight of the child's flow. A child
// that renews itself can spend for ever, so it weighs more than the limit.
func (w weights) weighChildren(g *graph.Graph, limit int64) {
	for n := range g.All {
		if n.Child == nil || w[n] != nil {
			continue
		}
		w[n] = w.heaviest(n.Child.Graph, limit)
		if w[n].Sign() > 0 && renews(n.Child.Graph) {
			w[n].Add(w[n], big.NewInt(limit))
		}
	}
}

// heaviest adds what refreshes can take back to the route that stands in the end.
func (w weights) heaviest(g *graph.Graph, limit int64) *big.Int {
	w.weighChildren(g, limit)
	sum := g.Heaviest(func(n *graph.Node) *big.Int { return w[n] })
	for _, r := range refreshesOf(g) {
		lost := g.Heaviest(func(n *graph.Node) *big.Int {
			if r.steps[n] {
				return w[n]
			}
			return nil
		})
		sum.Add(sum, lost.Mul(lost, r.times))
	}
	return sum
}

// modelsOf returns the models that a step may call. One with tools is taken to
// reach the run's, since a tool need not say which it uses.
func modelsOf(step reins.ModelStep, n *graph.Node, run model.Model) []model.Model {
	var models []model.Model
	for _, use := range step.Uses {
		models = append(models, cmp.Or(use.Model, run))
	}
	if len(models) == 0 || len(n.Tools) > 0 {
		models = append(models, run)
	}
	return models
}

type rates struct {
	names, unpriced []string
	dearest         model.Money // This is the price of one token, rounded up as each call's cost is.
}

// ratesOf counts a model's dearer tier only if a call of mostTokens would reach it.
func ratesOf(models []model.Model, mostTokens int64) rates {
	r := rates{names: []string{}}
	for _, m := range models {
		for ; !model.IsOffline(m); m = model.FallbackOf(m) {
			if !slices.Contains(r.names, m.Name()) {
				r.names = append(r.names, m.Name())
			}
			p, known := model.PriceOf(m)
			if !known {
				r.unpriced = append(r.unpriced, m.Name())
			}
			p = p.At(mostTokens)
			top := model.Price{Output: max(p.Input, p.Output, p.CacheRead, p.CacheWrite)}
			r.dearest = max(r.dearest, top.Cost(model.Usage{Output: 1}))
		}
	}
	return r
}

// priceOf stops at the most that can be counted.
func priceOf(tokens int64, each model.Money) model.Money {
	if each > 0 && model.Money(tokens) > math.MaxInt64/each {
		return math.MaxInt64
	}
	return model.Money(tokens) * each
}
