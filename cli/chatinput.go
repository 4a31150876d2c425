package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	longestLine = 1 << 20
	// linesAhead is how many lines are read before they are needed.
	linesAhead = 256
)

var errNoMoreLines = errors.New("the input has ended")

// A lineReader reads a chat's lines as they are typed, so that it can tell those which were
// typed before a question from an answer to it.
type lineReader struct {
	fromTerminal bool
	lines        chan string
	err          error // It is set once lines is closed.
	aside        []string
}

func readLines(ctx context.Context, in io.Reader) *lineReader {
	file, isFile := in.(*os.File)
	r := &lineReader{fromTerminal: isFile && term.IsTerminal(int(file.Fd())), lines: make(chan string, linesAhead)}
	go func() {
		defer close(r.lines)
		r.err = r.scan(ctx, in)
	}()
	return r
}

func (r *lineReader) scan(ctx context.Context, in io.Reader) error {
	scanner := bufio.NewScanner(withoutByteOrderMark(in))
	scanner.Buffer(nil, longestLine)
	for scanner.Scan() {
		select {
		case r.lines <- scanner.Text():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errors.New("a line of standard input is over 1 MiB; send so long a message with \"run --thread\"")
	case err != nil:
		return fmt.Errorf("standard input: %w", err)
	}
	return errNoMoreLines
}

// withoutByteOrderMark decodes a stream by its byte order mark. It looks at one byte
// first, since the decoder would wait for three, which a short line lacks.
func withoutByteOrderMark(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	first, err := buffered.Peek(1)
	if errors.Is(err, io.EOF) { // A terminal reports its end only once.
		return io.MultiReader()
	}
	if err != nil || !slices.Contains([]byte{0xEF, 0xFE, 0xFF}, first[0]) {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// next returns the next message.
func (r *lineReader) next(ctx context.Context) (string, error) {
	if len(r.aside) == 0 {
		return r.fresh(ctx)
	}
	line := r.aside[0]
	r.aside = r.aside[1:]
	return line, nil
}

// setAside keeps the lines that have been typed so far as messages. A "yes" that was meant
// for the model must not approve what its writer has not seen.
func (r *lineReader) setAside() {
	for len(r.lines) > 0 {
		r.aside = append(r.aside, <-r.lines)
	}
}

// fresh returns the next line that has not been set aside.
func (r *lineReader) fresh(ctx context.Context) (string, error) {
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case line, isOpen := <-r.lines:
		if !isOpen {
			return "", r.err
		}
		return line, nil
	}
}
