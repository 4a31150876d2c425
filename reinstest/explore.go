package reinstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/model"
)

// A Space says what [Explore] varies. The zero value varies the model alone.
type Space struct {
	// Requests also tries each way of deciding each request, and leaving it to
	// expire, in place of Options.Answer.
	Requests bool
	// Events also tries each payload for each wait, and leaving it to expire, in place
	// of Options.Await.
	Events bool
	// Values gives the values to try for a field, in place of the usual ones. Name
	// it as in JSON: "score", "risk.level", or "items[].kind" within a list.
	Values map[string][]any
	// MaxRuns bounds the search; 0 means 2,000. Paths that differ least from the
	// first come first.
	MaxRuns int
	// Partial makes reaching MaxRuns a line in the log rather than a failure.
	Partial bool
}

// Explored reports what [Explore] tried.
type Explored struct {
	Runs int
	// Complete says that every path was tried and passed.
	Complete bool
	// Outcomes counts the runs that ended done, by outcome.
	Outcomes map[string]int
}

// Explore takes a run to its end, as [Run.Finish] does, for each combination of
// its model's answers, and fails the test with the first path for which check
// returns an error. It takes the place of o.Model.
//
// Each question is met with an outage, a refusal, an invalid answer, and every
// answer that its schema allows from: each value of an enum, false and true, null
// where allowed, a list with no item and with one, the numbers 0 and 1, and one
// text. An agent answers at once, and calls no tool.
func Explore[In, Out any](t T, flow *reins.Flow[In, Out], in In, o Options, space Space, check func(*Run[Out]) error) Explored {
	t.Helper()
	o.Run.Model = nil
	p, limit := newPlan(t, flow, o), cmp.Or(space.MaxRuns, 2000)
	report, used := Explored{Outcomes: map[string]int{}}, map[string]bool{}
	queue, cut := []map[string]int{{}}, false
	for ; len(queue) > 0; queue = queue[1:] {
		w := &walk{values: space.Values, used: used, picks: queue[0], asked: map[string]bool{}, refused: map[string]bool{}}
		var err error
		p.isolated(t, func(t T) {
			r := harness(t, flow, p, Always(w.reply)).prepare(in)
			if space.Requests {
				r.answer = w.verdict
			}
			if space.Events {
				r.await = w.event
			}
			err = errors.Join(r.play(), w.err(r.bench.attempts, r.allEvents()))
			if err != nil {
				return
			}
			if r.Status == reins.Done {
				report.Outcomes[r.Outcome]++
			}
			err = check(r)
			if err != nil {
				err = fmt.Errorf("%w\nthe run is %s", err, r)
			}
		})
		report.Runs++
		if err != nil {
			t.Errorf("%v\non the path:\n\t%s", err, strings.Join(w.path, "\n\t"))
			return report
		}
		for sibling := range w.siblings {
			if report.Runs+len(queue) > limit {
				cut = true
				break
			}
			queue = append(queue, sibling)
		}
		if len(w.path) == 0 && report.Runs == 1 {
			t.Errorf("there is nothing to explore: with this input the run asks no model")
			return report
		}
	}
	const short = "the search was cut short at %d runs; raise Space.MaxRuns, or narrow it with Space.Values"
	switch {
	case cut && space.Partial:
		t.Logf(short, report.Runs)
	case cut:
		t.Errorf(short, report.Runs)
	default:
		report.Complete = true
		for _, field := range slices.Sorted(maps.Keys(space.Values)) {
			if !used[field] {
				t.Errorf("Space.Values names %q, which is a field of no answer", field)
			}
		}
	}
	return report
}

// question returns what the calls of one conversation have in common, so that a
// model which is asked to repair its answer gives the same one.
func question(address string) string {
	if dot := strings.LastIndexByte(address, '.'); dot >= 0 {
		if _, err := strconv.Atoi(address[dot+1:]); err == nil {
			return address[:dot]
		}
	}
	return address
}

// reply is the model of one path.
func (w *walk) reply(ctx context.Context, req model.Request) (model.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at := reins.Current(ctx).Address
	w.asked[at] = true
	// After a refusal, the same question is asked again with no further message.
	if first := question(at); len(req.Messages) > 1 || w.refused[first] {
		at = first
	}
	var reply Reply
	var told string
	switch w.pick(at, 4) {
	case 0:
		text := placeholder
		if req.Output != nil {
			text = string(w.answer(at, req.Output.Schema))
		}
		reply, told = Text(text), text
	case 1:
		reply, told = Fail(&model.Error{Code: model.CodeUnavailable, Message: "the explorer's outage"}), "outage"
	case 2:
		reply, told = Stopped(model.StopRefusal, "No."), "refusal"
		w.refused[at] = true
	default:
		text := "This is not JSON."
		if req.Output == nil {
			text = "" // Any other prose is an answer.
		}
		reply, told = Text(text), "invalid answer"
	}
	w.tell(at, told)
	return reply(ctx, req)
}

// verdict is the people of one path.
func (w *walk) verdict(p reins.Pending) Verdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.Schema == nil {
		i := w.pick(p.Address, 3)
		w.tell(p.Address, []string{"approved", "refused", "expired"}[i])
		return []Verdict{Approve(), Reject(), {}}[i]
	}
	if w.pick(p.Address, 2) == 1 {
		w.tell(p.Address, "expired")
		return Verdict{}
	}
	answer := w.answer(p.Address, p.Schema)
	w.tell(p.Address, string(answer))
	return Answer(answer)
}

// event is the senders of one path.
func (w *walk) event(awaited reins.Awaited) Action {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pick(awaited.Address, 2) == 1 {
		w.tell(awaited.Address, "expired")
		return Action{}
	}
	payload := w.answer(awaited.Address, awaited.Schema)
	w.tell(awaited.Address, string(payload))
	return SendMessage(reins.Message{Event: awaited.Event, Key: awaited.Key, Payload: payload})
}
