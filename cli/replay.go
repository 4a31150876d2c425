package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/words"
	"github.com/reins/reins/replay"
)

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay RUN|FILE...",
		Short: "Check that today's code decides as recorded runs did",
		Long: `Take recorded runs through today's code, prompts and settings. Switches, pure
steps and the code of model steps run again; models, tools, other steps and
people give their recorded results. Nothing is performed, sent or stored, and no
key is needed. It shows the first decision that differs, and then exits with 1.

A turn is given the earlier turns as it saw them, and --thread replays every turn
of a thread. --save writes a run or a thread as a fixture with personal data
masked, which is a FILE.`,
		Example: a.examples("replay RUN", "replay RUN --save testdata/refund.json", "replay --thread ida --save testdata/chat.json", "replay testdata/*.json --json"),
		Args:    takes(0, -1),
	}
	save := cmd.Flags().String("save", "", "write the run or the thread, masked, to this new `file`")
	thread := cmd.Flags().String("thread", "", "replay every turn of the thread with this `name`")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		switch {
		case a.options.Model != "":
			return usagef("a replay calls no model; \"%s fork RUN --from STEP --model MODEL\" tries another", a.name)
		case cmd.Flags().Changed("save") && (*save == "" || len(args) > 1):
			return usagef("--save takes a file's name, and one run or thread")
		case (*thread == "") == (len(args) == 0):
			return usagef("name runs or files, or else a thread with --thread: %s", cmd.UseLine())
		case *thread != "":
			return a.replayThread(ctx, *thread, *save)
		}
		for _, arg := range args {
			if err := a.replayArg(ctx, arg, *save); err != nil {
				a.complain(fmt.Errorf("cannot replay %s: %w", arg, err))
			}
		}
		return nil
	})
	return cmd
}

// A replayed is a line of "replay --json".
type replayed struct {
	Run     string `json:"run"`
	Flow    string `json:"flow"`
	Fixture string `json:"fixture,omitempty"`
	Same    bool   `json:"same"`
	replay.Report
	Saved string `json:"saved,omitempty"`
}

// replayArg replays a stored run or a fixture.
func (a *app) replayArg(ctx context.Context, arg, save string) error {
	if a.isBundle(ctx, arg) || strings.HasSuffix(arg, ".json") && a.find(ctx, arg) != nil {
		recordings, err := a.host.LoadFixture(arg)
		if err != nil {
			return err
		}
		return a.replay(ctx, recordings, arg, save)
	}
	recording, err := a.recording(ctx, arg)
	if err != nil {
		return err
	}
	return a.replay(ctx, []host.Recorded{recording}, "", save)
}

func (a *app) replayThread(ctx context.Context, name, save string) error {
	recordings, err := a.host.ReadThreadRecordings(ctx, name)
	if err != nil {
		return a.explainThread(name, err)
	}
	return a.replay(ctx, recordings, "", save)
}

// replay prints a result for each of some recordings, which are one run or the turns of a thread.
func (a *app) replay(ctx context.Context, recordings []host.Recorded, fixture, save string) error {
	results, same := make([]replayed, len(recordings)), true
	for i, r := range recordings {
		report, err := a.host.Replay(ctx, r)
		if err != nil {
			return err
		}
		results[i] = replayed{Run: r.Run, Flow: r.Flow, Fixture: fixture, Same: report.Difference == nil, Report: report}
		same = same && results[i].Same
	}
	if !same {
		a.raise(exitFailed)
	}
	if save != "" && !same {
		a.sayf("%s is not written: only a run that replays clean can be a fixture", save)
	}
	if save != "" && same {
		if err := a.host.SaveFixture(ctx, recordings, save); err != nil {
			return err
		}
		results[len(results)-1].Saved = save
	}
	for _, res := range results {
		if a.json {
			a.printJSON(res)
		} else {
			a.printBlock(res.describe())
		}
	}
	return nil
}

// recording returns a stored run.
func (a *app) recording(ctx context.Context, run string) (host.Recorded, error) {
	if err := a.find(ctx, run); err != nil {
		return host.Recorded{}, err
	}
	return a.host.ReadRecording(ctx, run)
}

func (r replayed) describe() string {
	title := words.OneLine(fmt.Sprintf("%s run %s", r.Flow, r.Run))
	if r.Fixture != "" {
		title = words.OneLine(r.Fixture) + ", " + title
	}
	if !r.Same {
		return fmt.Sprintf("%s: differs (%s)\n%s", title, r.Difference.Kind, indent(r.Difference.Error()))
	}
	text := fmt.Sprintf("%s: the same (steps and switches run again: %d)", title, r.Checked)
	if len(r.Unchecked) > 0 {
		text += "\n" + indent("Not checked, since they rest on what was not recorded: "+strings.Join(r.Unchecked, ", "))
	}
	if r.Saved != "" {
		text += "\n" + indent("Saved as "+r.Saved+". Read it before you share it: masking misses street addresses, dates of birth, images and names that nothing marks as names.")
	}
	return text
}
