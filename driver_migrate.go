package reins

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/codec"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/schema"
	"github.com/reins/reins/internal/sibling"
)

// A journal is never rewritten. A migration is one more entry, which has the new form of
// each earlier value that needs one. A later replay takes the whole history through the
// new flow, with those values in place of the old. The check of a migration is that same
// replay, with a closer look at each fact, so it holds the run to the new flow's rules.

// A storedMigration is what recovery needs of a migration.
type storedMigration struct {
	Patches  []patch     `json:"patches,omitempty"`
	Reopened []reopening `json:"reopened,omitempty"`
	Root     *rootFlow   `json:"root,omitempty"`
}

// A patch replaces the values of an earlier fact.
type patch struct {
	Index   int           `json:"index"`
	Value   string        `json:"value,omitempty"` // It is JSON, kept as text so that it comes back byte for byte.
	Writes  []storedWrite `json:"writes,omitempty"`
	Derived uint64        `json:"derived,omitempty,string"`
	Reduced uint64        `json:"reduced,omitempty,string"`
}

func patchOf(index int, f fact) patch {
	return patch{Index: index, Value: string(f.data()), Writes: f.detail.Writes, Derived: f.detail.Derived, Reduced: f.detail.Reduced}
}

func (p patch) apply(f *fact) {
	d := *f.detail
	d.Writes, d.Derived, d.Reduced = p.Writes, p.Derived, p.Reduced
	if f.kind == RequestOpened { // People go on seeing, and deciding on, what was recorded.
		d.shown = pendingOf("", *f).Digest
	}
	f.detail, f.value = &d, nil
	if p.Value != "" {
		f.value = encoded(p.Value)
	}
}

// A historyCheck holds a run's history to a new flow, and works out its migration.
type historyCheck struct {
	run     *run
	version int
	old     *graph.Graph
	convert []Conversion

	checked map[*graph.Node]*graph.Node // It has the old node for each new one that is alike.
	opened  map[*work]openedAs          // It has the requests and waits that are open so far.
	ended   map[string]bool             // It has the addresses of the steps that have ended for good.

	stored    storedMigration
	converted int
}

// openedAs is how a request or a wait was recorded as it opened.
type openedAs struct {
	fact
	showedOther bool // The new flow would have shown other content.
}

// checkHistory replays a history through the run's new flow. With no change of flow and no
// conversion, that is an ordinary replay.
func (r *run) checkHistory(h *history, convert []Conversion, flowChanged bool) (*historyCheck, error) {
	c := &historyCheck{
		run: r, version: h.info.Version, convert: convert,
		checked: map[*graph.Node]*graph.Node{}, opened: map[*work]openedAs{},
	}
	if !flowChanged && len(convert) == 0 {
		return c, r.recover(h.facts)
	}
	old, err := graph.Parse(h.info.Shape)
	if err != nil {
		return nil, err
	}
	c.old, c.ended = old, endedSteps(h.facts)
	facts := slices.Clone(h.facts)
	if err := c.patching(1, &facts[0], c.checkInput); err != nil {
		return nil, err
	}
	if err := r.beginReplay(facts); err != nil {
		return nil, err
	}
	r.replay.migrations++
	r.replay.check = func(index int, f *fact) error { return c.patching(index, f, c.checkFact) }
	err = r.redoFrom(facts, 1)
	if cause := c.newFailure(h); cause != nil {
		return nil, fmt.Errorf("the new flow would have failed it: %w", cause)
	}
	if err != nil {
		return nil, err
	}
	c.listReopened()
	return c, nil
}

// endedSteps returns the addresses of the steps that have finished, or have failed since the last retry.
func endedSteps(facts []fact) map[string]bool {
	ended, retried := map[string]bool{}, false
	for _, f := range slices.Backward(facts) {
		retried = retried || f.kind == RunRetried
		if f.kind == StepFinished || f.kind == StepFailed && !retried {
			ended[f.address] = true
		}
	}
	return ended
}

// newFailure returns the failure that the new flow has come to, unless the history has it too.
func (c *historyCheck) newFailure(h *history) *Error {
	cause := c.run.machine.Err()
	if cause == nil || c.run.cancelled != nil {
		return nil
	}
	failure := fromMachine(cause)
	isRecorded := func(f fact) bool { return f.kind == StepFailed && f.address == failure.Address }
	if failure.Code == ErrRaceLost || slices.ContainsFunc(h.facts, isRecorded) {
		return nil
	}
	return failure
}

func (c *historyCheck) changes() (changes []string) {
	if c.converted > 0 {
		changes = append(changes, fmt.Sprintf("stored values converted: %d", c.converted))
	}
	for _, o := range c.stored.Reopened {
		changes = append(changes, o.Address+" is opened again")
	}
	return firstFew(changes)
}

// patching calls check on a fact that it may change, and keeps any change as a patch.
func (c *historyCheck) patching(index int, f *fact, check func(*fact) error) error {
	before := patchOf(index, *f)
	f.detail = new(*f.detail)
	f.detail.Writes = slices.Clone(f.detail.Writes)
	if err := check(f); err != nil {
		return toError(err, f.address)
	}
	if after := patchOf(index, *f); !reflect.DeepEqual(before, after) {
		c.stored.Patches = append(c.stored.Patches, after)
	}
	return nil
}

func (c *historyCheck) checkInput(f *fact) error {
	flow := c.run.flow
	admit := func(input encoded) (encoded, error) {
		if flow.admit == nil {
			return input, nil
		}
		admitted, err := flow.admit(stored, input)
		input, _ = admitted.(encoded)
		return input, err
	}
	input, err := c.convertValue(StoredValue{Type: flow.in, JSON: f.data()}, admit)
	if err == nil {
		f.value, err = admit(input) // That fills in any new defaults.
	}
	return err
}

// convertValue returns the form of a stored value that the new flow takes. The function
// accept, which may be nil, checks what the value's Go type cannot.
func (c *historyCheck) convertValue(v StoredValue, accept acceptFunc) (encoded, error) {
	check := func(data encoded) error {
		if err := codec.Fit(v.Type, data); err != nil || accept == nil {
			return err
		}
		kept, err := accept(data)
		if err != nil {
			return err
		}
		return codec.CheckKept(data, kept)
	}
	misfit := check(encoded(v.JSON))
	v.Run, v.Version, v.Fits = c.run.id, c.version, misfit == nil
	what := "the value that is stored here"
	if v.Step == "" {
		what = "the run's input"
	} else if v.Key != "" {
		what = fmt.Sprintf("what it wrote to the key %q", v.Key)
	}
	for _, convert := range c.convert {
		given, err := convert(v)
		if err != nil {
			return nil, fmt.Errorf("the conversion of %s failed: %w", what, err)
		}
		if given == nil {
			continue
		}
		data, err := conform(v.Type, given)
		if err == nil {
			err = check(data)
		}
		if err != nil {
			return nil, errorf(ErrTypeChanged, "%s does not fit the new flow once converted: %w", what, err)
		}
		if !bytes.Equal(data, v.JSON) {
			c.converted++
		}
		return data, nil
	}
	if misfit != nil {
		return nil, errorf(ErrTypeChanged, "%s does not fit the new flow, and no conversion applies to it: %w", what, misfit)
	}
	return encoded(v.JSON), nil
}

// convertResult converts the value of a fact about a node.
func (c *historyCheck) convertResult(f *fact, t reflect.Type, accept acceptFunc) error {
	value, err := c.convertValue(StoredValue{Step: address.Path(f.address), Type: t, JSON: f.data()}, accept)
	f.value = value
	return err
}

// convertStepResult converts a step's result. Of an abridged one, a conversion is given only
// what it adds, since the rest comes from the step's input and has been converted there.
func (c *historyCheck) convertStepResult(w *work, f *fact) error {
	if w.def.expand == nil || !sibling.IsAbridged(f.data()) {
		return c.convertResult(f, w.def.wireType(), w.def.accepts)
	}
	mark, added := sibling.SplitAbridged(f.data())
	f.value = encoded(added)
	err := c.convertResult(f, w.def.whole, nil)
	if err == nil {
		f.value = encoded(sibling.JoinAbridged(mark, f.data()))
	}
	return err
}

// checkFact holds one fact to the new flow, before the replay acts on it.
func (c *historyCheck) checkFact(f *fact) error {
	switch f.kind {
	case Skipped, RaceWon, RequestDropped, WaitDropped, Finalized, Refreshed, Emitted, Said, Published, CalledOutside:
		return nil
	default:
	}
	if f.address == "" {
		return nil
	}
	w := c.run.find(f.address)
	if w == nil {
		return c.notReached(f.address)
	}
	if w.role == undoRole || w.step().task == nil {
		return nil
	}
	old, err := c.oldNode(w.step())
	if err != nil {
		return err
	}
	if w.role == callRole {
		return c.checkCall(w, old, f)
	}
	switch def := codeOf(w.task.Node); f.kind {
	case StepStarted:
		return c.checkStart(w, old, f)
	case StepFinished:
		return c.checkResult(w, f)
	case ArmTaken:
		return checkArm(w, f.name)
	case RequestOpened:
		c.opened[w] = openedAs{fact: *f, showedOther: !codec.SameContent(f.data(), w.input())}
		f.value = w.in
		c.redigest(f)
	case RequestClosed:
		return c.checkDecision(w, f)
	case WaitOpened:
		key, err := def.wait.key(w.in)
		c.opened[w] = openedAs{fact: *f, showedOther: key != f.detail.Key}
		return err
	case EventReceived:
		return c.checkEvent(w, f)
	default:
	}
	return nil
}

// notReached explains why the new flow has no work at an address that the history has.
func (c *historyCheck) notReached(at string) error {
	if c.run.flow.graph.At(address.Step(at)) == nil {
		return errorf(ErrFlowChanged, "the run has been here, and the new flow has no such step")
	}
	var before []string
	for _, address := range slices.Sorted(maps.Keys(c.run.works)) {
		if w := c.run.works[address]; w.task != nil && !w.isOpen() && w.wake.IsZero() {
			before = append(before, fmt.Sprintf("%s %q", w.kind.Noun(), address))
		}
	}
	if len(before) == 0 {
		return errorf(ErrFlowChanged, "the run has been here, and the new flow would not have come here")
	}
	return errorf(ErrFlowChanged, "the run has been here, and the new flow would first have needed the %s, which the run never had", before[0])
}

// oldNode returns the node that the run had at a work's address, unless the new one does
// another kind of thing.
func (c *historyCheck) oldNode(w *work) (*graph.Node, error) {
	n := w.task.Node
	if old := c.checked[n]; old != nil {
		return old, nil
	}
	old := c.old.At(w.address)
	if old == nil { // An earlier migration has removed it, and this one brings it back.
		old = n
	}
	bothRead := old.Kind.IsStep() && n.Kind.IsStep() && !old.Kind.IsEffect() && !n.Kind.IsEffect()
	isAlike := old.Kind == n.Kind || bothRead || old.Kind.IsEffect() && n.Kind.IsEffect()
	switch {
	case !isAlike:
		return nil, errorf(ErrFlowChanged, "the run has been here, and its kind has changed from %s to %s", old.Kind, n.Kind)
	case old.Event != n.Event:
		return nil, errorf(ErrFlowChanged, "the run has waited here for the event %q, and the new flow waits for %q", old.Event, n.Event)
	case old.Child.String() != n.Child.String():
		return nil, errorf(ErrFlowChanged, "the run has been here, and its child flow has changed from [%s] to [%s]", old.Child, n.Child)
	}
	c.checked[n] = old
	return old, nil
}

// checkCall refuses a history in which a step may have called a tool that now needs approval,
// or has asked for an approval that now needs other people.
func (c *historyCheck) checkCall(w *work, old *graph.Node, f *fact) error {
	if f.kind == RequestOpened {
		return checkToolApproval(w.step().task.Node, *f)
	}
	if f.kind != CallStarted {
		return nil
	}
	kind, _ := graph.ParseKind(f.name)
	for _, tool := range w.step().task.Node.Tools {
		wasFree := func(t graph.Tool) bool { return t.Name == tool.Name && !t.Gated && t.Kind == kind }
		if tool.Gated && slices.ContainsFunc(old.Tools, wasFree) {
			return errorf(ErrFlowChanged, "the tool %q now needs approval, and the run may have called it with none", tool.Name)
		}
	}
	return nil
}

func checkToolApproval(step *graph.Node, opened fact) (refusal error) {
	for _, tool := range step.Tools { // Tools at several depths may have the name.
		if tool.Name != opened.name || !tool.Gated {
			continue
		}
		if !asksMore(tool.Gate.(*askDef), opened) {
			return nil
		}
		refusal = errorf(ErrFlowChanged, "the run has asked for an approval of the tool %q, which now has another role or need", tool.Name)
	}
	return refusal
}

// redigest gives a request or an effect the digest of what the new flow has derived.
func (c *historyCheck) redigest(f *fact) { f.detail.Derived = c.run.derived }

func (c *historyCheck) checkStart(w *work, old *graph.Node, f *fact) error {
	if f.detail.Reduced != 0 {
		if err := w.readState(); err != nil {
			return err
		}
		f.detail.Reduced = w.reducedDigest()
	}
	if !w.kind.IsEffect() {
		return nil
	}
	c.redigest(f)
	// An effect that may be repeated, reconciled or undone must keep the input that it had.
	inputMatters := w.def.undo != nil || !c.ended[w.address]
	recorded := f.data()
	switch {
	case old.Kind == graph.Once && w.kind != graph.Once && !c.ended[w.address]:
		return errorf(ErrFlowChanged, "the run may have made this once-only effect, and the new flow would repeat it; settle it on the run's own version first")
	case recorded == nil && inputMatters && old.In[0].String() != w.task.Node.In[0].String():
		return errorf(ErrFlowChanged, "the run has made this effect, and the new flow gives it its input from %s", w.task.Node.In[0])
	case recorded == nil:
	case codec.SameContent(recorded, w.input()), !inputMatters:
		f.value = w.input()
	case fit(w.def.in, recorded, "") != nil:
		return errorf(ErrTypeChanged, "the run has made this effect with an input that the new flow neither gives nor takes")
	}
	return nil
}

func (c *historyCheck) checkResult(w *work, f *fact) error {
	if err := c.convertStepResult(w, f); err != nil {
		return err
	}
	for i, write := range f.detail.Writes {
		key := slices.IndexFunc(w.def.writes, func(k *keyDef) bool { return k.Name == write.Key })
		if key < 0 {
			return errorf(ErrFlowChanged, "the step has written the key %q, which it does not in the new flow", write.Key)
		}
		value, err := c.convertValue(StoredValue{Step: address.Path(f.address), Key: write.Key, Type: w.def.writes[key].typ, JSON: []byte(write.Value)}, nil)
		if err != nil {
			return err
		}
		f.detail.Writes[i].Value = string(value)
	}
	return nil
}

// checkArm asks a switch again, since a new case may lead to a new gate.
func checkArm(w *work, taken string) error {
	port, err := codeOf(w.task.Node).choose(w.in)
	if err == nil && w.task.Node.Ports[port] != taken {
		return errorf(ErrFlowChanged, "the run took the arm %q, and the new flow would have taken %q", taken, w.task.Node.Ports[port])
	}
	return err
}

// checkDecision refuses a yes or an answer that would not have counted in the new flow.
func (c *historyCheck) checkDecision(w *work, f *fact) error {
	opened, def := c.opened[w], codeOf(w.task.Node).ask
	delete(c.opened, w)
	if f.name != armApproved && f.name != armAnswered {
		return nil
	}
	if opened.showedOther {
		return errorf(ErrFlowChanged, "a person has decided this request, and the new flow would have shown them other content")
	}
	if asksMore(def, opened.fact) {
		if err := c.recheckDeciders(w, def, *f.detail.Decision); err != nil {
			return errorf(ErrFlowChanged, "the decision that was given here would not have counted in the new flow: %w", err)
		}
	}
	if f.name != armAnswered {
		return nil
	}
	return c.convertResult(f, def.answer, func(answer encoded) (encoded, error) { return answer, schema.Check(def.schema, []byte(answer)) })
}

// asksMore reports whether a request has another role, or a need that was not recorded with it.
func asksMore(def *askDef, opened fact) bool {
	isRecorded := func(n Need) bool { return reflect.DeepEqual(n, def.need) }
	return def.role != opened.detail.Role || def.need.any() && !slices.ContainsFunc(opened.detail.Needs, isRecorded)
}

func (c *historyCheck) recheckDeciders(w *work, def *askDef, last Decision) error {
	// A name alone proves no role, so only an authenticated decision can meet a new one.
	p := Pending{Role: def.role, Schema: def.schema, Needs: []Need{{Authenticated: true}, def.need}}
	deciders := w.request.Approvals
	if !w.request.approvedBy(last.By) {
		deciders = append(slices.Clip(deciders), last)
	}
	refusal := errors.New("too few people gave it")
	for _, d := range deciders {
		d.Saw = ""
		if err := p.admit(&d, c.run.requests.requester, true); err != nil {
			refusal = err
		} else {
			p.Approvals = append(p.Approvals, d)
		}
	}
	if len(p.Approvals) < p.People() {
		return refusal
	}
	return nil
}

func (c *historyCheck) checkEvent(w *work, f *fact) error {
	opened, def := c.opened[w], codeOf(w.task.Node).wait
	delete(c.opened, w)
	if opened.showedOther {
		return errorf(ErrFlowChanged, "the run has taken an event here, and the new flow would have waited for another key")
	}
	if err := checkSender(f.detail.Decision, f.name, def.role); err != nil {
		return errorf(ErrFlowChanged, "the event that was taken here would not have counted in the new flow: %w", err)
	}
	return c.convertResult(f, def.payload, def.accept)
}
