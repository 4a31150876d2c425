package server

import (
	"context"
	"errors"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/inflight"
	"github.com/reins/reins/internal/sibling"
)

// Accept is [Server.Start] for work that nobody will send again, such as a
// webhook's. It returns the run's id as soon as the run is on disk. If the server
// is overloaded or stopping, the run is stored and left to be resumed in its turn.
func (s *Server) Accept(ctx context.Context, sub Submission) (run string, existing bool, _ error) {
	ctx, halt := context.WithCancel(context.WithoutCancel(ctx))
	defer halt()
	info, existing, err := s.Start(ctx, sub, 0)
	if errors.Is(err, ErrOverloaded) || errors.Is(err, ErrStopping) {
		flow, _ := s.flow(sub.Flow) // Start has found it
		var stored string
		var earlier bool
		info, existing, err = s.startOf(flow)(ctx, sub, func(run string, existing bool) {
			stored, earlier = run, existing
			halt()
		})
		if stored != "" {
			return stored, earlier, nil
		}
	}
	if err != nil {
		return "", false, err
	}
	return info.Run, existing, nil
}

// AcceptEvent is [reins.Engine.Send] for an event that nobody will send again. It returns
// as soon as the event is on disk, and stores it even if the server is stopping.
func (s *Server) AcceptEvent(ctx context.Context, m reins.Message) error {
	hold := s.memory.Open(inflight.Deciding, anonymous)
	defer hold.Release()
	ctx, halt := context.WithCancel(inflight.With(context.WithoutCancel(ctx), hold))
	defer halt()
	// A failure after the event is stored is not the sender's, so send only logs that.
	send := func(ctx context.Context, onStored func()) error {
		stored := false
		options := sibling.Options{OnStored: func() {
			stored = true
			onStored()
		}}
		_, err := reins.Internal(sibling.Key{}).WithOptions(s.engine, options).Send(ctx, m)
		if !stored {
			return err
		}
		if ctx.Err() == nil {
			s.logError("the run of an event was cut off", err)
		}
		return nil
	}
	j, err := s.jobs.start(ctx, func(ctx context.Context, j *job) (*reins.Info, error) {
		return nil, send(ctx, func() { j.markStored("", false) })
	})
	if err != nil { // The server is stopping, so the event's run is left for the next one.
		return send(ctx, halt)
	}
	defer s.jobs.abandon(j, receiptGrace)
	select {
	case <-j.stored:
		return nil
	case <-j.done:
		return j.err
	}
}
