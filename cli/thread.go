package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/server/api"
)

func (a *app) threadsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "threads",
		Short:   "List threads, newest first",
		Example: a.examples("threads", "threads --limit 0 --json"),
		Args:    takes(0, 0),
	}
	p := paging(cmd, "thread")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error { return a.threads(ctx, p) })
	return cmd
}

func (a *app) threads(ctx context.Context, p *page) error {
	rows := [][]string{{"THREAD", "OWNER", "BEGUN", "UPDATED", "LATEST RUN", "TENANT"}}
	for t, err := range a.place().Threads(ctx, p.after) {
		if err != nil {
			return err
		}
		if !a.admit(p, t.ID) {
			break
		}
		if a.json {
			a.printJSON(t)
		} else {
			rows = append(rows, []string{listedName(t.Name), cmp.Or(t.Owner.By, t.Owner.Account, "-"), clock(t.Created), clock(t.Updated), cmp.Or(t.Latest, "-"), t.Tenant})
		}
	}
	switch {
	case a.json:
	case p.shown == 0:
		a.printf("No threads to list in %s.", a.place())
	default:
		a.printTable(withoutUnusedTenants(rows))
	}
	return nil
}

func (a *app) threadCommand() *cobra.Command {
	var turns chat.Page
	var branch api.Branch
	cmd := &cobra.Command{
		Use:   "thread NAME [--branch NEW [--at RUN]]",
		Short: "Read a thread, or branch it",
		Long: `Read a thread: each turn with its status, messages, tool calls, effects and the
requests that it waits for. With --json there is a line for each turn.

--branch begins a new thread with the same history, up to the newest turn or the
one that --at names. It undoes nothing: the effects of later turns stand.`,
		Example: a.examples("thread ida", "thread ida --limit 5 --json", "thread ida --branch ida-2 --at RUN"),
		Args:    takes(1, 1),
	}
	flags := cmd.Flags()
	flags.IntVar(&turns.Limit, "limit", 100, "the most turns to show, from the newest; 0 shows all")
	flags.StringVar(&turns.Before, "before", "", "show only the turns before this `run`")
	flags.StringVar(&branch.Name, "branch", "", "begin a thread of this `name` with the same history")
	flags.StringVar(&branch.Turn, "at", "", "with --branch, the last `run` to keep")
	a.deciding(cmd)
	_ = flags.MarkHidden("reason") // The flag exists, and a branch records none.
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if err := checkNotEmpty(flags, "branch", "at", "before"); err != nil {
			return err
		}
		switch {
		case turns.Limit < 0:
			return usagef("--limit must not be negative")
		case branch.Name != "":
			branch.Source = args[0]
			return a.branch(ctx, branch)
		case branch.Turn != "":
			return usagef("--at goes with --branch")
		}
		return a.printThread(ctx, args[0], turns)
	})
	return cmd
}

// explainThread says where a thread that is not found was sought. It returns any other error as it is.
func (a *app) explainThread(name string, err error) error {
	if !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	advice := ""
	if a.tenant == "" { // The list has every tenant's threads, but a name is sought in only one.
		advice = ", and a tenant's needs --tenant"
	}
	return fmt.Errorf("unknown thread %q: it is not %s; \"%s threads\" lists those that are%s", name, a.where(), a.command(), advice)
}

// stepsOnThread returns the paths of the steps that read a run's thread and add to it.
func stepsOnThread(flow reins.AnyFlow) (paths []string) {
	for _, step := range flow.ModelSteps() {
		if step.OnThread() {
			paths = append(paths, step.Path)
		}
	}
	return paths
}

// noteUnusedHistory tells someone who has given only one of the two things that a conversation
// needs. Either is valid alone, and the model then simply seems forgetful.
func (a *app) noteUnusedHistory(flow reins.AnyFlow, thread string) {
	converses := len(stepsOnThread(flow)) > 0
	switch {
	case converses && thread == "":
		a.sayf("This run is in no thread, so %s sees no earlier turns; \"run --thread NAME\" and \"chat\" keep a conversation.", flow.Name())
	case !converses && thread != "" && len(flow.ModelSteps()) > 0:
		a.sayf("No agent of %s has \"history: thread\", which shows a model the earlier turns and adds to them.", flow.Name())
	}
}

// listedName quotes a thread's name if spaces at its ends would be lost in a table.
func listedName(name string) string {
	if strings.TrimSpace(name) != name {
		return strconv.Quote(name)
	}
	return name
}

func (a *app) branch(ctx context.Context, b api.Branch) error {
	t, err := a.place().Branch(ctx, b)
	if err != nil {
		return a.explainThread(b.Source, err)
	}
	a.printEither(t, fmt.Sprintf("The thread %q has the history of %q through run %s.", t.Name, b.Source, t.Through))
	return nil
}

func (a *app) printThread(ctx context.Context, name string, turns chat.Page) error {
	c, err := a.place().Thread(ctx, name, turns)
	if errors.Is(err, journal.ErrNotFound) && turns.Before != "" {
		return fmt.Errorf("no thread %q with a turn %s is %s", name, turns.Before, a.where())
	}
	if err != nil {
		return a.explainThread(name, err)
	}
	if c.Earlier != "" {
		a.sayf("there are earlier turns; read them with --before %s, or all with --limit 0", c.Earlier)
	}
	if !a.json {
		a.printBlock(describeThread(c.Thread))
	}
	for _, turn := range c.Turns {
		text := describeTurn(turn)
		for _, p := range turn.Requests {
			text += "\n" + indent(a.describePending(p))
		}
		a.printEither(turn, text)
	}
	return nil
}

func describeThread(t reins.Thread) string {
	text := words.OneLine(fmt.Sprintf("thread %s%s, begun %s%s", t.Name, ofTenant(t.Tenant), clock(t.Created), byWhom(&t.Owner)))
	if t.Through != "" {
		text += "\n  It is a branch, and shares the turns through run " + t.Through + "."
	}
	return text
}

// longestGlimpse is how much of a tool's arguments or result is shown as text.
const longestGlimpse = 300

func describeTurn(t api.ThreadTurn) string {
	title := fmt.Sprintf("%s  %s run %s: %s", clock(t.Created), t.Flow, t.Run, kit.State(&reins.Info{Status: t.Status, Outcome: t.Outcome, Err: t.Err}))
	if t.Withheld {
		return title + "\n  " + withheldText
	}
	var s sheet
	if !hasSpoken(t.Turn, model.User) {
		s.exact("input", textOrValue("", t.Input))
	}
	for _, m := range t.Messages {
		if !m.Aside {
			s.said(m)
		}
	}
	if t.Output != nil && !hasSpoken(t.Turn, model.Assistant) {
		s.exact("output", textOrValue("", t.Output))
	}
	for _, effect := range t.Effects {
		s.row("effect", clip.Line(fmt.Sprintf("%s: %s %s", effect.State, effect.Name, effect.Arguments), longestGlimpse))
	}
	if t.Err != nil {
		s.row("error", t.Err.Message)
	}
	return title + s.String()
}

// hasSpoken reports whether one side has added any text to the thread in a turn.
func hasSpoken(t chat.Turn, side model.Role) bool {
	for _, m := range t.Messages {
		if m.Role == side && !m.Aside && strings.TrimSpace(m.Text) != "" {
			return true
		}
	}
	return false
}

func (s *sheet) said(m chat.Message) {
	if m.Partial {
		m.Text += " [unfinished]"
	}
	s.exact(string(m.Role), m.Text)
	if files := len(m.Images) + len(m.Documents); files > 0 {
		s.row("with", words.Plural(files, "file"))
	}
	for _, call := range m.Calls {
		s.row("tool call", clip.Line(call.Name+" "+call.Arguments, longestGlimpse))
		if call.Failed {
			s.row("tool error", clip.Line(call.Result, longestGlimpse))
		} else if call.Answered {
			s.row("tool result", clip.Line(call.Result, longestGlimpse))
		}
	}
}
