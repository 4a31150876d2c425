package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// startOf returns how a flow's runs are started. A start with an id may be answered
// with another run that has the same work. The id is then bound to that run for good,
// so that a repeated start does not do the work because the other run was later refused.
func (s *Server) startOf(flow Flow) startFunc {
	start := flow.Start
	if start == nil {
		start = s.defaultStart(flow)
	}
	return func(ctx context.Context, sub Submission, stored func(string, bool)) (*reins.Info, bool, error) {
		id := sub.Options.ID
		if id == "" || sub.Options.Again || sub.Options.Message != nil { // An event must be stored whichever run answers.
			return start(ctx, sub, stored)
		}
		name := "stands for " + hex.EncodeToString(s.journal.Name(ctx, "id", id))
		input := s.journal.Digest("input", sub.Flow, string(sub.Input))
		if thread := sub.Options.Thread; thread != "" {
			input = s.journal.Digest("turn", thread, string(input))
		}
		if info, err := s.boundRun(ctx, id, name, input); info != nil || err != nil {
			return info, true, err
		}
		var bindErr error
		bind := func(run string, existing bool) {
			if run != id {
				_, bindErr = s.journal.Store().Constant(context.WithoutCancel(ctx), name, append(bytes.Clone(input), run...))
			}
			if bindErr == nil {
				stored(run, existing)
			}
		}
		info, existing, err := start(ctx, sub, bind)
		if err == nil {
			bind(info.Run, existing)
		}
		return info, existing, cmp.Or(err, bindErr)
	}
}

// boundRun returns the run that an id is bound to, unless a run has that id itself.
func (s *Server) boundRun(ctx context.Context, id, name string, input []byte) (*reins.Info, error) {
	known, err := s.journal.Store().Constant(ctx, name, nil)
	if known == nil || err != nil {
		return nil, err
	}
	if _, err := s.journal.Store().Run(ctx, id); !errors.Is(err, journal.ErrNotFound) {
		return nil, err
	}
	run, same := bytes.CutPrefix(known, input)
	if !same {
		return nil, reins.Errorf(reins.ErrIDTaken, "that id or key has been used with another flow or input")
	}
	return s.infoOf(ctx, string(run))
}
