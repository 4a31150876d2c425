package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/model"
	"github.com/reins/reins/server/api"
)

// A turnView prints one turn of a chat. Replies go to standard output, and all else to standard error.
type turnView struct {
	*printer
	run   api.Run  // It is as it stood when it last paused.
	asked []string // These requests have been put to the person.

	seen    int      // It is the index of the last part that has been shown.
	ended   bool     // That part ended the turn.
	spoken  []string // These replies have text that has been shown and stands.
	writing string   // This reply's text has left a line open.
	delay   string   // It is the last reason for a delay that was shown.
}

// viewOfTurn returns the view of a turn that has been printed as it stands.
func viewOfTurn(out *printer, t chat.Turn) *turnView {
	v := &turnView{printer: out, run: api.Run{Info: reins.Info{Run: t.Run}}, seen: t.Parts}
	for _, m := range t.Messages {
		if m.Role == model.Assistant && !m.Aside && m.Text != "" {
			v.spoken = append(v.spoken, m.ID)
		}
	}
	return v
}

func (v *turnView) show(p chat.Part) {
	v.seen, v.ended = p.Index, p.Status.Ended()
	if v.json {
		v.printJSON(struct {
			Run string `json:"run"`
			chat.Part
		}{v.run.Run, p})
		return
	}
	if p.Aside {
		return
	}
	switch p.Kind {
	case chat.Replaced:
		if i := slices.Index(v.spoken, p.Message); i >= 0 {
			v.spoken = slices.Delete(v.spoken, i, i+1)
			v.note("that reply was taken back, and another takes its place")
		}
		v.addText(p)
	case chat.Text:
		v.addText(p)
	case chat.Called:
		v.note("calls %s %s", p.Call.Name, p.Call.Arguments)
	case chat.Answered:
		if p.Call.Failed {
			v.note("%s failed: %s", p.Call.Name, p.Call.Result)
		} else {
			v.note("%s gave %s", p.Call.Name, p.Call.Result)
		}
	case chat.Decided:
		v.note("%s: %s", p.Request.Name, p.Text)
	case chat.Status:
		isDelay := p.Err != nil && !p.Status.Ended() && p.Status != reins.Parked
		if isDelay && p.Err.Message != v.delay {
			v.delay = p.Err.Message
			v.note("waits: %s", v.delay)
		}
	default: // The user knows what they said, and a request is shown once the turn has paused.
	}
}

func (v *turnView) addText(p chat.Part) {
	if p.Text == "" {
		return
	}
	if v.writing != p.Message {
		v.endLine()
	}
	if !slices.Contains(v.spoken, p.Message) {
		v.spoken = append(v.spoken, p.Message)
	}
	v.writing = p.Message
	v.write(asText(p.Text))
}

func (v *turnView) endLine() {
	if v.writing != "" {
		v.writing = ""
		v.write("\n")
	}
}

// note prints a line about the turn, apart from its reply.
func (v *turnView) note(format string, args ...any) {
	if !v.json {
		v.endLine()
		v.sayf("  [%s]", clip.Line(fmt.Sprintf(format, args...), longestGlimpse))
	}
}

// showResult prints the output of a turn that is done, if it has said nothing, and an outcome that is news.
func (v *turnView) showResult() {
	if len(v.spoken) == 0 {
		v.printf("%s", textOrValue(v.run.Summary, v.run.Output))
	}
	if v.run.Negative || len(v.spoken) == 0 && v.run.Outcome != "done" {
		v.note("%s", kit.State(&v.run.Info))
	}
}

// countAsked returns how many of the turn's open requests have been put to the person.
func (v *turnView) countAsked() (n int) {
	for _, p := range v.run.Requests {
		if slices.Contains(v.asked, p.ID) {
			n++
		}
	}
	return n
}

// textOrValue is [readable], except that a text has no quotes.
func textOrValue(summary string, value json.RawMessage) string {
	var text string
	_ = json.Unmarshal(value, &text) // Any other value leaves it empty.
	return readable(cmp.Or(summary, text), value)
}
