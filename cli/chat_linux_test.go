package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A terminal is a person's side of a command that runs on a pseudo-terminal.
type terminal struct {
	*desk
	cmd      *exec.Cmd
	keyboard *os.File
	screen   *bufio.Reader
}

func (d *desk) onTerminal(command string) *terminal {
	d.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	d.must(err)
	d.Cleanup(func() { _ = master.Close() })
	d.must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	d.must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	d.must(err)
	cmd := d.plainly(command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	d.must(cmd.Start())
	d.must(tty.Close())
	return &terminal{desk: d, cmd: cmd, keyboard: master, screen: bufio.NewReader(master)}
}

// types sends keys, and reads the screen until it has shown some texts in order.
func (t *terminal) types(keys string, texts ...string) {
	t.Helper()
	_, err := t.keyboard.WriteString(keys)
	t.must(err)
	var shown strings.Builder
	for _, text := range texts {
		for from := shown.Len(); !strings.HasSuffix(shown.String()[from:], text); {
			b, err := t.screen.ReadByte()
			if err != nil {
				t.Fatalf("after %q the screen never showed %q:\n%s", keys, text, &shown)
			}
			shown.WriteByte(b)
		}
	}
}

func (t *terminal) leaves(keys string, want int) {
	t.Helper()
	t.types(keys, "to go on with this thread")
	if code := exitCode(t.cmd.Wait()); code != want {
		t.Errorf("the chat exited with %d, want %d", code, want)
	}
}

const (
	ctrlC, ctrlD = "\x03", "\x04"
	question     = "Approve? (yes, no or later) "
	chatAsIda    = "chat helpdesk --thread ida --set customer=7"
)

func helpdeskDesk(t *testing.T, flow string) *desk {
	d := newDesk(t, newChatModel(t)+"flow_files: [helpdesk.flow.yaml]\n")
	d.write("helpdesk.flow.yaml", flow)
	return d
}

func TestAChatOnATerminal(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"here", "on a server"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			d := helpdeskDesk(t, helpdesk)
			if where != "here" {
				s := d.serveAdmin()
				d = s.away(s.token)
			}
			chat := d.onTerminal(chatAsIda)
			chat.types("flaky\n", "Wrong", "taken back", "After 0 messages you said flaky.", "> ")
			chat.types("stall\n", "Thinking") // The reply is shown although the model has not finished it.
			chat.types(ctrlC, "cancelled", "> ")

			// The yes was typed before the question, so it is a message.
			chat.types("refund\nyes\n", `calls refund {"cents":500}`, "500", question)
			chat.types("sure\n", question)
			chat.types("later\n", "/pending", "you said yes.", "> ")
			chat.types("/pending\n", question)
			chat.types("no\n", "refused", "The tool has answered.", "> ")

			chat.types("refund\n", question)
			chat.types(ctrlC, "cancelled", "> ")
			chat.types("refund\n", question)
			chat.leaves(ctrlD, 3)

			chat = d.onTerminal(chatAsIda)
			chat.types("", "you said yes.", question)
			chat.types("yes\n", "approved", "refund gave", "The tool has answered.", "> ")
			chat.leaves(ctrlC, 0)
			if text := d.transcript("thread ida"); strings.Count(text, "made: refund") != 1 {
				t.Errorf("there should be one refund:\n%s", text)
			}
		})
	}
}

func TestAChatCarriesOnATurnThatWasKilled(t *testing.T) {
	t.Parallel()
	d := helpdeskDesk(t, helpdesk)
	chat := d.onTerminal(chatAsIda)
	chat.types("stall\n", "Thinking")
	d.must(chat.cmd.Process.Kill())
	_ = chat.cmd.Wait() // It reports the kill.

	chat = d.onTerminal(chatAsIda)
	chat.types("", "Thinking [unfinished]", "taken back", "After 0 messages you said stall.", "> ")
	chat.leaves(ctrlD, 0)
}

func TestAChatKeepsToRolesAndQuorums(t *testing.T) {
	t.Parallel()
	d := helpdeskDesk(t, strings.Replace(helpdesk, "role: finance", "role: finance, people: 2", 1))
	ida, bo := d.newToken("ida", "finance"), d.newToken("bo", "finance")
	chat := d.onTerminal("chat helpdesk --set customer=7 --token " + d.newToken("eve", "operator"))
	chat.types("refund\n", question)
	chat.types("yes\n", "finance", "it waits for req_", "> ")
	chat.types("/pending\n", question)
	chat.types(ctrlC, "cancelled", "> ")
	chat.leaves(ctrlD, 0)

	chat = d.onTerminal(chatAsIda + " --token " + ida)
	chat.types("refund\n", question)
	chat.types("yes\n", "1 of the 2 approvals", "> ")
	_, request, _ := strings.Cut(d.transcript("inbox --json"), `"id":"`)
	request, _, _ = strings.Cut(request, `"`)
	d.transcript("approve "+request+" --token "+bo, "exit 0")
	chat.types("\n", "has gone on", "The tool has answered.", "> ")
	chat.leaves(ctrlD, 0)
	d.transcript(chatAsIda+" --token "+bo, `the thread "ida" is someone else's`, "exit 1")
}

func TestABusyThreadCanRefuseATurn(t *testing.T) {
	t.Parallel()
	d := helpdeskDesk(t, helpdesk+"when_busy: refuse\n")
	d.write("hello.yaml", "{customer: '7', message: hello}")
	chat := d.onTerminal(chatAsIda)
	chat.types("stall\n", "Thinking")
	d.transcript("run helpdesk hello.yaml --thread ida", "is still at work; send the message again", "exit 1")
	chat.types(ctrlC, "cancelled", "> ")
	chat.leaves(ctrlD, 0)
}

func TestAQueuedTurnSaysWhyItWaits(t *testing.T) {
	t.Parallel()
	d := helpdeskDesk(t, helpdesk)
	d.write("hello.yaml", "{customer: '7', message: hello}")
	chat := d.onTerminal(chatAsIda)
	chat.types("stall\n", "Thinking")
	second := d.onTerminal("run helpdesk hello.yaml --thread ida")
	second.types("", "waits: an earlier turn of its thread is at work")
	chat.types(ctrlC, "cancelled", "> ")
	second.types("", "you said hello")
	d.must(second.cmd.Wait())
	chat.leaves(ctrlD, 0)
}
