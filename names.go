package reins

import (
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/internal/runid"
)

const nameRule = "start with a letter and have at most 64 letters, digits, dashes and underscores"

// spelledWith reports whether s is 1 to limit ASCII letters, digits and extras.
func spelledWith(s string, limit int, extras string) bool {
	return s != "" && len(s) <= limit && !strings.ContainsFunc(s, func(r rune) bool {
		return !isLetter(r) && (r < '0' || r > '9') && !strings.ContainsRune(extras, r)
	})
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func validName(s string) bool { return spelledWith(s, 64, "-_") && isLetter(rune(s[0])) }

// checkKey checks a run's id or a call's key. Both turn up in paths and on command
// lines, so neither may look like a flag or a folder.
func checkKey(what, s string) error {
	if spelledWith(s, 128, "-_.:") && s[0] != '-' && s != "." && s != ".." {
		return nil
	}
	return errorf(ErrInvalid, "%s %q must be 1 to 128 letters, digits and the signs - _ . : and must not start with a dash or be . or ..", what, s)
}

func newRunID(now time.Time) string { return runid.New(now) }

// digestID returns size bytes of the parts' hash, as text. Stored names and
// idempotency keys come from it, so its result must never change.
func digestID(size int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return runid.Encoding.EncodeToString(sum[:size])
}

// runDigest is [run.digest] for a run that is not at hand.
func runDigest(run string, created time.Time, size int, purpose, name string) string {
	return digestID(size, purpose, run, strconv.FormatInt(created.UnixMicro(), 10), name)
}

// runIDSize is how many bytes a run's id stands for.
const runIDSize = 15

// successorID returns the id of the run that a run renews itself as.
func successorID(run string, created time.Time) string {
	return runDigest(run, created, runIDSize, "renewal", "")
}

// precision is that of stored times.
const precision = time.Microsecond

func now() time.Time { return time.Now().UTC().Truncate(precision) }
