package reins

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// RunOptions configures one run. Nil means the zero value.
type RunOptions struct {
	// ID names the run; by default it gets a new name. Starting a run with a
	// known id continues and returns that run; with another input it is an error.
	ID string

	// Unique names the work that the run does, such as a version and where it is
	// deployed. While another run of the flow holds that name, starting returns
	// that run instead, or [ErrUniqueTaken] if its input was different. A run holds
	// the name for good, unless it ends on a negative outcome, or fails or is
	// cancelled with no effect that may be in place, or the flow has [Flow.UniqueFor].
	// By default it is the name that [Flow.UniqueBy] gives, if any.
	Unique string
	// Again starts the run even though another holds Unique.
	Again bool
	// Beside is a run's id. A duplicate is allowed only if that run is still the latest
	// with this Unique name. It is for a caller that has found, with [Engine.Holders],
	// that each holder does other work.
	Beside string

	// Model replaces the engine's for this run. Continuing the run with another
	// parks it, so it usually goes with [Config.Restore].
	Model model.Model
	// Budget limits the run's model calls and tools. It is recorded.
	Budget Budget
	// Centre is the cost centre that the run counts under; "" means the flow's
	// name. It is stored in the clear.
	Centre string
	// Requester is who starts the run. It is recorded.
	Requester Decision
	// Bindings are facts that must not change under the run, such as where its
	// effects go. They are recorded, so they must hold no secret. See [Setup].
	Bindings map[string]string
	// Message makes the start a send-or-start. In one write, the event is stored as by
	// [Engine.Send], and the run is started unless one has its ID or Unique name. That
	// run is then continued whatever its input was. A resend starts nothing.
	Message *Message

	// Thread makes the run a turn of the [Thread] with this name, which it begins if
	// there is none. Turns are taken one at a time; see [Flow.WhenBusy]. An authenticated
	// requester cannot add to someone else's thread.
	Thread string
	// Stream has every agent of the run record its text as it arrives, for package chat
	// to read. The agents that are on a thread do so in any case.
	Stream bool
}

// A Result is where a run stands.
type Result[Out any] struct {
	Run      string
	Status   Status
	Outcome  string // It is set once the run is done.
	Negative bool
	Output   Out
	Requests []Pending
	Existing bool // The run had been started before.
}

// Run starts a run and advances it until it ends, or has to wait for a person or
// a timer. It stays through a [Info.Delay], such as a model's outage. A nil engine
// is one with the zero [Config].
//
// The error is nil only if the run is done. A failed, cancelled or parked run
// gives its [*Error], and a waiting one [ErrUnfinished]; the result then still
// has the run's id, status and requests.
//
// When ctx ends, steps are stopped and started effects finish. With a journal
// the run is then left for [Engine.Resume]; without one it is cancelled. But while
// the engine has a worker ([Engine.Work]) only the call ends, and the run goes on.
func (f *Flow[In, Out]) Run(ctx context.Context, e *Engine, in In, opts *RunOptions) (Result[Out], error) {
	r, err := prepare(ctx, e, &f.flowDef, in, opts)
	if err != nil {
		return Result[Out]{}, err
	}
	return typed[Out](r.begin())
}

// Start is like [Flow.Run], but returns once the run exists. While the engine has
// a worker ([Engine.Work]) the run then goes on whatever becomes of ctx, so a request
// handler can start one and return. Otherwise it advances in a goroutine, under ctx.
func (f *Flow[In, Out]) Start(ctx context.Context, e *Engine, in In, opts *RunOptions) (*Started[Out], error) {
	r, err := prepare(ctx, e, &f.flowDef, in, opts)
	if err != nil {
		return nil, err
	}
	return start[Out](r)
}

// Start is [Flow.Start] for a flow whose types the caller does not know. The
// input must be JSON for the flow's input type, with no unknown field, and with
// each that is not tagged omitempty or omitzero.
func (e *Engine) Start(ctx context.Context, flow AnyFlow, input json.RawMessage, opts *RunOptions) (*Started[json.RawMessage], error) {
	if err := e.needJournal(); err != nil {
		return nil, err
	}
	in, err := flow.def().conformed(input)
	if err != nil {
		return nil, err
	}
	r, err := newRun(ctx, e, flow.def(), in, opts)
	if err != nil {
		return nil, err
	}
	return start[json.RawMessage](r)
}

func (f *flowDef) conformed(input json.RawMessage) (any, error) {
	in, err := conform(f.in, input)
	// Decoding alone would read an amount that is left out as zero.
	if err == nil && f.admit == nil {
		var check func(json.RawMessage) error
		check, err = f.checker()
		if err == nil {
			err = check(input)
		}
	}
	if err != nil {
		return nil, unfitInput(f.name, err)
	}
	return in, nil
}

// Result gives a run's info the flow's types. The error is as from [Flow.Run].
func (f *Flow[In, Out]) Result(info *Info) (Result[Out], error) {
	if info.Flow != f.name {
		return Result[Out]{}, errorf(ErrInvalid, "run %s belongs to flow %q, not %q", info.Run, info.Flow, f.name)
	}
	return typed[Out](info.result())
}

func (in *Info) result() (Result[any], error) {
	res := Result[any]{
		Run: in.Run, Status: in.Status, Outcome: in.Outcome, Negative: in.Negative,
		Output: encoded(in.Output), Requests: in.Requests, Existing: true,
	}
	if in.Err != nil {
		return res, in.Err
	}
	if in.Next != "" {
		return res, errorf(ErrUnfinished, "run %s goes on as run %s", in.Run, in.Next)
	}
	if in.Delay != nil {
		return res, errorf(ErrUnfinished, "run %s is waiting: %s", in.Run, in.Delay)
	}
	return res, unfinished(res)
}

func unfinished(res Result[any]) error {
	if res.Status == Done {
		return nil
	}
	return errorf(ErrUnfinished, "run %s is %s", res.Run, res.Status)
}

// typed gives a result the flow's output type. That of an earlier process must still fit it.
func typed[Out any](res Result[any], err error) (Result[Out], error) {
	out := Result[Out]{Run: res.Run, Status: res.Status, Outcome: res.Outcome, Negative: res.Negative, Requests: res.Requests, Existing: res.Existing}
	if err == nil && res.Existing {
		err = fit(reflect.TypeFor[Out](), res.Output.(encoded), "")
	}
	if err == nil {
		out.Output, err = load[Out](res.Output)
	}
	return out, err
}

// prepare returns a run of a typed input that has not begun.
func prepare[In any](ctx context.Context, e *Engine, flow *flowDef, in In, opts *RunOptions) (*run, error) {
	v, err := save(medium(e.hasJournal()), in)
	if err != nil {
		return nil, err
	}
	return newRun(ctx, e, flow, v, opts)
}

// newRun checks a start, and returns a run that has not begun.
func newRun(ctx context.Context, e *Engine, flow *flowDef, input any, opts *RunOptions) (_ *run, err error) {
	if flow.admit != nil {
		input, err = flow.admit(medium(e.hasJournal()), input)
		if err != nil {
			return nil, err
		}
	}
	if opts == nil {
		opts = &RunOptions{}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if e.hasJournal() {
		ctx = ownTenant(ctx)
	}
	r := &run{ctx: ctx, engine: e, flow: flow, id: opts.ID, created: now(), model: e.modelOr(opts.Model), input: input}
	r.interceptor, r.budget.limit = interceptorOf(ctx), opts.Budget
	if err := r.checkBudget(); err != nil {
		return nil, err
	}
	if err := r.noteOrigin(opts); err != nil {
		return nil, err
	}
	unique := opts.Unique
	if unique == "" && flow.unique != nil && r.interceptor == nil {
		unique, err = flow.unique(input)
		if err != nil {
			return nil, err
		}
	}
	if r.id == "" {
		r.id = newRunID(r.created)
	} else if err := checkKey("the run id", r.id); err != nil {
		return nil, err
	}
	if opts.ID != "" && e.hasJournal() {
		if err := e.journal.CheckUnspent(ctx, opts.ID, r.created); err != nil {
			return nil, err
		}
	}
	if e.hasJournal() {
		err = r.create(opts, unique)
	} else {
		err = r.checkInProcess(unique != "" || opts.Message != nil || opts.Thread != "" || opts.Stream)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// noteOrigin keeps the options that the run's first event records.
func (r *run) noteOrigin(opts *RunOptions) error {
	if opts.Centre != "" && !spelledWith(opts.Centre, 64, "-_.") {
		return errorf(ErrInvalid, "the cost centre %q must be up to 64 letters, digits, dots, dashes and underscores", opts.Centre)
	}
	tenant := TenantOf(r.ctx)
	if err := CheckTenant(tenant); err != nil {
		return err
	}
	hasRequester := opts.Requester.By != "" || opts.Requester.Account != ""
	if opts.Centre != "" || tenant != "" || hasRequester || r.interceptor != nil {
		r.origin = &detail{Detail: Detail{Centre: opts.Centre, Tenant: tenant, Intercepted: r.interceptor != nil}}
	}
	if hasRequester {
		r.origin.Decision = new(opts.Requester)
	}
	return nil
}

// checkInProcess fails if a new run needs the journal that its engine lacks.
func (r *run) checkInProcess(optionsNeedStore bool) error {
	switch flow := r.flow; {
	case flow.needsStore != nil:
		return errorf(ErrStoreRequired, "flow %q has %s, so it needs an engine with a journal; journal.InMemory will do", flow.name, flow.needsStore)
	case flow.hasLimits():
		return errorf(ErrStoreRequired, "flow %q has a limit, so it needs an engine with a journal; journal.InMemory will do", flow.name)
	case optionsNeedStore || r.budget.limit.Daily > 0 || r.interceptor != nil:
		return r.engine.needJournal()
	}
	return nil
}

// checkContinuable fails unless the engine could continue a new run after a pause or a crash.
func (r *run) checkContinuable(opts *RunOptions) error {
	e, flow := r.engine, r.flow
	if err := e.needFlow(flow.name, flow.source); err != nil {
		return err
	}
	hasShape := func(f *flowDef) bool { return f.name == flow.name && bytes.Equal(f.shape, flow.shape) }
	if e.restore == nil && !slices.ContainsFunc(e.runnable, hasShape) {
		return errorf(ErrUnknownFlow, "the engine lists flow %q only in other shapes, so it could not continue this run; add this one to Config.Flows", flow.name)
	}
	if len(opts.Bindings) > 0 && e.restore == nil {
		return errorf(ErrInvalid, "a run with bindings needs Config.Restore, which supplies them when it continues")
	}
	for _, member := range withDescendants(nil, flow) {
		if err := e.checkRequester(member, opts); err != nil {
			return err
		}
	}
	if e.queued && e.restore == nil && r.hasOwnSetup() {
		return errorf(ErrInvalid, "a queued run with its own model, prompt policy or stand-ins needs Config.Restore, which gives them to its worker")
	}
	return nil
}

// checkRequester refuses a run whose approvals could never be given.
func (e *Engine) checkRequester(flow *flowDef, opts *RunOptions) error {
	for _, ask := range flow.asks {
		needs, err := e.needs([]Need{ask.need}, flow.name, ask.name, opts.Bindings)
		if err != nil {
			return err
		}
		if !opts.Requester.Authenticated && slices.ContainsFunc(needs, func(n Need) bool { return n.NotRequester }) {
			return errorf(ErrForbidden, "%q must be decided by someone other than the requester, so the run must be started with a token or a sign-in", ask.name)
		}
	}
	return nil
}

// create gives a new run its journal. Nothing reaches the store before the run's first commit.
func (r *run) create(opts *RunOptions, unique string) error {
	e, flow := r.engine, r.flow
	if err := r.checkContinuable(opts); err != nil {
		return err
	}
	header := journal.Header{Again: opts.Again, Beside: opts.Beside, Portable: e.portable(flow.source)}
	if unique != "" {
		header.Key, header.ExpiredBy = e.uniqueKey(r.ctx, flow.name, unique), flow.expiredBy(r.created)
	}
	if opts.Message != nil {
		sealed, _, err := e.sealMessage(r.ctx, *opts.Message, withDescendants(slices.Clip(e.runnable), flow))
		if err != nil {
			return err
		}
		header.Message = &sealed
	}
	if opts.Stream {
		r.ensureOrigin().Talk.Stream = true
	}
	if err := r.seeThreadOfSource(opts); err != nil {
		return err
	}
	if opts.Thread != "" {
		if err := r.joinThread(&header, opts); err != nil {
			return err
		}
	}
	return r.createAs(header, opts)
}

func (r *run) ensureOrigin() *detail {
	r.origin = cmp.Or(r.origin, &detail{})
	return r.origin
}

// createAs is the part of [run.create] that children and successors share.
func (r *run) createAs(header journal.Header, opts *RunOptions) error {
	at, err := r.rankOfNew()
	if err != nil {
		return err
	}
	header.ID, header.Flow, header.Version, header.Created, header.Priority = r.id, r.flow.name, r.flow.version, r.created, at.priority
	header.Tenant = TenantOf(r.ctx)
	r.attach(r.engine.journal.Create(header))
	if header.Key != nil {
		r.family.name = &heldName{Key: header.Key, Again: opts.Again || opts.Beside != ""}
		r.ensureOrigin().Unique = r.family.name
	}
	r.family.sentEvent = header.Message != nil
	r.requests.requester = new(opts.Requester)
	if opts.Bindings != nil {
		r.bindings = maps.Clone(opts.Bindings)
		r.ensureOrigin().Bindings = r.bindings
	}
	r.talk = cmp.Or(r.origin, &noDetail).Talk
	if r.obeysLimits() || r.needsThreadPlace(nil) {
		r.enterLimits(nil, at, nil)
	}
	return nil
}
