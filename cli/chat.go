package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/bulk"
	"github.com/reins/reins/chat"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
)

// A chatRequest is what "chat" was asked to do.
type chatRequest struct {
	reins.RunOptions // It has the Thread, Centre and Requester.
	flow             string
	with             string
	set              []string
}

func (a *app) chatCommand() *cobra.Command {
	var r chatRequest
	cmd := &cobra.Command{
		Use:   "chat FLOW",
		Short: "Talk to a flow",
		Long: `Talk to a flow. Each line of standard input starts a run in one thread, and its
reply is printed as it arrives. The line is the flow's input, or the one text
field that --set and --with leave open.

On a terminal, an approval is asked in line: answer yes, no or later. The line
/pending asks again. Piped input never decides a request. Ctrl-C cancels the turn
in progress, and a second Ctrl-C, or Ctrl-D, leaves.`,
		Example: a.examples("chat helpdesk.flow.yaml", "chat helpdesk --thread ida --set customer=cus_7"),
		Args:    takes(1, 1),
	}
	requester := a.deciding(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.Thread, "thread", "", "begin or reopen the thread of this `name`; by default a new one")
	flags.StringArrayVar(&r.set, "set", nil, "another field of each input, as `name=value`; repeat it for more")
	flags.StringVar(&r.with, "with", "", "a YAML or JSON `file` of the input's other fields")
	flags.StringVar(&r.Centre, "centre", "", "the cost centre's `name`, in place of the flow's own")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if err := checkNotEmpty(flags, "thread", "with"); err != nil {
			return err
		}
		r.flow, r.Requester = args[0], requester()
		if r.Thread == "" {
			r.Thread = "chat-" + strings.ToLower(rand.Text()[:10])
		}
		return a.chat(ctx, r)
	})
	return cmd
}

// A chatSession is one "chat" command.
type chatSession struct {
	*app
	request chatRequest
	starter turnStarter
	lines   *lineReader
	// asks says that a person is at a terminal, and can decide requests.
	asks bool
	// open has the turns that have not ended, oldest first.
	open []*turnView
	// interrupt cancels the turn in progress. It is nil if there is none, or it has been used.
	interrupt atomic.Pointer[context.CancelFunc]
	// isBusy says that a turn is in progress, even one that is being cancelled.
	isBusy atomic.Bool
}

func (a *app) chat(ctx context.Context, r chatRequest) error {
	starter, err := a.newTurnStarter(ctx, r)
	if err != nil {
		return err
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	c := &chatSession{app: a, request: r, starter: starter, lines: readLines(ctx, a.stdin)}
	c.asks = c.lines.fromTerminal && !a.json
	c.catchInterrupts(ctx, leave)
	err = c.reopen(ctx)
	for err == nil && ctx.Err() == nil {
		err = c.takeLine(ctx)
	}
	c.sayGoodbye(ctx)
	if errors.Is(err, errNoMoreLines) || ctx.Err() != nil {
		return nil
	}
	return err
}

// catchInterrupts has Ctrl-C cancel the turn in progress, or else leave.
func (c *chatSession) catchInterrupts(ctx context.Context, leave func()) {
	interrupts := make(chan os.Signal, 1)
	signal.Reset(os.Interrupt) // It would otherwise end the whole command.
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		defer signal.Stop(interrupts) // A further signal then kills the process.
		defer leave()
		for {
			select {
			case <-ctx.Done():
				return
			case <-interrupts:
			}
			cancelTurn := c.interrupt.Swap(nil)
			if cancelTurn == nil {
				c.sayLeaving()
				return
			}
			c.sayf("\n  [cancelling the turn; an effect that has started finishes first, and Ctrl-C again leaves]")
			(*cancelTurn)()
		}
	}()
}

func (c *chatSession) sayLeaving() {
	if c.isBusy.Load() && c.remote == nil {
		c.sayf("\n  [leaving once the effects that have started are over; Ctrl-C again quits at once]")
	}
}

// interruptible returns a context that the next Ctrl-C ends, until stop is called. The end
// of the command does not end it, since to leave is not to cancel a turn.
func (c *chatSession) interruptible(ctx context.Context) (_ context.Context, stop func()) {
	interrupted, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.interrupt.Store(&cancel)
	c.isBusy.Store(true)
	return interrupted, func() {
		c.interrupt.Store(nil)
		c.isBusy.Store(false)
	}
}

const (
	// turnsShown is how many turns of a reopened thread are printed.
	turnsShown = 5
	// turnsSearched is how many are searched for those that have not ended.
	turnsSearched = 50
)

// reopen shows the end of a thread that exists, and carries on its turns that have not ended.
func (c *chatSession) reopen(ctx context.Context) error {
	name := c.request.Thread
	past, err := c.place().Thread(ctx, name, chat.Page{Limit: turnsSearched})
	isNew := errors.Is(err, journal.ErrNotFound)
	switch {
	case err != nil && !isNew:
		return err
	case !isNew && !past.Thread.Admits(c.identity):
		return fmt.Errorf("the thread %q is someone else's; choose another name", name)
	}
	c.sayf("This is the thread %s%s.", shellWord(name), ofTenant(reins.TenantOf(ctx)))
	if c.asks {
		c.sayf("Ctrl-C cancels a turn, and Ctrl-D leaves.")
	}
	for i, turn := range past.Turns {
		isShared := slices.ContainsFunc(past.Turns[i:], func(t api.ThreadTurn) bool { return t.Run == past.Thread.Through })
		isOpen := !turn.Status.Ended() && !turn.Withheld && !isShared // A branch leaves its source's turns to that thread.
		if !c.json && (isOpen || i >= len(past.Turns)-turnsShown) {
			c.sayf("\n%s", describeTurn(turn))
		}
		if isOpen {
			c.open = append(c.open, viewOfTurn(c.printer, turn.Turn))
		}
	}
	return c.revisit(ctx)
}

// revisit carries on the turns that have not ended, and asks for their approvals again.
func (c *chatSession) revisit(ctx context.Context) error {
	for _, view := range slices.Clone(c.open) {
		view.asked = nil
		resume := func(ctx context.Context) (api.Run, error) { return c.order(ctx, bulk.Resume, view.run) }
		interrupted, stop := c.interruptible(ctx)
		err := c.attend(ctx, interrupted, view, resume)
		stop()
		if err := c.unlessPassing(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// takeLine waits for the next line, and answers it.
func (c *chatSession) takeLine(ctx context.Context) error {
	if c.asks {
		c.prompt("\n> ")
	}
	line, err := c.lines.next(ctx)
	if err != nil {
		return err
	}
	if err := c.unlessPassing(ctx, c.showNews(ctx)); err != nil {
		return err
	}
	switch command := strings.TrimSpace(line); {
	case command == "":
		return nil
	case c.asks && command == "/pending":
		if len(c.open) == 0 {
			c.sayf("No turn is waiting.")
		}
		return c.revisit(ctx)
	}
	return c.unlessPassing(ctx, c.say(ctx, line))
}

// unlessPassing reports an error after which the chat can go on, and returns any other.
func (c *chatSession) unlessPassing(ctx context.Context, err error) error {
	if hopeless(err) || ctx.Err() != nil || errors.Is(err, errNoMoreLines) {
		return err
	}
	c.complain(err)
	return nil
}

// say starts a turn, and stays until it has ended or waits.
func (c *chatSession) say(ctx context.Context, message string) error {
	interrupted, stop := c.interruptible(ctx)
	defer stop()
	started, settle, err := c.starter.start(ctx, message)
	if err != nil {
		return err
	}
	if started.Existing {
		c.sayf("  [run %s has already taken this on, so there is no new turn]", started.Run)
	}
	view := &turnView{printer: c.printer, run: started}
	c.open = append(c.open, view)
	return c.attend(ctx, interrupted, view, settle)
}

func (c *chatSession) prompt(text string) { _, _ = fmt.Fprint(c.stderr, text) }

// sayGoodbye says what is left undone, and how to come back to it.
func (c *chatSession) sayGoodbye(ctx context.Context) {
	if c.asks {
		c.sayf("\nAdd --thread %s to go on with this thread.", shellWord(c.request.Thread))
	}
	for _, view := range c.open {
		c.sayf("Run %s has not ended; \"%s show %[1]s\" says where it stands.", view.run.Run, c.command())
		c.raise(exitWaiting)
	}
	if !c.asks && ctx.Err() != nil {
		c.complain(errors.New("interrupted before the end of the input"))
	}
}
