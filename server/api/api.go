// Package api has the values that the HTTP API under /api/v1 takes and gives.
package api

import (
	"encoding/json"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/cost"
	"github.com/reins/reins/design"
	"github.com/reins/reins/journal"
)

// Prefix begins the path of every operation.
const Prefix = "/api/v1"

// TenantHeader names the tenant that a request acts for, on any route or protocol. A
// credential that belongs to a tenant needs none, and can name no other.
const TenantHeader = "Reins-Tenant"

// A Problem is the body of any failure, as RFC 9457 lays it out.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	Code   string `json:"code,omitempty" doc:"Such as not_found, forbidden, decided, expired or overloaded"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns the media type of a problem.
func (*Problem) ContentType(string) string { return "application/problem+json" }

// A Start asks for a run.
type Start struct {
	Flow   string          `json:"flow"`
	Input  json.RawMessage `json:"input" doc:"A value that fits the flow's input schema"`
	ID     string          `json:"id,omitempty" doc:"Names the run. A known id returns that run, or 409 for another input."`
	Centre string          `json:"centre,omitempty" doc:"A cost centre in place of the flow's own"`
	Again  bool            `json:"again,omitempty" doc:"Start a run even though another has taken on this work"`
	Reason string          `json:"reason,omitempty"`
	Thread string          `json:"thread,omitempty" doc:"Makes the run a turn of the thread with this name, which begins if it is new"`
	Stream bool            `json:"stream,omitempty" doc:"Has every agent record its text as it arrives. Those on the thread always do."`
}

// A Run is where a run stands.
type Run struct {
	reins.Info
	Input     json.RawMessage `json:"input,omitempty" doc:"Only when one run is asked for"`
	Existing  bool            `json:"existing,omitempty" doc:"No new run was started"`
	Withheld  bool            `json:"withheld,omitempty" doc:"The caller's roles do not show this run's data"`
	Shortened bool            `json:"shortened,omitempty" doc:"The reply to a decision or an event lists only the first 100 requests, waits and children of an open run, and its last 1,000 steps and effects. Get the run for all of them."`
}

// A RunRow is what the index has of a run.
type RunRow struct {
	Run     string       `json:"run"`
	Tenant  string       `json:"tenant,omitempty"`
	Flow    string       `json:"flow"`
	Version int          `json:"version"`
	Status  reins.Status `json:"status"`
	Outcome string       `json:"outcome"`
	Code    string       `json:"code,omitempty" doc:"Of its error; or renewed, for a run that is done only because it goes on as another"`
	Created time.Time    `json:"created"`
	Updated time.Time    `json:"updated"`
}

// Renewed is the Code of a [RunRow] whose run goes on as another.
const Renewed = "renewed"

// RowOf returns a run's row in a list.
func RowOf(r journal.Run) RunRow {
	return RunRow{Run: r.ID, Tenant: r.Tenant, Flow: r.Flow, Version: r.CurrentVersion(), Status: r.Status, Outcome: r.Outcome, Code: r.Code, Created: r.Created.UTC(), Updated: r.Updated.UTC()}
}

// Runs is a page of runs, newest first.
type Runs struct {
	Runs []RunRow `json:"runs"`
	Next string   `json:"next,omitempty" doc:"Give it as after. A page that has it may be short, or even empty."`
}

// A Request is a question that waits for a person.
type Request struct {
	reins.Pending
	Flow      string `json:"flow"`
	Tenant    string `json:"tenant,omitempty"`
	MayDecide bool   `json:"may_decide" doc:"The caller has its role"`
	Withheld  bool   `json:"withheld,omitempty"`
}

// Requests is a page of requests, oldest first.
type Requests struct {
	Requests []Request `json:"requests"`
	Problems []string  `json:"problems,omitempty" doc:"Of runs that cannot be read"`
	Next     string    `json:"next,omitempty" doc:"Give it as after"`
}

// A Reason goes with a cancel.
type Reason struct {
	Reason string `json:"reason,omitempty" maxLength:"4000"`
}

// A Verdict goes with an approval or a refusal.
type Verdict struct {
	Reason string `json:"reason,omitempty" maxLength:"4000"`
	Saw    string `json:"saw,omitempty" doc:"Decide only if the request has this digest"`
}

// An Answer answers a request that is not an approval.
type Answer struct {
	Verdict
	Answer json.RawMessage `json:"answer" doc:"A value that fits the request's schema"`
}

// A Resolution says how a parked run goes on.
type Resolution struct {
	Action reins.Action               `json:"action" enum:"done,retry,fail"`
	Output json.RawMessage            `json:"output,omitempty" doc:"With done, the effect's result"`
	Writes map[string]json.RawMessage `json:"writes,omitempty" doc:"With done, what it wrote to its state keys"`
	Code   reins.Code                 `json:"code,omitempty" maxLength:"64" doc:"If given, it is refused unless the run is still parked with this code"`
	Reason string                     `json:"reason,omitempty" maxLength:"4000"`
}

// An Event is one fact about a run. It is the data of a server-sent event whose id is its index.
type Event struct {
	reins.Event
	Value json.RawMessage `json:"value,omitempty"`
}

// A Flow describes a flow that the server can start.
type Flow struct {
	Name         string          `json:"name"`
	Version      int             `json:"version"`
	About        string          `json:"about,omitempty"`
	Rules        []string        `json:"rules"`
	Schema       json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	Files        []string        `json:"files" doc:"The extensions of the files that it takes"`
	Example      string          `json:"example,omitempty" doc:"The text of such a file"`
	Model        string          `json:"model,omitempty" doc:"That new runs get; offline is plain code"`
	Worst        *design.Worst   `json:"worst_case,omitempty"`
	SLA          *cost.SLA       `json:"sla,omitempty"`
	Converses    bool            `json:"converses,omitempty" doc:"An agent of it reads the run's thread and adds to it"`
	Problem      string          `json:"problem,omitempty" doc:"Why no run of it can start now"`
}

// Flows lists flows.
type Flows struct {
	Flows []Flow `json:"flows"`
}

// Usage is a report of calls, cost and latency.
type Usage struct {
	Lines []cost.Figures `json:"lines"`
}

// An Alert is an alert that has been raised, with its time.
type Alert struct {
	cost.Alert
	Time time.Time `json:"time"`
}

// Alerts lists alerts, newest first.
type Alerts struct {
	Alerts []Alert `json:"alerts"`
}

// A Verification is the state of a run's journal.
type Verification struct {
	OK        bool   `json:"ok"`
	Records   int64  `json:"records"`
	Signed    bool   `json:"signed" doc:"A run is signed when it pauses or ends"`
	Erased    bool   `json:"erased,omitempty"`
	Held      bool   `json:"held,omitempty" doc:"It is on legal hold"`
	Problem   string `json:"problem,omitempty"`
	PublicKey string `json:"public_key"`
}

// Me is who the caller is.
type Me struct {
	Name   string   `json:"name"`
	Tenant string   `json:"tenant,omitempty" doc:"That the caller acts for"`
	Roles  []string `json:"roles"`
	May    []string `json:"may" doc:"Any of view, operate and audit"`
}
