package replay

import (
	"crypto/sha256"

	"github.com/reins/reins"
)

// largeInput is the size from which only a digest of an input is kept. A long conversation is
// the input of every step of its pattern, so keeping each would take the square of its size.
const largeInput = 16 << 10

// givens has what each step was given in a recording, which a journal does not store.
type givens struct {
	byEntry map[int]reins.Invocation
	digests map[int][sha256.Size]byte // It has those of the inputs that are left out.
	// retrace takes the recording through its flow, and runs nothing.
	retrace func(visit func(*moment) error) error
}

func newGivens(retrace func(func(*moment) error) error) *givens {
	return &givens{byEntry: map[int]reins.Invocation{}, digests: map[int][sha256.Size]byte{}, retrace: retrace}
}

func (g *givens) add(m *moment) {
	given := m.Given
	if len(given.Input) >= largeInput {
		g.digests[m.Entry], given.Input = sha256.Sum256(given.Input), nil
	}
	g.byEntry[m.Entry] = given
}

// before returns what the step of one of today's moments was given in the recording. A large
// input is worked out again if it differs from today's and will be compared.
func (g *givens) before(today *moment) reins.Invocation {
	was := g.byEntry[today.Entry]
	digest, isLeftOut := g.digests[today.Entry]
	if !isLeftOut {
		return was
	}
	if runsAgain(today.Given) || digest == sha256.Sum256(today.Given.Input) {
		was.Input = today.Given.Input
		return was
	}
	_ = g.retrace(func(m *moment) error { // It has gone through these entries once, so it gets this far.
		if m.Entry == today.Entry {
			was = m.Given
		}
		return nil
	})
	return was
}
