package server

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/reins/reins/cost"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/params"
)

// A registry collects the API's operations.
type registry huma.API

func (s *Server) addAPI(mux *http.ServeMux) {
	config := huma.DefaultConfig("Reins", "1")
	config.OpenAPIPath = api.Prefix + "/openapi"
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Info.Description = "Runs, requests and reports. Durations are in nanoseconds, and money in billionths of a dollar, unless a field's name says otherwise. " +
		"A token that belongs to a tenant reaches only that tenant's runs. Any other can act for one tenant with the header " + api.TenantHeader + "."
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[cost.Dollars](), reflect.TypeFor[float64]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Transformers = append(config.Transformers, asProblem)
	r := humago.New(mux, config)
	r.UseMiddleware(func(ctx huma.Context, next func(huma.Context)) {
		// Rights are checked before the body is read, so that only those who may send one learn what is wrong with it.
		if err := CallerOf(ctx.Context()).check(ctx.Operation().Metadata["right"].(right)); err != nil {
			_, w := humago.Unwrap(ctx)
			WriteError(w, err)
		} else {
			next(ctx)
		}
	})
	r.UseMiddleware(receiveBody)
	s.addRuns(r)
	s.addBulk(r)
	s.addMigrate(r)
	s.addSend(r)
	s.addState(r)
	s.addEvents(r)
	s.addThreads(r)
	s.addSteps(r)
	s.addRequests(r)
	s.addFlows(r)
	s.addEvidence(r)
	s.addReports(r)
}

// mostComplaints is how many of a request's faults a refusal names.
const mostComplaints = 10

// asProblem turns the framework's own refusals into problems, like the server's.
func asProblem(_ huma.Context, _ string, v any) (any, error) {
	refusal, ok := v.(*huma.ErrorModel)
	if !ok {
		return v, nil
	}
	p := problem(refusal.Status, "invalid", "%s", refusal.Detail)
	shown := refusal.Errors[:min(len(refusal.Errors), mostComplaints)]
	for _, e := range shown {
		p.Detail += fmt.Sprintf("; %.200s: %.200s", e.Location, e.Message)
	}
	if more := len(refusal.Errors) - len(shown); more > 0 {
		p.Detail += fmt.Sprintf("; and %d more", more)
	}
	return p, nil
}

// schemaName keeps the names of package api, and qualifies any other name with its package.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() == reflect.TypeFor[api.Run]().PkgPath() || t.Name() == "" {
		return huma.DefaultSchemaNamer(t, hint)
	}
	return t.String()
}

// get describes a route, and who may use it.
func get(path, id string, needs right, summary string) huma.Operation {
	return huma.Operation{
		Method: http.MethodGet, Path: api.Prefix + path, OperationID: id, Summary: summary,
		Description: "It needs " + needs.needs() + ".", Metadata: map[string]any{"right": needs},
		MaxBodyBytes: -1, BodyReadTimeout: -1, // The server has enforced both limits before the framework reads a body.
	}
}

// post is [get] for a route that changes something.
func post(path, id string, needs right, summary string) huma.Operation {
	op := get(path, id, needs, summary)
	op.Method = http.MethodPost
	return op
}

// add registers an operation, whose errors become problems.
func add[In, Out any](r registry, op huma.Operation, do func(context.Context, Caller, *In) (*Out, error), more ...func(*huma.Operation)) {
	for _, change := range more {
		change(&op)
	}
	huma.Register(r, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := do(ctx, CallerOf(ctx), in)
		if err != nil {
			p := ProblemOf(err)
			return nil, huma.ErrorWithHeaders(p, headersOf(p))
		}
		return out, nil
	})
}

// responds documents a response that is not the output type's JSON.
func responds(mediaType, what string) func(*huma.Operation) {
	return func(op *huma.Operation) {
		op.Responses = map[string]*huma.Response{"200": {Description: what, Content: map[string]*huma.MediaType{mediaType: {}}}}
	}
}

// A reply is a JSON body.
type reply[T any] struct{ Body T }

func replying[T any](body T, err error) (*reply[T], error) { return &reply[T]{Body: body}, err }

// A document is a body that is not JSON.
type document struct {
	Type        string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

func parseWait(text string) (time.Duration, error) {
	yes, err := strconv.ParseBool(text)
	if yes {
		return time.Minute, nil
	}
	if err == nil || text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > LongestWait {
		return 0, problem(http.StatusUnprocessableEntity, "invalid", "wait must be true, or a duration of up to %s such as 30s", LongestWait)
	}
	return wait, nil
}

// withWait does something to a run with the wait that was asked for.
func withWait(w params.Waiting, do func(time.Duration) (api.Run, error)) (*reply[api.Run], error) {
	wait, err := parseWait(w.Wait)
	if err != nil {
		return nil, err
	}
	return replying(do(wait))
}
