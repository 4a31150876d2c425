package eval

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins/model"
)

const format = "reins-eval/1"

// A Report is the result of an evaluation. Money is in billionths of a dollar, and time in nanoseconds.
type Report struct {
	Format string    `json:"format"`
	Digest string    `json:"digest"` // It covers all the rest, however the file is laid out.
	Made   time.Time `json:"made"`
	Setup
	Judge       string  `json:"judge,omitempty"`
	CasesDigest string  `json:"cases_digest"`
	Repeats     int     `json:"repeats"`
	Threshold   float64 `json:"threshold"`

	// Passed says that it finished, met the threshold, and shows no regression.
	Passed  bool   `json:"passed"`
	Stopped string `json:"stopped,omitempty"` // It says why the evaluation did not finish.

	Rate      Rate            `json:"pass_rate"`
	Scorers   map[string]Rate `json:"scorers"`
	Confusion Confusion       `json:"confusion"`
	Calls     int             `json:"model_calls"`
	// Cost is of a run, and nil if that of any is unknown. So is JudgeCost, or if no judge was asked.
	Cost       *Spread[model.Money]  `json:"cost"`
	JudgeCost  *Spread[model.Money]  `json:"judge_cost"`
	Latency    Spread[time.Duration] `json:"latency"`
	Comparison *Comparison           `json:"comparison,omitempty"`
	Cases      []CaseResult          `json:"cases"`
}

// A CaseResult is the runs of one case.
type CaseResult struct {
	Name     string  `json:"name"`
	Digest   string  `json:"digest"`
	Expected string  `json:"expected,omitempty"` // It is the case's row of the confusion matrix.
	Trials   []Trial `json:"runs"`
}

// A Trial is one run of a case. That of a conversation has the outcome of its last turn, and
// the scores, calls, cost and latency of them all.
type Trial struct {
	Outcome string  `json:"outcome"`
	Label   string  `json:"label"` // It is the run's column of the confusion matrix.
	Scores  []Score `json:"scores"`
	// Outage says that a model or the judge failed for a reason other than a poor answer.
	Outage    bool          `json:"outage,omitempty"`
	Calls     int           `json:"model_calls"`
	Prompts   []string      `json:"prompts,omitempty"` // These files gave its calls' instructions.
	Cost      *model.Money  `json:"cost"`              // It is nil if the cost is unknown.
	Judged    bool          `json:"judged,omitempty"`
	JudgeCost *model.Money  `json:"judge_cost,omitempty"`
	Latency   time.Duration `json:"latency"`
	// Turns is set for a conversation.
	Turns []TurnResult `json:"turns,omitempty"`
}

// A TurnResult is how one turn of a conversation went.
type TurnResult struct {
	Outcome string        `json:"outcome"`
	Latency time.Duration `json:"latency"`
}

// A Score is one check of a run.
type Score struct {
	Scorer string `json:"scorer"`         // It is outcome, fields, tools, judge or model.
	Turn   int    `json:"turn,omitempty"` // It counts from 1, and is 0 outside a conversation.
	Passed bool   `json:"passed"`
	Reason string `json:"reason,omitempty"`
}

// Passed reports whether every check did.
func (t Trial) Passed() bool {
	return !slices.ContainsFunc(t.Scores, func(s Score) bool { return !s.Passed })
}

// A Tally is how many of some runs passed.
type Tally struct {
	Passed int `json:"passed"`
	Runs   int `json:"runs"`
}

func (t Tally) String() string { return fmt.Sprintf("%d/%d", t.Passed, t.Runs) }

func (t Tally) share() float64 { return float64(t.Passed) / float64(t.Runs) }

func (t *Tally) add(passed bool) {
	t.Runs++
	if passed {
		t.Passed++
	}
}

// Tally counts the case's runs.
func (c CaseResult) Tally() (n Tally) {
	for _, t := range c.Trials {
		n.add(t.Passed())
	}
	return n
}

// TurnTallies counts, for each turn of a conversation, the runs in which it passed every check.
func (c CaseResult) TurnTallies() (tallies []Tally) {
	for _, t := range c.Trials {
		for i := range t.Turns {
			if i == len(tallies) {
				tallies = append(tallies, Tally{})
			}
			tallies[i].add(!slices.ContainsFunc(t.Scores, func(s Score) bool { return s.Turn == i+1 && !s.Passed }))
		}
	}
	return tallies
}

// Reasons returns why its runs failed, each once.
func (c CaseResult) Reasons() (reasons []string) {
	for _, t := range c.Trials {
		for _, s := range t.Scores {
			if !s.Passed && !slices.Contains(reasons, s.Reason) {
				reasons = append(reasons, s.Reason)
			}
		}
	}
	return reasons
}

func (r *Report) hadOutage() bool {
	return slices.ContainsFunc(r.Cases, func(c CaseResult) bool { return slices.ContainsFunc(c.Trials, func(t Trial) bool { return t.Outage }) })
}

// Untried returns the prompts that no run sent to a model, of which the report says nothing.
func (r *Report) Untried() []string {
	return slices.DeleteFunc(sorted(r.Prompts), func(name string) bool {
		return slices.ContainsFunc(r.Cases, func(c CaseResult) bool {
			return slices.ContainsFunc(c.Trials, func(t Trial) bool { return slices.Contains(t.Prompts, name) })
		})
	})
}

// rounding is what a sum of shares may be out by.
const rounding = 1e-9

func (r *Report) meetsThreshold() bool { return r.Rate.Value >= r.Threshold-rounding }

func (r *Report) seal() {
	r.Passed = r.Stopped == "" && r.meetsThreshold() && (r.Comparison == nil || !r.Comparison.Regression)
	r.Digest = r.digest()
}

func (r *Report) digest() string {
	rest := *r
	rest.Digest = ""
	return digestOf(rest)
}

// JSON returns the report as a file that [ParseReport] reads.
func (r *Report) JSON() ([]byte, error) {
	data, err := json.MarshalIndent(r, "", " ")
	return append(data, '\n'), err
}

// ParseReport reads the text of the named file, and refuses a report that has been edited.
func ParseReport(name string, text []byte) (*Report, error) {
	var r Report
	if err := decodeStrictly(name, text, &r); err != nil {
		return nil, fmt.Errorf("%w; it is no evaluation's report, or was edited", err)
	}
	switch {
	case r.Format != format:
		return nil, fmt.Errorf("%s: it is no evaluation's report: its format is not %s", name, format)
	case r.Digest != r.digest():
		return nil, fmt.Errorf("%s: the report was edited: its content does not have its digest", name)
	}
	return &r, nil
}
