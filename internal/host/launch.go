package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/model"
)

// ErrSettings is the code of a start that the settings do not allow.
const ErrSettings reins.Code = "not_configured"

// A Launcher starts runs of one connected flow. It does not change once it is prepared,
// and is safe for concurrent use.
type Launcher struct {
	Connection
	// Warning is the result of the flow's [kit.Setup.Caution].
	Warning error

	host    *Host
	options reins.RunOptions
	prompts Prompts
}

// Prepare finds what is wrong with the settings before any run starts. It takes the
// connection over, and adds the run's models to its bindings. With modelFree, no run
// will reach a model step, so none needs a model or a key.
func (h *Host) Prepare(conn Connection, modelFree bool) (l *Launcher, err error) {
	s := conn.Settings
	l = &Launcher{Connection: conn, host: h, options: reins.RunOptions{Bindings: conn.Bindings}}
	l.options.Budget, err = s.RunBudget()
	if err == nil {
		err = h.CheckControls(s)
	}
	if err == nil {
		err = l.equip(modelFree)
	}
	return l, err
}

// equip chooses the model and the prompts, and asks the flow whether it is ready.
func (l *Launcher) equip(modelFree bool) (err error) {
	if l.Flow.UsesModel() && !modelFree {
		l.options.Model, err = l.host.chooseModel(l.Connection, l.Bindings)
		if err != nil {
			return err
		}
		if l.Caution != nil {
			l.Warning = l.Caution()
		}
	}
	if err := l.Ready(); err != nil {
		return err
	}
	l.prompts, err = l.host.Prompts(l.Connection)
	return err
}

// chooseModel returns the model that is named for a connection's new runs, and adds it to bindings.
func (h *Host) chooseModel(conn Connection, bindings map[string]string) (model.Model, error) {
	if live := conn.Live(); conn.model == "" && live != "" {
		return nil, fmt.Errorf("no model is named, and this run has %s, so it does not default to offline; "+
			"name one with --model, REINS_MODEL or \"model:\" in the settings (\"offline\" runs plain code in a model's place)", live)
	}
	return h.newModels(conn.Settings, bindings).Choose(cmp.Or(conn.model, model.Offline.Name()))
}

// CheckModel fails if the settings about models are wrong, or the one that is named lacks its key.
func (h *Host) CheckModel(s *settings.File) error {
	_, err := h.newModels(s, map[string]string{}).Choose(cmp.Or(h.NamedModel(s), model.Offline.Name()))
	return err
}

// Options returns those of a run that a caller asks for. Of what is asked, it takes
// the ID, Again, Centre, Thread, Stream and Requester, and a Message with the Unique name that goes with it.
func (l *Launcher) Options(asked reins.RunOptions) (o reins.RunOptions, err error) {
	o = l.options
	o.ID, o.Again, o.Requester = asked.ID, asked.Again, asked.Requester
	o.Thread, o.Stream = asked.Thread, asked.Stream
	if asked.Message != nil {
		o.Message, o.Unique = asked.Message, asked.Unique
	}
	o.Centre, o.Budget.Daily, err = l.Settings.Centre(l.Flow.Name(), asked.Centre)
	return o, err
}

// A Caller is whoever waits for a start. A command may have Show, and a server has Stored.
type Caller struct {
	// Show is given the run's events as they come, and those up to an index are not new.
	Show func(events iter.Seq2[reins.Event, error], after int)
	// Stored is told as soon as the run is on disk. The caller's context may then end
	// long before the run pauses.
	Stored func(run string, existing bool)
}

// A Result is where the run of an input stands.
type Result struct {
	*reins.Info
	Source   string `json:"input,omitempty"`    // the file that it was started from
	Existing bool   `json:"existing,omitempty"` // No new run was started.
	Note     string `json:"-"`                  // why not
}

// launch asks the engine for a run, and stays until that pauses or ends.
func (l *Launcher) launch(ctx context.Context, in kit.Input, o reins.RunOptions, caller Caller) (Result, error) {
	h := l.host
	if err := l.prompts.admitForRun(ctx); err != nil {
		return Result{}, err
	}
	started, err := h.home.Start(h.traced(l.prompts.Context(ctx)), l.Flow, in.Value, &o)
	if err != nil {
		return Result{}, err
	}
	if caller.Stored != nil {
		existing := started.Earlier > 0
		if !existing || started.ID == o.ID || o.Message != nil { // Any other run must first be judged as a duplicate.
			caller.Stored(started.ID, existing)
		}
		info, err := started.Info(ctx)
		return Result{Info: info, Source: in.Name, Existing: existing}, err
	}
	if caller.Show != nil {
		caller.Show(started.Events(context.WithoutCancel(ctx)), started.Earlier)
	}
	res, err := started.Wait()
	if res.Status == "" || res.Status == reins.Running && !errors.Is(err, reins.ErrUnfinished) {
		return Result{}, fmt.Errorf("%w; the step in progress may have taken effect, so go on with \"%s resume %s\"", err, h.options.Program, started.ID)
	}
	result := Result{Source: in.Name, Existing: res.Existing}
	if res.Existing && res.Run == o.ID {
		result.Note = WhyNoNewRun(in.Name, o.ID, &reins.Info{Run: res.Run})
	}
	result.Info, err = started.Info(context.WithoutCancel(ctx))
	return result, err
}

// resume carries a stored run on, and shows its progress from where it stood.
func (h *Host) resume(ctx context.Context, run *reins.Info, caller Caller) (info *reins.Info, err error) {
	if caller.Show == nil {
		return h.home.Resume(ctx, run.Run)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		info, err = h.home.Resume(ctx, run.Run)
	}()
	// A started effect finishes even after an interrupt, and is shown.
	caller.Show(h.home.Events(context.WithoutCancel(ctx), run.Run, reins.Watch{After: run.Events, Follow: true, Until: done}), 0)
	<-done
	return info, err
}
