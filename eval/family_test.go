package eval_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/eval"
)

const replies reins.Mailbox[note] = "reply"

// inbox waits for a reply, has the desk deal with it in a child run, and renews itself.
func inbox(t *testing.T) eval.Subject {
	s := desk(t)
	child := reins.Child(s.Flow.(*reins.Flow[note, note]), reins.ChildOptions{})
	s.Flow = reins.Must(reins.Build("inbox", 1, func(in reins.Wire[note], end *reins.Ends[note]) {
		received, expired := reins.Wait(in, "due", replies, reins.Match[note]{Key: func(note) string { return "k" }})
		end.AddNegative("silent", expired)
		ended := reins.Then(reins.Derive(received, func(r reins.Received[note, note]) (note, error) { return r.Event, nil }), child)
		reins.Renew(in, "next", reins.Derive(ended, func(e reins.Ended[note]) (note, error) { return e.Output, nil }))
	}))
	return s
}

func TestACaseSuppliesEventsAndReachesIntoChildren(t *testing.T) {
	const pay = `"events": {"due": {"name": "", "text": "pay"}}, `
	for rest, reason := range map[string]string{
		`"expect": {"outcome": "waiting:due"}`:                                                               "",
		`"expect": {"outcome": "next"}`:                                                                      "the outcome is waiting:due, not next",
		`"expire": ["due"], "expect": {"outcome": "silent"}`:                                                 "",
		pay + `"expect": {"outcome": "waiting:pay", "tools": ["pay"]}`:                                       "",
		pay + `"answers": {"pay": true}, "expect": {"outcome": "next", "fields": {"name": "Keiko Adeyemi"}}`: "",
		pay + `"stand_ins": {"clerk": {"error": "no"}}, "expect": {"outcome": "failed:step_failed"}`:         "",
	} {
		r := run(t, inbox(t), eval.Options{Repeats: 1, Threshold: 1}, "hello", rest)
		if got := strings.Join(r.Cases[0].Reasons(), "; "); got != reason {
			t.Errorf("%s: got %q, want %q", rest, got, reason)
		}
		if strings.Contains(rest, "answers") && r.Calls != 2 {
			t.Errorf("the report counts %d of the child's 2 model calls", r.Calls)
		}
	}
}

func TestACaseThatCannotRunSaysWhy(t *testing.T) {
	forever := reins.Must(reins.Build("forever", 1, func(in reins.Wire[note], _ *reins.Ends[note]) { reins.Renew(in, "again", in) }))
	parent := reins.Must(reins.Build("parent", 1, func(in reins.Wire[note], end *reins.Ends[reins.Ended[note]]) {
		end.Add("next", reins.Then(in, reins.Child(forever, reins.ChildOptions{})))
	}))
	for _, c := range []struct {
		subject    eval.Subject
		rest, want string
	}{
		{inbox(t), `"events": {"deu": {}}`, `no wait "deu"; it has due`},
		{inbox(t), `"events": {"due": 5}`, `the payload does not fit the event "reply"`},
		{inbox(t), `"events": {"due": 5}, "expire": ["due"]`, "keep one"},
		{eval.Subject{Flow: parent}, `"note": ""`, `"forever" has renewed itself 100 times`},
	} {
		cases, err := eval.ParseCases("cases", []byte(`{"name": "a", "input": `+aNote+`, "expect": {"outcome": "next"}, `+c.rest+`}`))
		if err == nil {
			_, err = eval.Run(t.Context(), c.subject, cases, eval.Options{Repeats: 1})
		}
		if err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.rest, err, c.want)
		}
	}
}
