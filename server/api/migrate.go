package api

import (
	"time"

	"github.com/reins/reins"
)

// A Migration asks for runs to be moved to the present version of their flow.
type Migration struct {
	Runs        []string   `json:"runs,omitempty" maxItems:"10000" doc:"Ids. They do not go with flow, code and since."`
	Flow        string     `json:"flow,omitempty" doc:"Selects its open runs, and their children"`
	Code        reins.Code `json:"code,omitempty" doc:"That the runs are parked or delayed with"`
	Since       time.Time  `json:"since,omitzero" required:"false" doc:"Parked at or after; for other runs, started at or after"`
	Model       string     `json:"model,omitempty" maxLength:"200" doc:"The model that the runs go on with. It needs the role admin."`
	Convert     string     `json:"convert,omitempty" maxLength:"1048576" doc:"The text of a YAML or JSON file that converts stored values. It needs the role admin."`
	AcceptSetup bool       `json:"accept_setup,omitempty" doc:"Accept changed settings too, such as another destination"`
	Reason      string     `json:"reason,omitempty" maxLength:"4000"`
	DryRun      bool       `json:"dry_run,omitempty" doc:"Make every check, and change nothing"`
}

// A Migrated is what a migration did to one run, or would do.
type Migrated struct {
	RunResult
	From    int      `json:"from,omitempty" doc:"The version that it was on"`
	To      int      `json:"to,omitempty"`
	Changes []string `json:"changes,omitempty" doc:"In words. A run with no changes and no problem needed no migration."`
}

// MigratedOf returns the result of a run that was not refused.
func MigratedOf(m reins.Migrated) Migrated {
	res := Migrated{RunResult: RunResult{Run: m.Run}, From: m.From, To: m.To, Changes: m.Changes}
	if m.Info != nil {
		res.RunResult = ResultOf(m.Info)
		res.Run = m.Run // The run may have renewed itself since.
	}
	return res
}

// Migrations has a result for each selected run, in the order of the selection.
type Migrations struct {
	Results []Migrated `json:"results"`
	Refused int        `json:"refused" doc:"How many of them have a problem"`
}
