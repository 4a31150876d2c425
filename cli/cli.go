package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/flows/issues"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/flows/onboarding"
	"github.com/reins/reins/flows/release"
	"github.com/reins/reins/flows/support"
	"github.com/reins/reins/internal/host"
)

// An exitCode is what the process exits with.
type exitCode int

const (
	exitDone     exitCode = 0
	exitFailed   exitCode = 1
	exitUsage    exitCode = 2
	exitWaiting  exitCode = 3
	exitNegative exitCode = 4
)

// Main runs the command line and exits. Several versions of one flow may be
// given: new runs start on the highest, and stored ones continue on their own.
// A flow with a built-in flow's name replaces it.
func Main(flows ...reins.AnyFlow) { Program{Flows: flows}.Main() }

// A Program is what a binary adds to the command line.
type Program struct {
	Flows []reins.AnyFlow // as for [Main]
	// Kits are flows that have settings, inputs or samples, as the built-in flows do.
	// A kit with a built-in flow's name replaces that flow and its settings.
	Kits  []kit.Flow
	Steps []flowfile.Step // for flow files to use, beside the stock ones
}

func builtInFlows() []kit.Flow {
	return []kit.Flow{release.Kit(), issues.Kit(), issues.InvestigateKit(), support.Kit(), onboarding.Kit()}
}

// Main runs the command line and exits.
func (p Program) Main() {
	paceCollector()
	a := p.newApp(strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), os.Stdin, os.Stdout, os.Stderr, os.Getenv)
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	context.AfterFunc(ctx, func() {
		stop() // A second signal then kills the process.
		if !a.runsElsewhere.Load() {
			fmt.Fprintln(os.Stderr, "stopping once the effects that have started are over; signal again to quit at once")
		}
	})
	// A reader that goes away must not kill a run. Unlike ignoring the signal,
	// catching it leaves the commands that a run starts as they were.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(int(a.execute(ctx, os.Args[1:])))
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// An app is one invocation of the tool.
type app struct {
	*printer
	stdin   io.Reader
	options host.Options // The flags that all commands share are parsed into these.
	server  string       // from --server

	// These are set once the flags are parsed.
	host          *host.Host
	remote        *remote        // It is nil unless a server is named.
	runsElsewhere atomic.Bool    // It tells the signal handler that remote is set.
	identity      reins.Decision // who is at the terminal, for a command that decides in a home
}

func (p Program) newApp(name string, stdin io.Reader, stdout, stderr io.Writer, getenv func(string) string) *app {
	out := &printer{name: name, stdout: stdout, stderr: stderr, said: map[string]bool{}}
	return &app{printer: out, stdin: stdin, options: host.Options{
		Program: name, Getenv: getenv, Stderr: stderr, Tell: out.sayf,
		Flows: p.Flows, Kits: slices.Concat(p.Kits, builtInFlows()), Steps: p.Steps,
	}}
}

// A usageError is a command line that cannot be understood.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (a *app) execute(ctx context.Context, args []string) exitCode {
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if a.host != nil {
		a.complain(a.host.Close(ctx))
	}
	if a.remote != nil && a.remote.Client != nil {
		a.complain(a.remote.Close())
	}
	if err != nil { // Any other error has been reported by its action.
		a.sayf("%s: %v\nSee \"%s --help\".", a.name, err, cmd.CommandPath())
		return exitUsage
	}
	return a.exit
}

// begin follows the parsing of the flags.
func (a *app) begin(cmd *cobra.Command, args []string) error {
	for _, flow := range a.options.Kits {
		if flow.Name == "" || flow.Connect == nil {
			return fmt.Errorf("this program has a kit (%q) that lacks its Name or its Connect", flow.Name)
		}
	}
	a.host = host.New(a.options)
	if err := a.chooseTenant(cmd); err != nil {
		return err
	}
	return a.choosePlace(cmd, args)
}

// action adapts a command's function. Cobra sees usage errors only.
func (a *app) action(fn func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.readChild = func(id string) (*reins.Info, error) { return a.readLatest(context.WithoutCancel(cmd.Context()), id) }
		err := checkNoFlagIsAValue(cmd.Flags())
		if err == nil {
			err = a.identify(cmd)
		}
		if err == nil {
			args, err = a.takeFlowFiles(cmd, args)
		}
		if err == nil {
			err = fn(cmd.Context(), args)
		}
		if errors.As(err, new(usageError)) {
			return err
		}
		a.complain(err)
		return nil
	}
}

// checkNoFlagIsAValue refuses a flag whose value was left out, so that it took the next
// flag instead. An unset variable in "--reason $WHY --dry-run" must not make a run real.
func checkNoFlagIsAValue(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		given, _, _ := strings.Cut(flag.Value.String(), "=")
		name, isLong := strings.CutPrefix(given, "--")
		if isLong && flags.Lookup(name) != nil {
			err = usagef("--%s needs a value, and is followed by the flag --%s", flag.Name, name)
		}
	})
	return err
}

// checkNotEmpty refuses any of some flags that is given with no value, as an unset variable would give it.
func checkNotEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

// root lists every command. A new one goes into a group here, and into
// [remoteCommands] if it can act on a server.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   a.name,
		Short: "Run workflows in which code holds the control flow and models do bounded work",
		Long: `Reins runs workflows in which code holds the control flow, models do bounded
work, people approve what matters, and a sealed journal records it all.

Commands that advance a run exit with 0 when it is done, 1 if it failed, was
cancelled or had bad input, 2 for a usage error, 3 while it is waiting or
parked, and 4 for a negative outcome such as "rejected".`,
		Example:           a.examples("demo", "run release release.yaml", "inbox"),
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.begin,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.options.Home, "home", "", "the `folder` that holds the store, its key and the outbox (or REINS_HOME)")
	flags.StringVar(&a.options.Store, "store", "", "the `URL` of a PostgreSQL database that holds the store in the home's place (or REINS_STORE)")
	flags.StringVar(&a.options.Config, "config", "", "the settings `file` (or REINS_CONFIG; by default ./reins.yaml if it exists)")
	flags.StringVar(&a.options.Model, "model", "", "the `model` for new runs, such as anthropic/ID, openai/ID, ollama/ID or offline (or REINS_MODEL)")
	flags.StringVar(&a.server, "server", "", "act on the server at this `URL`, and not on a home (or REINS_SERVER)")
	flags.StringVar(&a.tenant, "tenant", "", "act for the tenant of this `name`, and reach no other")
	flags.BoolVar(&a.json, "json", false, "print one JSON object per line, and nothing else, on standard output")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			if slices.Contains(remoteCommands(), cmd.Name()) && !decides(cmd) {
				cmd.Flags().String("token", "", "with --server, your `token`, or env:, file: or vault: and where it is (or REINS_TOKEN)")
			}
			root.AddCommand(cmd)
		}
	}
	group("Start runs:", a.demoCommand(), withFlowFiles(a.runCommand(), firstArgument), withFlowFiles(a.chatCommand(), firstArgument),
		withFlowFiles(a.serveCommand(), anyArgument), withFlowFiles(a.mcpCommand(), anyArgument), a.sandboxCommand())
	group("Write a flow:", a.initCommand(), a.schemaCommand())
	group("Carry runs on:", a.approveCommand(), a.rejectCommand(), a.answerCommand(), a.sendCommand(), a.resumeCommand(), a.retryCommand(),
		a.resolveCommand(), a.cancelCommand(), withFlowFiles(a.migrateCommand(), firstArgument))
	group("Look:", a.runsCommand(), a.showCommand(), a.stateCommand(), a.threadsCommand(), a.threadCommand(), a.inboxCommand(), a.verifyCommand(),
		withFlowFiles(a.graphCommand(), firstArgument), withFlowFiles(a.checkCommand(), anyArgument))
	group("Try a change:", withFlowFiles(a.evalCommand(), firstArgument), a.replayCommand(), a.forkCommand())
	group("Govern:", a.costCommand(), a.tokenCommand(), a.logCommand(), a.exportCommand(), a.pruneCommand(), a.eraseCommand(), a.holdCommand(),
		a.backupCommand(), a.restoreCommand(), a.copyStoreCommand(), a.secretsCommand(), a.keyCommand(), a.promptCommand(), a.adviseCommand())
	root.AddCommand(a.versionCommand())
	a.addCompletions(root)
	return root
}

func (out *printer) examples(lines ...string) string {
	return "  " + out.name + " " + strings.Join(lines, "\n  "+out.name+" ")
}

// takes checks the number of arguments against a command's usage line; most is
// -1 for no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("an argument is missing: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return usagef("%q is one argument too many: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
