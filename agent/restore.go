package agent

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Recaller is a [Masker] that can be told of a value which another masker has hidden
// under a token. It then hides that value wherever it is. A thread needs this, since the
// label that gave a value away may be in a turn that has since been summarised.
type Recaller interface {
	Recall(token, value string)
}

// longestToken bounds the text that a stream holds back because it may be part of a token.
const longestToken = 64

var tokenPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[[^\[\]\s]{1,62}\]`) })

// valuesIn returns the values of the tokens in a masked text. A nil session knows none.
func (s *maskSession) valuesIn(masked string) map[string]string {
	if s == nil {
		return nil
	}
	values := map[string]string{}
	for _, token := range tokenPattern().FindAllString(masked, -1) {
		value, err := s.masker.Restore(token)
		if err == nil && value != token {
			values[token] = value
		}
	}
	return values
}

// valuesIn returns the values of the tokens and placeholders in a text that has been hidden.
func (r redactor) valuesIn(hidden string) map[string]string {
	values := r.mask.valuesIn(hidden)
	if r.credentials == nil || !strings.Contains(hidden, placeholderPrefix) {
		return values
	}
	if values == nil {
		values = map[string]string{}
	}
	for _, placeholder := range placeholderPattern().FindAllString(hidden, -1) {
		if value := r.credentials.values[placeholder]; value != "" && !strings.HasPrefix(value, placeholderPrefix) {
			values[placeholder] = value
		}
	}
	return values
}

// recall takes in the values that an earlier turn has hidden, so that they are hidden without their labels too.
func (r redactor) recall(values map[string]string) {
	for _, token := range slices.Sorted(maps.Keys(values)) {
		switch {
		case strings.HasPrefix(token, placeholderPrefix):
			r.credentials.recall(values[token])
		case r.mask != nil:
			r.mask.teach(lesson{token: token, text: values[token]})
		}
	}
}

func (c *credentials) recall(value string) {
	if c == nil {
		return
	}
	known := len(c.values)
	c.placeholder(value)
	if len(c.values) > known {
		c.indexRepeats()
	}
}

// A lesson is a text that a masker has been shown or, with a token, a value that it has been told of.
type lesson struct{ token, text string }

func (l lesson) giveTo(m Masker) {
	recaller, canRecall := m.(Recaller)
	switch {
	case l.token == "":
		m.Mask(l.text)
	case canRecall:
		recaller.Recall(l.token, l.text)
	}
}

func (s *maskSession) teach(l lesson) {
	l.giveTo(s.masker)
	s.learnt = append(s.learnt, l)
}

// Recall implements [Recaller].
func (m chainedMaskers) Recall(token, value string) {
	for _, each := range m {
		lesson{token: token, text: value}.giveTo(each)
	}
}

// restoreProse replaces the tokens and placeholders in a model's prose with their values.
func (r redactor) restoreProse(text string) (_ string, err error) {
	if r.mask != nil {
		text, err = r.mask.masker.Restore(text)
	}
	if err != nil {
		return "", err
	}
	return r.credentials.restoreText(text)
}

// settled returns how many bytes of a reply can be restored before more of it arrives.
func (r redactor) settled(text string) int {
	if r.mask == nil && (r.credentials == nil || len(r.credentials.values) == 0) {
		return len(text)
	}
	floor := max(len(text)-longestToken, 0)
	// A model may write a token without its brackets, or with a backslash before each.
	end := len(strings.TrimRightFunc(text, func(r rune) bool {
		return r == '_' || r == '\\' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	}))
	end = max(end, floor)
	// What follows a closing bracket decides whether it ends a token or the text of a link.
	searched := strings.TrimRight(text[floor:], "]}")
	if open := strings.LastIndexAny(searched, "[]{}"); open >= 0 && strings.ContainsAny(searched[open:][:1], "[{") {
		end = min(end, len(strings.TrimRight(text[:floor+open], `\{`)))
	}
	return end
}
