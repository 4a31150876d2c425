package api

import (
	"time"

	"github.com/reins/reins"
)

// A Selection names the runs of a request about many, or else has a filter for them.
type Selection struct {
	Runs   []string     `json:"runs,omitempty" maxItems:"10000" doc:"Ids. They do not go with flow, code and since."`
	Flow   string       `json:"flow,omitempty"`
	Code   reins.Code   `json:"code,omitempty" doc:"That the runs failed, or are parked or delayed, with"`
	Since  time.Time    `json:"since,omitzero" required:"false" doc:"Failed or parked at or after; for other runs, started at or after"`
	Action reins.Action `json:"action,omitempty" enum:"done,retry,fail" doc:"How to resolve the runs; only for resolve"`
	Reason string       `json:"reason,omitempty" maxLength:"4000"`
	DryRun bool         `json:"dry_run,omitempty" doc:"Change nothing, and give each run as it stands or the refusal that it would get"`
}

// A RunResult is what became of one selected run.
type RunResult struct {
	Run     string       `json:"run"`
	Status  reins.Status `json:"status,omitempty" doc:"Once the request was stored; the run may have gone further since"`
	Outcome string       `json:"outcome,omitempty"`
	Code    reins.Code   `json:"code,omitempty" doc:"That it has failed, or is parked or delayed, with"`
	Problem *Problem     `json:"problem,omitempty" doc:"Why it was refused; it then has no status"`
}

// ResultOf returns the result of a run that was not refused.
func ResultOf(info *reins.Info) RunResult {
	res := RunResult{Run: info.Run, Status: info.Status, Outcome: info.Outcome}
	if info.Next != "" {
		res.Code = Renewed
	}
	for _, cause := range []*reins.Error{info.Delay, info.Err} {
		if cause != nil {
			res.Code = cause.Code
		}
	}
	return res
}

// RunResults has a result for each selected run, in the order of the selection.
type RunResults struct {
	Results []RunResult `json:"results"`
	Refused int         `json:"refused" doc:"How many of them have a problem"`
}
