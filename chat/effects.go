package chat

import (
	"github.com/reins/reins"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/sibling"
)

// effects works out what a run has done from the engine's own events, which are on disk
// before an effect starts. So no crash or failure can hide one.
type effects struct {
	all       []*trackedEffect
	byAddress map[string]*trackedEffect
}

type trackedEffect struct {
	Effect // It has no State while it is known not to have happened.
	// doubted says that an earlier attempt may have taken place, whatever becomes of a later one.
	doubted bool
}

func (s *effects) add(e reins.Event) {
	switch e.Kind {
	case reins.StepStarted, reins.CallStarted:
		s.start(e)
	case reins.RequestOpened:
		if address.IsCall(e.Address) { // The approval of a call has an address within that call.
			effect := s.track(address.Caller(e.Address))
			effect.Name, effect.State, effect.Arguments = e.Name, Proposed, runview.Value(e)
		}
	case reins.RequestClosed, reins.RequestDropped:
		if runview.Arm(e) != "approved" {
			s.change(address.Caller(e.Address), Proposed, "")
		}
	case reins.StepFinished, reins.CallFinished:
		s.change(e.Address, Unsure, Made)
	case reins.Retrying, reins.StepFailed, reins.CallFailed:
		s.fail(e)
	case reins.UndoFinished:
		s.change(address.Step(e.Address), Made, Undone)
	case reins.RunDone, reins.RunFailed, reins.RunCancelled:
		s.changeAll(Proposed, "")
	case reins.RunParked:
		if e.Err != nil && e.Err.Code == reins.ErrRestored { // A call may have been approved and made after the backup.
			s.changeAll(Proposed, Unsure)
		}
	default:
	}
}

func (s *effects) start(e reins.Event) {
	if kind, _ := graph.ParseKind(e.Name); !kind.IsEffect() {
		s.change(e.Address, Proposed, "") // A call that only reads may need an approval too.
		return
	}
	effect := s.track(e.Address)
	effect.doubted = effect.doubted || effect.State == Unsure
	effect.Name, effect.State, effect.Arguments = address.Path(e.Address), Unsure, nil
	if runview.StartsToolCall(e) {
		effect.Name, effect.Arguments = runview.ToolName(e.Address), runview.Value(e)
	}
}

func (s *effects) fail(e reins.Event) {
	effect := s.byAddress[e.Address]
	if effect == nil {
		return
	}
	effect.doubted = effect.doubted || reins.Internal(sibling.Key{}).Hidden(e).MayHaveActed
	if !effect.doubted {
		effect.State = ""
	}
}

func (s *effects) track(at string) *trackedEffect {
	if s.byAddress == nil {
		s.byAddress = map[string]*trackedEffect{}
	}
	if s.byAddress[at] == nil {
		s.byAddress[at] = &trackedEffect{Effect: Effect{Address: at}}
		s.all = append(s.all, s.byAddress[at])
	}
	return s.byAddress[at]
}

func (s *effects) change(at string, from, to EffectState) {
	if effect := s.byAddress[at]; effect != nil && effect.State == from {
		effect.State = to
	}
}

func (s *effects) changeAll(from, to EffectState) {
	for _, effect := range s.all {
		s.change(effect.Address, from, to)
	}
}

func (s *effects) list() (list []Effect) {
	for _, effect := range s.all {
		if effect.State != "" {
			list = append(list, effect.Effect)
		}
	}
	return list
}
