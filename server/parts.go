package server

import (
	"cmp"
	"context"
	"iter"

	"github.com/danielgtaylor/huma/v2"

	"github.com/reins/reins/chat"
	"github.com/reins/reins/server/internal/metered"
	"github.com/reins/reins/server/internal/params"
)

func (s *Server) addParts(r registry) {
	add(r, get("/runs/{run}/parts", "follow-turn", view,
		"Stream what is said in a run, to those who may see its data; 204 means that it has ended and has no more"), s.parts,
		streams[chat.Part](r, "Server-sent events, each with its index as id and this as data. An event named end follows the last."))
}

// Parts is [chat.Stream] for a caller who may see the run's data. It ends with the same
// errors as [Caller.Events], and sets w.Until itself.
func (c Caller) Parts(ctx context.Context, run string, w chat.Watch) iter.Seq2[chat.Part, error] {
	ctx = c.within(ctx)
	return func(yield func(chat.Part, error) bool) {
		if _, err := c.followsData(ctx, run); err != nil {
			yield(chat.Part{}, err)
			return
		}
		c.parts(ctx, run, w)(yield)
	}
}

// followsData is [Caller.follows] for a stream that has nothing to show but data.
func (c Caller) followsData(ctx context.Context, run string) (followedRun, error) {
	if err := c.checkSeesData(); err != nil {
		return followedRun{}, err
	}
	info, err := c.server.engine.Get(ctx, run)
	if err != nil {
		return followedRun{}, err
	}
	if !c.maySee(info.Requester) {
		return followedRun{}, c.check(inspect)
	}
	return c.follows(info), nil
}

func (c Caller) parts(ctx context.Context, run string, w chat.Watch) iter.Seq2[chat.Part, error] {
	return func(yield func(chat.Part, error) bool) {
		ctx, stop := c.whileValid(ctx)
		defer stop()
		metered.Handled(ctx)
		stopping, ended := c.server.jobs.stopping, false
		// The parts that the caller has are passed over here, since one may say that the run has ended.
		for p, err := range chat.Stream(ctx, c.server.engine, run, chat.Watch{ToEnd: w.ToEnd, Until: stopping.Done()}) {
			if err := cmp.Or(context.Cause(ctx), err); err != nil {
				yield(chat.Part{}, err)
				return
			}
			ended = p.Status.Ended()
			if p.Index > w.After && !yield(p, nil) {
				return
			}
		}
		if !ended && stopping.Err() != nil {
			yield(chat.Part{}, ErrStopping)
		}
	}
}

func (s *Server) parts(ctx context.Context, c Caller, in *struct {
	params.OfRun
	params.Resuming
	ToEnd bool `query:"to_end" doc:"Stay with a run that waits for a person or an event, or is parked, until it ends"`
},
) (*huma.StreamResponse, error) {
	run, err := c.followsData(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	watch := chat.Watch{After: in.Index(), ToEnd: in.ToEnd}
	if run.ended && watch.After > 0 && isEmpty(c.parts(ctx, in.Run, watch)) {
		return noMoreEvents(), nil
	}
	return eventStream(ctx, "event: end\ndata: {}", func(p chat.Part) int { return p.Index }, func(ctx context.Context) iter.Seq2[chat.Part, error] {
		return c.parts(ctx, in.Run, watch)
	}), nil
}

func isEmpty(parts iter.Seq2[chat.Part, error]) bool {
	for range parts {
		return false
	}
	return true
}
