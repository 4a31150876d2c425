package chat_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/reins/reins"
	"github.com/reins/reins/agent"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/model"
	"github.com/reins/reins/pii"
	"github.com/reins/reins/reinstest"
)

var longReply = strings.TrimSpace(strings.Repeat("Grüße, 世界. ", 50))

func TestASlowReaderOnAnotherNodeGetsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, flowOf(assistant().Step("agent")), streaming("\n"+longReply+"\n", 4, 20*time.Millisecond))
		began := time.Now()
		started := d.start("a")
		d.restart()
		var parts []chat.Part
		for p, err := range chat.Stream(d.ctx, d.engine, started.ID, chat.Watch{}) {
			check(t, err)
			if p.Kind == chat.Text && shown(parts) == "" && p.Text == longReply {
				t.Errorf("the reply came in one piece")
			}
			parts = append(parts, p)
			equal(t, "the index", p.Index, len(parts))
			time.Sleep(time.Second)
		}
		equal(t, "the reply", shown(parts), longReply)
		equal(t, "the parts", kinds(parts), "running heard text done")
		info, err := started.Info(d.ctx)
		check(t, err)
		if took := info.Updated.Sub(began); took > 3*time.Second {
			t.Errorf("the reader slowed the run to %v", took)
		}
		for after := range len(parts) {
			equal(t, "the parts after reconnecting", d.parts(started.ID, chat.Watch{After: after}), parts[after:])
		}
		equal(t, "the turn's count of parts", d.read("t")[0].Parts, len(parts))
	})
}

// cutOff streams some text, and then fails in a way that is retried.
func cutOff(text string) reinstest.Reply {
	return func(ctx context.Context, req model.Request) (model.Response, error) {
		_, err := streaming(text, 3, 200*time.Millisecond)(ctx, req)
		return model.Response{}, errors.Join(err, &model.Error{Code: model.CodeUnavailable, Retryable: true})
	}
}

func TestAReaderIsToldOfReplacedText(t *testing.T) {
	validated := assistant()
	validated.Validate = func(_, out string) error {
		if out == "a wrong start" {
			return errors.New("no")
		}
		return nil
	}
	for name, tc := range map[string]struct {
		agent textAgent
		first reinstest.Reply
	}{
		"a retry":  {assistant(), cutOff("a wrong start")},
		"a repair": {validated, streaming("a wrong start", 3, time.Second)},
	} {
		inBubble(t, name, func(t *testing.T) {
			d := newDesk(t, flowOf(tc.agent.Step("agent")), reinstest.Script(tc.first, streaming("right", 2, time.Second), reinstest.Text("ok")).Generate)
			chunks := make(chan agent.Chunk, 99)
			result, err := d.flow.Run(agent.StreamTo(d.ctx, chunks), d.engine, "a", &reins.RunOptions{Thread: "t"})
			check(t, err)
			parts := d.parts(result.Run, chat.Watch{})
			contains(t, "the parts", kinds(parts), "text replaced")
			equal(t, "the reply", shown(parts), "right")
			close(chunks)
			equal(t, "the channel's reply", joined(chunks, 0), "right")
			d.say("b")
			equal(t, "the next request", d.model.last(), "u: a\na: right\nu: b")
		})
	}
}

func joined(chunks <-chan agent.Chunk, pause time.Duration) (text string) {
	for c := range chunks {
		if c.Replaces {
			text = ""
		}
		text += c.Text
		time.Sleep(pause)
	}
	return text
}

func TestASlowReaderOfAChannelGetsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := assistant()
		a.Model = reinstest.Always(streaming(longReply, 4, time.Millisecond))
		chunks, text := make(chan agent.Chunk), make(chan string)
		go func() { text <- joined(chunks, 50*time.Millisecond) }()
		_, err := flowOf(a.Step("agent")).Run(agent.StreamTo(t.Context(), chunks), nil, "a", nil)
		check(t, err)
		close(chunks)
		equal(t, "the reply", <-text, longReply)
	})
}

func TestOnlyAGuardOfTheOutputHoldsTextBack(t *testing.T) {
	censor := func(_ context.Context, p agent.Passage) (string, error) {
		return strings.ReplaceAll(p.Text, "rude", "kind"), nil
	}
	for name, tc := range map[string]struct {
		guard  agent.Guard
		pieces int
		want   string
	}{
		"the input":    {agent.At(censor, agent.Input, agent.ToolResult), 4, "a rude word"},
		"the screen":   {agent.Screen(agent.Input), 4, "a rude word"},
		"the output":   {agent.At(censor, agent.Output), 1, "a kind word"},
		"at any stage": {censor, 1, "a kind word"},
	} {
		inBubble(t, name, func(t *testing.T) {
			a := assistant()
			a.Guards = []agent.Guard{tc.guard}
			d := newDesk(t, flowOf(a.Step("agent")), streaming("a rude word", 3, time.Second))
			parts := d.parts(d.say("a").Run, chat.Watch{})
			equal(t, "the parts", kinds(parts), "running heard text done")
			equal(t, "the pieces", len(parts)-3, tc.pieces)
			equal(t, "the reply", shown(parts), tc.want)
		})
	}
}

func TestOnlyTheThreadsAgentIsHeardUnlessAllAreAskedFor(t *testing.T) {
	drafter := assistant()
	drafter.History = ""
	d := newDesk(t, flowOf(drafter.Step("draft"), assistant().Step("agent")), clerk)
	equal(t, "the reply", shown(d.parts(d.say("a").Run, chat.Watch{})), "re re a")

	result, err := d.flow.Run(d.ctx, d.engine, "b", &reins.RunOptions{Thread: "t", Stream: true})
	check(t, err)
	parts := d.parts(result.Run, chat.Watch{})
	equal(t, "the draft", parts[1], chat.Part{Index: 2, Kind: chat.Text, Message: "draft#m/0", Address: "draft", Aside: true, Text: "re b"})
	d.say("c")
	equal(t, "the request", d.model.last(), "u: re a\na: re re a\nu: re b\na: re re b\nu: re c")
}

func TestAStreamStaysForTheEndOnlyIfAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, flowOf(assistant(new(till).gatedTool()).Step("agent")), clerk)
		waiting := d.say("refund A1")
		before := d.parts(waiting.Run, chat.Watch{})
		equal(t, "the request", *before[len(before)-2].Request, waiting.Requests[0])
		time.AfterFunc(time.Hour, func() { _, _ = d.engine.Reject(d.ctx, waiting.Requests[0].ID, reins.Decision{By: "lead"}) })
		rest := d.parts(waiting.Run, chat.Watch{After: len(before), ToEnd: true})
		equal(t, "the rest", kinds(rest), "running decided answered text done")
		equal(t, "the decision", rest[1].Text, "refused")
		equal(t, "the effects", d.read("t")[0].Effects, nil)
	})
}

func maskedAssistant(tools ...agent.Tool) textAgent {
	a := assistant(tools...)
	a.Mask = func(string) agent.Masker { return pii.Detector{}.Masker(nil) }
	return a
}

func TestValuesAreRestoredHoweverAReplyIsSplit(t *testing.T) {
	const message = "I am jane@example.com, on +44 20 7946 0958."
	words := map[string]string{
		"[EMAIL_1]": "jane@example.com", `\[EMAIL_1\]`: "jane@example.com", "EMAIL_1": "jane@example.com", "[phone 1]": "+44 20 7946 0958",
		"{{PHONE_1}}": "+44 20 7946 0958", "[your order](x)": "[your order](x)", "a[0]": "a[0]", "世界": "世界", "snake_case": "snake_case", "[": "[",
	}
	rapid.Check(t, func(t *rapid.T) {
		var reply, want []string
		for _, word := range rapid.SliceOfN(rapid.SampledFrom(sortedKeys(words)), 1, 8).Draw(t, "words") {
			reply, want = append(reply, word+","), append(want, words[word]+",")
		}
		size := rapid.IntRange(1, 12).Draw(t, "size")
		rapid.SyncTest(t, func(t *rapid.T) {
			d := newDesk(t, flowOf(maskedAssistant().Step("agent")), streaming(strings.Join(reply, " "), size, time.Second))
			parts := d.parts(d.say(message).Run, chat.Watch{})
			equal(t, "the parts", kinds(parts), "running heard text done")
			equal(t, "the reply", shown(parts), strings.Join(want, " "))
			lacks(t, "the request", d.model.last(), "jane", "7946")
		})
	})
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }
