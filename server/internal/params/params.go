// Package params has the parameters that several of the API's operations share. The
// framework reads only exported embedded types, and these are no part of the server's own API.
package params

import "github.com/reins/reins/diagram"

// OfFlow is the parameter of the operations on one flow.
type OfFlow struct {
	Flow string `path:"flow"`
}

// OfRun is the parameter of the operations on one run.
type OfRun struct {
	Run string `path:"run"`
}

// OfRequest is the parameter of the operations on one request.
type OfRequest struct {
	Request string `path:"request"`
}

// Drawing is the parameter of the operations that draw.
type Drawing struct {
	Format diagram.Format `query:"format" enum:"svg,mermaid,dot" default:"svg"`
}

// Waiting is the parameter of the operations that continue a run.
type Waiting struct {
	Wait string `query:"wait" doc:"Stay until the run pauses or ends, for up to this long: a duration such as 30s, at most 10m; true means a minute"`
}

// Starting holds the parameters of both ways to start a run.
type Starting struct {
	Waiting
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"The same key from the same caller returns the same run, or 409 for another input. An id takes its place."`
}

// Resuming says where a stream goes on from.
type Resuming struct {
	Last  int `header:"Last-Event-ID" minimum:"0" doc:"The index of the last event that the caller has"`
	After int `query:"after" minimum:"0" doc:"The same, for a first request"`
}

// Index returns that of the last event that the caller has.
func (r Resuming) Index() int { return max(r.Last, r.After) }
