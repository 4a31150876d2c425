package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reins/reins"
	"github.com/reins/reins/flowfile"
	"github.com/reins/reins/internal/plainjson"
	"github.com/reins/reins/internal/words"
)

// A printer is a command's two outputs and its exit code. Results go to standard
// output, and all else to standard error.
type printer struct {
	name           string // of the program, for hints
	stdout, stderr io.Writer
	json           bool
	exit           exitCode

	onServer  bool   // The command acts on a server.
	tenant    string // from --tenant
	serverURL string // It is set if hints must name that server, since the environment does not.
	tokenHint bool   // The command decides in a home, and has been given no token.

	// readChild returns the newest run in the series of a child that a report names.
	readChild func(id string) (*reins.Info, error)

	said    map[string]bool // what sayOnce has said
	printed bool            // A paragraph has been printed.
}

// command begins a hint.
func (out *printer) command() string {
	return out.commandFor(out.tenant)
}

// commandFor is [printer.command] for a tenant, or with "" for none.
func (out *printer) commandFor(tenant string) string {
	command := out.name
	if out.serverURL != "" {
		command += " --server " + out.serverURL
	}
	if tenant != "" {
		command += " --tenant " + tenant
	}
	return command
}

// complain reports an error, if there is one, and makes the command fail.
func (out *printer) complain(err error) {
	switch {
	case err == nil:
		return
	case errors.As(err, new(flowfile.Fault)): // An editor can jump to a line that starts with its place.
		out.sayf("%v", err)
	case out.tokenHint && errors.Is(err, reins.ErrForbidden):
		out.sayf("%s: %v\nGive yours with --token or REINS_TOKEN; \"%[1]s token create NAME --role ROLE\" makes one.", out.name, err)
	default:
		out.sayf("%s: %v", out.name, err)
	}
	out.raise(exitFailed)
}

// raise keeps the exit code that matters most.
func (out *printer) raise(code exitCode) {
	order := []exitCode{exitDone, exitWaiting, exitNegative, exitFailed}
	if slices.Index(order, code) > slices.Index(order, out.exit) {
		out.exit = code
	}
}

// asText keeps text from runs and files from acting on a terminal, or from
// changing the order in which it is shown.
func asText(s string) string {
	return strings.Map(func(r rune) rune {
		if acts(r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

func acts(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r >= 0x80 && unicode.Is(unicode.Bidi_Control, r)
}

// asJSON is asText for JSON, whose value it keeps. The encoder escapes only the
// controls below a space.
func asJSON(s string) string {
	var out strings.Builder
	for {
		i := strings.IndexFunc(s, acts)
		if i < 0 {
			return out.String() + s
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		fmt.Fprintf(&out, `%s\u%04x`, s[:i], r)
		s = s[i+size:]
	}
}

// sayf writes a line for a person to standard error.
func (out *printer) sayf(format string, args ...any) {
	_, _ = fmt.Fprintln(out.stderr, asText(fmt.Sprintf(format, args...)))
}

func (out *printer) sayAll(lines []string) {
	for _, line := range lines {
		out.sayf("%s", line)
	}
}

// sayOnce is sayf for a notice that a batch need not repeat.
func (out *printer) sayOnce(line string) {
	if !out.said[line] {
		out.said[line] = true
		out.sayf("%s", line)
	}
}

// printf writes a line of a command's result for a person.
func (out *printer) printf(format string, args ...any) {
	out.write(asText(fmt.Sprintf(format, args...)) + "\n")
}

func (out *printer) write(s string) {
	if _, err := io.WriteString(out.stdout, s); err != nil && !errors.Is(err, syscall.EPIPE) {
		out.sayOnce(fmt.Sprintf("%s: cannot write the result: %v", out.name, err))
		out.raise(exitFailed)
	}
}

// printJSON writes one line of a command's result for a program.
func (out *printer) printJSON(v any) {
	line, err := plainjson.Line(v)
	out.complain(err)
	out.write(asJSON(string(line)))
}

// printBlock prints a paragraph, apart from the one before.
func (out *printer) printBlock(text string) {
	if out.printed {
		text = "\n" + text
	}
	out.printed = true
	out.printf("%s", text)
}

// printEither prints a result as JSON or as a paragraph, whichever was asked for.
func (out *printer) printEither(value any, text string) {
	if out.json {
		out.printJSON(value)
	} else {
		out.printBlock(text)
	}
}

// printTable prints rows in columns, as a paragraph.
func (out *printer) printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = words.OneLine(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder takes everything
	out.printBlock(strings.TrimSuffix(text.String(), "\n"))
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
