package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/host/inputs"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// A sendRequest is what "send" was asked to do.
type sendRequest struct {
	api.Send
	message reins.Message
	// These are for the run that is started if there is none.
	flow, input, centre string
}

func (a *app) sendCommand() *cobra.Command {
	var r sendRequest
	cmd := &cobra.Command{
		Use:   "send EVENT KEY FILE",
		Short: "Send an event to the run that waits for it, or will",
		Long: `Send an event, whose payload is in a YAML or JSON file, or - for standard input.
The run that waits for that name and key takes it and goes on. If none does yet,
the event is kept for the first that will.

With --start and --input, the same write starts a run, unless one has the work
already. If the flow has no unique name for its work, the key is that name.`,
		Example: a.examples("send payment INV-1042 payment.json --id evt_81", "send payment INV-1042 - --keep 7d",
			"send order cus_7 order.yaml --start basket.flow.yaml --input customer.yaml"),
		Args: takes(3, 3),
	}
	sender := a.deciding(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.ID, "id", "", "the event's `id`, which makes sending it again harmless")
	flags.StringVar(&r.Keep, "keep", "", "keep the event for this `duration` if no run takes it (default 90d)")
	flags.StringVar(&r.flow, "start", "", "start a run of this `flow`, a name or a YAML file, unless one has the work")
	flags.StringVar(&r.input, "input", "", "with --start, the `file` of that run's input")
	flags.StringVar(&r.centre, "centre", "", "with --start, the cost centre's `name`, in place of the flow's own")
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		if err := checkNotEmpty(flags, "id", "keep", "start", "input"); err != nil {
			return err
		}
		switch {
		case (r.flow == "") != (r.input == ""), r.centre != "" && r.flow == "":
			return usagef("--start and --input go together, and --centre goes with them")
		case r.input == "-" && args[2] == "-":
			return usagef("standard input cannot hold both the payload and the input")
		case args[2] == "":
			return usagef("name the payload's FILE")
		}
		r.Event, r.Key, r.Reason = args[0], args[1], sender().Reason
		if err := readInto(args[2], a.stdin, &r.Payload); err != nil {
			return err
		}
		r.message, err = server.MessageOf(r.Send, sender())
		if err != nil {
			return usagef("%v", err)
		}
		r.ID = r.message.ID
		return a.send(ctx, r)
	})
	return cmd
}

func (a *app) send(ctx context.Context, r sendRequest) error {
	send := a.sendHere
	if a.remote != nil {
		send = a.sendToServer
	} else if r.flow != "" {
		send = a.sendOrStartHere
	}
	sent, err := send(ctx, r)
	if err != nil {
		return err
	}
	line := struct {
		Sent api.SendResult `json:"sent"`
		ID   string         `json:"event_id"`
		*api.Run
	}{Sent: sent.Result, ID: r.ID, Run: sent.Run}
	text := describeSent(r, sent)
	if sent.Run != nil {
		a.judge(&sent.Run.Info)
		text += "\n" + a.describeShown(&sent.Run.Info, sent.Run.Withheld)
	}
	a.printEither(line, text)
	return nil
}

func describeSent(r sendRequest, sent api.Sent) string {
	event := fmt.Sprintf("The event %s with the key %q", r.Event, r.Key)
	switch sent.Result {
	case api.Repeat:
		return fmt.Sprintf("%s is a repeat of the id %q, so nothing was stored.", event, r.ID)
	case api.Kept:
		return event + " is kept, since no run waits for it yet."
	case api.Started:
		return event + " is stored, and a run was started for it."
	case api.Existing:
		return event + " is stored, unless it is a repeat. A run has the work already, so none was started."
	default:
		return event + " reached a run."
	}
}

func (a *app) sendHere(ctx context.Context, r sendRequest) (api.Sent, error) {
	posted, id, err := a.host.Post(ctx, r.message)
	switch {
	case posted.Repeat:
		return api.Sent{Result: api.Repeat}, nil
	case err != nil || id == "":
		return api.Sent{Result: api.Kept}, err
	}
	run, err := a.advanced(ctx, id, func(api.Run) (api.Run, error) { return host.AsRun(a.host.Deliver(ctx, id)) })
	return api.Sent{Result: api.Delivered, Run: &run}, err
}

func (a *app) sendOrStartHere(ctx context.Context, r sendRequest) (api.Sent, error) {
	s, err := a.host.Settings.Own()
	if err != nil {
		return api.Sent{}, err
	}
	if inputs.IsYAML(r.flow) {
		names, err := a.host.Flows.OfferFiles(r.flow)
		if err != nil {
			return api.Sent{}, err
		}
		r.flow = names[0]
	}
	conn, err := a.host.Connect(r.flow, host.Request{Purpose: kit.Start, Settings: s})
	if err != nil {
		return api.Sent{}, err
	}
	in, err := a.readOneInput(inputs.Files{Read: conn.Read, Literal: conn.Inputs.Literal, Extensions: conn.Extensions}, r.input)
	if err != nil {
		return api.Sent{}, err
	}
	asked := server.SendOrStart(r.message)
	asked.Centre = r.centre
	launcher, options, err := a.prepare(conn, in.ModelFree, asked)
	if err == nil {
		_, err = a.openFor(ctx, launcher)
	}
	if err != nil {
		return api.Sent{}, err
	}
	res, err := launcher.Start(ctx, in, options, host.Caller{Show: a.showProgress})
	switch {
	case errors.Is(err, journal.ErrErased): // An erased run holds the name, and the event is stored.
		return api.Sent{Result: api.Kept}, nil
	case err != nil:
		return api.Sent{}, err
	case res.Existing:
		return api.Sent{Result: api.Existing, Run: &api.Run{Info: *res.Info, Existing: true}}, nil
	}
	return api.Sent{Result: api.Started, Run: &api.Run{Info: *res.Info}}, nil
}

func (a *app) readOneInput(files inputs.Files, path string) (kit.Input, error) {
	files.Stdin = a.stdin
	batch := files.All([]string{path})
	if len(batch.Inputs) != 1 || len(batch.Errs) > 0 {
		return kit.Input{}, cmp.Or(errors.Join(batch.Errs...), usagef("--input must name one input, and %s has %d", path, len(batch.Inputs)))
	}
	return batch.Inputs[0], nil
}

func (a *app) sendToServer(ctx context.Context, r sendRequest) (api.Sent, error) {
	if r.flow != "" {
		flow, err := a.remote.flow(ctx, r.flow)
		if err != nil {
			return api.Sent{}, err
		}
		in, err := a.readOneInput(a.uploadsOf(ctx, flow), r.input)
		if err != nil {
			return api.Sent{}, err
		}
		r.Start = &api.StartWith{Flow: r.flow, File: in.Value, Name: clip.Tail(in.Name, 200), Centre: r.centre}
	}
	sent, err := a.remote.Send(ctx, r.Send)
	if err == nil && sent.Run != nil {
		*sent.Run, err = a.whole(ctx, *sent.Run)
	}
	return sent, err
}
