package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/client"
)

// messageFile is the name under which a flow reads a message.
const messageFile = "message.json"

// A turnStarter makes a chat's messages into runs, here or on a server.
type turnStarter struct {
	input schema.TextInput
	// launch returns once the run is stored. Its advance stays until the run pauses or ends.
	launch func(ctx context.Context, input json.RawMessage) (api.Run, advance, error)
}

func (s turnStarter) start(ctx context.Context, message string) (api.Run, advance, error) {
	return s.launch(ctx, s.input.Holding(message))
}

// newTurnStarter finds what is wrong with the flow, its settings or its other fields before anyone types.
func (a *app) newTurnStarter(ctx context.Context, r chatRequest) (s turnStarter, err error) {
	if a.remote != nil {
		flow, err := a.remote.flow(ctx, r.flow)
		if err != nil {
			return s, err
		}
		s.input, err = r.textInput(flow.Schema)
		s.launch = func(ctx context.Context, input json.RawMessage) (api.Run, advance, error) {
			run, err := a.remote.Start(ctx, client.Upload{Flow: r.flow, Name: messageFile, Data: input, Thread: r.Thread, Centre: r.Centre, Reason: r.Requester.Reason})
			return run, func(ctx context.Context) (api.Run, error) { return a.remote.Settle(ctx, run) }, err
		}
		return s, err
	}
	settings, err := a.host.Settings.Own()
	if err != nil {
		return s, err
	}
	conn, err := a.host.Connect(r.flow, host.Request{Purpose: kit.Start, Settings: settings})
	if err != nil {
		return s, err
	}
	inputSchema, err := conn.Flow.InputSchema()
	if err == nil {
		s.input, err = r.textInput(inputSchema)
	}
	if err != nil {
		return s, err
	}
	launcher, options, err := a.prepare(conn, false, r.RunOptions)
	if err != nil {
		return s, err
	}
	s.launch = func(ctx context.Context, input json.RawMessage) (api.Run, advance, error) {
		return launchHere(ctx, launcher, options, input)
	}
	_, err = a.openFor(ctx, launcher)
	return s, err
}

func launchHere(ctx context.Context, launcher *host.Launcher, options reins.RunOptions, input json.RawMessage) (api.Run, advance, error) {
	in, err := launcher.Read(kit.Source{Name: messageFile, Data: input})
	if err != nil {
		return api.Run{}, nil, err
	}
	stored, done := make(chan api.Run, 1), make(chan struct{})
	var res host.Result
	var failure error
	go func() {
		defer close(done)
		res, failure = launcher.Start(ctx, in, options, host.Caller{Stored: func(run string, existing bool) {
			stored <- api.Run{Info: reins.Info{Run: run}, Existing: existing}
		}})
	}()
	settle := func(context.Context) (api.Run, error) {
		<-done
		return host.AsRun(res.Info, failure)
	}
	select {
	case run := <-stored:
		return run, settle, nil
	case <-done:
		run, err := settle(ctx)
		run.Existing = res.Existing
		return run, settle, err
	}
}

// textInput returns how a line becomes an input of a schema, with the fields that the flags give.
func (r chatRequest) textInput(of json.RawMessage) (schema.TextInput, error) {
	if r.with == "-" {
		return schema.TextInput{}, usagef("--with needs a file, since standard input has the messages")
	}
	var fromFile map[string]json.RawMessage
	if err := readInto(r.with, nil, &fromFile); err != nil {
		return schema.TextInput{}, err
	}
	others := map[string]json.RawMessage{}
	maps.Copy(others, fromFile)
	for _, pair := range r.set {
		name, value, isPair := strings.Cut(pair, "=")
		if !isPair || value == "" {
			return schema.TextInput{}, usagef("--set takes name=value, and not %q", pair)
		}
		others[name] = schema.FieldValue(of, name, value)
	}
	input, err := schema.NewTextInput(of, others)
	if err != nil {
		return input, fmt.Errorf("a message cannot be the input of %s: %w; --set NAME=VALUE and --with FILE give the fields other than the message", r.flow, err)
	}
	return input, nil
}
