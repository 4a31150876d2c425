package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

const (
	usualPage, largestPage = 50, 100 // The protocol fixes these sizes.
	// mostOpened bounds the journals that one page reads for what the index does not say.
	mostOpened = 1000
)

// A position is where a run comes in the list, which has the latest change first.
type position struct {
	updated int64
	run     string
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(q.updated, p.updated), cmp.Compare(q.run, p.run))
}

// A cursor is the last position of a page, and how many tasks there were up to it.
type cursor struct {
	position
	tasks int
}

const cursorFormat = "%d_%d_%s"

// statusesOf returns the statuses that a run in a state may have, and whether every run
// with such a status is in that state.
func statusesOf(state a2a.TaskState) (_ []reins.Status, exact bool) {
	switch state {
	case a2a.TaskStateUnspecified:
		return []reins.Status{""}, true
	case a2a.TaskStateFailed:
		return []reins.Status{reins.Failed}, true
	case a2a.TaskStateCanceled:
		return []reins.Status{reins.Cancelled}, true
	case a2a.TaskStateCompleted, a2a.TaskStateRejected:
		return []reins.Status{reins.Done}, false
	default:
		return []reins.Status{reins.Running, reins.Waiting, reins.Parked}, false
	}
}

func (c *call) list(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	var at cursor
	if _, err := fmt.Sscanf(req.PageToken, cursorFormat, &at.updated, &at.tasks, &at.run); err != nil && req.PageToken != "" {
		return nil, refusal(a2a.ErrInvalidParams, "the pageToken is not one that this server gave")
	}
	if req.PageSize < 0 || req.PageSize > largestPage {
		return nil, refusal(a2a.ErrInvalidParams, "the pageSize must be from 1 to %d", largestPage)
	}
	statuses, exact := statusesOf(req.Status)
	positions, err := c.positions(ctx, req, statuses, at.position)
	if err != nil {
		return nil, err
	}
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: cmp.Or(req.PageSize, usualPage), TotalSize: at.tasks}
	more := false
	for i, p := range positions {
		full := len(page.Tasks) == page.PageSize
		if counted := full && exact && req.ContextID == ""; counted || i == mostOpened {
			more = true
			if counted {
				page.TotalSize += len(positions) - i
			}
			break
		}
		task, err := c.match(ctx, p.run, req)
		if err != nil {
			return nil, err
		}
		if task != nil {
			page.TotalSize++
			more = full
		}
		if !full {
			at.position = p
			if task != nil {
				page.Tasks = append(page.Tasks, task)
			}
		}
	}
	if more {
		page.NextPageToken = fmt.Sprintf(cursorFormat, at.updated, at.tasks+len(page.Tasks), at.run)
	}
	return page, nil
}

// positions returns, in order, the later positions that the index does not rule out.
func (c *call) positions(ctx context.Context, req *a2a.ListTasksRequest, statuses []reins.Status, after position) (positions []position, _ error) {
	for _, status := range statuses {
		for row, err := range c.Runs(ctx, c.flow, status) {
			if err != nil {
				return nil, err
			}
			p, since := position{updated: row.Updated.UnixNano(), run: row.Run}, req.StatusTimestampAfter
			if row.Code != api.Renewed && (after.run == "" || p.compare(after) > 0) && (since == nil || !row.Updated.Before(*since)) {
				positions = append(positions, p)
			}
		}
	}
	slices.SortFunc(positions, position.compare)
	return positions, nil
}

// match returns a run's task, or nil if the request's filters leave the run out or it is erased.
func (c *call) match(ctx context.Context, id string, req *a2a.ListTasksRequest) (*a2a.Task, error) {
	run, err := c.get(ctx, a2a.TaskID(id))
	if errors.Is(err, journal.ErrErased) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if req.Status != "" && req.Status != stateOf(run) || req.ContextID != "" && req.ContextID != contextOf(run) {
		return nil, nil
	}
	task := c.task(run)
	if !req.IncludeArtifacts {
		task.Artifacts = nil
	}
	return task, nil
}
