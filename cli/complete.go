package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/server/client"
)

const (
	maxCompletions = 100
	completionTime = 2 * time.Second // for a store or a server to give them
)

// A suggester gives the words that begin with a prefix. It gives none if they
// cannot be had, and leaves it to the command to say why.
type suggester func(ctx context.Context, prefix string) []cobra.Completion

// addCompletions has a shell complete flows' names and the ids of runs and requests.
func (a *app) addCompletions(root *cobra.Command) {
	flows, runs, requests := a.suggestFlows, a.suggestRuns, a.suggestRequests
	for _, c := range []struct {
		commands string
		from     []suggester
		many     bool // it takes these for any argument, and not only the first
		files    bool // where nothing is suggested, a file will do
	}{
		{"run chat eval", []suggester{flows}, false, true},
		{"check", []suggester{flows}, true, true},
		{"graph migrate", []suggester{flows, runs}, true, true},
		{"resume resolve cancel state export fork erase hold", []suggester{runs}, false, false},
		{"show", []suggester{runs}, false, true},
		{"verify replay", []suggester{runs}, true, true},
		{"thread", []suggester{a.suggestThreads}, false, false},
		{"approve reject answer", []suggester{requests}, false, false},
	} {
		for _, cmd := range root.Commands() {
			if !slices.Contains(strings.Fields(c.commands), cmd.Name()) {
				continue
			}
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
				if len(args) > 0 && !c.many {
					return nil, cobra.ShellCompDirectiveDefault
				}
				words := a.suggest(cmd, prefix, c.from...)
				if len(words) == 0 && c.files {
					return nil, cobra.ShellCompDirectiveDefault
				}
				return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
			}
		}
	}
	for _, cmd := range root.Commands() {
		if cmd.Flags().Lookup("flow") != nil {
			_ = cmd.RegisterFlagCompletionFunc("flow", func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
				return a.suggest(cmd, prefix, flows), cobra.ShellCompDirectiveNoFileComp
			}) // the flag is there, and has no other
		}
	}
}

// suggest looks where the command would: in its home or database, or on its server.
func (a *app) suggest(cmd *cobra.Command, prefix string, from ...suggester) (words []cobra.Completion) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	if a.begin(cmd, []string{prefix}) != nil || a.remote != nil && a.connectServer(ctx, "") != nil {
		return nil
	}
	_, _ = a.takeFlowFiles(cmd, nil) // settings that are at fault add no flow
	for _, s := range from {
		words = append(words, s(ctx, prefix)...)
	}
	return words
}

func (a *app) suggestFlows(ctx context.Context, prefix string) (names []cobra.Completion) {
	if a.remote == nil {
		names = a.host.Flows.Names()
	} else if flows, err := a.remote.Flows(ctx); err == nil {
		for _, f := range flows {
			names = append(names, f.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (a *app) suggestRuns(ctx context.Context, prefix string) (ids []cobra.Completion) {
	for r, err := range a.place().Runs(ctx, client.RunQuery{}) {
		if err != nil || len(ids) == maxCompletions {
			break
		}
		if strings.HasPrefix(r.Run, prefix) {
			ids = append(ids, cobra.CompletionWithDesc(r.Run, fmt.Sprintf("%s, %s", r.Flow, cmp.Or(r.Outcome, string(r.Status)))))
		}
	}
	return ids
}

func (a *app) suggestThreads(ctx context.Context, prefix string) (names []cobra.Completion) {
	for t, err := range a.place().Threads(ctx, "") {
		if err != nil || len(names) == maxCompletions {
			break
		}
		if strings.HasPrefix(t.Name, prefix) && plainWord.MatchString(t.Name) { // Anyone who starts a run chooses the name.
			names = append(names, t.Name)
		}
	}
	return names
}

func (a *app) suggestRequests(ctx context.Context, prefix string) (ids []cobra.Completion) {
	for r, err := range a.place().Inbox(ctx, "", "") {
		if ctx.Err() != nil || len(ids) == maxCompletions {
			break
		}
		if err == nil && strings.HasPrefix(r.ID, prefix) {
			ids = append(ids, cobra.CompletionWithDesc(r.ID, r.Address+" of run "+r.Run))
		}
	}
	return ids
}
