package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

// mostScanned bounds the rows that one page may pass over.
const mostScanned = 5000

type runQuery struct {
	Flow    string    `query:"flow"`
	Status  string    `query:"status" enum:"running,waiting,parked,done,failed,cancelled"`
	Outcome string    `query:"outcome"`
	Code    string    `query:"code" doc:"Of the error"`
	Since   time.Time `query:"since" doc:"Started at or after"`
	Until   time.Time `query:"until" doc:"Started before"`
	Search  string    `query:"q" maxLength:"200" doc:"A run's or request's id, or words that are all in a run's id, flow, status, outcome or code"`
	After   string    `query:"after" doc:"The next of the page before"`
	Limit   int       `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// matches reports whether a run passes the filters that the store does not apply, and has all the words.
func (q *runQuery) matches(run journal.Run, words []string) bool {
	switch {
	case reins.IsAct(run) && q.Flow == "":
		return false
	case !passes(q.Outcome, run.Outcome) || !passes(q.Code, run.Code):
		return false
	case run.Created.Before(q.Since) || !q.Until.IsZero() && !run.Created.Before(q.Until):
		return false
	}
	return !slices.ContainsFunc(words, func(word string) bool {
		text := strings.Join([]string{run.ID, run.Flow, string(run.Status), run.Outcome, run.Code}, " ")
		return !strings.Contains(strings.ToLower(text), word)
	})
}

func passes(filter, value string) bool { return filter == "" || filter == value }

func (s *Server) listRuns(ctx context.Context, _ Caller, q *runQuery) (*reply[api.Runs], error) {
	page := api.Runs{Runs: []api.RunRow{}}
	if run, ok := s.runByID(ctx, strings.TrimSpace(q.Search)); ok && q.After == "" {
		if passes(q.Flow, run.Flow) && passes(q.Status, string(run.Status)) && (reins.IsAct(run) || q.matches(run, nil)) {
			page.Runs = append(page.Runs, api.RowOf(run))
		}
		return &reply[api.Runs]{Body: page}, nil
	}
	words, scanned, last := strings.Fields(strings.ToLower(q.Search)), 0, ""
	for run, err := range s.engine.Runs(ctx, journal.RunFilter{Flow: q.Flow, Status: reins.Status(q.Status), After: q.After}) {
		if errors.Is(err, journal.ErrNotFound) {
			return nil, fmt.Errorf("the run that after names: %w", err)
		} else if err != nil {
			return nil, err
		}
		if run.Created.Before(q.Since.Add(-time.Minute)) { // Runs are stored in nearly the order of their times.
			break
		}
		matches := q.matches(run, words)
		scanned++
		if matches && len(page.Runs) == q.Limit || scanned > mostScanned {
			page.Next = last
			break
		}
		last = run.ID
		if matches {
			page.Runs = append(page.Runs, api.RowOf(run))
		}
	}
	return &reply[api.Runs]{Body: page}, nil
}

// runByID returns the run that has an id, or whose request has it, however old the run is.
func (s *Server) runByID(ctx context.Context, id string) (journal.Run, bool) {
	if id == "" {
		return journal.Run{}, false
	}
	if request, err := s.journal.Store().Request(ctx, id); err == nil {
		id = request.Run
	}
	run, err := s.journal.Store().Run(ctx, id)
	return run, err == nil
}

// Runs yields a flow's runs from the index, newest first. With a status, it yields only the runs that have it.
func (c Caller) Runs(ctx context.Context, flow string, status reins.Status) iter.Seq2[api.RunRow, error] {
	ctx = c.within(ctx)
	return func(yield func(api.RunRow, error) bool) {
		err := c.check(view)
		if err == nil {
			_, err = c.server.flow(flow)
		}
		if err != nil {
			yield(api.RunRow{}, err)
			return
		}
		for run, err := range c.server.engine.Runs(ctx, journal.RunFilter{Flow: flow, Status: status}) {
			if !yield(api.RowOf(run), err) {
				return
			}
		}
	}
}
