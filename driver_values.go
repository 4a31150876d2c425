package reins

import (
	"crypto/sha256"
	"encoding/binary"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/machine"
)

// A person or an effect must act on the value that the flow meant for it. This file keeps
// a live value from being too old for that, and a derived one from changing under a deploy.

// MaxRefreshes is how often a live step may run again before the effect that it feeds.
// A run whose value is too old even then parks as [ErrStale].
const MaxRefreshes = 5

// refreshes is what a run keeps of its live steps' having been run again.
type refreshes struct {
	// mu is held by the driver while it refreshes a live step, and shared by steps'
	// goroutines while they record. So a step that a refresh drops records nothing more.
	mu     sync.RWMutex
	counts map[string]int // They are keyed by the address of a live step.
	// generation counts all refreshes and retries. It goes into the ids of requests, so
	// one that is opened again gets a new id.
	generation int
}

// madeEffect reports whether any call within the work may have changed the world.
func (w *work) madeEffect() bool {
	for _, c := range w.calls {
		if c.impact != impactNone || c.madeEffect() {
			return true
		}
	}
	return false
}

func expired(l *machine.Live) bool { return time.Now().After(l.Expires) }

// tooOld reports whether an attempt at an effect must not start. That holds for
// a repeat too, since the earlier attempt may never have arrived.
func (w *work) tooOld() bool { return !w.waived && slices.ContainsFunc(w.live, expired) }

// slowCommit is longer than a store takes unless it is in trouble.
const slowCommit = time.Second

// agedDuringCommit reports whether an effect must not start after all, since its
// intent waited for the store. An ordinary commit does not count, or a value with
// a short life could never be used.
func (w *work) agedDuringCommit() bool {
	return w.kind.IsEffect() && !w.step().waived &&
		slices.ContainsFunc(w.live, func(l *machine.Live) bool { return time.Since(l.Expires) > slowCommit })
}

func (w *work) againWithFreshValues() verdict {
	return w.again(errorf(ErrStale, "a live value grew too old while the store was unavailable"))
}

// refresh runs the expired live steps behind an effect again, or parks the run
// if one of them cannot be.
func (r *run) refresh(w *work) {
	if err := r.refreshAll(w); err != nil {
		r.park(w, err.at(w.addr()))
	}
}

// refreshAll takes back each expired live step behind w, or says why one cannot be.
func (r *run) refreshAll(w *work) *Error {
	r.refreshes.mu.Lock()
	defer r.refreshes.mu.Unlock()
	const advice = "resolve the run as retry to go on with the old value, or as fail"
	var old []*machine.Task
	for _, l := range machine.Expired(w.live, time.Now()) {
		switch address := l.Task.Address(); {
		case l.Acted():
			return errorf(ErrStale, "the value from %s is past its maximum age, and an effect or a person has already acted on it; %s", address, advice)
		case r.refreshes.counts[address] >= MaxRefreshes:
			return errorf(ErrStale, "the value from %s has passed its maximum age %d times before this effect could start; %s", address, MaxRefreshes+1, advice)
		default:
			old = append(old, l.Task)
		}
	}
	for _, t := range old {
		if t.Finished() {
			r.record(fact{kind: Refreshed, address: t.Address()})
			r.takeBack(t)
			r.drain()
		}
	}
	if !w.isRetired() { // The clock has been set back since the value looked old.
		r.agenda.ready.push(w)
	}
	return nil
}

// takeBack is the part of a refresh that a replay shares.
func (r *run) takeBack(t *machine.Task) {
	if r.refreshes.counts == nil {
		r.refreshes.counts = map[string]int{}
	}
	r.refreshes.counts[t.Address()]++
	r.refreshes.generation++
	for _, w := range r.machine.Refresh(t) {
		r.drop(w.(*work))
	}
}

// Recovery works each derived value out again, with whatever code has been deployed
// since. That must not change a value that a person was shown or an effect was given.
//
// A request's evidence and an effect's input are recorded, and replace what recovery
// comes to. That is enough for a derived value that goes to one place. One that
// goes to several could still reach an effect by another wire, so those are added up
// in a digest, which is recorded with each request and effect. If recovery comes to
// another digest, the run parks.

// derivations is what a flow's graph says of its derived values.
type derivations struct {
	stored bool // Some can be stored. The whole of an abridged result counts, since recovery works that out too.
	shared bool // Some are shared, and so cannot be recorded or added up.
	// forked has the nodes whose value may go to several places.
	forked map[*graph.Node]bool
}

func derivationsOf(g *graph.Graph) derivations {
	d := derivations{forked: map[*graph.Node]bool{}}
	places := map[*graph.Node]int{} // It counts, up to two, the places that a value at each node goes to.
	for _, n := range slices.Backward(slices.Collect(g.All)) {
		switch {
		case n.Kind.IsStep(), n.Kind.Asks(), n.Kind == graph.End && n.Graph.Parent == nil:
			places[n] = 1
		case n.Bodies != nil, n.Kind == graph.End:
			places[n] = 2
		default:
			for _, edges := range n.Out { // A value leaves by one port only.
				sum := 0
				for _, e := range edges {
					sum += places[n.Graph.Nodes[e.Node]]
				}
				places[n] = max(places[n], min(sum, 2))
			}
		}
		d.stored = d.stored || abridges(n)
		if n.Derived && codeOf(n).shared {
			d.shared = true
		} else if n.Derived {
			d.stored, d.forked[n] = true, places[n] > 1
		}
	}
	return d
}

// noteDerived adds a node's value to the run's digest, if that covers it. The
// digest is a sum, so the order in which nodes are declared does not matter.
func (r *run) noteDerived(n *graph.Node, value any) {
	data, isStored := value.(encoded)
	if isStored && r.durable != nil && r.flow.derivations.forked[n] {
		r.derived += shortDigest(data)
	}
}

func shortDigest(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// reducedDigest covers what a step has read through reducers, which recovery runs
// again too. It is zero in a flow that shows nothing to a person.
func (w *work) reducedDigest() (digest uint64) {
	if w.run.durable == nil || len(w.run.flow.asks) == 0 {
		return 0
	}
	for i, seen := range w.seen {
		if data, ok := seen.(encoded); ok && w.def.reads[i].Reduced {
			digest += shortDigest(data)
		}
	}
	return digest
}

// checkReduced reports a recovered step that would read something else today.
func (r *run) checkReduced(w *work, f fact) error {
	if f.detail.Reduced == 0 || r.replay.retracing {
		return nil
	}
	if w.readState() != nil || w.reducedDigest() != f.detail.Reduced {
		return errorf(ErrFlowChanged, "a reducer now gives this step another value than it read; resume with the build that started the run").at(f.address)
	}
	return nil
}

// hasDerivedInput reports whether an effect's input may be in no other record.
func (w *work) hasDerivedInput() bool {
	from := w.task.Node.In[0]
	isResult := from.Node.Kind.IsStep() && from.Port == 0 && !abridges(from.Node)
	return from.Node.Derived || w.run.flow.derivations.stored && !isResult
}

// keepRecorded gives a recovered request or effect the input that a fact records
// for it, which is of type t.
func (r *run) keepRecorded(w *work, f fact, t reflect.Type) error {
	if r.replay.retracing {
		return nil // Its caller reports differences itself.
	}
	changed := func() error {
		return errorf(ErrFlowChanged, "a value that was derived before this point now comes out differently; resume with the build that started the run").at(f.address)
	}
	if f.detail.Derived != 0 && f.detail.Derived != r.derived {
		return changed()
	}
	today, isStored := w.in.(encoded)
	if t == nil || !isStored || len(f.data()) == 0 || same(t, f.data(), today) {
		return nil
	}
	isCovered := !r.flow.derivations.shared && f.detail.Derived == r.derived
	isMigratedEffect := r.replay.migrations > 0 && w.kind.IsEffect() // Its undo gets what it was given.
	if !isCovered && !isMigratedEffect {
		return changed()
	}
	if err := fit(t, f.data(), f.address); err != nil {
		return err
	}
	w.in = f.value
	return nil
}
