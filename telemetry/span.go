package telemetry

import (
	"cmp"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/model"
)

// A span is a stretch of a run's time: the run, an attempt at a step, a call or
// an undo, a wait, or the instant of a decision.
type span struct {
	op      string
	address string
	index   int // This is the index of the event that opened the span.
	parent  *span
	// Until the span has ended, end is the time of its latest event.
	start, end time.Time

	// name is the kind of a step or call, or the name of a request or an event. arm is how a choice went.
	name, arm string
	retries   int
	err       *reins.Error
	writes    []string
	outside   int

	calls       map[*span]bool // These calls are in progress within the span.
	suspended   bool           // The step will be entered again, once a call has its approval.
	interrupted bool           // Its process stopped or died during it.
	stopped     bool
	unopened    bool // Its start was not recorded, so its length means nothing.

	request, role string
	authenticated bool
	links         []string // These are the traces of the people who decided it, or of its event's sender.
	refused       int      // It counts the events that a wait has refused.
	child         string   // It is the id of the run that a step has started.
	version       int      // It is the version that a migration leads to.

	model     string
	spend     reins.Spend
	callStart int             // This is the index of the event that started a model's call.
	reply     *model.Response // This is a model's reply. An agent's span has its latest one.
	asked     *model.ToolCall // This is the model's request for a tool's call.
}

// timed reports whether the span's length is how long its work took.
func (s *span) timed() bool { return !s.interrupted && !s.unopened && !s.stopped }

func (s *span) seconds() float64 { return s.end.Sub(s.start).Seconds() }

// step returns the path of the span's step, such as "review/lint" for "review[2]/lint#model".
func (s *span) step() string { return address.Path(s.address) }

// tool returns the name that ends the key of a tool's call.
func (s *span) tool() string { return runview.ToolName(s.address) }

// agent returns the name of a step or a tool that has called a model.
func (s *span) agent() string {
	if s.op == opTool {
		return s.tool()
	}
	return s.step()
}

// extendTo notes that the span, and so the spans around it, were in progress at a time.
func (s *span) extendTo(at time.Time) {
	for ; s != nil && at.After(s.end); s = s.parent {
		s.end = at
	}
}

func (s *span) suspend() {
	s.suspended = true
	for call := range s.calls {
		call.suspend()
	}
}

func (s *span) decided(e reins.Event) {
	s.arm = cmp.Or(runview.Arm(e), e.Name)
	if e.Decision != nil {
		s.authenticated = e.Decision.Authenticated
	}
	if e.Trace != "" && (len(s.links) == 0 || s.links[len(s.links)-1] != e.Trace) {
		s.links = append(s.links, e.Trace)
	}
}

func dollars(m model.Money) float64 { return float64(m) / float64(model.Dollar) }
