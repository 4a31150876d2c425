package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// A result is a run as a model is told of it.
type result struct {
	Succeeded bool            `json:"succeeded" jsonschema:"The run is done, and its outcome is not negative"`
	Message   string          `json:"message" jsonschema:"Where the run stands, and what to do next"`
	Run       string          `json:"run"`
	Flow      string          `json:"flow"`
	Status    string          `json:"status" jsonschema:"running, waiting, parked, done, failed or cancelled"`
	Outcome   string          `json:"outcome,omitempty"`
	Summary   string          `json:"summary,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	Error     *failure        `json:"error,omitempty"`
	Requests  []request       `json:"requests,omitempty"`
	Children  []string        `json:"children,omitempty" jsonschema:"The runs that it waits for"`
	Model     string          `json:"model,omitempty" jsonschema:"That the flow's steps asked; offline is plain code"`

	wanted bool // The tool did what it was called for, though the run has not succeeded.
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Step    string `json:"step,omitempty"`
}

type request struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Role      string          `json:"role"`
	MayAnswer bool            `json:"you_may_answer"`
	Deadline  time.Time       `json:"deadline"`
	Summary   string          `json:"summary,omitempty"`
	Evidence  json.RawMessage `json:"evidence,omitempty"`
	Schema    json.RawMessage `json:"schema,omitempty"`
}

func resultSchema(output json.RawMessage) json.RawMessage {
	own, _ := schema.For(reflect.TypeFor[result]()) // This type has a schema.
	whole, _ := schema.Object(own)
	whole["properties"].(map[string]any)["output"] = nested(output, "/properties/output")
	return encoded(whole)
}

// resultOf gives a request's evidence only to a caller who may answer it.
func resultOf(c server.Caller, run api.Run) result {
	res := result{
		Succeeded: run.Succeeded(), Run: run.Run, Flow: run.Flow, Status: string(run.Status),
		Outcome: run.Outcome, Summary: run.Summary, Output: run.Output, Model: run.Model, Children: run.Children,
	}
	if e := run.Err; e != nil {
		res.Error = &failure{Code: string(e.Code), Message: e.Message, Step: e.Address}
	}
	for _, p := range run.Requests {
		r := request{ID: p.ID, Name: p.Name, Role: cmp.Or(p.Role, reins.DefaultRole), MayAnswer: c.MayDecide(p), Deadline: p.Deadline, Summary: p.Summary}
		if r.MayAnswer {
			r.Evidence, r.Schema = p.Evidence, p.Schema
		}
		res.Requests = append(res.Requests, r)
	}
	res.Message = run.Standing()
	switch {
	case run.Status.Ended() && run.Next == "":
	case slices.ContainsFunc(res.Requests, func(r request) bool { return r.MayAnswer }):
		res.Message += " You may answer with " + answerRequest + "."
	case run.AtRest():
		res.Message += fmt.Sprintf(" Only a person can carry it on, so tell the user. Do not start it again: %s follows it.", getRun)
	case len(run.Children) > 0:
		res.Message += fmt.Sprintf(" Do not start it again: %s follows it, and its children too.", getRun)
	default:
		res.Message += fmt.Sprintf(" It goes on by itself. Do not start it again: %s follows it.", getRun)
	}
	if run.Existing {
		res.Message += " This is an earlier run of the same work, and no new one was started."
	}
	if run.Withheld {
		res.Message += " It is someone else's, so its data is withheld."
	}
	return res
}

// encode gives the result as text too, for clients that show a model nothing else.
func (r result) encode() (*sdk.CallToolResult, error) {
	data, err := plainjson.Marshal(r)
	if err != nil {
		return nil, err
	}
	return &sdk.CallToolResult{
		IsError: !r.Succeeded && !r.wanted, StructuredContent: json.RawMessage(data),
		Content: []sdk.Content{&sdk.TextContent{Text: string(data)}},
	}, nil
}
