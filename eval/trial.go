package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// waiting begins the outcome of a run that waits at a request or for an event.
const waiting = "waiting:"

// maxPause is the longest that a run is waited for, as when a server asks for a pause.
// It is also the default patience with a model that is down.
const maxPause = time.Minute

// A result is what a run came to.
type result struct {
	run      string // It is empty for a turn that found no request to decide.
	played   Case
	outcome  string
	value    json.RawMessage // It is the output, or a request's evidence.
	err      *reins.Error    // It is set if the run failed or parked.
	failures []*reins.Error  // They are those of its model steps and calls.
	tools    []string
	prompts  []string
	spend    reins.Spend
	took     time.Duration

	requests []reins.Pending
	// superseded says that a later turn has carried the run on, and counts what it has spent.
	superseded bool
	// conversation has the thread as it then stood, for a turn that is to be judged.
	conversation []chat.Turn
}

// A stage is the world of one run, or of one conversation.
type stage struct {
	Subject
	Case   // It is the turn in hand, and changes only while no run is at work.
	engine *reins.Engine
	thread string
	roots  map[string]string // It has the run at the root of each run's family.
	purse  *Purse
	stop   context.CancelFunc

	mu       sync.Mutex
	renewals int
	models   map[place]bool // It says which steps and calls use a model.
	fault    error          // It is the fault of the case or the purse, and not of the flow.
}

// A place is an address in one run of a family.
type place struct{ run, address string }

// threadName is that of a conversation's thread, in a journal that has no other.
const threadName = "eval"

// play returns the result of a case's run, or of each of its turns.
func play(ctx context.Context, s Subject, c Case, purse *Purse) (results []result, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	st := &stage{Subject: s, purse: purse, stop: stop, models: map[place]bool{}, roots: map[string]string{}}
	st.engine, err = reins.NewEngine(reins.Config{Journal: journal.InMemory(), Flows: []reins.AnyFlow{s.Flow}, Model: s.Model, Observe: st.observe})
	if err != nil {
		return nil, err
	}
	ctx = reins.WithInterceptor(ctx, st.intercept)
	ctx = sibling.WithTrial(ctx, sibling.Trial{Deliver: st.deliver, EndsAtRenewal: true})
	if s.Context != nil {
		ctx = s.Context(ctx)
	}
	ctx = agent.WithSharedLimit(ctx, purse.Limit)
	if len(c.Turns) > 0 {
		st.thread = threadName
	}
	for i, run := range c.runs() {
		var r result
		if run.onlyDecides() {
			r, err = st.decideEarlier(ctx, results, c.Turns[i])
		} else {
			r, err = st.start(ctx, run)
		}
		if err == nil && st.thread != "" && run.Expect.Judge != "" {
			r.conversation, err = chat.Read(ctx, st.engine, st.thread, chat.Page{})
		}
		if err := cmp.Or(st.fault, err); err != nil {
			return nil, c.inTurn(i, err)
		}
		results = append(results, r)
	}
	return results, nil
}

// start takes a new run as far as its case lets it go.
func (st *stage) start(ctx context.Context, c Case) (result, error) {
	st.Case = c
	began := time.Now()
	options := &reins.RunOptions{Budget: st.Budget, Requester: reins.Decision{By: "eval", Authenticated: true}, Thread: st.thread}
	started, err := st.engine.Start(ctx, st.Flow, c.input(), options)
	if err != nil {
		return result{}, err
	}
	info, err := started.Info(context.WithoutCancel(ctx))
	if err != nil {
		return result{}, err
	}
	return st.finish(ctx, info.Run, began)
}

// decideEarlier carries on the oldest run that waits for one of a turn's answers.
func (st *stage) decideEarlier(ctx context.Context, earlier []result, turn Turn) (result, error) {
	for i, r := range earlier {
		if r.superseded || !slices.ContainsFunc(r.requests, func(p reins.Pending) bool { return turn.Answers[p.Name] != nil }) {
			continue
		}
		earlier[i].superseded = true
		st.Case = r.played.with(turn)
		return st.finish(ctx, r.run, time.Now())
	}
	return result{}, nil
}

// finish carries a run on, and returns what it has come to.
func (st *stage) finish(ctx context.Context, root string, began time.Time) (result, error) {
	runs, err := st.carryOn(ctx, root)
	if err != nil {
		return result{}, err
	}
	r := resultOf(runs, st.Expect.Outcome)
	r.run, r.played, r.requests, r.took = root, st.Case, runs.requests(), time.Since(began)
	for _, run := range runs {
		err = cmp.Or(err, st.review(ctx, run.Run, &r))
	}
	return r, err
}

func resultOf(runs family, expected string) result {
	r := result{outcome: runs[0].Outcome, value: runs[0].Output, spend: runs[0].Spend}
	for _, child := range runs[1:] {
		reins.Internal(sibling.Key{}).AddSpend(&r.spend, child.Spend)
	}
	requests, waits := runs.requests(), runs.waits()
	request := slices.IndexFunc(requests, func(p reins.Pending) bool { return waiting+p.Name == expected })
	wait := slices.IndexFunc(waits, func(w reins.Awaited) bool { return waiting+nameAt(w.Address) == expected })
	switch stuck := runs.stuck(); {
	case stuck != nil:
		r.outcome, r.err = fmt.Sprintf("%s:%s", stuck.Status, stuck.Err.Code), stuck.Err
	case runs[0].Status == reins.Done:
	case len(requests) > 0 && wait < 0:
		p := requests[max(0, request)]
		r.outcome, r.value = waiting+p.Name, p.Evidence
	case len(waits) > 0:
		r.outcome = waiting + nameAt(waits[max(0, wait)].Address)
	default:
		r.outcome = "sleeping"
	}
	return r
}

// carryOn gives a run and its children the case's answers, and sits out short pauses.
func (st *stage) carryOn(ctx context.Context, root string) (family, error) {
	for {
		runs, err := st.familyOf(ctx, root)
		if err != nil || runs[0].Status != reins.Waiting {
			return runs, err
		}
		requests, next := runs.requests(), runs.nextToWake()
		switch i := slices.IndexFunc(requests, func(p reins.Pending) bool { return st.Answers[p.Name] != nil }); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case i >= 0:
			_, err = answer(ctx, st.engine, requests[i], st.Answers[requests[i].Name])
		case len(requests) > 0 || len(runs.waits()) > 0 || next == nil || time.Until(next.Wake) > maxPause:
			return runs, nil
		default:
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(next.Wake)):
				_, err = st.engine.Resume(ctx, next.Run)
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

// answer decides as the next of the people whom a request needs.
func answer(ctx context.Context, engine *reins.Engine, p reins.Pending, value json.RawMessage) (*reins.Info, error) {
	d := reins.Decision{By: fmt.Sprint("eval-", len(p.Approvals)+1), Authenticated: true, Roles: []string{cmp.Or(p.Role, reins.DefaultRole)}}
	for _, need := range p.Needs {
		if len(need.Approvers) > len(p.Approvals) {
			d.By = need.Approvers[len(p.Approvals)]
		}
	}
	switch {
	case p.Schema != nil:
		return engine.Answer(ctx, p.ID, value, d)
	case string(value) == "true":
		return engine.Approve(ctx, p.ID, d)
	case string(value) == "false":
		return engine.Reject(ctx, p.ID, d)
	}
	return nil, fmt.Errorf("%q is an approval, so its answer must be true or false", p.Name)
}

func (st *stage) intercept(_ context.Context, in reins.Invocation) (*reins.StandIn, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	stand, given := st.StandIns[in.Name]
	switch {
	case in.ModelCall && !st.purse.allow():
		return nil, st.abandon(errSpent)
	case given && !in.Undo && !in.ModelCall:
		return st.standIn(stand, in)
	case in.Effect && (!in.Child || slices.Contains(st.Unreal, in.Name)): // A child runs, with its own effects stubbed.
		return &reins.StandIn{}, nil
	case slices.Contains(st.Unreal, in.Name):
		return nil, st.abandon(fmt.Errorf("an evaluation never runs the step %q; give it a stand-in", in.Name))
	}
	st.models[place{in.Run, in.Address}] = in.UsesModel && !in.Child || in.ModelCall
	return nil, nil
}

func (st *stage) abandon(err error) error {
	st.fault = cmp.Or(st.fault, err)
	return reins.Permanent(err)
}

func (st *stage) standIn(s StandIn, in reins.Invocation) (*reins.StandIn, error) {
	if s.Error != "" {
		return nil, reins.Permanent(reins.Errorf(reins.ErrStepFailed, "%s", s.Error))
	}
	if s.Set != nil {
		var fields map[string]json.RawMessage
		if json.Unmarshal(in.Input, &fields) != nil || fields == nil {
			return nil, st.abandon(fmt.Errorf(`the input of %q is no object, so its stand-in needs "output" in place of "set"`, in.Name))
		}
		maps.Copy(fields, s.Set)
		s.Output, _ = json.Marshal(fields) // Each has been parsed.
	}
	return &reins.StandIn{Output: s.Output}, nil
}

// review finds in a run's events the tools that were chosen, and the failures that its routes may hide.
func (st *stage) review(ctx context.Context, run string, r *result) error {
	unsettled := map[string]*reins.Error{} // It has, by address, the attempts that no retry has made good.
	for e, err := range st.engine.Events(ctx, run, reins.Watch{}) {
		if err != nil {
			return err
		}
		isModel, ran := st.models[place{run, e.Address}]
		switch failed := e.Kind == reins.StepFailed || e.Kind == reins.CallFailed; {
		case failed && !ran && e.Err.Code == reins.ErrInvalid:
			return fmt.Errorf("%s: %s", e.Address, e.Err.Message) // Its stand-in does not fit.
		case e.Kind == reins.EventRefused:
			return fmt.Errorf("%s: %s", e.Address, e.Err.Message)
		case isModel && (failed || e.Kind == reins.Retrying):
			unsettled[e.Address] = e.Err
		case e.Kind == reins.StepFinished || e.Kind == reins.CallFinished || e.Kind == reins.Stopped:
			delete(unsettled, e.Address)
		case e.Kind == reins.RunParked && e.Err.Code == model.CodeNotConfigured:
			return errors.New(e.Err.Message) // Only its server knew that the model needs a key.
		}
	}
	for _, address := range sorted(unsettled) {
		r.failures = append(r.failures, unsettled[address])
	}
	exchanges, err := agent.Exchanges(st.engine.Events(ctx, run, reins.Watch{}))
	for _, x := range exchanges {
		r.tools = append(r.tools, chosen(x)...)
		if x.Prompt != "" && !slices.Contains(r.prompts, x.Prompt) {
			r.prompts = append(r.prompts, x.Prompt)
		}
	}
	return err
}
