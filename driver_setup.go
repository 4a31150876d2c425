package reins

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/reins/reins/internal/promptcheck"
	"github.com/reins/reins/model"
)

// restore finds the run's flow and model, and replays its history.
func (r *run) restore(h *history, accept bool) error {
	before := r.flow // Only a run that has stayed in memory, or has just been migrated, has one.
	_, err := r.setUp(&h.info, h.prompts, accept)
	if err == nil && r.flow == before && r.catchUp(h.facts) {
		return nil
	}
	if before != nil {
		r.forget()
	}
	if err != nil {
		return err
	}
	return r.recover(h.facts)
}

// setUp gives the run its flow, model and context. Unless accept is set, they must be those that it has recorded.
func (r *run) setUp(recorded *Info, prompts promptcheck.Level, accept bool) (Setup, error) {
	e, info := r.engine, *recorded
	setup, err := e.setupFor(r.ctx, &info)
	if err != nil {
		return setup, errorf(ErrSetupChanged, "%w", err)
	}
	r.flow, err = matchFlow(e.flowsOf(setup), &info)
	if err != nil {
		return setup, err
	}
	if setup.Context != nil {
		r.ctx = setup.Context(r.ctx)
	}
	if info.Intercepted { // A run that started for real never takes an interceptor on.
		r.interceptor = interceptorOf(r.ctx)
		if r.interceptor == nil {
			return setup, errorf(ErrSetupChanged, "the run started with stand-ins for its steps, and this program has none for it")
		}
	}
	r.model, r.bindings = e.modelOr(setup.Model), setup.Bindings
	changes := r.setupChanges(&info)
	if level := promptcheck.Of(r.ctx); level < prompts {
		changes = append(changes, promptChange(prompts, level))
	}
	if len(changes) > 0 && !accept {
		return setup, errorf(ErrSetupChanged, "%s; put it back and resume, or accept it by resolving the run as retry", strings.Join(changes, "; "))
	}
	return setup, nil
}

// flowsOf returns the flows that a run with a setup can go on with.
func (e *Engine) flowsOf(setup Setup) []*flowDef {
	if setup.Flows == nil {
		return e.runnable
	}
	return runnable(setup.Flows)
}

// setupFor returns a run's setup. A child's is that of the flow at the root of its family.
func (e *Engine) setupFor(ctx context.Context, info *Info) (setup Setup, err error) {
	defer recovered(&err)
	if e.restore != nil {
		setup, err = e.restore(ctx, info.asRoot())
	} else if kept, ok := e.setups.Load(info.Run); ok {
		setup = kept.(Setup)
	}
	return setup, probe(err)
}

func (r *run) setupChanges(info *Info) []string {
	var changes []string
	compare := func(name, was, is string) {
		if was != is {
			changes = append(changes, fmt.Sprintf("%s was %s and is now %s", name, cmp.Or(was, "not set"), cmp.Or(is, "not set")))
		}
	}
	compare("the model", info.Model, r.modelName())
	names := slices.AppendSeq(slices.Collect(maps.Keys(info.Bindings)), maps.Keys(r.bindings))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		compare(name, info.Bindings[name], r.bindings[name])
	}
	return changes
}

// matchFlow returns a flow with the run's shape: its own version if that fits,
// and otherwise the newest that does.
func matchFlow(flows []*flowDef, info *Info) (*flowDef, error) {
	flows, err := builtFrom(flows, info)
	if err != nil {
		return nil, err
	}
	var defs []*flowDef
	for _, f := range flows {
		if f.name == info.Flow {
			defs = append(defs, f)
		}
	}
	preference := func(d *flowDef) int {
		if d.version == info.Version {
			return math.MaxInt
		}
		return d.version
	}
	slices.SortFunc(defs, func(a, b *flowDef) int { return cmp.Compare(preference(b), preference(a)) })
	err = errorf(ErrFlowChanged, "no flow is named %q", info.Flow)
	for i, def := range defs {
		if bytes.Equal(def.shape, info.Shape) {
			return def, nil
		}
		changes, cause := def.graph.Diff(info.Shape)
		if len(changes) == 0 {
			return def, cause
		}
		if i == 0 {
			err = errorf(ErrFlowChanged, "the run started on version %d of flow %q, and this build's version %d has another shape: %s; migrate the run, or list the old flow beside the new one and resume",
				info.Version, info.Flow, def.version, strings.Join(firstFew(changes), "; "))
		}
	}
	return nil, err
}

// firstFew shortens a list of changes to what a message can hold.
func firstFew(changes []string) []string {
	const most = 12
	if len(changes) <= most {
		return changes
	}
	return append(changes[:most:most], fmt.Sprintf("and %d more", len(changes)-most))
}

func promptChange(was, is promptcheck.Level) string {
	return fmt.Sprintf("the run had %s and now has %s", was, is)
}

// keepModel remembers the model that a run has been migrated to; see [Engine.keepSetup].
func (e *Engine) keepModel(run string, m model.Model) {
	kept, _ := e.setups.Load(run)
	setup, _ := kept.(Setup)
	setup.Model = m
	e.setups.Store(run, setup)
}

// keepSetup remembers what a new run was given by its caller alone, so that the run
// still has it after a queue, a delay or a timer. An engine with a [Config.Restore]
// gets all that from there.
func (e *Engine) keepSetup(r *run) {
	if e.restore != nil || !r.hasOwnSetup() || r.turn.endedRun {
		return
	}
	first := context.WithoutCancel(r.ctx)
	e.setups.LoadOrStore(r.id, Setup{Model: r.model, Context: func(ctx context.Context) context.Context { return withFallback{Context: ctx, fallback: first} }})
}

// hasOwnSetup reports whether a new run has a model, prompt policy or stand-ins that its engine lacks.
func (r *run) hasOwnSetup() bool {
	return r.interceptor != nil || promptcheck.Of(r.ctx) != promptcheck.None || r.flow.usesModel && r.model.Name() != r.engine.Model().Name()
}

// withFallback is a context that takes the values it lacks from another.
type withFallback struct {
	context.Context
	fallback context.Context
}

func (c withFallback) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.fallback.Value(key)
}
