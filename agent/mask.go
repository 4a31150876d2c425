package agent

import (
	"context"
	"errors"
	"strings"
)

// A Masker swaps personal data for tokens and back, as a *pii.Masker does. The
// same calls in the same order must give the same tokens.
type Masker interface {
	Mask(text string) string
	// Restore fails on a token that it does not know. The model is shown the
	// error, which must hold no value.
	Restore(text string) (string, error)
	// Reveals reports whether text has a value that has been masked.
	Reveals(text string) bool
}

const maskNotice = "Tokens in square brackets stand for personal data. Copy one exactly where its value is needed, " +
	"and write no other token or placeholder."

// maxLabel is the longest JSON key that is read as a label of each value under it.
const maxLabel = 64

// A maskSession masks the personal data of one conversation. A nil session hides nothing.
type maskSession struct {
	masker Masker
	fresh  func() Masker // It returns a masker in the state that masker began in.
	learnt []lesson      // Giving these to a fresh masker brings it to masker's state.
	parent *maskSession  // This is the calling agent's session, for an agent used as a tool.
}

// maskSessionKey carries a session to the agents that are used as tools. It cannot be
// an argument, since the engine and a user's own step may lie between the two agents.
type maskSessionKey struct{}

// newMaskSession returns a session with the agent's own masker, a copy of its caller's,
// or both. It returns nil if there is neither. Copying keeps the tokens of parallel
// sub-agents from depending on their timing.
func (a *Agent[In, Out]) newMaskSession(ctx context.Context, in In) *maskSession {
	parent, _ := ctx.Value(maskSessionKey{}).(*maskSession)
	if parent == nil && a.Mask == nil {
		return nil
	}
	return startMaskSession(parent, a.Mask, in)
}

// checkMaskable refuses the options that would take data past a mask.
func (a *Agent[In, Out]) checkMaskable() error {
	if a.Images != nil || a.Documents != nil || a.Continue != nil {
		return errors.New("it cannot have Images, Documents or Continue under a Mask: files cannot be masked, and another run's tokens stand for other values")
	}
	return nil
}

// startMaskSession is a function apart so that the input escapes to the heap only under a mask.
func startMaskSession[In any](parent *maskSession, own func(In) Masker, in In) *maskSession {
	fresh := func() Masker {
		switch {
		case parent == nil:
			return own(in)
		case own == nil:
			return parent.cloneMasker()
		}
		return chainedMaskers{parent.cloneMasker(), own(in)}
	}
	return &maskSession{masker: fresh(), fresh: fresh, parent: parent}
}

func (s *maskSession) cloneMasker() Masker {
	m := s.fresh()
	for _, l := range s.learnt {
		l.giveTo(m)
	}
	return m
}

// fork returns a session that knows what this one does, and goes on apart. That of a nil session is nil.
func (s *maskSession) fork() *maskSession {
	if s == nil {
		return nil
	}
	return &maskSession{masker: s.cloneMasker()}
}

// chainedMaskers masks with one masker and then another.
type chainedMaskers [2]Masker

func (m chainedMaskers) Mask(text string) string  { return m[1].Mask(m[0].Mask(text)) }
func (m chainedMaskers) Reveals(text string) bool { return m[0].Reveals(text) || m[1].Reveals(text) }

func (m chainedMaskers) Restore(text string) (string, error) {
	text, err := m[1].Restore(text)
	if err != nil {
		return "", err
	}
	return m[0].Restore(text)
}

// learn shows the masker a text, so that a value which only a label or a JSON key
// gives away is then hidden wherever it is.
func (s *maskSession) learn(text string) {
	rewriteText(text, "", func(key, piece string) string {
		labelled := piece
		if key != "" && len(key) <= maxLabel {
			labelled = key + ": " + piece
		}
		s.teach(lesson{text: labelled})
		return piece
	})
}

// hide masks a text that has been learnt.
func (s *maskSession) hide(text string) string {
	return rewriteText(text, "", func(_, piece string) string { return s.masker.Mask(piece) })
}

// A redactor hides credentials and personal data from one conversation's model.
type redactor struct {
	credentials *credentials
	mask        *maskSession
}

func (r redactor) hide(text string) string {
	r.hideAll([]*string{&text})
	return text
}

// hideRestored is [redactor.hide] for a text that a model wrote, whose values have been restored.
func (r redactor) hideRestored(text string) string {
	return redactor{mask: r.mask}.hide(r.credentials.hideRestored(text))
}

// hideAll hides the texts' credentials first, since a mask could break one up. The masker then
// learns them all, so that a label in one hides the value in another.
func (r redactor) hideAll(texts []*string) {
	for _, text := range texts {
		*text = r.credentials.hide(*text)
		if r.mask != nil {
			r.mask.learn(*text)
		}
	}
	if r.mask == nil {
		return
	}
	for _, text := range texts {
		*text = r.mask.hide(*text)
	}
}

// restoreJSON replaces the tokens and placeholders in a model's JSON with their values.
func (r redactor) restoreJSON(text string) (string, error) {
	restored, err := r.mask.restore(text)
	if err != nil {
		return "", err
	}
	return r.credentials.restore(restored)
}

// decodeRestored decodes a model's JSON with the values in place of its tokens.
// Its error is for the model, so it says nothing of those values.
func decodeRestored[T any](r redactor, text string, decode func(string) (T, error)) (none T, _ error) {
	restored, err := r.restoreJSON(text)
	if err != nil {
		return none, err
	}
	if restored == text {
		return decode(text)
	}
	out, err := decode(restored)
	if err == nil {
		return out, nil
	}
	// The error above may quote a real value, so the model gets that of its own text.
	if _, err := decode(text); err != nil {
		return none, err
	}
	return none, errors.New("the value of a token does not fit the field that it is in")
}

// restore replaces the tokens in a model's JSON with their values.
func (s *maskSession) restore(text string) (_ string, err error) {
	if s == nil {
		return text, nil
	}
	text = rewriteJSON(text, "value", func(key, piece string) string {
		// A field may well be named like a token that has lost its brackets.
		if err == nil && (key != "" || strings.Contains(piece, "[")) {
			piece, err = s.masker.Restore(piece)
		}
		return piece
	})
	return text, err
}

// unmask restores the tokens in any text, as its reader would understand them.
func (s *maskSession) unmask(text string) (_ string, err error) {
	text = rewriteText(text, "", func(_, piece string) string {
		if err == nil {
			piece, err = s.masker.Restore(piece)
		}
		return piece
	})
	return text, err
}

// checkCallerCanMask refuses a sub-agent's answer that has a value which its caller's
// masker would miss. The caller cannot just be told the value: after a restart the answer
// comes from the journal, and the sub-agent does not run.
func (s *maskSession) checkCallerCanMask(answer string) (err error) {
	if s == nil || s.parent == nil {
		return nil
	}
	answer, err = s.restore(answer)
	if err != nil {
		return err
	}
	caller := s.parent.fork()
	caller.learn(answer)
	rewriteText(caller.hide(answer), "", func(_, piece string) string {
		if s.masker.Reveals(piece) {
			err = errors.New(`a token that came from a tool needs its label just before it, such as "order number" or "Name:", or must be left out`)
		}
		return piece
	})
	return err
}
