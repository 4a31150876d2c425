package eval

import (
	"fmt"
	"strings"
	"time"

	"github.com/reins/reins/model"
)

// A Table is a part of a report, laid out for a person.
type Table struct {
	Title string
	Head  []string // It is nil if the table has none.
	Rows  [][]string
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// Title says what was evaluated.
func (r *Report) Title() string { return r.Flow + " on " + r.Label() }

// Faults says why the evaluation did not pass; "" if it did.
func (r *Report) Faults() string {
	var faults []string
	if r.Stopped != "" {
		faults = append(faults, "it did not finish, since "+r.Stopped)
	} else if !r.meetsThreshold() {
		faults = append(faults, fmt.Sprintf("the pass rate of %s is under the threshold of %s", percent(r.Rate.Value), percent(r.Threshold)))
	}
	if r.Comparison != nil && r.Comparison.Regression {
		faults = append(faults, "it is a regression from "+r.Comparison.Against.Label())
	}
	return strings.Join(faults, "; ")
}

// Verdict is the report in one sentence.
func (r *Report) Verdict() string {
	if !r.Passed {
		return "FAILED: " + r.Faults() + "."
	}
	return fmt.Sprintf("Passed: the pass rate of %s meets the threshold of %s.", percent(r.Rate.Value), percent(r.Threshold))
}

// Tables lays the report out. Of its cases, it lists all or those that ever failed.
func (r *Report) Tables(allCases bool) []Table {
	rates := Table{Title: fmt.Sprintf("Pass rates (cases: %d, repeats: %d)", len(r.Cases), r.Repeats), Rows: [][]string{{"all", r.Rate.String()}}}
	for _, scorer := range sorted(r.Scorers) {
		rates.Rows = append(rates.Rows, []string{scorer, r.Scorers[scorer].String()})
	}
	cases := Table{Title: "Cases that failed", Head: []string{"CASE", "PASSED", "WHY NOT"}}
	if allCases {
		cases.Title = "Cases"
	}
	turns := Table{Title: "Their conversations, by turn", Head: []string{"CASE", "TURN", "PASSED"}}
	for _, c := range r.Cases {
		reasons := c.Reasons()
		if !allCases && reasons == nil {
			continue
		}
		cases.Rows = append(cases.Rows, []string{c.Name, c.Tally().String(), strings.Join(reasons[:min(len(reasons), 3)], "; ")})
		for i, tally := range c.TurnTallies() {
			turns.Rows = append(turns.Rows, []string{c.Name, fmt.Sprint(i + 1), tally.String()})
		}
	}
	var tables []Table
	for _, t := range append([]Table{rates, r.Confusion.table(), r.spreads(), cases, turns}, r.comparisonTables()...) {
		if t.Rows != nil {
			tables = append(tables, t)
		}
	}
	return tables
}

func (c Confusion) table() Table {
	columns := map[string]bool{}
	for expected, row := range c.Counts {
		columns[expected] = true
		for got := range row {
			columns[got] = true
		}
	}
	t := Table{Title: fmt.Sprintf("Confusion matrix of %s, in runs", c.Of), Head: append([]string{`EXPECTED \ GOT`}, sorted(columns)...)}
	for _, expected := range sorted(c.Counts) {
		row := []string{expected}
		for _, got := range t.Head[1:] {
			row = append(row, fmt.Sprint(c.Counts[expected][got]))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func (r *Report) spreads() Table {
	t := Table{Title: fmt.Sprintf("Cost and latency of a run (model calls in all: %d)", r.Calls), Head: []string{"", "MIN", "MEDIAN", "P90", "P99", "MAX", "TOTAL"}}
	add := func(suffix string, cost *Spread[model.Money], latency *Spread[time.Duration]) {
		t.Rows = append(t.Rows, cost.row("cost"+suffix, model.Money.String),
			latency.row("latency"+suffix, func(d time.Duration) string { return d.Round(100 * time.Microsecond).String() }))
	}
	add("", r.Cost, &r.Latency)
	if r.Comparison != nil {
		add(" before", r.Comparison.Cost, &r.Comparison.Latency)
	}
	if r.Judge != "" && r.Judge != model.Offline.Name() {
		t.Rows = append(t.Rows, r.JudgeCost.row("cost of the judge, "+r.Judge, model.Money.String))
	}
	return t
}

func (s *Spread[T]) row(name string, text func(T) string) []string {
	if s == nil {
		return []string{name, "unknown", "unknown", "unknown", "unknown", "unknown", "unknown"}
	}
	return []string{name, text(s.Min), text(s.Median), text(s.P90), text(s.P99), text(s.Max), text(s.Total)}
}

func (r *Report) comparisonTables() []Table {
	x := r.Comparison
	if x == nil {
		return nil
	}
	summary := Table{Title: "Against " + x.Against.Label(), Rows: [][]string{
		{"before", x.Before.String()}, {"after", x.After.String()},
		{"drop", fmt.Sprintf("%.2f standard deviations; over %.2f is a regression", x.Drop, significant)},
	}}
	for _, change := range r.ChangesFrom(x.Against) {
		summary.Rows = append(summary.Rows, []string{"changed", change})
	}
	if x.Unmatched != nil {
		summary.Rows = append(summary.Rows, []string{"not compared", "new, changed or gone: " + strings.Join(x.Unmatched, ", ")})
	}
	changes := Table{Title: "Cases that differ", Head: []string{"CASE", "BEFORE", "AFTER", "CHANGE"}}
	for _, c := range x.Changes {
		word := "better"
		if c.Broken() {
			word = "BROKEN"
		} else if c.After.share() < c.Before.share() {
			word = "worse"
		}
		changes.Rows = append(changes.Rows, []string{c.Name, c.Before.String(), c.After.String(), word})
	}
	return []Table{summary, changes}
}
