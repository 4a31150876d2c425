package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// These tools act on any run. Every other tool starts a flow.
const (
	getRun        = "get_run"
	cancelRun     = "cancel_run"
	answerRequest = "answer_request"
)

// usualWait is within the minute that the TypeScript SDK gives a call.
const usualWait = 45 * time.Second

// arguments holds the arguments of any tool. Values stay JSON, so numbers keep their digits.
type arguments struct {
	Input   json.RawMessage `json:"input"`
	Key     string          `json:"key"`
	Thread  string          `json:"thread"`
	Run     string          `json:"run"`
	Request string          `json:"request"`
	Answer  json.RawMessage `json:"answer"`
	Reason  string          `json:"reason"`
	Wait    float64         `json:"wait"` // The unit is seconds.
}

// A tool is an MCP tool whose result describes a run.
type tool struct {
	sdk.Tool
	takes  parameters
	output json.RawMessage // This is the schema of the run's output, if that is known.
	wait   time.Duration   // The tool stays this long for its run, unless the call says otherwise.
	do     func(ctx context.Context, c server.Caller, a arguments, wait time.Duration) (api.Run, error)
	amend  func(*result, api.Run) // If set, it changes the usual description of the run.
}

func (t tool) addTo(s *sdk.Server) {
	t.takes = append(t.takes, waitParameter(t.wait))
	t.InputSchema, t.OutputSchema = t.takes.schema(), resultSchema(t.output)
	s.AddTool(&t.Tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		v := ctx.Value(connectionKey{}).(connection)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(v.ctx, cancel)()
		var res result
		// The SDK calls each tool in a goroutine of its own.
		err := v.caller.Contain("the tool "+t.Name, func() (err error) {
			res, err = t.call(ctx, v, req.Params.Arguments)
			return err
		})
		if err != nil {
			p := server.ProblemOf(err)
			return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: p.Code + ": " + p.Detail}}}, nil
		}
		return res.encode()
	})
}

// call does the tool's work, and then follows the run through its timers for the rest of the wait.
func (t tool) call(ctx context.Context, v connection, given json.RawMessage) (result, error) {
	a, err := t.takes.read(given, t.wait)
	if err != nil {
		return result{}, err
	}
	if v.batch != nil { // Each call of a batch waits for memory on its own, and gives it back with its result.
		var hold *inflight.Hold
		ctx, hold = inflight.Begin(ctx, inflight.Reading)
		defer hold.Release()
	}
	wait := time.Duration(a.Wait * float64(time.Second))
	until := time.Now().Add(wait)
	run, err := t.do(ctx, v.caller, a, wait)
	if err != nil {
		return result{}, err
	}
	if left := time.Until(until); left > 0 && !run.AtRest() || run.Next != "" {
		later, err := v.caller.Wait(ctx, run.Run, left, api.Run.AtRest)
		if err != nil {
			return result{}, fmt.Errorf("run %s goes on, and cannot be followed: %w", run.Run, err)
		}
		later.Existing = run.Existing
		run = later
	}
	res := resultOf(v.caller, run)
	if t.amend != nil {
		t.amend(&res, run)
	}
	if v.batch != nil && res.Output != nil && v.batch.outputs.Add(int64(len(res.Output))) > batchOutputs {
		res.Output = nil
		res.Message += " The batch has no room for its output; call " + getRun + " alone for that."
	}
	return res, nil
}

func addFlow(s *sdk.Server, f api.Flow) {
	name := f.Name
	if slices.Contains([]string{getRun, cancelRun, answerRequest}, name) {
		name = "_" + name // No flow's own name begins with an underscore.
	}
	about := cmp.Or(f.About, fmt.Sprintf("Runs the flow %s.", f.Name))
	takes := parameters{
		{name: "input", required: true, schema: inputSchema(f)},
		{name: "key", schema: text("Any text that names this piece of work. A second call with it returns the first run, and starts none.")},
	}
	if f.Converses {
		takes = append(takes, parameter{name: "thread", schema: text("Any one line that names a conversation. A call sees what was said in the earlier calls that gave the same name.")})
	}
	tool{
		Tool: sdk.Tool{Name: name, Description: about}, output: f.OutputSchema, wait: usualWait,
		takes: takes,
		do: func(ctx context.Context, c server.Caller, a arguments, wait time.Duration) (api.Run, error) {
			sub := server.Submission{Flow: f.Name, Input: a.Input}
			var written string
			if bytes.HasPrefix(a.Input, []byte(`"`)) && json.Unmarshal(a.Input, &written) == nil {
				sub = c.Written(f.Name, written)
			}
			sub.Options.Thread = a.Thread
			return c.Start(ctx, sub, a.Key, wait)
		},
		amend: func(res *result, run api.Run) {
			if run.Existing && run.Output != nil && f.OutputSchema != nil && schema.Check(f.OutputSchema, run.Output) != nil {
				res.Output = nil // A client refuses a result that does not fit the tool's schema.
				res.Message += " Its output does not fit the flow as it now is, so only " + getRun + " gives it."
			}
		},
	}.addTo(s)
}

func addRunTools(s *sdk.Server) {
	run := parameter{name: "run", required: true, schema: text("The run's id")}
	reason := parameter{name: "reason", schema: text("Why, for the record")}
	tool{
		Tool: sdk.Tool{
			Name: getRun, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
			Description: "Says where a run stands. With wait, it first stays until the run ends or comes to a new pause.",
		},
		takes: parameters{run},
		do: func(ctx context.Context, c server.Caller, a arguments, wait time.Duration) (api.Run, error) {
			var first api.Run
			return c.Wait(ctx, a.Run, wait, func(r api.Run) bool {
				if first.Run == "" {
					first.Run, first.Events = r.Run, r.Events
				}
				return r.AtRest() && (r.Run != first.Run || r.Events > first.Events)
			})
		},
	}.addTo(s)
	tool{
		Tool:  sdk.Tool{Name: cancelRun, Description: "Stops a run for good, and undoes those of its effects that can be undone."},
		takes: parameters{run, reason}, wait: usualWait,
		do: func(ctx context.Context, c server.Caller, a arguments, wait time.Duration) (api.Run, error) {
			return c.Cancel(ctx, a.Run, a.Reason, wait)
		},
		amend: func(res *result, run api.Run) { res.wanted = run.Status == reins.Cancelled },
	}.addTo(s)
	tool{
		Tool: sdk.Tool{Name: answerRequest, Description: `Answers a run's request that has "you_may_answer": true, and carries the run on. It cannot decide an approval.`},
		takes: parameters{
			{name: "request", required: true, schema: text("The request's id")},
			{name: "answer", required: true, schema: json.RawMessage(`{"description":"A value that fits the request's schema"}`)},
			reason,
		},
		wait: usualWait,
		do: func(ctx context.Context, c server.Caller, a arguments, wait time.Duration) (api.Run, error) {
			return c.Answer(ctx, a.Request, api.Answer{Answer: a.Answer, Verdict: api.Verdict{Reason: a.Reason}}, wait)
		},
	}.addTo(s)
}
