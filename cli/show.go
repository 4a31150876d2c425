package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/audit"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/words"
)

func (a *app) showCommand() *cobra.Command {
	var full bool
	var key string
	cmd := &cobra.Command{
		Use:   "show RUN|FILE",
		Short: "Show where a run stands and what it has done",
		Long: `Show where a run stands and what it has done. A FILE is a bundle from "export".

--full adds the input, every result, prompt, tool call, response and decision, and
the hashes. As text, control characters are replaced; --json keeps them.`,
		Example: a.examples("show RUN", "show RUN --full --json", "show run.bundle --full --key store.pub"),
		Args:    takes(1, 1),
	}
	cmd.Flags().BoolVar(&full, "full", false, "show all that was recorded")
	cmd.Flags().StringVar(&key, "key", "", keyUsage)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		pinned, err := pinnedKey(cmd, key)
		if err != nil {
			return err
		}
		if pinned == nil && !a.isBundle(ctx, args[0]) {
			r, withheld, err := a.account(ctx, args[0], full)
			if err != nil {
				return err
			}
			return a.show(r, full, withheld)
		}
		r, trusted, err := a.openBundle(ctx, args[0], pinned)
		if err != nil {
			return err
		}
		a.sayf("%s\n%s", describeContents(r.Contents), a.describeTrust(args[0], r.Bundle, trusted))
		return a.show(r, full, false)
	})
	return cmd
}

// account returns all that a run recorded or, if a server withholds that and it is not
// wanted in full, what the caller may see.
func (a *app) account(ctx context.Context, run string, full bool) (_ *audit.Report, withheld bool, _ error) {
	report, err := a.place().Account(ctx, run)
	if !full && a.remote != nil && errors.Is(err, reins.ErrForbidden) {
		report, withheld, err = a.remote.partialAccount(ctx, run)
	}
	return report, withheld, a.explain(ctx, run, err)
}

func (out *printer) show(r *audit.Report, full, withheld bool) error {
	switch {
	case out.json && full:
		return r.WriteJSON(resultWriter{out})
	case out.json:
		out.printJSON(struct {
			*reins.Info
			Contents  audit.Contents  `json:"contents"`
			ErasedAt  time.Time       `json:"erased_at,omitzero"`
			Held      bool            `json:"held,omitempty"`
			Act       *reins.Act      `json:"act,omitempty"`
			Decisions []audit.Event   `json:"decisions"`
			State     json.RawMessage `json:"state,omitempty"`
			Withheld  bool            `json:"withheld,omitempty"`
		}{r.Info, r.Contents, r.ErasedAt, r.Held, r.Act, r.Decisions, publishedState(r), withheld})
		return nil
	}
	out.printBlock(out.describeReport(r, withheld))
	if state := publishedState(r); state != nil {
		out.printBlock("State:\n" + indent(readable("", state)))
	}
	if r.Act == nil {
		out.printBlock(describeSetup(r))
	}
	switch {
	case full:
		out.printFull(r)
	case r.Act == nil && r.Contents == audit.Readable:
		var t timeline
		lines := []string{"History:"}
		for _, e := range r.History {
			if line := t.describe(e); line != "" {
				lines = append(lines, "  "+clock(e.Time)+"  "+line)
			}
		}
		out.printBlock(strings.Join(lines, "\n"))
		if r.Err != nil && r.Err.Stack != "" {
			out.printBlock("Stack:\n" + indent(r.Err.Stack))
		}
	}
	return nil
}

// publishedState returns what a run has last published, or nil if that is nothing or is withheld.
func publishedState(r *audit.Report) json.RawMessage {
	for _, e := range slices.Backward(r.History) {
		if e.Kind == reins.Published {
			return e.Value
		}
	}
	return nil
}

// A resultWriter is standard output, whose failures the printer reports.
type resultWriter struct{ out *printer }

func (w resultWriter) Write(p []byte) (int, error) {
	w.out.write(string(p))
	return len(p), nil
}

func (out *printer) describeReport(r *audit.Report, withheld bool) string {
	var s sheet
	title := words.OneLine(fmt.Sprintf("%s run %s: %s", r.Flow, r.Run, kit.State(r.Info)))
	switch {
	case r.Act != nil:
		s.row("time", clock(r.Act.Time))
		s.row("subject", r.Act.Subject)
		s.row("by", whom(&r.Act.By))
		return words.OneLine(fmt.Sprintf("act %s: %s %s", r.Run, r.Act.Kind, r.Act.Name)) + "\n  " + words.OneLine(r.Act.Summary) + s.String()
	case r.Contents == audit.Erased && r.ErasedAt.IsZero(): // a server tells only auditors when
		return title + "\n  It has been erased. Its chain and signature verify; what it recorded cannot be read."
	case r.Contents == audit.Erased:
		return fmt.Sprintf("%s\n  It was erased on %s. Its chain and signature verify; what it recorded cannot be read.", title, clock(r.ErasedAt))
	case r.Contents == audit.Sealed:
		return title + "\n  What it recorded cannot be read without its data key, which \"export --readable\" includes."
	}
	return out.describeShown(r.Info, withheld)
}

func describeSetup(r *audit.Report) string {
	var s sheet
	s.row("flow", fmt.Sprintf("%s, version %d", r.Flow, r.Version))
	s.row("tenant", r.Tenant)
	s.row("thread", r.Thread)
	s.row("parent", r.Parent)
	s.row("first run", r.First)
	s.row("previous run", r.Previous)
	s.row("next run", r.Next)
	s.row("model", r.Model)
	s.row("requester", whom(r.Requester))
	s.row("cost centre", r.Centre)
	if l := r.Latency; r.Contents == audit.Readable {
		s.row("latency", fmt.Sprintf("%s in all; agent loop %s; waiting for people %s",
			l.Total.Round(time.Millisecond), l.Agent.Round(time.Millisecond), l.Human.Round(time.Millisecond)))
	} else {
		s.row("started", clock(r.Created))
		s.row("updated", clock(r.Updated))
	}
	if r.Held {
		s.row("legal hold", "yes")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Bindings)) {
		s.row(name, r.Bindings[name])
	}
	return "Setup:" + s.String()
}

func whom(d *reins.Decision) string { return strings.TrimPrefix(byWhom(d), " by ") }

// A sheet is named values, a line each. It leaves out those that are empty.
type sheet struct {
	strings.Builder
	margin string
}

func (s *sheet) row(name, value string) { s.exact(name, words.OneLine(value)) }

// exact keeps a value's white space. A bar marks each further line, so that none
// can pose as a row.
func (s *sheet) exact(name, value string) {
	if value != "" {
		fmt.Fprintf(&s.Builder, "\n  %s%-12s %s", s.margin, words.OneLine(name), strings.ReplaceAll(value, "\n", "\n  "+s.margin+"           | "))
	}
}

func (s *sheet) failure(err *reins.Error) {
	if err != nil {
		s.exact("error", string(err.Code)+": "+err.Message)
		s.exact("stack", err.Stack)
	}
}

// detail adds a row of JSON, unless the value is empty.
func (s *sheet) detail(name string, value any) {
	if text, err := json.Marshal(value); err == nil && !slices.Contains([]string{"null", "{}", "[]"}, string(text)) {
		s.exact(name, string(text))
	}
}
