package telemetry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/reins/reins"
)

func TestWaitsMigrationsChildrenAndSuccessorsAreTraced(t *testing.T) {
	const replies reins.Mailbox[string] = "reply"
	filing := must(reins.Build("filing", 1, func(in reins.Wire[string], end *reins.Ends[string]) {
		end.Add("filed", reins.Then(in, reins.Func("file", pass)))
	}))
	wiring := func(in reins.Wire[string], end *reins.Ends[string]) {
		received, expired := reins.Wait(in, "due", replies, reins.Match[string]{Key: func(string) string { return canary }})
		end.Add("silent", expired)
		reply := reins.Derive(reins.Finalize(received, "heard"), func(r reins.Received[string, string]) (string, error) { return r.Event, nil })
		filed := reins.Then(reply, reins.Child(filing, reins.ChildOptions{}))
		reins.Renew(in, "next", reins.Derive(filed, func(e reins.Ended[string]) (string, error) { return e.Output, nil }))
	}
	s := newSite(wiring)
	s.start(caller(1, trace.FlagsSampled))
	s.flow = must(reins.Build("desk", 2, wiring))
	ctx, e := s.boot(nobody)
	must(e.Migrate(ctx, "r1", reins.Migration{To: s.flow, By: reins.Decision{By: canary}}))
	ctx, e = s.boot(caller(2, trace.FlagsSampled))
	must(replies.Send(ctx, e, canary, canary, canary))
	must(e.Cancel(ctx, "r1", reins.Decision{By: canary}))

	first := s.spans.Ended()[slices.IndexFunc(s.spans.Ended(), func(span sdktrace.ReadOnlySpan) bool {
		return span.Name() == "invoke_workflow desk" && span.Parent().SpanID() == trace.SpanID{1}
	})]
	var lines []string
	for _, span := range s.spans.Ended() {
		line := span.Name()
		for _, a := range span.Attributes() {
			switch a.Key {
			case "reins.run.child", "reins.run.next":
				line += " " + string(a.Key)
			case "reins.run.parent", "reins.run.previous", "reins.arm", "reins.event.name", "reins.flow.version", "reins.stopped", "reins.interrupted":
				line += fmt.Sprint(" ", a.Key, "=", a.Value.AsInterface())
			}
		}
		for _, link := range span.Links() {
			if link.SpanContext.Equal(first.SpanContext()) {
				line += " -> the first run"
			} else if link.SpanContext.SpanID() == (trace.SpanID{2}) {
				line += " -> the sender"
			}
		}
		lines = append(lines, strings.ReplaceAll(line, "reins.", ""))
	}
	slices.Sort(lines)
	same(t, strings.Join(lines, "\n"), `
await due event.name=reply arm=received -> the sender
await due stopped=true event.name=reply
cancel -> the sender
finalize heard
invoke_workflow desk run.next
invoke_workflow desk run.previous=r1 -> the first run
invoke_workflow filing run.parent=r1 -> the first run
migrate flow.version=2
step file
step filing run.child`)
	if all := s.everything() + s.metrics(); strings.Contains(all, canary) {
		t.Errorf("a key, id or payload was exported:\n%s", all)
	}
}
