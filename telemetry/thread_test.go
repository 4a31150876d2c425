package telemetry_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
)

func TestATurnsSpansNameItsThreadByIDAlone(t *testing.T) {
	answer := reins.Func("answer", func(ctx context.Context, message string) (string, error) { return "", chat.Say(ctx, message, canary) })
	s := newSite(func(in reins.Wire[string], end *reins.Ends[string]) { end.Add("done", reins.Then(in, answer)) })
	ctx, e := s.boot(nobody)
	must(s.flow.Run(ctx, e, canary, &reins.RunOptions{Thread: canary}))
	id := must(e.Thread(ctx, canary)).ID
	same(t, s.tree(t, "gen_ai.conversation.id"), "invoke_workflow desk id="+id+"\n  step answer id="+id)
	if all := s.everything(); strings.Contains(all, canary) {
		t.Errorf("the thread's name or text was exported:\n%s", all)
	}
}
