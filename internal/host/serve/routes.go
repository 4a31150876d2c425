package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reins/reins/flowfile/mapping"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/server/trigger"
)

// These are the variables of a webhook's expressions.
const (
	bodyVariable    = "body"
	headersVariable = "headers"
)

// A route is a [settings.Route] that has been compiled. A function is nil if the route has no use for it.
type route struct {
	flow, event    string
	keep           time.Duration
	matches        func(mapping.Scope) (bool, error)
	key            func(mapping.Scope) (string, error)
	input, payload func(mapping.Scope) (json.RawMessage, error)
}

// compileRoutes returns a [trigger.Webhook.Route] in which the first route that matches decides.
func compileRoutes(h *host.Host, s *settings.File, setting string, written []settings.Route) (func(trigger.Delivery) (trigger.Action, error), error) {
	if len(written) == 0 {
		return nil, s.Errorf(setting, "it has no routes, so no delivery would do anything")
	}
	exprs, err := mapping.NewCompiler(s.Path(), bodyVariable, headersVariable)
	if err != nil {
		return nil, err
	}
	c := routeCompiler{host: h, settings: s, exprs: exprs}
	var errs []error
	routes := make([]route, len(written))
	for i, set := range written {
		place := fmt.Sprintf("%s.routes[%d]", setting, i)
		routes[i], err = c.compile(place, set)
		errs = append(errs, err)
		if set.If.Node() == nil && i < len(written)-1 {
			errs = append(errs, s.Errorf(place, `it has no "if", so it takes every delivery and the routes after it get none`))
		}
	}
	choose := func(d trigger.Delivery) (trigger.Action, error) {
		scope, err := scopeOf(exprs, d)
		if err != nil {
			return trigger.Action{}, err
		}
		return firstAction(routes, scope)
	}
	return choose, errors.Join(append(errs, exprs.Err())...)
}

// compileID returns a [trigger.Webhook.ID], or nil if the scheme's own id is to be used.
func compileID(s *settings.File, set settings.Webhook) (func(trigger.Delivery) (string, error), error) {
	written := set.ID.Node()
	if written == nil {
		return nil, nil
	}
	variables := []string{bodyVariable}
	if set.Scheme == "bearer" { // Under a signature, whoever replays a body can choose its headers.
		variables = append(variables, headersVariable)
	}
	exprs, err := mapping.NewCompiler(s.Path(), variables...)
	if err != nil {
		return nil, err
	}
	text := exprs.Text(written)
	if !strings.Contains(written.Value, "${") {
		return nil, fmt.Errorf("%s:%d: with this id, every delivery would be a repeat of the first; write an expression, such as ${body.id}", s.Path(), written.Line)
	}
	return func(d trigger.Delivery) (string, error) {
		scope, err := scopeOf(exprs, d)
		if err != nil {
			return "", err
		}
		return text(scope)
	}, exprs.Err()
}

// scopeOf gives a delivery to expressions, which find headers by their names in lower case.
func scopeOf(exprs *mapping.Compiler, d trigger.Delivery) (mapping.Scope, error) {
	headers := map[string]string{}
	for name, values := range d.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	encoded, _ := json.Marshal(headers) // Texts always encode.
	return exprs.Scope(map[string]json.RawMessage{bodyVariable: d.Body, headersVariable: encoded})
}

// firstAction fails on a condition that cannot be worked out. To pass over that route
// would lose its deliveries, with no sign, to a misspelt field.
func firstAction(routes []route, scope mapping.Scope) (trigger.Action, error) {
	for _, r := range routes {
		if r.matches == nil {
			return r.action(scope)
		}
		matches, err := r.matches(scope)
		if err != nil {
			return trigger.Action{}, err
		}
		if matches {
			return r.action(scope)
		}
	}
	return trigger.Action{}, nil
}

func (r route) action(scope mapping.Scope) (a trigger.Action, err error) {
	a = trigger.Action{Flow: r.flow, Event: r.event, Keep: r.keep}
	if r.flow != "" {
		a.Input, err = r.input(scope)
	}
	if r.event == "" || err != nil {
		return a, err
	}
	a.Key, err = r.key(scope)
	if err != nil {
		return a, err
	}
	a.Payload, err = r.payload(scope)
	return a, err
}

// A routeCompiler compiles the routes of one webhook. The faults of their expressions gather in exprs.
type routeCompiler struct {
	host     *host.Host
	settings *settings.File
	exprs    *mapping.Compiler
}

func (c routeCompiler) compile(setting string, set settings.Route) (r route, err error) {
	if err := checkRouteKeys(set); err != nil {
		return r, c.settings.Errorf(setting, "%v", err)
	}
	r = route{flow: set.Flow, event: set.Event}
	if set.If.Node() != nil {
		r.matches = c.exprs.Condition(set.If.Node())
	}
	if set.Event != "" {
		r.key = c.exprs.Text(set.Key.Node())
		r.payload = c.valueOrBody(set.Payload, nil)
		r.keep, err = c.settings.Duration(setting+".keep", set.Keep)
	}
	if set.Flow != "" {
		r.input = c.valueOrBody(set.Input, c.inputSchema(set.Flow))
		err = errors.Join(err, c.host.KnownFlow(c.settings, setting, set.Flow))
	}
	return r, err
}

func checkRouteKeys(set settings.Route) error {
	switch {
	case set.Flow == "" && set.Event == "":
		return errors.New(`name a "flow" to start, an "event" to send, or both`)
	case set.Flow == "" && set.Input.Node() != nil:
		return errors.New(`"input" goes with a flow; an event has a "payload"`)
	case set.Event == "" && (set.Key.Node() != nil || set.Payload.Node() != nil || set.Keep != ""):
		return errors.New(`"key", "payload" and "keep" go with an event; a flow has an "input"`)
	case set.Event != "" && set.Key.Node() == nil:
		return errors.New(`an event needs a "key", which says which run it is for`)
	}
	return nil
}

func (c routeCompiler) valueOrBody(written settings.Template, schema json.RawMessage) func(mapping.Scope) (json.RawMessage, error) {
	if written.Node() == nil {
		return c.exprs.Variable(bodyVariable, schema)
	}
	return c.exprs.Value(written.Node(), schema)
}

// inputSchema returns the schema of a flow's input, or nil if only a start can judge
// an input. A kit may read other forms than its schema's. A flow that is unknown or at
// fault is reported by its own check.
func (c routeCompiler) inputSchema(name string) json.RawMessage {
	flow, err := c.host.Flows.Get(name)
	if err != nil || flow.Connect != nil {
		return nil
	}
	conn, err := c.host.Connect(name, host.Request{Settings: c.settings})
	if err != nil {
		return nil
	}
	schema, _ := conn.Flow.InputSchema() // It is nil after an error.
	return schema
}
