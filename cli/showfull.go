package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/internal/address"
	"github.com/reins/reins/internal/runview"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/model"
)

// instant spells a time as exactly as it is stored.
func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000000Z")
}

// printFull prints all that a run recorded.
func (out *printer) printFull(r *audit.Report) {
	rebuilt := map[string]bool{}
	for _, c := range r.Calls {
		rebuilt[c.Address] = true
	}
	if len(r.History) > 0 {
		out.printBlock("History:")
	}
	said := 0
	for _, e := range r.History {
		if e.Kind == reins.Said { // A streamed reply has one for every few words, and is whole under Calls.
			said++
			continue
		}
		if rebuilt[e.Address] && (e.Kind == reins.CallStarted || e.Kind == reins.CallFinished) {
			e.Value = nil // it is under Calls
		}
		out.printf("%s", describeEvent(e))
	}
	if said > 0 {
		out.printf("  This leaves out %s of the kind said, which hold the conversation in pieces; --json has them.", words.Plural(said, "event"))
	}
	if len(r.Queued) > 0 {
		var s sheet
		for _, q := range r.Queued {
			s.exact(string(q.Kind), fmt.Sprintf("%s %s %s", instant(q.Time), q.Request, q.Value))
		}
		out.printBlock("Sent, and not yet journaled:" + s.String())
	}
	if r.CallsProblem != "" {
		out.printBlock("The prompts cannot be rebuilt, so the history gives each call as it is stored: " + words.OneLine(r.CallsProblem))
	}
	if len(r.Calls) > 0 {
		out.printBlock("Calls:")
	}
	latest := map[string]int{} // the number of each step's latest call to a model
	for i, c := range r.Calls {
		step := address.Owner(c.Address)
		out.printf("%s", describeCall(r.Calls, i+1, latest[step]))
		if c.Request != nil {
			latest[step] = i + 1
		}
	}
	out.printBlock(describeChain(r))
}

func describeEvent(e audit.Event) string {
	s := sheet{margin: "    "}
	s.row("request", e.Request)
	s.exact("key", e.Key)
	s.exact("event id", e.Message)
	s.row("parent", e.Parent)
	s.row("child", e.Child)
	s.row("previous", e.Previous)
	s.row("next", e.Next)
	if e.Version > 0 {
		s.row("version", fmt.Sprint(e.Version))
	}
	s.row("role", e.Role)
	s.detail("needs", e.Needs)
	s.row("until", instant(e.Until))
	if d := e.Decision; d != nil {
		s.row("by", whom(&reins.Decision{By: d.By, Account: d.Account, Authenticated: d.Authenticated}))
		s.row("roles", strings.Join(d.Roles, ", "))
		s.exact("reason", d.Reason)
		s.row("saw", d.Saw)
	}
	s.failure(e.Err)
	if e.Retries > 0 {
		s.row("retries", fmt.Sprint(e.Retries))
	}
	s.row("model", e.Model)
	s.detail("bindings", e.Bindings)
	s.detail("budget", e.Budget)
	s.detail("spend", e.Spend)
	s.exact("summary", e.Summary)
	s.exact("schema", string(e.Schema))
	names := map[reins.EventKind]string{
		reins.RunStarted: "input", reins.CallStarted: "input", reins.StepFinished: "result", reins.CallFinished: "result",
		reins.RequestOpened: "evidence", reins.RequestClosed: "answer", reins.RunDone: "output",
		reins.EventReceived: "payload", reins.EventRefused: "payload", reins.Published: "state",
	}
	s.exact(cmp.Or(names[e.Kind], "value"), string(e.Value))
	return fmt.Sprintf("  %-3d %s  %s%s", e.Index, instant(e.Time), words.OneLine(e.Address+" "+string(e.Kind)+" "+e.Name), &s)
}

// describeCall takes the numbers, from 1, of a call and of one whose prompt need
// not be repeated, or 0.
func describeCall(calls []audit.Call, number, before int) string {
	c, s := calls[number-1], sheet{margin: "    "}
	s.row("model", c.Model)
	if c.PromptDigest != "" {
		s.row("prompt", cmp.Or(c.Prompt, "inline")+", SHA-256 "+c.PromptDigest)
	}
	s.row("tool", c.Tool)
	s.exact("arguments", string(c.Arguments))
	if q := c.Request; q != nil {
		shared := 0
		if before > 0 {
			shared = sharedMessages(*calls[before-1].Request, *q)
		}
		if shared > 0 {
			s.row("as before", fmt.Sprintf("the instructions, tools, schema and first %s of call %d", words.Plural(shared, "message"), before))
		} else {
			s.exact("system", q.System)
			for _, tool := range q.Tools {
				s.detail("offered", tool)
			}
			s.detail("schema", q.Output)
		}
		if q.MaxTokens > 0 {
			s.row("max tokens", fmt.Sprint(q.MaxTokens))
		}
		s.row("effort", string(q.Effort))
		if q.Temperature != nil {
			s.row("temperature", fmt.Sprint(*q.Temperature))
		}
		if c.Earlier > 0 {
			s.row("earlier", fmt.Sprintf("the prompt began with %s of earlier turns, SHA-256 %s", words.Plural(c.Earlier, "message"), c.EarlierDigest))
		}
		for _, m := range q.Messages[shared:] {
			s.message(m)
		}
	}
	s.exact("response", string(c.Response))
	s.failure(c.Err)
	if c.Response == nil && c.Err == nil {
		s.row("response", "none: it was cut off, or is in progress")
	}
	s.row("hash", c.Hash.String())
	return fmt.Sprintf("  %-3d %s%s", number, words.OneLine(c.Address), &s)
}

// sharedMessages counts the messages that two requests begin with, if the rest of them is the same.
func sharedMessages(a, b model.Request) int {
	if a.System != b.System || !reflect.DeepEqual(a.Tools, b.Tools) || !reflect.DeepEqual(a.Output, b.Output) {
		return 0
	}
	return runview.SharedMessages(a.Messages, b.Messages)
}

func (s *sheet) message(m model.Message) {
	for _, result := range m.Results {
		name := "tool result"
		if result.IsError {
			name = "tool error"
		}
		s.exact(name, result.CallID+": "+result.Text)
	}
	s.exact(string(m.Role), m.Text)
	for _, file := range slices.Concat(m.Images, m.Documents) {
		s.row("file", fmt.Sprintf("%s, %s, SHA-256 %x", words.OneLine(cmp.Or(file.Name, file.MediaType, "unnamed")), words.Plural(len(file.Data), "byte"), sha256.Sum256(file.Data)))
	}
	for _, call := range m.Calls {
		s.exact("tool call", call.ID+": "+call.Name+" "+call.Arguments)
	}
	s.detail("native", m.Native)
}

func describeChain(r *audit.Report) string {
	var s sheet
	for _, record := range r.Records {
		s.row(fmt.Sprint("record ", record.Seq), fmt.Sprintf("%s, %s", record.Hash, words.Plural(record.Size, "byte")))
	}
	s.row("signature", cmp.Or(r.Signature.String(), "none: a head is signed when its run pauses or ends"))
	s.row("public key", r.Key.String())
	return "Hashes:" + s.String()
}
