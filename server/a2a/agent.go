package a2a

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/api"
)

// cancelTime is how long a cancel waits for effects to finish and be undone.
const cancelTime = 30 * time.Second

// An agent has the protocol's operations. It takes the place of the SDK's own
// handler, which would keep tasks and queues beside the journal.
type agent struct{}

// handle checks the version of the call that ctx belongs to, does an operation for it,
// and turns any error into one of the protocol's.
func handle[T any](ctx context.Context, do func(*call) (T, error)) (none T, _ error) {
	c := ctx.Value(callKey{}).(*call)
	if major, _, _ := strings.Cut(c.version, "."); major != "" && major != "1" {
		return none, refusal(a2a.ErrVersionNotSupported, "this server speaks version %s of A2A, and not %.20q", a2a.Version, c.version)
	}
	result, err := do(c)
	if err != nil {
		return none, c.protocolError(err)
	}
	return result, nil
}

// handleStream is handle for an operation that emits events until emit returns false.
func handleStream(ctx context.Context, do func(c *call, emit func(a2a.Event) bool) error) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		_, err := handle(ctx, func(c *call) (struct{}, error) {
			return struct{}{}, do(c, func(e a2a.Event) bool { return yield(e, nil) })
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// protocolError gives an error its kind in A2A, and the HTTP API's code as a detail.
func (c *call) protocolError(err error) error {
	if _, ready := errors.AsType[*a2a.Error](err); ready {
		return err
	}
	p, kind := server.ProblemOf(err), a2a.ErrInternalError
	switch p.Status {
	case http.StatusUnauthorized:
		kind = a2a.ErrUnauthenticated
	case http.StatusForbidden:
		kind = a2a.ErrUnauthorized
	case http.StatusNotFound, http.StatusGone:
		kind = a2a.ErrTaskNotFound
	case http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		kind = a2a.ErrInvalidParams
	case http.StatusConflict:
		kind = a2a.ErrUnsupportedOperation
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.reply.busy.Store(&err)
	}
	return a2a.NewError(kind, p.Detail).WithErrorInfoMeta(map[string]string{"code": p.Code})
}

func refusal(kind error, format string, args ...any) error {
	return a2a.NewError(kind, fmt.Sprintf(format, args...))
}

// get returns the run that is a task of this agent. A series of runs is one task, which its newest run stands for.
func (c *call) get(ctx context.Context, id a2a.TaskID) (api.Run, error) {
	if id == "" {
		return api.Run{}, refusal(a2a.ErrInvalidParams, "the task's id is missing")
	}
	run, err := c.Latest(ctx, string(id))
	if err == nil && run.Flow != c.flow {
		return api.Run{}, refusal(a2a.ErrTaskNotFound, "%s is not a task of %.100q", id, c.flow)
	}
	return readable(run, err)
}

// readable refuses an erased run, of which too little is left to say how it ended.
func readable(run api.Run, err error) (api.Run, error) {
	if err == nil && run.Erased {
		err = fmt.Errorf("task %s: %w", run.Run, journal.ErrErased)
	}
	return run, err
}

func (agent) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	return handle(ctx, func(c *call) (*a2a.Task, error) {
		run, err := c.get(ctx, req.ID)
		return c.task(run), err
	})
}

func (agent) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return handle(ctx, func(c *call) (*a2a.ListTasksResponse, error) { return c.list(ctx, req) })
}

func (agent) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return handle(ctx, func(c *call) (*a2a.Task, error) {
		run, err := c.get(ctx, req.ID)
		if err == nil && run.Status != reins.Cancelled {
			run, err = c.Cancel(ctx, run.Run, "through A2A", cancelTime)
		}
		if errors.Is(err, journal.ErrFinished) {
			return nil, refusal(a2a.ErrTaskNotCancelable, "task %s has ended", req.ID)
		}
		return c.task(run), err
	})
}

func (agent) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return handle(ctx, func(c *call) (a2a.SendMessageResult, error) {
		wait := server.LongestWait
		if req.Config != nil && req.Config.ReturnImmediately {
			wait = 0
		}
		deadline := time.Now().Add(wait)
		run, _, err := c.deliver(ctx, req, wait)
		if left := time.Until(deadline); err == nil && left > 0 && !run.AtRest() {
			existing := run.Existing
			run, err = c.Wait(ctx, run.Run, left, api.Run.AtRest)
			run.Existing = existing
		}
		return c.task(run), err
	})
}

func (agent) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return handleStream(ctx, func(c *call, emit func(a2a.Event) bool) error {
		run, before, err := c.deliver(ctx, req, 0)
		if err != nil {
			return err
		}
		if !run.Existing { // However far the run has got, the stream has all that the message set off.
			run.Status, run.Requests, run.Err, run.Outcome, run.Next, run.Events = reins.Running, nil, nil, "", "", before
		}
		return c.stream(ctx, run, api.Run.AtRest, emit)
	})
}

func (agent) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return handleStream(ctx, func(c *call, emit func(a2a.Event) bool) error {
		run, err := c.get(ctx, req.ID)
		if err != nil {
			return err
		}
		if run.Status.Ended() {
			return refusal(a2a.ErrUnsupportedOperation, "task %s has ended; get it with GetTask", req.ID)
		}
		return c.stream(ctx, run, func(r api.Run) bool { return r.AtRest() && r.Status.Ended() }, emit)
	})
}

func (agent) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}

func (agent) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.ErrUnsupportedOperation
}
