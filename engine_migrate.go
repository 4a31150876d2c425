package reins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/reins/reins/internal/promptcheck"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
)

// ErrNotMigratable is the code of a migration that is refused. Its message says why.
const ErrNotMigratable Code = "not_migratable"

// A Migration says what [Engine.Migrate] moves a run to.
type Migration struct {
	// To is the flow that the run goes on with, which the engine must be able to continue.
	// For a child it may be the flow at the root of its family. Nil keeps the run's flow.
	To AnyFlow
	// Convert has the conversions of stored values. The first that gives a value decides.
	Convert []Conversion
	// Model is the model that the run goes on with. An engine's [Config.Restore] is asked
	// for it by name. Nil keeps the run's model.
	Model model.Model
	// Rebind names the bindings that may be changed, added or dropped, such as the address of that model.
	Rebind []string
	// AcceptSetup accepts the model, bindings and prompt policy that the engine now gives
	// the run, as [ResolveRetry] does for one that is parked as [ErrSetupChanged].
	AcceptSetup bool
	// DryRun makes every check, and changes nothing.
	DryRun bool
	By     Decision
}

// A StoredValue is a value in a run's journal that a migration may convert.
type StoredValue struct {
	Run     string
	Version int // It is that of the flow which the run is leaving.
	// Step is the path of the step, request or wait whose result, answer or event this is,
	// such as "review/lint". It is empty for the run's input.
	Step string
	Key  string       // It is set if the value is what that step wrote to a state key.
	Type reflect.Type // It is the value's type in the new flow.
	Fits bool         // The new flow would take the value as it is.
	JSON json.RawMessage
}

// A Conversion returns the new form of a stored value, or nil to leave it. It must do no
// I/O. The journal keeps both forms, so the function is not needed again.
type Conversion func(v StoredValue) (json.RawMessage, error)

// Convert returns the conversion of each stored value whose type was Old and is now New.
// It leaves a value that fits New as it is.
func Convert[Old, New any](convert func(Old) (New, error)) Conversion {
	return func(v StoredValue) (json.RawMessage, error) {
		isOld := v.Type == reflect.TypeFor[New]() && !v.Fits && fit(reflect.TypeFor[Old](), v.JSON, "") == nil
		if !isOld {
			return nil, nil
		}
		old, err := decode[Old](encoded(v.JSON))
		if err != nil {
			return nil, err
		}
		converted, err := convert(old)
		if err != nil {
			return nil, err
		}
		data, err := encode(converted)
		if err != nil {
			return nil, err
		}
		return json.RawMessage(data.(encoded)), nil
	}
}

// Migrated says what a migration changes about a run.
type Migrated struct {
	Run  string `json:"run"`
	From int    `json:"from"` // From and To are versions of the run's flow.
	To   int    `json:"to"`
	// Changes has the differences in words. If it is empty, the run needed no migration.
	Changes []string `json:"changes"`
	// Info is the run as [Engine.Resume] would return it afterwards. It is nil if nothing was changed.
	Info *Info `json:"info,omitempty"`
}

// Migrate moves a run that has not ended to another version of its flow or another model,
// records that in its journal, and carries it on as [Engine.Resume] does.
//
// It replays the run's history through the new flow, and refuses with [ErrNotMigratable]
// unless the new flow could have done just the same. So each recorded step must come in the
// same place, each switch must take the same arm, each rule must hold, and each decision
// must have been given on the same content by someone whom the new flow would accept. A
// gate that is added before the point which the run has reached is thus never passed over.
// Steps may be added after that point, or beside it. An open request or wait that has
// changed is opened again, with its deadline.
//
// A run that has a live owner gives [journal.ErrOwned]. A refusal changes nothing.
func (e *Engine) Migrate(ctx context.Context, run string, m Migration) (Migrated, error) {
	h, err := e.latestHistory(ctx, run)
	if err != nil {
		return Migrated{}, err
	}
	plan, err := e.planMigration(ctx, h, m)
	if err != nil || m.DryRun || len(plan.Changes) == 0 {
		return plan.Migrated, err
	}
	seen := h.info.Events
	w, err := h.claim(ctx)
	if err != nil {
		return Migrated{Run: h.info.Run}, err
	}
	r := e.storedRun(ctx, h, w)
	if h.info.Events != seen {
		plan, err = e.planMigration(ctx, h, m)
	}
	if err == nil && len(plan.Changes) > 0 {
		err = r.recordMigration(plan)
	}
	if err := cmp.Or(err, r.letGo(), h.catchUp(context.WithoutCancel(ctx))); err != nil {
		return Migrated{Run: r.id}, err
	}
	if m.Model != nil && e.restore == nil {
		e.keepModel(r.id, m.Model)
	}
	e.acknowledge()
	plan.Info, err = e.carryOn(ctx, h)
	return plan.Migrated, err
}

// A takeover is what a flow says of the runs of its earlier versions.
type takeover struct{ convert []Conversion }

// Migrates returns the flow with leave to take over the runs of its earlier versions, so
// that no old flow need stay in the program. When an engine comes to such a run and cannot
// continue it as it is, it first migrates the run as [Engine.Migrate] does, with these
// conversions. A run that cannot be migrated parks, with the reason.
func (f *Flow[In, Out]) Migrates(convert ...Conversion) *Flow[In, Out] {
	migrating := *f
	migrating.takeover = &takeover{convert: slices.Clone(convert)}
	return &migrating
}

func (f *flowDef) takesVersion(version int) bool {
	return version == f.version || version < f.version && f.takeover != nil
}

// takerOf returns the newest of the flows that would take a run over, or nil.
func takerOf(flows []*flowDef, run *Info) (newest *flowDef) {
	for _, f := range flows {
		isLater := f.name == run.Flow && f.version > run.Version && f.takeover != nil
		if isLater && (newest == nil || f.version > newest.version) {
			newest = f
		}
	}
	return newest
}

// planTakeover plans the migration of a run that cannot be replayed, if a later version of
// its flow asks for one. Otherwise it returns the reason that was given.
func (r *run) planTakeover(h *history, unfit error) (migrationPlan, error) {
	if !errors.Is(unfit, ErrFlowChanged) && !errors.Is(unfit, ErrTypeChanged) {
		return migrationPlan{}, unfit
	}
	setup, err := r.engine.setupFor(r.ctx, &h.info)
	newest := takerOf(r.engine.flowsOf(setup), &h.info)
	if err != nil || newest == nil {
		return migrationPlan{}, unfit
	}
	by := Decision{Reason: fmt.Sprintf("version %d takes over the runs of earlier versions", newest.version)}
	plan, err := r.engine.planMigrationTo(r.ctx, h, newest, Migration{Convert: newest.takeover.convert, By: by})
	if err != nil {
		return plan, errorf(toError(unfit, "").Code, "%v", err)
	}
	return plan, nil
}

// takeOver migrates and replays a claimed run that could not be replayed as it was, if it can.
func (r *run) takeOver(h *history, unfit error) error {
	plan, err := r.planTakeover(h, unfit)
	if err == nil {
		err = r.recordMigration(plan)
	}
	if err != nil {
		return err
	}
	r.sync()
	if !r.isBroken() {
		r.fail(h.catchUp(r.unstoppable()))
	}
	if r.isBroken() {
		return r.storeErr
	}
	r.pause = pause{status: Running}
	return r.restore(h, false)
}

// A migrationPlan is a migration that has been checked against a run's history.
type migrationPlan struct {
	Migrated
	fact  fact
	check *historyCheck
}

func notMigratable(run string, cause error) error {
	return errorf(ErrNotMigratable, "run %s cannot be migrated: %w", run, cause)
}

func (e *Engine) planMigration(ctx context.Context, h *history, m Migration) (migrationPlan, error) {
	var to *flowDef
	if m.To != nil {
		to = m.To.def()
	}
	return e.planMigrationTo(ctx, h, to, m)
}

func (e *Engine) planMigrationTo(ctx context.Context, h *history, to *flowDef, m Migration) (plan migrationPlan, err error) {
	was := &h.info
	plan.Migrated = Migrated{Run: was.Run, From: was.Version, To: was.Version, Changes: []string{}}
	defer func() {
		if err != nil {
			err = notMigratable(was.Run, err)
		}
	}()
	defer recovered(&err)
	target, err := e.migrationTarget(h, to, m)
	if err != nil {
		return plan, err
	}
	r := e.unclaimedRun(ctx, h)
	if _, err := r.setUp(target, h.prompts, true); err != nil {
		return plan, err
	}
	if to != nil && r.flow.version != target.Version {
		return plan, errorf(ErrUnknownFlow, "this engine has no version %d of flow %q to continue it with", target.Version, target.Flow)
	}
	changes, err := r.acceptSetup(h, m)
	if err != nil {
		return plan, err
	}
	flowChanges, err := r.flow.changesFrom(was)
	if err != nil {
		return plan, err
	}
	if !reflect.DeepEqual(target.root, was.root) {
		flowChanges = append(flowChanges, fmt.Sprintf("it now belongs to version %d of flow %q", target.root.Version, target.root.Name))
	}
	check, err := r.checkHistory(h, m.Convert, len(flowChanges) > 0)
	if err != nil {
		return plan, err
	}
	if m.DryRun { // A real migration does this once it owns the run.
		signals, err := h.reader.Signals(ctx)
		if err := cmp.Or(err, check.carryQueued(signals)); err != nil {
			return plan, err
		}
	}
	if h.renewing && (!r.machine.Finished() || !r.renews()) { // Its successor may have begun.
		return plan, errors.New("it has begun to renew itself, and the new flow would first do more")
	}
	check.stored.Root = target.root
	plan.check, plan.To = check, r.flow.version
	plan.Changes = append(plan.Changes, slices.Concat(flowChanges, changes, check.changes())...)
	plan.fact = fact{kind: RunMigrated, name: was.Flow, detail: &detail{
		Detail: Detail{
			Version: r.flow.version, Model: r.modelName(), Bindings: r.bindings, Decision: &m.By,
			Summary: storableText(strings.Join(plan.Changes, "; ")),
		},
		Prompts: promptcheck.Of(r.ctx), Migration: &check.stored,
	}}
	return plan, nil
}

// migrationTarget returns what a run's info would say of its flow and model after a migration.
func (e *Engine) migrationTarget(h *history, to *flowDef, m Migration) (*Info, error) {
	target := h.info
	switch {
	case target.Status.Ended():
		return nil, fmt.Errorf("it is %s: %w", target.Status, journal.ErrFinished)
	case isRestored(target.Err) || isCrashLoop(target.Err):
		return nil, fmt.Errorf("it is parked as %s, which a person must resolve first", string(target.Err.Code))
	}
	if m.Model != nil {
		target.Model = m.Model.Name()
	}
	if to == nil {
		return &target, nil
	}
	flow := to
	if target.root != nil && to.name == target.root.Name {
		target.root = to.asRoot()
		if i := slices.IndexFunc(to.children, func(f *flowDef) bool { return f.name == target.Flow }); i >= 0 {
			flow = to.children[i]
		}
	}
	if flow.name != target.Flow {
		return nil, fmt.Errorf("it belongs to flow %q, which flow %q neither is nor starts", target.Flow, to.name)
	}
	target.Version, target.Shape, target.Source = flow.version, flow.shape, flow.source
	if e.portable(target.asRoot().Source) != e.portable(h.info.asRoot().Source) {
		return nil, errors.New("a run cannot move between a flow file and a flow in Go")
	}
	return &target, nil
}

// acceptSetup gives a run that is set up for its new flow the migration's model, and
// returns how its setup differs from the recorded one. A new version may begin or
// cease to use a model. Anything else must be asked for.
func (r *run) acceptSetup(h *history, m Migration) (changes []string, _ error) {
	was := h.info
	if m.Model != nil && r.engine.restore == nil {
		r.model = m.Model
	}
	changes = r.setupChanges(&was)
	level := promptcheck.Of(r.ctx)
	if level < h.prompts {
		changes = append(changes, promptChange(h.prompts, level))
	}
	wanted := was.Model
	if m.Model != nil {
		wanted = m.Model.Name()
	}
	hasOtherModel := wanted != "" && r.modelName() != "" && r.modelName() != wanted
	if !m.AcceptSetup && (hasOtherModel || r.rebinds(was.Bindings, m.Rebind) || level < h.prompts) {
		return nil, errorf(ErrSetupChanged, "its setup has changed in a way that the migration does not accept: %s", strings.Join(changes, "; "))
	}
	return changes, nil
}

// rebinds reports whether any binding, but those that may, has been changed, added or
// dropped. Each of those can send an approved effect somewhere else.
func (r *run) rebinds(recorded map[string]string, may []string) bool {
	was, is := maps.Clone(recorded), maps.Clone(r.bindings)
	for _, name := range may {
		delete(was, name)
		delete(is, name)
	}
	return !maps.Equal(was, is)
}

// changesFrom lists, in words, how the flow differs from the one that a run is on.
func (f *flowDef) changesFrom(run *Info) (changes []string, _ error) {
	if f.version != run.Version {
		changes = append(changes, fmt.Sprintf("version %d becomes version %d", run.Version, f.version))
	}
	differences, err := f.graph.Diff(run.Shape)
	changes = append(changes, firstFew(differences)...)
	if len(changes) == 0 && !slices.Equal(f.source, run.Source) {
		changes = append(changes, "its definition has changed")
	}
	return changes, err
}

// recordMigration adds a migration to the run's next commit.
func (r *run) recordMigration(plan migrationPlan) error {
	signals := r.readSignals()
	if r.isBroken() {
		return r.storeErr
	}
	if err := plan.check.carryQueued(signals); err != nil {
		return notMigratable(r.id, err)
	}
	r.record(plan.fact)
	r.record(shapeFact(plan.check.run.flow, now()))
	for _, o := range plan.check.stored.Reopened {
		if o.Request != "" {
			r.updateIndex(journal.Index{Withdraw: o.Request})
		} else {
			r.updateIndex(journal.Index{CloseWait: &journal.ClosedWait{ID: o.Address}})
		}
	}
	return nil
}
