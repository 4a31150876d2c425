package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/journal"
)

// MaxAnchor is the size of the largest anchor, which has about 100 bytes for each run.
const MaxAnchor = 1 << 30

// An Anchor is the heads that all of a store's runs had at one time.
type Anchor struct {
	Time time.Time

	proofs head // It is the last proof of removal, or zero.
	heads  []head
	index  map[string]int // It gives each run's position in heads.
}

// A head is one line of an anchor.
type head struct {
	run    string
	seq    int64
	link   [sha256.Size]byte
	erased bool
}

func (h head) appendLine(b []byte) []byte {
	b = fmt.Appendf(b, "%s %d %x", h.run, h.seq, h.link[:])
	if h.erased {
		b = append(b, " erased"...)
	}
	return append(b, '\n')
}

func parseHead(line string) (h head, ok bool) {
	line, h.erased = strings.CutSuffix(strings.TrimSuffix(line, "\n"), " erased")
	h.run, line, _ = strings.Cut(line, " ")
	number, link, _ := strings.Cut(line, " ")
	var err error
	h.seq, err = strconv.ParseInt(number, 10, 64)
	if err != nil || h.seq < 1 || len(link) != 2*len(h.link) {
		return h, false
	}
	_, err = hex.Decode(h.link[:], []byte(link))
	return h, err == nil
}

// OpenAnchor checks that an anchor is as the store with this key signed it.
func OpenAnchor(data []byte, key PublicKey) (*Anchor, error) {
	s, err := readStatement(data, "anchor", MaxAnchor, &key)
	if err != nil {
		return nil, err
	}
	if !s.intact {
		return nil, fmt.Errorf("%w: the anchor's signature does not match its lines", ErrAltered)
	}
	count := strings.Count(s.body, "\n")
	a := &Anchor{Time: s.time, heads: make([]head, 0, count), index: make(map[string]int, count)}
	for line := range strings.Lines(s.body) {
		h, ok := parseHead(line)
		if !ok {
			return nil, fmt.Errorf("line %d is not a run, its last record and a hash", headingLines+len(a.heads)+1)
		}
		if h.run == proofsName {
			a.proofs = h
			continue
		}
		a.index[h.run] = len(a.heads)
		a.heads = append(a.heads, h)
	}
	return a, nil
}

// Runs returns how many runs the anchor lists.
func (a *Anchor) Runs() int { return len(a.heads) }

// head returns the zero head for a run that is newer than the anchor, or a nil anchor.
func (a *Anchor) head(run string) head {
	if a != nil {
		if i, ok := a.index[run]; ok {
			return a.heads[i]
		}
	}
	return head{}
}

// lastProof returns the zero head if nothing had been removed, or for a nil anchor.
func (a *Anchor) lastProof() head {
	if a == nil {
		return head{}
	}
	return a.proofs
}

const oldCopy = "or an old copy of the store was put back"

// follow returns a run's present head, if its chain passes through an earlier one.
func follow(ctx context.Context, j *journal.Journal, run journal.Run, erased bool, was head) (head, error) {
	now := head{run: run.ID, erased: erased}
	for link, err := range j.Links(ctx, run) {
		if err != nil {
			return now, err
		}
		now.seq, now.link = link.Seq, link.Hash
		if now.seq == was.seq && now.link != was.link {
			return now, damaged(run.ID, "its records up to %d are not those in the anchor: it was rolled back, %s, and it then took another course", was.seq, oldCopy)
		}
	}
	switch {
	case now.seq < was.seq:
		return now, damaged(run.ID, "it ends at record %d, and had %d in the anchor: its tail was cut, %s", now.seq, was.seq, oldCopy)
	case was.erased && !erased:
		return now, damaged(run.ID, "it is erased in the anchor, and can be read again: its data key was restored, %s", oldCopy)
	}
	return now, nil
}

func damaged(run, format string, args ...any) error {
	return fmt.Errorf("run %s: %w: %s", run, journal.ErrDamaged, fmt.Sprintf(format, args...))
}
