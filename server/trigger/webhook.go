package trigger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/metered"
)

// A Webhook serves POST /hooks/NAME. It verifies each delivery, and then starts a run,
// sends an event or does both, once however often the delivery is sent.
//
// It answers 202 as soon as that is on disk, even if the server is overloaded or
// stopping, since some senders never try again. A repeat, or a delivery that is
// ignored, gets 200. A delivery that is at fault gets a 4xx, and any other failure a 503.
type Webhook struct {
	// Name is in the URL. Under a new name, a delivery that has been taken is taken again.
	Name   string
	Scheme Scheme
	// Secrets returns the secrets that prove a delivery: one, or more during a rotation.
	// It is called for each delivery.
	Secrets func() ([]string, error)
	// Route says what a delivery does. Its error is sent to the sender, with 422.
	Route func(Delivery) (Action, error)
	// ID, if set, gives a delivery's id in place of the Scheme. It is not called for one
	// that is ignored. It gets no Header unless the Scheme is [Bearer], since whoever
	// replays a signed body can change the headers.
	ID func(Delivery) (string, error)
	// Roles are those that its events are sent with, beside [reins.SenderRole].
	Roles []string
}

// An Action is what a delivery does. With neither Flow nor Event, the delivery is ignored.
type Action struct {
	// Flow is started on Input. If Event is set too, it is started only if no run is
	// doing that work: the flow's unique name says which, or by default Key does.
	Flow  string
	Input json.RawMessage

	// Event is sent with Key, Payload and Keep, which are as in [reins.Message].
	Event, Key string
	Payload    json.RawMessage
	Keep       time.Duration

	// Reason is recorded with the run or the event. By default it gives the delivery's id.
	// For a delivery that is ignored, it is the answer.
	Reason string
}

// A receipt is the answer to a delivery.
type receipt struct {
	Run      string `json:"run,omitempty"`
	Event    string `json:"event,omitempty"`
	Existing bool   `json:"existing,omitempty"` // Nothing new was stored.
	Ignored  string `json:"ignored,omitempty"`  // This says why the delivery does nothing.
}

var webhookName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,63}$`) })

// Check implements [Trigger].
func (w Webhook) Check() error {
	if err := w.CheckForm(); err != nil {
		return err
	}
	_, err := w.secrets()
	return err
}

// CheckForm is [Webhook.Check] for a machine that lacks the secrets: it does not read them.
func (w Webhook) CheckForm() error {
	switch {
	case !webhookName().MatchString(w.Name):
		return errors.New("its name is part of its URL, so it must be up to 64 letters, digits, dashes and underscores")
	case w.Scheme == nil:
		return errors.New("it has no scheme, so no delivery could be verified")
	case w.Secrets == nil:
		return errNoSecret
	case w.Route == nil:
		return errors.New("it has no route, so no delivery would do anything")
	}
	return w.Scheme.check()
}

var errNoSecret = errors.New("it has no secret, so anyone could sign a delivery")

func (w Webhook) secrets() ([]string, error) {
	secrets, err := w.Secrets()
	if err != nil {
		return nil, err
	}
	if len(secrets) == 0 || slices.Contains(secrets, "") {
		return nil, errNoSecret
	}
	for _, secret := range secrets {
		if err := w.Scheme.checkSecret(secret); err != nil {
			return nil, err
		}
	}
	return secrets, nil
}

func (w Webhook) about() (name, flow, hook string) { return "webhook:" + w.Name, "", w.Name }

func (w Webhook) add(c *server.Config, s *starter) {
	c.Hooks[w.Name] = endpoint{Webhook: w, starter: s}
}

// An endpoint is a webhook on a server.
type endpoint struct {
	Webhook
	*starter
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload, err := e.verified(r)
	if err != nil {
		server.WriteError(w, err)
		return
	}
	answer, err := e.take(r.Context(), r.Header, payload)
	if err != nil {
		server.WriteError(w, e.refusal(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if answer.Ignored == "" && !answer.Existing {
		w.WriteHeader(http.StatusAccepted)
	}
	_ = json.NewEncoder(w).Encode(answer) // A write fails only if the sender has gone.
}

// verified returns the payload of a request that is the sender's. It logs nothing of any other.
func (e endpoint) verified(r *http.Request) ([]byte, error) {
	secrets, err := e.secrets()
	if err != nil {
		// The chain is cut, so that no code in it makes this pass for the delivery's fault.
		return nil, e.refusal(errors.New("the secret cannot be used: " + err.Error()))
	}
	read := sync.OnceValues(func() ([]byte, error) { return metered.ReadAll(r.Body) })
	if err := e.Scheme.verify(r.Header, secrets, read); err != nil {
		return nil, err
	}
	body, err := read()
	return unwrapped(body), err
}

// refusal logs why a delivery was not taken, and returns what its sender is told. What
// is not the delivery's fault is a 503, since a sender may give up on any 4xx, and on
// 410 it may disable the webhook. Its cause is not for an outsider.
func (e endpoint) refusal(err error) error {
	e.log.Error("a delivery was not taken; it must be sent again", "trigger", e.name, "error", err)
	if errors.Is(err, reins.ErrInvalid) || errors.Is(err, reins.ErrUniqueTaken) {
		return err
	}
	const status = http.StatusServiceUnavailable
	return &api.Problem{
		Status: status, Title: http.StatusText(status), Code: server.ProblemOf(err).Code,
		Detail: "the delivery cannot be taken now, so send it again later; the server's log says why",
	}
}

// take routes a verified delivery, and acts on it.
func (e endpoint) take(ctx context.Context, h http.Header, payload []byte) (receipt, error) {
	d, err := newDelivery(h, payload, e.Scheme)
	if err != nil {
		return receipt{}, err
	}
	action, err := e.Route(d)
	if err != nil {
		return receipt{}, reins.Errorf(reins.ErrInvalid, "%v", err)
	}
	if action.Flow == "" && action.Event == "" {
		return receipt{Ignored: cmp.Or(action.Reason, "no route matches")}, nil
	}
	id, err := e.identify(d, payload)
	if err != nil {
		return receipt{}, reins.Errorf(reins.ErrInvalid, "%v", err)
	}
	action.Reason = cmp.Or(action.Reason, "delivery "+clip.Line(id, 100))
	answer, err := e.actOnce(e.within(ctx), id, action)
	if err != nil {
		return receipt{}, fmt.Errorf("%s: %w", action.Reason, err)
	}
	return answer, nil
}

// identify returns the id that a delivery keeps when it is sent again.
func (e endpoint) identify(d Delivery, payload []byte) (string, error) {
	if e.ID != nil {
		return e.customID(d)
	}
	if id := e.Scheme.deliveryID(d); id != "" {
		return id, nil
	}
	if len(payload) == 0 {
		return "", errors.New("the delivery has no id and no body, so it cannot be told from the last one")
	}
	digest := sha256.Sum256(payload)
	return hex.EncodeToString(digest[:]), nil
}

func (e endpoint) customID(d Delivery) (string, error) {
	if _, hasToken := e.Scheme.(Bearer); !hasToken {
		d.Header = nil
	}
	id, err := e.ID(d)
	if err == nil && id == "" {
		err = errors.New("the delivery's id is empty")
	}
	return id, err
}

// actOnce does what a delivery asks, unless that has been done.
//
// The action is stored under the delivery's id, which alone settles concurrent resends
// and a crash. The note that follows it lasts longer: it holds once the event has expired
// or the run has been deleted, and when a resend takes another route.
func (e endpoint) actOnce(ctx context.Context, id string, action Action) (receipt, error) {
	store := e.journal.Store()
	name := "delivery " + hex.EncodeToString(e.journal.Digest("delivery", e.name, id)[:16])
	note, err := store.Constant(ctx, name, nil)
	if err != nil {
		return receipt{}, err
	}
	if note != nil {
		first := receipt{Existing: true}
		err = json.Unmarshal(note, &first)
		return first, err
	}
	answer, err := e.act(ctx, id, action)
	if err != nil {
		return receipt{}, err
	}
	note, _ = json.Marshal(receipt{Run: answer.Run, Event: answer.Event}) // Texts always encode.
	_, err = store.Constant(ctx, name, note)
	return answer, err
}

// act stores a run, an event or both.
func (e endpoint) act(ctx context.Context, id string, a Action) (answer receipt, err error) {
	sub := server.Submission{Flow: a.Flow, Input: a.Input}
	if a.Event == "" {
		answer.Run, answer.Existing, err = e.once(ctx, id, a.Reason, func() (server.Submission, error) { return sub, nil })
		return answer, err
	}
	answer.Event = a.Event
	message := e.message(id, a)
	if a.Flow == "" {
		return answer, e.server.AcceptEvent(ctx, message)
	}
	sub.Options = server.SendOrStart(message)
	sub.Options.Requester = Requester(e.name, a.Reason)
	answer.Run, _, err = e.accept(ctx, sub)
	if errors.Is(err, journal.ErrErased) { // An erased run holds the name. The event has been stored, as for any run that has ended.
		return answer, nil
	}
	return answer, err
}

func (e endpoint) message(id string, a Action) reins.Message {
	sender := Requester(e.name, a.Reason)
	sender.Roles = append([]string{reins.SenderRole}, e.Roles...)
	// A digest has a bounded length, and keeps the ids of two webhooks apart.
	return reins.Message{Event: a.Event, Key: a.Key, ID: e.idOf(id), Payload: a.Payload, Keep: a.Keep, By: sender}
}
