package trigger

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/reins/reins/server"
)

// A Cron starts a run at each time of a schedule.
type Cron struct {
	// Name tells the schedule from the others. Under a new name, it may fire again for a time
	// that it has already fired for.
	Name string
	// Schedule is five fields, as in "30 9 * * mon-fri", a word such as "@daily",
	// or "@every 90s", whose times are the same on every server.
	Schedule string
	// Zone is the time zone of the schedule; nil means UTC. Where the clocks change,
	// a schedule that names its hours fires once for a time that is repeated, and
	// late by the change for one that is skipped.
	Zone *time.Location
	// CatchUp is how late a firing may be: a minute by default. Of the times that
	// were missed while no server ran, only the latest fires, and only if within it.
	CatchUp time.Duration

	Flow string
	// Input is JSON. File is a path to read at each firing. Exactly one is set.
	Input []byte
	File  string
}

// Check implements [Trigger].
func (c Cron) Check() error {
	switch {
	case c.Name == "":
		return errors.New("it has no name")
	case c.Flow == "":
		return errNoFlow
	case c.CatchUp < 0:
		return errors.New("the time to catch up in is negative")
	case (c.Input == nil) == (c.File == ""):
		return errors.New("give an input or a file, and not both")
	}
	if _, err := c.submission(); err != nil {
		return err
	}
	_, err := parseSchedule(c.Schedule, c.Zone)
	return err
}

func (c Cron) submission() (sub server.Submission, err error) {
	sub = server.Submission{Flow: c.Flow, Input: c.Input, File: c.File}
	if c.File != "" {
		sub.Input, err = os.ReadFile(c.File)
	}
	return sub, err
}

func (c Cron) about() (name, flow, hook string) { return "cron:" + c.Name, c.Flow, "" }

func (c Cron) add(config *server.Config, s *starter) {
	next, _ := parseSchedule(c.Schedule, c.Zone) // Check has accepted the schedule.
	earliest := func() time.Time { return next(time.Now().Add(-cmp.Or(c.CatchUp, time.Minute))) }
	config.Tasks = append(config.Tasks, server.Task{
		Name: "the schedule " + c.Name,
		Next: func(last time.Time) time.Time {
			if last.IsZero() {
				return earliest()
			}
			return next(last)
		},
		Do: func(ctx context.Context, due time.Time) error {
			now := time.Now()
			first := earliest()
			if first.After(now) { // This happens after a suspend.
				s.log.Warn("a firing was missed", "schedule", c.Name, "due", due)
				return nil
			}
			if first.After(due) {
				due = first
			}
			for later := next(due); !later.After(now); later = next(due) {
				due = later
			}
			_, _, err := s.once(ctx, strconv.FormatInt(due.Unix(), 10), "due at "+due.Format(time.RFC3339), c.submission)
			return err
		},
	})
}
