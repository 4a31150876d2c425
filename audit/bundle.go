package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// MaxBundle is the size of the largest bundle.
const MaxBundle = 256 << 20

// maxUnpacked bounds the memory that a bundle's entries may take.
const maxUnpacked = 1 << 30

// Contents says whether what a run recorded can be read.
type Contents string

// The kinds of contents.
const (
	Readable Contents = "readable" // The run's data key is at hand.
	Sealed   Contents = "sealed"   // The data key was left out.
	Erased   Contents = "erased"   // The data key has been destroyed.
)

func contentsOf(x *journal.Extract) Contents {
	switch {
	case x.Run.Erased():
		return Erased
	case x.Key == nil:
		return Sealed
	}
	return Readable
}

// A Bundle describes a run that has been exported.
type Bundle struct {
	Run      string       `json:"run"`
	Tenant   string       `json:"tenant,omitempty"`
	Flow     string       `json:"flow"`
	Status   reins.Status `json:"status"`
	Outcome  string       `json:"outcome"`
	Records  int64        `json:"records"`
	Contents Contents     `json:"contents"`
	Exported time.Time    `json:"exported"`
	// Key is the one that the bundle carries and is signed with. Anyone can make a
	// key, so it proves nothing until it is compared with one from elsewhere.
	Key PublicKey `json:"public_key"`

	extract *journal.Extract
}

// Export verifies a run and returns it as a bundle, which is signed as a whole.
// A readable one carries the run's data key, so whoever has it can read the run,
// even after it is erased from the store. No bundle carries any other secret.
func Export(ctx context.Context, j *journal.Journal, run string, readable bool) ([]byte, *Bundle, error) {
	if err := engineOn(j).Verify(ctx, run); err != nil && (readable || !errors.Is(err, journal.ErrErased)) {
		return nil, nil, err
	}
	x, err := j.Extract(ctx, run)
	if err != nil {
		return nil, nil, err
	}
	if !readable {
		x.Key = nil
	}
	body, err := encodeBundle(x)
	if err != nil {
		return nil, nil, err
	}
	data, err := sign(j, "bundle", body)
	if err != nil {
		return nil, nil, err
	}
	b, err := OpenBundle(ctx, data, new(KeyOf(j))) // This ensures that no unreadable bundle is written.
	if err != nil {
		return nil, nil, fmt.Errorf("run %s cannot be a bundle: %w", run, err)
	}
	return data, b, nil
}

// OpenBundle checks a bundle: its own signature, the run's chain and signed head
// and, if it is readable, every seal. With a key, the bundle must be that store's.
// With nil, it is only shown to be intact under [Bundle.Key].
func OpenBundle(ctx context.Context, data []byte, key *PublicKey) (*Bundle, error) {
	s, err := readStatement(data, "bundle", MaxBundle, key)
	if err != nil {
		return nil, err
	}
	// These checks run even if the signature is bad, because they can say where the change is.
	x, err := decodeBundle(s.body)
	if err == nil {
		err = x.Check(ctx, s.key[:], maxUnpacked)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !s.intact && err != nil:
		return nil, fmt.Errorf("%w: %w", ErrAltered, err)
	case !s.intact:
		return nil, fmt.Errorf("%w: run %s: the bundle's signature does not match: it, the heading, a queued signal or the end of the run was changed", ErrAltered, x.Run.ID)
	case err != nil:
		return nil, err
	}
	row := x.Run
	return &Bundle{
		Run: row.ID, Tenant: row.Tenant, Flow: row.Flow, Status: row.Status, Outcome: row.Outcome, Records: row.Seq,
		Contents: contentsOf(x), Exported: s.time, Key: s.key, extract: x,
	}, nil
}

// Report returns the account of the bundle's run: if it is not readable, just
// its row and its hashes.
func (b *Bundle) Report(ctx context.Context) (r *Report, err error) {
	// Readers of a journal trust what its key has sealed, and this key may be anyone's.
	defer func() {
		if p := recover(); p != nil {
			r, err = nil, fmt.Errorf("run %s: %w: its entries are not ones that Reins writes (%v)", b.Run, journal.ErrDamaged, p)
		}
	}()
	r, err = reportOf(ctx, b.extract, b.Key)
	if err != nil {
		return nil, err
	}
	r.Bundle = b
	return r, nil
}

// engineOn returns an engine that only reads.
func engineOn(j *journal.Journal) *reins.Engine {
	e, _ := reins.NewEngine(reins.Config{Journal: j}) // Only flows and limits can be wrong.
	return e
}
