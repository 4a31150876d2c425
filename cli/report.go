package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/model"
)

// report prints where a run stands, and sets the exit code by it.
func (out *printer) report(res host.Result) { out.reportShown(res, false) }

// reportShown is report for a run whose data a server may have withheld.
func (out *printer) reportShown(res host.Result, withheld bool) {
	out.judge(res.Info)
	if out.json {
		out.printJSON(struct {
			host.Result
			Withheld bool `json:"withheld,omitempty"`
		}{res, withheld})
	} else {
		out.printBlock(out.describeShown(res.Info, withheld))
	}
}

const withheldText = "(withheld)"

func (out *printer) describeShown(info *reins.Info, withheld bool) string {
	if !withheld {
		return out.describeRun(info)
	}
	marked := *info
	marked.Summary = withheldText
	return out.describeRun(&marked) + "\n  The run's data is withheld: only auditors and the operator who started it see it."
}

func (out *printer) warnIfOffline(res *reins.Info) {
	if res.Model == model.Offline.Name() {
		out.sayOnce("model: offline. No language model is used; plain code stands in for it.")
	}
}

// judge sets the exit code by where a run stands.
func (out *printer) judge(res *reins.Info) {
	out.warnIfOffline(res)
	switch {
	case res.Status == reins.Done && res.Negative:
		out.raise(exitNegative)
	case res.Status == reins.Failed || res.Status == reins.Cancelled:
		out.raise(exitFailed)
	case res.Status != reins.Done || res.Next != "":
		out.raise(exitWaiting)
	}
}

func (out *printer) describeRun(info *reins.Info) string {
	parts := []string{fmt.Sprintf("%s run %s: %s", info.Flow, info.Run, kit.State(info))}
	if info.Erased {
		return parts[0] + "\n  It has been erased."
	}
	if note := host.ForkNote(info); note != "" {
		parts = append(parts, indent(note))
	}
	switch info.Status {
	case reins.Done:
		result := readable(info.Summary, info.Output)
		if info.Next != "" {
			result = fmt.Sprintf("It goes on as run %s. \"%s state %s\" names the newest run of the series.", info.Next, out.command(), info.Run)
		}
		parts = append(parts, indent(result))
	case reins.Running, reins.Waiting:
		if info.Delay != nil {
			parts = append(parts, indent("It is delayed by "+info.Delay.Error()))
		}
		if len(info.Requests)+len(info.Waits)+len(info.Children) == 0 || info.Status == reins.Running {
			parts = append(parts, indent(out.whatContinues(info)))
		}
	case reins.Parked:
		parts = append(parts, indent(info.Err.Error()), indent(out.wayOn(info)))
	default:
		parts = append(parts, indent(info.Err.Error()))
		if len(info.Effects) > 0 && !host.IsStubbedFork(info) {
			parts = append(parts, indent("These took effect all the same: "+clip.Line(strings.Join(info.Effects, ", "), 1000)))
		}
		if info.Status == reins.Failed {
			parts = append(parts, indent(fmt.Sprintf("Next: %s retry %s, which continues from the step that failed", out.command(), info.Run)))
		}
	}
	if info.Spend.Turns > 0 || info.Spend.Unpriced > 0 {
		parts = append(parts, indent(fmt.Sprintf("%-10s %s", "spent", describeSpend(info.Spend))))
	}
	for _, p := range info.Requests {
		parts = append(parts, indent(out.describePending(p)))
	}
	for _, awaited := range out.describeAwaited(info, new(mostAwaited)) {
		parts = append(parts, indent(awaited))
	}
	if info.Parent != "" {
		parts = append(parts, indent(fmt.Sprintf("It is a child of run %s, and \"%s show %[1]s\" says where that stands.", info.Parent, out.command())))
	}
	return strings.Join(parts, "\n")
}

// whatContinues says how a run that needs nobody's answer goes on.
func (out *printer) whatContinues(info *reins.Info) string {
	switch {
	case info.Queued:
		return "It is queued, and goes on when a worker has room."
	case info.Status == reins.Running:
		return fmt.Sprintf("Another process is advancing it, or it was cut off and \"%s resume %s\" continues it.", out.command(), info.Run)
	case info.Delay != nil && out.onServer:
		return "The server continues it."
	case info.Delay != nil:
		return fmt.Sprintf("A server continues it, or \"%s resume %s\" does.", out.command(), info.Run)
	case info.Wake.IsZero():
		return "It has no work to do until what it waits for comes."
	case out.onServer:
		return fmt.Sprintf("The server continues it by %s.", clock(info.Wake))
	}
	return fmt.Sprintf("It has work to do by %s; \"%s resume\" then continues it.", clock(info.Wake), out.name)
}

// wayOn gives the commands that a parked run can take.
func (out *printer) wayOn(info *reins.Info) string {
	resolve := fmt.Sprintf("%s resolve %s ", out.command(), info.Run)
	resume := fmt.Sprintf("%s resume %s, or ", out.command(), info.Run)
	switch info.Err.Code {
	case reins.ErrInDoubt, reins.ErrUndoFailed:
		return "Next: " + resolve + "--done | --retry | --fail"
	case reins.ErrStale, reins.ErrRestored:
		return "Next: " + resolve + "--retry | --fail"
	case reins.ErrFlowChanged, reins.ErrTypeChanged:
		return fmt.Sprintf("Next: %s migrate %s, or %s%s--fail", out.command(), info.Run, resume, resolve)
	case reins.ErrSetupChanged:
		return "Next: " + resume + resolve + "--retry | --fail"
	default:
		return "Next: " + resume + resolve + "--fail"
	}
}

func (out *printer) describePending(p reins.Pending) string {
	next := fmt.Sprintf("Next: %[1]s approve %[2]s, or %[1]s reject %[2]s", out.command(), p.ID)
	if p.Schema != nil {
		next = fmt.Sprintf("Next: %s answer %s FILE, with a value that fits %s", out.command(), p.ID, p.Schema)
	}
	return describeEvidence(p) + next
}

// describeEvidence gives lines on what a request asks, and of whom.
func describeEvidence(p reins.Pending) string {
	head := p.Address
	if p.Role != "" {
		head += " by " + p.Role
	}
	if p.Digest == "" { // which every request has, unless it is withheld
		p.Summary = "The evidence is withheld: only auditors and those who may decide see it."
	}
	return fmt.Sprintf("%s is due before %s\n%s\n%s", head, clock(p.Deadline), indent(readable(p.Summary, p.Evidence)), describeNeeds(p))
}

// describeNeeds gives lines on who may decide, if not just anyone.
func describeNeeds(p reins.Pending) string {
	if len(p.Needs) == 0 {
		return ""
	}
	text := fmt.Sprintf("It needs %s with a token for the role %s", words.Plural(p.People(), "approver"), cmp.Or(p.Role, reins.DefaultRole))
	for _, n := range p.Needs {
		if len(n.Approvers) > 0 {
			text += ", among " + strings.Join(n.Approvers, ", ")
		}
	}
	if slices.ContainsFunc(p.Needs, func(n reins.Need) bool { return n.NotRequester }) {
		text += ", and not the requester"
	}
	for _, d := range p.Approvals {
		text += ".\n" + words.OneLine("Approved"+byWhom(&d))
	}
	if p.Digest != "" {
		text += ".\nThe evidence has the digest " + p.Digest
	}
	return text + ".\n"
}

// readable shows a value by its own summary, or else as JSON.
func readable(summary string, value json.RawMessage) string {
	if summary != "" {
		return summary
	}
	const limit = 16 << 10
	var text bytes.Buffer
	if len(value) > limit || json.Indent(&text, value, "", "  ") != nil {
		return clip.Line(string(value), limit) + "\n(--json gives the whole value)"
	}
	return text.String()
}
